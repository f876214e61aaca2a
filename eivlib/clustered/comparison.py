"""One model under every working correlation, and the reasons for preferring one.

Independence needs only E(yᵢⱼ | xᵢⱼ) = μᵢⱼ. The others need E(yᵢⱼ | Xᵢ) = μᵢⱼ, equation (10.5), and
in return can be more precise, which CIC of equation (10.3) measures.
"""

from typing import Any

import numpy as np

from eivlib._input.arrays import check_choice, check_flag
from eivlib._support import Report, pd
from eivlib.clustered.checks import CORRELATIONS, Checked
from eivlib.clustered.gee import fit_under, gee
from eivlib.clustered.gee_fit import GEEFit
from eivlib.clustered.hausman import HausmanTest, hausman_test

# Rules of thumb for an exchangeable ρ that cannot be relied on: too few clusters, or a standard
# error that is above this and over half the way to a limit.
FEWEST_CLUSTERS_WITH_PAIRS = 10
PRECISE_RHO = 0.1
# Exchangeable is rejected at this level of Hausman's test, if it moves a term by enough standard
# errors to matter.
HAUSMAN_LEVEL, GAP_THAT_MATTERS = 0.01, 0.5
# Two consistent estimates are seldom this many standard errors apart.
SUSPICIOUS_GAP = 2

_BY_TERM = ("corr", "term", "estimate", "std_error", "conf_low", "conf_high", "model_std_error")
_BY_STRUCTURE = ("correlation", "qic", "cic", "problem")


class Recommendation(Report, kw_only=False):
    """``choice`` is ``"exchangeable"``, ``"independence"`` or ``"neither"``; ``fit`` is its fit."""

    choice: str
    reasons: tuple[str, ...]
    fit: GEEFit | None

    def _title(self) -> str:
        return f"Recommended working correlation: {self.choice}"

    def _notes(self) -> list[str]:
        return list(self.reasons)


