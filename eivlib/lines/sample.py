"""Centred data and their sums of squares, from which every line is computed."""

from dataclasses import dataclass

import numpy as np

from eivlib._support.batches import map_batch
from eivlib._support.types import Floats

# Products of several sums of squares inside this range can neither overflow nor underflow.
SAFE_SQUARES = (1e-50, 1e50)


@dataclass(frozen=True, eq=False)
class Sample:
    """A private, centred copy of the data: x = mean_x + unit_x × dx, and likewise y.

    ``dx`` and ``dy`` have shape (..., n) and the rest (...). The sums of squares are those of
    ``dx`` and ``dy``. The units are 1 unless the data are extremely large or small.
    """

    dx: Floats
    dy: Floats
    mean_x: Floats
    mean_y: Floats
    unit_x: Floats
    unit_y: Floats
    sxx: Floats
    syy: Floats
    sxy: Floats

    @property
    def n(self) -> int:
        return self.dx.shape[-1]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.dx.shape[:-1]

    @property
    def unit_slope(self) -> Floats:
        return self.unit_y / self.unit_x

    def residual_squares(self, slope: Floats) -> Floats:
        """Σ(dy − slope × dx)², from the residuals: the sums of squares would cancel."""

        def of_chunk(dx: Floats, dy: Floats, slope: Floats) -> Floats:
            residuals = slope[:, None] * dx
            residuals -= dy
            return sum_of_products(residuals, residuals)

        return map_batch(of_chunk, self.shape, self.n, self.dx, self.dy, slope)


def sum_of_products(a: Floats, b: Floats) -> Floats:
    """Σ a × b along the last axis."""
    return np.einsum("...i,...i->...", a, b)


def centre(x: Floats, y: Floats, shape: tuple[int, ...] = ()) -> Sample:
    """Centre x and y, broadcast against each other and against the leading axes ``shape``."""
    batch = np.broadcast_shapes(x.shape[:-1], y.shape[:-1])
    try:
        shape = np.broadcast_shapes(batch, shape)
    except ValueError:
        raise ValueError(
            f"Got {shape} ratios for {batch} data sets. Give one, or one each."
        ) from None
    (dx, *of_x), (dy, *of_y) = _centre(x), _centre(y)
    scalars = (*of_x, *of_y, sum_of_products(dx, dy))
    mean_x, unit_x, sxx, mean_y, unit_y, syy, sxy = (_spread(v, shape) for v in scalars)
    dx, dy = (_spread(d, (*shape, x.shape[-1])) for d in (dx, dy))
    return Sample(dx, dy, mean_x, mean_y, unit_x, unit_y, sxx, syy, sxy)


def _spread(values: Floats, shape: tuple[int, ...]) -> Floats:
    return np.asarray(values) if values.shape == shape else np.broadcast_to(values, shape)


def _centre(values: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    # Starting from the first value centres a constant column to exactly zero.
    deviations = values - values[..., :1]
    shift = np.einsum("...i->...", deviations) / values.shape[-1]
    deviations -= shift[..., None]
    squares = sum_of_products(deviations, deviations)
    unit = np.ones_like(squares)
    if ((squares < SAFE_SQUARES[0]) | (squares > SAFE_SQUARES[1])).any():
        # Dividing by a power of two changes no digit.
        unit = np.ldexp(1.0, np.frexp(np.abs(deviations).max(axis=-1))[1])
        deviations /= unit[..., None]
        squares = sum_of_products(deviations, deviations)
    return deviations, values[..., 0] + shift, unit, squares
