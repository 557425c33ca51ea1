import pickle
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
import sklearn
from fairlearn.metrics import demographic_parity_difference
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from fair_odt_adapters.fairlearn import (
    LeafRelabelClassifier,
    RandomizedThresholdClassifier,
    RejectOptionClassifier,
    ScoreAdjustmentClassifier,
    SegmentThresholdClassifier,
    make_group_scorer,
)
from fair_odt_plugins.metrics import parity_gap

rng = np.random.default_rng(0)
GROUPS = rng.integers(2, size=600)
X = pd.DataFrame({"a": rng.normal(size=600) + GROUPS, "b": rng.normal(size=600), "g": GROUPS})
Y = (X["a"] + X["b"] + rng.normal(size=600) > 0.5).to_numpy() * 1
KINDS = [RejectOptionClassifier, RandomizedThresholdClassifier, LeafRelabelClassifier]


def tree():
    return DecisionTreeClassifier(max_depth=5, random_state=0)


@pytest.fixture(params=KINDS)
def make(request):
    base = tree() if request.param is LeafRelabelClassifier else LogisticRegression()
    return lambda estimator=base, **params: request.param(estimator, **{"tol": 0.05} | params)


class SuppliesGroups:
    """Groups that follow X in fitting, and one group afterwards, so that order cannot matter."""

    def prepare(self, X, y, **params):
        rows = X.shape[0] if hasattr(X, "shape") else len(np.asarray(X))
        groups = np.arange(rows) % 2
        with suppress(TypeError, ValueError, IndexError):
            first = np.asarray(X.toarray() if sparse.issparse(X) else X).real.astype(float)[:, 0]
            if 2 < (first % 0.2 < 0.1).sum() < rows - 2:
                groups = (first % 0.2 < 0.1) * 1
        return super().prepare(X, y, **params | {"sensitive_features": groups})

    def rule_inputs(self, X, *args):
        rows = X.shape[0] if hasattr(X, "shape") else len(np.asarray(X))
        return super().rule_inputs(X, np.zeros(rows))


class CheckedReject(SuppliesGroups, RejectOptionClassifier):
    pass


class CheckedThresholds(SuppliesGroups, RandomizedThresholdClassifier):
    pass


class CheckedRelabel(SuppliesGroups, LeafRelabelClassifier):
    pass


def expected_failures(estimator):
    if not sklearn.__version__.startswith("1.6."):
        return {}
    reason = "1.6 makes y binary by its first row after a shuffle, so the fits get different labels"
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


class CheckedSegments(SuppliesGroups, SegmentThresholdClassifier):
    pass


class CheckedAdjustment(SuppliesGroups, ScoreAdjustmentClassifier):
    pass


CHECKED = [
    CheckedAdjustment(LogisticRegression()),
    CheckedSegments(LogisticRegression()),
    CheckedReject(LogisticRegression(), tol=0.02, threshold="auto", cv=5),
    CheckedThresholds(LogisticRegression(), tol=0.01, random_state=0),
    CheckedRelabel(DecisionTreeClassifier(random_state=0), tol=0.02, cv=5, method="exact"),
]


@pytest.mark.parametrize("model", CHECKED)
def test_the_checked_constraints_bind_on_the_checks_own_data(model):
    X, y = make_blobs(n_samples=300, random_state=0)
    X, y = StandardScaler().fit_transform(X)[y < 2], y[y < 2]
    free = clone(model).set_params(constraints="demographic_parity", tol=1.0).fit(X, y)
    assert (clone(model).fit(X, y).rule_.accepted != free.rule_.accepted).any()


