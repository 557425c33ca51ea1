"""One contract for the three tree estimators."""

import copy
import pickle
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import export_text

from fair_odt_adapters.fairlearn import LeafRelabelClassifier, make_group_scorer
from fair_odt_plugins import BendersOCT, Binarizer, FlowOCT, OptimalTreeClassifier
from fair_odt_plugins.datasets import load_german_credit
from fair_odt_plugins.metrics import parity_gap

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.integers(2, size=(80, 5)), columns=list("abcde"))
Y = np.where(rng.random(80) < 0.1, 0, X["a"] | (X["b"] & X["c"]))
GROUPS = np.array(["f", "m"])[np.where(rng.random(80) < 0.7, X["a"], X["d"])]
HARD_X, HARD_Y = rng.integers(2, size=(400, 60)), rng.integers(2, size=400)


@pytest.fixture(params=[FlowOCT, BendersOCT, OptimalTreeClassifier])
def kind(request):
    return request.param


@pytest.fixture(params=[FlowOCT, OptimalTreeClassifier])
def fair_kind(request):
    return request.param


def test_clone_pickle_and_refit(kind):
    model = kind(depth=2).fit(X, Y)
    assert (pickle.loads(pickle.dumps(model)).predict(X) == model.predict(X)).all()
    with pytest.raises(NotFittedError):
        clone(model).predict(X)
    model.set_params(depth=1).fit(X[["a", "b"]].to_numpy(), np.where(X["b"], "p", "q"))
    assert model.predict([[0, 1], [1, 0]]).tolist() == ["p", "q"]
    assert model.n_features_in_ == 2 and not hasattr(model, "feature_names_in_")


@pytest.mark.slow
def test_grid_search_over_a_pipeline_in_two_processes(kind):
    credit = load_german_credit()[:150]
    raw, y = credit[["checking_status", "duration"]], credit["credit"]
    pipeline = make_pipeline(Binarizer(), kind())
    grid = {f"{pipeline.steps[-1][0]}__depth": [1, 2]}
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2, error_score="raise").fit(raw, y)
    assert search.best_score_ > 0.6
    assert "checking_status = " in str(search.best_estimator_[-1].tree_)


def test_grid_search_over_tol_by_routing(fair_kind):
    scoring = {"gap": make_group_scorer("demographic_parity"), "accuracy": "accuracy"}
    model = fair_kind(constraints="demographic_parity")
    with config_context(enable_metadata_routing=True):
        search = GridSearchCV(model, {"tol": [0.05, 1]}, scoring=scoring, refit=False, cv=2)
        search.fit(X, Y, sensitive_features=GROUPS)
    tight, loose = -search.cv_results_["mean_test_gap"]
    assert tight < loose


@pytest.mark.parametrize(
    "convert",
    [np.asarray, np.asfortranarray, sparse.csr_array, pl.from_pandas, pd.DataFrame.convert_dtypes]
    + [lambda x, to=to: x.astype(to) for to in (bool, float, object)]
    + [lambda x: x.to_numpy().tolist()],
)
def test_every_container_gives_the_same_tree(kind, convert):
    data = convert(X)
    assert (kind().fit(data, Y).predict(data) == kind().fit(X, Y).predict(X)).all()


def test_prediction_checks_its_columns(kind):
    model = kind().fit(X, Y)
    tested = list({X.columns[test.column] for test in model.tree_.tests})
    for served in (X[list("bacde")], X[tested], X.assign(note="extra")):
        assert (model.predict(served) == model.predict(X)).all()
    with pytest.raises(ValueError, match=f"now missing or repeated: '{tested[0]}'"):
        model.predict(X.drop(columns=tested[0]))
    with pytest.raises(ValueError, match=r"'e' must be binary .* holds 2"):
        model.predict(X.assign(e=2))


@pytest.mark.parametrize("kind", [FlowOCT, BendersOCT])
@pytest.mark.parametrize("value", [3, 0.5, np.nan, "yes"])
def test_integer_programs_point_raw_columns_to_the_binarizer(kind, value):
    with pytest.raises(ValueError, match=r"column 'c' must be binary.*Binarizer"):
        kind().fit(X.assign(c=value), Y)


