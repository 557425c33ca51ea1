import logging
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import polars as pl
import pytest
from fairlearn.metrics import demographic_parity_difference
from matplotlib.figure import Figure
from matplotlib.text import Text
from sklearn.base import BaseEstimator, clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from fair_odt_adapters import compare, tradeoff_curve
from fair_odt_adapters.fairlearn import (
    LeafRelabelClassifier,
    RandomizedThresholdClassifier,
    RejectOptionClassifier,
)
from fair_odt_plugins import MinimumRate, OptimalTreeClassifier, plots
from fair_odt_plugins.metrics import parity_gap

HOSTILE = ["<script>alert(1)</script>", r"$\oops{$ & $x$"]
rng = np.random.default_rng(0)
SIDE = rng.integers(2, size=1500)
GROUPS = pd.Series(np.array(HOSTILE)[SIDE], name="<b>sex</b>")
X = pd.DataFrame(
    {
        "<i>$a$": rng.normal(SIDE),
        "row": np.arange(1500) * 1e-9,
        "job": rng.choice(["art", "law", None], 1500),
        GROUPS.name: GROUPS,
    }
)
Y = np.where(X["<i>$a$"] + rng.normal(size=1500) > 0.5, "hire", "no")
ENCODER = make_column_transformer((OneHotEncoder(), ["job", GROUPS.name]), remainder="passthrough")
TREE = make_pipeline(ENCODER, DecisionTreeClassifier(max_leaf_nodes=14))
OURS = [
    "reject_option",
    "randomized_thresholds",
    "score_adjustment",
    "segment_thresholds",
    "leaf_relabelling",
    "optimal_tree",
]


def run(model=TREE, data=X, y=Y, groups=GROUPS, **options):
    options = {"pos_label": "hire", "tol": 0.05, "verbose": False} | options
    return compare(model, data, y, sensitive_features=groups, **options)


@pytest.fixture(scope="module")
def result():
    handlers, state = logging.getLogger().handlers[:], np.random.get_state()[1].copy()  # noqa: NPY002
    result = run()
    assert logging.getLogger().handlers == handlers
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002
    return result


def test_every_method_runs_and_says_what_it_was_asked(result):
    table = result.table
    assert table.index[:7].tolist() == ["unmitigated", *OURS]
    assert table["toolkit"].value_counts().to_dict() == {
        "fair-odt-plugins": 7,
        "aif360": 3,
        "fairlearn": 2,
        "scikit-learn": 2,
    }
    assert table["error"].isna().all() and (table["fit_seconds"] > 0).all()
    assert table.loc["unmitigated", "bound"] == "broken"
    bounded = table["asked"].str.contains(r"0\.0")
    assert table.index[~bounded].tolist()[1:] == [
        "without_drivers",
        "EqOddsPostprocessing",
        "CalibratedEqOddsPostprocessing",
        "best_constant",
    ]
    assert (table["gap"][bounded] < table.loc["unmitigated", "gap"] - 0.05).all()
    for figure in ("accuracy", "gap"):
        assert table[figure].between(table[f"{figure}_low"], table[f"{figure}_high"]).all()


def test_figures_are_fairlearns_on_rows_that_nothing_learned_from(result):
    study = result.study
    rows = [set(part.X.index) for part in (study.train, study.calibration, study.test)]
    assert [len(part) for part in rows] == [450, 300, 750] and len(set.union(*rows)) == 1500
    assert set(study.both.X.index) == rows[0] | rows[1]
    test = study.test.X.index
    before = result.models["unmitigated"].predict(X.loc[test]) == "hire"
    after = (
        result.models["reject_option"].predict(X.loc[test], sensitive_features=GROUPS[test])
        == "hire"
    )
    row = result.table.loc["reject_option"]
    assert row["accuracy"] == pytest.approx((after == (Y[test] == "hire")).mean())
    assert row["gap"] == pytest.approx(
        demographic_parity_difference(Y[test] == "hire", after, sensitive_features=GROUPS[test])
    )
    changes = pd.DataFrame(
        {"to_positive": after & ~before, "to_negative": before & ~after}, index=test
    )
    expected = changes.groupby(GROUPS[test]).sum()
    assert (result.who_pays.loc["reject_option"][list(changes)] == expected).all(axis=None)
    assert result.models["reject_option"].estimator_ is result.models["unmitigated"]
    assert GROUPS.name not in result.models["optimal_tree"].tree_.columns


