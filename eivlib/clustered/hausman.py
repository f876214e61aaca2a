"""Hausman's test of equation (10.5): does a working correlation estimate what independence does?

By equation (9.2), cluster i moves an estimate by M₀⁻¹Uᵢ. Let dᵢ be that influence under the working
correlation minus that under independence, both at the same β. Then d = Σdᵢ is the difference of the
two estimates (for a curved link, to first order), and Σdᵢdᵢᵀ is its sandwich. If both are
consistent, H = dᵀ(Σdᵢdᵢᵀ)⁻d, equation (10.6), is χ² in large samples, on the sandwich's rank q.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy

from eivlib._support import Floats, Integers, WordedReport, p_in_words
from eivlib.clustered.correlations.base import Independence
from eivlib.clustered.gee_fit import GEEFit
from eivlib.inference.fit import Fit

# The estimates agree in a direction where their difference has less than this share of a variance.
AGREE = 1e-12


class HausmanTest(WordedReport, kw_only=False):
    """An F ``statistic`` on ``df_num`` and ``df``, and its ``p_value``; arrays for a batch.

    ``df_num`` counts the directions in which the two estimates can differ. If there is none, the
    statistic is 0 and the p-value 1.
    """

    corr: str
    statistic: Any
    df_num: Any
    df: Any
    p_value: Any


def hausman_test(fit: GEEFit) -> HausmanTest:
    """Test whether a fit estimates the same coefficients as independence would.

    A small p-value says that the mean model does not hold given all of a cluster's covariates, or
    that the rows seen depend on the outcomes. Lagged effects, feedback, effects that differ between
    and within clusters, and dropout can all cause it. A large one does not rule them out.

    Parameters
    ----------
    fit
        A GEE or a random-intercept model, for one data set or a batch.

    Returns
    -------
    HausmanTest

    Notes
    -----
    With m clusters, H cannot exceed m. So F = (m − q)H / {q(m − H)}, which is Hotelling's test that
    the dᵢ have mean zero, is referred to F on q and m − q degrees of freedom.

    Examples
    --------
    >>> milk = eiv.datasets.load("milk")
    >>> fit = eiv.gee("protein ~ week", milk, groups="cow", family="gaussian", corr="exchangeable")
    >>> print(eiv.clustered.hausman_test(fit))
    Hausman test of exchangeable against independence
    F = 3.35 on 2 and 77 df, p = 0.0402.
    1337 rows used, 0 dropped as incomplete.
    """
    if not isinstance(fit, GEEFit):
        raise ValueError(f"fit is a {type(fit).__name__}. Give a GEE or a random-intercept fit.")
    independent = replace(fit, working=Independence(fit.grouping.clusters))

    def statistic_and_rank(which: Integers) -> Floats:
        # A random-intercept fit's own equation is in another basis, and has no working correlation.
        own, other = GEEFit.equation(fit, which), GEEFit.equation(independent, which)
        a, b = (np.linalg.solve(e.bread, e.scores.mT).mT for e in (own, other))
        # The dᵢ are the rows of a − b. If that matrix is USVᵀ, then H is the squared length of Uᵀ1.
        # They are measured in standard errors, so that the rank is free of the columns' units.
        u, size, _ = np.linalg.svd((a - b) @ np.linalg.cholesky(other.bread), full_matrices=False)
        differs = size**2 > AGREE
        H = np.sum(differs * u.sum(axis=1) ** 2, axis=-1)
        return np.column_stack([H, differs.sum(axis=-1)])

    H, q = np.moveaxis(fit.map_fitted(statistic_and_rank), -1, 0)
    m = fit.n_clusters
    with np.errstate(divide="ignore", invalid="ignore"):
        F = np.where(q == 0, 0, (m - q) * H / (q * (m - H)))[()]
    p_value = np.where(q == 0, 1, scipy.special.fdtrc(q, m - q, F))[()]
    title = f"Hausman test of {fit.corr} against independence"
    notes = _in_words(F, q, m - q, p_value), Fit._notes(fit)[0]
    return HausmanTest(title, notes, fit.corr, F, q, m - q, p_value)


def _in_words(F: Any, df_num: Any, df: Any, p_value: Any) -> str:
    if np.ndim(p_value):
        return "p_value holds the result for each data set."
    if df_num == 0:
        return "The estimates are the same, so there is nothing to test."
    if df == 0:
        return "There are too few clusters to test so many terms."
    return f"F = {F:.2f} on {df_num:.0f} and {df:.0f} df, {p_in_words(p_value)}."
