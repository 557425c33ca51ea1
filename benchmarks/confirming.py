"""How often a review confirms a rule, how often a claim is false, and how much `fairest` finds.

A data set stands for the population. Each run reviews a resample of its size, and the rules are
then judged on all of it.
"""

import sys
import warnings
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_predict

from _timing import reference, report
from fair_odt_adapters import compare
from fair_odt_plugins import ErrorCosts
from fair_odt_plugins.inputs import BinaryLabels, acceptance_of
from segments import adult, typed

RUNS = 60
BOOLEAN = BinaryLabels((False, True), 1)


def scored(X, y, groups):
    """With each row's score from a model that has not seen it."""
    model = HistGradientBoostingClassifier(max_depth=4, random_state=0)
    score = cross_val_predict(model, X, y, cv=3, method="predict_proba")[:, 1]
    return X.assign(score=score), np.asarray(y, dtype=bool), pd.Series(np.asarray(groups))


def populations():
    X, y, sex = adult("sex")
    yield "Adult", scored(X, y, sex), 0.02, 0.8
    cards = reference("raw/taiwan.csv.gz")
    X = typed(cards.drop(columns=["default", "SEX"]))
    yield "Taiwan", scored(X, cards["default"] == 0, cards["SEX"]), 0.02, 0.75
    people = reference("raw/compas.csv.gz").query("race in ['African-American', 'Caucasian']")
    X = typed(people[["sex", "age", "priors_count", "juv_fel_count", "c_charge_degree"]])
    yield "COMPAS", scored(X, people["two_year_recid"] == 0, people["race"]), 0.05, 0.55


def truth(model, X, y, groups):
    """The gap and the accuracy in the population."""
    chance = acceptance_of(model, X, BOOLEAN, {"sensitive_features": groups})
    gap = np.ptp(pd.Series(chance).groupby(groups.to_numpy()).mean())
    return gap, np.where(y, chance, 1 - chance).mean()


def one_run(population, tol, trains, methods, seed):
    warnings.simplefilter("ignore")
    X, y, groups = population
    model = "score"
    if trains:
        model = HistGradientBoostingClassifier(max_depth=4, max_iter=50)
        X = X.drop(columns="score")
    rows = np.random.default_rng(seed).integers(len(y), size=len(y))
    given = {"sensitive_features": groups.to_numpy()[rows], "tol": tol, "methods": methods}
    review = compare(model, X.iloc[rows], y[rows], pos_label=True, verbose=False, **given)
    answer = review.conclusion
    true = {name: truth(fitted, X, y, groups) for name, fitted in review.models.items()}
    gap, accuracy = true["unmitigated"]
    fairest = filter(None, [answer.fairest, answer.fairest_blind])
    return {
        "confirmed": bool(answer.meeting),
        "blind confirmed": answer.cheapest_blind is not None,
        "false meeting": any(true[name][0] > tol for name in answer.meeting),
        "fairest named": answer.fairest is not None,
        "false fairest": any(true[n][0] >= gap or true[n][1] < accuracy - 0.01 for n in fairest),
    }


def _power(runs, trains, methods):
    for name, population, tol, target in populations():
        jobs = (delayed(one_run)(population, tol, trains, methods, seed) for seed in range(runs))
        shares = pd.DataFrame(Parallel(-1)(jobs)).mean()
        print(f"{name}, {runs} runs: {shares.round(3).to_dict()}")
        report(f"{name}: a rule is confirmed", shares["confirmed"], at_least=target)
        report(f"{name}: one that fails is named", shares["false meeting"], at_most=0.05)
        report(f"{name}: a false fairest is named", shares["false fairest"], at_most=0.05)


def power(runs=RUNS):
    """With default settings, on the present model's scores."""
    _power(runs, False, None)


def power_with_training(runs=RUNS):
    """The same with a model that must be trained, and this project's post-processors."""
    methods = ["reject_option", "randomized_thresholds", "score_adjustment"]
    _power(runs, True, methods)


