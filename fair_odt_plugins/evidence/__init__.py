"""What may be claimed about people whom a rule has not seen."""

from ._intervals import (
    FEWEST_TO_JUDGE,
    accuracy_interval,
    group_rates,
    measure_interval,
    too_small_to_judge,
    verdict,
)

__all__ = [
    "FEWEST_TO_JUDGE",
    "accuracy_interval",
    "group_rates",
    "measure_interval",
    "too_small_to_judge",
    "verdict",
]
