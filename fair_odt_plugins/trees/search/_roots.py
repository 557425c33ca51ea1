"""The search below the root: list the subtrees of both sides, and find the best pair."""

import numpy as np

from .._plan import Plan
from .._progress import Progress
from ._channels import Channels
from ._column_generation import Relaxation
from ._listing import Lister, ListTooLong, Sides
from ._pairing import Minimums, Pairing
from ._sieve import Sieve

# To sift so many pairs of parts takes about as long as to list and pair one subtree.
_JOINS_A_SUBTREE = 50

# So many sums take a few megabytes, and too little time to need interrupting.
_SUMS_AT_ONCE = 2**17


class Roots:
    """The tests at the root, the most promising first. A `root` is a position among them.

    ``bounds[root]`` is an upper bound on the feasible trees under it that have not been seen yet.
    Different roots may be searched in different threads.
    """

    def __init__(
        self, channels: Channels, relaxation: Relaxation, sieve: Sieve, progress: Progress
    ) -> None:
        self.channels = channels
        self.sieve = sieve
        self.task = task = channels.task
        self.subtrees = subtrees = relaxation.subtrees
        tests, side_values = subtrees.side_values(subtrees.everyone, task.depth, task.max_splits)
        order = np.argsort(-side_values.sum(axis=1), kind="stable")
        self.tests = tests[order]
        self.side_values = side_values[order]
        # The threads now take a root each, so each subtree is solved in one thread.
        subtrees.workers = subtrees.workers.serial()

        self.lister = Lister(channels, relaxation.coefficients, subtrees)
        self.pairing = Pairing(channels, progress)
        # A feasible tree is worth at most its two sides' Lagrangian values plus this.
        self.offset = (
            relaxation.constant - task.penalty + channels.rounding_margin(relaxation.coefficients)
        )
        self.bounds = self.side_values.sum(axis=1) + self.offset
        # The level at which a root's lists passed the memory cap. Lower levels would too.
        self.too_long_at = np.full(len(tests), -np.inf)

    def __len__(self) -> int:
        return len(self.tests)

    @property
    def per_search(self) -> int:
        """How many roots are searched at once. Up to depth 2, one table has all their sides."""
        if self.task.depth > 2:
            return 1
        return max(1, _SUMS_AT_ONCE // (len(self.tests) * self.channels.width + 1))

    def worth_searching(self, roots: slice, level: float) -> list[np.ndarray]:
        """Those of `roots` that may have an unseen tree above `level`, and whose lists may fit."""
        is_hopeful = (self.bounds[roots] > level) & (self.too_long_at[roots] < level)
        hopeful = roots.start + np.flatnonzero(is_hopeful)
        return [hopeful[i : i + self.per_search] for i in range(0, len(hopeful), self.per_search)]

    def search(self, roots: np.ndarray, level: float, target: float) -> tuple[Plan | None, int]:
        """A feasible tree whose value reaches `target`: the best one, if any reaches `level`.

        Also returns the length of the lists. A root whose lists are too long keeps its bound.
        """
        task = self.task
        cutoff = level - self.offset
        try:
            sides, n_joins = self._sides(roots, cutoff, target)
        except ListTooLong:
            self.too_long_at[roots] = level
            return None, 0

        minimums = Minimums(
            value=target - self.channels.base_gain + task.penalty,
            lagrangian=target - self.offset,
            minus_splits=1 - task.max_splits,
        )
        lagrangian_range = self.side_values[roots[0]].sum() - cutoff + task.resolution
        plan = self.pairing.best(sides, minimums, task.resolution, lagrangian_range)
        self.bounds[roots] = level
        n_listed = len(sides.parts.sums) + n_joins // _JOINS_A_SUBTREE
        return None if plan is None else self.channels.recode(plan), n_listed

    def _sides(self, roots: np.ndarray, cutoff: float, target: float) -> tuple[Sides, int]:
        """The subtrees on the roots' sides, and how many pairs of parts were looked at."""
        depth = self.task.depth
        everyone = self.subtrees.everyone
        if depth <= 2:
            return self.lister.sides_from_table(everyone, depth, cutoff, self.tests[roots]), 0
        (root,) = roots
        test = int(self.tests[root])
        best_yes, best_no = self.side_values[root]
        budget = self.task.max_splits - 1
        yes_mask, no_mask = self.subtrees.children(everyone, test)
        sides = [
            self.lister.unjoined(yes_mask, depth - 1, budget, cutoff - best_no),
            self.lister.unjoined(no_mask, depth - 1, budget, cutoff - best_yes),
        ]
        yes, no = self.sieve.lists(self.lister, sides, target)
        return Sides.of(test, yes, no), sum(side.n_joins for side in sides)
