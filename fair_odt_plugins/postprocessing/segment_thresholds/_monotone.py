"""Which segments' thresholds must be in order, so that no column acts against its direction."""

from itertools import permutations

import numpy as np
from scipy import sparse

from ...columns import Features, Split
from ...trees import Tree


def order_of(tree: Tree) -> np.ndarray:
    """For each pair of segments, whether the second's threshold may not be above the first's.

    A person moves from the first to the second if one column's ordinary value changes in its
    direction. That takes only that the two segments overlap in every other column.
    """
    features = tree.features
    columns = sorted({test.column for test in tree.tests})
    directed = [column for column in columns if features.columns[column].direction]
    is_below = np.zeros((len(tree.leaves),) * 2, dtype=bool)
    if not directed:
        return is_below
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

    for first, second in permutations(range(len(tree.leaves)), 2):
        apart = [c for c in columns if not (holds[c][first] & holds[c][second]).any()]
        if len(apart) == 1 and apart[0] in directed:
            (column,) = apart
            better = amounts[column] * features.columns[column].direction
            # A value that is not ordinary is NaN, and so is below nothing.
            is_below[first, second] = np.less.outer(
                better[holds[column][first]], better[holds[column][second]]
            ).any()
    return is_below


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


def order_limits(is_below: np.ndarray, n_cuts: int) -> sparse.csr_array:
    """The order as `Choices.limits`, if every segment has the same falling thresholds.

    For each pair and cut: if the first segment accepts that far, then so does the second.
    """
    first, second = np.eye(len(is_below))[np.argwhere(is_below).T]
    reaches_cut = np.triu(np.ones((n_cuts, n_cuts)))[1:]
    return sparse.kron(
        sparse.csr_array(first - second), sparse.csr_array(reaches_cut), format="csr"
    )
