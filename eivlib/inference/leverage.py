"""The corrections of small_sample.py and m_estimation.py, made fast for many clusters.

A LAPACK call for each cluster would take longer than the whole fit. But the leverages add up to p,
so most are small, and those need only a few products over all the clusters at once.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from eivlib._support import Clusters, Floats, chunks
from eivlib.inference.small_sample import LEVERAGE_ONE, hotelling_df, inflation, satterthwaite_df

# Below this leverage a short polynomial is cheaper than an eigendecomposition.
SMALL_LEVERAGE, POLYNOMIAL_ERROR = 0.25, 1e-9
# Numerical derivatives cannot tell a smaller singular value of I − Fᵢ from zero.
LEVERAGE_GAP = 1e-7


class Leverages:
    """A regression's leverages, from its whitened ``rows`` (k, N, p) in the basis where M₀ = I.

    With a cluster's rows Z, F = ZᵀZ is p × p. The hat matrix H = ZZᵀ has the same nonzero
    eigenvalues and is never larger, so the work is done on it: (I − F)^power = I + ZᵀEZ, where the
    excess E is ((I − H)^power − I)H⁻¹. Each of the ``runs`` holds clusters with Z of one shape.
    """

    def __init__(self, rows: Floats, clusters: Clusters, power: float) -> None:
        self.runs = []
        for z in _short_rows(rows, clusters):
            hat = z @ z.mT.copy()  # NumPy's path for symmetric products is slow on tiny matrices
            self.runs.append((z, hat, _excess(hat, power)))
        self.ends = np.cumsum([z.shape[1] for z, _, _ in self.runs])

    def inflate(self, scores: Floats) -> Floats:
        """Return (I − Fᵢ)^power Uᵢ, for scores of shape (k, m, p)."""
        gains = []
        for (z, _, excess), u in zip(self.runs, np.hsplit(scores, self.ends[:-1]), strict=True):
            along = np.einsum("kirs,kis->kir", excess, np.einsum("kirp,kip->kir", z, u))
            gains.append(np.einsum("kirp,kir->kip", z, along))
        return scores + np.hstack(gains)

    def rests_on(self, directions: Floats) -> Any:
        """Mark (k, m, c) where one cluster alone determines part of a direction (k, p, c).

        That cluster's residuals are zero whatever the truth, so they cannot show its variance.
        """
        marks, least = [], 1e-12 * np.sum(directions**2, axis=-2)
        for z, hat, _ in self.runs:
            marks.append(mark := np.zeros((*z.shape[:2], directions.shape[-1]), dtype=bool))
            if (high := np.einsum("kirr->ki", hat) > LEVERAGE_ONE).any():
                alone = np.eye(hat.shape[-1]) - inflation(hat[high], 0)
                share = np.sum((alone @ _times(z, directions)[high]) ** 2, axis=-2)
                mark[high] = share > least[high.nonzero()[0]]
        return np.hstack(marks)

    def df(self, directions: Floats, joint: bool) -> Floats:
        """Return each direction's df (k, c), or their ``joint`` df (k,)."""
        if joint:
            weights = list(self._weights(np.linalg.qr(directions).Q))
            ww = np.hstack([w.mT @ w.copy() for w, _ in weights])
            return hotelling_df(ww, np.hstack([z.mT @ w for w, z in weights]))
        k, p, c = directions.shape
        directions = directions / (np.linalg.norm(directions, axis=1, keepdims=True) + 1e-300)
        runs = chunks(c, k * self.ends[-1] * p, 2**21)
        return np.hstack([self._each_df(directions[..., some]) for some in runs])

    def _each_df(self, units: Floats) -> Floats:
        parts = ((np.einsum("kirc,kirc->kic", w, w), w.mT @ z) for w, z in self._weights(units))
        ww, q = map(np.hstack, zip(*parts, strict=True))
        return satterthwaite_df(ww.mT, q.swapaxes(1, 2))

    def _weights(self, directions: Floats) -> Iterator[tuple[Floats, Floats]]:
        """Yield each run's wᵢ = Zᵢ(I − Fᵢ)^power c = (I + HE)Zᵢc, (k, clusters, rows, c), and Z."""
        for z, hat, excess in self.runs:
            plain = _times(z, directions)
            yield plain + hat @ (excess @ plain), z


