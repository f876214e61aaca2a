"""The checks at the door of a method comparison and of its lines."""

from itertools import cycle
from typing import Any

import numpy as np

from eivlib._input.arrays import as_numbers, shared_index
from eivlib._input.columns import as_names, column, read_numbers, read_role
from eivlib._input.pairs import Pairs, check_pairs, check_ratio, constant_x_error
from eivlib._input.summary_rows import refuse_summary_rows
from eivlib._support import Floats, pd
from eivlib.applied.methods.readings import Readings


def check_one_data_set(x: Any, y: Any, method: str, *, at_most: float = np.inf) -> Pairs:
    """Return the complete pairs. Refuse a batch, too many points, or a constant x."""
    pairs = check_pairs(x, y)
    if pairs.x.ndim > 1 or pairs.y.ndim > 1:
        raise ValueError(
            f"x has shape {pairs.x.shape} and y has shape {pairs.y.shape}, but {method} takes one "
            "data set. Loop over the batch."
        )
    if pairs.x.size > at_most:
        raise ValueError(
            f"x and y have {pairs.x.size:,} pairs, and {method} takes at most {at_most:,}, because "
            "its work grows as their square. Fit a random subset, or use deming."
        )
    if np.ptp(pairs.x) == 0:
        raise constant_x_error(pairs.x[0])
    return pairs


def check_one_ratio(var_ratio_xy: Any) -> float:
    """Return λ, and refuse an array of them."""
    if (ratio := check_ratio(var_ratio_xy)).ndim:
        raise ValueError(f"var_ratio_xy has shape {ratio.shape}. Give one number.")
    return float(ratio)


def check_positive(values: Floats, name: str, rows: Any) -> None:
    """Refuse a level that an error cannot be proportional to."""
    if values.min() <= 0:
        raise ValueError(
            f"{name} is {values.min():g} in row {rows[int(values.argmin())]}, but ratios, "
            "percentages and proportional errors need positive levels. Use differences, with "
            "deming, passing_bablok or york."
        )


def as_written(numbers: Floats, source: Any) -> Floats:
    """Return the decimals that ``numbers`` stand for, if ``source`` held them as float32.

    There 0.1 + 0.2 and 0.3 differ in the eighth digit, which would break the ties that ranks need.
    """
    if str(getattr(source, "dtype", "")).lower() != "float32":
        return numbers
    return numbers.astype(np.float32).astype(str).astype(float)


def check_stated_errors(x: Any, y: Any, **stated: Any) -> tuple[Pairs, Floats]:
    """Return the points that have all five values, and their ``stated`` sx, sy and rho."""
    given = check_one_data_set(x, y, "york")
    n = given.x.size + given.n_dropped
    shared_index(x=x, y=y, **stated)
    errors = np.empty((3, n))
    for i, (name, values) in enumerate(stated.items()):
        numbers = as_numbers(values, name)
        if numbers.shape not in [(), (n,)]:
            raise ValueError(f"{name} has shape {numbers.shape}. Give one number, or {n}.")
        if np.isnan(numbers).all():
            raise ValueError(f"{name} is missing for every point. Give it a value.")
        errors[i] = numbers

    errors = errors[:, given.kept]
    if (known := ~np.isnan(errors).any(axis=0)).sum() < 3:
        raise ValueError(
            f"Only {known.sum()} of {n} points have sx, sy and rho as well as x and y, and at "
            "least 3 are needed. Add points, or fill in what is missing."
        )
    complete = check_one_data_set(given.x[known], given.y[known], "york")
    rows = given.rows if known.all() else np.asarray(given.rows)[known]
    sx, sy, rho = errors = errors[:, known]
    for name, values, wrong, remedy in [
        ("sx", sx, sx < 0, "A standard deviation cannot be negative"),
        ("sy", sy, sy < 0, "A standard deviation cannot be negative"),
        ("rho", rho, np.abs(rho) >= 1, "Give a correlation strictly between -1 and 1"),
        ("sy", sy, (sx == 0) & (sy == 0), "So is sx; give the point an error in x or in y"),
    ]:
        if wrong[i := int(wrong.argmax())]:
            raise ValueError(f"{name} is {values[i]:g} in row {rows[i]}. {remedy}.")
    return Pairs(complete.x, complete.y, None, rows, n - len(rows)), errors


