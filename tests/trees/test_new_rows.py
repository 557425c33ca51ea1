"""What makes a tree do well on new rows: its size, and a deep tree's candidate tests."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import demographic_parity_difference

from fair_odt_plugins import OptimalTreeClassifier, load_rule, save_rule
from fair_odt_plugins.support import NO_DEADLINE
from fair_odt_plugins.trees._sizing import choose_size

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def noisy(rows, seed=0):
    """Two splits say all that can be said, and a fifth of the labels are wrong."""
    rng = np.random.default_rng(seed)
    X = rng.integers(2, size=(rows, 9))
    truth = X[:, 0] & X[:, 1]
    groups = np.where(rng.random(rows) < 0.3, X[:, 0], rng.integers(2, size=rows))
    return X, truth ^ (rng.random(rows) < 0.2), truth, groups


def test_auto_finds_the_true_size_where_a_full_tree_fits_noise(tmp_path):
    X, y, truth, _ = noisy(400)
    model = OptimalTreeClassifier(depth=4, max_splits="auto").fit(X, y)
    assert model.status_ == "optimal" and model.tree_.n_splits == 2
    assert (model.predict(X) == truth).all()
    assert (OptimalTreeClassifier(depth=4).fit(X, y).predict(X) != truth).any()
    assert model.max_splits == "auto"
    # Every fold finds the true tree, so its held-out score is the truth's.
    assert model.size_scores_.loc[2, "score"] == pytest.approx(np.mean(truth == y))

    save_rule(model.tree_, tmp_path / "tree.json")
    assert "max_splits=2 was chosen on 20 held-out folds" in str(load_rule(tmp_path / "tree.json"))


def test_auto_under_a_constraint_is_the_best_fair_tree_of_its_size():
    X, y, _, groups = noisy(3000)
    X = X[:, :5]
    terms = {"depth": 2, "constraints": "demographic_parity", "tol": 0.1}
    model = OptimalTreeClassifier(max_splits="auto", **terms).fit(X, y, sensitive_features=groups)
    size = int(model.tree_.size_choice.split()[0].removeprefix("max_splits="))
    fixed = OptimalTreeClassifier(max_splits=size, **terms).fit(X, y, sensitive_features=groups)
    assert model.status_ == "optimal" and model.objective_value_ == fixed.objective_value_
    assert demographic_parity_difference(y, model.predict(X), sensitive_features=groups) <= 0.1


def test_auto_without_time_says_that_it_chose_nothing():
    X, y, _, _ = noisy(400)
    model = OptimalTreeClassifier(depth=3, max_splits="auto", time_limit=1e-9).fit(X, y)
    assert "no time to choose its size" in str(model.tree_)


@pytest.mark.parametrize(("reached", "chosen"), [(0, 7), (1, 7), (4, 2)])
def test_auto_takes_no_size_that_searches_did_not_get_beyond(reached, chosen):
    X, y, _, groups = noisy(300)
    model = OptimalTreeClassifier(depth=3, constraints="demographic_parity", tol=0.3)

    def stopped_early(task, progress):
        if task.max_splits <= reached:
            return model._optimise(task, progress)
        outcome = model._optimise(replace(task, max_splits=reached), progress)
        return outcome._replace(bound=np.inf)

    prepared = model.prepare(X, y, sensitive_features=groups)
    choice = choose_size(stopped_early, prepared, 1, NO_DEADLINE)
    assert choice.size == chosen
    assert ("no time" in str(choice)) == (chosen == 7)
    assert len(choice.scores["score"]) == (0 if chosen == 7 else 8)


def test_a_stored_tree_says_if_it_was_not_proved(tmp_path):
    X, y, _, _ = noisy(400)
    model = OptimalTreeClassifier(depth=3, time_limit=1e-9).fit(X, y)
    assert model.status_ == "time_limit"
    save_rule(model.tree_, tmp_path / "tree.json")
    assert "not proved optimal" in str(load_rule(tmp_path / "tree.json"))
    assert "not proved" not in str(OptimalTreeClassifier(depth=3).fit(X, y).tree_)


def test_another_word_is_no_size():
    with pytest.raises((TypeError, ValueError), match='max_splits, unless it is "auto"'):
        OptimalTreeClassifier(max_splits="best").fit([[0], [1]], [0, 1])


def wide(rows=1500):
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.integers(100, size=(rows, 12)) * 1.0, columns=list("abcdefghijkl"))


def test_a_deep_tree_gets_a_threshold_that_matters_only_in_a_branch():
    X = wide()
    # On all the rows, b's cut tells nothing.
    y = np.where(X["a"] < 50, X["b"] < 37, X["b"] >= 37) ^ (X["c"] < 8)
    model = OptimalTreeClassifier(depth=5, time_limit=3).fit(X, y)
    assert len(model.candidate_tests_) <= 100
    assert model.score(X, y) == 1


def test_a_deep_tree_keeps_missing_values_codes_and_categories_that_matter():
    X = wide()
    X["job"] = np.array(list("pqrstu"))[X["l"].astype(int) % 6]
    X.loc[::7, "a"] = np.nan
    X.loc[::5, "b"] = -9
    y = np.select([X["a"].isna(), X["b"] == -9, X["job"] == "r"], ["x", "y", "z"], "w")
    model = OptimalTreeClassifier(depth=5, time_limit=3, special_codes={"b": {-9: "none"}})
    assert model.fit(X, y).score(X, y) == 1


@pytest.mark.slow
def test_a_deep_fair_tree_is_not_given_the_group_or_a_close_proxy():
    X = wide()
    X["sex"] = np.where(X["a"] < 42, "f", "m")
    y = (X["a"] + X["b"] > 100) * 1
    model = OptimalTreeClassifier(
        depth=5, constraints="demographic_parity", sensitive_columns="sex", time_limit=1
    ).fit(X, y)
    # Every threshold of a has a side with one sex alone, and so have the finer ones.
    columns = {str(test).split()[0] for test in model.candidate_tests_}
    assert "b" in columns and not columns & {"a", "sex"}
    assert demographic_parity_difference(y, model.predict(X), sensitive_features=X["sex"]) <= 0.02


def test_auto_chooses_alike_whether_or_not_the_weights_are_whole():
    X, y, _, _ = noisy(5000)
    counted = pd.DataFrame(X[:, :5]).assign(y=y).value_counts().reset_index()
    model = OptimalTreeClassifier(depth=3, max_splits="auto")
    whole, halves = (
        model.fit(counted.iloc[:, :5].to_numpy(), counted["y"], sample_weight=weight).size_scores_
        for weight in (counted["count"], counted["count"] / 2)
    )
    pd.testing.assert_frame_equal(whole, halves)


def test_auto_never_divides_a_person_who_has_a_survey_weight():
    X, y, _, _ = noisy(400)
    model = OptimalTreeClassifier(depth=4, max_splits="auto")
    assert model.fit(X, y, sample_weight=np.full(400, 50)).tree_.n_splits == 2


def test_auto_allows_in_a_fold_the_leaves_that_are_large_enough_on_all_rows():
    X = np.arange(1000)[:, None]
    model = OptimalTreeClassifier(depth=2, max_splits="auto", min_samples_leaf=450)
    assert model.fit(X, X[:, 0] >= 500).score(X, X[:, 0] >= 500) == 1


def test_auto_does_not_mark_down_a_constant_under_balanced_accuracy():
    X = np.random.default_rng(0).random((200, 2))
    model = OptimalTreeClassifier(depth=2, max_splits="auto", obj_mode="balance")
    assert model.fit(X, np.arange(200) < 7).size_scores_.loc[0, "score"] == pytest.approx(0.5)


def test_auto_says_whether_time_cut_the_comparison_short():
    X = wide()
    y = X["a"] + X["b"] > 100
    terms = {"max_splits": "auto", "constraints": "demographic_parity", "tol": 0.001}
    model = OptimalTreeClassifier(depth=4, time_limit=1, **terms)
    words = model.fit(X, y, sensitive_features=(X["a"] + X["c"]) // 70).tree_.size_choice
    assert "cut that comparison short" in words or "no time" in words
    X, y, _, _ = noisy(400)
    assert "short" not in OptimalTreeClassifier(max_splits="auto").fit(X, y).tree_.size_choice
