"""Set some columns to chosen values in every row, and average the model over the other columns.

With shares sᵣ that add to one, the average is μ̄ = Σ sᵣ g⁻¹(xᵣᵀβ̂), equation (12.5). It is the
root of Σ sᵣ(μᵣ − μ̄) = 0, which is stacked under the equation for β. So a cluster moves it in two
ways: through β̂, by the gradient (12.6), and directly, by its own terms of that sum.
"""

from collections.abc import Callable, Iterable, Mapping
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from eivlib._input.arrays import check_choice, check_type
from eivlib._input.design import Design
from eivlib._support import Floats, chunks, pd
from eivlib.clustered.regression_fit import RegressionFit

ROWS_AT_ONCE = 2**18
# A numeric column with more distinct values than this is a measurement, and needs at=.
MOST_VALUES = 20

Values = dict[str, list[Any]]


def formula_of(fit: RegressionFit) -> Design:
    """Return the design of a clustered fit that was made from a formula, and refuse any other."""
    if not isinstance(fit, RegressionFit) or fit.design is None:
        raise ValueError(
            f"This {type(fit).__name__} has no columns to name. Give a clustered fit from a "
            "formula, such as eiv.gee's, or give eiv.contrast or eiv.joint_test a matrix."
        )
    return fit.design


def places(fit: RegressionFit, cut: int = 0) -> Any:
    """Find the formula's coefficients in the fit's. An ordinal fit has an intercept at each cut."""
    return np.r_[cut, len(fit.terms) - len(fit.data.terms) + 1 : len(fit.terms)]


class Settings:
    """The values that named columns are set to, such as each arm at each visit.

    ``values`` has those of ``names``, then of ``at``'s other columns, then of ``average``'s, and
    ``rows`` has every combination of them. Once the last are averaged over, ``kept`` is left,
    with ``count`` combinations.
    """

    def __init__(self, fit: RegressionFit, names: Iterable[str], at: Any, average: Any) -> None:
        self.design = design = formula_of(fit)
        for option, given in ("at", at), ("average", average):
            check_type(given, option, Mapping | None, "It must map columns to values: {'t': [3]}.")
        at, average, names = at or {}, average or {}, list(names)
        names += [*(name for name in at if name not in names), *average]
        for name in names:
            if not isinstance(name, str) or name not in design.frame:
                raise ValueError(
                    f"{name!r} is not a column on the right of {design.formula!r}. Use one of "
                    f"{list(design.frame)}, or add it to the model."
                )
        if len(set(names)) < len(names):
            raise ValueError(f"A column is named twice in {names}. Name each once.")
        given = {name: _given(design, name, at[name], "at") for name in at}
        given |= {name: _given(design, name, average[name], "average") for name in average}
        self.values = values = {name: given.get(name) or _observed(design, name) for name in names}
        self.kept = {name: values[name] for name in names if name not in average}
        self.rows, self.count = combinations(values), prod(map(len, self.kept.values()))

        averaged = (f"{name} {', '.join(map(str, values[name]))}" for name in average)
        self.notes = [f"Averaged equally over {each}." for each in averaged]
        for name, chosen in values.items():
            seen = design.frame[name]
            if seen.dtype.kind == "f" and (min(chosen) < seen.min() or max(chosen) > seen.max()):
                span = f"from {seen.min():g} to {seen.max():g}"
                self.notes.append(f"This extrapolates: the data have {name} {span}.")


def combinations(values: Values) -> Values:
    """Return every combination of the values, as columns in which the last changes fastest."""
    rows = list(product(*values.values()))
    return {name: [row[i] for row in rows] for i, name in enumerate(values)}


def _observed(design: Design, name: str) -> list[Any]:
    if (coding := design.coding(name)) is not None:
        return list(coding.levels)
    values = design.frame[name].drop_duplicates().sort_values()
    if len(values) > MOST_VALUES and values.dtype.kind == "f":
        raise ValueError(
            f"column {name!r} has {len(values)} different numbers. Choose some, as in "
            f"at={{{name!r}: [{values.iloc[0]:g}, {values.iloc[-1]:g}]}}."
        )
    return _whole(values.tolist())


def _given(design: Design, name: str, given: Any, option: str) -> list[Any]:
    given, where = np.ravel(np.asarray(given, dtype=object)), f"{option}[{name!r}]"
    if pd.isna(given).any():
        raise ValueError(f"{where} has a missing value. Give only values to predict at.")
    values = _whole(design.check(name, pd.Series(given.tolist())).tolist())
    if not values or len(set(values)) < len(values):
        raise ValueError(f"{where} is {values}. Give one or more different values.")
    return values


def _whole(values: list[Any]) -> list[Any]:
    """Show visit 1 as 1, although the design holds it as 1.0."""
    is_whole = all(isinstance(v, float) and v.is_integer() and abs(v) < 1e15 for v in values)
    return [int(v) for v in values] if is_whole else values


class Averages(NamedTuple):
    """c estimates, their ``gradient`` in β (c, p), and each cluster's ``direct`` part (c, m)."""

    estimate: Floats
    gradient: Floats
    direct: Floats

    def map(self, function: Callable[[Floats], Floats]) -> "Averages":
        """Apply a linear function of the first axis to all three."""
        return Averages(*map(function, self))

    def pooled(self, count: int) -> "Averages":
        """Average each run of consecutive estimates, to leave ``count`` of them."""
        return self.map(lambda a: a.reshape(count, -1, *a.shape[1:]).mean(axis=1))


