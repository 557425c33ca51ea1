"""Pictures of fitted rules. Each takes `ax=` and returns the axes."""

import math
import textwrap
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .inputs import check_aligned, final_step, has_columns, read_finite, transform
from .postprocessing import (
    Curve,
    LeafRelabelRule,
    RejectOptionRule,
    ScoreAdjustmentRule,
    ScoreRule,
    SegmentRule,
    hull_vertices,
    score_curves,
)
from .problem import Blocks, Rows, share
from .rules import rule_in
from .support import (
    PALETTE,
    TEXT,
    ArrayLike,
    Canvas,
    Estimator,
    Label,
    MatrixLike,
    axes,
    shared_entries,
)
from .trees import TREE_ENTRIES, Tree, drawing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["plot_critical_region", "plot_points", "plot_roc", "plot_tree"]

# More groups than this, or longer names, cannot be read in one picture.
_MOST_GROUPS = 24
_LONGEST_NAME = 32
# Enough for a curve or a histogram to look smooth.
_POINTS_ON_A_CURVE = 400
_HISTOGRAM_BINS = 50

_ORANGE, _BLUE = PALETTE[:2]

_ENTRIES = {
    "scores": """array-like of shape (n_samples,)
        The model's score for each row, on the scale that the rule was fitted on. With an
        estimator, this may be its X.""",
    "control_features": """array-like of shape (n_samples,) or (n_samples, n_columns)
        Each row's stratum, if the rule was fitted with strata.""",
}


@shared_entries(TREE_ENTRIES)
def plot_tree(
    tree: Tree | LeafRelabelRule | SegmentRule | Estimator,
    feature_names: Sequence[str] | None = None,
    class_names: Sequence[Label] | None = None,
    *,
    fontsize: float | None = None,
    ax: "Canvas | None" = None,
) -> "Axes":
    """Draw a tree, with "yes" to the left.

    Parameters
    ----------
    tree : Tree, LeafRelabelRule, SegmentRule or estimator
        A fitted estimator, or its ``tree_`` or ``rule_``. A relabelled tree has its flipped leaves
        marked, and a segment rule shows each segment's threshold.
    $feature_names
    $class_names
    $fontsize
    $ax

    Returns
    -------
    matplotlib Axes
        The axes that it drew on.

    See Also
    --------
    Tree.to_text : The same tree as indented questions.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from fair_odt_plugins import OptimalTreeClassifier
    >>> model = OptimalTreeClassifier().fit([[20], [30], [50]], ["no", "no", "yes"])
    >>> ax = plot_tree(model.tree_, ["age"], ax=Figure())
    """
    tree = _rule_of(tree, (Tree, LeafRelabelRule, SegmentRule))
    draw = partial(drawing.plot_tree, fontsize=fontsize, ax=ax)
    if isinstance(tree, SegmentRule):
        leaf_texts = {
            leaf: _accepted_scores(threshold, tree.lower_is_better)
            for leaf, threshold in zip(tree.tree.leaves, tree.thresholds, strict=True)
        }
        return draw(tree.tree, feature_names, leaf_texts=leaf_texts)
    if isinstance(tree, LeafRelabelRule):
        return draw(tree.tree, feature_names, class_names, flipped=tree.flipped)
    return draw(tree, feature_names, class_names)


