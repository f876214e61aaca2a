"""Pictures of a fitted line, of sets of slopes, and of a method comparison."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from eivlib._input.arrays import check_type
from eivlib.applied.methods.comparison import MethodComparison
from eivlib.inference.sets import SlopeSet
from eivlib.lines import LineFit
from eivlib.lines.deming import KnownRatioFit
from eivlib.plot.style import BLACK, BLUE, GREY, RED, axes_or_new, legible, literal

MOST_LABELS = 5
COMPARISON = "Pass what compare_methods returns, or draw a line alone with line_fit."
POINTS: dict[str, Any] = {"color": GREY, "alpha": 0.6, "markeredgewidth": 0}


def _single_line(fit: LineFit | MethodComparison) -> tuple[LineFit, str, str]:
    """Return the line to draw, and the names of its axes."""
    if isinstance(fit, MethodComparison):
        return fit.fit, literal(fit.x.label), literal(fit.y.label)
    check_type(fit, "fit", LineFit, "Pass a fitted line. For a GEE, use plot.marginal_means.")
    if fit.coef.ndim > 1:
        raise ValueError("A plot shows one data set, but this fit is a batch. Fit one alone.")
    return fit, "x", "y"


def line_fit(
    fit: LineFit | MethodComparison,
    *,
    ax: Axes | None = None,
    points: bool = True,
    band: bool = True,
    color: str = BLUE,
    label: str | None = None,
) -> Axes:
    """Draw the points, the fitted line and its pointwise band, if that is bounded.

    Parameters
    ----------
    fit
        A line fitted to one data set, or the result of ``compare_methods``. The band has 95%
        confidence, or the comparison's own level.
    ax
        The axes to draw on, if not new ones.
    points, band
        Whether to draw each.
    color, label
        The line's colour, and its name in a legend.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> ax = eiv.plot.line_fit(eiv.ols([1, 2, 3, 4], [1, 3, 2, 4]))
    >>> ax.get_xlabel()
    'x'
    """
    level = fit.confidence_level if isinstance(fit, MethodComparison) else 0.95
    fit, x_name, y_name = _single_line(fit)
    ax = axes_or_new(ax)
    grid = np.linspace(fit.x.min(), fit.x.max(), 100)
    if points:
        ax.plot(fit.x, fit.y, "o", **POINTS)
    ax.plot(grid, fit.line_at(grid), color=color, label=label)
    if band:
        limits = fit.line_conf_int(grid, confidence_level=level)
        if np.isfinite(limits).all():
            ax.fill_between(grid, *limits.T, color=color, alpha=0.2, linewidth=0)
        else:
            ax.text(0.98, 0.03, "no bounded band", transform=ax.transAxes, ha="right", color=color)
    ax.set(xlabel=ax.get_xlabel() or x_name, ylabel=ax.get_ylabel() or y_name)
    return legible(ax)


def projections(
    fit: LineFit | MethodComparison, *, ax: Axes | None = None, color: str = BLUE
) -> Axes:
    """Draw the Deming line, and join each point to its estimated true position on it.

    Parameters
    ----------
    fit
        The result of ``deming`` or ``weighted_deming``, or a comparison made by either.
    ax
        The axes to draw on, if not new ones.
    color
        The colour of the line.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> ax = eiv.plot.projections(eiv.deming([1, 2, 3, 4], [1, 3, 2, 4], var_ratio_xy=1))
    >>> len(ax.collections[0].get_segments())
    4
    """
    line = _single_line(fit)[0]
    if not isinstance(line, KnownRatioFit):
        raise ValueError("fit has no error ratio to project by. Use deming, or plot.line_fit.")
    ax = line_fit(fit, ax=ax, band=False, color=color)
    latent_x = line.latent_x
    on_line = np.column_stack([latent_x, line.line_at(latent_x)])
    segments = np.stack([np.column_stack([line.x, line.y]), on_line], axis=1)
    ax.add_collection(LineCollection(list(segments), colors=GREY, linewidths=1))
    ax.plot(*on_line[np.argsort(latent_x)].T, "o-", color=color, markersize=3)
    return legible(ax)


def slope_sets(
    sets: Mapping[str, SlopeSet] | SlopeSet,
    *,
    limits: tuple[float, float] | None = None,
    ax: Axes | None = None,
    colors: Mapping[str, str] | None = None,
) -> Axes:
    """Draw one row for each named set, with its ends written above it.

    An arrowhead marks an infinite end, and a bar a finite one. A finite end outside ``limits``
    has no mark.

    Parameters
    ----------
    sets
        Each row's name and its set; or one set.
    limits
        The least and greatest slopes to draw. By default, every finite end is in view.
    ax
        The axes to draw on, if not new ones.
    colors
        The colours of the rows that are not to be blue, by name.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> fit = eiv.deming([1, 2, 3, 4, 5], [1, 3, 2, 4, 5], var_ratio_xy=1)
    >>> sets = {method: fit.slope_set(method) for method in ["wald", "robust"]}
    >>> eiv.plot.slope_sets(sets, limits=(-2, 4)).get_xlabel()
    'slope'
    """
    sets = {"": sets} if isinstance(sets, SlopeSet) else sets
    if not isinstance(sets, Mapping) or not all(isinstance(s, SlopeSet) for s in sets.values()):
        raise ValueError("sets must be fit.slope_set(), or a dict of such sets by name.")
    ax = axes_or_new(ax)
    left, right = _view_of(sets.values()) if limits is None else limits
    decimals = max(0, 2 - int(np.floor(np.log10(abs(right - left)))))
    for row, (name, slopes) in enumerate(sets.items()):
        color = (colors or {}).get(name, BLUE)
        for piece in slopes.pieces:
            ends = np.clip(piece, left, right)
            ax.plot(ends, [row, row], color=color, linewidth=3, solid_capstyle="butt")
            for end, shown, arrow in zip(piece, ends, "<>", strict=True):
                marker = arrow if np.isinf(end) else "|" if end == shown else "None"
                ax.plot(shown, row, marker=marker, color=color, ms=10, mew=2, clip_on=False)
        pieces = (f"{low:.{decimals}f} to {high:.{decimals}f}" for low, high in slopes.pieces)
        text = ", ".join(pieces).replace("inf", "∞").replace("-", "−")
        ax.text((left + right) / 2, row - 0.2, text, ha="center", size="small", in_layout=False)
    ax.set_yticks(range(len(sets)), list(sets))
    margin = 0.03 * (right - left)
    ax.set(xlim=(left - margin, right + margin), ylim=(len(sets) - 0.5, -0.5), xlabel="slope")
    return legible(ax)


def _view_of(sets: Iterable[SlopeSet]) -> tuple[float, float]:
    ends = [end for s in sets for piece in s.pieces for end in piece if np.isfinite(end)] or [0]
    margin = (max(ends) - min(ends)) / 4 or 1
    return min(ends) - margin, max(ends) + margin


def method_line(result: MethodComparison, *, ax: Axes | None = None) -> Axes:
    """Draw the item means, the line with its pointwise confidence band, and the line y = x.

    Parameters
    ----------
    result
        What :func:`compare_methods` returns. The band has its ``confidence_level``.
    ax
        Where to draw; a new figure by default.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> data = eiv.datasets.load("creatinine")
    >>> result = eiv.compare_methods(data, x="serum", y="plasma", var_ratio_xy=1)
    >>> eiv.plot.method_line(result).get_ylabel()
    'plasma'
    """
    check_type(result, "result", MethodComparison, COMPARISON)
    ax = line_fit(result, ax=ax, label="fitted line")
    ends = [result.x.means.min(), result.x.means.max()]
    ax.plot(ends, ends, color=BLACK, ls="--", lw=1.2, label="identity")
    ax.legend(loc="upper left")
    return legible(ax)


def method_differences(
    result: MethodComparison,
    *,
    ax: Axes | None = None,
    ratios: bool | None = None,
    percent: bool = False,
) -> Axes:
    """Draw the Bland-Altman plot: differences against averages, with the limits of agreement.

    The limits are for single readings, so the points are too: the first reading by each method,
    then the second by each, and so on. The limits slope if the mean difference drifts.

    Parameters
    ----------
    result
        What :func:`compare_methods` returns. The shaded intervals have its ``confidence_level``.
    ax
        Where to draw; a new figure by default.
    ratios
        Draw y/x instead of y − x. This is the default after a weighted Deming fit.
    percent
        Draw y − x as a percentage of the average.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> data = eiv.datasets.load("peak_flow")
    >>> result = eiv.compare_methods(data, x=["wright1", "wright2"], y=["mini1", "mini2"])
    >>> len(eiv.plot.method_differences(result).lines[0].get_xdata())
    34
    """
    check_type(result, "result", MethodComparison, COMPARISON)
    if ratios and percent:
        raise ValueError("ratios and percent are both True. Choose one scale.")
    ratios = result.is_proportional and not percent if ratios is None else ratios
    turns = np.arange(max(result.x.k, result.y.k))
    x, y = (m.values[:, turns % m.k] for m in (result.x, result.y))
    scale = "percent" if percent else "ratio" if ratios else "difference"
    differences = result._differences(scale)
    unit = differences.averages.values / 100 if percent else 1
    average, points = (x + y).ravel() / 2, (y / x if ratios else (y - x) / unit).ravel()
    grid = np.linspace(np.nanmin(average), np.nanmax(average), 50)
    flat = np.broadcast_to(differences.overall()[..., None], (3, 3, len(grid)))
    limits = differences.at(grid) if differences.drifts else flat

    ax = axes_or_new(ax)
    ax.plot(average, points, "o", **POINTS)
    for (estimate, *band), style in zip(limits, ["-", "-.", "-."], strict=True):
        ax.plot(grid, estimate, color=BLUE, ls=style, lw=1.5)
        ax.fill_between(grid, *band, color=BLUE, alpha=0.12, linewidth=0)
    ax.axhline(1 if ratios else 0, color=BLACK, ls="--", lw=1.2)
    of_x, of_y = (literal(", ".join(map(str, m.names))) for m in (result.x, result.y))
    if len(result.x.names + result.y.names) > 2:
        of_x, of_y = f"({of_x})", f"({of_y})"
    label = f"{of_y} {'/' if ratios else '−'} {of_x}" + (", %" if percent else "")
    ax.set(xlabel="average of the two readings", ylabel=label)
    return legible(ax)


def method_residuals(result: MethodComparison, *, ax: Axes | None = None) -> Axes:
    """Draw residuals, in robust standard deviations, against the level, and name flagged rows.

    After a weighted Deming fit each residual is first divided by its level. A changing spread
    or a curve says that the errors are not what the method assumes.

    Parameters
    ----------
    result
        What :func:`compare_methods` returns.
    ax
        Where to draw; a new figure by default.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> data = eiv.datasets.load("peak_flow")
    >>> result = eiv.compare_methods(data, x=["wright1", "wright2"], y=["mini1", "mini2"])
    >>> eiv.plot.method_residuals(result).get_ylabel()
    'standardised residual'
    """
    check_type(result, "result", MethodComparison, COMPARISON)
    ax, table, flagged = axes_or_new(ax), result.influence, result.influential
    ax.plot((table.x + table.y) / 2, table.std_resid, "o", **POINTS)
    places = np.column_stack([(flagged.x + flagged.y) / 2, flagged.std_resid])
    ax.plot(*places.T, "D", color=RED)
    for row, place in zip(flagged.index[:MOST_LABELS], places, strict=False):
        ax.annotate(literal(row), place, (5, 0), textcoords="offset points", va="center", size=10)
    ax.axhline(0, color=BLACK, ls="--", lw=1.2)
    ax.margins(x=0.08)
    ax.set(xlabel="average of the two methods", ylabel="standardised residual")
    return legible(ax)
