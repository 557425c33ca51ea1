"""Verdicts keep their stated error rate. Every outcome is enumerated; nothing is simulated."""

from itertools import product

import numpy as np
import pytest
from scipy.stats import binom

from fair_odt_adapters.fairlearn import RandomizedThresholdClassifier
from fair_odt_plugins import MaximumRate, MinimumRate, Parity, load_rule, save_rule
from fair_odt_plugins.problem import Blocks, Confusion


def ends(constraint, cells):
    """The interval for every outcome. `cells` has the negatives and positives of each group."""
    sizes = np.ravel(cells)
    found = np.empty((*(sizes + 1), 2))
    for hits in product(*(range(n + 1) for n in sizes)):
        counts = np.stack([sizes - hits, hits], axis=1).reshape(-1, 2, 2).astype(float)
        found[hits] = constraint.interval(
            Blocks.numbered(len(cells)), Confusion.of_counts(counts), 0.025
        )
    return found.squeeze()


def worst_misses(found, truths, figure):
    """The largest chance that the interval lies above the truth, and below it."""
    worst = np.zeros(2)
    for rates in truths:
        chance = np.ones(())
        for outcomes, rate in zip(found.shape, rates, strict=False):
            chance = np.multiply.outer(chance, binom.pmf(np.arange(outcomes), outcomes - 1, rate))
        truth = figure(*rates)
        misses = found[..., 0] > truth + 1e-12, found[..., 1] < truth - 1e-12
        worst = np.maximum(worst, [chance[miss].sum() for miss in misses])
    return worst


RATES = [0.001, 0.01, 0.03, *np.linspace(0.06, 0.94, 23), 0.97, 0.99, 0.999]


@pytest.mark.parametrize("rows", [1, 2, 6, 17, 50, 300])
def test_a_floor(rows):
    found = ends(MinimumRate("true_positive_rate", 0.5), [[0, rows]])
    # The chance of a miss peaks just outside each end.
    truths = np.clip(np.concatenate([found[:, 0] - 1e-9, found[:, 1] + 1e-9]), 0, 1)
    worst = worst_misses(found, truths[:, None], lambda rate: rate)
    assert (worst > 0.024).all() and (worst <= 0.025 + 1e-6).all()


@pytest.mark.parametrize("rows", [(1, 1), (2, 9), (6, 6), (16, 16), (2, 120), (7, 40)])
@pytest.mark.parametrize(
    ("bound", "figure"),
    [({"tol": 0.1}, lambda a, b: abs(a - b)), ({"ratio": 0.8}, lambda a, b: min(a / b, b / a))],
    ids=["gap", "ratio"],
)
def test_two_groups(rows, bound, figure):
    found = ends(Parity("true_positive_rate_parity", **bound), [[0, n] for n in rows])
    assert worst_misses(found, product(RATES, RATES), figure).max() <= 0.025


def test_a_rate_of_two_parts():
    found = ends(Parity("average_odds", 0.1), [[2, 6], [4, 3]])
    truths = product([0.01, 0.2, 0.5, 0.9], repeat=4)
    assert worst_misses(found, truths, lambda a, b, c, d: abs(a + b - c - d) / 2).max() <= 0.025


def test_a_maximum_rate_is_a_floor_on_the_opposite_one(tmp_path):
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=2000)
    scores = rng.beta(2 + 2 * group, 2)
    y = rng.random(2000) < scores
    values = []
    for asked in (MinimumRate("true_negative_rate", 0.9), MaximumRate("false_positive_rate", 0.1)):
        model = RandomizedThresholdClassifier("precomputed", constraints=asked)
        values.append(model.fit(scores, y, sensitive_features=group).rule_.objective_value)
    accepted = model.predict_proba(scores, sensitive_features=group)[:, 1]
    assert max(accepted[~y & (group == each)].mean() for each in (0, 1)) == pytest.approx(0.1)
    assert values[0] == pytest.approx(values[1])
    save_rule(model.rule_, tmp_path / "rule.json")
    assert load_rule(tmp_path / "rule.json").problem.constraints == (asked,)
