"""The figures that a committee asks for beside the objective."""

import numpy as np
from sklearn.metrics import roc_auc_score

from fair_odt_plugins.inputs import CutoffClassifier, Scorer, final_step, gives_decision_chances
from fair_odt_plugins.problem import PRECISION, Confusion, Estimate, all_together
from fair_odt_plugins.support import Estimator

from ._baseline import Baseline
from ._group_use import decides_by_group
from ._option import RISK, UNKNOWN
from ._parts import Part
from ._study import Study


def bad_rate(confusion: Confusion) -> Estimate:
    """The share of bad outcomes among the accepted."""
    precision = PRECISION.value(confusion.counts.sum(axis=0)).item()
    if np.isnan(precision):
        return UNKNOWN
    bad = confusion.shares(PRECISION, all_together).opposite
    return Estimate(1 - precision, bad.low(RISK / 2).item(), bad.high(RISK / 2).item())


def totals(part: Part, acceptance: np.ndarray) -> dict[str, float]:
    """Sums of `weights` over the test rows, if there are any. An estimate has its two ends."""
    if part.whole.cost is None:
        return {}
    cost = part.whole.weighted_cost
    figures = {"total_accepted": float(cost @ acceptance)}
    positive = np.array([part.filled(0), part.positive, part.filled(1)])
    by_outcome = {
        "total_bad_accepted": (1 - positive[::-1]) @ (cost * acceptance),
        "total_good_refused": positive @ (cost * (1 - acceptance)),
    }
    for name, (low, value, high) in by_outcome.items():
        figures[name] = value
        if part.chance is not None:
            figures |= {f"{name}_low": low, f"{name}_high": high}
    return figures


def changes(today: Baseline, acceptance: np.ndarray, lower_is_better: bool) -> dict[str, float]:
    """How many it decides otherwise than today, each way, and their mean present score."""
    rows = today.part.whole
    weight = rows.weight_or_ones
    # A lottery keeps each person's draw, so only a change in their chance can move them.
    change = acceptance - today.acceptance
    newly = {
        "newly_accepted": weight * change.clip(min=0),
        "newly_refused": weight * (-change).clip(min=0),
    }
    figures = {}
    for name, moved in newly.items():
        figures[name] = moved.sum()
        mean = np.nan
        if today.scores is not None and moved.any():
            mean = np.average(today.scores, weights=moved)
        figures[f"{name}_score"] = 1 - mean if lower_is_better else mean
    if rows.has_outcome is not None:
        figures["without_outcome"] = newly["newly_accepted"] @ ~rows.has_outcome
    return figures


def auc(model: Estimator, study: Study) -> float:
    """Of the one score on which an option sets its cut-off. It is NaN if there is none."""
    rows = study.on_test.part.counted_whole
    with study.memory.in_use():
        oriented = _oriented_scores(model, study)
    if oriented is None or not rows.total().any(axis=0).all():
        return np.nan
    return float(roc_auc_score(rows.positive, rows.kept(oriented), sample_weight=rows.weight))


def _oriented_scores(model: Estimator, study: Study) -> np.ndarray | None:
    X = study.test.X
    if isinstance(model, CutoffClassifier):
        return -model.model_scores(X) if model.lower_is_better else model.model_scores(X)
    final = final_step(model)[1]
    if decides_by_group(final):
        return None
    # A fair rule's probabilities are its decisions, and no score.
    methods = ["decision_function"]
    if not gives_decision_chances(model):
        methods.append("predict_proba")
    if not any(hasattr(model, method) for method in methods):
        return None
    return Scorer.of(model, "auto", study.problem.labels)(X)
