"""The corrected score Uᵢ = Xᵢᵀeᵢ + nᵢΣδβ (equation (13.3)), whose bread is XᵀX − NΣδ.

Each row may have its own Σδ. With replicates it is estimated in a first stage (replicates.py).
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np

from eivlib._input.regression import Regression, take
from eivlib._support import FitError, Floats, Integers, warn
from eivlib.applied.errors.replicates import Replicates
from eivlib.applied.errors.stated_errors import Placed, gather, read_arrays, read_table
from eivlib.applied.errors.substudy import Faults, solve_or_refuse
from eivlib.clustered.checks import Checked
from eivlib.clustered.families import LINEAR
from eivlib.clustered.regression_fit import RegressionFit
from eivlib.inference.equation import EstimatingEquation, RegressionEquation
from eivlib.inference.two_stage import TwoStageEquation

# A correction counts as leaving nothing when less than this share of a variance survives it.
NOTHING_LEFT = 1e-8
TOO_MUCH_ERROR = (
    "The outcome follows the readings more closely than errors of this size allow: the corrected "
    "residual variance is negative. The stated error may be too large, and the fit overcorrected."
)


class CorrectedScore:
    """The corrected equation of k data sets, in the basis where XᵀX is the identity.

    ``error`` (k, q, q, N) is each row's Σδ for the q noisy columns, of which the replicated come
    first. ``rows`` (k, q, p) takes a vector of coefficients to those columns' own.
    ``solution`` is β̂, and then the residual variance.
    """

    def __init__(self, data: Regression, placed: Placed, which: Integers) -> None:
        self.y, self.X, self.basis = (take(a, which) for a in (data.y, data.design, data.basis))
        self.data, self.noisy, self.rows = data, list(placed), self.basis[:, list(placed)]
        self.error = np.zeros((len(which), len(placed), len(placed), self.y.shape[-1]))
        for a, given in enumerate(placed.values()):
            self.error[:, a, a] = take(given.rows, which)[:, 0]
        self.q = q = sum(given.argument == "replicates" for given in placed.values())
        if q:
            self.replicates = Replicates(data, placed, which)
            self.error[:, :q, :q] = self.replicates.error
            self.X = self.X - self.rows[:, :q].mT @ self.replicates.offset
        self.correction = self.rows.mT @ self.error.sum(axis=-1) @ self.rows

        bread = self.X @ self.X.mT - self.correction
        self.is_left = np.linalg.eigvalsh(bread)[:, 0] > NOTHING_LEFT
        bread[~self.is_left] = np.eye(len(data.terms))
        self.beta = np.linalg.solve(bread, self.X @ self.y[..., None])
        self.e = self.y[:, None] - self.beta.mT @ self.X
        squares = self.e @ self.e.mT - self.beta.mT @ self.correction @ self.beta
        self.solution = np.hstack([self.beta, squares / self.y.shape[-1]])[..., 0]

    def equation(self) -> EstimatingEquation:
        slopes, clusters, q = (self.rows @ self.beta)[..., 0], self.data.grouping.clusters, self.q
        # Equation (13.3) for each row: xe + Σδβ.
        U = self.X * self.e + self.rows.mT @ np.einsum("kabn,kb->kan", self.error, slopes)
        if q:
            own = self.rows[:, :q].mT
            pull = own[..., None] * self.e[:, None] - self.X[:, :, None] * slopes[:, None, :q, None]
            U += self.replicates.shift_scores(pull)
        X = np.broadcast_to(self.X, U.shape)
        last = RegressionEquation(X, clusters.sum(U).mT, self.basis, clusters, self.correction)
        if not q:
            return last
        slope = np.einsum("kpa,kabn,jb->kpjab", own, self.replicates.share, np.eye(q))
        coef = (self.basis @ self.beta)[..., 0]
        return TwoStageEquation(last, list(self.replicates.stages(slope)), coef)

    def variances(self) -> Any:
        """List each noisy term with three variances: its error's, its own, and that given z."""
        n, columns = self.y.shape[-1], np.linalg.inv(self.basis).mT[:, self.noisy] @ self.X
        names = [self.data.terms[j] for j in self.noisy]
        error, total = np.einsum("kaan->ak", self.error) / n, columns.var(axis=-1).T
        return zip(names, error, total, 1 / (n * np.vecdot(self.rows, self.rows).T), strict=True)

    def faults(self) -> Faults:
        if self.q:
            yield from self.replicates.faults()
        for name, error, total, unexplained in self.variances():
            why = (
                f"The correction leaves no variance in {name}. Its error variance is {error[0]:.4g}"
                f", and the variance of the readings is {total[0]:.4g}, or {unexplained[0]:.4g} "
                "given the other terms. Check the error's units and population, or remove a term."
            )
            yield error >= (1 - NOTHING_LEFT) * np.minimum(total, unexplained), FitError(why)
        why = "The correction leaves no variance in a combination of the terms. Check their errors."
        yield ~self.is_left, FitError(why)


