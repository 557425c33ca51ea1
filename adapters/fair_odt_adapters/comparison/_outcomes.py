"""The figures that a committee asks for beside the objective."""

import numpy as np
from sklearn.metrics import roc_auc_score

from fair_odt_plugins.inputs import CutoffClassifier, Scorer, final_step, gives_decision_chances
from fair_odt_plugins.problem import PRECISION, Confusion, Estimate
from fair_odt_plugins.support import Estimator

from ._assessment import UNKNOWN
from ._confirming import RISK
from ._group_use import decides_by_group
from ._parts import Part
from ._study import Study


def bad_rate(confusion: Confusion) -> Estimate:
    """The share of bad outcomes among the accepted."""
    overall = confusion.pooled(lambda cells: cells.sum(axis=0, keepdims=True))
    precision = PRECISION.value(overall.counts_for(PRECISION)).item()
    if np.isnan(precision):
        return UNKNOWN
    bad = overall.shares(PRECISION).opposite
    return Estimate(1 - precision, bad.low(RISK / 2).item(), bad.high(RISK / 2).item())


def totals(part: Part, acceptance: np.ndarray) -> dict[str, float]:
    """Sums of `weights` over the test rows, if there are any."""
    if part.costs is None:
        return {}
    rows = part.whole
    bad = rows.accepted_cost(acceptance)[0]
    return {
        "total_accepted": rows.total(acceptance * part.costs).sum(),
        "total_bad_accepted": bad,
        "total_good_refused": rows.accepted_cost(1 - acceptance)[1],
    }


def auc(model: Estimator, study: Study) -> float:
    """Of the one score on which an option sets its cut-off. It is NaN if there is none."""
    rows = study.test.whole.with_outcomes
    with study.memory.in_use():
        merit = _merit(model, study)
    if merit is None or not rows.total().any(axis=0).all():
        return np.nan
    return float(roc_auc_score(rows.positive, merit, sample_weight=rows.weight))


def _merit(model: Estimator, study: Study) -> np.ndarray | None:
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
