"""A rule knows what it reads and what it means, and says when it is of little use."""

import sys
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.metrics import get_scorer, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import oracles
from fair_odt_adapters.fairlearn import (
    LeafRelabelClassifier,
    RandomizedThresholdClassifier,
    RejectOptionClassifier,
)
from fair_odt_plugins import (
    ConstantRuleWarning,
    FlowOCT,
    OptimalTreeClassifier,
    Parity,
    Rule,
    SmallGroupWarning,
    load_rule,
    monitor,
    predict_lazy,
    save_rule,
)

DP = "demographic_parity"
NUMBERS = ["age", "education_num", "capital_gain", "capital_loss", "hours_per_week"]


@pytest.fixture
def stored(tmp_path):
    def round_trip(rule):
        save_rule(rule, tmp_path / "rule.json")
        return load_rule(tmp_path / "rule.json")

    return round_trip


def cart(depth=4):
    return DecisionTreeClassifier(max_depth=depth, random_state=0)


def test_a_ratio_is_never_judged_on_a_label_that_nobody_chose(stored):
    sex = np.repeat(["f", "m"], 20_000)
    X = (np.arange(40_000) % 1000 < np.where(sex == "f", 30, 75))[:, None]
    y = np.where(X[:, 0], "approved", "denied")
    tree = stored(
        OptimalTreeClassifier(constraints=DP, tol=0.05).fit(X, y, sensitive_features=sex).tree_
    )
    asked = {"sensitive_features": sex, "constraints": Parity(DP, ratio=0.8)}
    with pytest.raises(ValueError, match="Set pos_label"):
        monitor(tree, X, **asked)
    report = monitor(tree, X, **asked, pos_label="approved")
    assert (report.status, report.bounds["estimate"].item()) == ("broken", pytest.approx(0.4))
    np.testing.assert_allclose(report.by_group["fitted_selection_rate"], [0.03, 0.075])


@pytest.mark.parametrize("output", ["default", "pandas"])
@pytest.mark.parametrize("step", [StandardScaler, MinMaxScaler, SimpleImputer])
def test_a_relabelled_pipelines_rule_refuses_raw_rows(adult, stored, step, output):
    X, y, sex = adult.X[NUMBERS][:9000].astype(float), adult.y[:9000], adult.X["sex"][:9000]
    X["age"] = X["age"].mask(X.index % 10 == 0)
    pipeline = make_pipeline(step(), cart()).set_output(transform=output)
    model = LeafRelabelClassifier(pipeline, tol=0.08).fit(X, y, sensitive_features=sex)
    rule = stored(model.rule_)
    assert "transformed(age) <=" in str(rule.tree) and "transformed X" in str(rule)
    for unmarked in (X, X.to_numpy(), model.estimator_[0].transform(X)):
        with pytest.raises(ValueError, match="tree_input"):
            monitor(rule, unmarked, sensitive_features=sex)
    assert (rule.predict(model.tree_input(X)) == model.predict(X)).all()


@pytest.mark.parametrize("given", ["columns", "series", "array", "positions"])
@pytest.mark.parametrize("kind", [LeafRelabelClassifier, OptimalTreeClassifier, FlowOCT])
def test_a_blind_method_never_reads_the_group(kind, given):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(2, size=(300, 4)), columns=["a", "sex", "b", "c"])
    y, swapped = X["sex"] | X["a"] & X["b"], X.assign(sex=1 - X["sex"])
    model = kind(cart()) if kind is LeafRelabelClassifier else kind()
    model.set_params(constraints=DP, tol=1.0)
    groups = {"series": X["sex"], "array": np.where(X["sex"], "m", "f")}.get(given)
    model.set_params(sensitive_columns={"columns": "sex", "positions": 1}.get(given))
    if given in ("array", "positions"):
        X, swapped = X.to_numpy(), swapped.to_numpy()
    decisions = model.fit(X, y, sensitive_features=groups).predict(X)
    rule = getattr(model, "rule_", None) or model.tree_
    assert (model.predict(swapped) == decisions).all() and (
        rule.predict(swapped) == decisions
    ).all()
    assert model.n_features_in_ == 4


def test_a_prefit_tree_that_reads_the_group_says_so(stored):
    X = pd.DataFrame({"sex_Male": np.arange(200) % 2, "b": np.arange(200) % 5})
    y, sex = X["sex_Male"] | (X["b"] > 2), np.where(X["sex_Male"], "m", "f")
    model = LeafRelabelClassifier(cart().fit(X, y), prefit=True, tol=0.7)
    rule = stored(model.fit(X, y, sensitive_features=sex).rule_)
    assert "reads the group to decide, in 'sex_Male'" in str(rule)


def test_monitoring_names_a_column_that_has_gone_missing(adult, stored):
    X, sex = adult.X[NUMBERS], adult.X["sex"]
    model = OptimalTreeClassifier(constraints=DP, tol=0.1).fit(X, adult.y, sensitive_features=sex)
    tree = stored(model.tree_)
    assert monitor(tree, X, sensitive_features=sex).shifts == []
    name = NUMBERS[tree.splits[0].column]
    report = monitor(
        tree, X.assign(**{name: X[name].mask(X.index % 2 == 0)}), sensitive_features=sex
    )
    assert f"{name!r} is missing in 50% of the rows, against 0% in fit" in str(report)
    rates = report.by_group
    assert (abs(rates["selection_rate"] - rates["fitted_selection_rate"]) > 0.01).all()