class CorrectedFit(RegressionFit):
    """The result of :func:`corrected_ols` and :func:`corrected_ols_arrays`.

    Attributes
    ----------
    var_residual
        The outcome's variance about the regression on the true covariates, (eᵀe − NβᵀΣδβ)/N.
        A negative value suggests that the stated error is too large.
    noisy
        The positions of the covariates that have error.
    stated
        What was said of each of those covariates.
    """

    cov_kinds: ClassVar = ("kc", "md", "sandwich")
    family: ClassVar = "gaussian"
    link: ClassVar = "identity"
    var_residual: Any
    noisy: list[int]
    stated: list[Any]

    @property
    def shares(self) -> Floats:
        """Each sorted cluster's part of what XᵀX's diagonal loses: (fitted data sets, noisy, m)."""
        error = self._score(np.flatnonzero(self.converged)).error
        return self.grouping.clusters.sum(np.einsum("kaan->kan", error))

    def _score(self, which: Integers) -> CorrectedScore:
        return CorrectedScore(self.data, dict(zip(self.noisy, self.stated, strict=True)), which)

    def equation(self, which: Integers) -> EstimatingEquation:
        return self._score(which).equation()

    @property
    def _has_first_stage(self) -> bool:
        return self.stated[0].argument == "replicates"

    def _title(self) -> str:
        return "Corrected least squares" + (f" for {self.design.formula}" if self.design else "")

    def _notes(self) -> list[str]:
        if self.data.shape:
            return super()._notes()
        score = self._score(np.arange(1))
        notes = list(score.replicates.notes()) if score.q else []
        for (name, *variances), given in zip(score.variances(), self.stated, strict=True):
            error, total, unexplained = np.ravel(variances)
            exact = f" The stated {given.argument} is taken as exact."
            notes.append(
                f"{name}: error variance {error:.4g}, reliability {1 - error / total:.3f} "
                f"({1 - error / unexplained:.3f} given the other terms)."
                + exact
                * (given.value.ndim == 0)
            )
        return [*notes, *super()._notes(), *[TOO_MUCH_ERROR] * bool(self.var_residual < 0)]


def _fit(checked: Checked, placed: Placed) -> CorrectedFit:
    """Solve the corrected equation."""
    noisy, data = sorted(placed, key=lambda j: (placed[j][0] != "replicates", j)), checked.data
    placed = {j: placed[j] for j in noisy}
    found = solve_or_refuse(partial(CorrectedScore, data, placed), data, len(data.terms) + 1)
    converged = np.isfinite(found[:, -1])
    if not data.shape and found[0, -1] < 0:
        warn(TOO_MUCH_ERROR)
    fields = checked.fit_fields(found[:, :-1], converged)
    del fields["problem"], fields["visits"], fields["_beta"]
    var_residual = data.unflatten(found[:, -1], converged)
    return CorrectedFit(**fields, var_residual=var_residual, noisy=noisy, stated=[*placed.values()])


