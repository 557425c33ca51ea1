"""What a blind method may read of the rows, and the limits that its owner sets on it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np

from ..columns import (
    ColumnValues,
    Features,
    SpecialCodes,
    Split,
    candidate_tests,
    even_thresholds,
    infer_features,
    with_codes,
)
from ..inputs import Columns, as_list, check_number, select_columns
from ..problem import Rows
from ..proxies import Proxy, close_tests, following_columns, passing_weight
from ..support import ColumnKey

MonotonicConstraints: TypeAlias = Mapping[ColumnKey, int] | Sequence[int] | np.ndarray

_THRESHOLDS_FOR_A_COLUMN = 16


@dataclass(frozen=True)
class ScoredColumns:
    """The columns and scores of all the rows given to `fit`, and the tests that a rule may put.

    Attributes
    ----------
    features : Features
        X's columns. Those that the rule must not read are "ignored".
    values : dict of int to ndarray
        The columns that the rule may read.
    scores : ndarray of shape (n_samples,)
        The model's scores, negated if lower ones are better.
    tests : list of Split
        The candidate tests.
    least_score : float
        Nobody whose entry in `scores` is below this may be accepted.
    reads_groups : tuple of str
        The columns that hold the groups, if a prefit model's scores depend on them.
    passed_over : tuple of Proxy
        The close proxies that were taken out of `tests`.
    max_proxy_strength : float or None
        The line that they were above. A rule must hold its whole segments or bins to it too.
    judged_rows : Rows or None
        The rows that they were judged on.
    background : frozenset of int
        Columns whose tests help to explain the scores, but which the rule must not read.
    following : tuple of Split
        The tests on columns that follow the groups' probabilities, which are not among `tests`.
    """

    features: Features
    values: ColumnValues
    scores: np.ndarray
    tests: list[Split]
    least_score: float = -np.inf
    reads_groups: tuple[str, ...] = ()
    passed_over: tuple[Proxy, ...] = ()
    max_proxy_strength: float | None = None
    judged_rows: Rows | None = None
    background: frozenset[int] = frozenset()
    following: tuple[Split, ...] = ()

    @classmethod
    def of(
        cls,
        table: Columns,
        ignored: Collection[int],
        scores: np.ndarray,
        unread_rows: np.ndarray,
        special_codes: SpecialCodes | None = None,
    ) -> Self:
        """The `unread_rows` have no say in the tests."""
        features = with_codes(infer_features(table, ignored), table, special_codes)
        _, values = features.read(table, features.used)
        read = values
        if len(unread_rows):
            read = {i: np.delete(column, unread_rows) for i, column in values.items()}
        tests = candidate_tests(
            features, read, lambda _, column: even_thresholds(column, _THRESHOLDS_FOR_A_COLUMN)
        )
        return cls(features.noting_missing(values), values, scores, tests)

    def without_close_proxies(self, rows: Rows, max_strength: float | None) -> Self:
        """With only the tests that do not all but identify a group among these rows."""
        if max_strength is None:
            return self
        passing = passing_weight(self.features, self.tests, self.values, rows)
        following = following_columns(self.tests, passing, rows)
        close = close_tests(self.features, self.tests, passing, rows, max_strength, following)
        return replace(
            self,
            tests=[test for test in self.tests if test not in close],
            following=tuple(test for test in self.tests if test.column in following),
            passed_over=tuple(close.values()),
            max_proxy_strength=max_strength,
            judged_rows=rows,
        )

    def with_directions(self, table: Columns, monotonic_cst: MonotonicConstraints | None) -> Self:
        """With each column's `direction`, given as to scikit-learn's gradient boosting."""
        columns = list(self.features.columns)
        for position, direction in _by_position(table, monotonic_cst).items():
            feature = columns[position]
            check_number(f"monotonic_cst of {feature.name!r}", direction, -1, 1, whole=True)
            is_ordered = feature.kind != "category" or set(feature.categories) <= {False, True}
            if direction and not is_ordered:
                raise ValueError(
                    f"monotonic_cst gives {feature.name!r} a direction, but it holds categories, "
                    "which have no order. Turn them into numbers."
                )
            columns[position] = feature._replace(direction=int(direction))
        return replace(self, features=replace(self.features, columns=tuple(columns)))


def _by_position(table: Columns, monotonic_cst: MonotonicConstraints | None) -> dict[int, int]:
    if monotonic_cst is None:
        return {}
    if hasattr(monotonic_cst, "items"):
        by_key = dict(monotonic_cst.items())
        positions = select_columns(table, list(by_key), "monotonic_cst")
        return dict(zip(positions, by_key.values(), strict=True))
    directions = as_list(monotonic_cst)
    if len(directions) != len(table):
        raise ValueError(
            f"monotonic_cst has {len(directions)} entries, but X has {len(table)} columns. Give "
            'one for each, or a dict such as {"income": 1}.'
        )
    return dict(enumerate(directions))
