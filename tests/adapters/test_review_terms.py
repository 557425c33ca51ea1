"""Inputs on which a review could say what its own figures do not."""

import os
import subprocess
import sys
import time
import warnings
from contextlib import suppress

import lightgbm
import numpy as np
import pandas as pd
import psutil
import pytest
from dask import distributed
from fairlearn import reductions
from joblib import parallel_config
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fair_odt_adapters import compare
from fair_odt_adapters.fairlearn import RandomizedThresholdClassifier, SegmentThresholdClassifier
from fair_odt_plugins import Capacity, OptimalTreeClassifier, Parity, monitor
from fair_odt_plugins.evidence import judge
from fair_odt_plugins.problem import Confusion, pose

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
DP = "demographic_parity"
FOUR_FIFTHS = Parity(DP, ratio=0.8)


def borrowers(rows, seed):
    """86% repay, and men score higher."""
    rng = np.random.default_rng(seed)
    sex = rng.choice(["f", "m"], rows)
    X = pd.DataFrame({"merit": rng.normal(size=rows), "trade": rng.normal(2.0 * (sex == "m"))})
    chance = 1 / (1 + np.exp(-(1.2 * X["merit"] + 0.6 * X["trade"] + 1.9)))
    return X, (rng.random(rows) < chance).to_numpy() * 1, sex


X, Y, SEX = borrowers(10_000, 1)
FITTED = LogisticRegression().fit(*borrowers(3000, 0)[:2])
MODEL, SCORES = FrozenEstimator(FITTED), FITTED.predict_proba(X)[:, 1]
WITH_MARGIN = ["reject_option_with_margin"]


def review(model=MODEL, data=X, y=Y, **options):
    defaults = {"sensitive_features": SEX, "constraints": FOUR_FIFTHS, "methods": []}
    return compare(model, data, y, verbose=False, **defaults | options)


def test_an_alternative_at_the_approval_rate_is_named_although_accepting_all_is_more_accurate():
    result = review(approval_rate=0.5, methods=WITH_MARGIN)
    table = result.table
    assert table.loc[WITH_MARGIN[0], "accuracy"] < Y.mean()
    assert result.conclusion.meeting == WITH_MARGIN
    assert table.loc["best_constant", "selection_rate"] == pytest.approx(0.5, abs=0.001)
    assert table.loc[WITH_MARGIN[0], "cost"] > 0
    assert f"meets it, using the group: {WITH_MARGIN[0]}." in str(result.conclusion)


def test_on_mortgages_the_confirmed_alternative_is_named_and_keeps_the_rate(reference_data):
    loans = reference_data("raw/hmda.csv.gz").query("black + white == 1").head(60_000)
    columns = loans.filter(regex="_std$|conforming|term_360")
    model = LogisticRegression().fit(columns[:10_000], loans["high_priced"][:10_000])
    later = loans[10_000:]
    for cutoff in ({"approval_rate": 0.7}, {"threshold": 0.85}):
        given = {"sensitive_features": later["black"], "pos_label": 0, "methods": WITH_MARGIN}
        result = review(
            FrozenEstimator(model), columns[10_000:], later["high_priced"], **given, **cutoff
        )
        assert result.conclusion.cheapest == WITH_MARGIN[0]
        assert np.ptp(result.table["selection_rate"][:2]) < 0.01


def test_a_gain_from_moving_the_cutoff_is_never_credited():
    held, free = (
        review(threshold=0.9, methods=WITH_MARGIN, approval_rate=rate) for rate in (None, "free")
    )
    assert np.ptp(held.table["selection_rate"][:2]) < 0.015
    row = free.table.loc[WITH_MARGIN[0]]
    assert row["difference"] > 0.15 and abs(row["cost"]) < 0.01
    assert f"It costs {100 * row['cost']:.1f} (" in free.conclusion.costs[WITH_MARGIN[0]]
    assert f"{row['selection_rate']:.1%}" in str(free.conclusion)


def test_the_baseline_keeps_a_capacity_too():
    table = review(constraints=[FOUR_FIFTHS, Capacity(at_most=0.3)]).table
    assert table.loc["best_constant", "selection_rate"] == pytest.approx(0.3)


