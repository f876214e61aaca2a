"""The straight line with an exact x: maximum likelihood under normal errors.

It solves the normal equations Σe = 0 and Σxe = 0, equation (1.8), where e = y − β₀ − β₁x.
When x is not exact, this line and the reverse regression bound the slope: by equation (5.3),
neither error variance is negative between them.
"""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from eivlib._input.pairs import check_pairs, constant_x_error
from eivlib._support import Floats
from eivlib.inference.fit import t_limits
from eivlib.inference.sandwich import meat
from eivlib.inference.sets import SlopeSet
from eivlib.lines.line_fit import LineFit, line_fields
from eivlib.lines.sample import Sample
from eivlib.lines.stages import best_slope


class OLSFit(LineFit):
    """The result of :func:`ols`."""

    _df_lost: ClassVar = 1  # so that the mean of a group of k has k − 1, as in a t test

    @cached_property
    def _rss(self) -> Floats:
        return self.sample.residual_squares(self.slope / self.sample.unit_slope)

    @property
    def sigma2_mle(self) -> Any:
        """The maximum likelihood estimate of the error variance, RSS/n."""
        return self._rss / self.nobs * self.sample.unit_y**2

    @property
    def loglik(self) -> Any:
        """The log-likelihood at its maximum; infinite for a perfect line."""
        with np.errstate(divide="ignore"):
            log_variance = np.log(self._rss / self.nobs) + 2 * np.log(self.sample.unit_y)
        return -self.nobs / 2 * (np.log(2 * np.pi) + log_variance + 1)

    @property
    def classical_bse(self) -> Any:
        """The textbook's standard errors, such as s/√Sxx. They need errors of equal variance."""
        s, sd = self.sample, np.sqrt(self._rss / (self.nobs - 2 or np.nan))
        of_mean, of_slope = sd * s.unit_y / np.sqrt(s.n), sd * s.unit_slope / np.sqrt(s.sxx)
        return self._label(np.stack([np.hypot(of_mean, s.mean_x * of_slope), of_slope], axis=-1))

    def _classical_limits(self, confidence_level: float) -> Floats:
        return t_limits(self.coef, np.asarray(self.classical_bse), self.nobs - 2, confidence_level)

    @cached_property
    @np.errstate(divide="ignore", invalid="ignore")
    def _centred_cov(self) -> Floats:
        """The HC2 sandwich. A point of leverage one has no residual to show, so it gets s²."""
        s, pooled = self.sample, self._rss[..., None] / (self.nobs - 2 or np.nan)
        e, pull = s.dy - (s.sxy / s.sxx)[..., None] * s.dx, s.dx / s.sxx[..., None]
        left = 1 - 1 / s.n - pull * s.dx
        sd = np.sqrt(np.where(left > 1e-8, e**2 / left, pooled))
        return meat(np.stack([sd / s.n, sd * pull], axis=-2).mT)

    def _title(self) -> str:
        return "Least-squares line"

    def _limit_notes(self, confidence_level: float) -> list[str]:
        return [f"{100 * confidence_level:g}% t intervals that allow for unequal variances (HC2)."]


def ols(x: Any, y: Any) -> OLSFit:
    """Fit y = β₀ + β₁x + ε by ordinary least squares (OLS), which is the MLE for normal ε.

    Parameters
    ----------
    x, y
        Shape (..., n). Leading axes are separate data sets. One data set loses its incomplete
        pairs, which are counted; in a batch, a data set with a NaN fails.

    Returns
    -------
    OLSFit
        The ``intercept`` and ``slope``, with ``bse``, ``conf_int()``, ``tidy()``, ``sigma2_mle``
        and ``loglik``. ``classical_bse`` and ``classical_conf_int()`` give what textbooks and other
        software print.

    Notes
    -----
    β̂₁ = Sxy/Sxx. Its classical variance, s²/Sxx with s² = RSS/(n − 2), needs errors of one size.
    The default does not: it is the HC2 sandwich, with Satterthwaite's degrees of freedom. Both need
    independent errors. The printed fit says if the residuals follow a curve.

    Examples
    --------
    >>> fit = eiv.ols([1, 2, 3, 4], [2.1, 3.9, 6.2, 7.8])
    >>> print(f"{fit.intercept:.2f} + {fit.slope:.2f} x")
    0.15 + 1.94 x
    """
    pairs = check_pairs(x, y)
    sample = Sample(pairs.x, pairs.y)
    if not sample.shape and sample.sxx == 0:
        raise constant_x_error(sample.mean_x)
    with np.errstate(invalid="ignore"):
        slope = sample.sxy / sample.sxx * sample.unit_slope
    return OLSFit(**line_fields(pairs, sample, slope))


def identified_range(x: Any, y: Any) -> SlopeSet:
    """Return the Frisch bounds, the slopes from Sxy/Sxx (λ = 0) to Syy/Sxy (λ = ∞).

    Every one of them maximises the normal structural likelihood. This is not a confidence set:
    its ends have sampling error, and it does not shrink as n grows.

    Parameters
    ----------
    x, y
        The readings, of shape (..., n).

    Returns
    -------
    SlopeSet
        The interval, with ends ``low`` and ``high``; the whole line if x and y are uncorrelated.

    Examples
    --------
    >>> eiv.lines.identified_range([1, 2, 3, 4], [1, 3, 2, 4])
    Slopes that the data allow: 0.8000 to 1.2500
    """
    s = ols(x, y).sample
    ends = [best_slope(s.sxx, s.syy, s.sxy, ratio) for ratio in np.array([0, np.inf])]
    arc = np.sort(np.stack(ends, axis=-1), axis=-1) * s.unit_slope[..., None]
    # Uncorrelated data fit ξ with no spread, and then any slope will do.
    arc[np.isinf(ends[1])] = -np.inf, np.inf
    arc[s.sxx == 0] = np.nan
    return SlopeSet(arc[..., None, :], "Slopes that the data allow")