@pytest.mark.parametrize(
    ("params", "fit", "cause"),
    [
        ({"_lambda": 2}, {}, "_lambda must be"),
        ({"depth": -1}, {}, "depth must be"),
        ({"depth": 1.5}, {}, "depth must be"),
        ({"obj_mode": "f1"}, {}, "obj_mode must be"),
        ({"time_limit": -1}, {}, "time_limit must be"),
        ({"num_threads": 0}, {}, "num_threads must be"),
        ({"obj_mode": "custom"}, {}, "needs weights"),
        ({}, {"weights": np.ones(80)}, 'need obj_mode="custom"'),
        ({"obj_mode": "weighted"}, {"weights": -np.ones(80)}, "weights is negative"),
        ({}, {"sample_weight": -np.ones(80)}, "sample_weight is negative"),
        ({}, {"sample_weight": np.ones(79)}, "sample_weight has 79"),
    ],
)
def test_bad_arguments_name_their_cause(kind, params, fit, cause):
    with pytest.raises(ValueError, match=cause):
        kind(**params).fit(X, Y, **fit)


def test_custom_weights_favour_the_minority_class(kind):
    y, minority_class = (X["a"] & X["b"] & X["c"]).to_numpy(), 1
    weights = np.ones(len(y))
    weights[y == minority_class] = 10
    clf = kind(obj_mode="custom")
    clf.fit(X, y, weights=weights)
    assert clf.predict(X)[y == 1].all()


@pytest.mark.parametrize("obj_mode", ["acc", "balance"])
def test_integer_weights_equal_repeated_rows(fair_kind, obj_mode):
    times = np.random.default_rng(1).integers(0, 4, 80)
    model = fair_kind(constraints="equalized_odds", tol=0.2, obj_mode=obj_mode)
    if hasattr(model, "expected_groups"):
        # Out of fold, a row is one observation, and its copies would be others.
        model.set_params(expected_groups=False)
    weighted = clone(model).fit(X, Y, sample_weight=times, sensitive_features=GROUPS)
    rows = np.arange(80).repeat(times)
    model.fit(X.iloc[rows], Y[rows], sensitive_features=GROUPS[rows])
    assert weighted.objective_value_ == pytest.approx(model.objective_value_)


def test_string_groups_are_constrained_and_never_split_on(fair_kind):
    assert parity_gap(Y, fair_kind().fit(X, Y).predict(X), sensitive_features=GROUPS) > 0.2
    model = fair_kind(constraints="demographic_parity", tol=0.05)
    model.fit(X, Y, sensitive_features=GROUPS)
    assert parity_gap(Y, model.predict(X), sensitive_features=GROUPS) <= 0.05
    by_column = clone(model).set_params(sensitive_columns="sex").fit(X.assign(sex=GROUPS), Y)
    assert (by_column.predict(X) == model.predict(X)).all()
    assert (by_column.predict(X.assign(sex="unseen")) == model.predict(X)).all()
    leaked = fair_kind(sensitive_columns="label").fit(X.assign(label=Y), Y)
    assert leaked.objective_value_ < 80


def test_constraints_and_groups_need_each_other(fair_kind):
    with pytest.raises(ValueError, match="groups are missing"):
        fair_kind(constraints="demographic_parity").fit(X, Y)
    with pytest.warns(UserWarning, match="constraints is None"):
        fair_kind().fit(X, Y, sensitive_features=GROUPS)
    with pytest.raises(ValueError, match="Only binary"):
        fair_kind(constraints="equalized_odds").fit(X, Y + X["e"], sensitive_features=GROUPS)


@pytest.mark.parametrize(
    "model",
    [
        FlowOCT(solver="gurobi", accelerate=False),
        BendersOCT(solver="highs", accelerate=False),
        OptimalTreeClassifier(),
    ],
)
def test_no_split_is_idle(model):
    padded = X[["a", "b"]].assign(one=1, same=X["a"], opposite=1 - X["a"])
    model.set_params(depth=3).fit(padded, X["a"])
    assert model.tree_.n_splits == 1 and model.score(padded, X["a"]) == 1


@pytest.mark.parametrize(
    ("data", "y"), [(X[:1], Y[:1]), (X, np.full(80, "only")), (X * 0, Y)], ids=["row", "class", "X"]
)
def test_nothing_to_split_gives_a_proved_leaf(kind, data, y):
    model = kind().fit(data, y)
    assert (model.tree_.n_splits, model.status_) == (0, "optimal")
    assert (model.predict(data) == pd.Series(y).mode()[0]).all()