def test_every_challenger_is_handed_over_with_its_cutoff_and_judged_by_the_rate():
    rule = RandomizedThresholdClassifier(MODEL).fit(X, Y, sensitive_features=SEX)
    data = X.assign(grade=pd.qcut(X["merit"], 5, labels=False))
    challengers = {
        "forest": RandomForestClassifier(40, min_samples_leaf=3),
        "frozen rule": FrozenEstimator(rule),
    }
    result = review(approval_rate=0.3, challengers=challengers)
    later = borrowers(5000, 2)[0]
    assert result.models["forest"].predict(later).mean() == pytest.approx(0.3, abs=0.025)
    assert result.models["unmitigated"].predict(later).mean() == pytest.approx(0.3, abs=0.025)
    assert result.table["keeps_rate"].tolist() == [True, True, False, True]
    assert "Changes the share accepted" in result.to_html()
    loose = Parity(DP, ratio=0.6)
    graded = review(
        "merit", data, constraints=loose, approval_rate=0.3, challengers={"grades": "grade"}
    )
    assert graded.by_constraint.loc["grades", "status"].item() == "held"
    assert graded.table.loc["grades", "bound"] == "broken" and not graded.conclusion.meeting


def test_a_users_own_method_inherits_the_terms_that_it_does_not_set():
    methods = [
        ("own", SegmentThresholdClassifier(None, segment_columns=["trade"])),
        ("strict", RandomizedThresholdClassifier(constraints=Parity(DP, 0.01))),
        ("plain", LogisticRegression()),
    ]
    result = review(approval_rate=0.5, methods=methods)
    for name, parity in (("own", FOUR_FIFTHS), ("strict", Parity(DP, 0.01))):
        first, capacity = result.models[name].constraints
        assert first.with_bound(parity.limit) == parity and first.limit >= parity.limit
        assert np.mean(capacity.allowed) == pytest.approx(0.5, abs=0.001)
    assert result.frontier.groupby("method").size()[["own", "strict"]].gt(1).tolist() == [1, 0]
    assert result.models["plain"].tol == LogisticRegression().tol
    assert not result.table.loc["plain", "keeps_rate"]


def test_a_fitted_model_is_never_retrained_in_silence():
    for options in ({"model": FITTED}, {"challengers": {"old": make_pipeline(FITTED)}}):
        with pytest.raises(ValueError, match=r"fitted already.*FrozenEstimator.*clone"):
            review(**options)
    assert review(clone(FITTED)).conclusion.present == "held"


def test_tied_scores_get_their_real_rate():
    grades = pd.DataFrame({"grade": np.digitize(SCORES, np.quantile(SCORES, [0.225, 0.7]))})
    result = review("grade", grades, approval_rate=0.6)
    assert "78." in result.table.loc["unmitigated", "asked"]
    assert "no cut-off with 60.0% accepted" in str(result.conclusion)
    assert "60.0%" not in result.table.loc["unmitigated", "asked"]


def test_a_threshold_is_compared_in_the_columns_own_precision():
    tenths = pd.DataFrame({"p": SCORES.round(1).astype("float32")})
    result = review("p", tenths, threshold=0.7)
    assert (result.models["unmitigated"].predict(tenths) == (tenths["p"] >= 0.7)).all()


def test_records_of_only_the_accepted_get_no_verdict():
    granted = SCORES >= 0.9
    given = {"sensitive_features": SEX[granted], "constraints": FOUR_FIFTHS}
    result = review(data=X[granted], y=Y[granted], threshold=0.9, methods=WITH_MARGIN, **given)
    assert result.conclusion.present == "undecided" and not result.table["confirmed"].any()
    assert "100.0% of the cases are accepted" in result.to_html()
    report = monitor(np.ones(granted.sum(), dtype=int), y=Y[granted], **given)
    assert report.status == "undecided" and "same decision" in str(report)


def test_each_constraint_has_its_own_figure_and_verdict():
    people = pd.DataFrame({"sex": SEX, "age": np.arange(len(Y)) % 2})
    constraints = [Parity(DP, ratio=0.8, by=name) for name in people]
    result = review(sensitive_features=people, constraints=constraints, approval_rate=0.5)
    found = result.by_constraint.loc["unmitigated"]
    assert found["status"].tolist() == ["broken", "held"]
    for name, (estimate, low, high, _) in zip(people, found.to_numpy(), strict=True):
        span = f"{low:.1%} to {high:.1%}"
        assert f"{estimate:.1%} ({span})" in str(result.conclusion)
        assert f'"Ratio by {name}" class="">{estimate:.1%} <small>{span}' in result.to_html()
    assert result.table.loc["unmitigated", "ratio_high"] == found["high"].min()


