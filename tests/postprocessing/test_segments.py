import numpy as np
import pandas as pd
import pytest
from aif360.datasets import BinaryLabelDataset
from sklearn import config_context
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate
from sklearn.tree import DecisionTreeClassifier

from fair_odt_adapters import tradeoff_curve
from fair_odt_adapters.aif360 import SegmentThresholdPostprocessing
from fair_odt_adapters.fairlearn import (
    LeafRelabelClassifier,
    RejectOptionClassifier,
    ScoreAdjustmentClassifier,
    SegmentThresholdClassifier,
    make_group_scorer,
)
from fair_odt_plugins import (
    Capacity,
    FlowOCT,
    GroupShares,
    OptimalTreeClassifier,
    load_rule,
    monitor,
    save_rule,
)
from fair_odt_plugins.metrics import metric_frame, parity_gap

pytestmark = pytest.mark.filterwarnings("ignore::fair_odt_plugins.SmallGroupWarning")
DP = "demographic_parity"
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.integers(2, size=(400, 4)), columns=list("abcd"))
CHANCE = 0.15 + 0.7 * X["a"]
SEX = np.where(rng.random(400) < CHANCE, "m", "f")
Y = (X["a"] + X["b"] + X["c"] / 2 + rng.normal(size=400) / 2 > 1.2).to_numpy() * 1
BLIND = [
    SegmentThresholdClassifier(FrozenEstimator(LogisticRegression().fit(X, Y)), max_segments=4),
    LeafRelabelClassifier(DecisionTreeClassifier(random_state=0).fit(X, Y), prefit=True),
    OptimalTreeClassifier(constraints=DP, objective="accuracy_score"),
    FlowOCT(constraints=DP),
]


def test_on_adult_it_is_blind_carries_over_and_names_its_stand_ins(adult, tmp_path):
    X = adult.X.astype(dict.fromkeys(adult.X.select_dtypes(exclude="number"), "category"))
    base = HistGradientBoostingClassifier(max_iter=30, random_state=0)
    model = SegmentThresholdClassifier(base, sensitive_columns="sex")
    model.fit(X[:32_561], adult.y[:32_561])
    assert (model.model_scores(X) == model.model_scores(X.drop(columns="sex"))).all()
    X, y, sex = X[32_561:].drop(columns="sex"), adult.y[32_561:], X["sex"][32_561:]
    decisions = model.predict(X)
    assert (
        parity_gap(y, decisions, sensitive_features=sex) < 0.03 and (decisions == y).mean() > 0.815
    )
    save_rule(model.rule_, tmp_path / "rule.json")
    rule, scores = load_rule(tmp_path / "rule.json"), model.model_scores(X)
    assert (rule.predict(X, scores=scores) == decisions).all() and str(rule) == str(model.rule_)
    assert monitor(rule, X, scores=scores, sensitive_features=sex).status != "broken"
    assert not rule.stand_ins["test"].str.contains("Husband|Wife").any()
    texts = [text.get_text() for text in model.plot_tree().texts]
    assert sum(text.startswith("accept") for text in texts) == len(rule.thresholds)


@pytest.mark.parametrize("model", BLIND)
def test_each_tests_stand_in_is_counted_right(model):
    model = clone(model).set_params(tol=0.3).fit(X, Y, sensitive_features=SEX)
    table = (getattr(model, "rule_", None) or model.tree_).stand_ins
    for row in table.itertuples():
        passes = X[row.test[0]] == ("<=" not in row.test)
        assert row.share == pytest.approx((SEX[passes == row.answer] == row.group).mean())
        assert (row.strength > 0.5) == row.test.startswith("a")
    assert len(table) > 0


