"""A user's estimating function and its starting values, checked and called with arrays."""

import inspect
from collections.abc import Callable, Mapping
from math import prod
from typing import Any

import numpy as np

from eivlib._input.arrays import as_numbers, check_type, shared_index
from eivlib._support import Floats

# A fit keeps a p × p matrix for each row of each data set. This many entries are 2 GB.
MOST_ENTRIES = 2**28


class UserEquations:
    """``psi`` as a function from θ (p, k) to p arrays of shape (k, N).

    Attributes
    ----------
    terms
        The name of each parameter.
    shape
        The batch's leading axes, which ``psi``'s first result shows.
    start
        The first θ.
    """

    def __init__(self, psi: Callable[..., Any], start: Mapping[str, Any], groups: Any) -> None:
        _check_signature(psi, start)
        self.psi, self.places = psi, {}
        self.terms: list[str] = []
        first = {name: as_numbers(value, f"start[{name!r}]") for name, value in start.items()}
        for name, value in first.items():
            if value.ndim > 1 or not value.size or np.isnan(value).any():
                raise ValueError(
                    f"start[{name!r}] is {start[name]!r}. Give a number, or a list of numbers for "
                    "a vector of coefficients."
                )
            self.places[name] = slice(len(self.terms), len(self.terms) + value.size)
            labels = start[name].index if hasattr(start[name], "iloc") else range(value.size)
            self.terms += [f"{name}[{label}]" for label in labels] if value.ndim else [name]
        theta = np.concatenate([value.ravel() for value in first.values()])

        if isinstance(groups, str):
            raise ValueError(f"groups={groups!r} is a name. Give the column, data[{groups!r}].")
        try:
            equations = self._check_result(self._call(theta), groups)
        except TypeError as error:
            raise ValueError(
                f"psi failed: {error}. Its parameters and data are arrays, so use NumPy's "
                "functions, such as np.exp, and not those of math."
            ) from error
        rows = _broadcast(equations)
        *shape, self.n_rows = rows[0].shape
        self.shape, p = tuple(shape), len(theta)
        if self.n_rows < 2 or _is_column_against_row(equations, rows[0].shape):
            raise ValueError(
                f"psi's equations give values of shape {(*shape, self.n_rows)}. Return one for "
                "each row, along the last axis, and do not sum them. If a column of data has the "
                "shape (n, 1), flatten it with .ravel()."
            )
        if prod(shape) * self.n_rows * p**2 > MOST_ENTRIES:
            raise ValueError(
                f"{prod(shape):,} data sets of {self.n_rows:,} rows, times {p} parameters squared, "
                f"is over the limit of {MOST_ENTRIES:,}. Split the batch, or use fewer parameters."
            )
        self.start = np.tile(theta[:, None], prod(shape))
        if not shape and not np.isfinite(rows).all():
            equation, row = np.argwhere(~np.isfinite(rows))[0]
            raise ValueError(
                f"At the start, equation {equation + 1} is {rows[equation][row]} in row {row}. "
                "Drop rows with missing values, or start where psi is defined."
            )

    def __call__(self, theta: Floats) -> list[Floats]:
        equations = self._listed(self._call(theta.T.reshape(*self.shape, -1)))
        rows = _broadcast(equations, (*self.shape, self.n_rows))
        return [values.reshape(-1, self.n_rows) for values in rows]

    def _call(self, theta: Floats) -> Any:
        return self.psi(**{name: theta[..., at].copy() for name, at in self.places.items()})

    def _listed(self, result: Any) -> list[Any]:
        is_one = hasattr(result, "shape") and (len(self.terms) == 1 or np.ndim(result) < 2)
        return [result] if is_one or not np.iterable(result) else list(result)

    def _check_result(self, result: Any, groups: Any) -> list[Floats]:
        if result is None or isinstance(result, Mapping) or hasattr(result, "columns"):
            found = "None" if result is None else f"a {type(result).__name__}"
            raise ValueError(f"psi returned {found}. Return one array for each equation.")
        equations = self._listed(result)
        if len(equations) != len(self.terms):
            raise ValueError(
                f"psi gives {len(equations)} equations for the {len(self.terms)} parameters "
                f"{self.terms[:10]}. Return one array for each equation, and as many as parameters."
            )
        shared_index(**{f"equation {i + 1}": e for i, e in enumerate(equations)}, groups=groups)
        filled = (e.filled(np.nan) if np.ma.isMaskedArray(e) else e for e in equations)
        return [np.atleast_1d(np.asarray(equation, dtype=float)) for equation in filled]


def _broadcast(equations: list[Any], shape: tuple[int, ...] = ()) -> list[Floats]:
    """Give every equation this shape, or else the one that they have in common."""
    arrays = [np.asarray(equation, dtype=float) for equation in equations]
    try:
        shape = shape or np.broadcast_shapes(*(a.shape for a in arrays))
        return [a if a.shape == shape else np.broadcast_to(a, shape) for a in arrays]
    except ValueError:
        raise ValueError(
            f"psi's equations have the shapes {[a.shape for a in arrays]}. Give each a value for "
            "every row, along the last axis, with 0 for a row that takes no part in it."
        ) from None


def _is_column_against_row(equations: list[Floats], shape: tuple[int, ...]) -> bool:
    """Say whether an (n, 1) array has met (n,) ones. Unlike a batch, that gives a low rank."""
    ranks = (np.linalg.matrix_rank(np.nan_to_num(e[:50])) for e in equations if e.ndim == 2)
    return shape[1:] == shape[:1] and max(ranks) <= min(shape[0] // 2, 4)


def _check_signature(psi: Any, start: Any) -> None:
    check_type(psi, "psi", Callable, "Give a function of the parameters.")
    if not isinstance(start, Mapping) or not start:
        raise ValueError(f"start={start!r} must name the parameters, as in {{'b0': 0, 'b1': 0}}.")
    try:
        inspect.signature(psi).bind(**start)
    except TypeError as error:
        raise ValueError(
            f"psi takes {inspect.signature(psi)}, but start names {list(start)}: {error}."
        ) from None
