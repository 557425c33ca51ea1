"""What each column of a table says about the groups, however a user's model may read it."""

from collections.abc import Collection, Iterator, Sequence
from itertools import islice

import numpy as np
import pandas as pd

from ..columns import Feature, Features, candidate_tests, even_thresholds
from ..inputs import Column, factorize, to_floats
from ..problem import Rows
from ._tests import MAX_PROXY_STRENGTH, Proxy, passing_weight, proxy_frame, strongest_answers

# A numeric column is cut finely enough to set apart a small group at either end, such as the
# oldest 1%, but not into slices so thin that one would look like a proxy by chance.
_ROWS_IN_A_SLICE = 250
_FEWEST_THRESHOLDS = 16
_MOST_THRESHOLDS = 200

# Many amounts have a telling far end. One counts as a close proxy if it gives away half of a group.
_LEAST_REACH_OF_AN_AMOUNT = 0.5
_MOST_CODES = 20


def holds_close_proxy(column: Column, rows: Rows) -> bool:
    is_amount = column.values.dtype.kind in "iufM" and len(pd.unique(column.values)) > _MOST_CODES
    best = column_proxies([column], (), rows, _LEAST_REACH_OF_AN_AMOUNT if is_amount else 0)
    return bool((best["strength"] > MAX_PROXY_STRENGTH).any())


def column_proxies(
    table: Sequence[Column], ignored: Collection[int], rows: Rows, least_reach: float = 0
) -> pd.DataFrame:
    """The strongest proxy among each column's tests, strongest first.

    A user's model may read what a tree would refuse, so no column is refused here.
    """
    strongest = []
    for i, column in enumerate(table):
        if i in ignored:
            continue
        proxies: list[Proxy] = []
        for feature, reading in _readings(column, column.name or f"x{i}"):
            values = {0: reading}
            features = Features((feature,), named=True).noting_missing(values)
            tests = candidate_tests(features, values, _fine_thresholds)
            passing = passing_weight(features, tests, values, rows)
            ranked = strongest_answers(features, tests, passing, rows, least_reach)
            proxies += [proxy for _, proxy in islice(ranked, 1)]
        if proxies:
            strongest.append(max(proxies, key=lambda proxy: proxy.strength))
    return proxy_frame(strongest).sort_values("strength", ascending=False, ignore_index=True)


def _fine_thresholds(position: int, values: np.ndarray) -> list[float]:
    most = np.clip(len(values) // _ROWS_IN_A_SLICE, _FEWEST_THRESHOLDS, _MOST_THRESHOLDS)
    return even_thresholds(values, int(most))


def _readings(column: Column, name: str) -> Iterator[tuple[Feature, np.ndarray]]:
    """Each way that a model could read the column. Numbers as text may be amounts or codes."""
    kind = column.values.dtype.kind
    if kind in "iuf":
        yield Feature(name, "number"), to_floats(column)
        return
    if kind == "M":
        dates = pd.DatetimeIndex(column.values)
        years = dates.year + (dates.day_of_year - 1) / 366
        yield Feature(f"year({name})", "number"), years.to_numpy(dtype=float)
        return
    try:
        codes, values = factorize(column, allow_missing=True)
    except TypeError:  # Cells such as lists, to which no test can be put.
        return
    yield Feature(name, "category", tuple(values)), np.where(codes < 0, np.nan, codes)
    numbers = pd.to_numeric(pd.Series(map(str, values), dtype=object), errors="coerce")
    if numbers.count() > len(values) / 2:
        # A missing value has the code -1, and so takes the last entry. A word, such as "Exempt",
        # is not missing, and fails every threshold.
        yield Feature(name, "number"), np.append(numbers.fillna(np.inf), np.nan)[codes]
