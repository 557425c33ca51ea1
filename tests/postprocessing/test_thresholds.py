import subprocess
import sys
from itertools import combinations, product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from fairlearn.postprocessing import ThresholdOptimizer
from scipy import sparse
from scipy.optimize import nnls
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline

import oracles
from fair_odt_adapters.fairlearn import RandomizedThresholdClassifier
from fair_odt_plugins import InfeasibleConstraintError, MinimumRate
from fair_odt_plugins.metrics import parity_gap

pytestmark = pytest.mark.filterwarnings("ignore::fair_odt_plugins.UndefinedRateWarning")
SCORES = np.array([0.2, 0.2, 0.8, 0.2, 0.8, 0.8])
Y, GROUPS = np.array([0, 0, 1, 0, 1, 1]), np.array(list("aaabbb"))


def fitted(scores=SCORES, y=Y, groups=GROUPS, **params):
    model = RandomizedThresholdClassifier("precomputed", **params)
    return model.fit(scores, y, sensitive_features=groups)


@pytest.mark.parametrize("seed", range(300))
def test_equals_a_program_over_all_thresholds(seed):
    rng = np.random.default_rng(seed)
    scores, y, groups, w = oracles.random_case(rng, rng.integers(2, 5), rng.integers(12, 80))
    strata = rng.integers(2, size=len(y)) if seed % 4 == 0 else None
    constraints, flip = oracles.random_constraints(rng), seed % 3 == 0
    objective = oracles.OBJECTIVES[rng.integers(6)]
    given = {"sensitive_features": groups, "control_features": strata}
    model = RandomizedThresholdClassifier(
        "precomputed", constraints=constraints, objective=objective, flip=flip
    )
    best = oracles.best_mixture(scores, constraints, objective, y, groups, w, strata, flip)
    if best is None:
        with pytest.raises(InfeasibleConstraintError, match="closest reachable"):
            model.fit(scores, y, sample_weight=w, **given)
        return
    p = model.fit(scores, y, sample_weight=w, **given).predict_proba(scores, **given)[:, 1]
    assert oracles.excess(constraints, p, y, groups, w, strata) <= 1e-10
    assert oracles.objective_value(objective, p, y, w) == pytest.approx(best, abs=1e-9)
    assert model.rule_.objective_value == pytest.approx(best, abs=1e-9)


@pytest.mark.parametrize("seed", range(150))
def test_no_more_is_left_to_chance_than_the_optimum_needs(seed):
    rng = np.random.default_rng(seed)
    scores, y, groups, _ = oracles.random_case(rng, 2, 2 * rng.integers(5, 20))
    constraints, w = oracles.random_constraints(rng)[:1], np.ones(len(y))
    model = fitted(scores, y, groups, constraints=constraints)
    p = model.predict_proba(scores, sensitive_features=groups)[:, 1]
    drawn = (p > 0) & (p < 1)

    choices = [oracles.threshold_choices(scores, groups == g) for g in (0, 1)]
    plain = [one | other for one, other in product(*choices)]
    best_plain = oracles.best_of(plain, constraints, "accuracy_score", y, groups, w)
    assert drawn.any() == (best_plain < model.rule_.objective_value - 1e-9)
    for group, accepted in enumerate(choices):
        members = groups == group
        assert model.rule_.by_chance[group] == pytest.approx(drawn[members].mean())
        points = np.array([[a @ y, a.sum(), 1] for a in accepted], dtype=float)
        target = [p @ (y * members), p @ members, 1]
        for first, last in combinations(range(len(points)), 2):
            if points[first, 1] - points[last, 1] < drawn[members].sum():
                assert nnls(points[first : last + 1].T, target)[1] > 1e-9


@pytest.mark.parametrize("data", ["adult", "compas"])
@pytest.mark.parametrize(
    ("constraint", "tol", "objective", "flip"),
    [
        ("demographic_parity", None, "accuracy_score", False),
        ("demographic_parity", 0.05, "balanced_accuracy_score", True),
        ("true_positive_rate_parity", 0.02, "accuracy_score", False),
        ("false_positive_rate_parity", None, "true_positive_rate", False),
        ("equalized_odds", None, "accuracy_score", True),
    ],
)
def test_never_below_threshold_optimizer(request, data, constraint, tol, objective, flip):
    data = request.getfixturevalue(data)
    race, y, w = data.X["race"], data.y.to_numpy(), np.ones(len(data.y))
    params = {"constraints": constraint, "tol": tol, "objective": objective, "flip": flip}
    ours, peer = (
        kind(estimator=data.model, prefit=True, grid_size=1000, **params)
        for kind in (RandomizedThresholdClassifier, ThresholdOptimizer)
    )
    ours_p = ours.fit(data.X, y, sensitive_features=race).predict_proba(
        data.X, sensitive_features=race
    )
    peer_p = peer.fit(data.X, y, sensitive_features=race)._pmf_predict(
        data.X, sensitive_features=race
    )
    values = [oracles.objective_value(objective, p[:, 1], y, w) for p in (ours_p, peer_p)]
    assert values[0] >= values[1] - 1e-10
    assert (
        parity_gap(y, ours_p, sensitive_features=race, constraint=constraint) <= (tol or 0) + 1e-9
    )


