"""What every picture shares."""

from typing import Any

from ._optional import require

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
PALETTE = ("#E69F00", "#0072B2", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000")


def axes(ax: Any, inches: tuple[float, float]) -> Any:
    """The given axes, or those of a new figure."""
    if ax is not None:
        return ax
    return require("matplotlib.pyplot", "plot").subplots(figsize=inches, layout="constrained")[1]
