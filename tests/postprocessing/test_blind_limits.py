"""What the owner of a blind rule may rely on: its limits, and its bound on new people."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.tree import DecisionTreeClassifier

from fair_odt_adapters.fairlearn import (
    LeafRelabelClassifier,
    RejectOptionClassifier,
    SegmentThresholdClassifier,
)
from fair_odt_plugins import Parity
from fair_odt_plugins.metrics import parity_gap

pytestmark = pytest.mark.filterwarnings(
    "ignore::fair_odt_plugins.SmallGroupWarning", "ignore::fair_odt_plugins.ConstantRuleWarning"
)
NO_RECORD = -9


def segments(**parameters):
    return SegmentThresholdClassifier("precomputed", score_column="score", **parameters)


def applicants(rng, n_rows):
    """The groups depend on the columns in ways that no monotone rule can follow."""
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["income", "debt", "age"])
    X["owner"] = rng.random(n_rows) < 0.5
    X["town"] = rng.choice(list("abc"), n_rows)
    sign = np.where(X["town"] == "a", 1, -1)
    lean = sign * (X["debt"] + X["owner"]) + 2 * np.sin(2 * X["income"]) + X["age"]
    group = rng.random(n_rows) < expit(lean)
    X["score"] = expit(1.5 * group - 0.7 + rng.normal(size=n_rows))
    X.loc[rng.random(n_rows) < 0.1, "debt"] = np.nan
    X.loc[rng.random(n_rows) < 0.1, "income"] = NO_RECORD
    return X, (rng.random(n_rows) < X["score"]).to_numpy(), group.to_numpy()


@pytest.mark.parametrize(("seed", "n_rows"), [(0, 150), (1, 400), (2, 1500), (3, 3000)])
def test_the_limits_hold_for_any_input(seed, n_rows):
    rng = np.random.default_rng(seed)
    X, y, group = applicants(rng, n_rows)
    directions = {name: int(rng.choice([-1, 1])) for name in ("income", "debt", "owner")}
    sign = -1 if seed % 2 else 1
    model = segments(
        max_segments=8,
        tol=0.1,
        monotonic_cst=directions,
        min_score=sign * 0.3,
        lower_is_better=sign < 0,
        special_codes={"income": [NO_RECORD]},
    ).fit(X.assign(score=sign * X["score"]), y, sensitive_features=group)
    assert len(set(model.rule_.thresholds)) > 2
    assert set(model.rule_.columns) & set(directions)

    n_probes = 20_000
    ordinary = [*rng.normal(size=60), -1e300, -10, -8, 1e9, 1e300]
    anything = [*ordinary, *[np.nan, NO_RECORD] * 5]
    probes = pd.DataFrame({name: rng.choice(anything, n_probes) for name in X.columns[:3]})
    probes["owner"] = rng.random(n_probes) < 0.5
    probes["town"] = rng.choice(["a", "b", "c", "new", None], n_probes)
    merit = rng.random(n_probes)
    probes["score"] = sign * merit
    assert not model.predict(probes)[merit < 0.3].any()
    for name, direction in directions.items():
        values = [False, True] if name == "owner" else ordinary
        worse, better = np.sort(rng.choice(values, (2, n_probes)), axis=0)[::direction]
        before = model.predict(probes.assign(**{name: worse}))
        after = model.predict(probes.assign(**{name: better}))
        assert (after >= before).all()


def test_two_tests_that_reveal_the_group_only_together_are_passed_over():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(2, size=(3000, 2)), columns=["a", "b"])
    both = ((X["a"] == 1) & (X["b"] == 1)).to_numpy()
    group = both | (rng.random(3000) < 0.2)
    X["score"] = expit(rng.normal(size=3000) - group)
    y = rng.random(3000) < X["score"]

    def purest(model):
        leaf = model.fit(X, y, sensitive_features=group).rule_.tree.apply(X)
        return pd.Series(group).groupby(leaf).mean().max()

    assert purest(segments(max_segments=4, max_proxy_strength=None)) == 1
    model = segments(max_segments=4)
    assert purest(model) < 0.7
    assert model.rule_.passed_over["condition"].str.contains("; and ").all()
    assert model.rule_.passed_over["share"].tolist() == [1]


def weak_columns(rng, n_rows):
    group = rng.random(n_rows) < 0.5
    X = pd.DataFrame(rng.normal(size=(n_rows, 20)) + 0.3 * group[:, None]).add_prefix("x")
    X["score"] = expit(X.iloc[:, :4].sum(axis=1) - 1)
    return X, (rng.random(n_rows) < X["score"]).to_numpy(), group


@pytest.mark.parametrize("method", ["segments", "leaves"])
def test_the_printed_gap_is_that_of_rule_rows_and_carries_over(method):
    rng = np.random.default_rng(0)
    new_X, new_y, new_group = weak_columns(rng, 30_000)
    model = segments()
    if method == "leaves":
        tree = DecisionTreeClassifier(max_leaf_nodes=64, random_state=0)
        model = LeafRelabelClassifier(tree.fit(*weak_columns(rng, 2000)[:2]), prefit=True)
    gaps = []
    for _ in range(6):
        X, y, group = weak_columns(rng, 2000)
        rows = model.fit(X, y, sensitive_features=group).rule_rows_
        on_rows = parity_gap(y[rows], model.predict(X)[rows], sensitive_features=group[rows])
        assert model.rule_.gap == pytest.approx(on_rows) and on_rows <= 0.02
        assert np.isfinite(min(getattr(model.rule_, "thresholds", [0])))
        gaps.append(parity_gap(new_y, model.predict(new_X), sensitive_features=new_group))
    # The bound and one standard error. The best rule on all the rows gives about twice that.
    assert np.mean(gaps) < 0.045


@pytest.mark.parametrize("bound", [{"tol": 0.05}, {"ratio": 0.88}])
@pytest.mark.parametrize("is_blind", [True, False])
def test_a_rule_that_leans_is_certified_where_the_fitted_rows_misjudge_a_gap(bound, is_blind):
    rng = np.random.default_rng(1)
    group = rng.random(20_000) < 0.5
    X = pd.DataFrame({"town": (rng.random(20_000) < 0.15 + 0.7 * group) * 1})
    merit = rng.normal(size=20_000) + 0.5 * group - 0.25
    y = rng.random(20_000) < expit(2 * merit)
    model = segments() if is_blind else RejectOptionClassifier("precomputed", threshold="auto")
    model.set_params(constraints=Parity("demographic_parity", **bound), confidence=0.95)

    def inputs(merit):
        return X.assign(score=expit(merit)) if is_blind else expit(merit)

    tested = model.prepare(
        inputs(merit), y, sensitive_features=group
    ).certifying_test.rows.positions
    merit[tested] += 0.13 * group[tested]
    decisions = model.fit(inputs(merit), y, sensitive_features=group).predict(
        inputs(merit), sensitive_features=group
    )
    rates = pd.Series(decisions).groupby([np.isin(X.index, tested), group]).mean()
    assert model.rule_.confidence == 0.95
    assert rates[False, True] < rates[False, False] - 0.02
    assert model.rule_.gap == pytest.approx(abs(rates[True, True] - rates[True, False]))