def _rule_of(given: Estimator, kinds: tuple[type, ...]) -> Any:
    """The rule that was given, or that of a fitted estimator."""
    final = final_step(given)[1]
    if isinstance(final, BaseEstimator):
        check_is_fitted(final)
    rule = rule_in(final) or final
    if not isinstance(rule, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise TypeError(
            f"This draws a {wanted}, or an estimator that has one; got {type(final).__name__}."
        )
    return rule


def _scores_of(given: Estimator, scores: MatrixLike) -> ArrayLike:
    """An estimator scores a table itself."""
    transformers, final = final_step(given)
    if hasattr(final, "model_scores") and has_columns(scores):
        return final.model_scores(transform(transformers, scores))
    return scores


def _accepted_scores(threshold: float, lower_is_better: bool) -> str:
    beyond_every_score = -np.inf if lower_is_better else np.inf
    if threshold == beyond_every_score:
        return "accept none"
    if threshold == -beyond_every_score:
        return "accept all"
    direction = "up to" if lower_is_better else "from"
    return f"accept {direction} score {threshold:.3g}"


@shared_entries(_ENTRIES)
def plot_roc(
    rule: ScoreRule | Estimator,
    scores: ArrayLike,
    y: ArrayLike,
    *,
    sensitive_features: ArrayLike,
    control_features: ArrayLike | None = None,
    ax: "Canvas | None" = None,
) -> "Axes":
    """Draw each group's ROC curve, the hull that mixing thresholds reaches, and the rule's point.

    The points are the rule's rates on these rows. Each group has a panel, in which the other
    groups' points are grey. Only the 24 largest groups are shown.

    Parameters
    ----------
    rule : ThresholdRule or RejectOptionRule
        A fitted post-processor, or its ``rule_``.
    $scores
    $y
    $sensitive_features
    $control_features
    $ax

    Returns
    -------
    matplotlib Axes
        The axes that hold the panels.

    See Also
    --------
    plot_critical_region : The scores whose decisions a reject-option rule changes.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from fair_odt_adapters.fairlearn import RandomizedThresholdClassifier
    >>> scores, y, sex = np.linspace(0, 1, 200), np.arange(200) >= 100, ["F", "M"] * 100
    >>> model = RandomizedThresholdClassifier("precomputed").fit(scores, y, sensitive_features=sex)
    >>> ax = plot_roc(model.rule_, scores, y, sensitive_features=sex, ax=Figure())
    """
    check_aligned(scores=scores, y=y, sensitive_features=sensitive_features)
    given = rule
    rule = _rule_of(given, (ScoreRule,))
    scores = _scores_of(given, scores)
    labels = rule.problem.labels
    probabilities = rule.predict_proba(
        scores, sensitive_features=sensitive_features, control_features=control_features
    )
    acceptance = probabilities[:, labels.positive]
    rows = Rows.learn(
        labels.is_positive(y),
        None,
        sensitive_features=sensitive_features,
        control_features=control_features,
    )
    values = read_finite(scores, "The score")
    curves = score_curves(-values if rule.lower_is_better else values, rows)
    weight = rows.total()
    # Each group's false and true positive rates. A rate among no rows is not drawn.
    points = np.where(weight > 0, share(rows.total(acceptance), weight), np.nan)
    shown, remark = _largest_groups(weight.sum(axis=1))

    ax, panels = _panels(ax, len(shown))
    for panel, block in zip(panels, shown, strict=True):
        _draw_curve(panel, curves[block])
        _draw_points(panel, points, block)
        _label_panel(panel, _short_name(rows.blocks, block), curves[block])
    _legend_below(ax, panels[-1], remark, drop=0)
    return ax


def _panels(canvas: "Canvas | None", n_panels: int) -> tuple["Axes", list["Axes"]]:
    """Bare axes, and a grid of panels inside them."""
    n_columns = min(n_panels, 3 if n_panels <= 6 else 4)
    n_rows = math.ceil(n_panels / n_columns)
    ax = axes(canvas, (max(6.0, 2.7 * n_columns), 2.8 * n_rows + 0.7))
    ax.set_axis_off()
    panels = []
    for place in range(n_panels):
        row, column = divmod(place, n_columns)
        # A panel leaves room in its part of the grid for its title and labels.
        left = (column + 0.2) / n_columns
        bottom = 1 - (row + 0.83) / n_rows
        panels.append(ax.inset_axes((left, bottom, 0.76 / n_columns, 0.68 / n_rows)))
    return ax, panels


def _draw_curve(panel: "Axes", curve: Curve) -> None:
    """A ROC curve over its convex hull."""
    vertices = hull_vertices(curve, flip=False).points(curve)
    is_upper = vertices[1] >= vertices[0]
    outline = np.hstack([vertices[:, is_upper], vertices[:, ~is_upper][:, ::-1]])
    panel.fill(*outline, color=_BLUE, alpha=0.15, linewidth=0, label="reachable by mixing")
    cuts = np.unique(np.linspace(0, curve.last_cut, _POINTS_ON_A_CURVE).astype(int))
    panel.plot(*curve.shares(cuts), color=_BLUE, linewidth=1.3, label="plain thresholds")


def _draw_points(panel: "Axes", points: np.ndarray, own: int) -> None:
    panel.plot(*points.T, ".", color="0.45", clip_on=False, label="other groups")
    panel.plot(
        *points[own],
        "D",
        color=_ORANGE,
        markeredgecolor="black",
        clip_on=False,
        label="this group's rule",
    )


def _label_panel(panel: "Axes", name: str, curve: Curve) -> None:
    panel.set(xlim=(0, 1), ylim=(0, 1), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
    panel.tick_params(labelsize=8)
    panel.set_xlabel("false positive rate", fontsize=8, labelpad=1)
    panel.set_ylabel("true positive rate", fontsize=8, labelpad=1)
    title = f"{name}\n{curve.weight.sum():,.0f} rows"
    if not curve.weight.all():
        title += ", one class only"
    panel.set_title(title, fontsize=9, pad=3, **TEXT)


@shared_entries(_ENTRIES)
def plot_critical_region(
    rule: RejectOptionRule | Estimator,
    scores: ArrayLike,
    *,
    sensitive_features: ArrayLike,
    control_features: ArrayLike | None = None,
    ax: "Canvas | None" = None,
) -> "Axes":
    """Draw each group's histogram of scores, and shade the critical region.

    That region holds the scores whose decisions the rule changes. Only the 24 largest groups are
    shown.

    Parameters
    ----------
    rule : RejectOptionRule
        A fitted `RejectOptionClassifier`, or its ``rule_``.
    $scores
    $sensitive_features
    $control_features
    $ax

    Returns
    -------
    matplotlib Axes
        The axes that it drew on.

    See Also
    --------
    plot_roc : Where a rule puts each group on its ROC curve.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from fair_odt_adapters.fairlearn import RejectOptionClassifier
    >>> scores, y, sex = np.linspace(0, 1, 200), np.arange(200) >= 100, ["F", "M"] * 100
    >>> model = RejectOptionClassifier("precomputed").fit(scores, y, sensitive_features=sex)
    >>> ax = plot_critical_region(model.rule_, scores, sensitive_features=sex, ax=Figure())
    """
    check_aligned(scores=scores, sensitive_features=sensitive_features)
    given = rule
    rule = _rule_of(given, (RejectOptionRule,))
    scores = _scores_of(given, scores)
    values = read_finite(scores, "The score")
    blocks = rule.problem.blocks
    block_of_row = blocks.encode(len(values), sensitive_features, control_features)
    shown, remark = _largest_groups(np.bincount(block_of_row, minlength=len(blocks)))

    inches_for_a_group = 0.9 if len(shown) < 5 else 0.55
    ax = axes(ax, (8, 1.4 + len(shown) * inches_for_a_group))
    edges = np.histogram_bin_edges(values, _HISTOGRAM_BINS)
    # Each group has a strip of height 1, from the top down.
    for place, block in enumerate(shown):
        _draw_histogram(ax, values[block_of_row == block], edges, baseline=-place)
        _draw_region(ax, rule, block, edges, baseline=-place)
    names = [_short_name(blocks, block) for block in shown]
    ax.set_yticks(0.4 - np.arange(len(shown)), names, **TEXT)
    ax.tick_params(axis="y", length=0)
    ax.set_xlabel("score")
    ax.spines[["left", "right", "top"]].set_visible(False)
    _legend_below(ax, ax, remark, drop=3.5)
    return ax


def _draw_histogram(ax: "Axes", scores: np.ndarray, edges: np.ndarray, baseline: float) -> None:
    counts, _ = np.histogram(scores, edges)
    # A square root keeps the few rows near the centre visible beside the many at the ends.
    heights = np.sqrt(counts)
    tops = baseline + 0.85 * heights / max(heights.max(), 1)
    ax.stairs(tops, edges, baseline=baseline, fill=True, color="0.65", label="rows (square root)")


def _draw_region(
    ax: "Axes", rule: RejectOptionRule, block: int, edges: np.ndarray, baseline: float
) -> None:
    """Shade the scores between a group's centre and its threshold, and mark the centre."""
    centre = rule.centres[block]
    threshold = rule.steps[block].thresholds[0]
    if not np.isclose(threshold, centre):
        accepts_more = threshold > centre if rule.lower_is_better else threshold < centre
        start, stop = np.clip([centre, threshold], edges[0], edges[-1])
        ax.fill_betweenx(
            [baseline, baseline + 0.9],
            start,
            stop,
            facecolor=(_BLUE if accepts_more else _ORANGE, 0.35),
            edgecolor="0.25",
            linewidth=0.6,
            hatch="//" if accepts_more else "\\\\",
            label="raised: accepted" if accepts_more else "lowered: rejected",
        )
    ax.plot([centre, centre], [baseline, baseline + 1], ":", color="black", label="centre")


@shared_entries(TREE_ENTRIES)
def plot_points(rule: ScoreAdjustmentRule | Estimator, *, ax: "Canvas | None" = None) -> "Axes":
    """Draw a table of points as bars, column by column.

    Of a long table, only the 60 entries that weigh most are shown.

    Parameters
    ----------
    rule : ScoreAdjustmentRule
        A fitted `ScoreAdjustmentClassifier`, or its ``rule_``.
    $ax

    Returns
    -------
    matplotlib Axes
        The axes that it drew on.

    See Also
    --------
    plot_tree : Draws a tree, or the segments of segment thresholds.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from fair_odt_adapters.fairlearn import ScoreAdjustmentClassifier
    >>> rng = np.random.default_rng(0)
    >>> renter = rng.integers(2, size=2000)
    >>> X = {"score": rng.beta(3 - renter, 2), "renter": renter}
    >>> y, groups = rng.random(2000) < X["score"], renter ^ (rng.random(2000) < 0.2)
    >>> model = ScoreAdjustmentClassifier("precomputed", score_column="score")
    >>> ax = plot_points(model.fit(X, y, sensitive_features=groups).rule_, ax=Figure())
    """
    rule = _rule_of(rule, (ScoreAdjustmentRule,))
    table = rule.to_frame()
    shown = rule.shown_frame()
    ax = axes(ax, (8, 1.2 + 0.19 * max(len(shown), 3)))
    points = shown["points"].to_numpy(dtype=float)
    helps = (points < 0) == rule.lower_is_better
    places = -np.arange(len(shown))
    for chosen, colour, label in ((helps, _BLUE, "helps"), (~helps, _ORANGE, "counts against")):
        bars = ax.barh(places[chosen], points[chosen], color=colour, label=label)
        ax.bar_label(bars, [f"{value:+}" for value in points[chosen]], padding=2, fontsize=7.5)
    names = [
        f"{_shortened(column)}: {textwrap.shorten(words, 2 * _LONGEST_NAME)}"
        for column, words in shown.index
    ]
    ax.set_yticks(places, names, fontsize=8, **TEXT)
    for place in np.flatnonzero(~shown.index.get_level_values("column").duplicated())[1:]:
        ax.axhline(0.5 - place, color="0.8", linewidth=0.6)
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set_ylim(0.4 - max(len(shown), 1), 0.6)
    ax.margins(x=0.12)
    ax.tick_params(axis="y", length=0)
    ax.spines[["left", "right", "top"]].set_visible(False)
    scale = "score" if rule.link.clip is None else "score's log-odds"
    ax.set_xlabel(f"points added to the {scale}")
    if table.empty:
        ax.set_title("No column has points")
    else:
        remark = f"The {len(shown)} of {len(table)} entries that weigh most"
        _legend_below(ax, ax, remark if len(shown) < len(table) else None, drop=3.5)
    return ax


def _largest_groups(sizes: np.ndarray) -> tuple[list[int], str | None]:
    """The groups that fit in a picture, in their own order, and a remark if some do not."""
    largest = np.argsort(-sizes, kind="stable")[:_MOST_GROUPS]
    shown = sorted(largest.tolist())
    if len(shown) == len(sizes):
        return shown, None
    return shown, f"The {len(shown)} largest of {len(sizes)} groups"


def _short_name(blocks: Blocks, block: int) -> str:
    return _shortened(blocks.name(block))


def _shortened(name: str) -> str:
    """Without its middle if it is too long."""
    return name if len(name) <= _LONGEST_NAME else f"{name[:18]}…{name[-13:]}"


def _legend_below(ax: "Axes", source: "Axes", title: str | None, drop: float) -> None:
    """A legend of what is drawn on `source`, each label once, `drop` font sizes below `ax`."""
    handles, labels = source.get_legend_handles_labels()
    by_label = dict(zip(labels, handles, strict=True))
    ax.legend(
        by_label.values(),
        by_label.keys(),
        title=title,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        borderaxespad=drop + 0.3,
        ncols=4,
        frameon=False,
        fontsize=8.5,
    )
