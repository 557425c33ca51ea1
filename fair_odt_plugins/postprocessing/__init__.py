"""The post-processing methods: arrays in, a small immutable rule out."""

from ._curves import Curve, score_curves
from ._score_rule import ScoreRule
from .leaf_relabelling import LeafRelabelRule, fit_leaf_relabelling
from .randomized_thresholds import ThresholdRule, fit_thresholds
from .reject_option import RejectOptionRule, fit_reject_option

__all__ = [
    "Curve",
    "LeafRelabelRule",
    "RejectOptionRule",
    "ScoreRule",
    "ThresholdRule",
    "fit_leaf_relabelling",
    "fit_reject_option",
    "fit_thresholds",
    "score_curves",
]
