"""Regression calibration: fit the model to E(ξ | x, z) in place of the reading x.

The calibration is the least-squares regression, in a substudy, of a reference reading on all the
model's columns. So the calibrated design is XΓ, where Γ is the identity but for the calibration's
coefficients in x's column, and β̂ = Γ⁻¹β̂* for the naive estimate β̂*.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from eivlib._input.arrays import as_numbers, shared_index
from eivlib._input.design import Design
from eivlib._input.regression import Regression, take
from eivlib._support.batches import fit_batch
from eivlib._support.errors import FitError
from eivlib._support.types import Floats, Integers
from eivlib.applied.errors.stated_errors import as_dict, check_used_once, plain_term, position
from eivlib.clustered.checks import Checked, check_arrays, check_table
from eivlib.clustered.families import choose_model
from eivlib.clustered.gee import fit_under
from eivlib.clustered.gee_fit import GEEFit
from eivlib.inference.equation import RegressionEquation
from eivlib.inference.sandwich_fit import SandwichFit
from eivlib.inference.two_stage import FirstStage, TwoStageEquation

# With a calibration slope fewer standard errors than this from zero, no bounded interval is valid.
LEAST_T = 2


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CalibratedFit(SandwichFit):
    """The result of :func:`regression_calibration` and :func:`regression_calibration_arrays`.

    Attributes
    ----------
    naive
        The fit that takes the readings as exact.
    """

    cov_kinds: ClassVar = ("kc", "md", "sandwich")
    naive: GEEFit
    design: Design | None = None
    _references: dict[int, Floats]
    _gamma: Floats

    @property
    def data(self) -> Regression:
        """The checked arrays, with the readings as they were given."""
        return self.naive.data

    @property
    def family(self) -> str:
        """The name of the variance function's family."""
        return self.naive.family

    @property
    def link(self) -> str:
        """The name of the link."""
        return self.naive.link

    @property
    def calibration(self) -> Any:
        """The calibration's coefficients, (..., p, columns with error).

        A column's own coefficient is its attenuation factor, given the other terms.
        """
        noisy = list(self._references)
        gamma = self.data.unflatten(self._gamma[..., noisy], np.ravel(self.converged))
        return self._label(gamma, columns=tuple(self.terms[j] for j in noisy))

    def equation(self, which: Integers) -> TwoStageEquation:
        naive, beta = self.naive.equation(which), self.coef.reshape(-1, len(self.terms))[which]
        # A change dγ in x's calibration moves β̂ as a change of −dγ βₓ in β̂* would.
        pull = -naive.bread @ np.linalg.inv(naive.basis)
        earlier = {
            j: FirstStage(_calibrate(self.data, reference, which)[1], pull)
            for j, reference in self._references.items()
        }
        last = replace(naive, basis=np.linalg.solve(self._gamma[which], naive.basis))
        return TwoStageEquation(last, earlier, beta)

    @property
    def _has_first_stage(self) -> bool:
        return True

    def _check_exponentiable(self) -> None:
        self.naive._check_exponentiable()

    def _title(self) -> str:
        model = "" if self.design is None else f" for {self.design.formula}"
        event = (
            ""
            if self.design is None or self.design.event is None
            else f", event {self.design.event!r}"
        )
        return f"Regression calibration{model}: {self.family} family, {self.link} link{event}"

    def _notes(self) -> list[str]:
        if self.coef.ndim > 1:
            return super()._notes()
        calibrations = [
            f"{self.terms[j]}: attenuation factor {self._gamma[0, j, j]:.3f} given the other "
            f"terms, from {np.isfinite(reference).sum()} rows with a reference reading. The "
            "standard errors allow for estimating it."
            for j, reference in self._references.items()
        ]
        return [*calibrations, *super()._notes()]