def test_segment_columns_limit_the_segments_and_may_not_hold_the_group():
    model = SegmentThresholdClassifier(
        LogisticRegression(), segment_columns=["b", "c"], max_segments=9
    )
    assert model.fit(X, Y, sensitive_features=SEX).rule_.columns == ["b", "c"]
    with pytest.raises(ValueError, match="segment_columns has 'b', which holds the groups"):
        model.fit(X, Y, sensitive_features=X["b"])
    with pytest.raises(ValueError, match="name the scores with score_column"):
        SegmentThresholdClassifier("precomputed").fit(X, Y, sensitive_features=SEX)
    curve = tradeoff_curve(model, X, Y, sensitive_features=SEX, tols=[0.05, 1], test=(X, Y, SEX))
    assert curve["accuracy"].is_monotonic_increasing and curve.loc[0.05, "gap"] <= 0.05


def test_the_aif360_twin_decides_alike_for_rows_on_neither_side_too():
    side = np.where(X.index < 40, 2, SEX == "m")
    true = BinaryLabelDataset(
        df=X.assign(side=side, y=Y), label_names=["y"], protected_attribute_names=["side"]
    )
    pred = true.copy(deepcopy=True)
    pred.scores = BLIND[0].estimator.predict_proba(X)[:, 1:]
    asked = {"constraints": [DP, Capacity(0.4)], "tol": 0.1}
    twin = SegmentThresholdPostprocessing(
        [{"side": 0}], [{"side": 1}], max_segments=4, **asked
    ).fit_predict(true, pred)
    model = clone(BLIND[0]).set_params(missing_groups="ignore", **asked)
    decisions = model.fit(X, Y, sensitive_features=np.where(side == 2, None, SEX)).predict(X)
    assert (twin.labels[:, 0] == decisions).all() and 0 < decisions.mean() <= 0.4


@pytest.mark.parametrize("model", BLIND)
def test_a_row_without_a_group_counts_in_the_objective_alone(model):
    known = X.index % 3 > 0
    groups, model = np.where(known, SEX, None), clone(model).set_params(tol=0.1)
    with pytest.raises(ValueError, match="is missing"):
        model.fit(X, Y, sensitive_features=groups)
    p = model.set_params(missing_groups="ignore").fit(X, Y, sensitive_features=groups).predict(X)
    rule = getattr(model, "rule_", None) or model.tree_
    assert rule.objective_value == pytest.approx((p == Y).mean())
    assert rule.gap == pytest.approx(parity_gap(Y[known], p[known], sensitive_features=SEX[known]))
    scores = {"scores": model.model_scores(X)} if rule.takes_scores else {}
    report = monitor(rule, X, sensitive_features=groups, **scores)
    assert report.bounds["estimate"].item() == pytest.approx(rule.gap) and rule.gap <= 0.1


@pytest.mark.parametrize("model", BLIND)
def test_group_shares_count_a_row_in_each_group_by_its_probability(model):
    shares, model = GroupShares({"f": 1 - CHANCE, "m": CHANCE}), clone(model).set_params(tol=0.1)
    w = 1 + X.index % 3 * (X.index > 9) - (X.index < 5)
    p = model.fit(X, Y, sensitive_features=shares, sample_weight=w).predict(X)
    rule, rates = getattr(model, "rule_", None) or model.tree_, p * w @ shares / (w @ shares)
    rows = model.rule_rows_
    root = np.sqrt(np.asarray(w))[rows, None]
    linear = np.linalg.lstsq(root * shares.to_numpy()[rows], root[:, 0] * p[rows])[0]
    assert rule.gap == pytest.approx(np.ptp(linear)) and rule.gap <= 0.1
    frame = metric_frame(Y, p, sensitive_features=shares, sample_weight=w)
    np.testing.assert_allclose(frame.by_group["selection_rate"], rates)
    scores = {"scores": model.model_scores(X)} if rule.takes_scores else {}
    report = monitor(rule, X, sensitive_features=shares, **scores)
    np.testing.assert_allclose(report.by_group["selection_rate"], p @ shares / shares.sum())
    assert "the linear one" in str(report)
    sure = GroupShares(pd.get_dummies(SEX))
    one, other = (clone(model).fit(X, Y, sensitive_features=g).score(X, Y) for g in (sure, SEX))
    assert one == other


