"""What every fitted straight line can do.

The line's height at x is β₀ + β₁x, with the variance in equation (11.3). That is computed from the
height at the mean x and the slope, so that nothing cancels when x is far from zero.
"""

from abc import abstractmethod
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from eivlib._input.arrays import as_numbers
from eivlib._input.pairs import Pairs
from eivlib._support import Floats, pd
from eivlib.inference.fit import Fit, t_limits
from eivlib.lines.sample import Sample

UNBOUNDED = "The points are too few or too weakly related to bound the slope."
CURVED = "The residuals follow a curve (p < 0.01). Transform the readings, or narrow the range."
# A check on the residuals speaks when its normal deviate passes this, which has a chance of 1%.
CLEAR_DEVIATE = 2.576


class LineFit(Fit):
    """A fitted line, with the terms ``"Intercept"`` and ``"slope"``.

    Attributes
    ----------
    rows
        The index label, or else the position in the input, of each pair that was used.
    """

    sample: Sample
    rows: Any
    _df_lost: ClassVar[int] = 0

    @property
    @abstractmethod
    def _centred_cov(self) -> Floats:
        """The covariance of the line's height at the mean x and its slope, in sample units."""

    @property
    def intercept(self) -> Any:
        """The estimate of β₀."""
        return self.coef[..., 0][()]

    @property
    def slope(self) -> Any:
        """The estimate of β₁."""
        return self.coef[..., 1][()]

    @property
    def x(self) -> Floats:
        """The x values that were fitted, to rounding."""
        return self.sample.mean_x[..., None] + self.sample.unit_x[..., None] * self.sample.dx

    @property
    def y(self) -> Floats:
        """The y values that were fitted, to rounding."""
        return self.sample.mean_y[..., None] + self.sample.unit_y[..., None] * self.sample.dy

    @property
    def resid(self) -> Floats:
        """The vertical distances y − β₀ − β₁x, shape (..., n)."""
        return self.y - self.coef[..., :1] - self.coef[..., 1:] * self.x

    def line_at(self, x: Any) -> Any:
        """Return β₀ + β₁x at true values of x, with the batch's axes first.

        When x is read with error this is not the best prediction of y; least squares gives that.
        """
        x = as_numbers(x, "x")
        return _before(self.intercept, x) + _before(self.slope, x) * x

    def line_std_error(self, x: Any) -> Any:
        """Return the standard error of :meth:`line_at`."""
        x, sample, cov = as_numbers(x, "x"), self.sample, self._centred_cov
        dx = (x - _before(sample.mean_x, x)) / _before(sample.unit_x, x)
        height, both, slope = (_before(cov[..., i, j], x) for i, j in [(0, 0), (0, 1), (1, 1)])
        variance = height + 2 * dx * both + dx**2 * slope
        return _before(sample.unit_y, x) * np.sqrt(np.maximum(variance, 0))

    def line_conf_int(self, x: Any, *, confidence_level: float = 0.95) -> Floats:
        """Return pointwise confidence limits for :meth:`line_at`.

        They are t limits from :meth:`line_std_error`, except that York's and Passing-Bablok's come
        from their own tests. Where the slope's limits are unbounded, so are these.

        Parameters
        ----------
        x
            True values of x: one number or an array.
        confidence_level
            The coverage of each interval.

        Returns
        -------
        ndarray
            The lower and upper limits, in a last axis of two.

        Examples
        --------
        >>> data = eiv.datasets.load("creatinine")
        >>> fit = eiv.ols(data.serum, data.plasma)
        >>> fit.line_conf_int([1, 2]).shape
        (2, 2)
        """
        return self._line_limits(as_numbers(x, "x"), confidence_level)

    def classical_conf_int(self, *, confidence_level: float = 0.95) -> Any:
        """Return the textbook's limits, which other software prints.

        For least squares they are the estimate ± t × ``classical_bse``, on n − 2 degrees of
        freedom, and cover too little if the errors are larger far from the mean x. For Deming's
        lines they are ± t × SE, and cover too little when a few far points fix the line. York's are
        ± z × ``classical_bse``, and cover too little if the errors are large or understated.
        Passing and Bablok's are described under :func:`passing_bablok`.

        Parameters
        ----------
        confidence_level
            The nominal coverage.

        Returns
        -------
        pandas.DataFrame
            ``conf_low`` and ``conf_high`` for each term; an array for a batch.

        Examples
        --------
        >>> data = eiv.datasets.load("creatinine")
        >>> eiv.passing_bablok(data.serum, data.plasma).classical_conf_int().round(3)
                   conf_low  conf_high
        Intercept      -0.2     -0.020
        slope           1.0      1.173
        """
        limits = self._classical_limits(confidence_level)
        return self._label(limits, columns=("conf_low", "conf_high"))

    def _classical_limits(self, confidence_level: float) -> Floats:
        return t_limits(self.coef, self._std_error, self.nobs - 2, confidence_level)

    def _line_limits(self, x: Floats, confidence_level: float) -> Floats:
        return t_limits(self.line_at(x), self.line_std_error(x), self._line_df(x), confidence_level)

    @property
    def _design(self) -> tuple[Floats, Floats]:
        """Each point's weight, and its place along the line in the sample's units of x."""
        return np.ones(self.nobs), self.sample.dx

    @np.errstate(divide="ignore", invalid="ignore")
    def _line_df(self, x: Floats) -> Any:
        """Return Satterthwaite's degrees of freedom of the height at x, or of the slope at x = ∞.

        The height is Σcy, with c = αp + βq for the design's two columns p and q. Its robust
        variance is a sum of squares with weights c², so it has (Σc²)²/Σc⁴ degrees of freedom.
        """
        (w, latent), s = self._design, self.sample
        pivot = latent @ w / w.sum()
        p = np.sqrt(w / w.sum())
        q = p * (latent - pivot[..., None])
        spread = np.sqrt(np.vecdot(q, q))
        dx = (x - _before(s.mean_x + s.unit_x * pivot, x)) / _before(s.unit_x, x)
        angle = np.arctan2(dx, _before(spread, x))
        # With c² expanded into three terms, the sums over points are taken once, not at each x.
        q /= spread[..., None]
        terms = (np.cos(angle) ** 2, p * p), (np.sin(2 * angle), p * q), (np.sin(angle) ** 2, q * q)
        fourth = sum(a * b * _before(np.vecdot(f, g), x) for a, f in terms for b, g in terms)
        return np.fmin(np.maximum(1 / fourth - self._df_lost, 1), self.nobs - 2)

    @cached_property
    def _df(self) -> Any:
        return np.broadcast_to(self._line_df(np.array([0, np.inf])), self.coef.shape)

    @property
    def _cov(self) -> Floats:
        sample = self.sample
        to_terms = np.zeros((*sample.shape, 2, 2))
        to_terms[..., 0, 0] = sample.unit_y
        to_terms[..., 0, 1] = -sample.mean_x * sample.unit_slope
        to_terms[..., 1, 1] = sample.unit_slope
        return to_terms @ self._centred_cov @ to_terms.mT

    @property
    def _std_error(self) -> Floats:
        of_slope = self.sample.unit_slope * np.sqrt(self._centred_cov[..., 1, 1])
        return np.stack([self.line_std_error(0.0), of_slope], axis=-1)

    @property
    def is_curved(self) -> bool:
        """Whether a robust score test for a quadratic term rejects at 1%. One data set only."""
        w, place = self._design
        powers = np.vander((place - place.mean()) / (np.ptp(place) or 1), 3, increasing=True)
        quadratic = np.linalg.qr(np.sqrt(w)[:, None] * powers)[0][:, -1]
        scores = quadratic * np.sqrt(w) * self._scaled_resid
        is_clear = abs(scores.sum()) > CLEAR_DEVIATE * np.linalg.norm(scores)
        return bool(is_clear) and len(np.unique(place)) > 2

    @property
    def _scaled_resid(self) -> Floats:
        """The residuals on a scale near one, and 0 where they are only rounding."""
        return np.round(self.resid / (np.abs(self.y).max() or 1), 12)

    def _limits_table(self, confidence_level: float) -> Any:
        """Return the estimates and their limits alone, for one data set."""
        low, high = self._limits(confidence_level).T
        columns = {"term": self.terms, "estimate": self.coef, "conf_low": low, "conf_high": high}
        return pd.DataFrame(columns)

    @abstractmethod
    def _limit_notes(self, confidence_level: float) -> list[str]:
        """Say how the limits of one data set were found."""

    def _notes(self, confidence_level: float = 0.95) -> list[str]:
        if self.sample.shape:
            return super()._notes()
        if self.nobs == 2:
            return [*super()._notes(), "Two points fix a line but give no interval."]
        return [*super()._notes(), *self._limit_notes(confidence_level), *[CURVED] * self.is_curved]


def _before(values: Any, x: Floats) -> Floats:
    return np.reshape(values, np.shape(values) + (1,) * x.ndim)


def line_fields(pairs: Pairs, sample: Sample, slope: Any, height: Any = None) -> dict[str, Any]:
    """Return the fields of a :class:`LineFit`. Its ``height`` at the mean x defaults to ȳ."""
    intercept = (sample.mean_y if height is None else height) - slope * sample.mean_x
    return {
        "terms": ("Intercept", "slope"),
        "coef": np.stack([intercept, slope], axis=-1),
        "nobs": sample.n,
        "n_dropped": pairs.n_dropped,
        "converged": np.isfinite(slope) if sample.shape else bool(np.isfinite(slope)),
        "labelled": not sample.shape,
        "sample": sample,
        "rows": pairs.rows,
    }
