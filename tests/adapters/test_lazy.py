"""Fitting and deciding in Dask, Polars and DuckDB, against the same in memory."""

from decimal import Decimal

import dask.dataframe as dd
import duckdb
import joblib
import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dask.distributed import Client, LocalCluster
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from fair_odt_adapters import compare
from fair_odt_adapters.fairlearn import (
    RandomizedThresholdClassifier,
    RejectOptionClassifier,
    fit_lazy,
)
from fair_odt_plugins import OptimalTreeClassifier, predict_lazy

N = 60_000
rng = np.random.default_rng(0)
SEX = rng.choice(["f", "m"], N)
SCORE = 1 / (1 + np.exp(rng.normal(0.8 * (SEX == "f"), 1.5)))
SCORE[::50] = rng.choice([0.3, 0.5, 0.7], N // 50)
TABLE = pd.DataFrame(
    {
        "id": np.arange(N) + 2**60,
        "p": SCORE,
        "y": np.where(rng.random(N) < SCORE, "good", "bad"),
        "sex": SEX,
        "band": rng.integers(3, size=N),
        "w": rng.integers(0, 4, size=N) / 2,
    }
)
COLUMNS = {"score": "p", "label": "y", "sensitive_columns": "sex"}


def thresholds(**params):
    return RandomizedThresholdClassifier("precomputed", pos_label="good", **params)


def reject(**params):
    return RejectOptionClassifier("precomputed", pos_label="good", **params)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as c,
    ):
        yield c


@pytest.fixture(params=["dask", "polars", "duckdb"])
def lazy(request):
    if request.param == "dask":
        request.getfixturevalue("client")
        return lambda frame: dd.from_pandas(frame, npartitions=5)
    if request.param == "polars":
        return lambda frame: pl.from_pandas(frame).lazy()
    return duckdb.connect().from_df


def collected(table):
    frame = nw.from_native(table)
    assert isinstance(frame, nw.LazyFrame)
    return frame.collect().to_pandas().sort_values("id", ignore_index=True)


@pytest.mark.parametrize(
    ("model", "extra"),
    [
        (thresholds(constraints="equalized_odds"), {}),
        (thresholds(tol=0.01), {"weight": "w", "control_columns": "band"}),
        (thresholds(tol=0.05, confidence=0.95), {}),
        (reject(), {}),
        (reject(threshold="auto"), {"sensitive_columns": ["sex", "band"]}),
        (reject(theta=0.7), {}),
    ],
)
def test_the_rule_is_exact_on_the_real_scores_and_nearly_the_best(lazy, model, extra):
    columns = COLUMNS | extra
    rule = fit_lazy(clone(model), lazy(TABLE), **columns).rule_
    groups = {"sensitive_features": TABLE[columns["sensitive_columns"]]}
    groups["control_features"] = TABLE.get(extra.get("control_columns"))
    weight = TABLE.get(extra.get("weight"))
    in_memory = clone(model).fit(TABLE["p"], TABLE["y"], sample_weight=weight, **groups).rule_
    # A guarantee is tested on a grid of thresholds, and binning moves that grid either way.
    least, most = (-2e-3, 2e-3) if model.confidence else (-1e-12, 2e-4)
    assert least <= in_memory.objective_value - rule.objective_value <= most

    accepted = rule.predict_proba(TABLE["p"], **groups)[:, 1] * (1 if weight is None else weight)
    cell = [rule.problem.blocks.encode(N, **groups), TABLE["y"]]
    real = pd.Series(accepted).groupby(cell).sum().unstack()
    np.testing.assert_allclose(rule.accepted, real, rtol=1e-12)


def test_without_rounding_the_rule_is_the_one_from_memory(lazy):
    model = thresholds(constraints="equalized_odds")
    rule = fit_lazy(clone(model), lazy(TABLE[:3000]), precision=None, **COLUMNS).rule_
    part = TABLE[:3000]
    assert rule.steps == model.fit(part["p"], part["y"], sensitive_features=part["sex"]).rule_.steps


@pytest.fixture(scope="module")
def rule():
    model = thresholds(constraints="equalized_odds")
    return model.fit(TABLE["p"], TABLE["y"], sensitive_features=TABLE["sex"]).rule_


