"""OptimalTreeClassifier on real data: reference optima, raw columns and its limits."""

from itertools import count

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.utils.estimator_checks import parametrize_with_checks

from fair_odt_plugins import BendersOCT, OptimalTreeClassifier, TooLargeError
from fair_odt_plugins.datasets import load_adult, load_german_credit
from fair_odt_plugins.metrics import parity_gap
from fair_odt_plugins.trees import _boosting
from fair_odt_plugins.trees.search import _fair, _listing

DP, TPR, EO = "demographic_parity", "true_positive_rate_parity", "equalized_odds"

# Fewest training errors from depth 3 on, as pystreed 1.4.0 finds them.
BINARY = {
    "anneal": (112, 91, 70),
    "australian-credit": (73, 56),
    "diabetes": (162, 137, 106),
    "german-credit": (236, 204),
    "heart-cleveland": (41, 25, 7),
    "hypothyroid": (61, 53, 44),
    "kr-vs-kp": (198, 144, 81),
    "pendigits": (47, 13),
    "vehicle": (26, 12),
    "yeast": (403, 366, 313),
}
FAIR_TASKS = [(DP, 2), (DP, 3), (TPR, 2), (TPR, 3), (EO, 3)]
FAIR = {
    "adult": (10681, 9579, 8374, 7867, 8749),
    "communities": (115, 111, 112, 92, 99),
    "german-credit": (277, 253, 277, 251, 252),
    "oulad": (6758, 6695, 6758, 6695, 6701),
    "student-mat": (48, 33, 30, 26, 26),
    "student-por": (68, 46, 61, 41, 46),
}


def fewest_errors(frame, **params):
    X, y = frame.drop(columns="target"), frame["target"]
    model = OptimalTreeClassifier(
        time_limit=600, expected_groups=False, max_proxy_strength=None, **params
    ).fit(X, y)
    assert model.status_ == "optimal"
    return (model.predict(X) != y).sum()


@pytest.mark.parametrize("name", BINARY)
def test_reference_optima(reference_data, name):
    frame = reference_data(f"binary/{name}.csv.gz")
    depths = range(3, 3 + len(BINARY[name]))
    assert tuple(fewest_errors(frame, depth=depth) for depth in depths) == BINARY[name]


@pytest.mark.parametrize("name", FAIR)
def test_fair_reference_optima(reference_data, name):
    frame = reference_data(f"fair/{name}.csv.gz")
    shared = {"tol": 0.01, "sensitive_columns": "group"}
    found = [fewest_errors(frame, constraints=c, depth=d, **shared) for c, d in FAIR_TASKS]
    assert tuple(found) == FAIR[name]


@pytest.mark.parametrize(
    ("groups", "constraint", "errors"),
    [
        (["sex"], DP, 8093),
        (["sex"], EO, 7685),
        (["race"], DP, 8677),
        (["race"], EO, 8280),
        (["race", "sex"], DP, 9131),
    ],
)
def test_reference_optima_for_many_groups(reference_data, groups, constraint, errors):
    frame = reference_data("fair/adult-wide.csv.gz").drop(columns={"race", "sex"} - set(groups))
    params = {"depth": 3, "constraints": constraint, "tol": 0.05, "sensitive_columns": groups}
    assert fewest_errors(frame, **params) == errors


@pytest.mark.parametrize(
    ("model", "cases"),
    [
        (OptimalTreeClassifier(), "proved"),
        (BendersOCT(accelerate=False), "depth == 2 and n_train < 70"),
    ],
)
def test_published_values(reference_data, model, cases):
    published = reference_data("strongtree-published.csv").query(cases)
    for case in published.groupby("dataset").sample(3, random_state=0).to_dict("records"):
        frame = reference_data(f"strongtree/{case['dataset']}.csv.gz")
        rest, _ = train_test_split(frame, test_size=0.25, random_state=case["seed"])
        train, _ = train_test_split(rest, test_size=0.33, random_state=case["seed"])
        model.set_params(depth=case["depth"], _lambda=case["lambda"])
        model.fit(train.drop(columns="target"), train["target"])
        assert model.objective_value_ == pytest.approx(case["objective"], abs=1e-4)


