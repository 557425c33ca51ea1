"""No test and no node of a fair tree all but identifies a group, and "optimal" stays true."""

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning

from fair_odt_plugins import (
    Capacity,
    FlowOCT,
    GroupShares,
    InfeasibleConstraintError,
    MinimumRate,
    OptimalTreeClassifier,
    load_rule,
    save_rule,
)
from fair_odt_plugins.datasets import load_adult
from fair_odt_plugins.trees import _progress

pytestmark = pytest.mark.filterwarnings("ignore::fair_odt_plugins.SmallGroupWarning")

N = 2000
rng = np.random.default_rng(0)
BITS = pd.DataFrame(rng.random((N, 4)) < 0.5, columns=list("abcd")).astype(int)
# Neither a nor b says much, but everybody who has both is a woman.
BOTH = (BITS["a"] & BITS["b"]).to_numpy(dtype=bool)
IS_WOMAN = BOTH | (rng.random(N) < 0.2)
Y = BOTH | ((BITS["c"] & BITS["d"]).to_numpy(dtype=bool) & (rng.random(N) < 0.8))
LOOSE = {"constraints": "demographic_parity", "tol": 0.9}


def strongest_node(tree, X, is_woman):
    """In plain NumPy, among the nodes that are too large for luck."""
    answers = tree.answers(X)
    strengths = []
    for _, path in tree.walk():
        inside = np.ones(len(X), dtype=bool)
        for test, answer in path:
            inside &= answers[tree.features.describe(test)].to_numpy() == answer
        if inside.sum() >= 60:
            for group in (is_woman, ~is_woman):
                strengths.append((group[inside].mean() - group.mean()) / (1 - group.mean()))
    return max(strengths)


def passed_over(X, groups, **given):
    model = OptimalTreeClassifier(depth=0, **LOOSE)
    model.fit(X, np.arange(len(X)) % 2, sensitive_features=groups, **given)
    return model.tree_.passed_over


@pytest.mark.parametrize("n_rows", [2000, None])
def test_on_adult_husband_and_wife_are_passed_over(n_rows, tmp_path):
    adult = load_adult()[:n_rows]
    X = adult[["relationship", "occupation"]]
    model = OptimalTreeClassifier(depth=1, **LOOSE)
    model.fit(X, X["occupation"] == "Craft-repair", sensitive_features=adult["sex"])
    tree = model.tree_
    close = {"relationship = Husband", "relationship = Wife"}
    assert set(tree.passed_over["test"]) == close and close.isdisjoint(model.candidate_tests_)
    assert tree.stand_ins["test"].tolist() == ["occupation = Craft-repair"]
    assert all(words in str(tree) for words in (*close, "max_proxy_strength=None", "Proxy for"))
    save_rule(tree, tmp_path / "tree.json")
    pd.testing.assert_frame_equal(load_rule(tmp_path / "tree.json").passed_over, tree.passed_over)


@pytest.mark.parametrize("weight", [None, np.full(N, 1000), rng.lognormal(size=N)])
def test_a_few_people_are_no_proxy_and_many_are_on_either_answer(weight):
    rank = np.cumsum(IS_WOMAN)
    X = pd.DataFrame({"few": IS_WOMAN & (rank <= 12), "many": IS_WOMAN & (rank <= 90)})
    X["not_many"] = ~X["many"]
    found = passed_over(X, IS_WOMAN, sample_weight=weight)
    assert dict(zip(found["test"], found["answer"], strict=True)) == {
        "many": True,
        "not_many": False,
    }


@pytest.mark.parametrize("scale", [1, 1.01, 0.001])
def test_a_row_is_one_observation_whatever_its_weight(scale):
    X, sex = pd.DataFrame({"wife": [1, 0, 0, 0]}), pd.Series(["f", "f", "m", "m"])
    times = np.array([100, 300, 599, 1])
    assert passed_over(X, sex, sample_weight=scale * times).empty
    rows = X.index.repeat(times)
    assert passed_over(X.loc[rows], sex[rows])["test"].tolist() == ["wife"]


def test_probabilities_of_groups_are_judged_by_their_mean():
    own = np.random.default_rng(0)
    chance = own.beta(0.3, 0.3, N)
    # Those who are "likely" have a mean chance of 0.8, and it follows only their true group.
    likely = (own.random(N) < chance) & (own.random(N) < 0.3)
    X = pd.DataFrame({"sure": chance > 0.99, "likely": likely})
    assert passed_over(X, GroupShares({"f": chance, "m": 1 - chance}))["test"].tolist() == ["sure"]