def test_decisions_by_id_equal_those_in_memory(lazy, rule):
    result = collected(predict_lazy(rule, lazy(TABLE), score="p", ids="id"))
    expected = rule.predict(TABLE["p"], sensitive_features=SEX, ids=TABLE["id"])
    assert (result["decision"] == expected).all()
    assert (result["probability"] == rule.predict_proba(SCORE, sensitive_features=SEX)[:, 1]).all()
    assert result["probability"].between(0.01, 0.99).any()
    assert (result[list(TABLE)].astype(object) == TABLE.astype(object)).all(axis=None)


def test_in_dask_the_partitioning_does_not_matter(client, rule):
    table = dd.from_pandas(TABLE.sample(frac=1, random_state=0), npartitions=3, sort=False)
    splits = [table, table.repartition(npartitions=17), table.shuffle("band", npartitions=6)]
    results = [collected(predict_lazy(rule, each, score="p", ids="id")) for each in splits]
    assert all(result["decision"].equals(results[0]["decision"]) for result in results)


def test_duckdb_columns_pass_through_unchanged(rule):
    table = duckdb.connect().sql(
        """select * from (values
        (1, 0.9, 'f', 9007199254740993, 1234567890123456.78,
            'nan'::double, date '2020-01-02', null::text),
        (2, 0.1, 'm', null, null, null, null, null))
        t(id, "p.""1", sex, big, money, x, day, "a b")"""
    )
    result = predict_lazy(rule, table, score='p."1', ids="id")
    assert result.types[:-2] == table.types
    assert str([row[:-2] for row in result.fetchall()]) == str(table.fetchall())


def test_bad_rows_are_errors_when_the_engine_reaches_them(lazy, rule):
    with pytest.raises(ValueError, match="Name a column of ids"):
        predict_lazy(rule, lazy(TABLE), score="p")
    table = predict_lazy(rule, lazy(TABLE.replace({"sex": {"m": "x"}})), score="p", decision=None)
    with pytest.raises(Exception, match="'x', not seen in fit"):
        collected(table)


@pytest.mark.parametrize(
    ("holes", "extra", "cause"),
    [
        ({"p": np.nan}, {}, "'p' is missing or infinite in 7 rows"),
        ({"p": np.inf}, {}, "'p' is missing or infinite in 7 rows"),
        ({"sex": None}, {}, r"'sex' is missing .* in 7 rows"),
        ({"y": None}, {}, r"'y' is missing .* in 7 rows"),
        ({"sex": "F"}, {}, "differ only in case"),
        ({"w": -1}, {"weight": "w"}, "'w' is negative, missing or infinite in 7 rows"),
        ({"w": np.nan}, {"weight": "w"}, "'w' is negative, missing or infinite in 7 rows"),
        ({}, {"sensitive_columns": "p"}, "looks continuous"),
        ({}, {"score": "risk"}, "no column 'risk'"),
        ({}, {"score": "sex"}, "must hold numbers"),
    ],
)
def test_bad_tables_name_their_cause(lazy, holes, extra, cause):
    table = TABLE[:500].copy()
    for name, value in holes.items():
        table.loc[10:16, name] = value
    with pytest.raises(ValueError, match=cause):
        fit_lazy(thresholds(), lazy(table), **COLUMNS | extra)


def test_scores_that_the_bins_cannot_tell_apart_are_reported():
    with pytest.warns(UserWarning, match="in one bin"):
        fit_lazy(thresholds(), TABLE.assign(p=TABLE["p"] + 1e6), **COLUMNS)


