"""Choose a solver, and import it only then."""

from ._model import Model, Settings, Solution

SOLVERS = ("highs",)


def solve(model: Model, settings: Settings | None = None, solver: str = "highs") -> Solution:
    """Solve `model` to proven optimality, or until the deadline."""
    from . import _highs

    return _highs.solve(model, settings or Settings())
