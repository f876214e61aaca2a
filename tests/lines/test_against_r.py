import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import eivlib as eiv

REFERENCE = json.loads((Path(__file__).parents[1] / "reference/lines.json").read_text())
RTOL = 1e-9


def columns(case):
    data = eiv.datasets.load(case["dataset"])
    return data[case["x"]], data[case["y"]]


@pytest.mark.parametrize(
    "case", REFERENCE["deming"], ids=lambda c: f"{c['dataset']}-{c['ratio']}-{c['ci']}-{c['level']}"
)
def test_deming_matches_mcr(case):
    fit = eiv.deming(*columns(case), var_ratio_xy=case["ratio"])
    level = {"confidence_level": case["level"]}
    slopes = fit.slope_set({"analytical": "wald"}.get(case["ci"], case["ci"]), **level)
    assert_allclose(fit.params, case["coef"], rtol=RTOL)
    assert_allclose([slopes.low, slopes.high], case["limits"][1], rtol=RTOL)
    if case["ci"] == "jackknife":
        assert_allclose(fit.bse, case["se"], rtol=RTOL)
        assert_allclose(fit.classical_conf_int(**level), case["limits"], rtol=RTOL)
        height = fit.line_at(case["at"]), fit.line_std_error(case["at"])
        limits = stats.t.interval(case["level"], fit.nobs - 2, *height)
        assert_allclose(limits, np.transpose(case["line_limits"]), rtol=RTOL)


@pytest.mark.parametrize("case", REFERENCE["ols"], ids=lambda c: c["dataset"])
def test_ols_matches_lm(case):
    fit = eiv.ols(*columns(case))
    assert_allclose(fit.params, case["coef"], rtol=RTOL)
    assert_allclose(fit.classical_bse**2, np.diag(case["cov"]), rtol=RTOL)
    assert_allclose(fit.classical_conf_int(), case["limits"], rtol=RTOL)
    t = np.abs(fit.params / fit.classical_bse)
    assert_allclose(2 * stats.t.sf(t, fit.nobs - 2), case["p"], rtol=RTOL)
    assert_allclose(fit.loglik, case["loglik"], rtol=RTOL)
