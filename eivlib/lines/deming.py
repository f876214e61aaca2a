"""Deming's line: maximum likelihood with error in both variables and a known ratio.

With λ = σδ²/σε² and e = y − β₀ − β₁x, the line minimises Q = λ/(1 + λβ₁²) × Σe², equation (4.5).
Its estimating equations are Σe = 0 and Σξ̂e = 0, equation (4.9), and equation (4.7) is their root.
"""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from eivlib._input.arrays import check_choice, upper_probability
from eivlib._input.pairs import check_pairs, check_ratio
from eivlib._support import FitError, Floats
from eivlib.inference.fit import t_limits, two_sided_p_value
from eivlib.inference.sets import SlopeSet
from eivlib.lines import resampling
from eivlib.lines import slope_sets as geometry
from eivlib.lines.line_fit import LineFit, line_fields
from eivlib.lines.robust_set import RobustSet
from eivlib.lines.sample import Sample
from eivlib.lines.stages import best_slope, project_latent

SLOPE_SETS = {
    "robust": "robust set",
    "normal_errors": "normal-errors set",
    "creasy_williams": "Creasy-Williams set",
    "wald": "Wald interval",
    "jackknife": "jackknife interval",
    "bootstrap": "percentile bootstrap interval",
}


@dataclass(frozen=True)
class FunctionalEstimates:
    """Maximum likelihood with each ξ a parameter. Both variances tend to half the truth."""

    var_x_error: Any
    var_y_error: Any


@dataclass(frozen=True)
class StructuralEstimates:
    """Maximum likelihood with ξ ~ N(μ, σξ²); ``tau2`` is σξ²/σδ². All are consistent."""

    mean_latent: Any
    var_latent: Any
    var_x_error: Any
    var_y_error: Any
    tau2: Any


class KnownRatioFit(LineFit):
    """A line fitted with a known λ, ``var_ratio_xy``, and with jackknife standard errors."""

    var_ratio_xy: Any

    @property
    @abstractmethod
    def _left_out(self) -> Floats:
        """The height at the mean x and the slope without each point, in sample units."""

    @property
    def slopes_left_out(self) -> Floats:
        """The slope without each point in turn, shape (..., n)."""
        return self._left_out[..., 1, :] * self.sample.unit_slope[..., None]

    @property
    def latent_x(self) -> Floats:
        """The estimate of each true x, shape (..., n)."""
        line = {"intercept": self.intercept, "slope": self.slope}
        return project_latent(self.x, self.y, **line, var_ratio_xy=self.var_ratio_xy)


