"""An AIF360 algorithm has its twin's parameters, and delivers a constraint or refuses it."""

import inspect
import pickle
import pydoc
import re

import numpy as np
import pandas as pd
import pytest
from aif360.datasets import BinaryLabelDataset
from aif360.metrics import ClassificationMetric
from sklearn.tree import DecisionTreeClassifier

from fair_odt_adapters import available_methods, load_method
from fair_odt_adapters.aif360._base import GroupTransformer
from fair_odt_adapters.aif360._twins import parameters_of
from fair_odt_plugins import MinimumRate
from fair_odt_plugins.problem import UnsupportedConstraintError

pytestmark = pytest.mark.filterwarnings("ignore::fair_odt_plugins.SmallGroupWarning")

SIDES = {"unprivileged_groups": [{"g": 0}], "privileged_groups": [{"g": 1}]}
RELEASED = {
    "reject_option": "constraints tol objective theta threshold confidence",
    "randomized_thresholds": "constraints tol objective flip confidence seed draw_key",
    "segment_thresholds": "constraints tol objective max_segments segment_columns time_limit",
    "leaf_relabelling": "estimator constraints tol objective method time_limit confidence",
    "optimal_tree": "constraints tol depth _lambda max_splits time_limit confidence",
}
METHODS = available_methods()["aif360"]
DECIDE_ALL_ROWS = {"score_adjustment", "segment_thresholds", "optimal_tree"}


def build(method, true=None, **params):
    if method == "leaf_relabelling":
        tree = DecisionTreeClassifier(max_depth=4, random_state=0)
        params["estimator"] = tree if true is None else tree.fit(true.features, true.labels[:, 0])
    return load_method("aif360", method)(**SIDES, **params)


@pytest.mark.parametrize("method", RELEASED)
def test_parameters_and_defaults_are_the_twins(method):
    kind = load_method("aif360", method)
    ours = inspect.signature(kind).parameters
    twins = inspect.signature(load_method("fairlearn", method)).parameters
    assert set(RELEASED[method].split()) <= set(ours)
    assert set(ours) - set(twins) <= {*SIDES, "seed"}
    algorithm = pickle.loads(pickle.dumps(build(method)))
    shown = pydoc.render_doc(kind, renderer=pydoc.plaintext)
    for name in set(ours) & set(twins) - {"estimator", "constraints"}:
        assert getattr(algorithm, name) == ours[name].default == twins[name].default
        assert f" {name} : " in shown
    assert algorithm.constraints == "demographic_parity"


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", ["tolerance", "pos_label", "sensitive_columns", "missing_groups"])
def test_an_unknown_parameter_or_one_that_the_dataset_settles_is_refused_at_once(method, name):
    with pytest.raises(TypeError, match=f"processing.*'{name}'"):
        build(method, **{name: 1})


def test_a_twins_new_parameter_needs_no_edit():
    class Twin:
        """A method.

        Parameters
        ----------
        novelty : int, default=7
            Its first line,
            and its second.
        """

        def __init__(self, *, novelty=7):
            self.novelty = novelty

    @parameters_of(Twin)
    class Algorithm(GroupTransformer):
        """The same method.

        Parameters
        ----------
        $twin_parameters
        """

    assert Algorithm(**SIDES).novelty == 7
    assert Algorithm(**SIDES, novelty=8).novelty == 8
    assert "novelty : int, default=7\n    Its first line,\n    and its second." in Algorithm.__doc__


def datasets(n_groups):
    """The model overrates every group but 1, and group 2, which is on neither side, the most."""
    rng = np.random.default_rng(0)
    group = rng.integers(n_groups, size=450)
    scores = rng.integers(1, 20, 450) / 20
    y = rng.random(450) < scores * np.array([0.85, 1, 0.6])[group]
    frame = pd.DataFrame({"x": scores, "z": rng.random(450) < 0.2 + 0.6 * (group == 1)})
    true = BinaryLabelDataset(
        df=frame.assign(g=group, y=y), label_names=["y"], protected_attribute_names=["g"]
    )
    pred = true.copy(deepcopy=True)
    pred.scores = scores[:, None]
    pred.labels = (pred.scores > 0.5) * 1.0
    return true, pred


def decide(method, true, pred, **params):
    given = [true] if method == "optimal_tree" else [true, pred]
    return build(method, true, **params).fit_predict(*given)


def precision(true, fair, group=None):
    """In expectation: the scores of a result are the probabilities of acceptance."""
    among = slice(None) if group is None else true.protected_attributes[:, 0] == group
    return np.average(true.labels[among, 0], weights=fair.scores[among, 0])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n_groups", [2, 3])
def test_a_floor_on_overall_precision_holds_for_everybody_or_is_refused(method, n_groups):
    true, pred = datasets(n_groups)
    floor = MinimumRate("precision", 0.75, overall=True)
    assert ClassificationMetric(true, pred, **SIDES).precision() < 0.73
    params = {"threshold": "auto"} if method == "reject_option" else {}
    if n_groups == 3 and method not in DECIDE_ALL_ROWS:
        with pytest.raises(UnsupportedConstraintError, match=f"{re.escape(str(floor))}.*neither"):
            decide(method, true, pred, constraints=floor, **params)
    else:
        fair = decide(method, true, pred, constraints=floor, **params)
        assert precision(true, fair) >= 0.75 - 1e-9


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n_groups", [2, 3])
def test_predictive_parity_holds_between_the_sides_or_is_refused(method, n_groups):
    true, pred = datasets(n_groups)
    params = {"constraints": "predictive_parity", "tol": 0.03}
    before = ClassificationMetric(true, pred, **SIDES)
    assert abs(before.precision(privileged=True) - before.precision(privileged=False)) > 0.05
    if method in ("leaf_relabelling", "optimal_tree"):
        with pytest.raises(UnsupportedConstraintError, match="cannot take predictive_parity"):
            decide(method, true, pred, **params)
    else:
        fair = decide(method, true, pred, **params)
        assert abs(precision(true, fair, 0) - precision(true, fair, 1)) <= 0.03 + 1e-9
