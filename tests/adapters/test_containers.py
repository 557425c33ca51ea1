"""The same data gives the same result in every container, under any names and in any batch."""

import warnings

import dask.dataframe as dd
import duckdb
import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.tree import DecisionTreeClassifier

from fair_odt_adapters import compare, tradeoff_curve
from fair_odt_adapters.fairlearn import (
    LeafRelabelClassifier,
    RandomizedThresholdClassifier,
    RejectOptionClassifier,
    ScoreAdjustmentClassifier,
    SegmentThresholdClassifier,
    fit_lazy,
    make_group_scorer,
)
from fair_odt_plugins import (
    BendersOCT,
    Binarizer,
    FlowOCT,
    GroupShares,
    OptimalTreeClassifier,
    monitor,
    monitor_lazy,
    predict_lazy,
)
from fair_odt_plugins.metrics import metric_frame, parity_gap

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

N = 900
GAPS = {"missing_groups": "ignore", "missing_labels": "ignore"}
MONTHS = ["M11", "M12", "M1"]


def people():
    """Each column `x` has a twin `x_gaps`, in which a twentieth of the rows are null."""
    rng = np.random.default_rng(0)
    is_male = rng.random(N) < 0.5
    years = rng.integers(8, size=N) + 2 * is_male
    job = np.where(rng.random(N) < 0.2 + 0.4 * is_male, "law", rng.choice(["art", "care"], N))
    score = (0.05 * years + 0.15 * (job == "law") + 0.4 * rng.random(N)).round(3)
    columns = {
        "sex": np.where(is_male, "m", "f"),
        "band": rng.integers(1, 3, N),
        "region": rng.choice(["north", "south"], N),
        "month": rng.choice(MONTHS, N),
        "job": job,
        "years": years,
        "owns": rng.random(N) < 0.3 + 0.3 * score,
        "pay": (30 + 40 * score + rng.normal(0, 9, N)).round(1),
        "score": score,
        "y": (rng.random(N) < score) * 1,
        "hired": (score > 0.5) * 1,
        "weight": rng.integers(1, 4, N),
        "id": 2**60 + np.arange(N),
    }
    gaps = {
        f"{name}_gaps": pa.array(values, mask=rng.random(N) < 0.05)
        for name, values in columns.items()
    }
    return pa.table(columns | gaps)


def encoded(table):
    """With text as dictionaries, in two chunks that each have their own."""

    def encode(column):
        if not pa.types.is_string(column.type):
            return column
        parts = column[:7], column[7:]
        return pa.chunked_array([part.combine_chunks().dictionary_encode() for part in parts])

    return pa.table({name: encode(table[name]) for name in table.column_names})


def with_enums(table):
    frame = pl.from_arrow(table)
    text = [name for name, dtype in frame.schema.items() if dtype == pl.String]
    return frame.cast({name: pl.Enum(frame[name].drop_nulls().unique().sort()) for name in text})


def nullable(table):
    dtypes = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    return table.to_pandas(types_mapper=dtypes.get)


def in_duckdb(table):
    return duckdb.connect().from_df(nullable(encoded(table)))


EAGER = {
    "numpy": lambda table: table.to_pandas(),
    "nullable": lambda table: nullable(table).convert_dtypes(),
    "arrow dtypes": lambda table: encoded(table).to_pandas(types_mapper=pd.ArrowDtype),
    "categorical": lambda table: encoded(table).to_pandas(),
    "polars": pl.from_arrow,
    "polars enums": with_enums,
    "pyarrow": lambda table: table,
    "pyarrow dictionaries": encoded,
}
LAZY = {
    "polars lazy": lambda table: with_enums(table).lazy(),
    "duckdb": in_duckdb,
    "dask": lambda table: dd.from_pandas(nullable(encoded(table)), npartitions=2),
}
TABLE = people()
FEATURES = ["job_gaps", "years_gaps", "owns_gaps", "pay_gaps"]


