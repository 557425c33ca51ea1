"""Score adjustment: a short table of points is added to the score, and one cut-off decides."""

from ._fit import Mode, fit_score_adjustment
from ._rule import ScoreAdjustmentRule

__all__ = ["Mode", "ScoreAdjustmentRule", "fit_score_adjustment"]
