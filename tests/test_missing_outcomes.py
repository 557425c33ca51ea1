"""Outcomes are hidden from the library, and its rules and verdicts are held to the truth."""

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import selection_rate, true_positive_rate
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_score
from sklearn.tree import DecisionTreeClassifier

from fair_odt_adapters import compare
from fair_odt_adapters.fairlearn import (
    LeafRelabelClassifier,
    RandomizedThresholdClassifier,
    RejectOptionClassifier,
    ScoreAdjustmentClassifier,
    SegmentThresholdClassifier,
)
from fair_odt_plugins import (
    Capacity,
    ErrorCosts,
    MinimumRate,
    OptimalTreeClassifier,
    Parity,
    load_rule,
    monitor,
    save_rule,
)
from fair_odt_plugins.metrics import metric_frame, parity_gap

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

DP = "demographic_parity"
TPR = "true_positive_rate_parity"
IGNORE = {"missing_labels": "ignore"}


def loans(n=12_000, seed=0):
    """Most who are `late` are young, and nobody who is was ever approved."""
    rng = np.random.default_rng(seed)
    young = rng.random(n) < 0.3
    X = pd.DataFrame({"pay": rng.normal(-0.5 * young).round(1)})
    X["late"] = (rng.random(n) < 0.05 + 0.2 * young) * 1
    X["renter"] = (rng.random(n) < 0.25 + 0.5 * young) * 1
    X["score"] = 1 / (1 + np.exp(-2.2 - X["pay"] + 5 * X["late"]))
    return X, (rng.random(n) < X["score"]).to_numpy() * 1, young


X, Y, YOUNG = loans()
RECORDED = np.where(X["score"] >= 0.8, Y, np.nan)
COLUMNS = ["pay", "late", "renter"]
ON_BOTH = {"estimator": "precomputed", "score_column": "score"}
OLD_TREE = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X[COLUMNS], Y)
METHODS = {
    "reject": (RejectOptionClassifier("precomputed", threshold="auto"), "score"),
    "thresholds": (RandomizedThresholdClassifier("precomputed"), "score"),
    "points": (ScoreAdjustmentClassifier(**ON_BOTH), [*COLUMNS, "score"]),
    "segments": (SegmentThresholdClassifier(**ON_BOTH), [*COLUMNS, "score"]),
    "leaves": (LeafRelabelClassifier(OLD_TREE, prefit=True), COLUMNS),
    "tree": (OptimalTreeClassifier(depth=3), COLUMNS),
}


@pytest.mark.parametrize("name", METHODS)
def test_every_method_finds_about_the_rule_that_it_finds_with_all_the_outcomes(name, tmp_path):
    model, columns = METHODS[name]
    constraints = [Parity(DP, ratio=0.8), Capacity(at_most=0.75, at_least=0.65)]
    model = clone(model).set_params(
        constraints=constraints, objective=ErrorCosts(false_positive=6), **IGNORE
    )
    bad_rates = []
    for y in (Y, RECORDED):
        model.fit(X[columns], y, sensitive_features=YOUNG)
        accepted = model.predict_proba(X[columns], sensitive_features=YOUNG)[:, 1]
        bad_rates.append(np.average(1 - Y, weights=accepted))
    assert bad_rates[1] == pytest.approx(bad_rates[0], abs=0.01)
    rule = getattr(model, "rule_", None) or model.tree_
    save_rule(rule, tmp_path / "rule.json")
    assert str(load_rule(tmp_path / "rule.json")) == str(rule)
    assert "of the rows have no outcome, and count by their estimated chance" in str(rule)


def test_a_tree_without_constraints_does_not_accept_whom_it_has_never_seen():
    tree = OptimalTreeClassifier(depth=2, **IGNORE).fit(X[COLUMNS], RECORDED)
    assert tree.predict(X[COLUMNS])[X["late"] == 1].mean() < 0.5
    assert tree.tree_.counts[0].sum() == pytest.approx(len(X)) and "estimated" in str(tree.tree_)


@pytest.mark.parametrize("name", ["reject", "thresholds", "points", "tree"])
def test_only_a_bound_that_needs_no_outcomes_is_guaranteed(name):
    model, columns = METHODS[name]
    model = clone(model).set_params(constraints=DP, tol=0.25, confidence=0.9, **IGNORE)
    model.fit(X[columns], RECORDED, sensitive_features=YOUNG)
    assert "holds in the population" in str(getattr(model, "rule_", None) or model.tree_)
    with pytest.raises(ValueError, match="while outcomes are missing"):
        model.set_params(constraints=TPR).fit(X[columns], RECORDED, sensitive_features=YOUNG)


