"""Which way scores run, on what scale, and what a rule says of new people."""

import re

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from fair_odt_adapters import compare
from fair_odt_adapters.fairlearn import (
    RandomizedThresholdClassifier,
    RejectOptionClassifier,
    ScoreAdjustmentClassifier,
    SegmentThresholdClassifier,
    fit_lazy,
)
from fair_odt_plugins import ErrorCosts, Parity, load_rule, monitor, save_rule

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def loans(rows, seed, n_groups=2):
    """Scores in 64ths, so that one minus a score is exact."""
    rng = np.random.default_rng(seed)
    group = rng.integers(n_groups, size=rows)
    town = (rng.random(rows) < 0.2 + 0.6 * group / (n_groups - 1)) * 1
    score = np.round(64 * (0.05 + 0.7 * rng.random(rows) + 0.2 * town)) / 64
    return pd.DataFrame({"score": score, "town": town}), (rng.random(rows) < score) * 1, group


X, Y, GROUP = loans(4000, 0)
RISK = X.assign(score=1 - X["score"])
MODELS = {
    "reject": RejectOptionClassifier("precomputed", tol=0.05),
    "auto": RejectOptionClassifier("precomputed", threshold="auto"),
    "theta": RejectOptionClassifier("precomputed", theta=0.625),
    "thresholds": RandomizedThresholdClassifier("precomputed", constraints="equalized_odds"),
    "certified": RejectOptionClassifier("precomputed", tol=0.15, confidence=0.9),
    "segments": SegmentThresholdClassifier("precomputed", score_column="score", tol=0.05),
}


def given(name, table):
    return table if name == "segments" else table["score"]


@pytest.mark.parametrize("name", MODELS)
def test_a_risk_score_is_refused_or_else_gives_the_mirror_image(name, tmp_path):
    groups = {"sensitive_features": GROUP}
    with pytest.raises(ValueError, match=r"worse than chance.*AUC is 0\.2.*lower_is_better=True"):
        clone(MODELS[name]).fit(given(name, RISK), Y, **groups)
    mirrored = clone(MODELS[name]).set_params(lower_is_better=True)
    with pytest.raises(ValueError, match="leave lower_is_better False"):
        mirrored.fit(given(name, X), Y, **groups)
    expected = clone(MODELS[name]).fit(given(name, X), Y, **groups)
    expected = expected.predict_proba(given(name, X), **groups)
    mirrored.fit(given(name, RISK), Y, **groups)
    save_rule(mirrored.rule_, tmp_path / "rule.json")
    rule, inputs = load_rule(tmp_path / "rule.json"), mirrored.rule_inputs(given(name, RISK), GROUP)
    inputs.pop("control_features", None)
    np.testing.assert_allclose(rule.predict_proba(**inputs), expected, atol=1e-9)
    assert str(rule) == str(mirrored.rule_)
    if rule.uses_chance:
        return
    table = duckdb.from_df(RISK.assign(group=GROUP))
    assert [row[0] for row in table.select(rule.to_sql()).fetchall()] == expected[:, 1].tolist()
    nearest = rule.explain(**inputs)["nearest"].dropna()
    assert "if the score is below" in str(rule) or "if the score is at or below" in str(rule)
    assert nearest.str.match("the score is (at most|below)").all()


@pytest.mark.parametrize("name", ["reject", "theta", "thresholds"])
def test_a_lazy_fit_reads_a_risk_score_as_a_fit_in_memory_does(name):
    table, columns = RISK.assign(y=Y, group=GROUP), {"score": "score", "label": "y"}
    with pytest.raises(ValueError, match="worse than chance"):
        fit_lazy(clone(MODELS[name]), table, **columns, sensitive_columns="group")
    model = clone(MODELS[name]).set_params(lower_is_better=True)
    lazy = fit_lazy(clone(model), table, **columns, sensitive_columns="group")
    model.fit(RISK["score"], Y, sensitive_features=table["group"])
    assert lazy.rule_.summary() == model.rule_.summary()


