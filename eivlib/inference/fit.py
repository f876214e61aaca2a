"""What every fit can do: estimates, standard errors, intervals and one tidy table."""

import re
from typing import Any, ClassVar

import numpy as np
import scipy

from eivlib._input.arrays import upper_probability
from eivlib._support import Floats, Report, long_table, pd


def standard_errors(cov: Floats) -> Floats:
    """Return the roots of the diagonal. Rounding can leave a variance of zero just below it."""
    return np.sqrt(np.maximum(np.diagonal(cov, axis1=-2, axis2=-1), 0))


def t_quantile(df: Any, confidence_level: float) -> Any:
    """Return the t of estimate ± t × SE. With ``df = inf`` the distribution is normal."""
    return scipy.special.stdtrit(df, upper_probability(confidence_level))


def t_limits(estimate: Any, std_error: Any, df: Any, confidence_level: float) -> Floats:
    """Return estimate ± t × SE, shape (..., 2)."""
    margin = t_quantile(df, confidence_level) * std_error
    return np.stack([estimate - margin, estimate + margin], axis=-1)


def two_sided_p_value(statistic: Any, df: Any) -> Floats:
    """Return P(|T| > |statistic|) under Student's t."""
    return 2 * scipy.special.stdtr(df, -np.abs(statistic))


def is_logarithm(outcome: str) -> bool:
    """Say whether a formula's outcome is a natural logarithm, or the difference of two."""
    log = r"(np\.)?log\((`[^`]*`|[^()`]|\([^()]*\))*\)"
    return bool(re.fullmatch(rf"(I\()?{log}( *- *{log})?(?(1)\))", outcome))


class Fit(Report):
    """A fitted model, or a batch of them along the leading axes.

    Attributes
    ----------
    terms
        The name of each coefficient.
    coef
        The estimates as an array of shape (..., p).
    nobs, n_dropped
        The rows used, and the incomplete rows left out.
    converged
        False for each data set of a batch that could not be fitted. Its results are NaN.
    labelled
        Whether results come as pandas objects (one data set with named terms) or as arrays.
    """

    terms: tuple[str, ...]
    coef: Floats
    nobs: int
    n_dropped: int = 0
    converged: Any = True
    labelled: bool = False
    _why_dropped: ClassVar[Any] = "incomplete"
    # Each fit defines these properties: the covariance (..., p, p), and the df of each estimate.
    _cov: ClassVar[Any]
    _df: ClassVar[Any]

    @property
    def _std_error(self) -> Floats:
        return standard_errors(self._cov)

    @property
    def _statistic(self) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.coef / self._std_error

    @property
    def _p_value(self) -> Floats:
        return two_sided_p_value(self._statistic, self._df)

    def _limits(self, confidence_level: float) -> Floats:
        return t_limits(self.coef, self._std_error, self._df, confidence_level)

    def _check_exponentiable(self) -> None:
        raise ValueError(
            "exponentiate=True needs a log, logit or cloglog link, or the outcome np.log(y), with "
            "the natural logarithm. Fit one of those, or leave it out. For a ratio of the means of "
            "an outcome that is no logarithm, use eiv.contrast(fit, column, scale='ratio')."
        )

    @property
    def params(self) -> Any:
        """The estimates, shape (..., p)."""
        return self._label(self.coef)

    @property
    def bse(self) -> Any:
        """The standard errors, shape (..., p)."""
        return self._label(self._std_error)

    @property
    def pvalues(self) -> Any:
        """The two-sided p-value for each coefficient being zero, shape (..., p)."""
        return self._label(self._p_value)

    @property
    def n_failed(self) -> int:
        """How many data sets of a batch could not be fitted."""
        return int(np.size(self.converged) - np.count_nonzero(self.converged))

    def cov_params(self) -> Any:
        """Return the covariance of the estimates, shape (..., p, p)."""
        return self._label(self._cov, columns=self.terms)

    def conf_int(self, *, confidence_level: float = 0.95) -> Any:
        """Return the lower and upper confidence limits, shape (..., p, 2).

        ``confidence_level`` is the probability that an interval covers the truth, such as 0.9.
        """
        return self._label(self._limits(confidence_level), columns=("conf_low", "conf_high"))

    def tidy(self, *, exponentiate: bool = False, confidence_level: float = 0.95) -> "pd.DataFrame":
        """Return one row for each term; a batch gets a leading ``replicate`` column.

        The columns are ``term``, ``estimate``, ``std_error``, ``statistic``, ``df``, ``p_value``,
        and the limits ``conf_low`` and ``conf_high`` at ``confidence_level``.
        ``exponentiate=True`` turns the estimate and its limits into odds, rate or hazard
        ratios. The standard error stays on the log scale. Where the limits come from inverting a
        test, as Deming's and Fieller's do, ``statistic`` is that test's, and not estimate/SE.
        """
        if exponentiate:
            self._check_exponentiable()
        rescale = np.exp if exponentiate else np.asarray
        with np.errstate(over="ignore"):
            estimate, limits = rescale(self.coef), rescale(self._limits(confidence_level))
        columns = {
            "estimate": estimate,
            "std_error": self._std_error,
            "statistic": self._statistic,
            "df": np.broadcast_to(self._df, self.coef.shape).astype(float),
            "p_value": self._p_value,
            "conf_low": limits[..., 0],
            "conf_high": limits[..., 1],
        }
        return long_table({"term": np.array(self.terms, dtype=object)}, columns)

    def _label(self, values: Floats, columns: Any = None, index: Any = None) -> Any:
        """Copy a result. If the fit is labelled, name its rows by ``index``, or by the terms."""
        if not self.labelled:
            return values.copy()
        index = list(self.terms) if index is None else index
        if columns is None:
            return pd.Series(values, index, copy=True)
        return pd.DataFrame(values, index, list(columns), copy=True)

    def _table(self) -> "pd.DataFrame | None":
        return self.tidy() if self.coef.ndim == 1 else None

    def _notes(self) -> list[str]:
        if self.coef.ndim > 1:
            size = self.coef.size // len(self.terms)
            return [f"{size} data sets of {self.nobs} rows; {self.n_failed} could not be fitted."]
        return [f"{self.nobs} rows used, {self.n_dropped} dropped as {self._why_dropped}."]
