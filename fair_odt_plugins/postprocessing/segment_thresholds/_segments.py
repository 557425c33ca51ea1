"""Cutting X into segments that each deserve a threshold of their own.

A linear program over the segments so far puts a price on each rate. At those prices every row has
a gain, and the next split is the one whose two sides gain most from separate thresholds.
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ...inputs import Columns
from ...problem import Problem, Rows
from ...solvers import ModelBuilder, Settings, solve
from ...trees import Features, Split, Tree, candidate_tests, even_thresholds, infer_features
from .._time_limit import check_deadline, out_of_time

_SCORE_BINS, _THRESHOLDS = 24, 16

# A segment needs this share of the rows, or this many: a rare group needs small ones.
_SMALLEST_SHARE, _ENOUGH_ROWS = 0.005, 25
_MOST_SEGMENTS = 32

# A split's gain counts only beyond this many standard errors.
_DOUBT = 2

# While there are too few segments to meet a bound, missing it by a third costs the whole objective.
_OVERRUN_COST = 3e4
_MOST_ROWS, _MOST_ANSWERS = 60_000, 30_000_000


@dataclass(frozen=True)
class Segmentable:
    """The given rows' scores and columns, and the tests that could cut them."""

    features: Features
    values: dict[int, np.ndarray]
    scores: np.ndarray
    tests: list[Split]
    reads_groups: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, table: Columns, ignored: Collection[int], scores: np.ndarray, unread: Any = ()
    ) -> "Segmentable":
        """The `unread` rows have no say in the tests."""
        features = infer_features(table, ignored)
        values = features.read(table, features.used)[1]
        read = {i: np.delete(v, unread) for i, v in values.items()} if len(unread) else values
        tests = candidate_tests(features, read, lambda _, x: even_thresholds(x, _THRESHOLDS))
        return cls(features.noting_missing(values), values, scores, tests)


class _Offer(NamedTuple):
    gain: float
    test: int


def grow_segments(
    problem: Problem,
    data: Segmentable,
    rows: Rows,
    most: int | None,
    settling: Rows,
    deadline: float,
) -> tuple[Tree, bool]:
    """A tree of up to `most` leaves or, without that, of as many as gain beyond chance.

    Every leaf has some of the `settling` rows, to set its threshold. Labels and counts are blank.
    The second result is whether the tree finished growing by the `deadline`.
    """
    grower = _Grower(problem, data, rows, deadline)
    splits: list[Split | None] = [None]
    children, leaves = [[-1, -1]], {0: np.arange(len(grower.bin))}
    offers: dict[int, _Offer] = {}
    finished = False
    with suppress(TimeoutError):
        while len(leaves) < (most or _MOST_SEGMENTS):
            if len(leaves).bit_count() == 1:
                gain, offers = grower.priced(list(leaves.values())), {}
            offers |= {i: grower.best_split(m, gain) for i, m in leaves.items() if i not in offers}
            node = max(offers, key=lambda leaf: offers[leaf].gain)
            if offers[node].gain <= (-np.inf if most else 1e-4):
                break
            test, members = offers.pop(node).test, leaves.pop(node)
            passes = grower.answers[members, test] > 0
            splits[node], children[node] = data.tests[test], [len(splits), len(splits) + 1]
            leaves |= dict(zip(children[node], (members[passes], members[~passes]), strict=True))
            splits, children = [*splits, None, None], [*children, [-1, -1], [-1, -1]]
        finished = True
    splits, children = _without_empty_leaves(data, splits, children, settling.positions)
    blank = np.zeros(len(splits), dtype=int), np.zeros((len(splits), 2))
    tree = Tree(data.features, problem.labels.classes, tuple(splits), np.array(children), *blank)
    return tree, finished


def _without_empty_leaves(
    data: Segmentable, splits: list[Split | None], children: list[list[int]], rows: np.ndarray
) -> tuple[list[Split | None], list[list[int]]]:
    kept: list[Split | None] = []
    below: list[list[int]] = []

    def visit(node: int, rows: np.ndarray) -> int:
        sides = []
        if (test := splits[node]) is not None:
            passes = data.features.passes(test, data.values[test.column][rows])
            sides = list(zip(children[node], (rows[passes], rows[~passes]), strict=True))
            if passes.all() or not passes.any():
                return visit(*sides[0 if passes.all() else 1])
        place = len(kept)
        kept.append(test)
        below.append([])
        below[place] = [visit(*side) for side in sides] or [-1, -1]
        return place

    visit(0, rows)
    return kept, below


