"""Growing the tree whose leaves are the segments, best split first."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from ...columns import Split
from ...problem import Problem, Rows
from ...proxies import passing_weight, strongest_first
from ...support import Deadline
from ...trees import Tree
from .._scored_columns import ScoredColumns
from ._monotone import passing_leniency
from ._split_finder import SplitFinder, fewest_people
from ._split_screen import SplitScreen

# Unless a number is asked for, growth stops at a table that a person can still read, or once the
# best split would add less than this share of the objective's range.
_MOST_SEGMENTS = 32
_LEAST_GAIN = 1e-4

# The tree grows on a sample of the rows, which bounds its time and the memory for the answers.
_MOST_ROWS = 60_000
_MOST_ANSWERS = 30_000_000

_NO_CHILDREN = (-1, -1)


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
    data: ScoredColumns,
    growing_rows: Rows,
    max_segments: int | None,
    rule_rows: Rows,
    deadline: Deadline,
) -> tuple[Tree, bool]:
    """A tree of up to `max_segments` leaves or, without that, of as many as gain beyond noise.

    Every leaf has some of the `rule_rows`, to set its threshold. Labels and counts are blank.
    The second result is whether the tree finished growing by the `deadline`.
    """
    data = replace(data, tests=_common_tests(data, growing_rows))
    finder = _finder_on_sample(problem, data, growing_rows, deadline)
    screen = SplitScreen(data, rule_rows)
    nodes = _Nodes()
    finished = False
    with suppress(TimeoutError):
        _grow(nodes, finder, screen, data.tests, max_segments)
        finished = True
    n_nodes = len(nodes.splits)
    tree = Tree(
        data.features,
        problem.labels.classes,
        tuple(nodes.splits),
        np.array(nodes.children),
        label=np.zeros(n_nodes, dtype=int),
        counts=np.zeros((n_nodes, 2)),
        passed_over_proxies=strongest_first([*data.passed_over, *screen.passed_over]),
    )
    return tree, finished


def _common_tests(data: ScoredColumns, rows: Rows) -> list[Split]:
    """Without the tests that too few pass to make a segment. Many would shrink the sample."""
    people = replace(rows, weight=rows.part)
    passing = passing_weight(data.features, data.tests, data.values, people).sum(axis=1)
    n_people = len(rows.positions)
    in_sample = min(n_people, _MOST_ROWS)
    is_common = passing.round() * in_sample / n_people >= fewest_people(in_sample)
    return list(compress(data.tests, is_common))


def _finder_on_sample(
    problem: Problem, data: ScoredColumns, rows: Rows, deadline: Deadline
) -> SplitFinder:
    sample = rows.positions
    most_rows = min(_MOST_ROWS, _MOST_ANSWERS // max(1, len(data.tests)))
    if len(sample) > most_rows:
        sample = np.sort(np.random.default_rng(0).choice(sample, most_rows, replace=False))
        rows = rows.only(np.isin(np.arange(rows.n_given), sample))
    values = {column: own[sample] for column, own in data.values.items()}
    answers = data.features.answer_values(data.tests, len(sample), values)
    leniency = np.array([passing_leniency(data.features, test) for test in data.tests])
    return SplitFinder(
        problem, rows, data.scores[sample], data.least_score, answers, leniency, deadline
    )


def _grow(
    nodes: _Nodes,
    finder: SplitFinder,
    screen: SplitScreen,
    tests: list[Split],
    max_segments: int | None,
) -> None:
    """Grow `nodes` in place, so that what is there at the deadline can be used."""
    members = {nodes.add_leaf(): np.arange(len(finder.answers))}
    least_gain = -np.inf if max_segments else _LEAST_GAIN
    test_gains: dict[int, np.ndarray] = {}
    while tests and len(members) < (max_segments or _MOST_SEGMENTS):
        # New multipliers outdate every leaf's gains, so they wait until the leaves double.
        if len(members).bit_count() == 1:
            gain = finder.lagrangian_gain(list(members.values()))
            test_gains = {}
        for leaf in members:
            if leaf not in test_gains:
                test_gains[leaf] = finder.test_gains(members[leaf], gain)
        best = _best_allowed(test_gains, least_gain, screen, tests)
        if best is None:
            return
        node, test = best
        del test_gains[node]
        people = members.pop(node)
        passes = finder.answers[people, test] > 0
        yes = nodes.add_leaf()
        no = nodes.add_leaf()
        nodes.split(node, tests[test], yes, no)
        screen.split(node, tests[test], yes, no)
        members[yes] = people[passes]
        members[no] = people[~passes]


def _best_allowed(
    test_gains: dict[int, np.ndarray], least_gain: float, screen: SplitScreen, tests: list[Split]
) -> tuple[int, int] | None:
    """The leaf and test of the best split that is allowed. It strikes out the others."""
    while True:
        leaf = max(test_gains, key=lambda leaf: test_gains[leaf].max())
        test = int(test_gains[leaf].argmax())
        if test_gains[leaf][test] <= least_gain:
            return None
        if screen.allows(leaf, tests[test]):
            return leaf, test
        test_gains[leaf][test] = -np.inf
