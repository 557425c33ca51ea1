"""Every estimator and solver against enumeration, on seeded random cases."""

from itertools import product

import numpy as np
import pytest

from fair_odt_plugins import (
    BendersOCT,
    FlowOCT,
    InfeasibleConstraintError,
    MinimumRate,
    OptimalTreeClassifier,
)
from fair_odt_plugins.trees.search import _fair, _nodes, _side_tables, _sieve
from oracles import random_constraints
from tree_oracles import (
    assert_is_optimal,
    best_by_recursion,
    brute_force,
    random_tree_case,
    row_worth,
)

pytestmark = pytest.mark.filterwarnings("ignore::fair_odt_plugins.UndefinedRateWarning")
SOLVERS = ["highs", "gurobi"]


def fair_case(rng, rows, features, depth):
    X, y, params, fit = random_tree_case(rng, rows, features, 2)
    n_groups = rng.integers(2, 5)
    fit["sensitive_features"] = np.where(
        rng.random(rows) < 0.4, X[:, 0], rng.integers(n_groups, size=rows)
    )
    if rng.random() < 0.2:
        fit["control_features"] = rng.integers(2, size=rows)
    params |= {"depth": depth, "constraints": random_constraints(rng)}
    return X, y, params | {"pos_label": int(rng.integers(2))}, fit


def check_against_brute_force(model, X, y, params, fit):
    if "max_proxy_strength" in model.get_params():
        model.set_params(max_proxy_strength=None)
    expected, _ = brute_force(X, y, params, fit)
    if expected is None:
        with pytest.raises(InfeasibleConstraintError, match="closest reachable"):
            model.fit(X, y, **fit)
    else:
        assert_is_optimal(model.fit(X, y, **fit), X, y, params, fit, expected)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("kind", [FlowOCT, BendersOCT])
@pytest.mark.parametrize("seed", range(24))
@pytest.mark.slow
def test_integer_programs(kind, solver, seed):
    rng = np.random.default_rng(seed)
    depth = [1, 2, 2, 3][seed % 4]
    X, y, params, fit = random_tree_case(rng, 22, 3 if depth == 3 else 5, 2 + (seed % 3 == 0))
    params["depth"] = depth
    model = kind(solver=solver, accelerate=seed >= 18, **params)
    check_against_brute_force(model, X, y, params, fit)
    assert model.solver_ == solver


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("seed", range(40))
@pytest.mark.slow
def test_fair_flow(solver, seed):
    X, y, params, fit = fair_case(np.random.default_rng(seed), 40, 4, 1 + (seed % 4 > 0))
    model = FlowOCT(solver=solver, accelerate=seed >= 32, **params)
    check_against_brute_force(model, X, y, params, fit)


def with_size_limits(rng, params):
    if rng.random() < 0.3:
        params["min_samples_leaf"] = int(rng.integers(2, 9))
    if rng.random() < 0.3:
        params["max_splits"] = int(rng.integers(0, 2 ** params["depth"]))
    return params


