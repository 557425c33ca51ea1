"""What every layer shares: messages, pictures and optional imports."""

from ._display import Readable, listing, whole_if_possible
from ._optional import require
from ._style import MARKERS, PALETTE, TEXT, axes
from ._warnings import warn

__all__ = [
    "MARKERS",
    "PALETTE",
    "TEXT",
    "Readable",
    "axes",
    "listing",
    "require",
    "warn",
    "whole_if_possible",
]
