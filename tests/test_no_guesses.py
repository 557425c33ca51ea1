"""What the library cannot know, it asks for; and what it leaves out, it names."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import make_derived_metric, selection_rate, selection_rate_difference
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from fair_odt_adapters import compare
from fair_odt_adapters.fairlearn import (
    LeafRelabelClassifier,
    ScoreAdjustmentClassifier,
    SegmentThresholdClassifier,
    make_group_scorer,
)
from fair_odt_plugins import (
    Binarizer,
    GroupShares,
    OptimalTreeClassifier,
    Parity,
    load_rule,
    monitor,
    save_rule,
)
from fair_odt_plugins.metrics import parity_gap

pytestmark = pytest.mark.filterwarnings("ignore::fair_odt_plugins.SmallGroupWarning")

N = 3000
rng = np.random.default_rng(0)
MALE = rng.integers(2, size=N)
SEX = pd.Series(np.where(MALE, "m", "f"), name="sex")
X = pd.DataFrame({"pay": rng.normal(size=N) + MALE / 2, "near_copy": MALE ^ (np.arange(N) < 27)})
X["wife"] = (1 - MALE) * (rng.random(N) < 0.3)
Y = (X["pay"] + rng.normal(size=N) > 0.2) * 1


@pytest.mark.parametrize(
    "model",
    [
        ScoreAdjustmentClassifier(LogisticRegression()),
        SegmentThresholdClassifier(LogisticRegression()),
        LeafRelabelClassifier(DecisionTreeClassifier(max_depth=2), tol=0.2),
        OptimalTreeClassifier(constraints="demographic_parity"),
    ],
)
def test_a_hidden_column_is_named_in_the_printed_rule(model, tmp_path):
    model.fit(X, Y, sensitive_features=SEX)
    save_rule(getattr(model, "rule_", None) or model.tree_, tmp_path / "rule.json")
    assert "Hidden, as holding the groups: 'near_copy'." in str(load_rule(tmp_path / "rule.json"))


def test_every_column_that_is_passed_over_is_named():
    wives = {f"wife {i}": (1 - MALE) * (rng.random(N) < 0.3) for i in range(15)}
    model = OptimalTreeClassifier(depth=1, constraints="demographic_parity")
    printed = model.fit(X.assign(**wives), Y, sensitive_features=SEX).tree_.summary()
    assert all(f"{name} <= 0" in printed for name in wives)


def test_the_page_names_what_is_hidden():
    review = compare(LogisticRegression(), X, Y, sensitive_features=SEX, methods=[], verbose=False)
    assert "decides without it: near_copy." in review.to_html()


def test_a_scorer_asks_which_way_an_unknown_metric_runs():
    derived = make_derived_metric(metric=selection_rate, transform="difference")
    with pytest.raises(ValueError, match="Set greater_is_better"):
        make_group_scorer(derived)
    model = LogisticRegression().fit(X, Y)
    rates = pd.Series(model.predict(X)).groupby(SEX).mean()
    scorers = [
        (make_group_scorer(derived, greater_is_better=False), -np.ptp(rates)),
        (make_group_scorer(selection_rate_difference), -np.ptp(rates)),
        (make_group_scorer(parity_gap), -np.ptp(rates)),
        (
            make_group_scorer(parity_gap, constraint=Parity("demographic_parity", ratio=0.8)),
            rates.min() / rates.max(),
        ),
    ]
    for scorer, expected in scorers:
        assert scorer(model, X, Y, sensitive_features=SEX) == pytest.approx(expected)


def test_the_binarizer_names_the_columns_that_it_adds():
    with pytest.warns(UserWarning, match="'near_copy', 'wife', 'label' are in none of the lists"):
        Binarizer(real_cols=["pay"]).fit(X.assign(label=Y))


@pytest.mark.parametrize("dtype", [str, int])
def test_group_shares_name_a_column_of_postcodes(dtype):
    chance = np.append(rng.random(N - 1), np.nan)
    postcodes = (10_000 + np.arange(N) % 20).astype(dtype)
    shares = GroupShares({"zcta5": postcodes, "a": chance, "b": 1 - chance})
    with pytest.raises(ValueError, match="column 'zcta5' holds numbers"):
        monitor(Y, sensitive_features=shares, missing_groups="ignore")


def test_extend_goes_by_the_columns_names_and_the_periods_order():
    groups = pd.DataFrame({"sex": SEX, "band": np.arange(N) % 3})
    first = monitor(Y, sensitive_features=groups, periods="week 10")
    same, swapped = (
        first.extend(monitor(1 - Y, sensitive_features=groups[names], periods="week 11"))
        for names in (["sex", "band"], ["band", "sex"])
    )
    assert str(same) == str(swapped)
    with pytest.raises(ValueError, match="week 9 is not after"):
        first.extend(monitor(Y, sensitive_features=groups, periods="week 9"))
    next_year = pd.Categorical(["week 9"] * N, ["week 10", "week 9"], ordered=True)
    assert first.extend(monitor(Y, sensitive_features=groups, periods=next_year)).n_rows == 2 * N


@pytest.mark.parametrize("kind", [ScoreAdjustmentClassifier, SegmentThresholdClassifier])
def test_memory_is_in_proportion_to_the_categories(kind):
    rows = 20_000
    own = np.random.default_rng(0)
    table = pd.DataFrame({"zip": pd.Categorical(np.arange(rows) % 10_000), "s": own.random(rows)})
    model = kind("precomputed", score_column="s")
    tracemalloc.start()
    model.fit(table, own.random(rows) < table["s"], sensitive_features=own.integers(2, size=rows))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    # A square of the categories would take 100 MB even as bytes.
    assert peak < 60e6


def test_input_past_a_limit_is_refused():
    y = np.arange(60_000) % 2
    table = pd.DataFrame({"zip": pd.Categorical(np.arange(60_000)), "s": 0.2 + 0.6 * y})
    model = ScoreAdjustmentClassifier("precomputed", score_column="s")
    with pytest.raises(ValueError, match="'zip' has 60,000 categories, and the most is 50,000"):
        model.fit(table, y, sensitive_features=np.arange(60_000) % 3)
    with pytest.raises(ValueError, match=r"6,000 candidate tests.*'zip'"):
        Binarizer().fit(table[["zip"]][:6000])
    with pytest.raises(ValueError, match="5,001 columns for the rule, and the most is 5,000"):
        OptimalTreeClassifier().fit(rng.random((4, 5001)), [0, 1, 0, 1])


def test_a_failed_write_keeps_the_earlier_page(tmp_path, monkeypatch):
    def disk_full(descriptor):
        raise OSError("no space left")

    review = compare(LogisticRegression(), X, Y, sensitive_features=SEX, methods=[], verbose=False)
    (tmp_path / "page.html").write_text("old")
    monkeypatch.setattr("os.fsync", disk_full)
    for result in (monitor(Y, sensitive_features=SEX), review):
        with pytest.raises(OSError, match="no space"):
            result.to_html(tmp_path / "page.html")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("code", [9, "Unknown"])
def test_a_copy_with_its_own_code_for_a_blank_is_hidden(code):
    copy = (SEX if code == "Unknown" else pd.Series(MALE)).mask(np.arange(N) % 20 == 0, code)
    model = OptimalTreeClassifier(depth=1, constraints="demographic_parity")
    model.fit(X[["pay"]].assign(copy=copy), Y, sensitive_features=SEX)
    assert model.tree_.features.columns[1].kind == "ignored"


@pytest.mark.parametrize("periods", [("202412", "20251"), ("122023", "012024"), ("FY99", "FY00")])
def test_periods_that_would_sort_wrongly_are_refused(periods):
    with pytest.raises(ValueError, match="order of the periods"):
        monitor(Y, sensitive_features=SEX, periods=np.repeat(periods, N // 2))


def test_the_suggested_list_has_every_columns_doubtful_word():
    groups = pd.DataFrame({"sex": SEX.mask(SEX.index < 9, "?"), "race": ["a", "b", "NA"] * 1000})
    with pytest.raises(ValueError, match=r"missing_groups=\['\?', 'NA'\]"):
        monitor(Y, sensitive_features=groups)
