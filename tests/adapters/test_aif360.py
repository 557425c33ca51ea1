import numpy as np
import pandas as pd
import pytest
from aif360.algorithms import Transformer
from aif360.algorithms.postprocessing import RejectOptionClassification
from aif360.algorithms.preprocessing import Reweighing
from aif360.datasets import BinaryLabelDataset
from aif360.metrics import ClassificationMetric
from aif360.sklearn.postprocessing import PostProcessingMeta
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from fair_odt_adapters.aif360 import (
    LeafRelabelPostprocessing,
    OptimalTreeInprocessing,
    RandomizedThresholdPostprocessing,
    RejectOptionPostprocessing,
    SegmentThresholdPostprocessing,
)
from fair_odt_adapters.fairlearn import (
    LeafRelabelClassifier,
    RandomizedThresholdClassifier,
    RejectOptionClassifier,
)
from fair_odt_plugins import OptimalTreeClassifier
from fair_odt_plugins.metrics import parity_gap

SIDES = {"unprivileged_groups": [{"g": 0}], "privileged_groups": [{"g": 1}]}
TWINS = {
    RejectOptionPostprocessing: RejectOptionClassifier,
    RandomizedThresholdPostprocessing: RandomizedThresholdClassifier,
    LeafRelabelPostprocessing: LeafRelabelClassifier,
}


def datasets(scores, y, group, favourable=1.0, unfavourable=0.0):
    frame = pd.DataFrame({"x": scores, "g": group, "y": np.where(y, favourable, unfavourable)})
    true = BinaryLabelDataset(
        df=frame,
        label_names=["y"],
        protected_attribute_names=["g"],
        favorable_label=favourable,
        unfavorable_label=unfavourable,
    )
    pred = true.copy(deepcopy=True)
    pred.scores = np.reshape(scores, (-1, 1))
    pred.labels = np.where(pred.scores > 0.5, favourable, unfavourable)
    return true, pred


def synthetic(n_groups=2, **labels):
    rng = np.random.default_rng(0)
    group = rng.integers(n_groups, size=900)
    scores = rng.random(900) * 0.7 + 0.25 * (group == 1)
    return datasets(scores, rng.random(900) < scores, group, **labels)


def build(kind, true, **params):
    if kind is LeafRelabelPostprocessing:
        tree = DecisionTreeClassifier(max_depth=5, random_state=0)
        params["estimator"] = tree.fit(true.features, true.labels.ravel())
    return kind(**SIDES | params)


@pytest.mark.parametrize("kind", TWINS)
@pytest.mark.parametrize(("favourable", "unfavourable"), [(1.0, 0.0), (0.0, 1.0), (1.0, 2.0)])
def test_after_reweighing_both_adapters_agree(kind, favourable, unfavourable):
    true, pred = synthetic(favourable=favourable, unfavourable=unfavourable)
    true = Reweighing(**SIDES).fit_transform(true)
    pred.instance_weights = true.instance_weights
    before = pred.copy(deepcopy=True)
    algorithm = build(kind, true, tol=0.02)
    fair = algorithm.fit_predict(true, pred)
    assert isinstance(algorithm, Transformer)
    assert pred == before
    assert kind.__name__ in fair.metadata["transformer"]
    assert abs(ClassificationMetric(true, fair, **SIDES).statistical_parity_difference()) < 0.06

    group, twin, X = true.protected_attributes, TWINS[kind], pred.scores
    params = {"estimator": "precomputed", "tol": 0.02, "pos_label": favourable}
    if twin is LeafRelabelClassifier:
        X, params = true.features, params | {"estimator": algorithm.estimator, "prefit": True}
    if twin is RejectOptionClassifier:
        params["raised_groups"] = 0
    model = twin(**params).fit(
        X, true.labels.ravel(), sensitive_features=group, sample_weight=true.instance_weights
    )
    p = model.predict_proba(X, sensitive_features=group)[:, int(favourable > unfavourable)]
    np.testing.assert_allclose(fair.scores.ravel(), p, atol=1e-9)


