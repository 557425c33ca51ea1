"""Trees on rows that they have not seen. Name the parts to run; `deep` needs arborenum."""

import sys
import warnings
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.tree import DecisionTreeClassifier

from _timing import reference, report, seconds
from fair_odt_plugins import OptimalTreeClassifier
from fair_odt_plugins.datasets import load_adult

SMALL = ["anneal", "australian-credit", "diabetes", "german-credit", "heart-cleveland", "yeast"]


def split(name, seed):
    if name == "adult":
        table = load_adult()
        X, y = table.drop(columns=["income", "fnlwgt"]), table["income"] == ">50K"
    elif name == "breast cancer":
        X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    else:
        X = reference(f"binary/{name}.csv.gz")
        y = X.pop("target")
    rows = train_test_split(np.arange(len(y)), test_size=0.3, random_state=seed)
    return X, y.to_numpy(int), *rows


def ours(X, y, train, test, **parameters):
    warnings.simplefilter("ignore")
    model = OptimalTreeClassifier(num_threads=1, **parameters)
    return 100 * model.fit(X.iloc[train], y[train]).score(X.iloc[test], y[test])


def beside_lickety_split(depth, seed):
    """Ours gets the time that the peer took, with its booster."""
    from arborenum import ArborEnum, ThresholdGuessBinarizer

    X, y, train, test = split("adult", seed)
    numbers = pd.get_dummies(X).to_numpy(float)
    binarizer = ThresholdGuessBinarizer(n_estimators=60, column_elimination=False)
    took = seconds(partial(binarizer.fit, numbers[train], y[train]))
    binary = np.asarray(binarizer.transform(numbers), np.uint8)
    peer = ArborEnum()
    options = {"lambda_reg": 1e-4, "depth_budget": depth, "rashomon_mode": False}
    took += seconds(partial(peer.fit, binary[train], y[train], **options))
    return {
        "depth": depth,
        "seconds": took,
        "peer": 100 * np.mean(peer.get_predictions(0, binary[test]) == y[test]),
        "ours": ours(X, y, train, test, depth=depth, time_limit=took),
    }


def deep():
    runs = Parallel(-1)(delayed(beside_lickety_split)(*case) for case in product((6, 8), range(6)))
    means = pd.DataFrame(runs).groupby("depth").mean()
    print(means.round(2).to_string())
    for depth, target in {6: 86.5, 8: 86.6}.items():
        own = means.loc[depth]
        report(f"Depth {depth}, held out", own["ours"], at_least=target)
        report("  points ahead of LicketySPLIT", own["ours"] - own["peer"], at_least=0)


def beside_pruned_cart(name, depth, seed, time_limit):
    X, y, train, test = split(name, seed)
    numbers = pd.get_dummies(X).to_numpy(float)
    cart = DecisionTreeClassifier(max_depth=depth, random_state=0)
    alphas = cart.cost_complexity_pruning_path(numbers[train], y[train]).ccp_alphas.clip(0)
    grid = {"ccp_alpha": np.unique(np.quantile(alphas, np.linspace(0, 1, 20)))}
    peer = GridSearchCV(cart, grid).fit(numbers[train], y[train])
    return {
        "data": name,
        "depth": depth,
        "CART": 100 * peer.score(numbers[test], y[test]),
        "ours": ours(X, y, train, test, depth=depth, max_splits="auto", time_limit=time_limit),
    }


def leads(cases, time_limit):
    runs = Parallel(-1)(delayed(beside_pruned_cart)(*case, time_limit) for case in cases)
    means = pd.DataFrame(runs).groupby(["depth", "data"]).mean()
    print(means.round(2).to_string())
    return means["ours"] - means["CART"]


def sized():
    lead = leads(product([*SMALL, "breast cancer"], (4, 8), range(6)), time_limit=5)
    report("Points ahead of pruned CART, on average", lead.mean(), at_least=0)
    report("  at worst", lead.min(), at_least=-2)
    report("  on Adult", leads(product(["adult"], [8], range(4)), 20).mean(), at_least=0.7)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["deep", "sized"]:
        globals()[part]()
