"""The exact search beside pystreed (`pip install pystreed`): whole fits, one thread each."""

import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np

from _timing import geometric_mean, peak_gigabytes, reference, report, seconds
from fair_odt_plugins import OptimalTreeClassifier

DEPTH_5 = ["anneal", "diabetes", "heart-cleveland", "hypothyroid", "kr-vs-kp", "yeast"]
DEPTH_6 = ["anneal", "heart-cleveland", "kr-vs-kp"]
DEPTH_4 = sorted([*DEPTH_5, "australian-credit", "german-credit", "pendigits", "vehicle"])
FAIR = ["adult", "communities", "german-credit", "oulad", "student-mat", "student-por"]


def load(name, groups=()):
    frame = reference(f"{name}.csv.gz")
    X = frame.drop(columns=["target", "group", "sex", "race"], errors="ignore").to_numpy()
    return X, frame["target"].to_numpy(), frame[list(groups)]


def beside_peer(name, ours, peer, X, peer_X, y, **groups):
    ours.fit(X, y, **groups)
    mine = seconds(partial(ours.fit, X, y, **groups), 3)
    theirs = seconds(partial(peer.fit, peer_X, y))
    errors = (ours.predict(X) != y).sum(), (peer.predict(peer_X) != y).sum()
    assert ours.status_ == "optimal" and errors[0] == errors[1], errors
    print(f"  {name:18} {mine:7.3f} s  pystreed {theirs:7.2f} s  {theirs / mine:6.1f}x", flush=True)
    return theirs / mine


def unconstrained():
    from pystreed import STreeDClassifier

    for depth, names, target in ((4, DEPTH_4, 50), (5, DEPTH_5, 3), (6, DEPTH_6, 3)):
        print(f"Depth {depth}")
        ratios = []
        for name in names:
            X, y, _ = load(f"binary/{name}")
            ours = OptimalTreeClassifier(depth=depth, num_threads=1)
            peer = STreeDClassifier(max_depth=depth, cost_complexity=0)
            ratios.append(beside_peer(name, ours, peer, X, X, y))
        report("  speed-up, geometric mean", geometric_mean(ratios), at_least=target)
        report("  least speed-up", min(ratios), at_least=1)


def fair():
    from pystreed import STreeDGroupFairnessClassifier

    print("Depth 3, demographic parity within 0.01")
    ratios = []
    for name in FAIR:
        X, y, groups = load(f"fair/{name}", ["group"])
        ours = OptimalTreeClassifier(
            depth=3,
            constraints="demographic_parity",
            tol=0.01,
            expected_groups=False,
            num_threads=1,
            max_proxy_strength=None,
        )
        peer = STreeDGroupFairnessClassifier(discrimination_limit=0.01, max_depth=3)
        peer_X = np.column_stack([groups, X])
        ratios.append(beside_peer(name, ours, peer, X, peer_X, y, sensitive_features=groups))
    report("  speed-up, geometric mean", geometric_mean(ratios), at_least=100)


def threads():
    for name, depth in (("pendigits", 4), ("vehicle", 4), ("diabetes", 5), ("german-credit", 5)):
        X, y, _ = load(f"binary/{name}")
        models = [OptimalTreeClassifier(depth=depth, num_threads=count) for count in (1, 2)]
        one, two = (seconds(partial(model.fit, X, y), 5) for model in models)
        report(f"Two threads, {name} at depth {depth} ({one:.2f} s)", one / two, at_least=1.7)


def rows():
    rng = np.random.default_rng(0)
    X = rng.random((500_000, 60)) < 0.3
    groups = rng.random(len(X)) < 0.3 + 0.3 * X[:, 0]
    y = X[:, :6].sum(axis=1) + rng.normal(size=len(X)) > 2
    for constraints in (None, "demographic_parity"):
        model, times = OptimalTreeClassifier(depth=3, constraints=constraints, num_threads=1), []
        for n in (50_000, 500_000):
            given = {"sensitive_features": groups[:n]} if constraints else {}
            times.append(seconds(partial(model.fit, X[:n], y[:n], **given), 3))
        what = f"Ten times the rows, all distinct, constraints={constraints} ({times[1]:.2f} s)"
        report(what, times[1] / times[0], at_most=12)


def prove(name, columns, constraint, depth, tol):
    warnings.simplefilter("ignore")
    X, y, groups = load(f"fair/{name}", columns)
    model = OptimalTreeClassifier(
        depth=depth, constraints=constraint, tol=tol, max_proxy_strength=None, expected_groups=False
    )
    model.fit(X[::500], y[::500], sensitive_features=np.arange(len(y[::500])) % 2)
    time = seconds(partial(model.fit, X, y, sensitive_features=groups))
    errors = len(y) - model.objective_value_
    return f"{errors:.0f} errors, {model.status_}, {time:.2f} s, {peak_gigabytes():.2f} GB"


def hard():
    wide = [("adult-wide", by, 3, 0.05) for by in (["sex"], ["race"], ["race", "sex"])]
    for name, columns, depth, tol in [*wide, ("adult", ["group"], 4, 0.01)]:
        for constraint in ("demographic_parity", "equalized_odds"):
            # A process of its own, so that its peak memory is its own.
            with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
                result = pool.submit(prove, name, columns, constraint, depth, tol).result()
            print(f"{name} by {' × '.join(columns)}, depth {depth}, {constraint}: {result}")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["unconstrained", "fair", "threads", "rows", "hard"]:
        globals()[part]()