def test_a_miss_in_a_tiny_group_is_not_called_near_the_limit():
    group = np.where(np.arange(2020) < 20, "tiny", "large")
    accepted = np.where(group == "tiny", np.arange(2020) < 5, np.arange(2020) % 2)
    data = pd.DataFrame({"p": accepted * 1.0})
    test = (data, accepted, group)
    text = str(review("p", data, accepted, sensitive_features=group, test=test).conclusion)
    assert "cannot tell  50.0% (" in text and "to judge: 'tiny' (20)" in text


class LinearModel:
    """As statsmodels' results are: no `fit`, no classes, and `predict` gives probabilities."""

    def predict(self, X):
        return pd.Series(FITTED.predict_proba(X)[:, 1], X.index)


@pytest.mark.parametrize("kind", ["plain", "booster", "frozen booster"])
def test_a_model_that_gives_only_scores_is_reviewed_and_monitored(kind):
    model = LinearModel()
    if kind != "plain":
        settings = {"objective": "binary", "verbose": -1, "num_threads": 1}
        model = lightgbm.train(settings, lightgbm.Dataset(*borrowers(3000, 0)[:2]), 20)
    scores = np.asarray(model.predict(X))
    given = FrozenEstimator(model) if kind == "frozen booster" else model
    blind = ["segment_thresholds"] if kind == "booster" else []
    result = review(given, threshold=0.85, methods=[*WITH_MARGIN, *blind])
    assert result.table["error"].isna().all() and result.conclusion.meeting
    assert (result.models["unmitigated"].predict(X) == (scores >= 0.85)).all()
    assert (review(given).models["unmitigated"].predict(X) == (scores > 0.5)).all()
    report = monitor(given, X, Y, sensitive_features=SEX, constraints=FOUR_FIFTHS)
    assert report.by_group["selection_rate"]["f"] == pytest.approx(
        (scores > 0.5)[SEX == "f"].mean()
    )
    assert "cut at 0.5" in str(report)


class Endless(BaseEstimator):
    def fit(self, X, y):
        while True:
            try:
                time.sleep(0.01)
            except Exception:
                continue


@pytest.mark.parametrize("n_jobs", [None, 2])
@pytest.mark.slow
def test_a_method_without_end_is_stopped_and_the_search_is_called_incomplete(n_jobs):
    with parallel_config("threading"):
        methods = [("endless", Endless()), *WITH_MARGIN]
        result = review(methods=methods, time_limit=1.5, n_jobs=n_jobs)
    assert "time_limit" in result.table.loc["endless", "error"]
    assert result.conclusion.incomplete == ["endless"] and WITH_MARGIN[0] in result.models
    assert "search was incomplete" in str(result.conclusion)


class Waiting(BaseEstimator):
    """It waits on a process of its own, whose id it writes down."""

    def __init__(self, path):
        self.path = path

    def fit(self, X, y):
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
        self.path.write_text(str(child.pid))
        child.wait()


@pytest.mark.slow
def test_a_challenger_that_waits_on_a_process_is_ended_with_it(tmp_path):
    result = review(challengers={"waiting": Waiting(tmp_path / "pid")}, time_limit=5)
    assert "time_limit" in result.table.loc["waiting", "error"]
    with suppress(psutil.NoSuchProcess):
        assert psutil.Process(int((tmp_path / "pid").read_text())).status() == "zombie"


class Meddling(LogisticRegression):
    def fit(self, X, y):
        os.environ["MEDDLED"] = "yes"
        warnings.warn("Mind the step.", stacklevel=1)
        warnings.simplefilter("ignore")
        return super().fit(X, y)


@pytest.mark.slow
def test_a_review_on_threads_leaves_the_caller_as_it_was():
    before = list(warnings.filters), warnings.showwarning
    with parallel_config("threading"):
        methods = ["reject_option", "score_adjustment", "randomized_thresholds"]
        result = review(methods=methods, challengers={"own": Meddling()}, n_jobs=2)
    assert (warnings.filters, warnings.showwarning) == before and "MEDDLED" not in os.environ
    assert result.table["notes"].drop("own").eq("").all()
    assert result.table.loc["own", "notes"] == "Mind the step."


@pytest.mark.slow
def test_a_challenger_is_trained_from_dasks_processes():
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.Client(**options), parallel_config("dask"):
        result = review(challengers={"own": LogisticRegression()}, n_jobs=2)
    assert result.table["error"].isna().all()


