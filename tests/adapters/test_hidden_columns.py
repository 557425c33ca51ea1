"""Which columns hold the groups, and what a model is given in their place."""

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from fair_odt_adapters.fairlearn import LeafRelabelClassifier, SegmentThresholdClassifier
from fair_odt_plugins import GroupShares, OptimalTreeClassifier
from fair_odt_plugins.proxies import find_hidden, reads

pytestmark = pytest.mark.filterwarnings("ignore::fair_odt_plugins.SmallGroupWarning")

N = 6000
rng = np.random.default_rng(0)
MALE = rng.integers(2, size=N)
SEX = np.array(["f", "m"])[MALE]
RACE = rng.choice(["a", "b", "c"], N, p=[0.6, 0.39, 0.01])
NOISE = rng.normal(size=N)
Y = (NOISE + 2 * MALE + rng.normal(size=N) > 1) * 1
SHARE = np.clip(0.2 + 0.6 * MALE + rng.normal(0, 0.2, N), 0.01, 0.99)
SHARES = GroupShares({"f": 1 - SHARE, "m": SHARE})


def spoiled(values, rows, value):
    return pd.Series(values).mask(np.arange(N) < rows, value)


COPIES = {
    "one blank": (spoiled(SEX, 1, None), SEX),
    "many blanks": (spoiled(MALE, 2000, np.nan), SEX),
    "typos": (spoiled(SEX, 12, "mm"), SEX),
    "wrong entries": (spoiled(MALE, 20, 1), SEX),
    "flag": (np.where(MALE, 1, np.nan), SEX),
    "flag of a rare group": (spoiled(np.where(RACE == "c", 1, np.nan), 3, 1), RACE),
    "blanks in the groups": (MALE, spoiled(SEX, 500, "")),
    "intersection": (MALE * (RACE == "b"), pd.DataFrame({"sex": SEX, "race": RACE})),
    "share": (SHARE, SHARES),
    "rounded percentage": ((100 * SHARE).round(), SHARES),
    "share with typos": (spoiled(SHARE.astype(np.float32), 2, -999), SHARES),
    "likeliest group": (np.where(SHARE > 0.5, "m", "f"), SHARES),
}
OTHERS = {
    "constant": (np.ones(N), SEX),
    "nearly constant": (spoiled(np.zeros(N), 5, 1), RACE),
    "nearly blank": (spoiled(np.full(N, np.nan), 40, 1), SEX),
    "rare, and in one group only": (MALE * (NOISE > 2.5), SEX),
    "proxy": (MALE ^ (rng.random(N) < 0.03), SEX),
    "proxy of a share": (SHARE + 0.1 * NOISE, SHARES),
    "lists": ([[i] for i in range(N)], SEX),
}


@pytest.mark.parametrize("name", COPIES | OTHERS)
def test_copies_of_the_groups_are_hidden_and_nothing_else_is(name):
    column, groups = (COPIES | OTHERS)[name]
    hidden = find_hidden(pd.DataFrame({"noise": NOISE, "x": column}), None, groups)
    assert hidden.names == (("x",) if name in COPIES else ())


@pytest.mark.parametrize("name", ["one blank", "flag", "share"])
def test_no_blind_rule_reads_a_copy(name):
    column, groups = COPIES[name]
    X = pd.DataFrame({"x": column, "noise": NOISE.round(1)})
    for model in (
        SegmentThresholdClassifier(DecisionTreeClassifier(max_depth=2), tol=0.1),
        LeafRelabelClassifier(DecisionTreeClassifier(max_depth=2), tol=0.1),
        OptimalTreeClassifier(depth=1, constraints="demographic_parity", tol=1),
    ):
        model.fit(X, Y, sensitive_features=groups)
        assert (model.predict(X) == model.predict(X[["noise"]])).all()
        assert (model.predict(X) == model.predict(X.assign(x=X["x"].to_numpy()[::-1]))).all()


def test_a_copy_in_a_sparse_matrix_is_found():
    X = sparse.csr_array(np.c_[NOISE, RACE == "c", NOISE > 2, SHARE])
    assert find_hidden(X, None, RACE).positions == (1,)
    assert find_hidden(X, None, SHARES).positions == (3,)


