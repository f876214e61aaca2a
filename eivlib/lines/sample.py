"""Centred data and their sums of squares, from which every line is computed."""

import numpy as np

from eivlib._input.arrays import shared_batch
from eivlib._support import Floats, map_batch

# Products of several sums of squares inside this range can neither overflow nor underflow.
SAFE_SQUARES = (1e-50, 1e50)


class Sample:
    """A private, centred copy of the data: x = mean_x + unit_x × dx, and likewise y.

    ``dx`` and ``dy`` have shape (..., n) and the rest (...). The sums of squares are those of
    ``dx`` and ``dy``. The units are 1 unless the data are extremely large or small. The batch's
    ``shape`` is that of x, of y and of the ``ratios``, broadcast together.
    """

    def __init__(self, x: Floats, y: Floats, ratios: tuple[int, ...] = ()) -> None:
        self.n, batch = x.shape[-1], np.broadcast_shapes(x.shape[:-1], y.shape[:-1])
        fault = f"Got {ratios} ratios for {batch} data sets"
        self.shape = shape = shared_batch(fault, batch, ratios)
        (dx, *of_x), (dy, *of_y) = _centre(x), _centre(y)
        self.dx, self.dy = (np.broadcast_to(d, (*shape, self.n)) for d in (dx, dy))
        self.mean_x, self.unit_x, self.sxx = (np.broadcast_to(v, shape) for v in of_x)
        self.mean_y, self.unit_y, self.syy = (np.broadcast_to(v, shape) for v in of_y)
        self.sxy: Floats = np.broadcast_to(sum_of_products(dx, dy), shape)
        self.unit_slope: Floats = self.unit_y / self.unit_x

    def residual_squares(self, slope: Floats) -> Floats:
        """Σ(dy − slope × dx)², from the residuals: the sums of squares would cancel."""

        def of_chunk(dx: Floats, dy: Floats, slope: Floats) -> Floats:
            residuals = dy - slope[:, None] * dx
            return sum_of_products(residuals, residuals)

        return map_batch(of_chunk, self.shape, self.n, self.dx, self.dy, slope)


def sum_of_products(a: Floats, b: Floats) -> Floats:
    """Σ a × b along the last axis. Unlike ``np.vecdot``, it overflows without a warning."""
    return np.einsum("...i,...i->...", a, b)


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
