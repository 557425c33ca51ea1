"""One solve of a tree model: its size check, its warm start and the reading of its result."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...solvers import Settings, Solution, SolverError, solve
from .._plan import Plan
from .._progress import Progress
from .._task import Outcome, Task, TooLargeError
from ..search import limit_passed, search
from ._flow import FlowModel
from ._structure import TreeModel

# A solver needs about 200 bytes for each coefficient, so the largest model takes about 4 GB.
_GIGABYTES_PER_COEFFICIENT = 2e-7
_MOST_COEFFICIENTS = 20_000_000

# With `accelerate`, the exact search leaves the solver at least the rest of the time.
_SEARCH_TIME_SHARE = 0.5

# If the search has proved its tree, the solver gets only this long to confirm it from the cut.
_CONFIRMING_SECONDS = 2.0

# The solvers' default feasibility tolerance. It can move the objective by this share of all gain.
_SOLVER_TOLERANCE = 1e-6

# If two trees' values can differ by less than this share of the largest gain, the default
# tolerances might not tell them apart.
_PRECISE_BELOW = 1e-4


class Work(NamedTuple):
    """Which `solver` ran, with how many `lazy_cuts`, and whether the search had its own proof."""

    solver: str
    lazy_cuts: int
    search_proved: bool
    left_gurobi: bool = False


def solve_tree(
    formulation: type[TreeModel],
    task: Task,
    progress: Progress,
    solver: str,
    settings: Settings,
    *,
    accelerate: bool,
) -> tuple[Outcome, Work]:
    """Solve a task as an integer program.

    With `accelerate`, the exact search runs first, and gives the solver a warm start and a cut.
    """
    _refuse_if_too_large(formulation, task)
    known = Outcome(task.best_leaf, task.first_bound)
    accelerate = accelerate and not limit_passed(task)
    if accelerate:
        known = search(task, progress, settings.threads, time_share=_SEARCH_TIME_SHARE)
    seconds = progress.deadline.seconds_left
    search_proved = accelerate and task.is_proved(known)
    if search_proved:
        seconds = min(seconds, _CONFIRMING_SECONDS)

    with progress.allowing(seconds):
        try:
            model = formulation(task, progress)
        except TimeoutError:
            solver_name = "gurobi" if solver == "gurobi" else "highs"
            return known, Work(solver_name, 0, search_proved)
        solution = _run(model, known if accelerate else None, solver, settings)
    if solution.status == "infeasible":
        if known.plan is not None:
            raise SolverError(f"{solution.solver} calls the model infeasible, but a tree fits it.")
        raise _infeasible_error(task, progress, solution.solver, settings)
    work = Work(solution.solver, solution.lazy_cuts, search_proved, solution.left_gurobi)
    return _read_outcome(model, solution, known), work


def _run(model: TreeModel, known: Outcome | None, solver: str, settings: Settings) -> Solution:
    """Run the solver. `known` is the outcome of the exact search, if that ran."""
    task = model.task
    start = None
    if known is None:
        known_value = task.value(task.best_leaf)
        known_bound = task.first_bound
    else:
        known_value = task.value(known.plan)
        known_bound = known.bound
        model.add_subtree_bound_cut(known.root_bounds, known.bound)
        if known.plan is not None:
            start = model.encode(known.plan)

    def report(value: float, bound: float) -> None:
        model.progress.show(
            max(known_value, value / model.scale), min(known_bound, bound / model.scale)
        )

    settings = replace(
        settings,
        deadline=model.progress.deadline,
        start=start,
        separate=model.separate if model.is_lazy else None,
        report=report,
        resolution=task.resolution * model.scale / 2,
        precise=task.resolution < _PRECISE_BELOW * task.gain.max(),
    )
    return solve(model.build(), settings, solver)


def _read_outcome(model: TreeModel, solution: Solution, known: Outcome) -> Outcome:
    """Check the solver's result on the data, and combine it with what was `known` before."""
    task = model.task
    found = None if solution.x is None else model.decode(solution.x)
    plan = task.best_of(known.plan, found)
    value = task.value(plan)
    bound = solution.bound / model.scale
    if solution.x is not None:
        slack = task.resolution + _SOLVER_TOLERANCE * task.gain.sum()
        claimed = model.builder.objective @ solution.x / model.scale
        if claimed > task.value(found) + slack or bound < value - slack:
            raise SolverError(f"The result of {solution.solver} does not hold on the data.")
        # The solver's tolerances can lift its own tree's value, and so its bound, a little.
        if solution.status == "optimal" and bound <= claimed + task.resolution:
            bound = value
    # A solver also says "optimal" once it is within a gap that the user has allowed it.
    stopped_by = "gap_limit" if solution.status == "optimal" else solution.status
    assert stopped_by != "infeasible"
    return Outcome(plan, min(bound, known.bound), stopped_by=stopped_by)


def _refuse_if_too_large(formulation: type[TreeModel], task: Task) -> None:
    coefficients = formulation.count_coefficients(task)
    if coefficients > _MOST_COEFFICIENTS:
        rows, columns = task.answers.shape
        gigabytes = coefficients * _GIGABYTES_PER_COEFFICIENT
        raise TooLargeError(
            f"The model is too large: {rows:,} distinct rows and {columns:,} distinct columns at "
            f"depth {task.depth} make about {coefficients:,} coefficients, which need some "
            f"{gigabytes:,.0f} GB of memory. The most is {_MOST_COEFFICIENTS:,}. Reduce "
            "depth, the rows or the columns, or use OptimalTreeClassifier."
        )


def _infeasible_error(
    task: Task, progress: Progress, solver: str, settings: Settings
) -> ValueError:
    """The error when no tree is feasible. It describes the tree that violates the bounds least."""
    assert task.problem is not None
    plans: list[Plan] = [0, 1]  # The two trees that are a single leaf.
    with suppress(TimeoutError):
        no_objective = replace(task, gain=np.zeros_like(task.gain), penalty=0.0)
        model = FlowModel(no_objective, progress, closest=True)
        solution = solve(model.build(), replace(settings, deadline=progress.deadline), solver)
        if solution.x is not None:
            plans.append(model.decode(solution.x))
    return task.infeasible(plans, complete=progress.deadline.seconds_left > 0)
