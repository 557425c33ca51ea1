"""A printed rule says what the rule does, whichever way the scores run."""

import numpy as np
import pandas as pd
import pytest

from fair_odt_adapters.fairlearn import RejectOptionClassifier, SegmentThresholdClassifier

pytestmark = pytest.mark.filterwarnings("ignore::fair_odt_plugins.SmallGroupWarning")

# Region 0 is all good and region 1 is all bad. In region 2 the score tells them apart.
REGION = np.repeat([0, 1, 2], 200)
SCORES = np.tile([0.2, 0.2, 0.8, 0.8], 150)
GROUPS = np.tile(["a", "b"], 300)
Y = np.where((REGION == 0) | ((REGION == 2) & (SCORES > 0.5)), "good", "bad")


@pytest.mark.parametrize(
    ("lower_is_better", "words", "at_threshold"),
    [(False, "at or above", "good"), (True, "below", "bad")],
)
def test_reject_option_says_who_is_accepted(lower_is_better, words, at_threshold):
    scores = 1 - SCORES if lower_is_better else SCORES
    model = RejectOptionClassifier("precomputed", pos_label="good", lower_is_better=lower_is_better)
    rule = model.fit(scores, Y, sensitive_features=GROUPS).rule_
    assert f"'good' if the score is {words} the group's threshold, and 'bad' otherwise" in str(rule)
    decisions = rule.predict(rule.to_frame()["threshold"], sensitive_features=["a", "b"])
    assert (decisions == at_threshold).all()


@pytest.mark.parametrize(
    ("lower_is_better", "words"), [(False, "at or above"), (True, "at or below")]
)
def test_segments_print_all_and_none_and_keep_the_numbers(lower_is_better, words):
    scores = 1 - SCORES if lower_is_better else SCORES
    X = pd.DataFrame({"score": scores, "region": REGION})
    model = SegmentThresholdClassifier(
        "precomputed",
        score_column="score",
        segment_columns=["region"],
        max_segments=3,
        pos_label="good",
        lower_is_better=lower_is_better,
    )
    rule = model.fit(X, Y, sensitive_features=GROUPS).rule_
    assert f"'good' if the score is {words} the segment's threshold" in str(rule)
    assert "inf" not in str(rule)
    segments = rule.tree.apply(X.iloc[[0, 200, 400]])
    assert rule.shown_frame().loc[segments, "threshold"].tolist() == ["all", "none", "0.5000"]
    thresholds = rule.to_frame().loc[segments, "threshold"].to_numpy()
    assert np.isinf(thresholds[:2]).all()
    assert (model.predict(X) == Y).all()
    assert rule.predict(X.iloc[[400]], scores=thresholds[2:]) == "good"
