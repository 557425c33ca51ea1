"""Segment thresholds: a small tree cuts X into segments, and each has its own threshold.

A (segment, threshold) pair accepts a known weight in each cell, so an integer program can choose
one for each segment under the true groups' rates. The rule itself never reads the group.
"""

from ._fit import check_segments, fit_segment_thresholds
from ._rule import SegmentRule

__all__ = ["SegmentRule", "check_segments", "fit_segment_thresholds"]
