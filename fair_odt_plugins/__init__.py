"""Fair post-processing and optimal decision trees."""

from .audits import audit_amounts, audit_scores
from .evidence import ConstantRuleWarning, SmallGroupWarning, rows_needed
from .inputs import GroupShares
from .monitoring import load_report, monitor, monitor_lazy
from .postprocessing import (
    LeafRelabelRule,
    RejectOptionRule,
    ScoreAdjustmentRule,
    SegmentRule,
    ThresholdRule,
)
from .problem import (
    Capacity,
    Constraint,
    ErrorCosts,
    InfeasibleConstraintError,
    MaximumRate,
    MinimumRate,
    Parity,
    Rate,
    UndefinedRateWarning,
)
from .rules import Cases, Rule, load_rule, predict_lazy, save_rule
from .solvers import LicenceError, SolverError
from .support import MethodInfo
from .trees._task import TooLargeError
from .trees.binarizer import Binarizer, binarize
from .trees.optimal_tree import OptimalTreeClassifier
from .trees.strongtree import BendersOCT, FlowOCT
from .trees.tree import Tree

__version__ = "0.4.0.dev0"

__all__ = [
    "BendersOCT",
    "Binarizer",
    "Capacity",
    "Cases",
    "ConstantRuleWarning",
    "Constraint",
    "ErrorCosts",
    "FlowOCT",
    "GroupShares",
    "InfeasibleConstraintError",
    "LeafRelabelRule",
    "LicenceError",
    "MaximumRate",
    "MethodInfo",
    "MinimumRate",
    "OptimalTreeClassifier",
    "Parity",
    "Rate",
    "RejectOptionRule",
    "Rule",
    "ScoreAdjustmentRule",
    "SegmentRule",
    "SmallGroupWarning",
    "SolverError",
    "ThresholdRule",
    "TooLargeError",
    "Tree",
    "UndefinedRateWarning",
    "audit_amounts",
    "audit_scores",
    "binarize",
    "load_report",
    "load_rule",
    "monitor",
    "monitor_lazy",
    "predict_lazy",
    "rows_needed",
    "save_rule",
]
