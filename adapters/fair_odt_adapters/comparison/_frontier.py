"""The picture of every rule that a review tried: its disparity against its cost."""

import textwrap
from collections.abc import Mapping
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np

from fair_odt_plugins.problem import Constraint
from fair_odt_plugins.support import MARKERS, PALETTE, Canvas, axes

from ._answers import loss_unit
from ._tables import ReviewTables
from ._tradeoff import label_figure_axis, legend_beside, varied

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D


def plot_frontier(review: ReviewTables, names: Mapping[str, str], ax: "Canvas | None") -> "Axes":
    """`names` has the options to draw, and what to call each."""
    question = review.study.question
    bounded = varied(question.constraints, question.tol)
    figure = bounded[0].column
    scale, unit = loss_unit(review.study.problem)
    ax = axes(ax, (9, max(3, 0.3 * len(names) + 1)))
    frontier = review.frontier
    styles = zip(cycle(PALETTE), cycle(MARKERS))
    style_of = {
        method: next(styles) for method in dict.fromkeys(review.method_of[n] for n in names)
    }

    handles: dict[str, tuple[Line2D, ...]] = {}
    for name, title in names.items():
        method = review.method_of[name]
        colour, marker = style_of[method]
        path = frontier.loc[method]
        needs_group = review.needs_group(name)
        drawn = []
        if len(path) > 1 and name == method:
            line = ".--" if needs_group else ".-"
            drawn += ax.plot(path[figure], scale * path["cost"], line, color=colour, linewidth=1.2)
        (point,) = path[path["option"] == name].itertuples()
        drawn += ax.plot(
            getattr(point, figure),
            scale * point.cost,
            marker if name == method else "*",
            color=colour,
            markerfacecolor="white" if needs_group else colour,
            markeredgecolor=colour if needs_group else "black",
            markeredgewidth=1.6 if needs_group else 0.8,
            markersize=8 if name == method else 14,
            zorder=3,
        )
        handles[title] = tuple(drawn)
    handles |= _limits(ax, bounded, scale * question.max_loss)

    label_figure_axis(ax, figure, "held-out")
    ax.set_ylabel(textwrap.fill(f"cost, {unit}", 36))
    legend_beside(ax, handles)
    return ax


def _limits(ax: "Axes", bounded: list[Constraint], max_loss: float) -> dict[str, tuple["Line2D"]]:
    lines = {}
    limit = bounded[0].limit
    if np.ptp([each.limit for each in bounded]) == 0:
        lines[f"the bound, {100 * limit:g}%"] = (ax.axvline(limit, color="0.3", linestyle=":"),)
    allowed = ax.axhline(max_loss, color="0.3", linestyle="-.", linewidth=0.8)
    return lines | {"little cost": (allowed,)}
