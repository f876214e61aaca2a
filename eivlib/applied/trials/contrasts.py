"""Comparisons between the levels of a column, asked for by name.

On the link scale a contrast is cᵀβ̂, where c is the difference between two rows of the design
matrix. For a difference of means, c is its gradient. ``_differences`` builds each c, and
inference/equation.py finds its variance cᵀVar(β̂)c, equation (12.2).
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from eivlib._input.arrays import check_choice
from eivlib._input.columns import as_names
from eivlib._input.design import Design
from eivlib._support import Floats, pd
from eivlib.applied.trials.averaging import Averages, Population, Settings, Values, combinations
from eivlib.applied.trials.estimates import Estimates, check_matrix, fit_notes, row_names
from eivlib.applied.trials.margins import average_predictions
from eivlib.applied.trials.multiplicity import ADJUSTMENTS, adjusted
from eivlib.applied.trials.ordinal import OrdinalFit
from eivlib.clustered.regression_fit import RegressionFit
from eivlib.inference.combinations import why_unbounded
from eivlib.inference.fit import Fit, is_logarithm, t_quantile, two_sided_p_value
from eivlib.inference.sandwich_fit import SandwichFit

RATIOS = {"logit": "odds ratio", "log": "mean ratio", "cloglog": "hazard ratio"}
MEANS = {"binomial": "risk", "poisson": "rate", "negative_binomial": "rate"}


class Contrasts(Estimates):
    """The result of :func:`contrast`. ``statistic`` and ``p_value`` test for no difference.

    ``is_linear`` says whether the differences are ``matrix`` times the coefficients of ``terms``.
    ``direct`` (c, m) is what each cluster adds to them through its covariates. ``adjust`` is the
    method by which the intervals and p-values hold for all the rows together, if they do.
    """

    statistic: Floats
    p_value: Floats
    terms: tuple[str, ...]
    is_linear: bool
    is_ratio: bool
    direct: Floats
    adjust: str | None

    def _numbers(self) -> dict[str, Floats]:
        return super()._numbers() | {"p_value": self.p_value}


def contrast(
    fit: RegressionFit,
    compare: Any,
    *,
    by: str | Sequence[str] | None = None,
    across: str | None = None,
    reference: Any = None,
    exponentiate: bool = False,
    scale: str = "link",
    at: Mapping[str, Any] | None = None,
    average: Mapping[str, Any] | None = None,
    adjust: str | None = None,
    cumulative: bool = False,
    over: str | None = None,
    covariates: str = "sampled",
    exposure: float | str | None = None,
    offset: float | str | None = None,
    confidence_level: float = 0.95,
) -> Contrasts:
    """Compare each level of a column with a reference level, at each value of ``by``.

    Parameters
    ----------
    fit
        The result of :func:`gee`, :func:`ordinal_gee`, :func:`lmm`, :func:`mmrm` or
        :func:`random_intercept`, from a formula. On the link scale, that of :func:`corrected_ols`
        or :func:`regression_calibration` too. With a matrix, any clustered fit, or a batch.
    compare
        A column of the formula, such as ``"arm"``. Or a matrix C of shape (c, p), for Cβ̂; a
        DataFrame is matched to the coefficients by its column names.
    by
        One or more columns within whose values to compare, such as ``"visit"``.
    across
        A second column, for a difference in differences: the comparison at each of its values
        against the comparison at its reference level. If ``at`` chooses its values, the first of
        them is the reference.
    reference
        The level that the others are compared with. The default is the formula's.
    exponentiate
        Give odds, rate or hazard ratios, or ratios of geometric means if the outcome is
        ``np.log(y)``. The standard error stays on the log scale.
    scale
        ``"link"`` compares linear predictors. ``"mean"`` subtracts :func:`marginal_means`, and
        ``"ratio"`` divides them: for a binary outcome, a risk difference and a risk ratio. An
        ordinal fit has one of these for each grade.
    adjust
        Make the p-values and intervals hold for all the rows together. ``"bonferroni"``;
        ``"holm"``, whose p-values are smaller and whose intervals are Bonferroni's; or
        ``"max-t"``, which uses the correlation of the estimates, as Dunnett's test does.
    at, average, cumulative, over, covariates, exposure, offset
        As for :func:`marginal_means`. ``at`` can also choose the values to compare, and
        ``average={"visit": [3, 4]}`` gives one comparison for those visits. The last two cancel
        on the link scale.
    confidence_level
        The level of the intervals.

    Returns
    -------
    Contrasts
        It prints as a report, and ``.table`` has the ``by`` columns, ``contrast``, ``estimate``,
        ``std_error``, ``df``, ``p_value``, ``conf_low`` and ``conf_high``.

    Notes
    -----
    If the compared column interacts with one that is not named, the comparison is averaged over
    that column's observed values, and the report says so. It therefore does not depend on how the
    formula codes any column. With ``scale="ratio"`` the means are averaged first, then divided.

    ``"max-t"`` integrates numerically, to about 0.001 in a p-value. If a row has no standard
    error, the correlations are unknown and it gives Bonferroni's answer.

    Examples
    --------
    >>> trial = eiv.datasets.load("respiratory").eval("patient = 100 * center + id")
    >>> fit = eiv.gee(
    ...     "status ~ arm * C(visit)", trial, event="good",
    ...     groups="patient", family="binomial", corr="exchangeable",
    ... )
    >>> effects = eiv.contrast(fit, "arm", by="visit", reference="placebo", exponentiate=True)
    >>> effects.table[["visit", "contrast", "estimate"]].round(2).head(2)
       visit          contrast  estimate
    0      1  active / placebo      2.25
    1      2  active / placebo      3.78
    """
    check_choice(scale, "scale", ["link", "mean", "ratio"])
    if adjust is not None:
        check_choice(adjust, "adjust", ADJUSTMENTS)
    if exponentiate and scale == "mean":
        raise ValueError(
            "scale='mean' gives differences. For a ratio of means, such as a risk ratio, use "
            "scale='ratio'."
        )
    if scale == "link" and cumulative:
        raise ValueError("cumulative=True compares probabilities. Add scale='mean' or 'ratio'.")
    if scale == "link" and (exposure is not None or offset is not None):
        raise ValueError("exposure and offset cancel on the link scale. Add scale='mean'.")
    if exponentiate and scale == "link" and isinstance(fit, Fit):
        fit._check_exponentiable()
    options: dict[str, Any] = {"adjust": adjust, "confidence_level": confidence_level}
    options["is_ratio"] = is_ratio = exponentiate or scale == "ratio"

    if not isinstance(compare, str):
        for_a_column = by, across, reference, at, average, over
        if scale != "link" or any(option is not None for option in for_a_column):
            raise ValueError(
                "by, across, reference, scale, at, average and over need the name of a column to "
                "compare. With a matrix, leave them out."
            )
        matrix, names = check_matrix(fit, compare)
        found = Averages(fit.coef @ matrix.T, matrix, np.zeros((len(matrix), fit.n_clusters)))
        title = "Combinations of the coefficients" + ", exponentiated" * is_ratio
        options |= {"title": title, "quantity": "ratio" if is_ratio else "estimate"}
        return _infer(fit, found, {"contrast": names}, [], is_linear=True, **options)

    compared = [compare] if across is None else [across, compare]
    settings = Settings(fit, [*as_names(by), *compared], at, average)
    design, values, kept = settings.design, settings.values, settings.kept
    bases = {compare: _reference(design, compare, values[compare], reference)}
    if across is not None:
        first = values[across][0] if across in (at or {}) else None
        bases[across] = _reference(design, across, values[across], first)

    population = Population(fit, values, over, covariates)
    if scale == "link":
        found = population.average(settings.rows).pooled(settings.count)
        mean, notes = "", _link_notes(population, compared, values) + settings.notes
    else:
        per = {"exposure": exposure, "offset": offset}
        found, kept, mean, notes = average_predictions(population, settings, cumulative, per)
    if scale == "ratio":
        found = _logarithms(design, found)
    found = found.map(lambda a: _differences(a, kept, bases))
    labels = _labels(kept, bases, compare, "/" if is_ratio else "-")
    quantity, title = _wording(population, scale, is_ratio, mean)
    if across is not None:
        quantity = "ratio of ratios" if is_ratio else "difference in differences"
        title += f", compared across {across} ({quantity})"
    if scale == "mean" and isinstance(fit, OrdinalFit):
        # A difference in a rare grade is nearly a multiple of its probability, and so is skewed.
        fit = replace(fit, _skewed=fit._long_tailed)
    options["is_linear"] = scale == "link" or (scale == "mean" and fit.link == "identity")
    return _infer(fit, found, labels, notes, title=title, quantity=quantity, **options)


def _infer(
    fit: SandwichFit, differences: Averages, labels: Values, notes: list[str], **fields: Any
) -> Contrasts:
    """Test the differences, and give their limits. ``fields`` are the result's other fields."""
    (estimate, matrix, direct), names = differences, row_names(labels)
    adjust, confidence_level = fields["adjust"], fields["confidence_level"]
    free: Any = matrix.any(axis=1)
    direct = direct * free[:, None]  # where the model allows no difference, it is only rounding
    found, cautions = fit.combine_named(matrix, names, direct.T)
    df = np.where(free, found.df, np.inf)
    found = replace(found, estimate=estimate)
    t, critical = found.statistic, t_quantile(df, confidence_level)
    p = two_sided_p_value(t, df)
    if adjust is not None and free.any():
        family = t[..., free], df[..., free], found.cov[..., free, :][..., free]
        p[..., free], critical[..., free] = adjusted(*family, adjust, confidence_level)
        notes.append(ADJUSTMENTS[adjust].format(free.sum()))
    limits = estimate[..., None] + found.margins(critical)

    notes += [*fit_notes(fit, confidence_level), *cautions, *why_unbounded(limits)]
    if fields["is_ratio"]:
        notes.append("The standard errors are those of the logarithms.")
        with np.errstate(over="ignore"):
            estimate, limits = np.exp(estimate), np.exp(limits)
    if fixed := ", ".join(np.array(names)[~free]):
        notes.append(f"The model allows no difference in {fixed}, so there is nothing to test.")
    return Contrasts(
        **fields,
        notes=tuple(notes),
        labels=pd.DataFrame(labels),
        estimate=estimate,
        std_error=found.std_error,
        statistic=t,
        p_value=p,
        df=found.df,
        limits=limits,
        matrix=matrix,
        direct=direct,
        terms=fit.terms,
    )