@pytest.mark.parametrize(
    "model",
    [
        SegmentThresholdClassifier("precomputed", score_column="score"),
        ScoreAdjustmentClassifier("precomputed", score_column="score"),
        OptimalTreeClassifier(),
    ],
)
def test_a_column_that_follows_the_probabilities_cannot_level_them_on_paper_alone(model):
    rng = np.random.default_rng(0)
    chance = rng.beta(1, 2, 20_000)
    group = rng.random(20_000) < chance
    data = pd.DataFrame({"wealth": rng.normal(-1.2 * group), "district": rng.normal(5 * chance)})
    data["score"] = 1 / (1 + np.exp(rng.normal(-data["wealth"] - 0.5, 1.5)))
    y = rng.random(20_000) < data["score"]
    shares = GroupShares({"a": 1 - chance, "b": chance})

    def true_gap(**options):
        fitted = clone(model).set_params(constraints=DP, tol=0.05, **options)
        decisions = fitted.fit(data, y, sensitive_features=shares).predict(data)
        return abs(decisions[group].mean() - decisions[~group].mean())

    assert true_gap() < 0.08
    if not isinstance(model, OptimalTreeClassifier):
        assert true_gap(max_proxy_strength=None) > 0.12


def test_group_shares_are_checked_sliced_and_refused_where_the_group_decides():
    shares = GroupShares({"f": 1 - CHANCE, "m": CHANCE})
    with config_context(enable_metadata_routing=True):
        model = SegmentThresholdClassifier(LogisticRegression())
        given = {
            "params": {"sensitive_features": shares},
            "scoring": make_group_scorer(DP),
            "cv": 2,
        }
        found = cross_validate(model, X, Y, return_estimator=True, return_indices=True, **given)
    assert (found["test_score"] > -0.2).all()
    for fold, rows in enumerate(found["indices"]["test"]):
        decisions = found["estimator"][fold].predict(X.iloc[rows])
        linear = np.linalg.lstsq(shares.iloc[rows], decisions * 1.0)[0]
        assert -found["test_score"][fold] == pytest.approx(np.ptp(linear))
    with pytest.raises(ValueError, match="sum to 1"):
        metric_frame(Y, Y, sensitive_features=shares * 100)
    with pytest.raises(ValueError, match="cannot take GroupShares"):
        RejectOptionClassifier(LogisticRegression()).fit(X, Y, sensitive_features=shares)
    with pytest.raises(ValueError, match="do not bin them: pass a GroupShares"):
        metric_frame(Y, Y, sensitive_features=rng.random(400))


def test_a_segment_that_only_the_models_training_rows_reach_is_dropped():
    X = np.random.default_rng(0).normal(size=(400, 3))
    base = DecisionTreeClassifier(min_samples_leaf=3, random_state=0)
    model = SegmentThresholdClassifier(base, max_segments=150, tol=0.5)
    rows = model.fit(X, Y, sensitive_features=SEX).rule_rows_
    assert len(rows) < len(X) and model.rule_.to_frame()["rows"].min() >= 1
    assert parity_gap(Y[rows], model.predict(X[rows]), sensitive_features=SEX[rows]) <= 0.5


def test_coarse_scores_get_a_rule_that_beats_a_constant_and_asks_for_possible_scores(
    reference_data,
):
    people = reference_data("raw/compas.csv.gz").query("race in ['African-American', 'Caucasian']")
    data, y = (
        people[["age", "priors_count", "decile_score"]][:3700],
        people["two_year_recid"][:3700],
    )
    model = SegmentThresholdClassifier(
        "precomputed", score_column="decile_score", lower_is_better=True, pos_label=0
    )
    for constraint in (DP, "equalized_odds"):
        model.set_params(constraints=constraint).fit(
            data, y, sensitive_features=people["race"][:3700]
        )
        rows = model.rule_rows_
        assert model.score(data.iloc[rows], y.iloc[rows]) >= 1 - y.iloc[rows].mean() - 1e-12
        assert all(1 <= each <= 10 or np.isinf(each) for each in model.rule_.thresholds)
