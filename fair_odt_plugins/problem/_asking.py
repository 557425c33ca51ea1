"""New constraints for rows that were read under others."""

from ..inputs import BinaryLabels
from ._constraints import Constraints, needs_groups
from ._problem import Problem


def ask_again(
    problem: Problem, constraints: Constraints, tol: float | None, *, needs_pos_label: bool = False
) -> Problem:
    """`problem` under these constraints, unless they need something that `pose` was not given."""
    asked = problem.asking(constraints, tol)
    if needs_groups(asked.constraints) and not problem.blocks.groups.columns:
        raise ValueError(
            "constraints now needs the groups, and prepare was given none. Call prepare again, "
            "with sensitive_features."
        )
    if not problem.labels.chosen:
        matters = needs_pos_label or not all(each.is_symmetric for each in asked.constraints)
        BinaryLabels.choose(problem.labels.classes, None, matters=matters)
    return asked
