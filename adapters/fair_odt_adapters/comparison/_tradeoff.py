"""Accuracy against the tolerance, as a table and as a picture."""

import copy
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import TYPE_CHECKING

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
from fair_odt_plugins.support import (
    MARKERS,
    PALETTE,
    TEXT,
    ArrayLike,
    Canvas,
    Estimator,
    MatrixLike,
    axes,
    shared_entries,
)

from ._figures import bounded_figures, objective_value
from ._parts import Part, TestSet, read_test_argument

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D


_FAIRER = {
    "gap": " between groups (smaller is fairer)",
    "ratio": " between groups (larger is fairer)",
}

# A ratio to a reference group has no upper limit, and its bar is cut here.
_LONGEST_BAR = 1.5


def has_tradeoff(model: Estimator) -> bool:
    """Whether this is one of our methods, with a bound that has an effect."""
    bounded = getattr(model, "constraints", None) is not None
    return hasattr(model, "fit_prepared") and bounded and getattr(model, "theta", None) is None


def varied(constraints: Constraints, tol: float | None) -> list[Constraint]:
    """The constraints given by name, or else the first parity or other one, and all like it."""
    resolved = resolve(constraints, tol)
    pairs = zip(resolved, as_list(constraints), strict=True)
    if named := [constraint for constraint, given in pairs if isinstance(given, str)]:
        return named
    first = next((each for each in resolved if each.compares_groups), resolved[0])
    return [each for each in resolved if each.measure == first.measure]


