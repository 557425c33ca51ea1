"""Leaf relabelling: some leaves of a fitted tree get the other decision."""

from ._flips import check_greedy
from ._rule import LeafCounts, LeafRelabelRule, fit_leaf_relabelling

__all__ = ["LeafCounts", "LeafRelabelRule", "check_greedy", "fit_leaf_relabelling"]
