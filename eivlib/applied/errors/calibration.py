"""The two ways to estimate E(ξ | readings, z), each for k data sets with q noisy covariates.

Each has the calibrated values as its ``solution`` (k, q, N), and the covariance of the remainder
ξ − E(ξ | readings, z). Given ``pull`` = −∂U/∂η (k, p, N), it says what it adds to the outcome's
equation: a term for each row, and its first stages.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from eivlib._input.regression import take
from eivlib._support import FitError, Floats, Integers
from eivlib.applied.errors.replicates import Replicates
from eivlib.applied.errors.stated_errors import Placed
from eivlib.applied.errors.substudy import DesignError, Faults, Substudy, other_columns, residuals
from eivlib.clustered.checks import Checked
from eivlib.inference.equation import RegressionEquation
from eivlib.inference.two_stage import FirstStage

# With a calibration slope fewer standard errors than this from zero, no bounded interval is valid.
LEAST_T = 2
# A curve matters if it leaves the line by this many SDs of the calibrated values.
CURVATURE = 0.05
ON_OUTCOME = (
    "Whether a row has a second reading depends on its outcome, which biases the calibration. Keep "
    "the same share of them at each outcome, or weight them as in Chapter 15."
)


class AgainstReference(Substudy):
    """Least squares of the reference x′ on all the model's columns, in the substudy: (15.8)."""

    def __init__(self, checked: Checked, placed: Placed, which: Integers) -> None:
        self.data, self.problem, self.noisy = checked.data, checked.problem.take(which), [*placed]
        self.basis, self.clusters = take(checked.data.basis, which), checked.problem.clusters
        self.X = np.broadcast_to(self.problem.design, (len(which), *self.data.design.shape[1:]))
        reference = np.hstack([take(s.rows, which) + 0 * self.X[:, :1] for s in placed.values()])
        self.seen = np.isfinite(reference)
        reference = np.where(self.seen, reference, 0)
        # Σ sXᵀ(x′ − Xγ) = 0, where ``seen`` is s.
        self.rows = self.X[:, None] * self.seen[:, :, None]
        self.inverse = np.linalg.pinv(self.rows @ self.rows.mT, hermitian=True, rtol=1e-10)
        self.gamma = (self.inverse @ (self.rows @ reference[..., None]))[..., 0]
        self.solution = self.gamma @ self.X
        self.e = self.seen * (reference - self.solution)

    def faults(self) -> Faults:
        X, p = self.X, len(self.data.terms)
        main = self.problem.root_precision * np.ones_like(X[:, 0])  # 1 where there is an outcome
        for a, j in enumerate(self.noisy):
            name, seen, e, rows = self.data.terms[j], self.seen[:, a], self.e[:, a], self.rows[:, a]
            why = (
                f"The {seen[0].sum()} rows with a reference for {name} cannot fit a calibration on "
                f"all {p} terms. Use fewer terms, or a substudy that covers every group."
            )
            rank = np.linalg.matrix_rank(self.inverse[:, a], hermitian=True)
            yield (rank < p) | (seen.sum(axis=-1) <= p), FitError(why)

            own = self.basis[:, [j]]
            influences = self.clusters.sum(own @ self.inverse[:, a] @ rows * e[:, None])[:, 0]
            t = np.abs(np.vecdot(own[:, 0], self.gamma[:, a]))
            t /= np.linalg.norm(influences, axis=-1) + 1e-300
            why = (
                f"The calibration slope of {name} is only {t[0]:.1f} standard errors from zero, so "
                f"the correction could be of any size. It needs more than {seen[0].sum()} rows."
            )
            yield t <= LEAST_T, FitError(why)

            y, given = self.problem.y * main, X * main[:, None]
            yield self.is_selected(seen * main, y, given), DesignError(ON_OUTCOME)

            x, z = own @ X, other_columns(own, X)
            why = (
                f"{name} varies more, or less, in the rows without an outcome, so they have "
                "another calibration. Calibrate in a sample of the same population."
            )
            if not main.all():
                spread = residuals(x, np.hstack([z, 1 - main[:, None]]))[:, 0]
                yield self.is_selected(1 - main, spread, z), DesignError(why)

            why = (
                f"The rows with a reference have unusual values of {name}, and its calibration is "
                "curved. Take references at all levels, or fit the curve with m_estimate."
            )
            bend = residuals(seen[:, None] * x**2, rows)[:, 0]
            matters = CURVATURE * np.abs(bend).sum(axis=-1) * self.solution[:, a].std(axis=-1)
            is_curved = self.is_far(bend * e, matters)
            yield is_curved & (is_curved.any() and self.is_unusual(a)), DesignError(why)

    def is_unusual(self, a: int) -> Any:
        """Say whether substudy a was chosen by the reading, so that the line is extrapolated."""
        own = self.basis[:, [self.noisy[a]]]
        x, z = (own @ self.X)[:, 0], other_columns(own, self.X)
        return self.is_selected(self.seen[:, a], x, z)

    def added(self, pull: Floats, slopes: Floats) -> tuple[Any, list[FirstStage]]:
        scores, stages = self.clusters.sum(self.rows * self.e[:, :, None]).mT, []
        for a, j in enumerate(self.noisy):
            basis = np.eye(len(self.data.terms))[None]
            equation = RegressionEquation(self.rows[:, a], scores[:, a], basis, self.clusters)
            stages.append(FirstStage(j, equation, -pull @ self.X.mT))
        return np.zeros_like(pull), stages

    def remainder(self, slope: Floats, r: Floats, slopes: Floats) -> Floats:
        """The reference's residual holds the remainder, so its variance is an upper bound.

        The outcome's residual holds β times the remainder too, and their product measures it.
        """
        bound = np.vecdot(self.e, self.e) / self.seen.sum(axis=-1)
        shown = np.vecdot(self.e, (slope * r)[:, None])
        with np.errstate(divide="ignore", invalid="ignore"):  # 0/0 if the substudy is external
            shown /= slopes * np.vecdot(self.seen, slope[:, None] ** 2)
        return np.fmin(shown, bound).clip(0)[..., None] * np.eye(len(self.noisy))

    def notes(self) -> Iterator[str]:
        for a, j in enumerate(self.noisy):
            seen, factor = self.seen[0, a], self.basis[0, j] @ self.gamma[0, a]
            yield (
                f"{self.data.terms[j]}: attenuation factor {factor:.3f} given the other terms, "
                f"from {seen.sum()} rows with a reference."
            )
            if external := np.sum(self.problem.root_precision == 0):
                yield f"{external} rows have no outcome, and serve only the calibration."
            if self.is_unusual(a)[0]:
                yield "Their readings are not typical, so the calibration is extrapolated."


