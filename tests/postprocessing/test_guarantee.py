"""confidence=, on a population whose rates are known exactly."""

from itertools import permutations, product

import numpy as np
import pytest
from scipy.stats import binom, norm
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from fair_odt_adapters.fairlearn import RandomizedThresholdClassifier
from fair_odt_plugins import (
    InfeasibleConstraintError,
    MinimumRate,
    Parity,
    SmallGroupWarning,
    rows_needed,
)
from fair_odt_plugins.evidence._exact_test import passes
from fair_odt_plugins.metrics import parity_gap
from fair_odt_plugins.postprocessing.randomized_thresholds import _error_bounds, _order_statistics
from fair_odt_plugins.problem import Blocks

pytestmark = pytest.mark.filterwarnings("ignore::fair_odt_plugins.SmallGroupWarning")
DP = "demographic_parity"
BASE_RATE, SEPARATION = np.array([0.25, 0.5, 0.35, 0.6, 0.4]), np.array([1, 2, 1.5, 1.2, 1.8])


def sample(rng, sizes):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    y = (rng.random(len(groups)) < BASE_RATE[groups]) * 1
    return rng.normal(y * SEPARATION[groups]), y, groups


def population_rates(rule):
    """Each group's selection, true positive and false positive rate."""
    rates = []
    for group, steps in enumerate(rule.steps):
        edges = np.array([-np.inf, *steps.thresholds, np.inf])
        fpr, tpr = (
            np.diff(norm.cdf(edges, m)) @ steps.probabilities for m in (0, SEPARATION[group])
        )
        rates.append([BASE_RATE[group] * tpr + (1 - BASE_RATE[group]) * fpr, tpr, fpr])
    return np.array(rates).T


def fit(data, **params):
    model = RandomizedThresholdClassifier(
        "precomputed", **{"tol": 0.1, "confidence": 0.95} | params
    )
    return model.fit(data[0], data[1], sensitive_features=data[2]).rule_


@pytest.mark.parametrize("sizes", [[200, 200], [3000, 3000], [2000] * 5])
@pytest.mark.parametrize(
    ("constraint", "rates"), [("demographic_parity", [0]), ("equalized_odds", [1, 2])]
)
def test_the_population_gap_holds_where_the_plain_fit_breaks_it(sizes, constraint, rates):
    rng, broken = np.random.default_rng(0), {None: 0, 0.95: 0}
    for _ in range(20):
        data = sample(rng, sizes)
        for confidence in broken:
            rule = fit(data, constraints=constraint, confidence=confidence)
            broken[confidence] += np.ptp(population_rates(rule)[rates], axis=1).max() > 0.1
    assert broken[0.95] <= 3 and broken[None] >= 4


@pytest.mark.parametrize("sizes", [[60, 60], [300] * 4])
def test_the_risk_of_a_design_is_that_of_real_order_statistics(sizes):
    rng, blocks = np.random.default_rng(0), Blocks.numbered(len(sizes))
    rows, steps = np.array(sizes), np.linspace(0, 0.05, len(sizes))
    design = _order_statistics.RankDesign(steps, 0.9 - 4 * steps, (0.4 * rows).round(), rows)
    ranked = [
        -np.sort(-rng.random((20_000, n)))[:, int(k) - 1]
        for n, k in zip(rows, design.rank, strict=True)
    ]
    p = design.base + design.reliance * (1 - np.column_stack(ranked))
    for constraint, broken in (
        (Parity(DP, 0.1), np.ptp(p, axis=1) > 0.1),
        (Parity("false_negative_rate_parity", ratio=0.85), (1 - p).min(1) < 0.85 * (1 - p).max(1)),
        (Parity(DP, ratio=0.8, reference=1), p.min(axis=1) < 0.8 * p[:, 1]),
        (MinimumRate("selection_rate", 0.3), p.min(axis=1) < 0.3),
    ):
        (band,) = constraint.bands(blocks, np.ones((len(sizes), 2)))
        assert -0.008 < _order_statistics.risk_of_breach(band, design) - broken.mean() < 0.025


@pytest.mark.parametrize("rows", [(1, 3), (12, 12), (30, 200), (400, 150)])
def test_the_bound_on_two_errors_holds_at_every_pair_of_rates(rows):
    weight = np.array([[1, n] for n in rows], dtype=float)
    (band,) = Parity("true_positive_rate_parity", 0.1).bands(Blocks.numbered(2), weight)
    margin = _error_bounds.ErrorBounds(band, np.array([1, 0.7]), uniform=False).margin(0.05)
    worst = 0
    for rates in product(np.linspace(0.02, 0.98, 25), repeat=2):
        (one, p), (other, q) = (
            (np.arange(n + 1) / n - r, binom.pmf(np.arange(n + 1), n, r))
            for n, r in zip(rows, rates, strict=True)
        )
        worst = max(worst, p @ (np.abs(one[:, None] - 0.7 * other) > margin) @ q)
    assert (0.025 if min(rows) > 100 else -1) < worst <= 0.05