def _differences(rows: Floats, values: Values, bases: dict[str, Any]) -> Floats:
    """Subtract the row that has the base value from the others, for each column in ``bases``."""
    grid = rows.reshape(*map(len, values.values()), *rows.shape[1:])
    rounding = 1e-13 * np.abs(rows).max(axis=0)
    for name, base in bases.items():
        axis, i = list(values).index(name), values[name].index(base)
        grid = np.delete(grid, i, axis) - grid.take([i], axis)
    return np.where(np.abs(grid) <= rounding, 0, grid).reshape(-1, *rows.shape[1:])


def _labels(values: Values, bases: dict[str, Any], compare: str, sign: str) -> Values:
    """Return the columns that say where each comparison is made, and which way it runs."""
    named = dict(values)
    for name, base in bases.items():
        prefix = f"{name} " if name == compare and not isinstance(base, str) else ""
        named[name] = [f"{prefix}{v} {sign} {prefix}{base}" for v in values[name] if v != base]
    labels = combinations(named)
    directions = labels.pop(compare)
    return {k + "_" * (k == "contrast"): v for k, v in labels.items()} | {"contrast": directions}


def _logarithms(design: Design, means: Averages) -> Averages:
    """Take logarithms, by the delta method."""
    if is_logarithm(re.sub(r"\blog(2|10|1p)\(", "log(", design.outcome)):
        raise ValueError(
            f"scale='ratio' would divide means of {design.outcome}. For a ratio of geometric "
            "means, fit np.log(y), use exponentiate=True and leave scale out."
        )
    if (lowest := means.estimate.min()) <= 0:
        raise ValueError(
            f"scale='ratio' needs positive means, but one is {lowest:.4g}. Use scale='mean'."
        )
    mean = means.estimate[:, None]
    return Averages(np.log(means.estimate), means.gradient / mean, means.direct / mean)


