"""lmm and mmrm, beside lmerTest, mmrm, mixedlm-rs and statsmodels."""

import warnings
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import eivlib as eiv
from benchmarks.clustered_cases import LOOPED, tidied
from benchmarks.harness import CLOSE, Case, Peer, in_python, in_r

FEV = Path(__file__).parents[1] / "tests/reference/mixed/fev_data.csv"


def growth(m: int, visits: int, replicates: int = 1) -> tuple[pd.DataFrame, Any]:
    """Return m patients with lines of their own, and a row of outcomes for each replicate.

    About a tenth of the visits are missed, and ``time`` strays from the planned ``visit``.
    """
    rng, ids = np.random.default_rng(1), np.repeat(np.arange(m), visits)
    data = pd.DataFrame({"id": ids, "arm": ids % 2, "visit": np.tile(np.arange(visits), m)})
    data = data[(data.visit == 0) | (rng.random(len(data)) > 0.1)].reset_index(drop=True)
    data["time"] = data.visit + rng.uniform(-0.2, 0.2, len(data))
    level, slope = rng.normal(size=(2, replicates, m))[..., data.id]
    y = level + (0.2 * data.arm.to_numpy() + 0.4 * slope) * data.time.to_numpy()
    y += rng.normal(size=y.shape)
    return data.assign(y=y[0]), y


def last_term(fit: Any) -> tuple[Any, Any]:
    error = fit.with_cov("model").bse.iloc[-1]
    return [fit.params.iloc[-1], error], error


def mixedlm_rs(data: pd.DataFrame) -> list[float]:
    model = import_module("mixedlm_rs").mixedlm
    fit = model("y ~ arm * time", data, groups="id", re_formula="~time").fit()
    fit.summary()
    return [np.asarray(fit.fe_params)[-1], np.asarray(fit.bse_fe)[-1]]


def statsmodels_slopes(y: Any, X: Any, groups: Any) -> Any:
    import statsmodels.api as sm

    with warnings.catch_warnings(action="ignore"):
        return sm.MixedLM(y, X, groups, X[:, :2]).fit().fe_params


def cases() -> Iterator[Case]:
    sizes = (50, 5), (500, 12), (5000, 5), (50_000, 5)
    tables = {f"{m:,} clusters, {visits} visits": growth(m, visits)[0] for m, visits in sizes}
    for m in 20, 2000:
        data, last = growth(m, 40)[0], np.random.default_rng(2).geometric(0.12, m)
        tables[f"{m:,} uneven clusters"] = data[data.visit < last[data.id]]
    for name, data in tables.items():
        run = partial(tidied, eiv.lmm, "y ~ arm * time", data, groups="id", random="time")
        peers = (
            Peer("lmerTest", in_r("lmerTest", data), 5),
            Peer("mixedlm-rs", in_python("mixedlm_rs", partial(mixedlm_rs, data)), 1, CLOSE),
        )
        yield Case(f"`lmm`, {name}", run, last_term, peers)

    data, y = growth(30, 5, replicates=2000)
    X = np.column_stack([np.ones(len(data)), data.time, data.arm, data.arm * data.time])
    one = partial(statsmodels_slopes, X=X, groups=data.id.to_numpy())
    loop = in_python("statsmodels", lambda: [*map(one, y[:LOOPED])], times=len(y) / LOOPED)
    yield Case(
        "`lmm`, 2,000 replicates of 30 clusters",
        partial(tidied, eiv.lmm, y, X, groups=data.id, random=X[:, :2]),
        lambda fits: (fits.params[:LOOPED], fits.bse[:LOOPED]),
        # statsmodels does not always reach the maximum.
        (Peer("statsmodels", loop, 100, 2 * CLOSE),),
    )

    names = {"USUBJID": "id", "AVISIT": "visit", "ARMCD": "arm", "FEV1": "y"}
    trials = {"fev_data": pd.read_csv(FEV).rename(columns=names).dropna()}
    for m, visits in (50, 4), (1000, 10), (500, 12), (50_000, 4):
        trials[f"{m:,} patients, {visits} visits"] = growth(m, visits)[0]
    for name, data in trials.items():
        run = partial(tidied, eiv.mmrm, "y ~ arm * C(visit)", data, groups="id", time="visit")
        peer = Peer("mmrm", in_r("mmrm", data), 10 if data.visit.nunique() >= 10 else 5)
        yield Case(f"`mmrm`, {name}", run, last_term, (peer,))
