"""A set of slopes, which need not be an interval."""

from typing import Any

import numpy as np

from eivlib._support import Floats, Report, format_number


class SlopeSet(Report, kw_only=False):
    """A set of slopes, or a batch of them: an interval, two rays, the whole line, or two arcs.

    Attributes
    ----------
    arcs
        Shape (..., k, 2). Each arc runs upward from its first slope to its second. One that
        starts above its end passes through the vertical, and so is two rays.
    description
        What kind of set it is.
    """

    arcs: Floats
    description: str

    @property
    def _wraps(self) -> Any:
        return self.arcs[..., 0] > self.arcs[..., 1]

    @property
    def low(self) -> Any:
        """The lower end of the smallest interval that holds the set."""
        return np.where(self._wraps, -np.inf, self.arcs[..., 0]).min(axis=-1)

    @property
    def high(self) -> Any:
        """The upper end of the smallest interval that holds the set."""
        return np.where(self._wraps, np.inf, self.arcs[..., 1]).max(axis=-1)

    @property
    def is_bounded(self) -> Any:
        """Whether both ends are finite."""
        return np.isfinite(self.low) & np.isfinite(self.high)

    @property
    def is_whole_line(self) -> Any:
        """Whether the set excludes nothing."""
        return (np.isneginf(self.arcs[..., 0]) & np.isposinf(self.arcs[..., 1])).any(axis=-1)

    def contains(self, slope: Any) -> Any:
        """Return whether the set holds ``slope``."""
        slope = np.asarray(slope, dtype=float)[..., None]
        above_start, below_end = slope >= self.arcs[..., 0], slope <= self.arcs[..., 1]
        return np.where(self._wraps, above_start | below_end, above_start & below_end).any(axis=-1)

    @property
    def pieces(self) -> list[tuple[float, float]]:
        """The disjoint intervals that make up one data set's set, from left to right."""
        if self.arcs.ndim > 2:
            raise ValueError("pieces needs one data set. For a batch use low, high or contains.")
        pieces: set[tuple[float, float]] = set()
        for start, end in self.arcs.tolist():
            pieces |= {(-np.inf, end), (start, np.inf)} if start > end else {(start, end)}
        return sorted((low, high) for low, high in pieces if low < np.inf and high > -np.inf)

    def in_words(self) -> str:
        """Return one data set's set as a phrase."""
        if not self.pieces:
            return "not available"
        if self.is_whole_line:
            return "the whole line (the data do not determine the slope)"
        phrase = ", or ".join(_piece_in_words(*piece) for piece in self.pieces)
        return phrase if self.is_bounded else f"{phrase} (unbounded)"

    def _title(self) -> str:
        if self.arcs.ndim == 2:
            return f"{self.description}: {self.in_words()}"
        bounded, failed = np.sum(self.is_bounded), np.isnan(self.low).sum()
        return f"{self.description}: {self.low.size} data sets, {bounded} bounded, {failed} failed"


def _piece_in_words(low: float, high: float) -> str:
    if low == -np.inf:
        return f"at most {format_number(high)}"
    if high == np.inf:
        return f"at least {format_number(low)}"
    return f"{format_number(low)} to {format_number(high)}"