def _times(blocks: Floats, directions: Floats) -> Floats:
    """Multiply every cluster's block by its data set's directions, in one product."""
    k, m, r, p = blocks.shape
    return (blocks.reshape(k, m * r, p) @ directions).reshape(k, m, r, -1)


def _short_rows(rows: Floats, clusters: Clusters) -> Iterator[Floats]:
    """Yield runs (k, clusters, at most p, p). A taller cluster is replaced by a root of its F."""
    p = rows.shape[-1]
    for piece in clusters.pieces:
        blocks = [block.transpose(0, 2, 3, 1) for block in piece.folded(rows.mT[..., piece.rows])]
        yield from (block for block in blocks if block.shape[2] <= p)
        if tall := [block.mT @ block.copy() for block in blocks if block.shape[2] > p]:
            F = np.hstack(tall) * (1 + 1e-12 * np.eye(p)) + 1e-30 * np.eye(p)  # it may be singular
            yield np.linalg.cholesky(F, upper=True)


@cache
def _polynomial(power: float, top: float) -> Floats:
    """Interpolate ((1 − h)^power − 1)/h for h from 0 to ``top``, at Chebyshev's points."""
    n = max(2, int(np.log(POLYNOMIAL_ERROR) / np.log(top / 3)))
    h = top * (1 + np.polynomial.chebyshev.chebpts1(n)) / 2
    return np.linalg.solve(np.vander(h), np.expm1(power * np.log1p(-h)) / h)


def _excess(hat: Floats, power: float) -> Floats:
    """Return E: by a polynomial where H is small, and otherwise from its definition."""
    norm = np.sqrt(np.einsum("...ij,...ij->...", hat, hat))  # bounds the eigenvalues
    large, identity = norm > SMALL_LEVERAGE, np.eye(hat.shape[-1])
    top = 2 ** np.ceil(np.log2(norm.max(where=~large, initial=1e-6)))
    first, second, *rest = _polynomial(power, top)
    excess = first * hat + second * identity
    for coefficient in rest:
        excess = hat @ excess
        excess += coefficient * identity
    if large.any():
        gain = inflation(hat[large], power) - identity
        excess[large] = np.linalg.solve(hat[large] + 1e-13 * identity, gain)  # H may be singular
    return excess


def solve_complement(leverages: Floats, right: Floats) -> tuple[Floats, Any, Floats]:
    """Solve (I − Fᵢ)dᵢ = uᵢ, for any F (k, m, p, p) and u (k, m, p).

    Return d, a mark (k, m) on the clusters with a high leverage, and for each of those the
    directions in which I − Fᵢ is singular, as the rows of a matrix that is otherwise zero.
    """
    # Gauss-Jordan elimination on the columns of [F, u] needs no pivoting where F is small.
    columns = np.array([*leverages.transpose(3, 2, 0, 1), right.transpose(2, 0, 1)])
    high = np.einsum("kijl,kijl->ki", leverages, leverages) > 0.9
    columns[:, :, high] = 0
    for j, column in enumerate(columns[:-1]):
        pivot = 1 / (1 - column[j])
        for later in columns[j + 1 :]:
            later += column * (later[j] * pivot)
    found = columns[-1].transpose(1, 2, 0)

    rest = np.eye(right.shape[-1]) - leverages[high]
    lost, suspect = np.zeros_like(rest), np.abs(np.linalg.det(rest)) < 1e-4
    u, singular, vt = np.linalg.svd(rest[suspect])
    lost[suspect] = vt * (singular < LEVERAGE_GAP)[..., None]
    rest[suspect] += u @ lost[suspect]  # any step will do in a direction that is lost
    found[high] = np.linalg.solve(rest, right[high][..., None])[..., 0]
    return found, high, lost