CONTAINERS = {
    "pandas": lambda frame: frame,
    "numbered": lambda frame: frame.set_axis(range(frame.shape[1]), axis=1),
    "polars": pl.from_pandas,
    "array": pd.DataFrame.to_numpy,
    "list": lambda frame: frame.to_numpy().tolist(),
    "sparse": lambda frame: sparse.coo_matrix(frame.to_numpy()),
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("group", [np.arange(8000) % 2, (np.arange(8000) == 4321) * 1])
def test_a_model_that_reads_the_group_is_found_in_any_order_of_rows(container, group):
    X = CONTAINERS[container](pd.DataFrame({"x": np.arange(8000.0), "g": group}))
    hidden = find_hidden(X, 1)

    def dense(X):
        return X.toarray() if sparse.issparse(X) else np.asarray(X, dtype=float)

    assert reads(lambda X: dense(X)[:, 1] * (dense(X)[:, 0] < 100), hidden, X)
    assert not reads(lambda X: dense(X)[:, 0], hidden, X)


def test_a_prefit_model_that_reads_one_of_many_groups_is_reported():
    group = np.arange(N) % 30
    X = pd.DataFrame({"g": group, "noise": NOISE})
    tree = DecisionTreeClassifier().fit(X, group == 17)
    model = SegmentThresholdClassifier(tree, prefit=True, sensitive_columns="g", max_segments=1)
    assert model.fit(X, Y == 1).rule_.tree.reads_groups == ("g",)
    hidden = find_hidden(X, "g")
    assert not reads(lambda X: X.iloc[:, 0], hidden, X[["noise", "g"]])


FRAME = pd.DataFrame({"sex": MALE, "up": NOISE, "kind": rng.integers(4, size=N)})[:900]
LABEL = (FRAME["up"] + FRAME["kind"] % 2 + rng.normal(0, 0.5, 900) > 0.5).to_numpy() * 1
BY_POSITION = {
    "columns": make_pipeline(
        make_column_transformer((StandardScaler(with_mean=False), [1, 2])),
        LogisticRegression(),
    ),
    "monotone": xgboost.XGBClassifier(n_estimators=5, monotone_constraints="(-1,1,0)", n_jobs=1),
    "categories": HistGradientBoostingClassifier(max_iter=5, categorical_features=[2]),
}


def check_scores(base, X, expected_X, **params):
    """The model scores as one trained on `expected_X`, which has a constant for the groups."""
    model = SegmentThresholdClassifier(base, sensitive_columns=0, max_segments=1, tol=0.3)
    model.fit(X, LABEL, **params)
    rest = np.setdiff1d(range(900), model.rule_rows_)
    expected = clone(base).fit(expected_X.iloc[rest], LABEL[rest]).predict_proba(expected_X)[:, 1]
    np.testing.assert_allclose(model.model_scores(X), expected, atol=1e-5)
    return model, expected


@pytest.mark.parametrize(
    ("base", "container"),
    [
        *(("columns", each) for each in CONTAINERS),
        ("monotone", "pandas"),
        ("categories", "array"),
    ],
)
def test_positions_mean_the_users_columns(base, container):
    convert = CONTAINERS[container]
    model, expected = check_scores(BY_POSITION[base], convert(FRAME), FRAME.assign(sex=0))
    without = convert(FRAME.drop(columns="sex"))
    np.testing.assert_allclose(model.model_scores(without), expected, atol=1e-5)
    assert (model.predict(without) == model.predict(convert(FRAME))).all()
    assert model.n_features_in_ == 3


@pytest.mark.parametrize("dtype", [object, "string", "category"])
@pytest.mark.parametrize("container", ["pandas", "polars", "array"])
def test_a_text_column_is_hidden_in_a_way_that_the_model_takes(dtype, container):
    X = CONTAINERS[container](FRAME.assign(sex=pd.Series(SEX[:900], dtype=dtype)))
    check_scores(LogisticRegression(), X, FRAME.assign(sex=0))
    encoder = OneHotEncoder(categories=[["f", "m"]])
    columns = make_column_transformer((encoder, [0]), (StandardScaler(), [1, 2]))
    check_scores(make_pipeline(columns, LogisticRegression()), X, FRAME.assign(sex="f"))


@pytest.mark.parametrize("dtype", [object, "category"])
def test_fit_parameters_see_the_same_columns(dtype):
    X = FRAME.assign(sex=pd.Series(SEX[:900], dtype=dtype))
    base = lightgbm.LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1)
    model = SegmentThresholdClassifier(base, sensitive_columns="sex", max_segments=1, tol=0.3)
    eval_set = [(X, LABEL), (X.drop(columns="sex"), LABEL)]
    model.fit(X, LABEL, eval_set=eval_set, categorical_feature=[0, 2])
    first, second = model.estimator_.evals_result_.values()
    assert first == second
    assert model.estimator_.booster_.params["categorical_column"] == [0, 2]
    assert model.estimator_.feature_importances_[0] == 0
