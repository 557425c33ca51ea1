"""Audits of scores, against scikit-learn, SciPy, `monitor` and known populations."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

from fair_odt_plugins import Parity, audit_scores, monitor


def borrowers(n_rows=4000):
    """The scores flatter the Black borrowers, and many of them tie."""
    rng = np.random.default_rng(0)
    race = rng.choice(["Asian", "Black", "White"], n_rows, p=[0.1, 0.2, 0.7])
    odds = rng.normal(1 - 0.7 * (race == "Black"))
    repaid = rng.random(n_rows) < expit(odds - 0.6 * (race == "Black"))
    columns = {"race": race, "sex": rng.choice(["f", "m"], n_rows), "repaid": repaid * 1}
    return pd.DataFrame(columns).assign(score=expit(odds).round(2))


TABLE = borrowers()


def audit(scores=TABLE["score"], y=TABLE["repaid"], **options):
    return audit_scores(scores, y, **{"sensitive_features": TABLE["race"]} | options)


def test_each_groups_figures_are_scikit_learns():
    found = audit()
    for name, rows in TABLE.groupby("race"):
        row = found.by_group.loc[name]
        auc = roc_auc_score(rows["repaid"], rows["score"])
        assert row["auc"] == pytest.approx(auc)
        good, bad = (rows["score"][rows["repaid"] == label].to_numpy() for label in (1, 0))
        wins = (np.sign(good[:, None] - bad) + 1) / 2
        error = np.hypot(stats.sem(wins.mean(axis=0)), stats.sem(wins.mean(axis=1)))
        reach = stats.t.ppf(0.975, min(wins.shape) - 1) * error / (auc * (1 - auc))
        assert row["auc_high"] == pytest.approx(expit(logit(auc) + reach))
        residuals = rows["repaid"] - rows["score"]
        assert row["calibration_gap"] == pytest.approx(residuals.mean())
        ends = stats.ttest_1samp(residuals, 0).confidence_interval()
        assert (row["calibration_gap_low"], row["calibration_gap_high"]) == pytest.approx(
            tuple(ends), abs=0.003
        )
    observed, predicted = TABLE[TABLE["race"] == "Black"][["repaid", "score"]].mean()
    sentence = f"Black: {observed:.1%} have the outcome 1, where the scores predict {predicted:.1%}"
    assert sentence in str(found)


def test_each_cutoff_is_what_monitor_finds_of_its_decisions():
    found = audit(reference="White")
    assert found.cutoffs == pytest.approx(
        np.quantile(TABLE["score"], np.arange(1, 10) / 10), abs=0.01
    )
    bound = Parity("demographic_parity", ratio=0.8, reference="White")
    columns = [
        "selection_rate",
        "selection_rate_low",
        "impact_ratio",
        "ratio_to_reference",
        "p_value",
    ]
    for cutoff in found.cutoffs:
        report = monitor(
            TABLE["score"] >= cutoff, sensitive_features=TABLE["race"], constraints=bound
        )
        pd.testing.assert_frame_equal(
            found.by_cutoff.loc[cutoff][columns], report.by_group[columns]
        )
    ratios = found.by_cutoff["ratio_to_reference"].xs("Black", level="race")
    assert f"{(ratios < 0.8).sum()} of 9 cut-offs, down to {ratios.min():.3f}" in str(found)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_risk_of_default_gives_the_mirrored_audit(dtype):
    risk = (1 - TABLE["score"]).round(2).astype(dtype)
    mirrored = audit(risk, 1 - TABLE["repaid"], pos_label=0, lower_is_better=True, cutoffs=0.3)
    found = audit(TABLE["score"].astype(dtype), cutoffs=0.7)
    accepted = (TABLE["score"] >= 0.7).groupby(TABLE["race"]).sum().tolist()
    assert (
        mirrored.by_cutoff["accepted"].tolist() == found.by_cutoff["accepted"].tolist() == accepted
    )
    assert mirrored.by_group["auc"].tolist() == pytest.approx(found.by_group["auc"].tolist())
    gaps = (-found.by_group["calibration_gap"]).tolist()
    assert mirrored.by_group["calibration_gap"].tolist() == pytest.approx(gaps, abs=1e-6)


def test_points_and_scores_without_outcomes_have_what_they_can():
    points = audit(300 + 550 * TABLE["score"])
    assert points.by_group["auc"].tolist() == pytest.approx(audit().by_group["auc"].tolist())
    assert points.by_group["calibration_gap"].isna().all() and "no calibration" in points.to_html()
    bare = audit(y=None)
    pd.testing.assert_frame_equal(bare.by_cutoff, audit().by_cutoff)
    assert bare.by_group["auc"].isna().all() and "No outcomes" in bare.to_html()


def test_rows_without_an_outcome_or_a_group_count_where_they_can():
    is_approved = TABLE["score"] > 0.6
    groups = TABLE[["race", "sex"]].assign(sex=TABLE["sex"].mask(TABLE.index < 100))
    found = audit(
        y=TABLE["repaid"].where(is_approved),
        sensitive_features=groups,
        missing_groups="ignore",
        missing_labels="ignore",
    )
    pd.testing.assert_frame_equal(
        found.by_attribute_and_cutoff.loc["race"], audit().by_cutoff, check_names=False
    )
    rows = TABLE[is_approved & (groups["sex"] == "f") & (groups["race"] == "Black")]
    assert found.by_group.loc[("Black", "f"), "auc"] == pytest.approx(
        roc_auc_score(rows["repaid"], rows["score"])
    )
    assert found.unknown_rows == 100 and f"{(~is_approved).sum():,} rows have no outcome" in str(
        found
    )


def test_a_tiny_group_has_no_figure_that_it_cannot_have():
    race = TABLE["race"].mask(TABLE.index == TABLE["score"].idxmax(), "$<b>$")
    found = audit(sensitive_features=race, min_share=0.01)
    assert np.isnan(found.by_group.loc["$<b>$", "auc"]) and "<b>" not in found.to_html()
    assert found.by_cutoff["impact_ratio"].xs("$<b>$", level="race").gt(1).all()


def test_intervals_cover_in_a_group_of_fifty():
    def draw(n_rows):
        scores = expit(rng.normal(1.5, 1.2, n_rows))
        return scores, rng.random(n_rows) < scores**1.3

    rng = np.random.default_rng(0)
    scores, y = draw(400_000)
    truths = {"auc": roc_auc_score(y, scores), "calibration_gap": y.mean() - scores.mean()}
    table = audit(*draw(50_000), sensitive_features=np.arange(50_000) % 1000, cutoffs=0.5).by_group
    for name, truth in truths.items():
        covers = (table[f"{name}_low"] <= truth) & (truth <= table[f"{name}_high"])
        assert covers.mean() == pytest.approx(0.95, abs=0.025)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scores": -TABLE["score"]}, "pass lower_is_better=True"),
        ({"lower_is_better": True}, "pass lower_is_better=False"),
        ({"y": TABLE["repaid"].map({0: "bad", 1: "good"})}, "Set pos_label"),
        ({"y": None, "pos_label": 0}, "pos_label has no meaning"),
        ({"y": TABLE["repaid"].shift()}, "missing_labels"),
        ({"scores": TABLE["score"].shift()}, "scores column 'score' is missing"),
        ({"cutoffs": [620, 700]}, "the scores' own units"),
        ({"cutoffs": []}, "cutoffs must have"),
    ],
)
def test_what_it_cannot_take_is_refused_by_name(options, message):
    with pytest.raises(ValueError, match=message):
        audit(**options)


def test_a_handful_of_people_at_the_top_is_named():
    race = TABLE["race"].mask(TABLE.index == TABLE["score"].idxmax(), "Pacific")
    assert "the ratios are to race = Pacific (a group of 1)" in str(audit(sensitive_features=race))
    assert "weak" not in str(audit(sensitive_features=race, min_share=0.01))
