"""The checks on each post-processor's own keys in a rule file."""

from collections.abc import Collection, Mapping
from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ..rules.schema import Position, Share, Strict, Threshold, Weight, require
from ..support import EXACT_INTEGER_LIMIT

# No fit gives a group nearly this many, and each one costs a pass over the rows in `predict`.
_MOST_THRESHOLDS = 16


def split_keys(
    document: Mapping[str, object], keys: Collection[str]
) -> tuple[dict[str, object], dict[str, object]]:
    """The entries under these keys, and the rest, which are a tree's."""
    own = {key: value for key, value in document.items() if key in keys}
    rest = {key: value for key, value in document.items() if key not in keys}
    return own, rest


class ScoreGroup(Strict):
    thresholds: Annotated[list[Threshold], Field(max_length=_MOST_THRESHOLDS)]
    probabilities: list[Share]

    @model_validator(mode="after")
    def _is_a_step_function(self) -> Self:
        require(all(a <= b for a, b in pairwise(self.thresholds)), "thresholds must rise")
        one_more = len(self.probabilities) == len(self.thresholds) + 1
        require(one_more, "there must be one probability more than there are thresholds")
        return self


class ThresholdGroup(ScoreGroup):
    by_chance: Annotated[float, Field(ge=0, le=1 + 1e-9)]


class RejectGroup(ScoreGroup):
    probabilities: Annotated[list[Share], Field(min_length=2, max_length=2)]
    action: Literal["raise", "lower", "keep"]
    centre: float


class ThresholdDocument(Strict):
    groups: list[ThresholdGroup]
    confidence: Share | None
    draw_key: Annotated[int, Field(ge=0, le=EXACT_INTEGER_LIMIT)] = 0
    has_tied_draws: bool = False
    seeds_by_call: bool = False
    reached_time_limit: bool = False


class RejectDocument(Strict):
    groups: list[RejectGroup]
    reached_time_limit: bool = False


class Flip(Strict):
    leaf: Position
    accuracy_change: float
    gap_change: float


class RelabelDocument(Strict):
    flips: list[Flip]
    status: Literal["optimal", "guided", "time_limit", "greedy"]
    optimality_gap: Weight | None
    bundles: Position | None = None


class SegmentDocument(Strict):
    thresholds: list[Threshold]
    optimality_gap: Weight
    reached_time_limit: bool = False
