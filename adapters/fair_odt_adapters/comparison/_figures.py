"""The names and values of the figures that a table of options shows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fair_odt_plugins.problem import Blocks, Confusion, Constraint, Problem, Rows, parities_behind


def by_column(constraints: Sequence[Constraint]) -> dict[str, list[Constraint]]:
    """The constraints behind each figure. The gap and the ratio are shown even if not bounded."""
    bounded: dict[str, list[Constraint]] = {}
    for constraint in constraints:
        bounded.setdefault(constraint.column, []).append(constraint)
    parities = parities_behind(tuple(constraints))
    return {
        "gap": [replace(parity, tol=0, ratio=None) for parity in parities],
        "ratio": [replace(parity, tol=None, ratio=1) for parity in parities],
        **bounded,
    }


def bounded_figures(
    constraints: Sequence[Constraint], blocks: Blocks, confusion: Confusion
) -> dict[str, float]:
    """Each figure where it is worst."""
    return {
        column: alike[0].worst(
            each.value(blocks, confusion.counts_for(each.outcomes_needed)) for each in alike
        )
        for column, alike in by_column(constraints).items()
    }


def objective_value(problem: Problem, rows: Rows, acceptance: np.ndarray) -> float:
    """From each given row's acceptance."""
    return problem.on(rows).outcome_on(rows, acceptance).value
