"""Tests of several coefficients at once, by an F test that allows for few clusters."""

from collections import defaultdict
from dataclasses import replace
from operator import methodcaller
from typing import Any

import numpy as np
import scipy

from eivlib._input.arrays import check_choice
from eivlib._support import Floats, WordedReport, pd
from eivlib.applied.trials.averaging import Population, formula_of, places
from eivlib.applied.trials.contrasts import Contrasts
from eivlib.applied.trials.estimates import check_matrix
from eivlib.clustered.regression_fit import RegressionFit
from eivlib.inference.equation import EstimatingEquation
from eivlib.inference.joint import JointTest
from eivlib.inference.sandwich_fit import SandwichFit

METHODS = {
    "kc": "Approximate Hotelling test (HTZ) on the Kauermann-Carroll sandwich.",
    "md": "Approximate Hotelling test (HTZ) on the Mancl-DeRouen sandwich.",
    "sandwich": "Wald test on the uncorrected sandwich, which needs many clusters.",
    "model": "Wald test on the model-based covariance, which it trusts.",
}
# A row counts as a combination of the others when less than this share of it is left.
REDUNDANT = 1e-8
MOST_SETTINGS = 30


class TermTests(WordedReport):
    """The result of :func:`term_tests`. By term: its test, and its null hypothesis in words."""

    tests: dict[str, JointTest]
    hypotheses: dict[str, str]

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each term."""
        numbers = "df_num", "df", "statistic", "p_value"
        columns = {k: np.array([getattr(test, k) for test in self.tests.values()]) for k in numbers}
        words = {"term": list(self.tests), "hypothesis": list(self.hypotheses.values())}
        return pd.DataFrame(words | columns)


def joint_test(fit: SandwichFit, contrasts: Any) -> JointTest:
    """Test that several combinations of the coefficients are all zero: Cβ = 0.

    Parameters
    ----------
    fit
        A clustered fit, or a batch of them.
    contrasts
        A matrix of shape (c, p), or what :func:`contrast` returned for this fit. Rows that
        follow from the others are left out.

    Returns
    -------
    JointTest
        It prints as a report, and ``.table`` has ``df_num``, ``df``, ``statistic`` and ``p_value``.

    Notes
    -----
    With q independent rows and the fit's covariance V, Wald's statistic is
    T² = (Cβ̂)ᵀ(CVCᵀ)⁻¹Cβ̂. Tipton and Pustejovsky's approximate Hotelling test (HTZ) matches the
    variability of CVCᵀ to a Wishart distribution on ν degrees of freedom, and refers
    T²(ν − q + 1)/(νq) to F on q and ν − q + 1. With q = 1 it is Satterthwaite's t test. After
    ``with_cov("sandwich")`` or ``with_cov("model")``, T²/q is referred to F on q and the fit's
    degrees of freedom. Where those are infinite, that is the χ² test.

    The result is NaN if a contrast rests on one cluster, or the clusters are too few for q.
    With few degrees of freedom, and above all for a binary outcome, the test rejects less often
    than its level.

    Examples
    --------
    >>> groups, visit = np.repeat(np.arange(15), 4), np.tile(np.arange(4), 15)
    >>> y = eiv.simulate.clustered(np.zeros(60), groups=groups, replicates=2000, rng=1)
    >>> X = np.eye(4)[visit]
    >>> fits = eiv.gee_arrays(y, X, groups=groups, family="gaussian", corr="independence")
    >>> test = eiv.joint_test(fits, np.diff(np.eye(4), axis=0))
    >>> print(test.p_value.shape, test.df_num, test.df[0].round(1))
    (2000,) 3 12.0
    """
    is_result = isinstance(contrasts, Contrasts)
    if is_result and not contrasts.is_linear:
        raise ValueError(
            "contrasts compares marginal means, which are not linear in the coefficients. "
            "Test the contrasts on the link scale."
        )
    matrix = check_matrix(fit, contrasts.matrix if is_result else contrasts)[0]
    direct = np.zeros((len(matrix), fit.n_clusters))  # what the covariates add, if averaged over
    if is_result and contrasts.direct.any():
        direct = contrasts.direct
    if (is_result and contrasts.terms != fit.terms) or direct.shape[1] != fit.n_clusters:
        raise ValueError(f"contrasts is for a fit of {contrasts.terms}. Test it with that fit.")
    [test] = _tests(fit, {"the hypothesis": (matrix, direct)}).values()
    return replace(test, cautions=(fit._rows_note(), *test.cautions))


def term_tests(fit: RegressionFit, *, covariates: str = "sampled") -> TermTests:
    """Test each term of the formula but the intercept, by :func:`joint_test`.

    Parameters
    ----------
    fit
        Any fit whose columns :func:`contrast` can compare.
    covariates
        As for :func:`marginal_means`. It matters only for a term inside an interaction.

    Returns
    -------
    TermTests
        It prints as a report, and ``.table`` has ``term``, ``hypothesis``, ``df_num``, ``df``,
        ``statistic`` and ``p_value``. ``.tests[term]`` is one term's test.

    Notes
    -----
    A term that no interaction contains is tested by setting its coefficients to zero. With one
    coefficient that is the tidy table's test, and the statistic is the square of its t.

    The coefficients of a term inside an interaction describe only the reference level of the
    other columns. Such a term is tested by its effect on the link scale *averaged* over their
    observed values, as in :func:`contrast`, so that the coding makes no difference. The
    ``hypothesis`` column says which test each term got.

    Examples
    --------
    >>> trial = eiv.datasets.load("respiratory").eval("patient = 100 * center + id")
    >>> fit = eiv.gee(
    ...     "status ~ arm * C(visit)", trial, event="good",
    ...     groups="patient", family="binomial", corr="exchangeable",
    ... )
    >>> eiv.term_tests(fit).table[["term", "hypothesis", "df_num"]]
               term               hypothesis  df_num
    0           arm  0 on average over visit       1
    1      C(visit)    0 on average over arm       3
    2  arm:C(visit)       coefficients are 0       3
    """
    design = formula_of(fit)
    uses = design.columns_by_term
    indices = {term: list(places(fit)[i]) for term, i in design.spec.term_indices.items()}
    check_choice(covariates, "covariates", ["sampled", "fixed"])
    contrasts, hypotheses, populations = {}, {}, defaultdict(list)
    for term, used in uses.items():
        if not used or not indices[term]:
            continue
        name, wider = str(term), [other for other in uses if used < uses[other]]
        if wider:
            population = Population(fit, used, None, covariates)
            tested = [i for part in (term, *wider) for i in indices[part]]
            contrasts[name] = _averaged_effect(population, used, tested)
            others = [c for c in design.frame if any(c in uses[w] - used for w in wider)]
            hypotheses[name] = f"0 on average over {', '.join(others)}"
            populations[population.counts].append(name)
        else:
            matrix = np.eye(len(fit.terms))[indices[term]]
            contrasts[name] = matrix, np.zeros((len(matrix), fit.n_clusters))
            hypotheses[name] = "coefficient is 0" if len(matrix) == 1 else "coefficients are 0"
        if kept := [str(other) for other in uses if other != term and uses[other] == used]:
            hypotheses[name] += f", keeping {', '.join(kept)}"
    if not contrasts:
        raise ValueError(f"{design.formula!r} has no term but the intercept. See fit.tidy().")

    averaged = f"averaged on the {fit.link} scale over"
    notes = [f"For {', '.join(names)}: {averaged} {rule}." for rule, names in populations.items()]
    tests, title = _tests(fit, contrasts), "F tests of the model's terms"
    notes += [fit._rows_note(), *(text for t in tests.values() for text in (t.method, *t.cautions))]
    distinct = tuple(dict.fromkeys(notes))
    return TermTests(title=title, notes=distinct, tests=tests, hypotheses=hypotheses)


def _averaged_effect(
    population: Population, used: frozenset[str], tested: list[int]
) -> tuple[Floats, Floats]:
    """Return C, and its direct part, such that Cβ = 0 when the columns ``tested`` add nothing.

    The model is η as a function of the table's columns ``used``, with the rest averaged out.
    """
    fit, rows = population.fit, population.kinds(used)[1]
    if len(rows) > MOST_SETTINGS:
        # These p rows tell apart any two models that all the rows tell apart.
        pivots = scipy.linalg.qr(fit.data.design[0], mode="r", pivoting=True)[1]
        rows = np.union1d(fit.grouping.order[pivots[: len(fit.data.terms)]], rows[:2])
    found = population.average({name: list(population.design.frame[name][rows]) for name in used})

    size = np.abs(found.gradient).max(axis=0)
    X = (found.gradient - found.gradient.mean(axis=0)) / np.where(size > 0, size, 1)
    rest, sizes, _ = np.linalg.svd(np.delete(X, tested, axis=1), full_matrices=False)
    rest = rest[:, sizes > REDUNDANT]
    added = X[:, tested] - rest @ (rest.T @ X[:, tested])
    mixtures, sizes, _ = np.linalg.svd(added, full_matrices=False)
    mixtures = mixtures.T[sizes > REDUNDANT * sizes[0]]
    matrix = np.zeros((len(mixtures), len(size)))
    matrix[:, tested] = mixtures @ added * size[tested]
    return matrix, mixtures @ (found.direct - found.direct.mean(axis=0))


def _independent_rows(equation: EstimatingEquation, matrix: Floats, direct: Floats) -> Any:
    """Return an equivalent hypothesis whose rows are uncorrelated under the working model."""
    free = matrix.any(axis=1)
    directions = equation.directions(matrix[free])[0]
    lengths = np.linalg.norm(directions, axis=0)
    _, sizes, mixtures = np.linalg.svd(directions / lengths, full_matrices=False)
    mixtures = (mixtures / lengths)[sizes > REDUNDANT] / sizes[sizes > REDUNDANT, None]
    return mixtures @ matrix[free], mixtures @ direct[free]


def _tests(fit: SandwichFit, hypotheses: dict[str, tuple[Floats, Floats]]) -> dict[str, JointTest]:
    """Test each hypothesis, given as its matrix (q, p) and the clusters' direct parts (q, m)."""
    # One data set serves for all, and judging rank in its basis makes the units irrelevant.
    first = np.flatnonzero(fit.converged)[:1]
    if first.size and any(len(matrix) > 1 for matrix, _ in hypotheses.values()):
        equation = fit.equation(first)
        hypotheses = {k: _independent_rows(equation, *rows) for k, rows in hypotheses.items()}
    names = np.repeat(list(hypotheses), [len(matrix) for matrix, _ in hypotheses.values()])
    matrix, direct = map(np.concatenate, zip(*hypotheses.values(), strict=True))
    found, cautions = fit.combine_named(matrix, names, direct.T)

    tests = {}
    for name in hypotheses:
        rows = np.flatnonzero(names == name)
        estimate, cov = found.estimate[..., rows], found.cov[..., rows[:, None], rows]
        if len(rows) == 1:  # the t test itself, which may allow for skewness or a first stage
            estimate, nu = found.statistic[..., rows], found.df[..., rows[0]]
            cov = np.where(cov > 0, 1, cov)
        else:
            nu = fit.map_equations(methodcaller("df", matrix[rows], fit.cov_kind, joint=True))
        if len(rows) > 1 and fit._has_first_stage and fit.cov_kind in ("kc", "md"):
            at_zero = methodcaller("cov_at_zero", matrix[rows], fit.cov_kind)
            cov = np.where(np.isnan(cov), np.nan, fit.map_equations(at_zero))
        own = [text for text in cautions if np.isnan(cov).any() and name in text]
        tests[name] = _hotelling(name, estimate, cov, nu, fit.cov_kind, own)
    return tests


