"""Each quantity against its formula, written out again, and in units that would overflow."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

import eivlib as eiv

DATA = eiv.simulate.errors_in_variables(25, intercept=3, slope=2, sd_latent=4, rng=1)
X, Y = DATA.x, DATA.y
EXTREME_UNITS = [(1, 1), (1e-60, 1e-40), (1e70, 1e45)]


def hc3_t(y, x):
    return sm.OLS(y, sm.add_constant(x)).fit(cov_type="HC3").tvalues[1]


def weak_fits(slope, replicates):
    data = eiv.simulate.errors_in_variables(
        10,
        intercept=1e4,
        slope=slope,
        sd_latent=2 / np.hypot(1, slope),
        replicates=replicates,
        rng=2,
    )
    return data.x, data.y, eiv.deming(data.x, data.y, var_ratio_xy=1)


@pytest.mark.parametrize(("a", "b"), EXTREME_UNITS)
def test_least_squares_and_the_frisch_bounds(a, b):
    fit, wanted = eiv.ols(a * X, b * Y), sm.OLS(Y, sm.add_constant(X)).fit()
    assert_allclose(fit.params, wanted.params * [b, b / a])
    assert_allclose(fit.classical_bse, wanted.bse * [b, b / a])
    assert_allclose(fit.bse, wanted.HC2_se * [b, b / a])
    assert_allclose(fit.sigma2_mle, wanted.ssr / 25 * b**2)
    assert_allclose(fit.loglik, wanted.llf - 25 * np.log(b))
    bounds = wanted.params[1] * b / a * np.array([1, 1 / wanted.rsquared])
    assert_allclose(eiv.lines.identified_range(a * X, b * Y).pieces, [bounds])


@pytest.mark.parametrize(("a", "b"), EXTREME_UNITS)
def test_the_structural_estimates_reproduce_the_sample_covariance(a, b):
    fit = eiv.deming(a * X, b * Y, var_ratio_xy=3 * (a / b) ** 2)
    found, along = fit.structural, np.array([1, fit.slope])
    errors = np.array([found.var_x_error, found.var_y_error])
    implied = found.var_latent * np.outer(along, along) + np.diag(errors)
    assert_allclose(implied, np.cov(a * X, b * Y, bias=True))
    squares = [
        np.sum((fit.x - fit.latent_x) ** 2),
        np.sum((fit.y - fit.line_at(fit.latent_x)) ** 2),
    ]
    var_x_error = (squares[0] + fit.var_ratio_xy * squares[1]) / 50
    assert_allclose(fit.functional.var_x_error, var_x_error)
    assert_allclose(fit.functional.var_y_error, var_x_error / fit.var_ratio_xy)


def test_a_flat_line_leaves_the_rest_of_the_variance_of_x_to_the_true_values():
    found = eiv.deming([-3, 3, -3, 3], [1, 1, -1, -1], var_ratio_xy=2).structural
    assert_allclose([found.var_y_error, found.var_x_error, found.var_latent], [1, 2, 7])


@pytest.mark.parametrize(("a", "b"), EXTREME_UNITS)
def test_leaving_out_each_point_equals_refitting(a, b):
    fit = eiv.deming(a * X, b * Y, var_ratio_xy=(a / b) ** 2)
    others = np.array([np.delete(np.arange(25), i) for i in range(25)])
    refits = eiv.deming(X[others], Y[others], var_ratio_xy=1).slope
    assert_allclose(fit.slopes_left_out, refits * b / a)
    assert fit.most_influential == np.argmax(np.abs(refits - fit.slope * a / b))


def test_the_normal_errors_set_is_the_whole_line_unless_w_is_significant():
    x, y, fits = weak_fits(0.5, 500)
    short, long = np.linalg.eigvalsh([np.cov(*pair) for pair in zip(x, y, strict=True)]).T
    w = 8 * (long - short) ** 2 / (4 * long * short)
    assert_allclose(fits.signal, w)
    shows_spread = stats.f.sf(w / 2, 2, 8) < 0.05
    assert 0.2 < shows_spread.mean() < 0.8
    assert np.array_equal(fits.slope_set("normal_errors").is_whole_line, ~shows_spread)


@pytest.mark.parametrize("true_slope", [-0.5, 3])
def test_the_robust_tests_are_hc3_tests_limited_by_those_at_45_degrees(true_slope):
    x, y, fits = weak_fits(true_slope, 25)
    table = fits.tidy()
    for i, slope in enumerate(fits.slope):
        edges = np.tan(np.arctan(slope) + np.array([-1, 1]) * np.pi / 4)
        limit = min(abs(hc3_t(y[i] - b * x[i], x[i] + b * y[i])) for b in edges)
        weights = (x[i] + slope * y[i] - np.mean(x[i] + slope * y[i])) ** 2
        df = min(weights.sum() ** 2 / np.sum(weights**2), 8)
        no_spread = max(stats.f.sf(limit**2 / 2, 2, 8), 2 * stats.t.sf(limit, df))
        flat = abs(hc3_t(y[i], x[i])) if abs(slope) < 1 else np.inf
        vertical = abs(hc3_t(x[i], y[i] - 1e4)) if abs(slope) > 1 else np.inf
        of_intercept, of_slope = table[table.replicate == i].itertuples()
        assert_allclose(of_slope.statistic, np.sign(slope) * min(flat, limit), rtol=1e-4)
        assert_allclose(of_slope.p_value, max(2 * stats.t.sf(flat, df), no_spread), rtol=1e-3)
        # The intercept is far from zero, so only a vertical line could pass through the origin.
        wanted = max(2 * stats.t.sf(vertical, df), no_spread)
        assert_allclose(of_intercept.p_value, wanted, rtol=1e-3)


def test_only_a_batch_has_a_replicate_column():
    assert eiv.ols(X, Y).tidy().columns[0] == "term"
    assert eiv.ols(X, [Y, -Y]).tidy().replicate.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("point", [(1e9, 0), (0, 1e9)])
def test_leaving_out_a_gross_outlier_loses_no_digits(point):
    fit = eiv.deming([*X, point[0]], [*Y, point[1]], var_ratio_xy=1)
    assert_allclose(fit.slopes_left_out[-1], eiv.deming(X, Y, var_ratio_xy=1).slope, rtol=1e-6)
