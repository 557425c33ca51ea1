"""A tree as the optimisers see it: nested tuples over the columns of a matrix of answers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..columns import Path, Split


class Branch(NamedTuple):
    """A split on the column `test` of the answers, with a subtree for each answer."""

    test: int
    yes: "Plan"
    no: "Plan"


Plan = Branch | int
"""A branch, or a leaf as the position of its class."""

Leaves = Iterator[tuple[int, np.ndarray]]
"""Each leaf's class, and the rows that reach it."""


def count_splits(plan: Plan) -> int:
    if isinstance(plan, Branch):
        return 1 + count_splits(plan.yes) + count_splits(plan.no)
    return 0


def depth_of(plan: Plan) -> int:
    if isinstance(plan, Branch):
        return 1 + max(depth_of(plan.yes), depth_of(plan.no))
    return 0


def leaf_members(plan: Plan, answers: np.ndarray, rows: np.ndarray | None = None) -> Leaves:
    """Each leaf's class and the rows that reach it, "yes" subtree first."""
    if rows is None:
        rows = np.arange(len(answers))
    if isinstance(plan, Branch):
        passes = answers[:, plan.test][rows]
        yield from leaf_members(plan.yes, answers, rows.compress(passes))
        yield from leaf_members(plan.no, answers, rows.compress(~passes))
    else:
        yield plan, rows


def leaf_labels(plan: Plan) -> list[int]:
    """Each leaf's class, "yes" subtree first."""
    if isinstance(plan, Branch):
        return leaf_labels(plan.yes) + leaf_labels(plan.no)
    return [plan]


def tests_in(plan: Plan) -> set[int]:
    if isinstance(plan, Branch):
        return {plan.test} | tests_in(plan.yes) | tests_in(plan.no)
    return set()


def splits_of(plan: Plan, tests: Sequence[Split], path: Path = ()) -> Iterator[tuple[Path, Split]]:
    """Each split's test, with the answers that lead to it. A parent comes before its children."""
    if isinstance(plan, Branch):
        test = tests[plan.test]
        yield path, test
        yield from splits_of(plan.yes, tests, (*path, (test, True)))
        yield from splits_of(plan.no, tests, (*path, (test, False)))


def decide(plan: Plan, answers: np.ndarray) -> np.ndarray:
    """The class of each row."""
    decisions = np.empty(len(answers), dtype=np.intp)
    for label, rows in leaf_members(plan, answers):
        decisions[rows] = label
    return decisions


def relabel(plan: Plan, labels: Iterator[int]) -> Plan:
    """The same splits over new leaves, given "yes" subtree first."""
    if isinstance(plan, Branch):
        return Branch(plan.test, relabel(plan.yes, labels), relabel(plan.no, labels))
    return next(labels)


def renumber(plan: Plan, tests: Sequence[int] | Mapping[int, int]) -> Plan:
    """The same tree, with `tests[i]` in place of test i."""
    if isinstance(plan, Branch):
        return Branch(tests[plan.test], renumber(plan.yes, tests), renumber(plan.no, tests))
    return plan


def simplify(
    plan: Plan, answers: np.ndarray, allows: Callable[[Leaves], bool] | None = None
) -> Plan:
    """The same decisions on these rows, without any split that one of its subtrees could replace.

    `allows` is asked about the leaves that such a subtree would then have.
    """
    decisions = decide(plan, answers)

    def can_replace_split(subtree: Plan, other_rows: np.ndarray, all_rows: np.ndarray) -> bool:
        for label, members in leaf_members(subtree, answers, other_rows):
            if (decisions[members] != label).any():
                return False
        return allows is None or allows(leaf_members(subtree, answers, all_rows))

    def visit(plan: Plan, rows: np.ndarray) -> Plan:
        if not isinstance(plan, Branch):
            return plan
        passes = answers[:, plan.test][rows]
        yes_rows = rows.compress(passes)
        no_rows = rows.compress(~passes)
        if not len(yes_rows):
            return visit(plan.no, rows)
        if not len(no_rows):
            return visit(plan.yes, rows)
        yes = visit(plan.yes, yes_rows)
        no = visit(plan.no, no_rows)
        if can_replace_split(yes, no_rows, rows):
            return visit(yes, rows)
        if can_replace_split(no, yes_rows, rows):
            return visit(no, rows)
        return Branch(plan.test, yes, no)

    return visit(plan, np.arange(len(answers)))
