"""Every method against every constraint: it equals brute force, or is refused before any work."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from aif360.datasets import BinaryLabelDataset
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import oracles
from fair_odt_adapters import compare, load_method, tradeoff_curve
from fair_odt_adapters.fairlearn import (
    LeafRelabelClassifier,
    RandomizedThresholdClassifier,
    RejectOptionClassifier,
    ScoreAdjustmentClassifier,
    SegmentThresholdClassifier,
    make_group_scorer,
)
from fair_odt_plugins import (
    Capacity,
    Constraint,
    FlowOCT,
    InfeasibleConstraintError,
    MinimumRate,
    OptimalTreeClassifier,
    Parity,
    Rate,
    load_rule,
    monitor,
    save_rule,
)
from fair_odt_plugins.metrics import parity_gap
from fair_odt_plugins.postprocessing import _choices

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
DP, EO = "demographic_parity", "equalized_odds"


@dataclass(frozen=True)
class MostMissed(Constraint):
    """A third party's: among the refused of each group, few would have been good."""

    ceiling: float

    kind = "most_missed"
    rates = (Rate("false_omission_rate", ["fn"], ["fn", "tn"], "the share of {good} {refused}"),)

    @property
    def allowed(self):
        return 0, self.ceiling

    def with_bound(self, bound):
        return replace(self, ceiling=bound)

    def oracle(self, p, y, groups, w):
        for group in set(groups):
            yield (1 - p) @ (w * (groups == group) * (y - self.ceiling)) / w.sum()


@dataclass(frozen=True)
class FewestRefused(Constraint):
    """A third party's ceiling on a plain rate, which can be neither tightened nor stored."""

    rates = (Rate("refusal_rate", ["fn", "tn"], ["fn", "tn", "fp", "tp"]),)
    allowed = (0, 0.4)


CONSTRAINTS = {
    "gap": [Parity(DP, 0.15)],
    "odds": [Parity(EO, 0.3)],
    "ratio": [Parity("true_negative_rate_parity", ratio=0.8)],
    "floor": [MinimumRate("true_positive_rate", 0.7), Parity("average_odds", 0.2)],
    "capacity": [Capacity(at_most=0.35)],
    "capacity and gap": [Capacity(at_least=0.55, at_most=0.8), Parity(DP, 0.2)],
    "error rate": [Parity("error_rate_parity", 0.1)],
    "error ratio": [Parity("error_rate_parity", ratio=0.7, reference=1)],
    "by": [Parity(DP, 0.1, by="half"), Parity("true_positive_rate_parity", ratio=0.8, by="odd")],
    "reference gap": [Parity("false_negative_rate_parity", 0.15, reference=1)],
    "reference ratio": [Parity(DP, ratio=0.95, reference=0)],
    "by and reference": [Parity(EO, ratio=0.8, by="odd", reference=1)],
    "precision": [MinimumRate("precision", 0.7)],
    "overall precision": [MinimumRate("precision", 0.6, overall=True), Parity(DP, 0.3)],
    "a third party's": [MostMissed(0.3)],
}


