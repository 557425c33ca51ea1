"""Whether bounds and intervals hold on new data: seeded simulations, and Adult."""

import sys
import warnings
from contextlib import suppress
from itertools import product

import numpy as np
import pandas as pd
from fairlearn.postprocessing import ThresholdOptimizer
from joblib import Parallel, delayed
from scipy.stats import norm
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from _timing import FirstColumn, report
from fair_odt_adapters.fairlearn import RandomizedThresholdClassifier, RejectOptionClassifier
from fair_odt_plugins import InfeasibleConstraintError, Parity
from fair_odt_plugins.datasets import load_adult, load_german_credit
from fair_odt_plugins.metrics import parity_gap
from fair_odt_plugins.problem import Blocks, Confusion

DP, EO = "demographic_parity", "equalized_odds"
TOL, RUNS, PEER_RUNS = 0.05, 1000, 50
TARGETS = {(DP, 2, 500): 0.71, (DP, 2, 2000): 0.755, (DP, 5, 2000): 0.75}
TARGETS |= {(EO, 2, 2000): 0.69, (EO, 5, 2000): 0.66}

# In group g, a score is normal with unit variance, about 0 for a negative and SEPARATION[g] for a
# positive. A rule's rates in the population are read off a fine grid of that distribution.
BASE_RATE, SEPARATION = np.array([0.25, 0.5, 0.35, 0.6, 0.4]), np.array([1, 2, 1.5, 1.2, 1.8])
QUANTILES = norm.ppf((np.arange(10_000) + 0.5) / 10_000)


def population(accept, n_groups, constraint):
    """The gap and the accuracy of a rule, given as a function of scores and groups."""
    groups = np.arange(n_groups).repeat(len(QUANTILES))
    fpr, tpr = (
        accept(np.tile(QUANTILES, n_groups) + label * SEPARATION[groups], groups)[:, 1]
        .reshape(n_groups, -1)
        .mean(axis=1)
        for label in (0, 1)
    )
    base = BASE_RATE[:n_groups]
    rates = [base * tpr + (1 - base) * fpr] if constraint == DP else [tpr, fpr]
    return np.ptp(rates, axis=1).max(), (base * tpr + (1 - base) * (1 - fpr)).mean()


def one_run(constraint, n_groups, rows, seed):
    warnings.simplefilter("ignore")
    rng = np.random.default_rng([seed, n_groups, rows])
    groups = np.arange(n_groups).repeat(rows)
    y = (rng.random(len(groups)) < BASE_RATE[groups]) * 1
    scores, results = rng.normal(y * SEPARATION[groups]), {}
    for name, confidence in (("confidence", 0.95), ("plain", None)):
        model = RandomizedThresholdClassifier(
            "precomputed", constraints=constraint, tol=TOL, confidence=confidence
        ).fit(scores, y, sensitive_features=groups)
        accept = lambda s, g, model=model: model.predict_proba(s, sensitive_features=g)  # noqa: E731
        results[name] = population(accept, n_groups, constraint)
    if seed < PEER_RUNS:
        peer = ThresholdOptimizer(
            estimator=FirstColumn(),
            prefit=True,
            constraints=constraint,
            tol=TOL if constraint == DP else None,
        ).fit(scores[:, None], y, sensitive_features=groups)
        accept = lambda s, g: peer._pmf_predict(s[:, None], sensitive_features=g)  # noqa: E731
        results["ThresholdOptimizer"] = population(accept, n_groups, constraint)
    return {(k, "breaks tol"): gap > TOL for k, (gap, _) in results.items()} | {
        (k, "accuracy"): accuracy for k, (_, accuracy) in results.items()
    }


def guarantee():
    table = {}
    for case in product((DP, EO), (2, 5), (200, 500, 2000, 20_000)):
        runs = Parallel(-1)(delayed(one_run)(*case, seed) for seed in range(RUNS))
        table[case] = pd.DataFrame(runs).astype(float).mean()
    table = pd.DataFrame(table).T
    print(table.round(3).to_string())
    for case, target in TARGETS.items():
        report(f"Accuracy for {case}", table["confidence", "accuracy"][case], at_least=target)


