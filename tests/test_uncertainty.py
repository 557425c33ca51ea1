"""Intervals, and monitoring with them. Coverage is checked by seeded simulation."""

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import MetricFrame, true_positive_rate
from scipy.stats import binomtest
from sklearn.tree import DecisionTreeClassifier

from fair_odt_adapters.fairlearn import RandomizedThresholdClassifier, RejectOptionClassifier
from fair_odt_plugins import MinimumRate, OptimalTreeClassifier, Parity, monitor
from fair_odt_plugins.evidence import group_rates
from fair_odt_plugins.problem import PARITIES, RATES, Blocks, Confusion

ODDS = ("true_positive_rate", "false_positive_rate")
NAMES = {tuple(rate.name for rate in rates): name for name, rates in PARITIES.items()}


@pytest.mark.parametrize("measure", ["gap", "ratio", "lowest rate"])
@pytest.mark.parametrize(
    ("rates", "sizes", "true_positive"),
    [
        (("selection_rate",), [40, 40], [0.6, 0.6]),
        (("selection_rate",), [3000, 3000], [0.6, 0.8]),
        (ODDS, [5000, 800, 200, 60, 30], [0.6] * 5),
        (ODDS, [5000, 800, 200, 60, 30], [0.9, 0.7, 0.6, 0.5, 0.6]),
        (("average_odds",), [100] * 10, [0.6] * 10),
    ],
)
def test_intervals_cover_the_truth(measure, rates, sizes, true_positive):
    rng, tpr = np.random.default_rng(0), np.array(true_positive)
    truth = {
        "selection_rate": 0.3 * tpr + 0.7 * 0.1,
        "true_positive_rate": tpr,
        "false_positive_rate": 0 * tpr + 0.1,
        "true_negative_rate": 0 * tpr + 0.9,
        "average_odds": (tpr + 0.1) / 2,
    }
    figure = {
        "gap": max(np.ptp(truth[rate]) for rate in rates),
        "ratio": min(truth[rate].min() / truth[rate].max() for rate in rates),
        "lowest rate": min(truth[rate].min() for rate in rates),
    }[measure]
    cells = np.column_stack([0 * tpr + 0.63, 0 * tpr + 0.07, 0.3 * (1 - tpr), 0.3 * tpr])
    if measure == "lowest rate":
        constraint, figure = MinimumRate(rates[0], 0.5), truth[rates[0]].min()
    else:
        constraint = Parity(NAMES[rates], **{"tol" if measure == "gap" else "ratio": 0.5})
    covered = 0
    for _ in range(40):
        counts = rng.multinomial(sizes, cells).reshape(-1, 2, 2).astype(float)
        low, high = constraint.interval(
            Blocks.numbered(len(sizes)), Confusion.of_counts(counts), 0.025
        )
        covered += low - 1e-12 <= figure <= high + 1e-12
    assert covered >= 37


def test_a_rates_interval_is_exact_and_a_gaps_is_not_wasteful():
    counts = Confusion.of_counts(np.array([[[700.0, 100], [60, 140]], [[400, 100], [100, 400]]]))
    table = group_rates(Blocks.numbered(2), counts, [RATES["false_negative_rate"]])
    low, high = table["false_negative_rate_low"], table["false_negative_rate_high"]
    np.testing.assert_allclose([low[0], high[0]], binomtest(60, 200).proportion_ci())
    ends = Parity("demographic_parity", 0).interval(Blocks.numbered(2), counts, 0.025)
    error = np.sqrt((0.24 * 0.76 + 0.5 * 0.5) / 1000)
    np.testing.assert_allclose(ends, [0.26 - 2.24 * error, 0.26 + 1.96 * error], atol=2e-3)


def batch(rows, lead, seed):
    rng = np.random.default_rng(seed)
    groups = pd.Series(rng.choice(["f", "m"], rows), name="sex")
    scores = rng.random(rows) * 0.7 + lead * (groups == "m")
    return scores, (rng.random(rows) < scores) * 1, groups


def fitted(model):
    scores, y, groups = batch(40_000, 0.1, 0)
    X = scores.to_frame("score") if isinstance(model, OptimalTreeClassifier) else scores
    return model.fit(X, y, sensitive_features=groups)


@pytest.fixture(scope="module")
def rule():
    return fitted(RandomizedThresholdClassifier("precomputed", tol=0.05)).rule_


