"""The equation behind :func:`m_estimate`, whose bread need not be symmetric: equation (14.3).

Its leverages Fᵢ = M₀⁻¹Bᵢ have no special form, so each cluster's influence aᵢ = (M₀ − Bᵢ)⁻¹Uᵢ is
found by solving (I − Fᵢ)aᵢ = M₀⁻¹Uᵢ. Its corrected score is M₀aᵢ.
"""

from functools import cached_property
from typing import Any

import numpy as np

from eivlib._support.types import Floats
from eivlib.inference.equation import EstimatingEquation
from eivlib.inference.sandwich import bread

# Numerical derivatives cannot tell a smaller singular value of I − Fᵢ from zero.
LEVERAGE_GAP = 1e-7


class GeneralEquation(EstimatingEquation):
    """An equation known only by its clusters' scores (k, m, p) and Bᵢ (k, m, p, p).

    It is kept in units in which each parameter's ``scale`` (k, p) and each equation are of size 1.
    """

    long_tailed = True

    def __init__(self, scores: Floats, blocks: Floats, scale: Floats) -> None:
        total = bread(blocks) * scale[:, None]
        self._sizes, self._scale, self._blocks = np.abs(total).max(axis=-1), scale, blocks
        self._bread = total / self._sizes[..., None]
        self.scores = scores / self._sizes[:, None]
        self.basis = scale[..., None] * np.eye(scale.shape[-1])

    @property
    def units(self) -> Floats:
        return self._sizes[..., None] * np.eye(self._sizes.shape[-1])

    @property
    def blocks(self) -> Floats:
        return self._blocks * (self._scale[:, None] / self._sizes[..., None])[:, None]

    @property
    def bread(self) -> Floats:
        return self._bread

    @cached_property
    def _deletions(self) -> tuple[Floats, Any, Floats]:
        """Return aᵢ, the clusters with a high leverage, and the directions that rest on each."""
        # The columns of M₀⁻¹[Bᵢ, Uᵢ], with the clusters last, so that each step works on them all.
        (k, m, p), inverse = self.scores.shape, np.linalg.inv(self.bread)
        both = np.empty((p + 1, p, k, m))
        rescaled = inverse / self._sizes[:, None] * self._scale.T[..., None, None]
        np.matmul(rescaled, self._blocks.transpose(3, 0, 2, 1), out=both[:p].swapaxes(1, 2))
        np.matmul(inverse, self.scores.mT, out=both[p].swapaxes(0, 1))
        high = np.einsum("jlki,jlki->ki", both[:p], both[:p]) > 0.9
        of_high = both[:, :, high].T
        both[:, :, high] = 0
        deletions = _solve_near_identity(both).transpose(1, 2, 0)

        rest, lost = np.eye(p) - of_high[..., :p], np.zeros((len(of_high), p, p))
        suspect = np.abs(np.linalg.det(rest)) < 1e-4
        u, singular, vt = np.linalg.svd(rest[suspect])
        lost[suspect] = vt * (singular < LEVERAGE_GAP)[..., None]
        rest[suspect] += u @ lost[suspect]  # any step will do in a direction that is lost
        deletions[high] = np.linalg.solve(rest, of_high[..., p:])[..., 0]
        return deletions, high, lost

    def corrected_scores(self, kind: str) -> Floats:
        return self.scores if kind == "sandwich" else self._deletions[0] @ self.bread.mT

    def influences(self, contrasts: Floats, kind: str) -> Floats:
        if kind == "sandwich":
            return super().influences(contrasts, kind)
        return (contrasts @ self.basis @ self._deletions[0].mT).mT

    def rests_on(self, contrasts: Floats, kind: str) -> Any:
        rests = np.zeros((*self.scores.shape[:2], len(contrasts)), dtype=bool)
        if kind != "sandwich":
            _, high, lost = self._deletions
            in_basis = (contrasts @ self.basis)[high.nonzero()[0]]
            share = np.sum((in_basis @ lost.mT) ** 2, axis=-1)
            rests[high] = share > 1e-10 * np.sum(in_basis**2, axis=-1)
        return rests


def _solve_near_identity(both: Floats) -> Floats:
    """Solve a = Fa + u, given the p + 1 columns of [F, u], which are overwritten.

    Gauss-Jordan elimination needs no pivoting when F is small, and beats one LAPACK call a cluster.
    """
    for j, column in enumerate(both[:-1]):
        pivot = 1 / (1 - column[j])
        for later in both[j + 1 :]:
            later += column * (later[j] * pivot)
    return both[-1]