def just_over_the_line(seed, kind, rows=8000):
    """Whether a claim is made of ten challengers, with independent luck, of which it is false."""
    rng = np.random.default_rng(seed)
    group = np.arange(rows) % 2
    y = rng.random(rows) < 0.5

    def decisions(gap, accuracy):
        chance = np.where(y, accuracy, 1 - accuracy) + gap * (group - 0.5)
        return 1.0 * (rng.random(rows) < chance)

    # Today's gap is 0.2, and today's accuracy 0.8.
    gap, accuracy = {"requirement": (0.101, 0.8), "loss": (0, 0.7899), "gain": (0.2, 0.85)}[kind]
    X = pd.DataFrame({f"model {i}": decisions(gap, accuracy) for i in range(10)})
    challengers = {name: name for name in X}
    X["today"] = decisions(0.2, 0.8)
    given = {"sensitive_features": group, "tol": 0.1, "methods": [], "verbose": False}
    answer = compare("today", X, y, challengers=challengers, **given).conclusion
    return bool(answer.meeting if kind == "requirement" else answer.fairest)


def false_claims(runs=400):
    for kind in ("requirement", "loss", "gain"):
        named = Parallel(-1)(delayed(just_over_the_line)(seed, kind) for seed in range(runs))
        report(
            f"A challenger is named that just misses on its {kind}", np.mean(named), at_most=0.05
        )


def rare_and_costly(seed, skew, rows=2000):
    """Whether a challenger is the fairest that just loses too much, by defaults at 20 to 1."""
    rng = np.random.default_rng(seed)
    group = rng.integers(2, size=rows)
    place = rng.random(rows)
    is_moved = (group == 0) & (place > 0.5) & (place < 0.6)
    defaults = rng.random(rows) < np.where(is_moved, 0.0577, 0.018)
    X = pd.DataFrame({"today": place < 0.5 + 0.3 * group})
    X["other"] = X["today"] | is_moved
    review = compare(
        "today",
        X * 1.0,
        defaults,
        sensitive_features=group,
        sample_weight=rng.lognormal(0, skew, rows),
        pos_label=False,
        objective=ErrorCosts(false_positive=20),
        challengers={"other": "other"},
        methods=[],
        verbose=False,
    )
    return review.conclusion.fairest is not None


def false_fairest(runs=400):
    for rows, skew in product((2000, 20_000), (0, 1.5)):
        named = Parallel(-1)(delayed(rare_and_costly)(seed, skew, rows) for seed in range(runs))
        report(f"{rows} rows, weights of skew {skew}: named", np.mean(named), at_most=0.05)


def leaning_on_a_proxy(rows, seed):
    """The outcome follows merit alone. The score also follows the district."""
    rng = np.random.default_rng(seed)
    group = pd.Series(rng.integers(2, size=rows))
    X = pd.DataFrame({"merit": rng.normal(0.2 * group), "noise": rng.normal(size=rows)})
    X["district"] = rng.normal(1.5 * group)
    X["score"] = special.expit(2 * X["merit"] + 0.7 * (X["district"] - 0.75))
    return X, (rng.random(rows) < special.expit(2 * X["merit"])).to_numpy(), group


def recovered(seed):
    X, y, group = leaning_on_a_proxy(20_000, seed)
    review = compare("score", X, y, sensitive_features=group, blind_only=True, verbose=False)
    population = leaning_on_a_proxy(200_000, 1000)
    before, after = (
        truth(review.models[name], *population)[0]
        for name in ("unmitigated", review.conclusion.fairest or "unmitigated")
    )
    # Dropping the district gains more accuracy than parity costs, so all of the gap can go.
    return review.drivers.index[0] == "district", 1 - after / before


def useless_proxy(runs=20):
    first, gain = np.transpose(Parallel(-1)(delayed(recovered)(seed) for seed in range(runs)))
    report("The proxy is the first driver", first.mean(), at_least=1)
    report(f"Share of the gain recovered (least {gain.min():.2f})", gain.mean(), at_least=0.9)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = ["power", "power_with_training", "false_claims", "false_fairest", "useless_proxy"]
    for part in sys.argv[1:] or parts:
        globals()[part]()
