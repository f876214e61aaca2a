"""What the user says of the covariates' errors, checked and matched to the model's columns."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from eivlib._input.arrays import as_numbers, check_type, shared_index
from eivlib._input.columns import as_names, check_column, column, read_numbers
from eivlib._input.design import Design
from eivlib._input.formulas import parse, variables
from eivlib._input.regression import as_matrix, drop_incomplete
from eivlib._input.summary_rows import refuse_summary_rows
from eivlib._support import pd
from eivlib.clustered.checks import Checked, check_arrays, check_table

EXAMPLES = {"replicates": "{'x': ['day1', 'day2']}", "against": "{'day1': 'day2'}"}
EXTERNAL = "row without an outcome"


class Stated(NamedTuple):
    """What the user says of one covariate, as the ``value`` of the ``argument`` of that name.

    ``rows`` is sorted as the outcome is: readings (k, r, N), or each row's variance (k, 1, N).
    """

    argument: str
    value: Any
    rows: Any = None


Placed = dict[int, Stated]  # keyed by position in X


def gather(**arguments: Any) -> dict[Any, Stated]:
    """Return the one statement about each column, from the dicts of these arguments."""
    stated: dict[Any, Stated] = {}
    for argument, given in arguments.items():
        example = f"{argument}={EXAMPLES.get(argument, {'x': 0.8})}"
        check_type(given, argument, Mapping | None, f"Give a dict by column, as in {example}.")
        for key, value in (given or {}).items():
            if key in stated:
                raise ValueError(f"{key!r} is in both {stated[key][0]} and {argument}. Give one.")
            stated[key] = Stated(argument, value)
    if not stated:
        raise ValueError(
            f"Give {' or '.join(arguments)} for at least one column: single readings cannot say "
            "how large the error is. If there is none, use ols or gee."
        )
    return stated


def read_table(
    formula: str, data: Any, model: Any, stated: dict[Any, Stated], **options: Any
) -> tuple[Checked, Placed]:
    """Check a formula, a table, and statements that name its columns."""
    check_column(data, next(iter(getattr(data, "columns", [])), ""))
    if not isinstance(data, pd.DataFrame):
        data = pd.DataFrame({name: column(data, name) for name in data.columns})
    readings = {k: as_names(v) or [v] for k, (kind, v, _) in stated.items() if kind in EXAMPLES}
    used, added = [name for names in readings.values() for name in names], {}
    for name, (argument, value, _) in stated.items():
        if argument == "error_variance" and isinstance(value, str):
            options[f"the error variance of {name}"] = value
        elif argument == "replicates":
            if name in used:
                raise ValueError(f"{name!r} is also a reading. Give the mean a new name.")
            columns = {c: read_numbers(column(data, c), c) for c in readings[name]}
            refuse_summary_rows(data, columns)
            added[str(name)] = _mean(np.column_stack(list(columns.values())))
        elif argument != "against" and np.ndim(value):
            raise ValueError(f"{argument} has several values for {name!r}. Give one, or a column.")

    data = data.assign(**added)
    checked: Any = check_table(formula, data, model, partial=used, **options)
    parsed = parse(formula)[0]
    for name in used:
        if name in variables([*parsed.lhs, *parsed.rhs]) or used.count(name) > 1:
            raise ValueError(
                f"The reading {name!r} is also in the formula, or is given twice. Use it once, as "
                f"in replicates={EXAMPLES['replicates']} or against={EXAMPLES['against']}."
            )
    if checked.n_dropped and any(given.argument == "against" for given in stated.values()):
        # A row with a reference but no outcome borrows an outcome, and then gets no weight.
        outcome = [*variables(parsed.lhs), options["offset"], options["exposure"]]
        known = data.filter(outcome).notna().all(axis=1).to_numpy()
        external = ~known & data[used].notna().any(axis=1).to_numpy()
        filled = data.filter(outcome).iloc[np.where(external, known.argmax(), range(len(data)))]
        data = data.assign(**filled.set_axis(data.index), **{EXTERNAL: external})
        checked = check_table(formula, data, model, partial=[*used, EXTERNAL], **options)

    design, placed = checked.design, {}
    for name, given in stated.items():
        j, value = plain_term(name, design), design.columns.get(f"the error variance of {name}")
        if name in readings:
            value = np.column_stack([design.partial[c] for c in readings[name]])
        given = given if value is None else given._replace(value=value)
        placed[j] = _laid_out(given, design.frame[name].to_numpy(float), checked, j)
    return _without(design.partial.get(EXTERNAL, 0), checked), placed


def read_arrays(
    y: Any, X: Any, model: Any, stated: dict[Any, Stated], **per_row: Any
) -> tuple[Checked, Placed]:
    """Check arrays, and statements that hold arrays. One data set's incomplete rows are dropped."""
    names = {key: f"{given.argument}[{key!r}]" for key, given in stated.items()}
    shared_index(y=y, X=X, **per_row, **{names[key]: s.value for key, s in stated.items()})
    y, (X, terms) = as_numbers(y, "y"), as_matrix(X, "X")
    if X.ndim < 2:
        raise ValueError(f"X has shape {X.shape}. Give (N, p) or (..., N, p).")
    n, placed = X.shape[-2], {}
    external = np.zeros(n, dtype=bool)
    for key, (argument, value, _) in stated.items():
        j, value = position(key, terms, X.shape[-1]), as_matrix(value, names[key])[0]
        if j in placed:
            raise ValueError(f"Column {j} of X is given by name and by position. Give it once.")
        if argument == "against":
            value = value[..., None]
        if argument in EXAMPLES and value.shape[:-1] not in (X.shape[:-1], y.shape, (n,)):
            raise ValueError(f"{names[key]} needs a value, or readings, for each of {n} rows.")
        if argument == "replicates":
            X = np.where(np.arange(X.shape[-1]) == j, _mean(value)[..., None], X)
        elif argument == "against" and y.shape[-1:] == (n,):
            external |= (np.isnan(y) & np.isfinite(value[..., 0])).reshape(-1, n).any(axis=0)
        elif argument == "error_variance" and value.ndim:
            per_row[names[key]] = value
            y = y + np.zeros((*value.shape[:-1], 1))  # the variances alone may make the batch
        placed[j] = Stated(argument, value)

    if external.any():
        external &= np.isnan(y).reshape(-1, n).all(axis=0)
        y = np.where(external, np.nanmax(y), y)
    y, X, kept, n_dropped = drop_incomplete(y, X, row=np.arange(n), **per_row)
    rows = np.asarray(kept.pop("row"))
    checked = check_arrays(y, pd.DataFrame(X, columns=terms) if terms else X, model, **kept)
    for j, (argument, value, _) in placed.items():
        if value.ndim and argument != "reliability":
            value = value.take(rows, axis=-2 if argument in EXAMPLES else -1)
        placed[j] = _laid_out(Stated(argument, value), X[..., j], checked, j)
    return _without(external[rows], checked._replace(n_dropped=n_dropped)), placed


