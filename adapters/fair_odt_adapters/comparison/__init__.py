"""One comparison of mitigation methods across toolkits, on held-out rows."""

from ._compare import compare
from ._result import Comparison
from ._tradeoff import plot_tradeoff, tradeoff_curve

__all__ = ["Comparison", "compare", "plot_tradeoff", "tradeoff_curve"]