class Broken(BaseEstimator):
    def fit(self, X, y):
        raise RuntimeError("out of luck")


@pytest.mark.slow
def test_a_method_that_cannot_run_gets_its_reason_and_the_rest_go_on():
    three = np.where(np.arange(1500) < 40, "tiny", GROUPS)
    methods = [("mine", Broken()), "leaf_relabelling", "EqOddsPostprocessing", "ThresholdOptimizer"]
    linear = make_pipeline(ENCODER, LogisticRegression())
    result = run(linear, groups=three, methods=methods, constraints="equalized_odds", n_jobs=2)
    assert result.table["error"].dropna().tolist() == [
        "RuntimeError: out of luck",
        "It needs the base model to be a single decision tree.",
        "It compares two groups, and there are 3.",
    ]
    assert "exactly" in result.table.loc["ThresholdOptimizer", "asked"]
    assert "tiny" in result.small_groups and "out of luck" in result.to_html()


def test_levelling_down_is_flagged_only_when_nobody_gains():
    lower = RejectOptionClassifier(theta=0.9, raised_groups=[], lowered_groups=[HOSTILE[1]])
    lift = RandomizedThresholdClassifier(constraints=[MinimumRate("selection_rate", 0.8)])
    table = run(methods=[("lower", lower), ("lift", lift)]).table
    assert table["levels_down"].tolist()[:3] == [False, True, False]
    assert run(methods=["reject_option"], pos_label=None).table["levels_down"].isna().all()


def test_the_seed_decides_everything_and_the_container_nothing():
    numbers = X.iloc[:, :2]
    options = {"model": DecisionTreeClassifier(max_depth=4, max_features=1), "methods": OURS}
    tables = [
        run(data=data, groups=groups, random_state=seed, **options).table[["accuracy", "gap"]]
        for data, groups, seed in (
            (numbers, GROUPS, 0),
            (numbers.to_numpy(), list(GROUPS), 0),
            (pl.from_pandas(numbers), pl.from_pandas(GROUPS), 0),
            (numbers, GROUPS, 1),
        )
    ]
    assert tables[0].notna().all(axis=None)
    assert [table.equals(tables[0]) for table in tables] == [True, True, True, False]


