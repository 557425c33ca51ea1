"""Randomized thresholds: each group gets a mixture of thresholds on the score."""

from ._guarantee import has_own_proof
from ._mixtures import hull_vertices
from ._rule import ThresholdRule, fit_thresholds

__all__ = ["ThresholdRule", "fit_thresholds", "has_own_proof", "hull_vertices"]
