"""X as the answers to a few tests on each column, for a linear model of it."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..inputs import Column
from ..support import MatrixLike
from ._candidates import candidate_tests
from ._features import ColumnValues, Features, Split
from ._kinds import infer_feature, infer_features
from ._levels import by_levels
from ._reading import read_table
from ._thresholds import even_thresholds

_THRESHOLDS_FOR_A_COLUMN = 8

# A model is fitted on a sample, which bounds its time and memory.
_MOST_ROWS = 30_000
_MOST_ANSWERS = 20_000_000
# A test that fewer of the sample pass says next to nothing.
_FEWEST_PASSING = 10


# A number counts chiefly by its rank, since steps are flat beyond the last row that was fitted.
# Under a penalty, a step is held back by being this much smaller.
_STEP_SCALE = 0.3


@dataclass(frozen=True)
class Indicators:
    """The `design` is of a `sample` of the given rows: the tests' answers, and then the `ranks`.

    Those are on a normal scale, for each given row and numeric column, and 0 if it is missing.
    """

    features: Features
    values: ColumnValues
    tests: list[Split]
    ranks: np.ndarray
    sample: np.ndarray

    @classmethod
    def of(cls, X: MatrixLike, ignored: Collection[int], among: np.ndarray) -> Self:
        """With a sample from `among` the rows. Ids, dates and the like get no tests."""
        table = read_table(X)
        unfit = [i for i, column in enumerate(table) if not _can_be_tested(column)]
        features = infer_features(table, {*ignored, *unfit})
        n_rows, values = features.read(X, features.used)
        sample = np.random.default_rng(0).permutation(among)[:_MOST_ROWS]
        sampled = {i: column[sample] for i, column in values.items()}
        tests = candidate_tests(
            features, sampled, lambda _, column: even_thresholds(column, _THRESHOLDS_FOR_A_COLUMN)
        )
        n_passing = np.zeros(len(tests))
        for places, answers, level in by_levels(features, tests, sampled):
            n_passing[places] = answers @ np.bincount(level, minlength=answers.shape[1])
        tests = list(compress(tests, n_passing >= _FEWEST_PASSING))
        numbers = {i: values[i] for i in values if features.columns[i].kind == "number"}
        frame = pd.DataFrame(numbers, index=range(n_rows))
        ranks = np.nan_to_num(ndtri((frame.rank() / (frame.count() + 1)).to_numpy(float)))
        return cls(features, values, tests, ranks, sample[: _MOST_ANSWERS // max(1, len(tests))])

    @cached_property
    def design(self) -> np.ndarray:
        sampled = {i: column[self.sample] for i, column in self.values.items()}
        answers = self.features.answer_values(self.tests, len(self.sample), sampled)
        return np.hstack([answers * self._scale, self.ranks[self.sample]])

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        """The design of all the given rows, times a coefficient for each of its columns."""
        of_tests, of_ranks = np.split(coefficients, [len(self.tests)])
        of_tests = of_tests * self._scale
        total = self.ranks @ of_ranks
        for places, answers, level in by_levels(self.features, self.tests, self.values):
            total += (of_tests[places] @ answers)[level]
        return total

    @property
    def is_step(self) -> np.ndarray:
        """Whether each column of the design is a threshold."""
        of_tests = np.array([test.operator == "<=" for test in self.tests], dtype=bool)
        return np.pad(of_tests, (0, self.ranks.shape[1]))

    @property
    def _scale(self) -> np.ndarray:
        return np.where(self.is_step[: len(self.tests)], _STEP_SCALE, 1)


def _can_be_tested(column: Column) -> bool:
    try:
        infer_feature("", column).read(column)
    except ValueError:
        return False
    return True
