"""Accuracy against the tolerance, as a table and as a picture."""

import copy
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from fair_odt_plugins.inputs import as_list, groups_from
from fair_odt_plugins.metrics import accuracy_and_gap, decision_counts, reached, read_decisions
from fair_odt_plugins.problem import (
    Blocks,
    Constraint,
    Constraints,
    InfeasibleConstraintError,
    Parity,
    Problem,
    needs_groups,
    resolve,
)
from fair_odt_plugins.support import MARKERS, PALETTE, TEXT, axes

_BOUNDS = {"gap": (0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3)}
_BOUNDS["ratio"] = (0.99, 0.95, 0.9, 0.85, 0.8, 0.75, 0.7, 0.6, 0.5, 0.3)
_SHARES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


def has_tradeoff(model: Any) -> bool:
    """Whether this is one of our methods, with a bound that has an effect."""
    bounded = getattr(model, "constraints", None) is not None
    return hasattr(model, "fit_prepared") and bounded and getattr(model, "theta", None) is None


def varied(constraints: Constraints, tol: float | None) -> list[Constraint]:
    """The constraints given by name, or else the first parity or other one, and all like it."""
    given = resolve(constraints, tol)
    named = [c for c, item in zip(given, as_list(constraints), strict=True) if c is not item]
    first = next((c for c in given if isinstance(c, Parity)), given[0])
    return named or [c for c in given if c.measure == first.measure]


def column_of(constraint: Constraint) -> str:
    return {"share accepted": "selection_rate"}.get(
        constraint.measure, constraint.measure.replace(" ", "_")
    )


def tradeoff_curve(
    model: Any,
    X: Any,
    y: Any,
    *,
    tols: Sequence[float] | None = None,
    test: tuple[Any, ...] | None = None,
    **fit_params: Any,
) -> pd.DataFrame:
    """What one of this project's methods reaches as its bound varies.

    The base model, its scores and their sort, or a tree's counts, are worked out only once.

    Parameters
    ----------
    model : post-processor, OptimalTreeClassifier or FlowOCT
        It is not changed.
    X, y, **fit_params
        As its `fit` takes them, with ``sensitive_features``.
    tols : sequence of float, optional
        The bounds to try. They replace `tol`; or if no constraint is given by name, the bound of
        the first parity (else the first constraint), and of every other that bounds such a figure.
    test : (X, y, sensitive_features), optional
        Held-out rows, followed by their ``control_features`` if there are any.

    Returns
    -------
    DataFrame
        By `tol`: ``accuracy`` and ``gap`` on the fitted rows, ``test_accuracy`` and ``test_gap``,
        and the ``error`` of a bound that cannot be met. A varied ``ratio``, ``lowest_rate`` or
        ``selection_rate`` has its columns too.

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
            "a constraint, and no theta."
        )
    template, moved = clone(model), varied(model.constraints, model.tol)
    prepared, held_out = template.prepare(X, y, **fit_params), _HeldOut(*test) if test else None
    tols = list(_BOUNDS.get(moved[0].measure, _SHARES) if tols is None else tols)
    points: list[dict[str, Any]] = []
    for tol in tols:
        asked = [
            c.with_bound(tol) if c in moved else c for c in resolve(model.constraints, model.tol)
        ]
        try:
            fitted = copy.copy(template).set_params(constraints=asked).fit_prepared(prepared)
        except InfeasibleConstraintError as error:
            points.append({"error": str(error)})
            continue
        rule = fitted.rule_ if hasattr(fitted, "rule_") else fitted.tree_
        points.append(_figures("", rule.problem.blocks, rule.problem.counts(rule.accepted), moved))
        if held_out:
            points[-1] |= _figures("test_", *held_out.count(fitted, rule.problem), moved)
    names = dict.fromkeys(["accuracy", "gap", column_of(moved[0])])
    columns = [prefix + name for prefix in ["", "test_"][: 1 + bool(test)] for name in names]
    return pd.DataFrame(points, index=pd.Index(tols, name="tol"), columns=[*columns, "error"])


def _figures(
    prefix: str, blocks: Blocks, counts: np.ndarray, moved: list[Constraint]
) -> dict[str, float]:
    accuracy, gap = accuracy_and_gap(blocks, counts, moved)
    figures = {column_of(moved[0]): min(reached(c, blocks, counts) for c in moved)}
    return {prefix + k: v for k, v in (figures | {"accuracy": accuracy, "gap": gap}).items()}


class _HeldOut:
    def __init__(self, X: Any, y: Any, groups: Any = None, strata: Any = None) -> None:
        self.X, self.y, self.groups, self.strata = X, y, groups, strata
        self.scored: dict[str, Any] | None = None

    def count(self, fitted: Any, problem: Problem) -> tuple[Blocks, np.ndarray]:
        required = needs_groups(problem.constraints)
        groups = groups_from(self.X, self.groups, fitted.sensitive_columns, required)
        if hasattr(fitted, "rule_inputs"):
            self.scored = self.scored or fitted.rule_inputs(self.X, self.groups, self.strata)
            decisions = fitted.rule_.predict_proba(**self.scored)
        else:
            decisions = fitted.predict_proba(self.X)
        pos_label = problem.labels.pos_label
        rows, acceptance = read_decisions(self.y, decisions, groups, self.strata, None, pos_label)
        return rows.blocks, decision_counts(rows, acceptance)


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
