"""A refusal's reasons and `nearest`, against brute force on random trees and segments."""

import re
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest

from fair_odt_adapters.fairlearn import (
    RandomizedThresholdClassifier,
    RejectOptionClassifier,
    SegmentThresholdClassifier,
)
from fair_odt_plugins import OptimalTreeClassifier
from fair_odt_plugins.columns import Feature, Features, Split
from fair_odt_plugins.trees import Tree

ORDINARY = {"pay": [0, 1, 2, 3], "debt": [0, 1, 2], "job": ["a", "b", "c"], "owns": [False, True]}
SPECIAL = {"pay": [-9, np.nan], "debt": [], "job": [None], "owns": []}
GRID = pd.DataFrame(product(*(ORDINARY[c] + SPECIAL[c] for c in ORDINARY)), columns=list(ORDINARY))
TESTS = [
    *(Split(0, "<=", limit) for limit in (0.5, 1.5, 2.5)),
    *(Split(1, "<=", limit) for limit in (0.5, 1.5)),
    *(Split(2, "=", job) for job in ORDINARY["job"]),
    Split(0, "=", -9.0),
    Split(0, "is missing"),
    Split(2, "is missing"),
    Split(3, "is true"),
]
# For each column and row, the rows that are the same in every other column.
ALIKE = {
    column: GRID.groupby([c for c in GRID if c != column], dropna=False).ngroup().to_numpy()
    for column in GRID
}
IS_ORDINARY = GRID.isin(ORDINARY) & GRID.notna()


def random_tree(rng, directions):
    pay, debt, owns = directions
    columns = (
        Feature("pay", "number", direction=pay, codes=(-9.0,)),
        Feature("debt", "number", direction=debt),
        Feature("job", "category", tuple(ORDINARY["job"])),
        Feature("owns", "binary", direction=owns),
    )
    features = Features(columns, named=True)
    answers = features.answers(TESTS, GRID)
    splits, children = [], []

    def grow(rows, depth):
        node = len(splits)
        splits.append(None)
        children.append([-1, -1])
        useful = np.flatnonzero(answers[rows].any(axis=0) & ~answers[rows].all(axis=0))
        if depth and len(useful):
            test = rng.choice(useful)
            splits[node] = TESTS[test]
            children[node] = [grow(rows & (answers[:, test] == a), depth - 1) for a in (1, 0)]
        return node

    grow(np.ones(len(GRID), dtype=bool), rng.integers(1, 5))
    label = (rng.random(len(splits)) < 0.3) * 1
    counts = rng.uniform(1, 100, (len(splits), 2))
    return Tree(features, (0, 1), tuple(splits), np.array(children), label, counts)


@pytest.fixture(scope="module")
def segments():
    """A fitted rule on scores from 0 to 1, whose tree and thresholds the tests replace."""
    X = pd.DataFrame({"x": np.arange(200) % 3, "score": np.linspace(0, 1, 200)})
    model = SegmentThresholdClassifier("precomputed", score_column="score", tol=1)
    return model.fit(X, X["score"] > 0.5, sensitive_features=np.arange(200) % 2).rule_


def meets(phrase):
    """The column that a phrase is about, and the rows of the grid of which it is true."""
    column, words = phrase.split(" is ", 1)
    values = GRID[column]
    if words == "not given":
        return column, values.isna()
    if words == "-9 (a special code)":
        return column, values == -9
    is_true = IS_ORDINARY[column].copy()
    if words in ("true", "false"):
        is_true &= values == (words == "true")
    elif words.startswith("something other than"):
        is_true &= ~values.isin(words.split())
    elif words in ORDINARY["job"]:
        is_true &= values == words
    elif not words.startswith("given"):
        for word, number in re.findall(r"(above|at most) (\S+)", words):
            is_true &= (values > float(number)) == (word == "above")
    return column, is_true


def effects(tree, leniency):
    """Each column's effect on each row of the grid, by trying every other value in it."""
    leaf = tree.apply(GRID)
    weight = tree.counts.sum(axis=1)
    found = pd.DataFrame(0.0, GRID.index, GRID.columns)
    for column in GRID:
        ordinary = IS_ORDINARY[column].to_numpy()
        effect = []
        for row in GRID.index:
            others = (ALIKE[column] == ALIKE[column][row]) & (ordinary | ~ordinary[row])
            leaves = np.unique(leaf[others])
            effect.append(
                np.average(leniency[leaves] - leniency[leaf[row]], weights=weight[leaves])
            )
        found[column] = effect
    return found