def test_a_registered_method_of_another_package_runs(tmp_path, monkeypatch):
    (record := tmp_path / "other-1.0.dist-info").mkdir()
    (record / "METADATA").write_text("Name: other\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text(
        "[fair_odt_adapters.methods]\n"
        "aif360.theirs = fair_odt_adapters.aif360:RandomizedThresholdPostprocessing\n"
        "fairlearn.constant = sklearn.dummy:DummyClassifier\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    table = run(methods=["theirs", "constant"]).table
    assert table["toolkit"].tolist()[1:3] == ["other", "other"] and table["error"].isna().all()
    assert table.loc["constant", "gap"] == 0


def test_bad_requests_are_refused():
    with pytest.raises(ValueError, match=r"'magic'.*'reject_option'"):
        run(methods=["magic"])
    with pytest.raises(ValueError, match="4 rows are too few"):
        run(data=X[:4], y=["no", "hire"] * 2, groups=list("aabb"))


def test_groups_of_one_or_two_rows_are_named_and_never_let_a_bound_be_held():
    groups = ["solo", "duo", "duo", *GROUPS[3:]]
    result = run(groups=groups, tol=0.9, methods=["randomized_thresholds"])
    assert result.small_groups == ["duo", "solo"]
    assert result.table["error"].isna().all() and "held" not in set(result.table["bound"])
    assert result.who_pays.loc["unmitigated", "rows"][["solo", "duo"]].tolist() == [0, 1]
    assert "solo" in result.to_html()


def test_the_page_is_self_contained_and_names_stay_text(result, tmp_path):
    class Page(HTMLParser):
        tags, sources, text = set(), [], ""

        def handle_starttag(self, tag, attributes):
            self.tags.add(tag)
            self.sources += [value for name, value in attributes if name in ("src", "href")]

        def handle_data(self, data):
            self.text += data

    result.to_html(tmp_path / "report.html")
    page = Page()
    page.feed((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert not page.tags & {"script", "i", "link"}
    # The frontier and six rules, of which one without points, or with many leaves, is not drawn.
    assert 5 <= len(page.sources) <= 7 and all(s.startswith("data:image/svg") for s in page.sources)
    accuracy = f"{result.table.loc['optimal_tree', 'accuracy']:.1%}"
    for expected in (*HOSTILE, GROUPS.name, "<i>$a$ <=", accuracy, "seed 0", "fairlearn 0."):
        assert expected in page.text


@pytest.mark.parametrize("n_groups", [2, 10, 30])
def test_pictures_draw_on_given_axes_and_keep_names_as_text(n_groups):
    groups = np.array([f"_{HOSTILE[1]} {i}" for i in range(n_groups)])[np.arange(1500) % n_groups]
    scores, fit = 1 / (1 + np.exp(-X["<i>$a$"])), {"sensitive_features": groups}
    rule = (
        RejectOptionClassifier("precomputed", pos_label="hire", theta=0.6)
        .fit(scores, Y, **fit)
        .rule_
    )
    for draw, arguments in ((plots.plot_roc, (scores, Y)), (plots.plot_critical_region, (scores,))):
        ax = Figure().subplots()
        assert draw(rule, *arguments, **fit, ax=ax) is ax
        ax.figure.draw_without_rendering()
        named = {text.get_text() for text in ax.findobj(Text) if "oops" in text.get_text()}
        assert len(named) == min(n_groups, 24)


def test_the_tree_marks_its_flipped_leaves_and_the_tradeoff_has_every_method(result):
    model = result.models["leaf_relabelling"]
    texts = [text.get_text() for text in model.plot_tree(ax=Figure().subplots()).texts]
    assert sum("FLIPPED" in text for text in texts) == len(model.rule_.flipped) > 0
    legend = result.plot(Figure().subplots()).get_legend()
    assert [text.get_text() for text in legend.get_texts()][:-2] == result.table.index.tolist()
    shown = result.frontier.dropna(subset="option").set_index("option")[["gap", "cost"]]
    pd.testing.assert_frame_equal(shown, result.table[["gap", "cost"]], check_names=False)


@pytest.mark.parametrize(
    "model",
    [
        RandomizedThresholdClassifier(LogisticRegression()),
        RejectOptionClassifier(LogisticRegression()),
        LeafRelabelClassifier(DecisionTreeClassifier(max_depth=5, random_state=0)),
        OptimalTreeClassifier(constraints="demographic_parity"),
    ],
)
def test_each_point_of_a_tradeoff_curve_is_a_fit_at_that_tolerance(model):
    data, y, tols = X.iloc[:, :1], (Y == "hire") * 1, [0.02, 0.1, 0.5]
    fit, test = {"sensitive_features": SIDE[:999]}, (data[999:], y[999:], SIDE[999:])
    curve = tradeoff_curve(model, data[:999], y[:999], tols=tols, test=test, **fit)
    assert curve["accuracy"].is_monotonic_increasing and (curve["gap"] <= np.add(tols, 1e-9)).all()
    for tol in tols:
        p = (
            clone(model)
            .set_params(tol=tol)
            .fit(data[:999], y[:999], **fit)
            .predict_proba(test[0], sensitive_features=test[2])
        )
        assert curve.loc[tol, "test_gap"] == pytest.approx(
            parity_gap(test[1], p, sensitive_features=test[2])
        )
        assert curve.loc[tol, "test_accuracy"] == pytest.approx(p[np.arange(501), test[1]].mean())


def test_a_curve_fits_the_model_once_and_survives_an_unreachable_bound():
    class Counting(LogisticRegression):
        fits = 0

        def fit(self, X, y):
            Counting.fits += 1
            return super().fit(X, y)

    model = RejectOptionClassifier(Counting(), cv=2, constraints="equalized_odds")
    curve = tradeoff_curve(
        model, X.iloc[:, :1], Y == "hire", sensitive_features=SIDE, tols=[0, 0.5, 1]
    )
    assert Counting.fits == 1
    assert curve["error"].notna().tolist() == [True, False, False]
