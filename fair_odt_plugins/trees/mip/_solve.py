"""One solve of a tree model: its size check, its head start and the reading of its result."""

from dataclasses import replace

import numpy as np

from ...solvers import Settings, Solution, SolverError, solve
from .._clock import Clock, OutOfTime
from .._plan import Plan
from .._task import Outcome, Task, TooLargeError
from ..search import limit_passed, search
from ._flow import FlowModel
from ._structure import TreeModel

# A solver needs about 200 bytes for each coefficient.
_MOST_COEFFICIENTS = 20_000_000

# If the search has proved its tree, the solver gets only this long to confirm it from the cut.
_CONFIRMING_SECONDS = 2.0


def solve_tree(
    formulation: type[TreeModel],
    task: Task,
    clock: Clock,
    solver: str,
    settings: Settings,
    *,
    accelerate: bool,
) -> tuple[Outcome, str, int]:
    """The outcome, the solver that ran, and the number of lazy cuts."""
    _refuse_if_too_large(formulation, task)
    known = Outcome(task.best_leaf, task.first_bound)
    accelerate = accelerate and not limit_passed(task)
    if accelerate:
        known = search(task, clock, settings.threads, time_share=0.5)
    seconds = clock.seconds_left
    if accelerate and task.is_proved(known):
        seconds = min(seconds, _CONFIRMING_SECONDS)

    with clock.allowing(seconds):
        try:
            model = formulation(task, clock)
        except OutOfTime:
            return known, "gurobi" if solver == "gurobi" else "highs", 0
        solution = _run(model, known if accelerate else None, solver, settings)
    if solution.status == "infeasible":
        if known.plan is not None:
            raise SolverError(f"{solution.solver} calls the model infeasible, but a tree fits it.")
        raise _infeasible(task, clock, solution.solver, settings)

    found = None if solution.x is None else model.decode(solution.x)
    plan = task.best_of(known.plan, found)
    value, bound = task.value(plan), solution.bound / model.scale
    if solution.x is not None:
        slack = task.resolution + 1e-6 * task.gain.sum()
        claimed = model.builder.objective @ solution.x / model.scale
        if claimed > task.value(found) + slack or bound < value - slack:
            raise SolverError(f"The result of {solution.solver} does not hold on the data.")
        # The solver's tolerances can lift its own tree's value, and so its bound, a little.
        if solution.status == "optimal" and bound <= claimed + task.resolution:
            bound = value
    # A solver also says "optimal" once it is within a gap that the user has allowed it.
    stopped_by = "gap_limit" if solution.status == "optimal" else solution.status
    return (
        Outcome(plan, min(bound, known.bound), None, stopped_by),
        solution.solver,
        solution.lazy_cuts,
    )


def _run(model: TreeModel, known: Outcome | None, solver: str, settings: Settings) -> Solution:
    task, clock = model.task, model.clock
    floor = task.value(task.best_leaf if known is None else known.plan)
    ceiling = task.first_bound if known is None else known.bound

    def report(value: float, bound: float) -> None:
        clock.show(max(floor, value / model.scale), min(ceiling, bound / model.scale))

    settings = replace(
        settings,
        deadline=clock.deadline,
        start=None if known is None or known.plan is None else model.encode(known.plan),
        separate=model.separate if model.is_lazy else None,
        report=report,
        resolution=task.resolution * model.scale / 2,
        precise=task.resolution < 1e-4 * task.gain.max(),
    )
    if known is None:
        return solve(model.build(), settings, solver)
    bounds = np.full(task.answers.shape[1], np.inf)
    bounds = bounds if known.root_bounds is None else known.root_bounds
    return solve(model.build(bounds, known.bound), settings, solver)


def _refuse_if_too_large(formulation: type[TreeModel], task: Task) -> None:
    coefficients = formulation.count_coefficients(task)
    if coefficients > _MOST_COEFFICIENTS:
        rows, columns = task.answers.shape
        raise TooLargeError(
            f"The model is too large: {rows:,} distinct rows and {columns:,} distinct columns at "
            f"depth {task.depth} make about {coefficients:,} coefficients, which need some "
            f"{coefficients * 2e-7:,.0f} GB of memory. The most is {_MOST_COEFFICIENTS:,}. Reduce "
            "depth, the rows or the columns, or use OptimalTreeClassifier."
        )


def _infeasible(task: Task, clock: Clock, solver: str, settings: Settings) -> ValueError:
    assert task.problem is not None
    plans: list[Plan] = [0, 1]
    try:
        indifferent = replace(task, gain=np.zeros_like(task.gain), penalty=0.0)
        model = FlowModel(indifferent, clock, closest=True)
        x = solve(model.build(), replace(settings, deadline=clock.deadline), solver).x
        plans += [] if x is None else [model.decode(x)]
    except OutOfTime:
        pass
    return task.infeasible(plans, complete=clock.seconds_left > 0)