class Case:
    def __init__(self, name, seed):
        rng = np.random.default_rng([seed, list(CONSTRAINTS).index(name)])
        self.constraints, by = CONSTRAINTS[name], name.startswith("by")
        self.scores, self.y, self.groups, self.w = oracles.random_case(
            rng, 4 if by else 2 + seed % 2, 48
        )
        self.scores = (self.scores * 5).round() / 6 + 0.04
        self.bits = np.column_stack([self.scores > 0.3, self.scores > 0.6, rng.random(48) < 0.5])
        self.strata = np.arange(48) // 24 if seed == 2 and not by else None
        self.cost = rng.integers(1, 20, 48) if seed % 3 == 1 else None
        self.objective = oracles.OBJECTIVES[rng.integers(6) * (seed > 0)]
        self.columns = pd.DataFrame({"half": self.groups // 2, "odd": self.groups % 2})
        self.people = {"sensitive_features": self.columns if by else self.groups}
        self.people["control_features"] = self.strata
        self.terms = self.constraints, self.objective, self.y, self.groups, self.w, self.strata

    def best_of(self, decisions):
        return oracles.best_of(decisions, *self.terms, cost=1 if self.cost is None else self.cost)


def thresholds(case):
    flip, cost = case.strata is None, 1 if case.cost is None else case.cost
    best = oracles.best_mixture(case.scores, *case.terms, flip=flip, cost=cost)
    return RandomizedThresholdClassifier("precomputed", flip=flip), case.scores, best


def reject_option(case, threshold):
    """Group 0 is raised, and the others are lowered."""
    raised, levels = case.groups == 0, np.unique([0, *case.scores, 1.5])
    margins = np.unique(np.abs(levels - 0.5)) + 1e-6
    strata, options = np.zeros(48) if case.strata is None else case.strata, []
    for inside in (strata == stratum for stratum in set(strata)):
        if threshold == 0.5 and case.groups.max() == 1:
            limits = [0.5 + np.where(raised, -margin, margin) for margin in [0, *margins]]
        else:
            limits = [
                np.array(each)[case.groups]
                for each in product(levels, repeat=case.groups.max() + 1)
                if each[0] <= min(each[1:])
                and (threshold == "auto" or (each[0] < 0.6 and min(each[1:]) > 0.5))
            ]
        options.append(np.unique((case.scores >= np.array(limits)) & inside, axis=0))
    first = (0, 0) if case.constraints[0].kind == "parity" and case.constraints[0].by else 0
    model = RejectOptionClassifier("precomputed", threshold=threshold, raised_groups=first)
    return model, case.scores, case.best_of([sum(each) for each in product(*options)])


def relabelling(case):
    tree = DecisionTreeClassifier(random_state=0).fit(case.bits, case.y)
    leaf = np.unique(tree.apply(case.bits), return_inverse=True)[1]
    labellings = np.arange(2 ** (leaf.max() + 1))[:, None] >> leaf & 1
    return (
        LeafRelabelClassifier(tree, prefit=True, method="exact"),
        case.bits,
        case.best_of(labellings),
    )


def segments(case):
    """The segments are given, as the two values of a column."""
    sides = [oracles.threshold_choices(case.scores, case.bits[:, 2] == bit) for bit in (0, 1)]
    model = SegmentThresholdClassifier("precomputed", segment_columns=1, max_segments=2)
    X = np.column_stack([case.scores, case.bits[:, 2]])
    return model, X, case.best_of([one | other for one, other in product(*sides)])


def tree(case, model):
    sides = [np.zeros(48), np.ones(48), *case.bits.T, *~case.bits.T]
    trees = [np.where(test, yes, no) for test, yes, no in product(case.bits.T, sides, sides)]
    return model, case.bits, case.best_of(trees)


METHODS = {
    "thresholds": thresholds,
    "reject option": lambda case: reject_option(case, 0.5),
    "reject option, auto": lambda case: reject_option(case, "auto"),
    "relabelling": relabelling,
    "segments": segments,
    "search": lambda case: tree(
        case, OptimalTreeClassifier(max_proxy_strength=None, expected_groups=False)
    ),
    "flow": lambda case: tree(
        case, FlowOCT(accelerate=False, solver="highs", max_proxy_strength=None)
    ),
}


@pytest.mark.parametrize("name", CONSTRAINTS)
def test_score_adjustment_meets_any_bound_that_one_cut_off_can(name):
    """Its search is local, so it has no oracle for the objective."""
    case = Case(name, 0)
    X = np.column_stack([case.scores, case.bits])
    model = ScoreAdjustmentClassifier("precomputed", score_column=0, max_proxy_strength=None)
    model.set_params(constraints=case.constraints, objective=case.objective)
    try:
        model.fit(X, case.y, sample_weight=case.w, weights=case.cost, **case.people)
    except InfeasibleConstraintError:
        assert case.best_of(oracles.threshold_choices(case.scores, np.ones(48, dtype=bool))) is None
        return
    p = model.predict_proba(X)[:, 1]
    assert oracles.excess(case.constraints, p, *case.terms[2:]) <= 1e-9
    stake = case.w * (1 if case.cost is None else case.cost)
    value = oracles.objective_value(case.objective, p, case.y, stake)
    assert value == pytest.approx(model.rule_.objective_value)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", CONSTRAINTS)
@pytest.mark.parametrize("method", METHODS)
def test_a_method_equals_its_oracle(method, name, seed, tmp_path, monkeypatch):
    monkeypatch.setattr(_choices, "_SHORTLIST", 4)
    case = Case(name, seed)
    model, X, best = METHODS[method](case)
    model.set_params(constraints=case.constraints, objective=case.objective)
    given = case.people | {"sample_weight": case.w, "weights": case.cost}
    if best is None:
        with pytest.raises(InfeasibleConstraintError, match="closest reachable"):
            model.fit(X, case.y, **given)
        return
    model.fit(X, case.y, **given)
    save_rule(getattr(model, "rule_", None) or model.tree_, tmp_path / "rule.json")
    rule = load_rule(tmp_path / "rule.json")
    inputs = model.rule_inputs(X, **case.people) if rule.takes_scores else {"X": X}
    p = rule.predict_proba(**inputs)[:, 1]
    assert oracles.excess(case.constraints, p, *case.terms[2:]) <= 1e-9
    stake = case.w * (1 if case.cost is None else case.cost)
    value = oracles.objective_value(case.objective, p, case.y, stake)
    assert value == pytest.approx(best, abs=1e-7) == rule.objective_value
    assert getattr(model, "objective_value_", value) == pytest.approx(value)
    assert rule.problem.constraints == tuple(case.constraints)


class NeverFitted(DecisionTreeClassifier):
    def fit(self, X, y):
        pytest.fail("The model was trained before the refusal.")


@pytest.mark.parametrize("name", list(CONSTRAINTS)[4:])
@pytest.mark.parametrize(
    "model",
    [
        LeafRelabelClassifier(NeverFitted(), method="greedy"),
        RejectOptionClassifier(NeverFitted(), theta=0.7),
    ],
)
def test_what_a_method_cannot_do_is_refused_by_name(model, name):
    case = Case(name, 0)
    with pytest.raises(ValueError) as error:
        clone(model).set_params(constraints=case.constraints).fit(case.bits, case.y, **case.people)
    assert str(case.constraints[0]) in str(error.value)


@pytest.mark.parametrize("name", CONSTRAINTS)
def test_the_figure_is_the_same_wherever_it_is_reported(name):
    case = Case(name, 1)
    (first, *_), X = case.constraints, case.scores
    model = RandomizedThresholdClassifier("precomputed", constraints=first)
    p = model.fit(X, case.y, **case.people).predict_proba(X, **case.people)
    figure = parity_gap(case.y, p, constraint=first, **case.people)
    if not isinstance(first, Capacity):
        # A bound that is just the figure leaves the oracle no room.
        tight = [first.with_bound(min(figure, 1))]
        assert oracles.excess(tight, p[:, 1], case.y, case.groups, np.ones(48)) == pytest.approx(0)
    report = monitor(model.rule_, X, case.y, **case.people).bounds.iloc[0]
    assert report["low"] <= report["estimate"] == pytest.approx(figure) and figure <= report["high"]
    assert f"Reached: {figure:.4f}" in str(model.rule_)
    score = {"gap": -figure, "highest rate": -figure, "share accepted": 0}.get(
        first.measure, figure
    )
    assert make_group_scorer(first)(model, X, case.y, **case.people) == pytest.approx(score)
    curve = tradeoff_curve(model, X, case.y, tols=[first.limit], **case.people)
    assert curve.iloc[0, -2] == pytest.approx(figure)


def test_capacity_needs_no_groups():
    case = Case("capacity", 0)
    for model, X, _ in (method(case) for method in (thresholds, relabelling, METHODS["search"])):
        p = (
            model.set_params(constraints=Capacity(0.6), objective="selection_rate")
            .fit(X, case.y)
            .predict_proba(X)[:, 1]
        )
        rule = getattr(model, "rule_", None) or model.tree_
        assert monitor(rule, X).bounds["estimate"].item() == pytest.approx(p.mean())
        assert 0 < p.mean() <= 0.6 + 1e-9


@pytest.mark.parametrize("method", ["randomized_thresholds", "reject_option", "optimal_tree"])
def test_aif360_takes_a_capacity_a_reference_and_costs(method):
    case = Case("gap", 4)
    frame = pd.DataFrame(case.bits * 1.0).add_prefix("x").assign(side=case.groups, y=case.y)
    true = BinaryLabelDataset(df=frame, label_names=["y"], protected_attribute_names=["side"])
    pred = true.copy(deepcopy=True)
    pred.scores = case.scores[:, None]
    constraints = [Capacity(0.4), Parity(DP, ratio=0.9, reference="privileged")]
    options = {
        "reject_option": {"threshold": "auto"},
        "optimal_tree": {"objective": "accuracy_score"},
    }
    model = load_method("aif360", method)(
        [{"side": 0}], [{"side": 1}], constraints=constraints, **options.get(method, {})
    )
    p = model.fit_predict(
        *[true, pred][: 1 + (method != "optimal_tree")], weights=case.cost
    ).scores[:, 0]
    assert p.mean() <= 0.4 + 1e-9 and p[::2].mean() >= 0.9 * p[1::2].mean() - 1e-9
    rule = getattr(model, "rule_", None) or model.tree_
    right = np.where(case.y, p, 1 - p)
    assert rule.objective_value == pytest.approx(np.average(right, weights=case.cost))


def test_compare_takes_constraint_objects(adult):
    X, y = adult.X[["age", "education_num"]][:6000] / 10, adult.y[:6000]
    groups = adult.X[["race", "sex"]][:6000]
    asked = [Parity(DP, ratio=0.8, by="sex", reference="Male"), Capacity(0.15)]
    methods = ["randomized_thresholds", "optimal_tree", "ThresholdOptimizer"]
    result = compare(
        LogisticRegression(),
        X,
        y,
        sensitive_features=groups,
        constraints=asked,
        methods=methods,
        verbose=False,
    )
    assert result.table["error"].notna().tolist()[1:4] == [False, False, True]
    assert result.table.loc["randomized_thresholds", "gap"] < 0.05
    assert "15%" in result.to_html()


def loans(rows, seed):
    rng = np.random.default_rng(seed)
    group = rng.integers(2, size=rows)
    X = pd.DataFrame({"score": 0.75 * rng.random(rows) + 0.2 * group, "town": rng.random(rows)})
    return X, (rng.random(rows) < X["score"]).to_numpy() * 1, group


@pytest.mark.parametrize("overall", [False, True])
def test_a_floor_on_precision_is_precision_wherever_it_is_printed(overall):
    (X, y, group), floor = loans(12_000, 0), MinimumRate("precision", 0.6, overall=overall)

    def truth(decisions, rows=slice(None)):
        sides = np.zeros_like(group) if overall else group
        return pd.Series(y[rows])[decisions == 1].groupby(sides[rows][decisions == 1]).mean().min()

    tree = OptimalTreeClassifier(constraints=floor, objective="selection_rate")
    decisions = tree.fit(X, y, sensitive_features=group).predict(X)
    assert truth(decisions) >= 0.6 and f"Reached: {truth(decisions):.4f}" in str(tree.tree_)
    figure = parity_gap(y, decisions, sensitive_features=group, constraint=floor)
    assert figure == pytest.approx(truth(decisions))

    options = {"methods": ["randomized_thresholds_with_margin"], "verbose": False}
    review = compare("score", X, y, sensitive_features=group, constraints=floor, **options)
    rows = review.test_rows
    today = truth(review.models["unmitigated"].predict(X.iloc[rows]), rows)
    assert review.by_constraint["estimate"].iloc[0] == pytest.approx(today)
    assert f"is at least 60% {'overall' if overall else 'in each group'}" in review.to_html()

    sure = RejectOptionClassifier(
        "precomputed", threshold="auto", constraints=floor, confidence=0.9
    )
    sure.set_params(objective="selection_rate").fit(X["score"], y, sensitive_features=group)
    later, outcomes, groups = loans(200_000, 1)
    assert monitor(sure, later["score"], outcomes, sensitive_features=groups).status == "held"


def test_a_third_partys_constraint_is_reported_and_what_it_lacks_is_refused_by_name(tmp_path):
    X, y, group = loans(3000, 0)
    given = {"sensitive_features": group, "methods": ["reject_option", "segment_thresholds"]}
    review = compare("score", X, y, constraints=MostMissed(0.25), verbose=False, **given)
    assert "the share of good refused is at most 25% in each group" in review.to_html()
    refused = pd.Series(y)[review.test_rows][X["score"] <= 0.5]
    highest = refused.groupby(group[refused.index]).mean().max()
    assert "highest rate" in str(review.conclusion) and f" {highest:.1%} (" in str(
        review.conclusion
    )

    model = RandomizedThresholdClassifier("precomputed", constraints=FewestRefused())
    rule = model.fit(X["score"], y, sensitive_features=group).rule_
    chance = pd.Series(rule.predict_proba(X["score"], sensitive_features=group)[:, 0])
    assert chance.groupby(group).mean().max() == pytest.approx(0.4)
    assert compare("score", X, y, constraints=FewestRefused(), verbose=False, **given).to_html()
    with pytest.raises(TypeError, match="Make FewestRefused a dataclass, and give it a kind"):
        save_rule(rule, tmp_path / "rule.json")
    with pytest.raises(ValueError, match="FewestRefused does not define with_bound"):
        model.set_params(confidence=0.9).fit(X["score"], y, sensitive_features=group)
    with pytest.raises(TypeError, match="Odd overrides 'value' but not 'bands', 'interval'"):
        type("Odd", (MinimumRate,), {"value": lambda *_: 1})
    with pytest.raises(TypeError, match="Odd overrides 'value'"):
        type("Odd", (Rate,), {"value": lambda *_: 1})


def test_a_third_partys_rate_is_stored_whole(tmp_path):
    X, y, group = loans(3000, 0)
    served = Rate("good_and_accepted", ["tp"], ["tp", "fp", "tn", "fn"], "the share served well")
    model = RandomizedThresholdClassifier("precomputed", constraints=Parity(served, 0.01))
    save_rule(model.fit(X["score"], y, sensitive_features=group).rule_, tmp_path / "rule.json")
    rule = load_rule(tmp_path / "rule.json")
    p = rule.predict_proba(X["score"], sensitive_features=group)[:, 1]
    assert np.ptp(pd.Series(p * y).groupby(group).mean()) == pytest.approx(0.01) == rule.gap
    assert rule.problem.constraints[0].name.description == "the share served well"