def regression_calibration(
    formula: str,
    data: Any,
    *,
    family: str,
    against: Mapping[str, str],
    groups: str | None = None,
    link: str | None = None,
    offset: str | None = None,
    exposure: str | None = None,
    event: Any = None,
) -> CalibratedFit:
    """Correct a regression for error in a covariate, by calibrating it in a substudy.

    Parameters
    ----------
    formula
        Such as ``"obese ~ day1 + age"``, with an intercept. A column with error must be a plain
        numeric term, and appear nowhere else.
    data
        A pandas or polars table. Incomplete rows are dropped and counted, but a missing reference
        reading only means that the row is outside the substudy.
    against
        For each column with error, the column of its reference: a replicate or a gold standard.
    groups
        The column that labels the independent clusters. Without it each row is its own cluster.
    family, link, offset, exposure, event
        As for :func:`gee`. The working correlation is independence.

    Returns
    -------
    CalibratedFit
        Coefficients per unit of the true covariate, with ``calibration`` and the ``naive`` fit.
        :func:`term_tests` takes it, and so does :func:`contrast` on the link scale.

    Raises
    ------
    ValueError
        For bad input; its subclass ``FitError`` if the substudy cannot support the calibration.

    Notes
    -----
    The reference must be unbiased for the true value, with an error that is independent of the
    reading's. The reading may be biased, but its error must be non-differential: it says nothing
    of the outcome, given the true value. Selection into the substudy may depend on the model's
    columns, but not on the outcome.

    If E(ξ | x, z) is linear, the method is consistent for a linear model, and for a log-linear
    model's slopes when the spread of ξ about the calibration is the same for all. For a logistic
    model it is an approximation, which understates a large effect. The standard errors are the
    corrected sandwich of both stages together. The estimate is a ratio, so its limits are
    Fieller's: they are not symmetric, and with a small substudy they can be infinite.
    ``with_cov("sandwich")`` gives the symmetric Wald interval.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> true, first, second, noise = rng.normal(size=(4, 2000))
    >>> import pandas as pd
    >>> study = pd.DataFrame({"y": true + noise, "day1": true + first, "day2": true + second})
    >>> study.loc[500:, "day2"] = np.nan
    >>> fit = eiv.regression_calibration(
    ...     "y ~ day1", study, family="gaussian", against={"day1": "day2"}
    ... )
    >>> print(f"naive {fit.naive.params['day1']:.2f}, corrected {fit.params['day1']:.2f}")
    naive 0.49, corrected 1.14
    """
    against = as_dict(against, "against", "{'day1': 'day2'}")
    roles: dict[str, Any] = {"groups": groups, "offset": offset, "exposure": exposure}
    model = choose_model(family, link, None)
    checked = check_table(formula, data, model, event=event, partial=against.values(), **roles)
    design = checked.design
    assert design is not None
    hint = ", or check that against has the form {reading: reference}"
    check_used_once(list(against.values()), design, "reference", hint)
    placed = {plain_term(name, design): design.partial[other] for name, other in against.items()}
    return _fit(checked, placed)


def regression_calibration_arrays(
    y: Any,
    X: Any,
    *,
    family: str,
    against: Mapping[Any, Any],
    groups: Any = None,
    link: str | None = None,
    offset: Any = None,
    exposure: Any = None,
) -> CalibratedFit:
    """Fit :func:`regression_calibration` to arrays: one data set, or a batch.

    Parameters
    ----------
    y, X, groups, family, link, offset, exposure
        As for :func:`gee_arrays`. X must include a column of ones, and the rows must be complete.
    against
        Keyed by a column's position in X, from 0, or by its name if X is a table. Each reference
        has shape (..., N), with NaN outside the substudy.

    Returns
    -------
    CalibratedFit
        In a batch, a data set that cannot be fitted or calibrated gives NaN.

    Examples
    --------
    >>> true, first, second, noise = np.random.default_rng(1).normal(size=(4, 200, 1000))
    >>> X = np.stack([np.ones_like(true), true + first], axis=-1)
    >>> fits = eiv.regression_calibration_arrays(
    ...     true + noise, X, family="gaussian", against={1: true + second}
    ... )
    >>> print(f"{fits.params[:, 1].mean():.1f}")
    1.0
    """
    against = as_dict(against, "against", "{1: reference}")
    shared_index(y=y, X=X, **{f"against[{key!r}]": values for key, values in against.items()})
    per_row = {"groups": groups, "offset": offset, "exposure": exposure}
    checked = check_arrays(y, X, choose_model(family, link, None), **per_row)
    if checked.n_dropped:
        raise ValueError(f"{checked.n_dropped} rows of y or X are incomplete. Drop them first.")
    p, names = len(checked.data.terms), checked.data.terms if hasattr(X, "columns") else None
    return _fit(checked, {position(key, names, p): values for key, values in against.items()})


