"""The exact search for optimal trees, which docs/search.md describes.

Numba is loaded by the first search, and not by this import. From the bottom up:

- `_lanes`, `_kernels` and `_nodes` solve up to four levels, from tables of pair counts.
- `_subtrees` adds branch and bound above those, and `_unconstrained` runs it on a task.
- `_channels`, `_side_tables` and `_column_generation` give a Lagrangian bound on fair trees.
- `_listing`, `_joining`, `_sieve`, `_pairing` and `_roots` search all the trees near that bound.
- `_relabelling`, `_growing`, `_pruning` and `_sampling` are heuristics that find good trees.
- `_fair` runs the steps of a search under constraints.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

import numpy as np
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from ...support import Deadline
from .._plan import Plan
from .._progress import Progress
from .._task import UNLIMITED, Outcome, Task, TooLargeError
from ._relabelling import best_relabelling
from ._workers import Workers

__all__ = [
    "MAX_BLOCKS",
    "MAX_DEPTH",
    "MAX_TESTS",
    "best_relabelling",
    "limit_passed",
    "search",
    "search_sizes",
]

# Past these limits, the search would not end, or its tables would not fit in memory. A table has an
# entry for each class and pair of tests. A block is a group within a stratum.
MAX_DEPTH = 8
MAX_TESTS = 2000
MAX_BLOCKS = 1000
_MOST_TABLE_ENTRIES = 2**24


def limit_passed(task: Task) -> str | None:
    """Why the search cannot take the task, if it cannot."""
    n_tests = task.answers.shape[1]
    n_classes = task.gain.shape[1]
    if task.depth > MAX_DEPTH:
        return f"The depth is {task.depth}, and the most is {MAX_DEPTH}."
    if n_tests > MAX_TESTS or n_classes * n_tests**2 > _MOST_TABLE_ENTRIES:
        most = min(MAX_TESTS, int((_MOST_TABLE_ENTRIES / n_classes) ** 0.5))
        return (
            f"X has {n_tests:,} distinct binary features, and the most for {n_classes} classes is "
            f"{most:,}. Select fewer."
        )
    if task.problem is not None and len(task.problem.blocks) > MAX_BLOCKS:
        return (
            f"There are {len(task.problem.blocks):,} groups, counted in each stratum, and the most "
            f"is {MAX_BLOCKS:,}. Merge some."
        )
    return None


def search(
    task: Task, progress: Progress, threads: int | None, *, time_share: float = 1
) -> Outcome:
    """The best plan that can be found in a share of the time left, and a bound.

    Raises `InfeasibleConstraintError` if it proves that no tree meets the constraints.
    """
    task = _checked(task)
    if task.problem is None:
        single_leaf = Outcome(task.best_leaf, task.first_bound)
        if task.is_proved(single_leaf):
            return single_leaf
    with progress.deadline.paused():
        from ._fair import search_fair
        from ._sampling import fallback_plan, pass_seconds
        from ._unconstrained import search_unconstrained

    with _workers(progress, threads, time_share) as workers:
        run = search_unconstrained if task.problem is None else search_fair
        fallback = fallback_plan(task, workers, run)
        if fallback is not None and progress.deadline.seconds_left < pass_seconds(task):
            return Outcome(task.best_of(task.first_plan, fallback), task.first_bound)
        outcome = run(task, workers)
        # The fallback depends on the clock, so it has no part in a search that finishes.
        if fallback is None or task.is_proved(outcome):
            return outcome
        return outcome._replace(plan=task.best_of(outcome.plan, fallback))


def search_sizes(
    task: Task, progress: Progress, threads: int | None, sizes: Sequence[int]
) -> list[Plan]:
    """A good plan within each number of splits, without constraints, or a `TimeoutError`."""
    with progress.deadline.paused():
        from ._unconstrained import plans_by_size

    with _workers(progress, threads, time_share=1) as workers:
        return plans_by_size(_checked(task), workers, sizes)


def _checked(task: Task) -> Task:
    """Without the limits on a tree's size that cannot bind, since the search is quicker so."""
    limits_splits = task.max_splits < 2**task.depth - 1
    task = replace(
        task,
        depth=min(task.depth, task.max_splits),
        max_splits=task.max_splits if limits_splits else UNLIMITED,
        min_leaf=task.min_leaf if task.min_leaf > 1 else 0,
    )
    if reason := limit_passed(task):
        raise TooLargeError(reason)
    return task


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def _workers(progress: Progress, threads: int | None, time_share: float) -> Iterator[Workers]:
    threads = threads or cpu_count()
    # BLAS's own threads would compete with the search's.
    one_each = _thread_pools().limit(limits=1, user_api="blas")
    with (
        one_each,
        progress.allowing(progress.deadline.seconds_left * time_share),
        ThreadPoolExecutor(threads) as pool,
    ):
        try:
            yield Workers(progress, threads, pool if threads > 1 else None)
        finally:
            # After Ctrl-C, this is what stops the threads.
            progress.deadline = Deadline.after(0)
