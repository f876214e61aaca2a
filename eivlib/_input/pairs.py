"""The check on x and y that every line goes through."""

from typing import Any, NamedTuple

import numpy as np

from eivlib._input.arrays import as_numbers, shared_batch, shared_index
from eivlib._input.summary_rows import refuse_summary_rows
from eivlib._support import Floats


class Pairs(NamedTuple):
    """Checked x and y of shape (..., n), whose leading axes broadcast.

    Attributes
    ----------
    kept
        Selects the complete pairs from anything as long as the input.
    rows
        What the user calls each kept pair: its index label, or else its position.
    """

    x: Floats
    y: Floats
    kept: Any
    rows: Any
    n_dropped: int


def check_pairs(x: Any, y: Any, *, at_least: int = 2) -> Pairs:
    """Return x and y as floats. One data set loses its incomplete pairs; a batch keeps them."""
    rows = shared_index(x=x, y=y)
    from_table = next((v for v in (x, y) if hasattr(v, "iloc")), None)
    x, y = as_numbers(x, "x"), as_numbers(y, "y")
    if from_table is not None and x.shape == y.shape:
        refuse_summary_rows(from_table, {"x": x, "y": y})
    shapes = f"x has shape {x.shape} and y has shape {y.shape}"
    is_column = max(x.ndim, y.ndim) > 1 and x.shape[-1:] == (1,)
    if not x.ndim or not y.ndim or x.shape[-1] != y.shape[-1] or is_column:
        raise ValueError(
            f"{shapes}, but the points must lie along the last axis of both, one y for each x. "
            "Flatten a column of shape (n, 1) with .ravel()."
        )
    batch = shared_batch(shapes, x.shape[:-1], y.shape[:-1])
    if 0 in batch:
        raise ValueError(f"{shapes}: the batch is empty. Pass at least one data set.")

    n = x.shape[-1]
    rows = range(n) if rows is None else rows
    kept: Any = slice(None)
    if not batch and (incomplete := np.isnan(x) | np.isnan(y)).any():
        kept = ~incomplete
        x, y, rows = x[kept], y[kept], np.asarray(rows)[kept]
    if x.shape[-1] < at_least:
        raise ValueError(
            f"x and y have {x.shape[-1]} complete pairs out of {n}. At least {at_least} are needed."
        )
    return Pairs(x, y, kept, rows, n - x.shape[-1])


def constant_x_error(value: Any) -> ValueError:
    return ValueError(f"x is constant at {value:g}. A slope needs two different x.")


def check_ratio(var_ratio_xy: Any) -> Floats:
    """Return λ = var(x error) / var(y error) as an array of values from 0 to infinity."""
    ratio = np.asarray(var_ratio_xy)
    if ratio.dtype.kind not in "iuf" or not ratio.size or not np.all(ratio >= 0):
        raise ValueError(
            f"var_ratio_xy={var_ratio_xy!r} is not a ratio of variances. Give var(x error) / "
            "var(y error): 1 for equally noisy readings, 0 for an exact x, inf for an exact y."
        )
    return ratio.astype(float)
