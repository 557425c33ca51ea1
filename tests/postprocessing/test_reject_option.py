from itertools import product

import numpy as np
import pytest
from sklearn.svm import LinearSVC

import oracles
from fair_odt_adapters.fairlearn import RejectOptionClassifier
from fair_odt_plugins import Capacity, InfeasibleConstraintError, Parity
from fair_odt_plugins.metrics import parity_gap
from fair_odt_plugins.postprocessing.reject_option import _margins

pytestmark = pytest.mark.filterwarnings("ignore::fair_odt_plugins.UndefinedRateWarning")


def decide(scores, y, groups, **params):
    model = RejectOptionClassifier("precomputed", **params)
    return model.fit(scores, y, sensitive_features=groups).predict(
        scores, sensitive_features=groups
    )


def test_the_published_ten_rows():
    scores = [0.99, 0.90, 0.92, 0.72, 0.44, 0.09, 0.66, 0.66, 0.32, 0.92]
    y = [1, 1, 1, 1, 0, 0, 0, 1, 0, 1]
    groups = ["citizen" if letter == "c" else "noncitizen" for letter in "cccnnnccnc"]
    assert decide(scores, y, groups, theta=0.7).tolist() == [1, 1, 1, 1, 1, 0, 0, 0, 1, 1]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("percent", range(51, 100))
def test_both_ends_are_inside_the_region(percent, dtype):
    low, high = (100 - percent) / 100, percent / 100
    scores = np.array([low, low - 1e-6, high, high + 1e-6], dtype=dtype)
    assert decide(scores, [0, 0, 1, 1], list("aabb"), theta=high).tolist() == [1, 0, 0, 1]


def test_named_groups_override_base_rates():
    scores, y, groups = [0.4, 0.6] * 3, [0, 0, 1, 1, 0, 1], list("aabbcc")
    named = decide(scores, y, groups, theta=0.7, raised_groups="b", lowered_groups=["a"])
    assert named.tolist() == [0, 0, 1, 1, 0, 1]
    assert decide(scores, y, groups, theta=0.7, raised_groups="b").tolist() == [0, 0, 1, 1, 0, 0]
    with pytest.raises(ValueError, match="'z', not seen"):
        decide(scores, y, groups, raised_groups="z")


def reachable(scores, groups, raised, auto):
    """Every decision vector of the method, from a grid finer than the scores' tenths."""
    twentieths, n_groups = np.round(scores * 20), groups.max() + 1
    is_raised = np.isin(groups, raised)
    if n_groups == 2 and not auto:
        inside = [np.abs(twentieths - 10) <= margin for margin in range(-1, 12)]
        return [np.where(region, is_raised, twentieths > 10) for region in inside]
    found = []
    for cuts in product(range(-1, 22, 2), repeat=n_groups):
        low = max(cuts[g] for g in range(n_groups) if g in raised)
        high = min(cuts[g] for g in range(n_groups) if g not in raised)
        if low <= high if auto else low <= 11 <= high:
            found.append(twentieths > np.array(cuts)[groups])
    return found


@pytest.mark.parametrize("seed", range(240))
def test_equals_brute_force(seed):
    rng = np.random.default_rng(seed)
    n_groups, auto = 2 + seed % 2, seed % 4 > 1
    scores, y, groups, w = oracles.random_case(rng, n_groups, rng.integers(12, 60))
    constraints = oracles.random_constraints(rng)
    objective = oracles.OBJECTIVES[rng.integers(6)]
    raised = list(range(rng.integers(1, n_groups)))
    model = RejectOptionClassifier(
        "precomputed",
        constraints=constraints,
        objective=objective,
        threshold="auto" if auto else 0.5,
        raised_groups=raised,
    )
    decisions = np.array(reachable(scores, groups, raised, auto), dtype=float)
    best = oracles.best_of(decisions, constraints, objective, y, groups, w)
    if best is None:
        with pytest.raises(InfeasibleConstraintError) as caught:
            model.fit(scores, y, sensitive_features=groups, sample_weight=w)
        if len(constraints) == 1 and constraints[0].ratio is None:
            least = oracles.excess(constraints, decisions, y, groups, w).min() + constraints[0].tol
            assert caught.value.closest_gap == pytest.approx(least, abs=1e-6)
        return
    model.fit(scores, y, sensitive_features=groups, sample_weight=w)
    p = model.predict(scores, sensitive_features=groups)
    assert oracles.excess(constraints, p, y, groups, w) <= 1e-10
    assert oracles.objective_value(objective, p, y, w) == pytest.approx(best, abs=1e-9)
    table = model.rule_.to_frame()
    side = np.where(table["action"] == "raise", -1, 1)
    assert (side * (table["threshold"] - table["centre"]) >= -1e-15).all()


