"""What reaches the `fit` of a user's model, and how that model is copied."""

import copy
import warnings

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from fair_odt_adapters.fairlearn import (
    LeafRelabelClassifier,
    RandomizedThresholdClassifier,
    RejectOptionClassifier,
    SegmentThresholdClassifier,
)
from fair_odt_plugins import OptimalTreeClassifier

pytestmark = pytest.mark.filterwarnings("ignore::fair_odt_plugins.SmallGroupWarning")

rng = np.random.default_rng(0)
SEX = rng.integers(2, size=600)
X = pd.DataFrame({"a": rng.normal(size=600) + SEX, "b": rng.normal(size=600)})
Y = (X["a"] + X["b"] + rng.normal(size=600) > 0.5).to_numpy() * 1
WEIGHT = 1.0 + 4 * Y
TRAIN = np.arange(400)


def trained(base, **params):
    """The model that a post-processor trains, on the first 400 rows."""
    model = RandomizedThresholdClassifier(base, cv=[(TRAIN, np.arange(400, 600))])
    return model.fit(X, Y, sensitive_features=SEX, **params).estimator_


def assert_same_scores(model, base, **params):
    expected = clone(base).fit(X[:400], Y[:400], **params)
    np.testing.assert_allclose(model.predict_proba(X), expected.predict_proba(X))


def test_an_offset_is_refused_under_any_name():
    booster = xgboost.XGBClassifier(n_estimators=2)
    cases = {
        "base_margin": booster,
        "init_score": lightgbm.LGBMClassifier(),
        "xgbclassifier__base_margin": make_pipeline(booster),
    }
    for name, base in cases.items():
        with pytest.raises(ValueError, match=f"{name} is a part of .*precomputed"):
            trained(base, **{name: X["a"]})
    with config_context(enable_metadata_routing=True), pytest.raises(ValueError, match="prior is"):
        trained(make_pipeline(booster.set_fit_request(base_margin="prior")), prior=X["a"])


@pytest.mark.parametrize("in_pipeline", [False, True])
@pytest.mark.parametrize("request_", [False, True, None, "stake", "weights", "groups"])
def test_a_request_for_weights_is_followed(request_, in_pipeline):
    given = {"sample_weight": WEIGHT, "weights": 3.0 - Y, "groups": np.arange(600) + 1}
    if request_ == "stake":
        given["stake"] = 9.0 - 8 * Y
    with config_context(enable_metadata_routing=True):
        base = LogisticRegression().set_fit_request(sample_weight=request_)
        model = trained(make_pipeline(base) if in_pipeline else base, **given)
    used = np.ones(600) if request_ is False else given.get(request_, WEIGHT)
    assert_same_scores(model, base, sample_weight=used[TRAIN])


def test_groups_reach_an_inner_search():
    person = np.arange(600) // 4
    search = GridSearchCV(LogisticRegression(), {"C": [0.01, 1]}, cv=GroupKFold(2))
    expected = clone(search).fit(X[:400], Y[:400], groups=person[TRAIN])
    with config_context(enable_metadata_routing=True):
        got = trained(search, groups=person)
    assert (got.cv_results_["split0_test_score"] == expected.cv_results_["split0_test_score"]).all()


@pytest.mark.parametrize("routing", [False, True])
def test_weights_reach_a_model_that_takes_them_only_by_routing(routing):
    base = TunedThresholdClassifierCV(make_pipeline(StandardScaler(), LogisticRegression()), cv=2)
    with config_context(enable_metadata_routing=routing):
        model = trained(base, sample_weight=WEIGHT * (1 + SEX))
        one_versus_rest = trained(OneVsRestClassifier(LogisticRegression()), sample_weight=WEIGHT)
    assert_same_scores(one_versus_rest, LogisticRegression(), sample_weight=WEIGHT[TRAIN])
    assert base.scoring == "balanced_accuracy"
    with config_context(enable_metadata_routing=True):
        base.estimator[0].set_fit_request(sample_weight=False)
        base.estimator[1].set_fit_request(sample_weight=True)
        base.scoring = get_scorer("balanced_accuracy").set_score_request(sample_weight=True)
        base.fit(X[:400], Y[:400], sample_weight=(WEIGHT * (1 + SEX))[TRAIN])
    assert model.best_threshold_ == base.best_threshold_
    assert (model.predict_proba(X) == base.predict_proba(X)).all()


class CopiesItsParameter(LogisticRegression):
    """It cannot be cloned, for the reason that CatBoost with `cat_features` cannot."""

    def __init__(self, cat_features=()):
        super().__init__()
        self.cat_features = list(cat_features)


def test_a_model_that_cannot_be_cloned_works_unless_it_is_fitted():
    base = CopiesItsParameter([0])
    assert_same_scores(trained(base), LogisticRegression())
    assert clone(RejectOptionClassifier(base)).estimator is not base
    with pytest.raises(TypeError, match="prefit=True"):
        trained(base.fit(X, Y))


@pytest.mark.parametrize(
    "model",
    [
        RandomizedThresholdClassifier(LogisticRegression()),
        RejectOptionClassifier(LogisticRegression()),
        SegmentThresholdClassifier(LogisticRegression(), max_segments=2),
        LeafRelabelClassifier(DecisionTreeClassifier(max_depth=3)),
        OptimalTreeClassifier(depth=1, constraints="demographic_parity"),
    ],
)
def test_a_copy_without_names_takes_arrays_as_shap_needs(model):
    frame = X.assign(sex=SEX)
    model = clone(model).set_params(sensitive_columns="sex", tol=0.2).fit(frame, Y)
    unnamed = copy.deepcopy(model)
    unnamed.feature_names_in_ = None
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        assert (unnamed.predict_proba(frame.to_numpy()) == model.predict_proba(frame)).all()
    assert model.feature_names_in_.tolist() == ["a", "b", "sex"]
    model.set_params(sensitive_columns=2).fit(frame.to_numpy(), Y)
    assert not hasattr(model, "feature_names_in_")
