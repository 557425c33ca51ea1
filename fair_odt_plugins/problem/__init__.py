"""What a method is asked: cells, rates, constraints and objectives."""

from ._asking import ask_again
from ._bands import ROUNDING, Band
from ._cells import Blocks, Rows, share
from ._constraints import (
    CONSTRAINTS,
    REFERENCE,
    Capacity,
    Constraint,
    Constraints,
    InfeasibleConstraintError,
    MinimumRate,
    Parity,
    UndefinedRateWarning,
    UnsupportedConstraintError,
    as_gaps,
    check_supported,
    needs_groups,
    rates_of,
    resolve,
)
from ._objectives import ErrorCosts, Objective, check_objective, is_symmetric
from ._problem import Certificate, Fairness, Problem, pose
from ._rates import PARITIES, RATES, SELECTION_RATE, USUAL_RATES, Rate
