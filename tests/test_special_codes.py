"""A declared code is a category, and not a small number, wherever a rule goes."""

import sqlite3
from contextlib import closing
from itertools import product

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

from fair_odt_plugins import Binarizer, OptimalTreeClassifier, load_rule, predict_lazy, save_rule
from fair_odt_plugins.columns import Feature, Features, Split
from fair_odt_plugins.rules import Clause
from fair_odt_plugins.rules._sql import write_sql

rng = np.random.default_rng(0)
MONTHS = rng.choice([-9, -8, np.nan, *range(40)], 900, p=[0.15, 0.15, 0.1, *[0.015] * 40])
X = pd.DataFrame({"months": MONTHS, "debt": rng.integers(50, size=900)})
Y = ((MONTHS >= 0) & (MONTHS <= 12) | (MONTHS == -8)) * 1
SEX = np.where(rng.random(900) < np.where(MONTHS == -8, 0.8, 0.4), "f", "m")
CODES = {"months": {-9: "no record", -8: "no loans"}}


def run_sql(write, table):
    """The decisions on DuckDB, which must be those on SQLite."""
    with closing(sqlite3.connect(":memory:")) as database:
        table.to_sql("people", database)
        found = database.execute(f"SELECT {write('sqlite')} FROM people").fetchall()
    assert duckdb.from_df(table).select(write("duckdb")).fetchall() == found
    return np.ravel(found)


@pytest.fixture(scope="module")
def model():
    model = OptimalTreeClassifier(special_codes=CODES, constraints="demographic_parity", tol=1)
    return model.fit(X, Y, sensitive_features=SEX)


def test_tests_conditions_and_sql_agree_on_every_short_path():
    features = Features((Feature("x", "number", codes=(-9.0, 5.0)),), named=True)
    values = np.array([-10, -9, 0, 3, 4, 5, 6, np.nan])
    passing = {
        Split(0, "<=", 3.0): [-10, 0, 3],
        Split(0, "<=", 5.0): [-10, 0, 3, 4],
        Split(0, "=", -9.0): [-9],
        Split(0, "=", 5.0): [5],
    }
    answers = {test: np.isin(values, listed) for test, listed in passing.items()}
    answers[Split(0, "is missing")] = np.isnan(values)
    for first, second in product(answers, repeat=2):
        assert (features.passes(first, values) == answers[first]).all()
        clauses = []
        expected = np.zeros(len(values))
        for place, (one, other) in enumerate(product([True, False], repeat=2)):
            conditions = features.conditions([(first, one), (second, other)])
            inside = (answers[first] == one) & (answers[second] == other)
            assert (conditions[0].holds(values) == inside).all()
            clauses.append(Clause(conditions, place))
            expected[inside] = place

        def write(dialect, clauses=clauses):
            return write_sql(clauses, range(4), {}, dialect)

        assert (run_sql(write, pd.DataFrame({"x": values})) == expected).all()


@pytest.mark.parametrize("codes", [[-9, -8], {"months": [-8, -9]}, {0: [-9, -8]}, CODES["months"]])
def test_the_binarizer_cuts_only_the_amounts(codes):
    bits = Binarizer(n_bins=2, special_codes=codes).fit_transform(X[["months"]])
    assert list(bits) == ["months <= 19", "months = -9", "months = -8", "months is missing"]
    assert (bits["months <= 19"] == X["months"].between(0, 19)).all()
    assert (bits["months = -9"] == (MONTHS == -9)).all()


def test_a_tree_keeps_its_codes_in_a_file_in_sql_and_lazily(model, tmp_path):
    assert not [test for test in model.candidate_tests_ if "<= -" in test]
    save_rule(model.tree_, tmp_path / "rule.json")
    for rule in (model.tree_, load_rule(tmp_path / "rule.json")):
        assert "months = -8?" in rule.to_text() and "months <= 12?" in rule.to_text()
        assert (rule.predict(X) == Y).all()
        assert (run_sql(rule.to_sql, X) == Y).all()
        lazy = predict_lazy(rule, pl.DataFrame(X.to_dict("list")).lazy())
        assert (lazy.collect()["decision"].to_numpy() == Y).all()
        table = rule.explain(X)
        assert set(table["reasons"][MONTHS == -9]) == {"months is -9 (no record)"}
        assert set(table["reasons"][MONTHS == -8]) == {"months is -8 (no loans)"}
        assert set(table["reasons"][MONTHS > 12]) == {"months is above 12"}


def test_proxies_count_a_code_as_its_own_category(model):
    passes = {"months = -8": MONTHS == -8, "months <= 12": (MONTHS >= 0) & (MONTHS <= 12)}
    assert len(model.tree_.proxies) == 2
    for proxy in model.tree_.proxies:
        people = SEX[passes[proxy.test] == proxy.answer]
        assert proxy.share == pytest.approx((people == proxy.group).mean())


def test_to_sklearn_is_exact_or_refused(model):
    with pytest.raises(ValueError, match="special_codes of 'months'"):
        model.to_sklearn()
    high = X.replace({-9: 99, -8: 98})
    exact = OptimalTreeClassifier(depth=1, special_codes=[98, 99]).fit(high, high["months"] <= 12)
    assert (exact.to_sklearn().predict(high) == exact.predict(high)).all()


@pytest.mark.parametrize(
    ("codes", "message"),
    [
        ({"month": [-9]}, "names 'month', which is not one column"),
        ({"months": ["-9"]}, "must be finite numbers"),
        ([np.nan], "must be finite numbers"),
        ({"months": {-9: 1}}, "must be text"),
        ({"months": [-9], 0: [-8]}, "one column twice"),
        ({"job": [-9]}, "categories already"),
        ({"rate": [999.9]}, "is float32"),
    ],
)
def test_bad_codes_are_refused(codes, message):
    table = X.assign(job="art", rate=np.float32(999.9))
    with pytest.raises(ValueError, match=message):
        Binarizer(special_codes=codes).fit(table)
