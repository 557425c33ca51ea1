"""Groups and strata: the combinations of values that some columns take."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral, Real
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from ..support import ArrayLike, ColumnKey, ColumnKeys, Label, MatrixLike, listing
from ._column_order import ColumnOrder
from ._column_values import (
    factorize,
    refuse_near_duplicates,
    sort_order,
)
from ._columns import Column, Columns, read_columns, select_columns
from ._group_shares import GroupShares
from ._parameters import as_list
from ._unknown import doubtful_words, refuse_doubtful

_IF_UNKNOWN = (
    "Where missing_groups is offered, missing_groups={} leaves those rows out of the constraints, "
    "and missing_groups=[] keeps them as a group."
)

# Every category has its own rates and thresholds. More than these are ids or amounts.
MAX_CATEGORIES = 10_000

# A column looks continuous if it has more distinct values than one of these. The limit is lower
# if some values are fractional, or if most rows have a value of their own ("unique").
_MAX_UNIQUE_VALUES = 50
_MAX_FRACTIONAL_VALUES = 20
_MAX_UNIQUE_FRACTIONAL_VALUES = 4

Combination: TypeAlias = tuple[Label, ...]
"""One value for each column, with None for a missing one."""


@dataclass(frozen=True)
class Categories:
    """The groups, or the strata, seen in fitting. Each is a tuple with one value a column."""

    argument: str
    columns: tuple[str | None, ...]
    values: tuple[Combination, ...]
    column_order: ColumnOrder = field(default_factory=ColumnOrder, compare=False)

    @classmethod
    def learn(
        cls,
        data: ArrayLike,
        argument: str,
        allow_missing: bool = False,
        n_rows: float | None = None,
    ) -> tuple["Categories", np.ndarray]:
        """The sorted categories and each row's position among them.

        With `allow_missing`, a missing value is None. The row keeps its other columns' values.
        `n_rows` is for data in which an entry stands for many.
        """
        columns = _read(data, argument)
        coded = [factorize(column, allow_missing=allow_missing) for column in columns]
        for column, (codes, values) in zip(columns, coded, strict=True):
            _refuse_continuous(column, values, round(n_rows or len(codes)))
            refuse_near_duplicates(column, values)
            of_rows = codes if n_rows in (None, len(codes)) else None
            if argument == "control_features":
                refuse_doubtful(column, of_rows, values, "Fill in or drop those rows.")
            elif not allow_missing:
                # A list that lacked another column's word would leave that one a group.
                words = doubtful_words(dict.fromkeys(word for _, each in coded for word in each))
                refuse_doubtful(column, of_rows, values, _IF_UNKNOWN.format(words))
        codes, combinations = _combine(coded)
        if len(combinations) > MAX_CATEGORIES:
            raise ValueError(
                f"{argument} has {len(combinations):,} combinations of values; the most is "
                f"{MAX_CATEGORIES:,}. Use fewer columns, or merge categories."
            )
        order = sort_order(combinations)
        names = tuple(column.name for column in columns)
        in_order = tuple(combinations[position] for position in order)
        learned = cls(argument, names, in_order, ColumnOrder.of(Columns(columns)))
        return learned, np.argsort(order).astype(np.int32)[codes]

    def holding(self, values: Iterable[Combination]) -> "Categories":
        """The same columns, with the distinct ones of these values as the categories."""
        distinct = list(dict.fromkeys(values))
        return replace(self, values=tuple(distinct[place] for place in sort_order(distinct)))

    def encode(self, data: ArrayLike) -> np.ndarray:
        """Each row's position among the known categories. An unknown one is an error."""
        columns = self._in_fitted_order(_read(data, self.argument))
        codes, combinations = _factorize_jointly(columns, allow_missing=self.has_missing)
        return np.array(self.positions(combinations), dtype=np.intp)[codes]

    def with_missing(self, data: ArrayLike) -> "Categories":
        """These categories, and those of `data` that lack a value and have no unknown one."""
        columns = self._in_fitted_order(_read(data, self.argument))
        _, combinations = _factorize_jointly(columns, allow_missing=True)
        known_by_column = self._known_by_column

        def is_known(combination: Combination) -> bool:
            pairs = zip(combination, known_by_column, strict=True)
            return all(value in known for value, known in pairs)

        partial = [each for each in combinations if None in each and is_known(each)]
        return self.holding([*self.values, *partial])

    @cached_property
    def _known_by_column(self) -> list[set[Label]]:
        return [{None, *column} for column in zip(*self.values, strict=True)]

    @cached_property
    def has_missing(self) -> bool:
        return any(None in combination for combination in self.values)

    def positions(self, combinations: Sequence[Combination]) -> list[int]:
        """The position of each combination. An unknown one is an error."""
        unknown = [each for each in combinations if each not in self._position]
        if unknown:
            raise ValueError(
                f"{self.argument} holds {listing(map(_plain, unknown))}, not seen in fit. "
                f"The known values are {listing(self.labels, most=30)}."
            )
        return [self._position[combination] for combination in combinations]

    @cached_property
    def _position(self) -> dict[Combination, int]:
        return {value: position for position, value in enumerate(self.values)}

    def _in_fitted_order(self, columns: list[Column]) -> list[Column]:
        if len(columns) != len(self.columns):
            raise ValueError(
                f"{self.argument} has {len(columns)} columns, but had {len(self.columns)} in fit."
            )
        self.column_order.check(Columns(columns), self.argument)
        names = [column.name for column in columns]
        if tuple(names) == self.columns or None in names or None in self.columns:
            return columns
        if set(names) != set(self.columns):
            raise ValueError(
                f"{self.argument} is named {listing(names)}, but it was {listing(self.columns)} "
                "in fit. Pass the same columns, or an array if only the names changed."
            )
        return [columns[names.index(name)] for name in self.columns]

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def labels(self) -> list[Label]:
        """The categories as users write them: a value, or a tuple for several columns."""
        return [_plain(value) for value in self.values]

    def describe(
        self, position: int, column: int | None = None, show: Callable[[Label], str] = repr
    ) -> str:
        """A group, or its value in one column, with the name of the column.

        Only the text of a lone column without a name stands for itself.
        """
        values = self.values[position]
        if self.columns == (None,) and isinstance(values[0], str):
            return show(values[0])
        names = self.names("group")
        words = [f"{name} = {show(value)}" for name, value in zip(names, values, strict=True)]
        return " and ".join(words) if column is None else words[column]

    def names(self, default: str) -> list[str]:
        """A name for each column."""
        if len(self.columns) == 1:
            return [self.columns[0] or default]
        return [name or f"{default}_{i}" for i, name in enumerate(self.columns)]


