"""Regression calibration: the outcome's model, fitted to E(ξ | readings, z) in place of ξ.

calibration.py estimates that expectation.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from eivlib._input.regression import orthonormalise
from eivlib._support import Floats, Integers
from eivlib.applied.errors.calibration import AgainstReference, FromReplicates
from eivlib.applied.errors.stated_errors import Placed, gather, read_arrays, read_table
from eivlib.applied.errors.substudy import solve_or_refuse
from eivlib.clustered.checks import Checked
from eivlib.clustered.families import choose_model
from eivlib.clustered.gee import fit_under
from eivlib.clustered.gee_fit import GEEFit
from eivlib.clustered.regression_fit import RegressionFit
from eivlib.inference.combinations import Combinations
from eivlib.inference.two_stage import TwoStageEquation

# expit(η) is about Φ(η/1.7), so averaging over the remainder flattens it: equation (15.5).
LOGIT_SCALE = 1.7
SHARED = "terms", "coef", "nobs", "converged", "grouping", "n_dropped", "labelled", "design"
FLATTENED = (
    "Calibration understates a large effect under this link. The limit further from zero allows "
    "for that, and is infinite if the effect could be of any size."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Flattened(Combinations):
    """Combinations whose outer limits undo equation (15.5): b becomes b/√(1 − b²σ∘²/1.7²).

    ``slopes`` (..., q) are the noisy covariates', and ``along`` (c, q) is how they move with each
    combination. ``remainder`` (..., q, q) is σ∘²/1.7².
    """

    slopes: Floats
    along: Floats
    remainder: Floats

    def margins(self, t: Any) -> Floats:
        margins, estimate = super().margins(t), self.estimate[..., None]
        with np.errstate(divide="ignore", invalid="ignore"):
            b = self.slopes[..., None, None, :] + margins[..., None] * self.along[:, None]
            left = 1 - np.vecdot(b @ self.remainder[..., None, :, :], b)
            outer = (estimate + margins) / np.sqrt(np.fmax(left, 0)) - estimate
        return np.where((estimate + margins) * [-1, 1] > 0, outer, margins)


class CalibratedFit(RegressionFit):
    """The result of :func:`regression_calibration` and :func:`regression_calibration_arrays`."""

    cov_kinds: ClassVar = ("kc", "md", "sandwich")
    _has_first_stage: ClassVar = True
    family: str  # type: ignore[misc]
    link: str  # type: ignore[misc]
    _checked: Checked
    _noisy: list[int]
    _stage: Any
    _second: GEEFit

    @cached_property
    def naive(self) -> GEEFit:
        """The fit that takes the readings, or the means of the replicates, as exact."""
        return fit_under("independence", self._checked)

    @property
    def calibration(self) -> Any:
        """The coefficients of the calibrated values on X, (..., p, columns with error).

        A column's own coefficient is its attenuation factor, given the other terms.
        """
        new, old = self._second.data, self.data
        gamma = old.basis @ old.design @ new.design.mT @ np.linalg.inv(new.basis)[..., self._noisy]
        gamma = old.unflatten(gamma, np.ravel(self.converged))
        return self._label(gamma, columns=tuple(self.terms[j] for j in self._noisy))

    def _at_root(self, which: Integers) -> tuple[Floats, Floats, Floats]:
        """Return dμ/dη and y − μ, each over the row's standard deviation, and β̂."""
        problem = self._second.problem.take(which)
        slope, r = problem.residuals(problem.eta(self._second.solution.beta[which]))
        return slope, r, self.coef.reshape(-1, len(self.terms))[which]

    def equation(self, which: Integers) -> TwoStageEquation:
        last, (slope, _, coef) = self._second.equation(which), self._at_root(which)
        sd = np.sqrt(self._second.solution.scale[which, None, None])
        pull = last.design * slope[:, None] / sd
        scores, stages = self._stage(which).added(pull, coef[:, self._noisy])
        last = replace(last, scores=last.scores + last.clusters.sum(scores).mT)
        return TwoStageEquation(last, stages, coef)

    def combine_named(self, contrasts: Floats, names: Any, direct: Any = None) -> Any:
        found, cautions = super().combine_named(contrasts, names, direct)
        is_flattened = self.link in ("logit", "probit") and self.cov_kind != "sandwich"
        if not is_flattened or not np.any(self.converged):
            return found, cautions

        def remainder(which: Integers) -> Floats:
            slope, r, coef = self._at_root(which)
            variance = self._stage(which).remainder(slope, r, coef[:, self._noisy])
            if self.link == "probit":
                return variance
            # A rare outcome is flattened less: here slope² is μ(1 − μ).
            local = 2 * np.sum(slope**4, axis=-1) / np.sum(slope**2, axis=-1)
            return variance * np.minimum(local, 1 / LOGIT_SCALE**2)[:, None, None]

        of_noisy_alone = ~np.delete(contrasts, self._noisy, 1).any(1, keepdims=True)
        own = contrasts[:, self._noisy] * of_noisy_alone
        along = own / (np.vecdot(own, own)[:, None] + 1e-300)
        slopes, flattening = self.coef[..., self._noisy], self.map_fitted(remainder)
        return Flattened(**vars(found), slopes=slopes, along=along, remainder=flattening), cautions

    def _title(self) -> str:
        return self._second._title().replace("GEE", "Regression calibration", 1)

    def _notes(self) -> list[str]:
        notes = [] if self.data.shape else list(self._stage(np.arange(1)).notes())
        return notes + super()._notes() + [FLATTENED] * isinstance(self._of_terms[0], Flattened)


