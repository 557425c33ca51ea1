"""What may be claimed about people whom a rule has not seen."""

from ._cautions import ConstantRuleWarning, SmallGroupWarning, warn_if_constant, warn_of_weak_rule
from ._direction import check_direction, is_worse_than_chance
from ._estimated_groups import Span, span_of
from ._guarantee import FixedSequenceTest, check_defined, check_guarantee, tightened
from ._impact import FOUR_FIFTHS, compare_selection, p_value_text, ratio_text, shows_adverse_impact
from ._inequalities import Inequalities
from ._intervals import (
    FEWEST_TO_JUDGE,
    NO_FINDING,
    Finding,
    Status,
    accuracy_interval,
    decides_all_alike,
    estimate_of,
    group_rates,
    is_held,
    judge,
    judged_blocks,
    lacks_outcomes,
    rates_to_show,
    small_groups,
    too_small_to_judge,
    worst_status,
)
from ._planning import check_confidence, rows_needed, shortfalls
from ._ranges import describe_fairness
from ._second_chance import count_ways_to_overcorrect, overcorrecting
from ._splits import CrossValidation, Splitting, assign_parts, hold_out_from_design, train_on_part
from ._watching import Watch, risk_shares, watch
from ._wording import (
    VERDICTS,
    assumption_text,
    estimates_in_words,
    figure_name,
    figure_text,
    finding_text,
    furthest_apart,
    vocabulary,
)
