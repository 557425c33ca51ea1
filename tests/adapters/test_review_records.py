"""Reviews of records that lack groups or outcomes, on populations in which both are known."""

import numpy as np
import pandas as pd
import pytest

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
    assert "More cases like these are not likely to settle it" in str(between)

    later, _, true, _ = applicants(100_000, 1)
    decisions = result.models[result.conclusion.cheapest].predict(later)
    assert np.ptp(pd.Series(decisions).groupby(true).mean()) < 0.08


@pytest.mark.parametrize("is_known", [X.index % 3 > 0, ACCEPTED], ids=["by chance", "by decision"])
def test_figures_count_everybody_and_span_all_that_the_unknown_outcomes_could_be(is_known):
    y = pd.Series(Y).map({0: "default", 1: "repaid"}).where(is_known)
    stakes = 1 + X.index % 4
    with pytest.raises(ValueError, match="missing_labels"):
        review(y, pos_label="repaid")
    result = review(y, missing_labels="ignore", pos_label="repaid", weights=stakes, threshold=0.5)
    rows = result.test_rows
    name = "score_adjustment"
    decisions = result.models[name].predict(X.iloc[rows]) == "repaid"
    today, known, stakes = ACCEPTED[rows], is_known[rows], stakes[rows]
    figures = result.table.loc[name]

    for column, moved in (("accepted", decisions & ~today), ("refused", today & ~decisions)):
        assert figures[f"newly_{column}"] == moved.sum() > 100
        assert figures[f"newly_{column}_score"] == pytest.approx(X["score"][rows[moved]].mean())
    newly, unknown = np.count_nonzero(decisions & ~today), (decisions & ~today & ~known).sum()
    assert figures["without_outcome"] == unknown
    assert f"{unknown:,} of the {newly:,} newly accepted have no known outcome" in str(result)

    for filling in (0, 1, decisions, ~decisions, Y[rows]):
        outcomes = np.where(known, Y[rows], filling)
        right = (decisions == outcomes) * 1.0
        real = {
            "accuracy": right.mean(),
            "difference": np.average(right - (today == outcomes), weights=stakes),
            "bad_rate": 1 - outcomes[decisions].mean(),
            "total_bad_accepted": np.sum(stakes * decisions * (1 - outcomes)),
        }
        for column, value in real.items():
            assert figures[f"{column}_low"] <= value <= figures[f"{column}_high"]
            assert column in figures["estimated"].split(", ")
    assert figures["bad_rate"] == pytest.approx(real["bad_rate"], abs=0.01)
    assert figures["difference"] == pytest.approx(real["difference"], abs=0.01)
    assert f"est. {100 * figures['cost']:.1f} (" in str(result) and "cost (est.)" in str(result)
    assert '<small class="flag">estimated</small>' in result.to_html()
    assert result.table.loc[result.conclusion.fairest, "cost_high"] <= 0.01


def test_a_bound_that_rests_on_estimated_outcomes_is_never_confirmed():
    y = np.where(ACCEPTED, Y, np.nan)
    terms = {"constraints": "equalized_odds", "objective": "balanced_accuracy_score"}
    result = review(y, methods=["randomized_thresholds"], missing_labels="ignore", **terms)
    assert result.conclusion.meeting == [] and result.table["error"].isna().all()
    figures = result.table.loc["randomized_thresholds"]
    assert figures["gap"] < 0.1 < figures["gap_high"] and "gap" in figures["estimated"]
    decisions = result.models["randomized_thresholds"].predict_proba(
        X.iloc[result.test_rows], sensitive_features=GROUP[result.test_rows]
    )[:, 1]
    today = ACCEPTED[result.test_rows]
    for unknown in (0, 1):
        good = np.where(ACCEPTED, Y, unknown)[result.test_rows] == 1
        change = ((decisions - today)[good].mean() - (decisions - today)[~good].mean()) / 2
        assert figures["difference_low"] <= change <= figures["difference_high"]
    assert "More cases like these are not likely to settle it" in str(result)


def test_a_curve_estimates_the_missing_outcomes():
    y = np.where(ACCEPTED, Y, np.nan)
    model = ScoreAdjustmentClassifier(
        "precomputed",
        score_column="score",
        missing_labels="ignore",
        constraints=Parity("demographic_parity", 0.05),
    )
    curve = tradeoff_curve(model, X, y, sensitive_features=SHARES, tols=[0.05], test=(X, y, SHARES))
    decisions = model.fit(X, y, sensitive_features=SHARES).predict(X)
    assert curve["test_accuracy"].item() == pytest.approx((decisions == Y).mean(), abs=0.02)
    assert curve["accuracy"].item() == pytest.approx(model.rule_.objective_value)
    linear = np.linalg.lstsq(SHARES, decisions * 1.0)[0]
    assert curve["test_gap"].item() == pytest.approx(np.ptp(linear))
