"""Growing the segments: a regression tree of the expected groups, best split first."""

import numpy as np

from ...columns import Path, Split, by_levels
from ...problem import Rows, share
from ...proxies import Proxy, close_nodes, strongest_first
from ...support import Deadline, Label
from ...trees import Tree
from .._scored_columns import ScoredColumns

# The tree grows on a sample of the people, which bounds its time.
_MOST_PEOPLE = 60_000

# A segment needs this share of them, or this many: a rare group needs small ones.
_SMALLEST_SHARE = 0.005
_ENOUGH_PEOPLE = 25


class Growth:
    """A tree of the candidate tests that explains the `targets`, by least squares under `weight`.

    Those are for the given rows at these `positions`. Every segment has some of the rule's `rows`,
    and none is a close proxy as a whole.
    """

    def __init__(
        self,
        data: ScoredColumns,
        rows: Rows,
        positions: np.ndarray,
        targets: np.ndarray,
        weight: np.ndarray,
    ) -> None:
        self.data = data
        self.rows = rows
        sample = np.sort(np.random.default_rng(0).permutation(len(positions))[:_MOST_PEOPLE])
        self.values = {column: values[positions[sample]] for column, values in data.values.items()}
        self.columns = list(by_levels(data.features, data.tests, self.values))
        self.fewest_people = np.clip(_SMALLEST_SHARE * len(sample), 1, _ENOUGH_PEOPLE)
        weight = weight[sample]
        targets = targets[sample] - share(weight @ targets[sample], weight.sum())
        targets = share(targets, np.sqrt(np.sum(weight @ targets**2)))
        self.amounts = np.array([np.ones(len(sample)), weight, *(weight * targets.T)])
        self.splits: list[Split | None] = []
        self.children: list[tuple[int, int]] = []
        self.paths: list[Path] = []
        self.gains: dict[int, np.ndarray] = {}
        self.passed_over: list[Proxy] = list(data.passed_over)
        self._add_leaf(())

    def run(self, max_segments: int, least_gain: float, deadline: Deadline) -> bool:
        """Split while that explains over `least_gain` of the variance. False if time ran out."""
        while self.data.tests and len(self.gains) < max_segments:
            leaf = max(self.gains, key=lambda leaf: self.gains[leaf].max())
            test = int(self.gains[leaf].argmax())
            if self.gains[leaf][test] <= least_gain:
                break
            if deadline.has_passed:
                return False
            self.gains[leaf][test] = -np.inf
            self._split_if_allowed(leaf, self.data.tests[test])
        return True

    def tree(self, classes: tuple[Label, ...]) -> Tree:
        """Its labels and counts are blank."""
        return Tree(
            self.data.features,
            classes,
            tuple(self.splits),
            np.array(self.children),
            label=np.zeros(len(self.splits), dtype=int),
            counts=np.zeros((len(self.splits), 2)),
            reads_groups=self.data.reads_groups,
            passed_over_proxies=strongest_first(self.passed_over),
        )

    def _split_if_allowed(self, leaf: int, test: Split) -> None:
        data = self.data
        yes, no = branches = [(*self.paths[leaf], (test, answer)) for answer in (True, False)]
        if not all(self.rows.kept(data.features.on_path(b, data.values)).any() for b in branches):
            return
        rows = data.judged_rows or self.rows
        close = close_nodes(data.features, branches, data.values, rows, data.max_proxy_strength)
        self.passed_over += close
        if not close:
            del self.gains[leaf]
            self.splits[leaf] = test
            self.children[leaf] = self._add_leaf(yes), self._add_leaf(no)

    def _add_leaf(self, path: Path) -> int:
        leaf = len(self.splits)
        self.splits.append(None)
        self.children.append((-1, -1))
        self.paths.append(path)
        self.gains[leaf] = self._test_gains(path)
        return leaf

    def _test_gains(self, path: Path) -> np.ndarray:
        """The share of the variance that each test explains, if both its branches are large."""
        members = self.data.features.on_path(path, self.values) if path else slice(None)
        amounts = self.amounts[:, members]
        passing = np.empty((len(self.data.tests), len(amounts)))
        for places, answers, level in self.columns:
            by_level = [np.bincount(level[members], each, answers.shape[1]) for each in amounts]
            passing[places] = answers @ np.transpose(by_level)
        whole = amounts.sum(axis=1)
        sums = np.array([passing, whole - passing]).transpose(2, 0, 1)
        people, weight = sums[:2]
        gains = share(sums[2:] ** 2, weight).sum(axis=(0, 1))
        gains -= share(whole[2:] @ whole[2:], whole[1])
        return np.where(people.min(axis=0) >= self.fewest_people, gains, -np.inf)
