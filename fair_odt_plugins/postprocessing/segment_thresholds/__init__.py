"""Segment thresholds: a small tree cuts X into segments, and each has its own threshold.

The thresholds are a blind `Correction` that is constant in each segment.
"""

from ._fit import check_segments, fit_segment_thresholds, proves_thresholds
from ._rule import SegmentRule

__all__ = ["SegmentRule", "check_segments", "fit_segment_thresholds", "proves_thresholds"]