def _plain(combination: Combination) -> Label:
    return combination[0] if len(combination) == 1 else combination


def _read(data: ArrayLike | None, argument: str) -> list[Column]:
    if data is None:
        raise ValueError(f"{argument} is required here, and none was given.")
    if isinstance(data, GroupShares):
        raise ValueError(
            "This needs each person's own group, and not GroupShares. Those work in the methods "
            "that decide without the group, and in compare, metric_frame and monitor."
        )
    columns = read_columns(data, argument)
    if not columns:
        raise ValueError(f"{argument} has no columns.")
    return columns


def _factorize_jointly(
    columns: list[Column], *, allow_missing: bool
) -> tuple[np.ndarray, list[Combination]]:
    return _combine([factorize(column, allow_missing=allow_missing) for column in columns])


def _combine(coded: list[tuple[np.ndarray, list[Label]]]) -> tuple[np.ndarray, list[Combination]]:
    """From each column's codes and values, a code for each row and each code's combination."""
    codes, values = _missing_as_none(*coded[0])
    combinations: list[Combination] = [(value,) for value in values]
    for column in coded[1:]:
        column_codes, values = _missing_as_none(*column)
        codes, pairs = pd.factorize(codes * len(values) + column_codes)
        extended = []
        for pair in pairs:
            combination_code, value_code = divmod(pair, len(values))
            extended.append((*combinations[combination_code], values[value_code]))
        combinations = extended
    return codes, combinations


def _missing_as_none(codes: np.ndarray, values: list[Label]) -> tuple[np.ndarray, list[Label]]:
    """The same coding, with None as one more value in place of the code -1."""
    is_missing = codes < 0
    if not is_missing.any():
        return codes, values
    return np.where(is_missing, len(values), codes), [*values, None]


def _most_values(column: Column, values: list[Label], rows: int) -> int:
    """How many distinct values such a column may have before it looks continuous."""
    if column.is_categorical:
        return MAX_CATEGORIES
    mostly_unique = 2 * len(values) > rows
    if any(isinstance(value, Real) and not float(value).is_integer() for value in values):
        return _MAX_UNIQUE_FRACTIONAL_VALUES if mostly_unique else _MAX_FRACTIONAL_VALUES
    return _MAX_UNIQUE_VALUES if mostly_unique else MAX_CATEGORIES


def _refuse_continuous(column: Column, values: list[Label], rows: int) -> None:
    count = len(values)
    if count > MAX_CATEGORIES or count > _most_values(column, values, rows):
        raise ValueError(
            f"{column.title} has {count:,} distinct values in {rows:,} rows, so it looks "
            "continuous. Bin an amount into groups, with pandas.cut. If these are probabilities of "
            "being in a group, do not bin them: pass a GroupShares, with a column for each group. "
            "If each value is a group, pass a pandas Categorical."
        )


def groups_from(
    X: MatrixLike,
    sensitive_features: ArrayLike | None,
    sensitive_columns: ColumnKeys | None,
    required: bool = True,
) -> ArrayLike | None:
    """The groups of an estimator's call: given outright, or read from columns of X.

    A name may also be a level of a pandas index, where AIF360 keeps its groups.
    """
    if sensitive_columns is None:
        if sensitive_features is None and required:
            raise ValueError(
                "The groups are missing. Pass them by keyword, as sensitive_features=, or set "
                "sensitive_columns= to read them from X. In a search or cross-validation, "
                "score with make_group_scorer, because other scorers do not pass groups on."
            )
        return sensitive_features
    groups = _read_named(X, as_list(sensitive_columns))
    if sensitive_features is not None and not _same_values(groups, sensitive_features):
        raise ValueError(
            "sensitive_features differs from the columns of X that sensitive_columns names. "
            "Give the groups one way."
        )
    return groups


def _read_named(X: MatrixLike, keys: list[ColumnKey]) -> Columns:
    if isinstance(X, pd.DataFrame | pd.Series):
        columns = getattr(X, "columns", ())
        if all(key in X.index.names and key not in columns for key in keys):
            return Columns(read_columns(X.index.to_frame()[keys], "sensitive_columns"))
    if sparse.issparse(X) and all(isinstance(key, Integral) for key in keys):
        return Columns(read_columns(sparse.csc_array(X)[:, keys], "sensitive_columns"))
    table = read_columns(X, "X")
    return Columns(table[i] for i in select_columns(table, keys, "sensitive_columns"))


def _same_values(columns: Columns, other: ArrayLike) -> bool:
    others = read_columns(other, "sensitive_features")
    if len(others) != len(columns):
        return False
    codes, values = _factorize_jointly(columns, allow_missing=True)
    other_codes, other_values = _factorize_jointly(others, allow_missing=True)
    return values == other_values and np.array_equal(codes, other_codes)
