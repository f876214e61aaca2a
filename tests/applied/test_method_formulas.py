"""The tests of York, Passing-Bablok and least squares against their formulas, written out again."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

import eivlib as eiv

DATA = eiv.simulate.errors_in_variables(20, slope=3, mean_latent=30, sd_latent=5, rng=1)
X, Y = DATA.x, DATA.y
SX, SY = np.random.default_rng(2).uniform(0.5, 1.5, (2, 20))
LINES = {
    "york": lambda unit: eiv.york(unit * X, unit * Y, sx=unit * SX, sy=unit * SY),
    "passing_bablok": lambda unit: eiv.passing_bablok(unit * X, unit * Y),
    "weighted_deming": lambda unit: eiv.weighted_deming(unit * X, unit * Y, var_ratio_xy=1),
}


@pytest.mark.parametrize("unit", [1e-60, 1e70])
@pytest.mark.parametrize("line", LINES)
def test_units_that_would_overflow_change_nothing(line, unit):
    fit, scaled = LINES[line](1), LINES[line](unit)
    units = np.array([[unit], [1]])
    columns = ["estimate", "std_error", "conf_low", "conf_high"]
    assert_allclose(scaled.tidy()[columns], units * fit.tidy()[columns], rtol=1e-5)
    assert_allclose(scaled.pvalues, fit.pvalues, rtol=1e-4)
    if line != "weighted_deming":
        assert_allclose(scaled.classical_conf_int(), units * fit.classical_conf_int())


@pytest.mark.parametrize("line", LINES)
def test_the_report_states_its_level(line):
    assert " 95% " in " ".join(repr(LINES[line](1)).split())


def test_shearing_the_points_and_their_errors_only_shifts_yorks_slope():
    fit, sy = LINES["york"](1), np.hypot(SY, 2 * SX)
    sheared = eiv.york(X, Y - 2 * X, sx=SX, sy=sy, rho=-2 * SX / sy)
    assert_allclose(sheared.params, fit.params - [0, 2])
    assert_allclose(sheared.classical_bse, fit.classical_bse)
    total = np.sum(fit.resid**2 / (SY**2 + fit.slope**2 * SX**2))
    assert_allclose([fit.mswd, fit.mswd_p_value], [total / 18, stats.chi2.sf(total, 18)])


@pytest.mark.parametrize(("greatest", "is_bounded"), [(2.3, False), (2.7, True)])
def test_yorks_limits_need_a_statistic_that_passes_chi_squared_on_two_df(greatest, is_bounded):
    # On an ellipse with these two SDs and unit errors, the statistic peaks at √n times their gap.
    n, turn = 200, np.arange(200) * 2 * np.pi / 200
    along = np.sqrt(2) * (0.7 + greatest / np.sqrt(n)) * np.cos(turn)
    x, y = np.array([[0.96, -0.28], [0.28, 0.96]]) @ [along, np.sqrt(2) * 0.7 * np.sin(turn)]
    limits = eiv.york(x, y, sx=1, sy=1).conf_int().loc["slope"].to_numpy()
    assert np.isfinite(limits).all() == is_bounded
    for b in limits[np.isfinite(limits)]:
        e, latent = (y - b * x) / np.hypot(1, b), x + b * y
        assert abs(e @ latent) / np.linalg.norm(latent) == pytest.approx(1.96, abs=1e-4)


def test_passing_babloks_slope_test_is_kendalls_with_each_points_own_contribution():
    def signs(a, b):
        return np.sign(a[:, None] - a) * np.sign(b[:, None] - b)

    fit = LINES["passing_bablok"](1)
    sd = np.sqrt(20) * signs(X + Y, Y - fit.slope * X).sum(axis=1).std()
    table, t = fit.tidy(), stats.t.ppf(0.975, 18)
    assert_allclose(table.statistic[1], signs(X, Y).sum() / 2 / sd)
    for limit, side in zip(fit.conf_int().loc["slope"], [1, -1], strict=True):
        # Kendall's statistic moves in steps of two.
        assert signs(X + Y, Y - limit * X).sum() / 2 == pytest.approx(side * t * sd, abs=2)
    assert_allclose(table.statistic[0], fit.intercept / table.std_error[0])
    assert_allclose(table.std_error, (table.conf_high - table.conf_low) / (2 * t), rtol=0.15)


def test_fine_rounding_hardly_changes_passing_babloks_standard_errors_or_test():
    data = eiv.simulate.errors_in_variables(300, slope=1, mean_latent=30, sd_latent=3, rng=3)
    exact, rounded = (eiv.passing_bablok(data.x.round(k), data.y.round(k)) for k in (12, 1))
    assert "rounded to 0.1" in " ".join(repr(rounded).split())
    assert_allclose(rounded.tidy().statistic[1], exact.tidy().statistic[1], rtol=0.05)
    assert_allclose(rounded.bse, exact.bse, rtol=0.15)


def test_the_pair_that_gives_the_slope_counts_as_neither_above_nor_below_it():
    x, y = X[:19], Y[:19]  # an odd number of pairs
    fit = eiv.passing_bablok(x, y)
    dx, dy = x[:, None] - x, y[:, None] - y
    shares = np.sum(np.sign(dx + dy) * np.sign((dy - fit.slope * dx).round(8)), axis=1)
    wanted = np.sign(dx * dy).sum() / 2 / (np.sqrt(19) * shares.std())
    assert_allclose(fit.tidy().statistic[1], wanted)


def test_a_coarser_rounding_step_starts_where_the_readings_change():
    from eivlib.applied.methods.rounding import rounding_steps

    x = np.r_[np.arange(75, 100) / 100, np.arange(10, 35) / 10]
    y = np.r_[x[:25], x[25:] + 0.1]
    np.testing.assert_allclose(rounding_steps(x, y), np.repeat([0.01, 0.1], 25))


def test_passing_babloks_ellipse_leans_the_way_that_its_two_statistics_correlate():
    rng = np.random.default_rng(4)
    true = rng.uniform(1, 10, 400)
    # The errors are skewed, and more so at high levels, which correlates T with S.
    x, y = true, true + rng.exponential(size=400) * 0.01 * true**2 - 0.007 * true**2
    fit = eiv.passing_bablok(x, y)

    def statistics(intercept, slope):
        a, e = x + y, np.round(y - intercept - slope * x, 9)
        return np.sum(np.sign(a[:, None] - a) * np.sign(e[:, None] - e), axis=1), np.sign(e)

    of_t, of_s = statistics(*fit.coef)
    shares = np.array([of_t - of_t.mean(), of_s])
    correlation = np.corrcoef(shares)[0, 1]
    assert abs(correlation) > 0.1
    # Each line on the boundary has one Mahalanobis distance; a mirrored ellipse would not.
    for line in fit._spread.lines(0.95).T:
        of_t, of_s = statistics(*line)
        total = np.array([of_t.sum() / 2, of_s.sum()])
        assert total @ np.linalg.solve(shares @ shares.T, total) == pytest.approx(1.96**2, rel=0.07)


@pytest.mark.parametrize("line", [*LINES, "ols", "deming"])
def test_a_curve_is_reported_and_a_line_is_not(line):
    rng = np.random.default_rng(5)
    true, errors = rng.uniform(2, 10, 80), rng.normal(0, 0.1, (2, 80))
    options = {"york": {"sx": 0.1, "sy": 0.1}, "ols": {}, "passing_bablok": {}}
    for bend in 0, 0.03:
        points = errors + np.array([true, true - bend * (true - 6) ** 2])
        fit = getattr(eiv, line)(*points, **options.get(line, {"var_ratio_xy": 1}))
        assert fit.is_curved == ("follow a curve" in repr(fit)) == (bend > 0)


def test_least_squares_has_hc2_limits_on_satterthwaites_degrees_of_freedom():
    rng = np.random.default_rng(6)
    x = rng.lognormal(0, 0.7, 30)
    y = x + x * rng.normal(size=30)
    fit, peer = eiv.ols(x, y), sm.OLS(y, sm.add_constant(x)).fit(cov_type="HC2")
    assert_allclose(fit.cov_params(), peer.cov_params())
    contrasts = np.array([[1, 0], [0, 1], [1, 2]])
    weights, test = (contrasts @ peer.model.pinv_wexog) ** 2, peer.t_test(contrasts)
    df = weights.sum(axis=1) ** 2 / np.sum(weights**2, axis=1) - 1
    limits = np.transpose(stats.t.interval(0.95, df, test.effect, test.sd))
    assert_allclose([*fit.conf_int().to_numpy(), fit.line_conf_int(2)], limits)
    assert_allclose(fit.pvalues, 2 * stats.t.sf(abs(peer.tvalues), df[:2]))


def test_least_squares_covers_when_the_errors_have_a_constant_cv():
    rng = np.random.default_rng(7)
    x = rng.choice(eiv.datasets.load("creatinine").serum.dropna(), (4000, 108))
    fits = eiv.ols(x, rng.normal(x, 0.08 * x))
    assert eiv.simulate.coverage(fits.conf_int()[:, 1], truth=1).value > 0.91
    assert eiv.simulate.coverage(fits.classical_conf_int()[:, 1], truth=1).value < 0.8


def test_least_squares_gives_a_small_groups_mean_its_t_interval():
    x, y = np.repeat([0, 1], [3, 10]), np.random.default_rng(8).normal(size=13)
    wanted = stats.ttest_1samp(y[:3], 0).confidence_interval()
    assert_allclose(eiv.ols(x, y).conf_int().loc["Intercept"], wanted)


def test_a_point_that_alone_fixes_the_slope_is_given_the_pooled_variance():
    fit = eiv.ols([0, 0, 0, 0, 1], [1, 2, 4, 7, 9])
    assert_allclose(fit.bse, fit.classical_bse)
