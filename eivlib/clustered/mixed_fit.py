"""The results of :func:`lmm`, :func:`mmrm` and :func:`random_intercept`."""

from typing import Any, ClassVar

import numpy as np

from eivlib._input.arrays import check_choice
from eivlib._input.regression import take
from eivlib._support import Floats, Integers, pd
from eivlib.clustered.gee_fit import GEEFit
from eivlib.clustered.marginal_fit import MarginalFit
from eivlib.clustered.mixed_equation import MixedEquation, whiten_rows
from eivlib.clustered.mixed_model import Maximum, MixedModel, Rows
from eivlib.clustered.reml import Likelihood
from eivlib.inference.sandwich_fit import COV_KINDS

STACKED = " They allow for the estimation of the covariance."


class MixedFit(MarginalFit):
    """What a linear mixed model and an MMRM share. ``predict`` gives xᵀβ̂, without any bᵢ."""

    model: MixedModel
    maximum: Maximum
    _cov_words: ClassVar = COV_KINDS | {kind: COV_KINDS[kind] + STACKED for kind in ("kc", "md")}

    @property
    def reml(self) -> bool:
        """Whether the likelihood is the restricted one."""
        return self.model.reml

    @property
    def loglik(self) -> Any:
        """The maximum of the log-likelihood, or of the restricted one if ``reml``."""
        return self._per_data_set(self.maximum.loglik)

    @property
    def on_boundary(self) -> Any:
        """Whether the estimated covariance is singular, as with a correlation of one."""
        return self._per_data_set(self.maximum.on_boundary) == 1

    def residuals(self, kind: str = "marginal") -> Any:
        """Return a residual for each row that was used, in the order of the input.

        ``"marginal"`` is y − xᵀβ̂. ``"conditional"`` also subtracts zᵀb̂ᵢ, so it estimates ε; an
        MMRM has none. ``"whitened"`` residuals are uncorrelated with variance one if the model is
        right. In an MMRM each is the standardised surprise of a visit, given the earlier ones.
        """
        check_choice(kind, "kind", ["marginal", "whitened", "conditional"][: 2 + self.model.noise])
        marginal = self.data.y - self._eta
        if kind == "marginal":
            return self._per_row(marginal)

        def of_chunk(which: Integers) -> Floats:
            if kind == "whitened":
                return whiten_rows(*self._at_maximum(which), self.grouping.clusters)[:, -1]
            effects = self.grouping.clusters.spread(self._effects(which))
            return marginal[which] - np.sum(self.model.Z * effects, axis=1)

        # Adding 0 * marginal keeps the NaN of a missed visit.
        return self._per_row(self.map_fitted(of_chunk).reshape(marginal.shape) + 0 * marginal)

    def equation(self, which: Integers) -> MixedEquation:
        (rows, at), clusters = self._at_maximum(which), self.grouping.clusters
        white = whiten_rows(rows, at.differentiate(), clusters)
        X, r = white[:, :-1], white[:, -1]
        of_scale = clusters.sum(r**2 - rows.is_seen + self.reml * np.sum(X**2, axis=1)) / 2
        sd = self.maximum.sd[which, None, None]
        basis = take(self.data.basis, which) @ at.standardise[:, :-1, :-1] * sd
        scores = clusters.sum(X * r[:, None]).mT
        return MixedEquation(
            X, scores, basis, clusters, skewed=self._is_skewed(which), at=at, scale_scores=of_scale
        )

    def _at_maximum(self, which: Integers) -> tuple[Rows, Likelihood]:
        return self.model.at_maximum(which, self.maximum.gamma[which])

    def _effects(self, which: Integers) -> Floats:
        """Return b̂ᵢ = GZᵢᵀVᵢ⁻¹rᵢ for the model's own Z, (k, q, m)."""
        at = self._at_maximum(which)[1]
        u = np.dstack([piece.ZXr[:, :, -1] for piece in at.pieces()])
        return at.axes * at.variances[:, None] @ u * self.maximum.sd[which, None, None]

    @property
    def _covariance(self) -> Any:
        basis, variance = self.model.basis, self.maximum.sd[:, None, None] ** 2
        cov = self._per_data_set(basis @ self.maximum.gamma @ basis.T * variance)
        return pd.DataFrame(cov, self.model.names, self.model.names) if self.labelled else cov

    def _title(self) -> str:
        name = "Linear mixed model" if self.model.noise else "MMRM"
        formula = "" if self.design is None else f" for {self.design.formula}"
        return f"{name}{formula}, by {'REML' if self.reml else 'maximum likelihood'}"

    def _notes(self) -> list[str]:
        return [*self._covariance_notes(), *MarginalFit._notes(self)]

    def _covariance_notes(self) -> list[str]:
        if self.data.shape:
            return [f"{np.sum(self.on_boundary)} estimated covariances are on the boundary."]
        cov, names = np.asarray(self._covariance), self.model.names
        sd = np.sqrt(np.diag(cov))
        listed = ", ".join(f"{name} {value:.5g}" for name, value in zip(names, sd, strict=True))
        notes = [f"SD at each visit: {listed}."]
        if self.model.noise:
            notes = [f"SD of the random effects: {listed}. Residual SD {self.maximum.sd[0]:.5g}."]
        pairs = (cov / (np.outer(sd, sd) + 1e-300))[np.triu_indices(len(sd), 1)]
        if len(pairs) == 1 and sd.all():
            notes.append(f"Their correlation is {pairs[0]:.3f}.")
        elif len(pairs) and sd.all():
            notes.append(f"Their correlations run from {pairs.min():.3f} to {pairs.max():.3f}.")
        if self.on_boundary:
            notes.append("The estimate is on the boundary: this covariance matrix is singular.")
        return [" ".join([*notes, f"Log-likelihood {self.loglik:.4f}."])]


class LMMFit(MixedFit):
    """The result of :func:`lmm`."""

    @property
    def cov_random(self) -> Any:
        """G, the covariance of the random effects, shape (..., q, q)."""
        return self._covariance

    @property
    def var_within(self) -> Any:
        """σ², the variance of the residuals."""
        return self._per_data_set(self.maximum.sd**2)

    @property
    def random_effects(self) -> Any:
        """Each cluster's predicted b̂ᵢ (its BLUP), in order of appearance, shape (..., m, q)."""
        sorted_effects = self.model.basis @ self.map_fitted(self._effects)
        effects = sorted_effects.mT[..., self.grouping.position, :]
        if not self.labelled:
            return effects
        return pd.DataFrame(effects, self.grouping.labels, self.model.names)


class MMRMFit(MixedFit):
    """The result of :func:`mmrm`."""

    @property
    def cov_within(self) -> Any:
        """Σ, the covariance of one patient's outcomes, shape (..., visits, visits)."""
        return self._covariance


class RandomInterceptFit(LMMFit, GEEFit):
    """The result of :func:`random_intercept`: the GEE whose ρ and φ maximise the likelihood.

    ``scale`` is the sum of the two variances, and ``corr_params`` the intraclass correlation.
    """

    @property
    def var_between(self) -> Any:
        """The variance of the intercepts bᵢ."""
        return np.asarray(self.cov_random)[..., 0, 0][()]
