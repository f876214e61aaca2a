"""Rows sorted by cluster, so that a sum over each cluster is one NumPy call."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from eivlib._support.types import Floats, Integers, pd

PIECE_ROWS = 2**14


@dataclass(frozen=True, eq=False)
class Clusters:
    """Consecutive clusters along a last axis of rows, smallest first.

    Attributes
    ----------
    sizes
        The nᵢ, in rising order.
    rows, members
        Where these rows and clusters lie in the whole data set, if this is a piece of it.
    """

    sizes: Integers
    rows: slice
    members: slice

    @cached_property
    def starts(self) -> Integers:
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def n_rows(self) -> int:
        return int(self.sizes.sum())

    @cached_property
    def n_pairs(self) -> Integers:
        return self.sizes * (self.sizes - 1) // 2

    @cached_property
    def is_start(self) -> np.ndarray:
        """Marks the first row of each cluster."""
        return self.spread(self.starts) == np.arange(self.n_rows)

    def sum(self, values: Floats) -> Floats:
        """Sum (..., N) within clusters, to (..., m). Single rows come back uncopied."""
        return values if self.sizes[-1] == 1 else np.add.reduceat(values, self.starts, axis=-1)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Repeat (..., m) over each cluster's rows, to (..., N)."""
        return np.repeat(values, self.sizes, axis=-1)

    @cached_property
    def pieces(self) -> "list[Clusters]":
        """Runs of whole clusters that are short enough to stay in the cache.

        Without them, three million rows take half as long again, and more than 2 GB.
        """
        return self._split(self.starts // PIECE_ROWS)

    @cached_property
    def blocks(self) -> "list[Clusters]":
        """Runs of clusters of one size, whose rows fold into a matrix."""
        return self._split(self.sizes)

    def folded(self, values: np.ndarray) -> Iterator[np.ndarray]:
        """Yield each block of (..., N) with shape (..., clusters, size)."""
        for block in self.blocks:
            yield values[..., block.rows].reshape(*values.shape[:-1], len(block.sizes), -1)

    def cross_products(self, columns: Floats) -> Floats:
        """Return each cluster's ZᵢᵀZᵢ, from (..., q, N) to (..., m, q, q)."""
        by_cluster = (block.swapaxes(-3, -2) for block in self.folded(columns))
        # Copying one side avoids NumPy's path for symmetric products, slow on tiny matrices.
        return np.concatenate([z @ z.mT.copy() for z in by_cluster], axis=-3)

    def _split(self, keys: Integers) -> "list[Clusters]":
        cuts = [0, *(np.flatnonzero(keys[1:] != keys[:-1]) + 1).tolist(), len(keys)]
        ends = [*self.starts[cuts[:-1]].tolist(), self.n_rows]
        spans = zip(pairwise(cuts), pairwise(ends), strict=True)
        return [Clusters(self.sizes[a:b], slice(*rows), slice(a, b)) for (a, b), rows in spans]


class Grouping(NamedTuple):
    """How the user's rows and labels map to :class:`Clusters`.

    Attributes
    ----------
    labels
        The cluster labels, in order of first appearance.
    position
        Where each label's cluster lies among the sorted clusters.
    order
        The input row behind each sorted row.
    """

    clusters: Clusters
    labels: Any
    position: Integers
    order: Integers

    def label_of(self, cluster: int) -> Any:
        """Return the user's label for a position among the sorted clusters."""
        return self.labels[self.position == cluster].tolist()[0]

    def sum(self, values: Floats) -> Floats:
        """Sum (..., N) in the order of the input within the sorted clusters, to (..., m)."""
        if np.any(self.order[1:] < self.order[:-1]):
            values = values.take(self.order, axis=-1)
        return self.clusters.sum(values)

    def unsort(self, values: np.ndarray) -> Floats:
        """Put sorted rows back in the order of the input."""
        restored = np.empty_like(values)
        restored[..., self.order] = values
        return restored


def single_rows(n: int) -> Grouping:
    """Make each row a cluster of its own, labelled by its position."""
    rows = np.arange(n)
    clusters = Clusters(np.ones(n, dtype=np.intp), slice(0, n), slice(0, n))
    return Grouping(clusters, pd.RangeIndex(n), rows, rows)


def group_rows(codes: Integers, labels: Any, time: Floats | None = None) -> Grouping:
    """Sort rows by cluster size, cluster and time. ``codes`` index ``labels``."""
    sizes = np.bincount(codes)
    by_size = np.argsort(sizes, kind="stable")
    position = np.empty_like(by_size)
    position[by_size] = np.arange(len(sizes))
    clusters = Clusters(sizes[by_size], slice(0, len(codes)), slice(0, len(sizes)))

    order = np.argsort(position[codes], kind="stable")
    if time is not None and np.any((np.diff(time[order]) < 0) & ~clusters.is_start[1:]):
        for rows in clusters.folded(order):
            rows[...] = np.take_along_axis(rows, np.argsort(time[rows], axis=-1), axis=-1)
    return Grouping(clusters, labels, position, order)
