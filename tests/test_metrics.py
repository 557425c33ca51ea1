import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import MetricFrame, count, equalized_odds_difference, selection_rate
from sklearn.metrics import log_loss, precision_score, roc_auc_score

from fair_odt_plugins.datasets import load_adult, load_german_credit
from fair_odt_plugins.metrics import metric_frame, parity_gap

rng = np.random.default_rng(0)
Y, DECISIONS, WEIGHTS = rng.integers(2, size=500), rng.integers(2, size=500), rng.random(500)
GROUPS = pd.DataFrame({"sex": rng.choice(["f", "m"], 500), "band": rng.integers(3, size=500)})


def test_cells_give_what_rows_give():
    metrics = {"selection": selection_rate, "precision": precision_score}
    given = {"sensitive_features": GROUPS, "control_features": rng.integers(2, size=500)}
    ours = metric_frame(Y, DECISIONS, sample_weight=WEIGHTS, metrics=metrics, **given)
    weights = {name: {"sample_weight": WEIGHTS} for name in metrics}
    rows = MetricFrame(metrics=metrics, y_true=Y, y_pred=DECISIONS, sample_params=weights, **given)
    assert isinstance(ours, MetricFrame)
    pd.testing.assert_frame_equal(ours.by_group, rows.by_group)
    pd.testing.assert_frame_equal(ours.overall, rows.overall)


def test_a_randomized_rule_gets_its_expected_rates():
    frame = metric_frame(Y, np.c_[1 - WEIGHTS, WEIGHTS], sensitive_features=GROUPS["sex"])
    expected = pd.Series(WEIGHTS).groupby(GROUPS["sex"]).mean()
    np.testing.assert_allclose(frame.by_group["selection_rate"], expected)


def test_string_labels_give_the_true_gap():
    y, decisions = (np.array(["no", "hired"])[v] for v in (Y, DECISIONS))
    gap = parity_gap(
        y, decisions, sensitive_features=GROUPS, constraint="equalized_odds", pos_label="hired"
    )
    assert gap == pytest.approx(equalized_odds_difference(Y, DECISIONS, sensitive_features=GROUPS))


def test_an_undefined_rate_is_nan_and_no_gap():
    y, groups = [1, 0, 1, 0, 0], list("aabbc")
    assert np.isnan(
        metric_frame(y, y, sensitive_features=groups).by_group["true_positive_rate"]["c"]
    )
    assert parity_gap(y, y, sensitive_features=groups, constraint="equalized_odds") == 0


def test_scores_are_not_taken_for_decisions():
    with pytest.raises(ValueError, match="y_pred holds"):
        metric_frame(Y, WEIGHTS, sensitive_features=GROUPS)


def test_the_bundled_data_have_their_published_counts():
    adult, german = load_adult(), load_german_credit()
    assert adult["income"].value_counts().to_dict() == {"<=50K": 37155, ">50K": 11687}
    assert len(adult.dropna()) == 45222
    assert german["credit"].value_counts().to_dict() == {"good": 700, "bad": 300}
    assert german.notna().all(axis=None)


def test_scores_are_not_read_as_lotteries_and_rows_are_counted():
    y, p, groups = [0, 1, 0, 1, 1], np.array([0.2, 0.7, 0.4, 0.9, 0.6]), list("aabbb")
    both = np.column_stack([1 - p, p])
    for metric in (roc_auc_score, {"loss": log_loss}):
        with pytest.raises(ValueError, match="judges scores"):
            metric_frame(y, both, sensitive_features=groups, metrics=metric)
    frame = metric_frame(y, both, sensitive_features=groups, metrics=count)
    assert frame.by_group.tolist() == [2, 3]
