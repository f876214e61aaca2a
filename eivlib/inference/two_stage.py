"""A regression whose equation U(β, γ) holds an estimate γ̂ from an earlier equation.

Stacking the two gives a block-triangular bread. Eliminating γ leaves β's own bread, with the score
Uᵢ + (∂U/∂γᵀ)aᵢ of equation (14.7), where aᵢ is cluster i's influence on γ̂. So the sandwich is that
of the whole stack, and each stage keeps its own leverages.

A first stage describes the error in one covariate j, so its term is a multiple of βⱼ. A test should
use the βⱼ that its hypothesis implies, and not the estimate. That is Fieller's method.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from eivlib._support import Floats
from eivlib.inference.equation import RegressionEquation
from eivlib.inference.sandwich import meat


class FirstStage(NamedTuple):
    """One term of ∂U/∂γᵀ, which is βⱼ times ``slope``, (k, p, terms of γ).

    If γ is a variance, ``variance`` (k, 1) is its estimate. Its term then has the multiplier βⱼ√γ,
    which is nearly the same as testing the variance on a log scale.
    """

    j: int
    equation: RegressionEquation
    slope: Floats
    variance: Floats | None = None


class TwoStageEquation(RegressionEquation):
    """The ``last`` stage's equation, with the ``earlier`` ones carried in. ``coef`` is β̂."""

    def __init__(self, last: RegressionEquation, earlier: list[FirstStage], coef: Floats) -> None:
        parts = last.design, last.scores, last.basis, last.clusters, last.bread_correction
        # The working model knows how few the clusters are, but not how few carry a first stage.
        super().__init__(*parts, long_tailed=True)
        self.earlier, self.coef = earlier, coef
        self._known: dict[str, tuple[Floats, list[Floats]]] = {}

    def _scores(self, kind: str) -> tuple[Floats, list[Floats]]:
        """Return the whole scores, and what each first stage adds to them for a unit of βⱼ."""
        if kind not in self._known:
            carried = [s.equation.influences(s.slope, kind) for s in self.earlier]
            pairs = zip(self.earlier, carried, strict=True)
            added = (self.coef[:, s.j, None, None] * part for s, part in pairs)
            self._known[kind] = sum(added, super().corrected_scores(kind)), carried
        return self._known[kind]

    def corrected_scores(self, kind: str) -> Floats:
        return self._scores(kind)[0]

    def _multiples(self, contrasts: Floats, kind: str) -> Iterator[tuple[Floats, Floats]]:
        """Yield each first stage's term in the influences (k, m, c), and its multiplier's own."""
        for stage, carried in zip(self.earlier, self._scores(kind)[1], strict=True):
            multiplier = self.influences(np.eye(self.coef.shape[-1])[[stage.j]], kind)
            if stage.variance is not None:
                of_log_gamma = stage.equation.influences(1 / stage.variance[:, None], kind)
                multiplier += self.coef[:, stage.j, None, None] * of_log_gamma / 2
            yield carried @ self.sensitivity(contrasts), multiplier

    def drift(self, contrasts: Floats, kind: str) -> tuple[Floats, Floats]:
        """Move a contrast by x, and each multiplier by its regression on it: aᵢ gains x dᵢ."""
        a = self.influences(contrasts, kind)
        variance = np.vecdot(a.mT, a.mT)[:, None] + 1e-300
        d: Any = sum(term * (b.mT @ a / variance) for term, b in self._multiples(contrasts, kind))
        return np.vecdot(a.mT, d.mT), np.vecdot(d.mT, d.mT)

    def cov_at_zero(self, contrasts: Floats, kind: str) -> Floats:
        """Return the contrasts' covariance if they are all zero, by the same regression."""
        a, x = self.influences(contrasts, kind), -contrasts @ self.coef[..., None]
        move = a @ np.linalg.pinv(meat(a), hermitian=True) @ x
        return meat(a + sum(term * (b.mT @ move) for term, b in self._multiples(contrasts, kind)))

    def rests_on(self, contrasts: Floats, kind: str) -> Any:
        onward = self.sensitivity(contrasts).mT
        carried = [s.equation.rests_on(onward @ s.slope, kind) for s in self.earlier]
        return np.any([super().rests_on(contrasts, kind), *carried], axis=0)