@pytest.mark.slow
def test_compare_runs_on_joblibs_dask_backend(client):
    part = TABLE[:2000]
    arguments = LogisticRegression(), part[["p"]], part["y"]
    options = {"sensitive_features": part["sex"], "pos_label": "good", "verbose": False}
    options["methods"] = ["reject_option", "randomized_thresholds", "ThresholdOptimizer"]
    with joblib.parallel_config(backend="dask"):
        spread = compare(*arguments, n_jobs=2, **options).table
    assert any(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    assert spread["error"].isna().all()
    assert spread["gap"].equals(compare(*arguments, **options).table["gap"])


def test_duckdbs_default_connection_and_its_nested_types(rule, tmp_path):
    TABLE[:3000].to_parquet(tmp_path / "scores.parquet")
    table = duckdb.read_parquet(str(tmp_path / "scores.parquet"))
    expected = rule.predict(SCORE, sensitive_features=SEX, ids=TABLE["id"])[:3000].tolist()
    nested = "*, {'w': w}::VARIANT v, [union_value(a := band)::UNION(a BIGINT, b TEXT)] u"
    for given in (table, table.select(nested)):
        result = predict_lazy(rule, given, score="p", sensitive_columns="sex", ids="id")
        assert result.types[:-2] == given.types
        assert result.fetchall() == [
            (*row, pytest.approx(0.5, abs=0.5), decision)
            for row, decision in zip(given.fetchall(), expected, strict=True)
        ]


def test_decimal_ids_and_groups_are_alike_in_every_engine(lazy):
    table = TABLE[:3000].assign(p=SCORE[:3000].round(1))
    exact = table.assign(
        id=table["id"].map(Decimal), band=table["band"].map(lambda band: Decimal(f"{band}.10"))
    ).astype(dict.fromkeys(["id", "band"], pd.ArrowDtype(pa.decimal128(30, 2))))
    model = thresholds(constraints="equalized_odds")
    fit_lazy(model, lazy(exact), score="p", label="y", sensitive_columns="band")
    expected = model.predict(table["p"], sensitive_features=exact["band"], ids=table["id"])
    result = collected(predict_lazy(model.rule_, lazy(exact), score="p", ids="id"))
    assert list(result["decision"]) == expected.tolist()


@pytest.mark.parametrize("name", ["Decision", "PROBABILITY"])
def test_duckdb_finds_a_taken_name_whatever_its_case(rule, name):
    table = TABLE[:50].assign(**{name: "old"})
    with pytest.raises(ValueError, match=f"already has a column '{name}'"):
        predict_lazy(rule, duckdb.from_df(table), score="p", ids="id")
    assert name.lower() in predict_lazy(rule, table, score="p", ids="id")


def test_the_two_new_columns_need_two_names(rule):
    for table, name in ((TABLE[:50], "new"), (duckdb.from_df(TABLE[:50]), "NEW")):
        with pytest.raises(ValueError, match="another name with decision="):
            predict_lazy(rule, table, score="p", ids="id", probability="new", decision=name)


@pytest.mark.parametrize("nested", ["1 AS v", "1::VARIANT AS v"])
def test_duckdb_takes_any_other_names(rule, nested):
    others = '2 AS "P", 3 AS "Row of table", 4 AS place, 5 AS new_0, 6 AS "OWN_0"'
    table = duckdb.from_df(TABLE[:200]).select(f'{others}, p, sex, id AS "Carried 0", {nested}')
    result = predict_lazy(rule, table, score="p", ids="Carried 0", decision="Own_1")
    expected = rule.predict(SCORE[:200], sensitive_features=SEX[:200], ids=TABLE["id"][:200])
    assert result.columns == [*table.columns, "probability", "Own_1"]
    assert [row[-1] for row in result.fetchall()] == expected.tolist()
    assert [row[:-2] for row in result.fetchall()] == table.fetchall()


def test_duckdbs_join_tells_values_apart_that_a_collation_does_not():
    grades = pd.DataFrame({"grade": pd.Categorical(["a", "A"])})
    tree = OptimalTreeClassifier(depth=1).fit(grades, [0, 1]).tree_
    connection = duckdb.connect()
    connection.execute("CREATE TABLE t (grade TEXT COLLATE NOCASE, v VARIANT)")
    connection.execute("INSERT INTO t VALUES ('a', 1), ('A', 2)")
    assert predict_lazy(tree, connection.table("t")).select("decision").fetchall() == [(0,), (1,)]


def test_a_duckdb_table_may_have_times_with_a_zone():
    table = duckdb.from_df(TABLE[:500]).select("*, TIMESTAMPTZ '2020-01-01 10:00:00+00' AS seen")
    rule = fit_lazy(reject(), table, **COLUMNS).rule_
    assert len(predict_lazy(rule, table, score="p").df()) == 500