def test_weights_and_groups_reach_a_method_or_it_is_refused():
    weight = np.where(Y, 1.0, 6.0)
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    grid = reductions.GridSearch(LogisticRegression(), reductions.DemographicParity(), grid_size=3)
    methods = {
        "bare": LogisticRegression(),
        "pipeline": pipeline,
        "search": GridSearchCV(pipeline, {"logisticregression__C": [1]}, cv=2),
        "neighbours": KNeighborsClassifier(),
        "grid": grid,
    }
    table = review(sample_weight=weight, methods=methods).table
    assert np.ptp(table.loc[["bare", "pipeline", "search"], "accuracy"]) < 0.005
    assert table.loc[["neighbours", "grid"], "error"].str.contains("sample_weight").all()
    words = np.where(Y, "good", "bad")
    result = review(clone(FITTED), y=words, pos_label="good", methods=[("grid", grid)])
    assert set(result.models["grid"].predict(X)) <= {"good", "bad"}


@pytest.mark.parametrize("kind", ["weights", "people"])
def test_a_false_option_is_seldom_confirmed(kind):
    """Ten challengers whose true positive rates differ by just over the bound."""
    rng, confirmed = np.random.default_rng(0), 0
    constraint = Parity("true_positive_rate_parity", 0.15)
    for _ in range(40):
        group, y = np.arange(4000) % 2, rng.random(4000) < 0.1
        rows = np.arange(4000).repeat(np.where(y, 9, 1) if kind == "people" else 1)
        given = {"weights": {"sample_weight": np.where(y, 9, 1)}, "people": {"groups": rows}}
        problem, cells = pose(
            y[rows], sensitive_features=group[rows], constraints=[constraint], **given[kind]
        )
        statuses = []
        for _ in range(10):
            accepted = rng.random(4000) < 0.55 + 0.151 * group
            confusion = Confusion.of(cells, accepted[rows] * 1.0)
            (finding,) = judge([constraint], problem.blocks, confusion, 0.99)
            statuses.append(finding.status)
        confirmed += "held" in statuses
    assert confirmed <= 4


def test_an_interval_for_a_rate_among_positives_ignores_their_class_weight():
    given = {"constraints": "true_positive_rate_parity", "threshold": 0.9}
    plain, balanced = (
        review(sample_weight=w, **given).table.loc["unmitigated", ["gap_low", "gap_high"]]
        for w in (None, np.where(Y, 7.0, 1.0))
    )
    np.testing.assert_allclose(balanced.astype(float), plain.astype(float), atol=1e-6)


def test_aif360s_reject_option_raises_the_group_that_the_decisions_put_behind():
    rng = np.random.default_rng(0)
    group, merit = np.arange(500) % 2, rng.normal(size=500)
    y = merit + 0.3 * group + 0.4 * rng.normal(size=500) > 0
    data = pd.DataFrame({"p": 1 / (1 + np.exp(-2 * (merit - 0.8 * group + 0.4)))})
    given = {"sensitive_features": group, "constraints": DP, "tol": 0.05}
    table = review("p", data, y, methods=["RejectOptionClassification"], **given).table
    assert table.loc["RejectOptionClassification", "accuracy"] > 0.8


@pytest.mark.parametrize("name", ["EqOddsPostprocessing", "CalibratedEqOddsPostprocessing"])
def test_aif360s_lotteries_are_its_own_and_use_todays_threshold(name):
    result = review(threshold=0.85, methods=[name])
    model = result.models[name]
    dataset = model.datasets.predicted(X, SEX)
    options = {"threshold": 0.85} if name.startswith("Calibrated") else {}
    state = np.random.get_state()  # noqa: NPY002
    model.peer.seed = 0
    theirs = model.peer.predict(dataset, **options).labels[:, 0]
    np.random.set_state(state)  # noqa: NPY002
    ours = model.predict_proba(X, sensitive_features=SEX)[:, 1]
    keys = [SEX, SCORES >= 0.85]
    assert pd.Series(ours - theirs).groupby(keys).mean().abs().max() < 0.03
    assert ours.mean() < 0.9 < (SCORES > 0.5).mean()


def test_exponentiated_gradient_gets_about_the_gap_that_was_asked_among_unequal_groups():
    rng = np.random.default_rng(0)
    group = rng.choice(3, 6000, p=[0.8, 0.1, 0.1])
    data = pd.DataFrame({"a": rng.normal(size=6000), "b": rng.normal(2.0 * (group == 0))})
    y = data["a"] + data["b"] + rng.normal(size=6000) > 1.5
    given = {"sensitive_features": group, "constraints": DP, "tol": 0.1}
    result = review(LogisticRegression(), data, y, methods=["ExponentiatedGradient"], **given)
    fitted = np.setdiff1d(range(6000), result.test_rows)
    chance = result.models["ExponentiatedGradient"].predict_proba(data.iloc[fitted])[:, 1]
    assert np.ptp(pd.Series(chance).groupby(group[fitted]).mean()) == pytest.approx(0.1, abs=0.015)