@parametrize_with_checks(
    CHECKED,
    expected_failed_checks=expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_prefit_survives_clone_and_pickle(make):
    base = make().estimator.fit(X[:300], Y[:300])
    model = pickle.loads(pickle.dumps(clone(make(base, prefit=True))))
    model.fit(X[300:], Y[300:], sensitive_features=GROUPS[300:])
    assert (model.estimator_.predict_proba(X) == base.predict_proba(X)).all()
    assert not hasattr(clone(model), "rule_")
    restored = pickle.loads(pickle.dumps(model))
    p = restored.predict_proba(X[300:], sensitive_features=GROUPS[300:])
    assert parity_gap(Y[300:], p, sensitive_features=GROUPS[300:]) <= 0.05 + 1e-9


def test_grid_search_through_a_pipeline_by_routing(make):
    pipeline = make_pipeline(StandardScaler(), make())
    scoring = {"accuracy": make_group_scorer(), "gap": make_group_scorer("demographic_parity")}
    grid = {f"{pipeline.steps[-1][0]}__tol": [0.03, 0.5]}
    with config_context(enable_metadata_routing=True):
        search = GridSearchCV(pipeline, grid, scoring=scoring, refit="accuracy", cv=3)
        search.fit(X, Y, sensitive_features=GROUPS)
        assert set(search.best_estimator_.predict(X, sensitive_features=GROUPS)) == {0, 1}
    tight, loose = -search.cv_results_["mean_test_gap"]
    assert 0 < tight < loose
    assert (search.cv_results_["mean_test_accuracy"] > 0.6).all()


def test_searches_and_cross_val_predict_by_sensitive_columns(make):
    model = make(sensitive_columns="g")
    search = GridSearchCV(model, {"tol": [0.03, 0.5]}, scoring="accuracy", cv=3).fit(X, Y)
    assert (search.cv_results_["mean_test_score"] > 0.6).all()
    assert parity_gap(Y, cross_val_predict(model, X, Y), sensitive_features=GROUPS) < 0.15


def test_the_scorer_gives_a_fairlearn_metric_its_exact_expectation(make):
    model = make(sensitive_columns=["g"])
    scorer = make_group_scorer(demographic_parity_difference)
    result = cross_validate(model, X, Y, scoring=scorer, cv=KFold(2), return_estimator=True)
    p = result["estimator"][0].predict_proba(X[:300])[:, 1]
    by_group = pd.Series(p).groupby(GROUPS[:300]).mean()
    assert result["test_score"][0] == pytest.approx(-np.ptp(by_group))


def test_groups_given_two_ways_must_agree(make):
    model = make(sensitive_columns="g").fit(X, Y, sensitive_features=GROUPS)
    with pytest.raises(ValueError, match="one way"):
        model.fit(X, Y, sensitive_features=1 - GROUPS)
    with pytest.raises(ValueError, match="'sex', which is not one column"):
        make(sensitive_columns="sex").fit(X, Y)


def flatten(images):
    return images.reshape(len(images), -1)


@pytest.mark.parametrize(
    ("data", "step"),
    [
        (sparse.coo_matrix(X), "passthrough"),
        (
            [
                f"a{round(2 * a) + 9} b{round(2 * b) + 9}"
                for a, b in zip(X["a"], X["b"], strict=True)
            ],
            CountVectorizer(),
        ),
        (X.to_numpy().reshape(600, 3, 1), FunctionTransformer(flatten)),
    ],
    ids=["sparse", "text", "images"],
)
def test_x_reaches_the_model_untouched(make, data, step):
    model = make(make_pipeline(step, clone(make().estimator)))
    if isinstance(model, LeafRelabelClassifier):
        # Word counts are sparse, so a shallow tree has too few leaves to be both fair and useful.
        model.estimator[-1].set_params(max_depth=12)
    model.fit(data, Y, sensitive_features=GROUPS)
    seeded = {"random_state": 0} if isinstance(model, RandomizedThresholdClassifier) else {}
    decisions = model.predict(data, sensitive_features=GROUPS, **seeded)
    assert (decisions == Y).mean() > 0.6
    assert parity_gap(Y, decisions, sensitive_features=GROUPS) < 0.15


def test_string_labels_need_no_pos_label_under_a_symmetric_constraint(make):
    y = np.array(["rejected", "hired"])[Y]
    model = make(sensitive_columns="g").fit(X, y)
    assert model.score(X, y) == pytest.approx(make(sensitive_columns="g").fit(X, Y).score(X, Y))


def test_weights_reach_the_last_step_of_a_pipeline(make):
    data = X[["a", "b"]]
    weights, pipeline = 1.0 + 4 * Y, make_pipeline(StandardScaler(), make().estimator)
    model = make(pipeline).fit(data, Y, sensitive_features=GROUPS, sample_weight=weights)
    rest = np.setdiff1d(range(len(Y)), model.rule_rows_)
    params = {f"{pipeline.steps[-1][0]}__sample_weight": weights[rest]}
    direct = clone(pipeline).fit(data.iloc[rest], Y[rest], **params)
    assert (model.estimator_.predict_proba(data) == direct.predict_proba(data)).all()


@pytest.mark.parametrize(
    ("metric", "best"),
    [
        ("false_negative_rate", "true_positive_rate"),
        ("false_positive_rate", "true_negative_rate"),
        ("true_positive_rate", "true_positive_rate"),
        ("mean_absolute_error", "accuracy_score"),
        ("zero_one_loss_group_max", "accuracy_score"),
    ],
)
def test_a_search_picks_the_better_end_of_a_metric(metric, best):
    model = RandomizedThresholdClassifier(LogisticRegression(), sensitive_columns="g")
    grid = {"objective": ["accuracy_score", "true_negative_rate", "true_positive_rate"]}
    search = GridSearchCV(model, grid, scoring=make_group_scorer(metric), cv=2).fit(X, Y)
    assert search.best_params_ == {"objective": best}