def test_a_fair_model_is_left_alone():
    scores, y, groups = [0.1, 0.5, 0.9] * 2, [0, 0, 1, 0, 1, 1], list("aaabbb")
    assert decide(scores, y, groups).tolist() == [0, 0, 1, 0, 0, 1]


def test_an_unreachable_bound_is_an_error_with_the_closest_gap():
    scores, y, groups = [0.9, 0.9, 0.9, 0.1], [0, 0, 1, 1], list("aabb")
    with pytest.raises(InfeasibleConstraintError, match=r"closest reachable gap is 0\.5"):
        decide(scores, y, groups)


@pytest.mark.parametrize("threshold", [0.5, "auto"])
def test_five_races_on_adult(adult, threshold):
    race = adult.X["race"]
    decisions = decide(adult.scores, adult.y, race, threshold=threshold)
    assert parity_gap(adult.y, decisions, sensitive_features=race) <= 0.02
    assert (decisions == adult.y).mean() > 0.84


def test_a_decision_function_is_centred_on_zero():
    rng = np.random.default_rng(0)
    X, groups = rng.normal(size=(300, 2)), rng.integers(2, size=300)
    y = (X[:, 0] + rng.normal(size=300) > 0) * 1
    svm = LinearSVC().fit(X, y)
    model = RejectOptionClassifier(svm, prefit=True, theta=0.5).fit(X, y, sensitive_features=groups)
    assert (model.predict(X, sensitive_features=groups) == svm.predict(X)).all()


def test_scores_on_another_scale_need_their_own_centre():
    scores, y, groups = [9, 6, 4, 1], [1, 1, 0, 0], list("aabb")
    with pytest.raises(ValueError, match="run from 1 to 9"):
        decide(scores, y, groups)
    assert decide(scores, y, groups, threshold=5).tolist() == [1, 0, 1, 0]


def test_each_stratum_meets_the_bound(adult):
    sex, senior = adult.X["sex"].to_numpy(), adult.X["age"].to_numpy() > 40
    given = {"sensitive_features": sex, "control_features": senior}
    model = RejectOptionClassifier("precomputed").fit(adult.scores, adult.y, **given)
    p, w = model.predict(adult.scores, **given), np.ones(len(sex))
    parity = [Parity("demographic_parity", 0.02)]
    assert oracles.excess(parity, p, adult.y.to_numpy(), sex, w, senior) <= 0
    assert p[senior].mean() > p[~senior].mean() + 0.05


def marked_down():
    """Group 1 has the higher base rate, and a model that takes 0.3 off its scores."""
    rng = np.random.default_rng(0)
    groups = rng.integers(2, size=2000)
    merit = rng.random(2000) * 0.6 + 0.3 + 0.05 * groups
    return merit - 0.3 * groups, (merit + rng.normal(0, 0.1, 2000) > 0.6) * 1, groups


@pytest.mark.parametrize("threshold", [0.5, "auto"])
@pytest.mark.parametrize("name", ["demographic_parity", "false_negative_rate_parity"])
def test_the_direction_follows_the_decisions(name, threshold):
    scores, y, groups = marked_down()
    model = RejectOptionClassifier("precomputed", constraints=name, threshold=threshold)
    model.fit(scores, y, sensitive_features=groups)
    assert model.rule_.actions == ("lower", "raise")
    assert model.score(scores, y, sensitive_features=groups) > 0.8


