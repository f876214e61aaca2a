"""What contrasts and marginal means share: labelled estimates with intervals, as one table."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from eivlib._input.arrays import as_numbers, check_type
from eivlib._support import Floats, Report, WordedReport, long_table, pd
from eivlib.inference.sandwich_fit import SandwichFit


class Estimates(WordedReport):
    """Functions of a fit's coefficients. Each array has shape (..., c), as the batch has.

    Attributes
    ----------
    labels
        A table with a row for each estimate, saying what it is.
    limits
        The confidence limits, (..., c, 2).
    matrix
        (c, p): each estimate's derivatives in the coefficients, before any exponentiating.
    quantity
        What is estimated, in words.
    """

    labels: "pd.DataFrame"
    estimate: Floats
    std_error: Floats
    df: Floats
    limits: Floats
    matrix: Floats
    quantity: str
    confidence_level: float

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each estimate; a batch gets a leading ``replicate`` column."""
        low, high = np.moveaxis(self.limits, -1, 0)
        return long_table(self.labels, self._numbers() | {"conf_low": low, "conf_high": high})

    def _numbers(self) -> dict[str, Floats]:
        return {"estimate": self.estimate, "std_error": self.std_error, "df": self.df}

    def _table(self) -> "pd.DataFrame | None":
        return self.table if self.estimate.ndim == 1 else None


def row_names(labels: Mapping[str, list[Any]]) -> list[str]:
    """Name each row of these columns of labels, for a warning."""
    rows = zip(*([f"{name} {v}" for v in values] for name, values in labels.items()), strict=True)
    return [f"({', '.join(row)})" for row in rows]


def fit_notes(fit: SandwichFit, confidence_level: float) -> list[str]:
    """Say which rows the fit used, and which covariance it has."""
    return [fit._rows_note(), fit._cov_note.replace("95%", f"{100 * confidence_level:g}%")]


def check_matrix(fit: SandwichFit, matrix: Any) -> tuple[Floats, list[str]]:
    """Return a contrast matrix (c, p) and a name for each row. pandas labels are matched."""
    check_type(fit, "fit", SandwichFit, "Give a clustered fit, such as eiv.gee's.")
    names = None
    words = matrix if isinstance(matrix, list | tuple) else [matrix]
    if any(isinstance(word, str | dict | Report) for word in words):
        raise ValueError(
            f"The contrasts are a {type(matrix).__name__}, not a matrix of numbers. Give a row of "
            f"weights for {fit.terms}, or compare one column, as in eiv.contrast(fit, 'arm')."
        )
    if hasattr(matrix, "iloc"):
        table = matrix if matrix.ndim == 2 else matrix.to_frame().T
        if any(isinstance(name, str) for name in table.columns):
            if unknown := [name for name in table.columns if name not in fit.terms]:
                raise ValueError(f"The contrasts name {unknown}. Use names from {fit.terms}.")
            table = table.reindex(columns=list(fit.terms), fill_value=0)
        if all(isinstance(name, str) for name in table.index):
            names = list(table.index)
        matrix = table.to_numpy()
    matrix = np.atleast_2d(as_numbers(matrix, "the contrast matrix")).copy()
    if matrix.shape[1:] != (len(fit.terms),) or not matrix.size:
        raise ValueError(
            f"The contrast matrix has shape {matrix.shape}. Give one or more rows, with a column "
            f"for each of {fit.terms}."
        )
    if np.isnan(matrix).any() or not matrix.any():
        raise ValueError("The contrast matrix has a missing value, or only zeros. Fill it in.")
    return matrix, names or [f"row {i}" for i in range(len(matrix))]