class Population:
    """The fitted rows in cluster order, each with its ``share``. ``counts`` is that rule in words.

    The default rule depends on which columns are ``fixed``. ``in_words`` adds a caution if the
    clusters' sizes matter. If the rows are ``sampled``, they stand for the population that the
    clusters were drawn from.
    """

    def __init__(self, fit: RegressionFit, fixed: Any, over: Any, covariates: str) -> None:
        check_choice(covariates, "covariates", ["sampled", "fixed"])
        design, clusters = formula_of(fit), fit.grouping.clusters
        # A row of several trials counts as that many rows.
        given = (design.columns.get(role, np.ones(fit.nobs)) for role in ("weights", "trials"))
        weights, copies = (np.asarray(values)[fit.grouping.order] for values in given)
        weights_vary = not np.allclose(weights, clusters.spread(weights[clusters.starts]), 1e-9, 0)
        weights, sizes = weights * copies, clusters.sum(copies)
        if over is None:
            # A mean at a given visit is a mean over people, however many visits each attended.
            at_a_visit = design.roles.get("time") in set(fixed)
            over = "clusters" if at_a_visit and not weights_vary else "rows"
        check_choice(over, "over", ["rows", "clusters"])
        if over == "clusters":
            if weights_vary:
                raise ValueError(
                    f"over='clusters' needs one weight for each cluster, but column "
                    f"{design.roles['weights']!r} varies within them. Such weights already stand "
                    "in for the missing rows, so use over='rows'."
                )
            weights = weights / clusters.spread(sizes)

        if not weights_vary and not np.ptp(sizes):
            over = "clusters"  # the two rules agree, so name them alike
        words = f"the {fit.n_clusters if over == 'clusters' else fit.nobs} {over}"
        if roles := [design.roles[r] for r in ("trials", "weights") if r in design.roles]:
            words += f", weighted by {' and '.join(roles)}"
        self.fit, self.design, self.share = fit, design, weights / weights.sum()
        self.sampled = covariates == "sampled"
        self.counts = words + (", taken as a sample" if self.sampled else ", taken as fixed")
        caution = ". Larger clusters count for more (over='clusters' counts each once)"
        self.in_words = self.counts + caution * (over == "rows" and not weights_vary)

    def average(
        self, settings: Values, inverse: Any = None, shift: Any = 0, cut: int = 0
    ) -> Averages:
        """Average the predictions at each setting, given the ``inverse`` link and offsets.

        With no link, average the terms of η that the settings change: the others cancel in any
        comparison between settings.
        """
        design, clusters = self.design, self.fit.grouping.clusters
        select = np.eye(len(self.fit.terms))[places(self.fit, cut)]
        beta = select @ self.fit.coef
        uses = {term: used for term, used in design.columns_by_term.items() if used & {*settings}}
        is_set = np.zeros(len(beta), dtype=bool)
        is_set[[j for term in uses for j in design.spec.term_indices[term]]] = True
        kind, example = self.kinds(frozenset().union(*uses.values()) - {*settings})
        if inverse:
            unset = self.fit.data.columns() * ~is_set[:, None]
            shift = shift + beta @ unset

        parts = []
        for run in chunks(len(next(iter(settings.values()), [0])), len(kind), ROWS_AT_ONCE):
            X = self._coded({name: v[run] for name, v in settings.items()}, example) * is_set
            eta = (X @ beta).take(kind, axis=1)
            mu, slope = inverse(eta + shift) if inverse else (eta, np.ones((len(X), 1)))
            mean, weights = mu @ self.share, slope * self.share
            by_kind = np.array([np.bincount(kind, each) for each in weights])
            gradient = (by_kind[:, None] @ X)[:, 0] + (weights @ unset.T if inverse else 0)
            direct = clusters.sum(self.share * (mu - mean[:, None]))
            parts.append((mean, gradient @ select, direct * self.sampled))
        return Averages(*map(np.concatenate, zip(*parts, strict=True)))

    def kinds(self, names: Iterable[str]) -> tuple[Any, Any]:
        """Number the rows by their values of ``names``, and give one row of each kind."""
        frame, order = self.design.frame, self.fit.grouping.order
        kind = np.zeros(len(order), dtype=int)
        for name in sorted(names):
            codes, values = pd.factorize(frame[name])
            kind = pd.factorize(kind * len(values) + codes[order])[0]
        example = np.empty(kind.max() + 1, dtype=int)
        example[kind] = order
        return kind, example

    def _coded(self, settings: Values, rows: Any) -> Floats:
        """Return the design matrix of these fitted rows at each setting: (settings, rows, p)."""
        design, count = self.design, len(next(iter(settings.values()), [0]))
        new = {
            name: pd.array(settings[name], dtype=column.dtype).repeat(len(rows))
            if name in settings
            else column.array.take(np.tile(rows, count))
            for name, column in design.frame.items()
        }
        frame = pd.DataFrame(new, range(count * len(rows)), copy=False)
        return design.code(frame).reshape(count, len(rows), -1)
