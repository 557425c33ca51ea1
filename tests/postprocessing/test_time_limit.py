"""What a fit gives at its time limit. The clock ticks once a reading, so nothing here is timed."""

import warnings
from itertools import count

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.tree import DecisionTreeClassifier

import oracles
from fair_odt_adapters.fairlearn import (
    LeafRelabelClassifier,
    RandomizedThresholdClassifier,
    RejectOptionClassifier,
    SegmentThresholdClassifier,
    fit_lazy,
)
from fair_odt_plugins import Capacity, InfeasibleConstraintError, Parity, load_rule, save_rule

pytestmark = pytest.mark.filterwarnings("ignore::fair_odt_plugins.SmallGroupWarning")
DP = "demographic_parity"
rng = np.random.default_rng(0)
GROUPS = rng.integers(4, size=400)
SCORES = (rng.random(400) * 0.6 + 0.1 * GROUPS).round(2)
Y = (rng.random(400) < SCORES) * 1
COLUMNS = pd.DataFrame({"half": GROUPS // 2, "odd": GROUPS % 2})
X = np.column_stack([SCORES, GROUPS + rng.normal(size=400)])
TREE = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, Y)
GAP, BY, WINDOW = Parity(DP, 0.05), Parity(DP, 0.1, by="half"), Capacity(0.61, 0.6)


def reject_option(*constraints, **params):
    return RejectOptionClassifier(
        "precomputed", constraints=constraints, threshold="auto", **params
    )


PATHS = {
    "cuts": reject_option(GAP),
    "capacity": reject_option(GAP, WINDOW),
    "integer program": reject_option(BY),
    "ordered": reject_option(BY, raised_groups=[(0, 0), (0, 1)]),
    "hulls": RandomizedThresholdClassifier("precomputed", constraints=[GAP]),
    "stakes": RandomizedThresholdClassifier("precomputed", constraints=[GAP]),
    "segments": SegmentThresholdClassifier(
        "precomputed", constraints=[GAP], score_column=0, max_segments=2
    ),
    "leaves": LeafRelabelClassifier(TREE, constraints=[GAP], prefit=True),
}


# So many seconds that HiGHS, which is handed the time left, never stops by its own clock.
TICK = 1000


@pytest.mark.parametrize("path", PATHS)
def test_a_rule_is_feasible_and_says_if_it_is_not_proved_best(path, tmp_path, drive_clock):
    drive_clock(count(step=TICK).__next__)
    data = X if path in ("segments", "leaves") else SCORES
    cost = 1 + np.arange(400) % 7 if path == "stakes" else None
    hurried = []
    for ticks in (0, 2, 3, 5, 8, 13, 21, 34, 55, 89, np.inf):
        model = clone(PATHS[path]).set_params(time_limit=ticks * TICK)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ConvergenceWarning)
            try:
                model.fit(data, Y, sensitive_features=COLUMNS, weights=cost)
            except TimeoutError as error:
                assert "Raise time_limit" in str(error)
                continue
        p = model.predict_proba(data, sensitive_features=COLUMNS)[:, 1]
        assert oracles.excess(model.constraints, p, Y, GROUPS, np.ones(400)) <= 1e-9
        save_rule(model.rule_, tmp_path / "rule.json")
        text = str(load_rule(tmp_path / "rule.json"))
        warned = any(each.category is ConvergenceWarning for each in caught)
        assert warned == ("time limit" in text)
        if not warned:
            break
        assert "optimal" not in text
        hurried.append(model.rule_.objective_value)
    best = clone(model).set_params(time_limit=np.inf)
    best.fit(data, Y, sensitive_features=COLUMNS, weights=cost)
    assert model.rule_.objective_value == pytest.approx(best.rule_.objective_value)
    assert all(value <= best.rule_.objective_value + 1e-9 for value in hurried)


@pytest.mark.parametrize(
    "model",
    [
        reject_option(BY, WINDOW),
        RandomizedThresholdClassifier("precomputed"),
        RandomizedThresholdClassifier("precomputed", tol=0.2, confidence=0.9),
        RandomizedThresholdClassifier(
            "precomputed", constraints="equalized_odds", tol=0.2, confidence=0.9
        ),
        LeafRelabelClassifier(TREE, prefit=True, method="greedy"),
        LeafRelabelClassifier(TREE, prefit=True, constraints=WINDOW),
        SegmentThresholdClassifier("precomputed", score_column=0, constraints=[GAP, WINDOW]),
    ],
)
def test_without_a_rule_the_limit_is_an_error(model):
    data = SCORES if hasattr(model, "landmarks") else X
    with pytest.raises(TimeoutError, match="Raise time_limit"):
        clone(model).set_params(time_limit=0).fit(data, Y, sensitive_features=COLUMNS)
    with pytest.raises(ValueError, match="time_limit must be"):
        clone(model).set_params(time_limit=-1).fit(data, Y, sensitive_features=COLUMNS)


def test_fit_lazy_keeps_the_limit():
    table = pd.DataFrame({"p": SCORES, "y": Y, "g": GROUPS})
    model = RandomizedThresholdClassifier("precomputed", time_limit=0)
    with pytest.raises(TimeoutError):
        fit_lazy(model, table, score="p", label="y", sensitive_columns="g")


def test_a_closest_rule_that_is_not_proved_says_so():
    model = RejectOptionClassifier("precomputed", raised_groups=3, time_limit=0)
    with pytest.raises(InfeasibleConstraintError, match="a closer one may exist"):
        model.fit(SCORES, Y, sensitive_features=GROUPS)
