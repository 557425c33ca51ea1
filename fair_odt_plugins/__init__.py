"""Fair post-processing and optimal decision trees."""

from .lazy import predict_lazy
from .monitoring import monitor
from .postprocessing._guarantee import SmallGroupWarning
from .problem import (
    ErrorCosts,
    InfeasibleConstraintError,
    MinimumRate,
    Parity,
    UndefinedRateWarning,
)
from .solvers import LicenceError, SolverError
from .storage import load_rule, save_rule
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
    "SmallGroupWarning",
    "SolverError",
    "TooLargeError",
    "Tree",
    "UndefinedRateWarning",
    "binarize",
    "load_rule",
    "monitor",
    "predict_lazy",
    "save_rule",
]
