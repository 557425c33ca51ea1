"""Fair post-processing and optimal decision trees."""

from .constraints import InfeasibleConstraintError, MinimumRate, Parity, UndefinedRateWarning
from .objectives import ErrorCosts
from .solvers import LicenceError, SolverError
from .trees._task import TooLargeError
from .trees.binarizer import Binarizer, binarize
from .trees.optimal_tree import OptimalTreeClassifier
from .trees.strongtree import BendersOCT, FlowOCT
from .trees.tree import Tree

__all__ = [
    "BendersOCT",
    "Binarizer",
    "ErrorCosts",
    "FlowOCT",
    "InfeasibleConstraintError",
    "LicenceError",
    "MinimumRate",
    "OptimalTreeClassifier",
    "Parity",
    "SolverError",
    "TooLargeError",
    "Tree",
    "UndefinedRateWarning",
    "binarize",
]
