"""Three models for a normal outcome with one grouping factor, all fitted as in reml.py."""

import re
from typing import Any

import numpy as np

from eivlib._input.arrays import check_flag
from eivlib._input.formulas import parse
from eivlib._input.regression import as_matrix, orthonormalise, require_groups
from eivlib._support import FitError, Floats
from eivlib.clustered.checks import Checked, check_arrays, check_table
from eivlib.clustered.correlations.exchangeable import Exchangeable
from eivlib.clustered.families import LINEAR
from eivlib.clustered.mixed_fit import LMMFit, MMRMFit, RandomInterceptFit
from eivlib.clustered.mixed_model import MixedModel
from eivlib.clustered.reml_search import first_guess
from eivlib.clustered.scoring import Solution

MOST_EFFECTS, MOST_VISITS = 6, 20


def lmm(formula: Any, data: Any, *, groups: Any, random: Any, reml: bool = True) -> LMMFit:
    """Fit the linear mixed model yᵢ = Xᵢβ + Zᵢbᵢ + εᵢ, with normal bᵢ and εᵢ.

    ``lmm("y ~ time", data, groups="rat", random="time")`` is lme4's ``y ~ time + (time | rat)``.
    It takes one grouping factor and at most 6 random effects, whose covariance G is unstructured.
    For a binary outcome or a count, use :func:`gee`.

    Parameters
    ----------
    formula, data, groups
        A formula, a table and the name of its column of clusters, as for :func:`gee`. Or the arrays
        y (..., N), X (..., N, p) and labels (N,), to which no intercept is added. In a batch, an
        outcome of NaN is a missed visit.
    random
        The right side of a formula, on columns that ``formula`` uses: ``"1"`` for a random
        intercept, ``"time"`` for an intercept and a slope, ``"0 + time"`` for a slope alone. With
        arrays, it is Z (N, q).
    reml
        Restricted maximum likelihood, or if False the ordinary kind.

    Returns
    -------
    LMMFit
        A variance of zero or a correlation of one is a result, for which ``on_boundary`` is True.

    Raises
    ------
    ValueError
        For bad input; its subclass ``FitError`` if the data cannot estimate the covariance.

    Notes
    -----
    The default standard errors are Kauermann and Carroll's sandwich, of the equations for β and
    for the covariance together. They hold under a wrong covariance, and under MAR dropout if the
    model is right. ``with_cov("model")`` gives lmerTest's standard errors and degrees of freedom,
    and ``with_cov("sandwich")`` the plain sandwich, which takes the covariance as known.

    With few and uneven clusters the likelihood can have several peaks. The search then starts from
    many places, so it is slower. It keeps the highest peak that it finds.

    Examples
    --------
    >>> sleep = eiv.datasets.load("sleepstudy")
    >>> fit = eiv.lmm("reaction ~ days", sleep, groups="subject", random="days")
    >>> fit.cov_random.round(1)
               Intercept  days
    Intercept      612.1   9.6
    days             9.6  35.1
    """
    checked = _check(formula, data, groups=groups)
    _refuse_binary(checked)
    if checked.design is not None:
        Z, names = _random_design(random, checked.design.frame, data.columns)
    else:
        Z, names = as_matrix(random, "random")
        if Z.ndim != 2 or len(Z) != np.shape(formula)[-1]:
            raise ValueError(f"random has shape {Z.shape}. Give Z as (N, q), with the rows of y.")
        if checked.n_dropped:
            Z = Z[~np.isnan(np.column_stack([formula, data]).astype(float)).any(axis=1)]
    return LMMFit(**_fit(checked, _with_effects(checked, Z, names, reml)))


def mmrm(formula: Any, data: Any, *, groups: Any, time: Any, reml: bool = True) -> MMRMFit:
    """Fit the mixed model for repeated measures: a normal outcome with an unstructured covariance.

    It takes at most 20 visits, which may be missed in any pattern. The estimate is consistent under
    MAR dropout if the model for the mean is right.

    Parameters
    ----------
    formula, data, groups, reml
        As for :func:`lmm`.
    time
        The column that names each row's visit, or with arrays its values (N,).

    Returns
    -------
    MMRMFit

    Notes
    -----
    Standard errors are as for :func:`lmm`. ``with_cov("model")`` gives those of R's mmrm, with its
    Satterthwaite degrees of freedom. They are too small when dropout depends on earlier outcomes.

    Examples
    --------
    >>> pigs = eiv.datasets.load("dietox").query("week in [4, 8, 12]")
    >>> fit = eiv.mmrm("weight ~ C(week)", pigs, groups="pig", time="week")
    >>> fit.cov_within.shape
    (3, 3)
    """
    if time is None or (isinstance(formula, str) and re.search(r"\bus\(", formula)):
        raise ValueError("Say which visit each row is with time=, and put no us() in the formula.")
    checked = _check(formula, data, groups=groups, time=time)
    _refuse_binary(checked)
    assert checked.visits is not None
    visit, names = checked.visits.numbered(checked.data.grouping.order, MOST_VISITS)
    Z = 1.0 * (visit == np.arange(len(names))[:, None])
    attended = checked.data.grouping.clusters.sum(Z)
    if len(never := np.argwhere(attended @ attended.T == 0)):
        raise FitError(
            f"No cluster has both visits {names[never[0, 0]]} and {names[never[0, 1]]}, so their "
            "covariance cannot be estimated. Merge or drop a visit, or use eiv.lmm."
        )
    return MMRMFit(**_fit(checked, MixedModel(checked.data, Z, np.eye(len(Z)), names, False, reml)))


