"""The times of the visits: numbers, dates, or for some structures mere labels."""

from typing import Any, NamedTuple

import numpy as np

from eivlib._input.arrays import as_numbers
from eivlib._input.labels import as_series, encode_labels, refuse_placeholders
from eivlib._support import Floats, Grouping, Integers, pd


class Visits(NamedTuple):
    """A number for each row's time. Dates count days, and labels their place in order.

    ``unit`` follows a gap in a sentence. It is None for labels, between which there is no gap.
    """

    values: Floats
    shown: Any
    unit: str | None

    def label(self, row: int) -> str:
        """Return an input row's time as the user wrote it."""
        value = self.shown.array[row]
        return f"{value:g}" if isinstance(value, float) else str(value).removesuffix(" 00:00:00")

    def numbered(self, order: Integers, most: int) -> tuple[Any, list[str]]:
        """Return the visit of each sorted row, as 0, 1, 2, ..., and the visits' labels."""
        codes, times = pd.factorize(self.values[order], sort=True)
        # Times that differ only by rounding are one visit.
        visit = np.cumsum(np.diff(times, prepend=times[0]) > 1e-9 * np.ptp(times))[codes]
        example_row = np.empty(visit.max() + 1, dtype=np.intp)
        example_row[visit] = order
        if len(example_row) > most:
            raise ValueError(
                f"time has {len(example_row)} distinct values, and this unstructured model allows "
                f"at most {most}. Use the planned visit as time, or corr='ar1', or eiv.lmm."
            )
        return visit, list(map(self.label, example_row.tolist()))


def check_time(time: Any, name: str) -> Visits:
    """Read a column of times."""
    series = as_series(time, name)
    if series.array.isna().any():
        raise ValueError(f"{name} is missing at row {series.isna().argmax()}. Drop that row.")
    if series.dtype == "category" and series.array.categories.dtype.kind in "iufMm":
        series = series.astype(series.cat.categories.dtype)
    kind = pd.api.types.infer_dtype(series)
    if kind == "period":
        return Visits(series.astype("int64").to_numpy(dtype=float), series, " periods")
    if kind.startswith(("date", "timedelta")):
        # By the wall clock, so that a change to summer time does not bend a weekly schedule.
        is_date = kind.startswith("date")
        when = pd.to_datetime(series).dt.tz_localize(None) if is_date else pd.to_timedelta(series)
        return Visits(((when - when.min()) / pd.Timedelta(days=1)).to_numpy(), series, " days")
    if kind not in ("string", "categorical", "mixed", "mixed-integer"):
        return Visits(as_numbers(series, name), series, "")
    if kind != "categorical":
        refuse_placeholders(encode_labels(series, name)[1], name)
    ordered = series if kind == "categorical" else series.astype(str).astype("category")
    return Visits(ordered.array.codes.astype(float), series, None)


def refuse_repeated_visits(visits: Visits, grouping: Grouping) -> None:
    """Refuse two rows with one cluster and one time: often two people who share an id."""
    clusters = grouping.clusters
    repeats = np.flatnonzero((np.diff(visits.values[grouping.order]) == 0) & ~clusters.is_start[1:])
    if repeats.size:
        cluster = int(np.searchsorted(clusters.starts, repeats[0], side="right")) - 1
        raise ValueError(
            f"Cluster {grouping.label_of(cluster)!r} has more than one row at time "
            f"{visits.label(grouping.order[repeats[0]])} ({repeats.size} such rows in all). If ids "
            "start again in each centre, join centre and id into one label. If several people "
            "share a cluster and a period, use gee and leave time= out. "
            "Remove a row only if it was entered twice."
        )
