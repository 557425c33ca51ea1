"""Each kind of rule in each engine, against `predict` on the values that the driver returns."""

import datetime
from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from fair_odt_adapters.fairlearn import (
    LeafRelabelClassifier,
    RandomizedThresholdClassifier,
    RejectOptionClassifier,
    ScoreAdjustmentClassifier,
    SegmentThresholdClassifier,
)
from fair_odt_plugins import BendersOCT, OptimalTreeClassifier
from fair_odt_plugins.rules import Clause

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

JOB = 'job"`]; DROP TABLE t; --\n%s'
JOBS = ["it's", "a\\", "%_", "艺术", "') OR 1=1 --", "Peña", "Nan", "${x}", "two\nlines", "🙂"]
UNSEEN = ["Pena", "new", "🙃", "a", "two", "\u200b"]
BLANKS = [None, "", " ", "\t", "\xa0", "\r\n", "\u3000\x1f", "nan", " <NA>\t"]
COLUMNS = ["a b", JOB, "select", "owns"]
FAIR = {"pos_label": "o'k", "constraints": "demographic_parity"}


def people(seed, rows):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "a b": np.where(rng.random(rows) < 0.15, np.nan, rng.normal(size=rows) * 30),
            JOB: rng.choice(np.array([*JOBS, None, None], dtype=object), rows),
            "select": rng.integers(-3, 12, rows) / 10,
            "owns": rng.random(rows) < 0.5,
            "race": rng.choice(["Peña", "Pena"], rows),
            "band": rng.integers(2, size=rows),
        }
    )
    job_effect = table[JOB].map(dict(zip(JOBS, np.linspace(-2, 2, len(JOBS)), strict=True)))
    odds = job_effect.astype(float).fillna(-4) + table["a b"].fillna(40) / 30
    odds += 2 * table["select"] + 2 * table["owns"] - 1.5
    table["sex"] = np.where(rng.normal(odds, 3) > 0, "Male", "f'")
    table["score"] = (1 / (1 + np.exp(-odds / 2))).round(1)
    return table, np.where(rng.random(rows) < 1 / (1 + np.exp(-odds)), "o'k", "nö")


# Each of these fits a rule, and gives it with a function from a table to its decisions.


def optimal_tree(table, y):
    model = OptimalTreeClassifier(depth=3).fit(table[COLUMNS], y)
    return model.tree_, model.predict


def benders(table, y):
    model = BendersOCT(depth=2, solver="highs").fit(
        table[["owns", "band"]], table["owns"] ^ (table["band"] == 1)
    )
    return model.tree_, model.predict


def relabelled(table, y):
    model = LeafRelabelClassifier(DecisionTreeClassifier(max_depth=4, random_state=0), **FAIR)
    rule = model.fit(table[["a b", "select", "owns"]], y, sensitive_features=table["sex"]).rule_
    return rule, rule.predict


def segments(table, y):
    model = SegmentThresholdClassifier("precomputed", score_column="score", max_segments=6, **FAIR)
    rule = model.fit(table[[*COLUMNS, "score"]], y, sensitive_features=table["sex"]).rule_
    return rule, lambda rows: rule.predict(rows[COLUMNS], scores=rows["score"])


def points(table, y):
    model = ScoreAdjustmentClassifier("precomputed", score_column="score", min_score=0.05, **FAIR)
    rule = model.fit(table[[*COLUMNS, "score"]], y, sensitive_features=table["sex"]).rule_
    assert len(rule.columns) > 2
    return rule, lambda rows: rule.predict(rows[COLUMNS], scores=rows["score"])


def clauses_of(rule):
    if rule.kind != "score_adjustment":
        return rule.clauses()
    conditions = tuple(condition for column in rule.table.conditions() for condition, _ in column)
    return [Clause(conditions, 0, (0, rule.min_score))]


def on_scores(model, table, y, groups, strata=None):
    def who(rows):
        return {"sensitive_features": rows[groups], "control_features": rows.get(strata)}

    rule = model.fit(table["score"], y, **who(table)).rule_
    return rule, lambda rows: rule.predict(rows["score"], **who(rows))


def reject_option(table, y):
    return on_scores(RejectOptionClassifier("precomputed", tol=0.1, **FAIR), table, y, "sex")


