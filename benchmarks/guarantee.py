"""How often confidence=0.95 breaks its bound, on exactly known populations, and its cost."""

import sys
import warnings
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import binomtest, norm
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.tree import DecisionTreeClassifier

from _timing import FirstColumn, report, seconds
from evidence import adult
from fair_odt_adapters.fairlearn import (
    LeafRelabelClassifier,
    RandomizedThresholdClassifier,
    RejectOptionClassifier,
    ScoreAdjustmentClassifier,
    SegmentThresholdClassifier,
)
from fair_odt_plugins import Binarizer, FlowOCT, InfeasibleConstraintError, OptimalTreeClassifier

DP, EO = "demographic_parity", "equalized_odds"

# Each has its groups' sizes, a shift of the odds, the number of distinct scores, and the bound.
SETTINGS = {
    "plain": ([4000, 4000], 0, 400, 0.1),
    "tied scores": ([4000, 4000], 0, 6, 0.1),
    "rates near 0": ([4000, 4000], -3.5, 400, 0.03),
    "rates near 1": ([4000, 4000], 3.5, 400, 0.03),
    "50 beside 50,000": ([50, 50_000], 0, 400, 0.3),
    "ten groups": ([1000] * 10, 0, 400, 0.2),
}
SCORED = {"estimator": FirstColumn(), "prefit": True}
METHODS = {
    "thresholds": (RandomizedThresholdClassifier(**SCORED), DP, 1000),
    "thresholds, odds": (RandomizedThresholdClassifier(**SCORED), EO, 1000),
    "reject option": (RejectOptionClassifier(**SCORED, threshold="auto"), DP, 100),
    "leaf relabelling": (LeafRelabelClassifier(DecisionTreeClassifier(max_depth=3)), DP, 100),
    "score adjustment": (ScoreAdjustmentClassifier(**SCORED, adjust_columns=1), DP, 100),
    "segments": (SegmentThresholdClassifier(**SCORED, segment_columns=1), DP, 100),
    "optimal tree": (OptimalTreeClassifier(num_threads=1), DP, 100),
}


def population(n_groups, shift, levels):
    """Every kind of person: X is a score and a column that goes with the group."""
    kinds = product(range(n_groups), norm.ppf((np.arange(levels) + 0.5) / levels), (0, 1), (0, 1))
    group, merit, town, y = np.array(list(kinds)).T
    score = 1 / (1 + np.exp(-1.5 * merit - 1.6 * (town - 0.5) - shift))
    in_town = 0.15 + 0.7 * group / (n_groups - 1)
    share = np.where(y, score, 1 - score) * np.where(town, in_town, 1 - in_town) / levels
    return np.c_[score, town], y.astype(int), group.astype(int), share


def breaks(method, setting, seed):
    warnings.simplefilter("ignore")
    (model, constraint, _), (sizes, shift, levels, tol) = METHODS[method], SETTINGS[setting]
    X, y, group, share = population(len(sizes), shift, levels)
    rng = np.random.default_rng(seed)
    rows = np.concatenate(
        [rng.choice(len(y), n, p=share * (group == g)) for g, n in enumerate(sizes)]
    )
    model = clone(model).set_params(constraints=constraint, tol=tol, confidence=0.95)
    try:
        model.fit(X[rows], y[rows], sensitive_features=group[rows])
    except (InfeasibleConstraintError, ValueError):
        return False, False
    p = model.predict_proba(X, sensitive_features=group)[:, 1]
    cells = [share] if constraint == DP else [share * y, share * (1 - y)]
    return max(np.ptp(np.bincount(group, p * w) / np.bincount(group, w)) for w in cells) > tol, True


def validity():
    table, least = {}, 1
    for method, setting in product(METHODS, SETTINGS):
        runs = METHODS[method][2]
        found = Parallel(-1)(delayed(breaks)(method, setting, seed) for seed in range(runs))
        broken, fitted = np.sum(found, axis=0).tolist()
        table[method, setting] = f"{broken / runs:.1%} ({fitted / runs:.0%})"
        least = min(least, binomtest(broken, runs, 0.05, "greater").pvalue)
        print(method, setting, table[method, setting], sep=", ", flush=True)
    print(f"Broken (and certified)\n{pd.Series(table).unstack().to_string()}")
    report(
        "Least p-value for over 5%, times the number of settings", least * len(table), at_least=0.05
    )


def cost():
    """Post-processors get a fitted model and 15,000 rows; trees get its training rows as well."""
    warnings.simplefilter("ignore")
    (X, y, sex), found = adult(), {}
    X = X[:, np.abs([np.corrcoef(column, sex == "Male")[0, 1] for column in X.T]) < 0.99]
    cart = DecisionTreeClassifier(max_leaf_nodes=40, random_state=0)
    for seed in range(5):
        train, own, test = np.split(
            np.random.default_rng(seed).permutation(len(y)), [18_842, 33_842]
        )
        base = {"estimator": HistGradientBoostingClassifier(random_state=0).fit(X[train], y[train])}
        best = np.argsort(-cart.fit(X[train], y[train]).feature_importances_)[:5]
        bits, both = Binarizer(n_bins=3).fit_transform(X[:, best])[:, ::2], np.r_[train, own]
        for model, data, rows in (
            (RandomizedThresholdClassifier(**base, prefit=True), X, own),
            (RejectOptionClassifier(**base, prefit=True), X, own),
            (ScoreAdjustmentClassifier(**base, prefit=True), X, own),
            (SegmentThresholdClassifier(**base, prefit=True), X, own),
            (LeafRelabelClassifier(cart, prefit=True), X, own),
            (OptimalTreeClassifier(depth=3, constraints=DP), X, both),
            (FlowOCT(constraints=DP, solver="highs"), bits, both),
        ):
            figures = []
            for confidence in (None, 0.95):
                model.set_params(tol=0.05, confidence=confidence)
                time = seconds(
                    partial(model.fit, data[rows], y[rows], sensitive_features=sex[rows])
                )
                p = model.predict_proba(data[test], sensitive_features=sex[test])
                figures.append((p[np.arange(len(p)), y[test]].mean(), time))
            found.setdefault(type(model).__name__, []).append(figures)
    for name, figures in found.items():
        plain, sure = np.mean(figures, axis=0)
        report(f"{name}, points lost from {plain[0]:.4f}", 100 * (plain[0] - sure[0]), at_most=1)
        report(f"  time over the plain fit's {plain[1]:.2f} s", sure[1] / plain[1], at_most=10)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["validity", "cost"]:
        globals()[part]()
