"""Each row's period, and the order of the periods."""

import datetime
import re
from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..inputs import factorize, read_column, refuse_near_duplicates, sort_order
from ..support import ArrayLike, Label, listing

MOST_PERIODS = 1000

_DIGITS_OF_A_YEAR = 4

_ORDERED = (
    'Give periods= as dates, numbers, text that starts with the year such as "2024-03", or an '
    "ordered Categorical of all the periods."
)


class Periods(NamedTuple):
    """The periods from first to last, and each row's position among them.

    Without any `labels`, all the rows are one batch. `declared` has an ordered Categorical's
    categories, or an Enum's.
    """

    labels: tuple[Label, ...]
    of_row: np.ndarray
    declared: tuple[Label, ...] = ()

    @property
    def n_batches(self) -> int:
        return max(1, len(self.labels))


def read_periods(periods: ArrayLike | Label | None, n_rows: int) -> Periods:
    """From a column, or from the one period that all the rows are of."""
    if not pd.api.types.is_list_like(periods):
        labels = () if periods is None else read_periods([periods], 1).labels
        return Periods(labels, np.zeros(n_rows, dtype=np.int16))
    column = read_column(periods, "periods")
    if len(column.values) != n_rows:
        raise ValueError(f"periods has {len(column.values):,} entries for {n_rows:,} rows.")
    codes, values = factorize(column)
    if len(values) > MOST_PERIODS:
        raise ValueError(
            f"periods has {len(values):,} distinct values, and the most is {MOST_PERIODS:,}. Make "
            'them coarser, as dates.dt.to_period("M") does.'
        )
    refuse_near_duplicates(column, values)
    declared: tuple[Label, ...] = ()
    keys: list[Any] | None
    if isinstance(column.values, pd.Categorical) and column.values.ordered:
        declared = tuple(column.values.categories)
        keys = column.values.categories.get_indexer(values).tolist()
    elif (keys := time_keys(values)) is None or _may_wrap_around(values, keys):
        raise ValueError(f"The order of the periods {listing(values, 5)} is not clear. {_ORDERED}")
    order = sort_order(keys)
    labels = tuple(values[i] for i in order)
    return Periods(labels, np.argsort(order).astype(np.int16)[codes], declared)


def _may_wrap_around(periods: Sequence[Label], keys: list[tuple[float, ...]]) -> bool:
    """Whether text starts at 0 or 1 and has a gap, as "M12" and "M1" do, or "FY99" and "FY00"."""
    if not all(isinstance(period, str) for period in periods) or set(map(len, keys)) != {1}:
        return False
    (first,), (last,) = min(keys), max(keys)
    return first <= 1 and last - first >= len(keys)


def time_keys(periods: Sequence[Label]) -> list[tuple[float, ...]] | None:
    """What sorts the periods by time, or None if that is not clear, as for "03/04/24"."""
    if all(isinstance(period, Real) for period in periods):
        return [(number,) for number in np.array(periods, dtype=float).tolist()]
    if all(isinstance(period, datetime.date) for period in periods):
        return [(pd.Timestamp(period).value,) for period in periods]
    pieces = [re.split(r"(\d+)", period_name(period)) for period in periods]
    if len({tuple(each[::2]) for each in pieces}) > 1:
        return None
    digits = [each[1::2] for each in pieces]
    n_varying = sum(len(set(place)) > 1 for place in zip(*digits, strict=True))
    if n_varying > 1 and any(len(each[0]) != _DIGITS_OF_A_YEAR for each in digits):
        return None
    if not all(map(_sorts_by_time, zip(*digits, strict=True))):
        return None
    return [tuple(map(int, each)) for each in digits]


def _sorts_by_time(numbers: Sequence[str]) -> bool:
    """A year and a month that are run together do so only as "202412", not "122024" or "20251"."""
    lengths = set(map(len, numbers))
    if max(lengths) <= _DIGITS_OF_A_YEAR or len(set(numbers)) == 1:
        return True
    return len(lengths) == 1 and all(number.startswith(("19", "20")) for number in numbers)


def period_name(period: Label) -> str:
    return re.sub(r" 00:00:00([+-]\d\d:\d\d)?$", "", str(period))


def check_follows(
    earlier: Sequence[Label], later: Sequence[Label], declared: Sequence[Label]
) -> None:
    """Rows that counted twice, or out of order, would void the risk of a false alarm."""
    if not earlier or not later:
        raise ValueError("Only reports that were made with periods= can be joined.")
    seen = set(map(period_name, earlier))
    if repeated := [name for name in map(period_name, later) if name in seen]:
        raise ValueError(
            f"The report has the period {listing(repeated)} already. To add rows or outcomes to a "
            "period, monitor all of its rows again, and extend the report from before it."
        )
    ends = [earlier[-1], later[0]]
    last, first = map(period_name, ends)
    keys: list[Any] | None = time_keys(ends)
    if earlier[-1] in declared:
        keys = [declared.index(each) for each in ends]
    if keys is None and re.search(r"\d", last + first):
        raise ValueError(
            f"The period {first!r} is not written like the report's last one, {last!r}. {_ORDERED}"
        )
    if keys and keys[1] <= keys[0]:
        raise ValueError(
            f"The period {first} is not after the report's last one, {last}. {_ORDERED}"
        )
    if len(earlier) + len(later) > MOST_PERIODS:
        raise ValueError(f"A report has at most {MOST_PERIODS:,} periods. Start a new one.")
