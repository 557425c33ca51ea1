"""Score adjustment beside OxonFair and ExponentiatedGradient, on one boosted model.

pip install oxonfair
python benchmarks/score_adjustment.py [accuracy] [ratio_for_a_point] [speed] [scale]
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from fairlearn import reductions
from lightgbm import LGBMClassifier
from scipy.special import expit
from sklearn.base import clone
from sklearn.model_selection import train_test_split

from _timing import peak_gigabytes, reference, report, seconds
from fair_odt_adapters.fairlearn import ScoreAdjustmentClassifier
from fair_odt_plugins import Capacity, Parity
from fair_odt_plugins.datasets import load_adult

BOOSTING = LGBMClassifier(n_estimators=60, verbose=-1, n_jobs=1, random_state=0)
TOL = 0.02
N_SPLITS = 5
ACS_ROWS = 100_000


def typed(X):
    return X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))


def adult():
    frame = load_adult()
    X = typed(frame.drop(columns=["income", "fnlwgt", "sex", "relationship"]))
    return X, (frame["income"] == ">50K") * 1, (frame["sex"] == "Male") * 1


def taiwan():
    frame = reference("raw/taiwan.csv.gz")
    X = typed(frame.drop(columns=["default", "AGE"]))
    return X, 1 - frame["default"], (frame["AGE"] > 25) * 1


def compas():
    frame = reference("raw/compas.csv.gz").query("race in ['African-American', 'Caucasian']")
    counts = ["priors_count", "juv_fel_count", "juv_misd_count", "juv_other_count"]
    X = typed(frame[["sex", "age", "c_charge_degree", *counts]])
    return X, 1 - frame["two_year_recid"], (frame["race"] == "Caucasian") * 1


def acs(group, favoured, other, n_rows=ACS_ROWS):
    frame = reference("raw/acs-income.csv.gz").query(f"{group} in [{favoured}, {other}]")
    frame = frame.sample(n_rows or len(frame), random_state=0)
    codes = dict.fromkeys(["RELP", "COW", "MAR", "OCCP", "POBP", "RAC1P"], "category")
    X = frame.astype(codes).drop(columns=["PINCP", group])
    return X, frame["PINCP"], (frame[group] == favoured) * 1


DATA = {
    "Adult by sex": adult,
    "Taiwan by age": taiwan,
    "COMPAS by race": compas,
    "acs-income by sex": partial(acs, "SEX", 1, 2),
    "acs-income by race": partial(acs, "RAC1P", 0, 1),  # White and Black.
}


def split(name, seed):
    """The rows to fit on and the test rows, each as X, y and the groups."""
    parts = train_test_split(*DATA[name](), test_size=0.3, random_state=seed)
    return parts[::2], parts[1::2]


def thirds(X, y, groups):
    """The positions of the rows that train a post-processor's model, and of those for its rule."""
    return train_test_split(
        np.arange(len(y)), test_size=1 / 3, stratify=2 * groups + y, random_state=0
    )


def figures(acceptance, y, groups):
    """The accuracy, and by how much the favoured group is accepted more often."""
    gap = acceptance[groups == 1].mean() - acceptance[groups == 0].mean()
    return np.where(y, acceptance, 1 - acceptance).mean(), gap


def exponentiated_gradient(X, y, groups, X_new):
    """It bounds each group's distance from the overall rate, so it gets one that implies TOL."""
    share = groups.value_counts(normalize=True).max()
    moment = reductions.DemographicParity(difference_bound=TOL * share)
    model = reductions.ExponentiatedGradient(BOOSTING, moment).fit(X, y, sensitive_features=groups)
    return sum(weight * model.predictors_[i].predict(X_new) for i, weight in model.weights_.items())


def oxonfair_hybrid(X, y, groups, X_new):
    """With the same model as ours, and a second one that infers the group."""
    from oxonfair import DataDict, FairPredictor, group_metrics

    train, rule = thirds(X, y, groups)
    model = clone(BOOSTING).fit(X.iloc[train], y.iloc[train])
    inferred = clone(BOOSTING).fit(X.iloc[train], groups.iloc[train])
    data = DataDict(y.iloc[rule].to_numpy(), X.iloc[rule], groups.iloc[rule].to_numpy())
    fair = FairPredictor(model, data, inferred_groups=inferred, use_fast="hybrid")
    fair.fit(group_metrics.accuracy, group_metrics.demographic_parity, TOL)
    return np.asarray(fair.predict({"data": X_new}))


PEERS = {"ExponentiatedGradient": exponentiated_gradient, "OxonFair": oxonfair_hybrid}


def peer_figures(peer, name, seed):
    fitting, (X_new, y_new, new_groups) = split(name, seed)
    return figures(PEERS[peer](*fitting, X_new), y_new.to_numpy(), new_groups.to_numpy())


