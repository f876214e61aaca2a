"""York's line, for points that each come with their own standard errors.

It minimises equation (11.8), Σwe², where e = y − β₀ − β₁x and w = 1/(sy² + β₁²sx² − 2β₁ρ sx sy).
With X the estimated true x, its estimating equations are Σwe = 0 and ΣweX = 0. The slope's limits
are the slopes that the score test of the second equation just accepts.
"""

from functools import cached_property
from typing import Any

import numpy as np
import scipy

from eivlib._input.arrays import upper_probability
from eivlib._support import FitError, Floats
from eivlib.applied.methods.inputs import check_stated_errors
from eivlib.applied.methods.york_search import Criterion
from eivlib.inference.fit import t_limits
from eivlib.inference.sandwich import meat, sandwich
from eivlib.lines.line_fit import UNBOUNDED, LineFit, line_fields
from eivlib.lines.sample import Sample
from eivlib.lines.slope_sets import WHOLE_LINE

# A normal deviate whose p-value is about 1e-15.
LARGEST_DEVIATE = 8.0


class YorkFit(LineFit):
    """The result of :func:`york`.

    The covariance behind ``bse`` is York's, raised to the HC3 sandwich in any direction in which
    that is larger. The limits and p-values come from the score test, and ``statistic`` is the
    normal deviate that has the same p-value, up to 8.

    Attributes
    ----------
    std_resid
        Each residual over the standard deviation that the stated errors give it.
    """

    std_resid: Floats
    # In sample units: w, X − m and m, where m is the weighted mean of X.
    _weights: Floats
    _latent: Floats
    _pivot: float
    _criterion: Criterion

    @property
    def mswd(self) -> float:
        """The mean square weighted deviation, Σwe²/(n − 2), near 1 if the errors are as stated."""
        return float(self.std_resid @ self.std_resid / (self.nobs - 2))

    @property
    def mswd_p_value(self) -> float:
        """The chance of so large an MSWD, from χ² on n − 2 degrees of freedom."""
        return float(scipy.special.chdtrc(self.nobs - 2, self.mswd * (self.nobs - 2)))

    @property
    def classical_bse(self) -> Any:
        """York's own standard errors, which take the errors as stated."""
        s, (of_height, of_slope) = self.sample, self._variances[0]
        of_intercept = of_height + (s.mean_x / s.unit_x + self._pivot) ** 2 * of_slope
        return self._label(np.sqrt([of_intercept, of_slope]) * [s.unit_y, s.unit_slope])

    def _classical_limits(self, confidence_level: float) -> Floats:
        return t_limits(self.coef, np.asarray(self.classical_bse), np.inf, confidence_level)

    @cached_property
    def _variances(self) -> tuple[Floats, Floats]:
        """York's variances of the height at m and of the slope, and their HC3 sandwich."""
        design = np.sqrt(self._weights) * np.array([np.ones_like(self._latent), self._latent])
        stated = 1 / np.sum(design**2, axis=1)
        # A point of leverage 1 has no residual, so it says nothing about overdispersion.
        scores = design * (self.std_resid / np.maximum(1 - stated @ design**2, 1e-8))
        return stated, sandwich(np.diag(1 / stated), meat(scores.T))

    @property
    def _centred_cov(self) -> Floats:
        sds = np.sqrt(self._variances[0])
        inflation, directions = np.linalg.eigh(self._variances[1] / np.outer(sds, sds))
        at_mean_x = np.array([[1, -self._pivot], [0, 1]]) * sds @ directions
        return at_mean_x * np.maximum(inflation, 1) @ at_mean_x.T

    def _critical(self, contrast: Floats, x: Floats, tail: float) -> Floats:
        """Return z, or more if t times the sandwich SE exceeds z times York's."""
        stated, robust = self._variances
        inflation = np.sum(contrast @ robust * contrast, axis=-1) / (contrast**2 @ stated)
        # Once the stated errors are refuted, the sandwich alone measures the uncertainty.
        df = super()._line_df(x) if self.mswd_p_value < 0.05 else self.nobs - 2
        t = -scipy.special.stdtrit(df, tail)
        return np.maximum(-scipy.special.ndtri(tail), t * np.sqrt(inflation))

    def _limits_at(self, x: Floats, tail: float) -> tuple[Floats, Floats]:
        """Return the limits of the line's height at each x, and of its slope."""
        s, (across, up) = self.sample, self._criterion.spreads
        var_height, var_slope = self._variances[0]
        critical = float(self._critical(np.array([0, 1]), np.array(np.inf), tail))
        # If the true x does not vary, the greatest squared statistic is about χ² on 2 df.
        clear = critical * np.sqrt(-2 * np.log(2 * tail)) / -scipy.special.ndtri(tail)
        best = np.arctan(self.slope / s.unit_slope * across / up)
        step = 1.1 * clear * np.sqrt(var_slope) * across / up * np.cos(best) ** 2
        with np.errstate(divide="ignore", invalid="ignore"):
            angles = self._criterion.accepted_angles(best, step, critical, clear)
        if np.isinf(angles).any():
            return np.full((*x.shape, 2), WHOLE_LINE), np.array(WHOLE_LINE)

        slopes, dx = np.tan(angles) * up / across, (x[..., None] - s.mean_x) / s.unit_x
        heights = self._criterion.at(angles)[3] / np.cos(angles) * up + slopes * dx
        # Turning the line and lifting it are independent errors, so their squares add.
        estimate = self.line_at(x[..., None])
        turned = np.sort(heights + (s.mean_y - estimate) / s.unit_y) / critical
        margins = np.hypot(np.maximum(turned * [-1, 1], 0), np.sqrt(var_height))
        contrast = np.stack([np.ones_like(dx), dx - self._pivot], axis=-1)
        margins *= self._critical(contrast, x[..., None], tail)
        return estimate + s.unit_y * margins * [-1, 1], slopes * s.unit_slope

    def _line_limits(self, x: Floats, confidence_level: float) -> Floats:
        return self._limits_at(x, 1 - upper_probability(confidence_level))[0]

    def _limits(self, confidence_level: float) -> Floats:
        return np.array(self._limits_at(np.zeros(()), 1 - upper_probability(confidence_level)))

    @cached_property
    def _statistic(self) -> Floats:
        def clearance(deviate: float, term: int) -> float:
            """How far the term's limits are from holding zero."""
            limits = self._limits_at(np.zeros(()), scipy.special.ndtr(-deviate))[term]
            return np.arctan(np.min(limits / self.coef[term]))

        def deviate(term: int, least: float = 1e-4) -> float:
            if not self.coef[term] or clearance(least, term) <= 0:
                return 0.0
            if clearance(LARGEST_DEVIATE, term) >= 0:
                return LARGEST_DEVIATE
            return scipy.optimize.brentq(clearance, least, LARGEST_DEVIATE, (term,), xtol=1e-6)

        return np.sign(self.coef) * [deviate(0), deviate(1)]

    def _line_df(self, x: Floats) -> float:
        return np.inf

    @property
    def _design(self) -> tuple[Floats, Floats]:
        return self._weights, self._latent + self._pivot

    def _table(self) -> Any:
        return self._limits_table(0.95)

    def _title(self) -> str:
        return "York line"

    def _limit_notes(self, confidence_level: float) -> list[str]:
        scatter = f"MSWD {self.mswd:.3f} (p = {self.mswd_p_value:.4f})."
        if self.mswd_p_value < 0.05:
            scatter += " The points scatter more than their stated errors explain."
        limits = f"{confidence_level * 100:g}% limits by the score test, widened by the sandwich."
        return [UNBOUNDED if np.isinf(self._limits(confidence_level)).any() else limits, scatter]


