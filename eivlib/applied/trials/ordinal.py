"""The proportional odds model, logit P(y ≥ k) = β₀ₖ + xᵀβ, equation (14.10).

Each cut k between two grades gives a binary outcome, y ≥ k. Their logistic equations are stacked,
with an intercept each and one β (equation (14.11)). That is a GEE under working independence in
which every row is repeated once for each cut, and the sandwich allows for the repeats.
"""

from dataclasses import field, replace
from typing import Any, ClassVar

import numpy as np

from eivlib._input.columns import MOST_GRADES
from eivlib._input.design import Design
from eivlib._input.regression import require_groups
from eivlib._support import FitError, Floats, Integers, pd
from eivlib.clustered.checks import check_table
from eivlib.clustered.families import LINEAR, LINKS
from eivlib.clustered.gee import gee_arrays
from eivlib.clustered.gee_fit import GEEFit
from eivlib.clustered.regression_fit import RegressionFit
from eivlib.inference.equation import RegressionEquation

NO_ROOT = (
    "The estimates do not converge. Look for a term that divides the low grades from the high ones "
    "exactly (separation), or for an extreme value of a covariate."
)


class OrdinalFit(RegressionFit):
    """The result of :func:`ordinal_gee`. Its terms are the β₀ₖ, and then β."""

    cov_kinds: ClassVar = ("kc", "md", "sandwich")
    family: ClassVar = "binomial"
    link: ClassVar = "logit"
    design: Design = field()
    _stacked: GEEFit
    _skewed: bool = False

    @property
    def grades(self) -> tuple[Any, ...]:
        """The grades that occur, from lowest to highest."""
        return self.design.grades

    def predict(self, data: Any = None, *, interval: bool = False) -> Any:
        """Return the probability of each grade.

        Parameters
        ----------
        data
            A table of new rows. The default is the rows that were fitted.
        interval
            Not available here: :func:`marginal_means`, with ``at``, gives the intervals.

        Returns
        -------
        pandas.DataFrame
            A column for each grade.
        """
        if interval:
            raise ValueError("For intervals, use eiv.marginal_means(fit, at={column: value, ...}).")
        if data is None:
            X, index = self.grouping.unsort(self.data.columns()).T, self.design.rows
        else:
            X, index = self.design.matrix(data), getattr(data, "index", None)
        each = -np.diff(self._at_least(X), prepend=1, append=0)
        return pd.DataFrame(each, index, pd.Index(self.grades, name=self.design.outcome))

    def _at_least(self, X: Floats) -> Floats:
        """Return P(y ≥ k), (rows, cuts), for rows of the formula's design matrix."""
        intercepts, beta = np.split(self.coef, [len(self.grades) - 1])
        return LINKS["logit"].inverse(intercepts + (X[:, 1:] @ beta)[:, None])[0]

    def equation(self, which: Integers) -> RegressionEquation:
        equation = self._stacked.equation(which)
        return replace(equation, long_tailed=self._long_tailed, skewed=self._skewed)

    @property
    def _long_tailed(self) -> bool:
        # If one grade holds most of a group, its few other rows supply nearly all the variance.
        return len(self.grades) > 2

    def _title(self) -> str:
        return f"Ordinal GEE for {self.design.formula}: proportional odds"

    def _notes(self) -> list[str]:
        order = " < ".join(map(str, self.grades))
        meaning = f"Grades: {order}. A positive coefficient means higher grades."
        return [meaning, "Working correlation: independence.", *super()._notes()]


