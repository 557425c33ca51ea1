"""A stop names its real reason, and the kernels and HiGHS leave the process as they found it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import highspy
import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

import fair_odt_plugins
from fair_odt_adapters.fairlearn import RandomizedThresholdClassifier
from fair_odt_plugins import BendersOCT, FlowOCT

rng = np.random.default_rng(0)
X = rng.integers(2, size=(60, 9))
Y = rng.integers(2, size=60)


@pytest.mark.parametrize(
    ("kind", "solver", "params", "status", "words"),
    [
        (FlowOCT, "highs", {"mip_rel_gap": 0.9}, "gap_limit", "gap limit"),
        (FlowOCT, "highs", {"mip_max_nodes": 0}, "node_limit", "node limit"),
        (BendersOCT, "highs", {"mip_max_nodes": 0}, "node_limit", "node limit"),
        (BendersOCT, "highs", {"time_limit": 0.05}, "time_limit", "solver's time limit"),
        (BendersOCT, "gurobi", {"MIPGap": 0.9}, "gap_limit", "gap limit"),
        (BendersOCT, "gurobi", {"NodeLimit": 1}, "node_limit", "node limit"),
    ],
)
def test_a_solvers_own_limit_gives_a_tree_and_its_reason(kind, solver, params, status, words):
    model = kind(depth=3, solver=solver, accelerate=False, solver_params=params)
    with pytest.warns(ConvergenceWarning, match=words):
        model.fit(X, Y)
    assert model.status_ == status
    assert (model.predict(X) == Y).sum() == model.objective_value_ < model.objective_bound_


def test_a_fit_and_the_callers_own_highs_do_not_mind_each_others_thread_count():
    model = RandomizedThresholdClassifier("precomputed")
    scores = rng.random(60)
    for _ in range(2):
        model.fit(scores, Y, sensitive_features=X[:, 0])
        highs = highspy.Highs()
        highs.setOptionValue("output_flag", False)
        highs.setOptionValue("threads", 4)
        highs.addVar(0, 1)
        assert highs.run() == highspy.HighsStatus.kOk
    highspy.Highs.resetThreadScheduler(True)


def test_a_kernel_follows_the_file_that_it_inlines_and_needs_no_cache(tmp_path):
    lanes = tmp_path / "lanes.py"
    shutil.copy(Path(fair_odt_plugins.__file__).parent / "trees/search/_lanes.py", lanes)
    source = lanes.read_text() + "\n@helper\ndef answer():\n    return VALUE\n"
    (tmp_path / "user.py").write_text(
        "from lanes import answer, kernel\n@kernel\ndef ask():\n    return answer()\nprint(ask())"
    )
    env = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"}
    env |= {"HOME": str(lanes), "XDG_CACHE_HOME": str(lanes)}

    def run(value):
        lanes.write_text(source.replace("VALUE", str(value)))
        return int(
            subprocess.check_output([sys.executable, "-B", "user.py"], cwd=tmp_path, env=env)
        )

    assert (run(1), run(2)) == (1, 2)
    # A file in the folder's place is unwritable even for root.
    shutil.rmtree(tmp_path / "__pycache__")
    (tmp_path / "__pycache__").touch()
    assert run(3) == 3
