"""Fair post-processing and optimal decision trees."""

from .evidence import ConstantRuleWarning, SmallGroupWarning
from .lazy import predict_lazy
from .monitoring import monitor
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
    "ConstantRuleWarning",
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