@pytest.mark.parametrize("kind", TWINS)
@pytest.mark.parametrize("labels_are_the_truth", [False, True])
def test_rows_on_neither_side_keep_the_models_decision(kind, labels_are_the_truth):
    true, pred = synthetic(n_groups=3)
    algorithm, own = build(kind, true), pred.labels.ravel()
    if kind is LeafRelabelPostprocessing:
        own = algorithm.estimator.predict(true.features)
    if labels_are_the_truth:
        pred.labels = true.labels
    fair, neither = algorithm.fit_predict(true, pred), true.protected_attributes[:, 0] == 2
    assert (fair.labels.ravel() == own)[neither].all()
    assert (fair.labels.ravel() != own)[~neither].any()


def test_dicts_in_a_list_are_one_side():
    true, pred = synthetic(n_groups=3)
    sides = SIDES | {"unprivileged_groups": [{"g": 0}, {"g": 2}]}
    fair = RejectOptionPostprocessing(**sides).fit_predict(true, pred)
    assert abs(ClassificationMetric(true, fair, **sides).statistical_parity_difference()) <= 0.02


@pytest.mark.parametrize(
    ("groups", "cause"),
    [([{"g": 1}], "rows are in"), ([{"g": 7}], "No row matches"), ([{"sex": 0}], "'sex'")],
)
def test_bad_sides(groups, cause):
    with pytest.raises(ValueError, match=cause):
        RejectOptionPostprocessing(groups, [{"g": 1}]).fit(*synthetic())


def test_default_scores_and_shuffled_rows_are_noticed():
    true, pred = synthetic()
    with pytest.warns(UserWarning, match="only 0 and 1"):
        RandomizedThresholdPostprocessing(**SIDES).fit(true, true)
    with pytest.raises(ValueError, match="same order"):
        RandomizedThresholdPostprocessing(**SIDES).fit(true, pred.subset(list(range(900))[::-1]))


@pytest.mark.parametrize("data", ["adult", "compas"])
@pytest.mark.parametrize(
    ("constraint", "metric"),
    [
        ("demographic_parity", "Statistical parity difference"),
        ("average_odds", "Average odds difference"),
        ("true_positive_rate_parity", "Equal opportunity difference"),
    ],
)
def test_reject_option_is_never_below_aif360s(request, data, constraint, metric):
    data = request.getfixturevalue(data)
    true, pred = datasets(
        data.scores[:3000], data.y[:3000], (data.X["race"][:3000].isin(["White", "Caucasian"])) * 1
    )
    peer = RejectOptionClassification(
        **SIDES, num_class_thresh=20, num_ROC_margin=15, metric_name=metric
    )
    ours = RejectOptionPostprocessing(
        **SIDES,
        constraints=constraint,
        tol=0.05,
        objective="balanced_accuracy_score",
        threshold="auto",
    )
    mine, theirs = (
        ClassificationMetric(true, a.fit_predict(true, pred), **SIDES) for a in (ours, peer)
    )
    balanced = [m.true_positive_rate() + m.true_negative_rate() for m in (mine, theirs)]
    assert balanced[0] >= balanced[1]
    assert abs(getattr(mine, metric.lower().replace(" ", "_"))()) <= 0.05


@pytest.mark.parametrize("kind", [RejectOptionClassifier, RandomizedThresholdClassifier])
@pytest.mark.parametrize("columns", [None, "g"])
def test_inside_post_processing_meta(kind, columns):
    true, _ = synthetic()
    index = pd.MultiIndex.from_arrays([range(900), true.features[:, 1]], names=[None, "g"])
    X = pd.DataFrame(true.features, index=index)
    y = pd.Series(np.where(true.labels.ravel(), "approve", "deny"), index)
    base = LogisticRegression().fit(X, y)
    post = kind("precomputed", tol=0.02, sensitive_columns=columns)
    meta = PostProcessingMeta(base, post, prefit=True).fit(X, y)
    gap = parity_gap(y, meta.predict_proba(X), sensitive_features=X[1], pos_label="approve")
    assert gap <= 0.02 + 1e-9
    assert meta.score(X, y) > 0.62
    unfitted = PostProcessingMeta(LogisticRegression(), post, random_state=0)
    assert (unfitted.fit(X, y).predict(X) == y).mean() > 0.6


