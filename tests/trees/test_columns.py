"""Columns that could be misread are read right, or refused by name."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from fair_odt_adapters.fairlearn import (
    LeafRelabelClassifier,
    RandomizedThresholdClassifier,
    RejectOptionClassifier,
    SegmentThresholdClassifier,
)
from fair_odt_plugins import BendersOCT, Binarizer, OptimalTreeClassifier, load_rule, save_rule

N = 600
rng = np.random.default_rng(0)
VALUES = rng.random((N, 3))
Y = (VALUES[:, 0] + VALUES[:, 1] / 2 > 0.75) * 1
SEX = rng.integers(2, size=N)
LABELS = [
    ["inc", 2023, 2024],
    [0, 1, 2],
    [7, 5, 6],
    ["", "a", "b"],
    pd.MultiIndex.from_tuples([("pay", 2023), ("pay", 2024), ("age", 2024)]),
]
MOVED = "Put them in the fitted order"


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("is_binary", [False, True])
def test_a_tree_that_reads_by_position_refuses_reordered_columns(labels, is_binary, tmp_path):
    X = pd.DataFrame(VALUES > 0.5 if is_binary else VALUES, columns=labels)
    model = (BendersOCT(depth=1) if is_binary else OptimalTreeClassifier()).fit(X, Y)
    save_rule(model.tree_, tmp_path / "tree.json")
    saved, binarizer = load_rule(tmp_path / "tree.json"), Binarizer().fit(X)
    for read in (model.predict, saved.predict, binarizer.transform):
        assert np.array_equal(read(X), read(X.to_numpy()))
        with pytest.raises(ValueError, match=MOVED):
            read(X.iloc[:, ::-1])


def test_labels_that_a_file_turned_into_text_are_still_checked():
    X = pd.DataFrame(VALUES, columns=LABELS[0])
    model = OptimalTreeClassifier().fit(X, Y)
    as_text = pl.DataFrame({str(label): X[label].to_numpy() for label in X})
    assert (model.predict(as_text) == model.predict(X)).all()
    with pytest.raises(ValueError, match=MOVED):
        model.predict(as_text.select("2024", "2023", "inc"))


def test_the_groups_may_be_left_out_of_a_frame_that_is_read_by_position():
    X = pd.DataFrame(np.column_stack([SEX, VALUES]))
    model = OptimalTreeClassifier(depth=1, sensitive_columns=0).fit(X, Y)
    for without in (X[[1, 2, 3]], pd.DataFrame(VALUES)):
        assert (model.predict(without) == model.predict(X)).all()
    with pytest.raises(ValueError, match=MOVED):
        model.predict(X[[2, 1, 3]])


def test_a_tree_with_names_finds_them_beside_other_labels():
    X = pd.DataFrame(VALUES, columns=["a", "b", "c"])
    model = OptimalTreeClassifier().fit(X, Y)
    assert (model.predict(X[["c", "b", "a"]].rename(columns={"c": 2024})) == model.predict(X)).all()


@pytest.mark.parametrize("labels", LABELS)
def test_segments_refuse_a_score_column_that_has_moved(labels):
    X = pd.DataFrame(VALUES, columns=labels)
    model = SegmentThresholdClassifier("precomputed", score_column=1, max_segments=1, tol=0.2)
    model.fit(X, Y, sensitive_features=SEX)
    with pytest.raises(ValueError, match=MOVED):
        model.predict(X.iloc[:, [0, 2, 1]])


@pytest.mark.parametrize(
    "model",
    [
        RejectOptionClassifier(LogisticRegression(), sensitive_columns=0, tol=0.2),
        LeafRelabelClassifier(DecisionTreeClassifier(max_depth=2), sensitive_columns=0, tol=0.2),
    ],
)
def test_a_post_processor_refuses_reordered_columns(model):
    X = pd.DataFrame(np.column_stack([SEX, VALUES]))
    model.fit(X, Y).predict(X)
    readers = [model.predict] if model.rule_.takes_scores else [model.predict, model.rule_.predict]
    for read in readers:
        with pytest.raises(ValueError, match=MOVED):
            read(X[[0, 2, 1, 3]])


@pytest.mark.parametrize("labels", [[0, 1], ["sex", 62]])
def test_groups_that_are_read_by_position_keep_their_order(labels, tmp_path):
    groups = pd.DataFrame(np.column_stack([SEX, np.arange(N) % 2]), columns=labels)
    model = RejectOptionClassifier("precomputed", tol=0.3)
    model.fit(VALUES[:, 0], Y, sensitive_features=groups)
    save_rule(model.rule_, tmp_path / "rule.json")
    for rule in (model, load_rule(tmp_path / "rule.json")):
        rule.predict(VALUES[:, 0], sensitive_features=groups)
        with pytest.raises(ValueError, match=MOVED):
            rule.predict(VALUES[:, 0], sensitive_features=groups.iloc[:, ::-1])


@pytest.mark.parametrize(
    "values",
    [
        20240101 + np.arange(28),
        20240101 + 9 * np.arange(28),  # These stay apart in float32, but the days between do not.
        0.5 + np.arange(28) * 1e-9,
    ],
)
def test_to_sklearn_refuses_a_threshold_that_float32_would_move(values):
    X = pd.DataFrame({"day": values})
    refused = 0
    for cut in range(10, 18):
        model = OptimalTreeClassifier(depth=1).fit(X, np.arange(28) >= cut)
        try:
            plain = model.to_sklearn()
        except ValueError as error:
            assert "day <=" in str(error) and "Subtract" in str(error)
            refused += 1
            continue
        for rows in (X, pd.DataFrame({"day": np.arange(values[0], values[-1])})):
            assert (plain.predict(rows) == model.predict(rows)).all()
    assert refused


def test_to_sklearn_of_a_relabelled_optimal_tree_refuses_too():
    X = pd.DataFrame({"day": 20240101 + np.arange(N) % 28})
    y = X["day"] > 20240103
    model = LeafRelabelClassifier(OptimalTreeClassifier(depth=1).fit(X, y), prefit=True, tol=0.5)
    with pytest.raises(ValueError, match="day <= 20240103"):
        model.fit(X, y, sensitive_features=SEX).to_sklearn()


def test_to_sklearn_takes_large_amounts():
    X = pd.DataFrame({"income": (VALUES[:, 0] * 1e9).round()})
    model = OptimalTreeClassifier(depth=2).fit(X, Y)
    assert (model.to_sklearn().predict(X) == model.predict(X)).all()


def with_word(values, word):
    return pd.Categorical([word if i % 50 == 0 else value for i, value in enumerate(values)])


RATIOS = (VALUES[:, 0] * 100).round(2)
CODES = rng.choice(np.arange(10, 9920, 37), N)


@pytest.mark.parametrize(
    "column",
    [
        with_word(RATIOS, "Exempt"),
        with_word(RATIOS.astype(str), "Exempt"),
        with_word(RATIOS.round().astype(int), "Exempt"),
        with_word([f"{ratio:.1f}%" for ratio in RATIOS // 3], "?"),
        with_word(5000 + 10_000 * RATIOS.astype(int), "not given"),
        with_word((VALUES[:, 0] * 1e5).astype(int), "refused"),
        with_word(RATIOS, None),
    ],
)
def test_amounts_as_text_are_refused_and_a_categorical_always_wins(column):
    X = pd.DataFrame({"loan_to_value": column})
    for model in (OptimalTreeClassifier(depth=1), Binarizer()):
        with pytest.raises(ValueError, match=r"'loan_to_value'.*pandas\.to_numeric"):
            model.fit(X.astype(str), Y)
    assert {test.operator for test in Binarizer().fit(X).tests_} <= {"=", "is missing"}


@pytest.mark.parametrize(
    "column",
    [
        pd.Categorical(CODES.astype(float)),
        with_word(CODES.astype(str), "X"),
        with_word(CODES, "Unknown"),
        with_word([f"{code / 100:.2f}" for code in CODES], "V58.61"),
        pd.Categorical(RATIOS // 5 / 4),
        pd.cut(RATIOS, 20),
    ],
)
def test_codes_that_were_cast_to_category_are_categories(column):
    model = OptimalTreeClassifier(depth=1).fit(pd.DataFrame({"job": column}), Y)
    assert len(model.candidate_tests_) == len(set(column))


class TwoInputs:
    """A model that takes its inputs as Keras does."""

    def __init__(self):
        self.model = LogisticRegression().fit(VALUES, Y)

    def predict_proba(self, inputs):
        return self.model.predict_proba(np.column_stack(inputs))


@pytest.mark.parametrize("method", [RejectOptionClassifier, RandomizedThresholdClassifier])
@pytest.mark.parametrize(
    "inputs", [[VALUES[:, :2], VALUES[:, 2:]], (VALUES[:, :2], VALUES[:, 2]), list(VALUES.T)]
)
def test_a_prefit_model_may_take_several_arrays(method, inputs):
    base = TwoInputs()
    model = method(base, prefit=True).fit(inputs, Y, sensitive_features=SEX)
    plain = method(base.model, prefit=True).fit(VALUES, Y, sensitive_features=SEX)
    expected = plain.predict_proba(VALUES, sensitive_features=SEX)
    assert np.allclose(model.predict_proba(inputs, sensitive_features=SEX), expected)
    for rows in (slice(1), slice(2), slice(None)):
        some = [each[rows] for each in inputs]
        assert len(model.predict(some, sensitive_features=SEX[rows])) == len(SEX[rows])
    assert model.score(inputs, Y, sensitive_features=SEX) > 0.9
    with pytest.raises(ValueError, match=f"X has {N}, y has {N - 1}"):
        clone(model).fit(inputs, Y[1:], sensitive_features=SEX[1:])


@pytest.mark.parametrize(
    "model",
    [
        OptimalTreeClassifier(constraints="demographic_parity"),
        RejectOptionClassifier(LogisticRegression().fit(VALUES, Y), prefit=True),
        LeafRelabelClassifier(DecisionTreeClassifier()),
    ],
)
def test_a_list_of_rows_is_still_counted(model):
    for rows in (list(VALUES[1:]), VALUES[1:].tolist()):
        with pytest.raises(ValueError, match=f"X has {N - 1}, y has {N}"):
            model.fit(rows, Y, sensitive_features=SEX)


@pytest.mark.parametrize("model", [OptimalTreeClassifier(), BendersOCT()])
def test_a_tree_takes_a_list_of_arrays_as_rows(model):
    with pytest.raises(ValueError, match=f"X has 3, y has {N}"):
        model.fit(list(VALUES.T > 0.5), Y)


@pytest.mark.parametrize(
    "model",
    [
        RejectOptionClassifier(LogisticRegression()),
        SegmentThresholdClassifier(TwoInputs(), prefit=True),
    ],
)
def test_a_method_that_reads_or_splits_x_refuses_several_inputs(model):
    with pytest.raises(ValueError, match="X must be one table"):
        model.fit([VALUES[:, :2], VALUES[:, 2:]], Y, sensitive_features=SEX)
