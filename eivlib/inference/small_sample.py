"""What the sandwich needs when clusters are few: inflated scores, and degrees of freedom.

A fitted score is too small by its cluster's leverage Fᵢ = BᵢM₀⁻¹ (equation (9.6)), so it is
multiplied by (I − Fᵢ) to the power −1/2 or −1 (equation (9.7)). The interval then uses Student's t,
with Satterthwaite's degrees of freedom (equation (9.8)).

Everything here is in the basis where M₀ = I. There a cluster's whitened rows Zᵢ give Fᵢ = ZᵢᵀZᵢ,
which is symmetric. leverage.py applies these formulas to many clusters at once.
"""

import numpy as np

from eivlib._support import Floats

POWERS = {"kc": -0.5, "md": -1.0, "sandwich": 0.0}
LEVERAGE_ONE = 1 - 1e-8


def inflation(leverage: Floats, power: float) -> Floats:
    """Return (I − F)^power, equation (9.7). A leverage of one leaves no residual to inflate."""
    values, vectors = np.linalg.eigh(leverage)
    factors = (1 - np.minimum(values, LEVERAGE_ONE)) ** power * (values < LEVERAGE_ONE)
    return (vectors * factors[..., None, :]) @ vectors.mT


def satterthwaite_df(ww: Floats, q: Floats) -> Floats:
    """Return ν = (tr P)²/ΣP², equation (9.8), from each wᵢᵀwᵢ, (..., m), and qᵢ, (..., m, p).

    Cluster i's influence on a contrast c is dᵢ = wᵢᵀeᵢ, for its whitened residuals eᵢ and the
    weights wᵢ = Zᵢ(I − Fᵢ)^power c. Under the working model the dᵢ have the covariance
    Pᵢⱼ = δᵢⱼ wᵢᵀwᵢ − qᵢᵀqⱼ, where qᵢ = Zᵢᵀwᵢ. The m × m matrix P is never formed.
    """
    qq, gram = np.einsum("...p,...p->...", q, q), q.mT @ q
    trace = np.sum(ww - qq, axis=-1)
    squares = np.vecdot(ww, ww - 2 * qq) + np.sum(gram**2, axis=(-2, -1))
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.maximum(trace**2 / squares, 1)


def hotelling_df(ww: Floats, q: Floats) -> Floats:
    """Return the same for c contrasts together, from wᵢᵀwᵢ, (k, m, c, c), and qᵢ, (k, m, p, c).

    Scale the contrasts so that their estimated covariance has mean I. A Wishart matrix is as
    variable when its df are c(c + 1) over the summed variances of the entries (Tipton and
    Pustejovsky's HTZ). Each Pᵢⱼ is now c × c, and adds tr(Pᵢⱼ²) + tr(Pᵢⱼ)² to that sum.
    """
    k, m, p, c = q.shape
    qq = q.mT @ q.copy()
    rescale = _inverse_root(np.sum(ww - qq, axis=1))[:, None]
    ww, rest, q = rescale.mT @ ww @ rescale, rescale.mT @ (ww - 2 * qq) @ rescale, q @ rescale
    total = np.einsum("kist,kits->k", ww, rest) + np.einsum("kiss,kitt->k", ww, rest)
    for row in range(p):
        pairs = (q[:, :, row].mT @ q.reshape(k, m, p * c)).reshape(k, c, p, c)
        total += np.einsum("kspt,kspt->k", pairs, pairs + pairs.swapaxes(1, 3))
    return np.maximum(c * (c + 1) / total, 1)


def empirical_df(influences: Floats) -> Floats:
    """Return the df that the clusters' own influences dᵢ, (..., m, c), show for Σdᵢdᵢᵀ.

    For one estimate it is 2(Σdᵢ²)²/(m var(dᵢ²)) (Appendix C), and at most m − 1: a variance that
    rests on a few clusters is itself uncertain. For several it is the rule of :func:`hotelling_df`.
    """
    m, c = influences.shape[-2:]
    standard = _inverse_root(influences.mT @ influences).mT @ influences.mT
    lengths = np.einsum("...cm,...cm->...m", standard, standard)
    total = np.vecdot(lengths, lengths) - c / m
    return c * (c + 1) / np.maximum(total, c * (c + 1) / (m - 1))


def _inverse_root(cov: Floats) -> Floats:
    """Return R with RᵀVR = I, or NaN if V is singular."""
    if cov.shape[-1] == 1:
        return 1 / np.sqrt(np.where(cov > 0, cov, np.nan))
    values, vectors = np.linalg.eigh(cov)
    is_positive = values > 1e-12 * np.abs(values[..., -1:])
    return vectors / np.sqrt(np.where(is_positive, values, np.nan))[..., None, :]
