"""What may be claimed about people whom a rule has not seen."""

from ._cautions import ConstantRuleWarning, SmallGroupWarning, warn_if_constant, warn_of_weak_rule
from ._guarantee import Trial, check_defined, check_guarantee, tightened
from ._intervals import (
    FEWEST_TO_JUDGE,
    accuracy_interval,
    group_precision,
    group_rates,
    measure_interval,
    too_small_to_judge,
    verdict,
)
from ._planning import check_confidence, rows_needed, shortfalls
from ._splits import Splitting, train_honestly
