"""Randomized thresholds (Hardt, Price and Srebro, 2016): a mixture of thresholds for each group."""

from ._fit import fit_thresholds
from ._guarantee import has_own_proof
from ._mixtures import hull_vertices
from ._rule import ThresholdRule

__all__ = ["ThresholdRule", "fit_thresholds", "has_own_proof", "hull_vertices"]
