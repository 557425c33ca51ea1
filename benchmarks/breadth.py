"""Every public feature through each interface, on few and many rows, in two and six groups.

Each figure is a ratio to scikit-learn's tree of depth 3 on the same rows in the same run: to its
`fit` for a fit, and to its `predict` for the rest. Name the parts to run.
"""

import sys
import tempfile
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
from aif360.datasets import BinaryLabelDataset
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import fair_odt_plugins as core
from _timing import seconds
from fair_odt_adapters import aif360, compare, fairlearn
from fair_odt_plugins import Capacity, GroupShares, OptimalTreeClassifier, Parity
from fair_odt_plugins.metrics import metric_frame

DP, EO = "demographic_parity", "equalized_odds"
SHAPES = list(product((1_000, 200_000), (2, 6)))
TERMS = {"constraints": DP, "tol": 0.05}


class People:
    """Eight columns, two of which follow the group, and models that were trained on others."""

    def __init__(self, rows, n_groups):
        rng = np.random.default_rng(rows + n_groups)
        group = rng.integers(n_groups, size=2 * rows)
        X = pd.DataFrame(rng.normal(size=(2 * rows, 8)), columns=list("abcdefgh"))
        X[["a", "b"]] += np.outer(group / (n_groups - 1), [0.6, 0.3])
        X = X.round(2)
        y = (X["a"] + X["b"] * X["c"] + X["d"] / 2 + rng.normal(size=len(X)) > 0.5).astype(int)
        self.model = LogisticRegression().fit(X[rows:], y[rows:])
        self.tree = DecisionTreeClassifier(max_leaf_nodes=32).fit(X[rows:], y[rows:])
        self.X, self.y, self.code = X[:rows], y[:rows], group[:rows]
        self.group = pd.Series(np.array(list("UVWXYZ"))[self.code], name="group")
        self.sex = pd.Series(rng.choice(["f", "m"], rows), name="sex")
        self.scores = self.model.predict_proba(self.X)[:, 1]
        self.ids = np.arange(rows)

    def estimators(self):
        on_model = {"estimator": self.model, "prefit": True, **TERMS}
        return {
            "reject option": fairlearn.RejectOptionClassifier(**on_model, threshold="auto"),
            "thresholds": fairlearn.RandomizedThresholdClassifier(**on_model),
            "score adjustment": fairlearn.ScoreAdjustmentClassifier(**on_model),
            "segments": fairlearn.SegmentThresholdClassifier(**on_model),
            "leaves": fairlearn.LeafRelabelClassifier(self.tree, prefit=True, **TERMS),
            "optimal tree": OptimalTreeClassifier(depth=2, **TERMS),
        }

    def fit(self, estimator, **changes):
        given = {"sensitive_features": self.group} | changes
        return estimator.fit(self.X, self.y, **given)

    def table(self):
        columns = {"y": self.y, "group": self.group, "score": self.scores, "id": self.ids}
        return self.X.assign(**columns, decision=self.scores > 0.5)


def fits(people):
    for name, estimator in people.estimators().items():
        yield name, partial(people.fit, estimator)
    chance = 0.2 / (people.code.max() + 1) + 0.8 * pd.get_dummies(people.group)
    two = {"sensitive_features": pd.concat([people.group, people.sex], axis=1)}
    each = [Parity(DP, tol=0.05, by=column) for column in ("group", "sex")]
    variants = {
        "equalized odds": ({"constraints": EO, "tol": 0.1}, {}),
        "capacity": ({"constraints": [Parity(DP, tol=0.05), Capacity(0.3)], "tol": None}, {}),
        "by=": ({"constraints": each, "tol": None}, two),
        "confidence": ({"confidence": 0.95, "tol": 0.3 if len(people.y) < 5000 else 0.05}, {}),
        "GroupShares": ({}, {"sensitive_features": GroupShares(chance)}),
    }
    for variant, (parameters, given) in variants.items():
        for name, estimator in people.estimators().items():
            needs_group = name in ("reject option", "thresholds")
            if not (needs_group and variant == "GroupShares"):
                estimator.set_params(**parameters)
                yield f"{name}, {variant}", partial(people.fit, estimator, **given)


def tree_fits(people):
    for name, terms in {"no constraint": {}, "parity": TERMS}.items():
        tree = OptimalTreeClassifier(depth=3, **terms)
        given = {"sensitive_features": people.group} if terms else {}
        auto = clone(tree).set_params(max_splits="auto", depth=2)
        yield f"depth 3, {name}", partial(tree.fit, people.X, people.y, **given)
        yield f'depth 2, "auto", {name}', partial(auto.fit, people.X, people.y, **given)
    binarizer = core.Binarizer()
    yield "Binarizer", partial(binarizer.fit_transform, people.X, people.y)
    binary = binarizer.fit_transform(people.X, people.y)
    for model in (core.FlowOCT, core.BendersOCT):
        yield model.__name__, partial(model(depth=1, solver="highs").fit, binary, people.y)


def inputs_of(name, people):
    """What an estimator's `predict` takes beside X, and what its rule takes."""
    groups = {"sensitive_features": people.group}
    if name == "thresholds":
        groups["ids"] = people.ids
    if name in ("reject option", "thresholds"):
        return groups, people.scores, groups
    return (
        {},
        people.X,
        {"scores": people.scores} if name in ("score adjustment", "segments") else {},
    )


def stored_rules(people):
    for name, estimator in people.estimators().items():
        people.fit(estimator)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "rule.json"
            core.save_rule(estimator.tree_ if name == "optimal tree" else estimator.rule_, path)
            yield name, estimator, core.load_rule(path)


