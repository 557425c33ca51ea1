"""What a rule prints is true of the model that is served, however that model was fitted."""

import re

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import config_context
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier, StackingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    RepeatedStratifiedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_validate,
)
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from fair_odt_adapters.fairlearn import (
    LeafRelabelClassifier,
    RandomizedThresholdClassifier,
    RejectOptionClassifier,
    ScoreAdjustmentClassifier,
    SegmentThresholdClassifier,
    make_group_scorer,
)
from fair_odt_plugins import InfeasibleConstraintError, OptimalTreeClassifier, load_rule, save_rule
from fair_odt_plugins.datasets import load_german_credit
from fair_odt_plugins.metrics import parity_gap

pytestmark = pytest.mark.filterwarnings("ignore::fair_odt_plugins.SmallGroupWarning")
KINDS = [
    RandomizedThresholdClassifier,
    RejectOptionClassifier,
    LeafRelabelClassifier,
    SegmentThresholdClassifier,
    ScoreAdjustmentClassifier,
]
TREES = [
    DecisionTreeClassifier(max_depth=3, random_state=0),
    DecisionTreeClassifier(random_state=0),
    make_pipeline(StandardScaler(), DecisionTreeClassifier(max_depth=5, random_state=0)),
    OptimalTreeClassifier(depth=2),
]
OTHERS = [
    LogisticRegression(),
    LinearSVC(),
    RandomForestClassifier(8, random_state=0),
    lightgbm.LGBMClassifier(n_estimators=15, verbose=-1, n_jobs=1),
    StackingClassifier([("a", LogisticRegression())], cv=2),
]
SPLITS = [None, 5, GroupKFold(), TimeSeriesSplit(), ShuffleSplit(1, test_size=0.4, random_state=0)]
SPLITS += [RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=0), "prefit", "frozen"]


def people(rows, seed=0):
    rng = np.random.default_rng(seed)
    sex = rng.choice(["f", "m"], rows)
    X = pd.DataFrame(rng.normal(size=(rows, 4)), columns=list("abcd"))
    X["a"] += sex == "m"
    return X, (X["a"] + X["b"] + rng.normal(size=rows) > 0.5).to_numpy() * 1, sex