def test_being_outside_a_large_majority_is_revealed():
    race = np.resize(["a", "b", "c", *["white"] * 17], N)
    X = pd.DataFrame({"area": (race != "white") & (rng.random(N) < 0.5)})
    assert passed_over(X, race)["group"].tolist() == ["not white"]


@pytest.mark.parametrize(
    "model", [OptimalTreeClassifier(**LOOSE), FlowOCT(solver="highs", **LOOSE)]
)
def test_two_tests_that_reveal_the_group_together_are_not_both_used(model):
    def fit(X, limit):
        return model.set_params(max_proxy_strength=limit).fit(X, Y, sensitive_features=IS_WOMAN)

    assert strongest_node(fit(BITS, None).tree_, BITS, IS_WOMAN) == 1
    tree = fit(BITS, 0.95).tree_
    value = model.objective_value_
    assert model.status_ == "optimal" and strongest_node(tree, BITS, IS_WOMAN) < 0.95
    (entry,) = tree.passed_over.itertuples()
    assert entry.share == 1 and "a is" in entry.condition and "b is" in entry.condition
    assert fit(BITS.drop(columns=entry.test), None).objective_value_ == value


def test_every_size_is_free_of_close_proxies():
    sizes = OptimalTreeClassifier(depth=3, **LOOSE).fit_sizes(BITS, Y, sensitive_features=IS_WOMAN)
    for model in sizes.values():
        assert strongest_node(model.tree_, BITS, IS_WOMAN) < 0.95
        assert set(model.tree_.passed_over["test"]).isdisjoint(model.tree_.columns)


def test_with_no_time_to_solve_again_the_first_tree_is_pruned():
    class Slow(OptimalTreeClassifier):
        def _run(self, task, deadline, is_refused=None):
            is_first = task.answers.shape[1] == BITS.shape[1]
            return super()._run(task, deadline if is_first else deadline.moved_to(0), is_refused)

    with pytest.warns(ConvergenceWarning):
        model = Slow(depth=4, **LOOSE).fit(BITS, Y, sensitive_features=IS_WOMAN)
    assert model.status_ == "time_limit" and model.score(BITS, Y) > 1 - Y.mean()
    assert strongest_node(model.tree_, BITS, IS_WOMAN) < 0.95
    assert set(model.tree_.passed_over["test"]).isdisjoint(model.tree_.columns)


def test_a_search_that_gives_way_is_run_again(monkeypatch):
    monkeypatch.setattr(_progress, "_SHARE_FOR_THE_NEXT_SEARCH", 1)
    model = OptimalTreeClassifier(depth=3, **LOOSE).fit(BITS, Y, sensitive_features=IS_WOMAN)
    assert model.status_ == "optimal" and strongest_node(model.tree_, BITS, IS_WOMAN) < 0.95


def test_a_refusal_names_what_was_passed_over():
    constraints = [MinimumRate("selection_rate", 0.1, overall=True), Capacity(0.5)]
    with pytest.raises(InfeasibleConstraintError, match="close proxies: both"):
        model = OptimalTreeClassifier(constraints=constraints)
        model.fit(pd.DataFrame({"both": BOTH}), BOTH, sensitive_features=IS_WOMAN)


def test_a_copy_of_a_sensitive_column_is_hidden_without_constraints_too():
    X = pd.DataFrame({"sex": ["f", "m"] * 50, "male": [0, 1] * 50, "x": range(100)})
    model = OptimalTreeClassifier(depth=1, sensitive_columns="sex").fit(X, X["male"])
    assert {str(test).split()[0] for test in model.candidate_tests_} == {"x"}


@pytest.mark.parametrize("depth", [2, 5])
def test_a_column_that_follows_the_probabilities_gets_no_finer_thresholds_either(depth):
    own = np.random.default_rng(0)
    chance = own.beta(3, 6, 30_000)
    X = pd.DataFrame(own.normal(size=(len(chance), 7)), columns=list("abcdefg"))
    # Only the outer thresholds of g show that it follows them.
    X["g"] = X["a"] + X["g"] / 2 - 2 * chance
    y = X["g"] + own.normal(size=len(X)) > -0.7
    model = OptimalTreeClassifier(
        depth=depth, constraints="demographic_parity", tol=0.9, time_limit=2
    )
    model.fit(X, y, sensitive_features=GroupShares({"u": 1 - chance, "v": chance}))
    columns = {test.split()[0] for test in model.candidate_tests_}
    assert "a" in columns and "g" not in columns
