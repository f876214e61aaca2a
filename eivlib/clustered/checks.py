"""The checks on a GEE's arguments, which turn them into a problem and a working correlation."""

from typing import Any, NamedTuple

import numpy as np

from eivlib._input.arrays import as_numbers, check_choice, check_flag, shared_index
from eivlib._input.design import Design, build_design
from eivlib._input.regression import Regression, as_matrix, check_regression, drop_incomplete
from eivlib._input.visits import Visits, check_time, refuse_repeated_visits
from eivlib._support import Floats
from eivlib.clustered.correlations.ar1 import AR1
from eivlib.clustered.correlations.base import Independence, WorkingCorrelation
from eivlib.clustered.correlations.exchangeable import Exchangeable
from eivlib.clustered.correlations.unstructured import Unstructured
from eivlib.clustered.families import Family, Model
from eivlib.clustered.problem import Problem

CORRELATIONS = ("independence", "exchangeable", "ar1", "unstructured")


class Checked(NamedTuple):
    """A model's checked and sorted rows, and where they came from. Its fit keeps all of these."""

    data: Regression
    problem: Problem
    visits: Visits | None
    design: Design | None = None
    n_dropped: int = 0

    def fit_fields(self, beta: Floats, converged: Any) -> dict[str, Any]:
        """Return what a fit needs, from coefficients (k, p) of the orthonormal design."""
        data = self.data
        return self._asdict() | {
            "terms": data.terms,
            "coef": data.unflatten((data.basis @ beta[..., None])[..., 0], converged),
            "_beta": beta,
            "nobs": data.y.shape[-1],
            "converged": converged.reshape(data.shape) if data.shape else bool(converged[0]),
            "labelled": self.design is not None,
            "grouping": data.grouping,
        }


def check_table(formula: str, data: Any, model: Model, **options: Any) -> Checked:
    """Check a formula and a table. ``options`` are the event, and a column's name for each role."""
    y, X, design = build_design(formula, data, **options)
    names = {role: f"column {name!r}" for role, name in design.roles.items()}
    names["y"] = f"the outcome {design.outcome}"
    checked = _check_rows(y, X, design.terms, model, design.columns, names)
    return checked._replace(design=design, n_dropped=design.n_dropped)


def check_arrays(y: Any, X: Any, model: Model, **per_row: Any) -> Checked:
    """Check y, X and an array for each role: groups, time and so on."""
    shared_index(y=y, X=X, **per_row)
    X, terms = as_matrix(X, "X")
    y, X, per_row, n_dropped = drop_incomplete(y, X, **per_row)
    return _check_rows(y, X, terms, model, per_row, {})._replace(n_dropped=n_dropped)


def _check_rows(y: Floats, X: Floats, terms: Any, model: Model, given: Any, names: Any) -> Checked:
    """``given`` holds each role's values, or None, and ``names`` says what an error calls them."""
    (family, link), name = model, {role: names.get(role, role) for role in ["y", *given]}
    visits = time = weights = None
    extras = {}
    if given.get("time") is not None:
        visits = check_time(given["time"], name["time"])
        time = visits.values
    if given.get("weights") is not None:
        weights = _relative_weights(given["weights"], name["weights"])
        extras["root_weights"] = np.sqrt(weights)
    if given.get("trials") is not None:
        trials = as_numbers(given["trials"], name["trials"])
        y, extras["root_trials"] = _proportions(y, trials, family, name), np.sqrt(trials)
    _check_range(y, family, name["y"])
    offset = total_offset(given.get("offset"), given.get("exposure"), link=link.name)
    if offset is not None:
        extras["offset"] = offset

    groups = given.get("groups")
    batch = np.broadcast_shapes(*(v.shape[:-1] for v in extras.values()))
    data = check_regression(y, X, groups, time=time, terms=terms, weights=weights, batch=batch)
    if visits is not None:
        refuse_repeated_visits(visits, data.grouping)
    extras = {field: data.sort(values) for field, values in extras.items()}
    problem = Problem(data.y, data.design, family, link, data.grouping.clusters, **extras)
    return Checked(data, problem, visits)


