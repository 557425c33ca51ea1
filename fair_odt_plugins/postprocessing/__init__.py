"""The post-processing methods: arrays in, a small immutable rule out."""

from ._counts import count_scores
from ._curves import score_curves
from ._flips import check_greedy
from ._guarantee import has_own_proof
from ._mixtures import hull_vertices
from ._score_rule import ScoreRule
from ._segments import Segmentable
from ._time_limit import check_time_limit
from .leaf_relabelling import LeafCounts, LeafRelabelRule, fit_leaf_relabelling
from .randomized_thresholds import ThresholdRule, fit_thresholds
from .reject_option import RejectOptionRule, fit_reject_option
from .segment_thresholds import SegmentRule, check_segments, fit_segment_thresholds
