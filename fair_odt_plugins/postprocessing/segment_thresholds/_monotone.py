"""Which segments' thresholds must be in order, so that no column acts against its direction."""

from itertools import permutations

import numpy as np
from scipy import sparse

from ...columns import Features, Split
from ...trees import Tree


def ordered_pairs(tree: Tree) -> list[tuple[int, int]]:
    """Pairs of segments, such that the second's threshold may not be above the first's.

    A person moves from the first to the second if one column's ordinary value changes in its
    direction. That takes only that the two segments overlap in every other column.
    """
    features = tree.features
    columns = sorted({test.column for test in tree.tests})
    directed = [column for column in columns if features.columns[column].direction]
    if not directed:
        return []
    paths = dict(tree.walk())
    holds = {}
    amounts = {}
    for column in columns:
        values, amounts[column] = _distinct_cases(features, column, tree.tests)
        holds[column] = np.ones((len(tree.leaves), len(values)), dtype=bool)
        for segment, leaf in enumerate(tree.leaves):
            for test, answer in paths[leaf]:
                if test.column == column:
                    holds[column][segment] &= features.passes(test, values) == answer

    is_below = np.zeros((len(tree.leaves),) * 2, dtype=bool)
    for first, second in permutations(range(len(tree.leaves)), 2):
        apart = [c for c in columns if not (holds[c][first] & holds[c][second]).any()]
        if len(apart) == 1 and apart[0] in directed:
            (column,) = apart
            merit = amounts[column] * features.columns[column].direction
            # A value that is not ordinary is NaN, and so is below nothing.
            is_below[first, second] = np.less.outer(
                merit[holds[column][first]], merit[holds[column][second]]
            ).any()
    return [(first, second) for first, second in np.argwhere(is_below).tolist()]


def _distinct_cases(
    features: Features, column: int, tests: list[Split]
) -> tuple[np.ndarray, np.ndarray]:
    """A value for each case that the tests tell apart, and its amount, or NaN if it has none."""
    feature = features.columns[column]
    if feature.kind == "binary":
        return np.array([False, True]), np.array([0.0, 1.0])
    if feature.kind == "category":
        # The last position stands for every category that the fit did not see.
        values = np.append(np.arange(len(feature.categories) + 1), np.nan)
        amounts = np.full(len(values), np.nan)
        if feature.direction:
            amounts[: len(feature.categories)] = feature.categories
        return values, amounts
    ends = np.array([test.value for test in tests if test.is_threshold_on(column)], dtype=float)
    # A threshold stands for the numbers up to it, and so must not be taken for a special code.
    ends = np.where(np.isin(ends, feature.codes), np.nextafter(ends, -np.inf), ends)
    values = np.array([*ends, np.inf, np.nan, *feature.codes])
    return values, feature.amounts(values)


def order_limits(pairs: list[tuple[int, int]], n_segments: int, n_cuts: int) -> sparse.csr_array:
    """The pairs as `Choices.limits`, if every segment has the same falling thresholds.

    For each pair and cut: if the first segment accepts that far, then so does the second.
    """
    difference = np.zeros((len(pairs), n_segments))
    for row, (first, second) in zip(difference, pairs, strict=True):
        row[first] = 1
        row[second] = -1
    reaches_cut = np.triu(np.ones((n_cuts, n_cuts)))[1:]
    return sparse.kron(sparse.csr_array(difference), sparse.csr_array(reaches_cut), format="csr")


def passing_leniency(features: Features, test: Split) -> int:
    """1 if those who pass the test may not get the higher threshold, -1 if those who fail, or 0."""
    feature = features.columns[test.column]
    if test.operator == "<=":
        return -feature.direction
    if test.operator == "is true":
        return feature.direction
    if test.operator == "=" and feature.kind == "category":
        return feature.direction if test.value else -feature.direction
    return 0
