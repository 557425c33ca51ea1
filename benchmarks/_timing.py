"""Timing and reporting that the benchmarks share."""

import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

REFERENCE = Path(os.environ.get("FAIR_ODT_DATA", Path(__file__).parents[2] / "shared" / "data"))


class FirstColumn(BaseEstimator):
    """A fitted model that costs nothing, so that only the post-processing is timed."""

    def fit(self, X, y):
        return self

    def predict(self, X):
        return X[:, 0]

    def __sklearn_is_fitted__(self):
        return True


def seconds(call, repeats=1):
    """The least wall time of `call` over the repeats."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def report(what, figure, *, at_least=None, at_most=None):
    met = figure >= at_least if at_most is None else figure <= at_most
    target = f">= {at_least}" if at_most is None else f"<= {at_most}"
    print(f"{what}: {figure:.4g} (target {target}, {'met' if met else 'MISSED'})", flush=True)


def geometric_mean(values):
    return float(np.exp(np.log(values).mean()))


def reference(name):
    if not (REFERENCE / name).exists():
        raise SystemExit(f"Set FAIR_ODT_DATA to a folder with {name}; see docs/benchmarks.md.")
    return pd.read_csv(REFERENCE / name)


def peak_gigabytes(process="self"):
    """A process's peak resident memory, on Linux."""
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) * 1024 / 1e9


def synthetic_scores(rows, n_groups, seed=0):
    """Calibrated scores, all distinct, whose distribution differs between groups."""
    rng = np.random.default_rng(seed)
    groups = rng.integers(n_groups, size=rows)
    scores = 1 / (1 + np.exp(rng.normal(0.5 - groups / (n_groups - 1), 1.2 + groups / n_groups)))
    return scores, (rng.random(rows) < scores).astype(np.int64), groups


def census_by_race(people):
    """Rows of acs-income as X, the label, and six races."""
    names = {0: "white", 1: "Black", 5: "Asian", 7: "other", 8: "two or more"}
    race = people["RAC1P"].map(names).fillna("Native").rename("race")
    X = people.drop(columns=["PINCP", "RAC1P"])
    return X.astype(dict.fromkeys(["RELP", "COW", "MAR"], "category")), people["PINCP"], race
