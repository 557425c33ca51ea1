"""Better thresholds, from around a tree that is optimal on the present ones.

It is only for trees without constraints. A fair tree would use them to fit the luck of its rows.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from ..columns import Candidates, Split, even_thresholds, is_whole, threshold_between
from ..support import Deadline
from ._plan import Branch, Plan
from ._prepared import Optimiser, PreparedTree, Solved
from ._sample import Sample
from ._task import Task
from .tree import Tree

MOST_ROWS = 200_000
"""Above this, a round costs more than the first search, for thresholds that gain little."""

# A test has this many neighbours in each direction, at distances that grow geometrically from the
# next value to one in `_FARTHEST_ONE_IN` of all the values.
_NEIGHBOURS = 6
_FARTHEST_ONE_IN = 6
# A relative gain below this is rounding error.
_LEAST_IMPROVEMENT = 1e-9


# What keeps a round to a fraction of a second. See `_most_tests` for the unit of work.
_MOST_WORK = 2e11
_MOST_TESTS = 800


def refine(run: Optimiser, first: Solved, deadline: Deadline) -> Solved:
    """After the `first` solve, solve again on better thresholds until the tree stops improving.

    A round has as many tests as keep it quick. The last one has all the first tests and the
    tree's, so that the proof covers them.
    """

    def is_late() -> bool:
        """Laying out the last round takes about as long as preparing the first did."""
        return deadline.seconds_left <= first.prepared.seconds

    def solve(prepared: PreparedTree) -> Solved:
        return prepared.solved(run(prepared.task, deadline))

    if first.status != "optimal" or not first.prepared.task.most_splits or is_late():
        return first
    return _Refinement(solve, first, is_late).run()


class _Round(NamedTuple):
    """Tests to try beside the best tree's own, and whether they include all the first ones."""

    tests: list[Split]
    is_complete: bool


class _Refinement:
    """The rounds that follow the `first` search.

    `best` is the best tree of any round. `result` comes from the last complete round, since the
    status and bound of any other would not cover the first tests.
    """

    def __init__(
        self,
        solve: Callable[[PreparedTree], Solved],
        first: Solved,
        is_late: Callable[[], bool],
    ) -> None:
        self.solve = solve
        self.prepared = first.prepared
        self.depth = min(self.prepared.depth, self.prepared.task.max_splits)
        self.is_late = is_late
        self.best = first
        self.result = first
        self.finder = _ThresholdFinder(self.prepared.candidates, self.prepared.sample, is_late)

    def run(self) -> Solved:
        while self.finder.columns and not self._is_perfect():
            if not self._improve():
                break
        return self.result

    @property
    def _is_settled(self) -> bool:
        """Whether the best tree is that of a complete round."""
        return self.best is self.result

    def _is_perfect(self) -> bool:
        if not self._is_settled or self.prepared.split_cost:
            return False
        task = self.best.prepared.task
        return bool(task.value(self.best.plan) == task.gain.sum())

    def _improve(self) -> bool:
        """Try rounds until one finds a better tree, and say whether to go on from that."""
        for tests, is_complete in self._rounds():
            if self._is_settled and self.is_late():
                return False
            found = self.solve(self._prepared_with(tests))
            is_better = found.value > self.best.value + _LEAST_IMPROVEMENT * abs(self.best.value)
            if is_complete and found.status == "optimal":
                self.result = found
            elif is_complete and (is_better or not self._is_settled):
                # A limit stopped this round, but its tree beats the last one that was proved.
                self.result = found
                return False
            if is_better:
                self.best = found
                return True
        return False

    def _rounds(self) -> Iterator[_Round]:
        """A quick round on the tests near the best tree, and then a complete one if it is due."""
        first = self.prepared.candidates.tests
        most = _most_tests(self.depth, self.prepared.task)
        n_near = max(most - len(self.best.tree.tests), 2**self.depth)
        near = self.finder.around(self.best.tree)[:n_near]
        if not self.is_late():
            yield _Round(near, is_complete=False)
        if self.is_late():
            yield _Round(first, is_complete=True)
            return
        n_more = most - len(near) - len(first)
        if n_more >= 0:
            yield _Round(near + first + self.finder.evenly(n_more), is_complete=True)
        elif not self._is_settled:
            yield _Round(first, is_complete=True)

    def _prepared_with(self, tests: list[Split]) -> PreparedTree:
        """The same rows with the best tree's tests and these, and with that tree to beat."""
        tree = self.best.tree
        features, _, bits, values, _ = self.prepared.candidates
        assert values is not None
        # The tree's come first, so that they are the ones kept among equals.
        tests = [*tree.tests, *sorted(set(tests) - set(tree.tests), key=features.order)]
        prepared = self.prepared.reduced_again(
            candidates=Candidates.of(features, tests, len(bits), values)
        )
        places = {tests[i]: place for place, i in enumerate(prepared.kept)}
        return prepared.with_task(start=_as_plan(tree, places))


class _SortedColumn(NamedTuple):
    """The rows that have a value, in its order, and how many thresholds could part them."""

    order: np.ndarray
    n_cuts: int
    is_whole: bool


