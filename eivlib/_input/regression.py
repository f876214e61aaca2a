"""The check on y, X and groups that every clustered model goes through."""

from math import prod
from typing import Any, NamedTuple

import numpy as np

from eivlib._input.arrays import as_numbers, shared_batch
from eivlib._input.labels import as_series, encode_labels
from eivlib._support import Floats, Grouping, Integers, group_rows, map_batch, single_rows

# A column counts as a combination of the earlier ones when less than this share of it is left.
COLLINEAR = 1e-10


class Regression(NamedTuple):
    """A private copy of the data, sorted by cluster, with the batch flattened to one axis.

    An array that every data set shares has a leading axis of one.

    Attributes
    ----------
    y
        (k, N).
    design
        (k, p, N): orthonormal combinations of X's columns. Fitting these makes every tolerance
        free of the columns' units and origins.
    basis
        (k, p, p): takes their coefficients back to X's.
    usable
        (data sets,): False where a value is NaN or the columns are collinear.
    shape
        The batch's leading axes.
    """

    y: Floats
    design: Floats
    basis: Floats
    usable: Any
    shape: tuple[int, ...]
    terms: tuple[str, ...]
    grouping: Grouping

    def sort(self, values: Floats) -> Floats:
        """Lay out another array of shape (..., N) as ``y`` is."""
        return _flatten(values, self.shape, 1).take(self.grouping.order, axis=1)

    def columns(self, rows: slice = slice(None)) -> Floats:
        """Return one data set's X as it was given, but sorted and transposed: (p, rows)."""
        return np.linalg.solve(self.basis[0].T, self.design[0, :, rows])

    def unflatten(self, values: Floats, converged: Any) -> Any:
        """Give one result for each data set the batch's shape, with NaN for the failures."""
        return np.where(converged, values.T, np.nan).T.reshape(self.shape + values.shape[1:])[()]


def take(array: Any, which: Integers) -> Any:
    """Select data sets from an array, unless they all share it."""
    return array if array is None or len(array) == 1 else array[which]


def check_regression(
    y: Floats,
    X: Floats,
    groups: Any,
    *,
    time: Floats | None = None,
    terms: tuple[str, ...] | None = None,
    weights: Floats | None = None,
    batch: tuple[int, ...] = (),
) -> Regression:
    """Check y (..., N), X (..., N, p) and groups (N,). ``batch`` adds other arguments' axes."""
    shapes = f"y has shape {y.shape} and X has shape {X.shape}"
    if X.ndim < 2 or y.shape[-1:] != X.shape[-2:-1] or not X.size or not y.size:
        raise ValueError(f"{shapes}. Give y as (..., N) and X as (..., N, p), neither one empty.")
    shape = shared_batch(shapes, y.shape[:-1], X.shape[:-2], batch)
    n, p = X.shape[-2:]
    terms = terms or tuple(f"x{j}" for j in range(p))
    if n <= p:
        raise ValueError(f"{n} rows cannot fit {p} coefficients. Use fewer terms or more rows.")

    grouping = check_groups(groups, n, time)
    y, X = _flatten(y, shape, 1).take(grouping.order, axis=1), _flatten(X, shape, 2)
    design = np.empty((len(X), p, n))
    for rows in (piece.rows for piece in grouping.clusters.pieces):
        design[..., rows] = X[:, grouping.order[rows]].mT
    root_weights = np.ones((1, n))
    if weights is not None:
        root_weights = np.sqrt(_flatten(weights, shape, 1)[:, grouping.order])
        if len(root_weights) > len(design):
            design = np.repeat(design, len(root_weights), axis=0)

    basis = orthonormalise(design, root_weights, grouping, terms)
    usable = np.isfinite(y.sum(axis=-1) + basis.sum(axis=(-2, -1)))
    usable = np.broadcast_to(usable, prod(shape))
    return Regression(y, design, basis, usable, shape, terms, grouping)


def as_matrix(X: Any, name: str) -> tuple[Floats, tuple[str, ...] | None]:
    """Return an array or a table as floats, with the table's column names."""
    if not hasattr(X, "columns"):
        return as_numbers(X, name), None
    columns = [as_numbers(X[column], f"column {column!r} of {name}") for column in X.columns]
    return np.column_stack(columns), tuple(map(str, X.columns))


