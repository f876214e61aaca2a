"""The corrected score Uᵢ = Xᵢᵀeᵢ + nᵢΣδβ (equation (13.3)), whose bread is XᵀX − NΣδ.

With replicates, a row's error variance is σδ²/k for its k readings, and σδ² is the root of a first
stage: Σ(k − 1)(s² − σδ²) = 0.
"""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from eivlib._input.design import Design
from eivlib._input.regression import Regression, check_regression, take
from eivlib._support.batches import fit_batch
from eivlib._support.errors import FitError
from eivlib._support.types import Floats, Integers
from eivlib.applied.errors.stated_errors import Stated, row_variances
from eivlib.inference.equation import EstimatingEquation, RegressionEquation
from eivlib.inference.sandwich_fit import SandwichFit
from eivlib.inference.two_stage import FirstStage, TwoStageEquation

# A correction counts as leaving nothing when less than this share of a variance survives it.
NOTHING_LEFT = 1e-8
TOO_MUCH_ERROR = (
    "The outcome follows the readings more closely than errors of this size allow: the corrected "
    "residual variance is negative. The stated error may be too large, and the fit overcorrected."
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CorrectedFit(SandwichFit):
    """The result of :func:`corrected_ols` and :func:`corrected_ols_arrays`.

    Attributes
    ----------
    var_residual
        The outcome's variance about the regression on the true covariates, (eᵀe − NβᵀΣδβ)/N.
        A negative value suggests that the stated error is too large.
    noisy
        The positions of the covariates that have error.
    shares
        (k, noisy, m): each sorted cluster's part of what is subtracted from XᵀX.
    stated
        What was said of each of those covariates.
    """

    cov_kinds: ClassVar = ("kc", "md", "sandwich")
    family: ClassVar = "gaussian"
    link: ClassVar = "identity"
    var_residual: Any
    noisy: list[int]
    shares: Floats
    stated: list[Stated]
    data: Regression
    beta: Floats
    design: Design | None = None

    def equation(self, which: Integers) -> EstimatingEquation:
        design, basis, shares = (
            take(array, which) for array in (self.data.design, self.data.basis, self.shares)
        )
        beta, rows, clusters = self.beta[which], basis[:, self.noisy], self.grouping.clusters
        residual = take(self.data.y, which)[:, None] - beta[:, None] @ design
        restored = (shares * (rows @ beta[..., None])).mT @ rows
        scores = clusters.sum(design * residual).mT + restored
        design = np.broadcast_to(design, (len(which), *design.shape[1:]))
        last = RegressionEquation(design, scores, basis, clusters, _correction(rows, shares))
        pulls = rows.mT * shares.sum(axis=-1)[:, None]
        earlier = {
            j: FirstStage(self._variance_stage(given, which), pulls[..., [i]], is_variance=True)
            for i, (j, given) in enumerate(zip(self.noisy, self.stated, strict=True))
            if given.argument == "replicates"
        }
        coef = self.coef.reshape(-1, len(self.terms))[which]
        return TwoStageEquation(last, earlier, coef) if earlier else last

    @property
    def _has_first_stage(self) -> bool:
        return any(given.argument == "replicates" for given in self.stated)

    def _variance_stage(self, given: Stated, which: Integers) -> RegressionEquation:
        """Return the equation for σδ², as a multiple of its estimate."""
        squares, df = (take(self.data.sort(v), which) for v in (given.value, given.count - 1.0))
        pooled = squares.sum(axis=-1, keepdims=True) / df.sum(axis=-1, keepdims=True)
        clusters = self.grouping.clusters
        scores = clusters.sum(squares / pooled - df)[..., None]
        return RegressionEquation(np.sqrt(df)[:, None], scores, np.ones((1, 1, 1)), clusters)

    def _title(self) -> str:
        model = "" if self.design is None else f" for {self.design.formula}"
        return f"Corrected least squares{model}"

    def _notes(self) -> list[str]:
        if self.data.shape:
            return super()._notes()
        variances = _variances(self.data, self.noisy, self.shares)
        errors = [
            f"{self.terms[j]}: error variance {error:.4g}, reliability {1 - error / total:.3f} "
            f"({1 - error / unexplained:.3f} given the other terms). {_source(given)}".strip()
            for (j, error, total, unexplained), given in zip(variances, self.stated, strict=True)
        ]
        return [*errors, *super()._notes(), *[TOO_MUCH_ERROR] * bool(self.var_residual < 0)]


def _source(given: Stated) -> str:
    if given.argument == "replicates":
        return (
            f"It is the mean of a row's readings; {np.sum(given.count > 1)} rows have two or more. "
            "The standard errors allow for estimating its error from them."
        )
    return "" if np.ndim(given.value) else f"The stated {given.argument} is taken as exact."


def fit_corrected(
    y: Floats, X: Floats, terms: tuple[str, ...] | None, placed: dict[int, Stated], groups: Any
) -> CorrectedFit:
    """Solve the corrected equation on complete rows. ``placed`` is keyed by position in X."""
    batch = np.broadcast_shapes(
        *(np.shape(s.value)[:-1] for s in placed.values() if s.argument == "error_variance")
    )
    data = check_regression(y, X, groups, terms=terms, batch=batch)
    noisy, clusters = sorted(placed), data.grouping.clusters
    by_row = [row_variances(X[..., j], placed[j], data.terms[j]) for j in noisy]
    by_cluster = [clusters.sum(data.sort(variances)) for variances in by_row]
    shares = np.stack(np.broadcast_arrays(*by_cluster), axis=1)

    k, p = len(data.usable), len(data.terms)
    beta, var_residual = np.full((k, p), np.nan), np.full(k, np.nan)
    usable = data.usable & np.isfinite(shares.sum(axis=(1, 2)))
    fit_batch(partial(_solve, data, noisy, shares), usable, data.design[0].size, beta, var_residual)
    converged = np.isfinite(var_residual)
    for j, variances in zip(noisy, by_row, strict=True):
        # With an intercept the bread's own test implies this one; without, a large mean hides it.
        is_left = variances.mean(axis=-1) < (1 - NOTHING_LEFT) * X[..., j].var(axis=-1)
        converged &= np.broadcast_to(is_left, data.shape).ravel()

    if not data.shape and not converged[0]:
        raise FitError(_nothing_left(data, noisy, shares, placed))
    if not data.shape and var_residual[0] < 0:
        warnings.warn(TOO_MUCH_ERROR, stacklevel=3)
    return CorrectedFit(
        **data.fit_fields(beta, converged),
        var_residual=data.unflatten(var_residual, converged),
        noisy=noisy,
        shares=shares,
        stated=[placed[j] for j in noisy],
        data=data,
        beta=beta,
    )


def _correction(rows: Floats, shares: Floats) -> Floats:
    """Return NΣδ in the orthonormal basis, from that basis's rows for the noisy covariates."""
    return rows.mT @ (shares.sum(axis=-1, keepdims=True) * rows)


def _solve(
    data: Regression, noisy: list[int], shares: Floats, which: Integers
) -> tuple[Floats, Floats]:
    """Return β in the orthonormal basis and the residual variance, NaN where no root will do."""
    y, design, basis, shares = (take(a, which) for a in (data.y, data.design, data.basis, shares))
    correction, identity = _correction(basis[:, noisy], shares), np.eye(len(data.terms))
    # XᵀX is the identity here, so an eigenvalue is the share of a variance that is left.
    is_left = (np.linalg.eigvalsh(identity - correction)[:, :1] > NOTHING_LEFT)[..., None]
    beta = np.linalg.solve(
        np.where(is_left, identity - correction, identity), design @ y[..., None]
    )
    beta = np.where(is_left, beta, np.nan)
    residual = y - (beta.mT @ design)[:, 0]
    excess = (beta.mT @ correction @ beta)[:, 0, 0]
    return beta[..., 0], (np.vecdot(residual, residual) - excess) / y.shape[-1]


def _variances(
    data: Regression, noisy: list[int], shares: Floats
) -> list[tuple[int, float, float, float]]:
    """List one data set's noisy columns: position, error variance, variance, and that unexplained.

    The last is the mean squared residual of the column's regression on all the others.
    """
    basis, n = data.basis[0], data.y.shape[-1]
    X = data.columns()
    return [
        (j, share.sum() / n, X[j].var(), 1 / (n * basis[j] @ basis[j]))
        for j, share in zip(noisy, shares[0], strict=True)
    ]


def _nothing_left(
    data: Regression, noisy: list[int], shares: Floats, placed: dict[int, Stated]
) -> str:
    for j, error, total, unexplained in _variances(data, noisy, shares):
        remedy = "Check that it is a variance, in the column's units, and for this population."
        if placed[j].argument == "replicates":
            remedy = "Check that the replicates have the same units, and no shift between them."
        opening = f"The correction leaves no variance in {data.terms[j]}"
        if error >= (1 - NOTHING_LEFT) * total:
            return (
                f"{opening}: its error variance, {error:.4g}, is no less than the variance of the "
                f"readings, {total:.4g}. {remedy}"
            )
        if error >= (1 - NOTHING_LEFT) * unexplained:
            return (
                f"{opening} given the other terms: they leave {unexplained:.4g} of its variance "
                f"unexplained, and its error variance is {error:.4g}. This model needs a "
                f"reliability above {1 - unexplained / total:.4g}. Check the stated error, or "
                "remove a term that nearly determines this one."
            )
    names = " and ".join(data.terms[j] for j in noisy)
    return (
        f"The correction leaves no variance in a combination of {names}: without their errors "
        "they would be collinear. Check the stated errors, or remove one of these terms."
    )
