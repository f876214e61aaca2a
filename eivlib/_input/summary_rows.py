"""Rows that a spreadsheet computed from the others, such as Total, Mean and SD.

Neither a label nor a coincidence proves one: SD is also stable disease, and a count can equal the
sum of those before it. So a label must fill its cell, and the row's numbers must agree with it.
With no label, the arithmetic must hold closely in two columns or more.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from eivlib._support import Floats

# By its labels, the values that a summary could hold.
_STATISTICS: dict[str, Callable[[Floats], Any]] = {
    "total|totals|subtotal|grand total|sum|summe|gesamt|합계|총계|소계|총합|계|合計|合计": np.sum,
    "mean|means|average|avg|mittelwert|moyenne|평균|평균값|平均": np.mean,
    "median|중앙값|중위수": np.median,
    "sd|std|stdev|stddev|std dev|standard deviation|표준편차": lambda v: [v.std(), v.std(ddof=1)],
    "variance|var|분산": lambda v: [v.var(), v.var(ddof=1)],
    "se|sem|표준오차": lambda v: v.std(ddof=1) / np.sqrt(len(v)),
    "cv|cv%|%cv|변동계수": lambda v: np.array([1, 100]) * v.std(ddof=1) / (v.mean() or np.nan),
    "min|minimum|최소|최솟값|최소값": np.min,
    "max|maximum|최대|최댓값|최대값": np.max,
    "n|count|개수": len,
}
_BY_LABEL = {label: f for labels, f in _STATISTICS.items() for label in labels.split("|")}
# A whole cell, such as "Average (n = 30):", in lower case and without its stops.
_LABEL = re.compile(rf"\s*({'|'.join(_BY_LABEL)})\s*(\(.*\))?[\s:]*")
# These also name people, places and answers, so they must hold in two columns.
_AMBIGUOUS = {"sd", "std", "var", "se", "sem", "cv", "min", "max", "n", "count"}
# A column with more different values than this is unlikely to match a statistic by chance.
FEW_VALUES = 5
# A total is this many times the largest item. The last of a series of doubling dilutions is
# nearly the sum of the rest, but only twice the largest.
STANDS_OUT = 3
# An unlabelled Mean and SD are looked for among this many last rows.
FOOTER_ROWS = 8
# Labels are looked for in this many rows at each end. Totals are at an end, and subtotals recur.
END_ROWS = 5000


def refuse_summary_rows(data: Any, numbers: Mapping[Any, Any]) -> None:
    """Refuse a table that has rows computed from its other rows.

    ``numbers`` holds the numeric columns that the analysis uses. Labels are sought in every text
    column of ``data``, and in its index. ``data`` may be a lone Series, which has only an index.
    """
    columns = [np.asarray(values, dtype=float) for values in numbers.values()]
    texts = _text_columns(data)
    rows = sorted({row for text in texts for row in _labelled(text, columns)})
    if not rows:
        rows = _unlabelled(columns)
        # A numbered label, such as S31, says that the row is an item like the others.
        if not rows or any(re.search(r"\d", str(text[rows[0]])) for text in texts):
            return
    names = data.index[rows].tolist() if hasattr(data, "index") else rows
    name, value = next(iter(numbers)), columns[0][rows[0]]
    raise ValueError(
        f"Row {names[0]!r}, where column {name!r} is {value:g}, looks like a total or another "
        f"summary of the others. Remove all such rows, and any subtotals. Found: {names[:20]}."
    )


def _text_columns(data: Any) -> list[Any]:
    if not hasattr(data, "index"):  # polars
        kinds = ("String", "Categorical", "Enum")
        return [c.to_numpy() for c in data.get_columns() if str(c.dtype).startswith(kinds)]
    levels = [data.index.get_level_values(i) for i in range(data.index.nlevels)]
    texts = [level.array for level in levels if level.dtype.kind == "O"]
    if data.ndim == 2:
        texts += [values.array for _, values in data.items() if values.dtype.kind == "O"]
    return texts


def _labelled(text: Any, columns: list[Floats]) -> list[int]:
    """Return the rows whose label names a statistic, if every row with that label holds it."""
    ends = np.concatenate([text[:END_ROWS], text[END_ROWS:][-END_ROWS:]], dtype=object)
    cells = set(map(str, ends))
    words = {cell: m[1] for cell in cells if (m := _LABEL.fullmatch(cell.replace(".", "").lower()))}
    if not words:
        return []
    labels = np.array(list(map(str, text)), dtype=object)
    is_item = ~np.isin(labels, list(words))
    run = np.cumsum(np.diff(is_item.astype(int), prepend=0) == 1)

    def is_summary(row: int) -> bool:
        blocks = is_item, is_item & (run == run[row])  # all the items, or those just above
        return any(_holds(words[labels[row]], row, block, columns) for block in blocks)

    alike = (np.flatnonzero(labels == label).tolist() for label in words)
    return [row for rows in alike if all(map(is_summary, rows)) for row in rows]


def _holds(word: str, row: int, block: Any, columns: list[Floats]) -> bool:
    """Say whether a row holds the statistic that ``word`` names, of the rows in ``block``."""
    cells = [(c[row], c[block & ~np.isnan(c)]) for c in columns if not np.isnan(c[row])]
    if len(cells) < (2 if word in _AMBIGUOUS else 1) or any(len(v) < 2 for _, v in cells):
        return False
    if (statistic := _BY_LABEL[word]) is np.sum:
        # A total is out of date once rows are filtered, and some columns have no sensible total.
        fits = [(x and _rounds_to(v.sum(), x)) or abs(x) > 5 * abs(v).max() > 0 for x, v in cells]
        return 2 * sum(fits) > len(cells)
    agrees = all(_rounds_to(statistic(v), x) for x, v in cells)
    return agrees and any(len(np.unique(v)) > FEW_VALUES for _, v in cells)


def _unlabelled(columns: list[Floats]) -> list[int]:
    """Return a row that is a total in every column, or a mean with the SD after it."""
    if len(columns) < 2 or (n := len(columns[0])) <= FEW_VALUES:
        return []
    row = int(np.fmax(np.abs(columns[0]), 0).argmax())
    filled = [np.where(np.isnan(c), 0, c) for c in columns if not np.isnan(c[row])]
    for block in np.s_[:row], np.s_[row + 1 :]:
        cells = [(c[row], c[block]) for c in filled]
        is_sum = len(cells) > 1 and all(_rounds_to(v.sum(), x) for x, v in cells)
        if is_sum and any(abs(x) > STANDS_OUT * abs(v).max(initial=0) > 0 for x, v in cells):
            return [row]
    footer = range(max(n - FOOTER_ROWS, FEW_VALUES), n - 1) if n < END_ROWS else []
    return [i + k for i in footer if all(_is_mean_and_sd(c, i) for c in columns) for k in (0, 1)]


def _is_mean_and_sd(column: Floats, row: int) -> bool:
    above, mean, sd = column[:row][~np.isnan(column[:row])], column[row], column[row + 1]
    is_mean = len(above) > FEW_VALUES and abs(above.sum() / len(above) - mean) < 0.01 * abs(mean)
    return is_mean and abs(above.std(ddof=1) - sd) < 0.02 * sd and _rounds_to(above.mean(), mean)


def _rounds_to(exact: Any, shown: float) -> bool:
    """Say whether any exact value could be written as ``shown``, given its decimal places."""
    places = len(np.format_float_positional(shown).partition(".")[2])
    return bool(np.any(np.abs(exact - shown) <= 0.5 * 10.0**-places + 2e-3 * abs(shown)))