@parametrize_with_checks([OptimalTreeClassifier()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def credit():
    frame = load_german_credit()
    return frame.drop(columns="credit"), frame["credit"]


def test_thresholds_follow_the_label_into_a_skewed_tail():
    gain = np.where(np.arange(5000) < 4700, 0, np.arange(5000) - 4000)
    model = OptimalTreeClassifier(depth=1, max_thresholds=2)
    model.fit(pd.DataFrame({"gain": gain}), gain > 941)
    assert model.objective_value_ == 5000
    assert "gain <= 941" in model.candidate_tests_


def test_the_printed_conditions_are_the_tree(adult):
    X = adult.X[["age", "capital_gain", "education_num", "hours_per_week"]] * [1, 1, 1, 0.37]
    model = OptimalTreeClassifier(depth=3).fit(X, adult.y)
    for leaf, condition in model.tree_.to_frame()["condition"].items():
        assert (X.eval(condition) == (model.apply(X) == leaf)).all()
    assert (model.to_sklearn().predict(X) == model.predict(X)).all()


def test_missing_values_and_unseen_categories():
    X = pd.DataFrame({"pay": [1.5, np.nan, 3, np.nan, 2, 9], "job": [*"aab", None, *"cb"]})
    y = [0, 1, 2, 1, 0, 2]
    model = OptimalTreeClassifier().fit(X, y)
    assert model.predict(X).tolist() == y
    assert model.to_sklearn().predict(model.tree_.answers(X)).tolist() == y
    assert model.predict(pd.DataFrame({"pay": [None, 0], "job": ["z", "z"]})).tolist() == [1, 0]


def test_a_fair_tree_on_raw_columns(credit):
    X, y = credit
    model = OptimalTreeClassifier(depth=3, constraints=DP, sensitive_columns="personal_status")
    decisions = model.set_params(tol=0.05).fit(X, y).predict(X.drop(columns="personal_status"))
    assert model.status_ == "optimal" and (decisions == y).mean() > 0.73
    groups = X["personal_status"]
    assert parity_gap(y, decisions, sensitive_features=groups, pos_label="good") <= 0.05
    assert not any("personal_status" in test for test in model.candidate_tests_)


@pytest.mark.parametrize(
    "params",
    [
        {"depth": 4},
        {"depth": 5, "_lambda": 0.5},
        {"depth": 3, "constraints": EO, "tol": 0.05, "sensitive_columns": "personal_status"},
    ],
)
def test_the_tree_does_not_depend_on_the_threads(credit, params):
    X, y = credit[0].iloc[:400, :9], credit[1][:400]
    models = [OptimalTreeClassifier(num_threads=n, **params).fit(X, y) for n in (1, 2, 5)]
    assert len({str(model.tree_) for model in models}) == 1


@pytest.mark.parametrize("limit", ["memory limit", "time_limit"])
def test_a_fair_search_cut_short_is_feasible_and_its_bound_holds(credit, limit, monkeypatch):
    X, y = credit[0].iloc[:, :9], credit[1]
    model = OptimalTreeClassifier(depth=3, constraints=EO, sensitive_columns="personal_status")
    optimum = model.fit(X, y).objective_value_
    if limit == "time_limit":
        model.set_params(depth=5, time_limit=0.3)
    else:
        monkeypatch.setattr(_listing, "_MOST_JOINS", 30)
    with pytest.warns(ConvergenceWarning, match=limit):
        model.fit(X, y)
    assert model.status_ == limit.replace(" ", "_") and model.objective_bound_ >= optimum
    gap = parity_gap(
        y,
        model.predict(X),
        sensitive_features=X["personal_status"],
        constraint=EO,
        pos_label="good",
    )
    assert gap <= 0.02 + 1e-11


def test_stated_limits_are_refused():
    bits = np.random.default_rng(0).integers(2, size=(40, 2002))
    with pytest.raises(ValueError, match="depth must be a whole number from 0 to 8"):
        OptimalTreeClassifier(depth=9).fit(bits[:, :5], bits[:, 0])
    with pytest.raises(TooLargeError, match="2,001 distinct binary features"):
        OptimalTreeClassifier().fit(bits[:, 1:], bits[:, 0])
    with pytest.raises(TooLargeError, match="'name', 3000"):
        X = pd.DataFrame({"name": [f"person {i}" for i in range(3000)]}, dtype="category")
        OptimalTreeClassifier().fit(X, np.arange(3000) % 2)


def raw_adult(rows):
    table = load_adult()[:rows]
    return table.drop(columns=["income", "fnlwgt", "sex"]), table["income"] == ">50K", table["sex"]


def test_refined_thresholds_reach_the_optimum_over_all_of_them():
    X, y = load_breast_cancer(return_X_y=True)
    models = [OptimalTreeClassifier(depth=2, num_threads=n).fit(X, y) for n in (1, 2)]
    assert (models[0].predict(X) != y).sum() == 22  # ConTree's optimum.
    assert models[0].tree_.to_text() == models[1].tree_.to_text()
    assert set(models[0].tree_.answers(X)) <= set(models[0].candidate_tests_)


@pytest.mark.parametrize("seed", range(4))
def test_a_refined_tree_is_optimal_over_the_tests_that_it_lists(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(300, 2)), columns=["a", "b"])
    y = X["a"] * X["b"] + rng.normal(size=300) / 2 > 0.2
    model = OptimalTreeClassifier(max_thresholds=3).fit(X, y)
    answers = np.column_stack([X.eval(test) for test in model.candidate_tests_])
    assert len(model.candidate_tests_) > 6 and model.status_ == "optimal"
    best = OptimalTreeClassifier().fit(answers, y).objective_value_
    assert (model.predict(X) == y).sum() == best


@pytest.mark.slow
def test_a_deep_fair_search_that_is_cut_short_beats_a_proved_shallow_one(drive_clock):
    X, y, sex = raw_adult(4000)
    model = OptimalTreeClassifier(depth=3, constraints="demographic_parity")
    shallow = model.fit(X, y, sensitive_features=sex).objective_value_
    # Each look at the clock takes 100 s, so the search stops at one place on any machine.
    drive_clock(count(step=100).__next__)
    with pytest.warns(ConvergenceWarning):
        model.set_params(depth=7, time_limit=5e5, num_threads=1).fit(X, y, sensitive_features=sex)
    assert model.objective_bound_ > model.objective_value_ > shallow
    assert np.ptp(pd.Series(model.predict(X)).groupby(sex).mean()) <= 0.02


def test_a_leaf_against_its_majority_is_marked():
    X, y = pd.DataFrame({"a": [1] * 10 + [0] * 10}), [1] * 8 + [0] * 11 + [1]
    model = OptimalTreeClassifier(depth=1).fit(X, y)
    assert "against" not in model.tree_.to_text()
    model.set_params(obj_mode="custom").fit(X, y, weights=[0.01] * 8 + [1] * 11 + [99])
    assert model.tree_.to_text().count("against its majority") == 2
    assert sum("against majority" in text.get_text() for text in model.plot_tree().texts) == 2


def test_an_amount_as_y_is_refused_by_name():
    with pytest.raises(ValueError, match="If it is an amount"):
        OptimalTreeClassifier().fit(np.arange(2000.0)[:, None], np.arange(2000) // 2)


def test_choosing_a_deep_trees_tests_leaves_time_for_the_search(monkeypatch, drive_clock):
    grown = []
    grow = _boosting._grow
    monkeypatch.setattr(_boosting, "_grow", lambda *given: (grown.append(1), grow(*given))[1])
    # Each boosted tree takes a tenth of the limit, and nothing else takes any time.
    drive_clock(lambda: 6 * len(grown))
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 8))
    model = OptimalTreeClassifier(depth=5, max_splits=5, constraints=DP, tol=0.1, time_limit=60)
    model.fit(X, X[:, 0] > 0, sensitive_features=X[:, 1] > 0)
    assert model.status_ == "optimal" and model.score(X, X[:, 0] > 0) > 0.95


