"""The search for the maximum of the likelihood in reml.py, over all valid covariances Γ.

Fisher scoring comes near, and Newton's method finishes. With random effects, a step that would make
Γ invalid is taken in its root L instead, with Γ = LLᵀ. There a variance of zero, or a correlation
of one, is an ordinary maximum with a slope of zero. An MMRM shortens such a step.
"""

from typing import Any

import numpy as np

from eivlib._support import Floats, Integers
from eivlib.clustered.reml import Likelihood, Rotated, derivatives, eigh, lower_entries

GRID = np.array([0.01, 0.1, 0.5, 3, 30, 3000])  # multiples of the identity, to start from
# Clusters are uneven if their effective number is below this share of them, and few below this.
UNEVEN, FEW = 0.75, 10
MOST_STEPS = 200
# A Γ this large leaves no digits for σ². A correlation matrix with this eigenvalue is singular.
LARGEST, SINGULAR = 1e13, 1e-9
NEAR = 0.1  # Newton takes over when a step has promised less than this for each cluster
# Gains in the log-likelihood: the search ends below the first, and rounding can hide the second.
CONVERGED, TRUSTED = 1e-9, 1e-4


def _spectrum(information: Floats) -> tuple[Floats, Floats]:
    """Return λ and B such that the inverse is B diag(1/λ) Bᵀ, whatever the parameters' units."""
    unit = np.sqrt(np.abs(np.einsum("kss->ks", information)))[..., None] + 1e-150
    values, vectors = eigh(information / unit / unit.mT)
    return values, vectors / unit


def _step(information: Floats, score: Floats) -> tuple[Floats, Any]:
    """Return Newton's step, and whether ℓ curves upwards. At such a saddle, go uphill a little."""
    values, vectors = _spectrum(information)
    along = np.vecdot(vectors.mT, score[:, None]) / np.maximum(np.abs(values), 1e-12)
    along = np.where(values < -1e-6, np.copysign(np.abs(along).clip(0.1, 2), along), along)
    return np.vecdot(vectors, along[:, None]), values[:, 0] < 0


def _in_root(at: Likelihood, information: Floats) -> tuple[Floats, Floats]:
    """Return ∂θ/∂L, which is diagonal, and the information about L."""
    a, b = lower_entries(at.gamma.shape[-1])
    slope = np.sqrt(at.variances)[:, b] * (1 + (a == b))
    bend = 2 * at.gradient[:, a[:, None], a] * (b[:, None] == b)
    return slope, slope[:, :, None] * information * slope[:, None] - bend


def covariance_of_theta(at: Likelihood) -> Floats:
    """Return the inverse of the observed information, less any direction held by the boundary."""
    slope, information = _in_root(at, at.observed)
    values, vectors = _spectrum(information)
    vectors = slope[..., None] * vectors
    return vectors / np.maximum(values, 1e-12)[:, None] @ vectors.mT


def _move(at: Likelihood, is_near: Floats) -> tuple[Floats, Floats]:
    """Return [A, B], (k, 2, q, q), for the path Γ + tA + t²B, and the promised rise in ℓ."""
    k, q = at.variances.shape
    information = np.where(is_near[:, None, None], at.observed, at.expected)
    step, is_saddle = _step(information, at.score)
    # V is linear in σ²Γ and σ², so follow a straight line in those.
    scale_falls = np.vecdot(at.through_scale - at.var_log_scale[:, None] * at.score, step)
    step /= np.maximum(1 - scale_falls, 1e-3)[:, None]
    move, now = np.zeros((k, 2, q, q)), at.variances[:, None] * np.eye(q)
    move[:, 0] = (step @ derivatives(q)).reshape(k, q, q)
    if not at.has_noise:
        if (is_saddle & is_near).any():
            return _move(at, is_near & ~is_saddle)
        # An MMRM's Γ must stay clear of singular, so no variance may fall by more than 3/4.
        unit = np.sqrt(at.variances)[:, None]
        fall = -eigh(move[:, 0] / unit / unit.mT)[0][:, 0]
        move[:, 0] /= np.maximum(fall / 0.75, 1)[:, None, None]
    elif (in_root := is_saddle | (eigh(now + move[:, 0])[0][:, 0] <= 0)).any():
        slope, information = _in_root(at, information)
        dL = np.zeros_like(now)
        dL[:, *lower_entries(q)] = _step(information, slope * at.score)[0]
        half = dL @ np.sqrt(now)
        move[in_root] = np.stack([half + half.mT, dL @ dL.mT], axis=1)[in_root]
    rises = np.sum(at.gradient[:, None] * move, axis=(2, 3))
    return at.axes[:, None] @ move @ at.axes.mT[:, None], np.maximum(rises, 0).sum(axis=1)


