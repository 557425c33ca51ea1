"""Pictures of fitted rules. Each takes `ax=` and returns the axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .inputs import check_aligned, read_finite
from .postprocessing import (
    LeafRelabelRule,
    RejectOptionRule,
    ScoreRule,
    SegmentRule,
    hull_vertices,
    score_curves,
)
from .problem import Blocks, Rows, share
from .support import PALETTE, TEXT, axes
from .trees import drawing
from .trees.tree import Tree

__all__ = ["plot_critical_region", "plot_roc", "plot_tree"]

_MOST_GROUPS = 24
_ORANGE, _BLUE = PALETTE[:2]


def plot_tree(
    tree: Tree | LeafRelabelRule | SegmentRule,
    feature_names: Sequence[str] | None = None,
    class_names: Sequence[Any] | None = None,
    *,
    ax: Any = None,
) -> Any:
    """A fitted ``tree_``, or a ``rule_`` with its flipped leaves or its segments' thresholds."""
    if isinstance(tree, SegmentRule):
        sign, side = (-1, "up to") if tree.lower_is_better else (1, "from")
        ends = {sign * np.inf: "none", -sign * np.inf: "all"}
        limits = zip(tree.tree.leaves, tree.thresholds, strict=True)
        accepts = {leaf: f"accept {ends.get(t, f'{side} score {t:.3g}')}" for leaf, t in limits}
        return drawing.plot_tree(tree.tree, feature_names, leaf_texts=accepts, ax=ax)
    if isinstance(tree, LeafRelabelRule):
        return drawing.plot_tree(tree.tree, feature_names, class_names, flipped=tree.flipped, ax=ax)
    return drawing.plot_tree(tree, feature_names, class_names, ax=ax)


def plot_roc(
    rule: ScoreRule,
    scores: Any,
    y: Any,
    *,
    sensitive_features: Any,
    control_features: Any = None,
    ax: Any = None,
) -> Any:
    """A panel for each group: its ROC curve, the hull that mixing reaches, and the rule's point.

    The points are the rule's rates on these rows. The other groups' points are shown in grey.
    """
    check_aligned(scores=scores, y=y, sensitive_features=sensitive_features)
    groups = {"sensitive_features": sensitive_features, "control_features": control_features}
    acceptance = rule.predict_proba(scores, **groups)[:, rule.problem.labels.positive]
    rows = Rows.learn(rule.problem.labels.is_positive(y), None, **groups)
    values = read_finite(scores, "The score")
    curves = score_curves(-values if rule.lower_is_better else values, rows)
    points = np.where(rows.total() > 0, share(rows.total(acceptance), rows.total()), np.nan)
    shown, remark = _largest(rows.total().sum(axis=1))

    wide = min(len(shown), 3 if len(shown) <= 6 else 4)
    tall = -(-len(shown) // wide)
    ax = axes(ax, (max(6.0, 2.7 * wide), 2.8 * tall + 0.7))
    ax.set_axis_off()
    for place, block in enumerate(shown):
        row, column = divmod(place, wide)
        corner = (column + 0.2) / wide, 1 - (row + 0.83) / tall
        panel = ax.inset_axes([*corner, 0.76 / wide, 0.68 / tall])
        curve = curves[block]
        vertices = hull_vertices(curve, flip=False).points(curve)
        on_top = vertices[1] >= vertices[0]
        outline = np.hstack([vertices[:, on_top], vertices[:, ~on_top][:, ::-1]])
        panel.fill(*outline, color=_BLUE, alpha=0.15, linewidth=0, label="reachable by mixing")
        cuts = np.unique(np.linspace(0, curve.last_cut, 400).astype(int))
        panel.plot(*curve.shares(cuts), color=_BLUE, linewidth=1.3, label="plain thresholds")
        panel.plot(*points.T, ".", color="0.45", clip_on=False, label="other groups")
        mark = {"color": _ORANGE, "markeredgecolor": "black", "clip_on": False}
        panel.plot(*points[block], "D", **mark, label="this group's rule")
        panel.set(xlim=(0, 1), ylim=(0, 1), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
        panel.tick_params(labelsize=8)
        panel.set_xlabel("false positive rate", fontsize=8, labelpad=1)
        panel.set_ylabel("true positive rate", fontsize=8, labelpad=1)
        size = f"{curve.weight.sum():,.0f} rows" + ", one class only" * (not curve.weight.all())
        panel.set_title(f"{_short_name(rows.blocks, block)}\n{size}", fontsize=9, pad=3, **TEXT)
    _legend_below(ax, panel, remark, 0)
    return ax


def plot_critical_region(
    rule: RejectOptionRule,
    scores: Any,
    *,
    sensitive_features: Any,
    control_features: Any = None,
    ax: Any = None,
) -> Any:
    """Each group's histogram of scores, with the critical region shaded."""
    check_aligned(scores=scores, sensitive_features=sensitive_features)
    values, blocks = read_finite(scores, "The score"), rule.problem.blocks
    block = blocks.encode(len(values), sensitive_features, control_features)
    shown, remark = _largest(np.bincount(block, minlength=len(blocks)))
    ax = axes(ax, (8, 1.4 + len(shown) * (0.9 if len(shown) < 5 else 0.55)))
    edges = np.histogram_bin_edges(values, 50)
    for place, member in enumerate(shown):
        floor = -place
        # A square root keeps the few rows near the centre visible beside the many at the ends.
        heights = np.sqrt(np.histogram(values[block == member], edges)[0])
        tops = floor + 0.85 * heights / max(heights.max(), 1)
        ax.stairs(tops, edges, baseline=floor, fill=True, color="0.65", label="rows (square root)")
        centre, threshold = rule.centres[member], rule.steps[member].thresholds[0]
        if not np.isclose(threshold, centre):
            raised = (threshold < centre) != rule.lower_is_better
            ax.fill_betweenx(
                [floor, floor + 0.9],
                *np.clip([centre, threshold], edges[0], edges[-1]),
                facecolor=(_BLUE if raised else _ORANGE, 0.35),
                edgecolor="0.25",
                linewidth=0.6,
                hatch="//" if raised else "\\\\",
                label="raised: accepted" if raised else "lowered: rejected",
            )
        ax.plot([centre, centre], [floor, floor + 1], ":", color="black", label="centre")
    names = [_short_name(blocks, member) for member in shown]
    ax.set_yticks(0.4 - np.arange(len(shown)), names, **TEXT)
    ax.tick_params(axis="y", length=0)
    ax.set_xlabel("score")
    ax.spines[["left", "right", "top"]].set_visible(False)
    _legend_below(ax, ax, remark, 3.5)
    return ax


def _largest(sizes: np.ndarray) -> tuple[list[int], str | None]:
    """The groups that fit in a picture, and a remark if some do not."""
    shown = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_GROUPS]).tolist()
    cut = len(shown) < len(sizes)
    return shown, f"The {len(shown)} largest of {len(sizes)} groups" if cut else None


def _short_name(blocks: Blocks, block: int) -> str:
    name = blocks.name(block)
    return name if len(name) <= 32 else f"{name[:18]}…{name[-13:]}"


def _legend_below(ax: Any, source: Any, title: str | None, drop: float) -> None:
    handles, labels = source.get_legend_handles_labels()
    once = dict(zip(labels, handles, strict=True))
    place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": drop + 0.3}
    ax.legend(once.values(), once, ncols=4, frameon=False, fontsize=8.5, title=title, **place)