@pytest.mark.parametrize("depth", [3, 4, 6])
def test_a_slow_fair_search_has_a_shallower_optimum_before_it_begins(
    depth, monkeypatch, drive_clock
):
    rng = np.random.default_rng(0)
    group = rng.choice(4, 3000, p=[0.6, 0.25, 0.1, 0.05])
    X = rng.normal(size=(3000, 12)) + rng.normal(0, 0.3, (4, 12))[group] > 0
    y = X[:, :5].sum(axis=1) + rng.normal(size=3000) > 2.5
    model = OptimalTreeClassifier(depth=min(depth - 1, 3), constraints=DP, tol=0.05)
    shallow = model.fit(X, y, sensitive_features=group).objective_value_
    assert shallow > max(y.sum(), (~y).sum())

    begun = []
    for_search = _fair.Channels.for_search
    monkeypatch.setattr(_fair, "_SLOW_SECONDS", 0)
    monkeypatch.setattr(
        _fair.Channels,
        "for_search",
        lambda own, task, workers: (begun.append(task.depth), for_search(own, task, workers))[1],
    )
    drive_clock(lambda: 1000 * (depth in begun))
    with pytest.warns(ConvergenceWarning):
        model.set_params(depth=depth).fit(X, y, sensitive_features=group)
    assert model.objective_value_ >= shallow