def test_theta_follows_the_base_rates():
    scores, y, groups = marked_down()
    model = RejectOptionClassifier("precomputed", theta=0.6)
    assert model.fit(scores, y, sensitive_features=groups).rule_.actions == ("raise", "lower")


def test_the_direction_is_that_at_the_approval_rate():
    """The group with the wider scores is ahead at the top, and behind at the bottom."""
    rng = np.random.default_rng(0)
    groups = rng.integers(2, size=2000)
    scores = 0.5 + (rng.random(2000) - 0.5) * np.where(groups, 1, 0.5)
    y = (rng.random(2000) < scores) * 1
    for rate, actions in ((0.2, ("raise", "lower")), (0.8, ("lower", "raise"))):
        asked = ["demographic_parity", Capacity(rate + 0.01, rate - 0.01)]
        model = RejectOptionClassifier("precomputed", constraints=asked, threshold="auto")
        assert model.fit(scores, y, sensitive_features=groups).rule_.actions == actions


@pytest.mark.parametrize("seed", range(20))
def test_with_a_capacity_and_no_named_groups_it_equals_brute_force(seed):
    rng = np.random.default_rng(seed)
    scores, y, groups, w = oracles.random_case(rng, 3, 90)
    scores = scores + rng.integers(2, size=90) / 20
    least = rng.uniform(0.1, 0.8)
    constraints = [*oracles.random_constraints(rng), Capacity(least + 0.05, least)]
    objective = oracles.OBJECTIVES[rng.integers(6)]
    choices = [oracles.threshold_choices(scores, groups == g) for g in range(3)]
    decisions = np.array([sum(each) for each in product(*choices)], dtype=float)
    best = oracles.best_of(decisions, constraints, objective, y, groups, w)
    model = RejectOptionClassifier(
        "precomputed", constraints=constraints, objective=objective, threshold="auto"
    )
    if best is None:
        with pytest.raises(InfeasibleConstraintError):
            model.fit(scores, y, sensitive_features=groups, sample_weight=w)
        return
    model.fit(scores, y, sensitive_features=groups, sample_weight=w)
    p = model.predict(scores, sensitive_features=groups)
    assert oracles.excess(constraints, p, y, groups, w) <= 1e-10
    assert oracles.objective_value(objective, p, y, w) == pytest.approx(best, abs=1e-9)
    table = model.rule_.to_frame()
    moved = p - (scores > table["centre"].to_numpy()[groups])
    direction = table["action"].map({"raise": 1, "keep": 0, "lower": -1}).to_numpy()[groups]
    assert ((moved == 0) | (moved == direction)).all()


def test_five_races_at_an_approval_rate_are_proved(adult):
    asked = [Parity("demographic_parity", ratio=0.8), Capacity(0.302, 0.298)]
    model = RejectOptionClassifier("precomputed", constraints=asked, threshold="auto")
    model.fit(adult.scores, adult.y, sensitive_features=adult.X["race"])
    assert not model.rule_.reached_time_limit


@pytest.mark.parametrize("threshold", [0.5, "auto"])
@pytest.mark.parametrize("seed", range(3))
def test_a_search_that_may_stop_short_is_within_what_it_prints(seed, threshold, monkeypatch):
    rng = np.random.default_rng(seed)
    groups = rng.integers(2, size=(400, 2))
    scores = 1 / (1 + np.exp(-rng.normal(groups @ [0.7, 0.4] - 0.5)))
    y = rng.random(400) < scores
    bounds = [Parity("demographic_parity", 0.03, by=column) for column in (0, 1)]

    def fit():
        model = RejectOptionClassifier("precomputed", constraints=bounds, threshold=threshold)
        return model.fit(scores, y, sensitive_features=groups).rule_

    exact = fit()
    monkeypatch.setattr(_margins, "_CLOSE_ENOUGH", 0.003)
    near = fit()
    assert "No other could add more than 0.003" in str(near) and "No other" not in str(exact)
    rates = exact.to_frame()["selection_rate"]
    assert f"shares accepted run from {rates.min():.4f} for " in str(exact)
    assert exact.fairness.value - 0.003 <= near.fairness.value <= exact.fairness.value + 1e-12
