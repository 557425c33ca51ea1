"""StrongTree's integer programs, each written once as sparse matrices."""

from ._benders import BendersModel
from ._flow import FlowModel
from ._solve import solve_tree
from ._structure import TreeModel

__all__ = ["BendersModel", "FlowModel", "TreeModel", "solve_tree"]
