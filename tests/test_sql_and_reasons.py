"""SQL on real engines, and reasons in words, against `predict`."""

import sqlite3

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlglot
from sklearn.tree import DecisionTreeClassifier

from fair_odt_adapters.fairlearn import (
    LeafRelabelClassifier,
    RandomizedThresholdClassifier,
    RejectOptionClassifier,
    SegmentThresholdClassifier,
)
from fair_odt_plugins import BendersOCT, OptimalTreeClassifier, predict_lazy

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
NAME, WORDS = 'job"`; DROP TABLE t; --', ["it's", "a\\", "%_", "艺术", "') OR 1=1 --"]


def people(seed, rows=1500):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a b": rng.normal(size=rows), NAME: rng.choice(WORDS, rows)})
    X["select"], X["owns"] = rng.integers(-3, 4, rows) * 0.1, rng.random(rows) < 0.5
    X["a b"], X[NAME] = (X[name].mask(rng.random(rows) < 0.15) for name in ("a b", NAME))
    sex = np.where(rng.random(rows) < 0.25 + 0.5 * X[NAME].isin(WORDS[:2]), "m'", "f")
    effect = X[NAME].map(dict(zip(WORDS, rng.normal(size=5), strict=True))).fillna(-1).astype(float)
    odds = X["a b"].fillna(1) + effect + 4 * X["select"] + X["owns"] + (sex != "f") - 1
    score = 1 / (1 + np.exp(-odds))
    return X.assign(score=score, sex=sex), np.where(rng.random(rows) < score, "o'k", "no")


def in_duckdb(sql, table):
    connection = duckdb.connect()
    connection.register("t", table)
    return [row[0] for row in connection.sql(f"SELECT {sql} FROM t").fetchall()]


def in_sqlite(sql, table):
    connection = sqlite3.connect(":memory:")
    table.to_sql("t", connection)
    return [row[0] for row in connection.execute(f"SELECT {sql} FROM t")]


ENGINES = {"duckdb": in_duckdb, "sqlite": in_sqlite}
COMMON = {"pos_label": "o'k", "sensitive_columns": "sex", "constraints": "demographic_parity"}
MODELS = {
    "tree": (OptimalTreeClassifier(depth=3, tol=0.2, **COMMON), ["a b", NAME, "select", "owns"]),
    "relabel": (
        LeafRelabelClassifier(DecisionTreeClassifier(max_depth=7), **COMMON),
        ["a b", "select"],
    ),
    "segments": (
        SegmentThresholdClassifier("precomputed", score_column="score", max_segments=9, **COMMON),
        ["a b", NAME, "select", "owns", "score"],
    ),
    "reject": (RejectOptionClassifier("precomputed", **COMMON), ["score"]),
}