def reject_option_in_strata(table, y):
    model = RejectOptionClassifier("precomputed", tol=0.2, **FAIR)
    return on_scores(model, table, y, ["sex", "race"], "band")


def thresholds_without_chance(table, y):
    model = RandomizedThresholdClassifier("precomputed", tol=0.9, **FAIR)
    return on_scores(model, table, y, ["sex", "owns"], "race")


RULES = [
    optimal_tree,
    benders,
    relabelled,
    segments,
    points,
    reject_option,
    reject_option_in_strata,
    thresholds_without_chance,
]


@cache
def fitted(fit):
    return fit(*people(0, 800))


def hard_rows(rule):
    """Ordinary people, with values on and beside each threshold, blanks and unseen categories."""
    rng = np.random.default_rng(1)
    table = people(1, 240)[0]
    edges = {"a b": [], "select": [], "score": []}
    for clause in clauses_of(rule):
        edges["score"] += clause.scores or ()
        for condition in clause.conditions:
            if condition.column in edges:
                edges[condition.column] += [condition.above, condition.at_most]
    for name, found in edges.items():
        finite = np.array([edge for edge in set(found) if np.isfinite(edge)])
        if len(finite):
            near = [finite * (1 + shift) for shift in (0, 0, 2e-16, -2e-16, 3e-8, -3e-8)]
            table.loc[::2, name] = rng.choice(np.sort(np.concatenate(near)), len(table) // 2)
    table.loc[::3, JOB] = np.resize(np.array(UNSEEN + BLANKS, dtype=object), len(table) // 3)
    return table


@pytest.mark.parametrize("numbers", ["double", "single", "decimal"])
@pytest.mark.parametrize("fit", RULES)
def test_sql_decides_as_predict_does(engine, fit, numbers):
    rule, predict = fitted(fit)
    table = engine.store(hard_rows(rule), **dict.fromkeys(["a b", "select", "score"], numbers))
    expected = predict(table).tolist()
    assert len(set(expected)) == 2
    assert engine.decide(rule) == expected


def test_points_decide_as_predict_does_at_each_persons_own_threshold(engine):
    table, y = people(0, 800)
    table["score"] = table["score"] * 7.3 + 1
    model = ScoreAdjustmentClassifier("precomputed", score_column="score", **FAIR)
    rule = model.fit(table[[*COLUMNS, "score"]], y, sensitive_features=table["sex"]).rule_
    table["score"] = rule.explain(table[COLUMNS], scores=table["score"])["threshold"]
    table.loc[::2, "score"] = np.nextafter(table["score"][::2], -np.inf)
    table = engine.store(table[:400], **dict.fromkeys(["a b", "select", "score"], "double"))
    assert engine.decide(rule) == rule.predict(table[COLUMNS], scores=table["score"]).tolist()


def tree_for(values, decisions):
    """A tree on the column x that gives each value its decision."""
    tree = OptimalTreeClassifier(depth=3).fit(pd.DataFrame({"x": values}), decisions).tree_
    assert tree.predict(pd.DataFrame({"x": values})).tolist() == decisions
    return tree


def check(engine, tree, values, kind):
    table = engine.store(pd.DataFrame({"x": values}), x=kind)
    assert engine.decide(tree) == tree.predict(table).tolist()


@pytest.mark.parametrize("job", [*JOBS, None])
def test_one_category_is_told_from_all_others_and_from_blanks(engine, job):
    known = [*JOBS, None]
    tree = tree_for(known * 2, [int(each == job) for each in known] * 2)
    check(engine, tree, JOBS + UNSEEN + BLANKS, "text")


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("text", ["a", "A", "a ", "á"]),
        ("boolean", [True, False, None]),
        ("double", [1, 2.5, 10, None]),
        ("single", [0.1, 0.7, None]),
        ("integer", [2**60, 2**60 + 1, 3]),
        ("decimal", [Decimal("1.1"), Decimal("2.25")]),
        ("date", [datetime.date(2020, 1, 2), datetime.date(2020, 1, 3)]),
    ],
)
def test_categories_of_each_type(engine, kind, values):
    stored = engine.store(pd.DataFrame({"x": pd.Series(values, dtype=object)}), x=kind)
    for place in range(len(values)):
        decisions = [int(other == place) for other in range(len(values))]
        assert engine.decide(tree_for(pd.Categorical(stored["x"]), decisions)) == decisions


