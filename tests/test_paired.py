"""The tests behind a review's two claims, against enumeration and simulation."""

import numpy as np
import pandas as pd
import pytest

from fair_odt_plugins import Capacity, MinimumRate, Parity
from fair_odt_plugins.evidence import Inequalities, judge
from fair_odt_plugins.problem import Confusion, Disparity, Paired, pose

DP = "demographic_parity"


@pytest.mark.parametrize(
    "constraint",
    [
        Parity(DP, 0.15),
        Parity("equalized_odds", ratio=0.65),
        Parity("predictive_parity", 0.15, reference=0),
        MinimumRate("true_positive_rate", 0.39),
        Capacity(0.55, 0.45),
    ],
)
def test_the_two_directions_together_are_the_constraints_own_verdict(constraint):
    rng, verdicts = np.random.default_rng(0), []
    group, y = np.arange(1500) % 3, rng.random(1500) < 0.5
    problem, rows = pose(y, sensitive_features=group, constraints=[constraint])
    today = Confusion.of(rows, 0.3 + 0.2 * group)
    parts = Inequalities.split([constraint], problem.blocks, today)
    for _ in range(12):
        confusion = Confusion.of(rows, 1.0 * (rng.random(1500) < rng.normal(0.5, 0.04, 3)[group]))
        (finding,) = judge([constraint], problem.blocks, confusion)
        verdicts.append(finding.status == "held")
        assert all(part.are_shown(confusion, 0.025) for part in parts) == verdicts[-1]
    assert len(set(verdicts)) == 2


@pytest.mark.parametrize("kind", ["plain", "weights", "people"])
@pytest.mark.parametrize("parity", [Parity(DP, 0.1), Parity(DP, ratio=0.8, reference=0)])
def test_a_paired_gain_covers_the_truth_and_is_narrower_than_two_intervals(parity, kind):
    rng, misses = np.random.default_rng(0), 0
    before, after = np.array([0.6, 0.3, 0.5]), np.array([0.55, 0.35, 0.5])
    truth = 0.1 if parity.tol else 0.35 / 0.55 - 0.5
    copies = np.arange(900).repeat(3 if kind == "people" else 1)
    group = copies % 3
    given = {"weights": {"sample_weight": rng.lognormal(0, 0.7, 900)}, "people": {"groups": copies}}
    problem, rows = pose(
        copies % 2, sensitive_features=group, constraints=[parity], **given.get(kind, {})
    )
    disparity = Disparity.behind([parity], problem.blocks)
    for _ in range(60):
        luck = rng.random(900)[copies]
        paired = Paired.of(rows, 1.0 * (luck < before[group]), 1.0 * (luck < after[group]))
        value, low, high = disparity.gain(paired, 0.05)
        misses += not low <= truth <= high
    assert misses <= 9
    weighted = pd.DataFrame({"w": 1 if rows.weight is None else rows.weight, "group": group})
    figures = []
    for chance in (before, after):
        sums = weighted.assign(a=weighted["w"] * (luck < chance[group])).groupby("group").sum()
        rates = sums["a"] / sums["w"]
        figures.append(np.ptp(rates) if parity.tol else -rates[1:].min() / rates[0])
    assert value == pytest.approx(figures[0] - figures[1])
    (own,) = judge([parity], problem.blocks, paired.after, 0.9)
    assert high - low < own.high - own.low
