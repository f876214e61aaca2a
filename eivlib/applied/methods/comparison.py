"""A whole method comparison, from a table of readings to a printed report.

The numbers are in analysis.py. Here they are put in words and small tables.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from eivlib._input.arrays import check_choice, upper_probability
from eivlib._support import WordedReport, p_in_words
from eivlib.applied.methods import inputs
from eivlib.applied.methods.analysis import SCALES, Analysis
from eivlib.lines import identified_range

METHODS = ("deming", "weighted_deming", "passing_bablok")
MOST_ROWS_SHOWN = 5


class _Section(WordedReport, kw_only=False):
    table: Any = None


class MethodComparison(Analysis):
    """The result of :func:`compare_methods`: an analysis that prints as a report."""

    def __repr__(self) -> str:
        return "\n\n".join(map(repr, _sections(self)))

    def _repr_html_(self) -> str:
        return "".join(part._repr_html_() for part in _sections(self))


def compare_methods(
    data: Any,
    *,
    x: Any,
    y: Any,
    groups: Any = None,
    linked: bool = True,
    var_ratio_xy: float | None = None,
    method: str = "deming",
    decision_levels: Any = (),
    allowable_bias: Any = None,
    allowable_percent: Any = None,
    confidence_level: float = 0.95,
) -> MethodComparison:
    """Compare two methods that measure the same items in the same units.

    Parameters
    ----------
    data
        A pandas or polars table with one row for each item, or with ``groups`` one row for each
        pair of readings. An item may lack some replicates. A row that lacks a method altogether,
        or its group, is dropped and counted.
    x, y
        The established method's column and the new one's, or a list of replicate columns for
        either. The line is fitted to each item's means.
    groups
        The column that names the item, such as a patient, when an item has several rows.
    linked
        Whether the two readings of a pair may share an occasion on which the true value differs.
        The pairs are the rows of a group, or the columns in the same place in ``x`` and ``y``, and
        a reading without its partner is not used. True is valid either way. False is more precise
        if all the replicates are independent, and is assumed if the lists differ in length.
    var_ratio_xy
        λ = var(x error) / var(y error) *of the values that are fitted*. With k_x and k_y
        replicates that is the ratio for single readings times k_y/k_x. Left out, it is estimated
        from the replicates. If a method has none, the result has limits of agreement but no line.
        Passing-Bablok takes no ratio.
    method
        ``"deming"`` for errors of constant size, ``"weighted_deming"`` for errors proportional to
        the level, or ``"passing_bablok"`` to resist outliers.
    decision_levels
        True values of x at which to give the bias of y.
    allowable_bias, allowable_percent
        The largest bias that would not matter, in the readings' units or as a percentage of the
        level (5 for 5%): one number, or one for each level. Given both, the greater applies.
    confidence_level
        That of every interval. The limits of agreement themselves always hold 95% of differences.

    Returns
    -------
    MethodComparison
        Prints as a report. Its parts are ``fit``, ``joint_test``, ``error_ratio``,
        ``sensitivity``, ``bias``, ``percent_bias``, ``agreement``, ``percent_agreement``,
        ``ratio_agreement``, ``agreement_at(levels)``, ``lack_of_fit``, ``scatter_trend``,
        ``influence`` and ``influential``.

    Notes
    -----
    The line's limits and the joint test take λ as known; ``sensitivity`` shows how much that
    matters. The limits of agreement are for one reading by each method, however many were made.

    Every item has the same weight, however many readings it has. The report says if the scatter or
    the mean difference changes with the level, or if the points follow a curve. The intervals for
    the ratio and for the limits of agreement, and the test for lack of fit, lose degrees of freedom
    when the errors have heavy tails or differ in size.

    Examples
    --------
    >>> data = eiv.datasets.load("peak_flow")
    >>> meters = {"x": ["wright1", "wright2"], "y": ["mini1", "mini2"]}
    >>> result = eiv.compare_methods(data, **meters, linked=False)
    >>> print(f"ratio {result.var_ratio_xy:.3f}, slope {result.fit.slope:.3f}")
    ratio 0.591, slope 0.935
    >>> result.agreement.estimate.round(1).tolist()
    [6.0, -67.8, 79.8]
    >>> data = eiv.datasets.load("creatinine")
    >>> result = eiv.compare_methods(
    ...     data, x="serum", y="plasma", var_ratio_xy=1, decision_levels=[1, 3], allowable_percent=5
    ... )
    >>> result.percent_bias.round(1)
       level  estimate  conf_low  conf_high  extrapolated  allowable       verdict
    0    1.0      -0.4      -3.7        2.8         False        5.0    acceptable
    1    3.0       3.5       0.0        7.0         False        5.0  inconclusive
    """
    check_choice(method, "method", METHODS)
    upper_probability(confidence_level)
    levels = inputs.check_levels(decision_levels, "decision_levels")
    if var_ratio_xy is not None and method == "passing_bablok":
        raise ValueError(f"var_ratio_xy has no effect on method={method!r}. Leave it out.")
    result = MethodComparison(
        *inputs.read_methods(data, x, y, groups, linked),
        method=method,
        given_ratio=None if var_ratio_xy is None else inputs.check_one_ratio(var_ratio_xy),
        decision_levels=levels,
        allowable=inputs.check_allowable(levels, allowable_bias, allowable_percent),
        confidence_level=confidence_level,
    )
    if result.is_proportional:
        inputs.check_all_positive(result.x, result.y, result.rows)
    if result.line is None and levels.size:
        raise ValueError(inputs.why_no_line(result.x, result.y, method))
    return result


def _sections(result: Analysis) -> Iterator[_Section]:
    """Yield the parts of the report in reading order."""
    x, y, notes = result.x, result.y, []
    if x.df or y.df:
        kind = "pairs, which may share an occasion" if result.linked else "independent"
        notes = [
            f"{x.counts.sum()} readings of x and {y.counts.sum()} of y, on {len(x.counts)} items. "
            f"Replicates are taken as {kind}. The line's rows are the items' means."
        ]
    yield _Section(f"Method comparison: y = {y.label}; x = {x.label}", notes)
    yield _line(result)
    if result.scatter_trend.is_found:
        yield _scatter(result)
    if result.line:
        yield _ratio(result)
    if result.decision_levels.size:
        yield from _bias(result)
    yield from _agreement(result)
    if result.line:
        yield _lack_of_fit(result)
    yield _influential(result)


def _percent(result: Analysis) -> str:
    return f"{100 * result.confidence_level:g}%"


def _grows(result: Analysis) -> bool:
    """Say whether the scatter grows with the level, and the readings are all positive."""
    positive = min(np.nanmin(result.x.values), np.nanmin(result.y.values)) > 0
    return bool(positive and result.scatter_trend.is_found and result.scatter_trend.correlation > 0)


def _line(result: Analysis) -> _Section:
    if result.line is None:
        rows = f"{len(result.rows)} rows used, {result.n_dropped} dropped as incomplete."
        why = inputs.why_no_line(result.x, result.y, result.method)
        return _Section("No line", [rows, why])
    fit, test, level = result.fit, result.joint_test, result.confidence_level
    statistic = f"F(2, {test.df:.0f}) = {test.statistic:.2f}"
    if test.df == np.inf:
        statistic = f"chi-squared(2) = {2 * test.statistic:.2f}"
    joint = f"Intercept 0 and slope 1 together: {statistic}, {p_in_words(test.p_value)}."
    # The usual p-values test for a slope of zero, which is not the question here.
    return _Section(fit._title(), [*fit._notes(level), joint], fit._limits_table(level))


def _scatter(result: Analysis) -> _Section:
    trend = result.scatter_trend
    remedy = "Use york with an error for each item, or compare narrower ranges."
    if result.is_proportional and trend.correlation < 0:
        remedy = "Use method='deming' if the errors are nearer to constant in size."
    elif _grows(result) and not result.is_proportional:
        remedy = "Use method='weighted_deming', and the limits in percent or .ratio_agreement."
    what = "As a share of the level, the scatter" if result.is_proportional else "The scatter"
    note = (
        f"{what} {'grows' if trend.correlation > 0 else 'shrinks'} with the level (rank "
        f"correlation {trend.correlation:.2f}, {p_in_words(trend.p_value)}), so one pair of "
        f"limits of agreement does not suit every level. {remedy}"
    )
    return _Section("Uneven scatter (heteroscedasticity)", [note])


def _ratio(result: Analysis) -> _Section:
    notes = []
    if found := result.error_ratio:
        sd_x, sd_y = (_size(v**0.5, result) for v in (found.var_x_error, found.var_y_error))
        notes.append(
            f"A single reading has error SD {sd_x} in x and {sd_y} in y. For the items' means the "
            f"ratio is {found.estimate:.4g} ({_percent(result)} limits {found.limits[0]:.4g} to "
            f"{found.limits[1]:.4g})."
        )
    assumed = 1 / abs(result.fit.slope or 1) if result.var_ratio_xy is None else result.var_ratio_xy
    if found and not found.limits[0] <= assumed <= found.limits[1]:
        notes.append(f"That rules out the line's ratio, {assumed:.4g}. Prefer the estimate.")
    if result.var_ratio_xy is None:
        notes.append("Passing-Bablok assumes a ratio near 1/slope.")
        return _Section("Error ratio", notes)
    if result.given_ratio is not None:
        notes.append("The ratio was given. The outer rows halve and double the SD of x's error.")
    notes.append("The line's limits and the joint test take the ratio as known.")
    return _Section("Sensitivity to the error ratio", notes, result.sensitivity)


def _size(sd: float, result: Analysis) -> str:
    return f"{100 * sd:.3g}% of the level" if result.is_proportional else f"{sd:.4g}"


def _bias(result: Analysis) -> Iterator[_Section]:
    bias, x = result.bias, result.x.means
    notes = [
        f"Level {level:g} is an extrapolation: x runs from {x.min():g} to {x.max():g}."
        for level in bias.level[bias.extrapolated]
    ]
    if result.allowable is not None:
        notes.append(
            f"Acceptable: the whole {_percent(result)} interval is within the allowable bias. "
            "Unacceptable: none of it is."
        )
    yield _Section("Bias of y at the decision levels", notes, bias.drop(columns="extrapolated"))
    if (bias.level > 0).all():
        table = result.percent_bias.drop(columns=["extrapolated", "verdict"], errors="ignore")
        yield _Section("The same bias, in percent of the level", [], table)


def _agreement(result: Analysis) -> Iterator[_Section]:
    scales = ["ratio" if result.is_proportional else "difference"]
    for scale in scales + ["percent"] * (result.is_proportional or _grows(result)):
        what, differences = SCALES[scale], result._differences(scale)
        table = result._agreement(scale).reset_index(names=what)
        note = f"The limits hold 95% of {what} if it has one mean and one spread at every level."
        if differences.drifts:
            table = result.agreement_at(differences.usual_levels, scale=scale).reset_index()
            note = (
                f"The mean of {what} changes with the level (the average of the two methods), so "
                "the limits follow its regression line. They assume one spread at every level."
            )
        notes = [f"{note} Each row has a {_percent(result)} confidence interval."]
        yield _Section(f"Limits of agreement for single readings, {what}", notes, table)


def _lack_of_fit(result: Analysis) -> _Section:
    if (test := result.lack_of_fit) is None:
        cause = "both methods need varying replicates"
        if result.error_ratio:
            cause = "the data fix no Deming line at the replicates' ratio"
        return _Section("Lack of fit", [f"Not tested: {cause}."])
    statistic = f"F({test.df[0]:.1f}, {test.df[1]:.1f})"
    notes = [
        f"Variance about the line over replicate variance: {statistic} = "
        f"{test.statistic:.2f}, {p_in_words(test.p_value)}."
    ]
    if test.p_value < 0.05:
        notes.append(
            f"That leaves equation error with SD {_size(test.sd_equation_error, result)}, which "
            "replicates cannot see, so their ratio may be the wrong one for the line."
        )
        if not result.is_proportional:
            slopes = identified_range(result.x.means, result.y.means)
            notes[-1] += f" Over all ratios the slope is {slopes.in_words()} (Frisch bounds)."
    return _Section("Lack of fit", notes)


def _influential(result: Analysis) -> _Section:
    flagged = result.influential
    if flagged.empty:
        return _Section("Influential rows", ["None stands out."])
    table = flagged.head(MOST_ROWS_SHOWN).dropna(axis="columns", how="all")
    table.insert(0, "row", [str(label) for label in table.index])
    note = ("Residuals" if result.line else "Centred differences") + " are in robust SDs"
    note += "; the slope's shift without the row is in SEs." if "slope_shift" in table else "."
    if len(flagged) > len(table):
        note += f" {len(flagged) - len(table)} more are in .influential."
    return _Section("Influential rows", [note], table)
