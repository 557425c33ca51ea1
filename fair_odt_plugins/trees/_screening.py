"""Which tests a fair tree must pass over, so that none of its nodes is a close proxy."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from ..columns import Candidates, Path, Split
from ..problem import Rows
from ..proxies import Proxy, close_proxies, close_tests, following_columns
from ._plan import Branch, Plan

# Row v has the eight bits of the byte v, lowest first.
_BITS_OF_BYTE = (np.arange(256)[:, None] >> np.arange(8)) & 1


class _Node(NamedTuple):
    """The answers that lead to a node, and the positions of its `members` in a screen's `rows`."""

    path: Path
    members: np.ndarray


@dataclass(frozen=True, eq=False)
class ProxyScreen:
    """The tests that a fit has `passed_over` so far, and what it takes to judge more.

    Attributes
    ----------
    rows
        The fitted rows' groups and weights.
    sample_row
        For each of `rows`, its row among the candidates' answers.
    max_strength
        The line above which a proxy is close.
    passed_over
        Each test that no tree may use, with the reason.
    watched
        The nodes where a threshold made a close proxy, each with its column. The thresholds next to
        it would do the same, so every threshold on that column is judged at that node too.
    following
        The columns that follow the groups' probabilities. Few of their thresholds may show it.
    """

    rows: Rows
    sample_row: np.ndarray
    max_strength: float
    passed_over: Mapping[Split, Proxy] = field(default_factory=dict)
    watched: tuple[tuple[_Node, int], ...] = ()
    following: frozenset[int] = frozenset()

    def after_tests(self, candidates: Candidates) -> Self:
        """It also passes over the candidates that are close proxies, alone or where it watches."""
        passing = self._passing(candidates, self._root)
        following = self.following | following_columns(candidates.tests, passing, self.rows)
        found = close_tests(
            candidates.features, candidates.tests, passing, self.rows, self.max_strength, following
        )
        screen = replace(self._with(found), following=following)
        for node, column in self.watched:
            screen = screen._with(self._close_thresholds(candidates, node, column))
        return screen

    def allows(self, plan: Plan, candidates: Candidates) -> bool:
        """Whether no node of the plan is a close proxy."""
        return next(self._close_splits(plan, candidates, self._root), None) is None

    def after_plan(self, plan: Plan, candidates: Candidates) -> Self:
        """It also passes over each test that completes a close proxy in the plan."""
        screen = self
        for node, test, proxy in self._close_splits(plan, candidates, self._root):
            screen = screen._with({test: proxy})
            screen = screen._with(self._close_twins(candidates, node, test))
            if test.operator == "<=":
                screen = screen._with(self._close_thresholds(candidates, node, test.column))
                screen = replace(screen, watched=(*screen.watched, (node, test.column)))
        return screen

    def pruned(self, plan: Plan, candidates: Candidates) -> Plan:
        """The plan with the larger subtree in place of each split on a test that is passed over."""

        def visit(plan: Plan, node: _Node) -> Plan:
            if not isinstance(plan, Branch):
                return plan
            test = candidates.tests[plan.test]
            yes, no = self._children(candidates, node, test)
            if test in self.passed_over:
                return visit(plan.yes if len(yes.members) > len(no.members) else plan.no, node)
            return Branch(plan.test, visit(plan.yes, yes), visit(plan.no, no))

        return visit(plan, self._root)

    @property
    def _root(self) -> _Node:
        return _Node((), np.arange(len(self.sample_row)))

    def _with(self, found: Mapping[Split, Proxy]) -> Self:
        """A test keeps the first reason that was found against it."""
        new = {test: proxy for test, proxy in found.items() if test not in self.passed_over}
        return replace(self, passed_over={**self.passed_over, **new})

    def _close_splits(
        self, plan: Plan, candidates: Candidates, node: _Node
    ) -> Iterator[tuple[_Node, Split, Proxy]]:
        """The first split on each path that has a close proxy for a child."""
        if not isinstance(plan, Branch):
            return
        test = candidates.tests[plan.test]
        yes, no = self._children(candidates, node, test)
        if close := self._close_at(candidates, node, {test: self._weight(yes)}):
            yield node, test, close[test]
            return
        yield from self._close_splits(plan.yes, candidates, yes)
        yield from self._close_splits(plan.no, candidates, no)

    def _close_twins(self, candidates: Candidates, node: _Node, test: Split) -> dict[Split, Proxy]:
        """The tests that split the node as this one does, such as its complement."""
        passing = self._passing(candidates, node)
        yes = passing[candidates.tests.index(test)]
        no = self._weight(node) - yes
        is_twin = np.isclose(passing, yes).all(axis=1) | np.isclose(passing, no).all(axis=1)
        twins = {candidates.tests[i]: passing[i] for i in np.flatnonzero(is_twin).tolist()}
        return self._close_at(candidates, node, twins)

    def _close_thresholds(
        self, candidates: Candidates, node: _Node, column: int
    ) -> dict[Split, Proxy]:
        pairs = zip(candidates.tests, self._passing(candidates, node), strict=True)
        thresholds = {test: weight for test, weight in pairs if test.is_threshold_on(column)}
        return self._close_at(candidates, node, thresholds)

    def _close_at(
        self, candidates: Candidates, node: _Node, passing: Mapping[Split, np.ndarray]
    ) -> dict[Split, Proxy]:
        """Those of the tests that would give the node a child which is a close proxy."""
        if not passing:
            return {}
        whole = self._weight(node)
        paths: list[Path] = []
        weights = []
        for test, weight in passing.items():
            paths += [(*node.path, (test, True)), (*node.path, (test, False))]
            weights += [weight, (whole - weight).clip(min=0)]
        close = close_proxies(
            candidates.features, paths, np.array(weights), self.rows, self.max_strength
        )
        tests = list(passing)
        return {tests[place // 2]: proxy for place, proxy in close.items()}

    def _children(self, candidates: Candidates, node: _Node, test: Split) -> tuple[_Node, _Node]:
        byte, bit = divmod(candidates.tests.index(test), 8)
        passes = self._octets(candidates, node, byte) & (1 << bit) > 0
        yes = _Node((*node.path, (test, True)), node.members[passes])
        no = _Node((*node.path, (test, False)), node.members[~passes])
        return yes, no

    def _octets(self, candidates: Candidates, node: _Node, byte: int) -> np.ndarray:
        """The members' answers to eight of the tests."""
        return candidates.bits.view(np.uint8)[:, byte][self.sample_row[node.members]]

    def _row_weights(self, node: _Node) -> np.ndarray | None:
        return None if self.rows.weight is None else self.rows.weight[node.members]

    def _weight(self, node: _Node) -> np.ndarray:
        """The node's weight in each block."""
        block = self.rows.block[node.members]
        return np.bincount(block, self._row_weights(node), len(self.rows.blocks)).astype(float)

    def _passing(self, candidates: Candidates, node: _Node) -> np.ndarray:
        """The node's weight that passes each test in each block, counted eight tests at a time."""
        n_tests = len(candidates.tests)
        n_blocks = len(self.rows.blocks)
        first_bin = self.rows.block[node.members].astype(np.intp) * len(_BITS_OF_BYTE)
        weight = self._row_weights(node)
        passing = np.empty((n_tests, n_blocks))
        for byte, start in enumerate(range(0, n_tests, 8)):
            bins = first_bin + self._octets(candidates, node, byte)
            histogram = np.bincount(bins, weight, n_blocks * len(_BITS_OF_BYTE))
            by_test = (histogram.reshape(n_blocks, -1) @ _BITS_OF_BYTE).T
            passing[start : start + 8] = by_test[: n_tests - start]
        return passing
