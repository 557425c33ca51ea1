import datetime
import json
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from fair_odt_adapters.fairlearn import (
    LeafRelabelClassifier,
    RandomizedThresholdClassifier,
    RejectOptionClassifier,
)
from fair_odt_plugins import (
    BendersOCT,
    ErrorCosts,
    MinimumRate,
    OptimalTreeClassifier,
    Parity,
    load_rule,
    save_rule,
)

STORED = Path(__file__).parent / "stored"
rng = np.random.default_rng(0)
GROUPS = rng.integers(2, size=400)
SCORES = rng.random(400) * 0.7 + 0.25 * GROUPS
Y = (rng.random(400) < SCORES) * 1
STRATA = rng.choice(["north", "süd"], 400)
X = pd.DataFrame({"score": np.where(rng.random(400) < 0.1, np.nan, SCORES), "region": STRATA})


def round_trip(rule, tmp_path):
    save_rule(rule, tmp_path / "rule.json")
    loaded = load_rule(tmp_path / "rule.json")
    assert type(loaded) is type(rule) and str(loaded) == str(rule)
    pd.testing.assert_frame_equal(loaded.to_frame(), rule.to_frame(), check_exact=True)
    return loaded


@pytest.mark.parametrize(
    "model",
    [
        RandomizedThresholdClassifier("precomputed", constraints="equalized_odds", flip=True),
        RandomizedThresholdClassifier("precomputed", tol=0.4, confidence=0.9),
        RandomizedThresholdClassifier(
            "precomputed",
            constraints=[
                Parity("demographic_parity", ratio=0.9),
                MinimumRate("selection_rate", 0.2),
            ],
            objective=ErrorCosts(false_negative=2),
        ),
        RejectOptionClassifier("precomputed", tol=0.05, threshold="auto"),
        RejectOptionClassifier("precomputed", theta=0.7),
    ],
)
@pytest.mark.parametrize("strata", [None, STRATA])
def test_score_rules_come_back_bit_for_bit(model, strata, tmp_path):
    groups = {"sensitive_features": GROUPS, "control_features": strata}
    loaded = round_trip(model.fit(SCORES, Y, **groups).rule_, tmp_path)
    new = np.random.default_rng(1).random(400)
    assert (loaded.predict_proba(new, **groups) == model.predict_proba(new, **groups)).all()
    groups["ids"] = [f"case {i}" for i in range(400)]
    assert (loaded.predict(new, **groups) == model.rule_.predict(new, **groups)).all()


@pytest.mark.parametrize(
    "values",
    [
        [False, True],
        [1.0, 2.5],
        [2**70, -1],
        ["1", 'Ünï "code" \n'],
        [7, "seven"],
        [-np.inf, np.inf],
        [pd.Interval(0, 25), pd.Interval(25.0, np.inf)],
        [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)],
        list(pd.date_range("2020", periods=2, tz="UTC")),
        [Decimal("1.10"), Decimal("2")],
    ],
)
def test_group_values_keep_their_types(values, tmp_path):
    groups = pd.DataFrame({"g": pd.Series(values, dtype=object)[GROUPS].to_numpy(), "r": STRATA})
    model = RandomizedThresholdClassifier("precomputed").fit(SCORES, Y, sensitive_features=groups)
    loaded = round_trip(model.rule_, tmp_path)
    fitted, stored = (rule.problem.blocks.groups.values for rule in (model.rule_, loaded))
    assert [type(value) for value, _ in stored] == [type(value) for value, _ in fitted]
    both = [each.predict_proba(SCORES, sensitive_features=groups) for each in (model, loaded)]
    assert (both[0] == both[1]).all()


@pytest.mark.parametrize("labels", [[False, True], [2.0, 1.0], ["0", "1"], [1, 0]])
def test_labels_keep_their_types(labels, tmp_path):
    y = np.array(labels)[Y]
    model = RejectOptionClassifier("precomputed", pos_label=labels[1], tol=0.05)
    expected = model.fit(SCORES, y, sensitive_features=GROUPS).predict(
        SCORES, sensitive_features=GROUPS
    )
    decisions = round_trip(model.rule_, tmp_path).predict(SCORES, sensitive_features=GROUPS)
    assert decisions.dtype == y.dtype and (decisions == expected).all()


def test_trees_come_back(tmp_path):
    fair = OptimalTreeClassifier(depth=3, constraints="demographic_parity", sensitive_columns="g")
    bits = rng.integers(2, size=(400, 4))
    for model, data, y in (
        (fair, X.assign(g=GROUPS), Y),
        (OptimalTreeClassifier(depth=3), X, Y + (STRATA == "süd")),
        (BendersOCT(), bits, Y),
    ):
        loaded = round_trip(model.fit(data, y).tree_, tmp_path)
        assert (loaded.predict_proba(data) == model.predict_proba(data)).all()


def test_a_relabelled_pipeline_takes_the_transformed_x(tmp_path):
    data = X[["score"]].assign(noise=np.arange(400.0) % 3)
    data.loc[(Y == 1) & (GROUPS == 1), "noise"] = np.nan
    pipeline = make_pipeline(StandardScaler(), DecisionTreeClassifier(max_depth=6, random_state=0))
    model = LeafRelabelClassifier(pipeline).fit(data, Y, sensitive_features=GROUPS)
    loaded = round_trip(model.rule_, tmp_path)
    assert (loaded.predict(model.tree_input(data)) == model.predict(data)).all()
    for unmarked in (data[:1], model.estimator_[:-1].transform(data)):
        with pytest.raises(ValueError, match="may be the raw table"):
            loaded.predict(unmarked)
    # scikit-learn parts missing values from the rest with an infinite threshold.
    text = (tmp_path / "rule.json").read_text()
    assert '"float": "inf"' in text and json.loads(text, parse_constant=pytest.fail)


