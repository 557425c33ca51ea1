"""confidence=, on a population whose rates are known exactly."""

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from fair_odt_adapters.fairlearn import RandomizedThresholdClassifier
from fair_odt_plugins import InfeasibleConstraintError, MinimumRate, Parity, SmallGroupWarning
from fair_odt_plugins.metrics import parity_gap

pytestmark = pytest.mark.filterwarnings("ignore::fair_odt_plugins.SmallGroupWarning")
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
    for _ in range(30):
        data = sample(rng, sizes)
        for confidence in broken:
            rule = fit(data, constraints=constraint, confidence=confidence)
            broken[confidence] += np.ptp(population_rates(rule)[rates], axis=1).max() > 0.1
    assert broken[0.95] <= 1 and broken[None] >= 6


def test_the_margin_is_that_of_the_inequality():
    data = sample(np.random.default_rng(0), [4000, 9000])
    margins = np.sqrt(np.log(2 * 2 / 0.05) / (2 * np.array([4000, 9000])))
    plain = fit(data, confidence=None, tol=0.1 - margins.sum())
    assert fit(data).gap == pytest.approx(0.1 - margins.sum())
    assert fit(data).objective_value == pytest.approx(plain.objective_value)


def test_ratios_and_floors_hold_in_the_population():
    asked = [Parity("demographic_parity", ratio=0.8), MinimumRate("true_positive_rate", 0.8)]
    rng = np.random.default_rng(0)
    for _ in range(20):
        selection, tpr, _ = population_rates(
            fit(sample(rng, [3000] * 3), constraints=asked, flip=True)
        )
        assert selection.min() >= 0.8 * selection.max() and 0.8 <= tpr.min() < 0.9


def test_a_small_group_is_named_with_the_rows_that_it_needs():
    rng = np.random.default_rng(0)
    with pytest.warns(SmallGroupWarning, match=r"1 has 50 rows and needs at least about 880\. "):
        timid = fit(sample(rng, [5000, 50]))
    with np.testing.assert_no_warnings():
        rule = fit(sample(rng, [5000, 880]))
    assert timid.steps[1].reliance < 0.5 < rule.steps[1].reliance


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
                MinimumRate(rate, 0.65) for rate in ("true_positive_rate", "true_negative_rate")
            ],
        )
    model = RandomizedThresholdClassifier(LogisticRegression(), tol=0.1, confidence=0.95)
    with pytest.raises(ValueError, match="cannot be used with weights"):
        model.fit(scores[:, None], y, sensitive_features=groups, sample_weight=1 + y)