def test_a_trees_score_ranks_its_leaves_and_agrees_with_its_decisions(adult):
    X, y, sex = adult.X[NUMBERS], adult.y, adult.X["sex"]
    plain, fair = OptimalTreeClassifier(depth=3), OptimalTreeClassifier(depth=3, constraints=DP)
    for model in (plain.fit(X, y), fair.fit(X, y, sensitive_features=sex)):
        assert ((model.decision_function(X) > 0) == model.predict(X)).all()
    frequencies = y.groupby(plain.apply(X)).transform("mean")
    assert get_scorer("roc_auc")(plain, X, y) == pytest.approx(
        roc_auc_score(y, frequencies), abs=1e-4
    )
    on_top = RandomizedThresholdClassifier(plain, prefit=True).fit(X, y, sensitive_features=sex)
    assert len(set(on_top.model_scores(X))) == len(plain.tree_.leaves)


@pytest.mark.parametrize("seed", range(25))
def test_relabelling_is_optimal_under_weights_of_any_range(seed):
    rng = np.random.default_rng(seed)
    scores, y, groups, _ = oracles.random_case(rng, 2, 40)
    X, w, constraints = scores[:, None], 10 ** rng.uniform(0, 12, 40), [Parity(DP, 0.02)]
    tree = cart(None).fit(X, y)
    leaf = np.unique(tree.apply(X), return_inverse=True)[1]
    labellings = np.arange(2 ** (leaf.max() + 1))[:, None] >> leaf & 1
    model = LeafRelabelClassifier(tree, prefit=True, method="exact")
    model.fit(X, y, sensitive_features=groups, sample_weight=w)
    best = oracles.best_of(labellings, constraints, "accuracy_score", y, groups, w)
    assert model.score(X, y, w) == pytest.approx(best, abs=1e-8)


MODELS = [
    RandomizedThresholdClassifier(cart(2)),
    RejectOptionClassifier(cart(2)),
    LeafRelabelClassifier(cart(2)),
    OptimalTreeClassifier(depth=1, constraints=DP),
    OptimalTreeClassifier(depth=1),
]


@pytest.mark.filterwarnings("ignore:Groups were given")
@pytest.mark.parametrize("model", MODELS)
def test_a_rule_that_accepts_nobody_says_why(model):
    rng = np.random.default_rng(0)
    X, groups = rng.integers(4, size=(4000, 1)), rng.integers(2, size=4000)
    with pytest.warns(
        ConstantRuleWarning, match=r"0 for ([\d,]+) of \1 .* only (9|10)% .*balanced"
    ) as seen:
        model.fit(X, (rng.random(4000) < 0.06 * X[:, 0]) * 1, sensitive_features=groups)
    assert {warning.filename for warning in seen} == {__file__}
    with warnings.catch_warnings():
        warnings.simplefilter("error", ConstantRuleWarning)
        warnings.simplefilter("error", SmallGroupWarning)
        clone(model).set_params(tol=0.1).fit(X, (X[:, 0] > 1) * 1, sensitive_features=groups)


def test_small_groups_that_force_a_constant_are_named(adult, compas):
    known = adult.X["native_country"].notna()
    cases = [
        (LeafRelabelClassifier(cart()), adult.X[NUMBERS][known], adult.y[known], "Holand"),
        (OptimalTreeClassifier(constraints=DP), compas.X, compas.y, "Native American"),
    ]
    groups = adult.X["native_country"][known], compas.X["race"]
    for (model, X, y, name), group in zip(cases, groups, strict=True):
        with (
            pytest.warns(SmallGroupWarning, match=name),
            pytest.warns(ConstantRuleWarning, match=f"merge {group.name} = '{name}"),
        ):
            model.fit(X, y, sensitive_features=group)


def test_a_file_names_the_objective_that_was_used(stored, tmp_path):
    rng = np.random.default_rng(0)
    X, y, costs = rng.integers(2, size=(300, 4)), rng.integers(2, size=300), rng.random(300)
    model = OptimalTreeClassifier(obj_mode="custom", constraints=DP, tol=0.1)
    tree = stored(model.fit(X, y, costs, sensitive_features=np.arange(300) % 2).tree_)
    assert "accuracy_score" not in (tmp_path / "rule.json").read_text()
    assert f"each row's cost is {np.average(model.predict(X) == y, weights=costs):.4f}" in str(tree)
    assert "custom" in tree.maximised


@dataclass(frozen=True, repr=False)
class Cutoff(Rule):
    """A third party's rule."""

    kind = "tests.cutoff"
    takes_scores, classes, fairness = True, (0, 1), None
    level: float

    def chances(self, cases):
        return np.eye(2)[(np.ravel(cases.scores) >= self.level) * 1]

    def to_document(self):
        return {"level": self.level}

    @classmethod
    def from_document(cls, document, classes, fairness):
        return cls(document["level"])


def test_a_third_partys_rule_is_saved_loaded_and_monitored(stored, tmp_path):
    rule, table = stored(Cutoff(0.5)), pd.DataFrame({"p": np.arange(1000) / 1000})
    assert rule == Cutoff(0.5)
    report = monitor(rule, table["p"], sensitive_features=table["p"] > 0.2, constraints=DP)
    assert (report.status, report.bounds["estimate"].item()) == ("broken", 500 / 799)
    assert predict_lazy(rule, table, score="p")["decision"].sum() == 500
    path = tmp_path / "rule.json"
    path.write_text(path.read_text().replace("tests.cutoff", "this.Rule"))
    with pytest.raises(ValueError, match="Import the package that defines it"):
        load_rule(path)
    assert "this" not in sys.modules
