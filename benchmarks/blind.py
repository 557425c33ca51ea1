"""Whether a blind post-processor's bound carries over to new people, on known populations.

    python benchmarks/blind.py [carry_over] [trees] [no_rule]

The functions also take the populations, sizes and number of runs, for a shorter trial.
"""

import sys
import warnings
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from _timing import report
from fair_odt_adapters.fairlearn import (
    LeafRelabelClassifier,
    ScoreAdjustmentClassifier,
    SegmentThresholdClassifier,
)
from fair_odt_plugins import InfeasibleConstraintError, OptimalTreeClassifier

N_PEOPLE = 100_000
N_TRAINING_ROWS = 20_000
SIZES = (1_500, 10_000, 50_000)
CONSTRAINTS = ("demographic_parity", "equalized_odds")

LINEAR = LogisticRegression()
TREE = DecisionTreeClassifier(max_leaf_nodes=64, min_samples_leaf=10, random_state=0)

# Each method's maker, which is called with a model and keywords, and the model that it corrects.
METHODS = {
    "segments": (SegmentThresholdClassifier, LINEAR),
    "score adjustment": (ScoreAdjustmentClassifier, LINEAR),
    "leaf relabelling": (LeafRelabelClassifier, TREE),
}

# The number of groups, of columns, and of columns that tell of the group, and how much each tells.
POPULATIONS = {
    "two groups": (2, 6, 2, 1.1),
    "five groups": (5, 6, 4, 1.3),
    "many weak columns": (2, 20, 20, 0.3),
}


class Population(NamedTuple):
    """Every person's columns, true probability of each group, and true probability of y = 1."""

    X: np.ndarray
    membership: np.ndarray
    chance: np.ndarray

    def sample(self, n_rows, seed):
        """Independent rows: X, y and the groups."""
        rng = np.random.default_rng([seed, n_rows])
        people = rng.integers(len(self.X), size=n_rows)
        y = rng.random(n_rows) < self.chance[people]
        groups = (rng.random((n_rows, 1)) > self.membership[people].cumsum(axis=1)[:, :-1]).sum(1)
        return self.X[people], y.astype(int), groups

    def behind(self, constraint):
        """Each person's weight in each group, for each rate that the constraint compares."""
        among = (
            [self.chance, 1 - self.chance] if constraint == "equalized_odds" else [self.chance**0]
        )
        return np.array(among)[:, :, None] * self.membership

    def rates(self, accepts, constraint=CONSTRAINTS[0]):
        weight = self.behind(constraint)
        return accepts @ weight / weight.sum(axis=1)

    def gap(self, accepts, constraint=CONSTRAINTS[0]):
        return np.ptp(self.rates(accepts, constraint), axis=1).max()

    def accuracy(self, accepts):
        return np.where(accepts, self.chance, 1 - self.chance).mean()


@cache
def population(name):
    """Normal columns whose means differ by group. The label follows the columns alone."""
    n_groups, n_columns, n_telling, shift = POPULATIONS[name]
    rng = np.random.default_rng(0)
    means = np.zeros((n_groups, n_columns))
    if n_groups == 2:
        means[1, :n_telling] = shift
    else:
        means[1:, :n_telling] = shift * np.eye(n_telling)
    means -= means.mean(axis=0)
    X = means[rng.integers(n_groups, size=N_PEOPLE)] + rng.normal(size=(N_PEOPLE, n_columns))
    membership = softmax(X @ means.T - (means**2).sum(axis=1) / 2, axis=1)
    effects = np.zeros(n_columns)
    effects[:6] = 0.8, 0.2, 0.5, 0, 1.0, 1.0
    return Population(X, membership, expit(X @ effects - 0.7))


@cache
def prefit_model(method, name):
    _, model = METHODS[method]
    X, y, _ = population(name).sample(N_TRAINING_ROWS, seed=10**6)
    return clone(model).fit(X, y)


def fitted(method, name, n_rows, prefit, seed, **parameters):
    make, model = METHODS[method]
    X, y, groups = population(name).sample(n_rows, seed)
    model = prefit_model(method, name) if prefit else model
    with warnings.catch_warnings(action="ignore"):
        return make(model, prefit=prefit, **parameters).fit(X, y, sensitive_features=groups)


def rate_errors(people, n_rows, constraint):
    """Each rate of the best rule over everybody, and its standard error in each group."""
    weight = people.behind(constraint)
    everybody = weight.sum(axis=2)
    rate = (everybody @ (people.chance > 0.5) / everybody.sum(axis=1))[:, None]
    return rate, np.sqrt(rate * (1 - rate) / (n_rows * weight.mean(axis=1)))


