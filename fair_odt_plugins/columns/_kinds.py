"""Whether each column of X holds numbers or categories, and refusals of those that mislead."""

import datetime
import re
from collections import Counter
from collections.abc import Collection, Sequence
from decimal import Decimal
from numbers import Real

import pandas as pd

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
from ..support import Label, listing
from ._features import Feature, Features

_NUMBER_TEXT = re.compile(r"[-+]?[$€£]? ?[-+]?[.,]?\d[\d,. ]*(e[-+]?\d+)? ?[%€]?")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE_TEXT = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d){1,2}|(19|20)\d\d-(0[1-9]|1[0-2])"
    rf"|(\d\d?[- ])?{_MONTH}[-. ]+(\d\d?,? )?(\d\d){{1,2}})([ t]\d\d?:.*)?"
)
_TIMES = datetime.date | datetime.time | datetime.timedelta | pd.Period

# The United States have about 42,000 postcodes, and a credit bureau's file about 2,000 columns.
_MOST_CATEGORIES = 50_000
_MOST_COLUMNS = 5_000

# The first distinct values are enough to show that a column holds dates.
_VALUES_TO_JUDGE_DATES = 100
# A column is an id if it has over so many distinct values, and they are over this share of the
# rows. Either few of the values repeat at all, or there are very many and each is rare.
_ID_LIMITS = ((20, 0.9), (100, 0.2))
# Text that holds two numbers and nothing else is a flag.
_NUMBERS_IN_A_FLAG = 2
# With no more distinct numbers than this, a test for each does no harm, even if they are amounts.
_FEW_NUMBERS = 10


def column_names(given: Sequence[Label]) -> tuple[list[str], bool]:
    """A name for each column, and whether they are X's own."""
    names = [name for name in given if isinstance(name, str) and name]
    if len(names) < len(given):
        return [f"x{i}" for i in range(len(given))], False
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"X has several columns named {listing(repeated)}. Rename them.")
    return names, True


def infer_features(table: Sequence[Column], ignored: Collection[int]) -> Features:
    """The name and kind of each column of a table."""
    if len(table) - len(ignored) > _MOST_COLUMNS:
        raise ValueError(
            f"X has {len(table) - len(ignored):,} columns for the rule, and the most is "
            f"{_MOST_COLUMNS:,}. Drop some, or name fewer in the estimator's list of columns."
        )
    names, named = column_names([column.name for column in table])
    columns = (
        Feature(name, "ignored") if i in ignored else infer_feature(name, table[i])
        for i, name in enumerate(names)
    )
    return Features(tuple(columns), named, column_order=ColumnOrder.of(Columns(table)))


def infer_feature(name: str, column: Column) -> Feature:
    """A column as a number if it holds numbers, and otherwise as a category."""
    column = column._replace(name=name)
    if column.is_categorical:
        return category_feature(name, column)
    if column.values.dtype.kind in "iufcmM":
        return Feature(name, "number")
    _, values = factorize(column, allow_missing=True)
    if all(isinstance(v, Real | Decimal) and not isinstance(v, bool) for v in values):
        return Feature(name, "number")
    _refuse_dates(column, values)
    _refuse_numbers_as_text(column, values)
    _refuse_ids(column, values)
    return _category(name, column, values)


def category_feature(name: str, column: Column) -> Feature:
    """A column that the user has called categorical, whatever it holds."""
    column = column._replace(name=name)
    _, values = factorize(column, allow_missing=True)
    return _category(name, column, values)


def _category(name: str, column: Column, values: list[Label]) -> Feature:
    if len(values) > _MOST_CATEGORIES:
        raise ValueError(
            f"{column.title} has {len(values):,} categories, and the most is {_MOST_CATEGORIES:,}. "
            "Merge the rare ones, or drop the column."
        )
    refuse_near_duplicates(column, values)
    return Feature(name, "category", tuple(values[i] for i in sort_order(values)))


def _refuse_dates(column: Column, values: list[Label]) -> None:
    """As categories, dates would fit the past day by day and say nothing of any later day."""
    first = values[:_VALUES_TO_JUDGE_DATES]
    dates = [v for v in first if isinstance(v, _TIMES) or _DATE_TEXT.fullmatch(spelling(v))]
    if len(dates) > len(first) / 2:
        raise ValueError(
            f"{column.title} holds dates or times, such as {dates[0]!r}. Convert them to numbers, "
            "such as an age in days, or make it a pandas Categorical if they are codes."
        )


def _refuse_ids(column: Column, values: list[Label]) -> None:
    n_rows = len(column.values)
    if any(len(values) > max(count, share * n_rows) for count, share in _ID_LIMITS):
        raise ValueError(
            f"{column.title} has {len(values):,} distinct values in {n_rows:,} rows, so it looks "
            "like an id. Drop it, or make it a pandas Categorical if they are categories."
        )


def _refuse_numbers_as_text(column: Column, values: list[Label]) -> None:
    words = [value for value in values if not _NUMBER_TEXT.fullmatch(spelling(value))]
    words_mean_missing = all(spelling(word) in {*PLACEHOLDERS, "unknown"} for word in words)
    most_numbers = _NUMBERS_IN_A_FLAG if words_mean_missing else max(_FEW_NUMBERS, len(words))
    if len(values) - len(words) > most_numbers:
        beside = f", beside {listing(words, most=3)}" if words else ""
        raise ValueError(
            f"{column.title} holds numbers as text{beside}. Convert it with pandas.to_numeric if "
            "they are amounts, or make it a pandas Categorical if they are codes."
        )
