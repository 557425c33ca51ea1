"""scikit-learn classifiers in the style of Fairlearn's ThresholdOptimizer."""

from ._base import PostProcessor
from ._lazy import fit_lazy
from ._leaf_relabelling import LeafRelabelClassifier
from ._prepared import PreparedFit
from ._randomized_thresholds import RandomizedThresholdClassifier
from ._reject_option import RejectOptionClassifier
from ._rule_classifier import RuleClassifier
from ._score_adjustment import ScoreAdjustmentClassifier
from ._scorer import make_group_scorer
from ._segment_thresholds import SegmentThresholdClassifier

__all__ = [
    "LeafRelabelClassifier",
    "PostProcessor",
    "PreparedFit",
    "RandomizedThresholdClassifier",
    "RejectOptionClassifier",
    "RuleClassifier",
    "ScoreAdjustmentClassifier",
    "SegmentThresholdClassifier",
    "fit_lazy",
    "make_group_scorer",
]
