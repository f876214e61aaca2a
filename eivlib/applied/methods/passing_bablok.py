"""The Passing-Bablok line: a median of the slopes between pairs of points.

With the residual e = y − β₀ − β₁x and the position a = x + y, it solves equation (11.9):

    T = Σ_{i<j} sign(aⱼ − aᵢ) sign(eⱼ − eᵢ) = 0,        S = Σ sign(eᵢ) = 0.

T is Kendall's statistic, and counts the pairs' slopes above β₁ minus those below. The confidence
limits are the extremes over all lines at which (T, S) lies inside its confidence ellipse. The
ellipse comes from each point's contribution to T and S, as the meat of a sandwich does.
"""

from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import scipy

from eivlib._support import FitError, Floats, chunks
from eivlib.applied.methods.inputs import as_written, check_one_data_set
from eivlib.applied.methods.pair_slopes import PairSlopes
from eivlib.applied.methods.rounding import ROUNDING, merge_ties, offsets_within, rounding_steps
from eivlib.inference.fit import t_quantile
from eivlib.inference.sandwich import meat
from eivlib.lines.line_fit import UNBOUNDED, LineFit, line_fields
from eivlib.lines.sample import Sample
from eivlib.lines.slope_sets import WHOLE_LINE

MOST_POINTS = 30_000
# A point's contribution to T is estimated from at most this many other points.
MOST_PARTNERS = 1000
AROUND_ELLIPSE = np.linspace(0, 2 * np.pi, 16, endpoint=False)


def _intercepts(points: PairSlopes, slopes: Floats, scores: Any = 0) -> Floats:
    """Return the β₀ at which S equals each score, given each slope. At 0 it is the median."""
    n, line = points.x.size, np.arange(slopes.size)
    ordered = np.sort(points.y - slopes[:, None] * points.x)
    rank = np.clip((n - 1 - scores) / 2, 0, n - 1)
    below, above = (ordered[line, to_whole(rank).astype(int)] for to_whole in (np.floor, np.ceil))
    found = below + rank % 1 * (above - below)
    return np.where(np.abs(found) <= ROUNDING * np.abs(points.y).mean(), 0.0, found)


@np.errstate(invalid="ignore")
def _median_line(points: PairSlopes) -> Floats:
    """Return the intercept and slope at which T = S = 0."""
    slope = points.at([0])
    return np.concatenate([_intercepts(points, slope), slope])


def _kendall(points: PairSlopes) -> float:
    """Return the number of rising pairs minus the number of falling ones, if there are no ties."""
    n = points.x.size
    return scipy.stats.kendalltau(points.x, points.y)[0] * n * (n - 1) / 2


def _classical_sd(n: int) -> float:
    """Return the SD of Kendall's statistic for two independent variables."""
    return np.sqrt(n * (n - 1) * (2 * n + 5) / 18)