def test_a_rule_that_tests_a_close_proxy_is_not_called_blind():
    data = X.assign(role=np.where(X["merit"] > 0, np.where(SEX == "m", 1, 2), 0))
    own = SegmentThresholdClassifier(
        None, segment_columns=["role"], constraints=Parity(DP, 0.05), max_proxy_strength=None
    )
    methods = [("own", own), "segment_thresholds_with_margin"]
    result = review(LogisticRegression(), data, approval_rate=0.4, methods=methods)
    assert (
        result.table.loc["own", "needs_group"]
        and "role" in result.table.loc["own", "close_proxies"]
    )
    assert (result.models[methods[1]].rule_.stand_ins["strength"] <= 0.95).all()
    assert result.conclusion.cheapest_blind == methods[1]
    assert "its score reads a close proxy for the group: role" in str(result.conclusion)
    assert "Uses a close proxy for the group: role" in result.to_html()


def test_a_tree_is_judged_by_its_tests_and_nodes():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.random((3000, 2)) < 0.5, columns=["a", "b"]).astype(int)
    both = data["a"] & data["b"]
    sex = np.where((both == 1) | (rng.random(3000) < 0.2), "f", "m")
    y = np.where(rng.random(3000) < 0.9, both, 1 - both)
    # The column "role" holds a close proxy, but its test "role <= 0" is none.
    data["role"] = np.where(data["a"] == 0, 0, np.where(sex == "f", 1, 2))
    free = OptimalTreeClassifier(max_proxy_strength=None)
    methods = [("free", free), ("default", OptimalTreeClassifier())]
    given = {"sensitive_features": sex, "constraints": DP, "tol": 0.9, "methods": methods}
    for columns in (["a", "b"], ["role", "b"]):
        table = review(LogisticRegression(), data[columns], y, **given).table
        assert table.loc["free", "needs_group"] and not table.loc["default", "needs_group"]


def test_a_test_sets_columns_go_by_name():
    def table(columns):
        (data, y, sex), later = borrowers(3000, 3), borrowers(3000, 4)
        test = (later[0].assign(male=later[2] == "m")[columns], *later[1:])
        options = {"sensitive_features": sex, "test": test, "methods": ["segment_thresholds"]}
        challengers = {"reads sex": LogisticRegression(C=0.1)}
        data = data.assign(male=sex == "m")
        result = review(LogisticRegression(), data, y, challengers=challengers, **options)
        return result.table.drop(columns="fit_seconds")

    assert table(["male", "trade", "merit"]).equals(table(["merit", "trade", "male"]))
    assert table(["male", "trade", "merit"]).loc["reads sex", "needs_group"]
    with pytest.raises(ValueError, match="lacks these columns of X: 'trade'"):
        table(["male", "merit"])


def test_a_row_counts_in_every_constraint_whose_column_it_has():
    race = np.where((SEX == "f") & (SCORES < 0.85), None, np.where(np.arange(len(Y)) % 2, "a", "b"))
    people = pd.DataFrame({"sex": SEX, "race": race})
    constraints = [Parity(DP, 0.05, by=name) for name in people]
    given = {"sensitive_features": people, "constraints": constraints, "missing_groups": "ignore"}
    result = review(threshold=0.85, methods=["segment_thresholds", "reject_option"], **given)
    assert "every row's group" in result.table.loc["reject_option", "error"]
    model = result.models["segment_thresholds"]
    rows = np.setdiff1d(range(len(Y)), result.test_rows)[model.rule_rows_]
    accepted = pd.Series(model.predict(X.iloc[rows]))
    gaps = [np.ptp(accepted.groupby(people[name].to_numpy()[rows]).mean()) for name in people]
    assert max(gaps) <= 0.05 and f"by sex gap <= 0.05. Reached: {gaps[0]:.4f}" in str(model.rule_)
    report = monitor((SCORES >= 0.85) * 1, **given)
    truth = np.ptp(pd.Series(SCORES >= 0.85).groupby(SEX).mean())
    assert report.bounds["estimate"].iloc[0] == pytest.approx(truth) and report.status == "broken"