def _fit(checked: Checked, placed: dict[int, Any]) -> CalibratedFit:
    naive = fit_under("independence", checked)
    data, (k, p) = naive.data, (len(naive.data.usable), len(naive.terms))
    references = {j: _check_reference(values, naive, j) for j, values in placed.items()}
    # The design is orthonormal, so this is the share of a column of ones that it reproduces.
    if np.any(
        np.sum(data.design.sum(axis=-1) ** 2, axis=-1) < (1 - 1e-8) * naive.nobs,
        where=data.usable[: len(data.design)],
    ):
        raise ValueError("The calibration needs an intercept. Put one in the model.")

    gamma, converged = np.tile(np.eye(p), (k, 1, 1)), np.ravel(naive.converged).copy()
    for j, reference in references.items():
        t = np.full(k, np.nan)

        def solve(which: Integers, j: int = j, reference: Floats = reference) -> list[Floats]:
            coef, equation = _calibrate(data, reference, which)
            spread = np.linalg.norm(equation.influences(np.eye(p)[[j]], "sandwich"), axis=(1, 2))
            return [coef, np.abs(coef[:, j]) / (spread + 1e-300)]

        fit_batch(solve, converged, data.design[0].size, gamma[..., j], t)
        converged &= t > LEAST_T
        if not data.shape and not converged[0]:
            raise FitError(_why_not(data, reference, j, gamma[0, j, j], t[0]))
    gamma[~converged] = np.eye(p)
    beta = np.linalg.solve(gamma, naive.coef.reshape(k, p, 1))[..., 0]
    return CalibratedFit(
        terms=naive.terms,
        coef=data.unflatten(beta, converged),
        nobs=naive.nobs,
        converged=converged.reshape(data.shape) if data.shape else True,
        grouping=naive.grouping,
        n_dropped=naive.n_dropped,
        labelled=naive.labelled,
        design=naive.design,
        naive=naive,
        _references=references,
        _gamma=gamma,
    )


def _calibrate(
    data: Regression, reference: Floats, which: Integers
) -> tuple[Floats, RegressionEquation]:
    """Regress the reference on X in the substudy. Where that is not possible, γ̂ is NaN."""
    design, basis, reference = (take(a, which) for a in (data.design, data.basis, reference))
    seen = np.broadcast_to(np.isfinite(reference), (len(which), design.shape[-1]))
    rows, reference = design * seen[:, None], np.where(seen, reference, 0)
    shares = np.linalg.eigvalsh(rows @ rows.mT)
    possible = (shares[:, 0] > 1e-10 * shares[:, -1]) & (seen.sum(axis=-1) > design.shape[1])
    rows = np.where(possible[:, None, None], rows, design)
    coef = np.linalg.solve(rows @ rows.mT, rows @ reference[..., None])
    clusters = data.grouping.clusters
    scores = clusters.sum(rows * (reference[:, None] - coef.mT @ rows)).mT
    gamma = np.where(possible[:, None], (basis @ coef)[..., 0], np.nan)
    return gamma, RegressionEquation(rows, scores, basis, clusters)


def _check_reference(values: Any, naive: GEEFit, j: int) -> Floats:
    name = f"the reference for {naive.terms[j]}"
    values, shape = as_numbers(values, name), (*naive.data.shape, naive.nobs)
    if values.shape not in (shape, shape[-1:]):
        raise ValueError(
            f"{name} has shape {values.shape}. Give {shape}, with NaN outside the substudy."
        )
    return naive.data.sort(values)


def _why_not(data: Regression, reference: Floats, j: int, slope: float, t: float) -> str:
    seen = np.isfinite(reference[0])
    if np.isfinite(slope):
        return (
            f"The calibration slope of {data.terms[j]} is {slope:.3g}, only {t:.1f} standard "
            "errors from zero, so the correction could be of any size. It needs a larger substudy "
            f"than {seen.sum()} rows, or a better reading."
        )
    X = data.columns()
    names = ""
    if seen.sum() > len(X):
        flat = (np.ptp(X[:, seen], axis=-1) < 1e-9 * X.std(axis=-1)) & (np.ptp(X, axis=-1) > 1e-9)
        names = ", ".join(np.array(data.terms)[flat])
    return (
        f"The {seen.sum()} rows with a reference for {data.terms[j]} cannot fit a calibration on "
        f"all {len(X)} terms{f': they do not vary in {names}' if names else ''}. Use fewer terms, "
        "or a substudy that covers every group."
    )
