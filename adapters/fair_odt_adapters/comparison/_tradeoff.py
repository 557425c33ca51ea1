"""Accuracy against the tolerance, as a table and as a picture."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from fair_odt_plugins.inputs import as_list, groups_from
from fair_odt_plugins.metrics import accuracy
from fair_odt_plugins.problem import (
    Confusion,
    Constraint,
    Constraints,
    InfeasibleConstraintError,
    Problem,
    needs_groups,
    resolve,
)
from fair_odt_plugins.support import MARKERS, PALETTE, TEXT, axes

from ._figures import bounded_figures, objective_value
from ._parts import Part, read_test_argument


def has_tradeoff(model: Any) -> bool:
    """Whether this is one of our methods, with a bound that has an effect."""
    bounded = getattr(model, "constraints", None) is not None
    return hasattr(model, "fit_prepared") and bounded and getattr(model, "theta", None) is None


def varied(constraints: Constraints, tol: float | None) -> list[Constraint]:
    """The constraints given by name, or else the first parity or other one, and all like it."""
    given = resolve(constraints, tol)
    named = [c for c, item in zip(given, as_list(constraints), strict=True) if c is not item]
    first = next((c for c in given if c.compares_groups), given[0])
    return named or [c for c in given if c.measure == first.measure]


def tradeoff_curve(
    model: Any,
    X: Any,
    y: Any,
    *,
    tols: Sequence[float] | None = None,
    test: Any = None,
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
    test : (X, y, sensitive_features) or dict, optional
        Held-out rows, followed by their ``control_features`` if there are any, or as in `compare`.

    Returns
    -------
    DataFrame
        By `tol`: ``accuracy`` and ``gap`` on the fitted rows, ``test_accuracy`` and ``test_gap``,
        and the ``error`` of a bound that cannot be met. A varied ``ratio``, ``lowest_rate`` or
        ``selection_rate`` has its columns too, and so has an ``objective`` other than accuracy.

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
    prepared, held_out = template.prepare(X, y, **fit_params), None
    tols = list(moved[0].usual_bounds if tols is None else tols)
    points: list[dict[str, Any]] = []
    for tol in tols:
        asked = [
            c.with_bound(tol) if c in moved else c for c in resolve(model.constraints, model.tol)
        ]
        try:
            fitted = copy.copy(template).set_params(constraints=asked).fit_prepared(prepared)
        except (InfeasibleConstraintError, TimeoutError) as error:
            points.append({"error": str(error)})
            continue
        rule = fitted.rule_ if hasattr(fitted, "rule_") else fitted.tree_
        problem = rule.problem
        points.append(
            _figures("", problem, problem.counts(rule.accepted), rule.objective_value, moved)
        )
        if test:
            held_out = held_out or _HeldOut(fitted, problem, read_test_argument(test, X))
            points[-1] |= _figures("test_", held_out.problem, *held_out.judge(fitted), moved)
    own = (
        getattr(model, "objective", None) not in (None, "accuracy_score") or "weights" in fit_params
    )
    names = dict.fromkeys(["accuracy", *["objective"] * own, "gap", moved[0].column])
    columns = [prefix + name for prefix in ["", "test_"][: 1 + bool(test)] for name in names]
    return pd.DataFrame(points, index=pd.Index(tols, name="tol"), columns=[*columns, "error"])


def _figures(
    prefix: str, problem: Problem, counts: np.ndarray, objective: float, moved: list[Constraint]
) -> dict[str, float]:
    figures = bounded_figures(moved, problem.blocks, counts)
    figures |= {"accuracy": accuracy(counts), "objective": objective}
    return {prefix + name: value for name, value in figures.items()}


class _HeldOut:
    """The test rows, read and scored once."""

    def __init__(self, fitted: Any, problem: Problem, given: dict[str, Any]) -> None:
        required = needs_groups(problem.constraints)
        groups = given.get("sensitive_features")
        given["sensitive_features"] = groups_from(
            given["X"], groups, fitted.sensitive_columns, required
        )
        if problem.blocks.groups.has_missing:
            people = given["sensitive_features"], given.get("control_features")
            problem = replace(problem, blocks=problem.blocks.with_missing(*people))
        self.problem, self.part = problem, Part.read(problem, **given)
        self.inputs = None
        if hasattr(fitted, "rule_inputs"):
            self.inputs = fitted.rule_inputs(self.part.X, **self.part.people)

    def judge(self, fitted: Any) -> tuple[np.ndarray, float]:
        if self.inputs is None:
            chances = fitted.predict_proba(self.part.X)
        else:
            chances = fitted.rule_.predict_proba(**self.inputs)
        acceptance = chances[:, self.problem.labels.positive]
        value = objective_value(self.problem, self.part.rows, acceptance)
        return Confusion.of(self.part.rows, acceptance).counts, value


def plot_tradeoff(
    curves: pd.DataFrame | Mapping[str, pd.DataFrame],
    points: pd.DataFrame | None = None,
    *,
    tol: float | None = None,
    figure: str = "gap",
    ax: Any = None,
) -> Any:
    """The objective against the gap, held out where the curves have that. Returns the axes.

    Parameters
    ----------
    curves : DataFrame, or a dict of them by name
        Results of `tradeoff_curve`, drawn as lines.
    points : DataFrame, optional
        Rows of a comparison's ``table``, drawn as points with their intervals.
    tol : float, optional
        Where to draw the bound.
    figure : str, default="gap"
        The column to draw across, such as ``"ratio"``.
    """
    curves = {"trade-off": curves} if isinstance(curves, pd.DataFrame) else curves
    points = pd.DataFrame() if points is None else points.dropna(subset="accuracy")
    ax, handles, held_out = axes(ax, (9, 4.8)), {}, not points.empty
    names = dict.fromkeys([*points.index, *curves])
    tables = [points, *curves.values()]
    is_own = any(
        "objective" in t
        and not np.allclose(*t[["objective", "accuracy"]].dropna().to_numpy(float).T)
        for t in tables
    )
    height = "objective" if is_own else "accuracy"
    for name, colour, marker in zip(names, cycle(PALETTE), cycle(MARKERS)):
        drawn = []
        if name in curves:
            prefix = "test_" * ("test_gap" in curves[name])
            held_out |= bool(prefix)
            line = curves[name][[prefix + figure, prefix + height]].dropna().to_numpy(float)
            drawn += ax.plot(*line.T, ".-", color=colour, linewidth=1.3, markersize=4)
        if name in points.index:
            row = points.loc[name]
            whisker = {"color": colour, "linewidth": 1, "alpha": 0.45}
            x, y = row[figure], row[height]
            # With one decision for everybody, a ratio can be 0/0, and its bar the whole axis.
            if row.get("selection_rate") not in (0, 1):
                ends = [row[f"{figure}_low"], min(row[f"{figure}_high"], max(x, 1.5))]
                ax.plot(ends, [y, y], **whisker)
            if not is_own:
                ax.plot([x, x], [row.accuracy_low, row.accuracy_high], **whisker)
            mark = {"color": colour, "markeredgecolor": "black", "markersize": 8, "zorder": 3}
            drawn += ax.plot(x, y, marker, **mark)
        handles[str(name)] = tuple(drawn)
    if tol is not None:
        handles[f"the bound, {100 * tol:g}%"] = (ax.axvline(tol, color="0.3", linestyle=":"),)
    where = "held-out" if held_out else "fitted"
    fairer = {
        "gap": " between groups (smaller is fairer)",
        "ratio": " between groups (larger is fairer)",
    }
    ax.set_xlabel(f"{figure.replace('_', ' ')}{fairer.get(figure, '')}, on {where} rows")
    ax.set_ylabel(f"{height} on {where} rows (higher is better)")
    if figure == "gap":
        ax.set_xlim(left=0)
    for axis in (ax.xaxis, ax.yaxis)[: 2 - is_own]:
        axis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
    ax.grid(color="0.92")
    ax.spines[["right", "top"]].set_visible(False)
    place = {"loc": "center left", "bbox_to_anchor": (1, 0.5)}
    for text in ax.legend(
        handles.values(), handles, frameon=False, fontsize=9, **place
    ).get_texts():
        text.set(**TEXT)
    return ax
