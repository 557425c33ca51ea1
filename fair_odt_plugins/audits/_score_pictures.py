"""The picture of an audit of scores: the ratios against the cut-off, and the calibration."""

import textwrap
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np

from ..evidence import FOUR_FIFTHS
from ..support import MARKERS, PALETTE, TEXT, Label

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def draw_scores(
    titles: list[str],
    cutoffs: list[float],
    ratios: np.ndarray,
    curves: list[np.ndarray],
    predicted: Label | None,
    figure: "Figure",
) -> None:
    """Each of the `titles` has a row of `ratios`, and one of the `curves` if there are any."""
    figure.set_size_inches(10.5 if curves else 7, 3.8)
    panels = figure.subplots(1, 2 if curves else 1, squeeze=False)[0]
    styles = [
        {"color": colour, "marker": marker, "markersize": 4, "linewidth": 1.2}
        for _, colour, marker in zip(titles, cycle(PALETTE), cycle(MARKERS))
    ]
    lines = []
    for own, style in zip(ratios, styles, strict=True):
        lines += panels[0].plot(cutoffs, own, **style)
    panels[0].axhline(FOUR_FIFTHS, color="0.2", linestyle=":")
    panels[0].set(xlabel="cut-off", ylabel="ratio of the shares accepted", ylim=(0, None))
    if curves:
        ax = panels[1]
        for curve, style in zip(curves, styles, strict=True):
            score, rate, low, high = curve.T
            ax.plot(score, rate, **style)
            ax.vlines(score, low, high, color=style["color"], alpha=0.35)
        centre = np.concatenate(curves)[:, 0].mean()
        ax.axline((centre, centre), slope=1, color="0.2", linestyle=":")
        ax.set_xlabel("mean score")
        ax.set_ylabel(f"share with the outcome {predicted!r}", **TEXT)
    names = [textwrap.fill(title, 28) for title in titles]
    legend = figure.legend(lines, names, loc="outside right upper", frameon=False, fontsize=9)
    for text in legend.get_texts():
        text.set(**TEXT)
