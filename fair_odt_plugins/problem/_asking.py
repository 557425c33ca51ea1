"""From a user's arguments to constraints and a problem."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from ..inputs import (
    BinaryLabels,
    check_aligned,
    check_number,
    encode_classes,
    known_outcomes,
    read_weights,
)
from ..support import ArrayLike, Label, MissingGroups, MissingLabels
from ._cells import Rows
from ._constraint import Constraint, Need
from ._errors import UnsupportedConstraintError
from ._objectives import Objective, check_objective, is_symmetric
from ._parity import Parity
from ._problem import Problem
from ._rates import Rate

Constraints: TypeAlias = str | Constraint | Sequence[str | Constraint]


def resolve(constraints: Constraints, tol: float | None) -> tuple[Constraint, ...]:
    """The `constraints=` and `tol=` parameters as constraint objects."""
    tol = 0.0 if tol is None else tol
    check_number("tol", tol, 0, 1)
    items: Sequence[str | Constraint]
    if isinstance(constraints, str) or not isinstance(constraints, Sequence):
        items = [constraints]
    else:
        items = constraints
    if not items:
        raise ValueError("constraints is empty. Give at least one.")
    resolved = tuple(item if isinstance(item, Constraint) else Parity(item, tol) for item in items)
    for constraint in resolved:
        constraint.check()
    return resolved


def check_supported(
    method: str, constraints: Iterable[Constraint], supported: Collection[Need] = ()
) -> None:
    """Refuse a constraint that `needs` more than a method declares."""
    for constraint in constraints:
        if lacking := sorted(need.value for need in constraint.needs - set(supported)):
            raise UnsupportedConstraintError(
                f"{method} cannot take {constraint}: it does not support {lacking[0]}."
            )


def needs_groups(constraints: Iterable[Constraint]) -> bool:
    return not all(constraint.overall for constraint in constraints)


def rates_of(constraints: Iterable[Constraint]) -> list[Rate]:
    return list(dict.fromkeys(rate for constraint in constraints for rate in constraint.rates))


def pose(
    y: ArrayLike,
    *,
    sensitive_features: ArrayLike | None,
    constraints: Sequence[Constraint],
    objective: Objective = "accuracy_score",
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
    control_features: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    missing_groups: MissingGroups = "error",
    missing_labels: MissingLabels = "error",
    needs_pos_label: bool = False,
) -> tuple[Problem, Rows]:
    """Check and encode the arguments of a `fit`.

    `needs_pos_label` says that the caller's own result depends on which label is positive.
    """
    check_objective(objective)
    check_aligned(
        y=y,
        sensitive_features=sensitive_features,
        control_features=control_features,
        sample_weight=sample_weight,
        weights=weights,
        groups=groups,
    )
    if sensitive_features is None and needs_groups(constraints):
        raise ValueError("sensitive_features is required here, and none was given.")
    y, has_outcome = known_outcomes(y, missing_labels)
    codes, classes = encode_classes(y)
    weight = read_weights(sample_weight)
    symmetric = is_symmetric(objective) and all(each.is_symmetric for each in constraints)
    labels = BinaryLabels.choose(classes, pos_label, matters=needs_pos_label or not symmetric)
    rows = Rows.learn(
        codes == labels.positive,
        weight,
        sensitive_features,
        control_features,
        missing_groups,
        has_outcome=has_outcome,
    ).with_costs_and_people(weights, groups)
    problem = Problem(
        labels,
        rows.blocks,
        np.empty(0),
        tuple(constraints),
        objective,
        unknown=rows.unknown,
    )
    problem = problem.on(rows)
    _check_cells(problem)
    return problem, rows


def _check_cells(problem: Problem) -> None:
    blocks = problem.blocks
    if not problem.label_costs.all():
        raise ValueError("sample_weight, or weights, leaves only one class of y with any weight.")
    for constraint in problem.constraints:
        if not constraint.compares_groups:
            continue
        strata = constraint.subgroups(blocks)
        if all(len(subgroups) < 2 for subgroups in strata):
            found = "Each stratum of control_features has only one group"
            if blocks.strata is None:
                group = constraint.describe_subgroup(blocks, strata[0][0])
                found = f"sensitive_features has only one group, {group}"
            raise ValueError(f"{found}, so there are no rates to compare.")
    if blocks.overlap is not None and not blocks.overlap.is_informative:
        raise ValueError(
            "The probabilities in GroupShares are the same for everybody, so they say nothing of "
            "how the groups differ."
        )
    if problem.constraints and not problem.bands:
        raise ValueError(
            "The groups to compare have one class of y only, so they have no such rate."
        )


def ask_again(
    problem: Problem, constraints: Constraints, tol: float | None, *, needs_pos_label: bool = False
) -> Problem:
    """`problem` under these constraints, unless they need something that `pose` was not given."""
    asked = replace(problem, constraints=resolve(constraints, tol))
    if needs_groups(asked.constraints) and not problem.blocks.groups.columns:
        raise ValueError(
            "constraints now needs the groups, and prepare was given none. Call prepare again, "
            "with sensitive_features."
        )
    if not problem.labels.chosen:
        matters = needs_pos_label or not all(each.is_symmetric for each in asked.constraints)
        BinaryLabels.choose(problem.labels.classes, None, matters=matters)
    return asked
