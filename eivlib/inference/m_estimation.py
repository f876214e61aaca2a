"""M-estimation: the root of any estimating equation ΣUᵢ(θ) = 0, with its sandwich.

Nothing is assumed of the bread, which need not be symmetric, and there is no working variance.
Leaving out cluster i moves the root by −dᵢ, with dᵢ = (M₀ − Bᵢ)⁻¹Uᵢ to one Newton step. The default
covariance is Σdᵢdᵢᵀ, which is the sandwich (14.3) with Mancl and DeRouen's scores (equation (9.7)).
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from eivlib._input.equations import UserEquations
from eivlib._input.regression import check_groups, take
from eivlib._support import FitError, Floats, Integers
from eivlib._support.solver.root import Root, find_root, has_jump
from eivlib.inference.equation import EstimatingEquation
from eivlib.inference.leverage import solve_complement
from eivlib.inference.sandwich import meat
from eivlib.inference.sandwich_fit import COV_KINDS, SandwichFit

JACKKNIFE = "One-step jackknife standard errors; 95% t intervals, df from the influences."


class GeneralEquation(EstimatingEquation):
    """An equation known only by its clusters' Uᵢ (k, m, p) and Bᵢ = −∂Uᵢ/∂θᵀ (k, m, p, p).

    It is kept in units in which each parameter's ``scale`` (k, p) and each equation are of size 1.
    """

    long_tailed = skewed = True

    def __init__(self, scores: Floats, blocks: Floats, scale: Floats) -> None:
        total = np.einsum("kiel->kel", blocks) * scale[:, None]
        sizes, identity = np.abs(total).max(axis=-1, keepdims=True), np.eye(scale.shape[-1])
        self.scores, self.bread = scores / sizes.mT, total / sizes
        self.basis, self.units = scale[..., None] * identity, sizes * identity
        self._blocks, self._rescale = blocks, scale[:, None] / sizes

    @property
    def blocks(self) -> Floats:
        return self._blocks * self._rescale[:, None]

    @cached_property
    def leverages(self) -> Floats:
        """Fᵢ = M₀⁻¹Bᵢ, (k, m, p, p)."""
        by_column = self.inverse_bread[:, None] * self._rescale.mT[:, :, None]
        return (by_column @ self._blocks.swapaxes(1, 3)).swapaxes(1, 3)

    @cached_property
    def deletions(self) -> tuple[Floats, Any, Floats]:
        """Solve (I − Fᵢ)dᵢ = M₀⁻¹Uᵢ, which gives the influences dᵢ = (M₀ − Bᵢ)⁻¹Uᵢ first."""
        return solve_complement(self.leverages, self.scores @ self.inverse_bread.mT)

    def corrected_scores(self, kind: str) -> Floats:
        return self.scores if kind == "sandwich" else self.deletions[0] @ self.bread.mT

    def working_df(self, contrasts: Floats, kind: str, joint: bool) -> Any:
        """Return exp(−Σhᵢ log hᵢ) − 1, which is n − 1 if n clusters share a contrast c equally.

        A cluster's share hᵢ is in proportion to |cᵀFᵢv|, for the covariance v of θ̂ with cᵀθ̂.
        """
        if joint:
            return np.nan
        c = contrasts @ self.basis
        v = c @ meat(self.deletions[0])
        (k, m, p), pairs = self.scores.shape, v[..., :, None] * c[..., None, :]
        parts = np.abs(pairs.reshape(k, -1, p * p) @ self.leverages.mT.reshape(k, m, p * p).mT)
        shares = parts / (parts.sum(axis=-1, keepdims=True) + 1e-300)
        return np.maximum(np.exp(-np.vecdot(shares, np.log(shares + 1e-300))) - 1, 1)

    def rests_on(self, contrasts: Floats, kind: str) -> Any:
        rests = np.zeros((*self.scores.shape[:2], len(contrasts)), dtype=bool)
        if kind != "sandwich":
            _, high, lost = self.deletions
            in_basis = contrasts @ self.basis[high.nonzero()[0]]
            share = np.sum((in_basis @ lost.mT) ** 2, axis=-1)
            rests[high] = share > 1e-10 * np.sum(in_basis**2, axis=-1)
        return rests


class MFit(SandwichFit):
    """The result of :func:`m_estimate`.

    The columns of ``scores`` and the rows of ``bread`` are the equations, in the order in which
    ``psi`` returns them, although they carry the names of the parameters.
    """

    cov_kinds: ClassVar = ("md", "sandwich")
    cov_kind: str = "md"
    _cov_words: ClassVar = COV_KINDS | {"md": JACKKNIFE}
    _scores: Floats
    _blocks: Floats
    _scale: Floats

    def equation(self, which: Integers) -> GeneralEquation:
        parts = self._scores, self._blocks, self._scale
        return GeneralEquation(*(take(part, which) for part in parts))

    @property
    def _entries_each(self) -> int:
        return self.n_clusters * len(self.terms) ** 2 // 4

    def _check_exponentiable(self) -> None:
        """Only the author of the equations knows which parameters are logarithms."""

    def _title(self) -> str:
        return "M-estimate: the root of the estimating equations"


def m_estimate(psi: Callable[..., Any], start: Mapping[str, Any], *, groups: Any = None) -> MFit:
    """Solve estimating equations of your own, and give the root its sandwich covariance.

    Parameters
    ----------
    psi
        A function of the parameters, by name, that returns one array for each equation, with a
        value for each row along its last axis. An equation in the parameters alone, such as
        ``ratio - a / b``, is allowed. Do not sum or average over the rows: the result would count
        as a known constant, with no sampling error. If the data have leading axes, they are a
        batch.
    start
        The parameters' names and starting values. A number arrives in ``psi`` with shape
        (..., 1), so that it broadcasts over the rows. A list or Series of q numbers arrives with
        shape (..., q), so that ``beta @ X.T`` is a linear predictor.
    groups
        The label of each row's cluster, such as ``data["id"]``. Without it, rows are independent.

    Returns
    -------
    MFit
        A fit whose terms are the parameters. In a batch, a data set with no root gives NaN.

    Raises
    ------
    ValueError
        For bad input; its subclass ``FitError`` if no root is found, if the equations do not
        identify the parameters, or if they are not differentiable.

    Notes
    -----
    Derivatives are numerical, and their steps adapt to the units. Equations can have several roots,
    so start near the one that you want. Zeros will do for a linear or generalised linear model.
    For a curve, such as an Emax or a growth curve, start from the result of SciPy's ``curve_fit``.
    A root with the signs of ``start`` is preferred. If Newton's method fails, the search begins
    again from other places; a remote root that this finds is refused if it is of another kind.

    The default covariance (``"md"``) is Σdᵢdᵢᵀ for the one-step jackknife influences
    dᵢ = (M₀ − Bᵢ)⁻¹Uᵢ. The degrees of freedom are 2(Σdᵢ²)²/(m var(dᵢ²)) or, if fewer, one less than
    the number of clusters that inform the estimate. Limits and tests allow for the skewness of the
    dᵢ, so an interval need not be symmetric. ``with_cov("sandwich")`` is M₀⁻¹M₁M₀⁻ᵀ with normal
    limits. Data sets × rows × parameters² may be at most 2²⁸.

    Examples
    --------
    >>> assays = eiv.datasets.load("creatinine").dropna()
    >>> x, y = assays.serum.to_numpy(), assays.plasma.to_numpy()
    >>> def psi(mean_x, ratio):
    ...     return x - mean_x, y - ratio * x
    ...
    >>> fit = eiv.m_estimate(psi, start={"mean_x": 0, "ratio": 1})
    >>> fit.params.round(3).to_dict()
    {'mean_x': 1.221, 'ratio': 1.006}
    """
    with np.errstate(all="ignore"):  # the search tries values at which psi is not defined
        f = UserEquations(psi, start, groups)
        grouping = check_groups(groups, f.n_rows)
        root = find_root(f, f.start)
        if has_jump(root):
            raise FitError(
                "psi is not differentiable: it jumps as the parameters change, as x > cutoff does, "
                "so the sandwich would be wrong. Smooth the step, as in expit((x - cutoff) / "
                "width), or use the bootstrap."
            )
        blocks = grouping.sum(root.by_row)
        blocks *= (-0.5 / root.steps)[:, None, :, None]
        theta, converged = root.theta + root.step, root.solved
    if not f.shape and not converged[0]:
        raise FitError(_why_not(root, np.array(f.terms)))
    return MFit(
        terms=tuple(f.terms),
        coef=np.where(converged, theta, np.nan).T.reshape(*f.shape, -1),
        nobs=f.n_rows,
        converged=converged.reshape(f.shape) if f.shape else True,
        labelled=not f.shape,
        grouping=grouping,
        _scores=grouping.sum(root.rows).transpose(1, 2, 0),
        _blocks=blocks.transpose(2, 3, 1, 0),
        _scale=root.scale.T,
    )


def _why_not(root: Root, terms: Any) -> str:
    where = ", ".join(
        f"{t} = {value:.4g}" for t, value in zip(terms, root.theta[:, 0], strict=True)
    )
    if (vanishing := np.flatnonzero(root.vanishes[:, 0])).size:
        return (
            f"The search stopped at {where}, where equation {vanishing[0] + 1} is zero in every "
            "row, whatever the data. Such a root is no estimate. Start nearer: for a curve, from "
            "the result of scipy.optimize.curve_fit."
        )
    if root.stop.ran_off[0]:
        return (
            f"An estimate was running off to infinity when the search stopped at {where}. If a "
            "term predicts the outcome perfectly (separation), remove it. Otherwise start nearer."
        )
    if root.is_unidentified[0]:
        names = ", ".join(terms[np.abs(root.flat[:, 0]) > 0.01])
        return (
            f"The equations do not identify {names}: the bread is singular at {where}. Remove a "
            "parameter or a repeated equation, centre covariates that are far from zero, start "
            "nearer, or check that no estimate runs off to infinity."
        )
    causes = "They may have no root for these data, or one at infinity, or not identify a parameter"
    if rough := ", ".join(terms[~root.settled[:, 0]]):
        causes += f"; or psi is not differentiable in {rough}, as for a quantile"
    return (
        f"No root of the equations was found: the search stopped at {where}. {causes}. "
        "Otherwise centre covariates that are far from zero, or start nearer: for a curve, from "
        "the result of scipy.optimize.curve_fit."
    )