@pytest.mark.parametrize("path", sorted(STORED.glob("*.json")), ids=lambda path: path.stem)
def test_stored_files_decide_as_they_did(path):
    version, kind = path.stem.split("_", 1)
    cases, rule = pd.read_csv(STORED / "cases.csv"), load_rule(path)
    expected = cases if version == "v1" else pd.read_csv(STORED / f"{version}_decisions.csv")
    scores = 850 - 550 * cases["score"] if kind.endswith("on_points") else cases["score"]
    if rule.needs_group:
        decisions = rule.predict(scores, sensitive_features=cases["sex"], ids=cases["id"])
    elif rule.takes_scores:
        decisions = rule.predict(cases, scores=scores)
    else:
        columns = ["duration", "age", "checking_status"]
        decisions = rule.predict(cases[columns if kind.startswith("tree") else columns[:2]])
    assert decisions.tolist() == expected[kind].tolist()


def test_serving_loads_no_solver_and_no_compiler():
    script = f"""
import sys, pathlib
from fair_odt_plugins import load_rule
rules = {{path.stem: load_rule(path) for path in pathlib.Path({str(STORED)!r}).glob("*.json")}}
rules["v1_thresholds"].predict([0.7], sensitive_features=["male"], ids=[1])
rules["v1_tree"].predict({{"duration": [6], "age": [30], "checking_status": ["overdrawn"]}})
print({{"numba", "highspy", "gurobipy"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def edited(kind, *path, value):
    document = json.loads((STORED / f"v1_{kind}.json").read_text())
    inner = document
    for key in path[:-1]:
        inner = inner[key]
    inner[path[-1]] = value
    return json.dumps(document).encode()


GROUP = ("fairness", "groups", 0)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (lambda: b"", "not valid JSON"),
        (lambda: b"\x80\x04\x95pickle", "not valid JSON"),
        (lambda: b"[" * 200_000, "not valid JSON"),
        (lambda: b"[]", "not a rule file"),
        (lambda: b" " * (64 * 2**20 + 1), "too large"),
        (lambda: (STORED / "v1_tree.json").read_bytes()[:-40], "truncated"),
        (lambda: b'{"version": 1, "version": 1}', "key is repeated"),
        (lambda: edited("tree", "version", value=5), "newer release"),
        (lambda: edited("tree", "kind", value="os.system"), "does not match any of the expected"),
        (lambda: edited("tree", "nodes", 0, "yes", value=0), "must lead to two later nodes"),
        (lambda: edited("tree", "nodes", 0, "no", value=999), "reached exactly once"),
        (lambda: edited("tree", "nodes", 0, "test", "column", value=9), "does not suit"),
        (lambda: edited("tree", "nodes", -1, "decision", value="maybe"), "one of the labels"),
        (
            lambda: edited("thresholds", *GROUP, "probabilities", 0, value=1.5),
            r"0\.probabilities\.0",
        ),
        (lambda: edited("thresholds", *GROUP, "thresholds", value=[0.9, 0.1]), "must rise"),
        (lambda: edited("thresholds", *GROUP, "thresholds", 0, value=np.nan), "missing value"),
        (lambda: edited("thresholds", *GROUP, "group", value=["male"]), "listed twice"),
        (lambda: edited("reject_option", *GROUP, "thresholds", 0, value=0.123), "checksum"),
    ],
)
def test_a_bad_file_names_its_cause(data, cause, tmp_path):
    (tmp_path / "bad.json").write_bytes(data())
    with pytest.raises(ValueError, match=rf"Cannot load .*bad\.json.*{cause}"):
        load_rule(tmp_path / "bad.json")


@pytest.mark.parametrize("kind", ["thresholds", "reject_option", "leaf_relabelling", "tree"])
def test_any_edit_is_a_value_error(kind, tmp_path):
    def places(value, path=()):
        yield path, value
        if isinstance(value, dict | list):
            for key in value if isinstance(value, dict) else range(len(value)):
                yield from places(value[key], (*path, key))

    junk = [None, -1, 1e308, 10**400, "x", [], {}, [[]], {"interval": 3}, {"date": 1}, True, np.inf]
    everywhere = list(places(json.loads((STORED / f"v1_{kind}.json").read_text())))[1:]
    draws = np.random.default_rng(0)
    for _ in range(400):
        path, old = everywhere[draws.integers(len(everywhere))]
        if (new := junk[draws.integers(len(junk))]) != old:
            (tmp_path / "bad.json").write_bytes(edited(kind, *path, value=new))
            with pytest.raises(ValueError, match="Cannot load"):
                load_rule(tmp_path / "bad.json")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_was_only_reformatted_loads(encoding, tmp_path):
    document = json.loads((STORED / "v1_tree.json").read_text())
    text = json.dumps(document, indent="\t", sort_keys=True).replace("\n", "\r\n")
    (tmp_path / "rule.json").write_bytes(text.encode(encoding))
    assert str(load_rule(tmp_path / "rule.json")) == str(load_rule(STORED / "v1_tree.json"))


def test_a_failed_save_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def disk_full(descriptor):
        raise OSError("no space left")

    (tmp_path / "rule.json").write_text("old")
    monkeypatch.setattr("os.fsync", disk_full)
    with pytest.raises(OSError, match="no space"):
        save_rule(load_rule(STORED / "v1_tree.json"), tmp_path / "rule.json")
    with pytest.raises(TypeError, match="rule_ or tree_"):
        save_rule(OptimalTreeClassifier().fit(X, Y), tmp_path / "rule.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