def random_intercept(y: Any, X: Any, *, groups: Any, reml: bool = True) -> RandomInterceptFit:
    """Fit yᵢⱼ = xᵢⱼᵀβ + bᵢ + εᵢⱼ: :func:`lmm` with ``random="1"``, seen as an exchangeable GEE.

    Parameters
    ----------
    y, X, groups, reml
        A formula and a table, or arrays, as for :func:`lmm`.

    Returns
    -------
    RandomInterceptFit
        It has the methods of a GEE as well as those of a linear mixed model.

    Examples
    --------
    >>> sleep = eiv.datasets.load("sleepstudy")
    >>> fit = eiv.random_intercept("reaction ~ days", sleep, groups="subject")
    >>> print(f"{fit.var_between:.1f} {fit.var_within:.1f}")
    1378.2 960.5
    """
    checked = _check(y, X, groups=groups)
    ones = np.ones((1, checked.data.y.shape[-1]))
    fields = _fit(checked, MixedModel(checked.data, ones, np.eye(1), ["Intercept"], True, reml))
    beta, gamma, sd, _, _ = fields["maximum"]
    working, rho = Exchangeable(checked.problem.clusters), gamma[:, 0] / (1 + gamma[:, 0])
    solution = Solution.blank(len(beta), beta.shape[1], working)._replace(
        beta=beta, scale=sd**2 * (1 + gamma[:, 0, 0]), rho=rho, rho_estimate=rho
    )
    return RandomInterceptFit(**fields, working=working, solution=solution)


def _check(y: Any, X: Any, *, groups: Any, **time: Any) -> Checked:
    if isinstance(y, str) and isinstance(groups, list | tuple):
        raise ValueError(
            f"groups is {groups!r}, but the model takes one grouping factor. For nested factors, "
            "name the outer one: the standard errors then allow for the inner. For crossed ones, "
            "use R's lme4."
        )
    check = check_table if isinstance(y, str) else check_arrays
    return check(y, X, LINEAR, groups=require_groups(groups), **time)


def _refuse_binary(checked: Checked) -> None:
    y = checked.data.y
    if not checked.data.shape and y.min() < y.max() and np.all((y == y.min()) | (y == y.max())):
        raise ValueError(
            "The outcome takes two values, and this model is for a normal one. Use eiv.gee with "
            "family='binomial'."
        )


def _random_design(random: Any, frame: Any, columns: Any) -> tuple[Floats, Any]:
    from eivlib._input.matrices import finite_matrix

    if not isinstance(random, str) or not random.strip() or set(random) & set("~|"):
        raise ValueError(f"random is {random!r}. Give only the terms, such as '1' or 'time'.")
    parsed, uses = parse(f"y ~ {random}")
    if absent := [name for name in uses if name in columns and name not in frame]:
        raise ValueError(
            f"random uses {absent}, which the right of the formula does not. A random effect has "
            "mean zero, so add its term to the formula too."
        )
    Z = finite_matrix(parsed.rhs, frame)
    return np.asarray(Z), Z.model_spec.column_names


def _with_effects(checked: Checked, Z: Floats, names: Any, reml: bool) -> MixedModel:
    (n, q), most = Z.shape, min(MOST_EFFECTS, len(Z) - 1)
    if not 0 < q <= most or not np.isfinite(Z).all():
        raise ValueError(
            f"random gives {q} effects. Give 1 to {most}, with no missing value. For a "
            "variance at each visit, use eiv.mmrm."
        )
    names = tuple(names or (f"z{j}" for j in range(q)))
    Z = Z[checked.data.grouping.order].T.astype(float, order="C")
    basis = orthonormalise(Z[None], np.ones((1, n)), checked.data.grouping, names)[0]
    return MixedModel(checked.data, Z * np.sqrt(n), basis * np.sqrt(n), list(names), True, reml)


def _fit(checked: Checked, model: MixedModel) -> dict[str, Any]:
    check_flag(model.reml, "reml")
    maximum = model.maximise()
    converged = np.isfinite(maximum.loglik)
    if not checked.data.shape and not converged[0]:
        raise FitError(_why_not(model))
    fields = checked.fit_fields(maximum.beta, converged)
    return fields | {"model": model, "maximum": maximum}


def _why_not(model: MixedModel) -> str:
    with np.errstate(all="ignore"):
        rows = model.rows(np.zeros(1, dtype=np.intp))
        is_possible = np.isfinite(first_guess(rows.rotated, model.noise)).all()
    if not rows.sd[0] > 0:
        return "The formula fits the outcome exactly, so there is no variance to estimate."
    if not model.noise:
        counts = model.Z.sum(axis=1)
        return (
            f"The covariance of {len(counts)} visits cannot be estimated: the patients are too "
            "few, or one visit follows exactly from the others and the covariates. Visit "
            f"{model.names[counts.argmin()]} has the fewest, {counts.min():.0f}. If a visit is the "
            "baseline, drop its rows. Otherwise use fewer visits or terms, or eiv.lmm."
        )
    if is_possible:
        return "No variation is left within the clusters, or almost none, so no maximum was found."
    if model.data.grouping.clusters.sizes[-1] == 1:
        return "Every cluster has one row, so the two variances cannot be told apart."
    return (
        f"The variances of {model.names} and of the residual cannot be told apart. Either the "
        "formula can fit every cluster's mean or slope, or the clusters have too few rows, or a "
        "random term does not vary within them. Use fewer terms."
    )