@shared_entries()
def tradeoff_curve(
    model: Estimator,
    X: MatrixLike,
    y: ArrayLike,
    *,
    tols: Sequence[float] | None = None,
    test: TestSet | None = None,
    **fit_params: object,
) -> pd.DataFrame:
    """What one of this project's methods reaches as its bound varies.

    The base model, its scores and their sort, or a tree's counts, are worked out only once.

    Parameters
    ----------
    model : post-processor, OptimalTreeClassifier or FlowOCT
        The method, with its constraints. It is not changed.
    X : array-like of shape (n_samples, n_features)
        The model's input.
    $y
    tols : sequence of float, default=None
        The bounds to try. They replace `tol`; or if no constraint is given by name, the bound of
        the first parity (else the first constraint), and of every other that bounds such a figure.
    test : (X, y, sensitive_features) or dict, default=None
        Held-out rows, followed by their ``control_features`` if there are any. A dict may have
        ``X``, ``y`` and any other argument of `fit` that has an entry for each row.
    **fit_params : dict
        Passed to the model's `fit`, such as ``sensitive_features``.

    Returns
    -------
    DataFrame
        By `tol`: ``accuracy`` and ``gap`` on the fitted rows, ``test_accuracy`` and ``test_gap``,
        and the ``error`` of a bound that cannot be met. A varied ``ratio``, ``lowest_rate`` or
        ``selection_rate`` has its columns too, and so has an ``objective`` other than accuracy.

    See Also
    --------
    plot_tradeoff : Draws the result.
    compare : Sets several methods beside the present model.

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
    template = clone(model)
    constraints = resolve(model.constraints, model.tol)
    moved = varied(model.constraints, model.tol)
    bounds = list(moved[0].usual_bounds if tols is None else tols)
    prepared = template.prepare(X, y, **fit_params)
    held_out = None
    points: list[Mapping[str, object]] = []
    for bound in bounds:
        asked = [each.with_bound(bound) if each in moved else each for each in constraints]
        try:
            fitted = copy.copy(template).set_params(constraints=asked).fit_prepared(prepared)
        except (InfeasibleConstraintError, TimeoutError) as error:
            points.append({"error": str(error)})
            continue
        rule = fitted.rule_ if hasattr(fitted, "rule_") else fitted.tree_
        problem = rule.problem
        fitted_counts = Confusion.of_counts(problem.counts(rule.accepted))
        point = _figures(problem, fitted_counts, rule.objective_value, moved)
        if test:
            held_out = held_out or _HeldOut(fitted, problem, read_test_argument(test, X))
            on_test = _figures(held_out.problem, *held_out.judge(fitted), moved)
            point |= {f"test_{name}": value for name, value in on_test.items()}
        points.append(point)

    names = ["accuracy"]
    if getattr(model, "objective", None) not in (None, "accuracy_score") or "weights" in fit_params:
        names.append("objective")
    names += dict.fromkeys(["gap", moved[0].column])
    if test:
        names += [f"test_{name}" for name in names]
    return pd.DataFrame(points, index=pd.Index(bounds, name="tol"), columns=[*names, "error"])


def _figures(
    problem: Problem, confusion: Confusion, objective: float, moved: list[Constraint]
) -> dict[str, float]:
    figures = bounded_figures(moved, problem.blocks, confusion)
    return figures | {"accuracy": accuracy(confusion.counts), "objective": objective}


class _HeldOut:
    """The test rows, read and scored once."""

    def __init__(self, fitted: Estimator, problem: Problem, given: dict[str, ArrayLike]) -> None:
        required = needs_groups(problem.constraints)
        groups = given.pop("sensitive_features", None)
        groups = groups_from(given["X"], groups, fitted.sensitive_columns, required)
        problem = problem.with_missing(groups, given.get("control_features"))
        missing_labels = fitted.get_params().get("missing_labels", "error")
        self.part = Part.read(
            problem, sensitive_features=groups, missing_labels=missing_labels, **given
        )
        self.problem = replace(problem, blocks=self.part.rows.blocks)
        self.inputs = None
        if hasattr(fitted, "rule_inputs"):
            self.inputs = fitted.rule_inputs(self.part.X, **self.part.people)
        oriented = None
        if self.inputs is not None and "scores" in self.inputs:
            scores = self.inputs["scores"]
            oriented = 1 - scores if fitted.rule_.lower_is_better else scores
        self.part = self.part.estimating(oriented)

    def judge(self, fitted: Estimator) -> tuple[Confusion, float]:
        if self.inputs is None:
            chances = fitted.predict_proba(self.part.X)
        else:
            chances = fitted.rule_.predict_proba(**self.inputs)
        acceptance = chances[:, self.problem.labels.positive]
        value = objective_value(self.problem, self.part.counted_whole, acceptance)
        return self.part.confusion(acceptance), value


@shared_entries()
def plot_tradeoff(
    curves: pd.DataFrame | Mapping[str, pd.DataFrame],
    points: pd.DataFrame | None = None,
    *,
    tol: float | None = None,
    figure: str = "gap",
    ax: "Canvas | None" = None,
) -> "Axes":
    """Draw the objective against the gap, on held-out rows where the curves have those.

    Parameters
    ----------
    curves : DataFrame, or a dict of them by name
        Results of `tradeoff_curve`, drawn as lines.
    points : DataFrame, default=None
        Rows of a comparison's ``table``, drawn as points with their intervals.
    tol : float, default=None
        Where to draw the bound.
    figure : str, default="gap"
        The column to draw across, such as ``"ratio"``.
    $ax

    Returns
    -------
    matplotlib Axes

    See Also
    --------
    tradeoff_curve : Computes a curve.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> curve = pd.DataFrame({"gap": [0.0, 0.1], "accuracy": [0.8, 0.85]})
    >>> plot_tradeoff(curve, ax=Figure().subplots()).get_ylabel()
    'accuracy on fitted rows (higher is better)'
    """
    curves = {"trade-off": curves} if isinstance(curves, pd.DataFrame) else curves
    points = pd.DataFrame() if points is None else points.dropna(subset="accuracy")
    ax = axes(ax, (9, 4.8))
    has_own_objective = any(map(_has_own_objective, [points, *curves.values()]))
    height = "objective" if has_own_objective else "accuracy"
    handles: dict[str, tuple[Line2D, ...]] = {}
    names = dict.fromkeys([*points.index, *curves])
    for name, colour, marker in zip(names, cycle(PALETTE), cycle(MARKERS)):
        drawn = []
        if name in curves:
            prefix = "test_" if "test_gap" in curves[name] else ""
            line = curves[name][[prefix + figure, prefix + height]].dropna().to_numpy(float)
            drawn += ax.plot(*line.T, ".-", color=colour, linewidth=1.3, markersize=4)
        if name in points.index:
            drawn += _draw_point(ax, points.loc[name], figure, height, colour, marker)
        handles[str(name)] = tuple(drawn)
    if tol is not None:
        handles[f"the bound, {100 * tol:g}%"] = (ax.axvline(tol, color="0.3", linestyle=":"),)

    is_held_out = not points.empty or any("test_gap" in curve for curve in curves.values())
    _label_axes(ax, figure, height, "held-out" if is_held_out else "fitted")
    legend_beside(ax, handles)
    return ax


def legend_beside(ax: "Axes", handles: Mapping[str, tuple["Line2D", ...]]) -> None:
    titles = [textwrap.fill(title, 40) for title in handles]
    legend = ax.legend(
        handles.values(),
        titles,
        frameon=False,
        fontsize=9,
        loc="center left",
        bbox_to_anchor=(1, 0.5),
    )
    for text in legend.get_texts():
        text.set(**TEXT)


def _has_own_objective(table: pd.DataFrame) -> bool:
    if "objective" not in table:
        return False
    return not np.allclose(*table[["objective", "accuracy"]].dropna().to_numpy(float).T)


def _draw_point(
    ax: "Axes", row: pd.Series, figure: str, height: str, colour: str, marker: str
) -> list["Line2D"]:
    x = row[figure]
    y = row[height]
    bar = partial(ax.plot, color=colour, linewidth=1, alpha=0.45)
    # With one decision for everybody, a ratio can be 0/0, and its bar the whole axis.
    if row.get("selection_rate") not in (0, 1):
        bar([row[f"{figure}_low"], min(row[f"{figure}_high"], max(x, _LONGEST_BAR))], [y, y])
    if height == "accuracy":
        bar([x, x], [row["accuracy_low"], row["accuracy_high"]])
    return ax.plot(x, y, marker, color=colour, markeredgecolor="black", markersize=8, zorder=3)


def _label_axes(ax: "Axes", figure: str, height: str, rows: str) -> None:
    label_figure_axis(ax, figure, rows)
    ax.set_ylabel(f"{height} on {rows} rows (higher is better)")
    if height == "accuracy":
        ax.yaxis.set_major_formatter(_percent)


def label_figure_axis(ax: "Axes", figure: str, rows: str) -> None:
    ax.set_xlabel(f"{figure.replace('_', ' ')}{_FAIRER.get(figure, '')}, on {rows} rows")
    if figure == "gap":
        ax.set_xlim(left=0)
    ax.xaxis.set_major_formatter(_percent)
    ax.grid(color="0.92")
    ax.spines[["right", "top"]].set_visible(False)


def _percent(share: float, position: float) -> str:
    return f"{100 * share:.4g}%"
