"""The straight lines, beside mcr, odrpack and statsmodels."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import eivlib as eiv
from benchmarks.harness import CLOSE, SAME, Case, Peer, in_python, in_r


def readings(n: int, replicates: int | None = None) -> tuple[Any, Any]:
    data = eiv.simulate.errors_in_variables(
        n, slope=1.1, mean_latent=30, sd_latent=4, replicates=replicates, rng=1
    )
    return data.x, data.y


def odr_slope(x: Any, y: Any, sx: Any = 1.0, sy: Any = 1.0) -> float:
    from odrpack import odr_fit

    start = np.array([0.0, 1.0])
    weights = {"weight_x": sx**-2, "weight_y": sy**-2}
    return odr_fit(lambda x, b: b[0] + b[1] * x, x, y, start, **weights).beta[1]


def statsmodels_limits(x: Any, y: Any) -> Any:
    import statsmodels.api as sm

    return sm.OLS(y, sm.add_constant(x)).fit().conf_int()


def slope_and_limits(estimator: Callable[..., Any], *data: Any, **options: Any) -> Any:
    fit = estimator(*data, **options)
    return np.array([fit.slope, *fit.conf_int().to_numpy()[1]])


def with_limits(estimator: Callable[..., Any], *data: Any, **options: Any) -> Any:
    fit = estimator(*data, **options)
    fit.conf_int()
    return fit


def classical_limits(fit: Any) -> tuple[Any, Any]:
    slope = getattr(fit, "classical_coef", fit.coef)[1]
    return in_half_widths(np.array([slope, *fit.classical_conf_int().to_numpy()[1]]))


def york(x: Any, y: Any, sx: Any, sy: Any) -> Any:
    fit = eiv.york(x, y, sx=sx, sy=sy)
    fit.conf_int()
    return fit


def deming_set(x: Any, y: Any, method: str) -> Any:
    fit = eiv.deming(x, y, var_ratio_xy=1)
    slopes = fit.slope_set(method, rng=1)
    return np.array([fit.slope, slopes.low, slopes.high])


def in_half_widths(found: Any) -> tuple[Any, Any]:
    return found, (found[2] - found[1]) / 4


def against_mcr(work: str, n: int, run: Any, job: str, goal: float, tolerance: float) -> Case:
    x, y = readings(n)
    peer = Peer("mcr", in_r("mcr", pd.DataFrame({"x": x, "y": y}), *job.split()), goal, tolerance)
    return Case(f"{work}, n = {n:,}", partial(run, x, y), in_half_widths, (peer,))


def deming_cases() -> Iterator[Case]:
    x, y = readings(30, 10_000)
    loop = in_python("odrpack", lambda: [odr_slope(*pair) for pair in zip(x, y, strict=True)])
    for method, goal in ("wald", 500), ("robust", 50):
        yield Case(
            f"`deming`, {method} set, 10,000 replicates of 30",
            partial(deming_set, x, y, method),
            lambda found: (found[0], in_half_widths(found)[1]),
            # odrpack stops a little short of the minimum in a few of the replicates.
            (Peer("odrpack", loop, goal, tolerance=0.05),),
        )
    for method, n, interval, goal, tolerance in [
        ("wald", 1_000_000, "analytical", 50, SAME),
        ("robust", 1_000_000, "analytical", 10, CLOSE),
        ("jackknife", 5000, "jackknife", 500, SAME),
        ("bootstrap", 5000, "bootstrap", 5, 2 * CLOSE),  # the two draw different resamples
        ("robust", 100, "jackknife", 2, CLOSE),
    ]:
        run = partial(deming_set, method=method)
        yield against_mcr(f"`deming`, {method} set", n, run, f"Deming {interval}", goal, tolerance)


def compared(x: Any, y: Any) -> Any:
    table = pd.DataFrame({"x": x, "y": y})
    result = eiv.compare_methods(table, x="x", y="y", var_ratio_xy=1, decision_levels=[30])
    repr(result)
    return slope_and_limits(lambda: result.fit)


def laboratory_cases() -> Iterator[Case]:
    passing_bablok = partial(with_limits, eiv.passing_bablok)
    weighted = partial(with_limits, eiv.weighted_deming, var_ratio_xy=1)
    for n in 100, 5000:
        case = against_mcr("`passing_bablok`", n, passing_bablok, "PaBa analytical", 2, 10 * SAME)
        yield replace(case, answer=classical_limits)
        case = against_mcr("`weighted_deming`", n, weighted, "WDeming jackknife", 2, SAME)
        yield replace(case, answer=classical_limits)
        yield against_mcr(
            "`compare_methods`, printed", n, compared, "Deming bootstrap", 2, 2 * CLOSE
        )
    for n in 100, 100_000:
        x, y = readings(n)
        sx, sy = np.random.default_rng(2).uniform(0.5, 1.5, (2, n))
        yield Case(
            f"`york`, n = {n:,}",
            partial(york, x, y, sx, sy),
            lambda fit: (fit.slope, fit.classical_bse["slope"]),
            (Peer("odrpack", in_python("odrpack", partial(odr_slope, x, y, sx, sy))),),
        )


def least_squares_cases() -> Iterator[Case]:
    for n, holder in (100, np.array), (100, pd.Series), (1_000_000, np.array):
        x, y = map(holder, readings(n))
        yield Case(
            f"`ols`, {holder.__name__}, n = {n:,}",
            partial(with_limits, eiv.ols, x, y),
            lambda fit: (fit.classical_conf_int(), np.repeat(fit.classical_bse, 2)),
            (Peer("statsmodels", in_python("statsmodels", partial(statsmodels_limits, x, y))),),
        )


def cases() -> Iterator[Case]:
    yield from deming_cases()
    yield from laboratory_cases()
    yield from least_squares_cases()