class _ThresholdFinder:
    """New thresholds for the numeric `columns` that have values between their candidate ones.

    A wide table takes seconds to sort and scan, so the columns that are left once it `is_late`
    are passed over.
    """

    def __init__(self, candidates: Candidates, sample: Sample, is_late: Callable[[], bool]) -> None:
        self.sample = sample
        self.is_late = is_late
        self.features = candidates.features
        self.values = candidates.values or {}
        self.columns: dict[int, _SortedColumn] = {}
        if len(sample.label) > MOST_ROWS:
            return
        for i, values in self.values.items():
            feature = candidates.features.columns[i]
            if feature.kind != "number" or is_late():
                continue
            amounts = feature.amounts(values)
            n_present = np.count_nonzero(~np.isnan(amounts))
            order = np.argsort(amounts, kind="stable")[:n_present]
            ordered = values[order]
            n_cuts = int(np.count_nonzero(ordered[1:] > ordered[:-1]))
            if n_cuts > sum(test.is_threshold_on(i) for test in candidates.tests):
                self.columns[i] = _SortedColumn(order, n_cuts, is_whole(ordered))

    @cached_property
    def gain(self) -> np.ndarray:
        """What each row adds to the objective if it is given each class."""
        is_target = np.eye(len(self.sample.classes))[self.sample.target]
        return is_target * self.sample.cost[:, None]

    def around(self, tree: Tree) -> list[Split]:
        """Each test's neighbours and each node's best cut in every column, likeliest first."""
        answers = {
            test: tree.features.passes(test, self.values[test.column]) for test in tree.tests
        }
        rankings = []
        for node, path in tree.walk():
            if self.is_late():
                break
            if len(path) == tree.depth:
                continue  # A leaf at the full depth cannot be split.
            in_node = np.ones(len(self.sample.label), dtype=bool)
            for test, answer in path:
                in_node &= answers[test] == answer
            rankings += self._rankings_at(in_node, tree.splits[node])
        # The first test of every ranking, then the second of every one, and so on.
        merged = []
        for tests in zip_longest(*rankings):
            merged += [test for test in tests if test is not None and test not in answers]
        return list(dict.fromkeys(merged))

    def evenly(self, most: int) -> list[Split]:
        """At most so many more thresholds. What one column cannot use is left to the others."""
        tests: list[Split] = []
        fewest_cuts_first = sorted(self.columns, key=lambda i: self.columns[i].n_cuts)
        for n_done, i in enumerate(fewest_cuts_first):
            quota = (most - len(tests)) // (len(self.columns) - n_done)
            if quota > 0:
                amounts = self.features.columns[i].amounts(self.values[i])
                tests += [Split(i, "<=", limit) for limit in even_thresholds(amounts, quota)]
        return tests

    def _rankings_at(self, in_node: np.ndarray, own: Split | None) -> list[list[Split]]:
        """For one node: the tests near its `own`, and each column's best cut, the best first."""
        node_gain = self.gain[in_node].sum(axis=0)
        near: list[Split] = []
        best_cuts = []
        for i, column in self.columns.items():
            if self.is_late():
                break
            rows = column.order[in_node[column.order]]
            values = self.values[i][rows]
            # A cut can follow each of these positions among the sorted values.
            ends = np.flatnonzero(values[1:] > values[:-1])
            if not len(ends):
                continue
            # The gain of each cut, if it leads to two leaves that each take their best class.
            below = self.gain.take(rows, axis=0).cumsum(axis=0)[ends].T.copy()
            gain = below.max(axis=0) + (node_gain[:, None] - below).max(axis=0)
            best_cut = self._cut_after(i, values, ends[gain.argmax()])
            best_cuts.append((-gain.max(), best_cut))
            if own is not None and own.is_threshold_on(i):
                here = int(values[ends].searchsorted(own.value, "right")) - 1
                neighbours = ends[_neighbours(here, len(ends))]
                near = [best_cut, *(self._cut_after(i, values, end) for end in neighbours)]
        return [near, [test for _, test in sorted(best_cuts)]]

    def _cut_after(self, column: int, ordered: np.ndarray, end: int) -> Split:
        whole = self.columns[column].is_whole
        return Split(column, "<=", threshold_between(ordered[end], ordered[end + 1], whole))


def _neighbours(cut: int, n_cuts: int) -> np.ndarray:
    """The cuts above and below this one by turns, the nearest first."""
    farthest = max(_NEIGHBOURS, n_cuts / _FARTHEST_ONE_IN)
    distances = np.geomspace(1, farthest, _NEIGHBOURS).round().astype(int)
    return (cut + np.outer(distances, (1, -1))).clip(0, n_cuts - 1).ravel()


def _most_tests(depth: int, task: Task) -> int:
    """How many tests a round may have, so that it takes a fraction of a second.

    The work of a search is taken to be ``(rows / 16 + 250) * 4 ** (d - 3) * tests ** d``, where d
    is the depth, or 3 if that is less. The numbers are rough: they set only how far a round looks.
    """
    depth = max(depth, 3)
    work_for_each_tree = (len(task.answers) / 16 + 250) * 4 ** (depth - 3)
    return int(min(_MOST_TESTS, (_MOST_WORK / work_for_each_tree) ** (1 / depth)))


def _as_plan(tree: Tree, places: dict[Split, int], node: int = 0) -> Plan:
    """The subtree below a node, with each test at its place among a task's answers."""
    test = tree.splits[node]
    if test is None:
        return int(tree.label[node])
    yes, no = tree.children[node]
    return Branch(places[test], _as_plan(tree, places, yes), _as_plan(tree, places, no))
