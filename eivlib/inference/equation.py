"""An estimating equation at its root: from its scores and bread to standard errors and df.

A contrast Cβ̂ moves by dᵢ = CM₀⁻¹Uᵢ with cluster i (equation (9.2)), and its covariance is Σdᵢdᵢᵀ:
the sandwich of sandwich.py, with the scores inflated as in small_sample.py.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from eivlib._support import Clusters, Floats
from eivlib.inference.combinations import Combinations
from eivlib.inference.leverage import Leverages
from eivlib.inference.sandwich import meat, sandwich
from eivlib.inference.skewness import shrunken_skewness
from eivlib.inference.small_sample import LEVERAGE_ONE, POWERS, empirical_df


class EstimatingEquation(ABC):
    """An estimating equation at its root, for k data sets, in a well-conditioned basis.

    ``scores`` is (k, m, p), and ``bread`` (k, p, p) the sum of the clusters' ``blocks`` Bᵢ.
    ``basis`` and ``units``, (k, p, p), take coefficients to the user's terms, and scores to the
    user's equations. If ``long_tailed``, a few clusters may dominate the scores, so the degrees of
    freedom are at most those that the scores show. The limits allow for skewness in the data sets
    that are ``skewed``.

    Below, ``contrasts`` (c, p) are in the user's terms, and ``kind`` names one of the corrections
    in ``POWERS``.
    """

    scores: Floats
    basis: Floats
    # A subclass may make any of these three a property.
    bread: Any
    blocks: Any
    units: Any
    long_tailed: bool
    skewed: Any
    residual_df: Any = np.inf

    @abstractmethod
    def corrected_scores(self, kind: str) -> Floats:
        """Return the scores that go into the meat, (k, m, p)."""

    @abstractmethod
    def rests_on(self, contrasts: Floats, kind: str) -> Any:
        """Mark (k, m, c) where a contrast cannot be estimated without that cluster."""

    def df(self, contrasts: Floats, kind: str, *, joint: bool) -> Any:
        """Return the df of the contrasts' ``joint`` covariance (k,), or each one's own (k, c).

        :meth:`infer` may lower the second, once it has the influences.
        """
        if kind == "model":
            return self.model_df(contrasts, joint)
        if kind == "sandwich":
            return np.full(len(self.scores) if joint else (len(self.scores), 1), np.inf)
        df = self.working_df(contrasts, kind, joint)
        if joint and self.long_tailed:
            return np.fmin(df, empirical_df(self.influences(contrasts, kind)))
        return df

    def model_df(self, contrasts: Floats, joint: bool) -> Any:
        """Return the degrees of freedom of the model-based covariance, shaped as in :meth:`df`."""
        df = np.broadcast_to(self.residual_df, len(self.scores))
        return df if joint else df[:, None]

    @abstractmethod
    def working_df(self, contrasts: Floats, kind: str, joint: bool) -> Any:
        """Return the degrees of freedom that the leverages give, shaped as in :meth:`df`."""

    def drift(self, contrasts: Floats, kind: str) -> tuple[Any, Any]:
        """Return ``tilt`` and ``bend``, which are zero unless a variance depends on the value."""
        return 0.0, 0.0

    @cached_property
    def inverse_bread(self) -> Floats:
        return np.linalg.inv(self.bread)

    def sensitivity(self, contrasts: Floats) -> Floats:
        """Return M₀⁻ᵀCᵀ, (k, p, c): how far a unit of score moves each contrast."""
        return (contrasts @ self.basis @ self.inverse_bread).mT

    def directions(self, contrasts: Floats) -> Floats:
        """Return :meth:`sensitivity` in a basis where lengths and angles mean something."""
        return self.sensitivity(contrasts)

    def influences(self, contrasts: Floats, kind: str) -> Floats:
        """Return CM₀⁻¹Uᵢ, (k, m, c): what each cluster adds to each contrast."""
        return self.corrected_scores(kind) @ self.sensitivity(contrasts)

    def infer(self, contrasts: Floats, kind: str, direct: Floats | None) -> Combinations:
        """Return the contrasts' covariance, df and so on, about an estimate of zero.

        ``direct`` (m, c) is what each cluster adds to a contrast other than through β̂.
        """
        (k, m, _), in_basis = self.scores.shape, contrasts @ self.basis
        df = self.df(contrasts, kind, joint=False) * np.ones((k, len(contrasts)))
        if kind == "model":  # M₀⁻¹, which is right only if the working covariance is
            cov = in_basis @ self.sensitivity(contrasts)
            return Combinations(0.0, cov if direct is None else cov + meat(direct), df)

        scores = self.corrected_scores(kind)
        cov = in_basis @ sandwich(self.bread, meat(scores)) @ in_basis.mT  # equation (12.2)
        influences: Any = (self.sensitivity(contrasts).mT @ scores.mT).mT  # quick to sum over i
        if direct is not None:
            influences += direct * (1 - 1 / m) ** POWERS[kind]  # in a mean, each leverage is 1/m
            cov[:] = meat(influences)
        drift, skew, lone = (0.0, 0.0), np.zeros_like(df), np.full(df.shape, -1)
        if kind != "sandwich":
            drift, skewed = self.drift(contrasts, kind), np.broadcast_to(self.skewed, k)
            skew[skewed] = shrunken_skewness(influences[skewed].mT, df[skewed])
            if self.long_tailed:
                df = np.fmin(df, empirical_df(influences.mT[..., None]))
        if (rests := self.rests_on(contrasts, kind)).any():
            unknown = rests.any(axis=1)
            cov[unknown] = cov.mT[unknown] = df[unknown] = np.nan
            lone[unknown] = rests.argmax(axis=1)[unknown]
        return Combinations(0.0, cov, df, *drift, skew=skew, lone=lone)


@dataclass(frozen=True, eq=False)
class RegressionEquation(EstimatingEquation):
    """The equation of a regression, whose working model says what its leverages are.

    Attributes
    ----------
    design
        (k, p, N), whitened, so that a cluster's Bᵢ is the cross product of its rows.
    bread_correction
        (k, p, p), subtracted from ΣBᵢ to give the bread.
    residual_df
        The degrees of freedom of the model-based covariance, (k,).
    """

    design: Floats
    scores: Floats
    basis: Floats
    clusters: Clusters
    bread_correction: Any = 0.0
    long_tailed: bool = False
    skewed: Any = False
    residual_df: Any = np.inf
    _leverages: dict[str, Leverages] = field(default_factory=dict, init=False)

    @cached_property
    def information(self) -> Floats:
        """ΣBᵢ, in one product over all the rows."""
        return self.design @ self.design.mT

    @property
    def bread(self) -> Floats:
        return self.information - self.bread_correction

    @property
    def blocks(self) -> Floats:
        return self.clusters.cross_products(self.design)

    @property
    def units(self) -> Floats:
        return np.linalg.inv(self.basis).mT

    @cached_property
    def _root(self) -> Floats:
        return np.linalg.cholesky(self.information)

    @cached_property
    def _unroot(self) -> Floats:
        return np.linalg.inv(self._root)

    def _leverage(self, kind: str) -> Leverages:
        if kind not in self._leverages:
            rows = self.design.mT @ self._unroot.mT
            self._leverages[kind] = Leverages(rows, self.clusters, POWERS[kind])
        return self._leverages[kind]

    @property
    def leverage_traces(self) -> Floats:
        """tr(Fᵢ), (k, m)."""
        design = self._unroot @ self.design
        return self.clusters.sum(np.einsum("kpn,kpn->kn", design, design))

    def directions(self, contrasts: Floats) -> Floats:
        return self._root.mT @ self.sensitivity(contrasts)

    def corrected_scores(self, kind: str) -> Floats:
        if not POWERS[kind]:
            return self.scores
        return self._leverage(kind).inflate(self.scores @ self._unroot.mT) @ self._root.mT

    def rests_on(self, contrasts: Floats, kind: str) -> Any:
        if kind not in self._leverages and self.leverage_traces.max() < LEVERAGE_ONE:
            return np.zeros((*self.scores.shape[:2], contrasts.shape[-2]), dtype=bool)
        return self._leverage(kind).rests_on(self.directions(contrasts))

    def working_df(self, contrasts: Floats, kind: str, joint: bool) -> Floats:
        return self._leverage(kind).df(self.directions(contrasts), joint)
