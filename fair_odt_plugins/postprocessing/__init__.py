"""The post-processing methods: arrays in, a small immutable rule out.

Each method has a folder. The files beside them hold what several methods share.
"""

from ._counts import ScoreCounts, count_scores
from ._curves import Curve, score_curves
from ._score_rule import ScoreRule
from ._scored_columns import MonotonicConstraints, ScoredColumns
from .leaf_relabelling import LeafCounts, LeafRelabelRule, check_greedy, fit_leaf_relabelling
from .randomized_thresholds import ThresholdRule, fit_thresholds, has_own_proof, hull_vertices
from .reject_option import RejectOptionRule, fit_reject_option, landmarks
from .score_adjustment import Mode, ScoreAdjustmentRule, fit_score_adjustment
from .segment_thresholds import (
    SegmentRule,
    check_segments,
    fit_segment_thresholds,
    proves_thresholds,
)
