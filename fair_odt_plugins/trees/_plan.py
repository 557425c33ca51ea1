"""A tree as the optimisers see it: nested tuples over the columns of a matrix of answers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np


class Branch(NamedTuple):
    test: int
    yes: "Plan"
    no: "Plan"


Plan = Branch | int
"""A branch, or a leaf as the position of its class."""


def count_splits(plan: Plan) -> int:
    return 1 + count_splits(plan.yes) + count_splits(plan.no) if isinstance(plan, Branch) else 0


def leaf_members(
    plan: Plan, answers: np.ndarray, rows: np.ndarray | None = None
) -> Iterator[tuple[int, np.ndarray]]:
    """Each leaf's class and the rows that reach it, "yes" side first."""
    rows = np.arange(len(answers)) if rows is None else rows
    if isinstance(plan, Branch):
        passes = answers[:, plan.test][rows]
        yield from leaf_members(plan.yes, answers, rows.compress(passes))
        yield from leaf_members(plan.no, answers, rows.compress(~passes))
    else:
        yield plan, rows


def leaf_labels(plan: Plan) -> list[int]:
    return leaf_labels(plan.yes) + leaf_labels(plan.no) if isinstance(plan, Branch) else [plan]


def decide(plan: Plan, answers: np.ndarray) -> np.ndarray:
    """The class of each row."""
    decisions = np.empty(len(answers), dtype=np.intp)
    for label, rows in leaf_members(plan, answers):
        decisions[rows] = label
    return decisions


def relabel(plan: Plan, labels: Iterator[int]) -> Plan:
    """The same splits over new leaves, given "yes" side first."""
    if isinstance(plan, Branch):
        return Branch(plan.test, relabel(plan.yes, labels), relabel(plan.no, labels))
    return next(labels)


def renumber(plan: Plan, tests: Sequence[int] | Mapping[int, int]) -> Plan:
    """The same tree, with `tests[i]` in place of test i."""
    if isinstance(plan, Branch):
        return Branch(tests[plan.test], renumber(plan.yes, tests), renumber(plan.no, tests))
    return plan


def simplify(plan: Plan, answers: np.ndarray, allows: Callable[..., bool] | None = None) -> Plan:
    """The same decisions on these rows, without any split that one of its sides could replace.

    `allows` is asked about the leaves that such a side would then have.
    """
    decisions = decide(plan, answers)

    def visit(plan: Plan, rows: np.ndarray) -> Plan:
        if not isinstance(plan, Branch):
            return plan
        passes = answers[:, plan.test][rows]
        yes, no = rows.compress(passes), rows.compress(~passes)
        if not len(yes) or not len(no):
            return visit(plan.yes if len(yes) else plan.no, rows)
        plan = Branch(plan.test, visit(plan.yes, yes), visit(plan.no, no))
        for side, others in ((plan.yes, no), (plan.no, yes)):
            leaves = leaf_members(side, answers, others)
            if all((decisions[members] == label).all() for label, members in leaves) and (
                allows is None or allows(leaf_members(side, answers, rows))
            ):
                return visit(side, rows)
        return plan

    return visit(plan, np.arange(len(answers)))
