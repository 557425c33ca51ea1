"""Segment thresholds beside ExponentiatedGradient, on one boosted model that lacks the group."""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from fairlearn import reductions
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split

from _timing import reference, report, seconds
from fair_odt_adapters.fairlearn import SegmentThresholdClassifier
from fair_odt_plugins.datasets import load_adult
from fair_odt_plugins.metrics import parity_gap

DP, EO = "demographic_parity", "equalized_odds"
BOOSTING = HistGradientBoostingClassifier(random_state=0)


def typed(X):
    return X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))


def adult(group):
    frame = load_adult()
    X = typed(frame.drop(columns=["income", "fnlwgt", group]))
    return X, (frame["income"] == ">50K") * 1, frame[group]


def compas():
    frame = reference("raw/compas.csv.gz").query("race in ['African-American', 'Caucasian']")
    counts = ["priors_count", "juv_fel_count", "juv_misd_count", "juv_other_count"]
    X = typed(frame[["sex", "age", "c_charge_degree", *counts]])
    return X, 1 - frame["two_year_recid"], frame["race"]


def splits(data, count=5):
    return [train_test_split(*data, test_size=0.3, random_state=seed) for seed in range(count)]


def ours(X, y, groups, constraint, tol):
    """The peer uses close proxies, so they are allowed here too."""
    model = SegmentThresholdClassifier(
        BOOSTING, constraints=constraint, tol=tol, max_proxy_strength=None
    )
    model.fit(X, y, sensitive_features=groups)
    return lambda new: model.predict_proba(new)[:, 1]


def peer(X, y, groups, constraint, tol):
    """It bounds each group's distance from the overall rate, so it gets one that implies tol."""
    share = groups.value_counts(normalize=True).max() if groups.nunique() == 2 else 0.5
    moment = reductions.DemographicParity if constraint == DP else reductions.EqualizedOdds
    model = reductions.ExponentiatedGradient(BOOSTING, moment(difference_bound=tol * share))
    model.fit(X, y, sensitive_features=groups)
    used = [(model.predictors_[i], weight) for i, weight in model.weights_.items() if weight]
    return lambda new: np.clip(sum(weight * each.predict(new) for each, weight in used), 0, 1)


def held_out(method, data, constraint, tol=0.02):
    found = []
    for X, X_new, y, y_new, groups, new in splits(data):
        p = method(X, y, groups, constraint, tol)(X_new)
        gap = parity_gap(y_new, np.c_[1 - p, p], sensitive_features=new, constraint=constraint)
        found.append((np.where(y_new, p, 1 - p).mean(), gap))
    return pd.DataFrame(found, columns=["accuracy", "gap"]).mean()


def accuracy():
    for group, constraint, points in (("sex", DP, 0.2), ("sex", EO, 0.2), ("race", DP, 0.5)):
        mine, theirs = (held_out(method, adult(group), constraint) for method in (ours, peer))
        print(
            f"Adult by {group}, {constraint}: {mine.round(4).tolist()}, peer "
            f"{theirs.round(4).tolist()}"
        )
        report("  points behind", 100 * (theirs - mine)["accuracy"], at_most=points)
        if group == "sex":
            report("  gap wider by", (mine - theirs)["gap"], at_most=0.005)


def curves():
    table = pd.DataFrame(
        {
            (tol, method.__name__): held_out(method, compas(), DP, tol)
            for tol in (0.02, 0.05, 0.1, 0.15)
            for method in (ours, peer)
        }
    )
    print(f"COMPAS\n{table.T.unstack().round(3)}")
    gaps = table.loc["gap", 0.02]
    report("  our gap over the peer's", gaps["ours"] / gaps["peer"], at_most=0.667)


def speed():
    for group, target in (("sex", 30), ("race", 10)):
        X, _, y, _, groups, _ = splits(adult(group), 1)[0]
        model = SegmentThresholdClassifier(BOOSTING.fit(X, y), prefit=True)
        mine = seconds(partial(model.fit, X, y, sensitive_features=groups), 3)
        theirs = seconds(partial(peer, X, y, groups, DP, 0.02))
        report(f"By {group}, {mine:.2f} s against {theirs:.1f} s", theirs / mine, at_least=target)
    data, times = adult("sex"), []
    model = SegmentThresholdClassifier(BOOSTING.fit(*data[:2]), prefit=True)
    for rows in (100_000, 1_000_000):
        X, y, groups = (each.sample(rows, replace=True, random_state=0) for each in data)
        times.append(seconds(partial(model.fit, X, y, sensitive_features=groups), 2))
    report(f"Ten times the rows ({times[1]:.1f} s)", times[1] / times[0], at_most=12)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[1:] or ["accuracy", "curves", "speed"]:
        globals()[part]()