class Data:
    """Gives each column, or list of columns, in the container and under its new name."""

    def __init__(self, native, names=None):
        self.native = native
        self.names = names or {}

    def name(self, column):
        return self.names.get(column, column)

    def __getitem__(self, key):
        frame = nw.from_native(self.native)
        if isinstance(key, str):
            return frame[self.name(key)].to_native()
        return frame.select(list(map(self.name, key))).to_native()


def figures(report):
    """Without the groups' names and order."""
    by_group = report.by_group.drop(columns="left_out").to_numpy(dtype=float)
    ends = report.bounds[["estimate", "low", "high"]].to_numpy()
    return [np.sort(by_group, axis=0), ends, [report.unknown_rows]]


def blind(model, columns):
    def run(data):
        X = data[columns]
        fitted = model(data).fit(X, data["y_gaps"], sensitive_features=data["sex_gaps"])
        return [fitted.predict(X)]

    return run


def by_group(kind):
    def run(data):
        given = {"sensitive_features": data["sex"], "control_features": data["region"]}
        model = kind("precomputed", tol=0.05, missing_labels="ignore")
        model.fit(data["score"], data["y_gaps"], sample_weight=data["weight"], **given)
        return [model.predict_proba(data["score"], **given), [model.rule_.objective_value]]

    return run


def on_scores(kind):
    def model(data):
        return kind("precomputed", score_column=data.name("score"), tol=0.05, **GAPS)

    return blind(model, [*FEATURES, "score"])


def strong_tree(kind):
    def run(data):
        bits = Binarizer().fit_transform(data[["job_gaps", "owns_gaps"]])
        return [[kind(depth=1, solver="highs").fit(bits, data["y"]).objective_value_]]

    return run


def audit(data):
    groups = data[["sex_gaps", "band_gaps"]]
    return figures(monitor(data["hired"], y=data["y_gaps"], sensitive_features=groups, **GAPS))


def estimated(data):
    frame = nw.from_native(data[["score", "sex_gaps"]])
    shares = GroupShares(frame.with_columns(rest=1 - nw.col(data.name("score"))).to_native())
    return figures(monitor(data["y"], sensitive_features=shares, missing_groups="ignore"))


def metrics(data):
    arguments = data["y_gaps"], data["hired"]
    given = {"sensitive_features": data["sex_gaps"], "sample_weight": data["weight"], **GAPS}
    by_group = metric_frame(*arguments, **given).by_group
    return [np.sort(by_group.to_numpy(), axis=0), [parity_gap(*arguments, **given)]]


def review(data):
    given = {"sensitive_features": data["sex_gaps"], "verbose": False, "methods": [], **GAPS}
    result = compare(data.name("score"), data[[*FEATURES, "score"]], data["y_gaps"], **given)
    columns = ["accuracy", "gap", "gap_high", "selection_rate"]
    return [result.table[columns].to_numpy(), result.drivers["gap"], result.test_rows]


def curve_and_scorer(data):
    model = RejectOptionClassifier("precomputed")
    arguments, groups = (data["score"], data["y"]), {"sensitive_features": data["sex"]}
    curve = tradeoff_curve(model, *arguments, tols=[0.05], **groups)
    model.fit(*arguments, **groups)
    scorer = make_group_scorer("equalized_odds")
    return [curve[["accuracy", "gap"]].to_numpy(), [scorer(model, *arguments, **groups)]]


def fair_tree(data):
    return OptimalTreeClassifier(constraints="demographic_parity", tol=0.05, **GAPS)


def relabelled(data):
    tree = DecisionTreeClassifier(max_depth=2, random_state=0)
    return LeafRelabelClassifier(tree, tol=0.1, **GAPS)


ENTRY_POINTS = {
    "reject option": by_group(RejectOptionClassifier),
    "thresholds": by_group(RandomizedThresholdClassifier),
    "score adjustment": on_scores(ScoreAdjustmentClassifier),
    "segments": on_scores(SegmentThresholdClassifier),
    "leaf relabelling": blind(relabelled, ["years", "pay_gaps"]),
    "optimal tree": blind(fair_tree, FEATURES),
    "FlowOCT": strong_tree(FlowOCT),
    "BendersOCT": strong_tree(BendersOCT),
    "binarizer": lambda data: [
        nw.from_native(Binarizer().fit_transform(data[FEATURES])).to_numpy()
    ],
    "monitor": audit,
    "estimated groups": estimated,
    "metrics": metrics,
    "compare": review,
    "curve and scorer": curve_and_scorer,
}