def corrected_ols(
    formula: str,
    data: Any,
    *,
    error_variance: Mapping[str, float | str] | None = None,
    reliability: Mapping[str, float] | None = None,
    replicates: Mapping[str, Sequence[str]] | None = None,
    groups: str | None = None,
) -> CorrectedFit:
    """Fit a linear model in covariates that are read with error.

    Parameters
    ----------
    formula
        Such as ``"language ~ iq + ses"``. A column with error must be a plain numeric term, and
        appear nowhere else. A formula is run as code, so it must not come from anyone you do not
        trust.
    data
        A pandas or polars table, in any row order. Incomplete rows are dropped and counted.
    error_variance
        For each column with error, the error's variance (not its standard deviation). In place
        of a number, name a column that holds each row's own variance or an unbiased estimate of
        it, such as s²/k for the mean of k replicates.
    reliability
        For each column with error, the share of its variance over all the rows used that is not
        error: above 0 and at most 1. Give each column only one of these three arguments.
    replicates
        For each name in the formula that has error, the columns of its readings, such as
        ``{"sbp": ["sbp1", "sbp2"]}``. The name stands for the mean of a row's readings, and a row
        with only one stays in. List the occasions in the same order for every name.
    groups
        The column that labels the independent clusters. Without it each row is its own cluster.

    Returns
    -------
    CorrectedFit
        The coefficients of the true covariates, with ``var_residual``. :func:`contrast` and
        :func:`term_tests` take it too.

    Raises
    ------
    ValueError
        For bad input; its subclass ``FitError`` if the correction leaves a covariate no variance,
        alone or given the other terms, or if the replicates fail a check (see Notes).

    Notes
    -----
    β̂ solves Σ(Xᵢᵀeᵢ + nᵢΣδβ) = 0, so β̂ = (XᵀX − NΣδ)⁻¹Xᵀy. The errors must be uncorrelated with the
    true covariates and with the outcome's error. A stated error must also average zero, and be
    uncorrelated with the errors in other columns. A reliability κ makes a row's variance
    (1 − κ)(x − x̄)².

    Replicates give the whole of Σδ, so two covariates that are read on one occasion may have
    correlated errors. Errors on different occasions must be independent. A shift between the
    occasions is removed, and the true values keep the readings' average level. If only some rows
    are read again, the fit is refused when that choice clearly depends on the first reading, or
    when the first reading's error variance is clearly not that of the others. Then use
    :func:`regression_calibration` with ``against``. The choice may depend on the outcome and the
    exact covariates, but is refused if it clearly favours rows with larger or smaller errors.

    Standard errors are those of :func:`gee`, with leverage from the uncorrected XᵢᵀXᵢ. They allow
    for estimating the variance, from ``replicates`` or row by row, but take a stated number as
    exact. With ``replicates`` the limits are Fieller's, as in :func:`regression_calibration`.

    Errors may be correlated within a cluster. A covariate that is read once for a whole cluster
    needs nothing special but ``groups``: give the variance of that one reading. Its correction
    then rests on m readings, not N, so it needs many clusters.

    Without an intercept the same equation is solved. A reliability still refers to the variance
    about the column's mean, and an error variance must still be less than that variance.

    Examples
    --------
    >>> pupils = eiv.datasets.load("nlschools")
    >>> fit = eiv.corrected_ols(
    ...     "language ~ iq + ses", pupils, reliability={"iq": 0.8}, groups="classroom"
    ... )
    >>> fit.params.round(3).to_dict()
    {'Intercept': 1.343, 'iq': 3.093, 'ses': 0.107}
    """
    stated = gather(error_variance=error_variance, reliability=reliability, replicates=replicates)
    return _fit(*read_table(formula, data, LINEAR, stated, groups=groups))


def corrected_ols_arrays(
    y: Any,
    X: Any,
    *,
    error_variance: Mapping[Any, Any] | None = None,
    reliability: Mapping[Any, float] | None = None,
    replicates: Mapping[Any, Any] | None = None,
    groups: Any = None,
) -> CorrectedFit:
    """Fit :func:`corrected_ols` to arrays: one data set, or a batch along the leading axes.

    Parameters
    ----------
    y, X, groups
        As for :func:`gee_arrays`: (..., N), (N, p) or (..., N, p), and (N,).
    error_variance, reliability, replicates
        Keyed by a column's position in X, from 0, or by its name if X is a table. An error
        variance is one number, or one for each row with shape (..., N). Replicates have shape
        (..., N, readings), with NaN for a missing one, and their mean replaces that column of X.

    Returns
    -------
    CorrectedFit
        With arrays for results.

    Notes
    -----
    No other column may be computed from one that has error: arrays cannot show this, so it is
    not checked. In a batch, a data set that has a NaN, or that the correction leaves with no
    variance in a covariate, gives NaN and ``converged`` False.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> latent, delta, epsilon = rng.normal(size=(3, 500, 400))
    >>> X = np.stack([np.ones_like(latent), latent + delta / 2], axis=-1)
    >>> fits = eiv.corrected_ols_arrays(2 * latent + epsilon, X, error_variance={1: 0.25})
    >>> print(f"{fits.params[:, 1].mean():.1f}")
    2.0
    """
    stated = gather(error_variance=error_variance, reliability=reliability, replicates=replicates)
    return _fit(*read_arrays(y, X, LINEAR, stated, groups=groups))
