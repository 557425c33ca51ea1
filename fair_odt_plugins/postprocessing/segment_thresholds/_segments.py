"""Growing the tree whose leaves are the segments, best split first."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from ...inputs import Columns
from ...problem import Problem, Rows
from ...trees import Features, Split, Tree, candidate_tests, even_thresholds, infer_features
from ._split_finder import Candidate, SplitFinder

# Segments are broad, so a numeric column is tested at only this many quantiles.
_THRESHOLDS_A_COLUMN = 16

# Unless a number is asked for, growth stops at a table that a person can still read, or once the
# best split would add less than this share of the objective's range.
_MOST_SEGMENTS = 32
_LEAST_GAIN = 1e-4

# The tree grows on a sample of the rows, which bounds its time and the memory for the answers.
_MOST_ROWS = 60_000
_MOST_ANSWERS = 30_000_000

_NO_CHILDREN = (-1, -1)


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
        cls,
        table: Columns,
        ignored: Collection[int],
        scores: np.ndarray,
        unread: Sequence[int] | np.ndarray = (),
    ) -> "Segmentable":
        """The `ignored` columns are not tested, and the `unread` rows have no say in the tests."""
        features = infer_features(table, ignored)
        _, values = features.read(table, features.used)
        read = values
        if len(unread):
            read = {column: np.delete(own, unread) for column, own in values.items()}
        tests = candidate_tests(
            features, read, lambda _, column: even_thresholds(column, _THRESHOLDS_A_COLUMN)
        )
        return cls(features.noting_missing(values), values, scores, tests)


@dataclass
class _Nodes:
    """A tree in the making, laid out as `Tree` has it."""

    splits: list[Split | None] = field(default_factory=list)
    children: list[tuple[int, int]] = field(default_factory=list)

    def add_leaf(self) -> int:
        self.splits.append(None)
        self.children.append(_NO_CHILDREN)
        return len(self.splits) - 1

    def split(self, node: int, test: Split, yes: int, no: int) -> None:
        self.splits[node] = test
        self.children[node] = (yes, no)


def grow_segments(
    problem: Problem,
    data: Segmentable,
    growing_rows: Rows,
    max_segments: int | None,
    rule_rows: Rows,
    deadline: float,
) -> tuple[Tree, bool]:
    """A tree of up to `max_segments` leaves or, without that, of as many as gain beyond noise.

    Every leaf has some of the `rule_rows`, to set its threshold. Labels and counts are blank.
    The second result is whether the tree finished growing by the `deadline`.
    """
    finder = _finder_on_sample(problem, data, growing_rows, deadline)
    nodes = _Nodes()
    finished = False
    with suppress(TimeoutError):
        _grow(nodes, finder, data.tests, max_segments)
        finished = True
    nodes = _without_empty_leaves(nodes, data, rule_rows.positions)
    n_nodes = len(nodes.splits)
    tree = Tree(
        data.features,
        problem.labels.classes,
        tuple(nodes.splits),
        np.array(nodes.children),
        label=np.zeros(n_nodes, dtype=int),
        counts=np.zeros((n_nodes, 2)),
    )
    return tree, finished


def _finder_on_sample(
    problem: Problem, data: Segmentable, rows: Rows, deadline: float
) -> SplitFinder:
    sample = rows.positions
    most_rows = min(_MOST_ROWS, _MOST_ANSWERS // max(1, len(data.tests)))
    if len(sample) > most_rows:
        sample = np.sort(np.random.default_rng(0).choice(sample, most_rows, replace=False))
        rows = rows.only(np.isin(np.arange(rows.n_given), sample))
    values = {column: own[sample] for column, own in data.values.items()}
    answers = data.features.answer_values(data.tests, len(sample), values)
    return SplitFinder(problem, rows, data.scores[sample], answers, deadline)


def _grow(nodes: _Nodes, finder: SplitFinder, tests: list[Split], max_segments: int | None) -> None:
    """Grow `nodes` in place, so that what is there at the deadline can be used."""
    members = {nodes.add_leaf(): np.arange(len(finder.answers))}
    least_gain = -np.inf if max_segments else _LEAST_GAIN
    candidates: dict[int, Candidate] = {}
    while len(members) < (max_segments or _MOST_SEGMENTS):
        # New multipliers outdate every leaf's candidate, so they wait until the leaves double.
        if len(members).bit_count() == 1:
            gain = finder.lagrangian_gain(list(members.values()))
            candidates = {}
        for leaf in members:
            if leaf not in candidates:
                candidates[leaf] = finder.best_split(members[leaf], gain)
        node = max(candidates, key=lambda leaf: candidates[leaf].gain)
        best = candidates.pop(node)
        if best.gain <= least_gain:
            return
        people = members.pop(node)
        passes = finder.answers[people, best.test] > 0
        yes = nodes.add_leaf()
        no = nodes.add_leaf()
        nodes.split(node, tests[best.test], yes, no)
        members[yes] = people[passes]
        members[no] = people[~passes]


def _without_empty_leaves(nodes: _Nodes, data: Segmentable, rows: np.ndarray) -> _Nodes:
    """The tree, less each test that all of the `rows` which reach it answer alike."""
    kept = _Nodes()

    def copy(node: int, rows: np.ndarray) -> int:
        test = nodes.splits[node]
        if test is None:
            return kept.add_leaf()
        yes, no = nodes.children[node]
        passes = data.features.passes(test, data.values[test.column][rows])
        if passes.all():
            return copy(yes, rows)
        if not passes.any():
            return copy(no, rows)
        position = kept.add_leaf()
        kept.split(position, test, copy(yes, rows[passes]), copy(no, rows[~passes]))
        return position

    copy(0, rows)
    return kept
