"""Fair post-processing and optimal decision trees."""

from .constraints import InfeasibleConstraintError, MinimumRate, Parity, UndefinedRateWarning
from .objectives import ErrorCosts

__all__ = [
    "ErrorCosts",
    "InfeasibleConstraintError",
    "MinimumRate",
    "Parity",
    "UndefinedRateWarning",
]
