"""A fair tree keeps its bound on new people, by also meeting it on the expected groups."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from fair_odt_plugins import Capacity, OptimalTreeClassifier, Parity, load_rule, save_rule
from fair_odt_plugins.estimates import expected_cells
from fair_odt_plugins.problem import Rows
from tree_oracles import all_trees

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
DP = "demographic_parity"


def people(n_rows, seed, n_columns=10):
    """Each column says a little about the group. The last result is its true probability."""
    rng = np.random.default_rng(seed)
    group = rng.integers(2, size=n_rows)
    X = rng.normal(size=(n_rows, n_columns)) + 0.4 * (group[:, None] - 0.5)
    y = rng.random(n_rows) < expit(X[:, :4].sum(axis=1))
    return X, y, group, expit(0.4 * X.sum(axis=1))


def test_the_gap_on_new_people_is_near_the_bound_and_the_printed_accuracy_covers():
    new, new_y, _, chance = people(50_000, 99)
    gaps = {False: [], True: []}
    for seed in range(5):
        X, y, group, _ = people(1500, seed)
        for expected_groups, found in gaps.items():
            model = OptimalTreeClassifier(depth=3, constraints=DP, tol=0.05, max_thresholds=5)
            model.set_params(expected_groups=expected_groups).fit(X, y, sensitive_features=group)
            rates = [np.average(model.predict(new), weights=w) for w in (chance, 1 - chance)]
            found.append(np.ptp(rates))
        low, high = str(model.tree_).split("accuracy_score may be ")[1].split()[:3:2]
        assert float(low) <= model.score(new, new_y) <= float(high.rstrip("."))
    # The gap's standard error on the fitted rows is 0.026.
    assert np.mean(gaps[True]) < 0.05 + 0.026 < np.mean(gaps[False])


@pytest.mark.parametrize("constraint", [DP, "equalized_odds"])
@pytest.mark.parametrize("seed", range(6))
def test_it_is_the_best_of_the_trees_that_meet_both(seed, constraint, tmp_path):
    X, y, group, _ = people(300, seed, 5)
    X = X > 0
    expected = expected_cells(X, Rows.learn(y, None, group, None, "error")).toarray()
    assert expected.sum(axis=1) == pytest.approx(1)
    decisions, _ = all_trees(X, 2, 2)
    is_allowed = np.ones(len(decisions), dtype=bool)
    for shares, errors in ((np.eye(2)[group], 0), (expected.reshape(-1, 2, 2).sum(axis=2), 0.5)):
        for among in [np.ones(300, dtype=bool)] if constraint == DP else [y, ~y]:
            rates = decisions[:, among] @ shares[among] / shares[among].sum(axis=0)
            standard_error = np.sqrt((0.25 / np.bincount(group[among])).sum())
            is_allowed &= np.ptp(rates, axis=1) <= 0.1 + errors * standard_error
    model = OptimalTreeClassifier(constraints=constraint, tol=0.1)
    model.fit(X, y, sensitive_features=group)
    assert model.objective_value_ == (decisions[is_allowed] == y).sum(axis=1).max()
    save_rule(model.tree_, tmp_path / "tree.json")
    assert "leads one to expect" in str(load_rule(tmp_path / "tree.json"))


def test_it_never_makes_a_feasible_problem_infeasible():
    """Only `a` takes half. It has no gap on these rows, and is like `b`, which tells the group."""
    kinds = [(1, 1, 1, 100), (1, 1, 0, 100), (1, 0, 0, 400), (0, 0, 1, 100), (0, 0, 0, 500)]
    table = pd.DataFrame(kinds, columns=["a", "b", "group", "n"])
    table = table.loc[table.index.repeat(table["n"])]
    asked = [Parity(DP, 0), Capacity(0.5, 0.5)]
    model = OptimalTreeClassifier(depth=1, constraints=asked, max_proxy_strength=None)
    model.fit(table[["a", "b"]], table["b"], sensitive_features=table["group"])
    assert model.objective_value_ == 800 and "leads one to expect" not in str(model.tree_)


def test_the_chances_are_calibrated_and_keep_each_rows_stratum_and_label():
    X, y, group, chance = people(20_000, 0)
    answers = np.hstack([cut < X for cut in (-1, -0.5, 0, 0.5, 1)])
    stratum = np.arange(len(y)) % 3
    expected = expected_cells(answers, Rows.learn(y, None, group, stratum, "error")).toarray()
    expected = expected.reshape(-1, 3, 2, 2)[np.arange(len(y)), stratum, :, y * 1]
    assert expected.sum(axis=1) == pytest.approx(1)
    assert np.polyfit(expected[:, 1], chance, 1)[0] == pytest.approx(1, abs=0.05)