@pytest.mark.parametrize("seed", range(150))
def test_search(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    depth = 1 + seed % 6
    if seed % 5 == 0:
        monkeypatch.setattr(_nodes, "TABLE_BYTES", 0)
    rows, features = (int(rng.choice([30, 90, 700])), [40, 35, 17, 8, 6, 6][depth - 1])
    X, y, params, fit = random_tree_case(rng, rows, features, int(rng.choice([2, 2, 3, 5])))
    params = with_size_limits(rng, params | {"depth": depth})
    worth = row_worth(y, params["obj_mode"], fit["weights"], fit["sample_weight"])
    min_leaf = params.get("min_samples_leaf", 0)
    expected = best_by_recursion(
        X,
        (1 - params["_lambda"]) * worth[:, None] * np.eye(y.max() + 1)[y],
        depth,
        params["_lambda"],
        np.ones(rows) if fit["sample_weight"] is None else fit["sample_weight"],
        min_leaf,
        params.get("max_splits"),
    )
    model = OptimalTreeClassifier(expected_groups=False, max_proxy_strength=None, **params)
    assert_is_optimal(model.fit(X, y, **fit), X, y, params, fit, expected)


@pytest.mark.parametrize("seed", range(120))
def test_fair_search(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    depth = [1, 2, 2, 3, 3, 3, 4, 2][seed % 8]
    if seed % 3 == 0:
        monkeypatch.setattr(_nodes, "TABLE_BYTES", 0)
    rows = 24 if depth == 4 else int(rng.choice([30, 120]))
    X, y, params, fit = fair_case(rng, rows, [20, 18, 4, 4][depth - 1], depth)
    params = with_size_limits(rng, params)
    monkeypatch.setattr(_sieve, "FEWEST_JOINS", [1, 1, np.inf][seed // 8 % 3])
    if seed % 5 < 3:
        monkeypatch.setattr(_side_tables, "FEWEST_PATTERNS", 0)
    if seed % 7 == 0:
        monkeypatch.setattr(_fair, "_SLOW_SECONDS", 0)
    check_against_brute_force(
        OptimalTreeClassifier(expected_groups=False, **params), X, y, params, fit
    )


def every_tree(X, rows, depth):
    """Each tree as its leaves' rows and labels."""
    yield from ([(rows, label)] for label in (0, 1))
    for test in X.T if depth else ():
        yes, no = rows & (test == 1), rows & (test == 0)
        if yes.any() and no.any():
            sides = (every_tree(X, side, depth - 1) for side in (yes, no))
            yield from (one + other for one, other in product(*sides))


def small_case(seed):
    """A model, its data, and each allowed tree's correct weight and number of splits."""
    rng = np.random.default_rng(seed)
    depth, rows = (3, 30) if seed % 4 == 0 else (2, 50)
    X = rng.integers(2, size=(rows, 3 if depth == 3 else 6))
    y = (rng.random(rows) < 0.2 + 0.3 * X[:, 0] + 0.3 * X[:, 1]) * 1
    group, size = (rng.random(rows) < 0.2 + 0.6 * X[:, 0]) * 1, rng.integers(1, 4, size=rows)
    tenths, least, positive = rng.choice([3, 5, 6, 7]), rng.choice([1, 1, 12]), rng.integers(2)
    model = OptimalTreeClassifier(
        expected_groups=False,
        depth=depth,
        min_precision=tenths / 10,
        min_samples_leaf=least,
        pos_label=positive,
    )
    fit, trees = {"sample_weight": size}, []
    if seed % 3:
        model.set_params(constraints="demographic_parity", tol=0.1)
        fit["sensitive_features"] = group
    hits, rates = (
        size * (y == positive),
        [size * (group == g) / (size @ (group == g)) for g in (0, 1)],
    )
    for leaves in every_tree(X, np.ones(rows, dtype=bool), depth):
        if all(
            size @ inside >= least
            and (label != positive or 10 * hits @ inside >= tenths * size @ inside)
            for inside, label in leaves
        ):
            decisions = sum(inside * label for inside, label in leaves)
            if not seed % 3 or abs((rates[0] - rates[1]) @ decisions) <= 0.1 + 1e-12:
                trees.append((size @ (decisions == y), len(leaves) - 1))
    return model, X, y, fit, trees


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(48))
def test_the_precision_floor_and_the_best_tree_of_each_size(seed):
    model, X, y, fit, trees = small_case(seed)
    assert model.fit(X, y, **fit).objective_value_ == max(trees)[0]
    sizes = model.fit_sizes(X, y, **fit)
    assert list(sizes) == list(range(2**model.depth))
    for most, fitted in sizes.items():
        assert fitted.objective_value_ == max(value for value, splits in trees if splits <= most)
        assert fitted.status_ == "optimal" and fitted.tree_.n_splits <= most == fitted.max_splits
        leaves = fitted.tree_.to_frame()
        assert all(leaves["correct"][leaves["decision"] == model.pos_label] >= model.min_precision)


def test_a_floor_that_rules_out_a_minimum_rate_is_named():
    X, y = np.array([[0], [0], [0], [1]] * 10), np.array([0, 0, 0, 1] * 10)
    model = OptimalTreeClassifier(constraints=MinimumRate("selection_rate", 0.5), min_precision=0.5)
    with pytest.raises(InfeasibleConstraintError, match="keeps min_precision"):
        model.fit(X, y, sensitive_features=np.arange(40) // 20)


@pytest.mark.parametrize("seed", range(6))
def test_the_search_and_the_flow_model_agree(seed):
    X, y, params, fit = fair_case(np.random.default_rng(1000 + seed), 60, 6, 2)
    params["constraints"] = params["constraints"][:1]
    search = OptimalTreeClassifier(expected_groups=False, **params).fit(X, y, **fit)
    flow = FlowOCT(solver="gurobi", accelerate=False, **params).fit(X, y, **fit)
    assert search.objective_value_ == pytest.approx(flow.objective_value_)


@pytest.mark.parametrize(
    "model",
    [OptimalTreeClassifier(), *(FlowOCT(solver=name, accelerate=False) for name in SOLVERS)],
    ids=["search", *SOLVERS],
)
def test_an_unreachable_floor_reports_the_closest_tree(model):
    X, y, params, fit = random_tree_case(np.random.default_rng(3), 40, 4, 2)
    floors = [MinimumRate("true_positive_rate", 0.95), MinimumRate("true_negative_rate", 0.95)]
    params |= {"depth": 2, "constraints": floors}
    fit["sensitive_features"] = np.arange(40) % 2
    with pytest.raises(InfeasibleConstraintError) as caught:
        model.set_params(**params).fit(X, y, **fit)
    assert caught.value.closest_gap == pytest.approx(0.95 - brute_force(X, y, params, fit)[1])


def _decisions_within(X, depth):
    """Every distinct way in which a tree can decide the rows."""
    found = np.array([np.zeros(len(X), dtype=bool), np.ones(len(X), dtype=bool)])
    for _ in range(depth):
        deeper = [np.where(test, found[:, None], found).reshape(-1, len(X)) for test in X.T]
        found = np.unique(np.concatenate(deeper), axis=0)
    return found


@pytest.mark.parametrize("seed", [9, 29])  # In these, the best tree needs that split.
def test_rows_without_a_group_whose_gains_cancel_are_still_split(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(2, size=(76, 4)).astype(bool)
    group = rng.choice(["a", "b"], 76).astype(object)
    y = X[:, 1] + 1.0 * (group == "a") + rng.random(76) > 1.5
    X[:, 2] = np.where(rng.random(76) < 0.8, group == "a", X[:, 2])
    X[:, 0] = np.arange(76) < 16
    y[:16] = X[:16, 3] = np.arange(16) % 2
    group[:16] = None
    patterns, pattern = np.unique(X, axis=0, return_inverse=True)
    decisions = _decisions_within(patterns, 3)[:, pattern]
    gap = decisions[:, group == "a"].mean(axis=1) - decisions[:, group == "b"].mean(axis=1)

    model = OptimalTreeClassifier(depth=3, constraints="demographic_parity", tol=0.01)
    model.set_params(missing_groups=[], expected_groups=False, max_proxy_strength=None)
    model.fit(X, y, sensitive_features=group)
    assert (model.predict(X) == y).sum() == (decisions[abs(gap) <= 0.01] == y).sum(axis=1).max()
