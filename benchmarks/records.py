"""Missing outcomes, estimated groups, monitoring over two years, and the scale of an audit."""

import sys
import warnings
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.tree import DecisionTreeClassifier

from _timing import peak_gigabytes, reference, report, seconds
from fair_odt_adapters import compare
from fair_odt_adapters.fairlearn import (
    LeafRelabelClassifier,
    RandomizedThresholdClassifier,
    RejectOptionClassifier,
    ScoreAdjustmentClassifier,
    SegmentThresholdClassifier,
)
from fair_odt_plugins import (
    Capacity,
    ErrorCosts,
    GroupShares,
    InfeasibleConstraintError,
    OptimalTreeClassifier,
    Parity,
    monitor,
)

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


def several_groups(rows, n_groups, seed):
    """Decisions, probabilities and true groups. Only the groups of one town are ever confused.

    In one town the decisions follow the true group, and in the next its probability.
    """
    rng = np.random.default_rng(seed)
    names = np.array(list("abcdef"[:n_groups]))
    town_of_group = np.arange(n_groups) * (1 + n_groups // 4) // n_groups
    town = town_of_group[rng.integers(n_groups, size=rows)]
    sizes = np.where(np.diff(town_of_group, prepend=-1), 1.5, 0.4)
    chances = rng.gamma(sizes, size=(rows, n_groups)) * (town_of_group == town[:, None])
    chances /= chances.sum(axis=1, keepdims=True)
    group = (chances.cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1)
    rates = np.array([0.7, 0.45, 0.75, 0.35, 0.6, 0.5])[:n_groups]
    rate = np.where(town == 0, rates[group], chances @ rates)
    return rng.random(rows) < rate, GroupShares(chances, columns=names), names[group]


def covered_among(n_groups, rows, runs=200):
    """The worst coverage: of the widest gap, the lowest ratio, and each against a minority."""
    decisions, _, group = several_groups(3_000_000, n_groups, 10**6)
    rates = pd.Series(decisions).groupby(group).mean()
    last = rates.index[-1]
    others = rates.drop(last)
    truths = {
        Parity(DP, 0.1): np.ptp(rates),
        FOUR_FIFTHS: rates.min() / rates.max(),
        Parity(DP, 0.1, reference=last): (others - rates[last]).abs().max(),
        Parity(DP, ratio=0.8, reference=last): others.min() / rates[last],
    }
    hits = []
    for seed in range(runs):
        decisions, shares, _ = several_groups(rows, n_groups, seed)
        bounds = [
            monitor(decisions, sensitive_features=shares, constraints=c).bounds for c in truths
        ]
        found = pd.concat(bounds).assign(truth=list(truths.values()))
        hits.append(found["truth"].between(found["low"], found["high"]).to_numpy())
    return np.mean(hits, axis=0).min()


def coverage_of_several():
    settings = list(product(range(2, 7), [3000, 50_000]))
    shares = Parallel(-1)(delayed(covered_among)(*setting) for setting in settings)
    worst = settings[np.argmin(shares)]
    report(f"Coverage of two to six groups, at worst {worst}", min(shares), at_least=0.95)


def lenders():
    """X with a model's score, whether the outcome was good, and the groups."""
    taiwan = reference("raw/taiwan.csv.gz")
    hmda = reference("raw/hmda.csv.gz").query("black + white == 1").sample(60_000, random_state=0)
    adult = reference("raw/adult.csv.gz")
    words = adult.select_dtypes(exclude="number").columns
    people = adult.astype(dict.fromkeys(words, "category"))
    sets = {
        "Taiwan": (
            taiwan.drop(columns=["default", "AGE"]),
            1 - taiwan["default"],
            taiwan["AGE"] <= 25,
        ),
        "hmda": (
            hmda.loc[:, "term_360":"debt_to_income_ratio_std"],
            1 - hmda["high_priced"],
            hmda["black"],
        ),
        "Adult": (
            people.drop(columns=["income", "split", "fnlwgt", "sex", "relationship"]),
            adult["income"].str.contains(">") * 1,
            adult["sex"],
        ),
    }
    for name, (X, y, groups) in sets.items():
        X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
        is_old = np.random.default_rng(0).random(len(y)) < 0.3
        model = HistGradientBoostingClassifier(random_state=0).fit(X[is_old], y[is_old])
        scored = X[~is_old].assign(score=model.predict_proba(X[~is_old])[:, 1])
        yield name, scored, y[~is_old].to_numpy(), groups[~is_old].to_numpy()


def bad_rate(y, accepted):
    """A rule that accepts nobody has none."""
    return np.average(1 - y, weights=accepted) if accepted.any() else np.nan


def bad_rate_errors(X, y, groups, share_accepted, cost_ratio, approval_rate):
    """For each method, how far its real bad rate is from that of its rule on all the outcomes, and
    how far the bad rate that a review prints is from the real one. Both are in points.
    """
    warnings.simplefilter("ignore")
    threshold = X["score"].quantile(1 - share_accepted)
    recorded = np.where(X["score"] >= threshold, y, np.nan)
    capacity = Capacity(share_accepted + 0.01, share_accepted - 0.01)
    terms = {
        "constraints": [Parity(DP, ratio=0.9), *([] if approval_rate == "free" else [capacity])],
        "objective": ErrorCosts(false_positive=cost_ratio),
        "missing_labels": "ignore",
    }
    columns = X.drop(columns="score")
    numbers = columns.select_dtypes("number")
    # The tree to relabel is as old as the score, and was trained on everybody's outcomes.
    tree = DecisionTreeClassifier(max_leaf_nodes=32, min_samples_leaf=100, random_state=0)
    on_both = {"estimator": "precomputed", "score_column": "score", **terms}
    methods = {
        "reject option": (
            RejectOptionClassifier("precomputed", threshold="auto", **terms),
            X["score"],
        ),
        "randomized thresholds": (
            RandomizedThresholdClassifier("precomputed", **terms),
            X["score"],
        ),
        "score adjustment": (ScoreAdjustmentClassifier(**on_both), X),
        "segment thresholds": (SegmentThresholdClassifier(**on_both), X),
        "leaf relabelling": (
            LeafRelabelClassifier(tree.fit(numbers, y), prefit=True, **terms),
            numbers,
        ),
        "optimal tree": (OptimalTreeClassifier(depth=3, time_limit=10, **terms), columns),
    }
    by_group = {"sensitive_features": groups}
    errors = {}
    for name, (model, data) in methods.items():
        try:
            bad_rates = []
            for outcomes in (y, recorded):
                model.fit(data, outcomes, **by_group)
                accepted = model.predict_proba(data, **by_group)[:, 1]
                bad_rates.append(bad_rate(y, accepted))
        except InfeasibleConstraintError:
            continue
        errors[name, "rule"] = 100 * (bad_rates[1] - bad_rates[0])

    terms |= {"constraints": Parity(DP, ratio=0.9), "threshold": threshold, "verbose": False}
    terms["approval_rate"] = "free" if approval_rate == "free" else None
    names = [name.replace(" ", "_") for name in methods if name != "leaf relabelling"]
    review = compare("score", X, recorded, methods=names, **terms, **by_group)
    rows = review.test_rows
    for name in review.models.keys() & names:
        accepted = review.models[name].predict_proba(X.iloc[rows], sensitive_features=groups[rows])
        real = bad_rate(y[rows], accepted[:, 1])
        errors[name.replace("_", " "), "printed"] = 100 * (
            review.table.loc[name, "bad_rate"] - real
        )
    return pd.Series(errors)


def outcomes():
    """The outcomes of those below a cut-off are hidden."""
    settings = [(0.4, 20, "held"), (0.6, 6, "held"), (0.8, 1, "held")]
    settings += [(0.6, 20, "free"), (0.6, 6, "free"), (0.8, 3, "free")]
    jobs = {
        (name, *setting): delayed(bad_rate_errors)(X, y, groups, *setting)
        for name, X, y, groups in lenders()
        for setting in settings
    }
    errors = pd.DataFrame(Parallel(-1)(jobs.values()), pd.MultiIndex.from_tuples(jobs))
    print(errors.T.round(2).to_string())
    for (method, kind), points in errors.items():
        report(f"Worst error of the {kind} bad rate, {method}", points.abs().max(), at_most=1)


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
    for part in sys.argv[1:] or [
        "scale",
        "coverage",
        "coverage_of_several",
        "alarms",
        "rules",
        "outcomes",
    ]:
        globals()[part]()
