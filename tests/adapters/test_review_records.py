"""Reviews of records that lack groups or outcomes, on populations in which both are known."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from fair_odt_adapters import compare, tradeoff_curve
from fair_odt_adapters.fairlearn import ScoreAdjustmentClassifier
from fair_odt_plugins import GroupShares, Parity

pytestmark = pytest.mark.filterwarnings("ignore::fair_odt_plugins.SmallGroupWarning")


def applicants(n=12_000, seed=0):
    """The score leans on `area`, which tells the group and says nothing of the outcome."""
    rng = np.random.default_rng(seed)
    chance = rng.beta(0.3, 0.6, n)
    is_b = rng.random(n) < chance
    X = pd.DataFrame({"income": rng.normal(size=n), "area": rng.normal(size=n) + 1.5 * is_b})
    y = (X["income"] + rng.normal(size=n) / 2 > -0.3).to_numpy() * 1
    X["score"] = 1 / (1 + np.exp(-2 * X["income"] + 0.7 * X["area"] - 1))
    return X, y, np.where(is_b, "b", "a"), GroupShares({"a": 1 - chance, "b": chance})


X, Y, GROUP, SHARES = applicants()
ACCEPTED = (X["score"] > 0.5).to_numpy()


def review(y=Y, groups=GROUP, model="score", data=X, **options):
    options = {"methods": ["score_adjustment"], "tol": 0.08, "verbose": False} | options
    return compare(model, data, y, sensitive_features=groups, **options)


def test_words_for_an_unknown_group_are_counted_and_left_out():
    groups = np.where(X.index % 5 == 0, "Race Not Available", GROUP)
    with pytest.raises(ValueError, match="'Race Not Available' in 2,400 rows"):
        review(groups=groups)
    result = review(groups=groups, missing_groups="ignore", methods=[])
    rows = result.test_rows
    rates = pd.Series(ACCEPTED[rows]).groupby(groups[rows]).mean()
    assert result.table.loc["unmitigated", "gap"] == pytest.approx(rates["a"] - rates["b"])
    assert result.unknown_rows == 2400 and "2,400 cases lack a group" in str(result)


def test_a_rule_that_is_confirmed_on_probabilities_meets_the_bound_on_the_true_groups():
    weight = 1 + X.index % 2 - (X.index < 50)
    methods = ["score_adjustment", "reject_option", "ThresholdOptimizer"]
    result = review(groups=SHARES, methods=methods, sample_weight=weight)
    rows = result.test_rows
    root = np.sqrt(weight.to_numpy()[rows])
    for name in ("unmitigated", "score_adjustment"):
        decisions = result.models[name].predict(X.iloc[rows])
        linear = np.linalg.lstsq(root[:, None] * SHARES.iloc[rows], root * decisions)[0]
        figures = result.table.loc[name]
        assert figures["gap"] == pytest.approx(np.ptp(linear))
        assert figures["accuracy"] == pytest.approx(
            np.average(decisions == Y[rows], weights=root**2)
        )
    assert result.table["error"][methods[1:]].tolist() == ["It needs every row's group."] * 2
    assert result.conclusion.present != "held" and result.drivers.index[0] == "area"
    assert "by the weighted one" in result.to_html()
    between = review(groups=SHARES, methods=[], tol=0.15)
    assert "More cases cannot settle that" in str(between)

    later, _, true, _ = applicants(100_000, 1)
    decisions = result.models[result.conclusion.cheapest].predict(later)
    assert np.ptp(pd.Series(decisions).groupby(true).mean()) < 0.08


def test_outcomes_that_are_missing_at_random_count_only_in_the_selection_rates():
    y = np.where(X.index % 3 == 0, np.nan, Y)
    with pytest.raises(ValueError, match="missing_labels"):
        review(y)
    constraints = ["demographic_parity", "true_positive_rate_parity"]
    given = {
        "model": LogisticRegression(),
        "data": X[["score", "area"]],
        "constraints": constraints,
    }
    result = review(y, missing_labels="ignore", **given)
    rows = result.test_rows
    known = ~np.isnan(y[rows])
    correct = {}
    for name in ("unmitigated", "score_adjustment"):
        decisions = pd.Series(result.models[name].predict(given["data"].iloc[rows]))
        correct[name] = (decisions == y[rows])[known].mean()
        gaps = [
            np.ptp(decisions[among].groupby(GROUP[rows][among]).mean())
            for among in (rows >= 0, y[rows] == 1)
        ]
        np.testing.assert_allclose(result.by_constraint.loc[name, "estimate"], gaps)
        figures = result.table.loc[name]
        assert figures["accuracy"] == pytest.approx(correct[name]) == figures["objective"]
        assert figures["bad_rate"] == pytest.approx(1 - np.nanmean(y[rows][decisions == 1]))
    assert figures["difference"] == pytest.approx(correct[name] - correct["unmitigated"])
    assert result.approval_range is None and "like the cases that have one" in result.to_html()


def test_with_outcomes_for_only_the_accepted_the_cost_is_a_range_and_never_a_gain():
    y = pd.Series(Y).map({0: "default", 1: "repaid"}).where(ACCEPTED)
    given = {"missing_labels": "ignore", "pos_label": "repaid"}
    result = review(y, methods=["score_adjustment", "randomized_thresholds"], **given)
    rows = result.test_rows
    name = "score_adjustment"
    decisions = result.models[name].predict(X.iloc[rows]) == "repaid"
    newly = np.count_nonzero(decisions & ~ACCEPTED[rows])
    figures = result.table.loc[name]
    assert figures["newly_accepted"] == figures["without_outcome"] == newly > 100
    assert f"Of the {newly:,} test cases that are newly accepted, {newly:,} have no" in str(result)
    assert abs(decisions.mean() - ACCEPTED[rows].mean()) < 0.03

    for unknown in (0, 1, Y[rows]):
        outcomes = np.where(ACCEPTED[rows], Y[rows], unknown)
        change = (decisions == outcomes).mean() - (ACCEPTED[rows] == outcomes).mean()
        assert figures["difference_low"] < change < figures["difference_high"]
    assert (result.table["cost_high"] >= 0).all() and "raises accuracy" not in result.to_html()
    assert "true_positive_rate" not in result.by_group
    with pytest.raises(ValueError, match="no alternative can be judged by equalized_odds"):
        review(y, constraints="equalized_odds", **given)
    with pytest.raises(ValueError, match="balanced_accuracy_score cannot be bounded"):
        review(y, objective="balanced_accuracy_score", **given)


def test_a_curve_counts_accuracy_on_the_rows_that_have_an_outcome():
    y = np.where(X.index % 3 == 0, np.nan, Y)
    model = ScoreAdjustmentClassifier(
        "precomputed",
        score_column="score",
        missing_labels="ignore",
        constraints=Parity("demographic_parity", 0.05),
    )
    curve = tradeoff_curve(model, X, y, sensitive_features=SHARES, tols=[0.05], test=(X, y, SHARES))
    decisions = model.fit(X, y, sensitive_features=SHARES).predict(X)
    assert curve["test_accuracy"].item() == pytest.approx((decisions == y)[~np.isnan(y)].mean())
    assert curve["accuracy"].item() == pytest.approx(curve["test_accuracy"].item(), abs=0.01)
    linear = np.linalg.lstsq(SHARES, decisions * 1.0)[0]
    assert curve["test_gap"].item() == pytest.approx(np.ptp(linear))
