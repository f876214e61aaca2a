"""How a result prints: a title, a table and notes, as text and as HTML."""

import textwrap
from abc import ABC, abstractmethod
from dataclasses import dataclass
from html import escape
from typing import Any, dataclass_transform

import numpy as np

from eivlib._support.types import pd

TEXT_WIDTH = 78


def format_number(value: float) -> str:
    """Four decimals, or four significant digits where decimals would hide or bloat the value."""
    if value == 0 or 1e-3 <= abs(value) < 1e7:
        return f"{value + 0.0:.4f}"  # adding zero turns -0.0 into 0.0
    return f"{value:.3e}"


def p_in_words(p_value: float) -> str:
    """Return a p-value as a sentence gives it."""
    return "p < 0.0001" if p_value < 1e-4 else f"p = {p_value:.4f}"


_COLUMN_FORMATS = {
    "statistic": "{:.2f}".format,
    "df": "{:.1f}".format,
    "p_value": lambda p: "<0.0001" if p < 1e-4 else f"{p:.4f}",
}


@dataclass_transform(frozen_default=True, kw_only_default=True, eq_default=False)
class Report(ABC):
    """A result that prints itself. Everything that it puts in HTML is escaped.

    Each subclass is a frozen dataclass with read-only arrays, so a result cannot be altered.
    """

    def __init_subclass__(cls, kw_only: bool = True) -> None:
        dataclass(frozen=True, kw_only=kw_only, eq=False, repr=False)(cls)

    def __post_init__(self) -> None:
        for values in vars(self).values():
            if isinstance(values, np.ndarray):
                values.flags.writeable = False

    @abstractmethod
    def _title(self) -> str: ...

    def _table(self) -> "pd.DataFrame | None":
        return None

    def _notes(self) -> list[str]:
        return []

    def _formatted_table(self) -> "pd.DataFrame | None":
        table = self._table()
        if table is None:
            return None
        formatted = table.copy()
        for column in table.select_dtypes("float"):
            formatted[column] = table[column].map(_COLUMN_FORMATS.get(str(column), format_number))
        return formatted

    def __repr__(self) -> str:
        table = self._formatted_table()
        rows = [] if table is None else [table.to_string(index=False)]
        notes = [textwrap.fill(note, TEXT_WIDTH) for note in self._notes()]
        return "\n".join([textwrap.fill(self._title(), TEXT_WIDTH), *rows, *notes])

    def _repr_html_(self) -> str:
        table = self._formatted_table()
        rows = "" if table is None else table.to_html(index=False, border=0)
        notes = "".join(f"<p>{escape(note)}</p>" for note in self._notes())
        title = f"<p><strong>{escape(self._title())}</strong></p>"
        # The two ignore classes stop MathJax from typesetting a label that holds dollar signs.
        classes = "eiv-report tex2jax_ignore mathjax_ignore"
        return f'<div class="{classes}">{title}{rows}{notes}</div>'


class WordedReport(Report, kw_only=False):
    """A report whose title and notes were written when it was made. It shows any ``table``."""

    title: str
    notes: tuple[str, ...] | list[str]

    def _title(self) -> str:
        return self.title

    def _table(self) -> Any:
        return getattr(self, "table", None)

    def _notes(self) -> list[str]:
        return list(self.notes)


def has_labels(index: Any) -> bool:
    """Say whether a table's index is more than row numbers. Those of a report are below 1000."""
    return any(index.names) or index.dtype.kind not in "iu" or index.min() >= 1000


def long_table(labels: Any, numbers: dict[str, Any]) -> "pd.DataFrame":
    """Put arrays of shape (..., c) beside c rows of labels: a table, or arrays by name."""
    shape = np.shape(next(iter(numbers.values())))
    replicate, row = np.divmod(np.arange(np.prod(shape)), shape[-1])
    columns = {"replicate": replicate} if len(shape) > 1 else {}
    for name, values in labels.items():
        # A user's column may itself be called "estimate" or "df".
        is_taken = name in numbers or name in columns
        columns[f"{name}_" if is_taken else name] = getattr(values, "array", values).take(row)
    return pd.DataFrame(columns | {k: np.array(v).ravel() for k, v in numbers.items()}, copy=False)
