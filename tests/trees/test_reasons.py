"""A tree's reasons point toward the favourable label, and never toward another group."""

import sqlite3

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from fair_odt_adapters.fairlearn import LeafRelabelClassifier
from fair_odt_plugins import FlowOCT, OptimalTreeClassifier, load_rule, predict_lazy, save_rule

N = 800
rng = np.random.default_rng(0)
OWNS = pd.DataFrame({"owns": np.arange(20) % 2})
SEX = pd.Series(rng.choice(["f", "m"], N), name="sex")
PEOPLE = pd.DataFrame({"income": rng.integers(100, size=N), "is_male": (SEX == "m") * 1})
HIRED = (PEOPLE["income"] + 30 * PEOPLE["is_male"] > 65) * 1


def saved(rule, folder):
    save_rule(rule, folder / "rule.json")
    return load_rule(folder / "rule.json")


@pytest.mark.parametrize("kind", [OptimalTreeClassifier, FlowOCT])
@pytest.mark.parametrize(("good", "bad"), [("Good", "Poor"), ("Good", "Bad"), (0, 1)])
@pytest.mark.parametrize("objective", [None, "accuracy_score"])
def test_a_tree_without_constraints_keeps_pos_label(kind, good, bad, objective, tmp_path):
    is_good = OWNS["owns"] == 1
    model = kind(depth=1, pos_label=good, objective=objective)
    model.fit(OWNS, np.where(is_good, good, bad))
    for rule in (model.tree_, saved(model.tree_, tmp_path)):
        assert rule.favourable_label == good
        assert (rule.explain(OWNS)["nearest"].isna() == is_good).all()
        assert (rule.explain(OWNS, pos_label=bad)["nearest"].isna() != is_good).all()
        assert (predict_lazy(rule, OWNS)["probability"] == is_good).all()


def test_the_favourable_label_is_known_only_if_named_or_conventional():
    words = np.where(OWNS["owns"], "Good", "Bad")
    assert OptimalTreeClassifier().fit(OWNS, OWNS["owns"]).tree_.favourable_label == 1
    tree = OptimalTreeClassifier().fit(OWNS, words).tree_
    assert tree.favourable_label is None and tree.explain(OWNS)["nearest"].notna().all()
    with pytest.raises(ValueError, match="pos_label='good' is not a label"):
        OptimalTreeClassifier(pos_label="good").fit(OWNS, words)


def test_pos_label_may_be_one_of_many_classes():
    X, y = pd.DataFrame({"level": np.arange(30) % 3}), np.tile(["A", "B", "C"], 10)
    nearest = OptimalTreeClassifier(pos_label="A").fit(X, y).explain(X)["nearest"]
    assert nearest[y == "A"].isna().all() and (nearest[y != "A"] == "level is at most 0").all()


def one_hot_tree():
    columns = make_column_transformer((OneHotEncoder(), ["is_male"]), remainder="passthrough")
    return make_pipeline(columns, DecisionTreeClassifier(max_depth=3, random_state=0))


@pytest.mark.parametrize(
    "base",
    [
        DecisionTreeClassifier(max_depth=3, random_state=0),
        OptimalTreeClassifier(),
        one_hot_tree(),
        make_pipeline(StandardScaler(), DecisionTreeClassifier(max_depth=3, random_state=0)),
    ],
)
def test_nearest_never_suggests_another_group(base, tmp_path):
    model = LeafRelabelClassifier(base.fit(PEOPLE, HIRED), prefit=True, tol=0.5)
    model.fit(PEOPLE, HIRED, sensitive_features=SEX)
    X, decisions = model.tree_input(PEOPLE), model.predict(PEOPLE)
    for rule in (model.rule_, saved(model.rule_, tmp_path)):
        table = rule.explain(X)
        assert table["reasons"].str.contains("is_male").any()
        nearest = table["nearest"][decisions == 0]
        assert nearest.str.contains("income").all() and not nearest.str.contains("is_male").any()
    database = sqlite3.connect(":memory:")
    X.to_sql("people", database)
    by_sql = database.execute(f"SELECT {model.rule_.to_sql('sqlite')} FROM people").fetchall()
    database.close()
    assert np.array_equal(np.ravel(by_sql), decisions)


def test_fixed_columns_are_checked_against_the_columns_of_the_fit():
    X = PEOPLE.assign(unused=5)
    model = OptimalTreeClassifier().fit(X, HIRED)
    assert model.explain(X, fixed_columns="unused").equals(model.explain(X))
    for fixed in ("income", ["income"], [0]):
        nearest = model.explain(X, fixed_columns=fixed)["nearest"].dropna()
        assert len(nearest) and not nearest.str.contains("income").any()
    for wrong in (["Income"], [3], [True, False, False]):
        with pytest.raises(ValueError, match=r"fixed_columns names .* in fit were 'income'"):
            model.explain(X, fixed_columns=wrong)
