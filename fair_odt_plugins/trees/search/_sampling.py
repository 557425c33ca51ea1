"""A tree to fall back on, from a sample of a table that may be too large to search in time."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...evidence import tightened
from ...problem import InfeasibleConstraintError, UnsupportedConstraintError
from .._plan import Plan, leaf_members
from .._task import Outcome, Task
from ._nodes import LARGE, Workers
from ._pricing import best_relabelling

_SAMPLE = 12_000
_TIME_SHARE, _LEAST_SECONDS = 1 / 3, 0.4


def pass_seconds(task: Task) -> float:
    """Roughly how long it takes to lay out the whole table and find a first split."""
    return task.answers.size / 2e8


def fallback(
    task: Task, workers: Workers, search: Callable[[Task, Workers], Outcome]
) -> Plan | None:
    """A plan for the whole task, which may not be feasible. None if time is ample."""
    clock = workers.clock
    seconds = 2 * pass_seconds(task) * 5 ** max(0, task.depth - 2)
    if len(task.answers) < LARGE or seconds < clock.seconds_left * _TIME_SHARE:
        return None
    with clock.allowing(max(_LEAST_SECONDS, clock.seconds_left * _TIME_SHARE)):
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
    kept = np.sort(np.random.default_rng(0).choice(len(task.answers), _SAMPLE, replace=False))
    share, problem, cells = _SAMPLE / len(task.answers), task.problem, task.cells
    if problem is not None and cells is not None:
        cells = cells[kept]
        weight = cells.sum(axis=0).reshape(-1, 2)
        in_rows = replace(problem, weight=weight * (_SAMPLE / weight.sum()))
        constraints = problem.constraints
        with suppress(UnsupportedConstraintError):  # A user's own may have no tighter form.
            constraints = tuple(tightened(in_rows, 0.5, n_errors=2))
        problem = replace(problem, weight=weight, constraints=constraints)
    return replace(
        task,
        answers=task.answers[kept],
        gain=task.gain[kept],
        size=task.size[kept],
        penalty=task.penalty * share,
        # Well over its share, so that a leaf is seldom too small on the whole table.
        min_leaf=min(task.min_leaf, 3 * task.min_leaf * share + 10),
        problem=problem,
        cells=cells,
        floor=task.floor and task.floor._replace(surplus=task.floor.surplus[kept]),
        start=None,
    )