@pytest.mark.parametrize("seed", range(4))
def test_rough_bounds_above_depth_four_hold_and_leave_the_optimum_alone(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    X = rng.integers(2, size=(400, 6))
    y, group = (
        X[:, :5].sum(axis=1) % 2 + X[:, 5] > 2 * rng.random(400),
        X[:, 5] + 1 > 3 * rng.random(400),
    )
    model = OptimalTreeClassifier(depth=5, constraints=DP, tol=0.15)
    optimum, bounds = model.fit(X, y, sensitive_features=group).objective_value_, []
    bound_roughly = _fair._FairSearch._bound_roughly
    monkeypatch.setattr(_fair, "_SLOW_SECONDS", 0)
    monkeypatch.setattr(
        _fair._FairSearch, "_bound_roughly", lambda s: (bound_roughly(s), bounds.append(s.bound))
    )
    assert model.fit(X, y, sensitive_features=group).objective_value_ == optimum
    assert optimum <= bounds[0] <= 1.02 * optimum


@pytest.mark.parametrize(
    "params", [{}, {"min_samples_leaf": 9000}, {"constraints": DP, "tol": 0.1}]
)
def test_a_large_table_with_no_time_to_search_it_gets_a_tree_from_a_sample(params):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80_000, 8))
    y, group = X[:, :2].sum(axis=1) > 0, X[:, 0] + 3 * rng.normal(size=len(X)) > 0
    fit = {"sensitive_features": group} if "tol" in params else {}
    with pytest.warns(ConvergenceWarning):
        model = OptimalTreeClassifier(depth=3, time_limit=0, **params).fit(X, y, **fit)
    decisions = model.predict(X)
    assert (decisions == y).sum() == model.objective_value_ > 0.7 * len(y)
    assert pd.Series(model.apply(X)).value_counts().min() >= params.get("min_samples_leaf", 1)
    assert np.ptp(pd.Series(decisions).groupby(group).mean()) <= params.get("tol", 1)
