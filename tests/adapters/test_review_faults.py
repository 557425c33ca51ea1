"""Reviews that once named the wrong option, or read a model the wrong way."""

import re

import numpy as np
import pandas as pd
import pytest
from aif360.algorithms.inprocessing import ExponentiatedGradientReduction
from fairlearn.metrics import MetricFrame, selection_rate
from lightgbm import LGBMClassifier
from scipy.special import expit
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from fair_odt_adapters import compare
from fair_odt_adapters.aif360 import AIF360Challenger
from fair_odt_adapters.fairlearn import (
    RejectOptionClassifier,
    RuleClassifier,
    ScoreAdjustmentClassifier,
)
from fair_odt_plugins import (
    ErrorCosts,
    MaximumRate,
    OptimalTreeClassifier,
    Parity,
    Rate,
    load_rule,
    monitor,
    save_rule,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
DP = "demographic_parity"


def borrowers(rows, seed):
    """Income tells the sex well, and the outcome a little. `y` is 1 for a default."""
    rng = np.random.default_rng(seed)
    sex = pd.Series(rng.integers(2, size=rows), name="sex")
    X = pd.DataFrame({"history": rng.normal(0.6 * sex), "income": rng.normal(2.0 * sex)})
    return X, (rng.random(rows) < expit(-1.5 * X["history"] - 0.3 * X["income"])) * 1, sex


X, Y, SEX = borrowers(12_000, 0)
MODEL = LogisticRegression().fit(*borrowers(5000, 1)[:2])
DEFAULTS = MODEL.predict_proba(X)[:, 1]


def review(model=None, data=X, y=Y, **options):
    defaults = {"sensitive_features": SEX, "pos_label": 0, "methods": [], "verbose": False}
    return compare(model or FrozenEstimator(MODEL), data, y, **defaults | options)


def test_a_classifier_of_default_is_cut_at_its_probability_of_default():
    result = review(threshold=0.2, lower_is_better=True, methods=["score_adjustment"], tol=0.1)
    assert ((result.models["unmitigated"].predict(X) == 0) == (DEFAULTS <= 0.2)).all()
    assert result.conclusion.present == "broken" and result.conclusion.cheapest


@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_challenger_that_costs_just_too_much_is_seldom_the_fairest(is_weighted):
    """It also accepts some who nearly never default, and that loses 0.0105 a case in all."""
    rng = np.random.default_rng(0)
    named = 0
    for _ in range(60):
        group, place = rng.integers(2, size=2000), rng.random(2000)
        is_moved = (group == 0) & (place > 0.5) & (place < 0.6)
        y = rng.random(2000) < np.where(is_moved, 0.0577, 0.018)
        data = pd.DataFrame({"today": place < 0.5 + 0.3 * group})
        data["other"] = data["today"] | is_moved
        weight = rng.lognormal(0, 1.5, 2000) if is_weighted else None
        given = {"sensitive_features": group, "sample_weight": weight, "threshold": 0.5}
        given |= {"objective": ErrorCosts(false_positive=20), "approval_rate": "free"}
        result = review("today", data * 1.0, y * 1, challengers={"other": "other"}, **given)
        named += result.conclusion.fairest is not None
    assert named <= 3


def test_a_challenger_that_breaks_another_classs_bound_is_not_the_fairest():
    rng = np.random.default_rng(0)
    constraints = [Parity(DP, 0.02, by="sex"), Parity(DP, ratio=0.8, by="race")]
    named = []
    for ratio in [0.72] * 20 + [0.95] * 5:
        people = pd.DataFrame({"sex": rng.random(4000) < 0.5, "race": rng.random(4000) < 0.1})
        place, y = rng.random((2, 4000))
        today = (0.4 + 0.2 * people["sex"]) * np.where(people["race"], 0.82, 1)
        other = 0.5 * np.where(people["race"], ratio, 1)
        data = pd.DataFrame({"today": place < today, "other": place < other}) * 1.0
        given = {"sensitive_features": people, "constraints": constraints, "pos_label": True}
        result = review("today", data, place + y < 1, challengers={"other": "other"}, **given)
        named.append(result.conclusion.fairest is not None)
    assert sum(named[:20]) <= 1 and sum(named[20:]) >= 3


def test_a_ceiling_on_the_false_omission_rate_gets_rules_that_cost_little():
    ceiling = MaximumRate(Rate("false_omission_rate", ["fn"], ["fn", "tn"]), 0.15)
    result = review(constraints=ceiling, methods=["randomized_thresholds"], max_loss=0.02)
    costs = result.frontier.loc["randomized_thresholds", "cost"]
    assert costs.min() < 0.01 < 0.02 < costs.max()


def test_a_column_of_dates_is_named():
    data = X.assign(pd=DEFAULTS, applied=pd.date_range("2020", periods=len(X), freq="h"))
    result = review("pd", data, lower_is_better=True, methods=["score_adjustment"])
    assert "'applied' holds dates" in str(result.conclusion)


def test_a_correction_that_penalises_income_is_flagged():
    methods = ["score_adjustment", "reject_option"]
    result = review(methods=methods, tol=0.05, approval_rate=0.5)
    poorer = X.assign(income=X["income"] - 1)
    corrected = result.models["score_adjustment"]
    assert (corrected.predict(poorer) == 0).mean() > (corrected.predict(X) == 0).mean()
    assert result.table["reverses"][["unmitigated", *methods]].tolist() == ["", "income", ""]
    page = result.to_html()
    assert (
        "Reverses an effect: higher income now counts against a person"
        in page[: page.index("<figure")]
    )


def test_drivers_say_among_whom():
    page = review(constraints="true_positive_rate_parity").to_html()
    assert "“sex = 1”, among cases with a good outcome" in page


def test_an_aif360_algorithm_gets_the_fitted_sides_and_gives_its_chances():
    reduction = ExponentiatedGradientReduction(
        LogisticRegression(), "DemographicParity", max_iter=5
    )
    model = AIF360Challenger(reduction, pos_label=0).fit(
        X[:2000], Y[:2000], sensitive_features=SEX[:2000]
    )
    women = model._dataset(
        X[SEX == 0], SEX[SEX == 0].to_frame().reset_index(drop=True), Y[SEX == 0].to_numpy()
    )
    assert women.privileged_protected_attributes == [1]
    result = review(challengers={"reduction": FrozenEstimator(model)})
    chance = model.predict_proba(X.iloc[result.test_rows])[:, 0]
    rates = pd.Series(chance).groupby(SEX.to_numpy()[result.test_rows]).mean()
    assert result.table.loc["reduction", "gap"] == pytest.approx(np.ptp(rates))
    assert result.table.loc["reduction", "by_chance"] > 0
    assert (model.predict(X) == 0).mean() == pytest.approx(chance.mean(), abs=0.03)


@pytest.mark.parametrize("kind", ["points on a column", "cut-offs on a model", "tree"])
def test_a_saved_rule_is_next_quarters_present_model(kind, tmp_path):
    data = X.assign(pd=DEFAULTS) if "column" in kind else X
    fitted, source = {
        "points on a column": (
            ScoreAdjustmentClassifier("precomputed", score_column="pd", lower_is_better=True),
            "pd",
        ),
        "cut-offs on a model": (RejectOptionClassifier(MODEL, prefit=True), MODEL),
        "tree": (OptimalTreeClassifier(constraints=DP), None),
    }[kind]
    fitted.set_params(tol=0.2, pos_label=0).fit(
        data[:3000], Y[:3000], sensitive_features=SEX[:3000]
    )
    save_rule(getattr(fitted, "rule_", None) or fitted.tree_, tmp_path / "rule.json")
    served = clone(RuleClassifier(load_rule(tmp_path / "rule.json"), source))
    decisions = served.predict(data, sensitive_features=SEX)
    assert (decisions == fitted.predict(data, sensitive_features=SEX)).all()

    watched = monitor(served, data, sensitive_features=SEX).by_group["selection_rate"]
    assert watched.tolist() == pytest.approx(pd.Series(decisions == 0).groupby(SEX).mean().tolist())

    methods = ["score_adjustment"] if source else []
    result = review(served, data, methods=methods, challengers={"same": served}, tol=0.08)
    rows = result.test_rows
    frame = MetricFrame(
        metrics=selection_rate, y_true=Y[rows], y_pred=decisions[rows], sensitive_features=SEX[rows]
    )
    assert result.table["gap"][["unmitigated", "same"]].tolist() == pytest.approx(
        [frame.difference()] * 2
    )
    assert result.table["error"].isna().all() and "pd" not in result.drivers.index
    assert result.to_html()
    if source:
        new = result.models["score_adjustment"]
        assert (new.model_scores(data) == fitted.model_scores(data)).all()
        assert result.conclusion.cheapest_blind == "score_adjustment"
        changed = np.count_nonzero(new.predict(data)[rows] != decisions[rows])
        assert re.search(
            rf"score_adjustment .* {changed:,} \(of {len(rows):,}\)", str(result.conclusion)
        )


def test_a_boosters_probability_of_default_is_read_as_its_classifiers():
    model = LGBMClassifier(n_estimators=10, verbose=-1).fit(*borrowers(5000, 1)[:2])
    asked = {"lower_is_better": True, "threshold": 0.25, "methods": ["score_adjustment"]}
    result = review(model.booster_, tol=0.1, **asked)
    is_accepted = model.predict_proba(X)[result.test_rows, 1] <= 0.25
    assert result.table.loc["unmitigated", "selection_rate"] == pytest.approx(is_accepted.mean())

    corrected = result.models["score_adjustment"]
    rule = corrected.rule_
    for served in (RuleClassifier(rule, model.booster_), RuleClassifier(rule, model, risk_label=1)):
        assert (served.predict(X) == corrected.predict(X)).all()
    with pytest.raises(ValueError, match="Set risk_label"):
        RuleClassifier(rule, model)

    # The rule records the share that it must accept, and next quarter's review keeps that.
    least, most = review(served, methods=[]).approval_range
    assert least < is_accepted.mean() < most
    assert review(served, methods=[], approval_rate="free").approval_range is None


def test_a_column_that_an_option_does_not_read_is_not_reversed():
    only_history = LogisticRegression().fit(X[["history"]], Y)
    backwards = LogisticRegression().fit(X, Y)
    backwards.coef_[0, 1] *= -1
    challengers = {
        "history": FrozenEstimator(only_history),
        "backwards": FrozenEstimator(backwards),
    }
    result = review(methods=[], challengers=challengers, approval_rate=0.5)
    assert result.table["reverses"][list(challengers)].tolist() == ["", "income"]
