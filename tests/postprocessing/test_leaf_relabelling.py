import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import precision_score
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, plot_tree

import oracles
from fair_odt_adapters.fairlearn import LeafRelabelClassifier
from fair_odt_plugins import InfeasibleConstraintError, MinimumRate
from fair_odt_plugins.metrics import parity_gap
from fair_odt_plugins.postprocessing.leaf_relabelling import _flips

pytestmark = pytest.mark.filterwarnings("ignore::fair_odt_plugins.UndefinedRateWarning")


def from_leaves(*leaves):
    """Rows for a tree with one leaf for each string; a letter is a group, upper case positive."""
    X = np.array([[leaf] for leaf, rows in enumerate(leaves) for _ in rows])
    rows = "".join(leaves)
    return X, np.array([row.isupper() for row in rows]) * 1, np.array(list(rows.lower()))


def relabelled(X, y, groups, **params):
    tree = DecisionTreeClassifier(random_state=0).fit(X, y)
    model = LeafRelabelClassifier(tree, prefit=True, **params)
    return model.fit(X, y, sensitive_features=groups)


@pytest.mark.parametrize("method", ["greedy", "exact"])
def test_the_worked_leaf(method):
    X, y, groups = from_leaves("AAAAAABBBB", "abB", "aaabbbb")
    table = relabelled(X, y, groups, method=method, tol=0.1).rule_.to_frame()
    flipped = table[table["flipped"]]
    assert flipped["rows"].tolist() == [3]
    assert flipped["accuracy_change"].item() == pytest.approx(-1 / 20)
    assert flipped["gap_change"].item() == pytest.approx(-1 / 10)


@pytest.mark.parametrize("cells_a_batch", [1, 10_000])
def test_under_a_floor_on_precision_each_gap_change_is_one_in_precision(cells_a_batch, monkeypatch):
    monkeypatch.setattr(_flips, "_CELLS_A_BATCH", cells_a_batch)
    X, y, groups = from_leaves("AAAAAABBBB", "AAAaaB", "ABBBbb", "aaabbbb")
    model = relabelled(X, y, groups, constraints=MinimumRate("precision", 0.9))

    def gap(decisions):
        return np.ptp([precision_score(y[groups == g], decisions[groups == g]) for g in "ab"])

    decisions = model.estimator_.predict(X)
    gaps = [gap(decisions)]
    for leaf in model.rule_.flipped:
        decisions = decisions ^ (model.apply(X) == leaf)
        gaps.append(gap(decisions))
    assert len(model.rule_.flipped) == 2
    assert model.rule_.gap_changes == pytest.approx(np.diff(gaps))
    assert model.rule_.gap == pytest.approx(gaps[-1])


def test_greedy_takes_a_free_flip_first():
    X, y, groups = from_leaves("AAAAAABBBB", "bB", "aaaa", "bbbB")
    model = relabelled(X, y, groups, method="greedy", tol=0.0)
    assert model.rule_.accuracy_changes == (0.0,)
    assert model.rule_.gap == pytest.approx(0)


def test_greedy_passes_over_a_flip_that_overshoots():
    X, y, groups = from_leaves("bb", "AAAB", "bbbbBBB", "aaaaaaa")
    model = relabelled(X, y, groups, method="greedy", tol=0.05)
    assert model.rule_.to_frame().query("flipped")["rows"].tolist() == [2]
    assert parity_gap(y, model.predict(X), sensitive_features=groups) <= 0.05


def test_greedy_equals_the_published_loop_on_adult(adult, encoder):
    X, y, male = encoder.fit_transform(adult.X), adult.y.to_numpy(), adult.X["sex"] == "Male"
    tree = DecisionTreeClassifier(max_depth=5, random_state=0).fit(X, y)
    model = LeafRelabelClassifier(tree, prefit=True, method="greedy", tol=0.1)
    model.fit(X, y, sensitive_features=male)

    def difference(p):
        return p[male].mean() - p[~male].mean()

    leaf, p = tree.apply(X), tree.predict(X)
    ratios = {}
    for each in np.unique(leaf):
        flipped = p ^ (leaf == each)
        if (change := difference(flipped) - difference(p)) < 0:
            ratios[each] = change / min((flipped == y).mean() - (p == y).mean(), -1e-15)
    for each in sorted(ratios, key=ratios.get, reverse=True):
        if difference(p) > 0.1:
            p = p ^ (leaf == each)
    assert (model.predict(X) == p).all()


