"""Linear and integer programs as plain data, and the solvers that translate them."""

from ._builder import ModelBuilder
from ._dispatch import SOLVERS, linear_program, solve
from ._model import Cuts, LicenceError, Limit, Model, Settings, Solution, SolverError

__all__ = [
    "SOLVERS",
    "Cuts",
    "LicenceError",
    "Limit",
    "Model",
    "ModelBuilder",
    "Settings",
    "Solution",
    "SolverError",
    "linear_program",
    "solve",
]
