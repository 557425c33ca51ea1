"""The search without constraints, from a first good tree to the proof."""

from contextlib import suppress

import numpy as np

from .._clock import OutOfTime
from .._plan import Plan
from .._task import Outcome, Task, whole_numbers
from ._kernels import FORBIDDEN
from ._nodes import LARGE, Entries, LeafRule, Workers, compile_kernels, table_seconds
from ._subtrees import Choice, Subtrees

# Past the deadline, the first greedy tree may still take this long. It beats a single leaf.
# A large table cannot be laid out in that time, and gets a tree from a sample instead.
_GRACE_SECONDS = 0.2


def search_unconstrained(task: Task, workers: Workers) -> Outcome:
    subtrees = _subtrees(task, workers)
    with workers.clock.paused():
        compile_kernels(subtrees.entries.weight.dtype, task.depth)
    search = _Search(task, subtrees)
    try:
        search.run()
    except OutOfTime:
        with suppress(OutOfTime), workers.clock.allowing(_GRACE_SECONDS):
            for lookahead in (1, 2) if len(task.answers) < LARGE else ():
                search.try_greedy(lookahead)
    return search.outcome


def leaf_sizes(task: Task) -> tuple[np.ndarray, float]:
    """Each pattern's size and the least size of a leaf, in whole numbers. 0 means no least."""
    if not task.min_leaf:
        return task.size, 0.0
    size, unit = whole_numbers(task.size)
    return size, float(min(np.ceil(task.min_leaf / unit * (1 - 1e-12)), size.sum()))


def _subtrees(task: Task, workers: Workers) -> Subtrees:
    size, min_leaf = leaf_sizes(task)
    if (floor := task.floor) is not None:
        entries = Entries.of(np.column_stack([task.gain, *[size] * bool(min_leaf), floor.surplus]))
        rule = LeafRule(min_leaf, FORBIDDEN, floor.label)
        return Subtrees(
            task.answers, task.gain, entries, task.penalty, size, rule, workers, None, floor.surplus
        )
    if task.gain.shape[1] == 2 and not min_leaf:
        # Only the difference between two classes matters, which halves the tables.
        gain = task.gain - task.gain[:, :1]
        channels = gain[:, 1:]
        reach = max(gain[gain > 0].sum(), -gain[gain < 0].sum())
    else:
        gain = task.gain
        channels = np.column_stack([gain, size]) if min_leaf else gain
        reach = max(gain.sum(), size.sum() if min_leaf else 0)
    entries = Entries.of(channels, np.int16 if reach < 2**15 else np.float64)
    return Subtrees(task.answers, gain, entries, task.penalty, size, LeafRule(min_leaf, 0), workers)


class _Search:
    """Keeps `outcome` valid at every moment, so that the clock can stop it anywhere."""

    def __init__(self, task: Task, subtrees: Subtrees) -> None:
        self.task, self.subtrees = task, subtrees
        self.offset = task.gain[:, 0].sum() - subtrees.gain[:, 0].sum()
        self.outcome = Outcome(task.first_plan, task.first_bound)
        self.value = task.value(self.outcome.plan)

    def run(self) -> None:
        task, subtrees = self.task, self.subtrees
        n_tests, entries = task.answers.shape[1], subtrees.entries
        seconds = table_seconds(entries, len(entries.run), n_tests) * n_tests ** (task.depth - 2)
        if seconds > 1:
            for lookahead in range(2, min(task.depth, subtrees.kernel_depth + 1)):
                self.try_greedy(lookahead)
                if task.is_proved(self.outcome):
                    return
        choice = subtrees.choose(subtrees.everyone, task.depth, task.max_splits, watch=self._watch)
        self._follow(choice)
        self.outcome = self.outcome._replace(bound=self.value)

    def try_greedy(self, lookahead: int) -> None:
        task, subtrees = self.task, self.subtrees
        self._offer(subtrees.plan(subtrees.everyone, task.depth, task.max_splits, lookahead))

    def _follow(self, choice: Choice) -> None:
        if choice.value + self.offset > self.value:
            task, subtrees = self.task, self.subtrees
            self._offer(subtrees.follow(choice, subtrees.everyone, task.depth, task.max_splits))

    def _offer(self, plan: Plan) -> None:
        if (value := self.task.value(plan)) > self.value:
            self.outcome, self.value = self.outcome._replace(plan=plan), value
        self.subtrees.workers.clock.show(self.value, self.outcome.bound)

    def _watch(self, best: Choice, tests: np.ndarray, bounds: np.ndarray) -> None:
        bound = min(self.outcome.bound, bounds.max(initial=best.value) + self.offset)
        root_bounds = np.full(self.task.answers.shape[1], bound)
        root_bounds[tests] = bounds + self.offset
        self.outcome = self.outcome._replace(bound=bound, root_bounds=root_bounds)
        self.subtrees.workers.clock.show(self.value, bound)
        self._follow(best)
