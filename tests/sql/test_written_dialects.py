"""What can be checked without the engine, and the refusals that come before any engine."""

import re

import numpy as np
import pandas as pd
import pytest
import sqlglot

from fair_odt_adapters.fairlearn import SegmentThresholdClassifier
from fair_odt_plugins import OptimalTreeClassifier
from fair_odt_plugins.datasets import load_adult
from sql.engines import DuckDB

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
WRITTEN = ["bigquery", "clickhouse", "hive", "oracle", "redshift", "snowflake", "spark", "trino"]


def tree_for(table, decisions):
    return OptimalTreeClassifier(depth=3).fit(pd.DataFrame(table), decisions).tree_


@pytest.fixture(scope="module")
def tree():
    table = {
        "city": ["艺术", "${x}", None, "b"] * 4,
        "owns": np.repeat([True, False], 8),
        "debt": np.tile(np.repeat([1.0, 3.0], 4), 2),
    }
    frame = pd.DataFrame(table)
    by_city = frame["city"].isin(["艺术", "${x}"])
    return tree_for(table, np.where(frame["owns"], by_city, frame["debt"] < 2))


@pytest.mark.parametrize("dialect", [*WRITTEN, "tsql"])
def test_each_dialect_parses(tree, dialect):
    assert isinstance(sqlglot.parse_one(tree.to_sql(dialect), dialect), sqlglot.exp.Case)


def test_tsql_has_no_booleans_and_marks_unicode():
    sql = tree_for({"city": ["艺术", "b", "c"]}, [True, False, False]).to_sql("tsql")
    assert "N'艺术'" in sql
    assert not re.search("true|false", sql, re.IGNORECASE)


def test_oracle_marks_a_literal_that_is_no_number():
    assert re.search(r"e\+200d\b", tree_for({"x": [1e200, 3e200]}, [0, 1]).to_sql("oracle"))


@pytest.mark.parametrize("decisions", [[1, 0, 0], [0, 1, 0], [0, 0, 1]])
def test_redshift_casts_no_boolean(decisions):
    assert "CAST" not in tree_for({"owns": [True, False, None]}, decisions).to_sql("redshift")


def test_spark_is_shown_no_variable():
    assert "${" not in tree_for({"x": ["${x}", "b", "c"]}, [1, 0, 0]).to_sql("spark")
    with pytest.raises(ValueError, match="for a variable"):
        tree_for({"${x}": [1, 2]}, [0, 1]).to_sql("spark")


def test_names_that_differ_only_in_case_are_refused_where_they_are_one_column():
    tree = tree_for({"age": [1, 1, 5, 5], "Age": [1, 5, 1, 5]}, [0, 1, 1, 0])
    with pytest.raises(ValueError, match="ignores case"):
        tree.to_sql("duckdb")
    assert tree.to_sql("postgres")
    assert tree.to_sql("duckdb", columns={"Age": "car_age"})


def test_a_column_named_score_is_not_taken_for_the_models_scores():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"score": rng.integers(300, 850, 300), "p": rng.random(300)})
    y = table["p"] + (table["score"] > 600) / 2 > 0.7
    model = SegmentThresholdClassifier("precomputed", score_column="p", max_segments=2, tol=0.5)
    rule = model.fit(table, y, sensitive_features=rng.normal(table["score"], 200) > 600).rule_
    with pytest.raises(ValueError, match="model_score"):
        rule.to_sql(columns={"score": "p"})
    engine = DuckDB()
    engine.store(table)
    assert engine.decide(rule, columns={"model_score": "p"}) == model.predict(table).tolist()


@pytest.mark.parametrize("dialect", ["duckdb", "postgres", "sqlite"])
def test_each_test_of_a_tree_stands_once(dialect):
    adult = load_adult()
    tree = OptimalTreeClassifier(depth=3).fit(adult.select_dtypes("number"), adult["income"]).tree_
    sql = tree.to_sql(dialect)
    assert tree.n_splits == sql.count(" <= ") == 7
    assert len(sql) < 1500