def _link_notes(population: Population, compared: list[str], values: Values) -> list[str]:
    design = population.design
    shared = [used for used in design.columns_by_term.values() if used >= set(compared)]
    others = [c for c in design.frame if c not in values and any(c in used for used in shared)]
    note = (
        f"The model lets the effect of {compared[-1]} vary with {', '.join(others)}. It is "
        f"averaged on the {population.fit.link} scale over {population.in_words}."
    )
    return [note] if others else []


def _reference(design: Design, name: str, levels: list[Any], reference: Any) -> Any:
    if len(levels) < 2:
        raise ValueError(f"{name!r} has the one value {levels[0]!r}. Give two or more in at=.")
    if reference is None:
        base = getattr(getattr(design.coding(name), "contrasts", None), "base", None)
        reference = base if base in levels else levels[0]
    if np.ndim(reference) or reference not in levels:
        raise ValueError(
            f"reference={reference!r} is not a value of {name!r}. Use one of {levels}."
        )
    return levels[levels.index(reference)]


def _wording(population: Population, scale: str, is_ratio: bool, mean: str) -> tuple[str, str]:
    """Return the name of one comparison, and a title for the table."""
    design, link = population.design, population.fit.link
    of_means = MEANS.get(population.fit.family, "mean") + " ratio"
    outcome = design.outcome if design.event is None else f"{design.outcome} = {design.event}"
    if design.grades:
        outcome = f"a higher {outcome}"
    if scale == "mean":
        name = "risk difference" if of_means == "risk ratio" else "difference"
        return name, f"Differences in {mean}"
    if scale == "ratio":
        return of_means, f"{of_means.capitalize()}s: ratios of the {mean}"
    if link in RATIOS:
        name = "log " * (not is_ratio) + (of_means if link == "log" else RATIOS[link])
        return name, f"{name.capitalize()}s for {outcome}"
    if is_ratio:
        # With np.log(y + 1), they are not the geometric means of y.
        unlogged = re.sub(r"^(np\.)?log\((.*)\)$", r"\2", re.sub("^I", "exp", outcome))
        of = "" if re.fullmatch(r"\w+|`[^`]*`", unlogged) else f" of {unlogged}"
        return f"ratio of geometric means{of}", f"Ratios of geometric means of {unlogged}"
    on_scale = "" if link == "identity" else f", on the {link} scale"
    return "difference", f"Differences in {outcome}{on_scale}"
