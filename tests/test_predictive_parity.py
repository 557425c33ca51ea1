"""Equal precision, which is searched over its common level, against brute force and a grid."""

import re
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.tree import DecisionTreeClassifier

import oracles
from fair_odt_adapters import compare
from fair_odt_adapters.fairlearn import (
    LeafRelabelClassifier,
    RandomizedThresholdClassifier,
    RejectOptionClassifier,
    SegmentThresholdClassifier,
)
from fair_odt_plugins import (
    ConstantRuleWarning,
    FlowOCT,
    InfeasibleConstraintError,
    OptimalTreeClassifier,
    Parity,
    Rate,
    load_rule,
    monitor,
    save_rule,
)
from fair_odt_plugins.metrics import parity_gap

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
PP = "predictive_parity"
BOUNDS = [Parity(PP, 0.03), Parity(PP, ratio=0.95)]


def room(parity, p, y, groups, w):
    """How far inside the bound each row of decisions is; NaN if a group has nobody accepted."""
    each = np.array([oracles.precision(p, y, w * (groups == group)) for group in set(groups)])
    low, high = each.min(axis=0), each.max(axis=0)
    return low - parity.ratio * high if parity.tol is None else parity.tol - (high - low)


def stated_gap(rule):
    return float(re.search(r"could add more than (\S+) to", str(rule)).group(1))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("parity", BOUNDS, ids=str)
def test_reject_option_equals_brute_force(parity, seed):
    scores, y, groups, w = oracles.random_case(np.random.default_rng(seed), 2 + seed % 2, 60)
    choices = [oracles.threshold_choices(scores, groups == group) for group in set(groups)]
    every = np.array([sum(each) for each in product(*choices)], dtype=float)
    feasible = every[room(parity, every, y, groups, w) >= -1e-12]
    model = RejectOptionClassifier("precomputed", threshold="auto", constraints=parity)
    if not len(feasible):
        with pytest.raises(InfeasibleConstraintError, match="cannot meet predictive_parity"):
            model.fit(scores, y, sensitive_features=groups, sample_weight=w)
        return
    model.fit(scores, y, sensitive_features=groups, sample_weight=w)
    p = model.predict(scores, sensitive_features=groups) * 1.0
    best = oracles.objective_value("accuracy_score", feasible, y, w).max()
    assert room(parity, p, y, groups, w) >= -1e-9
    assert oracles.objective_value("accuracy_score", p, y, w) == pytest.approx(best, abs=1e-4)


class Window:
    def __init__(self, low, high):
        self.low, self.high = low, high

    def oracle(self, p, y, groups, w):
        for inside in (w * (groups == group) for group in set(groups)):
            yield p @ (inside * (self.low - y))
            yield p @ (inside * (y - self.high))
            yield 1e-3 - p @ inside / inside.sum()


@pytest.mark.parametrize("parity", [*BOUNDS, Parity(PP, 0)], ids=str)
def test_no_level_on_a_grid_beats_randomized_thresholds(parity, tmp_path):
    scores, y, groups, w = oracles.random_case(np.random.default_rng(7), 3, 90)
    model = RandomizedThresholdClassifier("precomputed", constraints=parity)
    model.fit(scores, y, sensitive_features=groups, sample_weight=w)
    save_rule(model.rule_, tmp_path / "rule.json")
    rule = load_rule(tmp_path / "rule.json")
    p = rule.predict_proba(scores, sensitive_features=groups)[:, 1]
    windows = [
        Window(level, level / parity.ratio if parity.tol is None else level + parity.tol)
        for level in np.linspace(0.4, 0.95, 56)
    ]
    grid = [
        oracles.best_mixture(scores, [each], "accuracy_score", y, groups, w) for each in windows
    ]
    assert room(parity, p, y, groups, w) >= -1e-8 and rule.problem.constraints == (parity,)
    assert rule.objective_value == pytest.approx(oracles.objective_value("accuracy_score", p, y, w))
    assert rule.objective_value + stated_gap(rule) >= max(filter(None, grid)) - 1e-6
    assert stated_gap(rule) <= 1e-4


def people(rows=1000):
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=rows)
    X = pd.DataFrame({"score": rng.beta(2 + 3 * group, 3), "town": rng.random(rows) + group / 2})
    return X.round(2), (rng.random(rows) < X["score"]).to_numpy() * 1, group


def test_segments_meet_it_and_claim_no_proof():
    X, y, group = people(400)
    model = SegmentThresholdClassifier("precomputed", constraints=PP, score_column="score")
    p = model.set_params(max_segments=2).fit(X, y, sensitive_features=group).predict(X)
    assert room(Parity(PP, 0.02), p * 1.0, y, group, np.ones(len(y))) >= -1e-9
    assert "not proved to be the best" in str(model.rule_)


def test_any_model_is_judged_by_it():
    X, y, group = people(4000)
    accepted = X["score"] > 0.5
    truth = np.ptp(pd.Series(y)[accepted].groupby(group[accepted]).mean())
    assert parity_gap(y, accepted, sensitive_features=group, constraint=PP) == pytest.approx(truth)
    report = monitor(accepted, y=y, sensitive_features=group, constraints=PP)
    assert report.bounds["estimate"].item() == pytest.approx(truth)
    nobody = monitor(accepted & (group == 1), y=y, sensitive_features=group, constraints=PP)
    assert nobody.status == "undecided"
    methods = ["optimal_tree", "EqOddsPostprocessing", "ThresholdOptimizer"]
    given = {"constraints": PP, "test": (X, y, group), "methods": methods, "verbose": False}
    review = compare("score", X, y, sensitive_features=group, **given)
    assert review.table.loc["unmitigated", "gap"] == pytest.approx(truth)
    assert not review.conclusion.incomplete and "among cases that are accepted" in review.to_html()


@pytest.mark.parametrize(
    "model", [LeafRelabelClassifier(DecisionTreeClassifier()), OptimalTreeClassifier(), FlowOCT()]
)
def test_the_other_methods_refuse_it_by_name(model):
    X, y, group = people()
    with pytest.raises(ValueError, match="cannot take predictive_parity"):
        model.set_params(constraints=PP).fit(X > 0.5, y, sensitive_features=group)


def test_more_than_one_level_is_refused_by_name():
    X, y, group = people()
    model = RandomizedThresholdClassifier("precomputed", constraints=PP)
    with pytest.raises(ValueError, match=r"predictive_parity .* within strata"):
        model.fit(X["score"], y, sensitive_features=group, control_features=X["town"] > 0.7)


def test_on_adult_parity_in_the_false_omission_rate_gives_a_rule(adult):
    columns = adult.X[["age", "education_num", "hours_per_week", "capital_gain"]]
    model = HistGradientBoostingClassifier(random_state=0).fit(columns, adult.y)
    scores, sex = model.predict_proba(columns)[:, 1], adult.X["sex"]
    missed = Rate("false_omission_rate", ["fn"], ["fn", "tn"])
    model = RandomizedThresholdClassifier("precomputed", constraints=Parity(missed, 0.02))
    with pytest.warns(ConstantRuleWarning, match="rows of sex = 'Female'"):
        model.fit(scores, adult.y, sensitive_features=sex)
    refused = model.predict_proba(scores, sensitive_features=sex)[:, 0]
    rates = (adult.y * refused).groupby(sex).sum() / pd.Series(refused).groupby(sex).sum()
    assert np.ptp(rates) <= 0.02 + 1e-6
