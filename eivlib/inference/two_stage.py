"""A regression whose equation U(β, γ) holds an estimate γ̂ from an earlier equation.

Stacking the two gives a block-triangular bread. Eliminating γ leaves β's own bread, with the score
Uᵢ + (∂U/∂γᵀ)aᵢ, where aᵢ is cluster i's influence on γ̂. So the sandwich is that of the whole stack,
and each stage keeps its own leverages.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from eivlib._support.types import Floats
from eivlib.inference.equation import EstimatingEquation, RegressionEquation


class TwoStageEquation(EstimatingEquation):
    """Each first stage describes the error in one covariate j, so ∂U/∂γᵀ is a multiple of βⱼ.

    ``earlier[j]`` is that stage, and ∂U/∂γᵀ over βⱼ, (k, p, its terms). ``coef`` is β̂, (k, p).
    """

    # The working model knows how few the clusters are, but not how few carry a first stage.
    long_tailed = True

    def __init__(
        self,
        last: RegressionEquation,
        earlier: Mapping[int, tuple[RegressionEquation, Floats]],
        coef: Floats,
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
            carried = {j: first.influences(by, kind) for j, (first, by) in self.earlier.items()}
            added = (self.coef[:, j, None, None] * part for j, part in carried.items())
            self._known[kind] = sum(added, self.last.corrected_scores(kind)), carried
        return self._known[kind]

    def corrected_scores(self, kind: str) -> Floats:
        return self._scores(kind)[0]

    def drift(self, contrasts: Floats, kind: str) -> tuple[Floats, Floats]:
        """Move a contrast by x, and each βⱼ by its regression on it: aᵢ becomes aᵢ + x dᵢ."""
        (scores, carried), onward = self._scores(kind), self.sensitivity(contrasts)
        a, noisy = onward.mT @ scores.mT, np.eye(self.coef.shape[-1])[list(carried)]
        follows = a @ self.influences(noisy, kind) / (np.vecdot(a, a)[..., None] + 1e-300)
        d = sum((onward * follows[:, None, :, i]).mT @ s.mT for i, s in enumerate(carried.values()))
        return np.vecdot(a, d), np.vecdot(d, d)

    def rests_on(self, contrasts: Floats, kind: str) -> Any:
        onward = self.sensitivity(contrasts).mT
        carried = [first.rests_on(onward @ by, kind) for first, by in self.earlier.values()]
        return np.any([self.last.rests_on(contrasts, kind), *carried], axis=0)

    def directions(self, contrasts: Floats) -> Floats:
        return self.last.directions(contrasts)

    def working_df(self, contrasts: Floats, kind: str, joint: bool) -> Floats:
        return self.last.working_df(contrasts, kind, joint)
