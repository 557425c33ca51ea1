"""The search without fairness constraints, from a first good tree to the proof."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from .._plan import Plan
from .._task import UNLIMITED, Outcome, Task
from ._kernels import FORBIDDEN, LeafRule
from ._nodes import MANY_PATTERNS, AnswerBits, Entries, compile_kernels, tree_seconds
from ._pruning import Pruned, prunings
from ._subtrees import Choice, Subtrees, leaf_sizes
from ._workers import Workers

# Past the deadline, the first greedy tree may still take this long. It beats a single leaf.
# A large table cannot be laid out in that time, and gets a tree from a sample instead.
_GRACE_SECONDS = 0.2

# A search that is expected to take longer starts with greedy trees, in case it is cut short.
_SLOW_SECONDS = 1


def search_unconstrained(task: Task, workers: Workers) -> Outcome:
    """The best tree found by the deadline, and an upper bound on every tree's value."""
    subtrees = _make_subtrees(task, workers)
    with workers.progress.deadline.paused():
        compile_kernels(subtrees.entries.weight.dtype, task.depth)
    search = _Search(task, subtrees)
    try:
        search.run()
    except TimeoutError:
        if len(task.answers) < MANY_PATTERNS:
            with suppress(TimeoutError), workers.progress.allowing(_GRACE_SECONDS):
                search.try_greedy(lookahead=1)
                search.try_greedy(lookahead=2)
    return search.outcome


def plans_by_size(task: Task, workers: Workers, sizes: Sequence[int]) -> list[Plan]:
    """A tree within each number of splits, from one pass.

    They are the best ones if the kernels reach the task's depth in a short time, and else good.
    """
    subtrees = _make_subtrees(task, workers)
    with workers.progress.deadline.paused():
        compile_kernels(subtrees.entries.weight.dtype, task.depth)
    depth = min(task.depth, subtrees.kernel_depth)
    while (
        depth > 2 and tree_seconds(subtrees.entries, task.answers.shape[1], depth) > _SLOW_SECONDS
    ):
        depth -= 1
    plans = [subtrees.plan(subtrees.everyone, depth, size) for size in sizes]
    for lookahead in range(2, depth + 1) if depth < task.depth else ():
        pruned = _greedy_by_size(subtrees, task.depth, lookahead)
        rivals = (pruned[: size + 1][-1].plan for size in sizes)
        plans = [max(pair, key=task.value) for pair in zip(plans, rivals, strict=True)]
    return plans


def _greedy_by_size(subtrees: Subtrees, depth: int, lookahead: int) -> list[Pruned]:
    full = subtrees.plan(subtrees.everyone, depth, UNLIMITED, lookahead)
    return prunings(subtrees, full, subtrees.everyone)


def _make_subtrees(task: Task, workers: Workers) -> Subtrees:
    """Lay out the task in as few channels, and as narrow a type, as it allows."""
    size, min_leaf = leaf_sizes(task)
    gain = task.gain
    channels = np.column_stack([gain, size]) if min_leaf else gain
    rule = LeafRule(min_leaf, worst=0)
    surplus = None
    if task.floor is not None:
        surplus = task.floor.surplus
        entries = Entries.of(np.column_stack([channels, surplus]))
        rule = LeafRule(min_leaf, worst=FORBIDDEN, guarded=task.floor.label)
    elif gain.shape[1] == 2 and not min_leaf:
        # Only the difference between two classes matters, which halves the tables.
        gain = gain - gain[:, :1]
        largest_sum = max(gain[gain > 0].sum(), -gain[gain < 0].sum())
        entries = Entries.of(gain[:, 1:], _table_type(largest_sum))
    else:
        largest_sum = max(gain.sum(), size.sum() if min_leaf else 0)
        entries = Entries.of(channels, _table_type(largest_sum))
    return Subtrees(
        task.answers,
        AnswerBits.of(task.answers),
        gain,
        entries,
        task.penalty,
        size,
        rule,
        workers,
        surplus=surplus,
    )


def _table_type(largest_sum: float) -> type[np.number]:
    """Tables of 16-bit integers are the fastest, but every sum must fit in one."""
    return np.int16 if largest_sum < 2**15 else np.float64


class _Search:
    """Keeps `outcome` valid at every moment, so that the clock can stop it anywhere."""

    def __init__(self, task: Task, subtrees: Subtrees) -> None:
        self.task = task
        self.subtrees = subtrees
        # A tree's value in the task is its value in `subtrees` plus this.
        self.offset = task.gain[:, 0].sum() - subtrees.gain[:, 0].sum()
        self.outcome = Outcome(task.first_plan, task.first_bound)
        self.value = task.value(self.outcome.plan)

    def run(self) -> None:
        task = self.task
        subtrees = self.subtrees
        if tree_seconds(subtrees.entries, task.answers.shape[1], task.depth) > _SLOW_SECONDS:
            for lookahead in range(2, min(task.depth, subtrees.kernel_depth + 1)):
                self.try_greedy(lookahead)
                if task.is_proved(self.outcome):
                    return
        choice = subtrees.choose(
            subtrees.everyone, task.depth, task.max_splits, progress=self._on_progress
        )
        self._offer_choice(choice)
        self.outcome = self.outcome._replace(bound=self.value)

    def try_greedy(self, lookahead: int) -> None:
        """Offer the tree in which each test is the best for the next `lookahead` levels."""
        everyone = self.subtrees.everyone
        self._offer(self.subtrees.plan(everyone, self.task.depth, self.task.max_splits, lookahead))
        if self.task.max_splits < UNLIMITED:
            by_size = _greedy_by_size(self.subtrees, self.task.depth, lookahead)
            self._offer(by_size[: self.task.max_splits + 1][-1].plan)

    def _offer_choice(self, choice: Choice) -> None:
        """Build the tree that starts with `choice`, if it would beat the incumbent."""
        if choice.value + self.offset > self.value:
            everyone = self.subtrees.everyone
            plan = self.subtrees.follow(choice, everyone, self.task.depth, self.task.max_splits)
            self._offer(plan)

    def _offer(self, plan: Plan) -> None:
        value = self.task.value(plan)
        if value > self.value:
            self.outcome = self.outcome._replace(plan=plan)
            self.value = value
        self.subtrees.workers.progress.show(self.value, self.outcome.bound)

    def _on_progress(self, best: Choice, tests: np.ndarray, bounds: np.ndarray) -> None:
        bound = min(self.outcome.bound, bounds.max(initial=best.value) + self.offset)
        root_bounds = np.full(self.task.answers.shape[1], bound)
        root_bounds[tests] = bounds + self.offset
        self.outcome = self.outcome._replace(bound=bound, root_bounds=root_bounds)
        self.subtrees.workers.progress.show(self.value, bound)
        self._offer_choice(best)