def serving(people):
    for name, estimator, rule in stored_rules(people):
        beside_X, data, beside_data = inputs_of(name, people)
        yield f"{name}: predict", partial(estimator.predict, people.X, **beside_X)
        yield f"{name}: saved rule", partial(rule.predict, data, **beside_data)
        model = people.model if rule.takes_scores else None
        served = fairlearn.RuleClassifier(rule, model)
        yield f"{name}: RuleClassifier", partial(served.predict, people.X, **beside_X)
        yield f"{name}: explain", partial(rule.explain, data, **beside_data)


def engines(people):
    """Each engine's table, and the call that makes it compute."""
    table = people.table()
    return {
        "Polars": (pl.from_pandas(table).lazy(), lambda lazy: lazy.collect()),
        "DuckDB": (duckdb.from_arrow(pl.from_pandas(table).to_arrow()), lambda lazy: lazy.df()),
        "Dask": (dd.from_pandas(table, npartitions=2), lambda lazy: lazy.compute()),
    }


def lazy_serving(people):
    tables = engines(people)

    def decide(rule, engine, **columns):
        table, compute = tables[engine]
        compute(core.predict_lazy(rule, table, decision="new", **columns))

    for (name, _, rule), engine in product(stored_rules(people), tables):
        columns = {} if name in ("leaves", "optimal tree") else {"score": "score"}
        if name == "thresholds":
            columns["ids"] = "id"
        yield f"{name}: {engine}", partial(decide, rule, engine, **columns)


def lazy_fits(people):
    for engine, (table, _) in engines(people).items():
        for name in ("reject option", "thresholds"):
            model = people.estimators()[name].set_params(estimator="precomputed", prefit=False)
            columns = {"score": "score", "label": "y", "sensitive_columns": "group"}
            yield f"{name}: {engine}", partial(fairlearn.fit_lazy, model, table, **columns)
        columns = {"decision": "decision", "sensitive_columns": "group"}
        yield f"monitor: {engine}", partial(core.monitor_lazy, table, **columns)


def through_aif360(people):
    frame = people.X.assign(group=people.code, y=people.y)
    true = BinaryLabelDataset(df=frame, label_names=["y"], protected_attribute_names=["group"])
    scored = true.copy(deepcopy=True)
    scored.scores = people.scores[:, None]
    groups = [{"group": code} for code in range(people.code.max() + 1)]
    terms = {"unprivileged_groups": groups[:-1], "privileged_groups": groups[-1:], **TERMS}
    tree = DecisionTreeClassifier(max_leaf_nodes=32).fit(true.features, people.y)
    algorithms = {
        "reject option": (aif360.RejectOptionPostprocessing(**terms, threshold="auto"), scored),
        "thresholds": (aif360.RandomizedThresholdPostprocessing(**terms), scored),
        "score adjustment": (aif360.ScoreAdjustmentPostprocessing(**terms), scored),
        "segments": (aif360.SegmentThresholdPostprocessing(**terms), scored),
        "leaves": (aif360.LeafRelabelPostprocessing(**terms, estimator=tree), None),
        "optimal tree": (aif360.OptimalTreeInprocessing(**terms, depth=2), None),
    }

    def fit_and_predict(algorithm, scores):
        algorithm.fit(*([true] if scores is None else [true, scores])).predict(scored)

    for name, (algorithm, scores) in algorithms.items():
        yield name, partial(fit_and_predict, algorithm, scores)


def evidence(people):
    groups = {"sensitive_features": people.group}
    decisions = (people.scores > 0.5).astype(int)
    chance = 0.2 / (people.code.max() + 1) + 0.8 * pd.get_dummies(people.group)
    yield "metric_frame", partial(metric_frame, people.y, decisions, **groups)
    yield "audit", partial(core.monitor, decisions, **groups)
    yield (
        "audit, GroupShares",
        partial(core.monitor, decisions, sensitive_features=GroupShares(chance)),
    )
    yield "audit_scores", partial(core.audit_scores, people.scores, people.y, **groups)
    amounts = partial(core.audit_amounts, people.scores, lower_is_better=False, tol=0.1, **groups)
    yield "audit_amounts", amounts
    yield "audit_amounts, controls", partial(amounts, controls=people.X)
    monthly = partial(core.monitor, decisions, **groups, periods=people.ids % 12, **TERMS)
    yield "monitor, 12 periods", monthly
    yield "its page", monthly().to_html
    blind = partial(
        compare,
        FrozenEstimator(people.model),
        people.X,
        people.y,
        methods=["score_adjustment"],
        verbose=False,
        **groups,
        **TERMS,
    )
    yield "review of one method", blind
    yield "the review's page", blind().to_html


def time_or_nan(call):
    """A method that has no rule for these rows has no time."""
    try:
        first = seconds(call)
        return first if first > 1 else min(first, seconds(call, 2))
    except core.InfeasibleConstraintError:
        return np.nan


def run(part):
    ratios = {}
    for shape in SHAPES:
        people = People(*shape)
        cart = DecisionTreeClassifier(max_depth=3)
        baseline = seconds(partial(cart.fit, people.X, people.y), 3)
        if part in (serving, lazy_serving):
            baseline = seconds(partial(cart.predict, people.X), 10)
        times = {name: time_or_nan(call) for name, call in part(people)}
        ratios[shape] = {"(baseline, ms)": 1000 * baseline, **(pd.Series(times) / baseline)}
    table = pd.DataFrame(ratios).rename_axis(columns=["rows", "groups"])
    print(f"\n{part.__name__}\n{table.round(1).to_string()}", flush=True)


PARTS = [fits, tree_fits, through_aif360, lazy_fits, evidence, serving, lazy_serving]

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in [globals()[name] for name in sys.argv[1:]] or PARTS:
        run(part)
