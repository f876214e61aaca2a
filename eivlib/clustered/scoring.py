"""Fisher scoring, equation (8.6): β ← β + M₀⁻¹U(β), until U = Σ DᵢᵀVᵢ⁻¹(yᵢ − μᵢ) is zero.

Each round takes the residuals, estimates the correlation from them, and steps: these are the three
numbered parts of ``_iterate``. problem.py forms M₀ and U from Dᵢ and Vᵢ. The rest of this file
finds a start, and decides when each data set stops.
"""

from enum import IntEnum
from typing import Any, NamedTuple, Self

import numpy as np

from eivlib._support import Floats, Integers, with_progress
from eivlib.clustered.correlations.base import Independence, WorkingCorrelation
from eivlib.clustered.problem import Problem

MAX_ITERATIONS = 200
# The last step's length in standard errors. The independence fit is only a start for the others.
TOLERANCE, START_TOLERANCE = 1e-7, 1.0
ROUNDING = 1e-14


class Status(IntEnum):
    CONVERGED = 0
    NOT_CONVERGED = 1
    RUNAWAY = 2
    INVALID_CORRELATION = 3
    PERFECT_FIT = 4
    BOUNDARY = 5


class Solution(NamedTuple):
    """Where each data set stopped, and why. ``step`` is the last change in β.

    ``rho`` was used. It is the moment estimate, ``rho_estimate``, unless that was ``replaced``.
    """

    beta: Floats
    step: Floats
    scale: Floats
    status: Any
    rho: Floats
    rho_estimate: Floats
    replaced: Any

    @classmethod
    def blank(cls, k: int, p: int, working: WorkingCorrelation) -> Self:
        beta, step = np.full((2, k, p), np.nan)
        rho, estimate = np.full((2, k, len(working.parameter_names)), np.nan)
        status = np.full(k, Status.NOT_CONVERGED)
        return cls(beta, step, np.full(k, np.nan), status, rho, estimate, np.zeros(k, dtype=bool))

    def store(self, which: Any, *parts: Any) -> None:
        """Write the leading fields of these data sets."""
        for field, part in zip(self, parts, strict=False):
            field[which] = part


class _Path(NamedTuple):
    """The data sets that are still being solved, and what each remembers of earlier rounds.

    ``last_possible`` is where to go back to if ``beta`` gives a mean outside the family's range.
    """

    number: Integers
    beta: Floats
    last_possible: Floats
    last_step: Floats
    damping: Floats
    first_scale: Floats
    tolerance: Floats


def _path_from(beta: Floats, possible: Floats, tolerance: float = TOLERANCE) -> _Path:
    number, ones = np.arange(len(beta)), np.ones(len(beta))
    return _Path(number, beta, possible, np.zeros_like(beta), ones, 0 * ones, tolerance * ones)


def solve(problem: Problem, working: WorkingCorrelation, k: int) -> Solution:
    """Solve k data sets: first as if the rows were independent, then with ``working``."""
    independence = Independence(problem.clusters)
    with np.errstate(all="ignore"):  # an impossible mean shows up as NaN, and is handled
        guess, flat = _start(problem, k)
        if working.parameter_names:
            start = _iterate(problem, independence, _path_from(guess, flat, START_TOLERANCE))
            solution = _add_correlation(problem, working, start)
        else:
            solution = _iterate(problem, independence, _path_from(guess, flat))
        _mark_boundary(problem, solution)
    return solution


def _iterate(
    problem: Problem, working: WorkingCorrelation, path: _Path, fixed_rho: Floats | None = None
) -> Solution:
    """Repeat the three steps. A data set leaves once it converges or fails."""
    solution = Solution.blank(len(path.beta), path.beta.shape[1], working)
    rho = solution.rho if fixed_rho is None else fixed_rho
    for iteration in with_progress(range(MAX_ITERATIONS), "Fisher scoring", may_stop_early=True):
        # 1. The Pearson residuals r, and φ.
        slope, r = residuals = problem.residuals(problem.eta(path.beta))
        scale = np.vecdot(r, r) / problem.n_counted

        # 2. The correlation.
        valid = np.ones(len(r), dtype=bool)
        if fixed_rho is None and working.parameter_names:
            rho = working.estimate(r / np.sqrt(scale)[:, None], problem.cluster_weights, rho)
            valid = working.is_valid(rho)

        # 3. The step M₀⁻¹U. An invalid ρ ends its own data set, and must not raise for the others.
        bread, score = problem.bread_and_score(residuals, working, np.where(valid[:, None], rho, 0))
        step, length = _step(bread, score)

        np.copyto(path.first_scale, scale, where=~(path.first_scale > 0))
        status = _diagnose(problem, path, slope, step, length, scale)
        status[~valid & np.isfinite(scale)] = Status.INVALID_CORRELATION
        path, taken = _advance(path, step, possible=np.isfinite(scale))
        going = (status == Status.NOT_CONVERGED) & np.isfinite(path.beta).all(axis=-1)
        if not going.all() or iteration == MAX_ITERATIONS - 1:
            solution.store(path.number, path.beta, taken, scale, status, rho, rho)
            if not going.any():
                break
            problem, rho = problem.take(np.flatnonzero(going)), rho[going]
            path = _Path(*(field[going] for field in path))
    return solution


