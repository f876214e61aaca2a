"""Replicates and regression calibration: each is a stack of equations, solved in closed form."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

import eivlib as eiv
from eivlib.simulate import coverage

MEANS = {"gaussian": lambda eta: eta, "binomial": expit, "poisson": np.exp}


@pytest.fixture
def study():
    rng, n = np.random.default_rng(1), 450
    age, true, *errors = rng.normal(size=(6, n))
    true += age / 2
    table = pd.DataFrame({"age": 50 + 10 * age, "clinic": rng.integers(0, 60, n)})
    table[["x1", "x2", "x3"]] = (true + 0.7 * np.array(errors[:3])).T
    table.loc[100:, "x2"] = table.loc[30:, "x3"] = np.nan
    table["gaussian"] = 1 + true + errors[3]
    table["binomial"] = rng.binomial(1, expit(0.7 * true))
    table["poisson"] = rng.poisson(np.exp(0.4 * true))
    return table.sample(frac=1, random_state=1).set_axis([0] * n)


def pooled(table, **options):
    return eiv.corrected_ols(
        "gaussian ~ x + age", table, replicates={"x": ["x1", "x2", "x3"]}, **options
    )


def calibrated(table, family="gaussian", terms="x1 + age", **options):
    options = {"against": {"x1": "x2"}} | options
    return eiv.regression_calibration(f"{family} ~ {terms}", table, family=family, **options)


def assert_is_the_stack(fit, stack):
    p = len(fit.terms)
    assert_allclose(fit.params, stack.params[:p], rtol=1e-6)
    plain = fit.with_cov("sandwich").cov_params()
    assert_allclose(plain, stack.with_cov("sandwich").cov_params().iloc[:p, :p], rtol=1e-5)
    assert_allclose(eiv.inference.sandwich(fit.bread, fit.meat), plain, rtol=1e-7)


@pytest.mark.parametrize("groups", [None, "clinic"])
def test_replicates_keep_every_row_and_equal_the_stacked_equations(study, groups):
    readings = study[["x1", "x2", "x3"]]
    x, k = readings.mean(axis=1).to_numpy(), readings.count(axis=1).to_numpy()
    s2, age = readings.var(axis=1).fillna(0).to_numpy(), study.age.to_numpy()

    def psi(b0, b1, b2, var):
        e = study.gaussian.to_numpy() - b0 - b1 * x - b2 * age
        return e, x * e + var / k * b1, age * e, (k - 1) * (s2 - var)

    start = dict.fromkeys(["b0", "b1", "b2", "var"], 0)
    fit = pooled(study, groups=groups)
    assert_is_the_stack(fit, eiv.m_estimate(psi, start, groups=study.get(groups)))
    assert (fit.nobs, fit.n_dropped) == (450, 0)
    assert "100 rows have two or more" in " ".join(str(fit).split())
    assert "x" not in study


def test_replicates_in_any_column_table_or_array_give_one_answer(study):
    study["gaussian"] = study.gaussian.mask(np.arange(450) == 5)
    expected = pooled(study).conf_int()
    assert_allclose(pooled(study.rename(columns={"x1": "x3", "x3": "x1"})).conf_int(), expected)
    assert_allclose(pooled(pl.DataFrame(study.to_dict("list"))).conf_int(), expected)
    X, readings = np.column_stack([np.ones(450), np.zeros(450), study.age]), study.filter(like="x")
    fit = eiv.corrected_ols_arrays(study.gaussian, X, replicates={1: readings})
    assert_allclose(fit.conf_int(), expected)
    assert fit.n_dropped == 1


@pytest.mark.parametrize("groups", [None, "clinic"])
@pytest.mark.parametrize("family", MEANS)
def test_calibration_is_two_regressions_with_the_stacked_sandwich(study, family, groups):
    X = np.column_stack([np.ones(450), study.x1, study.age])
    seen, reference = study.x2.notna().to_numpy(), study.x2.fillna(0).to_numpy()
    y = study[family].to_numpy()

    def psi(beta, gamma):
        filled = np.column_stack([X[:, 0], X @ gamma, X[:, 2]])
        e = y - MEANS[family](filled @ beta)
        return *(filled.T * e), *(X.T * seen * (reference - X @ gamma))

    fit = calibrated(study, family, groups=groups)
    start = {"beta": [0, 0, 0], "gamma": [0, 1, 0]}
    assert_is_the_stack(fit, eiv.m_estimate(psi, start, groups=study.get(groups)))

    first = sm.OLS(reference[seen], X[seen]).fit()
    X[:, 1] = first.predict(X)
    second = sm.GLM(y, X, family=getattr(sm.families, family.capitalize())()).fit()
    assert_allclose(fit.params, second.params, rtol=1e-6)
    assert_allclose(fit.calibration["x1"], first.params)


def test_a_reading_may_be_in_other_units_than_its_reference(study):
    rescaled = study.assign(x1=1e6 * study.x1 + 3e6)
    assert_allclose(calibrated(rescaled).conf_int(), calibrated(study).conf_int(), rtol=1e-7)


def test_two_columns_are_calibrated_together(study):
    study["age2"] = study.age.where(study.clinic < 40)
    both = calibrated(study, against={"x1": "x2", "age": "age2"})
    assert_allclose(both.cov_params(), calibrated(study).cov_params(), rtol=1e-7)


def draw(reliability, n, duplicates, replicates=1000):
    rng = np.random.default_rng(2)
    true = rng.normal(size=(replicates, n))
    readings = true[..., None] + rng.normal(0, np.sqrt(1 / reliability - 1), (replicates, n, 2))
    readings[:, duplicates:, 1] = np.nan
    return rng, true, np.stack([np.ones_like(true), readings[..., 0]], axis=-1), readings


@pytest.mark.parametrize(("reliability", "duplicates"), [(0.8, 50), (0.5, 50), (0.5, 20)])
def test_replicates_on_a_subsample_cover(reliability, duplicates):
    rng, true, X, readings = draw(reliability, 1000, duplicates)
    fits = eiv.corrected_ols_arrays(rng.normal(true), X, replicates={1: readings})
    found = coverage(fits.conf_int()[:, 1], 1)
    assert abs(found.value - 0.95) < 3 * found.mc_error


def test_a_calibrated_slope_has_fiellers_limits_for_a_ratio_of_two_slopes(study):
    X, seen = sm.add_constant(study[["x1", "age"]].to_numpy()), study.x2.notna().to_numpy()

    def slope_and_influences(y, rows):  # HC2, which is what Kauermann-Carroll is for single rows
        fit, influences = sm.OLS(y[rows], X[rows]).fit(), np.zeros(450)
        residuals = fit.resid / np.sqrt(1 - fit.get_influence().hat_matrix_diag)
        influences[rows] = np.linalg.pinv(X[rows])[1] * residuals
        return fit.params[1], influences

    top, a = slope_and_influences(study.gaussian.to_numpy(), slice(None))
    bottom, b = slope_and_influences(study.x2.to_numpy(), seen)
    row = calibrated(study).tidy().iloc[1]
    t2 = stats.t.ppf(0.975, row.df) ** 2
    quadratic = [bottom**2 - t2 * b @ b, 2 * (t2 * a @ b - top * bottom), top**2 - t2 * a @ a]
    assert_allclose([row.conf_low, row.conf_high], np.sort(np.roots(quadratic)), rtol=1e-7)
    assert_allclose(row.statistic, top / np.sqrt(a @ a), rtol=1e-7)


@pytest.mark.parametrize("fit_of", [pooled, calibrated])
def test_every_report_gives_the_same_fieller_limits_and_test(study, fit_of):
    fit = fit_of(study)
    table, columns = fit.tidy(), ["conf_low", "conf_high", "p_value"]
    assert_allclose(eiv.contrast(fit, np.eye(3)).table[columns], table[columns])
    assert_allclose(eiv.term_tests(fit).table.p_value, table.p_value[1:])
    at_its_p_value = fit.conf_int(confidence_level=1 - table.p_value[2]).loc["age"]
    assert at_its_p_value.abs().min() < 1e-9
    assert "Fieller" in str(fit)
    assert_allclose(fit.with_cov("sandwich").conf_int().mean(axis=1), fit.params)


def test_a_joint_test_that_no_slope_matters_is_the_naive_fits(study):
    fit, slopes = calibrated(study), np.eye(3)[1:]
    own, naive = (eiv.joint_test(f, slopes) for f in (fit, fit.naive))
    wald = [test.statistic * (test.df + 1) / test.df for test in (own, naive)]
    assert_allclose(*wald, rtol=1e-7)


def test_a_limit_is_infinite_when_the_readings_may_be_all_error():
    rng, true, X, readings = draw(0.3, 300, 30)
    y = rng.normal(true)
    fits = eiv.corrected_ols_arrays(y, X, replicates={1: readings})
    low, high = fits.conf_int()[fits.converged, 1].T
    assert (np.isposinf(high) & (low > 0)).any()
    assert ((low > 0) == (fits.pvalues[fits.converged, 1] < 0.05)).all()
    i = np.isinf(fits.conf_int()[:, 1, 1]).argmax()
    one = eiv.corrected_ols_arrays(y[i], X[i], replicates={1: readings[i]})
    assert "A limit is unbounded" in str(one)
    assert "A limit is unbounded" in str(eiv.contrast(one, [0, 1]))


def test_a_calibrated_logistic_slope_covers():
    rng, true, X, readings = draw(0.5, 1000, 200)
    fits = eiv.regression_calibration_arrays(
        rng.binomial(1, expit(0.7 * true)), X, family="binomial", against={1: readings[..., 1]}
    )
    assert 0.91 < coverage(fits.conf_int()[:, 1], 0.7).value < 0.98


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda t: pooled(t.assign(x2=np.nan, x3=np.nan)), "0 complete rows with two"),
        (lambda t: pooled(t.assign(x2=t.x1, x3=np.nan)), "differ in 0"),
        (lambda t: pooled(t.assign(x2="<0.1")), "column 'x2' holds '<0.1'"),
        (lambda t: pooled(t, reliability={"x": 0.8}), "both reliability and replicates"),
        (lambda t: eiv.corrected_ols("gaussian ~ x", t, replicates={"x": "x1"}), "two or more"),
        (
            lambda t: eiv.corrected_ols("gaussian ~ x1", t, replicates={"x1": ["x1", "x2"]}),
            "new name",
        ),
        (lambda t: calibrated(t, against="x2"), "Give a dict"),
        (lambda t: calibrated(t, against={"x1": "x9"}), "no column 'x9'"),
        (lambda t: calibrated(t, against={"x1": "age"}), "also in the formula"),
        (lambda t: calibrated(t, terms="x1 * age"), "plain numeric term"),
        (lambda t: calibrated(t, terms="0 + x1"), "needs an intercept"),
        (lambda t: calibrated(t.assign(x2=np.nan)), "The 0 rows with a reference"),
        (lambda t: calibrated(t.assign(sex=t.x2.isna()), terms="x1 + sex"), "do not vary in sex"),
        (lambda t: calibrated(t.assign(x2=np.arange(450) % 2)), "standard errors from zero"),
        (lambda t: calibrated(t).with_cov("model"), "not available"),
    ],
)
def test_refusals_name_the_cause(study, call, cause):
    with pytest.raises(ValueError, match=cause):
        call(study)


@pytest.mark.parametrize(
    "call",
    [
        lambda t: eiv.corrected_ols("x1 ~ x", t, replicates={"x": ["x1", "x2"]}),
        lambda t: eiv.corrected_ols("gaussian ~ x + I(x1**2)", t, replicates={"x": ["x1", "x2"]}),
        lambda t: eiv.corrected_ols(
            "gaussian ~ x + w", t, replicates={"x": ["x1", "x2"], "w": ["x1", "x3"]}
        ),
        lambda t: eiv.regression_calibration(
            "gaussian - x2 ~ x1", t, family="gaussian", against={"x1": "x2"}
        ),
        lambda t: calibrated(t, against={"x1": "x2", "age": "x2"}),
    ],
)
def test_a_reading_may_enter_the_model_only_once(study, call):
    with pytest.raises(ValueError, match=r"also in the formula|given for two terms"):
        call(study)


def test_a_row_of_means_is_found_among_replicates_with_gaps(study):
    table = pd.concat([study.reset_index(drop=True), study.mean().to_frame("Mean").T])
    with pytest.raises(ValueError, match="Row 'Mean'"):
        pooled(table)


def test_replicates_with_a_shift_are_told_so(study):
    with pytest.raises(eiv.FitError, match="no shift"):
        pooled(study.assign(x2=study.x2 + 9))


def test_an_event_of_zero_is_named(study):
    assert "event 0" in " ".join(str(calibrated(study, "binomial", event=0)).split())


def test_a_corrected_fit_is_compared_and_tested_by_name(study):
    table = study.assign(site=np.array(["a", "b", "c"])[study.clinic % 3])
    for fit in (
        calibrated(table, "binomial", "site + x1", groups="clinic"),
        eiv.corrected_ols("gaussian ~ site + x", table, replicates={"x": ["x1", "x2"]}),
    ):
        columns = ["estimate", "std_error", "df", "conf_low"]
        assert_allclose(eiv.contrast(fit, "site").table[columns], fit.tidy()[columns][1:3])
        want = eiv.joint_test(fit, np.eye(4)[1:3]).p_value
        assert_allclose(eiv.term_tests(fit).tests["site"].p_value, want)
        with pytest.raises(ValueError, match="true values"):
            eiv.marginal_means(fit, by="site")
        with pytest.raises(ValueError, match="one stage"):
            eiv.cluster_influence(fit)