def york(x: Any, y: Any, *, sx: Any, sy: Any, rho: Any = 0.0) -> YorkFit:
    """Fit a line to points whose errors have known standard deviations.

    Parameters
    ----------
    x, y
        One data set of three or more points. A point that lacks any of its five values is
        dropped and counted.
    sx, sy
        Standard deviations, not variances or weights: one number, or one for each point. A zero
        means an exact reading, so ``sx=0`` gives weighted least squares.
    rho
        The correlation between a point's two errors.

    Returns
    -------
    YorkFit
        The ``intercept`` and ``slope``, with ``conf_int()``, ``line_conf_int(x)`` and ``mswd``.
        ``classical_bse`` and ``classical_conf_int()`` give what other software prints.

    Notes
    -----
    The criterion can have several minima, and the lowest is taken. With X the estimated true x and
    m its weighted mean, York's variances are var(β̂₁) = 1/Σw(X − m)² and
    var(β̂₀) = 1/Σw + m² var(β̂₁). They are too small when the errors are large, so the limits invert
    the score test instead. Where the residuals scatter more than the stated errors explain, the
    limits widen to match an HC3 sandwich, on Satterthwaite's degrees of freedom if the MSWD is
    significant at 5%. They are unbounded if the data do not show that the true
    x varies, or do not rule out a vertical line. Unstated error in only one variable also biases
    the slope, and no interval allows for that.

    Examples
    --------
    >>> data = eiv.datasets.load("arsenate")
    >>> fit = eiv.york(data.aas, data.aes, sx=data.aas_se, sy=data.aes_se)
    >>> print(f"slope {fit.slope:.3f}, MSWD {fit.mswd:.3f}")
    slope 0.973, MSWD 1.358
    """
    pairs, (sx, sy, rho) = check_stated_errors(x, y, sx=sx, sy=sy, rho=rho)
    sample = Sample(pairs.x, pairs.y)
    dx, dy, sx, sy = sample.dx, sample.dy, sx / sample.unit_x, sy / sample.unit_y

    criterion = Criterion(dx, dy, sx, sy, rho)
    slope = criterion.best_slope() if sample.syy else 0.0

    variance = sy**2 + slope**2 * sx**2 - 2 * slope * rho * sx * sy
    if not variance.all():
        raise FitError("The line is flat, and sy is 0 for a point on it. Give y an error.")
    w = 1 / variance
    height = w @ (dy - slope * dx) / w.sum()
    e = dy - height - slope * dx
    latent = dx + w * e * (slope * sx**2 - rho * sx * sy)
    pivot = w @ latent / w.sum()

    line = slope * sample.unit_slope, sample.mean_y + height * sample.unit_y
    return YorkFit(
        **line_fields(pairs, sample, *line),
        std_resid=e * np.sqrt(w),
        _weights=w,
        _latent=latent - pivot,
        _pivot=pivot,
        _criterion=criterion,
    )
