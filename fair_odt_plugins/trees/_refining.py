"""Better thresholds, from around a tree that is optimal on the present ones."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from ._base import PreparedTree, Solved
from ._candidates import Questions, even_thresholds, is_whole, threshold_between
from ._clock import working_time
from ._plan import Branch, Plan
from ._sample import Sample, reduce
from .features import Split
from .tree import Tree

MOST_ROWS = 200_000
"""Above this, a round costs more than the first search, for thresholds that gain little."""

# Each test's neighbours are this many to a side, from the next value to a sixth of all away.
_NEIGHBOURS = 6


def refine(
    solve: Callable[[PreparedTree], Solved],
    prepared: PreparedTree,
    depth: int,
    split_cost: float,
    deadline: float,
) -> Solved:
    """Solve, and then again on better thresholds until the tree stops improving.

    A round has as many tests as keep it quick. The last one has all the first tests and the
    tree's, so that the proof covers them. The `deadline` is in `working_time`.
    """

    def is_late() -> bool:
        """Laying out the last round takes about as long as preparing the first did."""
        return working_time() + prepared.seconds >= deadline

    proved = best = solve(prepared)
    if proved.status != "optimal" or not depth or is_late():
        return proved
    thresholds = _Thresholds(prepared.questions, prepared.sample, is_late)
    first = prepared.questions.tests
    room = _room_for_tests(
        depth, len(prepared.task.answers), fair=prepared.task.problem is not None
    )

    def rounds() -> Iterator[tuple[list[Split], bool]]:
        """Tests to try, until some do better, and whether they include the first."""
        near = thresholds.around(best.tree)[: max(room - len(best.tree.tests), 2**depth)]
        if not is_late():
            yield near, False
        if is_late():
            yield first, True
            return
        finer = thresholds.evenly(room - len(near) - len(first))
        if finer or len(near) + len(first) <= room:
            yield near + first + finer, True
        elif best is not proved:
            yield first, True

    def is_perfect() -> bool:
        task = best.prepared.task
        return best is proved and not split_cost and task.value(best.plan) == task.gain.sum()

    while thresholds.order and not is_perfect():
        for tests, has_first in rounds():
            if best is proved and is_late():
                return proved
            found = solve(_starting_from(best.tree, prepared, tests, depth, split_cost))
            is_better = found.value > best.value + 1e-9 * abs(best.value)
            if has_first and found.status == "optimal":
                proved = found
            elif has_first and (is_better or best is not proved):
                return found
            if is_better:
                best = found
                break
        else:
            break
    return proved


def _starting_from(
    tree: Tree, prepared: PreparedTree, tests: list[Split], depth: int, split_cost: float
) -> PreparedTree:
    """The same rows with the tree's tests and these, and with the tree as the one to beat."""
    features, _, bits, values = prepared.questions
    assert values is not None
    # The tree's come first, so that they are the ones kept among equals.
    tests = [*tree.tests, *sorted(set(tests) - set(tree.tests), key=features.order)]
    questions = Questions.of(features, tests, len(bits), values)
    task, kept = reduce(questions, prepared.sample, depth, split_cost)
    start = _as_plan(tree, {tests[i]: place for place, i in enumerate(kept)})
    return prepared._replace(questions=questions, task=replace(task, start=start), kept=kept)


class _Thresholds:
    """The numeric columns that have values between their candidate thresholds.

    A wide table takes seconds to sort and scan, so the columns that are left once it `is_late`
    are passed over.
    """

    def __init__(self, questions: Questions, sample: Sample, is_late: Callable[[], bool]) -> None:
        self.questions, self.sample = questions, sample
        self.is_late = is_late
        self.values = questions.values or {}
        self.order: dict[int, np.ndarray] = {}
        self.gaps: dict[int, int] = {}
        for i, column in self.values.items() if len(sample.label) <= MOST_ROWS else ():
            if questions.features.columns[i].kind == "number" and not is_late():
                order = np.argsort(column, kind="stable")[: np.count_nonzero(~np.isnan(column))]
                gaps = np.count_nonzero(column[order[1:]] > column[order[:-1]])
                if gaps > sum(test[:2] == (i, "<=") for test in questions.tests):
                    self.order[i], self.gaps[i] = order, int(gaps)
        self.whole = {i: is_whole(self.values[i][order]) for i, order in self.order.items()}
        self.gain = (
            np.eye(len(sample.classes))[sample.target] * sample.worth[:, None]
            if self.order
            else None
        )

    def around(self, tree: Tree) -> list[Split]:
        """Each test's neighbours and each node's best cut in every column, likeliest first."""
        asked = dict(zip(tree.tests, self._answers(tree), strict=True))
        offers = []
        for node, path in tree.walk():
            if self.is_late():
                break
            inside = np.ones(len(self.sample.label), dtype=bool)
            for test, answer in path:
                inside &= asked[test] == answer
            if (own := tree.splits[node]) is not None or len(path) < tree.depth:
                offers += self._offers(inside, own)
        ranked = (test for tests in zip_longest(*offers) for test in tests if test is not None)
        return [test for test in dict.fromkeys(ranked) if test not in asked]

    def evenly(self, most: int) -> list[Split]:
        """At most so many more thresholds. What one column cannot use is left to the others."""
        tests: list[Split] = []
        for done, i in enumerate(sorted(self.order, key=self.gaps.__getitem__)):
            if (share := (most - len(tests)) // (len(self.order) - done)) > 0:
                tests += [Split(i, "<=", limit) for limit in even_thresholds(self.values[i], share)]
        return tests

    def _answers(self, tree: Tree) -> Iterator[np.ndarray]:
        return (tree.features.passes(test, self.values[test.column]) for test in tree.tests)

    def _offers(self, inside: np.ndarray, own: Split | None) -> list[list[Split]]:
        assert self.gain is not None
        total, best, near = self.gain[inside].sum(axis=0), [], []
        for i, order in self.order.items():
            if self.is_late():
                break
            rows = order[inside[order]]
            values = self.values[i][rows]
            if not len(ends := np.flatnonzero(values[1:] > values[:-1])):
                continue
            below = self.gain.take(rows, axis=0).cumsum(axis=0)[ends].T.copy()
            score = below.max(axis=0) + (total[:, None] - below).max(axis=0)
            places = [int(score.argmax())]
            if own is not None and own[:2] == (i, "<="):
                here = values[ends].searchsorted(own.value, "right") - 1
                steps = np.geomspace(1, max(_NEIGHBOURS, len(ends) / 6), _NEIGHBOURS).round()
                places += (here + np.outer(steps, (1, -1))).clip(0, len(ends) - 1).ravel().tolist()
            pairs = (values[ends[int(place)] :] for place in places)
            tests = [Split(i, "<=", threshold_between(pair, self.whole[i])) for pair in pairs]
            best.append((-score.max(), tests[0]))
            near += tests if len(tests) > 1 else []
        return [near, [test for _, test in sorted(best)]]


def _room_for_tests(depth: int, n_rows: int, *, fair: bool) -> int:
    """How many tests a round may have, so that it takes a fraction of a second."""
    # A fair search lists under each root test in Python, so there the tests cost more.
    work, most = (1e10, 100) if fair else (2e11, 800)
    each = (n_rows / 16 + 250) * 4 ** max(0, depth - 3)
    return int(min(most, (work / each) ** (1 / max(depth, 3))))


def _as_plan(tree: Tree, places: dict[Split, int], node: int = 0) -> Plan:
    if (test := tree.splits[node]) is None:
        return int(tree.label[node])
    return Branch(places[test], *(_as_plan(tree, places, child) for child in tree.children[node]))
