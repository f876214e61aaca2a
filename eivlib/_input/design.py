"""From a formula and a table to arrays."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from eivlib._input.arrays import as_numbers, check_type
from eivlib._input.columns import (
    check_column,
    column,
    levels_seen,
    read_grades,
    read_numbers,
    read_outcome,
    read_predictor,
    read_role,
    whole_if_possible,
)
from eivlib._input.formulas import factors, is_declared_categorical, names_in, parse, variables
from eivlib._input.labels import as_series
from eivlib._input.summary_rows import refuse_summary_rows
from eivlib._support import Floats, pd


@dataclass(frozen=True, eq=False)
class Design:
    """What a formula made of a table.

    Attributes
    ----------
    frame
        The complete rows of the columns that the right-hand side uses, with a fresh index.
    roles
        The names of the columns that are the groups, time, offset, exposure or weights.
    columns
        The complete rows of those columns, by role.
    rows
        The user's index labels of the complete rows.
    spec
        formulaic's record of the terms and their coding.
    grades
        The labels of an ordered outcome, from lowest to highest. y holds their positions.
    partial
        By name, columns of numbers in which a missing value does not drop the row.
    """

    formula: str
    outcome: str
    event: Any
    frame: Any
    roles: Mapping[str, str]
    columns: Mapping[str, Any]
    rows: Any
    n_dropped: int
    spec: Any
    grades: tuple[Any, ...] = ()
    partial: Mapping[str, Floats] = field(default_factory=dict)

    @property
    def terms(self) -> tuple[str, ...]:
        return tuple(self.spec.column_names)

    @cached_property
    def columns_by_term(self) -> dict[Any, frozenset[str]]:
        """The names of the table's columns that each term of the formula is made from."""
        return {t: frozenset(variables([t]).keys() & set(self.frame)) for t in self.spec.terms}

    def coding(self, name: str) -> Any:
        """Return formulaic's levels and contrasts for a column, if it is fitted as categories."""
        found = (coding for f, coding in self.spec.factor_contrasts.items() if name in names_in(f))
        return next((c for c in found if set(c.levels) == set(self.frame[name].unique())), None)

    def matrix(self, data: Any) -> Floats:
        """Code a user's new rows as the fitted ones were."""
        new = {name: self.check(name, column(data, name)) for name in self.frame}
        return self.code(pd.DataFrame(new, index=range(len(data))))

    def check(self, name: str, values: Any) -> Any:
        """Return new values of a column with the type it has in ``frame``, or refuse them."""
        values, fitted = as_series(values, f"column {name!r}"), self.frame[name]
        kind = fitted.dtype.kind
        if kind == "f" or (kind in "iu" and values.dtype.kind not in "iu"):
            values = pd.Series(as_numbers(values, f"column {name!r}"))
        if values.isna().any():
            raise ValueError(f"column {name!r} has missing values. Drop those rows first.")
        has_levels = fitted.dtype == "category" or parse(self.formula)[1][name]
        if has_levels and len(unknown := values[~values.isin(seen := fitted.unique().tolist())]):
            raise ValueError(
                f"column {name!r} holds {unknown.tolist()[0]!r}, which the fit never saw. "
                f"Use one of {seen[:20]}."
            )
        # An unordered categorical would keep its own order of the levels.
        plain = values.astype(object) if values.dtype == "category" else values
        return plain.astype(fitted.dtype)

    def code(self, rows: Any) -> Floats:
        """Code rows whose values come from ``frame`` or :meth:`check`, without checking again."""
        from eivlib._input.matrices import finite_matrix

        if self._term_using_other_rows:
            raise ValueError(
                f"{self._term_using_other_rows} depends on the other rows, so it would mean "
                "something else on new ones. Use center() or scale(), or store it as a column."
            )
        return np.asarray(finite_matrix(self.spec, rows))

    @cached_property
    def _term_using_other_rows(self) -> str:
        """Name a term such as x − x.mean(), found by coding each end of the data by itself."""
        from eivlib._input.matrices import model_matrix

        computed = [f for f in factors(self.spec.terms, "python") if not is_declared_categorical(f)]
        names = {name for factor in computed for name in names_in(factor) if name in self.frame}
        if not names:
            return ""
        whole = np.asarray(model_matrix(self.spec, self.frame))
        for name in sorted(names):
            for rows in np.array_split(self.frame[name].argsort().to_numpy(), 2):
                part = model_matrix(self.spec, self.frame.iloc[rows].reset_index(drop=True))
                same = np.abs(part - whole[rows]) <= 1e-9 * np.abs(whole).max(axis=0)
                if not same.all():
                    return self.terms[int(same.all(axis=0).argmin())]
        return ""


