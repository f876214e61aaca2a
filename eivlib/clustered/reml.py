"""The likelihood of a model with Vᵢ = σ²(ZᵢΓZᵢᵀ + I), or for the MMRM Vᵢ = ZᵢΓZᵢᵀ.

In the MMRM, Zᵢ picks out the visits that were attended. With r = y − Xβ̂, and up to a constant,
−2ℓ = Σ(log|Vᵢ| + rᵢᵀVᵢ⁻¹rᵢ) + log|M₀|. That is equation (16.4), and ``Likelihood.value`` is ℓ.
V is linear in the entries θ of Γ, with derivatives Dₛ. With P = V⁻¹ − V⁻¹XM₀⁻¹XᵀV⁻¹:

    score                  ½ rᵀV⁻¹DₛV⁻¹r − ½ tr(PDₛ)
    expected information   ½ tr(PDₛPDₜ)
    observed information   rᵀV⁻¹DₛPDₜV⁻¹r − ½ tr(PDₛPDₜ)

Maximum likelihood leaves out log|M₀|, and has V⁻¹ for P in the traces. Arrays have the data sets
first and the clusters last, so that NumPy's inner loops run over the clusters.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np

from eivlib._support import Clusters, Floats, chunks

PIECE_ENTRIES = 2**20  # how much of the clusters' rows is worked on at a time


class Rotated(NamedTuple):
    """Each cluster's rows, turned so that Z is zero in all but q of them.

    The other rows have covariance σ²I, so only their cross products matter, and no matrix is larger
    than q × q whatever the size of a cluster.

    Attributes
    ----------
    between
        (k, q, q + p + 1, m): those q rows of [Z, X, y]. A cluster with too few has rows of zeros.
    within
        (k, p + 1, p + 1): the cross products of [X, y] in the other rows.
    nobs
        (k,).
    """

    between: Floats
    within: Floats
    nobs: Floats

    def take(self, which: Any) -> "Rotated":
        is_whole = len(which) == len(self.nobs) and (which == np.arange(len(which))).all()
        return self if is_whole else Rotated(*(part[which] for part in self))


def rotate(columns: Floats, q: int, clusters: Clusters, nobs: Floats) -> Rotated:
    """Run Gram-Schmidt in every cluster at once, on ``columns`` = [Z, X, y], (k, q + p + 1, N).

    This overwrites Z by each cluster's orthonormal basis, and [X, y] by what that does not span.
    """
    between = np.zeros((len(columns), q, columns.shape[1], len(clusters.sizes)))
    for a in range(q):
        products = clusters.sum(columns[:, a, None] * columns[:, a:])
        is_new = products[:, :1] > 1e-20 * np.sum(between[:, :, a] ** 2, axis=1, keepdims=True)
        length = np.sqrt(np.where(is_new, products[:, :1], np.inf))
        between[:, a, a:] = products / length
        columns[:, a, None] /= clusters.spread(length)
        columns[:, a + 1 :] -= columns[:, a, None] * clusters.spread(between[:, a, a + 1 :])
    return Rotated(between, columns[:, q:] @ columns[:, q:].mT, nobs)


def eigh(matrices: Floats) -> tuple[Floats, Floats]:
    """Return eigenvalues and eigenvectors. One failed data set must not stop the others."""
    return np.linalg.eigh(np.where(np.isfinite(matrices), matrices, 0))


lower_entries = cache(np.tril_indices)


@cache
def derivatives(q: int) -> Floats:
    """Return ∂Γ/∂θₛ for each entry on or below the diagonal, flattened: (entries, q²)."""
    a, b = lower_entries(q)
    return np.maximum(np.eye(q * q)[a * q + b], np.eye(q * q)[b * q + a])


def _divide_by_root(V: Floats, columns: Floats) -> tuple[Floats, Floats]:
    """Return ``columns`` over each V's Cholesky factor, and Σ log|V|."""
    q, both = V.shape[1], np.concatenate([V, columns], axis=2)
    for a in range(q):
        row = both[:, a, None, a:]
        row /= np.sqrt(row[:, :, :1])
        both[:, a + 1 :, a + 1 :] -= row[:, 0, 1 : q - a, None] * row[:, :, 1:]
    return both[:, :, q:], 2 * np.log(both.diagonal(axis1=1, axis2=2)).sum(axis=(1, 2))


def _traces(A: Floats, B: Floats) -> Floats:
    """Return Σᵢ tr(DₛAᵢDₜBᵢ) for symmetric (k, q, q, m), as (k, entries, entries)."""
    k, q, _, m = A.shape
    sums = (A.reshape(k, -1, m) @ B.reshape(k, -1, m).mT).reshape(k, q, q, q, q)
    return derivatives(q) @ sums.swapaxes(2, 3).reshape(k, q * q, -1) @ derivatives(q).T


class Piece(NamedTuple):
    """Some clusters' terms, each with the clusters last.

    ``ZXr`` and ``ZZ`` are ZᵀV⁻¹[X, r] and ZᵀV⁻¹Z. ``used`` is what estimating β takes from ``ZZ``,
    and ``uu`` the outer product of ZᵀV⁻¹r. ``gradient`` is ∂ℓ/∂Γ.
    """

    ZXr: Floats
    ZZ: Floats
    used: Floats
    uu: Floats
    gradient: Floats