def test_a_model_is_trained_on_the_known_outcomes_and_a_risk_score_is_read_backwards():
    trained = SegmentThresholdClassifier(LogisticRegression(), tol=0.1, **IGNORE)
    assert trained.fit(X[COLUMNS], RECORDED, sensitive_features=YOUNG).rule_.gap <= 0.1
    model = RejectOptionClassifier("precomputed", threshold="auto", **IGNORE)
    merit = model.fit(X["score"], RECORDED, sensitive_features=YOUNG).rule_.objective_value
    model.set_params(lower_is_better=True).fit(1 - X["score"], RECORDED, sensitive_features=YOUNG)
    assert model.rule_.objective_value == pytest.approx(merit)


def test_on_adult_a_bound_on_true_positive_rates_holds_on_the_hidden_outcomes(adult):
    sex, recorded = adult.X["sex"], adult.y.where(adult.scores > 0.5)
    model = RandomizedThresholdClassifier("precomputed", constraints=TPR, **IGNORE)
    accepted = model.fit(adult.scores, recorded, sensitive_features=sex).predict_proba(
        adult.scores, sensitive_features=sex
    )
    assert parity_gap(adult.y, accepted, sensitive_features=sex, constraint=TPR) < 0.06
    assert "No range can be given" in str(model.rule_) and "may show" not in str(model.rule_)


def test_on_adult_score_adjustment_takes_a_capacity(adult):
    table = adult.X[["age", "education_num", "hours_per_week"]].assign(score=adult.scores)
    model = ScoreAdjustmentClassifier(**ON_BOTH, constraints=[DP, Capacity(0.2)], tol=0.1, **IGNORE)
    model.fit(table, adult.y.where(adult.scores > 0.5), sensitive_features=adult.X["sex"])
    assert 0.05 < model.predict(table).mean() <= 0.21


def test_on_adult_a_review_ranks_by_a_sound_estimate(adult):
    table = adult.X[["age", "education_num", "occupation"]].assign(score=adult.scores)[:20_000]
    y, sex = adult.y[:20_000], adult.X["sex"][:20_000]
    names = ["reject_option", "score_adjustment"]
    given = {"sensitive_features": sex, "methods": names, "tol": 0.1, "verbose": False, **IGNORE}
    review = compare("score", table, y.where(table["score"] > 0.2), **given)
    rows = review.test_rows
    today = ((table["score"] > 0.5) == y)[rows].mean()
    for name in names:
        decisions = review.models[name].predict(table.iloc[rows], sensitive_features=sex[rows])
        real = (decisions == y[rows]).mean() - today
        assert review.table.loc[name, "difference"] == pytest.approx(real, abs=0.01)
    assert review.conclusion.cheapest == "reject_option"


def test_on_taiwan_the_newly_approved_are_near_the_cut_off(reference_data):
    people = reference_data("raw/taiwan.csv.gz")
    columns = people[["LIMIT_BAL", "MARRIAGE", "EDUCATION", "PAY_0", "PAY_2", "PAY_AMT1"]]
    model = HistGradientBoostingClassifier(max_iter=40, random_state=0)
    model.fit(columns[:10_000], people["default"][:10_000])
    table = columns.assign(pd=model.predict_proba(columns)[:, 1])[10_000:]
    default = people["default"][10_000:]
    review = compare(
        "pd",
        table,
        default.where(table["pd"] <= 0.2),
        sensitive_features=people["AGE"][10_000:] <= 25,
        constraints=Parity(DP, ratio=0.9),
        objective=ErrorCosts(false_positive=0.6, false_negative=0.1),
        methods=["score_adjustment"],
        pos_label=0,
        threshold=0.2,
        lower_is_better=True,
        verbose=False,
        **IGNORE,
    )
    figures = review.table.loc["score_adjustment"]
    approved = review.models["score_adjustment"].predict(table.iloc[review.test_rows]) == 0
    assert 0.2 < figures["newly_accepted_score"] < 0.3
    real = default.iloc[review.test_rows][approved].mean()
    assert figures["bad_rate"] == pytest.approx(real, abs=0.01)


# Verdicts.


def decided(n, rng, true_positive_rates=(0.6, 0.51), known_if_refused=(0.97, 0.7)):
    """Decisions, the outcomes that are known, and the groups."""
    group = rng.integers(2, size=n)
    y = rng.random(n) < 0.6
    accepted = rng.random(n) < np.where(y, np.take(true_positive_rates, group), 0.2)
    is_known = rng.random(n) < np.where(accepted, 0.9, np.take(known_if_refused, group))
    return accepted * 1, np.where(is_known, y, np.nan), group


