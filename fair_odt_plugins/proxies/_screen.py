"""Which candidate tests a fit must pass over, so that no node of its tree is a close proxy."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ..columns import Candidates, Path, Split
from ..problem import Rows
from ._tests import Proxy, block_weight, close_proxies, close_tests, following_columns

# Row v has the eight bits of the byte v, lowest first.
_BITS_OF_BYTE = (np.arange(256)[:, None] >> np.arange(8)) & 1

Splits = Iterable[tuple[Path, Split]]
"""A tree's splits, each with the answers that lead to it. A parent comes before its children."""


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
    watched: tuple[tuple[Path, int], ...] = ()
    following: frozenset[int] = frozenset()

    def after_tests(self, candidates: Candidates) -> Self:
        """It also passes over the candidates that are close proxies, alone or where it watches."""
        passing = self._passing(candidates, self.members(candidates, ()))
        following = self.following | following_columns(candidates.tests, passing, self.rows)
        found = close_tests(
            candidates.features, candidates.tests, passing, self.rows, self.max_strength, following
        )
        screen = replace(self._with(found), following=following)
        for path, column in self.watched:
            screen = screen._with(self._close_thresholds(candidates, path, column))
        return screen

    def allows(self, splits: Splits, candidates: Candidates) -> bool:
        """Whether no node of the tree is a close proxy."""
        return next(self._close_splits(splits, candidates), None) is None

    def after_tree(self, splits: Splits, candidates: Candidates) -> Self:
        """It also passes over each test that completes a close proxy in the tree."""
        screen = self
        for path, test, proxy in self._close_splits(splits, candidates):
            screen = screen._with({test: proxy})
            screen = screen._with(self._close_twins(candidates, path, test))
            if test.operator == "<=":
                screen = screen._with(self._close_thresholds(candidates, path, test.column))
                screen = replace(screen, watched=(*screen.watched, (path, test.column)))
        return screen

    def members(self, candidates: Candidates, path: Path) -> np.ndarray:
        """The positions in `rows` of those who give all these answers."""
        if path and candidates.values is not None:
            # A watched node's tests may no longer be among the candidates.
            is_member = candidates.features.on_path(path, candidates.values)
        else:
            answers = candidates.answers([test for test, _ in path])
            is_member = (answers == [answer for _, answer in path]).all(axis=1)
        return np.flatnonzero(is_member[self.sample_row])

    def _with(self, found: Mapping[Split, Proxy]) -> Self:
        """A test keeps the first reason that was found against it."""
        new = {test: proxy for test, proxy in found.items() if test not in self.passed_over}
        return replace(self, passed_over={**self.passed_over, **new})

    def _close_splits(
        self, splits: Splits, candidates: Candidates
    ) -> Iterator[tuple[Path, Split, Proxy]]:
        """The first split on each path that has a close proxy for a child."""
        found: list[Path] = []
        for path, test in splits:
            if any(path[: len(above)] == above for above in found):
                continue
            passing = self._weight(candidates, (*path, (test, True)))
            if close := self._close_at(candidates, path, {test: passing}):
                found.append(path)
                yield path, test, close[test]

    def _close_twins(self, candidates: Candidates, path: Path, test: Split) -> dict[Split, Proxy]:
        """The tests that split the node as this one does, such as its complement."""
        passing = self._passing(candidates, self.members(candidates, path))
        yes = passing[candidates.tests.index(test)]
        no = self._weight(candidates, path) - yes
        is_twin = np.isclose(passing, yes).all(axis=1) | np.isclose(passing, no).all(axis=1)
        twins = {candidates.tests[i]: passing[i] for i in np.flatnonzero(is_twin).tolist()}
        return self._close_at(candidates, path, twins)

    def _close_thresholds(
        self, candidates: Candidates, path: Path, column: int
    ) -> dict[Split, Proxy]:
        passing = self._passing(candidates, self.members(candidates, path))
        pairs = zip(candidates.tests, passing, strict=True)
        thresholds = {test: weight for test, weight in pairs if test.is_threshold_on(column)}
        return self._close_at(candidates, path, thresholds)

    def _close_at(
        self, candidates: Candidates, path: Path, passing: Mapping[Split, np.ndarray]
    ) -> dict[Split, Proxy]:
        """Those of the tests that would give the node a child which is a close proxy."""
        if not passing:
            return {}
        whole = self._weight(candidates, path)
        paths: list[Path] = []
        weights = []
        for test, weight in passing.items():
            paths += [(*path, (test, True)), (*path, (test, False))]
            weights += [weight, (whole - weight).clip(min=0)]
        close = close_proxies(
            candidates.features, paths, np.array(weights), self.rows, self.max_strength
        )
        tests = list(passing)
        return {tests[place // 2]: proxy for place, proxy in close.items()}

    def _weight(self, candidates: Candidates, path: Path) -> np.ndarray:
        return block_weight(self.rows, self.members(candidates, path))

    def _passing(self, candidates: Candidates, members: np.ndarray) -> np.ndarray:
        """The members' weight that passes each test in each block, eight tests at a time."""
        n_tests = len(candidates.tests)
        n_blocks = len(self.rows.blocks)
        first_bin = self.rows.block[members].astype(np.intp) * len(_BITS_OF_BYTE)
        weight = None if self.rows.weight is None else self.rows.weight[members]
        sample_rows = self.sample_row[members]
        octets = candidates.bits.view(np.uint8)
        passing = np.empty((n_tests, n_blocks))
        for byte, start in enumerate(range(0, n_tests, 8)):
            bins = first_bin + octets[:, byte][sample_rows]
            histogram = np.bincount(bins, weight, n_blocks * len(_BITS_OF_BYTE))
            by_test = (histogram.reshape(n_blocks, -1) @ _BITS_OF_BYTE).T
            passing[start : start + 8] = by_test[: n_tests - start]
        return passing
