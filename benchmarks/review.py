"""Whether a review keeps its error rate on dependent rows, how it scales, and reviews to read."""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator

from _timing import census_by_race, peak_gigabytes, reference, report, seconds
from fair_odt_adapters import compare
from fair_odt_plugins import ErrorCosts, Parity
from segments import adult, typed

FOUR_FIFTHS = Parity("demographic_parity", ratio=0.8)


def confirms_a_false_option(seed, kind, rows=6000):
    """Ten challengers whose true positive rates differ by 0.151, against a bound of 0.15."""
    rng, group = np.random.default_rng(seed), np.arange(rows) % 2
    y = rng.random(rows) < 0.1
    chance = np.where(y, 0.7 + 0.151 * group, 0.02)
    X = pd.DataFrame({f"model {i}": 1.0 * (rng.random(rows) < chance) for i in range(11)})
    kept = np.arange(rows).repeat(np.where(y, 9, 1) if kind == "repeated people" else 1)
    options = {
        "class weights": {"sample_weight": np.where(y, 9, 1)},
        "survey weights": {"sample_weight": rng.lognormal(size=rows)},
        "repeated people": {"groups": kept},
        "five splits": {"n_splits": 5},
    }[kind]
    result = compare(
        "model 0",
        X.iloc[kept],
        y[kept],
        sensitive_features=group[kept],
        constraints=Parity("true_positive_rate_parity", 0.15),
        challengers={name: FrozenEstimator(Column(name)) for name in X.columns[1:]},
        methods=[],
        test_size=0.9,
        verbose=False,
        **options,
    )
    answer = result.conclusion
    return bool(answer.meeting or answer.useless)


class Column(ClassifierMixin, BaseEstimator):
    """A model whose decisions are a column of X."""

    classes_ = np.array([False, True])

    def __init__(self, name):
        self.name = name

    def fit(self, X, y):
        return self

    def predict(self, X):
        return X[self.name].to_numpy() == 1


def cost_is_covered(seed, rows=3000):
    """Ten challengers that are fair, and all three points less accurate than the present model."""
    rng, group = np.random.default_rng(seed), np.arange(rows) % 2
    y = rng.random(rows) < 0.5
    right = [0.83, *[0.8] * 10]
    X = pd.DataFrame({f"model {i}": y == (rng.random(rows) < p) for i, p in enumerate(right)}) * 1.0
    challengers = {name: FrozenEstimator(Column(name)) for name in X.columns[1:]}
    given = {"sensitive_features": group, "tol": 0.2, "test_size": 0.9, "verbose": False}
    result = compare("model 0", X, y, challengers=challengers, methods=[], **given)
    row = result.table.loc[result.conclusion.cheapest]
    return row["cost_low"] <= 0.03 <= row["cost_high"]


def dependent_rows():
    for kind in ("class weights", "survey weights", "repeated people", "five splits"):
        runs = Parallel(-1)(delayed(confirms_a_false_option)(seed, kind) for seed in range(200))
        report(f"A false option is confirmed, with {kind}", np.mean(runs), at_most=0.05)
    runs = Parallel(-1)(delayed(cost_is_covered)(seed) for seed in range(200))
    report("The cheapest one's cost interval misses", 1 - np.mean(runs), at_most=0.05)


def scale():
    data, times = adult("sex"), []
    model = FrozenEstimator(HistGradientBoostingClassifier(random_state=0).fit(*data[:2]))
    methods = ["reject_option", "randomized_thresholds", "segment_thresholds"]

    def review(X, y, sex):
        given = {"constraints": FOUR_FIFTHS, "methods": methods, "verbose": False}
        compare(model, X, y, sensitive_features=sex, **given).to_html()

    for rows in (100_000, 1_000_000):
        sample = (each.sample(rows, replace=True, random_state=0) for each in data)
        times.append(seconds(partial(review, *sample)))
    report(
        f"Ten times the rows, with the report ({times[1]:.0f} s)", times[1] / times[0], at_most=12
    )
    report("Peak GB, whole process", peak_gigabytes(), at_most=2)


def _frozen_review(X, y, groups, **options):
    """A model that is trained on three rows in ten, reviewed on the others."""
    seen = np.random.default_rng(0).random(len(y)) < 0.3
    model = HistGradientBoostingClassifier(random_state=0).fit(X[seen], y[seen])
    options = {k: v[~seen] if isinstance(v, pd.Series) else v for k, v in options.items()}
    given = {"sensitive_features": groups[~seen], "verbose": False}
    return partial(compare, FrozenEstimator(model), X[~seen], y[~seen], **given, **options)


def census():
    """A default review of six groups at one approval rate. Writes acs-income.html."""
    X, y, race = census_by_race(reference("raw/acs-income.csv.gz"))
    review = _frozen_review(X, y, race, pos_label=1, approval_rate=0.4)
    took = seconds(lambda: review().to_html("acs-income.html", decisions=("approved", "declined")))
    report("Seconds for 233,000 rows, with the page", took, at_most=20)


def reports():
    """Writes taiwan.html and hmda.html."""
    words = ("approved", "declined")
    cards = reference("raw/taiwan.csv.gz")
    ages = pd.cut(cards["AGE"], [0, 25, 50, 99], labels=["up to 25", "26 to 50", "over 50"])
    review = _frozen_review(
        typed(cards.drop(columns=["default", "AGE"])),
        cards["default"],
        ages.rename("age"),
        pos_label=0,
        constraints=Parity("demographic_parity", ratio=0.9),
        objective=ErrorCosts(false_positive=4, false_negative=1),
        weights=cards["LIMIT_BAL"],
        approval_rate=0.7,
    )()
    print(review)
    review.to_html("taiwan.html", decisions=words)

    loans = reference("raw/hmda.csv.gz")
    races = {"black": "Black", "asian": "Asian", "white": "white"}
    marks = loans[list(races)].rename(columns=races)
    race = marks.fillna(0).idxmax(axis=1).where(marks.sum(axis=1) == 1)
    sex = loans["female"].map({1: "women", 0: "men"})
    review = _frozen_review(
        loans.filter(regex="_std$|conforming|term_360|missing"),
        loans["high_priced"],
        pd.DataFrame({"race": race, "sex": sex}),
        pos_label=0,
        constraints=[
            Parity("demographic_parity", ratio=0.8, by="race", reference="white"),
            Parity("demographic_parity", ratio=0.8, by="sex", reference="men"),
        ],
        missing_groups="ignore",
        approval_rate=0.7,
    )()
    print(review)
    review.to_html("hmda.html", decisions=words)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[1:] or ["scale", "census", "dependent_rows", "reports"]:
        globals()[part]()
