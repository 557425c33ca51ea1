"""What a method is asked: cells, rates, constraints and objectives."""

from ._asking import (
    Constraints,
    ask_again,
    check_supported,
    needs_groups,
    pose,
    rates_of,
    resolve,
)
from ._bands import ROUNDING, Band, each_block
from ._binomial import NormalRates, RateBounds, Shares, leads_by_at_most
from ._cells import BlockKey, Blocks, Rows, share
from ._confusion import Confusion, all_together
from ._constraint import Constraint, Need
from ._disparity import Disparity, Estimate, Paired, Subgroup
from ._errors import InfeasibleConstraintError, UndefinedRateWarning, UnsupportedConstraintError
from ._levels import HasFairness, fit_at_best_level, searched_parity
from ._limits import Capacity, MaximumRate, MinimumRate
from ._master import Master
from ._objectives import ErrorCosts, Objective, check_objective, is_symmetric
from ._overlap import NO_OUTCOME, Overlap
from ._parity import Parity, parities_behind
from ._problem import Certificate, Fairness, Problem, Provenance, estimated_outcomes_text
from ._rates import PARITIES, PRECISION, RATES, SELECTION_RATE, USUAL_RATES, Rate, Vocabulary
