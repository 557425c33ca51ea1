"""The methods of fair-odt-plugins, in the conventions of Fairlearn and AIF360."""

from .comparison import Comparison, compare, plot_tradeoff, tradeoff_curve
from .registry import available_methods, load_method

__all__ = [
    "Comparison",
    "available_methods",
    "compare",
    "load_method",
    "plot_tradeoff",
    "tradeoff_curve",
]