def curve(name, seed, tols, **parameters):
    """Our held-out accuracy and gap at each bound."""
    (X, y, groups), (X_new, y_new, new_groups) = split(name, seed)
    model = ScoreAdjustmentClassifier(BOOSTING, **parameters)
    prepared = model.prepare(X, y, sensitive_features=groups)
    found = []
    for tol in tols:
        decisions = model.set_params(tol=tol).fit_prepared(prepared).predict(X_new)
        found.append(figures(decisions, y_new.to_numpy(), new_groups.to_numpy()))
    return found


def accuracy():
    """Our lead at the peer's mean held-out gap, read off our mean curve.

    The peers use close proxies, so the target is judged with those allowed.
    """
    leads = {}
    for name in DATA:
        theirs = {
            peer: np.mean([peer_figures(peer, name, seed) for seed in range(N_SPLITS)], axis=0)
            for peer in PEERS
        }
        tols = (0.005, 0.02, 0.05) if "COMPAS" not in name else (0.005, 0.02, 0.05, 0.1, 0.14)
        for setting, strength in (("every test", None), ("default", 0.95)):
            curves = [curve(name, s, tols, max_proxy_strength=strength) for s in range(N_SPLITS)]
            accuracies, gaps = np.mean(curves, axis=0).T
            if gaps[0] > 0:
                # Below our tightest rule there is only the constant one.
                base_rate = DATA[name]()[1].mean()
                accuracies = np.append(max(base_rate, 1 - base_rate), accuracies)
                gaps = np.append(0, gaps)
            for peer, (their_accuracy, gap) in theirs.items():
                assert gaps[0] <= gap <= gaps[-1], (name, peer, gap, gaps)
                ours = np.interp(gap, gaps, accuracies)
                print(f"{name}, {setting}: {ours:.4f}, {peer} {their_accuracy:.4f}, gap {gap:.3f}")
                leads[setting, peer, name] = 100 * (ours - their_accuracy)
    for peer in PEERS:
        lead = pd.Series(leads)["every test", peer]
        report(f"Mean lead over {peer}, in points", lead.mean(), at_least=0)
        report(f"Least lead over {peer}, in points", lead.min(), at_least=-0.1)


def ratio_for_a_point():
    """At 40% approval, the held-out ratio that one point of held-out accuracy buys."""
    found = []
    everybody = acs("SEX", 1, 2, n_rows=None)
    for seed in range(3):
        parts = train_test_split(*everybody, test_size=0.3, random_state=seed)
        X, X_new, y, y_new, groups, new_groups = parts
        model = ScoreAdjustmentClassifier(BOOSTING)
        prepared = model.prepare(X, y, sensitive_features=groups)
        for ratio in (0.1, 0.88, 0.91, 0.94):
            asked = [Parity("demographic_parity", ratio=ratio), Capacity(0.4005, 0.3995)]
            decisions = model.set_params(constraints=asked).fit_prepared(prepared).predict(X_new)
            rates = pd.Series(decisions).groupby(new_groups.to_numpy()).mean()
            found.append((np.mean(decisions == y_new), rates.min() / rates.max()))
    accuracies, ratios = np.reshape(found, (3, -1, 2)).mean(axis=0).T
    print(f"Today's ratio is {ratios[0]:.3f}")
    bought = np.interp(0.01, accuracies[0] - accuracies, ratios)
    report("Ratio for one point", bought, at_least=0.91)


def speed():
    """On the same rows: ours corrects a fitted model, and the peer trains its own."""
    for name in ("Adult by sex", "Taiwan by age", "acs-income by sex"):
        (X, y, groups), (X_new, y_new, _) = split(name, 0)
        model = ScoreAdjustmentClassifier(clone(BOOSTING).fit(X_new, y_new), prefit=True)
        ours = seconds(partial(model.fit, X, y, sensitive_features=groups), repeats=3)
        theirs = seconds(partial(exponentiated_gradient, X, y, groups, X[:1]))
        report(f"{name}, {ours:.2f} s: times faster", theirs / ours, at_least=30)


def scale():
    times = []
    for n_rows in (100_000, 1_000_000):
        rng = np.random.default_rng(0)
        groups = rng.integers(2, size=n_rows)
        X = rng.normal(size=(n_rows, 21))
        X[:, :8] += 0.4 * groups[:, None]
        X[:, 20] = expit(X[:, 4:12].sum(axis=1) / 2 + X[:, 20])
        y = rng.random(n_rows) < X[:, 20]
        model = ScoreAdjustmentClassifier("precomputed", score_column=20)
        times.append(seconds(partial(model.fit, X, y, sensitive_features=groups)))
    report(f"A million rows, {times[1]:.1f} s, against 100,000", times[1] / times[0], at_most=12)
    report("Peak memory in GB", peak_gigabytes(), at_most=2)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[1:] or ["scale", "speed", "ratio_for_a_point", "accuracy"]:
        globals()[part]()
