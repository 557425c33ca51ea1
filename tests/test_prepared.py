"""A parameter that is set between `prepare` and `fit_prepared` is honoured, or refused by name."""

import copy

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeClassifier

from fair_odt_adapters.fairlearn import (
    LeafRelabelClassifier,
    RandomizedThresholdClassifier,
    RejectOptionClassifier,
    ScoreAdjustmentClassifier,
    SegmentThresholdClassifier,
)
from fair_odt_plugins import BendersOCT, Capacity, OptimalTreeClassifier

pytestmark = pytest.mark.filterwarnings("ignore::fair_odt_plugins.SmallGroupWarning")

rng = np.random.default_rng(0)
GROUPS = rng.integers(2, size=600)
X = (rng.random((600, 4)) < 0.3 + 0.3 * GROUPS[:, None]) * 1
Y = (X @ [2, 1.5, 1, 0.5] + rng.normal(size=600) > 2.2) * 1
TREE = DecisionTreeClassifier(max_depth=4, random_state=0)
MODELS = {
    "thresholds": RandomizedThresholdClassifier(TREE, tol=0.2),
    "reject": RejectOptionClassifier(TREE, tol=0.2, cv=KFold(3)),
    "relabel": LeafRelabelClassifier(TREE, tol=0.2),
    "points": ScoreAdjustmentClassifier(TREE, tol=0.2),
    "segments": SegmentThresholdClassifier(TREE, tol=0.2),
    "tree": OptimalTreeClassifier(depth=2, constraints="demographic_parity", tol=0.2),
}


def changed_after_prepare(model, change, y=Y, groups=GROUPS):
    model = clone(model)
    prepared = model.prepare(X, y, sensitive_features=groups)
    return model.set_params(**change).fit_prepared(prepared)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        *((name, {"confidence": 0.95}) for name in MODELS),
        *((name, {"objective": "balanced_accuracy_score"}) for name in MODELS),
        ("reject", {"estimator__max_depth": 1}),
        ("reject", {"cv": KFold(4)}),
        ("relabel", {"pos_label": 0}),
        ("segments", {"segment_columns": [0]}),
        ("tree", {"depth": 1}),
        ("tree", {"constraints": None}),
    ],
)
def test_what_prepare_used_cannot_change(name, change):
    (parameter,) = change
    with pytest.raises(ValueError, match=f"'{parameter}' changed after prepare"):
        changed_after_prepare(MODELS[name], change)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        *((name, {"constraints": "true_positive_rate_parity", "tol": 0.15}) for name in MODELS),
        ("reject", {"theta": 0.7}),
        ("relabel", {"method": "greedy"}),
        ("segments", {"max_segments": 2}),
        ("tree", {"max_splits": 1, "min_samples_leaf": 50}),
    ],
)
def test_any_other_change_gives_what_a_fit_does(name, change):
    prepared = MODELS[name].prepare(X, Y, sensitive_features=GROUPS)
    late = clone(MODELS[name]).set_params(**change)
    direct = copy.copy(late).fit(X, Y, sensitive_features=GROUPS)
    got = late.fit_prepared(prepared).predict_proba(X, sensitive_features=GROUPS)
    assert (got == direct.predict_proba(X, sensitive_features=GROUPS)).all()


@pytest.mark.parametrize("name", ["thresholds", "tree"])
def test_new_constraints_are_checked_as_in_a_fit(name):
    model = MODELS[name]
    with pytest.raises(ValueError, match="Set pos_label"):
        changed_after_prepare(model, {"constraints": "true_positive_rate_parity"}, y=Y + 1)
    capped = clone(model).set_params(constraints=Capacity(0.5))
    with pytest.raises(ValueError, match="constraints now needs the groups"):
        changed_after_prepare(capped, {"constraints": "demographic_parity"}, groups=None)


def test_a_guarantee_is_not_stretched_to_what_its_rows_cannot_certify():
    thresholds = clone(MODELS["thresholds"]).set_params(confidence=0.9)
    with pytest.raises(ValueError, match="flip changed after prepare"):
        changed_after_prepare(thresholds, {"flip": True})
    relabel = clone(MODELS["relabel"]).set_params(confidence=0.9)
    with pytest.raises(ValueError, match="cannot take average_odds"):
        changed_after_prepare(relabel, {"constraints": "average_odds"})


def test_a_tree_without_constraints_is_checked_too():
    plain = OptimalTreeClassifier(depth=1)
    prepared = plain.prepare(X, Y)
    with pytest.raises(ValueError, match="'constraints' changed"):
        plain.set_params(constraints="demographic_parity").fit_prepared(prepared)
    prepared = BendersOCT(depth=1).prepare(X, Y)
    with pytest.raises(ValueError, match="'_lambda' changed"):
        BendersOCT(depth=1, _lambda=0.5).fit_prepared(prepared)
