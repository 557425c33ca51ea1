"""Reasons in words and SQL, against `predict`. The hard cases for SQL are in tests/sql."""

import operator
import re
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from fair_odt_adapters.fairlearn import (
    LeafRelabelClassifier,
    RandomizedThresholdClassifier,
    RejectOptionClassifier,
    SegmentThresholdClassifier,
)
from fair_odt_plugins import OptimalTreeClassifier, Rule, predict_lazy
from fair_odt_plugins.rules import Clause
from fair_odt_plugins.rules._spans import all_rounded, rounded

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


@pytest.mark.parametrize("name", MODELS)
def test_duckdb_decides_as_predict_does_in_sql_and_lazily(name):
    model, rule, columns = fitted(name, 0)
    table = people(100)[0]
    table.loc[::7, NAME], table.loc[::11, NAME], table.loc[::13, "select"] = "new", " ", np.nan
    expected = [(decision,) for decision in model.predict(table[columns])]
    relation = duckdb.from_df(table)
    assert relation.select(rule.to_sql()).fetchall() == expected
    assert predict_lazy(rule, relation, score="score").select("decision").fetchall() == expected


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


BOUND = r"(at least|at most|above|below) (-?\d[\d,.e+-]*)"
COMPARE = {
    "at least": operator.ge,
    "at most": operator.le,
    "above": operator.gt,
    "below": operator.lt,
}


def bounds(text):
    """Each (column, word, number) that the text states."""
    for part in text.split("; "):
        column = "score" if part.startswith("the score") else part.split(" is ")[0]
        for word, number in re.findall(BOUND, part):
            yield column, word, float(number.replace(",", ""))


def check_reasons(table, found, predict):
    """Every reason is true, and each number that `nearest` allows at its ends is accepted."""
    typed = []
    for person, (_, row) in zip(table.to_dict("records"), found.iterrows(), strict=True):
        shown = re.search(r"the score, (\S+), is", row["reasons"])
        for column, word, number in bounds(row["reasons"]):
            assert COMPARE[word](person[column], number), (person, row["reasons"])
            assert column != "score" or COMPARE[word](float(shown[1]), number)
        if row["decision"] == 0:
            asked = list(bounds(row["nearest"]))
            assert not all(COMPARE[word](person[c], number) for c, word, number in asked)
            # The least step above a number, in the single precision that a tree may compare in.
            values = [(c, n + abs(n) * 2e-7 if word == "above" else n) for c, word, n in asked]
            typed += [person | dict(values), person | dict(reversed(values))]
    assert typed and (predict(pd.DataFrame(typed)) == 1).all()


@pytest.mark.parametrize("scale", [1e-6, 1, 850, 1e6])
def test_reasons_on_scores_are_true_and_the_nearest_score_is_accepted(scale):
    rng = np.random.default_rng(0)
    for _ in range(4):
        sex = rng.choice(list("abc"), 300)
        chance = rng.random(300) ** np.where(sex == "a", 2, 1)
        model = RejectOptionClassifier("precomputed", tol=0.1, threshold=scale / 2)
        model.fit(chance * scale, (rng.random(300) < chance) * 1, sensitive_features=sex)
        rule = model.rule_
        ends = np.array([t for steps in rule.steps for t in steps.thresholds])
        scores = np.outer(ends, [1, 1 - 1e-15, 1 - 1e-6, 1 + 1e-6, 0.999, 0.5]).ravel()
        table = pd.DataFrame({"score": np.repeat(scores, 3), "sex": list("abc") * len(scores)})

        def predict(rows, rule=rule):
            return rule.predict(rows["score"], sensitive_features=rows["sex"])

        check_reasons(table, rule.explain(table["score"], sensitive_features=table["sex"]), predict)


@pytest.mark.parametrize("scale", [1e-4, 0.1, 1, 12345.678])
@pytest.mark.parametrize("single_precision", [True, False])
def test_reasons_on_columns_are_true_and_the_nearest_values_are_accepted(scale, single_precision):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"p": rng.integers(-9, 30, 300) * scale, "q": rng.normal(size=300) * scale})
    y = (np.sin(X["p"] / scale / 4) + np.cos(2 * X["q"] / scale) > 0.3) * 1
    if single_precision:
        model = LeafRelabelClassifier(DecisionTreeClassifier(max_depth=5, random_state=0), tol=0.5)
        rule = model.fit(X, y, sensitive_features=rng.integers(2, size=300)).rule_
    else:
        rule = OptimalTreeClassifier(depth=3).fit(X, y).tree_
    table = X.copy()
    for name in X:
        ends = {
            c.at_most for clause in rule.clauses() for c in clause.conditions if c.column == name
        }
        ends = sorted(ends - {np.inf})
        near = np.outer(ends, [1, 1 - 2e-16, 1 + 3e-16, 1 - 4e-8, 1 + 4e-8]).ravel()
        printed = [float(f"{end:.7g}") for end in ends]
        table[name] = rng.choice([*near, *printed, *X[name][:20]], len(X))
    check_reasons(table, rule.explain(table), rule.predict)


class UpTo(Rule):
    """It accepts scores up to a limit."""

    takes_scores = True
    classes = (0, 1)
    fairness = None

    def __init__(self, limit):
        self.limit = limit

    def chances(self, cases):
        return np.eye(2)[(np.asarray(cases.scores) <= self.limit) * 1]

    def clauses(self):
        end = np.nextafter(self.limit, np.inf)
        return [Clause((), 1, (-np.inf, end)), Clause((), 0, (end, np.inf))]


@pytest.mark.parametrize("limit", [0, 4, 0.3, 0.306876, -0.306826])
def test_a_rule_that_accepts_low_scores_reads_naturally(limit):
    rule = UpTo(limit)
    table = pd.DataFrame({"score": limit + np.array([-1, -1e-9, 0, 1e-9, 1])})
    found = rule.explain(table["score"])
    check_reasons(table, found, lambda rows: rule.decide(rule.cases(rows["score"])))
    assert (found["threshold"] == limit).all()
    decided = duckdb.from_df(table).select(rule.to_sql()).fetchall()
    assert decided == [(1,), (1,), (1,), (0,), (0,)]
    if limit == 4:
        assert found["reasons"][2] == "the score, 4, is at most 4"
        assert found["reasons"][4] == "the score, 5, is above 4"
        assert found["nearest"][4] == "the score is at most 4"


@pytest.mark.parametrize("direction", [ROUND_HALF_EVEN, ROUND_FLOOR, ROUND_CEILING])
@pytest.mark.parametrize("digits", [4, 7, 15, 17])
def test_many_numbers_round_as_decimals_do(digits, direction):
    rng = np.random.default_rng(0)
    short = rng.integers(-(10**5), 10**5, 500) / 10.0 ** rng.integers(9, size=500)
    edges = [0, np.inf, 1e-300, 1e300, 0.001, 1000, 0.99995, 99999.5]
    values = np.concatenate([short, edges, rng.normal(size=500) ** 9])
    values = np.concatenate([values, np.nextafter(values, -np.inf), np.nextafter(values, np.inf)])
    expected = [rounded(value, digits, direction) for value in values]
    assert all_rounded(values, digits, direction).tolist() == expected
