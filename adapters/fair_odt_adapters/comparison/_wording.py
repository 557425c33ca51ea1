"""A review's figures and constraints in words."""

import numpy as np

from fair_odt_plugins.problem import Constraint, ErrorCosts, Problem


def objective_words(problem: Problem) -> str:
    if isinstance(problem.objective, ErrorCosts):
        return "mean cost of errors"
    name = problem.objective.removesuffix("_score").replace("_", " ")
    return name if problem.costs is None else f"{name} weighted by each case's cost"


def figure_name(constraint: Constraint, problem: Problem) -> str:
    """Enough to tell its figure from those of the problem's other constraints."""
    name = constraint.measure
    alike = [other for other in problem.constraints if other.measure == name]
    if any(other.rates != constraint.rates for other in alike):
        name += " in " + " and ".join(rate.name.replace("_", " ") for rate in constraint.rates)
    return name + constraint.scope


def figure_text(constraint: Constraint, value: float) -> str:
    """With enough digits that it never looks equal to a limit that it is not at."""
    if np.isnan(value):
        return "unknown"
    if value >= 100:
        return "any size"
    limits = [100 * end for end in constraint.allowed if not np.isclose(end, value, 0, 1e-9)]
    digits = next(
        (d for d in range(1, 6) if all(round(100 * value, d) != round(end, d) for end in limits)), 6
    )
    return f"{100 * value:.{digits}f}{constraint.unit}"


def amount_text(points: float) -> str:
    """With one decimal, or two where one would show nothing."""
    decimals = 2 if 0.005 <= abs(points) < 0.05 else 1
    return f"{round(points, decimals) + 0:.{decimals}f}"


def counted(count: float, singular: str, plural: str) -> str:
    return f"{count:,g} {singular if count == 1 else plural}"
