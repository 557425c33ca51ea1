"""A test is called a proxy when it reveals the group, in whatever form its column comes."""

import numpy as np
import pandas as pd
import pytest

from fair_odt_plugins import OptimalTreeClassifier
from fair_odt_plugins.problem import pose
from fair_odt_plugins.trees import column_proxies, read_table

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
    assert tree.n_splits == 1 and "Stands in" not in str(tree)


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
