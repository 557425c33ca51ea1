"""The names and values of the figures that a table of options shows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fair_odt_plugins.metrics import reached
from fair_odt_plugins.problem import Blocks, Constraint, Problem, Rows, as_gaps


def column_of(constraint: Constraint) -> str:
    """The name in a table of the figure that a constraint bounds."""
    return constraint.measure.replace("share accepted", "selection rate").replace(" ", "_")


def by_column(constraints: Sequence[Constraint]) -> dict[str, list[Constraint]]:
    """The constraints behind each figure. The gap and the ratio are shown even if not bounded."""
    found: dict[str, list[Constraint]] = {}
    for constraint in constraints:
        found.setdefault(column_of(constraint), []).append(constraint)
    gaps = as_gaps(constraints)
    ratios = [replace(gap, tol=None, ratio=1) for gap in gaps]
    return {"gap": [*gaps], "ratio": [*ratios], **found}


def worst(column: str, values: Sequence[float]) -> float:
    return float(np.max(values) if column == "gap" else np.min(values))


def bounded_figures(
    constraints: Sequence[Constraint], blocks: Blocks, counts: np.ndarray
) -> dict[str, float]:
    """Each figure where it is worst."""
    return {
        column: worst(column, [reached(constraint, blocks, counts) for constraint in each])
        for column, each in by_column(constraints).items()
    }


def objective_value(problem: Problem, rows: Rows, acceptance: np.ndarray) -> float:
    return problem.on(rows).outcome(rows.total(acceptance), rows.accepted_cost(acceptance)).value
