"""The methods as AIF360 algorithms, for ``BinaryLabelDataset``."""

from fair_odt_plugins.support import require

require("aif360", "aif360")

from ._inprocessing import OptimalTreeInprocessing  # noqa: E402
from ._postprocessing import (  # noqa: E402
    LeafRelabelPostprocessing,
    RandomizedThresholdPostprocessing,
    RejectOptionPostprocessing,
)
from ._segment_thresholds import SegmentThresholdPostprocessing  # noqa: E402

__all__ = [
    "LeafRelabelPostprocessing",
    "OptimalTreeInprocessing",
    "RandomizedThresholdPostprocessing",
    "RejectOptionPostprocessing",
    "SegmentThresholdPostprocessing",
]
