"""A regression whose equation U(β, γ) holds an estimate γ̂ from an earlier equation.

Stacking the two gives a block-triangular bread. Eliminating γ leaves β's own bread, with the score
Uᵢ + (∂U/∂γᵀ)aᵢ of equation (14.7), where aᵢ is cluster i's influence on γ̂. So the sandwich is that
of the whole stack, and each stage keeps its own leverages.

A first stage describes the error in one covariate j, so its term is a multiple of βⱼ. A test should
use the βⱼ that its hypothesis implies, and not the estimate. That is Fieller's method.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from eivlib._support.types import Floats
from eivlib.inference.equation import EstimatingEquation, RegressionEquation
from eivlib.inference.sandwich import meat


class FirstStage(NamedTuple):
    """``slope`` is ∂U/∂γᵀ over βⱼ, (k, p, terms of γ).

    If it ``is_variance``, γ is a multiple of its estimate. Its term then has the multiplier βⱼ√γ,
    which is nearly the same as testing the variance on a log scale.
    """

    equation: RegressionEquation
    slope: Floats
    is_variance: bool = False


class TwoStageEquation(EstimatingEquation):
    """``earlier`` is keyed by j, and ``coef`` is β̂, (k, p)."""

    # The working model knows how few the clusters are, but not how few carry a first stage.
    long_tailed = True

    def __init__(
        self, last: RegressionEquation, earlier: Mapping[int, FirstStage], coef: Floats
    ) -> None:
        self.last, self.earlier, self.coef = last, earlier, coef
        self.scores, self.basis = last.scores, last.basis
        self._known: dict[str, tuple[Floats, dict[int, Floats]]] = {}

    @property
    def bread(self) -> Floats:
        return self.last.bread

    @property
    def blocks(self) -> Floats:
        return self.last.blocks

    def _scores(self, kind: str) -> tuple[Floats, dict[int, Floats]]:
        """Return the whole scores, and what each first stage adds to them for a unit of βⱼ."""
        if kind not in self._known:
            carried = {j: s.equation.influences(s.slope, kind) for j, s in self.earlier.items()}
            added = (self.coef[:, j, None, None] * part for j, part in carried.items())
            self._known[kind] = sum(added, self.last.corrected_scores(kind)), carried
        return self._known[kind]

    def corrected_scores(self, kind: str) -> Floats:
        return self._scores(kind)[0]

    def _multiples(self, contrasts: Floats, kind: str) -> Iterator[tuple[Floats, Floats]]:
        """Yield each first stage's term in the influences (k, m, c), and its multiplier's own."""
        for j, carried in self._scores(kind)[1].items():
            multiplier = self.influences(np.eye(self.coef.shape[-1])[[j]], kind)
            if self.earlier[j].is_variance:
                of_gamma = self.earlier[j].equation.influences(np.ones((1, 1)), kind)
                multiplier += self.coef[:, j, None, None] * of_gamma / 2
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
        carried = [s.equation.rests_on(onward @ s.slope, kind) for s in self.earlier.values()]
        return np.any([self.last.rests_on(contrasts, kind), *carried], axis=0)

    def directions(self, contrasts: Floats) -> Floats:
        return self.last.directions(contrasts)

    def working_df(self, contrasts: Floats, kind: str, joint: bool) -> Floats:
        return self.last.working_df(contrasts, kind, joint)
