"""The picture of a report's periods: each figure, the share accepted and the scores."""

import textwrap
from typing import TYPE_CHECKING

import numpy as np

from ..problem import Constraint
from ..support import PALETTE, TEXT
from ._periods import period_name
from ._sentences import name_of
from ._tables import ReportTables

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_CONSTRAINTS = 8
_MOST_TICKS = 12
_LINE, _ALARM = PALETTE[1], PALETTE[3]


def draw_trend(report: ReportTables, figure: "Figure", accepted: str) -> None:
    volumes = report.volumes
    constraints = report.judged[:_MOST_CONSTRAINTS]
    has_rate = not report.tally.is_of_scores
    heights = [2.0] * len(constraints) + [1.3] * (has_rate + ("score_mean" in volumes))
    figure.set_size_inches(9, sum(heights) + 0.8)
    panels = list(
        figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    )
    unused = iter(panels)
    for constraint in constraints:
        _draw_figure(report, constraint, next(unused))
    if has_rate:
        rate = volumes["selection_rate"].to_numpy()
        error = np.sqrt(rate * (1 - rate) / volumes["rows"].to_numpy())
        _draw_mean(next(unused), 100 * rate, 100 * error, f"Share {accepted}, in %")
    if "score_mean" in volumes:
        error = volumes["score_std"] / np.sqrt(volumes["rows"])
        _draw_mean(next(unused), volumes["score_mean"].to_numpy(), error.to_numpy(), "Mean score")

    for ax in panels:
        ax.grid(color="0.92")
        ax.spines[["right", "top"]].set_visible(False)
    ticks = np.arange(0, len(volumes), -(-len(volumes) // _MOST_TICKS))
    names = [textwrap.shorten(period_name(volumes.index[tick]), 24) for tick in ticks]
    panels[-1].set_xticks(ticks, names, rotation=30, ha="right", **TEXT)


def _draw_figure(report: ReportTables, constraint: Constraint, ax: "Axes") -> None:
    found = report.by_period_and_constraint.xs(str(constraint), level="constraint")
    estimate, low, high = (100 * found[end].to_numpy() for end in ("estimate", "low", "high"))
    period = np.arange(len(found))
    # A ratio to a reference can be of any size.
    top = 1.5 * np.max(estimate[np.isfinite(estimate)], initial=100)
    ax.fill_between(period, low, high.clip(max=top), color=_LINE, alpha=0.15, linewidth=0)
    ax.plot(period, estimate, ".-", color=_LINE)
    # The wide range of one small period must not flatten the others.
    typical = [np.quantile(low, 0.1), np.quantile(high.clip(max=top), 0.9), 100 * constraint.limit]
    shown = [*typical, *estimate[np.isfinite(estimate)]]
    margin = 0.08 * np.ptp(shown) or 1
    ax.set_ylim(min(shown) - margin, max(shown) + margin)
    for limit in constraint.allowed:
        if 0 < limit < 1 or limit == constraint.limit:
            ax.axhline(100 * limit, color="0.2", linestyle=":")
    if (alarm := report.first_alarm(constraint)) is not None:
        ax.axvline(alarm, color=_ALARM)
        ax.annotate(" alarm", (alarm, 0.03), xycoords=ax.get_xaxis_transform(), color=_ALARM)
    name = name_of(report, constraint)
    _set_title(ax, f"{name[0].upper()}{name[1:]}, which must be {constraint.limit_words}")


def _draw_mean(ax: "Axes", mean: np.ndarray, error: np.ndarray, title: str) -> None:
    period = np.arange(len(mean))
    ax.fill_between(period, mean - 2 * error, mean + 2 * error, color="0.88", linewidth=0)
    ax.plot(period, mean, ".-", color="0.25")
    _set_title(ax, title)


def _set_title(ax: "Axes", title: str) -> None:
    ax.set_title(textwrap.fill(title, 110), loc="left", fontsize=10, **TEXT)