class _Spread:
    """The points spread over their rounding steps, their line, and its test by T and S."""

    def __init__(self, read: PairSlopes, kendall: float) -> None:
        self.n, self.steps = read.x.size, rounding_steps(read.x, read.y)
        self.points, self.kendall, self.copies = read, kendall, 1
        self.spread = [np.array([read.x, read.y])]
        if self.steps.any():
            # Two copies with opposite offsets cancel most of the noise of the spreading itself.
            # With many points, the even offsets of one copy already do so.
            self.spread = [self.spread[0] + side * offsets_within(self.steps) for side in (1, -1)]
            self.copies = 2 if self.n <= MOST_PARTNERS else 1
            self.points = PairSlopes(*np.hstack(self.spread[: self.copies]))
            self.kendall = _kendall(self.points) / self.copies**2
        self.line = _median_line(self.points)
        self._lines: dict[float, Floats | None] = {}

    @cached_property
    def ellipse(self) -> tuple[float, float, float]:
        """The standard deviations of T and S, and their correlation."""
        shares = np.mean([self._contributions(*pair) for pair in product(self.spread, repeat=2)], 0)
        (var_t, cov), (_, var_s) = meat(shares.T)
        # Points exactly on a line contribute nothing, and any variance gives that line back.
        sd_t, sd_s = np.sqrt(var_t) or _classical_sd(self.n), np.sqrt(var_s or self.n)
        return sd_t, sd_s, np.clip(cov / (sd_t * sd_s), -1, 1)

    def _contributions(self, points: Floats, others: Floats) -> Floats:
        """Return each point's contribution to T and to S, shape (2, n)."""
        intercept, slope = self.line
        partners = np.arange(0, self.n, -(-self.n // MOST_PARTNERS))
        to_along_and_across = np.array([[1, 1], [-slope, 1]])
        a, e = to_along_and_across @ points
        other_a, other_e = (to_along_and_across @ others)[:, partners]
        # The pair that gives the slope, and the point that gives the intercept, lie on the line.
        tie = 1e-11 * (np.abs(points[1]) + np.abs(slope * points[0]))

        def sign(values: Floats, within: Any) -> Any:
            return (values > within).astype(np.int8) - (values < -within)

        to_t = np.empty(self.n)
        for i in chunks(self.n, partners.size):
            signs = sign(a[i, None] - other_a, 0) * sign(e[i, None] - other_e, tie[i, None])
            signs[np.arange(i.start, i.stop)[:, None] == partners] = 0
            to_t[i] = signs.sum(axis=1) * self.n / partners.size
        return np.array([to_t - to_t.mean(), sign(e - intercept, tie)])

    def lines(self, confidence_level: float) -> Floats | None:
        """Return intercepts and slopes around the ellipse, or None if they are unbounded."""
        if confidence_level not in self._lines:
            self._lines[confidence_level] = self._find_lines(confidence_level)
        return self._lines[confidence_level]

    def _find_lines(self, confidence_level: float) -> Floats | None:
        sd_t, sd_s, correlation = self.ellipse
        # The variance of T is estimated, while that of a sum of signs is nearly known.
        t, z = t_quantile([self.n - 2, np.inf], confidence_level)
        if not self.kendall > t * sd_t:
            return None
        slopes = self.points.at(self.copies**2 * t * sd_t * np.cos(AROUND_ELLIPSE))
        if np.isinf(slopes).any():
            return None
        of_s = self.copies * z * sd_s * np.cos(AROUND_ELLIPSE - np.arccos(correlation))
        return np.array([_intercepts(self.points, slopes, of_s), slopes])


class PassingBablokFit(LineFit):
    """The result of :func:`passing_bablok`.

    The limits do not come from standard errors. Those in ``bse`` and ``tidy()``, and with them
    the intercept's p-value, are approximations made from the 95% limits.

    Attributes
    ----------
    classical_coef
        The intercept and slope of the readings as they are. Without ties it equals ``coef``.
    """

    classical_coef: Floats
    _points: PairSlopes
    _spread: _Spread
    _sign: int

    @property
    def unrounded_coef(self) -> Floats:
        """Another name for ``coef``."""
        return self.coef

    def _extremes(self, weights: Floats, confidence_level: float) -> Floats:
        """Return the limits of each row of ``weights`` times (β₀, β₁)."""
        if (lines := self._spread.lines(confidence_level)) is None:
            return np.full((*weights.shape[:-1], 2), WHOLE_LINE)
        values = self._sign * weights @ lines
        return np.stack([values.min(axis=-1), values.max(axis=-1)], axis=-1)

    def _limits(self, confidence_level: float) -> Floats:
        return self._extremes(np.eye(2), confidence_level)

    def _line_limits(self, x: Floats, confidence_level: float) -> Floats:
        return self._extremes(np.stack([np.ones_like(x), x], axis=-1), confidence_level)

    def _classical_limits(self, confidence_level: float) -> Floats:
        reach = t_quantile(np.inf, confidence_level) * _classical_sd(self.nobs)
        slopes, limits = self._points.at([-reach, reach]), np.full((2, 2), WHOLE_LINE)
        if _kendall(self._points) > reach and np.isfinite(slopes).all():
            limits = np.sort(self._sign * np.array([_intercepts(self._points, slopes), slopes]))
        return limits

    @property
    def _centred_cov(self) -> Floats:
        if (lines := self._spread.lines(0.95)) is None:
            return np.full((2, 2), np.nan)
        s, (intercepts, slopes) = self.sample, lines
        in_sample_units = [(intercepts + slopes * s.mean_x) / s.unit_y, slopes / s.unit_slope]
        # Points around an ellipse of radius t have t²/2 times the covariance that defines it.
        return 2 * np.cov(in_sample_units, bias=True) / t_quantile(self.nobs - 2, 0.95) ** 2

    @property
    def _std_error(self) -> Floats:
        return np.nan_to_num(super()._std_error, nan=np.inf)

    @property
    def _statistic(self) -> Floats:
        trend = max(self._spread.kendall / self._spread.ellipse[0], 0)
        return np.array([np.nan_to_num(super()._statistic[0]), self._sign * trend])

    def _line_df(self, x: Floats) -> int:
        return self.nobs - 2

    @property
    def _design(self) -> tuple[Floats, Floats]:
        return np.ones(self.nobs), self.x + self._sign * self.y

    def _table(self) -> Any:
        return self._limits_table(0.95)

    def _title(self) -> str:
        return "Passing-Bablok line"

    def _limit_notes(self, confidence_level: float) -> list[str]:
        notes = [f"{100 * confidence_level:g}% limits by ranks, with a robust variance."]
        if self._spread.lines(confidence_level) is None:
            notes = [UNBOUNDED]
        if (steps := self._spread.steps).any():
            notes.append(
                f"The readings look rounded to {steps[steps > 0].min():.4g}, and were spread over "
                f"that step. Without that, the classical slope is {self.classical_coef[1]:.4f}."
            )
        return notes


def passing_bablok(x: Any, y: Any) -> PassingBablokFit:
    """Fit a line that resists outliers, to two methods that read in the same units.

    Parameters
    ----------
    x, y
        One data set of at most 30,000 pairs: the work grows as n². Incomplete pairs are dropped
        and counted. Rescaling both leaves the slope alone; rescaling only one changes the line.

    Returns
    -------
    PassingBablokFit
        The ``intercept`` and ``slope``, with ``conf_int()`` and ``line_conf_int(x)``.
        ``classical_coef`` and ``classical_conf_int()`` give what other software prints.

    Notes
    -----
    The slope is the median of the slopes between pairs of points, where slopes of −1 are left out
    and those below −1 rank above all others. The intercept is the median of y − β₁x. Falling data
    are fitted as −y, and the line negated.

    Rounding, which is recognised from ties, holds that median at a slope of exactly 1. So each
    reading is first moved to a place of its own within its rounding step, with no random numbers.
    The limits also allow for errors that change in size. They are unbounded unless Kendall's test
    shows a trend, and the slope's p-value is that test's.

    The classical limits for the slope are where Kendall's statistic is ±z√(n(n − 1)(2n + 5)/18),
    and the intercept's are the medians of y − β₁x at those slopes. They cover too little if the
    readings are rounded or the errors grow with the level.

    The method asks for no error ratio but assumes one. With normal errors it is consistent when
    var(x error) / var(y error) = 1/β₁, which near a slope of one means equally precise methods.

    Examples
    --------
    >>> data = eiv.datasets.load("creatinine")
    >>> eiv.passing_bablok(data.serum, data.plasma).conf_int().round(3)
               conf_low  conf_high
    Intercept    -0.190     -0.034
    slope         1.021      1.165
    """
    pairs = check_one_data_set(x, y, "passing_bablok", at_most=MOST_POINTS)
    if np.ptp(pairs.y) <= ROUNDING * abs(pairs.y[0]):
        raise ValueError(f"y is constant at {pairs.y[0]:g}, so no pair rises or falls. Check y.")
    x, y = (merge_ties(v, np.abs(v)) for v in (as_written(pairs.x, x), as_written(pairs.y, y)))
    points = PairSlopes(x, y)
    if not (kendall := _kendall(points)):
        raise FitError(
            "As many pairs of points rise as fall, so the line has no direction. Collect a wider "
            "range of x."
        )
    sign = 1 if kendall > 0 else -1
    points = points if sign > 0 else PairSlopes(x, -y)
    spread = _Spread(points, abs(kendall))
    classical = _median_line(points) if spread.steps.any() else spread.line
    if np.isinf([classical[1], spread.line[1]]).any():
        raise FitError(
            "The median slope is vertical: too many pairs of points share an x or fall steeply. "
            "Collect a wider range of x."
        )
    # A line through every point needs no correction for rounding.
    is_exact = np.ptp(points.y - classical[1] * points.x) <= ROUNDING * np.abs(y).max()
    line, classical = sign * np.array([classical if is_exact else spread.line, classical]) + 0.0
    fields = line_fields(pairs, Sample(pairs.x, pairs.y), line[1])
    fields |= {"coef": line, "classical_coef": classical}
    return PassingBablokFit(**fields, _points=points, _spread=spread, _sign=sign)
