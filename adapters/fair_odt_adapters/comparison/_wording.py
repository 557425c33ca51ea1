"""A review's figures and constraints in words."""

from fair_odt_plugins.problem import ErrorCosts, Problem


def objective_words(problem: Problem) -> str:
    if isinstance(problem.objective, ErrorCosts):
        return "mean cost of errors"
    name = problem.objective.removesuffix("_score").replace("_", " ")
    return f"{name} weighted by each case's cost" if problem.costs is not None else name


def amount_text(points: float) -> str:
    """With one decimal, or two where one would show nothing."""
    decimals = 2 if 0.005 <= abs(points) < 0.05 else 1
    return f"{round(points, decimals) + 0:.{decimals}f}"


def counted(count: float, singular: str, plural: str) -> str:
    return f"{count:,g} {singular if round(count, 9) == 1 else plural}"


def cost_unit(problem: Problem) -> str:
    """What follows a mean cost of errors."""
    return "for each unit of weight" if problem.costs is not None else "a case"
