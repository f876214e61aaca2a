"""Newton's method: θ → θ + M₀⁻¹ΣUᵢ(θ), for the bread M₀ = −Σ∂Uᵢ/∂θᵀ.

A step is shortened until it helps, and secant steps then go on from the same bread. Every length is
measured in the parameters' standard errors, so that the units of neither a parameter nor an
equation matter.
"""

from typing import Any, NamedTuple

import numpy as np

from eivlib._support import Floats, with_progress
from eivlib._support.solver.system import STEP, Differences, System, first_steps, lengths, totals

MAX_ITERATIONS, MOST_SECANT_STEPS, MOST_SETBACKS = 20, 8, 4
# A search ends when its step is this share of one row's typical pull on the root.
ARRIVED = 1e-8
FRACTIONS = (1, 0.4, 0.1, 0.02, 0.003)
# This many steps away, a logistic probability that is heading for 0 or 1 has reached it.
# One such place might be a root by chance, so there are two.
FAR = (1000, 1500)


class Tangent(Differences):
    """The equations' linear approximation at θ.

    Attributes
    ----------
    step
        From θ to the approximation's root, in all but the ``flat`` directions.
    orientation
        The sign of the Jacobian's determinant, or zero if it is flat.
    error
        Each parameter's sandwich standard error.
    noise, rounding
        How far rounding alone could move each equation's total, and each parameter.
    """

    def __init__(self, f: System, theta: Floats, steps: Floats, *, rough: bool) -> None:
        super().__init__(f, theta, steps, rough=rough)
        self.inverse, self.flat, self.orientation = self.invert()
        self.step = -_times(self.inverse, self.totals)
        meat = np.vecdot(self.rows[:, None], self.rows)
        meat += 1e-15 * np.eye(len(theta))[..., None] * meat  # so that rounding leaves it positive
        self.error = np.sqrt([_dot(row, _times(meat, row)) for row in self.inverse])
        self.noise = 1e-15 * _times(np.fmax(np.abs(self.total), 0), np.abs(theta) / self.steps)
        self.rounding = _times(np.abs(self.inverse), self.noise)

    def step_from(self, theta: Floats) -> Floats:
        """Return the step that this Jacobian gives from another place."""
        return -_times(self.inverse, self.f.totals(theta))

    def is_within(self, share: float) -> Any:
        """Say whether the step is at most this share of a standard error."""
        return is_small(self.step, share * self.error + self.rounding)

    def runs_off(self, first: "Tangent", which: Any) -> Any:
        """Say whether the equations nearly hold here, and hold very far along the step.

        If the step has turned against the totals since the ``first`` one, it passed a root instead.
        """
        onward = _dot(self.totals, self.step) * _dot(first.totals, first.step)[which] > 0
        nearly = is_small(self.totals, 0.02 * first.lengths[:, which])
        suspect = onward & nearly & ~self.is_within(0.1)
        for steps in FAR:
            if suspect.any():
                far = self.f.rows(self.theta + steps * self.step)
                suspect &= is_small(totals(far), 0.1 * lengths(far))
        return suspect


class Stop(NamedTuple):
    """Where each search stopped, good steps for differences there, and how it began and ended."""

    theta: Floats
    steps: Floats
    ran_off: Any
    undefined: Any
    first_orientation: Floats


def newton(f: System, start: Floats) -> Stop:
    """Search from ``start``."""
    theta, steps = start.copy(), first_steps(start)
    active = np.arange(start.shape[1])
    setbacks, ran_off = np.zeros_like(active), np.zeros(len(active), dtype=bool)
    for iteration in with_progress(range(MAX_ITERATIONS), "Newton's method", may_stop_early=True):
        tangent = Tangent(f, theta[:, active], steps[:, active], rough=True)
        steps[:, active] = np.where(tangent.settled, tangent.steps, first_steps(tangent.theta))
        # From a start that is nearly zero, a step may be too short to show in the data.
        steps[:, active] = np.maximum(steps[:, active], STEP * (np.abs(tangent.flat) > 0.01))
        if iteration == 0:
            first = tangent
        else:
            ran_off[active] = tangent.runs_off(first, active)
        search = _Search(tangent)
        taken = search.damped_step(~ran_off[active])
        search.secant_steps(taken > 0.25)
        theta[:, active] = search.theta

        # One data set with no root would otherwise keep the whole batch going.
        setbacks[active] += (taken < 0.25) | tangent.flat.any(axis=0)
        going = (taken > 0) & ~search.arrived & (setbacks[active] <= MOST_SETBACKS)
        if not going.any():
            break
        f, active = f.take(going), active[going]
    return Stop(theta, steps, ran_off, ~np.isfinite(first.totals).all(axis=0), first.orientation)


class _Search:
    """Moves on from a tangent. ``left`` is the step that its Jacobian gives from ``theta``."""

    def __init__(self, tangent: Tangent) -> None:
        self.tangent, self.theta, self.left = tangent, tangent.theta, tangent.step
        spread = np.sqrt(tangent.rows[0].shape[-1]) * tangent.error
        self.scale = spread + tangent.rounding / ARRIVED + 1e-150
        self.arrived = np.zeros(self.theta.shape[1], dtype=bool)

    def _length(self, step: Floats) -> Floats:
        return np.sqrt(_dot(scaled := step / self.scale, scaled))

    def _try(self, move: Floats, which: Any, longest: Floats) -> Any:
        """Make the move where the step that is then left is shorter than ``longest``."""
        trial = np.where(which, self.theta + move, self.theta)
        left = self.tangent.step_from(trial)
        better = which & (self._length(left) < longest)
        self.theta = np.where(better, trial, self.theta)
        self.left = np.where(better, left, self.left)
        return better

    def damped_step(self, which: Any) -> Floats:
        """Take the longest of the ``FRACTIONS`` that helps (Deuflhard's test). Return it, or 0."""
        step, length = self.left, self._length(self.left)
        taken, waiting = np.zeros_like(length), which & (length > ARRIVED)
        for fraction in FRACTIONS:
            if not waiting.any():
                break
            better = self._try(fraction * step, waiting, (1 - fraction / 100) * length)
            taken[better], waiting = fraction, waiting & ~better
        return taken

    def secant_steps(self, going: Any) -> None:
        """Go on with Broyden's update of the Jacobian, at one call a step, while that gains."""
        moved, before = self.theta - self.tangent.theta, self.tangent.step
        inverse = self.tangent.inverse  # updated in place
        for _ in range(MOST_SECANT_STEPS):
            change, weights = before - self.left, moved / self.scale**2
            update = (moved - change) / _dot(weights, change)
            inverse += update[:, None] * np.einsum("ik,ijk->jk", weights, inverse)
            last = self._length(before)
            moved = before = self.left + update * _dot(weights, self.left)
            length = self._length(moved)
            arrives = going & (length <= ARRIVED)
            self.theta = self.theta + np.where(arrives, moved, 0)
            # A scale from far away is too generous, so a new tangent must confirm a large change.
            self.arrived |= arrives & is_small(moved, 1e-5 * np.abs(self.theta))
            if not (going := going & ~arrives).any():
                break
            going = self._try(moved, going, 0.7 * np.maximum(length, last))


def is_small(values: Floats, limits: Floats) -> Any:
    return np.all((np.abs(values) <= limits) & np.isfinite(limits), axis=0)


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return np.einsum("ijk,jk->ik", matrices, vectors)


def _dot(a: Floats, b: Floats) -> Floats:
    return np.einsum("ik,ik->k", a, b)