def _mean(readings: Any) -> Any:
    """Return each row's mean of (..., N, r), or NaN if it has no reading."""
    count = np.einsum("...r->...", np.isfinite(readings), dtype=float)
    return np.einsum("...r->...", np.nan_to_num(readings)) / np.where(count, count, np.nan)


def _without(external: Any, checked: Checked) -> Checked:
    """Give the rows that have no outcome no weight in the outcome's equation."""
    weights = checked.data.sort(1.0 - external) if np.any(external) else None
    return checked._replace(problem=replace(checked.problem, root_weights=weights))


def _laid_out(given: Stated, x: Any, checked: Checked, j: int) -> Stated:
    """Check what is stated of column j, whose values are x, and fill in its ``rows``."""
    name = f"the {given.argument} of {checked.data.terms[j]}"
    if given.argument == "reliability" and isinstance(given.value, str):
        raise ValueError(f"{name} is not a number, and only error_variance can name a column.")
    rows = value = as_numbers(given.value, name)
    seen = (value if given.argument == "replicates" else x).ravel()
    ends = np.unique([np.fmin.reduce(seen), np.fmax.reduce(seen)])
    if given.argument != "against" and not np.any((seen > ends[0]) & (seen < ends[-1])):
        raise ValueError(
            f"{checked.data.terms[j]} is said to have error, but takes only the values "
            f"{ends.tolist()}. An intercept has none, and a wrong category is not an additive "
            "error. Check which column is meant."
        )
    if given.argument == "reliability":
        if value.ndim or not 0 < value <= 1:
            raise ValueError(f"{name} is {value}. Give one number above 0 and at most 1, as 0.8.")
        rows = (1 - value) * (x - x.mean(axis=-1, keepdims=True))[..., None] ** 2
    elif given.argument == "error_variance":
        if not (least := np.fmin.reduce(value, axis=None)) >= 0:
            raise ValueError(f"{name} is {least}. Give a variance of 0 or more.")
        rows = (value + np.zeros(x.shape[-1]))[..., None]
    elif (value.shape[-1] > 1) != (given.argument == "replicates"):
        raise ValueError(f"Check {name}: against takes one column, and replicates two or more.")
    rows = np.stack([checked.data.sort(each) for each in np.moveaxis(rows, -1, 0)], axis=1)
    return Stated(given.argument, value, rows)


def plain_term(name: Any, design: Design) -> int:
    """Return the position of a column that the formula uses once, and as it stands."""
    if name in variables(parse(design.formula)[0].lhs):
        raise ValueError(
            f"{name!r} is part of the outcome, {design.outcome}. Only a covariate's error is "
            "corrected, and it must not enter the outcome too. Keep it on one side of the formula."
        )
    uses = [term for term in design.spec.terms if name in variables([term])]
    if not uses:
        raise ValueError(
            f"{name!r} is said to have error, but is not in the model {design.formula!r}. "
            f"Use one of {list(design.frame)}."
        )
    for term in uses:
        if len(term.factors) > 1 or term.factors[0].eval_method.value != "lookup":
            raise ValueError(
                f"{name!r} has error and enters the model through {term}. The correction holds "
                "only for a plain numeric term, not a transformation, a category or an "
                "interaction. Remove that term; or, if the error is additive on a transformed "
                "scale, store that as a column and give its error."
            )
    if design.frame[name].dtype == "category":
        raise ValueError(
            f"column {name!r} is categorical, and a wrong category is not an additive error. "
            "Give errors for numeric columns only."
        )
    return int(design.spec.term_indices[uses[0]][0])


def position(key: Any, terms: tuple[str, ...] | None, p: int) -> int:
    """Return the position in X of a column that is given by name or by position."""
    if terms and key in terms:
        return terms.index(key)
    if isinstance(key, int | np.integer) and 0 <= key < p:
        if terms and str(key) in terms and terms[key] != str(key):
            raise ValueError(
                f"{key} is the name of one column of X and the position of another. Give the name "
                f"as text, '{key}', or rename the columns."
            )
        return int(key)
    names = f", or one of {list(terms)}" if terms else ""
    raise ValueError(f"X has no column {key!r}. Give a position from 0 to {p - 1}{names}.")
