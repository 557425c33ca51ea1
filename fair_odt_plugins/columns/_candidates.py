"""From the columns of X to candidate yes/no tests, and each row's answers to them."""

from collections.abc import Callable, Collection, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..inputs import Column, ColumnOrder
from ..support import Label, MatrixLike
from ._bits import bytes_for, chunks, pack_rows
from ._features import ColumnValues, Feature, Features, Split
from ._kinds import column_names
from ._reading import as_binary, read_table

Thresholds = Callable[[int, np.ndarray], list[float]]
"""Chooses the thresholds for the numeric column at a position, given its values."""


class Candidates(NamedTuple):
    """X's columns, the candidate tests, and each row's answers, as `pack_rows` packs them.

    `values` has the columns as they were read, unless all are binary. Tests that `are_final` need
    no refining.
    """

    features: Features
    tests: list[Split]
    bits: np.ndarray
    values: ColumnValues | None = None
    are_final: bool = False

    @classmethod
    def of(
        cls, features: Features, tests: list[Split], n_rows: int, values: ColumnValues
    ) -> "Candidates":
        """Put the tests to the rows."""
        # The answers are written a test at a time, and transposed once they are packed.
        octets = np.zeros((bytes_for(len(tests)), n_rows), dtype=np.uint8)
        for column, places in groupby(range(len(tests)), key=lambda i: tests[i].column):
            contiguous = np.ascontiguousarray(values[column])
            for i in places:
                byte, bit = divmod(i, 8)
                passes = features.passes(tests[i], contiguous).view(np.uint8)
                octets[byte] |= passes * np.uint8(1 << bit)
        bits = np.empty((n_rows, len(octets)), dtype=np.uint8)
        for rows in chunks(n_rows):
            bits[rows] = octets[:, rows].T
        return cls(features, tests, bits.view("<u8"), values)

    def answers(self, tests: Sequence[Split]) -> np.ndarray:
        """Each row's answer to some of the tests, of shape (rows, tests)."""
        octets = self.bits.view(np.uint8)
        answers = np.empty((len(tests), len(octets)), dtype=bool)
        for row, test in zip(answers, tests, strict=True):
            byte, bit = divmod(self.tests.index(test), 8)
            row[:] = octets[:, byte] & (1 << bit)
        return answers.T


def candidate_tests(
    features: Features, values: ColumnValues, thresholds: Thresholds
) -> list[Split]:
    """A test for each category, threshold and special code, and for missing values if any."""
    tests = []
    for position, column in values.items():
        feature = features.columns[position]
        if feature.kind == "category":
            tests += [Split(position, "=", category) for category in feature.categories]
        else:
            limits = thresholds(position, feature.amounts(column))
            tests += [Split(position, "<=", limit) for limit in limits]
            tests += [Split(position, "=", code) for code in feature.codes if code in column]
        if np.isnan(column).any():
            tests.append(Split(position, "is missing"))
    return tests


def binary_candidates(
    X: MatrixLike, ignored: Collection[int], keep: np.ndarray | slice, *, required: bool
) -> Candidates | None:
    """Each column as a test of its own, on the rows `keep`, if they all hold only 0 and 1.

    Otherwise it is None, or an error if that is `required`.
    """
    answers = None if ignored else _binary_block(X)
    if answers is not None:
        labels = getattr(X, "columns", [None] * answers.shape[1])
        features = _binary_features(X, list(labels), ignored)
    else:
        table = read_table(X)
        features = _binary_features(X, [column.name for column in table], ignored)
        used = features.used
        answers = np.empty((len(table[0].values), len(used)), dtype=bool, order="F")
        for place, i in enumerate(used):
            if not required and as_binary(table[i]) is None:
                return None
            answers[:, place] = features.columns[i].read(table[i])
    tests = [Split(i, "is true") for i in features.used]
    return Candidates(features, tests, pack_rows(answers[keep]))


def _binary_features(X: MatrixLike, labels: Sequence[Label], ignored: Collection[int]) -> Features:
    names, named = column_names(labels)
    columns = [
        Feature(name, "ignored" if i in ignored else "binary") for i, name in enumerate(names)
    ]
    return Features(tuple(columns), named, column_order=ColumnOrder.of(X))


def _binary_block(X: MatrixLike) -> np.ndarray | None:
    """A plain numeric table of 0 and 1, read in one pass; None for any other X.

    On small data, reading it a column at a time would take most of a fit's time.
    """
    if isinstance(X, pd.DataFrame):
        if not all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in set(X.dtypes)):
            return None
        X = X.to_numpy()
    if type(X) is not np.ndarray or X.ndim != 2 or not X.size or X.dtype.kind not in "biuf":
        return None
    return as_binary(Column(X, None, "X"))
