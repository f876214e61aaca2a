"""Limits that allow for skewness, by Hall's transformation (Appendix C).

A sample that misses a long tail has too small an estimate and too small a standard error. So the
statistic T = (estimate − truth)/SE is skewed, and a symmetric interval misses on one side. With γ
the skewness of the estimate, g(T) = T + γT²/3 + γ²T³/27 + γ/6 is more nearly symmetric.

γ is itself poorly estimated. So a value is rejected only if both T and g(T) reject it: one limit
moves outwards, by at most half its distance from the estimate, and the other stays.
"""

from typing import Any

import numpy as np

from eivlib._support import Floats

# One extreme cluster brings T to where g is flat, and Hall's limit then leaps to an absurd value.
MOST_STRETCH = 1.5


def skewness(influences: Floats) -> Floats:
    """Return γ = Σdᵢ³/(Σdᵢ²)^(3/2), for the influences dᵢ along the last axis."""
    unit = influences / (np.sqrt(np.vecdot(influences, influences))[..., None] + 1e-300)
    return np.vecdot(unit * unit, unit)


def shrunken_skewness(influences: Floats, df: Floats) -> Floats:
    """Return γ(1 − 2/ν), or zero if ν ≤ 2: three clusters cannot tell skewness from chance."""
    return skewness(influences) * np.fmax(1 - 2 / df, 0)


def clearly_skewed(residuals: Floats) -> Any:
    """Say whether the residuals' skewness is beyond 1, and beyond 3 standard errors of zero."""
    root_n = np.sqrt(np.sum(is_seen := np.isfinite(residuals), axis=-1))
    size = root_n * np.abs(skewness(np.where(is_seen, residuals, 0)))
    return (size > 1) & (size * root_n > 3 * np.sqrt(6))


def cautious_statistic(statistic: Floats, skew: Any) -> Floats:
    """Return g(T), kept between T and T/``MOST_STRETCH``."""
    lean = skew * np.where(np.isfinite(statistic), statistic, 0)
    transformed = statistic * (1 + lean / 3 + lean**2 / 27) + skew / 6
    return np.clip(transformed, *np.sort([statistic, statistic / MOST_STRETCH], axis=0))


def cautious_critical(t: Any, skew: Any) -> Floats:
    """Return the positive T at which :func:`cautious_statistic` reaches ``t``."""
    # g(T) = t says that (1 + γT/3)³ = 1 + γ(t − γ/6). This form of the root allows γ = 0.
    root = np.cbrt(1 + skew * (t - skew / 6))
    return np.clip((t - skew / 6) * (3 / (root**2 + root + 1)), t, MOST_STRETCH * t)
