"""A mixed model's data, put into units of their own, and the maximum of their likelihood."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from eivlib._input.regression import Regression, take
from eivlib._support import Floats, Integers, fit_batch
from eivlib.clustered.reml import Likelihood, Rotated, eigh, rotate
from eivlib.clustered.reml_search import maximise


class Rows(NamedTuple):
    """Some data sets, with y replaced by its least-squares residual over that residual's ``sd``."""

    columns: Floats
    rotated: Rotated
    is_seen: Any
    least_squares: Floats
    sd: Floats


class Maximum(NamedTuple):
    """For each data set: β of the orthonormal design, and V = ``sd``² (ZΓZᵀ + I)."""

    beta: Floats
    gamma: Floats
    sd: Floats
    loglik: Floats
    on_boundary: Floats


@dataclass(frozen=True, eq=False)
class MixedModel:
    """The sorted rows, in which an outcome of NaN is a missed visit.

    Attributes
    ----------
    Z, basis, names
        Z is (q, N), with columns of size about one, so that Γ = I is a start in any units.
        ``basis`` takes their effects to those of the user's columns, which have these ``names``.
    noise
        Whether there is a residual ε. The MMRM has none.
    """

    data: Regression
    Z: Floats
    basis: Floats
    names: list[str]
    noise: bool
    reml: bool

    def rows(self, which: Integers) -> Rows:
        y, q = take(self.data.y, which), len(self.Z)
        is_seen = np.broadcast_to(~np.isnan(y), (len(which), y.shape[1]))
        columns = np.empty((len(which), q + len(self.data.terms) + 1, y.shape[1]))
        columns[:, :q], columns[:, q:-1] = self.Z, take(self.data.design, which)
        columns[:, -1] = y
        np.copyto(columns, 0, where=~is_seen[:, None])
        X, r, nobs = columns[:, q:-1], columns[:, -1:], is_seen.sum(axis=1)
        values, vectors = eigh(X @ X.mT)
        inverse = vectors / np.where(values > 1e-12, values, np.nan)[:, None] @ vectors.mT
        least_squares = r @ X.mT @ inverse
        r -= least_squares @ X
        sd = np.sqrt(np.vecdot(r, r)[:, 0] / nobs)
        sd[sd < 1e-14 * np.abs(least_squares).max(axis=(1, 2)) / np.sqrt(nobs)] = np.nan
        r /= sd[:, None, None]
        rotated = rotate(columns, q, self.data.grouping.clusters, nobs)
        return Rows(columns, rotated, is_seen, least_squares[:, 0], sd)

    def maximise(self) -> Maximum:
        """Fit every data set. One that has no maximum is left as NaN."""
        k, p, q = len(self.data.usable), len(self.data.terms), len(self.Z)
        found = Maximum(*(np.full((k, *shape), np.nan) for shape in [[p], [q, q], [], [], []]))
        usable = np.broadcast_to(np.isfinite(self.data.basis).all(axis=(1, 2)), k)
        with np.errstate(all="ignore"):
            fit_batch(self._maximise_some, usable, self.Z.size // 2, *found)
        return found

    def at_maximum(self, which: Integers, gamma: Floats | None = None) -> tuple[Rows, Likelihood]:
        """Return the rows and ℓ at its maximum ``gamma``, which is sought if it is not given."""
        return self._evaluate(which, gamma) if self.data.shape else self._only_maximum

    @cached_property
    def _only_maximum(self) -> tuple[Rows, Likelihood]:
        return self._evaluate(np.zeros(1, dtype=np.intp), None)

    def _evaluate(self, which: Integers, gamma: Floats | None) -> tuple[Rows, Likelihood]:
        rows = self.rows(which)
        gamma = maximise(rows.rotated, self.noise, self.reml) if gamma is None else gamma
        return rows, Likelihood(rows.rotated, gamma, self.noise, self.reml)

    def _maximise_some(self, which: Integers) -> Maximum:
        rows, at = self.at_maximum(which)
        # Back to the user's units. The restricted likelihood is by convention that of X itself.
        loglik = at.value - (rows.rotated.nobs - self.reml * at.beta.shape[1]) * np.log(rows.sd)
        loglik += self.reml * np.linalg.slogdet(take(self.data.basis, which))[1]
        return Maximum(
            rows.least_squares + at.beta * rows.sd[:, None],
            at.axes * at.variances[:, None] @ at.axes.mT,
            rows.sd * np.sqrt(at.scale),
            np.where(np.isnan(at.gamma[:, 0, 0]), np.nan, loglik),
            at.variances[:, -1] == 0,
        )