class FromReplicates(Replicates):
    """Each row's mean is shrunk towards its prediction μ from the exact columns.

    With u = mean − μ, and Ω the covariance of the mean's error, ξ̂ = μ + Λu for Λ = Σξ(Σξ + Ω)⁻¹.
    Σξ is the mean of uuᵀ − Ω. Here the axes are (k, N, q, q).
    """

    def __init__(self, checked: Checked, placed: Placed, which: Integers) -> None:
        super().__init__(checked.data, placed, which)
        self.omega = np.moveaxis(self.error, -1, 1)
        self.u = residuals(self.mean, self.z).mT[..., None]
        self.each = self.u * self.u.mT - self.omega
        self.latent = self.each.mean(axis=1, keepdims=True)
        inverse = np.linalg.inv(self.latent + self.omega)
        self.keep, self.t = self.latent @ inverse, (inverse @ self.u)[..., 0]
        self.solution = self.mean - (self.omega @ self.t[..., None])[..., 0].mT

    def faults(self) -> Faults:
        yield from super().faults()
        why = "The errors leave the true values no variance. Take more readings, or drop a term."
        yield np.linalg.eigvalsh(self.latent)[:, 0, 0] <= 0, FitError(why)
        chosen = self.count.max(axis=(1, 2)) > 1
        yield self.is_selected(chosen, self.y, self.z), DesignError(ON_OUTCOME)

    def added(self, pull: Floats, slopes: Floats) -> tuple[Any, list[FirstStage]]:
        """dξ̂ = Λ d(mean) + (I − Λ)(dμ + dΣξ t) − Λ dΩ t, where t = (Σξ + Ω)⁻¹u."""
        lost = np.eye(len(self.noisy)) - self.keep
        by_mean = np.einsum("kpn,kj,knja->kpan", pull, slopes, self.keep)
        by_mu = np.einsum("kpn,kj,knja->kpan", pull, slopes, lost)
        by_mu = by_mu @ self.z.mT[:, None] @ self.z[:, None]
        by_latent = np.einsum("kpn,knja,knb->kpjab", pull, lost, self.t)
        by_omega = np.einsum("kpn,knja,knb,kabn->kpjab", pull, self.keep, self.t, self.share)
        spread = (self.each - self.latent) / pull.shape[-1]
        scores = self.shift_scores(-by_mean - by_mu) - np.einsum("kpan,knab->kpn", by_mu, self.u)
        scores -= np.einsum("kpjab,kj,knab->kpn", by_latent, slopes, spread)
        slope = by_omega + by_latent * self.share.mean(axis=-1)[:, None, None]
        return scores, list(self.stages(slope))

    def remainder(self, slope: Floats, r: Floats, slopes: Floats) -> Floats:
        return np.mean(self.keep @ self.omega, axis=1)