class _Grower:
    """An even sample of the rows, with their scores in bins, best first."""

    def __init__(self, problem: Problem, data: Segmentable, rows: Rows, deadline: float) -> None:
        self.deadline = deadline
        given = rows.positions
        most = min(_MOST_ROWS, _MOST_ANSWERS // max(1, len(data.tests)))
        if len(given) > most:
            given = np.sort(np.random.default_rng(0).choice(given, most, replace=False))
            rows = rows.only(np.isin(np.arange(rows.n_given), given))
        problem = problem.on(rows)
        self.problem, self.rows = problem, rows
        self.piece = given.searchsorted(rows.kept(np.arange(rows.n_given)))
        values = {column: each[given] for column, each in data.values.items()}
        answers = data.features.answer_values(data.tests, len(given), values)
        self.answers = answers.astype(np.float32, order="C")
        scores = -data.scores[given]
        edges = np.quantile(scores, np.linspace(0, 1, _SCORE_BINS + 1)[1:-1], method="lower")
        self.bin = edges.searchsorted(scores)
        self.smallest = np.clip(_SMALLEST_SHARE * len(given), 1, _ENOUGH_ROWS)
        # A bin's mean stands for a row's own gain, so that no split chases the luck of the labels.
        gain = np.bincount(self.piece, problem.coefficients[rows.positive * 1] * rows.weighted_cost)
        size = np.bincount(self.piece, rows.weighted_cost)
        by_bin = np.bincount(self.bin, gain) / np.maximum(np.bincount(self.bin, size), 1e-300)
        self.gain = by_bin[self.bin] * size

    def priced(self, segments: list[np.ndarray]) -> np.ndarray:
        """Each row's gain if accepted, at the prices of the best mix of thresholds."""
        problem, rows = self.problem, self.rows
        key, width = self.bin + 1, _SCORE_BINS + 1
        for place, members in enumerate(segments):
            key[members] += place * width
        shape = len(segments), width, problem.weight.size
        cells = np.bincount(key[self.piece] * shape[2] + rows.cell, rows.weight, np.prod(shape))
        cells = cells.reshape(shape).cumsum(axis=1).reshape(-1, shape[2])
        gain = np.bincount(key, self.gain, np.prod(shape[:2])).reshape(shape[:2]).cumsum(axis=1)
        unit = 1e4 / (np.abs(problem.coefficients) @ problem.label_costs)
        model = ModelBuilder()
        mix = model.add_variables(gain.shape, objective=gain * unit, upper=np.inf)
        model.add_rows(model.pick(mix), lower=1, upper=1)
        overrun = model.add_variables(1, objective=-_OVERRUN_COST, upper=np.inf)[0]
        sampled: Any = np.maximum(rows.total().ravel(), 1e-300)
        prices = problem.constrain(model, sparse.csr_array((cells / sampled).T), overrun=overrun)
        solution = solve(model.build(), Settings(self.deadline))
        if solution.status == "time_limit":
            raise out_of_time()
        by_cell = prices(solution) @ problem.rate_matrix / sampled / unit
        weight = 1 if rows.weight is None else rows.weight
        return self.gain + np.bincount(self.piece, by_cell[rows.cell] * weight)

    def best_split(self, members: np.ndarray, gain: np.ndarray) -> _Offer:
        """The test whose sides gain most, beyond chance, by moving off their common threshold."""
        check_deadline(self.deadline)
        if not self.answers.shape[1]:
            return _Offer(-np.inf, 0)
        order = members[np.argsort(self.bin[members].astype(np.int8), kind="stable")]
        starts = self.bin[order].searchsorted(np.arange(-1, _SCORE_BINS))
        # One sparse product sums the gains, and their squares, in each bin for each test.
        entries = np.concatenate([gain[order], gain[order] ** 2]).astype(np.float32)
        layout = np.tile(order, 2), np.concatenate([starts, starts + len(order), [len(entries)]])
        sums = sparse.csr_array((entries, *layout), shape=(2 * len(starts), len(gain)))
        passing = (sums @ self.answers).reshape(2, len(starts), -1).cumsum(axis=1, dtype=float)
        whole = sums.sum(axis=1).reshape(2, -1, 1).cumsum(axis=1, dtype=float)
        common, gains = whole[0].argmax(), np.zeros(self.answers.shape[1])
        for side in (passing, whole - passing):
            rise, noise = side - side[:, common, None]
            sure = rise - _DOUBT * np.sqrt(np.abs(noise))
            gains += sure.max(axis=0) + 1e-6 * rise.max(axis=0)
        size = self.answers[members].sum(axis=0)
        gains = np.where(np.minimum(size, len(members) - size) >= self.smallest, gains, -np.inf)
        return _Offer(
            float(gains.max() / (np.abs(self.problem.coefficients) @ self.problem.label_costs)),
            int(gains.argmax()),
        )
