"""Estimates of combinations Cβ, with their tests and confidence limits.

An interval holds each value, estimate + x, that a t test does not reject: x² ≤ t²V(x). Usually V is
the squared standard error, and the interval is symmetric. But a correction for measurement error
divides by an estimate, so V depends on the value tested. That gives Fieller's limits (Chapter 15).
Where the estimate is skewed, t is larger on one side, as in skewness.py.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from eivlib._support import Floats
from eivlib.inference.fit import standard_errors, t_quantile
from eivlib.inference.skewness import cautious_critical, cautious_statistic


@dataclass(frozen=True, eq=False)
class Combinations:
    """Estimates of c combinations Cβ, with what their tests and limits need.

    ``estimate`` and ``df`` are (..., c), and ``cov`` is (..., c, c).

    V(x) = SE² + 2 ``tilt`` x + ``bend`` x², where both are zero unless there was a first stage.
    ``skew`` is the estimate's skewness γ, or zero if the limits do not allow for it. ``lone``
    is the position of the cluster on which an estimate rests alone, or −1.
    """

    estimate: Any
    cov: Floats
    df: Floats
    tilt: Any = 0.0
    bend: Any = 0.0
    skew: Any = 0.0
    lone: Any = -1

    @property
    def std_error(self) -> Floats:
        return standard_errors(self.cov)

    @cached_property
    def statistic(self) -> Floats:
        """The t statistic for a value of zero."""
        x, variance = -self.estimate, self.std_error**2
        with np.errstate(divide="ignore", invalid="ignore"):
            # |t| is held at its peak. Beyond lies a second ray, which the interval leaves out.
            at_peak = x**2 * (self.bend - self.tilt**2 / variance)
            at_zero = variance + 2 * self.tilt * x + self.bend * x**2
            used = np.where(variance + self.tilt * x < 0, at_peak, at_zero)
            statistic = self.estimate / np.sqrt(np.maximum(used, 0))
        return cautious_statistic(statistic, self.skew)

    def limits(self, confidence_level: float) -> Floats:
        """Return the lower and upper confidence limits, (..., c, 2)."""
        return self.estimate[..., None] + self.margins(t_quantile(self.df, confidence_level))

    def margins(self, t: Any) -> Floats:
        """Return the roots x of x² = t²V(x) on each side of zero, (..., c, 2), or ±∞ if none."""
        side = np.array([-1, 1])
        parts = t, self.std_error, self.tilt, self.bend, self.skew
        t, std_error, tilt, bend, skew = (np.asarray(part)[..., None] for part in parts)
        t = cautious_critical(t, -side * skew)
        with np.errstate(divide="ignore", invalid="ignore"):
            lean = np.where(tilt == 0, 0, t * tilt / std_error)
            square = lean**2 + 1 - t**2 * bend
            shrink = np.where(square < 0, 0, np.maximum(np.sqrt(square) - side * lean, 0))
            return side * t * std_error / shrink


def why_unbounded(limits: Floats) -> list[str]:
    """Return a note if any limit is infinite."""
    note = (
        "A limit is unbounded because the data cannot rule out a correction of any size. More "
        "second readings would help."
    )
    return [note] if np.isinf(limits).any() else []