def assert_same(found, expected):
    for each, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(np.asarray(each, float), np.asarray(wanted, float), atol=1e-9)


def renamed():
    """The groups and the columns sort the other way round."""
    frame = TABLE.to_pandas().replace({"f": "woman", "m": "man"})
    names = {name: f"c{99 - i}" for i, name in enumerate(sorted(frame.columns))}
    return Data(frame.rename(columns=names), names)


@pytest.mark.parametrize("name", ENTRY_POINTS)
def test_every_container_and_naming_gives_the_same_result(name):
    run = ENTRY_POINTS[name]
    expected = run(Data(TABLE.to_pandas()))
    for convert in EAGER.values():
        assert_same(run(Data(convert(TABLE))), expected)
    assert_same(run(renamed()), expected)


@pytest.fixture(scope="module")
def rules():
    data = Data(TABLE.to_pandas())
    groups = {"sensitive_features": data["sex"]}
    X = data[[*FEATURES, "score"]]
    on_both = {"score_column": "score", "tol": 0.05}
    with warnings.catch_warnings(action="ignore"):
        return [
            RandomizedThresholdClassifier("precomputed").fit(X["score"], data["y"], **groups).rule_,
            RejectOptionClassifier("precomputed").fit(X["score"], data["y"], **groups).rule_,
            ScoreAdjustmentClassifier("precomputed", **on_both).fit(X, data["y"], **groups).rule_,
            SegmentThresholdClassifier("precomputed", **on_both).fit(X, data["y"], **groups).rule_,
            relabelled(data).fit(X[["pay_gaps"]], data["y"], **groups).rule_,
            fair_tree(data).set_params(depth=3).fit(X[FEATURES], data["y"], **groups).tree_,
        ]


def decisions(rule, native):
    decided = nw.from_native(predict_lazy(rule, native, score="score", ids="id"))
    return decided.lazy().select("id", "decision").collect().sort("id")["decision"].to_list()


@pytest.mark.parametrize("container", EAGER | LAZY)
def test_tables_are_counted_and_decided_alike_in_every_engine(container, rules):
    native, frame = (EAGER | LAZY)[container](TABLE), TABLE.to_pandas()
    columns = {
        "decision": "hired",
        "label": "y_gaps",
        "sensitive_columns": ["sex_gaps", "band_gaps"],
    }
    assert_same(figures(monitor_lazy(native, **columns, **GAPS)), audit(Data(frame)))
    model = RejectOptionClassifier("precomputed", tol=0.05)
    fit_lazy(model, native, score="score", label="y", sensitive_columns="sex", precision=None)
    lazy_rule = str(model.rule_)
    assert lazy_rule == str(
        model.fit(frame["score"], frame["y"], sensitive_features=frame["sex"]).rule_
    )
    for rule in rules:
        assert decisions(rule, native) == decisions(rule, frame)


def test_a_row_is_decided_alone_as_in_a_batch(rules):
    frame = pl.from_arrow(TABLE)[:40]
    for rule in rules:
        assert [decisions(rule, frame[i])[0] for i in range(40)] == decisions(rule, frame)


ROLES = {"y": "y", "sensitive_features": "sex", "control_features": "region"}


@pytest.mark.parametrize("container", EAGER)
def test_a_null_is_refused_in_every_role_that_allows_none(container):
    data = Data(EAGER[container](TABLE))
    model = RandomizedThresholdClassifier("precomputed")
    fit = {"X": "score", "sample_weight": "weight", "weights": "pay", "groups": "id", **ROLES}
    audited = {"rule": "hired", "scores": "score", "periods": "band", **ROLES}
    for call, roles in ((model.fit, fit), (monitor, audited)):
        for argument, column in roles.items():
            given = {role: data[name] for role, name in roles.items()}
            n_null = TABLE[f"{column}_gaps"].null_count
            with pytest.raises(ValueError, match=rf"is missing .* in {n_null} rows"):
                call(**given | {argument: data[f"{column}_gaps"]})


