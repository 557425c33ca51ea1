"""What every picture shares."""

from typing import Any

from ._optional import require

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
PALETTE = ("#E69F00", "#0072B2", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000")
MARKERS = "osD^vP<X>*h"

# Without this, matplotlib reads whatever stands between two dollar signs as a formula.
TEXT: dict[str, Any] = {"parse_math": False}


def axes(ax: Any, inches: tuple[float, float]) -> Any:
    """The given axes, or new ones of this size: in a new figure, or filling an empty one."""
    if hasattr(ax, "set_size_inches"):
        ax.set_size_inches(inches)
        return ax.subplots()
    if ax is not None:
        return ax
    return require("matplotlib.pyplot", "plot").subplots(figsize=inches, layout="constrained")[1]