@pytest.mark.parametrize("seed", range(80))
def test_what_a_rule_prints_is_what_the_model_does_on_the_rows_that_it_names(seed):
    rng, kind, cv = np.random.default_rng(seed), KINDS[seed // 8 % 5], SPLITS[seed % 8]
    bases = TREES if kind is LeafRelabelClassifier else TREES + OTHERS
    base, (X, y, sex) = clone(bases[rng.integers(len(bases))]), people(600, seed)
    w = rng.integers(3, size=600) if rng.random() < 0.4 else None
    groups = np.arange(600) // 3 if isinstance(cv, GroupKFold) else None
    constraint = str(rng.choice(["demographic_parity", "true_positive_rate_parity"]))
    model = kind(base, constraints=constraint, tol=0.08, cv=cv)
    if cv in ("prefit", "frozen"):
        base.fit(*people(300, 999)[:2])
        model.set_params(
            **{"prefit": True} if cv == "prefit" else {"estimator": FrozenEstimator(base)}
        )
    try:
        model.fit(X, y, sensitive_features=sex, sample_weight=w, groups=groups)
    except InfeasibleConstraintError:
        assert kind is RejectOptionClassifier
        return
    rows = model.rule_rows_
    X, y, given = X.iloc[rows], y[rows], {"sensitive_features": sex[rows]}
    p = model.predict_proba(X, **given)
    given["sample_weight"] = None if w is None else w[rows]
    pattern = r"On (.*), accuracy_score is ([\d.]+)\.\n.*Reached: ([\d.]+)\."
    source, accuracy, gap = re.search(pattern, str(model.rule_)).groups()
    assert f" {len(rows)} rows" in source or (isinstance(cv, str) and source == "the fitted rows")
    assert float(accuracy) == pytest.approx(model.score(X, y, **given), abs=1e-4)
    assert float(gap) == pytest.approx(parity_gap(y, p, constraint=constraint, **given), abs=1e-4)
    assert float(gap) <= 0.08


@pytest.mark.parametrize("kind", KINDS)
def test_the_rows_of_a_rule_never_train_its_model(kind):
    X, y, sex = people(900)
    model = kind(TREES[0], tol=0.3).fit(X, y, sensitive_features=sex)
    rest = np.setdiff1d(range(900), model.rule_rows_)
    assert len(rest) == pytest.approx(600, abs=4)
    expected = clone(TREES[0]).fit(X.iloc[rest], y[rest]).predict_proba(X)[:, 1]
    assert (model.model_scores(X) == expected).all()


def test_a_model_that_memorises_only_a_small_group_does_not_mislead_the_rule():
    def draw(rows, seed):
        rng = np.random.default_rng(seed)
        small = rng.random(rows) < 0.02
        grade = rng.integers(5, size=rows)
        y = rng.random(rows) < 0.1 + 0.2 * grade
        return np.c_[grade, small * rng.random(rows)], y, small

    model = RandomizedThresholdClassifier(
        RandomForestClassifier(10, random_state=0),
        constraints="true_positive_rate_parity",
        tol=0.02,
    )
    X, y, small = draw(20_000, 0)
    model.fit(X, y, sensitive_features=small)
    X, y, small = draw(100_000, 1)
    p = model.predict_proba(X, sensitive_features=small)[:, 1]
    assert abs(p[y & small].mean() - p[y & ~small].mean()) < 0.1


def test_a_saved_rule_decides_from_the_scores_of_the_served_model(tmp_path):
    X, y, sex = people(900)
    forest = RandomizedThresholdClassifier(OTHERS[2]).fit(X, y, sensitive_features=sex)
    rest = np.setdiff1d(range(900), forest.rule_rows_)
    assert len(rest) == pytest.approx(600, abs=4)
    scores = clone(OTHERS[2]).fit(X.iloc[rest], y[rest]).predict_proba(X)[:, 1]
    save_rule(forest.rule_, tmp_path / "rule.json")
    loaded = load_rule(tmp_path / "rule.json")
    assert "held out from the model's training" in str(loaded)
    served = loaded.predict_proba(scores, sensitive_features=sex)
    assert (served == forest.predict_proba(X, sensitive_features=sex)).all()


@pytest.mark.parametrize(
    ("kind", "depth", "most"), [(KINDS[0], 4, 0.02), (KINDS[1], 3, 0.04), (KINDS[2], None, 0.04)]
)
def test_the_bound_carries_over_from_a_tree_on_adult(adult, encoder, kind, depth, most):
    X, y, sex = encoder.fit_transform(adult.X).toarray(), adult.y, adult.X["sex"]
    model = kind(DecisionTreeClassifier(max_depth=depth, random_state=0))
    try:
        model.fit(X[:32_561], y[:32_561], sensitive_features=sex[:32_561])
    except InfeasibleConstraintError:
        assert kind is RejectOptionClassifier
        return
    p = model.predict_proba(X[32_561:], sensitive_features=sex[32_561:])
    assert parity_gap(y[32_561:], p, sensitive_features=sex[32_561:]) < most


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("cv", [None, 4, GroupKFold()])
def test_a_person_stays_on_one_side(cv, routing):
    (X, y, sex), person = people(1500), np.arange(6000) % 1500
    model = RandomizedThresholdClassifier(OTHERS[2], constraints="equalized_odds", cv=cv)
    given = {"X": X.iloc[person], "y": y[person], "sensitive_features": sex[person]}
    with config_context(enable_metadata_routing=routing):
        model.fit(**given, groups=person)
    assert set(np.bincount(person[model.rule_rows_])) == {0, 4}
    with pytest.raises(ValueError, match="both sides"):
        model.set_params(cv=KFold()).fit(**given, groups=person)


def test_a_split_in_time_trains_on_the_past():
    X, y, sex = people(600)
    model = RejectOptionClassifier(LogisticRegression(), cv=TimeSeriesSplit())
    assert model.fit(X, y, sensitive_features=sex).rule_rows_.tolist() == list(range(400, 600))
    assert (model.estimator_.coef_ == LogisticRegression().fit(X[:400], y[:400]).coef_).all()


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_boosting_with_early_stopping_categories_and_missing_values(library, routing):
    credit = load_german_credit()
    X, y = credit.drop(columns="credit"), (credit["credit"] == "good") * 1
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    X["duration"], young = X["duration"].mask(X.index % 9 == 0), X["age"] < 30
    params = {"eval_set": [(X[800:], y[800:])]}
    shared = {"n_estimators": 400, "early_stopping_rounds": 3, "n_jobs": 1}
    if library == "lightgbm":
        base = lightgbm.LGBMClassifier(verbose=-1, **shared)
        params["categorical_feature"] = list(X.select_dtypes("category"))
    else:
        base, params["verbose"] = xgboost.XGBClassifier(enable_categorical=True, **shared), False
    with config_context(enable_metadata_routing=routing):
        if routing:
            base.set_fit_request(**dict.fromkeys(params, True))
        model = RandomizedThresholdClassifier(base)
        model.fit(X[:800], y[:800], sensitive_features=young[:800], **params)
    fitted, rows = model.estimator_, model.rule_rows_
    assert 0 < (getattr(fitted, "best_iteration_", None) or fitted.best_iteration) < 100
    p = model.predict_proba(X.iloc[rows], sensitive_features=young[rows])
    assert parity_gap(y[rows], p, sensitive_features=young[rows]) < 1e-9


def test_parameters_of_each_row_are_cut_to_the_training_rows_and_routed_from_outside():
    X, y, sex = people(600)
    w, cv = 1.0 + 4 * y, [(np.arange(400), np.arange(400, 600))]
    expected = LogisticRegression().fit(X[:400], y[:400], sample_weight=w[:400]).coef_
    model = RejectOptionClassifier(Pipeline([("clf", LogisticRegression())]), cv=cv, tol=0.1)
    model.fit(X, y, sensitive_features=sex, clf__sample_weight=w)
    assert (model.estimator_[0].coef_ == expected).all()
    model.set_params(estimator=VotingClassifier([("a", LogisticRegression())], voting="soft"))
    model.fit(X, y, sensitive_features=sex, sample_weight=w)
    assert (model.estimator_.estimators_[0].coef_ == expected).all()
    with config_context(enable_metadata_routing=True):
        inner = LogisticRegression().set_fit_request(sample_weight="stake")
        model = RandomizedThresholdClassifier(inner, cv=GroupKFold(3))
        params = {"sensitive_features": sex, "groups": np.arange(600) // 2, "stake": w}
        scoring = {"scoring": make_group_scorer(), "return_estimator": True}
        result = cross_validate(model, X, y, params=params, cv=GroupKFold(2), **scoring)
    assert result["estimator"][0].estimator_.intercept_ > 0.5


def test_too_few_rows_get_advice():
    X, y, sex = people(8, seed=1)
    assert RandomizedThresholdClassifier(LogisticRegression()).fit(X, y, sensitive_features=sex)
    with pytest.raises(ValueError, match=r"too few .* prefit=True"):
        RejectOptionClassifier(LogisticRegression()).fit(
            X[:4], [0, 1, 0, 1], sensitive_features=list("aabb")
        )


def test_a_seed_works_on_an_x_that_only_the_model_understands():
    X, y, sex = people(600)
    matrix = xgboost.DMatrix(X, y)
    booster = xgboost.train({"objective": "binary:logistic", "nthread": 1}, matrix, 3)
    model = RandomizedThresholdClassifier(booster, prefit=True, constraints="equalized_odds")
    model.fit(matrix, y, sensitive_features=sex)
    first, again = (model.predict(matrix, sensitive_features=sex, random_state=0) for _ in "12")
    assert any(model.rule_.by_chance) and (first == again).all() and (first == y).mean() > 0.7