def drop_incomplete(y: Any, X: Floats, **per_row: Any) -> tuple[Floats, Floats, Any, int]:
    """Drop one data set's rows that have a missing value or no weight. A batch keeps all."""
    y = as_numbers(y, "y")
    if y.shape[-1:] != X.shape[-2:-1]:
        return y, X, per_row, 0  # check_regression explains
    given = {name: values for name, values in per_row.items() if values is not None}
    for name, values in given.items():
        if np.shape(values)[-1:] != y.shape[-1:]:
            raise ValueError(
                f"{name} has shape {np.shape(values)} and y has shape {y.shape}. Give one value "
                "for each row, along the last axis."
            )
    if y.ndim != 1 or X.shape[:-1] != y.shape or any(np.ndim(v) > 1 for v in given.values()):
        return y, X, per_row, 0

    missing = np.isnan(y + np.einsum("ij->i", X))
    for name in given.keys() - {"groups"}:
        missing |= as_series(given[name], name).isna().to_numpy()
    if "weights" in given and (weights := as_numbers(given["weights"], "weights"))[~missing].any():
        missing |= weights == 0
    if missing.size and missing.all():
        raise ValueError(f"None of the {len(y)} rows is complete. There is nothing to fit.")
    if not missing.any():
        return y, X, per_row, 0
    kept = {name: as_series(values, name)[~missing] for name, values in given.items()}
    return y[~missing], X[~missing], per_row | kept, int(missing.sum())


def _flatten(values: Floats, shape: tuple[int, ...], own_axes: int) -> Floats:
    own = values.shape[-own_axes:]
    shared = values.size == prod(own)
    return (values if shared else np.broadcast_to(values, shape + own)).reshape(-1, *own)


def require_groups(groups: Any) -> Any:
    """Refuse None, for a model whose whole purpose is to allow for clusters."""
    if groups is None:
        raise ValueError(
            "groups is None. Say which cluster each row is in; with one row each, give their ids."
        )
    return groups


def check_groups(groups: Any, n: int, time: Floats | None = None) -> Grouping:
    """Return the grouping of n rows by their labels. With none, each row is its own cluster."""
    if groups is None:
        return single_rows(n)
    codes, labels = encode_labels(groups, "groups")
    if len(codes) != n:
        raise ValueError(f"groups has {len(codes)} labels for {n} rows. Give one for each row.")
    if (codes < 0).any():
        rows = np.flatnonzero(codes < 0)[:10].tolist()
        raise ValueError(f"groups has no label at rows {rows}. Fill them in, or drop those rows.")
    if len(labels) < 2:
        raise ValueError(
            f"Every row is in the one cluster {labels.tolist()[0]!r}, and standard errors come "
            "from the variation between clusters. Check groups."
        )
    return group_rows(codes, labels, time)


def orthonormalise(design: Floats, root_weights: Floats, grouping: Grouping, terms: Any) -> Floats:
    """Overwrite ``design`` with orthonormal rows, and return the basis: NaN if collinear.

    If there is only one design, collinear columns raise instead, naming their ``terms``.
    """
    (k, p, n), pieces = design.shape, [piece.rows for piece in grouping.clusters.pieces]

    def of_chunk(which: Integers) -> Floats:
        block, weights = design[which[0] : which[-1] + 1], take(root_weights, which)[:, None]
        # The QR factor of a tall matrix is that of its pieces' factors, stacked.
        factors = [np.linalg.qr((block[..., i] * weights[..., i]).mT, mode="r") for i in pieces]
        r: Any = factors[0] if len(factors) == 1 else np.linalg.qr(np.hstack(factors), mode="r")
        size = np.abs(r).max(axis=-2)
        redundant = ~(np.abs(np.diagonal(r, axis1=-2, axis2=-1)) > COLLINEAR * size)
        if k == 1 and redundant.any():
            raise ValueError(_collinear_message(r[0], int(redundant[0].argmax()), terms))
        failed = redundant.any(axis=-1)
        r[failed] = np.eye(p)
        basis = np.linalg.inv(r)
        for i in pieces:
            block[..., i] = basis.mT @ block[..., i]
        basis[failed] = np.nan
        return basis

    return map_batch(of_chunk, (k,), n * p, np.arange(k))


def _collinear_message(r: Floats, column: int, terms: tuple[str, ...]) -> str:
    if np.isnan(r).any():
        return "X or weights has missing values that every data set shares. Drop those rows."
    size = np.abs(r).max(axis=0)
    if size[column] == 0:
        return f"{terms[column]} is zero in every row that is used. Remove it from the model."
    shares = np.linalg.solve(r[:column, :column], r[:column, column]) * size[:column] / size[column]
    others = ", ".join(term for term, s in zip(terms, shares, strict=False) if abs(s) > 1e-7)
    return (
        f"{terms[column]} is a linear combination of {others}, so their effects cannot be told "
        "apart. Remove one of them from the model."
    )