@pytest.mark.parametrize("labels", [{}, {"favourable": 1.0, "unfavourable": 2.0}])
def test_the_optimal_tree_equals_its_scikit_learn_twin(labels):
    true, _ = synthetic(**labels)
    true = Reweighing(**SIDES).fit_transform(true)
    # With all thresholds as candidates, refining cannot take the two along different ties.
    true.features[:, 0] = true.features[:, 0].round(1)
    params = {"constraints": "true_positive_rate_parity", "tol": 0.03, "depth": 3}
    result = OptimalTreeInprocessing(**SIDES, **params).fit(true).predict(true)
    assert abs(ClassificationMetric(true, result, **SIDES).equal_opportunity_difference()) <= 0.03
    twin = OptimalTreeClassifier(pos_label=1.0, sensitive_columns=1, **params)
    twin.fit(true.features, true.labels[:, 0], sample_weight=true.instance_weights)
    assert (result.labels[:, 0] == twin.predict(true.features)).all()


def test_rows_on_neither_side_train_the_optimal_tree_but_do_not_constrain_it():
    x, y, group = [0, 1, 0, 1, 2, 2, 2], [0, 1, 0, 1, 0, 0, 0], [0, 0, 1, 1, 2, 2, 2]
    true, _ = datasets(np.array(x, dtype=float), y, group)
    assert OptimalTreeInprocessing(**SIDES, tol=0).fit_predict(true).labels[:, 0].tolist() == y


def test_the_true_labels_never_pass_for_scores():
    true, scored = synthetic()
    flips = true.copy(deepcopy=True)
    flips.labels = np.random.default_rng(5).permutation(true.labels)
    with pytest.warns(UserWarning, match="learns from its labels"):
        result = RandomizedThresholdPostprocessing(**SIDES).fit_predict(true, flips)
    assert (result.labels == true.labels).mean() < 0.65
    with pytest.raises(ValueError, match="probabilities in fit"):
        RandomizedThresholdPostprocessing(**SIDES).fit(true, scored).predict(flips)


@pytest.mark.parametrize("threshold", [0.5, "auto"])
def test_reject_option_raises_the_side_that_is_behind(threshold):
    true, pred = synthetic()
    swapped = {"unprivileged_groups": [{"g": 1}], "privileged_groups": [{"g": 0}]}
    usual, other = (
        RejectOptionPostprocessing(**sides, threshold=threshold).fit_predict(true, pred)
        for sides in (SIDES, swapped)
    )
    assert (usual.labels == true.labels).mean() == (other.labels == true.labels).mean()
    published = RejectOptionPostprocessing(**swapped, theta=0.6).fit(true, pred)
    assert published.rule_.to_frame().loc["unprivileged", "action"] == "raise"


def test_the_time_limit_is_passed_on():
    with pytest.raises(TimeoutError):
        RandomizedThresholdPostprocessing(**SIDES, time_limit=0).fit(*synthetic())
    with pytest.raises(ValueError, match="time_limit must be"):
        RejectOptionPostprocessing(**SIDES, time_limit=-1).fit(*synthetic())


def test_a_seed_needs_ids_for_one_of_many_alike_rows():
    rng = np.random.default_rng(0)
    group, scores = rng.integers(2, size=5000), rng.integers(1, 145, 5000) / 145
    true, pred = datasets(scores, rng.random(5000) < scores ** (2 - group), group)
    model = RandomizedThresholdPostprocessing(**SIDES, constraints="equalized_odds", seed=0)
    drawn = np.flatnonzero(model.fit_predict(true, pred).scores[:, 0] % 1)
    one = pred.subset(drawn[:1].tolist())
    with pytest.raises(ValueError, match="Pass ids="):
        model.predict(one)
    assert len(model.predict(one, ids=[7]).labels) == 1


@pytest.mark.parametrize("kind", [*TWINS, SegmentThresholdPostprocessing])
def test_printed_figures_say_which_rows_they_are_of(kind):
    true, pred = synthetic(n_groups=3)
    algorithm, group = build(kind, true), true.protected_attributes[:, 0]
    p, y = algorithm.fit_predict(true, pred).scores[:, 0], true.labels[:, 0]
    text = str(algorithm.rule_)
    rows = np.arange(len(y))
    if kind is not SegmentThresholdPostprocessing:
        assert f"without the {(group == 2).sum()} on neither side" in text
        rows = rows[group < 2]
    rows = rows[algorithm.model_.rule_rows_]
    p, y, group = p[rows], y[rows], group[rows]
    right = np.where(y, p, 1 - p)
    assert f"accuracy_score is {right.mean():.4f}" in text
    assert f"Reached: {abs(p[group == 0].mean() - p[group == 1].mean()):.4f}" in text
