"""What is particular to Gurobi and HiGHS."""

import pickle
import sys

import gurobipy
import numpy as np
import pytest
from sklearn.base import clone

from fair_odt_plugins import BendersOCT, FlowOCT, LicenceError, TooLargeError
from fair_odt_plugins.trees.mip import BendersModel

rng = np.random.default_rng(0)
X, Y = rng.integers(2, size=(300, 12)), rng.integers(2, size=300)
SMALL = X[:30, :4], Y[:30]


@pytest.fixture(params=["gurobi", "highs"])
def solver(request):
    return request.param


def test_benders_adds_lazy_cuts_and_flow_needs_none(solver):
    benders, flow = (k(solver=solver, accelerate=False).fit(*SMALL) for k in (BendersOCT, FlowOCT))
    assert benders.n_lazy_cuts_ > 0 == flow.n_lazy_cuts_
    assert benders.objective_value_ == flow.objective_value_ < 30


def test_an_error_in_the_callback_reaches_the_user(solver, monkeypatch):
    monkeypatch.setattr(BendersModel, "separate", lambda self, x: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        BendersOCT(solver=solver, accelerate=False).fit(*SMALL)


def test_a_result_that_the_data_contradicts_is_never_returned(solver, monkeypatch):
    monkeypatch.setattr(BendersModel, "separate", lambda self, x: None)
    with pytest.raises(RuntimeError, match="does not hold on the data"):
        BendersOCT(solver=solver, accelerate=False).fit(*SMALL)


def test_a_gap_that_the_user_allows_is_not_called_optimal():
    model = FlowOCT(solver="highs", accelerate=False, solver_params={"mip_rel_gap": 10.0})
    with pytest.warns(UserWarning, match="not proved"):
        assert model.fit(X[:100], Y[:100]).status_ != "optimal"


def test_a_tree_that_is_fair_only_within_tolerance_is_refused(solver):
    x, y, groups = [[1], [0], [1], [0]], [1, 0, 1, 0], list("aabb")
    model = FlowOCT(depth=1, solver=solver, accelerate=False, constraints="demographic_parity")
    fit = {"sensitive_features": groups, "sample_weight": [6, 4, 5, 5]}
    assert model.set_params(tol=0.1).fit(x, y, **fit).objective_value_ == 20
    assert model.set_params(tol=0.1 - 5e-11).fit(x, y, **fit).objective_value_ == 11


def test_auto_takes_gurobi_as_far_as_its_licence_goes():
    assert FlowOCT().fit(*SMALL).solver_ == "gurobi"
    try:
        FlowOCT(solver="gurobi").fit(X, Y)
    except LicenceError as error:
        assert 'Use solver="highs"' in str(error)
        assert FlowOCT().fit(X, Y).solver_ == "highs"
    else:
        pytest.skip("this Gurobi licence has no size limit")


def test_without_a_usable_licence(tmp_path, monkeypatch):
    (tmp_path / "gurobi.lic").write_text("TYPE=PIP\nVERSION=1\nEXPIRATION=2001-01-01\nKEY=0\n")
    monkeypatch.setenv("GRB_LICENSE_FILE", str(tmp_path / "gurobi.lic"))
    assert BendersOCT().fit(*SMALL).solver_ == "highs"
    with pytest.raises(LicenceError, match=r"no usable licence.*Renew"):
        BendersOCT(solver="gurobi").fit(*SMALL)


def test_without_gurobipy(monkeypatch):
    monkeypatch.setitem(sys.modules, "gurobipy", None)
    monkeypatch.delitem(sys.modules, "fair_odt_plugins.solvers._gurobi", raising=False)
    assert BendersOCT().fit(*SMALL).solver_ == "highs"
    with pytest.raises(ImportError, match="pip install gurobipy"):
        BendersOCT(solver="gurobi").fit(*SMALL)


def test_a_users_environment_is_shared_by_clones_and_left_open():
    with gurobipy.Env(params={"OutputFlag": 0}) as env:
        model = clone(BendersOCT(gurobi_env=env, solver_params={"Seed": 3})).fit(*SMALL)
        assert model.gurobi_env is env
        assert model.fit(*SMALL).status_ == pickle.loads(pickle.dumps(model)).status_ == "optimal"


def test_an_unknown_solver_parameter_is_refused(solver):
    with pytest.raises(ValueError, match="does not accept the parameter Speed=1"):
        FlowOCT(solver=solver, solver_params={"Speed": 1}).fit(*SMALL)


def test_the_thread_count_can_change_between_fits(solver):
    models = [FlowOCT(solver=solver, accelerate=False, num_threads=n) for n in (1, 2, 1)]
    assert len({model.fit(*SMALL).objective_value_ for model in models}) == 1


@pytest.mark.parametrize("kind", [FlowOCT, BendersOCT])
def test_a_model_too_large_is_refused_before_it_is_built(kind):
    data = np.random.default_rng(0).integers(2, size=(2000, 41))
    with pytest.raises(TooLargeError, match=r"2,000 distinct rows.* GB .*Reduce depth"):
        kind(depth=25).fit(data[:, 1:], data[:, 0])