def fitted(name, seed):
    (model, columns), (table, y) = MODELS[name], people(seed)
    model.fit(table[[*columns, "sex"]], y)
    return model, getattr(model, "rule_", None) or model.tree_, [*columns, "sex"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", MODELS)
def test_sql_decides_as_predict_does(name, seed):
    model, rule, columns = fitted(name, seed)
    table = people(100 + seed)[0]
    table.loc[::7, NAME], table.loc[::11, NAME], table.loc[::13, "select"] = "new", " ", np.nan
    edges = [c.at_most for clause in rule.clauses() for c in clause.conditions if c.column == "a b"]
    near = [e * (1 + shift) for e in edges if e < np.inf for shift in (0, 1e-8, -1e-8, 5e-8)]
    table.loc[: len(near) - 1, "a b"] = near
    expected = model.predict(table[columns]).tolist()
    for dialect, run in ENGINES.items():
        assert run(rule.to_sql(dialect), table) == expected
    lazy = predict_lazy(rule, duckdb.from_df(table), score="score").select("decision")
    assert [row[0] for row in lazy.fetchall()] == expected
    assert isinstance(sqlglot.parse_one(rule.to_sql("postgres"), "postgres"), sqlglot.exp.Case)


@pytest.mark.parametrize("dialect", ENGINES)
def test_an_unknown_group_a_missing_score_and_an_absent_column_get_no_decision(dialect):
    sql = fitted("reject", 0)[1].to_sql(dialect, columns={"score": "p"})
    table = pd.DataFrame(
        {"p": [0.99, 0.99, 0.99, np.nan, np.inf], "sex": ["f", "x", None, "f", "f"]}
    )
    assert ENGINES[dialect](sql, table) == ["o'k", None, None, None, None]
    with pytest.raises((duckdb.Error, sqlite3.Error)):
        ENGINES[dialect](sql, table[["sex"]])


def test_duckdbs_nan_is_missing_and_binary_columns_may_be_booleans():
    X = pd.DataFrame({"x": [1.0, 2, 3, np.nan]})
    tree = DecisionTreeClassifier().fit(X, [1, 0, 0, 1])
    model = LeafRelabelClassifier(tree, prefit=True).fit(
        X, [1, 0, 0, 1], sensitive_features=list("aabb")
    )
    assert duckdb.sql(f"SELECT {model.rule_.to_sql()} FROM (SELECT 'nan'::DOUBLE x)").fetchall()[
        0
    ] == (1,)
    bits = pd.DataFrame({"p": [True, True, False, False], "q": [0, 1, 0, 1]})
    for dialect, run in ENGINES.items():
        assert run(BendersOCT().fit(bits, [0, 1, 1, 0]).to_sql(dialect), bits) == [0, 1, 1, 0]


def test_a_lottery_has_no_sql_and_its_reasons_need_the_ids():
    table, y = people(0)
    model = RandomizedThresholdClassifier("precomputed", **COMMON)
    rule, given = (
        model.fit(table[["score", "sex"]].round(1), y).rule_,
        {"sensitive_features": table["sex"]},
    )
    with pytest.raises(ValueError, match="by chance"):
        rule.to_sql()
    with pytest.raises(ValueError, match="Pass the ids"):
        rule.explain(table["score"], **given)
    found = rule.explain(table["score"], **given, ids=table.index)
    assert (found["decision"] == rule.predict(table["score"], **given, ids=table.index)).all()
    by_lot = rule.predict_proba(table["score"], **given)[:, 1] % 1 > 0
    assert by_lot.any() and (found["reasons"].str.contains("by lot") == by_lot).all()


def test_reasons_merge_each_columns_conditions_and_name_the_nearest_acceptance():
    X = pd.DataFrame({"age": [20, 30, 40, 50] * 3, "job": np.repeat(["art", "law", "sea"], 4)})
    y = np.where(X["age"].between(25, 45) & (X["job"] != "sea"), "yes", "no")
    model = OptimalTreeClassifier(depth=3).fit(X, y)
    cases = pd.DataFrame({"age": [33, 60, np.nan], "job": ["art", "law", "law"]}, index=list("pqr"))
    found = model.explain(cases, pos_label="yes")
    assert found["decision"].tolist() == ["yes", "no", "no"] and list(found.index) == list("pqr")
    assert set(found.loc["p", "reasons"].split("; ")) == {
        "age is above 25 and at most 45",
        "job is something other than sea",
    }
    assert "age is not given" in found.loc["r", "reasons"]
    assert found["nearest"].fillna("").tolist() == ["", *["age is above 25 and at most 45"] * 2]


@pytest.mark.parametrize("name", ["segments", "reject"])
def test_the_threshold_in_a_reason_is_the_one_that_decides(name):
    (model, rule, columns), table = fitted(name, 1), people(5)[0]
    inputs = model.rule_inputs(table[columns])
    found = rule.explain(**inputs)
    assert (found["decision"] == model.predict(table[columns])).all()
    refused = found[(found["decision"] == "no") & found["threshold"].notna()]
    assert len(refused) > 100 and (refused["score"] < refused["threshold"]).all()
    assert refused["nearest"].str.fullmatch(r"the score is at least [\d.e-]+").all()
    raised = table.loc[refused.index].assign(score=refused["threshold"])
    assert (model.predict(raised[columns]) == "o'k").all()