def test_a_forest_is_corrected_on_rows_that_it_has_not_seen(adult, encoder):
    X, y, sex = adult.X, adult.y, adult.X["sex"]
    forest = make_pipeline(encoder, RandomForestClassifier(20, random_state=0))
    gaps = []
    for kind in (RandomizedThresholdClassifier, ThresholdOptimizer):
        model = kind(estimator=forest, constraints="equalized_odds")
        model.fit(X[:8000], y[:8000], sensitive_features=sex[:8000])
        p = model.predict(X[8000:], sensitive_features=sex[8000:], random_state=0)
        gaps.append(
            parity_gap(y[8000:], p, sensitive_features=sex[8000:], constraint="equalized_odds")
        )
    assert gaps[0] < 0.6 * gaps[1]


@pytest.mark.parametrize("draws", ["fresh", "ids"])
def test_rates_hold_one_row_a_call(draws):
    model, calls = fitted(), 3000
    rows = np.arange(calls) % 6
    decisions = np.concatenate(
        [
            model.predict(
                SCORES[[row]], sensitive_features=GROUPS[[row]], ids=[i] if draws == "ids" else None
            )
            for i, row in enumerate(rows)
        ]
    )
    assert parity_gap(Y[rows], decisions, sensitive_features=GROUPS[rows]) < 0.07


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, sparse.csr_array])
def test_seeded_one_row_calls_do_not_share_a_draw_though_scores_tie(container):
    X, y = np.arange(600.0).reshape(-1, 2), np.arange(300) % 2
    groups = np.arange(300) // 150
    floors = [MinimumRate("true_positive_rate", 0.5), MinimumRate("true_negative_rate", 0.5)]
    model = RandomizedThresholdClassifier(DummyClassifier(), constraints=floors)
    model.fit(container(X), y, sensitive_features=groups)
    batch = model.predict(container(X), sensitive_features=groups, random_state=3)
    single = [
        model.predict(container(X[[i]]), sensitive_features=groups[[i]], random_state=3)[0]
        for i in range(300)
    ]
    assert batch.tolist() == single
    assert 0.4 < batch.mean() < 0.6


def test_seeded_calls_repeat_and_identical_rows_differ():
    scores, groups = np.tile(SCORES, 1000), np.tile(GROUPS, 1000)
    first, again, other = (
        fitted().predict(scores, sensitive_features=groups, random_state=seed) for seed in (0, 0, 1)
    )
    assert (first == again).all()
    assert (first != other).any()
    assert parity_gap(np.tile(Y, 1000), first, sensitive_features=groups) < 0.04


def test_a_decision_depends_on_the_id_alone():
    scores, groups, ids = np.tile(SCORES, 50), np.tile(GROUPS, 50), np.arange(300) - 100
    model = fitted()
    expected = model.predict(scores, sensitive_features=groups, ids=ids)
    for same in (ids * 1.0, ids.astype(str), list(ids), pd.array(ids), pl.Series(ids)):
        assert (model.predict(scores, sensitive_features=groups, ids=same) == expected).all()
    backward = model.predict(scores[::-1], sensitive_features=groups[::-1], ids=ids[::-1])
    assert (backward[::-1] == expected).all()
    with pytest.raises(ValueError, match="ids is missing"):
        model.predict([0.2], sensitive_features=["a"], ids=[None])


def test_text_ids_decide_alike_in_another_process():
    program = (
        "from fair_odt_adapters.fairlearn import RandomizedThresholdClassifier as C;"
        f"s, y, g = {SCORES.tolist()}, {Y.tolist()}, {GROUPS.tolist()};"
        "m = C('precomputed').fit(s, y, sensitive_features=g);"
        "print(m.predict(s * 50, sensitive_features=g * 50, ids=[f'k{i}' for i in range(300)]))"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    ids = [f"k{i}" for i in range(300)]
    here = fitted().predict(np.tile(SCORES, 50), sensitive_features=np.tile(GROUPS, 50), ids=ids)
    assert printed.strip() == str(here)


def test_adjacent_floats_are_told_apart():
    scores = [0.5, np.nextafter(0.5, 1)] * 2
    model = fitted(scores, [0, 1, 0, 1], list("aabb"))
    assert model.predict(scores, sensitive_features=list("aabb")).tolist() == [0, 1, 0, 1]
