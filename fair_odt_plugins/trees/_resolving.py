"""Solving again until no node of the tree is a close proxy.

The optimisers know nothing of proxies. So after each solve, the tests that completed a close proxy
are passed over. The last solve's status and bound are then about all trees of the other tests.
"""

from dataclasses import replace
from functools import cache

from ..columns import Path
from ..problem import InfeasibleConstraintError, Problem
from ..proxies import passed_over_text
from ..support import Deadline
from ._base import OptimalTree, PreparedTree, Solved
from ._plan import Branch, Plan, renumber, splits_of, tests_in
from ._reducing import reduce_to_task
from ._task import Outcome, Task
from .search import best_relabelling


def solve_without_close_proxies(
    model: OptimalTree, prepared: PreparedTree, problem: Problem | None, deadline: Deadline
) -> Solved:
    """The best tree of the tests that are not passed over."""
    spares: list[Solved] = []
    while True:
        task = replace(prepared.task, problem=problem)
        outcome, limit = _run(model, prepared, task, deadline)
        plan = None if outcome.plan is None else task.simplified(outcome.plan)
        if plan is None or prepared.allows(plan):
            break
        spare = _repaired(model, prepared, problem, outcome._replace(plan=plan))
        if spare is not None:
            spares.append(spare)
        prepared = _barring(model, prepared, plan)

    if plan is not None or not spares:
        solved = model._solved(prepared, task, outcome, limit)
        if solved.status == "optimal":
            return solved
        spares.insert(0, solved)
    best = max(spares, key=lambda solved: solved.value)
    return best._replace(status=outcome.stopped_by, limit=limit)


def _run(
    model: OptimalTree, prepared: PreparedTree, task: Task, deadline: Deadline
) -> tuple[Outcome, str]:
    @cache
    def is_refused(plan: Plan) -> bool:
        return not prepared.allows(task.simplified(plan))

    try:
        return model._run(task, deadline, is_refused)
    except InfeasibleConstraintError as error:
        if not prepared.passed_over:
            raise
        reason = passed_over_text(list(prepared.passed_over.values()), prepared.candidates.features)
        raise InfeasibleConstraintError(f"{error} {reason}", error.closest_gap) from None


def _barring(model: OptimalTree, prepared: PreparedTree, plan: Plan) -> PreparedTree:
    """The same rows, without the tests that complete a close proxy in the plan."""
    assert prepared.screen is not None
    splits = splits_of(renumber(plan, prepared.kept), prepared.candidates.tests)
    screen = prepared.screen.after_tree(splits, prepared.candidates)
    task, kept = reduce_to_task(
        prepared.candidates, prepared.sample, model.depth, model._lambda, screen.passed_over
    )
    if prepared.task.start is not None:
        start = renumber(prepared.task.start, prepared.kept)
        task = replace(task, start=_among(kept, start))
    return prepared._replace(task=task, kept=kept, screen=screen)


def _among(kept: list[int], plan: Plan) -> Plan | None:
    """A plan on the candidates as one on those that are `kept`, or None if it needs others."""
    places = {candidate: place for place, candidate in enumerate(kept)}
    return renumber(plan, places) if tests_in(plan) <= places.keys() else None


def _repaired(
    model: OptimalTree, prepared: PreparedTree, problem: Problem | None, outcome: Outcome
) -> Solved | None:
    """A feasible tree from what is left of the outcome's, in case no later solve has the time.

    The outcome's bound holds for it, as that is over more tests.
    """
    plan = outcome.plan
    # The leaves are labelled again for the true groups alone.
    outcome = outcome._replace(on_expected=False)
    while plan is not None:
        task = replace(prepared.task, problem=problem)
        solved = model._solved(prepared, task, outcome._replace(plan=plan), limit="")
        if prepared.allows(solved.plan):
            return solved
        on_candidates = renumber(solved.plan, prepared.kept)
        prepared = _barring(model, prepared, solved.plan)
        pruned = _among(prepared.kept, _pruned(on_candidates, prepared))
        assert pruned is not None
        plan = best_relabelling(replace(prepared.task, problem=problem), pruned)
    return None


def _pruned(plan: Plan, prepared: PreparedTree, path: Path = ()) -> Plan:
    """The plan with the larger subtree in place of each split on a test that is passed over."""
    if not isinstance(plan, Branch):
        return plan
    test = prepared.candidates.tests[plan.test]
    yes = (*path, (test, True))
    no = (*path, (test, False))
    if test not in prepared.passed_over:
        return Branch(plan.test, _pruned(plan.yes, prepared, yes), _pruned(plan.no, prepared, no))
    assert prepared.screen is not None
    n_yes, n_no = (len(prepared.screen.members(prepared.candidates, each)) for each in (yes, no))
    return _pruned(plan.yes if n_yes > n_no else plan.no, prepared, path)
