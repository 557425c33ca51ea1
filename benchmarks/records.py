"""Estimated groups, monitoring over two years, and the scale of an audit, on known populations."""

import sys
import warnings
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special

from _timing import peak_gigabytes, report, seconds
from fair_odt_adapters.fairlearn import ScoreAdjustmentClassifier, SegmentThresholdClassifier
from fair_odt_plugins import GroupShares, OptimalTreeClassifier, Parity, monitor

DP = "demographic_parity"
FOUR_FIFTHS = Parity(DP, ratio=0.8)

# The probabilities are Beta(a, 2a), and explain 1 / (1 + 3a) of the variance of the group.
STRENGTHS = {"weak": 3.0, "medium": 0.6, "strong": 0.1}
# How much the score leans on a column that follows the true group, and on one that follows its
# probability. A rule is offered both columns either way.
FOLLOWS = {"the group": (1.0, 0.0), "the probabilities": (0.0, 0.6), "both": (0.7, 0.3)}


def population(rows, strength, follows, seed):
    """X with a score, the outcomes, the probabilities and the true groups."""
    rng = np.random.default_rng(seed)
    chance = rng.beta(STRENGTHS[strength], 2 * STRENGTHS[strength], rows)
    group = rng.random(rows) < chance
    by_group, by_chance = FOLLOWS[follows]
    X = pd.DataFrame({"merit": rng.normal(size=rows)})
    X["wealth"] = rng.normal(-1.5 * group)
    X["district"] = rng.normal((1 / 3 - chance) * np.sqrt(4.5 + 13.5 * STRENGTHS[strength]))
    leaning = by_group * X["wealth"] + by_chance * X["district"]
    X["score"] = special.expit(1.5 * X["merit"] + leaning + 0.5)
    y = rng.random(rows) < X["score"]
    return X, y.to_numpy(), GroupShares({"a": 1 - chance, "b": chance}), group


def true_rates(decisions, group):
    return pd.Series(np.asarray(decisions)).groupby(group).mean().to_numpy()


def covered(strength, follows, rows, runs=200):
    X, _, _, group = population(2_000_000, strength, follows, 10**6)
    rates = true_rates(X["score"] > 0.5, group)
    truths = np.array([np.ptp(rates), rates.min() / rates.max()])
    hits = []
    for seed in range(runs):
        X, _, shares, _ = population(rows, strength, follows, seed)
        found = monitor(X["score"] > 0.5, sensitive_features=shares, constraints=[DP, FOUR_FIFTHS])
        hits.append((found.bounds["low"] <= truths) & (truths <= found.bounds["high"]))
    return np.mean(hits, axis=0).min()


def coverage():
    settings = list(product(STRENGTHS, FOLLOWS, [2000, 50_000]))
    shares = Parallel(-1)(delayed(covered)(*setting) for setting in settings)
    worst = settings[np.argmin(shares)]
    report(f"Coverage, at worst {worst}, mean {np.mean(shares):.3f}", min(shares), at_least=0.95)


def true_ratio(model, strength, follows, seed):
    warnings.simplefilter("ignore")
    X, y, shares, _ = population(30_000, strength, follows, seed)
    later, _, _, group = population(300_000, strength, follows, 10**6)
    rates = true_rates(model.fit(X, y, sensitive_features=shares).predict(later), group)
    return rates.min() / rates.max()


def rules(runs=10):
    on_scores = {"estimator": "precomputed", "score_column": "score", "constraints": FOUR_FIFTHS}
    models = {
        "score adjustment": ScoreAdjustmentClassifier(**on_scores),
        "segment thresholds": SegmentThresholdClassifier(**on_scores),
        "optimal tree": OptimalTreeClassifier(depth=2, constraints=FOUR_FIFTHS),
    }
    for (name, model), strength, follows in product(models.items(), STRENGTHS, FOLLOWS):
        jobs = (delayed(true_ratio)(model, strength, follows, seed) for seed in range(runs))
        ratios = np.array(Parallel(-1)(jobs))
        what = f"True ratio of {name}, {strength} probabilities, following {follows}"
        report(what, ratios.mean(), at_least=round(0.8 - ratios.std(ddof=1), 3))


def is_broken(gaps, seed, rows=2000):
    rng = np.random.default_rng(seed)
    month = np.arange(len(gaps)).repeat(rows)
    group = rng.integers(2, size=len(month))
    decisions = rng.random(len(month)) < 0.5 - np.array(gaps)[month] * group
    found = monitor(decisions, sensitive_features=group, periods=month, constraints=DP, tol=0.05)
    return found.status == "broken"


def alarms(runs=1000):
    def share(gaps):
        return np.mean(Parallel(-1)(delayed(is_broken)(gaps, seed) for seed in range(runs)))

    report("False alarms in 24 months at the bound", share([0.05] * 24), at_most=0.05)
    report("A gap of 0.07 is caught", share([0.07] * 24), at_least=0.8)
    for before in (0, 0.05):
        caught = share([before] * 17 + [0.11] * 6)
        report(f"A gap of 0.11 after 17 months of {before} is caught in six", caught, at_least=0.9)


def audit(rows):
    rng = np.random.default_rng(0)
    races = np.array(["White", "Black", "Asian", "Hispanic", "Other", "Not Available"], object)
    sexes = np.array(["f", "m", None], object)
    groups = pd.DataFrame({"race": races[rng.integers(6, size=rows, dtype=np.int8)]})
    groups["sex"] = sexes[rng.integers(3, size=rows, dtype=np.int8)]
    hired = rng.integers(2, size=rows, dtype=np.int8)
    given = {"sensitive_features": groups, "missing_groups": "ignore", "min_share": 0.02}
    return seconds(lambda: str(monitor(hired, **given)), repeats=3)


def scale():
    small, large = audit(10**6), audit(10**7)
    report(f"Ten million rows ({large:.2f} s) against one million", large / small, at_most=12)
    report("Peak gigabytes, with the data", peak_gigabytes(), at_most=2)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["scale", "coverage", "alarms", "rules"]:
        globals()[part]()
