"""What the user says of the covariates' errors, checked and matched to columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from eivlib._input.arrays import as_numbers
from eivlib._input.columns import as_names, column
from eivlib._input.design import Design
from eivlib._input.formulas import parse, variables
from eivlib._input.summary_rows import refuse_summary_rows
from eivlib._support.types import Floats


@dataclass(frozen=True, eq=False)
class Stated:
    """What the user says of one covariate, in the ``argument`` of that name.

    For replicates, ``value`` is each row's sum of squares about its mean, of ``count`` readings.
    """

    argument: str
    value: Any
    count: Any = None


def as_dict(given: Any, argument: str, example: str) -> dict[Any, Any]:
    """Refuse an argument that does not say which column has the error."""
    if not isinstance(given, Mapping) or not given:
        found = "empty" if isinstance(given, Mapping) else f"a {type(given).__name__}"
        raise ValueError(
            f"{argument} is {found}. Give a dict that says which column has the error, as in "
            f"{argument}={example}."
        )
    return dict(given)


def gather(**arguments: Any) -> dict[Any, Stated]:
    """Return the one statement about each column, from the dicts of these arguments."""
    stated: dict[Any, Stated] = {}
    for argument, given in arguments.items():
        if given is None or (isinstance(given, Mapping) and not given):
            continue
        example = "{'x': ['x1', 'x2']}" if argument == "replicates" else "{'x': 0.8}"
        for key, value in as_dict(given, argument, example).items():
            if key in stated:
                raise ValueError(
                    f"{key!r} is in both {stated[key].argument} and {argument}. Each fixes the "
                    "size of its error, so give only one."
                )
            stated[key] = Stated(argument, value)
    if not stated:
        raise ValueError(
            "Give error_variance or reliability, or replicates, for at least one column: single "
            "readings cannot say how large the error is. If there is none, use ols or gee."
        )
    return stated


def of_replicates(readings: Floats) -> tuple[Floats, Stated]:
    """Return each row's mean, and its spread, from readings (..., N, replicates) with gaps."""
    readings = np.moveaxis(readings, -1, 0).copy()  # a short last axis is slow to sum over
    missing = np.isnan(readings)
    readings[missing], count = 0, len(readings) - missing.sum(axis=0)
    mean = readings.sum(axis=0) / np.where(count, count, np.nan)
    readings -= mean
    readings[missing] = 0
    return mean, Stated("replicates", np.einsum("i...,i...->...", readings, readings), count)


def with_means(data: Any, replicates: Mapping[str, Any]) -> Any:
    """Return a copy of the table that has, under each name, the mean of its replicates."""
    import pandas as pd

    means = {}
    for name, given in replicates.items():
        columns = list(as_names(given))
        readings = {c: as_numbers(column(data, c), f"column {c!r}") for c in columns}
        if len(readings) < max(2, len(columns)):
            raise ValueError(
                f"replicates[{name!r}] is {columns}. Name two or more different columns."
            )
        refuse_summary_rows(data, readings)
        means[str(name)] = of_replicates(np.column_stack(list(readings.values())))[0]
    if not hasattr(data, "index"):
        data = pd.DataFrame({name: column(data, name) for name in data.columns})
    return data.assign(**means)


def check_used_once(readings: list[str], design: Design, what: str, hint: str = "") -> None:
    """Refuse a column of readings whose error would enter the model in a second place."""
    parsed = parse(design.formula)[0]
    in_formula = variables([*parsed.lhs, *parsed.rhs])
    for name in readings:
        if name in in_formula:
            raise ValueError(f"The {what} {name!r} is also in the formula. Take it out{hint}.")
        if readings.count(name) > 1:
            raise ValueError(f"The {what} {name!r} is given for two terms. Give each its own.")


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


def row_variances(x: Floats, given: Stated, term: str) -> Floats:
    """Check what is stated of a covariate, and return each row's error variance: (..., N)."""
    name = f"the {given.argument} of {term}"
    if given.argument == "reliability" and isinstance(given.value, str):
        raise ValueError(
            f"{name} is {given.value!r}, which is not a number. Give one; only error_variance can "
            "name a column."
        )
    value = as_numbers(given.value, name)
    seen = x[~np.isnan(x)]
    if seen.size and np.all((seen == seen.min()) | (seen == seen.max())):
        raise ValueError(
            f"{term} is said to have error, but takes only the values {np.unique(seen).tolist()}. "
            "An intercept has none, and a wrong category is not an additive error. Check which "
            "column is meant."
        )
    if given.argument == "replicates":
        df = np.maximum(given.count - 1, 0).sum(axis=-1, keepdims=True)
        pooled = value.sum(axis=-1, keepdims=True) / np.where(df > 1, df, np.nan)
        if x.ndim == 1 and not pooled[0] > 0:
            raise ValueError(
                f"{term} has {np.sum(given.count > 1)} complete rows with two or more readings, "
                f"and they differ in {np.count_nonzero(value)}. That cannot show the size of its "
                "error. Check the columns in replicates."
            )
        return pooled / np.maximum(given.count, 1)
    if given.argument == "reliability":
        if value.ndim or not 0 < value <= 1:
            raise ValueError(
                f"{name} is {given.value}. Give one number above 0 and at most 1; for 80%, 0.8."
            )
        return (1 - value) * (x - x.mean(axis=-1, keepdims=True)) ** 2
    if np.any(value < 0) or np.isnan(value).all():
        shown = value[value < 0].min() if np.any(value < 0) else "missing"
        raise ValueError(f"{name} is {shown}. Give a variance of 0 or more.")
    return value if value.ndim else np.full(x.shape[-1], value)
