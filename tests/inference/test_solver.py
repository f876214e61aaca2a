"""m_estimate finds a root from a careless start, in any units, and reports no false one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import digamma, expit

import eivlib as eiv

K = 100
rng = np.random.default_rng(1)
x, z, noise = rng.normal(size=(3, K, 40))
# Each data set has its own units.
unit, dose_unit = 10 ** rng.uniform(-12, 15, (K, 1)), 10 ** rng.uniform(-9, 9, (K, 1))
positive, dose = unit * rng.gamma(3, size=(K, 40)), dose_unit * (x + 3)
v = unit * (np.exp(noise) + rng.choice([0, 170], (K, 1)))
mean, var = v.mean(axis=-1), v.var(axis=-1)


def glm(y, columns, family):
    X = np.stack(np.broadcast_arrays(1.0, *columns), axis=-1)
    return eiv.gee_arrays(y, X, groups=range(y.shape[-1]), family=family, corr="independence")


def counting(psi):
    def counted(**theta):
        counted.calls += 1
        return psi(**theta)

    counted.calls = 0
    return counted


@pytest.mark.parametrize(
    ("psi", "start", "truth"),
    [
        (lambda a, b: (v - a, (v - a) ** 2 - np.exp(b)), {"a": 0, "b": 0}, (mean, np.log(var))),
        (lambda a, b: ((v - a) ** 2 - np.exp(b), v - a), {"b": 0, "a": 0}, (np.log(var), mean)),
        (lambda a, b: (v - a, (v - a) ** 2 - np.exp(b)), {"b": 0, "a": 0}, (np.log(var), mean)),
        (lambda a, b: ((v - a) / b, (v - a) ** 2 / b**2 - 1 / b), {"a": 0, "b": 1}, (mean, var)),
        (lambda a, b: ((a - v) / b, 1 / b - (v - a) ** 2 / b**2), {"a": 0, "b": 1}, (mean, var)),
        (lambda a, b: (v - a, np.log(a) - b), {"a": 1, "b": 0}, (mean, np.log(mean))),
        (lambda rate: 1 / rate - v, {"rate": 1}, (1 / mean,)),
    ],
)
def test_closed_forms_are_found_in_any_units(psi, start, truth):
    assert_allclose(eiv.m_estimate(psi, start).coef.T, truth, rtol=1e-8)


def test_the_gamma_likelihood_is_solved_from_one():
    def psi(shape, rate):
        return np.log(rate) - digamma(shape) + np.log(positive), shape / rate - positive

    shape, _, scale = np.transpose([stats.gamma.fit(row, floc=0) for row in positive])
    fits = eiv.m_estimate(psi, {"shape": 1, "rate": 1})
    assert_allclose(fits.coef.T, [shape, 1 / scale], rtol=1e-8)


@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize(
    ("y", "inverse_link", "family"),
    [(positive, np.exp, "poisson"), (1.0 * (x + 2 * noise > 0), expit, "binomial")],
)
def test_a_glm_is_found_in_any_units(y, inverse_link, family, start):
    def psi(a, b):
        e = y - inverse_link(a + b * dose / (1 + start * dose_unit / 30))
        return e, dose * e

    fits = eiv.m_estimate(psi, {"a": start, "b": start})
    known = glm(y, [dose / (1 + start * dose_unit / 30)], family).with_cov("md")
    assert_allclose((fits.coef - known.coef) / known.bse, 0, atol=1e-5)
    assert_allclose(fits.bse, known.bse, rtol=1e-5)


def test_a_redescending_equation_is_not_lost_where_it_is_zero():
    def psi(centre):
        r = noise + 1.5 - centre
        return r * np.maximum(1 - (r / 4.685) ** 2, 0) ** 2

    near = eiv.m_estimate(psi, {"centre": 1.5})
    assert near.n_failed == 0
    assert_allclose(eiv.m_estimate(psi, {"centre": 0}).coef, near.coef, rtol=1e-7)


def test_a_kink_very_near_the_root_leaves_a_derivative():
    values = np.array([-3, -1 + 3e-7, -0.5, 0.2, 1.3 - 3e-7 - 0.5, 0.5, 3]) + 10
    fit = eiv.m_estimate(lambda m: np.clip(values - m, -1, 1), {"m": 9.5})
    assert_allclose(fit.bread, 5, rtol=1e-5)


@pytest.mark.parametrize("third", [z, 1.0 * (z > 0.8), 1.0 * (z < 0.8)])
def test_separated_data_sets_fail_and_do_not_hold_up_their_batch(third):
    y = 1.0 * (3 * x + (z > 0.8) + noise > 0)
    psi = counting(lambda a, b, c: (e := y - expit(a + b * x + c * third), x * e, third * e))
    fits = eiv.m_estimate(psi, {"a": 0, "b": 0, "c": 0})
    assert fits.n_failed > 0
    known = glm(y, [x, third], "binomial")
    assert not fits.converged[~known.converged].any()
    # Numerical derivatives take a bread with a condition number near 1e9 as singular.
    assert fits.converged[np.linalg.cond(np.nan_to_num(known.bread)) < 1e8].all()
    assert psi.calls < 500


def test_a_batch_counts_the_data_sets_that_have_no_root():
    values = 1 + noise[:, :2]
    fits = eiv.m_estimate(lambda a: values - a**2 - a**4, {"a": 2})
    assert fits.n_failed > 0
    assert (fits.converged == (values.mean(axis=-1) > 0)).all()


@pytest.mark.parametrize(("sign", "second"), [(1, 1), (-1, 1), (1, -1)])
def test_a_corrected_score_with_no_root_nearby_gives_no_remote_one(sign, second):
    true, error, other = np.random.default_rng(2).normal(size=(3, 30, 500))
    s = np.where(stats.norm.cdf(other) < expit(3 * true), 1, -1)

    def slope(which):
        def psi(b0, b1, ratio):
            e = sign * s[which] * np.exp(-s[which] * (b0 + b1 * (true + error)[which]) / 2)
            return e, second * e * (true + error + s * b1 / 2)[which], ratio - np.exp(b1)

        try:
            return eiv.m_estimate(psi, {"b0": 0, "b1": 0, "ratio": 1}).coef[..., 1]
        except eiv.FitError:
            return np.nan

    together = slope(slice(None))
    assert 0 < np.isnan(together).sum() < 30
    assert np.nanmin(together) > 0
    assert_allclose([slope(i) for i in range(30)], together, rtol=1e-6)


def test_a_scale_that_starts_positive_stays_so():
    y = positive / unit

    def psi(mean, sd, skew):
        return y - mean, (y - mean) ** 2 - sd**2, ((y - mean) / sd) ** 3 - skew

    fits = eiv.m_estimate(psi, {"mean": 0, "sd": 1, "skew": 0})
    assert_allclose(fits.coef.T, [y.mean(axis=-1), y.std(axis=-1), stats.skew(y, axis=-1)])


def test_a_maximum_is_found_from_where_the_likelihood_is_not_concave():
    import statsmodels.api as sm

    draws = np.random.default_rng(3)
    for X in sm.add_constant(draws.normal(size=300))[None].repeat(5, axis=0):
        y = draws.negative_binomial(2, 2 / (2 + np.exp(X @ [1.5, 0.4])))

        def psi(b, k, X=X, y=y):
            mu = np.exp(b @ X.T)
            of_k = digamma(y + k) - digamma(k) + np.log(k / (k + mu)) + (mu - y) / (k + mu)
            return *(X.T * (y - mu) / (1 + mu / k)), of_k

        *b, alpha = (
            sm.NegativeBinomial(y, X)
            .fit(disp=False, method="nm", maxiter=5000, xtol=1e-9, ftol=1e-14)
            .params
        )
        assert_allclose(eiv.m_estimate(psi, {"b": [0, 0], "k": 1}).coef, [*b, 1 / alpha], rtol=1e-5)


@pytest.mark.parametrize(("size", "start"), [(1e12, 0), (1, 1e-12), (1, -3e-17)])
def test_a_row_for_the_delta_method_does_not_spoil_the_derivatives(size, start):
    centred = size * (x[0] - x[0].mean())
    fit = eiv.m_estimate(lambda a, b: (centred - a, b - 2 * a), {"a": start, "b": 0})
    assert_allclose(fit.with_cov("sandwich").bse, np.array([1, 2]) * centred.std() / np.sqrt(40))


@pytest.mark.parametrize("values", [x, x[0], x.ravel()])
def test_an_indicator_of_a_parameter_is_refused(values):
    with pytest.raises(eiv.FitError, match="jumps"):
        eiv.m_estimate(lambda mean, p: (values - mean, (values > mean) - p), {"mean": 0, "p": 0})


def test_a_variance_is_found_beside_a_mean_a_billion_times_its_root():
    fits = eiv.m_estimate(lambda a, b: (x + 1e9 - a, (x + 1e9 - a) ** 2 - b), {"a": 0, "b": 1})
    assert_allclose(fits.coef[:, 1], x.var(axis=-1), rtol=1e-5)


@pytest.mark.parametrize("n", [3, 40])
def test_the_rounding_in_a_perfect_fit_is_no_jump(n):
    u = x[:, :n]
    fits = eiv.m_estimate(lambda a, b: (e := 0.1 + u / 3 - a - b * u, u * e), {"a": 0, "b": 0})
    assert_allclose(fits.coef, np.tile([0.1, 1 / 3], (K, 1)))


def test_a_pole_near_the_root_is_no_jump():
    fits = eiv.m_estimate(lambda a, b: (x + 0.2 - a, z / a - b), {"a": 1, "b": 0})
    for i in range(10):
        one = eiv.m_estimate(lambda a, b, i=i: (x[i] + 0.2 - a, z[i] / a - b), {"a": 1, "b": 0})
        assert_allclose(one.coef, fits.coef[i])


def test_a_pole_is_not_a_root():
    with pytest.raises(eiv.FitError, match="No root"):
        eiv.m_estimate(lambda a: a + (1 + x[0] ** 2) / a, {"a": 2})