def test_known_outcomes_stand_for_their_group_and_decision():
    accepted, y, group = decided(60_000, np.random.default_rng(0))
    given = {"sensitive_features": group, **IGNORE}
    report = monitor(accepted, y=y, constraints=TPR, tol=0.05, **given)
    cells = pd.Series(y).groupby([group, accepted])
    positives = (cells.mean() * cells.size()).unstack()
    expected = positives[1] / positives.sum(axis=1)
    np.testing.assert_allclose(report.by_group["true_positive_rate"], expected)
    np.testing.assert_allclose(
        metric_frame(y, accepted, **given).by_group["true_positive_rate"], expected
    )
    assert parity_gap(y, accepted, constraint=TPR, **given) == pytest.approx(np.ptp(expected))
    assert report.status == "broken" and np.ptp(expected) == pytest.approx(0.09, abs=0.02)


@pytest.mark.parametrize("known_if_refused", [(0.5, 0.02), (0.9, 0.3)])
def test_the_intervals_match_the_correction(known_if_refused):
    rng = np.random.default_rng(0)
    found = []
    for _ in range(120):
        accepted, y, group = decided(3000, rng, known_if_refused=known_if_refused)
        report = monitor(accepted, y=y, sensitive_features=group, constraints=DP, **IGNORE)
        found.append(report.by_group.filter(like="true_positive_rate").iloc[1])
    estimate, low, high = np.transpose(found)
    assert np.mean((low <= 0.51) & (high >= 0.51)) >= 0.93
    assert np.mean(high - low) == pytest.approx(2 * 1.96 * estimate.std(), rel=0.25)


def test_a_rate_is_unknown_if_a_cell_that_it_needs_has_no_outcome():
    accepted, y, group = decided(20_000, np.random.default_rng(0), known_if_refused=(1, 0))
    constraints = [Parity(TPR, 1.0), MinimumRate("precision", 0.5)]
    given = {"sensitive_features": group, **IGNORE}
    report = monitor(accepted, y=y, constraints=constraints, **given)
    assert report.bounds["status"].tolist() == ["undecided", "held"]
    assert report.by_group["true_positive_rate"].isna().tolist() == [False, True]
    assert "none is known" in report.summary() and "n/a" in report.to_html()
    precision = pd.Series(y)[accepted == 1].groupby(group[accepted == 1]).mean()
    np.testing.assert_allclose(report.by_group["precision"], precision)
    metrics = {"tpr": true_positive_rate, "precision": precision_score, "rate": selection_rate}
    frame = metric_frame(y, accepted, metrics=metrics, **given)
    np.testing.assert_allclose(frame.by_group["precision"], precision)
    assert frame.overall.isna().tolist() == [True, False, False]
    assert np.isnan(parity_gap(y, accepted, constraint=TPR, **given))


def test_one_periods_gaps_change_no_other():
    rng = np.random.default_rng(0)
    terms = {"constraints": TPR, "tol": 0.05, **IGNORE}
    accepted, y, group = decided(20_000, rng, (0.7, 0.5), (1, 1))
    january = monitor(accepted, y=y, sensitive_features=group, periods=1, **terms)
    accepted, y, group = decided(20_000, rng, (0.3, 0.3))
    both = january.extend(
        monitor(accepted, y=y * np.nan, sensitive_features=group, periods=2, **terms)
    )
    assert both.by_period["status"].tolist() == ["broken", "broken"] and both.status == "broken"
    assert both.by_period_and_constraint[:1].equals(january.by_period_and_constraint)
    assert both.by_group["true_positive_rate"].equals(january.by_group["true_positive_rate"])


def test_a_new_cut_off_is_not_judged_by_the_old_ones_loans():
    terms = {"constraints": MinimumRate("precision", 0.89, overall=True), **IGNORE}
    old, new = X["score"] >= 0.8, X["score"] >= 0.5
    assert Y[new].mean() < 0.89 < Y[old].mean()
    report = monitor(new, y=RECORDED, scores=X["score"], pos_label=1, **terms)
    assert report.status == "undecided" and "known outcomes are not used" in report.summary()
    late = np.where(X.index % 3 == 0, RECORDED, np.nan)
    assert monitor(old, y=late, scores=X["score"], pos_label=1, **terms).status == "held"
