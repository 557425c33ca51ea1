"""The rows of a comparison, and their split into parts."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import joblib
import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing, indexable

from fair_odt_plugins.evidence import assign_parts
from fair_odt_plugins.inputs import (
    Categories,
    GroupShares,
    check_aligned,
    check_rows,
    is_table,
    read_columns,
    read_weights,
)
from fair_odt_plugins.problem import Problem, Rows
from fair_odt_plugins.support import ArrayLike, MatrixLike, listing

# The rules must know a group, so a tiny one goes to calibration first.
CALIBRATION, TEST, TRAIN = range(3)
_TEST_ARGUMENTS = ("X", "y", "sensitive_features", "control_features")

TestSet: TypeAlias = Sequence[MatrixLike] | Mapping[str, MatrixLike]
"""(X, y, sensitive_features), and perhaps the strata; or a dict of `fit`'s arguments."""


class Part(NamedTuple):
    """Some rows, with `per_row` as the keywords of a fit and `rows` as the same in cells.

    `positions` says where each row was among those that the user gave.
    """

    X: MatrixLike
    y: np.ndarray
    per_row: dict[str, ArrayLike]
    rows: Rows
    positions: np.ndarray

    @classmethod
    def read(
        cls,
        problem: Problem,
        X: MatrixLike,
        y: ArrayLike,
        sensitive_features: ArrayLike | None = None,
        control_features: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> "Part":
        """The rows that count, in the problem's own groups."""
        people = {"sensitive_features": sensitive_features, "control_features": control_features}
        check_aligned(
            X=X, y=y, sample_weight=sample_weight, weights=weights, groups=groups, **people
        )
        check_rows(X, y)
        if isinstance(sensitive_features, GroupShares):
            raise ValueError("A comparison needs each person's own group, and not GroupShares.")
        if (weights is None) != (problem.costs is None):
            raise ValueError("Give weights for both the rows and the test set, or for neither.")
        blocks = problem.blocks
        positive = problem.labels.is_positive(y)
        rows = Rows.learn(
            positive,
            read_weights(sample_weight),
            sensitive_features,
            control_features,
            blocks=blocks,
        )
        rows = rows.with_costs_and_people(weights, groups)
        per_row = {
            "sensitive_features": _as_table(blocks.groups, blocks.group[rows.block]),
            "control_features": _as_table(blocks.strata, blocks.stratum[rows.block]),
            "sample_weight": rows.weight,
            "weights": rows.cost,
            "groups": rows.person,
        }
        return cls(
            X if rows.origin is None else take_input(X, rows.origin),
            problem.labels.decode(rows.positive),
            {name: values for name, values in per_row.items() if values is not None},
            replace(rows, origin=None, n_given=len(rows.block)),
            rows.positions,
        )

    def take(self, marked: np.ndarray) -> "Part":
        if marked.all():
            return self
        index = np.flatnonzero(marked)
        per_row = {name: _safe_indexing(values, index) for name, values in self.per_row.items()}
        for table in per_row.values():
            if isinstance(table, pd.DataFrame):
                table.index = pd.RangeIndex(len(index))
        rows = replace(self.rows.only(marked), origin=None, n_given=len(index))
        X = take_input(self.X, index) if len(index) else None
        return Part(X, self.y[index], per_row, rows, self.positions[index])

    def assign(self, shares: np.ndarray, seed: int, *, by_label: bool) -> np.ndarray:
        """Each row's part, with every group in its `shares`. A person's rows stay together."""
        rows = self.rows
        cell = rows.cell if by_label else None
        return assign_parts(shares, rows.block, seed, cell=cell, person=rows.person)

    def at_most(self, count: int) -> "Part":
        """A random sample of about so many rows, if there are more."""
        return self.take(np.random.default_rng(0).random(len(self.y)) < count / len(self.y))

    @property
    def people(self) -> dict[str, ArrayLike]:
        return {name: values for name, values in self.per_row.items() if "features" in name}

    @property
    def has_repeated_people(self) -> bool:
        return self.rows.person is not None and np.bincount(self.rows.person).max() > 1

    def mean(self, values: np.ndarray) -> float:
        return float(np.average(values, weights=self.rows.weight))

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for data in (self.X, self.y, *self.per_row.values()):
            if is_table(data) or getattr(data, "ndim", 0) == 1:
                for column in read_columns(data, "X"):
                    digest.update(
                        pd.util.hash_pandas_object(pd.Series(column.values), index=False).to_numpy()
                    )
            else:
                digest.update(joblib.hash(data).encode())
        return digest.hexdigest()[:16]


def take_input(X: MatrixLike, index: np.ndarray) -> MatrixLike:
    return _safe_indexing(indexable(X)[0], index)


def _as_table(categories: Categories | None, codes: np.ndarray) -> pd.DataFrame | None:
    if categories is None or not categories.columns:
        return None
    names = categories.columns if all(categories.columns) else None
    table = pd.DataFrame(list(categories.values), columns=names).astype("category")
    return table.iloc[codes].reset_index(drop=True)


def read_test_argument(test: TestSet, X: MatrixLike) -> dict[str, ArrayLike]:
    """A user's `test=` as the keywords of `Part.read`, with its columns in the order of X's."""
    given = dict(test if isinstance(test, Mapping) else zip(_TEST_ARGUMENTS, test, strict=False))
    if not {"X", "y"} <= set(given):
        raise ValueError("test must be (X, y, sensitive_features), or a dict with those keys.")
    fitted_on = X
    tested_on = given["X"]
    if hasattr(fitted_on, "columns") and hasattr(tested_on, "columns"):
        wanted = list(fitted_on.columns)
        present = list(tested_on.columns)
        if absent := [name for name in wanted if name not in present]:
            raise ValueError(f"The test set lacks these columns of X: {listing(absent)}.")
        if wanted != present:
            given["X"] = _safe_indexing(tested_on, list(map(present.index, wanted)), axis=1)
    return given
