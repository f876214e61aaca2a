"""Columns of labels, and the slips that would silently split or invent a category."""

import re
import unicodedata
from typing import Any

import numpy as np

from eivlib._input.arrays import advice_for
from eivlib._support import Integers, pd

_NUMBER = re.compile(r"[<>≤≥~=]*\s*[-+−(]?[$€£₩]?\s*[.,]?\d[\d,.'’\s]*(e[-+]?\d+)?\s*[%)*€]?")
_STARTS_AS_NUMBER = re.compile(r"[-+−]?\d")
_PLACEHOLDERS = {"?", ".", "-", "--", "–", "—", "na", "n/a", "n.a", "#n/a", "nan", "null"}
_PLACEHOLDERS |= {"#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"}  # from spreadsheets
# More levels than this that all start with a digit are measurements with a unit, or dates.
MOST_NUMBERED_LEVELS = 10


def as_series(values: Any, name: str) -> Any:
    """Return one column as a pandas Series with a fresh index, keeping any category order."""
    if isinstance(values, pd.Series):
        return values.reset_index(drop=True)
    if isinstance(values, pd.api.extensions.ExtensionArray):
        return pd.Series(values, copy=False)
    if hasattr(values, "columns") or np.ndim(values) != 1:
        raise ValueError(f"{name} has shape {np.shape(values)}. Give one column, with one name.")
    if str(getattr(values, "dtype", "")).startswith("Enum"):  # polars
        levels = values.dtype.categories.to_list()
        return pd.Series(pd.Categorical(values.to_list(), levels, ordered=True))
    if str(getattr(values, "dtype", "")).startswith("Categorical"):
        return pd.Series(values.to_list(), dtype="category")
    if hasattr(values, "has_nulls") and values.dtype.is_integer() and values.has_nulls():
        return pd.Series(values.to_list(), dtype="Int64")  # floats would merge long ids
    return pd.Series(values.to_numpy() if hasattr(values, "to_numpy") else values)


def tidy_label(label: Any) -> str:
    """Return a label without its case, spacing, letter width, invisible marks or final stop."""
    text = " ".join(str(label).split())
    if not (text.isascii() and text.isprintable()):
        text = "".join(filter(str.isprintable, unicodedata.normalize("NFKC", text)))
    return text.casefold().rstrip(".") or text


def encode_labels(values: Any, name: str) -> tuple[Integers, Any]:
    """Return a code for each row, −1 if it is missing or blank, and the labels in order seen.

    A categorical column is the user's own statement, so its labels may look alike.
    """
    series = as_series(values, name)
    codes, labels = pd.factorize(series)
    if labels.dtype.kind in "biufMm":
        return codes, labels

    tidied = list(map(tidy_label, labels.tolist()))
    if "" in tidied:
        blank = np.array([not label for label in tidied] + [True])
        return encode_labels(series.mask(blank[codes]), name)
    if series.dtype != "category" and len(set(tidied)) < len(tidied):
        twins = labels[np.array(tidied) == tidied[pd.Index(tidied).duplicated().argmax()]].tolist()
        best, *others = sorted(twins, key=lambda twin: (len(str(twin)), -series.eq(twin).sum()))
        raise ValueError(
            f"{name} has the labels {twins}, which differ only in case, spaces or form. Spell "
            f"them alike, with .replace({dict.fromkeys(others, best)}). If they do differ, "
            "make the column categorical with .astype('category')."
        )
    return codes, labels


def refuse_placeholders(
    labels: Any, name: str, if_real: str = "make the column categorical"
) -> None:
    """Refuse a label that is how people type a missing value. Beside + or 2+, - is a result."""
    texts = list(map(tidy_label, labels.tolist()))
    has_plus = "-" in texts and any(re.fullmatch(r"\d?\++", text) for text in texts)
    if found := _PLACEHOLDERS.intersection(texts) - ({"-"} if has_plus else set()):
        label = labels[texts.index(min(found))]
        among_words = 2 * sum(map(looks_like_number, texts)) < len(texts)
        raise ValueError(
            f"{name} holds {label!r}, which looks like a missing value. Read the file with "
            f"na_values=[{label!r}]." + f" If it is a real label, {if_real}." * among_words
        )


def looks_like_number(label: Any) -> bool:
    """Return whether a label is a number as people write one, such as 1,5 or <0.1 or 12%."""
    return bool(_NUMBER.fullmatch(str(label).strip().casefold()))


def refuse_numbers_as_text(labels: Any, name: str) -> None:
    """Refuse text that is mostly numbers, which a formula would turn into many categories."""
    texts = [str(label).strip().casefold() for label in labels.tolist()]
    numbers = sum(map(looks_like_number, texts))
    numbered = sum(bool(_STARTS_AS_NUMBER.match(text)) for text in texts)
    if 2 * numbers >= len(texts) or numbered > MOST_NUMBERED_LEVELS:
        odd = (i for i, text in enumerate(texts) if not re.fullmatch(r"-?\d*\.?\d+", text))
        label = labels.tolist()[next(odd, 0)]
        raise ValueError(
            f"{name} holds numbers as text, such as {label!r}. {advice_for(label)} If the values "
            "are categories, put C() round the column in the formula."
        )
