"""A tree to fall back on, from a sample of a table that may be too large to search in time."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...evidence import tightened
from ...problem import InfeasibleConstraintError, Problem, UnsupportedConstraintError
from .._plan import Plan, leaf_members
from .._task import Outcome, Task
from ._nodes import MANY_PATTERNS
from ._relabelling import best_relabelling
from ._workers import Workers

_SAMPLE_SIZE = 12_000

# The sample is searched for this long, if the time left is less than so many passes over the table.
_SECONDS = 0.4
_FEWEST_PASSES = 6

# A rough cost model: how fast a table is laid out.
_ANSWERS_PER_SECOND = 2e8

# On the sample, the bounds are moved inward by this many standard errors. Those are taken at the
# acceptance rate at which they are largest.
_STANDARD_ERRORS = 2
_WORST_CASE_RATE = 0.5

# On the sample, a leaf must have this many times its share of the least size, and so many rows
# more. It is then seldom too small on the whole table.
_LEAF_FACTOR = 3
_LEAF_EXTRA_ROWS = 10


def pass_seconds(task: Task) -> float:
    """Roughly how long it takes to lay out the whole table and find a first split."""
    return task.answers.size / _ANSWERS_PER_SECOND


def fallback_plan(
    task: Task, workers: Workers, search: Callable[[Task, Workers], Outcome]
) -> Plan | None:
    """A plan for the whole task from a sample of it, which may not be feasible.

    None if the table is small, if time is ample, or if the sample gives no usable tree.
    """
    progress = workers.progress
    has_time = progress.deadline.seconds_left > _FEWEST_PASSES * pass_seconds(task)
    if has_time or len(task.answers) < MANY_PATTERNS:
        return None
    with progress.allowing(_SECONDS):
        try:
            plan = search(_sampled(task), workers).plan
        except InfeasibleConstraintError:
            return None
    if plan is None:
        return None
    sizes = (task.size[rows].sum() for _, rows in leaf_members(plan, task.answers))
    if task.min_leaf and min(sizes) < task.min_leaf:
        return None
    return plan if task.problem is None else best_relabelling(task, plan)


def _sampled(task: Task) -> Task:
    """Some patterns, under bounds tight enough that their tree should also fit the others."""
    n_patterns = len(task.answers)
    kept = np.sort(np.random.default_rng(0).choice(n_patterns, _SAMPLE_SIZE, replace=False))
    share = _SAMPLE_SIZE / n_patterns

    problem = task.problem
    cells = task.cells
    if problem is not None and cells is not None:
        cells = cells[kept]
        problem = _tightened_problem(problem, cells.sum(axis=0).reshape(-1, 2))
    floor = task.floor
    if floor is not None:
        floor = floor._replace(surplus=floor.surplus[kept])
    return replace(
        task,
        answers=task.answers[kept],
        gain=task.gain[kept],
        size=task.size[kept],
        penalty=task.penalty * share,
        min_leaf=min(task.min_leaf, _LEAF_FACTOR * task.min_leaf * share + _LEAF_EXTRA_ROWS),
        problem=problem,
        cells=cells,
        floor=floor,
        start=None,
    )


def _tightened_problem(problem: Problem, weight: np.ndarray) -> Problem:
    """The problem for a sample with this `weight` in each cell."""
    # Standard errors depend on the number of rows, whatever their weights add up to.
    in_rows = replace(problem, weight=weight * (_SAMPLE_SIZE / weight.sum()))
    constraints = problem.constraints
    with suppress(UnsupportedConstraintError):  # A user's own may have no tighter form.
        constraints = tuple(tightened(in_rows, _WORST_CASE_RATE, n_errors=_STANDARD_ERRORS))
    return replace(problem, weight=weight, constraints=constraints)
