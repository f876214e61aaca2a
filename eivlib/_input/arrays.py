"""The checks at the door: whatever the user holds becomes clean floats, or a clear error."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np

from eivlib._support import Floats, pd


def as_numbers(values: Any, name: str) -> Floats:
    """Return ``values`` as a read-only float array, with NaN for each missing entry.

    Lists, masked arrays and pandas or polars columns are all accepted. ``name`` is how an
    error refers to them, such as ``"x"`` or ``"column 'age'"``. The result may share memory
    with ``values``, so a fit that keeps it for later must copy it.
    """
    if hasattr(values, "columns"):
        raise ValueError(f"{name} is a whole table. Pass one column of it, such as data['x'].")
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} has rows of unequal length. Make them equal.") from error
    if isinstance(values, np.ma.MaskedArray):
        array = np.where(np.ma.getmaskarray(values), np.nan, array)

    if array.dtype.kind in "OUST":
        array = _parse_entries(array, name)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} holds {array.dtype} values. Convert them to real numbers.")

    numbers = array.astype(np.float64, copy=False).view()
    if np.isinf(numbers).any():
        position = np.argwhere(np.isinf(np.atleast_1d(numbers)))[0]
        raise ValueError(
            f"{name} is infinite at position {', '.join(map(str, position))}. "
            "Correct the value, or make it NaN if it is missing."
        )
    numbers.flags.writeable = False
    return numbers


def _parse_entries(array: np.ndarray, name: str) -> np.ndarray:
    entries = pd.Series(array.ravel(), dtype=object)
    if pd.api.types.infer_dtype(entries).startswith(("date", "period")):
        raise ValueError(f"{name} holds dates. Convert them to numbers, such as days from a start.")
    numbers = pd.to_numeric(entries, errors="coerce")
    unparsed = entries[numbers.isna() & entries.notna()]
    unreadable = unparsed[unparsed.astype(str).str.strip() != ""]
    if len(unreadable):
        value = unreadable.iloc[0]
        raise ValueError(
            f"{name} holds {value!r} at position {unreadable.index[0]}, which is not a number. "
            + advice_for(value)
        )
    return numbers.to_numpy(dtype=np.float64, na_value=np.nan).reshape(array.shape)


def advice_for(text: Any) -> str:
    """Say what to do about an entry that should have been a number."""
    entry = str(text).strip()
    if re.fullmatch(r"[-+]?[\d.]*,[\d,.]+", entry):
        return "Say what the comma means: decimal=',' or thousands=',' in pandas.read_csv."
    if entry.startswith(("<", ">", "≤", "≥")):
        return "Choose a number for readings beyond a limit; dropping them can bias the result."
    if re.search(r"\d", entry) and not entry.startswith("#"):
        return "Write it as a plain number, with no unit or other mark."
    return f"Correct it or, if it means a missing value, read the file with na_values=[{text!r}]."


def shared_index(**columns: Any) -> Any:
    """Return the pandas index of the first column that has one, and refuse any at odds with it."""
    indexes = {k: v.index for k, v in columns.items() if hasattr(getattr(v, "index", 0), "equals")}
    first, index = next(iter(indexes.items()), ("", None))
    for name, other in indexes.items():
        # Unrelated indexes, as from two halves of a long table, can only mean "by position".
        differs = len(other) == len(indexes[first]) and not other.equals(index)
        if differs and len(shared := other.intersection(index)):
            raise ValueError(
                f"{first} and {name} share index labels, such as {shared.tolist()[0]!r}, but their "
                "indexes differ, so it is not clear which rows go together. Use .align() to match "
                "them by label, or .to_numpy() to match them by position."
            )
    return index


def shared_batch(fault: str, *shapes: tuple[int, ...]) -> tuple[int, ...]:
    """Return the batch that these leading axes make together, or refuse them for this ``fault``."""
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise ValueError(f"{fault}. Give every batch the same number of data sets.") from None


def check_choice(value: object, name: str, choices: Collection[str]) -> None:
    """Refuse an option that is not one of ``choices``."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name}={value!r} is not known. Use one of {list(choices)}.")


def check_type(value: object, name: str, kind: Any, advice: str) -> None:
    """Refuse an argument that is not of this ``kind``, and say what to give instead."""
    if not isinstance(value, kind):
        raise ValueError(f"{name} is a {type(value).__name__}. {advice}")


def check_flag(value: object, name: str) -> None:
    """Refuse an option such as ``"no"``, which Python would take as True."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name}={value!r} is not an answer. Give True or False.")


def check_count(value: object, name: str, least: int) -> None:
    """Refuse an option that is not a whole number, or is below ``least``."""
    if not isinstance(value, int | np.integer) or value < least:
        raise ValueError(f"{name}={value!r} is not a count. Give a whole number, {least} or more.")


def upper_probability(confidence_level: float) -> float:
    """Return 1 - α/2, the probability below the upper limit of a two-sided interval."""
    if not isinstance(confidence_level, int | float | np.number) or not 0 < confidence_level < 1:
        raise ValueError(
            f"confidence_level={confidence_level!r} is not between 0 and 1. For 95%, write 0.95."
        )
    return 0.5 + float(confidence_level) / 2
