"""What lmm and mmrm promise: a true maximum in any units, honest intervals, and clear refusals."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import expit

import eivlib as eiv
from eivlib.clustered import reml

SLEEP, BLUES = eiv.datasets.load("sleepstudy"), eiv.datasets.load("blues")


def slopes(data=SLEEP, formula="reaction ~ days", random="days", **options):
    return eiv.lmm(formula, data, groups="subject", random=random, **options)


def repeated(data=BLUES, formula="score ~ (baseline + arm) * C(month)", **options):
    return eiv.mmrm(formula, data, groups="patient", time="month", **options)


def with_dropout(rng, k, m, visits):
    """Outcomes of mean zero, whose patients leave more often after a high one."""
    y = rng.normal(size=(k, m, 1)) + rng.normal(size=(k, m, visits))
    leaves = rng.random(y.shape) < expit(y - 1.5)
    y[np.cumsum(leaves, axis=-1) > leaves] = np.nan
    return y.reshape(k, -1), np.repeat(np.arange(m), visits), np.tile(np.arange(visits), m)


def covers_zero(fits):
    low, high = fits.conf_int()[fits.converged, -1].T
    return np.mean((low < 0) & (high > 0))


@pytest.mark.parametrize(("unit", "origin"), [(1e-6, 0), (100, 0), (1e9, 1e12), (1, 1e7)])
def test_the_units_and_origin_change_nothing(unit, origin):
    columns = ["statistic", "df"]
    for kind in "kc", "model":
        moved = SLEEP.assign(reaction=SLEEP.reaction * unit + origin, days=SLEEP.days * 864 + 2e7)
        found, usual = (slopes(data[5:]).with_cov(kind).tidy() for data in (moved, SLEEP))
        assert_allclose(found[columns][1:], usual[columns][1:], rtol=1e-6)
        moved = BLUES.assign(score=BLUES.score * unit + origin).sample(frac=1, random_state=1)
        found, usual = (repeated(data).with_cov(kind).tidy() for data in (moved, BLUES))
        assert_allclose(found[columns][1:], usual[columns][1:], rtol=1e-6)


@pytest.mark.parametrize("residual_sd", [1e-4, 1e3])
def test_variances_of_very_different_sizes_are_found(residual_sd):
    rng = np.random.default_rng(1)
    noise = rng.normal(0, residual_sd, 180)
    data = SLEEP.assign(reaction=np.repeat(rng.normal(0, 10, 18), 10) + noise)
    means = data.groupby("subject").reaction
    within = means.var().mean()
    between = means.mean().var() - within / 10
    fit = slopes(data, "reaction ~ 1", "1")
    expected = [between, within] if between > 0 else [0, data.reaction.var()]
    assert_allclose([fit.cov_random.iloc[0, 0], fit.var_within], expected, rtol=1e-5)


def test_a_huge_random_effect_beside_one_of_zero_is_found():
    rng, groups = np.random.default_rng(1), np.repeat(np.arange(20), 5)
    X = np.column_stack([np.ones(100), rng.normal(size=100)])
    noise, shared = rng.normal(size=(30, 100)), rng.normal(size=(30, 20))[:, groups] * (X @ [1, 2])
    large, huge = (eiv.lmm(noise + sd * shared, X, groups=groups, random=X) for sd in (1e2, 1e4))
    assert huge.n_failed == 0
    assert_allclose(huge.var_within, large.var_within, rtol=1e-2)


def test_no_optimiser_improves_on_an_estimate_on_the_boundary():
    groups, t = np.repeat(np.arange(10), 4), np.tile(np.arange(4.0), 10)
    X = np.column_stack([np.ones(40), t])
    y = eiv.simulate.clustered(t, groups=groups, sd_cluster=0.5, replicates=8, rng=2)
    fits = eiv.lmm(y, X, groups=groups, random=X, reml=False)
    assert fits.on_boundary.sum() >= 4
    for outcome, loglik in zip(y, fits.loglik, strict=True):

        def minus(p, outcome=outcome):
            L = np.array([[p[2], 0], [p[3], p[4]]])
            fitted = {"beta": p[:2], "G": L @ L.T, "var_within": np.exp(p[5])}
            return -eiv.clustered.mixed_loglik(outcome, X, X, groups=groups, **fitted)

        best = optimize.minimize(minus, [0, 1, 0.5, 0, 0.2, 0])
        assert -best.fun == pytest.approx(loglik, abs=1e-5)


@pytest.mark.parametrize("replicate", [52, 451, 929, 943])
def test_the_higher_of_two_peaks_is_found_when_clusters_are_few_and_uneven(replicate):
    rng, groups = np.random.default_rng(1), np.repeat(np.arange(6), [1, 2, 2, 3, 12, 20])
    X = np.column_stack([np.ones(40), rng.normal(size=40)])
    effects = 0.6 * rng.normal(size=(1000, 6, 2))[:, groups]
    y = (np.vecdot(effects, X) + rng.normal(size=(1000, 40)))[replicate]

    def minus_loglik(theta):
        root = np.tril(theta[:4].reshape(2, 2))
        V = (X @ root @ root.T @ X.T) * (groups[:, None] == groups) + np.exp(theta[4]) * np.eye(40)
        white = np.linalg.solve(np.linalg.cholesky(V), np.column_stack([X, y]))
        rss = np.linalg.lstsq(white[:, :2], white[:, 2])[1][0]
        return (np.linalg.slogdet(2 * np.pi * V)[1] + rss) / 2

    peaks = [-optimize.minimize(minus_loglik, start).fun for start in rng.normal(size=(16, 5))]
    fit = eiv.lmm(y, X, groups=groups, random=X, reml=False)
    assert fit.loglik == pytest.approx(max(peaks), abs=1e-5)


def test_the_boundary_is_printed_as_a_result():
    flat = SLEEP.assign(
        reaction=SLEEP.reaction - SLEEP.groupby("subject").reaction.transform("mean")
    )
    fit = slopes(flat, random="1")
    assert fit.cov_random.iloc[0, 0] == 0
    assert "Intercept 0." in str(fit)
    assert "boundary" in str(fit)
    assert_allclose(fit.with_cov("model").tidy().df, 178)
    epil = eiv.lmm(
        "seizures ~ period", eiv.datasets.load("epil"), groups="patient", random="period"
    )
    assert "correlation is -1.000" in " ".join(str(epil).split())


def test_complete_visits_give_the_t_test():
    data = SLEEP.query("days < 4").rename(columns={"subject": "patient", "days": "month"})
    fit = repeated(data, "reaction ~ 0 + C(month)")
    wide = data.pivot(index="patient", columns="month", values="reaction")
    assert_allclose(fit.cov_within, wide.cov())
    exact = np.transpose(stats.ttest_1samp(wide, 0).confidence_interval())
    assert_allclose(fit.conf_int(), exact)
    assert_allclose(fit.with_cov("model").conf_int(), exact)
    white = np.linalg.solve(np.linalg.cholesky(wide.cov()), (wide - wide.mean()).T).T
    assert_allclose(fit.residuals("whitened"), white.ravel(), atol=1e-8)


def test_the_stacked_scores_are_those_of_the_factored_likelihood():
    y, groups, t = with_dropout(np.random.default_rng(3), 1, 3000, 2)
    first, second = y.reshape(-1, 2).T
    stayed, second = ~np.isnan(second), np.nan_to_num(second)

    def psi(mean1, mean2, slope):
        e = stayed * (second - mean2 - slope * (first - mean1))
        return first - mean1, e, e * first

    expected = eiv.m_estimate(psi, {"mean1": 0, "mean2": 0, "slope": 0}).with_cov("sandwich")
    fit = eiv.mmrm(y[0], np.eye(2)[t], groups=groups, time=t, reml=False)
    assert_allclose(fit.params, expected.params[:2], atol=1e-8)
    equation = fit.equation(np.array([0]))
    influences = equation._stacked_scores[0] @ equation.basis[0].T
    assert_allclose(np.linalg.norm(influences, axis=0), expected.bse[:2], rtol=1e-6)


@pytest.mark.parametrize(("m", "visits"), [(12, 3), (20, 4), (100, 4)])
def test_the_mmrm_covers_under_selective_dropout(m, visits):
    y, groups, t = with_dropout(np.random.default_rng(4), 2000, m, visits)
    fits = eiv.mmrm(y, np.eye(visits)[t], groups=groups, time=t)
    assert 0.93 <= covers_zero(fits) <= 0.97
    assert covers_zero(fits.with_cov("model")) < 0.925


def test_a_batch_with_its_own_dropout_equals_a_loop():
    y, groups, t = with_dropout(np.random.default_rng(5), 5, 30, 4)
    y[1, t == 3], X = np.nan, np.eye(4)[t]
    Z = np.column_stack([np.ones(120), t])
    for model, options in (eiv.mmrm, {"time": t}), (eiv.lmm, {"random": Z}):
        batch = model(y, X, groups=groups, **options)
        assert batch.converged.tolist() == [True, False, True, True, True]
        for i in 0, 4:
            one = model(y[i], X, groups=groups, **options)
            assert_allclose(batch.conf_int()[i], one.conf_int(), rtol=1e-6)
            assert_allclose(batch.loglik[i], one.loglik)
            white = batch.residuals("whitened")[i]
            assert np.isnan(white).tolist() == np.isnan(y[i]).tolist()
            assert np.nansum(white**2) == pytest.approx(one.nobs - 4)


def test_working_in_pieces_changes_nothing(monkeypatch):
    whole = repeated().conf_int(), slopes(SLEEP[5:]).residuals("conditional")
    monkeypatch.setattr(reml, "PIECE_ENTRIES", 100)
    assert_allclose(repeated().conf_int(), whole[0])
    assert_allclose(slopes(SLEEP[5:]).residuals("conditional"), whole[1])


def test_the_mmrm_converges_when_few_stay_and_the_variance_grows():
    rng, (groups, t) = np.random.default_rng(6), np.divmod(np.arange(600 * 14), 14)
    y = rng.normal(size=600)[groups] * (1 + 0.5 * t) + rng.normal(size=t.size)
    stays = t < rng.geometric(0.15, 600)[groups]
    fit = eiv.mmrm(y[stays], np.eye(14)[t[stays]], groups=groups[stays], time=t[stays])
    assert_allclose(np.sqrt(np.diag(fit.cov_within)), np.hypot(1, 1 + t[:14] / 2), rtol=0.15)


def test_an_mmrm_that_heads_for_a_singular_covariance_has_no_fit():
    rng, groups, time = np.random.default_rng(1), np.repeat(np.arange(8), 5), np.tile(range(5), 8)
    y = np.where(rng.random((300, 40)) < 0.3, np.nan, rng.normal(size=(300, 40)))
    fits = eiv.mmrm(y, np.eye(5)[time], groups=groups, time=time)
    assert np.linalg.cond(fits.cov_within[fits.converged]).max() < 1e10


def test_visits_whose_standard_deviations_differ_greatly_are_fitted():
    scaled = BLUES.assign(score=BLUES.score * 10.0 ** BLUES.month.map({2: 0, 3: 1, 5: 3, 8: 5}))
    fits = (repeated(data, "score ~ 0 + C(month) + C(month):arm") for data in (BLUES, scaled))
    assert_allclose(*(fit.tidy().statistic for fit in fits), rtol=1e-4)


def test_a_random_term_may_be_computed():
    stored = slopes(SLEEP.assign(days=np.sqrt(SLEEP.days)))
    assert slopes(SLEEP, "reaction ~ np.sqrt(days)", "np.sqrt(days)").loglik == stored.loglik


def test_a_random_intercept_has_the_cic_of_its_gee():
    model = {"formula": "reaction ~ days", "data": SLEEP, "groups": "subject"}
    same = eiv.gee(**model, family="gaussian", corr="exchangeable")
    fit = eiv.random_intercept("reaction ~ days", SLEEP, groups="subject", reml=False)
    assert fit.cic == pytest.approx(same.cic)


def test_a_random_intercept_has_the_hausman_test_of_its_gee():
    data = SLEEP.assign(x=SLEEP.reaction.shift(1, fill_value=250))
    fit = eiv.random_intercept("reaction ~ x", data, groups="subject", reml=False)
    same = eiv.gee("reaction ~ x", data, groups="subject", family="gaussian", corr="exchangeable")
    found, expected = (eiv.clustered.hausman_test(f).statistic for f in (fit, same))
    assert found == pytest.approx(expected, rel=1e-4)
    assert found > 1


def test_the_fits_go_to_every_report():
    growth = eiv.lmm("score ~ baseline + arm * month", BLUES, groups="patient", random="month")
    for fit in repeated(), growth:
        means = eiv.marginal_means(fit, by="arm", at={"month": 8}).table.estimate
        effect = eiv.contrast(fit, "arm", at={"month": 8})
        assert effect.table.estimate[0] == pytest.approx(means[1] - means[0])
        assert eiv.term_tests(fit).table.p_value.between(0, 1).all()
        assert np.isfinite(eiv.term_tests(fit.with_cov("model")).table.df).all()
        assert_allclose(fit.predict() + fit.residuals(), BLUES.score.dropna())
        assert fit.predict(BLUES.head(2), interval=True).notna().all(axis=None)
        assert len(eiv.paper_table(fit.tidy())) >= 4
        eiv.plot.forest(effect)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: slopes(SLEEP.query("days < 2")), "too few rows"),
        (lambda: slopes(SLEEP.assign(reaction=2 * SLEEP.days + 1)), "fits the outcome exactly"),
        (lambda: slopes(SLEEP.assign(reaction=SLEEP.subject + SLEEP.days)), "No variation is left"),
        (lambda: slopes(SLEEP.assign(reaction=SLEEP.reaction > 300)), "family='binomial'"),
        (lambda: slopes(formula="reaction ~ 1"), "add its term to the formula"),
        (lambda: slopes(random="days | subject"), "only the terms"),
        (lambda: slopes(random="0"), "gives 0 effects"),
        (lambda: slopes(random="C(days)"), "gives 10 effects"),
        (lambda: slopes(random="days + I(2 * days)"), "linear combination"),
        (
            lambda: eiv.lmm("score ~ 1", BLUES, groups=["arm", "patient"], random="1"),
            "one grouping",
        ),
        (lambda: repeated(BLUES.query("patient in [2, 4, 6, 7]"), "score ~ C(month)"), "too few"),
        (lambda: repeated(BLUES[BLUES.month != np.where(BLUES.patient % 2, 3, 8)]), "3 and 8"),
        (lambda: repeated(pd.concat([BLUES, BLUES[:1]])), "more than one row"),
        (lambda: repeated(BLUES.assign(month=BLUES.index), "score ~ arm"), "at most 20"),
        (
            lambda: repeated(
                BLUES.assign(score=BLUES.score.where(BLUES.month > 2, BLUES.baseline))
            ),
            "baseline",
        ),
        (lambda: repeated(formula="score ~ arm + us(month | patient)"), "no us"),
        (lambda: repeated().residuals("conditional"), "whitened"),
        (lambda: slopes(reml=2), "reml=2"),
        (lambda: slopes(reml="no"), "reml='no'.*True or False"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