@dataclass(eq=False)
class Likelihood:
    """ℓ at a value of Γ, with β and σ² at their best, and its derivatives in θ.

    θ refers to the principal ``axes`` of Γ, and β to the basis in which M₀ = I. Then variances of
    very different sizes lose no digits to each other.

    Attributes
    ----------
    variances, axes
        The eigenvalues of Γ, largest first, and its eigenvectors.
    standardise
        (k, p + 1, p + 1): takes [X, y] to [X in that basis, r/σ].
    moments
        (k, entries, p + 1, p + 1): [X, r]ᵀV⁻¹DₛV⁻¹[X, r]. The first block is −∂M₀/∂θₛ, and the last
        column holds the ``cross`` term of the information between β and θₛ.
    var_log_scale
        The variance of log σ̂² if Γ were known; zero for the MMRM.
    through_scale
        (k, entries): −∂ log σ̂²/∂θₛ.
    """

    rows: Rotated
    gamma: Floats
    has_noise: bool
    reml: bool

    def __post_init__(self) -> None:
        values, vectors = eigh(self.gamma)
        is_zero = values < 1e-14 * np.maximum(values[:, -1:], 1)
        self.variances, self.axes = np.where(is_zero, 0, values)[:, ::-1], vectors[..., ::-1]
        between = self.rows.between
        self._runs = list(chunks(between.shape[-1], between[..., 0].size, PIECE_ENTRIES))
        self._only = [self._whiten(self._runs[0])] if len(self._runs) == 1 else []
        gram, log_det = self.rows.within, np.zeros(len(between))
        for _, _, Xy, part in self.whitened():
            gram, log_det = gram + np.sum(Xy @ Xy.mT, axis=1), log_det + part
        self._maximise_over_beta(gram, log_det)

    def whitened(self) -> Iterable[tuple[slice, Floats, Floats, Floats]]:
        """Yield runs of clusters, their Z and [X, y] over V's Cholesky factor, and Σ log|V|."""
        return self._only or map(self._whiten, self._runs)

    def _whiten(self, members: slice) -> tuple[slice, Floats, Floats, Floats]:
        white, q = self.rows.between[..., members].copy(), self.gamma.shape[-1]
        is_padding = np.einsum("kaam->kam", white[:, :, :q]) == 0
        Z = white[:, :, :q] = self.axes.mT[:, None] @ white[:, :, :q]
        V = np.einsum("kacm,kbcm->kabm", Z * self.variances[:, None, :, None], Z)
        np.einsum("kaam->kam", V)[...] += is_padding | self.has_noise
        white, log_det = _divide_by_root(V, white)
        return members, white[:, :, :q], white[:, :, q:], log_det

    def _maximise_over_beta(self, gram: Floats, log_det: Floats) -> None:
        values, vectors = eigh(gram[:, :-1, :-1])
        unroot = vectors / np.sqrt(values)[:, None]
        # Forming M₀⁻¹ first would leave rss no digits when one variance is far above the others.
        explained = np.vecdot(unroot.mT, gram[:, None, -1, :-1])
        self.beta = np.vecdot(unroot, explained[:, None])
        rss = gram[:, -1, -1] - np.vecdot(explained, explained)
        df = self.rows.nobs - self.reml * self.beta.shape[1]
        self.scale = rss / df if self.has_noise else np.ones_like(rss)
        self.var_log_scale = 2 * self.has_noise / df
        log_det = log_det + self.reml * np.log(values).sum(axis=1)
        self.value = -(df * np.log(2 * np.pi * self.scale) + log_det + rss / self.scale) / 2

        self.standardise = np.zeros_like(gram)
        self.standardise[:, :-1, :-1] = unroot
        self.standardise[:, :-1, -1], self.standardise[:, -1, -1] = -self.beta, 1
        self.standardise[:, :, -1] /= np.sqrt(self.scale)[:, None]

    def pieces(self) -> Iterator[Piece]:
        for _, Z, Xy, _ in self.whitened():
            ZXr = self.standardise.mT[:, None] @ np.einsum("kiam,kijm->kajm", Z, Xy)
            ZX, u = ZXr[:, :, :-1], ZXr[:, :, -1]
            ZZ, uu = np.einsum("kiam,kibm->kabm", Z, Z), u[:, :, None] * u[:, None]
            used = self.reml * np.einsum("kajm,kbjm->kabm", ZX, ZX)
            yield Piece(ZXr, ZZ, used, uu, (uu - ZZ + used) / 2)

    def differentiate(self) -> Self:
        """Add the score, which as a matrix is ``gradient``, and the two informations."""
        (k, q, _), width = self.gamma.shape, self.standardise.shape[-1]
        D = derivatives(q)
        sums: list[Any] = [0] * 4
        for piece in self.pieces():
            ZZ, flat = piece.ZZ, piece.ZXr.reshape(k, q * width, -1)
            traces = _traces(ZZ, ZZ - 2 * piece.used), _traces(ZZ, piece.uu)
            parts = piece.gradient.sum(axis=-1), flat @ flat.mT, *traces
            sums = [total + part for total, part in zip(sums, parts, strict=True)]
        self.gradient, moments, twice_expected, quadratic = sums

        self.score = self.gradient.reshape(k, -1) @ D.T
        moments = moments.reshape(k, q, width, q, width).swapaxes(2, 3).reshape(k, q * q, -1)
        self.moments = (D @ moments).reshape(k, -1, width, width)
        of_bread = self.moments[..., :-1, :-1].reshape(k, len(D), -1)
        self.cross = self.moments[..., :-1, -1]
        expected = (twice_expected + self.reml * of_bread @ of_bread.mT) / 2
        observed = quadratic - self.cross @ self.cross.mT - expected

        # σ² is at its best for every Γ, which takes one direction out of each information.
        with_scale = self.moments[..., -1, -1] / 2
        self.through_scale = self.var_log_scale[:, None] * with_scale
        self.observed = observed - self._lost_to_scale(with_scale)
        self.expected = expected - self._lost_to_scale(with_scale - self.score)
        return self

    def _lost_to_scale(self, cross: Floats) -> Floats:
        return self.var_log_scale[:, None, None] * cross[:, :, None] * cross[:, None]