def _fit(checked: Checked, placed: Placed) -> CalibratedFit:
    """Calibrate the noisy columns, and fit the model to the result."""
    data, noisy, kinds = checked.data, list(placed), {given[0] for given in placed.values()}
    if len(kinds) > 1:
        raise ValueError("Give against or replicates, not both. A replicate can be a reference.")
    # The design is orthonormal, so this is how much of a column of ones it reproduces.
    ones = np.sum(data.design.sum(axis=-1) ** 2, axis=-1) / data.y.shape[-1]
    if np.any((ones < 1 - 1e-8) & data.usable):
        raise ValueError("The calibration needs an intercept. Put one in the model.")

    stage = partial(AgainstReference if "against" in kinds else FromReplicates, checked, placed)
    values = solve_or_refuse(stage, data, len(noisy), data.y.shape[-1])
    X = np.linalg.inv(data.basis).mT @ data.design + np.zeros((len(values), 1, 1))
    X[:, noisy] = np.where(np.isnan(values), X[:, noisy], values)
    basis = orthonormalise(X, np.ones((1, X.shape[-1])), data.grouping, data.terms)
    new = data._replace(design=X, basis=basis, usable=np.isfinite(values[:, 0, 0]))
    problem = replace(checked.problem, design=new.design)
    second = fit_under("independence", checked._replace(data=new, problem=problem))
    fields: Any = {k: getattr(second, k) for k in (*SHARED, "family", "link")} | {"data": data}
    return CalibratedFit(**fields, _checked=checked, _noisy=noisy, _stage=stage, _second=second)


def regression_calibration(
    formula: str,
    data: Any,
    *,
    family: str,
    against: Mapping[str, str] | None = None,
    replicates: Mapping[str, Sequence[str]] | None = None,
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
        For each column with error, the column of its reference: a gold standard, or a second
        reading. A row that has a reference but no outcome, as in an external study, serves the
        calibration alone.
    replicates
        In place of ``against``, for readings that are alike: as for :func:`corrected_ols`. Each
        row's mean is shrunk by an amount that depends on its number of readings. This uses every
        reading to predict the outcome, so it is the more precise.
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
    of the outcome, given the true value. External rows must have the main study's calibration.

    Selection into the substudy may depend on the exact covariates. With ``against`` it may depend
    on the reading too, unless the calibration is clearly curved. The fit is refused if selection
    clearly depends on the outcome, and ``replicates`` has the checks of :func:`corrected_ols`.

    If E(ξ | x, z) is linear, the method is consistent for a linear model, and for a log-linear
    model's slopes when the spread of ξ about the calibration is the same for all. The standard
    errors are the corrected sandwich of both stages together. The estimate is a ratio, so its
    limits are Fieller's: they are not symmetric, and with a small substudy they can be infinite.

    Under the logit or probit link the estimate understates a large effect, however large the
    study. So each limit that lies away from zero is moved outwards, by the inverse of equation
    (15.5). ``with_cov("sandwich")`` gives the symmetric Wald interval, with no such allowance.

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
    stated, model = gather(against=against, replicates=replicates), choose_model(family, link, None)
    roles = {"groups": groups, "offset": offset, "exposure": exposure}
    return _fit(*read_table(formula, data, model, stated, event=event, **roles))


def regression_calibration_arrays(
    y: Any,
    X: Any,
    *,
    family: str,
    against: Mapping[Any, Any] | None = None,
    replicates: Mapping[Any, Any] | None = None,
    groups: Any = None,
    link: str | None = None,
    offset: Any = None,
    exposure: Any = None,
) -> CalibratedFit:
    """Fit :func:`regression_calibration` to arrays: one data set, or a batch.

    Parameters
    ----------
    y, X, groups, family, link, offset, exposure
        As for :func:`gee_arrays`. X must include a column of ones.
    against
        Keyed by a column's position in X, from 0, or by its name if X is a table. Each reference
        has shape (..., N), with NaN outside the substudy. A row is external if its y is NaN in
        every data set.
    replicates
        As for :func:`corrected_ols_arrays`.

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
    stated, model = gather(against=against, replicates=replicates), choose_model(family, link, None)
    per_row = {"groups": groups, "offset": offset, "exposure": exposure}
    return _fit(*read_arrays(y, X, model, stated, **per_row))
