"""Solving again until no node of the tree is a close proxy.

The optimisers know nothing of proxies. So after each solve, the tests that completed a close proxy
are passed over. The last solve's status and bound are then about all trees of the other tests.
"""

from functools import cache

from ..columns import Path
from ..problem import InfeasibleConstraintError
from ..proxies import passed_over_text
from ..support import Deadline
from ._plan import Branch, Plan, renumber, splits_of, tests_in
from ._prepared import Optimiser, PreparedTree, Solved
from ._task import Outcome
from .search import best_relabelling


def solve_without_close_proxies(
    run: Optimiser, prepared: PreparedTree, deadline: Deadline
) -> Solved:
    """The best tree of the tests that are not passed over."""
    found: list[Solved] = []
    while True:
        outcome = _run(run, prepared, deadline)
        if outcome.plan is None or _is_allowed(prepared, outcome.plan):
            break
        plan = prepared.task.simplified(outcome.plan)
        if repaired := _repaired(prepared, outcome._replace(plan=plan)):
            found.append(repaired)
        prepared = _barring(prepared, plan)

    if outcome.plan is not None or not found:
        solved = prepared.solved(outcome)
        if solved.status == "optimal":
            return solved
        found.insert(0, solved)
    best = max(found, key=lambda solved: solved.value)
    return best._replace(status=outcome.stopped_by, limit=outcome.limit)


def _is_allowed(prepared: PreparedTree, plan: Plan) -> bool:
    return prepared.screen is None or prepared.allows(prepared.task.simplified(plan))


def _run(run: Optimiser, prepared: PreparedTree, deadline: Deadline) -> Outcome:
    try:
        return run(prepared.task, deadline, cache(lambda plan: not _is_allowed(prepared, plan)))
    except InfeasibleConstraintError as error:
        if not prepared.passed_over:
            raise
        reason = passed_over_text(list(prepared.passed_over.values()), prepared.candidates.features)
        raise InfeasibleConstraintError(f"{error} {reason}", error.closest_gap) from None


def _barring(prepared: PreparedTree, plan: Plan) -> PreparedTree:
    """The same rows, without the tests that complete a close proxy in the plan."""
    assert prepared.screen is not None
    splits = splits_of(renumber(plan, prepared.kept), prepared.candidates.tests)
    barred = prepared.reduced_again(screen=prepared.screen.after_tree(splits, prepared.candidates))
    if prepared.task.start is None:
        return barred
    return barred.with_task(start=_among(barred.kept, renumber(prepared.task.start, prepared.kept)))


def _among(kept: list[int], plan: Plan) -> Plan | None:
    """A plan on the candidates as one on those that are `kept`, or None if it needs others."""
    places = {candidate: place for place, candidate in enumerate(kept)}
    return renumber(plan, places) if tests_in(plan) <= places.keys() else None


def _repaired(prepared: PreparedTree, outcome: Outcome) -> Solved | None:
    """A feasible tree from what is left of the outcome's, in case no later solve has the time.

    The outcome's bound holds for it, as that is over more tests.
    """
    plan = outcome.plan
    # The leaves are labelled again for the true groups alone.
    outcome = outcome._replace(on_expected=False)
    while plan is not None:
        solved = prepared.solved(outcome._replace(plan=plan))
        if prepared.allows(solved.plan):
            return solved
        on_candidates = renumber(solved.plan, prepared.kept)
        prepared = _barring(prepared, solved.plan)
        pruned = _among(prepared.kept, _pruned(on_candidates, prepared))
        assert pruned is not None
        plan = best_relabelling(prepared.task, pruned)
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
