"""A tree drawn with matplotlib."""

import textwrap
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ..support import PALETTE, TEXT, axes, require
from .tree import Tree

_LEAF_INCHES, _LEVEL_INCHES, _WIDEST_INCHES = 1.35, 1.15, 60


def plot_tree(
    tree: Tree,
    feature_names: Sequence[str] | None = None,
    class_names: Sequence[Any] | None = None,
    *,
    flipped: Collection[int] = (),
    leaf_texts: Mapping[int, str] | None = None,
    ax: Any = None,
) -> Any:
    """Draw a tree, "yes" to the left, with the `flipped` leaves marked. Returns the axes.

    So are others that decide against their majority. `leaf_texts` stand in place of the decisions.
    """
    n_leaves, levels = len(tree.leaves), tree.depth + 1
    inches = min(max(3.0, n_leaves * _LEAF_INCHES), _WIDEST_INCHES), levels * _LEVEL_INCHES
    ax = axes(ax, inches)
    ax.set(xlim=(-0.6, n_leaves - 0.4), ylim=(levels - 0.5, -0.4))
    ax.set_axis_off()
    width, height = ax.get_position(original=True).size * ax.figure.get_size_inches()
    room = min(width / n_leaves / _LEAF_INCHES, height / levels / _LEVEL_INCHES)
    style: dict[str, Any] = {"ha": "center", "va": "center", **TEXT}
    style["fontsize"] = np.clip(10.5 * room, 1, 10)
    to_rgb = require("matplotlib.colors", "plot").to_rgb

    x, y = _positions(tree)
    for node, (text, counts) in enumerate(tree.node_texts(feature_names, class_names)):
        box: dict[str, Any] = {
            "boxstyle": "round,pad=0.35",
            "facecolor": "white",
            "edgecolor": "0.35",
        }
        if counts and leaf_texts is not None:
            text, counts = leaf_texts[node], counts.partition(", ")[0]
        lines = textwrap.wrap(text, 16 if counts else 24) + counts.split(", ") * bool(counts)
        if counts:
            box["facecolor"] = 0.7 + 0.3 * np.array(
                to_rgb(PALETTE[tree.label[node] % len(PALETTE)])
            )
        else:
            for child, answer in zip(tree.children[node], ("yes", "no"), strict=True):
                ax.plot(x[[node, child, child]], y[[node, node, child]], color="0.5", linewidth=1)
                gap = {"facecolor": "white", "edgecolor": "none", "pad": 1}
                ax.text(x[child], y[node] + 0.42, answer, color="0.25", bbox=gap, **style)
        if node in flipped:
            box |= {"edgecolor": "black", "linewidth": 2.5}
            lines.insert(0, "FLIPPED to")
        elif leaf_texts is None and node in tree.against_majority:
            box |= {"edgecolor": "black", "linewidth": 2, "linestyle": "--"}
            lines.append("against majority")
        ax.text(x[node], y[node], "\n".join(lines), bbox=box, **style)
    return ax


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