@pytest.mark.parametrize("rows", [(20, 16), (40, 25)])
@pytest.mark.parametrize("bound", [{"tol": 0.3}, {"ratio": 0.5}])
def test_the_exact_test_passes_a_broken_bound_at_most_as_often_as_it_says(rows, bound):
    weight = np.array([[0, n] for n in rows], dtype=float)
    (band,) = Parity(DP, **bound).bands(Blocks.numbered(2), weight)
    passed = np.zeros(np.add(rows, 1))
    for hits in np.ndindex(passed.shape):
        accepted = np.outer(hits, [0, 1])
        counts = np.stack([weight - accepted, accepted], axis=-1)
        passed[hits] = passes(band, counts, 0.05)
    worst = 0
    for high in np.linspace(band.slack, 1, 200):
        for rates in permutations([high, band.slope * high - band.slack]):
            p, q = (binom.pmf(np.arange(n + 1), n, r) for n, r in zip(rows, rates, strict=True))
            worst = max(worst, p @ passed @ q)
    assert 0.015 < worst <= 0.05


@pytest.mark.parametrize("constraint", [DP, "equalized_odds"])
def test_tied_scores(constraint):
    rng, broken = np.random.default_rng(0), 0
    chance = norm.sf(0.8, np.outer(SEPARATION[:2], [0, 1]))
    for _ in range(40):
        scores, y, groups = sample(rng, [500, 500])
        rule = fit(((scores > 0.8) * 1.0, y, groups), constraints=constraint)
        low, high = (rule.predict_proba([s, s], sensitive_features=[0, 1])[:, 1:] for s in (0, 1))
        rates = low + (high - low) * chance
        rates = rates if constraint != DP else (rates * np.c_[1 - BASE_RATE, BASE_RATE][:2]).sum(1)
        broken += np.ptp(rates, axis=0).max() > 0.1
    assert broken <= 4


def test_ratios_and_floors_hold_in_the_population():
    asked = [Parity("demographic_parity", ratio=0.8), MinimumRate("true_positive_rate", 0.8)]
    rng = np.random.default_rng(0)
    for _ in range(20):
        selection, tpr, _ = population_rates(fit(sample(rng, [3000] * 3), constraints=asked))
        assert selection.min() >= 0.8 * selection.max() and 0.8 <= tpr.min() < 0.95


def test_a_small_group_is_named_with_the_rows_that_it_needs():
    rng = np.random.default_rng(0)
    needed = rows_needed(tol=0.1, rate=0.25, randomized=True)
    with pytest.warns(
        SmallGroupWarning, match=rf"1 has 20 rows and needs about {needed // 100}\d0\. "
    ):
        timid = fit(sample(rng, [5000, 20]))
    with np.testing.assert_no_warnings():
        rule = fit(sample(rng, [5000, needed]))
    assert timid.steps[1].reliance < 0.7 and timid.steps[0].reliance == rule.steps[1].reliance == 1


def test_a_model_that_is_not_prefit_never_sees_the_rules_rows():
    rng = np.random.default_rng(0)
    scores, y, groups = sample(rng, [6000, 6000])
    memoriser = KNeighborsClassifier(1)
    model = RandomizedThresholdClassifier(
        memoriser, constraints="equalized_odds", tol=0.15, confidence=0.95
    )
    model.fit(np.column_stack([scores, groups]), y, sensitive_features=groups)
    assert model.estimator_.n_samples_fit_ == model.rule_.problem.weight.sum() == 6000
    assert model.rule_.objective_value < 0.8
    scores, y, groups = sample(rng, [20_000, 20_000])
    p = model.predict_proba(np.column_stack([scores, groups]), sensitive_features=groups)
    assert parity_gap(y, p, sensitive_features=groups, constraint="equalized_odds") < 0.15


def test_what_the_proof_does_not_cover_is_refused():
    scores, y, groups = data = sample(np.random.default_rng(0), [300, 300])
    with pytest.raises(ValueError, match="set tol above 0"):
        fit(data, tol=0)
    with pytest.raises(ValueError, match="confidence must be"):
        fit(data, confidence=95)
    with pytest.raises(ValueError, match="say nothing about"):
        fit((scores, y * groups, groups), constraints="equalized_odds")
    with pytest.raises(InfeasibleConstraintError, match="margin for sampling error"):
        fit(
            data,
            constraints=[
                MinimumRate(rate, 0.68) for rate in ("true_positive_rate", "true_negative_rate")
            ],
        )
    model = RandomizedThresholdClassifier(LogisticRegression(), tol=0.1, confidence=0.95)
    with pytest.raises(ValueError, match="cannot be used with weights"):
        model.fit(scores[:, None], y, sensitive_features=groups, sample_weight=1 + y)
