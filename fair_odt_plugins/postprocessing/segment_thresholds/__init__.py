"""Segment thresholds: a small tree cuts X into segments, and each has its own threshold."""

from ._rule import SegmentRule, check_segments, fit_segment_thresholds
from ._segments import Segmentable

__all__ = ["SegmentRule", "Segmentable", "check_segments", "fit_segment_thresholds"]
