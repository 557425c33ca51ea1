"""Accuracy against the tolerance, as a table and as a picture."""

import copy
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import pandas as pd
from sklearn.base import clone

from fair_odt_plugins.inputs import as_list, groups_from
from fair_odt_plugins.metrics import accuracy_and_gap, decision_counts, read_decisions
from fair_odt_plugins.problem import InfeasibleConstraintError
from fair_odt_plugins.support import MARKERS, PALETTE, TEXT, axes

from ..fairlearn._score_based import ScorePostProcessor

_TOLERANCES = (0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3)


def has_tradeoff(model: Any) -> bool:
    """Whether this is one of our methods, set up so that its `tol` has an effect."""
    named = any(isinstance(each, str) for each in as_list(getattr(model, "constraints", None)))
    return hasattr(model, "fit_prepared") and named and getattr(model, "theta", None) is None


def tradeoff_curve(
    model: Any,
    X: Any,
    y: Any,
    *,
    tols: Sequence[float] = _TOLERANCES,
    test: tuple[Any, ...] | None = None,
    **fit_params: Any,
) -> pd.DataFrame:
    """What one of this project's methods reaches at each `tol`.

    The base model, its scores and their sort, or a tree's counts, are worked out only once.

    Parameters
    ----------
    model : post-processor, OptimalTreeClassifier or FlowOCT
        Its constraints must include a name, because `tol` applies to those. It is not changed.
    X, y, **fit_params
        As its `fit` takes them, with ``sensitive_features``.
    tols : sequence of float
    test : (X, y, sensitive_features), optional
        Held-out rows, followed by their ``control_features`` if there are any.

    Returns
    -------
    DataFrame
        By `tol`: ``accuracy`` and ``gap`` on the fitted rows, ``test_accuracy`` and ``test_gap``,
        and the ``error`` of a bound that cannot be met.

    Examples
    --------
    >>> from fair_odt_adapters.fairlearn import RandomizedThresholdClassifier
    >>> model = RandomizedThresholdClassifier("precomputed")
    >>> scores, y, groups = [0.1, 0.2, 0.3, 0.8], [0, 0, 0, 1], list("aabb")
    >>> curve = tradeoff_curve(model, scores, y, sensitive_features=groups, tols=[0, 0.5])
    >>> curve["accuracy"].tolist()
    [0.75, 1.0]
    """
    if not has_tradeoff(model):
        raise ValueError(
            "tradeoff_curve needs one of this project's methods, in which tol has an effect: with "
            "a constraint given by name, and no theta."
        )
    template = clone(model)
    prepared, held_out = template.prepare(X, y, **fit_params), _HeldOut(*test) if test else None
    points: list[dict[str, Any]] = []
    for tol in tols:
        fitted = copy.copy(template).set_params(tol=tol)
        try:
            fitted.fit_prepared(prepared)
        except InfeasibleConstraintError as error:
            points.append({"error": str(error)})
            continue
        rule = fitted.rule_ if hasattr(fitted, "rule_") else fitted.tree_
        counts = rule.problem.counts(rule.accepted)
        figures = accuracy_and_gap(rule.problem.blocks, counts, rule.problem.constraints)
        figures += held_out.score(fitted, rule.problem) if held_out else ()
        points.append(dict(zip(_FIGURES, figures, strict=False)))
    columns = [*_FIGURES[: 4 if test else 2], "error"]
    return pd.DataFrame(points, index=pd.Index(list(tols), name="tol"), columns=columns)


_FIGURES = ("accuracy", "gap", "test_accuracy", "test_gap")


class _HeldOut:
    def __init__(self, X: Any, y: Any, groups: Any = None, strata: Any = None) -> None:
        self.X, self.y, self.groups, self.strata = X, y, groups, strata
        self.scored: dict[str, Any] | None = None

    def score(self, fitted: Any, problem: Any) -> tuple[float, ...]:
        groups = groups_from(self.X, self.groups, fitted.sensitive_columns)
        if isinstance(fitted, ScorePostProcessor):
            self.scored = self.scored or fitted.rule_inputs(self.X, self.groups, self.strata)
            decisions = fitted.rule_.predict_proba(**self.scored)
        else:
            decisions = fitted.predict_proba(self.X)
        pos_label = problem.labels.pos_label
        rows, acceptance = read_decisions(self.y, decisions, groups, self.strata, None, pos_label)
        return accuracy_and_gap(rows.blocks, decision_counts(rows, acceptance), problem.constraints)


def plot_tradeoff(
    curves: pd.DataFrame | Mapping[str, pd.DataFrame],
    points: pd.DataFrame | None = None,
    *,
    tol: float | None = None,
    ax: Any = None,
) -> Any:
    """Accuracy against the gap, held out where the curves have that. Returns the axes.

    Parameters
    ----------
    curves : DataFrame, or a dict of them by name
        Results of `tradeoff_curve`, drawn as lines.
    points : DataFrame, optional
        Rows of a comparison's ``table``, drawn as points with their intervals.
    tol : float, optional
        Where to draw the bound.
    """
    curves = {"trade-off": curves} if isinstance(curves, pd.DataFrame) else curves
    points = pd.DataFrame() if points is None else points.dropna(subset="accuracy")
    ax, handles, held_out = axes(ax, (9, 4.8)), {}, not points.empty
    names = dict.fromkeys([*points.index, *curves])
    for name, colour, marker in zip(names, cycle(PALETTE), cycle(MARKERS)):
        drawn = []
        if name in curves:
            prefix = "test_" * ("test_gap" in curves[name])
            held_out |= bool(prefix)
            line = curves[name][[f"{prefix}gap", f"{prefix}accuracy"]].dropna().to_numpy(float)
            drawn += ax.plot(*line.T, ".-", color=colour, linewidth=1.3, markersize=4)
        if name in points.index:
            row = points.loc[name]
            whisker = {"color": colour, "linewidth": 1, "alpha": 0.45}
            ax.plot([row.gap_low, row.gap_high], [row.accuracy] * 2, **whisker)
            ax.plot([row.gap] * 2, [row.accuracy_low, row.accuracy_high], **whisker)
            mark = {"color": colour, "markeredgecolor": "black", "markersize": 8, "zorder": 3}
            drawn += ax.plot(row.gap, row.accuracy, marker, **mark)
        handles[str(name)] = tuple(drawn)
    if tol is not None:
        handles[f"the bound, {100 * tol:g}%"] = (ax.axvline(tol, color="0.3", linestyle=":"),)
    where = "held-out" if held_out else "fitted"
    ax.set_xlabel(f"gap between groups on {where} rows (smaller is fairer)")
    ax.set_ylabel(f"accuracy on {where} rows")
    ax.set_xlim(left=0)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
    ax.grid(color="0.92")
    ax.spines[["right", "top"]].set_visible(False)
    place = {"loc": "center left", "bbox_to_anchor": (1, 0.5)}
    for text in ax.legend(
        handles.values(), handles, frameon=False, fontsize=9, **place
    ).get_texts():
        text.set(**TEXT)
    return ax