class DemingFit(KnownRatioFit):
    """The result of :func:`deming`."""

    _ratio: Floats  # λ in the sample's units

    @property
    def structural(self) -> StructuralEstimates:
        """The variances when ξ is normal, with σ̂δ² = Q/n, σ̂ε² = σ̂δ²/λ and σ̂ξ² = Sxy/(nβ̂₁)."""
        axes, s = self._axes, self.sample
        with np.errstate(divide="ignore", invalid="ignore"):
            total = axes.short**2 / (axes.share_y + axes.share_x * axes.slope**2) / s.n
            total = np.where(axes.short == 0, 0, total)
            var_delta = axes.share_x * total
            var_latent = np.where(axes.slope, s.sxy / axes.slope / s.n, s.sxx / s.n - var_delta)
            return StructuralEstimates(
                mean_latent=np.where(self.converged, s.mean_x, np.nan)[()],
                var_latent=var_latent * s.unit_x**2,
                var_x_error=var_delta * s.unit_x**2,
                var_y_error=axes.share_y * total * s.unit_y**2,
                tau2=var_latent / var_delta,
            )

    @property
    def functional(self) -> FunctionalEstimates:
        """The variances when ξ is fixed, with σ̂δ² = Q/(2n), exactly half the structural value."""
        structural = self.structural
        return FunctionalEstimates(structural.var_x_error / 2, structural.var_y_error / 2)

    @property
    def signal(self) -> Any:
        """The statistic W. If ξ does not vary and the errors are normal, W/2 ~ F(2, n − 2)."""
        aspect = self._axes.aspect
        signal = (self.nobs - 2 or np.nan) * geometry.greatest_lean(aspect) ** 2
        return np.where(aspect == geometry.THINNEST, np.inf, signal)[()]

    def slope_set(
        self, method: str = "robust", *, confidence_level: float = 0.95, rng: Any = None
    ) -> SlopeSet:
        """Return a confidence set for the slope.

        Parameters
        ----------
        method
            ``"robust"`` allows errors that are not normal or that change in size.
            ``"creasy_williams"`` is exact for normal errors and has two branches.
            ``"normal_errors"`` is its principal branch, or the whole line when the data do not
            show that ξ varies. ``"wald"``, ``"jackknife"`` and ``"bootstrap"`` (percentiles of
            999 resamples) are intervals about the estimate, and fail when the data are weak.
        confidence_level
            The probability that the set holds the true slope.
        rng
            A seed or a generator, for the bootstrap.

        Returns
        -------
        SlopeSet
            An interval, two rays, two arcs or the whole line, with ``low``, ``high``,
            ``is_bounded`` and ``contains(slope)``. A batch gives one set for each data set.

        Examples
        --------
        >>> data = eiv.datasets.load("creatinine")
        >>> eiv.deming(data.serum, data.plasma, var_ratio_xy=1).slope_set("creasy_williams")
        95% Creasy-Williams set for the slope: -1.0134 to -0.8871, or 0.9868 to 1.1272
        """
        check_choice(method, "method", SLOPE_SETS)
        upper_probability(confidence_level)
        arcs = np.full((*self.sample.shape, 1, 2), np.nan)
        if self.nobs > 2:
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                arcs = self._arcs(method, confidence_level, rng)
            arcs = arcs * np.where(self.converged, self.sample.unit_slope, np.nan)[..., None, None]
        return SlopeSet(arcs, f"{100 * confidence_level:g}% {SLOPE_SETS[method]} for the slope")

    def _arcs(self, method: str, level: float, rng: Any) -> Floats:
        match method:
            case "robust":
                return self._robust.arcs(level)
            case "normal_errors":
                return geometry.normal_errors_arcs(self._axes, self.nobs, level)
            case "creasy_williams":
                return geometry.creasy_williams_arcs(self._axes, self.nobs, level)
            case "bootstrap":
                return resampling.bootstrap_arcs(self.sample, self._ratio, level, rng)
            case "wald":
                std_error = geometry.wald_std_error(self._axes, self.nobs)
            case _:
                # The variance is NaN when leaving out one point leaves no slope.
                std_error = np.sqrt(np.nan_to_num(self._centred_cov[..., 1, 1], nan=np.inf))
        return t_limits(self._axes.slope, std_error, self.nobs - 2, level)[..., None, :]

    @property
    def _left_out(self) -> Floats:
        return resampling.leave_one_out(self.sample.dx, self.sample.dy, self._ratio)

    @property
    def most_influential(self) -> Any:
        """The label of the row whose removal changes the slope most. One data set only."""
        if self.sample.shape:
            raise ValueError("most_influential needs one data set, not a batch.")
        # Angles, because a steep line tips from +∞ to −∞ with hardly a movement.
        slopes, scale = self._left_out[1], np.sqrt(self.sample.sxx / (self.sample.syy or 1))
        turn = np.abs(np.sin(np.arctan(slopes * scale) - np.arctan(self._axes.slope * scale)))
        return self.rows[int(np.argmax(np.nan_to_num(turn, nan=1)))]

    def _line_limits(self, x: Floats, confidence_level: float) -> Floats:
        """Return jackknife t limits, unbounded when the slope's set is."""
        limits = super()._line_limits(x, confidence_level)
        slopes = self.slope_set(confidence_level=confidence_level)
        no_variance = np.isnan(self._centred_cov[..., 1, 1])
        limits[(~slopes.is_bounded | no_variance) & ~np.isnan(slopes.low)] = geometry.WHOLE_LINE
        return limits

    @cached_property
    def _axes(self) -> geometry.Axes:
        slope = np.asarray(self.slope / self.sample.unit_slope)
        return geometry.principal_axes(self.sample, slope, self._ratio)

    @cached_property
    def _design(self) -> tuple[Any, Floats]:
        axes, s = self._axes, self.sample
        on_x, on_y = np.stack([axes.share_y, axes.share_x * axes.slope]) * s.sxx**0.5 / axes.long
        return np.ones(s.n), on_x[..., None] * s.dx + on_y[..., None] * s.dy

    @cached_property
    def _robust(self) -> RobustSet:
        return RobustSet(self.sample, self._axes, self._df[..., 1])

    @cached_property
    def _centred_cov(self) -> Floats:
        cov = resampling.deming_jackknife_cov(self.sample, self._ratio)
        return np.where(self._has_interval[..., None, None], cov, np.nan)

    @property
    def _has_interval(self) -> Any:
        return np.logical_and(self.converged, self.nobs > 2)

    def _robust_test(self, slope: Any) -> Floats:
        return np.where(self._has_interval[..., None], self._robust.test(slope), np.nan)

    @property
    def _statistic(self) -> Floats:
        return np.stack([super()._statistic[..., 0], self._robust_test(0)[..., 0]], axis=-1)

    @property
    def _p_value(self) -> Floats:
        of_intercept = two_sided_p_value(super()._statistic[..., 0], self._df[..., 0])
        # The intercept's interval is unbounded, and so holds zero, for as long as the slope's
        # set holds the vertical.
        vertical = self._robust_test(np.finfo(float).max ** 0.25)[..., 1]
        return np.stack([np.maximum(of_intercept, vertical), self._robust_test(0)[..., 1]], axis=-1)

    def _limits(self, confidence_level: float) -> Floats:
        slopes = self.slope_set(confidence_level=confidence_level)
        of_intercept = self.line_conf_int(0.0, confidence_level=confidence_level)
        return np.stack([of_intercept, np.stack([slopes.low, slopes.high], axis=-1)], axis=-2)

    def _title(self) -> str:
        if np.ndim(self.var_ratio_xy):
            return "Deming lines"
        return f"Deming line, var(x error) / var(y error) = {self.var_ratio_xy:.4g}"

    def _limit_notes(self, confidence_level: float) -> list[str]:
        notes = [
            f"Jackknife standard errors. {100 * confidence_level:g}% limits: the robust set for "
            "the slope, with its own test; jackknife t for the intercept."
        ]
        if not (slopes := self.slope_set(confidence_level=confidence_level)).is_bounded:
            notes.append(
                f"The slope's set is {slopes.in_words()}. One gross outlier can cause this; "
                f"the most influential point is row {self.most_influential}."
            )
        return notes