def test_a_misspelt_category_gets_no_decision(engine):
    tree = tree_for(["Peña", "law", "sea"], [1, 0, 0])
    engine.store(pd.DataFrame({"x": ["Peña", "peña", " PEña ", "Pena", None]}))
    assert engine.decide(tree) == [1, None, None, 0, 0]


def test_padded_text_is_matched_as_the_driver_returns_it(engine):
    stored = engine.store(pd.DataFrame({"x": ["a", "b", None] * 2}), x="padded")
    for decisions in ([1, 0, 0] * 2, [0, 0, 1] * 2):
        assert engine.decide(tree_for(stored["x"], decisions)) == decisions


@pytest.mark.parametrize("size", [1e-300, 1e-5, 1, 1e15, 1e300])
def test_neighbouring_doubles_are_told_apart(engine, size):
    values = [-1.2345678901234567 * size]
    for _ in range(3):
        values.append(np.nextafter(values[-1], np.inf))
    if engine.dialect == "sqlite" and not 1e-20 < size < 1e20:
        values = [-1.25 * size, -1.24 * size, -1.23 * size, -1.22 * size]  # It misreads the rest.
    check(engine, tree_for(values, [0, 1, 0, 1]), values, "double")


def test_nan_is_missing(engine):
    if engine.dialect == "mysql":
        pytest.skip("MySQL has no NaN")
    for decisions in ([1, 0, 1], [0, 1, 1], [0, 0, 1]):
        engine.store(pd.DataFrame({"x": ["1", "2", "NaN"]}), x="double")
        assert engine.decide(tree_for([1.0, 2.0, np.nan], decisions)) == decisions


@pytest.mark.parametrize("kind", ["boolean", "bit", "integer", "double"])
def test_a_column_of_0_and_1_may_have_any_type(engine, kind):
    rule, predict = fitted(benders)
    table = pd.DataFrame({"owns": [0, 0, 1, 1], "band": [0, 1, 0, 1]})
    as_stored = table.astype(bool) if kind in ("boolean", "bit") else table
    engine.store(as_stored, owns=kind, band=kind)
    assert engine.decide(rule) == predict(table).tolist()


def test_any_other_value_in_such_a_column_gets_no_decision(engine):
    engine.store(pd.DataFrame({"owns": [0.6, 0.4, 2, -1, np.nan], "band": 1}))
    assert engine.decide(fitted(benders)[0]) == [None] * 5


def test_an_unknown_group_or_a_missing_score_gets_no_decision(engine):
    rule = fitted(reject_option)[0]
    groups = ["Male", "Male ", " Male", "male", "Malé", "x", "", None]
    engine.store(pd.DataFrame({"p": 0.99, "sex": groups}))
    assert engine.decide(rule, columns={"score": "p"}) == ["o'k"] + [None] * 7
    scores = [np.nan] if engine.dialect == "mysql" else [np.nan, np.inf, -np.inf]
    engine.store(pd.DataFrame({"score": scores, "sex": "Male"}))
    assert engine.decide(rule) == [None] * len(scores)


def test_numbers_held_as_text_are_numbers_and_other_text_gets_no_decision(engine):
    tree = tree_for([5.0, 20.0, np.nan], [0, 1, 0])
    engine.store(pd.DataFrame({"x": ["9", "100", " 1e2 ", "-30.5", None]}))
    assert engine.decide(tree) == [0, 1, 1, 0, 0]
    for text in ("Exempt", "20 or so", "1,000"):
        engine.store(pd.DataFrame({"x": [text]}))
        if engine.dialect in ("sqlite", "mysql"):
            assert engine.decide(tree) == [None]
        else:
            with pytest.raises(Exception, match=text):
                engine.decide(tree)


def test_an_absent_column_is_an_error(engine):
    engine.store(pd.DataFrame({"sex": ["Male"]}))
    with pytest.raises(Exception, match="score"):
        engine.decide(fitted(reject_option)[0])
