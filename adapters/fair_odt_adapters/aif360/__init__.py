"""The methods as AIF360 algorithms, for ``BinaryLabelDataset``."""

from fair_odt_plugins.support import require

require("aif360", "aif360")

from ._challenger import AIF360Challenger  # noqa: E402
from ._inprocessing import OptimalTreeInprocessing  # noqa: E402
from ._leaf_relabelling import LeafRelabelPostprocessing  # noqa: E402
from ._postprocessing import (  # noqa: E402
    RandomizedThresholdPostprocessing,
    RejectOptionPostprocessing,
    ScoreAdjustmentPostprocessing,
    SegmentThresholdPostprocessing,
)

__all__ = [
    "AIF360Challenger",
    "LeafRelabelPostprocessing",
    "OptimalTreeInprocessing",
    "RandomizedThresholdPostprocessing",
    "RejectOptionPostprocessing",
    "ScoreAdjustmentPostprocessing",
    "SegmentThresholdPostprocessing",
]
