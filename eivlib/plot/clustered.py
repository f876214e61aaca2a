"""Pictures for a report on clustered data: marginal means, residuals and influence."""

from itertools import cycle
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from eivlib._input.arrays import check_choice, check_count, check_type
from eivlib.applied.trials.influence import ClusterInfluence
from eivlib.applied.trials.margins import MarginalMeans
from eivlib.clustered.marginal_fit import MarginalFit
from eivlib.plot.style import BLACK, BLUE, COLOURS, GREY, axes_or_new, legible, literal

MARKERS, LINES = "os^Dv<", ("-", "--", ":", "-.")
MOST_TICKS, LEGEND_WIDTH = 12, 22


def marginal_means(means: MarginalMeans, *, x: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw marginal means with their intervals, against the column ``x``.

    Parameters
    ----------
    means
        The result of :func:`eivlib.marginal_means`.
    x
        By default, the last column of ``by`` that takes several values. The other columns define
        the series, which are joined by lines if ``x`` is numeric.
    ax
        The axes to draw on. The default is a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> epil = eiv.datasets.load("epil")
    >>> fit = eiv.gee(
    ...     "seizures ~ arm * period", epil, groups="patient", family="poisson", corr="exchangeable"
    ... )
    >>> eiv.plot.marginal_means(eiv.marginal_means(fit, by=["arm", "period"])).get_xlabel()
    'period'
    """
    if not isinstance(means, MarginalMeans) or not len(means.labels.columns):
        raise ValueError("means must be the result of eiv.marginal_means(fit, by=...).")
    labels = means.labels
    names = list(labels.columns)
    x = x or [names[-1], *(name for name in names if labels[name].nunique() > 1)][-1]
    check_choice(x, "x", names)
    ax = axes_or_new(ax)

    is_numeric = labels[x].dtype.kind in "iuf"
    codes, values = labels[x].factorize(sort=is_numeric)
    ticks = np.asarray(values, dtype=float) if is_numeric else np.arange(len(values))
    gap = np.diff(ticks).min() if len(ticks) > 1 else 1
    others = [name for name in names if name != x]
    series = list(labels.groupby(others, sort=False)) if others else [((), labels)]
    styles = zip(series, cycle(COLOURS), cycle(MARKERS), cycle(LINES), strict=False)
    handles, entries = [], []
    for i, ((key, part), colour, marker, line) in enumerate(styles):
        rows = part.index[np.argsort(codes[part.index])]
        # Side by side, so that one interval does not hide another.
        where = ticks[codes[rows]] + gap * (i - (len(series) - 1) / 2) * min(0.1, 0.6 / len(series))
        ax.vlines(where, *means.limits[rows].T, color=colour, linewidth=1.5)
        style = line if is_numeric else "none"
        handles += ax.plot(where, means.estimate[rows], color=colour, marker=marker, ls=style, ms=6)
        entries.append(fill(literal(", ".join(map(str, key))), LEGEND_WIDTH))
    if others:
        # Only a figure that lays itself out makes room for a legend beside the axes.
        has_room = ax.get_figure(root=True).get_layout_engine()  # type: ignore[union-attr]
        place: Any = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if has_room else {}
        ax.legend(handles, entries, title=fill(literal(", ".join(others)), LEGEND_WIDTH), **place)
    if len(ticks) <= MOST_TICKS or not is_numeric:
        ax.set_xticks(ticks, [f"{v:g}" if is_numeric else literal(v) for v in values])
    ax.set(xlim=(ticks[0] - gap / 2, ticks[-1] + gap / 2))
    ax.set(xlabel=literal(x), ylabel=literal(means.quantity))
    return legible(ax)


def pearson_residuals(
    fit: MarginalFit, *, against: str | None = None, bins: int = 10, ax: Axes | None = None
) -> Axes:
    """Draw the Pearson residuals against the fitted mean, or against a numeric column.

    The residuals of a binary outcome lie on two curves whatever the model, so their averages in
    up to ``bins`` groups of similar size are drawn too. A bar is two standard errors each way,
    allowing for the clusters but not for the fitting, so it is a rough guide. Averages use the
    fit's weights.

    Parameters
    ----------
    fit
        The result of :func:`eivlib.gee`, for one data set. Or a mixed model's, whose marginal
        residuals are then drawn.
    against
        A numeric column of the model. The default is the fitted mean.
    bins
        The largest number of groups.
    ax
        The axes to draw on. The default is a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> ohio = eiv.datasets.load("ohio")
    >>> fit = eiv.gee("wheeze ~ age", ohio, groups="child", family="binomial", corr="exchangeable")
    >>> eiv.plot.pearson_residuals(fit, against="age").get_ylabel()
    'Pearson residual'
    """
    if not isinstance(fit, MarginalFit) or fit.coef.ndim > 1:
        raise ValueError("fit must be a GEE or a mixed model for one data set, and not a batch.")
    check_count(bins, "bins", 1)
    root_weights, order = fit.problem.root_weights, fit.grouping.order
    weights = np.ones(fit.nobs) if root_weights is None else root_weights[0] ** 2
    position = np.asarray(fit.predict() if against is None else _numeric_column(fit, against))
    x, r = position[order], np.asarray(fit.resid_pearson)[order]
    cluster = fit.grouping.clusters.spread(np.arange(fit.n_clusters))

    ax = axes_or_new(ax)
    ax.plot(x, r, "o", color=GREY, alpha=0.35, markeredgewidth=0, markersize=3.5)
    ax.axhline(0, color=BLACK, ls="--", lw=1.2)
    centres, averages, errors = _binned(x, r, weights, cluster, bins)
    ax.vlines(centres, averages - 2 * errors, averages + 2 * errors, color=BLUE, linewidth=1.5)
    ax.plot(centres, averages, "s", color=BLUE, markersize=5)
    ax.set(xlabel=literal(against or "fitted mean"), ylabel="Pearson residual")
    return legible(ax)


def _numeric_column(fit: MarginalFit, name: str) -> Any:
    columns = {}
    if (design := fit.design) is not None:
        columns = {design.roles[role]: v for role, v in design.columns.items()} | dict(design.frame)
    check_choice(name, "against", [k for k in columns if columns[k].dtype.kind in "iuf"])
    return columns[name]


def _binned(x: Any, r: Any, weights: Any, cluster: Any, bins: int) -> Any:
    """Return each bin's mean x, mean residual and that mean's standard error over clusters."""
    # Rounded, so that fitted means which differ only by arithmetic share a bin.
    rounded = np.round((x - x.min()) / (np.ptp(x) or 1), 9)
    edges = np.unique(rounded)
    if len(edges) > bins:
        edges = np.quantile(rounded, np.arange(1, bins + 1) / bins, method="inverted_cdf")
    which = np.searchsorted(edges, rounded)
    found = []
    for rows in (which == i for i in np.unique(which)):
        share = weights[rows] / weights[rows].sum()
        average, m = share @ r[rows], len(np.unique(cluster[rows]))
        totals = np.bincount(cluster[rows], weights=share * (r[rows] - average))
        variance = totals @ totals * m / (m - 1) if m > 1 else np.nan
        found.append((share @ x[rows], average, np.sqrt(variance)))
    return np.transpose(found)


def cluster_influence(
    influence: ClusterInfluence, *, term: str | None = None, named: int = 3, ax: Axes | None = None
) -> Axes:
    """Draw each cluster's Cook's distance, or its shift of one ``term`` in standard errors.

    A cluster without which there is no estimate is marked by a cross on the top edge.

    Parameters
    ----------
    influence
        The result of :func:`eivlib.cluster_influence`.
    term
        The name of a coefficient. The default is Cook's distance, for all of them together.
    named
        How many of the largest values to label.
    ax
        The axes to draw on. The default is a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> epil = eiv.datasets.load("epil")
    >>> fit = eiv.gee(
    ...     "seizures ~ arm", epil, groups="patient", family="poisson", corr="exchangeable"
    ... )
    >>> eiv.plot.cluster_influence(eiv.cluster_influence(fit), named=1).texts[0].get_text()
    '49'
    """
    check_type(influence, "influence", ClusterInfluence, "Give a result of eiv.cluster_influence.")
    check_count(named, "named", 0)
    values, label = influence.table.cooks_distance.to_numpy(), "Cook's distance"
    if term is not None:
        check_choice(term, "term", list(influence.shifts.columns))
        values, label = influence.shifts_in_se[term].to_numpy(), f"shift in {literal(term)}, in SEs"
        if np.isnan(values).all():
            raise ValueError(f"term={term!r} rests on one cluster, so it has no standard error.")

    ax = axes_or_new(ax)
    where, lone = np.arange(1, len(values) + 1), np.isnan(values)
    ax.vlines(where[~lone], 0, values[~lone], color=GREY, linewidth=1)
    ax.plot(where[~lone], values[~lone], "o", color=BLUE, markersize=3.5)
    top = ax.get_xaxis_transform()
    if lone.any():  # an empty line that is not clipped would stretch the layout to the corner
        ax.plot(where[lone], np.ones(lone.sum()), "x", color=BLACK, transform=top, clip_on=False)
    for i in [*np.flatnonzero(lone), *np.argsort(-np.abs(values))[: min(named, (~lone).sum())]]:
        below = lone[i] or values[i] < 0
        ax.annotate(
            literal(influence.table.cluster.iloc[i]),
            (where[i], 1 if lone[i] else values[i]),
            xycoords=top if lone[i] else "data",
            xytext=(0, -5 if below else 4),
            textcoords="offset points",
            ha="center",
            va="top" if below else "bottom",
            fontsize="small",
        )
    ax.margins(y=0.12)
    ax.set(xlabel="cluster, in order of appearance", ylabel=label)
    return legible(ax)
