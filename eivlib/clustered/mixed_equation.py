"""A mixed model's equation for β, stacked on its equations for the covariance θ.

Under dropout the cross term H = −Σ∂Uᵢ/∂θ does not average to zero, so an error in θ̂ moves β̂. A
cluster's score for β is therefore taken as Uᵢ − Hᵀδᵢ, where δᵢ is what it adds to θ̂. This is
Result 14.3, with θ as the first stage and Hᵀ as the block M_βγ.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eivlib._support import Clusters, Floats
from eivlib.clustered.mixed_model import Rows
from eivlib.clustered.reml import Likelihood, derivatives
from eivlib.clustered.reml_search import covariance_of_theta
from eivlib.inference.equation import RegressionEquation
from eivlib.inference.small_sample import POWERS


def whiten_rows(rows: Rows, at: Likelihood, clusters: Clusters) -> Floats:
    """Return [X, r] times a root of V⁻¹, (k, p + 1, N)."""
    q = at.gamma.shape[-1]
    white, ends = rows.columns[:, q:].copy(), np.append(clusters.starts, clusters.n_rows)
    for members, _, Xy, _ in at.whitened():
        own, sizes = slice(*ends[[members.start, members.stop]]), clusters.sizes[members]
        for a in range(q):
            white[..., own] += rows.columns[:, a, None, own] * Xy[:, a].repeat(sizes, axis=-1)
    return at.standardise.mT @ white


@dataclass(frozen=True, eq=False, kw_only=True)
class MixedEquation(RegressionEquation):
    """In the basis where M₀ = I. ``scale_scores`` (k, m) are the clusters' scores for log σ²."""

    at: Likelihood
    scale_scores: Floats

    @cached_property
    def _stacked_scores(self) -> Floats:
        at, (k, q, _) = self.at, self.at.gamma.shape
        of_theta = np.dstack(
            [derivatives(q) @ p.gradient.reshape(k, q * q, -1) for p in at.pieces()]
        )
        of_theta -= at.cross @ self.scores.mT
        of_theta -= at.through_scale[..., None] * self.scale_scores[:, None]
        return self.scores - (self._cov_theta @ of_theta).mT @ at.cross

    @cached_property
    def _cov_theta(self) -> Floats:
        return covariance_of_theta(self.at)

    def corrected_scores(self, kind: str) -> Floats:
        if not POWERS[kind]:
            return self.scores
        return self._leverage(kind).inflate(self._stacked_scores)

    def _tests(self, contrasts: Floats, joint: bool) -> Floats:
        """Return (k, tests, contrasts in a test, p), with each test's estimates standardised."""
        C = contrasts @ self.basis
        return np.linalg.qr((C[:, None] if joint else C[:, :, None]).mT).Q.mT

    def working_df(self, contrasts: Floats, kind: str, joint: bool) -> Floats:
        """Return the usual df times (1 − f)², where f is the share of the variance due to θ̂.

        That share rests on the few patients who stay. The power is one that simulations support.
        """
        H = self._tests(contrasts, joint) @ self.at.cross.mT[:, None]
        added = np.vecdot(H @ self._cov_theta[:, None], H).mean(axis=-1)
        kept = 1 / (1 + (added[:, 0] if joint else added))
        return np.maximum(super().working_df(contrasts, kind, joint) * kept**2, 1)

    def model_df(self, contrasts: Floats, joint: bool) -> Floats:
        """Return Satterthwaite's 2v²/Var(v̂) for each variance v = cᵀM₀⁻¹c, by the delta method.

        A joint test averages 1/df over all the combinations of its contrasts. lmerTest averages
        over a few of them, which depend on the units.
        """
        C, at = self._tests(contrasts, joint), self.at
        c, of_bread = C.shape[2], at.moments[..., :-1, :-1]
        slopes = C[:, :, None] @ of_bread[:, None] @ C[:, :, None].mT
        slopes -= at.through_scale[:, None, :, None, None] * np.eye(c)
        traces, slopes = np.einsum("ktsaa->kts", slopes), slopes.reshape(*slopes.shape[:3], -1)
        products = traces[..., None] * traces[..., None, :] + 2 * slopes @ slopes.mT
        spread = np.sum(self._cov_theta[:, None] * products, axis=(2, 3)) / (c * (c + 2))
        df = 2 / (spread + at.var_log_scale[:, None])
        return df[:, 0] if joint else df