@pytest.mark.slow
def test_a_review_of_a_risk_score_is_refused_or_else_the_mirror_image():
    options = {"sensitive_features": GROUP, "verbose": False, "tol": 0.05}
    options["methods"] = ["reject_option", "segment_thresholds", "CalibratedEqOddsPostprocessing"]
    with pytest.raises(ValueError, match="lower_is_better=True"):
        compare("score", RISK, Y, threshold=0.375, **options)
    both = RISK.assign(other=RISK["score"])
    wrong = compare(
        "score", X.assign(other=both["other"]), Y, challengers={"new": "other"}, **options
    )
    assert "lower_is_better=['new']" in wrong.table.loc["new", "error"]
    options["challengers"] = {"new": "other"}
    risk = compare(
        "score", both, Y, threshold=0.375, lower_is_better=["unmitigated", "new"], **options
    )
    merit = compare("score", X.assign(other=X["score"]), Y, threshold=0.625, **options)
    figures = ["accuracy", "gap", "selection_rate", "cost"]
    np.testing.assert_allclose(risk.table[figures], merit.table[figures], atol=1e-9)
    assert "scores up to 0.375" in risk.to_html()


def test_compas_deciles_are_not_read_backwards(reference_data):
    people = reference_data("raw/compas.csv.gz").query("race in ('African-American', 'Caucasian')")
    arguments = "decile_score", people[["decile_score"]], people["two_year_recid"]
    options = {"sensitive_features": people["race"], "pos_label": 0, "threshold": 4, "methods": []}
    options |= {"constraints": Parity("demographic_parity", ratio=0.8), "verbose": False}
    with pytest.raises(ValueError, match="worse than chance"):
        compare(*arguments, **options)
    result = compare(*arguments, **options, lower_is_better=True)
    test = people.iloc[result.test_rows]
    rates = (test["decile_score"] <= 4).groupby(test["race"]).mean()
    assert result.table.loc["unmitigated", "ratio"] == pytest.approx(rates.min() / rates.max())


SCALES = {
    "probability": lambda p: p,
    "percent": lambda p: 100 * p,
    "points": lambda p: 300 + 550 * p,
    "log-odds": lambda p: np.log(p / (1 - p)),
}


# The other scales on which some of a batch's scores cannot be a fitted one's tail.
FOREIGN = {
    "probability": ["percent", "points", "log-odds"],
    "percent": [],
    "points": ["probability", "percent", "log-odds"],
    "log-odds": ["percent", "points"],
}


def saved(model, scores, folder):
    save_rule(model.fit(scores, Y, sensitive_features=GROUP).rule_, folder / "rule.json")
    return load_rule(folder / "rule.json")


def in_sql(rule, scores):
    table = duckdb.from_df(pd.DataFrame({"score": scores, "group": 0}))
    return [row[0] for row in table.select(rule.to_sql()).fetchall()]


def alone(rule, score):
    try:
        return rule.predict([score], sensitive_features=[0]).item()
    except ValueError:
        return None


@pytest.mark.parametrize("fitted", SCALES)
def test_scores_on_another_scale_are_refused_and_new_ones_on_its_own_are_not(fitted, tmp_path):
    model = RejectOptionClassifier("precomputed", threshold="auto")
    rule, (later, _, group) = saved(model, SCALES[fitted](X["score"]), tmp_path), loans(500, 1)
    for score in SCALES[fitted](np.array([0.001, 0.5, 0.6, 0.999])):
        assert rule.predict([score], sensitive_features=[0]).item() in (0, 1)
    for name in SCALES.keys() - {fitted}:
        scores = SCALES[name](later["score"])
        if name not in FOREIGN[fitted]:
            assert "score" in monitor(rule, scores, sensitive_features=group).shifts[0]
            continue
        for call in (rule.predict, lambda scores, **groups: monitor(rule, scores, **groups)):
            with pytest.raises(ValueError, match=r"rule was fitted on scores from.*score_range"):
                call(scores, sensitive_features=group)


@pytest.mark.parametrize("fitted", SCALES)
def test_a_score_is_decided_alike_alone_in_a_batch_and_in_sql(fitted, tmp_path):
    usual = SCALES[fitted](X["score"])
    rule = saved(RejectOptionClassifier("precomputed", threshold="auto"), usual, tmp_path)
    odd = [-50.0, 0.0, 0.62, 1.0, 20.0, 1100.0, 9999.0]
    expected = [alone(rule, score) for score in odd]
    assert in_sql(rule, odd) == expected and expected[-1] is None
    assert (expected[2] is None) == (fitted == "points")
    for score, decision in zip(odd, expected, strict=True):
        for batch in ([score] * 9, [score] * 10, [score, *usual[:500]]):
            if decision is None:
                with pytest.raises(ValueError, match="score is outside"):
                    rule.predict(batch, sensitive_features=[0] * len(batch))
            else:
                assert rule.predict(batch, sensitive_features=[0] * len(batch))[0] == decision


