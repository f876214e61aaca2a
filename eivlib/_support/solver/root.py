"""The whole search: Newton's method, a check of where it stopped, and new starts if it failed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from eivlib._support.solver import new_starts
from eivlib._support.solver.newton import Stop, Tangent, is_small, newton
from eivlib._support.solver.system import System, totals
from eivlib._support.types import Floats

# The step that may be left at a root, in standard errors. It is usually far shorter.
TOLERANCE = 1e-5


class Root(Tangent):
    """Where each search stopped, with each row's own derivatives there."""

    def __init__(self, f: System, stop: Stop) -> None:
        super().__init__(f, stop.theta, f.rows(stop.theta), stop.steps, rough=False)
        self.stop, self.is_flat = stop, self.flat.any(axis=0)
        is_smooth = self.differences.settled.all(axis=0)
        self.solved = self.is_within(TOLERANCE) & is_smooth & ~self.is_flat

    @property
    def is_unidentified(self) -> Any:
        """Whether the equations hold here, but would hold as well in the ``flat`` direction."""
        return self.is_flat & is_small(self.totals, 1e-4 * self.differences.lengths)

    @property
    def is_hopeless(self) -> Any:
        """Whether the search found what is wrong with the data, and did not merely get lost."""
        return self.stop.ran_off | (self.is_unidentified & self.error.any(axis=0))

    @property
    def scale(self) -> Floats:
        """A natural unit for each parameter: about its standard error."""
        return np.where(self.error > self.rounding, self.error, self.differences.steps)

    def is_stray(self, first: Root) -> Any:
        """Whether a root from a new start is of another kind than the ``first`` search was after.

        Equations that lack the root near their start, as a corrected score can, may have another
        far away. The bread's determinant has the other sign there. That is no fault if the first
        search could not move, or ended with the rows of an equation all on one side of zero.
        """
        which = self.f.which
        was_lost = np.all(first.theta == self.f.start, axis=0)[which]
        for before, here in zip(first.rows, self.rows, strict=True):
            is_one_sided = np.abs(np.sign(before[which]).mean(axis=-1)) == 1
            was_lost |= is_one_sided & (np.ptp(here, axis=-1) > 0)
        is_turned = self.orientation * first.stop.first_orientation[which] < 0
        # With every parameter at zero, products vanish in every row. That is no estimate either.
        return (is_turned & ~was_lost) | ~self.error.any(axis=0)


def find_root(psi: Callable[[Floats], list[Floats]], start: Floats, rows: list[Floats]) -> Root:
    """Solve Σpsi(θ) = 0 for each data set, from a start at which psi has these ``rows``."""
    whole = System(psi, start, np.arange(start.shape[1]))
    first = Root(whole, newton(whole, start, rows))
    theta, steps, solved = first.theta.copy(), first.differences.steps.copy(), first.solved.copy()
    given_up = ~np.isfinite(totals(rows)).all(axis=0) | first.is_hopeless
    for new_start in new_starts.forwards, new_starts.backwards, new_starts.from_zero:
        if not (f := whole.take(~solved & ~given_up)).which.size:
            break
        nearer = new_start(f, start[:, f.which])
        again = Root(f, newton(f, nearer, f.rows(nearer)))
        found = again.solved & ~again.is_stray(first)
        theta[:, f.which[found]] = again.theta[:, found]
        steps[:, f.which[found]] = again.differences.steps[:, found]
        solved[f.which], given_up[f.which] = (
            found,
            again.solved | again.is_hopeless,
        )
    if (solved == first.solved).all():
        return first
    return Root(whole, first.stop._replace(theta=theta, steps=steps))
