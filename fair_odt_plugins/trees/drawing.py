"""A tree drawn with matplotlib."""

import textwrap
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..inputs import check_number
from ..support import PALETTE, TEXT, Canvas, Label, axes, require
from .tree import Tree

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The room that a leaf and a level need for text at full size.
_FULL_SIZE = 10
_LEAF_INCHES = 1.35
_LEVEL_INCHES = 1.15
_NARROWEST_INCHES = 3.0
_WIDEST_INCHES = 60

# Characters in a line.
_LEAF_WIDTH = 16
_QUESTION_WIDTH = 24

_BOX: dict[str, object] = {"boxstyle": "round,pad=0.35", "facecolor": "white", "edgecolor": "0.35"}
_FLIPPED_BOX = {"edgecolor": "black", "linewidth": 2.5}
_AGAINST_MAJORITY_BOX = {"edgecolor": "black", "linewidth": 2, "linestyle": "--"}
_GAP_IN_EDGE = {"facecolor": "white", "edgecolor": "none", "pad": 1}


def plot_tree(
    tree: Tree,
    feature_names: Sequence[str] | None = None,
    class_names: Sequence[Label] | None = None,
    *,
    flipped: Collection[int] = (),
    leaf_texts: Mapping[int, str] | None = None,
    fontsize: float | None = None,
    ax: "Canvas | None" = None,
) -> "Axes":
    """Draw a tree, "yes" to the left, and return the axes.

    The `flipped` leaves are marked, and so are others that decide against their majority.
    `leaf_texts` are shown in place of the decisions.
    """
    if fontsize is not None:
        check_number("fontsize", fontsize, 1, 100)
    ax, fitting_size = _lay_out(tree, ax, (fontsize or _FULL_SIZE) / _FULL_SIZE)
    font_size = fontsize or fitting_size

    def write(x: float, y: float, text: str, box: Mapping[str, object], colour: str | None) -> None:
        ax.text(
            x, y, text, bbox=box, color=colour, ha="center", va="center", fontsize=font_size, **TEXT
        )

    x, y = _positions(tree)
    for node, (text, counts) in enumerate(tree.node_texts(feature_names, class_names)):
        box = dict(_BOX)
        if tree.splits[node] is not None:
            lines = textwrap.wrap(text, _QUESTION_WIDTH)
            for child, answer in zip(tree.children[node], ("yes", "no"), strict=True):
                ax.plot(x[[node, child, child]], y[[node, node, child]], color="0.5", linewidth=1)
                write(x[child], y[node] + 0.42, answer, _GAP_IN_EDGE, colour="0.25")
        else:
            box["facecolor"] = _pale_colour(tree.label[node])
            rows, *correct = counts.split(", ")
            if leaf_texts is None:
                lines = [*textwrap.wrap(text, _LEAF_WIDTH), rows, *correct]
            else:
                lines = [*textwrap.wrap(leaf_texts[node], _LEAF_WIDTH), rows]
        if node in flipped:
            box.update(_FLIPPED_BOX)
            lines.insert(0, "FLIPPED to")
        elif leaf_texts is None and node in tree.against_majority:
            box.update(_AGAINST_MAJORITY_BOX)
            lines.append("against majority")
        write(x[node], y[node], "\n".join(lines), box, colour=None)
    return ax


def _lay_out(tree: Tree, canvas: "Canvas | None", scale: float) -> tuple["Axes", float]:
    """Bare axes with a unit for each leaf and level, and the font size that fits in them."""
    n_leaves = len(tree.leaves)
    n_levels = tree.depth + 1
    wanted_width = min(max(_NARROWEST_INCHES, n_leaves * _LEAF_INCHES), _WIDEST_INCHES)
    ax = axes(canvas, (scale * wanted_width, scale * n_levels * _LEVEL_INCHES))
    ax.set(xlim=(-0.6, n_leaves - 0.4), ylim=(n_levels - 0.5, -0.4))
    ax.set_axis_off()
    figure_inches = np.array(ax.figure.bbox.size) / ax.figure.dpi
    width, height = ax.get_position(original=True).size * figure_inches
    room = min(width / n_leaves / _LEAF_INCHES, height / n_levels / _LEVEL_INCHES)
    return ax, float(np.clip(10.5 * room, 1, _FULL_SIZE))


def _pale_colour(label: int) -> np.ndarray:
    """A class's colour, mixed with white so that black text can be read on it."""
    colour = require("matplotlib.colors", "plot").to_rgb(PALETTE[label % len(PALETTE)])
    return 0.7 + 0.3 * np.array(colour)


def _positions(tree: Tree) -> tuple[np.ndarray, np.ndarray]:
    """Leaves side by side, and each question above the middle of its two children."""
    x, y = np.zeros((2, len(tree.splits)))
    order = []
    for node, path in tree.walk():
        y[node] = len(path)
        order.append(node)
    leaves = [node for node in order if tree.splits[node] is None]
    x[leaves] = np.arange(len(leaves))
    for node in reversed(order):
        if tree.splits[node] is not None:
            x[node] = x[tree.children[node]].mean()
    return x, y
