"""Least squares corrected for error in the covariates, from a formula or from arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from eivlib._input.arrays import shared_index
from eivlib._input.columns import as_names
from eivlib._input.design import build_design
from eivlib._input.regression import as_matrix, drop_incomplete
from eivlib.applied.errors.corrected_fit import CorrectedFit, fit_corrected
from eivlib.applied.errors.stated_errors import (
    Stated,
    check_used_once,
    gather,
    of_replicates,
    plain_term,
    position,
    with_means,
)


def corrected_ols(
    formula: str,
    data: Any,
    *,
    error_variance: Mapping[str, float | str] | None = None,
    reliability: Mapping[str, float] | None = None,
    replicates: Mapping[str, Sequence[str]] | None = None,
    groups: str | None = None,
) -> CorrectedFit:
    """Fit a linear model in covariates that are read with error.

    Parameters
    ----------
    formula
        Such as ``"language ~ iq + ses"``. A column with error must be a plain numeric term, and
        appear nowhere else. A formula is run as code, so it must not come from anyone you do not
        trust.
    data
        A pandas or polars table, in any row order. Incomplete rows are dropped and counted.
    error_variance
        For each column with error, the error's variance (not its standard deviation). In place
        of a number, name a column that holds each row's own variance or an unbiased estimate of
        it, such as s²/k for the mean of k replicates.
    reliability
        For each column with error, the share of its variance over all the rows used that is not
        error: above 0 and at most 1. Give each column only one of these three arguments.
    replicates
        For each name in the formula that has error, the columns of its readings, such as
        ``{"sbp": ["sbp1", "sbp2"]}``. The name stands for the mean of a row's readings, and a row
        with only one stays in. Every reading must be unbiased, with an independent error of one
        variance, which is estimated from the rows that have two or more.
    groups
        The column that labels the independent clusters. Without it each row is its own cluster.

    Returns
    -------
    CorrectedFit
        The coefficients of the true covariates, with ``var_residual``. :func:`contrast` and
        :func:`term_tests` take it too.

    Raises
    ------
    ValueError
        For bad input; its subclass ``FitError`` if the correction leaves a covariate no variance,
        alone or given the other terms.

    Notes
    -----
    β̂ solves Σ(Xᵢᵀeᵢ + nᵢΣδβ) = 0, so β̂ = (XᵀX − NΣδ)⁻¹Xᵀy. Σδ is diagonal: the errors must
    average zero, and be uncorrelated with the true covariates, with the outcome's error and with
    the errors in other columns. A reliability κ makes a row's variance (1 − κ)(x − x̄)².

    Standard errors are those of :func:`gee`, with leverage from the uncorrected XᵢᵀXᵢ. They allow
    for estimating the variance, from ``replicates`` or row by row, but take a stated number as
    exact. With ``replicates`` the limits are Fieller's, as in :func:`regression_calibration`.

    Errors may be correlated within a cluster. A covariate that is read once for a whole cluster
    needs nothing special but ``groups``: give the variance of that one reading. Its correction
    then rests on m readings, not N, so it needs many clusters.

    Without an intercept the same equation is solved. A reliability still refers to the variance
    about the column's mean, and an error variance must still be less than that variance.

    Examples
    --------
    >>> pupils = eiv.datasets.load("nlschools")
    >>> fit = eiv.corrected_ols(
    ...     "language ~ iq + ses", pupils, reliability={"iq": 0.8}, groups="classroom"
    ... )
    >>> fit.params.round(3).to_dict()
    {'Intercept': 1.343, 'iq': 3.093, 'ses': 0.107}
    """
    stated = gather(error_variance=error_variance, reliability=reliability, replicates=replicates)
    readings = {name: as_names(columns) for name, columns in (replicates or {}).items()}
    by_row: dict[str, Any] = {
        f"the error variance of {name}": given.value
        for name, given in stated.items()
        if given.argument == "error_variance" and isinstance(given.value, str)
    }
    partial = [name for columns in readings.values() for name in columns]
    table = with_means(data, readings) if readings else data
    if taken := [name for name in readings if name in partial]:
        raise ValueError(f"{taken[0]!r} names both a mean and a reading. Give the mean a new name.")
    y, X, design = build_design(formula, table, partial=partial, groups=groups, **by_row)
    check_used_once(partial, design, "replicate")
    placed = {}
    for name, given in stated.items():
        if name in readings:
            of_rows = np.column_stack([design.partial[column] for column in readings[name]])
            placed[plain_term(name, design)] = of_replicates(of_rows)[1]
            continue
        values = design.columns.get(f"the error variance of {name}")
        if values is None and np.ndim(given.value):
            raise ValueError(
                f"{given.argument} has several values for {name!r}. Give one number or, for "
                "error_variance, the name of a column."
            )
        placed[plain_term(name, design)] = given if values is None else replace(given, value=values)
    fit = fit_corrected(y, X, design.terms, placed, design.columns.get("groups"))
    return replace(fit, design=design, n_dropped=design.n_dropped, labelled=True)


def corrected_ols_arrays(
    y: Any,
    X: Any,
    *,
    error_variance: Mapping[Any, Any] | None = None,
    reliability: Mapping[Any, float] | None = None,
    replicates: Mapping[Any, Any] | None = None,
    groups: Any = None,
) -> CorrectedFit:
    """Fit :func:`corrected_ols` to arrays: one data set, or a batch along the leading axes.

    Parameters
    ----------
    y, X, groups
        As for :func:`gee_arrays`: (..., N), (N, p) or (..., N, p), and (N,).
    error_variance, reliability, replicates
        Keyed by a column's position in X, from 0, or by its name if X is a table. An error
        variance is one number, or one for each row with shape (..., N). Replicates have shape
        (..., N, readings), with NaN for a missing one, and their mean replaces that column of X.

    Returns
    -------
    CorrectedFit
        With arrays for results.

    Notes
    -----
    No other column may be computed from one that has error: arrays cannot show this, so it is
    not checked. In a batch, a data set that has a NaN, or that the correction leaves with no
    variance in a covariate, gives NaN and ``converged`` False.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> latent, delta, epsilon = rng.normal(size=(3, 500, 400))
    >>> X = np.stack([np.ones_like(latent), latent + delta / 2], axis=-1)
    >>> fits = eiv.corrected_ols_arrays(2 * latent + epsilon, X, error_variance={1: 0.25})
    >>> print(f"{fits.params[:, 1].mean():.1f}")
    2.0
    """
    stated = gather(error_variance=error_variance, reliability=reliability, replicates=replicates)
    values = {f"{given.argument}[{key!r}]": given.value for key, given in stated.items()}
    shared_index(y=y, X=X, groups=groups, **values)
    X, terms = as_matrix(X, "X")
    if X.ndim < 2:
        raise ValueError(f"X has shape {X.shape}. Give (N, p) or (..., N, p).")
    placed: dict[int, Stated] = {}
    for key, given in stated.items():
        j = position(key, terms, X.shape[-1])
        if j in placed:
            raise ValueError(f"Column {j} of X is given by name and by position. Give it once.")
        name = f"{given.argument}[{key!r}]"
        placed[j] = replace(given, value=as_matrix(given.value, name)[0])
        if given.argument == "replicates":
            if placed[j].value.shape[:-1] != X.shape[:-1]:
                raise ValueError(
                    f"{name} has shape {placed[j].value.shape}. Give {X.shape[:-1]} as X has, and "
                    "then an axis for the readings."
                )
            X = X.copy()
            X[..., j], placed[j] = of_replicates(placed[j].value)

    by_row = {f"{s.argument}[{j}]": s.value for j, s in placed.items() if _is_by_row(s)}
    by_row |= {f"count[{j}]": s.count for j, s in placed.items() if s.count is not None}
    y, X, kept, n_dropped = drop_incomplete(y, X, groups=groups, **by_row)
    for j, s in placed.items():
        if _is_by_row(s):
            count = None if s.count is None else np.asarray(kept[f"count[{j}]"])
            placed[j] = Stated(s.argument, np.asarray(kept[f"{s.argument}[{j}]"]), count)
    return replace(fit_corrected(y, X, terms, placed, kept["groups"]), n_dropped=n_dropped)


def _is_by_row(given: Stated) -> bool:
    return given.argument != "reliability" and given.value.ndim > 0
