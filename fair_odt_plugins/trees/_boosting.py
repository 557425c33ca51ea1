"""Which of very many tests matter, alone or beside others: those that gradient boosting uses.

Each step fits a small greedy tree to the residuals of a softmax model, by Newton's method. A test's
*importance* is the sum of the gains of its splits, as in XGBoost.
"""

from collections.abc import Collection, Sequence

import numpy as np
from scipy.special import softmax

from ..columns import (
    Candidates,
    ColumnValues,
    Features,
    Levels,
    Split,
    by_levels,
    candidate_tests,
    even_thresholds,
)
from ..support import Deadline
from ._sample import Sample

_THRESHOLDS = 255
_SHARE_FOR_GROUPS = 0.2

_N_TREES = 60
_DEPTH = 3
_LEARNING_RATE = 0.3

# Each leaf is shrunk as if by about four more rows without a residual.
_RIDGE = 1.0

_MOST_ROWS = 40_000

# A model gets fewer trees if it would take more of the time left, which the search needs.
_SHARE_OF_TIME = 0.2
# Rarer classes than these count as one, since the work grows with the classes.
_MOST_CLASSES = 6


def most_important(
    candidates: Candidates,
    sample: Sample,
    barred: Collection[Split],
    needed: Collection[Split],
    most: int,
    deadline: Deadline,
) -> Candidates:
    """The `needed` tests, and others up to `most`, from the candidates and far finer thresholds.

    Under constraints, some are those that tell most of the group, since a fair tree needs them.
    """
    features = candidates.features
    values = candidates.values
    n_rows = len(candidates.bits)
    assert values is not None
    fine = candidate_tests(features, values, lambda _, column: even_thresholds(column, _THRESHOLDS))
    tests = sorted({*fine, *candidates.tests}.difference(barred), key=features.order)
    if not tests or not sample.cost.any():
        return candidates
    by_label = _ranked(_importance(features, tests, values, sample.target, sample.cost, deadline))
    by_group = []
    if (rows := sample.rows) is not None and len(rows.blocks) > 1:
        row = sample.in_cells(np.arange(n_rows))
        weight = rows.weight_or_ones
        in_cells = {i: column[row] for i, column in values.items()}
        by_group = _ranked(
            _importance(features, tests, in_cells, rows.blocks.group[rows.block], weight, deadline)
        )
    first = [*map(tests.index, needed), *by_group[: int(most * _SHARE_FOR_GROUPS)]]
    places = list(dict.fromkeys(first + by_label))[:most]
    if not places:
        return candidates
    chosen = Candidates.of(features, [tests[i] for i in sorted(places)], n_rows, values)
    return chosen._replace(are_final=True)


def _ranked(gains: np.ndarray) -> list[int]:
    """The places of the tests that gain anything, the best first."""
    return np.argsort(-gains, kind="stable")[: np.count_nonzero(gains)].tolist()


def _importance(
    features: Features,
    tests: Sequence[Split],
    values: ColumnValues,
    label: np.ndarray,
    weight: np.ndarray,
    deadline: Deadline,
) -> np.ndarray:
    """Each test's, for telling the rows' classes apart."""
    deadline = deadline.part(_SHARE_OF_TIME)
    rows = np.flatnonzero(weight)
    if len(rows) > _MOST_ROWS:
        rows = np.sort(np.random.default_rng(0).choice(rows, _MOST_ROWS, replace=False))
    columns = list(by_levels(features, tests, {i: each[rows] for i, each in values.items()}))
    weight = weight[rows] / weight[rows].mean()
    rank = np.argsort(np.argsort(-np.bincount(label[rows], weight), kind="stable"))
    label = np.minimum(rank, _MOST_CLASSES - 1)[label[rows]]
    is_class = label == np.arange(label.max() + 1)[:, None]

    gains = np.zeros(len(tests))
    scores = np.log(is_class @ weight)[:, None] + np.zeros(is_class.shape)
    # With two classes, one score says all.
    free = slice(1 if len(is_class) == 2 else 0, None)
    for _ in range(_N_TREES):
        chance = softmax(scores, axis=0)[free]
        gradients = np.array([is_class[free] - chance, chance * (1 - chance)]) * weight
        leaf = _grow(columns, gradients, gains)
        first, second = _sums(leaf, 2**_DEPTH, gradients)
        scores[free] += _LEARNING_RATE * (first / (second + _RIDGE))[:, leaf]
        if deadline.has_passed:
            break
    return gains


def _grow(columns: list[Levels], gradients: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Each row's leaf in a greedy tree. The gain of each split is added to its test's `gains`.

    `gradients` has the first and second derivatives, with the shape (2, classes, rows).
    """
    node = np.zeros(gradients.shape[-1], dtype=np.intp)
    for n_nodes in (2**depth for depth in range(_DEPTH)):
        by_column = [_split_gains(column, node, n_nodes, gradients) for column in columns]
        best_columns = np.argmax([each.max(axis=1) for each in by_column], axis=0)
        passes = np.zeros(len(node), dtype=bool)
        for own, best in enumerate(best_columns):
            places, answers, level = columns[best]
            test = by_column[best][own].argmax()
            gains[places[test]] += max(0, by_column[best][own, test])
            passes |= (node == own) & (np.eye(1, answers.shape[0], test) @ answers > 0)[0, level]
        node = 2 * node + passes
    return node


def _split_gains(
    column: Levels, node: np.ndarray, n_nodes: int, gradients: np.ndarray
) -> np.ndarray:
    """Of each of a column's tests in each node, with the shape (nodes, tests)."""
    n_levels = column.answers.shape[1]
    by_level = _sums(node * n_levels + column.level, n_nodes * n_levels, gradients)
    by_level = by_level.reshape(2, -1, n_nodes, n_levels)
    yes = (by_level.reshape(-1, n_levels) @ column.answers.T).reshape(*by_level.shape[:-1], -1)
    whole = by_level.sum(axis=-1, keepdims=True)
    return _gain(yes) + _gain(whole - yes) - _gain(whole)


def _gain(sums: np.ndarray) -> np.ndarray:
    """Twice the loss that a leaf with these sums of gradients takes away."""
    first, second = sums
    return (first**2 / (second + _RIDGE)).sum(axis=0)


def _sums(key: np.ndarray, n_keys: int, gradients: np.ndarray) -> np.ndarray:
    flat = gradients.reshape(-1, len(key))
    return np.array([np.bincount(key, each, n_keys) for each in flat]).reshape(2, -1, n_keys)