def ordinal_gee(formula: str, data: Any, *, groups: str, time: str | None = None) -> OrdinalFit:
    """Fit the population-averaged proportional odds model to an ordered outcome.

    Parameters
    ----------
    formula
        Such as ``"grade ~ arm + baseline"``. The outcome is an ordered categorical, or numbers, of
        which only the order is used. It may have up to 30 grades. A formula is run as code, so it
        must not come from anyone you do not trust.
    data
        A pandas or polars table, in any row order. Incomplete rows are dropped and counted.
    groups
        The column that labels the independent clusters. With one row for each person, it is the
        column that labels the people.
    time
        The column that labels the visits. Two rows of a cluster may then not share a time, which
        catches an id that two people have, and a row that was entered twice.

    Returns
    -------
    OrdinalFit
        It prints as a report. ``tidy(exponentiate=True)`` gives the odds ratios of a higher grade,
        in the columns of :func:`gee`. :func:`marginal_means` gives the probability of each grade,
        and :func:`contrast`, :func:`term_tests` and :func:`cluster_influence` take it too.

    Raises
    ------
    ValueError
        For bad input; its subclass ``FitError`` if the model has no estimate, as under separation.

    Notes
    -----
    The model is logit P(y ≥ k) = β₀ₖ + xᵀβ. R's ``polr`` estimates the same β, and −β₀ₖ, by
    maximum likelihood, so its estimates differ a little. A grade that never occurs is left out.
    Check the model with :func:`proportional_odds_test`.

    Standard errors are those of :func:`gee`. With three grades or more, the degrees of freedom are
    at most those that the clusters' own influences show, and a difference of probabilities allows
    for skewness. As for any fit under working independence, missing outcomes must not depend on
    earlier ones.

    Examples
    --------
    >>> trial = eiv.datasets.load("arthritis")
    >>> fit = eiv.ordinal_gee("grade ~ arm + baseline + C(month)", trial, groups="patient")
    >>> effect = eiv.contrast(fit, "arm", reference="placebo", exponentiate=True)
    >>> effect.table[["contrast", "estimate", "conf_low", "conf_high"]].round(2)
             contrast  estimate  conf_low  conf_high
    0  drug / placebo       1.9      1.35       2.66
    """
    roles = {"groups": require_groups(groups), "time": time}
    rows, _, _, design, _ = check_table(formula, data, LINEAR, ordinal=True, **roles)
    assert design is not None
    _check_model(design)

    y, X, cuts = rows.y[0], rows.columns().T, np.arange(1, len(design.grades))
    reached = (y[:, None] >= cuts).ravel()
    intercepts, slopes = np.tile(np.eye(len(cuts)), (len(y), 1)), X[:, 1:].repeat(len(cuts), axis=0)
    terms = (*(f"{design.outcome} >= {grade}" for grade in design.grades[1:]), *design.terms[1:])
    table = pd.DataFrame(np.hstack([intercepts, slopes]), columns=list(terms), copy=False)
    cluster = np.cumsum(rows.grouping.clusters.is_start).repeat(len(cuts))
    try:
        stacked = gee_arrays(reached, table, groups=cluster, family="binomial", corr="independence")
    except FitError as error:
        # The engine's other advice is about options that this function does not have.
        cause = error if "separation" in str(error) else NO_ROOT
        raise FitError(f"{cause} Merging rare grades may also help.") from None
    return OrdinalFit(
        terms=terms,
        coef=stacked.coef,
        nobs=len(y),
        n_dropped=design.n_dropped,
        labelled=True,
        grouping=rows.grouping,
        design=design,
        data=rows,
        _stacked=stacked,
    )


def _check_model(design: Design) -> None:
    grades, outcome = design.grades, design.outcome
    if len(grades) == 1:
        raise ValueError(f"{outcome} is {grades[0]!r} in every row, so there is nothing to model.")
    if len(grades) > MOST_GRADES:
        raise ValueError(
            f"{outcome} has {len(grades)} different values, and at most {MOST_GRADES} grades are "
            "allowed. Merge them with pd.cut, or model their mean with eiv.gee."
        )
    if design.terms[:1] != ("Intercept",):
        raise ValueError(
            f"{design.formula!r} has no intercept, but the model needs one at each cut between "
            "grades. Remove the '0 +' or '- 1'."
        )
    if design.roles["groups"] == outcome:
        raise ValueError(f"groups={outcome!r} is the outcome. Name the column of cluster labels.")