@pytest.mark.parametrize("container", LAZY)
def test_a_null_is_refused_in_every_column_of_a_lazy_table(container):
    native = LAZY[container](TABLE)
    shared = {
        "score": "score",
        "label": "y",
        "sensitive_columns": "sex",
        "control_columns": "region",
    }

    def fit(table, **columns):
        fit_lazy(RejectOptionClassifier("precomputed"), table, **columns)

    audited = {"decision": "hired", "period": "band", **shared}
    for call, roles in ((fit, {"weight": "weight", **shared}), (monitor_lazy, audited)):
        for argument, column in roles.items():
            with pytest.raises(
                ValueError, match=rf"missing.* {TABLE[f'{column}_gaps'].null_count} rows"
            ):
                call(native, **roles | {argument: f"{column}_gaps"})


def test_the_nulls_of_an_enum_are_no_group():
    table = duckdb.sql(
        """SELECT (['f', 'm', NULL][i % 3 + 1])::ENUM('f', 'm') AS sex,
                  (i // 3) % 10 < [3, 6, 0][i % 3 + 1] AS hired FROM range(9000) AS t(i)"""
    )
    with pytest.raises(ValueError, match=r"missing .* in 3000 rows"):
        monitor_lazy(table, decision="hired", sensitive_columns="sex")
    report = monitor_lazy(table, decision="hired", sensitive_columns="sex", missing_groups="ignore")
    assert report.status == "broken" and report.bounds["estimate"].item() == pytest.approx(0.5)


@pytest.mark.parametrize("order", [MONTHS, ["Q4 23", "Q1 24", "Q2 24"]])
def test_periods_keep_their_declared_order(order):
    frame = TABLE.select(["hired", "sex"]).to_pandas()
    frame["month"] = pd.Categorical.from_codes(np.arange(N)[::-1] % 3, order, ordered=True)
    polars = pl.from_pandas(frame).cast({"month": pl.Enum(order)})
    arrow = pa.table(frame)
    eager = [frame, polars, arrow, arrow.to_pandas(types_mapper=pd.ArrowDtype)]
    for table in [*eager, duckdb.from_df(frame), dd.from_pandas(frame, npartitions=2)]:
        report = monitor_lazy(table, decision="hired", sensitive_columns="sex", period="month")
        assert report.by_period.index.tolist() == order
    for table in eager:
        report = monitor(table["hired"], sensitive_features=table["sex"], periods=table["month"])
        assert report.by_period.index.tolist() == order
    with pytest.raises(ValueError, match="ordered Categorical"):
        monitor(frame["hired"], sensitive_features=frame["sex"], periods=frame["month"].astype(str))


def test_periods_keep_their_time_zone():
    months = pd.to_datetime(["2024-01-01", "2024-02-01"]).tz_localize("Europe/Berlin")
    frame = TABLE.select(["hired", "sex"]).to_pandas().assign(month=months[np.arange(N) % 2])
    database = duckdb.connect()
    database.execute("SET TimeZone = 'Europe/Berlin'")
    for table in (frame, pl.from_pandas(frame), pa.table(frame), database.from_df(frame)):
        report = monitor_lazy(table, decision="hired", sensitive_columns="sex", period="month")
        assert report.by_period.index.tolist() == months.tolist()
        assert "from 2024-01-01 to 2024-02-01," in report.summary()


def test_polars_own_column_names_hide_nothing():
    X = TABLE.select(["score", "pay"]).to_pandas().to_numpy()
    y, groups = TABLE["hired"].to_numpy(), TABLE["band"].to_numpy()[:, None]
    model = OptimalTreeClassifier(constraints="demographic_parity", tol=0.2)
    expected = model.fit(X, y, sensitive_features=groups).predict(X)
    model.fit(pl.DataFrame(X), y, sensitive_features=pl.DataFrame(groups))
    assert (model.predict(pl.DataFrame(X)) == expected).all() and (expected == y).all()