def _step(bread: Floats, score: Floats) -> tuple[Floats, Floats]:
    """Return M₀⁻¹U and its squared length UᵀM₀⁻¹U, leaving out φ."""
    # This stops one singular data set from raising for all. It does not move the root.
    diagonal = np.einsum("kii->ki", bread)
    diagonal += ROUNDING * diagonal.max(axis=-1, keepdims=True) + np.finfo(float).tiny
    step = np.linalg.solve(bread, score[..., None])[..., 0]
    return step, np.vecdot(step, score)


def _advance(path: _Path, step: Floats, possible: Any) -> tuple[_Path, Floats]:
    """Take the step, damped once the steps swing to and fro. From an impossible mean, go back."""
    swings = np.vecdot(step, path.last_step) < -np.vecdot(path.last_step, path.last_step) / 2
    damping = np.where(possible & swings, path.damping / 2, path.damping)
    possible = possible[:, None]
    taken = np.where(possible, damping[:, None] * step, (path.last_possible - path.beta) / 2)
    last_possible = np.where(possible, path.beta, path.last_possible)
    last_step = np.where(possible, step, 0)
    path = path._replace(last_possible=last_possible, last_step=last_step, damping=damping)
    return path._replace(beta=path.beta + taken), taken


def _diagnose(
    problem: Problem, path: _Path, slope: Floats, step: Floats, length: Floats, scale: Floats
) -> Any:
    """Return each data set's status. A later finding overrides an earlier one."""
    n = slope.shape[-1]
    pace, last_pace = np.vecdot(step, step), np.vecdot(path.last_step, path.last_step)
    # Where the link flattens out, a step can be short in standard errors and yet long in η.
    moving = problem.link.saturates & (pace > 1e-4)
    # The squared length of a step that only rounding causes.
    noise = ROUNDING**2 * np.vecdot(path.beta, path.beta) * np.vecdot(slope, slope) / n

    status = np.full(len(step), Status.NOT_CONVERGED)
    status[(length <= path.tolerance**2 * scale + noise) & ~moving] = Status.CONVERGED
    # When a column separates the outcomes, η keeps its pace although the fit hardly changes.
    # The links clip η, so each separated row goes on adding about 1e-13 to the length.
    hardly_changes = length <= 1e-12 * max(n, 100) * path.first_scale
    status[moving & (pace > last_pace / 2) & hardly_changes] = Status.RUNAWAY
    status[(scale * n <= 100 * noise) & (scale <= path.first_scale) & ~moving] = Status.PERFECT_FIT
    status[~np.isfinite(scale)] = Status.NOT_CONVERGED
    return status


def _start(problem: Problem, k: int) -> tuple[Floats, Floats]:
    """Return a fit to means halfway from y to ȳ, and a flat fit in case that one is impossible."""
    y = np.broadcast_to(problem.y, (k, problem.y.shape[-1]))
    mean = y.mean(axis=-1, keepdims=True)
    offset = np.zeros((1, 1)) if problem.offset is None else problem.offset
    level = problem.link.g(mean) - offset.mean(axis=-1, keepdims=True)
    weights = np.ones(y.shape[-1]) if problem.root_weights is None else problem.root_weights**2
    flat = level * (problem.design @ weights[..., None])[..., 0]

    eta = problem.link.g((y + mean) / 2)
    slope, r = residuals = problem.residuals(eta)
    r += slope * (eta - offset)
    independence, no_rho = Independence(problem.clusters), np.empty((k, 0))
    beta, _ = _step(*problem.bread_and_score(residuals, independence, no_rho))
    return np.where(np.isfinite(beta), beta, flat), flat


def _add_correlation(problem: Problem, working: WorkingCorrelation, start: Solution) -> Solution:
    """Go on from the independence fits. Where the estimate of ρ fails, hold ρ at a valid value."""
    solution = Solution.blank(len(start.beta), start.beta.shape[1], working)
    solution.store(slice(None), start.beta, start.step, start.scale, start.status)
    ready, before = start.status == Status.CONVERGED, start.beta - start.step
    if (which := np.flatnonzero(ready)).size:
        found = _iterate(problem.take(which), working, _path_from(start.beta[which], before[which]))
        solution.store(which, *found)

    if (which := np.flatnonzero(ready & (solution.status != Status.CONVERGED))).size:
        problem, before = problem.take(which), before[which]
        path = _path_from(start.beta[which], before)
        beta = _iterate(problem, Independence(problem.clusters), path).beta
        rho = working.replacement(problem.residuals(problem.eta(beta))[1])
        held = _iterate(problem, working, _path_from(beta, before), fixed_rho=rho)
        solution.store(which, held.beta, held.step, held.scale, held.status, rho)
        solution.replaced[which] = True
    return solution


def _mark_boundary(problem: Problem, solution: Solution) -> None:
    """Fail a fit whose mean has reached the edge of its range, where its variance is zero."""
    if problem.link.name not in problem.family.safe_links:
        sd = problem.family.sd(problem.link.inverse(problem.eta(solution.beta))[0])
        on_edge = ~(sd.min(axis=-1) > 1e-5 * sd.mean(axis=-1))
        solution.status[on_edge & (solution.status != Status.RUNAWAY)] = Status.BOUNDARY