def read_methods(
    data: Any, x: Any, y: Any, groups: Any, linked: bool
) -> tuple[Readings, Readings, Any, int, bool]:
    """Return each method's readings, the items' labels, the rows dropped, and whether linked."""
    of_x, of_y = as_names(x), as_names(y)
    if not (of_x and of_y):
        raise ValueError(f"{'y' if of_x else 'x'} is an empty list or None. Name a column.")
    names, linked = of_x + of_y, linked and len(of_x) == len(of_y)
    columns = [(column(data, name), name) for name in names]
    values = np.column_stack([as_written(read_numbers(c, name), c) for c, name in columns])
    if repeated := [name for name in names if (*names, groups).count(name) > 1]:
        raise ValueError(f"column {repeated[0]!r} is named twice. Name each one once.")
    refuse_summary_rows(data, dict(zip(names, values.T, strict=True)))
    gaps = dict(zip(names, np.isnan(values).sum(axis=0).tolist(), strict=True))

    if linked:  # a reading without its partner would bring its occasion's change with it
        values[np.tile(np.isnan(np.add(*np.hsplit(values, 2))), 2)] = np.nan
    if groups is None:
        items: Any = getattr(data, "index", pd.RangeIndex(len(values)))
        (xs, ys), rows_each = np.hsplit(values, [len(of_x)]), np.ones(len(values))
    elif len(names) == 2:
        (xs, ys), items, rows_each = _by_item(values, data, groups)
    else:
        raise ValueError("groups needs a row for each pair of readings. Name one x and one y.")
    used = np.isfinite(xs).any(axis=1) & np.isfinite(ys).any(axis=1)
    if used.sum() < 3 or len(values) in gaps.values():
        raise ValueError(
            f"{used.sum()} items have readings by both methods. At least 3 are needed, and a "
            f"reading in every column. Missing values by column, of {len(values)} rows: {gaps}."
        )
    n_dropped = len(values) - int(rows_each[used].sum())
    return Readings(of_x, xs[used]), Readings(of_y, ys[used]), items[used], n_dropped, linked


def _by_item(pairs: Floats, data: Any, groups: Any) -> tuple[Floats, Any, Any]:
    """Return a long table's x and y with a row for each item, the items, and their counts."""
    ids: Any = pd.Series(read_role(data, "groups", groups))
    ids = ids[ids.notna() & np.isfinite(pairs).any(axis=1)]
    item, labels = pd.factorize(ids)
    turn = ids.groupby(item).cumcount().to_numpy()
    table = np.full((2, len(labels), turn.max(initial=0) + 1), np.nan)
    table[:, item, turn] = pairs[ids.index].T
    return table, labels.rename(groups), np.bincount(item)


def check_all_positive(x: Readings, y: Readings, rows: Any) -> None:
    """Refuse any reading that is not positive."""
    for readings in x, y:
        for name, values in zip(cycle(readings.names), readings.values.T):
            check_positive(np.nan_to_num(values, nan=1), f"column {name!r}", rows)


def check_levels(given: Any, name: str) -> Floats:
    """Return the decision levels as a one-dimensional array."""
    levels = np.array(as_numbers(given, name), ndmin=1)
    if levels.ndim > 1 or np.isnan(levels).any():
        raise ValueError(f"{name}={given!r} must be a list of numbers.")
    return levels


def check_percent_levels(levels: Floats) -> None:
    """Refuse a decision level of which no percentage can be taken."""
    if (levels <= 0).any():
        raise ValueError(
            f"decision_levels holds {levels.min():g}, and a percentage needs a positive level. "
            "Use the bias in the readings' units."
        )


def check_allowable(levels: Floats, in_units: Any, in_percent: Any) -> Floats | None:
    """Return the allowable bias at each level: the greater of those that were given."""
    amounts = []
    for name, given, unit in [
        ("allowable_bias", in_units, np.ones_like(levels)),
        ("allowable_percent", in_percent, levels / 100),
    ]:
        if given is None:
            continue
        if not levels.size:
            raise ValueError(f"{name} needs decision_levels. Give the levels at which it applies.")
        values = as_numbers(given, name)
        if values.shape not in [(), levels.shape] or not (values > 0).all():
            raise ValueError(
                f"{name}={given!r} must be one positive number, or one for each of the "
                f"{levels.size} decision levels."
            )
        amounts.append(values * unit)
    if in_percent is not None:
        check_percent_levels(levels)
    return np.max(amounts, axis=0) if amounts else None


def why_no_line(x: Readings, y: Readings, method: str) -> str:
    """Explain why the error ratio is not known."""
    lacking = y if x.variance else x
    cause = "has replicates that never differ" if lacking.df else "has no replicates"
    if lacking.variance:
        cause = "has replicates that are too few, or that move exactly with x's"
    return (
        f"A line by method={method!r} needs var_ratio_xy, and it cannot be estimated: "
        f"{list(lacking.names)} {cause}. List replicate columns for both x and y, or give "
        "var(x error) / var(y error) from a precision study."
    )
