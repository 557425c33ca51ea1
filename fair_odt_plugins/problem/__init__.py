"""What a method is asked: cells, rates, constraints and objectives."""

from ._cells import Blocks, Rows, share
from ._constraints import (
    PARITIES,
    ROUNDING,
    SYMMETRIC_PARITIES,
    USUAL_RATES,
    Band,
    Constraint,
    Constraints,
    InfeasibleConstraintError,
    MinimumRate,
    Parity,
    UndefinedRateWarning,
    compared_rates,
    rate_terms,
    resolve,
    worst_measure,
)
from ._objectives import ErrorCosts, Objective, check_objective, is_symmetric
from ._problem import RATE_SCALE, Problem, pose

__all__ = [
    "PARITIES",
    "RATE_SCALE",
    "ROUNDING",
    "SYMMETRIC_PARITIES",
    "USUAL_RATES",
    "Band",
    "Blocks",
    "Constraint",
    "Constraints",
    "ErrorCosts",
    "InfeasibleConstraintError",
    "MinimumRate",
    "Objective",
    "Parity",
    "Problem",
    "Rows",
    "UndefinedRateWarning",
    "check_objective",
    "compared_rates",
    "is_symmetric",
    "pose",
    "rate_terms",
    "resolve",
    "share",
    "worst_measure",
]
