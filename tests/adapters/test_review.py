"""A review of a model that is in production, and the answer that it gives."""

import base64
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_score
from sklearn.pipeline import Pipeline

from fair_odt_adapters import compare
from fair_odt_plugins import ErrorCosts, Parity, load_rule, monitor, save_rule

DP = "demographic_parity"
FOUR_FIFTHS = Parity(DP, ratio=0.8)


def applicants(rows, seed):
    rng = np.random.default_rng(seed)
    sex = rng.choice(["女性", "男性"], rows, p=[1 / 3, 2 / 3])
    X = pd.DataFrame({"merit": rng.normal(size=rows)})
    X["trade"] = 1.0 * (rng.random(rows) < np.where(sex == "男性", 0.9, 0.1))
    return X, (X["merit"] + X["trade"] + rng.normal(size=rows) > 0.8).to_numpy() * 1, sex


MODEL = FrozenEstimator(LogisticRegression().fit(*applicants(3000, 0)[:2]))
X, Y, SEX = applicants(9000, 1)
LATER = applicants(9000, 2)


def review(model=MODEL, data=X, **options):
    defaults = {"sensitive_features": SEX, "constraints": FOUR_FIFTHS, "verbose": False}
    return compare(model, data, Y, **defaults | options)


@pytest.fixture(scope="module")
def result():
    methods = [
        "randomized_thresholds",
        "reject_option_with_margin",
        "segment_thresholds_with_margin",
    ]
    return review(test=LATER, threshold=0.6, methods=[*methods, "ExponentiatedGradient"])


def test_a_frozen_model_is_judged_as_it_decides_on_the_users_own_test_set(result):
    (X_new, y, sex), row = LATER, result.table.loc["unmitigated"]
    accepted = MODEL.predict_proba(X_new)[:, 1] >= 0.6
    rates = pd.Series(accepted).groupby(sex).mean()
    assert row[["ratio", "selection_rate"]].tolist() == pytest.approx(
        [rates.min() / rates.max(), accepted.mean()]
    )
    women = sex == "女性"
    precision = result.by_group.loc[("unmitigated", "女性"), "precision"]
    assert precision == pytest.approx(precision_score(y[women], accepted[women]))
    assert len(result.study.calibration.y) == len(Y)
    assert "must retrain" in result.table.loc["ExponentiatedGradient", "error"]
    rate = (MODEL.predict_proba(X)[:, 1] >= 0.6).mean()
    assert result.table.loc["best_constant", "selection_rate"] == pytest.approx(rate)
    needs_group = result.table["needs_group"].dropna()
    assert needs_group.tolist() == [name.startswith("r") for name in needs_group.index]


def test_the_conclusion_is_made_from_the_table(result):
    answer, table = result.conclusion, result.table
    assert (answer.present, answer.cheapest_blind) == ("broken", "segment_thresholds_with_margin")
    assert answer.cheapest == table.loc[answer.meeting, "cost"].idxmin()
    assert (
        table.loc[answer.meeting, "ratio_low"] > 0.8
    ).all() and "best_constant" not in answer.meeting
    assert f" {100 * table.loc[answer.cheapest_blind, 'cost']:.1f} (" in str(answer)


def test_a_saved_rule_records_the_requirement_and_the_review(result, tmp_path):
    model = result.models["segment_thresholds_with_margin"]
    save_rule(model.rule_, tmp_path / "rule.json")
    rule = load_rule(tmp_path / "rule.json")
    parity, window = rule.problem.constraints
    assert parity == FOUR_FIFTHS and model.constraints[0].limit > 0.81
    assert window.allowed == pytest.approx(result.approval_range, abs=1e-4)
    assert all(fingerprint in str(rule) for fingerprint in result.fingerprints)
    assert f"fitted to: {model.constraints[0]}" in str(rule)
    later, y, sex = LATER
    report = monitor(rule, later, y, scores=model.model_scores(later), sensitive_features=sex)
    assert report.bounds["status"].iloc[0] == "held" and report.status != "broken"
    richer = later.assign(merit=later["merit"] + 0.4)
    report = monitor(rule, richer, scores=model.model_scores(richer), sensitive_features=sex)
    assert report.bounds["status"].tolist()[1] == "broken"


def test_a_difference_has_the_paired_interval(result):
    (X_new, y, _), name = LATER, "segment_thresholds_with_margin"
    before = (MODEL.predict_proba(X_new)[:, 1] >= 0.6) == y
    lead = (result.models[name].predict(X_new) == y) * 1.0 - before
    # Three alternatives have a result, and their intervals hold together.
    ends = lead.mean() + np.array([-2.394, 2.394]) * lead.std() / np.sqrt(len(y))
    np.testing.assert_allclose(
        result.table.loc[name, ["difference_low", "difference_high"]].astype(float), ends, atol=1e-6
    )


def test_the_page_speaks_the_users_words_and_keeps_any_script_as_text(result):
    page = result.to_html(decisions=("approved", "declined"), model_name="Scorecard 7")
    first_screen = page[: page.index("<h2")]
    ratio = f"{result.table.loc['unmitigated', 'ratio']:.1%}"
    for expected in ("Scorecard 7", "the share approved", "80%", ratio, "does not meet"):
        assert expected in first_screen
    assert "trade &lt;= 0" in page and result.fingerprints[1] in page
    pictures = [base64.b64decode(data).decode() for data in re.findall(r'base64,([^"]+)', page)]
    assert "the bound, 80%" in pictures[0] and any("女性" in picture for picture in pictures)
    assert review(methods=[], random_state=5).fingerprints == result.fingerprints[:1]
    assert review(data=X + 1e-9, methods=[]).fingerprints != result.fingerprints[:1]