def build_design(
    formula: str,
    data: Any,
    *,
    event: Any = None,
    ordinal: bool = False,
    partial: Iterable[str] = (),
    **roles: str | None,
) -> tuple[Floats, Floats, Design]:
    """Return y, X and their :class:`Design`. Incomplete rows are dropped and counted.

    This is the one place where a table is checked. With ``ordinal``, y is 0, 1, 2, ... for the
    grades that occur.
    """
    from eivlib._input.matrices import finite_matrix, refuse_too_many_levels

    check_type(formula, "formula", str, "Give the formula first, as in 'y ~ x', then the table.")
    parsed, uses = parse(formula)
    named = {role: name for role, name in roles.items() if name is not None}
    bare_names = [factor.expr for factor in factors([*parsed.lhs, *parsed.rhs], "lookup")]
    for name in [*bare_names, *named.values()]:
        check_column(data, name)
    on_left, on_right = (
        [name for name in variables(side) if name in data.columns]
        for side in (parsed.lhs, parsed.rhs)
    )
    outcome = " ".join(factor.expr for term in parsed.lhs for factor in term.factors)
    outcomes = _read_left(data, outcome, on_left, event, ordinal)
    predictors = {name: read_predictor(data, name, uses[name]) for name in on_right}
    columns = {role: read_role(data, role, name) for role, name in named.items()}
    used = outcomes | predictors | {named[role]: values for role, values in columns.items()}
    refuse_summary_rows(data, {k: v for k, v in used.items() if v.dtype.kind in "iuf"})

    rows = getattr(data, "index", pd.RangeIndex(len(data)))
    complete = _complete_rows(outcomes, predictors, columns, named.get("groups"), rows)
    rows = rows if complete.all() else rows[complete]
    for table in outcomes, predictors, columns:
        table.update({name: values[complete] for name, values in table.items()})  # private copies

    index = pd.RangeIndex(len(rows))
    seen = {name: levels_seen(values, name, uses[name]) for name, values in predictors.items()}
    frame = pd.DataFrame(seen, index, copy=False)
    refuse_too_many_levels(parsed.rhs, seen, len(rows))
    X = finite_matrix(parsed.rhs, frame)
    if outcome in outcomes:
        y = outcomes[outcome]
    else:
        left = np.asarray(finite_matrix(parsed.lhs, pd.DataFrame(outcomes, index)), dtype=float)
        if left.shape[1] != 1:
            raise ValueError(f"The left of the formula, {outcome}, must be one column of numbers.")
        y = left[:, 0]
    y, labels = pd.factorize(whole_if_possible(y), sort=True) if ordinal else (y, np.empty(0))
    grades = tuple(labels.tolist())
    gappy = {name: read_numbers(column(data, name), name)[complete] for name in partial}
    n_dropped = len(data) - len(rows)
    design = Design(
        formula, outcome, event, frame, named, columns, rows, n_dropped, X.model_spec, grades, gappy
    )
    return np.asarray(y, dtype=float), np.asarray(X), design


def _read_left(
    data: Any, outcome: str, names: list[str], event: Any, ordinal: bool
) -> dict[str, Any]:
    """Return the columns on the left of the formula: the outcome, or what it is computed from."""
    if event is not None and len(names) != 1:
        raise ValueError("event= needs one column on the left of the formula.")
    if ordinal and outcome in names:
        return {outcome: read_grades(column(data, outcome), outcome)}
    if outcome in names or event is not None:
        return {name: read_outcome(column(data, name), name, event) for name in names}
    return {name: read_predictor(data, name, False) for name in names}


def _complete_rows(outcomes: Any, predictors: Any, roles: Any, groups: Any, rows: Any) -> Any:
    """Mark the rows that lack nothing, not even weight. An outcome with no cluster is refused."""
    complete = np.ones(len(rows), dtype=bool)
    for values in outcomes.values():
        complete &= ~pd.isna(values)
    if "groups" in roles and (lost := complete & pd.isna(roles["groups"])).any():
        raise ValueError(
            f"column {groups!r} gives no cluster for {lost.sum()} rows: "
            f"{rows[lost][:10].tolist()}. Fill in their labels, or drop them."
        )
    for values in [*predictors.values(), *roles.values()]:
        complete &= ~pd.isna(values)
    if "weights" in roles and roles["weights"][complete].any():
        complete &= roles["weights"] != 0
    if not complete.any():
        empty = [name for name, v in (outcomes | predictors).items() if pd.isna(v).all()]
        hint = f" These columns are empty: {empty}." if empty else ""
        raise ValueError(f"None of the {len(rows)} rows is complete, so nothing is fitted.{hint}")
    return complete
