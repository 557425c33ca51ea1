"""The best feasible choice of one cut of each block's curve, by branch and bound."""

from ._capacity import CapacityBounds, is_capacity
from ._links import Link, is_link
from ._search import CutSearch, search_within_capacity

__all__ = [
    "CapacityBounds",
    "CutSearch",
    "Link",
    "is_capacity",
    "is_link",
    "search_within_capacity",
]