def _hotelling(
    name: str, estimate: Floats, cov: Floats, nu: Any, kind: str, cautions: list[str]
) -> JointTest:
    """Refer Wald's statistic, equation (12.3), to F as in equation (12.4)."""
    q = estimate.shape[-1]
    lost = q - 1 if kind in ("kc", "md") else 0
    infinite = " With infinite df, df_num times F is chi-squared." * bool(np.isinf(nu).any())
    known: Any = np.isfinite(cov).all(axis=(-2, -1))
    variances, axes = np.linalg.eigh(np.where(known[..., None, None], cov, np.eye(q)))
    enough = (variances[..., 0] > 1e-12 * variances[..., -1]) & (nu > lost)
    if short := np.count_nonzero(known & ~enough):
        where = f" in {short} data sets" if np.ndim(nu) else ""
        cautions.append(f"No test of {name}{where}: the clusters are too few for {q} contrasts.")
    nu = np.where(known & enough, nu, np.nan)
    along_axes = (estimate[..., None, :] @ axes)[..., 0, :]
    wald = np.sum(along_axes**2 / np.where(enough[..., None], variances, np.nan), axis=-1)
    return JointTest(
        hypothesis="every contrast is zero",
        statistic=(wald * (1 - lost / nu) / q)[()],
        df_num=q,
        df=(nu - lost)[()],
        method=METHODS[kind] + infinite,
        cautions=tuple(cautions),
    )
