"""scikit-learn classifiers in the style of Fairlearn's ThresholdOptimizer."""

from ._lazy import fit_lazy
from ._leaf_relabelling import LeafRelabelClassifier
from ._randomized_thresholds import RandomizedThresholdClassifier
from ._reject_option import RejectOptionClassifier
from ._scorer import make_group_scorer

__all__ = [
    "LeafRelabelClassifier",
    "RandomizedThresholdClassifier",
    "RejectOptionClassifier",
    "fit_lazy",
    "make_group_scorer",
]
