"""Optimal trees on raw tables. Name the parts to run; `thresholds` needs pycontree."""

import sys
import time
import warnings
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

from _timing import census_by_race, peak_gigabytes, reference, report, seconds
from fair_odt_adapters.fairlearn import LeafRelabelClassifier
from fair_odt_plugins import OptimalTreeClassifier
from fair_odt_plugins.datasets import load_adult
from fair_odt_plugins.trees import _refining

DP, EO = "demographic_parity", "equalized_odds"


def adult(group, seed=0):
    table = load_adult()
    X = table.drop(columns=["income", "fnlwgt", group])
    return train_test_split(
        X, table["income"] == ">50K", table[group], test_size=0.3, random_state=seed
    )


def compile_first():
    X, _, y, _, groups, _ = adult("sex")
    for rows in (500, None):
        OptimalTreeClassifier(depth=4).fit(X[["age"]][:rows], y[:rows])
    OptimalTreeClassifier(depth=4, constraints=DP).fit(X[["age"]], y, sensitive_features=groups)


def limited_fit(group, constraint, limit, depth):
    warnings.simplefilter("ignore")
    compile_first()
    X, _, y, _, groups, _ = adult(group)
    model = OptimalTreeClassifier(
        depth=depth,
        constraints=constraint,
        time_limit=limit,
        num_threads=1,
        max_proxy_strength=None,
    )
    took = seconds(lambda: model.fit(X, y, sensitive_features=groups))
    cart = LeafRelabelClassifier(
        DecisionTreeClassifier(max_depth=depth, random_state=0), constraints=constraint, tol=0.02
    )
    numbers = pd.get_dummies(X)
    peer = np.mean(cart.fit(numbers, y, sensitive_features=groups).predict(numbers) == y)
    return model.objective_value_ / len(y), peer, took - limit


def anytime():
    cases = list(product(("sex", "race"), (DP, EO), (5, 20), range(3, 9)))
    runs = Parallel(-1)(delayed(limited_fit)(*case) for case in cases)
    table = pd.DataFrame(runs, pd.MultiIndex.from_tuples(cases), ["ours", "CART", "over"])
    ours, cart = table["ours"].unstack(), table["CART"].unstack()
    print(ours.round(4).to_string(), cart.round(4).to_string(), sep="\n")
    report(
        "Points below a shallower depth",
        100 * (ours.cummax(axis=1) - ours).max(axis=None),
        at_most=0.1,
    )
    report(
        "Least lead over relabelled CART, points", 100 * (ours - cart).min(axis=None), at_least=0
    )
    report("Most seconds past the limit", table["over"].max(), at_most=1)


def gaps():
    compile_first()
    X, _, y, _, sex, _ = adult("sex")
    for strength in (None, 0.95):
        model = OptimalTreeClassifier(
            depth=5,
            constraints=DP,
            time_limit=90,
            max_proxy_strength=strength,
            expected_groups=False,
        )
        took = seconds(partial(model.fit, X, y, sensitive_features=sex))
        what = f"Depth 5, max_proxy_strength={strength}: {model.status_}"
        report(f"{what}, gap {model.optimality_gap_:.2%}; seconds", took, at_most=60)


def census():
    compile_first()
    people = reference("raw/acs-income.csv.gz").sample(230_000, random_state=0)
    X, y, race = census_by_race(people)
    model = OptimalTreeClassifier(depth=3, constraints=EO)
    fit = partial(model.fit, X, y, sensitive_features=race)
    two = seconds(fit)
    report(f"acs-income, equalized odds: {model.status_}; seconds", two, at_most=10)
    model.set_params(num_threads=1)
    report("  gain from the second thread", seconds(fit) / two, at_least=1.7)


def numeric_sets():
    table, compas = load_adult(), reference("raw/compas.csv.gz")
    taiwan = reference("raw/taiwan.csv.gz")[:5000].drop(columns=["EDUCATION", "MARRIAGE"])
    counts = ["age", "priors_count", "juv_fel_count", "juv_misd_count", "juv_other_count"]
    sets = {
        "breast cancer": load_breast_cancer(return_X_y=True),
        "wine": load_wine(return_X_y=True),
        "compas": (compas[counts], compas["two_year_recid"]),
        "adult": (table.select_dtypes("number"), table["income"] == ">50K"),
        "taiwan": (pd.get_dummies(taiwan.drop(columns="default")), taiwan["default"]),
    }
    return {name: (np.asarray(X, float), np.asarray(y, int)) for name, (X, y) in sets.items()}


def thresholds():
    from pycontree import ConTree

    compile_first()
    rows = {}
    for (name, (X, y)), depth in product(numeric_sets().items(), (2, 3)):
        rows[name, depth] = []
        peer = ConTree(max_depth=depth, time_limit=200)
        for model in OptimalTreeClassifier(depth=depth, num_threads=1), peer:
            start = time.perf_counter()
            model.fit(X, y)
            rows[name, depth] += [time.perf_counter() - start, (model.predict(X) != y).sum()]
        print(name, depth, np.round(rows[name, depth], 2).tolist(), flush=True)
    table = pd.DataFrame(rows, ["seconds", "errors", "ConTree seconds", "ConTree errors"]).T
    report("Optima reached", (table["errors"] <= table["ConTree errors"]).sum(), at_least=9)
    report(
        "Share of its time", table["seconds"].sum() / table["ConTree seconds"].sum(), at_most=0.1
    )


def held_out():
    rows, sets = [], numeric_sets()
    for most_rows, seed in product((0, _refining.MOST_ROWS), range(5)):
        _refining.MOST_ROWS, row = most_rows, {"refined": bool(most_rows)}
        for name, data in sets.items():
            X, X_test, y, y_test = train_test_split(*data, test_size=0.3, random_state=seed)
            row[name] = OptimalTreeClassifier(depth=3).fit(X, y).score(X_test, y_test)
        rows.append(row)
    print(pd.DataFrame(rows).groupby("refined").mean().round(4).to_string())


def million():
    compile_first()
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10**6, 20))
    y = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=len(X)) > 0
    before, model, cart = (
        peak_gigabytes(),
        OptimalTreeClassifier(depth=3),
        DecisionTreeClassifier(max_depth=3),
    )
    ours = seconds(lambda: model.fit(X, y))
    report("Memory beyond the input, GB", peak_gigabytes() - before, at_most=1)
    report(
        f"{ours:.1f} s; times faster than CART", seconds(lambda: cart.fit(X, y)) / ours, at_least=3
    )
    print(f"Accuracy {model.score(X, y):.4f}, and CART's {cart.score(X, y):.4f}")
    took = seconds(lambda: model.set_params(depth=5, time_limit=2).fit(X, y))
    report(f"Accuracy {model.score(X, y):.4f}; seconds past a limit of 2", took - 2, at_most=1)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[1:] or [
        "million",
        "thresholds",
        "held_out",
        "census",
        "gaps",
        "anytime",
    ]:
        globals()[part]()
