"""confidence= in every method, on a population of so few kinds that its rates are known exactly."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from aif360.datasets import BinaryLabelDataset
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier

import oracles
from fair_odt_adapters import load_method
from fair_odt_adapters.fairlearn import (
    LeafRelabelClassifier,
    RandomizedThresholdClassifier,
    RejectOptionClassifier,
    ScoreAdjustmentClassifier,
    SegmentThresholdClassifier,
)
from fair_odt_plugins import (
    Capacity,
    FlowOCT,
    GroupShares,
    InfeasibleConstraintError,
    MinimumRate,
    OptimalTreeClassifier,
    Parity,
    load_rule,
    save_rule,
)
from fair_odt_plugins.metrics import parity_gap

DP = "demographic_parity"
KINDS = pd.DataFrame(list(product([0, 1], repeat=7)), columns=[*"abcde", "group", "y"])
ODDS = KINDS[list("abcde")] @ [1.5, 1.1, 0.9, 0.7, 0.4] - 2.3
SHARE = (
    1 / (1 + np.exp(ODDS * (1 - 2 * KINDS["y"]))) * np.where(KINDS["a"] == KINDS["group"], 0.8, 0.2)
).to_numpy()
SHARE = SHARE / SHARE.sum()
X, Y, GROUP = KINDS[list("abcde")], KINDS["y"].to_numpy(), KINDS["group"].to_numpy()
TREE = DecisionTreeClassifier(max_depth=5).fit(X, Y, sample_weight=SHARE)
MODELS = {
    "thresholds": RandomizedThresholdClassifier(TREE, prefit=True),
    "reject": RejectOptionClassifier(TREE, prefit=True, threshold="auto"),
    "relabel": LeafRelabelClassifier(DecisionTreeClassifier(max_depth=4, random_state=0)),
    "points": ScoreAdjustmentClassifier(TREE, prefit=True),
    "segments": SegmentThresholdClassifier(TREE, prefit=True),
    "search": OptimalTreeClassifier(depth=3),
    "flow": FlowOCT(depth=2, solver="highs"),
}
ASKED = [
    [Parity(DP, 0.12)],
    [Parity("equalized_odds", 0.2)],
    [Parity(DP, ratio=0.7, reference=1), Capacity(at_most=0.5)],
    [Parity("error_rate_parity", 0.1), MinimumRate("true_positive_rate", 0.6)],
]


def fitted(name, seed, rows=8000, fit=None, **params):
    drawn = np.random.default_rng(seed).choice(len(SHARE), rows, p=SHARE)
    model = clone(MODELS[name]).set_params(**{"confidence": 0.95} | params)
    given = {"sensitive_features": GROUP[drawn]} | (fit or {})
    return model.fit(X.iloc[drawn], Y[drawn], **given), drawn


@pytest.mark.parametrize("asked", range(len(ASKED)))
@pytest.mark.parametrize("name", MODELS)
def test_the_bound_holds_in_the_population_and_the_rule_is_of_use(name, asked, tmp_path):
    model, drawn = fitted(name, asked, constraints=ASKED[asked])
    p = model.predict_proba(X, sensitive_features=GROUP)[:, 1]
    assert oracles.excess(ASKED[asked], p, Y, GROUP, SHARE) <= 0
    assert np.where(Y, p, 1 - p) @ SHARE > 0.58
    assert name == "thresholds" or set(p) == {0, 1}
    save_rule(getattr(model, "rule_", None) or model.tree_, tmp_path / "rule.json")
    rule, named = load_rule(tmp_path / "rule.json"), drawn[model.rule_rows_]
    assert rule.confidence == 0.95 and rule.problem.constraints == tuple(ASKED[asked])
    assert f"certified on {rule.problem.certificate.rows:,} rows" in str(rule)
    both, first = np.c_[1 - p, p][named], ASKED[asked][0]
    figure = parity_gap(Y[named], both, sensitive_features=GROUP[named], constraint=first)
    assert f"Reached: {figure:.4f}" in str(rule)


@pytest.mark.parametrize("name", list(MODELS)[1:5])
def test_too_few_rows_are_an_error_that_says_how_many_are_needed(name):
    with pytest.raises(
        InfeasibleConstraintError, match=r"No useful rule .* rows and needs about 8,\d00"
    ):
        fitted(name, 0, rows=200, constraints=DP, tol=0.05)


@pytest.mark.parametrize("name", ["reject", "search"])
@pytest.mark.parametrize(
    ("params", "fit", "cause"),
    [
        ({"constraints": "average_odds"}, {}, "cannot take average_odds"),
        ({"constraints": DP, "tol": 0}, {}, "set tol above 0"),
        ({"constraints": DP}, {"sample_weight": np.arange(600)}, "sample_weight"),
        (
            {"constraints": DP},
            {"sensitive_features": GroupShares([[0.4, 0.6]] * 600)},
            "GroupShares",
        ),
    ],
)
def test_what_no_proof_covers_is_refused(name, params, fit, cause):
    with pytest.raises(ValueError, match=cause):
        fitted(name, 0, 600, fit, **params)


def test_rows_that_depend_on_each_other_are_refused_and_strata_are_covered():
    with pytest.raises(ValueError, match="groups= that repeat"):
        fitted("relabel", 0, 600, {"groups": np.arange(600) // 2})
    strata = np.arange(8000) % 2
    for name in ("thresholds", "reject"):
        model, _ = fitted(name, 1, fit={"control_features": strata}, tol=0.15)
        for stratum in (0, 1):
            p = model.predict_proba(X, sensitive_features=GROUP, control_features=0 * Y + stratum)
            assert oracles.excess([Parity(DP, 0.15)], p[:, 1], Y, GROUP, SHARE) <= 0


@pytest.mark.parametrize("name", MODELS)
def test_a_group_that_is_absent_from_a_stratum_is_refused(name):
    group = np.arange(900) % 3
    strata = np.where((np.arange(900) < 450) | (group == 2), "north", "south")
    given = {"sensitive_features": group, "control_features": strata}
    with pytest.raises(ValueError, match=r"no rows of group = 2 in stratum 'south'.*Merge"):
        fitted(name, 0, 900, given, constraints=DP, tol=0.2)


def test_a_constraint_by_one_column_needs_only_that_column_in_each_stratum():
    rng = np.random.default_rng(0)
    groups = pd.DataFrame({"sex": rng.integers(2, size=4000), "old": rng.integers(2, size=4000)})
    given = {"sensitive_features": groups, "control_features": groups["old"]}
    model, _ = fitted("relabel", 0, 4000, given, constraints=Parity(DP, 0.3, by="sex"))
    assert model.rule_.confidence == 0.95


@pytest.mark.parametrize(
    "method", ["reject_option", "segment_thresholds", "leaf_relabelling", "optimal_tree"]
)
def test_aif360_certifies_too(method):
    rows = KINDS.sample(6000, weights=SHARE, replace=True, random_state=0, ignore_index=True)
    true = BinaryLabelDataset(df=rows, label_names=["y"], protected_attribute_names=["group"])
    pred = true.copy(deepcopy=True)
    pred.scores = TREE.predict_proba(rows[list("abcde")])[:, 1:]
    tree = DecisionTreeClassifier(max_depth=4).fit(KINDS.iloc[:, :6], Y, sample_weight=SHARE)
    options = {"estimator": tree} if method == "leaf_relabelling" else {}
    model = load_method("aif360", method)(
        [{"group": 0}], [{"group": 1}], tol=0.15, confidence=0.9, **options
    )
    model.fit(*[true, pred][: 1 + (method != "optimal_tree")])
    assert (getattr(model, "rule_", None) or model.tree_).confidence == 0.9


def test_no_rule_is_certified_on_rows_of_one_class():
    group = np.arange(40) % 2
    asked = Parity("demographic_parity", ratio=0.8, reference=0)
    model = RejectOptionClassifier("precomputed", constraints=asked, confidence=0.8, pos_label=1)
    aside = model.fit(0.3 + 0.4 * group, group, sensitive_features=group).rule_rows_
    assert "Reached: inf" in str(model.rule_)
    y = np.where(np.isin(np.arange(40), aside), 0, group)
    with pytest.raises(InfeasibleConstraintError, match="No useful rule"):
        model.fit(0.3 + 0.4 * group, y, sensitive_features=group)
