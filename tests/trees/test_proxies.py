"""A test is called a proxy when it reveals the group, in whatever form its column comes."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fair_odt_plugins import OptimalTreeClassifier, load_rule, save_rule
from fair_odt_plugins.columns import read_table
from fair_odt_plugins.problem import pose
from fair_odt_plugins.proxies import column_proxies

N = 6000
rng = np.random.default_rng(0)
IS_WOMAN = rng.random(N) < 0.4
AMOUNT = (rng.random(N) * 100 + 100 * IS_WOMAN).round(2)


def proxies(X, groups):
    _, rows = pose(np.arange(len(X)) % 2, sensitive_features=groups, constraints=())
    return column_proxies(read_table(X), (), rows)


def test_a_test_that_only_confirms_a_large_majority_is_weak():
    is_old = np.arange(N) < 120
    X = pd.DataFrame({"student": (rng.random(N) < 0.3) & ~is_old}).astype(int)
    # All students are young, against 98% of all.
    assert proxies(X, is_old).strength[0] == pytest.approx(0.02 / 0.25, abs=0.001)
    model = OptimalTreeClassifier(depth=1, constraints="demographic_parity", tol=0.5)
    tree = model.fit(X, X["student"], sensitive_features=is_old).tree_
    assert tree.n_splits == 1 and "Proxy" not in str(tree)


def test_a_column_that_sets_apart_a_small_group_is_a_close_proxy():
    age = rng.uniform(20, 62.5, size=40_000)
    assert proxies(pd.DataFrame({"age": age}), age >= 62).strength[0] > 0.95


@pytest.mark.parametrize(
    "values",
    [
        np.where(IS_WOMAN, 1, np.nan),
        pd.array(np.where(IS_WOMAN, 1, None), dtype="Int64"),
        np.where(IS_WOMAN, True, None),
        AMOUNT.astype(str),
        np.where(np.arange(N) % 500, AMOUNT.astype(str), "Exempt"),
        np.where(IS_WOMAN, "20", rng.choice(["10", "30"], N)),
        np.where(IS_WOMAN, rng.choice(["Mrs", "mrs "], N), "Mr"),
        np.where(IS_WOMAN, "none", [f"id{i}" for i in range(N)]),
        pd.to_datetime(AMOUNT * 50, unit="D"),
    ],
)
def test_a_column_that_a_tree_would_refuse_is_judged(values):
    found = proxies(pd.DataFrame({"column": values}), IS_WOMAN)
    assert len(found) == 1 and found.strength[0] > 0.95


def test_columns_that_say_nothing_are_weak_or_left_out():
    X = pd.DataFrame(
        {
            "noise": rng.random(N),
            "id": [f"id{i}" for i in range(N)],
            "blank": np.nan,
            "none": None,
            "lists": [[i] for i in range(N)],
        }
    )
    assert (proxies(X, IS_WOMAN).strength < 0.2).all()


def test_taiwan_has_no_proxy_for_age_62(reference_data):
    taiwan = reference_data("raw/taiwan.csv.gz")
    found = proxies(taiwan, taiwan["AGE"] >= 62)
    assert found[found.strength >= 0.2].test.tolist() == ["AGE <= 61"]


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (np.where(IS_WOMAN, 2, 7), "c is at most 4"),
        (np.where(IS_WOMAN, 7, 2), "c is above 4"),
        (np.where(IS_WOMAN, np.resize([7, np.nan], N), 2), "c is above 4, or is not given"),
        (np.where(IS_WOMAN, np.resize([2, 7], N), np.nan), "c is given"),
        (np.where(IS_WOMAN, np.nan, np.resize([2, 7], N)), "c is not given"),
        (np.where(IS_WOMAN, "a = b", np.resize(["x", "y"], N)), "c is a = b"),
        (np.where(IS_WOMAN, np.resize(["x", "y"], N), "z"), "c is something other than z"),
    ],
)
def test_a_proxy_says_who_gives_its_answer(values, words):
    # Only the women form a group, so that the strongest answer is theirs.
    groups = np.where(IS_WOMAN, "women", [f"other {i % 20}" for i in range(N)])
    first = proxies(pd.DataFrame({"c": values}), groups).iloc[0]
    assert (first["group"], first["condition"]) == ("women", words)


def test_a_loaded_tree_has_the_words_of_its_proxies(tmp_path):
    X = pd.DataFrame({"amount": np.where(np.arange(N) % 9, AMOUNT, np.nan)})
    model = OptimalTreeClassifier(constraints="demographic_parity", tol=0.9)
    tree = model.fit(X, AMOUNT > 120, sensitive_features=IS_WOMAN).tree_
    save_rule(tree, tmp_path / "tree.json")
    pd.testing.assert_frame_equal(load_rule(tmp_path / "tree.json").stand_ins, tree.stand_ins)

    old = load_rule(Path(__file__).parents[1] / "stored" / "v2_tree.json").stand_ins
    assert len(old) and old["condition"].str.contains(" is ").all()
