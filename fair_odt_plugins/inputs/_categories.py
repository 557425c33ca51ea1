"""Groups and strata: the combinations of values that some columns take."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..support import listing
from ._column_order import ColumnOrder
from ._column_values import factorize, refuse_near_duplicates, refuse_placeholders, sort_order
from ._columns import Column, Columns, read_columns, select_columns
from ._group_shares import GroupShares
from ._parameters import as_list

MAX_CATEGORIES = 10_000


@dataclass(frozen=True)
class Categories:
    """The groups, or the strata, seen in fitting. Each is a tuple with one value a column."""

    argument: str
    columns: tuple[str | None, ...]
    values: tuple[tuple[Any, ...], ...]
    column_order: ColumnOrder = field(default_factory=ColumnOrder, compare=False)

    @classmethod
    def learn(
        cls,
        data: Any,
        argument: str,
        allow_missing: bool = False,
    ) -> tuple["Categories", np.ndarray]:
        """The sorted categories and each row's position among them.

        With `allow_missing`, a missing value is None. The row keeps its other columns' values.
        """
        columns = _read(data, argument)
        coded = [factorize(column, allow_missing=allow_missing) for column in columns]
        for column, (codes, values) in zip(columns, coded, strict=True):
            _refuse_continuous(column, values, len(codes))
            refuse_near_duplicates(column, values)
            refuse_placeholders(column, codes, values)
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

    def encode(self, data: Any) -> np.ndarray:
        """Each row's position among the known categories. An unknown one is an error."""
        columns = self._in_fitted_order(_read(data, self.argument))
        coded = [factorize(column, allow_missing=self.has_missing) for column in columns]
        codes, combinations = _combine(coded)
        return np.array(self.positions(combinations), dtype=np.intp)[codes]

    def with_missing(self, data: Any) -> "Categories":
        """These categories, and those of `data` that lack a value and have no unknown one."""
        columns = self._in_fitted_order(_read(data, self.argument))
        _, combinations = _combine([factorize(column, allow_missing=True) for column in columns])
        known = [{None, *column} for column in zip(*self.values, strict=True)]
        partial = [
            combination
            for combination in combinations
            if None in combination and all(map(set.__contains__, known, combination))
        ]
        values = list(dict.fromkeys([*self.values, *partial]))
        return replace(self, values=tuple(values[i] for i in sort_order(values)))

    @cached_property
    def has_missing(self) -> bool:
        return any(None in combination for combination in self.values)

    def positions(self, combinations: Sequence[tuple[Any, ...]]) -> list[int]:
        """The position of each combination. An unknown one is an error."""
        if unknown := [c for c in combinations if c not in self._position]:
            raise ValueError(
                f"{self.argument} holds {listing(map(_plain, unknown))}, not seen in fit. "
                f"The known values are {listing(self.labels, most=30)}."
            )
        return [self._position[combination] for combination in combinations]

    @cached_property
    def _position(self) -> dict[tuple[Any, ...], int]:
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
    def labels(self) -> list[Any]:
        """The categories as users write them: a value, or a tuple for several columns."""
        return [_plain(value) for value in self.values]

    def names(self, default: str) -> list[str]:
        """A name for each column."""
        if len(self.columns) == 1:
            return [self.columns[0] or default]
        return [name or f"{default}_{i}" for i, name in enumerate(self.columns)]


def _plain(combination: tuple[Any, ...]) -> Any:
    return combination[0] if len(combination) == 1 else combination


def _read(data: Any, argument: str) -> list[Column]:
    if data is None:
        raise ValueError(f"{argument} is required here, and none was given.")
    if isinstance(data, GroupShares):
        raise ValueError(
            "This needs each person's own group, and not GroupShares. Those work in the methods "
            "that decide without the group, in metric_frame and in monitor."
        )
    columns = read_columns(data, argument)
    if not columns:
        raise ValueError(f"{argument} has no columns.")
    return columns


def _combine(
    coded: list[tuple[np.ndarray, list[Any]]],
) -> tuple[np.ndarray, list[tuple[Any, ...]]]:
    """Each row's combination of values, with None for a missing one."""
    coded = [
        (np.where(codes < 0, len(values), codes), [*values, None])
        if (codes < 0).any()
        else (codes, values)
        for codes, values in coded
    ]
    codes, first = coded[0]
    combinations: list[tuple[Any, ...]] = [(value,) for value in first]
    for more_codes, values in coded[1:]:
        codes, pairs = pd.factorize(codes * len(values) + more_codes)
        combinations = [
            (*combinations[pair // len(values)], values[pair % len(values)]) for pair in pairs
        ]
    return codes, combinations


def _refuse_continuous(column: Column, values: list[Any], rows: int) -> None:
    count = len(values)
    too_many = count > MAX_CATEGORIES
    if not too_many and not column.is_categorical:
        mostly_unique = 2 * count > rows
        fractional = any(isinstance(v, Real) and not float(v).is_integer() for v in values)
        too_many = (count > 50 and mostly_unique) or (
            fractional and (count > 20 or (count > 4 and mostly_unique))
        )
    if too_many:
        raise ValueError(
            f"{column.title} has {count:,} distinct values in {rows:,} rows, so it looks "
            "continuous. Bin an amount into groups, with pandas.cut. If these are probabilities of "
            "being in a group, do not bin them: pass a GroupShares, with a column for each group."
        )


def groups_from(
    X: Any, sensitive_features: Any, sensitive_columns: Any, required: bool = True
) -> Any:
    """The groups of an estimator's call: given outright, or read from columns of X.

    A name may also be a level of a pandas index, where AIF360 keeps its groups.
    """
    if sensitive_columns is None:
        if sensitive_features is None and required:
            raise ValueError(
                "The groups are missing. Pass sensitive_features=, or set sensitive_columns= to "
                "read them from X. In a search or cross-validation, score with "
                "make_group_scorer, because other scorers do not pass groups on."
            )
        return sensitive_features
    groups = _read_named(X, as_list(sensitive_columns))
    if sensitive_features is not None and not _same_values(groups, sensitive_features):
        raise ValueError(
            "sensitive_features differs from the columns of X that sensitive_columns names. "
            "Give the groups one way."
        )
    return groups


def _read_named(X: Any, keys: list[Any]) -> Columns:
    if isinstance(X, pd.DataFrame | pd.Series):
        columns = getattr(X, "columns", ())
        if all(key in X.index.names and key not in columns for key in keys):
            return Columns(read_columns(X.index.to_frame()[keys], "sensitive_columns"))
    if sparse.issparse(X) and all(isinstance(key, Integral) for key in keys):
        return Columns(read_columns(sparse.csc_array(X)[:, keys], "sensitive_columns"))
    table = read_columns(X, "X")
    return Columns(table[i] for i in select_columns(table, keys, "sensitive_columns"))


def _same_values(columns: Columns, other: Any) -> bool:
    others = read_columns(other, "sensitive_features")
    if len(others) != len(columns):
        return False
    (codes, values), (other_codes, other_values) = (
        _combine([factorize(column, allow_missing=True) for column in side])
        for side in (columns, others)
    )
    return values == other_values and np.array_equal(codes, other_codes)