@pytest.mark.parametrize(
    ("score_range", "expected"),
    [((300, 850), [None, 1, None]), ((0, np.inf), [0, 1, 1]), ((-np.inf, np.inf), [0, 1, 1])],
)
def test_a_declared_range_always_wins(score_range, expected, tmp_path):
    model = RejectOptionClassifier("precomputed", threshold="auto", score_range=score_range)
    rule, odd = saved(model, SCALES["points"](X["score"]), tmp_path), [0.62, 850.0, 99999.0]
    assert [alone(rule, score) for score in odd] == in_sql(rule, odd) == expected
    assert in_sql(rule, [np.inf, np.nan]) == [None, None]
    with pytest.raises(ValueError, match="score is outside 0 to 1"):
        saved(model.set_params(score_range=(0, 1)), SCALES["points"](X["score"]), tmp_path)


def test_scores_that_only_look_like_probabilities_keep_their_own_scale():
    model = ScoreAdjustmentClassifier("precomputed", score_column="score", score_range=(0, 5))
    assert "ln(score" not in str(model.fit(X, Y, sensitive_features=GROUP).rule_)


@pytest.mark.parametrize("name", ["reject", "thresholds", "segments"])
@pytest.mark.parametrize("dtype", [int, bool, "Int64", object])
def test_decisions_are_refused_in_place_of_probabilities(name, dtype):
    model = clone(MODELS[name]).fit(given(name, X), Y, sensitive_features=GROUP)
    hard = X.assign(score=(X["score"] > 0.5).astype(dtype))
    for rows in (slice(1), slice(None)):
        with pytest.raises(ValueError, match="integers or booleans"):
            model.predict(given(name, hard[rows]), sensitive_features=GROUP[rows])
    model.set_params(tol=0.5).fit(given(name, hard), Y, sensitive_features=GROUP)
    assert len(model.predict(given(name, hard), sensitive_features=GROUP)) == len(X)


@pytest.mark.parametrize("codes", [{"score": {9999: "no record"}}, {"score": [-1]}, [9999]])
def test_special_codes_among_the_scores_are_refused(codes):
    coded = X.assign(score=SCALES["points"](X["score"]).mask(X.index < 20, 9999))
    model = clone(MODELS["segments"]).set_params(special_codes=codes)
    with pytest.raises(ValueError, match="special_codes cannot apply to the scores"):
        model.fit(coded, Y, sensitive_features=GROUP)


def test_sql_gives_no_decision_for_a_percentage_and_the_monitor_sees_a_reversed_score():
    rule = clone(MODELS["reject"]).fit(X["score"] ** 3, Y, sensitive_features=GROUP).rule_
    table = duckdb.from_df(pd.DataFrame({"score": [0.99, 99, -3], "group": 0}))
    assert [row[0] for row in table.select(rule.to_sql()).fetchall()] == [1, None, None]
    assert "mean score" in monitor(rule, 1 - X["score"] ** 3, sensitive_features=GROUP).shifts[0]
    assert "worse than chance" in str(
        monitor(rule, 1 - X["score"] ** 3, Y, sensitive_features=GROUP)
    )


@pytest.mark.parametrize("name", ["auto", "thresholds", "segments"])
def test_new_people_show_what_the_printed_ranges_say(name):
    (later, y, group), covered = loans(100_000, 99, 5), np.zeros(2)
    stake = 1 + 9 * later["town"]
    for seed in range(10):
        fitted, outcomes, groups = loans(2000, seed, 5)
        model = clone(MODELS[name]).set_params(
            constraints="demographic_parity", tol=0.02, objective=ErrorCosts(false_positive=1.5)
        )
        model.fit(
            given(name, fitted), outcomes, sensitive_features=groups, weights=1 + 9 * fitted["town"]
        )
        p = model.predict_proba(given(name, later), sensitive_features=group)[:, 1]
        gap = np.ptp(pd.Series(p).groupby(group).mean())
        value = -np.average(np.where(y, 1 - p, 1.5 * p), weights=stake)
        ranges = np.array(re.findall(r"(?:show|be) (\S+) to (\S+)\.", model.rule_.summary()), float)
        covered += (ranges[:, 0] <= [gap, value]) & ([gap, value] <= ranges[:, 1])
        assert np.ptp(ranges, axis=1).max() < 0.3
    assert (covered >= 9).all()
