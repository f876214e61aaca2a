"""The equations of some of a batch's data sets, and their derivatives.

The steps of the central differences find their own size, whatever the units of each parameter.
The derivative is (f(θ + h) − f(θ − h))/2h. If h is too short, rounding hides the change; if it is
too long, f bends, which shows as f(θ + h) − 2f(θ) + f(θ − h).
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from eivlib._support import Floats, Integers


class System(NamedTuple):
    """``psi`` takes θ (p, k) for the whole batch, and gives p arrays (k, N).

    It holds its own data, so the data sets that are not in ``which`` wait at their ``start``.
    """

    psi: Callable[[Floats], list[Floats]]
    start: Floats
    which: Integers

    def take(self, chosen: Any) -> Self:
        return self._replace(which=self.which[chosen])

    def rows(self, theta: Floats) -> list[Floats]:
        """Return each equation's value in each row."""
        if theta.shape == self.start.shape:
            return self.psi(theta)
        whole = self.start.copy()
        whole[:, self.which] = theta
        return [equation[self.which] for equation in self.psi(whole)]

    def totals(self, theta: Floats) -> Floats:
        return totals(self.rows(theta))


def totals(rows: Any) -> Floats:
    """Sum each equation over its rows."""
    return np.array([np.einsum("kn->k", equation) for equation in rows])  # faster than sum


def lengths(rows: Any) -> Floats:
    """Return the root of each equation's sum of squares."""
    return np.sqrt([np.einsum("kn,kn->k", equation, equation) for equation in rows])


# A step should change some equation by more than rounding could, and bend none of them.
STEP, MOST_BEND, ROUNDING = 1e-5, 1e-4, 1e-12
# One for each try. The last tries settle for less, since a kink may lie very near.
LEAST_CHANGES = [1e-7] * 8 + [1e-10] * 4
# Numerical derivatives cannot tell a larger condition number from infinity.
SINGULAR = 1e9


def first_steps(theta: Floats) -> Floats:
    return STEP * np.where(theta == 0, 1, np.abs(theta))


class Differences:
    """f(θ + h) − f(θ − h), one parameter at a time.

    The search for h starts at ``steps``. ``rough`` allows twice a one-sided difference instead.

    Attributes
    ----------
    rows
        f(θ), (equations, k, N).
    by_row
        (parameters, equations, k, N). A rough one keeps only the last parameter's.
    total, size
        Its sum and its length over the rows, (equations, parameters, k).
    steps, settled
        h, and where it is a good step.
    totals, lengths, varies
        Each equation's sum and length over the rows at θ, and whether its rows differ.
    """

    def __init__(self, f: System, theta: Floats, steps: Floats, *, rough: bool) -> None:
        self.f, self.theta, rows = f, theta, f.rows(theta)
        (p, k), self.lengths = theta.shape, lengths(rows)
        # In one block, which the system hands over faster than several.
        block = np.empty((2 if rough else p + 1, p, *rows[0].shape))
        self.rows, self.by_row = np.stack(rows, out=block[0]), block[1:]
        self.total, self.size = np.empty((2, p, p, k))
        self.steps, self.settled = steps.copy(), np.zeros((p, k), dtype=bool)
        most = (1 - 1e-12) * np.sqrt(rows[0].shape[-1]) * self.lengths
        self.totals = totals(rows)
        self.varies = np.abs(self.totals) < most
        undefined = ~np.isfinite(self.lengths).all(axis=0)
        for j, step in enumerate(np.maximum(steps, 1e-11 * np.abs(theta))):
            for least in LEAST_CHANGES:
                self.steps[j] = (theta[j] + step) - theta[j]  # one that floats can take
                factor = _better_step(*self._difference(j, rough), least)
                self.settled[j] = factor == 1
                if np.all(self.settled[j] | undefined):
                    break
                step = np.maximum(factor * self.steps[j], 1e-14 * np.abs(theta[j]))

    def _difference(self, j: int, rough: bool) -> tuple[Floats, Any]:
        """Store parameter j's differences, and return its greatest change and bend, as shares."""
        move, by_row = self.steps * np.eye(len(self.rows))[:, [j]], self.by_row[0 if rough else j]
        for up, here, out in zip(self.f.rows(self.theta + move), self.rows, by_row, strict=True):
            np.subtract(up, here, out=out)
        self.size[:, j] = size = 2 * lengths(by_row)
        shares = np.where(size == 0, 0, size / (size + self.lengths))
        # An equation in the parameters alone is zero at the root, so any step changes it wholly.
        of_data = np.where(self.varies, shares, 0).max(axis=0)
        change = np.where(of_data > 0, of_data, shares.max(axis=0))
        if rough and np.all(change < 100 * STEP):
            self.total[:, j] = 2 * totals(by_row)
            return change, 0

        bend = np.empty_like(size)
        for e, down in enumerate(self.f.rows(self.theta - move)):
            below = self.rows[e] - down
            bend[e] = lengths([below - by_row[e]])
            by_row[e] += below
        self.total[:, j] = totals(by_row)
        return change, np.max(bend / (size + 1e-9 * self.lengths + 1e-300), axis=0)

    def invert(self) -> tuple[Floats, Floats, Floats]:
        """Return the Jacobian's inverse without flat directions, the flattest, and its sign."""
        # The yardstick for a total is how much its rows change, before they cancel.
        size = np.where(self.size < np.inf, self.size, 0) * np.sqrt(self.by_row.shape[-1])
        across = size.sum(axis=1, keepdims=True) + 1e-150
        down = np.sum(size / across, axis=0) + 1e-150
        scaled = np.where((size > 0) & np.isfinite(self.total), self.total / across / down, 0).T

        sign = np.linalg.slogdet(scaled).sign
        inverse = np.linalg.inv(np.where(sign[:, None, None], scaled, np.eye(len(size))))
        # This condition number is the same in all units.
        condition = np.einsum("kij,ijk->k", np.abs(inverse), size / across / down)
        flat = np.zeros_like(self.steps)
        if (singular := (sign == 0) | ~(condition < SINGULAR)).any():
            u, values, vt = np.linalg.svd(scaled[singular])
            values[:, -1] = 0
            values = np.where(values > 1 / SINGULAR, values, np.inf)
            inverse[singular], flat[:, singular] = vt.mT / values[:, None] @ u.mT, u[..., -1].T
        inverse = inverse.T.copy() * (2 * self.steps / down)[:, None] / across[:, 0]
        return inverse, flat, np.where(singular, 0, sign)


def _better_step(change: Floats, bend: Any, least_change: float) -> Floats:
    """Return the factor by which to change a step, which is one if it is good."""
    shrink = np.where(np.isfinite(bend), np.maximum(np.divide(STEP, bend), 1e-4), 1e-4)
    grow = np.minimum(STEP / change, 1e6)
    is_short = (change < least_change) & (bend < MOST_BEND / 100)
    is_short |= (change < ROUNDING) & (bend < 1e-3)  # rounding looks like a bend
    return np.where(is_short, grow, np.where(bend < MOST_BEND, 1, shrink))