@pytest.mark.parametrize("seed", range(120))
def test_exact_equals_brute_force(seed):
    rng = np.random.default_rng(seed)
    scores, y, groups, w = oracles.random_case(rng, rng.integers(2, 4), rng.integers(15, 70))
    strata = rng.integers(2, size=len(y)) if seed % 4 == 0 else None
    X, constraints = scores[:, None], oracles.random_constraints(rng)
    objective = oracles.OBJECTIVES[rng.integers(6)]
    tree = DecisionTreeClassifier().fit(X, y)
    leaf = np.unique(tree.apply(X), return_inverse=True)[1]
    labellings = np.array(list(product([0, 1], repeat=leaf.max() + 1)))[:, leaf]
    best = oracles.best_of(labellings, constraints, objective, y, groups, w, strata)
    model = LeafRelabelClassifier(tree, prefit=True, constraints=constraints, objective=objective)
    model.set_params(method="exact")
    given = {"sensitive_features": groups, "sample_weight": w, "control_features": strata}
    if best is None:
        with pytest.raises(InfeasibleConstraintError, match="closest reachable"):
            model.fit(X, y, **given)
        return
    p = model.fit(X, y, **given).predict(X)
    assert (model.status_, model.optimality_gap_) == ("optimal", 0)
    assert oracles.excess(constraints, p, y, groups, w, strata) <= 1e-10
    assert oracles.objective_value(objective, p, y, w) == pytest.approx(best, abs=1e-9)
    change = np.average(p == y, weights=w) - tree.score(X, y, sample_weight=w)
    assert model.rule_.to_frame()["accuracy_change"].sum() == pytest.approx(change)


@pytest.mark.parametrize("method", ["greedy", "exact"])
@pytest.mark.parametrize("wrap", [lambda model: model, FrozenEstimator])
def test_a_pipeline_on_five_races_is_relabelled_and_left_unchanged(adult, encoder, wrap, method):
    tree = DecisionTreeClassifier(max_depth=9, random_state=0)
    pipeline = make_pipeline(encoder, tree).fit(adult.X, adult.y)
    before, race = pickle.dumps(pipeline), adult.X["race"]
    model = LeafRelabelClassifier(
        wrap(pipeline), prefit=wrap is not FrozenEstimator, method=method, tol=0.05
    )
    p = model.fit(adult.X, adult.y, sensitive_features=race).predict(adult.X)
    assert pickle.dumps(pipeline) == before
    assert parity_gap(adult.y, p, sensitive_features=race) <= 0.05
    assert "education_num" in str(model.rule_)
    encoded = pipeline[0].transform(adult.X)
    assert (model.to_sklearn().predict(encoded) == p).all()
    assert (model.rule_.predict(encoded) == p).all()


def test_the_rule_routes_float32_edges_and_nan_as_scikit_learn_does():
    rng = np.random.default_rng(0)
    X, groups = rng.random((400, 3)), rng.integers(2, size=400)
    y = (X[:, 0] + 0.3 * groups + rng.random(400) > 1.1) * 1
    X[rng.random(400) < 0.3 * y, 1] = np.nan
    model = relabelled(X, y, groups)
    edges = model.estimator_.tree_.threshold
    edges = edges[np.isfinite(edges)]
    probe = rng.choice([*edges, *(edges + 1e-9), *(edges - 1e-9), *[np.nan] * 30], (5000, 3))
    assert (model.rule_.tree.apply(probe) == model.estimator_.apply(probe)).all()
    assert (model.to_sklearn().predict(probe) == model.predict(probe)).all()
    assert plot_tree(model.to_sklearn(), max_depth=2)


def test_at_the_time_limit_the_labelling_is_feasible_and_the_gap_is_true(adult, encoder):
    X, race = encoder.fit_transform(adult.X), adult.X["race"]
    tree = FrozenEstimator(DecisionTreeClassifier(max_depth=6, random_state=0).fit(X, adult.y))
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        hurried = LeafRelabelClassifier(tree, method="exact", time_limit=0).fit(
            X, adult.y, sensitive_features=race
        )
    best = (
        LeafRelabelClassifier(tree, method="exact")
        .fit(X, adult.y, sensitive_features=race)
        .score(X, adult.y)
    )
    assert hurried.status_ == "time_limit"
    assert parity_gap(adult.y, hurried.predict(X), sensitive_features=race) <= 0.02
    assert hurried.score(X, adult.y) <= best <= hurried.score(X, adult.y) + hurried.optimality_gap_


def test_what_it_cannot_do_is_refused():
    X, y, groups = from_leaves("AAB", "abb")
    with pytest.raises(ValueError, match="demographic parity only"):
        relabelled(X, y, groups, method="greedy", constraints="equalized_odds")
    with pytest.raises(TypeError, match="RandomForestClassifier"):
        LeafRelabelClassifier(RandomForestClassifier()).fit(X, y, sensitive_features=groups)


@pytest.mark.skipif(
    "categorical_features" not in DecisionTreeClassifier().get_params(),
    reason="needs scikit-learn 1.10",
)
def test_native_categorical_splits_are_refused_and_not_misread():
    model = LeafRelabelClassifier(DecisionTreeClassifier(categorical_features=[0]))
    with pytest.raises(ValueError, match="One-hot encode"):
        model.fit(np.array([[0], [1], [2], [1]]), [1, 0, 1, 0], sensitive_features=list("aabb"))


def test_a_printed_condition_says_where_missing_values_go():
    X = pd.DataFrame({"x": [0, 1, np.nan, np.nan] * 30})
    y = np.array([1, 0, 1, 1] * 30)
    model = LeafRelabelClassifier(DecisionTreeClassifier().fit(X, y), prefit=True, tol=1)
    table = model.fit(X, y, sensitive_features=np.arange(120) // 60).rule_.to_frame()
    assert table.set_index("condition")["rows"].to_dict() == {
        "(x <= 0.5 or missing)": 90,
        "not (x <= 0.5 or missing)": 30,
    }
