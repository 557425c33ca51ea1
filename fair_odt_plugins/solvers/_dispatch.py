"""Choose a solver, and import it only then."""

from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING

from ._model import LicenceError, Model, Settings, Solution

if TYPE_CHECKING:
    from ._highs import LinearProgram

SOLVERS = ("auto", "gurobi", "highs")


def solve(model: Model, settings: Settings | None = None, solver: str = "highs") -> Solution:
    """Solve `model` to proven optimality, or until the deadline.

    "auto" is Gurobi if it is installed and its licence accepts the model, and otherwise HiGHS.
    """
    if solver == "auto":
        try:
            return solve(model, settings, "gurobi")
        except (ImportError, LicenceError) as error:
            return replace(solve(model, settings), left_gurobi=isinstance(error, LicenceError))
    backend = import_module(f"._{solver}", __package__)
    return backend.solve(model, settings or Settings())


def linear_program(model: Model) -> "LinearProgram":
    """The model in HiGHS, to be changed and solved many times."""
    from ._highs import LinearProgram

    return LinearProgram(model)