def sampling_alone(people, n_rows, tol, constraint):
    """The mean population gap of a rule that has no freedom to fit its rows' luck.

    The rule knows the groups and the true probabilities. Each group's rate on the rows is its
    unconstrained one, clipped to a band of width `tol` around the overall rate. Its rate in the
    population then differs by sampling error alone.
    """
    rate, errors = rate_errors(people, n_rows, constraint)
    on_rows = people.rates(people.chance > 0.5, constraint).clip(rate - tol / 2, rate + tol / 2)
    draws = np.random.default_rng(0).normal(size=(100_000, *on_rows.shape))
    return np.ptp(on_rows + draws * errors, axis=2).max(axis=1).mean()


def figures_of(people, decisions, n_rows, n_unseen, tol, constraint):
    """The mean population gap beyond sampling alone, in standard errors on all the given rows."""
    gaps = [people.gap(accepts, constraint) for accepts in decisions]
    error = np.hypot(*np.sort(rate_errors(people, n_rows, constraint)[1])[:, -2:].T).max()
    return {
        "gap": np.mean(gaps),
        "excess": (np.mean(gaps) - sampling_alone(people, n_unseen, tol, constraint)) / error,
        "+-": np.std(gaps, ddof=1) / np.sqrt(len(gaps)) / error,
        "accuracy": np.mean([people.accuracy(accepts) for accepts in decisions]),
    }


def carry_over(methods=METHODS, names=POPULATIONS, sizes=SIZES, prefits=(True, False), runs=12):
    """The reference gets every row that did not train the model: all, or else a third.

    So a method that holds more rows out is charged for that.
    """
    tol = 0.02
    table = {}
    for setting in product(methods, CONSTRAINTS, names, sizes, prefits):
        method, constraint, name, n_rows, prefit = setting
        people = population(name)
        asked = {"constraints": constraint, "tol": tol}
        models = (fitted(method, name, n_rows, prefit, seed, **asked) for seed in range(runs))
        decisions = [model.predict(people.X) for model in models]
        n_unseen = n_rows if prefit else n_rows / 3
        table[setting] = figures_of(people, decisions, n_rows, n_unseen, tol, constraint)
    table = pd.DataFrame(table).T
    print(table.round(4).to_string())
    for setting, excess in table["excess"].groupby(level=[0, 1]).max().items():
        report(f"Greatest excess of {setting}", excess, at_most=1)


def trees(names=POPULATIONS, sizes=(1_500, 6_000), runs=8, settings=(False, True)):
    """The same for a depth-3 tree, without and with expected groups."""
    tol = 0.05
    table = {}
    for setting in product(settings, CONSTRAINTS, names, sizes):
        expected_groups, constraint, name, n_rows = setting
        people = population(name)
        model = OptimalTreeClassifier(
            depth=3, constraints=constraint, tol=tol, expected_groups=expected_groups, time_limit=5
        )
        decisions = []
        for seed in range(runs):
            X, y, groups = people.sample(n_rows, seed)
            with warnings.catch_warnings(action="ignore"):
                decisions.append(model.fit(X, y, sensitive_features=groups).predict(people.X))
        table[setting] = figures_of(people, decisions, n_rows, n_rows, tol, constraint)
    table = pd.DataFrame(table).T
    print(table.round(3).to_string())
    report("Greatest excess of a tree", table["excess"][True].max(), at_most=1)


def no_rule(methods=METHODS, names=("two groups", "many weak columns"), runs=50):
    """With confidence=0.95, the shares of fits that end with no rule, and that break the bound."""
    tol = 0.05
    table = {}
    for method, name, prefit in product(methods, names, (True, False)):
        people = population(name)
        gaps = []
        accuracies = []
        for seed in range(runs):
            try:
                model = fitted(method, name, 20_000, prefit, seed, tol=tol, confidence=0.95)
            except InfeasibleConstraintError:
                continue
            accepts = model.predict(people.X)
            gaps.append(people.gap(accepts))
            accuracies.append(people.accuracy(accepts))
        table[method, name, "prefit" if prefit else "trained"] = {
            "no rule": 1 - len(gaps) / runs,
            "broken": np.sum(np.array(gaps) > tol) / runs,
            "accuracy": np.mean(accuracies),
        }
    table = pd.DataFrame(table).T
    print(table.round(4).to_string())
    report("Greatest share with no rule", table["no rule"].max(), at_most=0.01)
    report("Greatest share that break the bound", table["broken"].max(), at_most=0.05)
    return table


if __name__ == "__main__":
    for part in sys.argv[1:] or ["carry_over", "trees", "no_rule"]:
        globals()[part]()
