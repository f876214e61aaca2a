"""M-estimation: the root of any estimating equation ΣUᵢ(θ) = 0, with its sandwich.

Nothing is assumed of the bread, which need not be symmetric, and there is no working variance.
Leaving out cluster i moves the root by −aᵢ, with aᵢ = (M₀ − Bᵢ)⁻¹Uᵢ to one Newton step. The default
covariance is Σaᵢaᵢᵀ, which is the sandwich with Mancl and DeRouen's scores (equation (9.7)).
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from eivlib._input.equations import UserEquations
from eivlib._input.regression import check_groups
from eivlib._support.errors import FitError
from eivlib._support.solver.jumps import has_jump
from eivlib._support.solver.root import Root, find_root
from eivlib._support.types import Floats, Integers
from eivlib.inference.general_equation import GeneralEquation
from eivlib.inference.sandwich_fit import SandwichFit


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MFit(SandwichFit):
    """The result of :func:`m_estimate`.

    The columns of ``scores`` and the rows of ``bread`` are the equations, in the order in which
    ``psi`` returns them, although they carry the names of the parameters.
    """

    cov_kinds: ClassVar = ("md", "sandwich")
    cov_kind: str = "md"
    _scores: Floats  # (equations, k, m)
    _blocks: Floats  # (parameters, equations, k, m)
    _scale: Floats  # (parameters, k)

    def equation(self, which: Integers) -> GeneralEquation:
        scores, blocks = (
            a if self.coef.ndim == 1 else a.take(which, axis=-2)
            for a in (self._scores, self._blocks)
        )
        return GeneralEquation(
            scores.transpose(1, 2, 0), blocks.transpose(2, 3, 1, 0), self._scale.T[which]
        )

    @property
    def _entries_each(self) -> int:
        return self.n_clusters * len(self.terms) ** 2 // 2

    @property
    def _cov_note(self) -> str:
        if self.cov_kind == "sandwich":
            return super()._cov_note
        return "One-step jackknife standard errors; 95% t intervals, df from the influences."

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
        The label of each row's cluster. Without it the rows are independent.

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
    Derivatives are numerical, and their steps adapt to the units. Where the equations have
    several roots, start near the one that you want; a root with the signs of ``start`` is
    preferred. If Newton's method fails, each equation in turn is solved for one parameter, and the
    search begins again. A remote root that this finds is refused if it is of another kind.

    The default covariance (``"md"``) is Σaᵢaᵢᵀ for the one-step jackknife influences
    aᵢ = (M₀ − Bᵢ)⁻¹Uᵢ, with 2(Σaᵢ²)²/(m var(aᵢ²)) degrees of freedom, at most m − 1.
    ``with_cov("sandwich")`` is M₀⁻¹M₁M₀⁻ᵀ with normal limits. Data sets × rows × parameters² may
    be at most 2²⁸.

    Examples
    --------
    >>> assays = eiv.datasets.load("creatinine").dropna()
    >>> x, y = assays.serum.to_numpy(), assays.plasma.to_numpy()
    >>> def psi(mean_x, ratio):
    ...     return x - mean_x, y - ratio * x
    >>> fit = eiv.m_estimate(psi, start={"mean_x": 0, "ratio": 1})
    >>> fit.params.round(3).to_dict()
    {'mean_x': 1.221, 'ratio': 1.006}
    """
    with np.errstate(all="ignore"):  # the search tries values at which psi is not defined
        f = UserEquations(psi, start, groups)
        grouping = check_groups(groups, f.n_rows)
        root = find_root(f, f.start, f.at_start)
        if has_jump(root):
            raise FitError(
                "psi is not differentiable: it jumps as the parameters change, as x > cutoff does, "
                "so the sandwich would be wrong. Smooth the step, as in expit((x - cutoff) / "
                "width), or use the bootstrap."
            )
        blocks = grouping.sum(root.differences.by_row)
        blocks *= (-0.5 / root.differences.steps)[:, None, :, None]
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
        _scores=grouping.sum(root.rows),
        _blocks=blocks,
        _scale=root.scale,
    )


def _why_not(root: Root, terms: Any) -> str:
    where = ", ".join(
        f"{t} = {value:.4g}" for t, value in zip(terms, root.theta[:, 0], strict=True)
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
    if rough := ", ".join(terms[~root.differences.settled[:, 0]]):
        causes += f"; or psi is not differentiable in {rough}, as for a quantile"
    return (
        f"No root of the equations was found: the search stopped at {where}. {causes}. "
        "Otherwise start nearer, or centre covariates that are far from zero."
    )