@pytest.mark.parametrize(
    ("kind", "params"),
    [(OptimalTreeClassifier, {}), (FlowOCT, {}), (BendersOCT, {})]
    + [(kind, {"solver": "highs", "accelerate": False}) for kind in (FlowOCT, BendersOCT)]
    + [(BendersOCT, {"solver": "gurobi", "accelerate": False})],
)
@pytest.mark.parametrize("time_limit", [0.001, 0.5])
def test_the_time_limit_gives_a_valid_tree_and_bound(kind, params, time_limit):
    depth = 6 if kind is OptimalTreeClassifier else 3 if params or time_limit < 0.1 else 5
    with pytest.warns(ConvergenceWarning, match="not proved optimal"):
        model = kind(depth=depth, time_limit=time_limit, **params).fit(HARD_X, HARD_Y)
    assert model.status_ == "time_limit"
    assert model.objective_value_ == (model.predict(HARD_X) == HARD_Y).sum()
    assert (
        model.objective_bound_
        >= OptimalTreeClassifier(depth=3).fit(HARD_X, HARD_Y).objective_value_
    )
    assert model.optimality_gap_ == pytest.approx(
        model.objective_bound_ / model.objective_value_ - 1
    )


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(
    "model",
    [
        "BendersOCT(depth=3, solver='highs', accelerate=False)",
        "BendersOCT(depth=3, solver='gurobi', accelerate=False)",
        "OptimalTreeClassifier(depth=8)",
    ],
)
@pytest.mark.slow
def test_ctrl_c_stops_a_fit(model):
    script = f"""
import signal, numpy as np
from fair_odt_plugins import *
signal.signal(signal.SIGINT, signal.default_int_handler)
data = np.random.default_rng(0).integers(2, size=(1500, 61))
model = {model}.set_params(time_limit=600)
model.fit(data[:20, 1:4], data[:20, 0])
print("ready", flush=True)
model.fit(data[:, 1:], data[:, 0])
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as child:
        try:
            assert child.stdout.readline() == "ready\n"
            time.sleep(1)
            child.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in child.communicate(timeout=60)[1]
        finally:
            child.kill()


def test_silent_unless_verbose(kind, capfd):
    kind().fit(X, Y)
    assert capfd.readouterr() == ("", "")
    value = kind(verbose=True).fit(X, Y).objective_value_
    assert f"best tree: {value:g}, bound: {value:g}" in capfd.readouterr().err


def test_inputs_are_left_unchanged(fair_kind):
    given = [X.set_axis(range(5, 85)), pd.Series(Y, range(5, 85)), pd.Series(GROUPS, range(5, 85))]
    before = copy.deepcopy(given)
    fair_kind(constraints="demographic_parity").fit(*given[:2], sensitive_features=given[2])
    assert all(now.equals(then) for now, then in zip(given, before, strict=True))


def test_the_views_of_a_tree_agree(kind, capsys):
    y = np.array(["$low$", "high", "mid"])[Y + X["d"] * Y]
    model = kind().fit(X, y)
    plain = model.to_sklearn()
    assert (plain.predict(X) == model.predict(X)).all()
    assert (plain.apply(X) == model.apply(X)).all()
    assert (model.classes_[model.predict_proba(X).argmax(axis=1)] == model.predict(X)).all()
    model.print_tree()
    drawn = " ".join(text.get_text() for text in model.plot_tree().texts)
    root = X.columns[model.tree_.splits[0].column]
    for view in (capsys.readouterr().out, drawn, export_text(plain, feature_names=list(X))):
        assert "$low$" in view and root in view


@pytest.mark.parametrize("frozen", [False, True])
def test_leaf_relabelling_takes_these_trees(kind, frozen):
    tree = FrozenEstimator(kind().fit(X, Y)) if frozen else kind()
    model = LeafRelabelClassifier(tree, tol=0.1).fit(X, Y, sensitive_features=GROUPS)
    assert model.rule_.flipped
    assert parity_gap(Y, model.predict(X), sensitive_features=GROUPS) <= 0.1
    assert (model.to_sklearn().predict(X) == model.predict(X)).all()