@pytest.mark.parametrize("seed", range(20))
def test_reasons_and_nearest_on_any_rule(seed, segments):
    rng = np.random.default_rng(seed)
    directions = rng.integers(-1, 2, 3).tolist()
    tree = random_tree(rng, directions)
    fixed = [column for column in GRID if rng.random() < 0.25]
    score = 0.4321
    if seed % 2:
        thresholds = np.full(len(tree.splits), np.inf)
        thresholds[tree.leaves] = rng.choice([-np.inf, np.inf, 0.3, 0.5, 0.9], len(tree.leaves))
        rule = replace(segments, tree=tree, thresholds=tuple(thresholds[tree.leaves]))
        table = rule.explain(GRID, scores=np.full(len(GRID), score), fixed_columns=fixed)
        leniency = -thresholds.clip(-0.01, 1.01)
    else:
        thresholds = np.where(tree.label, -np.inf, np.inf)
        table = tree.explain(GRID, fixed_columns=fixed)
        leniency = tree.label
    threshold = thresholds[tree.apply(GRID)]
    sizes = effects(tree, leniency).assign(score=np.nan_to_num(threshold - score, posinf=0))
    phrases = {
        p for text in table[["reasons", "nearest"]].stack().dropna() for p in text.split("; ")
    }
    truth = {p: meets(p) for p in phrases if p.split()[0] in GRID}

    assert ((table["decision"] == 1) == (score >= threshold)).all()
    assert table["nearest"][score >= threshold].isna().all()
    for row in np.flatnonzero(score < threshold):
        reasons = table["reasons"][row].split("; ")
        assert all(truth[phrase][1][row] for phrase in reasons if phrase in truth)
        named = [truth[phrase][0] if phrase in truth else "score" for phrase in reasons]
        size = sizes.loc[row]
        if (size > 0).any():
            assert set(named) == set(size.index[size > 0])
            assert (np.diff(size[named]) < 1e-12).all()
        else:
            assert (reasons == ["everybody gets this decision"]) == (threshold == np.inf).all()
            assert reasons[0] in truth or (threshold == np.inf).all()
        signs = dict(zip(["pay", "debt", "owns"], directions, strict=True))
        check_nearest(row, table["nearest"][row], truth, threshold, score, fixed, signs)


SAME = {column: pd.factorize(GRID[column], use_na_sentinel=False)[0] for column in GRID}
AMOUNTS = GRID[["pay", "debt", "owns"]].astype(float).where(IS_ORDINARY)


def check_nearest(row, nearest, truth, threshold, score, fixed, directions):
    """All that it allows is accepted and within the limits, and nothing nearer would do."""
    differs = {column: SAME[column] != SAME[column][row] for column in GRID}
    allowed = np.ones(len(GRID), dtype=bool)
    for column in GRID:
        may_become = IS_ORDINARY[column].to_numpy() & (column not in fixed)
        if directions.get(column):
            merit = AMOUNTS[column].to_numpy() * directions[column]
            may_become &= merit == np.nanmax(merit) if np.isnan(merit[row]) else merit > merit[row]
        allowed &= ~differs[column] | may_become
    would_do = allowed & (threshold < np.inf)
    assert pd.isna(nearest) == (not would_do.any())
    if pd.isna(nearest):
        return
    asked = dict(truth[phrase] for phrase in nearest.split("; ") if phrase in truth)
    assert len(asked) == sum(differs.values())[would_do].min()
    assert not re.search(r"not given|-9", nearest)
    complies = np.all([asked.get(column, ~differs[column]) for column in GRID], axis=0)
    new_score = re.search(r"the score is at least (\S+)", nearest)
    assert (complies & allowed).any()
    assert (threshold[complies] <= (float(new_score[1]) if new_score else score)).all()


def test_a_refusal_leaves_out_what_helped_and_an_acceptance_keeps_it():
    X = pd.DataFrame(product([10, 90], [0, 0, 0, 8]), columns=["income", "debt"])
    model = OptimalTreeClassifier().fit(X, (X["income"] > 50) & (X["debt"] < 4))
    reasons = model.explain(X)["reasons"]
    assert reasons[0] == "income is at most 50" and reasons[7] == "debt is above 4"
    assert set(reasons[4].split("; ")) == {"income is above 50", "debt is at most 4"}
    # No one change would help somebody who fails both.
    assert reasons[3] in ("income is at most 50", "debt is above 4")
    assert model.explain(X, fixed_columns=["debt"])["nearest"][[3, 7]].isna().all()


@pytest.mark.parametrize("lower_is_better", [False, True])
def test_a_group_is_a_reason_only_if_its_threshold_is_the_harder_one(lower_is_better):
    rng = np.random.default_rng(0)
    sex = pd.Series(rng.choice(["f", "m"], 600), name="sex")
    chance = rng.random(600) ** np.where(sex == "f", 2, 1)
    scores = 1 - chance if lower_is_better else chance
    model = RejectOptionClassifier("precomputed", tol=0.02, lower_is_better=lower_is_better)
    rule = model.fit(scores, rng.random(600) < chance, sensitive_features=sex).rule_
    table = rule.explain(scores, sensitive_features=sex, fixed_columns=["age"])
    refused = table[~table["decision"]]
    assert refused["reasons"].str.contains("the score").all()
    assert (refused["reasons"].str.contains("sex is") == (sex[refused.index] == "m")).all()
    # The group comes first for a man who only just falls short.
    men = refused[sex[refused.index] == "m"]
    shortfall = (men["score"] - men["threshold"]).abs()
    assert men["reasons"][shortfall.idxmin()].startswith("sex is m; the score")
    assert men["reasons"][shortfall.idxmax()].endswith("; sex is m")


def test_a_lost_draw_names_the_group_only_if_the_other_has_a_better_chance():
    rng = np.random.default_rng(0)
    sex = pd.Series(rng.choice(["f", "m"], 2000), name="sex")
    y = rng.random(2000) < 0.5
    scores = rng.normal(y * np.where(sex == "f", 0.7, 2))
    model = RandomizedThresholdClassifier("precomputed", constraints="equalized_odds", tol=0.01)
    rule = model.fit(scores, y, sensitive_features=sex).rule_
    table = rule.explain(scores, sensitive_features=sex, ids=sex.index)
    own = rule.predict_proba(scores, sensitive_features=sex)[:, 1]
    other = rule.predict_proba(scores, sensitive_features=sex.map({"f": "m", "m": "f"}))[:, 1]
    lost = ~table["decision"] & (own > 0)
    assert lost.any() and table["reasons"][lost].str.contains("by lot").all()
    assert (table["reasons"].str.contains("sex is") == (other > own))[lost].all()