def first_guess(rows: Rotated, has_noise: bool) -> Floats:
    """Take one step from Γ = I. NaN means that some entry of Γ is not identified."""
    k, q, _, m = rows.between.shape
    at = Likelihood(rows, np.eye(q) + np.zeros((k, 1, 1)), has_noise, reml=True).differentiate()
    guess = at.gamma + _move(at, np.zeros(k, dtype=bool))[0].sum(axis=1)
    return np.where(eigh(at.expected)[0][:, :1, None] > 1e-10 * m, guess, np.nan)


def _candidates(q: int) -> Floats:
    """Return the grid, and then Γ of nearly rank one, along each axis and each diagonal."""
    (a, b), axes = lower_entries(q), np.eye(q)
    lines = np.vstack([axes[a] + axes[b], (axes[a] - axes[b])[a > b]])
    thin = lines[:, :, None] * lines[:, None] + 1e-4 * axes
    return np.vstack([GRID[:, None, None] * axes, thin / 2, 10 * thin])


def _starts(rows: Rotated, has_noise: bool, reml: bool) -> tuple[Integers, Floats]:
    """Return each start's data set, and its Γ. The first guess is usually the only start.

    With uneven or very few clusters ℓ can have several peaks, so the starts are the peaks of the
    grid. If a few clusters hold most of the data, every candidate is a start.
    """
    guess, (_, q, _, m) = first_guess(rows, has_noise), rows.between.shape
    sizes = np.einsum("kabm,kabm->km", rows.between[:, :, :q], rows.between[:, :, :q])
    effective = sizes.sum(axis=1) ** 2 / np.vecdot(sizes, sizes)
    is_even = (effective > max(UNEVEN * m, 2 * q)) | (not has_noise)
    even, uneven = (np.flatnonzero(~np.isnan(guess[:, 0, 0]) & b) for b in (is_even, ~is_even))
    if not uneven.size:
        return even, guess[even]
    starts, each = _candidates(q), rows.take(uneven.repeat(len(GRID)))
    heights = np.full((len(uneven), len(starts) + 2), -np.inf)
    at = Likelihood(each, np.tile(starts[: len(GRID)], (len(uneven), 1, 1)), has_noise, reml)
    heights[:, 1 : len(GRID) + 1] = at.value.reshape(len(uneven), -1)
    is_peak = heights[:, 1:-1] > np.maximum(heights[:, :-2], heights[:, 2:])
    which, start = np.nonzero(is_peak | ((effective[uneven, None] < FEW) & (q > 1)))
    return np.append(even, uneven[which]), np.vstack([guess[even], starts[start]])


def maximise(rows: Rotated, has_noise: bool, reml: bool) -> Floats:
    """Return the Γ at each data set's maximum, (k, q, q), or NaN if the search finds none."""
    which, starts = _starts(rows, has_noise, reml)
    summits, heights = _climb(rows.take(which), starts, has_noise, reml)
    highest, rising = np.full((len(rows.nobs), *starts.shape[1:]), np.nan), np.argsort(heights)
    highest[which[rising]] = summits[rising]  # the last one written stays
    return highest


def _climb(rows: Rotated, best: Floats, has_noise: bool, reml: bool) -> tuple[Floats, Floats]:
    """Return Γ and ℓ at the top of the hill, starting from ``best``. NaN means that it has none."""
    move, active = np.zeros((len(best), 2, *best.shape[1:])), np.arange(len(best))
    value, promise = np.full(len(best), -np.inf), np.full(len(best), np.inf)
    for _ in range(MOST_STEPS):
        if not active.size:
            break
        trial = best[active] + move[active].sum(axis=1)
        at = Likelihood(rows.take(active), trial, has_noise, reml).differentiate()
        rose = at.value > value[active] - TRUSTED * (promise[active] < TRUSTED)
        new_move, new_promise = _move(at, promise[active] < NEAR * rows.between.shape[-1])
        move[active] *= [[[1 / 2]], [[1 / 4]]]  # where ℓ fell, halve t
        moved = active[rose]
        best[moved], value[moved] = trial[rose], at.value[rose]
        move[moved], promise[moved] = new_move[rose], new_promise[rose]
        is_lost = (best[active].max(axis=(1, 2)) > LARGEST) | np.isinf(value[active])
        if not has_noise:
            is_lost |= at.variances[:, -1] < at.variances[:, 0] / LARGEST
            is_lost |= _spectrum(trial)[0][:, 0] < SINGULAR
            promise[active[is_lost]] = np.inf
        active = active[(promise[active] >= CONVERGED) & ~is_lost]
    return np.where((promise < CONVERGED)[:, None, None], best + move.sum(axis=1), np.nan), value