def coverage():
    rng, table = np.random.default_rng(0), {}
    sizes = {"2 × 50": [50] * 2, "2 × 5,000": [5000] * 2, "10 × 100": [100] * 10}
    sizes["Adult's races"] = [12_500, 1400, 460, 140, 120]
    odds = ["true_positive_rate", "false_positive_rate"]
    for (name, rows), rates, lead in product(sizes.items(), (["selection_rate"], odds), (0, 0.2)):
        tpr = 0.6 + lead * (np.arange(len(rows)) == 0)
        cells = np.column_stack([0 * tpr + 0.63, 0 * tpr + 0.07, 0.3 * (1 - tpr), 0.3 * tpr])
        truth, covered = lead * (1 if rates == odds else 0.3), 0
        for _ in range(2000):
            counts = rng.multinomial(rows, cells).reshape(-1, 2, 2).astype(float)
            low, high = Parity(EO if rates == odds else DP, 0).interval(
                Blocks.numbered(len(rows)), Confusion.of_counts(counts), 0.025
            )
            covered += low <= truth <= high
        table[name, EO if rates == odds else DP, "zero" if not lead else "not zero"] = (
            covered / 2000
        )
    print(pd.Series(table).unstack([1, 2]).round(3).to_string())
    report("Least coverage of the 95% interval for a gap", min(table.values()), at_least=0.94)


def adult():
    frame = load_adult()
    encoder = make_column_transformer(
        ("passthrough", make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(sparse_output=False),
    )
    X = encoder.fit_transform(frame.drop(columns=["income", "fnlwgt"]))
    return X, (frame["income"] == ">50K").to_numpy() * 1, frame["sex"].to_numpy()


def german():
    frame = load_german_credit()
    X = pd.get_dummies(frame.drop(columns="credit")).to_numpy(float)
    female = frame["personal_status"].str.startswith("female").to_numpy()
    return StandardScaler().fit_transform(X), (frame["credit"] == "good").to_numpy() * 1, female


BASES = {
    "tree, depth 3": DecisionTreeClassifier(max_depth=3, random_state=0),
    "tree, depth 4": DecisionTreeClassifier(max_depth=4, random_state=0),
    "forest": RandomForestClassifier(random_state=0, n_jobs=-1),
    "boosting": HistGradientBoostingClassifier(random_state=0),
    "logistic": LogisticRegression(max_iter=300),
}
CORRECTIONS = {
    ("thresholds", DP): (RandomizedThresholdClassifier, 0.012),
    ("thresholds", EO): (RandomizedThresholdClassifier, 0.025),
    ("reject option", DP): (RejectOptionClassifier, 0.035),
}


def held_out(data, base, splits):
    """Each correction's mean figures with default settings, where it is feasible."""
    found = {key: [] for key in CORRECTIONS}
    for seed in range(splits):
        X, X_new, y, y_new, sex, sex_new = train_test_split(*data, test_size=0.3, random_state=seed)
        for (name, constraint), (kind, _) in CORRECTIONS.items():
            with suppress(InfeasibleConstraintError):
                model = kind(base, constraints=constraint).fit(X, y, sensitive_features=sex)
                p = model.predict_proba(X_new, sensitive_features=sex_new)
                gap = parity_gap(y_new, p, sensitive_features=sex_new, constraint=constraint)
                found[name, constraint].append((p[np.arange(len(p)), y_new].mean(), gap))
    columns = ["accuracy", "gap"]
    means = {k: pd.DataFrame(v, columns=columns, dtype=float).mean() for k, v in found.items()}
    return pd.DataFrame(means).T.assign(feasible=list(map(len, found.values())))


def served():
    warnings.simplefilter("ignore")
    for data, splits, names in ((adult, 5, list(BASES)[:4]), (german, 20, list(BASES)[1:])):
        table = pd.concat({name: held_out(data(), BASES[name], splits) for name in names})
        print(f"{data.__name__}, {splits} splits\n{table.round(4).to_string()}")
        for key, (_, target) in CORRECTIONS.items() if data is adult else ():
            gaps = table["gap"].xs(key, level=[1, 2])
            report(f"  largest mean held-out gap, {', '.join(key)}", gaps.max(), at_most=target)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["guarantee", "coverage", "served"]:
        globals()[part]()
