"""One contract for the data that every fair estimator takes."""

import copy

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier

from fair_odt_adapters.fairlearn import (
    LeafRelabelClassifier,
    RandomizedThresholdClassifier,
    RejectOptionClassifier,
    ScoreAdjustmentClassifier,
    SegmentThresholdClassifier,
)
from fair_odt_plugins import UndefinedRateWarning

rng = np.random.default_rng(0)
GROUPS = np.array(["a", "b"])[np.arange(120) % 2]
SCORES = (rng.random(120) * 0.7 + 0.25 * (GROUPS == "b")).round(2)
X, Y = SCORES[:, None], (rng.random(120) < SCORES) * 1

MAKERS = {
    "reject": lambda **params: RejectOptionClassifier("precomputed", **params),
    "thresholds": lambda **params: RandomizedThresholdClassifier("precomputed", **params),
    "points": lambda **params: ScoreAdjustmentClassifier("precomputed", **params),
    "segments": lambda **params: SegmentThresholdClassifier("precomputed", **params),
    "relabel": lambda **params: LeafRelabelClassifier(
        DecisionTreeClassifier(max_depth=4, random_state=0), **params
    ),
}


@pytest.fixture(params=MAKERS)
def make(request):
    return lambda **params: MAKERS[request.param](**{"tol": 0.1} | params)


@pytest.fixture(params=["reject", "thresholds"])
def score_based(request):
    model = MAKERS[request.param]()
    return model.fit([0.1, 0.9, 0.1, 0.9], [0, 1, 0, 1], sensitive_features=list("aabb"))


def acceptance(model, X=X, y=Y, groups=GROUPS, **fit):
    model.fit(X, y, sensitive_features=groups, **fit)
    column = 1 if model.pos_label is None else list(model.classes_).index(model.pos_label)
    return model.predict_proba(X, sensitive_features=groups)[:, column]


def on_all_rows(model, y=Y):
    """With a prefit tree, if it has one, so that no row is kept from the rule."""
    if isinstance(model, LeafRelabelClassifier):
        model.set_params(estimator=model.estimator.fit(X, y), prefit=True)
    return model


def test_an_unknown_group_is_named_beside_the_known_ones(score_based):
    with pytest.raises(ValueError, match=r"'c', not seen in fit.*'a', 'b'"):
        score_based.predict([0.99], sensitive_features=["c"])


def test_missing_values_at_prediction_are_counted(score_based):
    with pytest.raises(ValueError, match=r"score.*'risk' is missing .* in 2 rows"):
        score_based.predict(
            pd.Series([np.nan, 0.2, None], name="risk"), sensitive_features=[*"aab"]
        )
    with pytest.raises(ValueError, match="infinite in 1 row"):
        score_based.predict([np.inf], sensitive_features=["a"])
    with pytest.raises(ValueError, match=r"sensitive_features is missing .* in 1 row"):
        score_based.predict([0.2], sensitive_features=[None])
    with pytest.raises(ValueError, match="groups are missing"):
        score_based.predict([0.2])


@pytest.mark.parametrize("hole", [None, np.nan, pd.NA, "", " "])
def test_missing_groups_are_named_and_counted(make, hole):
    groups = pd.DataFrame({"sex": [hole] * 3 + list(GROUPS[3:])})
    with pytest.raises(ValueError, match=r"'sex' is missing .* in 3 rows"):
        make().fit(X, Y, sensitive_features=groups)


def test_no_groups_is_an_error(make):
    with pytest.raises(ValueError, match="groups are missing"):
        make().fit(X, Y)


def test_integer_groups_equal_float_groups(make):
    codes = (GROUPS == "b") * 1
    model = make().fit(X, Y, sensitive_features=codes)
    expected = model.predict_proba(X, sensitive_features=codes)
    assert (model.predict_proba(X, sensitive_features=codes * 1.0) == expected).all()


def test_near_duplicate_groups_are_refused_unless_categorical(make):
    groups = np.array(["Male", "male", " Male"])[np.arange(120) % 3]
    with pytest.raises(ValueError, match="'Male', 'male', ' Male'"):
        make().fit(X, Y, sensitive_features=groups)
    model = make(tol=0.3).fit(X, Y, sensitive_features=pd.Categorical(groups))
    assert "' Male'" in str(model.rule_.problem.blocks.groups.labels)


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        lambda a: pd.DataFrame(a) if a.ndim == 2 else pd.Series(a),
        lambda a: (
            pd.DataFrame(a).convert_dtypes() if a.ndim == 2 else pd.Series(a).convert_dtypes()
        ),
        lambda a: a if a.ndim == 2 else pd.Series(a, dtype="category"),
        lambda a: pl.DataFrame(a) if a.ndim == 2 else pl.Series(a),
        lambda a: a.astype(np.float32) if a.ndim == 2 else a.astype(object),
    ],
    ids=["list", "pandas", "nullable", "categorical", "polars", "float32"],
)
def test_every_container_gives_the_same_rule(make, convert):
    converted = acceptance(make(), convert(X), convert(Y), convert(GROUPS))
    np.testing.assert_allclose(converted, acceptance(make()), atol=1e-12)