@pytest.mark.parametrize(
    ("rows", "lead", "status"),
    [(40_000, 0.07, "held"), (40_000, 0.2, "broken"), (60, 0.07, "undecided")],
)
def test_the_verdict_follows_the_population_with_or_without_labels(rule, rows, lead, status):
    scores, y, groups = batch(rows, lead, 1)
    blind, labelled = (monitor(rule, scores, each, sensitive_features=groups) for each in (None, y))
    assert blind.status == labelled.status == status
    assert status in str(blind)
    assert blind.small_groups == (["f", "m"] if rows < 100 else [])
    rates = pd.Series(rule.predict_proba(scores, sensitive_features=groups)[:, 1]).groupby(groups)
    np.testing.assert_allclose(blind.by_group["selection_rate"], rates.mean())
    assert blind.bounds["estimate"].item() == pytest.approx(np.ptp(rates.mean()))
    assert "true_positive_rate" in labelled.by_group and "true_positive_rate" not in blind.by_group


def test_what_cannot_be_seen_is_never_held(rule):
    scores, y, groups = batch(40_000, 0.07, 1)
    asked = [Parity("demographic_parity", ratio=0.5), MinimumRate("true_positive_rate", 0.1)]
    assert monitor(rule, scores, y, sensitive_features=groups, constraints=asked).status == "held"
    blind = monitor(rule, scores, sensitive_features=groups, constraints=asked)
    assert (blind.status, blind.bounds["status"].tolist()) == ("undecided", ["held", "undecided"])
    men = groups == "m"
    assert monitor(rule, scores[men], sensitive_features=groups[men]).status == "undecided"


def test_a_tree_is_monitored_on_x():
    tree = fitted(OptimalTreeClassifier(constraints="true_positive_rate_parity", tol=0.2)).tree_
    scores, y, groups = batch(5000, 0.3, 1)
    report = monitor(tree, scores.to_frame("score"), y, sensitive_features=groups)
    decisions = tree.predict(scores.to_frame("score"))
    frame = MetricFrame(
        metrics=true_positive_rate, y_true=y, y_pred=decisions, sensitive_features=groups
    )
    np.testing.assert_allclose(report.by_group["true_positive_rate"], frame.by_group)
    assert report.status == "broken"


def test_monitoring_errors(rule):
    with pytest.raises(ValueError, match="'x', not seen in fit"):
        monitor(rule, [0.5], sensitive_features=["x"])
    with pytest.raises(ValueError, match="tol applies to a constraint's name"):
        monitor(rule, [0.5], sensitive_features=["f"], tol=0.1)
    with pytest.raises(ValueError, match="batch is empty"):
        monitor(rule, [], sensitive_features=[])
    with pytest.raises(ValueError, match="without a bound"):
        monitor(
            fitted(RejectOptionClassifier("precomputed", theta=0.6)).rule_,
            [0.5],
            sensitive_features=["f"],
        )


def test_a_plain_model_its_decisions_and_one_of_ours_are_judged_alike(rule):
    scores, y, groups = batch(5000, 0.3, 1)
    X, words = scores.to_frame("score"), np.array(["refused", "approved"])[y]
    model = DecisionTreeClassifier(max_depth=1).fit(X, words)
    asked = {"sensitive_features": groups, "constraints": Parity("demographic_parity", ratio=0.8)}
    rates = pd.Series(model.predict(X) == "approved").groupby(groups).mean()
    for given in ((model, X, words), (model.predict(X),)):
        report = monitor(*given, **asked, pos_label="approved")
        assert report.bounds["estimate"].item() == pytest.approx(rates.min() / rates.max())
        assert report.status == "broken"
    ours = fitted(RandomizedThresholdClassifier("precomputed", tol=0.05))
    assert str(monitor(ours, scores, **asked)) == str(monitor(rule, scores, **asked))


def test_a_group_without_positives_leaves_equalized_odds_undecided():
    group = np.arange(30_000) % 3
    y = (np.arange(30_000) % 2 == 0) & (group < 2)
    report = monitor(y, y=y, sensitive_features=group, constraints="equalized_odds", tol=0.1)
    assert report.status == "undecided"


def test_decisions_in_other_words_or_the_other_way_round_are_named_as_the_cause():
    scores, y, groups = batch(5000, 0.1, 1)
    given = {"y": y, "sensitive_features": groups, "constraints": "demographic_parity"}
    with pytest.raises(ValueError, match=r"The decisions are 'N', 'Y', but y holds 0, 1"):
        monitor(np.where(scores > 0.5, "Y", "N"), **given)
    tutored = (scores < 0.5) * 1
    report = monitor(tutored, **given)
    assert report.bounds.equals(monitor(tutored, **given | {"y": None}).bounds)
    assert "clearly worse than chance" in report.summary()
    given["constraints"] = "equalized_odds"
    with pytest.raises(ValueError, match=r"worse than chance.*pass pos_label=1"):
        monitor(tutored, **given)
    assert monitor(tutored, pos_label=1, **given).bounds["estimate"].notna().all()
