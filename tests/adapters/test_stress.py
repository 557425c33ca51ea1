"""Awkward inputs for every fair estimator. Each gets the right result, or a named error."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier

from fair_odt_adapters.fairlearn import (
    LeafRelabelClassifier,
    RandomizedThresholdClassifier,
    RejectOptionClassifier,
    ScoreAdjustmentClassifier,
    SegmentThresholdClassifier,
)
from fair_odt_plugins import (
    FlowOCT,
    InfeasibleConstraintError,
    MinimumRate,
    OptimalTreeClassifier,
    Parity,
    UndefinedRateWarning,
)
from oracles import excess

DP = "demographic_parity"
MODELS = {
    "reject": RejectOptionClassifier("precomputed", threshold="auto"),
    "thresholds": RandomizedThresholdClassifier("precomputed"),
    "relabel": LeafRelabelClassifier(DecisionTreeClassifier(max_depth=4, random_state=0)),
    "points": ScoreAdjustmentClassifier("precomputed", score_column=0),
    "segments": SegmentThresholdClassifier("precomputed", score_column=0),
    "search": OptimalTreeClassifier(constraints=DP),
    "flow": FlowOCT(constraints=DP),
}


@pytest.fixture(params=MODELS)
def model(request):
    return clone(MODELS[request.param]).set_params(tol=0.1)


def case(model, seed, rows=200, n_groups=3):
    rng = np.random.default_rng(seed)
    groups = rng.permutation(rows) % n_groups
    scores = rng.random(rows) * 0.7 + 0.3 * groups / n_groups
    X = scores[:, None] > [0.2, 0.4, 0.6, 0.8] if isinstance(model, FlowOCT) else scores[:, None]
    if hasattr(model, "score_column"):
        X = np.column_stack([scores, groups + rng.normal(size=rows)])
    return X * 1.0, (rng.random(rows) < scores) * 1, groups


def fair_decisions(model, X, y, groups, weight=None):
    model.fit(X, y, sensitive_features=groups, sample_weight=weight)
    p = model.predict_proba(X, sensitive_features=groups)[:, 1]
    w = np.ones(len(p)) if weight is None else weight
    w = w * np.isin(np.arange(len(p)), getattr(model, "rule_rows_", np.arange(len(p))))
    totals = pd.DataFrame({"accepted": p * w, "all": w}).groupby(np.asarray(groups)).sum()
    assert np.ptp((totals["accepted"] / totals["all"]).dropna()) <= model.tol + 1e-9
    return p


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda X, y, g: (X[:0], y[:0], g[:0]), "empty"),
        (lambda X, y, g: (X[:1], y[:1], g[:1]), "one class"),
        (lambda X, y, g: (X, y * 0, g), "one class"),
        (lambda X, y, g: (X, y, g * 0), "only one group"),
        (lambda X, y, g: (X[1:], y, g), "X has 199"),
        (lambda X, y, g: (X, y, np.linspace(0, 1, 200)), "looks continuous"),
        (lambda X, y, g: (pd.DataFrame(X), y, pd.Series(g)[::-1]), "different orders"),
        (lambda X, y, g: (X, pd.array([None, *y[1:]], "Int64"), g), "y is missing"),
        (lambda X, y, g: (X, y, pd.Categorical(g, categories=[0, 1])), "is missing"),
    ],
)
@pytest.mark.filterwarnings("ignore:Constructing a Categorical")
def test_errors_name_their_cause(model, change, cause):
    X, y, groups = change(*case(model, 0))
    with pytest.raises(ValueError, match=cause):
        model.fit(X, y, sensitive_features=groups)


def test_a_million_distinct_groups_are_refused(model):
    X, y, _ = case(model, 0, rows=1_000_000)
    with pytest.raises(ValueError, match="looks continuous"):
        model.fit(X, y, sensitive_features=np.random.default_rng(0).random(len(y)))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.slow
def test_a_thousand_groups(model):
    if hasattr(model, "time_limit"):
        model.set_params(time_limit=1)
    fair_decisions(model.set_params(tol=0.3), *case(model, 0, rows=20_000, n_groups=1000))


def test_constant_scores_give_the_better_constant_or_more(model):
    X, y, groups = case(model, 1)
    p = fair_decisions(model, np.ones_like(X), y, groups)
    assert np.where(y, p, 1 - p).mean() >= max(y.mean(), 1 - y.mean()) - 1e-12


def test_infinite_inputs(model):
    X, y, groups = case(model, 2)
    huge = np.where(X > 0.8, np.inf, np.where(X < 0.2, -np.inf, X))
    if isinstance(model, OptimalTreeClassifier):
        p = fair_decisions(model, huge, y, groups)
        assert np.where(y, p, 1 - p).sum() == model.objective_value_
    else:
        with pytest.raises(ValueError, match="inf"):
            model.fit(huge, y, sensitive_features=groups)


@pytest.mark.parametrize("seed", range(4))
def test_zero_and_huge_weights(model, seed):
    X, y, groups = case(model, seed)
    if isinstance(model, LeafRelabelClassifier):
        # Dropping rows would change a held-out split.
        model.set_params(estimator=clone(model.estimator).fit(X, y), prefit=True)
    rng = np.random.default_rng(seed)
    weight = 10.0 ** rng.uniform(-3, 3, 200) * (rng.random(200) < 0.8) * 10.0 ** (10 * seed - 30)
    p = fair_decisions(model, X, y, groups, weight)
    constant = max(weight @ y, weight @ (1 - y))
    assert weight @ np.where(y, p, 1 - p) >= constant * (1 - 1e-9)
    used = weight > 0
    alone = fair_decisions(clone(model), X[used], y[used], groups[used], weight[used])
    assert weight[used] @ np.where(y[used], alone, 1 - alone) == pytest.approx(
        weight @ np.where(y, p, 1 - p), rel=1e-8
    )


@pytest.mark.parametrize("seed", range(4))
def test_one_row_that_outweighs_all_the_others(model, seed):
    X, y, groups = case(model, seed)
    weight = np.where(np.arange(200) == seed, 1e12, 1.0)
    fair_decisions(model, X, y, groups, weight)


@pytest.mark.parametrize("seed", range(3))
def test_nullable_and_categorical_dtypes_under_any_index(model, seed):
    X, y, groups = case(model, seed)
    expected = fair_decisions(clone(model), X, y, groups)
    index = np.random.default_rng(seed).integers(50, size=200)
    frame = pd.DataFrame(X, index).astype("Float64")
    named = pd.Series(pd.Categorical(groups, categories=[9, 2, 1, 0]), index)
    assert (fair_decisions(model, frame, pd.Series(y, index, "boolean"), named) == expected).all()


def test_predicting_from_several_threads_and_on_no_rows(model):
    X, y, groups = case(model, 3)
    model.fit(X, y, sensitive_features=groups)

    def predict(rows):
        ids = {"ids": rows} if isinstance(model, RandomizedThresholdClassifier) else {}
        return model.predict(X[rows], sensitive_features=groups[rows], **ids)

    with ThreadPoolExecutor(8) as pool:
        pieces = list(pool.map(predict, np.array_split(np.arange(200), 100)))
    assert (np.concatenate(pieces) == predict(np.arange(200))).all()
    if not isinstance(model, LeafRelabelClassifier):
        assert predict(np.arange(0)).shape == (0,)


def test_compas_by_race_and_sex_has_a_group_of_one_class(model, compas):
    X, y, groups = (
        compas.scores[::2, None],
        compas.y[::2].to_numpy(),
        compas.X[["race", "sex"]][::2],
    )
    X = X > [0.3, 0.4, 0.5, 0.6, 0.7] if isinstance(model, FlowOCT) else X
    asked = [Parity("equalized_odds", 0.3)]
    with pytest.warns(UndefinedRateWarning, match="Female"):
        model.set_params(constraints=asked).fit(X, y, sensitive_features=groups)
    p = model.predict_proba(X, sensitive_features=groups)[:, 1]
    codes = groups.groupby(["race", "sex"]).ngroup().to_numpy()
    rows = model.rule_rows_ if isinstance(model, SegmentThresholdClassifier) else slice(None)
    assert excess(asked, p[rows], y[rows], codes[rows], np.ones(len(p))[rows]) <= 1e-9


def test_a_failed_refit_leaves_the_fitted_model_alone(model):
    X, y, groups = case(model, 4)
    before = fair_decisions(model, X, y, groups)
    floors = [MinimumRate(rate, 0.99) for rate in ("true_positive_rate", "true_negative_rate")]
    with pytest.raises(InfeasibleConstraintError):
        model.set_params(constraints=floors).fit(X, np.roll(y, 1), sensitive_features=groups)
    assert (model.predict_proba(X, sensitive_features=groups)[:, 1] == before).all()
