"""A generalised score test of proportional odds, which needs only the fit that assumes them.

Give a term its own coefficient at each cut. The extra equations sum to Σsᵢ, whose mean is zero if
the odds are proportional. Equation (14.12) divides its square by its variance, and is nearly
χ². In ``_extra_score``, ``by_row`` holds each visit's part of s̃ᵢ, which allows for the fitted θ̂.
"""

import numpy as np

from eivlib._support import Floats
from eivlib.applied.trials.hypotheses import TermTests
from eivlib.applied.trials.ordinal import OrdinalFit
from eivlib.inference.joint import JointTest
from eivlib.inference.sandwich import meat

METHOD = "Generalised score tests: df_num times the statistic is chi-squared."


def proportional_odds_test(fit: OrdinalFit) -> TermTests:
    """Test, for each term, that its odds ratio is the same at every cut between grades.

    Parameters
    ----------
    fit
        The result of :func:`ordinal_gee`, with three grades or more.

    Returns
    -------
    TermTests
        It prints as a report, and ``.table`` has ``term``, ``hypothesis``, ``df_num``, ``df``,
        ``statistic`` and ``p_value``. A small p-value is evidence against proportional odds.

    Notes
    -----
    Each term is tested with the others kept proportional. An interaction is first adjusted for
    its lower terms, so that their coding makes no difference. The model gives the variance of each
    row's score, and only the covariances between a cluster's rows come from the residuals. So the
    test keeps its size when a group has nobody in a rare grade, where a Wald test has no estimate.
    With few clusters it has little power, and gives NaN if they are too few for a term.

    Examples
    --------
    >>> trial = eiv.datasets.load("arthritis")
    >>> fit = eiv.ordinal_gee("grade ~ arm + baseline", trial, groups="patient")
    >>> eiv.proportional_odds_test(fit).table[["term", "df_num", "p_value"]].round(3)
           term  df_num  p_value
    0       arm       3    0.095
    1  baseline       3    0.836
    """
    if not isinstance(fit, OrdinalFit):
        raise ValueError(f"fit is a {type(fit).__name__}. Give the result of eiv.ordinal_gee.")
    if len(fit.grades) < 3 or len((design := fit.design).terms) < 2:
        raise ValueError(
            "With two grades, or no covariate, the odds are always proportional. There is nothing "
            "to test."
        )
    X, tests, cautions = fit.data.columns().T, {}, []
    uses, indices = design.columns_by_term, design.spec.term_indices
    terms = [term for term in uses if indices[term]]
    for i, term in enumerate(terms[1:], 1):
        # Only the part that its lower terms do not explain is free of their reference levels.
        lower = [j for other in terms[:i] if uses[other] <= uses[term] for j in indices[other]]
        tested = np.linalg.qr(X[:, lower + indices[term]]).Q[:, len(lower) :]
        score, variance = _extra_score(fit, X, tested)
        q, statistic = len(score), np.nan
        sizes, axes = np.linalg.eigh(variance)
        if 2 * q <= fit.n_clusters and sizes[0] > 1e-12 * sizes[-1]:
            statistic = np.sum((score @ axes) ** 2 / sizes) / q
        else:
            cautions.append(f"No test of {term}: the clusters are too few for its {q} equations.")
        hypothesis = f"{term} is the same at every cut"
        tests[str(term)] = JointTest(
            hypothesis=hypothesis, statistic=statistic, df_num=q, df=np.inf, method=METHOD
        )
    title, notes = "Tests of proportional odds", (fit._rows_note(), METHOD, *cautions)
    hypotheses = dict.fromkeys(tests, "same at every cut")
    return TermTests(title=title, notes=notes, tests=tests, hypotheses=hypotheses)


def _extra_score(fit: OrdinalFit, X: Floats, tested: Floats) -> tuple[Floats, Floats]:
    """Return U and its variance. Arrays are (rows, cuts, coefficients), in cluster order."""
    mu = fit._at_least(X)
    n, cuts = mu.shape
    # Orthonormal columns span the same models, whatever the covariates' units and origins.
    slopes = fit.data.design[0, 1:].T[:, None].repeat(cuts, axis=1)
    fitted = np.concatenate([np.broadcast_to(np.eye(cuts), (n, cuts, cuts)), slopes], axis=-1)
    extra = np.einsum("nj,kl->nkjl", tested, np.eye(cuts)[:, 1:]).reshape(n, cuts, -1)

    # Estimating β removes the part of the extra columns that the fitted ones explain.
    weighted = (fitted * (mu * (1 - mu))[..., None]).reshape(n * cuts, -1).T
    bread, shared = (weighted @ each.reshape(n * cuts, -1) for each in (fitted, extra))
    extra = extra - fitted @ np.linalg.solve(bread, shared)

    # A row's score if it had each grade in turn, and the probability of that grade.
    reached = np.arange(cuts + 1)[:, None] > np.arange(cuts)
    possible, chance = (reached - mu[:, None]) @ extra, -np.diff(mu, prepend=1, append=0)
    by_row = possible[np.arange(n), fit.data.y[0].astype(int)]
    within_rows = meat((possible * np.sqrt(chance)[..., None]).reshape(n * (cuts + 1), -1))
    between_rows = meat(fit.grouping.clusters.sum(by_row.T).T) - meat(by_row)
    return by_row.sum(axis=0), within_rows + between_rows
