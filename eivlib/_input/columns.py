"""Reading one column of a table as an outcome, a predictor or a role, or saying why not.

Each comes back as an array of NumPy's or of pandas', which may share memory with the table.
"""

from typing import Any

import numpy as np

from eivlib._input.arrays import as_numbers, check_type
from eivlib._input.labels import (
    as_series,
    encode_labels,
    looks_like_number,
    refuse_numbers_as_text,
    refuse_placeholders,
    tidy_label,
)
from eivlib._support import pd

_NUMERIC_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
# An outcome has at most this many grades. With more values it is a measurement, or free text.
MOST_GRADES = 30


def column(data: Any, name: Any) -> Any:
    """Return a column of a pandas or polars table as an array, without its index."""
    check_column(data, name)
    if not isinstance(values := data[name], pd.Series):
        values = as_series(values, f"column {name!r}")
    return values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array


def check_column(data: Any, name: Any) -> None:
    """Refuse anything but a table that has rows, and a column of this name."""
    if not hasattr(data, "shape") or not hasattr(data, "columns"):
        raise ValueError(f"data is a {type(data).__name__}. Give a pandas or polars DataFrame.")
    check_type(name, "An argument", str | int, "Expected the name of a column.")
    if name not in data.columns:
        if twins := [other for other in data.columns if tidy_label(other) == tidy_label(name)]:
            raise ValueError(
                f"data has no column {name!r}, but has {twins[0]!r}, which differs in case or "
                "spaces. Rename it; skipinitialspace=True in pandas.read_csv drops leading spaces."
            )
        raise ValueError(
            f"data has no column {name!r}. Its columns are {list(data.columns)[:30]}. If these "
            "look wrong, check the separator and the header row used to read the file."
        )
    if not len(data):
        raise ValueError("data has no rows. Check how the file was read, and any filter.")


def _is_text(values: Any) -> bool:
    return values.dtype.kind in "OUST" and pd.api.types.infer_dtype(values) not in _NUMERIC_OBJECTS


def read_numbers(values: Any, name: str) -> Any:
    return as_numbers(values, f"column {name!r}")


def _categories(values: Any, name: str, *, sort: bool, may_be_numbers: bool = True) -> Any:
    """Return the column as a categorical, with blanks missing. One that is so keeps its levels."""
    codes, labels = encode_labels(values, f"column {name!r}")
    if values.dtype == "category":
        return pd.Categorical.from_codes(np.where(codes < 0, -1, values.codes), dtype=values.dtype)
    refuse_placeholders(labels, f"column {name!r}")
    if len(labels) and not may_be_numbers:
        refuse_numbers_as_text(labels, f"column {name!r}")
    if sort:  # so that the reference level does not depend on the order of the rows
        order = np.argsort(np.array(list(map(str, labels.tolist())), dtype=object))
        codes, labels = np.append(order.argsort(), -1)[codes], labels[order]
    return pd.Categorical.from_codes(codes, labels)


def read_predictor(data: Any, name: str, declared_categorical: bool) -> Any:
    values = column(data, name)
    if values.dtype.kind in "Mmiu" and declared_categorical:
        return values
    if not _is_text(values):
        return read_numbers(values, name)
    return _categories(values, name, sort=True, may_be_numbers=declared_categorical)


def levels_seen(values: Any, name: str, declared_categorical: bool) -> Any:
    if values.dtype == "category":
        seen = np.bincount(values.codes, minlength=len(values.categories)) > 0
        if seen.sum() < 2:
            raise ValueError(f"column {name!r} is {values[0]!r} in every complete row. Remove it.")
        return values if seen.all() else values.remove_unused_categories()
    return whole_if_possible(values) if declared_categorical else values


def whole_if_possible(values: Any) -> Any:
    """Return whole numbers as integers, so that a level is shown as 1 and not 1.0."""
    return values.astype(int) if values.dtype.kind == "f" and (values % 1 == 0).all() else values


def read_outcome(values: Any, name: str, event: Any) -> Any:
    """Return an outcome as numbers; or as 1 for the ``event`` and 0 for its other label."""
    if event is None and not _is_text(values):
        return read_numbers(values, name)
    codes, labels = encode_labels(values, f"column {name!r}")
    seen = labels.tolist()
    is_ordered = values.dtype == "category" and values.ordered and len(seen) > 2
    # One word among many numbers, or numbers with commas or units, are not categories.
    are_words = len(seen) <= MOST_GRADES and 2 * sum(map(looks_like_number, seen)) < len(seen)
    if are_words and values.dtype != "category":
        refuse_placeholders(labels, f"column {name!r}")
    if is_ordered or (are_words and len(seen) > 2):
        raise ValueError(
            f"The outcome, column {name!r}, has {len(seen)} categories: {seen[:10]}. If they are "
            "ordered grades, pass an ordered categorical to eiv.ordinal_gee. Otherwise recode them "
            "as numbers, or as two categories."
        )
    if event is None:
        if are_words and len(seen) == 2:
            raise ValueError(
                f"column {name!r} holds the labels {seen}. Say which one is the event, as in "
                f"eiv.gee(..., event={seen[0]!r}), or the odds ratio could be inverted."
            )
        return read_numbers(values, name)
    if event not in seen or len(seen) != 2:
        raise ValueError(
            f"event={event!r} must be one of exactly two values, but column {name!r} holds "
            f"{seen[:10]}. Correct the event, or recode the column."
        )
    return np.where(codes < 0, np.nan, codes == seen.index(event))


def read_grades(values: Any, name: str) -> Any:
    """Return an ordered outcome as it is, if its order is known: numbers, or a categorical."""
    labels = encode_labels(values, f"column {name!r}")[1]
    refuse_placeholders(labels, f"column {name!r}", if_real="rename it")
    if values.dtype == "category" and values.ordered:
        return _categories(values, name, sort=False)
    if _is_text(values) and 2 * sum(map(looks_like_number, labels)) <= len(labels):
        # pd.Categorical(values, grades) would turn a grade that is misspelt into a missing value.
        raise ValueError(
            f"The order of the grades in column {name!r} is not known. Put them from lowest to "
            f"highest in data[{name!r}].astype('category').cat.reorder_categories("
            f"{labels.tolist()[:MOST_GRADES]}, ordered=True)."
        )
    return read_numbers(values, name)


def read_role(data: Any, role: str, name: str) -> Any:
    values = column(data, name)
    if role not in ("groups", "time"):
        return read_numbers(values, name)
    if not _is_text(values) or values.dtype == "category":
        return values
    if role == "groups":
        return _categories(values, name, sort=False)
    return pd.Series(values).replace(r"^\s*$", None, regex=True).array


def as_names(names: Any) -> tuple[Any, ...]:
    """Return none, one or several column names as a tuple."""
    if isinstance(names, np.ndarray | pd.Index) and names.dtype.kind != "f":
        return tuple(np.atleast_1d(names).tolist())
    if isinstance(names, list | tuple):
        return tuple(names)
    return () if names is None else (names,)
