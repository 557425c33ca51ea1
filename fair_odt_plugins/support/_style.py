"""What every picture shares."""

from typing import TYPE_CHECKING, TypedDict

from ._optional import require
from ._typing import Canvas

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
PALETTE = ("#E69F00", "#0072B2", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000")
MARKERS = "osD^vP<X>*h"


class _TextOptions(TypedDict):
    parse_math: bool


# Without this, matplotlib reads whatever stands between two dollar signs as a formula.
TEXT: _TextOptions = {"parse_math": False}


def axes(ax: "Canvas | None", inches: tuple[float, float]) -> "Axes":
    """The given axes, or new ones of this size: in a new figure, or filling an empty one."""
    if ax is None:
        pyplot = require("matplotlib.pyplot", "plot")
        _, new_axes = pyplot.subplots(figsize=inches, layout="constrained")
        return new_axes
    # Whoever passes a canvas has matplotlib.
    from matplotlib.figure import Figure

    if isinstance(ax, Figure):
        ax.set_size_inches(inches)
        return ax.subplots()
    return ax