def test_scores_and_challengers_are_compared_at_one_approval_rate():
    data = X.assign(points=600 + 50 * MODEL.decision_function(X))
    challengers = {"merit alone": "merit", "refit": Pipeline([("clf", LogisticRegression())])}
    with pytest.raises(ValueError, match="threshold= or approval_rate="):
        review("points", data, methods=[])
    methods = ["segment_thresholds", "optimal_tree", "ThresholdOptimizer"]
    result = review("points", data, approval_rate=0.3, challengers=challengers, methods=methods)
    rates = result.table["selection_rate"][:4]
    assert rates.iloc[0] == pytest.approx(0.3, abs=0.03) and np.ptp(rates) < 0.02
    assert (
        result.table.loc["merit alone", "ratio"] > 0.9
        and "merit alone" in result.conclusion.meeting
    )
    assert "points" not in result.models["segment_thresholds"].rule_.columns
    assert "approval rate" in result.table.loc["ThresholdOptimizer", "error"]


def test_stakes_weights_strata_people_and_fit_keywords_reach_every_part():
    stake, region, person = (
        1 + X["merit"].abs().to_numpy(),
        np.arange(9000) % 2,
        np.arange(9000) // 4,
    )
    result = review(
        Pipeline([("clf", LogisticRegression())]),
        methods=["randomized_thresholds", "optimal_tree"],
        objective=ErrorCosts(false_positive=2),
        weights=stake,
        sample_weight=1 + region,
        control_features=region,
        groups=person,
    )
    test = result.study.test.X.index
    assert not set(person[test]) & set(person[result.study.both.X.index])
    p = result.models["optimal_tree"].predict(X.loc[test])
    cost = np.average(2 * (p > Y[test]) + (p < Y[test]), weights=(stake * (1 + region))[test])
    assert result.table.loc["optimal_tree", "objective"] == pytest.approx(-cost)
    assert result.models["randomized_thresholds"].rule_.problem.costs is not None
    assert result.by_group.index.nlevels == 3 and "mean cost" in result.to_html().lower()
    keyed = review(
        Pipeline([("clf", LogisticRegression())]), methods=[], clf__sample_weight=1 + 9 * Y
    )
    assert keyed.table.loc["unmitigated", "selection_rate"] > 0.7


def test_copies_of_a_person_do_not_narrow_an_interval():
    def width(copies):
        rows = np.arange(3000).repeat(copies)
        given = {"sensitive_features": SEX[rows], "groups": rows, "methods": [], "verbose": False}
        row = compare(MODEL, X.iloc[rows], Y[rows], **given).table.iloc[0]
        return row["gap_high"] - row["gap_low"]

    assert width(5) == pytest.approx(width(1))


def test_the_verdict_is_the_first_splits_and_confidence_reaches_the_methods():
    each = [review(methods=["reject_option"], random_state=seed).table for seed in range(3)]
    result = review(methods=["reject_option"], n_splits=3)
    assert result.table.drop(columns="fit_seconds").equals(each[0].drop(columns="fit_seconds"))
    for column in ("objective", "ratio", "bound"):
        expected = [table.loc["reject_option", column] for table in each]
        assert result.by_split.loc["reject_option", column].tolist() == expected
    assert "Fitted again on 2 other splits" in result.to_html()
    sure = review(methods=["randomized_thresholds"], confidence=0.95)
    assert sure.models["randomized_thresholds"].rule_.confidence == 0.95


def test_exponentiated_gradient_is_held_to_the_ratio_that_was_asked():
    result = review(LogisticRegression(), methods=["ExponentiatedGradient"])
    model, part = result.models["ExponentiatedGradient"], result.study.both
    p = sum(w * model.predictors_[i].predict(part.X) for i, w in model.weights_.items())
    rates = pd.Series(p).groupby(part.rows.block).mean()
    assert rates.min() / rates.max() == pytest.approx(0.8, abs=0.02)


def test_where_the_data_cannot_tell_it_says_how_many_more_rows_would():
    def answer(rows):
        group = np.arange(rows) % 2
        data = pd.DataFrame({"p": np.arange(rows) // 2 % 100 < 50 - 5 * group}) * 1.0
        given = {"sensitive_features": group, "constraints": FOUR_FIFTHS, "verbose": False}
        return compare(
            "p", data, data["p"], test=(data, data["p"], group), methods=[], **given
        ).conclusion

    more = answer(400).more_rows["unmitigated"]
    assert f"About {more:,.0f} more cases would give an 80% chance" in str(answer(400))
    rng = np.random.default_rng(0)
    group = np.arange(400 + int(more)) % 2
    batches = (rng.random(len(group)) < 0.5 - 0.05 * group for _ in range(200))
    statuses = [monitor(each * 1, sensitive_features=group).status for each in batches]
    assert statuses.count("held") / 200 == pytest.approx(0.8, abs=0.08)
