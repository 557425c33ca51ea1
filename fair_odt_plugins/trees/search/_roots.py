"""The search below one root test: list the subtrees of both sides, and find the best pair."""

import numpy as np

from .._plan import Branch, Plan
from .._progress import Progress
from ._channels import Channels
from ._column_generation import Relaxation
from ._listing import Lister, ListTooLong
from ._pairing import Minimums, Pairing
from ._sieve import Sieve

# To sift so many pairs of parts takes about as long as to list and pair one subtree.
_JOINS_A_SUBTREE = 50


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

    def worth_searching(self, roots: slice, level: float) -> np.ndarray:
        """Those of `roots` that may have an unseen tree above `level`, and whose lists may fit."""
        is_hopeful = (self.bounds[roots] > level) & (self.too_long_at[roots] < level)
        return roots.start + np.flatnonzero(is_hopeful)

    def search(self, root: int, level: float, target: float) -> tuple[Plan | None, int]:
        """A feasible tree whose value reaches `target`: the best one, if any reaches `level`.

        Also returns the length of the lists. A root whose lists are too long keeps its bound.
        """
        task = self.task
        test = int(self.tests[root])
        best_yes, best_no = self.side_values[root]
        budget = task.max_splits - 1
        cutoff = level - self.offset
        yes_mask, no_mask = self.subtrees.children(self.subtrees.everyone, test)
        try:
            sides = [
                self.lister.unjoined(yes_mask, task.depth - 1, budget, cutoff - best_no),
                self.lister.unjoined(no_mask, task.depth - 1, budget, cutoff - best_yes),
            ]
            yes, no = self.sieve.lists(self.lister, sides, target)
        except ListTooLong:
            self.too_long_at[root] = level
            return None, 0

        minimums = Minimums(
            value=target - self.channels.base_gain + task.penalty,
            lagrangian=target - self.offset,
            minus_splits=-budget,
        )
        lagrangian_range = best_yes + best_no - cutoff + task.resolution
        pair = self.pairing.best(yes, no, minimums, task.resolution, lagrangian_range)
        self.bounds[root] = level
        n_listed = (
            len(yes.sums) + len(no.sums) + sum(side.n_joins for side in sides) // _JOINS_A_SUBTREE
        )
        if pair is None:
            return None, n_listed
        plan = Branch(test, yes.plan(pair[0]), no.plan(pair[1]))
        return self.channels.recode(plan), n_listed