@pytest.mark.parametrize(
    ("labels", "pos_label"),
    [
        (["no", "yes"], "yes"),
        (["deny", "approve"], "approve"),
        ([False, True], None),
        ([-1, 1], None),
        ([1, 2], 2),
        ([1, 0], 0),
    ],
)
def test_any_two_labels(make, labels, pos_label):
    y, params = np.array(labels)[Y], {"constraints": "true_positive_rate_parity"}
    model = on_all_rows(make(pos_label=pos_label, **params), y)
    plain = on_all_rows(make(**params))
    got, expected = acceptance(model, y=y), acceptance(plain)
    assert np.where(Y, got, 1 - got).mean() == pytest.approx(
        np.where(Y, expected, 1 - expected).mean()
    )
    assert (
        abs(got[(Y == 1) & (GROUPS == "a")].mean() - got[(Y == 1) & (GROUPS == "b")].mean())
        < 0.1001
    )
    assert model.predict(X, sensitive_features=GROUPS).dtype == y.dtype


def test_pos_label_is_asked_for_when_it_matters(make):
    with pytest.raises(ValueError, match="Set pos_label to one of 1, 2"):
        make(constraints="true_positive_rate_parity").fit(X, Y + 1, sensitive_features=GROUPS)


def test_integer_weights_equal_repeated_rows(make):
    times = np.random.default_rng(1).integers(0, 4, 120)
    # A held-out split would part a row from its copies.
    model = on_all_rows(make())
    weighted = clone(model).fit(X, Y, sensitive_features=GROUPS, sample_weight=times)
    repeated = model.fit(
        X.repeat(times, axis=0), Y.repeat(times), sensitive_features=GROUPS.repeat(times)
    )
    np.testing.assert_allclose(
        weighted.predict_proba(X, sensitive_features=GROUPS),
        repeated.predict_proba(X, sensitive_features=GROUPS),
    )


def test_a_group_of_one_class_is_left_out_of_that_rate_only(make):
    groups = np.where((Y == 0) & (np.arange(120) < 30), "c", GROUPS)
    with pytest.warns(UndefinedRateWarning, match="true_positive_rate is undefined for 'c'"):
        p = acceptance(on_all_rows(make(constraints="equalized_odds", tol=0.3)), groups=groups)
    assert np.ptp([p[(groups == g) & (Y == 0)].mean() for g in "abc"]) <= 0.3 + 1e-9
    assert np.ptp([p[(groups == g) & (Y == 1)].mean() for g in "ab"]) <= 0.3 + 1e-9


def test_several_columns_are_intersected_and_matched_by_name(make):
    frame = pd.DataFrame({"g": GROUPS, "half": np.arange(120) // 60})
    model = on_all_rows(make(tol=0.2))
    p = acceptance(model, groups=frame)
    assert np.ptp(pd.Series(p).groupby([frame["g"], frame["half"]]).mean()) <= 0.2 + 1e-9
    assert (model.predict_proba(X, sensitive_features=frame[["half", "g"]])[:, 1] == p).all()


def test_inputs_are_left_unchanged(make):
    index = np.random.default_rng(2).permutation(120) + 7
    given = [pd.DataFrame(X, index=index), pd.Series(Y, index), pd.Series(GROUPS, index)]
    weights = np.ones(120)
    weights.setflags(write=False)
    before = copy.deepcopy(given)
    acceptance(make(), *given, sample_weight=weights)
    assert all(now.equals(then) for now, then in zip(given, before, strict=True))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"X": X[:0], "y": Y[:0], "groups": GROUPS[:0]}, "empty"),
        ({"X": X[:1], "y": Y[:1], "groups": GROUPS[:1]}, "one class"),
        ({"y": np.arange(120) % 3}, "Only binary"),
        ({"y": [None, *Y[1:]]}, "y is missing"),
        ({"groups": ["a"] * 120}, "only one group"),
        ({"groups": GROUPS[1:]}, "sensitive_features has 119"),
        ({"groups": SCORES}, "looks continuous"),
        ({"y": pd.Series(Y), "groups": pd.Series(GROUPS)[::-1]}, "different orders"),
        ({"sample_weight": -np.ones(120)}, "negative in 120 rows"),
        ({"sample_weight": np.zeros(120)}, "zero in every row"),
        ({"sample_weight": Y}, "only one class"),
        ({"sample_weight": np.full(120, 1e308)}, "Rescale"),
    ],
)
def test_bad_data_names_its_cause(make, changes, cause):
    with pytest.raises(ValueError, match=cause):
        acceptance(make(), **changes)


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"tol": -0.1}, "tol must be"),
        ({"tol": 5}, "tol must be"),
        ({"tol": np.nan}, "tol must be"),
        ({"constraints": "parity"}, "demographic_parity"),
        ({"constraints": []}, "empty"),
        ({"objective": "f1"}, "accuracy_score"),
        ({"pos_label": "yes"}, "not a label"),
    ],
)
def test_bad_parameters_name_their_cause(make, params, cause):
    with pytest.raises(ValueError, match=cause):
        acceptance(make(**params))


@pytest.mark.parametrize("scale", [1e-12, 1e15])
def test_the_scale_of_the_weights_does_not_matter(make, scale):
    scaled = acceptance(make(), sample_weight=np.full(120, scale))
    plain = acceptance(make())
    assert np.where(Y, scaled, 1 - scaled).mean() == pytest.approx(
        np.where(Y, plain, 1 - plain).mean()
    )
