"""From terms and checked columns to a model matrix. Importing this loads formulaic and pandas."""

import warnings
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from formulaic.errors import DataMismatchWarning
from formulaic.materializers import PandasMaterializer

from eivlib._input.formulas import as_python, formula_errors, is_declared_categorical, names_in

MOST_COLUMNS_OF_A_TERM = 2000


class _Materializer(PandasMaterializer):
    """formulaic's own, except that quoted names stay distinct and computed text is categorical."""

    INTERFACE_EXPLICIT_OVERRIDES = False

    @cached_property
    def data_context(self) -> dict[str, Any]:
        """Each column by both of its names. A dict is faster than a table for many look-ups."""
        return {k: v for name, v in self.data.items() for k in (name, as_python(f"`{name}`"))}

    def _evaluate(self, expr: str, metadata: Any, spec: Any) -> Any:
        values, names = super()._evaluate(as_python(expr), metadata, spec)
        is_text = type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind in "OU"
        return pd.Series(values).infer_objects() if is_text else values, names


def model_matrix(terms: Any, frame: pd.DataFrame) -> Any:
    """Return the matrix of a side of a formula, or of a fitted spec, for complete rows."""
    with (
        formula_errors(getattr(terms, "formula", terms)),
        # formulaic would only warn about an unknown level, and code it as the reference.
        warnings.catch_warnings(action="error", category=DataMismatchWarning),
        np.errstate(all="ignore"),
    ):
        return _Materializer(frame).get_model_matrix(terms, output="numpy", na_action="ignore")


def finite_matrix(terms: Any, frame: pd.DataFrame) -> Any:
    """Return :func:`model_matrix`, unless a transformation fails in some row."""
    matrix = model_matrix(terms, frame)
    if (bad := ~np.isfinite(np.asarray(matrix, dtype=float))).any():
        row, term = np.argwhere(bad)[0]
        raise ValueError(
            f"{matrix.model_spec.column_names[term]} is not a finite number where the data are "
            f"{frame.iloc[row].to_dict()}. Change the transformation, or drop such rows."
        )
    return matrix


def refuse_too_many_levels(terms: Any, columns: dict[str, Any], n: int) -> None:
    """Refuse free text, or the like, before its matrix takes all the memory."""
    categories = [name for name, values in columns.items() if values.dtype == "category"]
    for term in terms:
        as_levels = [f for f in term.factors if is_declared_categorical(f) or f.expr in categories]
        names = [name for factor in as_levels for name in names_in(factor) if name in columns]
        levels = {name: len(pd.unique(columns[name])) for name in names}
        width = prod(max(count - 1, 1) for count in levels.values())
        if levels and width > min(MOST_COLUMNS_OF_A_TERM, n - 2):
            name = max(levels, key=levels.__getitem__)
            raise ValueError(
                f"column {name!r} has {levels[name]} different values in {n} rows, so "
                f"{term} needs too many coefficients ({width}). Leave out free text and ids, use "
                "numbers without C(), or merge the values into a few categories."
            )
