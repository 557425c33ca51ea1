"""What users of Fairlearn, AIF360, ODTlearn and notebooks try first."""

import html
from dataclasses import dataclass
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
from fairlearn.reductions import EqualizedOdds
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import fair_odt_plugins
from fair_odt_adapters import compare
from fair_odt_adapters.aif360 import RejectOptionPostprocessing
from fair_odt_adapters.fairlearn import (
    LeafRelabelClassifier,
    RandomizedThresholdClassifier,
    RejectOptionClassifier,
    ScoreAdjustmentClassifier,
    SegmentThresholdClassifier,
)
from fair_odt_plugins import (
    BendersOCT,
    Binarizer,
    ConstantRuleWarning,
    FlowOCT,
    OptimalTreeClassifier,
    audit_scores,
    load_rule,
    monitor,
    plots,
    save_rule,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
rng = np.random.default_rng(0)
GROUPS = rng.choice(["<b>a", "$b$"], 1500)
X = pd.DataFrame({"<i>x": rng.normal(GROUPS == "$b$"), "z": rng.normal(size=1500)})
Y = np.where(X.sum(axis=1) + rng.normal(size=1500) > 0.5, "good", "poor")
MODEL = LogisticRegression().fit(X, Y)
BOTH = MODEL.predict_proba(X)


def fitted(kind, estimator=MODEL, data=X, **options):
    model = kind(estimator, **{"prefit": estimator is MODEL, "pos_label": "good"} | options)
    return model.fit(data, Y, sensitive_features=GROUPS)


@pytest.mark.parametrize("pos_label", ["good", "poor"])
def test_both_columns_of_predict_proba_are_the_models_scores(pos_label):
    given = fitted(RejectOptionClassifier, "precomputed", BOTH, pos_label=pos_label)
    expected = fitted(RejectOptionClassifier, pos_label=pos_label)
    decisions = expected.predict(X, sensitive_features=GROUPS)
    assert (given.predict(BOTH, sensitive_features=GROUPS) == decisions).all()
    with pytest.raises(ValueError, match="both columns of predict_proba, as in fit"):
        given.predict(BOTH[:, 1], sensitive_features=GROUPS)
    named = pd.DataFrame(BOTH, columns=MODEL.classes_)
    with pytest.raises(ValueError, match=r"but had \('good', 'poor'\) in fit"):
        given.fit(named, Y, sensitive_features=GROUPS).predict(
            named[["poor", "good"]], sensitive_features=GROUPS
        )


def test_a_wrong_call_is_told_the_right_one():
    with pytest.raises(ValueError, match=r"no Fairlearn EqualizedOdds\. Give a name and a bound"):
        fitted(RejectOptionClassifier, constraints=EqualizedOdds())
    with pytest.raises(ValueError, match=r"got 'z'\. Pass the column itself"):
        RejectOptionClassifier(LogisticRegression()).fit(X, Y == "good", sensitive_features="z")
    with pytest.raises(TypeError, match=r"not its class: RejectOptionClassifier\(\)"):
        methods = {"mine": RejectOptionClassifier}
        compare(LogisticRegression(), X, Y == "good", sensitive_features=GROUPS, methods=methods)
    with pytest.raises(ValueError, match="which add up to 1"):
        fitted(RejectOptionClassifier, "precomputed", X)
    with pytest.raises(ValueError, match="With lower_is_better, X must be one column"):
        fitted(RejectOptionClassifier, "precomputed", BOTH, lower_is_better=True)
    with pytest.raises(ValueError, match=r"fit\(scores, y"):
        fitted(RejectOptionClassifier, "precomputed", None)
    with pytest.raises(ValueError, match='set estimator="precomputed"'):
        fitted(RejectOptionClassifier, MODEL, None)
    with pytest.raises(TypeError, match=r"RejectOptionClassifier\(\.\.\., pos_label='good'\)"):
        RejectOptionClassifier(MODEL).fit(X, Y, sensitive_features=GROUPS, pos_label="good")
    with pytest.raises(ValueError, match='solver="highs"'):
        FlowOCT(solver="cbc").fit(X > 0, Y)


def drawn(plot, *arguments, **options):
    figure = Figure()
    plot(*arguments, ax=figure, **options)
    texts = [text.get_text() for text in figure.findobj(lambda each: hasattr(each, "get_text"))]
    lines = [
        line.get_xydata().tolist()
        for line in figure.findobj(lambda each: hasattr(each, "get_xydata"))
    ]
    return texts, str(lines)


@pytest.mark.parametrize("kind", [LeafRelabelClassifier, SegmentThresholdClassifier])
def test_a_post_processors_tree_takes_a_font_size(kind):
    model = kind(DecisionTreeClassifier(max_depth=2)).fit(X, Y, sensitive_features=GROUPS)
    assert {text.get_size() for text in model.plot_tree(fontsize=14, ax=Figure()).texts} == {14}


def test_an_estimator_is_drawn_as_its_rule_is():
    groups = {"sensitive_features": GROUPS}
    reject = fitted(RejectOptionClassifier)
    for plot, more in ((plots.plot_roc, [Y]), (plots.plot_critical_region, [])):
        expected = drawn(plot, reject.rule_, BOTH[:, 0], *more, **groups)
        assert drawn(plot, reject, X, *more, **groups) == expected
        assert drawn(plot, reject, BOTH[:, 0], *more, **groups) == expected
    points = fitted(ScoreAdjustmentClassifier)
    assert drawn(plots.plot_points, points) == drawn(plots.plot_points, points.rule_)
    tree = make_pipeline(Binarizer(), OptimalTreeClassifier()).fit(X, Y)
    assert drawn(plots.plot_tree, tree) == drawn(plots.plot_tree, tree[-1].tree_)
    assert {text.get_size() for text in tree[-1].plot_tree(fontsize=14, ax=Figure()).texts} == {14}
    with pytest.raises(TypeError, match="draws a ScoreAdjustmentRule"):
        plots.plot_points(reject)
    with pytest.raises(NotFittedError):
        plots.plot_tree(OptimalTreeClassifier())


@pytest.mark.parametrize("kind", [FlowOCT, BendersOCT])
def test_a_tree_says_what_proved_it(kind, tmp_path):
    bits, y = X[:60] > 0, Y[:60]
    assert kind(solver="highs").fit(bits, y).proved_by_ == "search"
    model = kind(solver="highs", accelerate=False).fit(bits, y)
    save_rule(model.tree_, tmp_path / "tree.json")
    assert model.proved_by_ == "highs"
    assert "proved optimal by HiGHS" in str(load_rule(tmp_path / "tree.json"))
    assert kind(time_limit=0, accelerate=False).fit(bits, y).proved_by_ is None


def test_a_tree_says_when_gurobis_licence_sent_it_to_highs():
    pytest.importorskip("gurobipy")
    bits = np.random.default_rng(0).integers(2, size=(600, 12))
    model = FlowOCT().fit(bits, bits[:, 0] ^ bits[:, 1])
    assert ("Gurobi, whose licence" in str(model.tree_)) == (model.solver_ == "highs")


def test_a_notebook_shows_users_text_as_text():
    rules = [
        fitted(RandomizedThresholdClassifier).rule_,
        fitted(ScoreAdjustmentClassifier).rule_,
        OptimalTreeClassifier().fit(X, Y).tree_,
    ]
    for rule in rules:
        shown = rule._repr_html_()
        assert "<table" in shown and "<b>" not in shown and "<i>" not in shown
        assert "&lt;b&gt;a" in shown or "&lt;i&gt;x" in shown
    people = {"sensitive_features": GROUPS, "pos_label": "good"}
    for result in (
        monitor(Y, **people),
        audit_scores(BOTH[:, 0], Y, **people),
        compare("precomputed", BOTH, Y, methods=[], verbose=False, **people),
    ):
        page = html.unescape(result._repr_html_().split('srcdoc="')[1].split('"')[0])
        assert page == result.to_html() and "&lt;b&gt;a" in page


def test_an_aif360_algorithm_prints_as_its_call():
    algorithm = RejectOptionPostprocessing([{"sex": 0}], [{"sex": 1}], tol=0.05)
    assert repr(algorithm) == (
        "RejectOptionPostprocessing(unprivileged_groups=[{'sex': 0}], "
        "privileged_groups=[{'sex': 1}], tol=0.05)"
    )


def test_the_version_is_the_installed_one():
    assert fair_odt_plugins.__version__ == version("fair-odt-plugins")


def test_a_constant_rule_names_the_time_limit_or_the_objective_as_its_cause():
    hurried = OptimalTreeClassifier(constraints="demographic_parity", time_limit=0)
    with pytest.warns((ConstantRuleWarning, ConvergenceWarning)) as caught:
        hurried.fit(X, Y, sensitive_features=GROUPS)
    assert "first: the search was cut short" in str(caught.pop(ConstantRuleWarning).message)
    generous = RandomizedThresholdClassifier(
        "precomputed", objective="selection_rate", pos_label=Y[0]
    )
    with pytest.warns(ConstantRuleWarning, match="first: selection_rate is best with one decision"):
        generous.fit(
            1.0 * (Y[0] == Y),
            Y,
            sensitive_features=GROUPS,
        )


def test_a_subclass_keeps_its_constraints_through_clone_or_is_refused():
    @dataclass
    class Declared(RejectOptionClassifier):
        steps: int = 21

    model = clone(Declared(steps=5, constraints="equalized_odds"))
    assert (model.steps, model.constraints) == (5, "equalized_odds") and "steps=5" in repr(model)
    with pytest.raises(TypeError, match="clone would drop"):

        class Forwarding(RejectOptionClassifier):
            def __init__(self, estimator=None, **keywords):
                super().__init__(estimator, **keywords)