def total_offset(offset: Any, exposure: Any, *, link: str) -> Floats | None:
    """Return offset + log(exposure), or None if there is neither."""
    offset = None if offset is None else as_numbers(offset, "offset")
    if exposure is None:
        return offset
    if link not in ("log", "cloglog"):
        raise ValueError(f"exposure multiplies a rate, so it needs the log link, not {link}.")
    exposure = as_numbers(exposure, "exposure")
    if np.any(exposure <= 0):
        raise ValueError(
            f"exposure is {np.nanmin(exposure):g} in some row, but must be positive. Drop the rows "
            "that had no time at risk."
        )
    return np.log(exposure) + (0 if offset is None else offset)


def _check_range(y: Floats, family: Family, name: str) -> None:
    outside = ~(np.isnan(y) | family.allows(y))
    if outside.any():
        values = ", ".join(f"{value:g}" for value in np.unique(y[outside])[:5])
        raise ValueError(
            f"family={family.name!r} needs values that are {family.range_in_words}, but {name} "
            f"holds {values}. Recode them, or choose another family."
        )


def _proportions(y: Floats, trials: Floats, family: Family, name: dict[str, str]) -> Floats:
    if family.name != "binomial":
        raise ValueError(
            "trials= needs family='binomial'. For a count's time at risk, use exposure=."
        )
    y, total = np.broadcast_arrays(y, trials)
    fractional = np.maximum(np.abs(y - np.rint(y)), np.abs(total - np.rint(total))) > 1e-6
    if (wrong := fractional | (y < 0) | (y > total) | (total < 1)).any():
        raise ValueError(
            f"{name['y']} is {y[wrong][0]:g} where {name['trials']} is {total[wrong][0]:g}. With "
            "trials=, give the whole number of successes, from 0 to the number of trials, and not "
            "their proportion. Drop the rows that had no trials."
        )
    return y / total


def _relative_weights(weights: Any, name: str) -> Floats:
    """Rescale the weights so that those above zero have a mean of one."""
    weights = as_numbers(weights, name)
    total = weights.sum(axis=-1, keepdims=True)
    if np.any(weights < 0) or np.any(total == 0):
        raise ValueError(
            f"{name} holds {np.nanmin(weights):g}. Give weights of 0 or more, not all 0."
        )
    return weights * np.sum(weights > 0, axis=-1, keepdims=True) / total


def check_correlation(corr: str, checked: Checked, floor_rho: bool) -> WorkingCorrelation:
    """Return the structure of this name. With no pairs of rows, each is independence."""
    check_choice(corr, "corr", CORRELATIONS)
    check_flag(floor_rho, "floor_rho")
    grouping, visits = checked.data.grouping, checked.visits
    clusters = grouping.clusters
    if visits is None and corr in ("ar1", "unstructured"):
        raise ValueError(f"corr={corr!r} needs time=, which says when each row was measured.")
    if corr == "independence" or clusters.sizes[-1] == 1:
        return Independence(clusters)
    if (weights := checked.problem.root_weights) is not None:
        varies = np.abs(weights - clusters.spread(weights[:, clusters.starts])) > 1e-9 * weights
        if varies.any():
            cluster = grouping.label_of(int(clusters.sum(varies.any(axis=0)).argmax()))
            raise ValueError(
                f"The weights vary within cluster {cluster!r}, and eivlib fits such weights only "
                f"with corr='independence'. Under corr={corr!r} they would need the covariates of "
                "the missed visits too. If they are binomial denominators, give them as trials=."
            )
    if corr == "exchangeable":
        return Exchangeable(clusters, floor_rho)
    assert visits is not None
    if corr == "unstructured":
        return Unstructured(grouping, visits)
    if visits.unit is None:
        raise ValueError(
            f"time holds text, such as {visits.shown[0]!r}, but AR(1) needs the gaps between "
            "visits. Convert it with pandas.to_numeric or pandas.to_datetime."
        )
    return AR1(clusters, visits.values[grouping.order], visits.unit)
