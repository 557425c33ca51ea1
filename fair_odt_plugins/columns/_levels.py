"""A column as the few levels that its tests tell apart, so that it is counted once for them all."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ._features import ColumnValues, Feature, Features, Split


class Levels(NamedTuple):
    """The `places` of one column's tests, their `answers[test, level]`, and each row's `level`.

    The answers are floats, since BLAS then sums over the levels many times quicker. For categories
    they are sparse, or their size would be the square of their number.
    """

    places: list[int]
    answers: np.ndarray | sparse.csr_array
    level: np.ndarray


def by_levels(features: Features, tests: Sequence[Split], values: ColumnValues) -> Iterator[Levels]:
    by_column = defaultdict(list)
    for place, test in enumerate(tests):
        by_column[test.column].append(place)
    for column, places in by_column.items():
        own = [tests[place] for place in places]
        if features.columns[column].kind == "category":
            yield Levels(places, *_of_categories(features, own, values[column]))
            continue
        thresholds = [test.value for test in own if test.is_threshold_on(column)]
        levels, level = _levels(features.columns[column], values[column], thresholds)
        answers = np.array([features.passes(test, levels) for test in own], dtype=float)
        yield Levels(places, answers, level)


def _of_categories(
    features: Features, tests: list[Split], values: np.ndarray
) -> tuple[sparse.csr_array, np.ndarray]:
    """The levels are the categories, then missing values, and then unseen ones."""
    missing = len(features.columns[tests[0].column].categories)
    level = np.nan_to_num(values, nan=missing).astype(np.intp) % (missing + 2)
    passing = [features.position_of(test) if test.operator == "=" else missing for test in tests]
    return sparse.eye_array(missing + 2, format="csr")[passing], level


def _levels(
    feature: Feature, values: np.ndarray, thresholds: list[float]
) -> tuple[np.ndarray, np.ndarray]:
    """A value that stands for each level, and each row's level."""
    if feature.kind == "binary":
        return np.unique(values, return_inverse=True)
    levels = np.array([*sorted(thresholds), np.inf, np.nan])
    level = levels.searchsorted(feature.amounts(values))
    # A threshold stands for the numbers up to it, and so must not be taken for a special code.
    levels = np.where(np.isin(levels, feature.codes), np.nextafter(levels, -np.inf), levels)
    for code in feature.codes:
        level[values == code] = len(levels)
        levels = np.append(levels, code)
    return levels, level
