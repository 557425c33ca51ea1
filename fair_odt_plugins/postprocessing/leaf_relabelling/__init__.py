"""Leaf relabelling (Kamiran, Calders and Pechenizkiy, 2010), greedy as published or exact."""

from ._fit import LeafCounts, fit_leaf_relabelling
from ._greedy import check_greedy
from ._rule import LeafRelabelRule

__all__ = ["LeafCounts", "LeafRelabelRule", "check_greedy", "fit_leaf_relabelling"]