class CorrelationComparison(Report, kw_only=False):
    """The result of :func:`compare_correlations`.

    Attributes
    ----------
    fits, failures
        By structure: its fit, or why it is left out. One whose estimate of ρ is out of range is
        left out, although :func:`gee` would fit it under another ρ. The exception is a precise
        exchangeable estimate just above 1.
    """

    fits: dict[str, GEEFit]
    failures: dict[str, str]

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each structure and term, or one row for one that is left out.

        The columns are corr, term, estimate, std_error, conf_low, conf_high, model_std_error,
        correlation, qic, cic and problem. ``correlation`` is ρ, or the mean ρ if unstructured.
        QIC = −2Q/φ + 2 CIC, and both use the independence fit's φ, so that they share one scale.
        """
        scale, rows = self.fits["independence"].scale, []
        for corr, fit in self.fits.items():
            cic, rho = fit.cic * fit.scale / scale, fit.solution.rho[0]
            shared = np.nanmean(rho) if rho.size else 0.0, fit.deviance / scale + 2 * cic, cic, ""
            own = fit.coef, fit._std_error, *fit._limits(0.95).T, fit.with_cov("model")._std_error
            rows += [(corr, *row, *shared) for row in zip(fit.terms, *own, strict=True)]
        rows += [(corr, *[np.nan] * 9, why) for corr, why in self.failures.items()]
        return pd.DataFrame(rows, columns=[*_BY_TERM, *_BY_STRUCTURE])

    @property
    def agree_by_algebra(self) -> bool:
        """Whether the design forces exchangeable to equal independence, whatever ρ is."""
        return "exchangeable" in self.fits and bool(np.all(self._gaps() < 1e-6))

    def hausman_test(self, corr: str = "exchangeable") -> HausmanTest:
        """Test whether ``corr`` and independence estimate the same coefficients.

        See :func:`eivlib.clustered.hausman_test`.
        """
        if corr in self.failures:
            raise ValueError(f"There is no {corr} fit to test. {self.failures[corr]}")
        check_choice(corr, "corr", list(self.fits))
        return hausman_test(self.fits[corr])

    def _gaps(self, corr: str = "exchangeable") -> Any:
        """How far a structure is from independence, in the larger of their standard errors."""
        one, other = self.fits["independence"], self.fits[corr]
        return ((one.params - other.params).abs() / np.maximum(one.bse, other.bse)).fillna(0)

    def recommend(self, *, covariate_feedback: bool, informative_dropout: bool) -> Recommendation:
        """Choose the primary analysis. Answer both questions from the design of the study.

        Parameters
        ----------
        covariate_feedback
            Could a covariate at one visit be related to the outcome at another, given that
            visit's own covariates? Lagged effects and doses that respond to the outcome are cases.
        informative_dropout
            Could missing a visit, or the size of a cluster, depend on the outcomes?

        Returns
        -------
        Recommendation
            If both answers are False, the choice is exchangeable, unless ρ is seen to be unstable.
            That is so if it is left out, if fewer than ten clusters have a pair of rows, or if its
            standard error is above 0.1 and it lies within two standard errors of a limit. That
            standard error is too small if one cluster holds most of the pairs, so a ρ that passes
            may still be imprecise. The choice is ``"neither"`` if the data contradict the answers:
            if :meth:`hausman_test` gives p < 0.01 and a term moves by over half a standard error.
        """
        check_flag(covariate_feedback, "covariate_feedback")
        check_flag(informative_dropout, "informative_dropout")
        choice, *reasons = self._decide(covariate_feedback, informative_dropout)
        if choice != "neither" and self.agree_by_algebra:
            reasons.append(_BY_ALGEBRA)
        if choice != "neither" and not covariate_feedback:
            reasons += [
                f"But {corr} moves {gaps.idxmax()} by {gaps.max():.1f} standard errors. Every "
                "structure should estimate the same thing, so check the mean model first."
                for corr in self.fits
                if corr in CORRELATIONS[2:] and (gaps := self._gaps(corr)).max() > SUSPICIOUS_GAP
            ]
        return Recommendation(choice, tuple(reasons), self.fits.get(choice))

    def _decide(self, feedback: bool, dropout: bool) -> tuple[str, ...]:
        if dropout and self.fits["independence"].problem.root_weights is None:
            return (
                "neither",
                "When dropout depends on the outcomes, no working correlation can be relied on to "
                "remove the bias. Use inverse-probability weights, or a likelihood.",
            )
        if dropout:
            return (
                "independence",
                "The weights correct for dropout if their model is right. eivlib fits weights that "
                "vary within a cluster only under independence.",
            )
        if feedback:
            return (
                "independence",
                "Any other structure multiplies one visit's covariates by another's residual, and "
                "with feedback or a lagged effect those products do not average zero. Expect it "
                "to be biased.",
            )
        if instability := self._instability():
            return "independence", instability, "Independence has no correlation to estimate."
        test, gaps = self.hausman_test(), self._gaps()
        evidence = f"{test.title}: {test.notes[0]}"
        if test.p_value < HAUSMAN_LEVEL and gaps.max() > GAP_THAT_MATTERS:
            return (
                "neither",
                f"The two estimates of {gaps.idxmax()} are {gaps.max():.1f} standard errors apart, "
                "although under your answers both are consistent. Reconsider feedback, dropout, "
                "and whether the effect differs between and within clusters.",
                evidence,
            )
        rho = self.fits["exchangeable"].corr_params.iloc[0]
        return (
            "exchangeable",
            f"It is consistent under your answers. Its estimate of rho is {rho:.3f}.",
            f"{evidence} The largest gap is {gaps.max():.2f} standard errors.",
            "Report independence beside it as a sensitivity analysis.",
        )

    def _instability(self) -> str:
        if "exchangeable" in self.failures:
            return f"Exchangeable is unstable or has no fit. {self.failures['exchangeable']}"
        fit = self.fits["exchangeable"]
        with_pairs = np.count_nonzero(fit.grouping.clusters.n_pairs)
        if with_pairs < FEWEST_CLUSTERS_WITH_PAIRS:
            return f"Only {with_pairs} clusters have two or more rows, too few to estimate rho."
        rho, error = fit.corr_estimate.iloc[0], _standard_error_of_rho(fit)
        limit = -1 / (fit.grouping.clusters.sizes[-1] - 1)
        if error > PRECISE_RHO and min(1 - rho, rho - limit) < 2 * error:
            return (
                f"The exchangeable rho is {rho:.3f}, with a standard error of {error:.3f}. That is "
                f"close to a limit, {limit:.3f} or 1."
            )
        return ""

    def _title(self) -> str:
        return f"Working correlations compared. {self.fits['independence']._title()}"

    def _table(self) -> "pd.DataFrame":
        return self.table.query("problem == ''")[[*_BY_TERM[:4], "model_std_error"]]

    def _notes(self) -> list[str]:
        criteria = self.table.groupby("corr")[["qic", "cic"]].first()
        notes = [
            f"QIC {criteria.qic[corr]:.2f}, CIC {criteria.cic[corr]:.2f}: "
            f"{fit.working.describe(fit.solution.rho[0])}."
            + f" The estimate was {fit.corr_estimate.max():.4f}."
            * bool(fit.corr_replaced)
            for corr, fit in self.fits.items()
        ]
        notes += [f"{corr} is left out. {why}" for corr, why in self.failures.items()]
        notes += [_BY_ALGEBRA] if self.agree_by_algebra else []
        return notes + self.fits["independence"]._notes()[1:]


def _standard_error_of_rho(fit: GEEFit) -> float:
    """Apply the delta method to ρ̂, the mean product of residuals over their mean square."""
    problem, clusters, rho = fit.problem, fit.grouping.clusters, fit.corr_estimate.iloc[0]
    r = problem.residuals(fit._eta)[1, 0] / np.sqrt(fit.scale)
    weights = 1 if problem.cluster_weights is None else problem.cluster_weights[0]
    rows, pairs, squares = weights * clusters.sizes, weights * clusters.n_pairs, clusters.sum(r**2)
    products = (clusters.sum(r) ** 2 - squares) / 2
    influences = (products - rho * pairs) / pairs.sum() - rho * (squares - rows) / rows.sum()
    return float(np.linalg.norm(influences))


_BY_ALGEBRA = (
    "In this design exchangeable and independence give the same estimates by algebra, whatever "
    "the correlation. Their agreement is no evidence of robustness."
)


def compare_correlations(
    formula: str, data: Any, *, groups: str, family: str, **options: Any
) -> CorrelationComparison:
    """Fit one model under each working correlation: all four if ``time`` is given, else two.

    Parameters
    ----------
    formula, data, groups, family, **options
        As for :func:`gee`, without ``corr``.

    Returns
    -------
    CorrelationComparison
        An error under independence is raised. One that only another structure meets is reported
        in the result.

    Examples
    --------
    >>> sleep = eiv.datasets.load("sleepstudy")
    >>> c = eiv.compare_correlations("reaction ~ days", sleep, groups="subject", family="gaussian")
    >>> c.agree_by_algebra
    True
    >>> c.recommend(covariate_feedback=False, informative_dropout=False).choice
    'exchangeable'
    """
    if "corr" in options:
        raise ValueError("compare_correlations tries every structure. Leave out corr=.")
    first = gee(formula, data, groups=groups, family=family, corr="independence", **options)
    checked = Checked(first.data, first.problem, first.visits, first.design, first.n_dropped)
    fits, failures = {"independence": first}, {}
    for corr in CORRELATIONS[1:2] if first.visits is None else CORRELATIONS[1:]:
        try:
            fit = fit_under(corr, checked)
        except ValueError as error:
            failures[corr] = str(error)
            continue
        # With uneven clusters, even a precise estimate of a very high ρ can come out above 1.
        is_high = corr == "exchangeable" and np.any(fit.corr_estimate > 1)
        if fit.corr_replaced and not (is_high and _standard_error_of_rho(fit) <= PRECISE_RHO):
            instead = fit.working.describe(fit.solution.rho[0])
            failures[corr] = f"{fit._why_replaced} In its place, gee would use {instead}."
        else:
            fits[corr] = fit
    return CorrelationComparison(fits, failures)
