"""Verdicts on probabilities of the groups, on populations whose true groups are known."""

import numpy as np
import pandas as pd
import pytest

from fair_odt_adapters.fairlearn import SegmentThresholdClassifier
from fair_odt_plugins import GroupShares, Parity, monitor

DP = "demographic_parity"


def two_towns(n, rng):
    """a is only ever confused with b, and c with d. Both assumptions hold in each town.

    In the first, the decisions follow the true group, and in the second its probability.
    """
    is_second = rng.random(n) < 0.5
    chance = rng.beta(1, 1, n)
    is_latter = rng.random(n) < chance
    rate = np.where(is_second, 0.7 + 0.27 * chance, 0.9 - 0.3 * is_latter)
    table = np.column_stack([1 - chance, chance] * 2) * np.repeat([~is_second, is_second], 2, 0).T
    true = np.array(list("abcd"))[2 * is_second + is_latter]
    return rng.random(n) < rate, GroupShares(table, columns=list("abcd")), true


def test_the_worst_combination_of_two_groups_ranges_is_judged():
    decisions, shares, true = two_towns(400_000, np.random.default_rng(0))
    rates = pd.Series(decisions).groupby(true).mean()
    against_c = Parity(DP, ratio=0.8, reference="c")
    report = monitor(decisions, sensitive_features=shares, constraints=against_c)
    (found,) = report.bounds.itertuples()
    truth = rates["b"] / rates["c"]
    assert truth < 0.8 < min(found.weighted, found.linear)
    assert found.status != "held" and found.low < truth < found.high
    assert found.estimate == pytest.approx(truth, abs=0.01)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_rule_is_fitted_to_the_worst_combination():
    rng = np.random.default_rng(0)
    decisions, shares, true = two_towns(20_000, rng)
    X = pd.DataFrame({"score": (decisions + rng.random(20_000)) / 2})
    X["hint"] = (true == "b") + rng.normal(size=20_000)
    against_c = Parity(DP, ratio=0.8, reference="c")
    model = SegmentThresholdClassifier("precomputed", score_column="score", constraints=against_c)
    rows = model.fit(X, decisions, sensitive_features=shares).rule_rows_
    report = monitor(model, X.iloc[rows], sensitive_features=shares.iloc[rows])
    assert report.bounds["estimate"].item() >= 0.8 - 1e-9


def month(rng, ratio, n=4000):
    chance = rng.beta(1, 2, n)
    is_b = rng.random(n) < chance
    return rng.random(n) < np.where(is_b, 0.6 * ratio, 0.6), chance


@pytest.mark.parametrize("seed", range(3))
def test_a_late_drift_that_only_the_linear_estimate_shows_is_never_held(seed):
    rng = np.random.default_rng(seed)
    decisions, chance = np.hstack([month(rng, ratio) for ratio in [1] * 18 + [0.65] * 6])
    shares = GroupShares({"a": 1 - chance, "b": chance})
    report = monitor(decisions, sensitive_features=shares, periods=np.arange(24).repeat(4000))
    assert "held" in report.by_period["status"][:18].tolist()
    assert "held" not in report.by_period["status"][21:].tolist()


def test_only_known_groups_can_show_that_an_error_rate_is_met():
    rng = np.random.default_rng(0)
    n = 200_000
    chance = rng.beta(1, 2, n)
    is_b = rng.random(n) < chance
    y = rng.random(n) < np.where(is_b, 0.2, 0.6)
    decisions = rng.random(n) < np.where(y, 0.8 - 0.1 * is_b, 0.2)
    shares = GroupShares({"a": 1 - chance, "b": chance})

    def bounds(shares, tol):
        terms = {"constraints": "true_positive_rate_parity", "tol": tol}
        return monitor(decisions, y=y, sensitive_features=shares, **terms).bounds.iloc[0]

    found = bounds(shares, 0.08)
    assert found["linear"] < 0.08 and found["status"] == "undecided" and found["high"] > 0.1
    shares["race"] = np.where(rng.random(n) < 0.8, np.where(is_b, "b", "a"), None)
    assert bounds(shares, 0.08)["status"] == "broken" and bounds(shares, 0.15)["status"] == "held"


def test_the_verdict_says_what_it_assumes():
    decisions, chance = month(np.random.default_rng(0), 1, 50_000)
    report = monitor(decisions, sensitive_features=GroupShares({"a": 1 - chance, "b": chance}))
    assumption = f"calibrated for these people, whom they make {1 - chance.mean():.1%} a"
    assert report.status == "held" and assumption in report.summary().splitlines()[0]
    assert assumption in report.bounds["assumes"].item()
    assert "The requirement is met, assuming" in report.to_html()


def test_beside_another_attribute_the_estimated_one_has_a_name_and_one_count():
    rng = np.random.default_rng(0)
    decisions, chance = month(rng, 1, 900)
    shares = GroupShares({"a": 1 - chance, "b": chance, "sex": rng.choice(["f", "m"], 900)})
    report = monitor(decisions, sensitive_features=shares)
    assert report.bounds.index[0] == "demographic_parity by group ratio >= 0.8"
    assert (
        "Too uncertain to judge: group = 'b' and sex = " in report.summary()
        and "with their rows" not in str(report)
    )


def test_everybodys_true_group_settles_what_the_estimates_miss():
    rng = np.random.default_rng(0)
    chance = rng.beta(0.5, 1, 50_000)
    is_b = rng.random(50_000) < chance
    decisions = rng.random(50_000) < 0.6 - 0.3 * is_b + 0.3 * chance
    shares = GroupShares({"a": 1 - chance, "b": chance})
    assert "each rate lies between" in monitor(decisions, sensitive_features=shares).summary()
    shares["race"] = np.where(is_b, "b", "a")
    report = monitor(decisions, sensitive_features=shares)
    ratio = decisions[is_b].mean() / decisions[~is_b].mean()
    assert report.status == "broken" and report.bounds["estimate"].item() == pytest.approx(ratio)