def deming(x: Any, y: Any, *, var_ratio_xy: Any) -> DemingFit:
    """Fit a line when both x and y are read with error.

    Parameters
    ----------
    x, y
        Shape (..., n). Leading axes are separate data sets. One data set loses its incomplete
        pairs, which are counted; in a batch, a data set with a NaN fails.
    var_ratio_xy
        λ = var(x error) / var(y error). Some software wants the reciprocal. 0 gives the
        OLS line, and ``inf`` the reverse regression. An array fits one line for each value.

    Returns
    -------
    DemingFit
        The ``intercept`` and ``slope``, with ``slope_set()``, ``conf_int()``, ``tidy()`` and
        ``line_conf_int(x)``. ``latent_x`` estimates the true x, and ``structural`` and
        ``functional`` hold the variances.

    Raises
    ------
    ValueError
        For bad input; its subclass ``FitError`` if the best line of a single data set is vertical,
        or every line fits equally well.

    Notes
    -----
    The slope minimises Q = λ/(1 + λβ₁²) × Σ(y − β₀ − β₁x)². Standard errors are the
    jackknife's. The slope's limits and p-value come from the robust set, which is unbounded when
    the data are too weak to rule out a vertical line. The degrees of freedom are Satterthwaite's,
    and are few when a few far points fix the line. No interval allows for a wrong λ.

    Examples
    --------
    >>> data = eiv.datasets.load("creatinine")
    >>> fit = eiv.deming(data.serum, data.plasma, var_ratio_xy=1)
    >>> fit.slope_set()
    95% robust set for the slope: 1.0014 to 1.1113
    """
    pairs, ratio = check_pairs(x, y), check_ratio(var_ratio_xy)
    sample = Sample(pairs.x, pairs.y, ratio.shape)
    with np.errstate(over="ignore"):
        rescaled = np.asarray(ratio * sample.unit_slope * sample.unit_slope)
    slope = best_slope(sample.sxx, sample.syy, sample.sxy, rescaled)
    if not sample.shape and not np.isfinite(slope):
        raise FitError(_why_no_slope(sample, vertical=bool(np.isinf(slope))))
    slope = np.where(np.isinf(slope), np.nan, slope) * sample.unit_slope
    return DemingFit(**line_fields(pairs, sample, slope), var_ratio_xy=ratio[()], _ratio=rescaled)


def _why_no_slope(sample: Sample, *, vertical: bool) -> str:
    if vertical:
        cause = "x is constant" if sample.sxx == 0 else "x and y are uncorrelated and y varies more"
        return f"The best line is vertical, because {cause}. Collect a wider range of x."
    cause = "all the points coincide" if sample.sxx == 0 else "the cloud of points is round"
    return f"The slope is undefined, because {cause}. Collect a wider range of x."
