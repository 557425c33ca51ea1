"""From the columns of X to candidate yes/no tests."""

import datetime
import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from decimal import ROUND_CEILING, ROUND_HALF_EVEN, Context, Decimal
from itertools import groupby
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import xlogy

from ..inputs import (
    PLACEHOLDERS,
    Column,
    ColumnOrder,
    Columns,
    factorize,
    refuse_near_duplicates,
    sort_order,
    spelling,
)
from ..support import listing
from ._bits import chunks, pack_rows
from .features import Feature, Features, Split, as_binary, read_feature, read_table

_NUMBER_TEXT = re.compile(r"[-+]?[$€£]? ?[-+]?[.,]?\d[\d,. ]*(e[-+]?\d+)? ?[%€]?")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE_TEXT = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d){1,2}|(19|20)\d\d-(0[1-9]|1[0-2])"
    rf"|(\d\d?[- ])?{_MONTH}[-. ]+(\d\d?,? )?(\d\d){{1,2}})([ t]\d\d?:.*)?"
)
# With no more distinct numbers than this, a test for each does no harm, even if they are amounts.
_FEW_NUMBERS = 10
# Whole numbers that are all multiples of this much or more are rounded amounts, and not codes.
_ROUND_AMOUNT = 1000
# In a small table, this many codes, such as occupations, may each appear only once or twice.
_MANY_CODES = 300
_SAMPLE_ROWS = 20_000
_TIMES = datetime.date | datetime.time | datetime.timedelta | pd.Period

Thresholds = Callable[[int, np.ndarray], list[float]]
"""Chooses the thresholds for the numeric column at a position, given its values."""


