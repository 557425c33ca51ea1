"""The slowest kinds of input, each against a neighbour in the same run. Name the parts to run."""

import sys
import warnings
from functools import partial

import duckdb
import numpy as np
import pandas as pd
import polars as pl
from scipy.special import expit
from sklearn.tree import DecisionTreeClassifier

from _timing import report, seconds
from fair_odt_adapters.fairlearn import RandomizedThresholdClassifier, RejectOptionClassifier
from fair_odt_plugins import OptimalTreeClassifier, Parity, monitor, predict_lazy

DP = "demographic_parity"


def scored_people(seed, rows=200_000):
    rng = np.random.default_rng(seed)
    race = rng.choice(5, rows, p=[0.6, 0.2, 0.1, 0.07, 0.03])
    sex = rng.integers(2, size=rows)
    scores = expit(rng.normal(rng.normal(0, 0.4, 5)[race] + 0.4 * sex, 1.2))
    return scores, rng.random(rows) < scores, pd.DataFrame({"race": race, "sex": sex})


def reject_option_by():
    for seed in range(3):
        scores, y, groups = scored_people(seed)

        def fit(*constraints):
            model = RejectOptionClassifier("precomputed", constraints=list(constraints))
            return partial(model.fit, scores, y, sensitive_features=groups)  # noqa: B023

        by = seconds(fit(*(Parity(DP, 0.02, by=column) for column in groups)))
        report(f"by= in {by:.2f} s; plain fits", by / seconds(fit(Parity(DP, 0.02)), 3), at_most=20)


def six_groups(seed, rows=200_000):
    """They are from 60% down to 2% of the rows, and differ in every column."""
    rng = np.random.default_rng(seed)
    groups = rng.choice(6, rows, p=[0.6, 0.18, 0.1, 0.06, 0.04, 0.02])
    X = rng.normal(size=(rows, 10)) + rng.normal(0, 0.3, (6, 10))[groups]
    signal = X[:, 0] + 0.7 * X[:, 1] + 0.5 * X[:, 2] * X[:, 3] + 0.4 * X[:, 4]
    return X, signal + 1.2 * rng.normal(size=rows) > 0, groups


def fair_tree(data, **options):
    X, y, groups = data
    model = OptimalTreeClassifier(**{"depth": 3, "constraints": DP, "time_limit": 60} | options)
    return model, seconds(partial(model.fit, X, y, sensitive_features=groups))


def fair_trees(seeds=range(3)):
    fair_tree(six_groups(0, 2000))
    for seed in seeds:
        X, y, _ = data = six_groups(seed)
        cart = seconds(partial(DecisionTreeClassifier(max_depth=3).fit, X, y))
        times = {}
        for expected in (False, True):
            best, times[expected] = fair_tree(data, expected_groups=expected)
            stopped, _ = fair_tree(data, expected_groups=expected, time_limit=5 * cart)
            print(
                f"Seed {seed}, expected_groups={expected}: {best.status_}, {best.score(X, y):.4f}"
            )
            lost = 100 * (best.score(X, y) - stopped.score(X, y))
            report("  Points lost at five times CART's time", lost, at_most=1.5)
        report("  The plain problem, in CART's time", times[False] / cart, at_most=15)
        report("  Expected groups, in the plain problem's", times[True] / times[False], at_most=1.5)


def bounds():
    X, y, _ = data = six_groups(0)
    free = OptimalTreeClassifier(depth=3).fit(X, y).score(X, y)
    found = [
        fair_tree(data, time_limit=limit)[0].objective_bound_ / len(y) for limit in (1, 2, 4, 8)
    ]
    print(f"Bounds at 1, 2, 4 and 8 s: {np.round(found, 4)}; without constraints, {free:.4f}")
    report("Most that a bound rose with time", np.diff(found).max(), at_most=0)


def automatic_size():
    for seed in range(3):
        data = six_groups(seed, 1000)
        _, fixed = fair_tree(data, depth=2, tol=0.05)
        _, took = fair_tree(data, depth=2, tol=0.05, max_splits="auto")
        report(f'max_splits="auto", where one size takes {fixed:.2f} s; seconds', took, at_most=2)


def duckdb_beside_polars():
    X, y, groups = six_groups(0, 1_000_000)
    table = pd.DataFrame(X, columns=list("abcdefghij"))
    tree = OptimalTreeClassifier(depth=3).fit(table[:5000], y[:5000]).tree_
    table = table.assign(score=expit(X[:, 0]), group=groups, id=np.arange(len(y)))
    thresholds = RandomizedThresholdClassifier("precomputed", constraints="equalized_odds")
    thresholds.fit(table["score"], y, sensitive_features=table["group"])
    frame = pl.from_pandas(table)
    relation = duckdb.from_arrow(frame.to_arrow())
    for rule, columns in ((tree, {}), (thresholds.rule_, {"score": "score", "ids": "id"})):
        decide = partial(predict_lazy, rule, **columns)
        polars = seconds(lambda decide=decide: decide(frame.lazy()).collect(), 3)
        took = seconds(lambda decide=decide: decide(relation).to_arrow_table(), 2)
        report(f"{type(rule).__name__} in {took:.2f} s; times Polars", took / polars, at_most=3)


def many_periods():
    scores, _, groups = scored_people(0, 1_000_000)

    def by_period(count):
        periods = np.arange(len(scores)) % count
        return monitor(scores > 0.5, sensitive_features=groups["race"], periods=periods).by_period

    few, many = (seconds(partial(by_period, count)) for count in (10, 1000))
    report(f"1,000 periods in {many:.1f} s; times ten", many / few, at_most=10)


PARTS = [reject_option_by, fair_trees, bounds, automatic_size, duckdb_beside_polars, many_periods]

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in [globals()[name] for name in sys.argv[1:]] or PARTS:
        part()