class Questions(NamedTuple):
    """X's columns, the candidate tests, and each row's answers, as `pack_rows` packs them.

    `values` has the columns as they were read, unless all are binary.
    """

    features: Features
    tests: list[Split]
    bits: np.ndarray
    values: dict[int, np.ndarray] | None = None

    @classmethod
    def of(
        cls, features: Features, tests: list[Split], n_rows: int, values: dict[int, np.ndarray]
    ) -> "Questions":
        octets = np.zeros((-(-len(tests) // 64) * 8, n_rows), dtype=np.uint8)
        for column, places in groupby(range(len(tests)), key=lambda i: tests[i].column):
            side_by_side = np.ascontiguousarray(values[column])
            for i in places:
                passes = features.passes(tests[i], side_by_side).view(np.uint8)
                octets[i // 8] |= passes * np.uint8(1 << i % 8)
        bits = np.empty((n_rows, len(octets)), dtype=np.uint8)
        for rows in chunks(n_rows):
            bits[rows] = octets[:, rows].T
        return cls(features, tests, bits.view("<u8"), values)

    def answers(self, tests: Sequence[Split]) -> np.ndarray:
        """Each row's answer to some of the tests."""
        octets = self.bits.view(np.uint8)
        answers = np.empty((len(tests), len(octets)), dtype=bool)
        for row, i in zip(answers, map(self.tests.index, tests), strict=True):
            row[:] = octets[:, i // 8] & (1 << i % 8)
        return answers.T


def column_names(given: Sequence[Any]) -> tuple[list[str], bool]:
    """A name for each column, and whether they are X's own."""
    if not all(isinstance(name, str) and name for name in given):
        return [f"x{i}" for i in range(len(given))], False
    if repeated := [name for name, count in Counter(given).items() if count > 1]:
        raise ValueError(f"X has several columns named {listing(repeated)}. Rename them.")
    return list(given), True


def binary_tests(
    X: Any, ignored: Collection[int], keep: np.ndarray | slice, *, required: bool
) -> Questions | None:
    """Each column as a test of its own, if they all hold only 0 and 1."""
    whole = None if ignored else _binary_block(X)
    if whole is not None:
        names, named = column_names(list(getattr(X, "columns", [None] * whole.shape[1])))
        used, answers = list(range(len(names))), whole
    else:
        table = read_table(X)
        names, named = column_names([column.name for column in table])
        used = [i for i in range(len(table)) if i not in ignored]
        answers = np.empty((len(used), len(table[0].values)), dtype=bool).T
        for place, i in enumerate(used):
            if not required and as_binary(table[i]) is None:
                return None
            answers[:, place] = read_feature(Feature(names[i], "binary"), table[i])
    columns = [Feature(n, "ignored" if i in ignored else "binary") for i, n in enumerate(names)]
    tests = [Split(i, "is true") for i in used]
    features = Features(tuple(columns), named, column_order=ColumnOrder.of(X))
    return Questions(features, tests, pack_rows(answers[keep]))


def _binary_block(X: Any) -> np.ndarray | None:
    """A plain numeric table in one pass, which on small data is most of a fit's time saved."""
    if isinstance(X, pd.DataFrame):
        if not all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in set(X.dtypes)):
            return None
        X = X.to_numpy()
    if type(X) is not np.ndarray or X.ndim != 2 or not X.size or X.dtype.kind not in "biuf":
        return None
    return as_binary(Column(X, None, "X"))


def infer_features(table: Sequence[Column], ignored: Collection[int]) -> Features:
    names, named = column_names([column.name for column in table])
    columns = (
        Feature(name, "ignored") if i in ignored else infer_feature(name, table[i])
        for i, name in enumerate(names)
    )
    return Features(tuple(columns), named, column_order=ColumnOrder.of(Columns(table)))


def infer_feature(name: str, column: Column, *, as_category: bool = False) -> Feature:
    """A column as a number if it holds numbers, and otherwise as a category."""
    column = column._replace(name=name)
    if not as_category and not column.is_categorical and column.values.dtype.kind in "iufcmM":
        return Feature(name, "number")
    values = factorize(column, allow_missing=True)[1]
    if not as_category and not column.is_categorical:
        if all(isinstance(v, Real | Decimal) and not isinstance(v, bool) for v in values):
            return Feature(name, "number")
        _refuse_dates(column, values)
        _refuse_numbers_as_text(column, values)
        _refuse_ids(column, values)
    elif not as_category:
        _refuse_amounts_as_categories(column, values)
    refuse_near_duplicates(column, values)
    return Feature(name, "category", tuple(values[i] for i in sort_order(values)))


def _refuse_dates(column: Column, values: list[Any]) -> None:
    """As categories, dates would fit the past day by day and say nothing of any later day."""
    dates = [v for v in values[:100] if isinstance(v, _TIMES) or _DATE_TEXT.fullmatch(spelling(v))]
    if 2 * len(dates) > len(values[:100]):
        raise ValueError(
            f"{column.title} holds dates or times, such as {dates[0]!r}. Convert them to numbers, "
            "such as an age in days, or make it a pandas Categorical if they are codes."
        )


def _refuse_ids(column: Column, values: list[Any]) -> None:
    rows = len(column.values)
    if len(values) > max(20, 0.9 * rows) or len(values) > max(100, rows / 5):
        raise ValueError(
            f"{column.title} has {len(values):,} distinct values in {rows:,} rows, so it looks "
            "like an id. Drop it, or make it a pandas Categorical if they are categories."
        )


def _refuse_numbers_as_text(column: Column, values: list[Any]) -> None:
    texts = [spelling(value) for value in values]
    others = [v for v, text in zip(values, texts, strict=True) if not _NUMBER_TEXT.fullmatch(text)]
    numbers = len(values) - len(others)
    only_numbers = all(spelling(value) in {*PLACEHOLDERS, "unknown"} for value in others)
    if numbers > (2 if only_numbers else max(_FEW_NUMBERS, len(others))):
        beside = f", beside {listing(others, most=3)}" if others else ""
        raise ValueError(
            f"{column.title} holds numbers as text{beside}. Convert it with pandas.to_numeric if "
            "they are amounts, or make it a pandas Categorical if they are codes."
        )


def _refuse_amounts_as_categories(column: Column, values: list[Any]) -> None:
    """A Categorical of numbers is taken for codes, unless they are plainly amounts.

    A cast to category is the quick way to get a column with a few "Exempt" past a model.
    """
    texts = [spelling(value) for value in values]
    numbers = [text for text in texts if _NUMBER_TEXT.fullmatch(text)]
    words = [v for v, text in zip(values, texts, strict=True) if not _NUMBER_TEXT.fullmatch(text)]
    has_lettered_codes = any(re.search(r"\d", str(word)) for word in words)
    if len(numbers) <= max(_FEW_NUMBERS, len(words)) or has_lettered_codes:
        return
    have_decimals = 2 * sum(bool(re.search("[.%$€£]", text)) for text in numbers) > len(numbers)
    seldom_repeat = len(numbers) > max(_MANY_CODES, len(column.values) / 2)
    are_round = all(map(str.isdecimal, numbers)) and math.gcd(*map(int, numbers)) >= _ROUND_AMOUNT
    if words:
        # US mortgage data puts "Exempt" in its amounts, of which some are small whole numbers.
        are_amounts = have_decimals or seldom_repeat or are_round or "exempt" in texts
    else:
        are_amounts = have_decimals and seldom_repeat
    if are_amounts:
        beside = f" beside {listing(words, most=3)}," if words else ""
        raise ValueError(
            f"{column.title} is categorical, but holds {len(numbers):,} distinct numbers, such as "
            f"{numbers[0]},{beside} which look like amounts. Convert it with "
            'pandas.to_numeric(column.astype(object), errors="coerce"), or put a letter before '
            "each value if they are codes."
        )


def candidate_tests(
    features: Features, values: dict[int, np.ndarray], thresholds: Thresholds
) -> list[Split]:
    """A test for each category or threshold, and one for missing values where there are any."""
    tests = []
    for position, column in values.items():
        feature = features.columns[position]
        if feature.kind == "category":
            tests += [Split(position, "=", category) for category in feature.categories]
        else:
            tests += [Split(position, "<=", limit) for limit in thresholds(position, column)]
        if np.isnan(column).any():
            tests.append(Split(position, "is missing"))
    return tests


def is_whole(values: np.ndarray) -> bool:
    return bool((values == np.floor(values)).all())


def readable_threshold(target: float, below: float, above: float, whole: bool) -> float:
    """A short decimal near `target` that is at least `below` and less than `above`."""
    if whole and below <= np.floor(target) < above:
        return float(np.floor(target))
    for digits in range(4, 17):
        for rounding in (ROUND_HALF_EVEN, ROUND_CEILING):
            short = float(Context(digits, rounding).create_decimal(float(target)))
            if below <= short < above:
                return short
    return float(below)


def even_thresholds(values: np.ndarray, most: int) -> list[float]:
    """At most `most` thresholds that part the rows evenly, without regard to the label."""
    sample = values[:: max(1, len(values) // 50_000)]
    levels, counts = np.unique(sample[np.isfinite(sample)], return_counts=True)
    cuts = np.arange(1, len(levels))
    if len(cuts) > most:
        # A value that most rows share, such as 0, must not use up the thresholds.
        below = np.minimum(counts, (counts.sum() - counts.max()) / most).cumsum()
        cuts = (
            np.unique(below[:-2].searchsorted(below[-1] * np.arange(1, most + 1) / (most + 1))) + 1
        )
    whole, ends = is_whole(levels), (levels[cut - 1 : cut + 1].tolist() for cut in cuts)
    return [readable_threshold(low / 2 + high / 2, low, high, whole) for low, high in ends]


def informative_thresholds(
    values: np.ndarray, label: np.ndarray, weight: np.ndarray, most: int
) -> list[float]:
    """At most `most` thresholds, chosen with the label in view.

    Each one cuts the range where that tells most about the label, as a tree on this column alone
    would. Every third instead halves the heaviest range, because a column can matter only beside
    another, or only for fairness.
    """
    if len(values) > 5 * _SAMPLE_ROWS:
        some = np.random.default_rng(0).integers(len(values), size=_SAMPLE_ROWS)
        # A column with few values is cheap to count in full, and its rare ones may matter.
        if len(pd.unique(values[some])) > _SAMPLE_ROWS / 10:
            values, label, weight = values[some], label[some], weight[some]
    level, levels = pd.factorize(values, sort=True)
    if len(levels) <= most + 1:
        cuts = list(range(1, len(levels)))
    else:
        width = label.max() + 1
        below = np.bincount((level + 1) * width + label, weight, (len(levels) + 1) * width)
        below = below.reshape(-1, width)
        below[0] = 0  # The missing values.
        cuts = _choose_cuts(below.cumsum(axis=0), most)
    whole = is_whole(levels)
    return [threshold_between(levels[cut - 1 :], whole) for cut in cuts]


def threshold_between(values: np.ndarray, whole: bool) -> float:
    """A readable threshold between the first two values."""
    low, high = values[:2].tolist()
    middle = max(low, -1e308) / 2 + min(high, 1e308) / 2 if high < np.inf else low
    return readable_threshold(middle, low, high, whole)


def _choose_cuts(below: np.ndarray, most: int) -> list[int]:
    """`below[k]` is the weight of each class in the first k levels."""

    def total(weights: np.ndarray) -> np.ndarray:
        return np.einsum("...k->...", weights)  # Far quicker than sum, along so short an axis.

    def entropy(weights: np.ndarray) -> np.ndarray:
        size = total(weights)
        return xlogy(size, size) - total(xlogy(weights, weights))

    def offers(start: int, stop: int) -> tuple[tuple[float, int], tuple[float, int]]:
        """The most telling cut of a range and its middle one, each after its merit."""
        left, whole = below[start + 1 : stop] - below[start], below[stop] - below[start]
        told = entropy(whole) - entropy(left) - entropy(np.maximum(whole - left, 0))
        size = total(left)
        lighter = np.minimum(size, whole.sum() - size)
        best, middle = int(told.argmax()), int(lighter.argmax())
        return (told[best], start + 1 + best), (lighter[middle], start + 1 + middle)

    ranges = {(0, len(below) - 1): offers(0, len(below) - 1)}
    cuts: list[int] = []
    while len(cuts) < most:
        nothing_to_tell = max(offer[0][0] for offer in ranges.values()) <= 1e-9 * below[-1].sum()
        kind = int(len(cuts) % 3 == 2 or nothing_to_tell)
        start, stop = max(ranges, key=lambda ends: ranges[ends][kind])
        cuts.append(ranges.pop((start, stop))[kind][1])
        for ends in ((start, cuts[-1]), (cuts[-1], stop)):
            if ends[1] - ends[0] > 1:
                ranges[ends] = offers(*ends)
    return sorted(cuts)
