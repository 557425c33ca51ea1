"""Every tree of a depth, by plain enumeration. It shares no code with the library."""

from functools import cache

import numpy as np

from oracles import excess


def all_trees(X, n_classes, depth, size=None, min_leaf=0):
    """Every vector of decisions that some tree gives, and the fewest splits that it takes."""
    X = np.asarray(X, dtype=bool)

    @cache
    def below(rows, depth):
        inside = np.frombuffer(rows, dtype=bool)
        found = {(inside * np.uint8(label)).tobytes(): 0 for label in range(n_classes)}
        for column in X.T if depth else ():
            sides = inside & column, inside & ~column
            if all(side.any() and (not min_leaf or size[side].sum() >= min_leaf) for side in sides):
                yes, no = (below(side.tobytes(), depth - 1) for side in sides)
                for one, one_splits in yes.items():
                    one = int.from_bytes(one)
                    for other, other_splits in no.items():
                        key = (one + int.from_bytes(other)).to_bytes(len(X))
                        found[key] = min(found.get(key, 999), one_splits + other_splits + 1)
        return found

    found = below(np.ones(len(X), dtype=bool).tobytes(), depth)
    decisions = np.frombuffer(b"".join(found), dtype=np.uint8).reshape(len(found), -1)
    return decisions, np.array(list(found.values()))


def best_by_recursion(X, gain, depth, penalty, size=None, min_leaf=0, max_splits=None):
    """The unconstrained optimum, by trying every test at every node."""
    X = np.asarray(X, dtype=bool)

    @cache
    def below(rows, depth):
        inside = np.frombuffer(rows, dtype=bool)
        best = np.full(2**depth, -np.inf)
        best[0] = gain[inside].sum(axis=0).max()
        for column in X.T if depth else ():
            sides = inside & column, inside & ~column
            if all(side.any() and (not min_leaf or size[side].sum() >= min_leaf) for side in sides):
                yes, no = (below(side.tobytes(), depth - 1) for side in sides)
                for splits in np.flatnonzero(yes > -np.inf):
                    part = best[splits + 1 : splits + 1 + len(no)]
                    np.maximum(part, yes[splits] + no, out=part)
        return best

    best = below(np.ones(len(X), dtype=bool).tobytes(), depth)
    return (best - penalty * np.arange(len(best)))[
        : None if max_splits is None else max_splits + 1
    ].max()


def row_worth(y, obj_mode, weights, sample_weight):
    size = np.ones(len(y)) if sample_weight is None else sample_weight
    if obj_mode == "balance":
        return size / np.array([len(set(y)) * size[y == label].sum() for label in y])
    return size * (1 if weights is None else weights)


def random_tree_case(rng, rows, features, n_classes):
    """Data, the estimator's parameters and fit's, over every kind of objective and weight."""
    X = (rng.random((rows, features)) < rng.uniform(0.2, 0.7, features)) * 1
    y = (
        np.where(rng.random(rows) < 0.5, X[:, :3].sum(axis=1), rng.integers(9, size=rows))
        % n_classes
    )
    y[:n_classes] = np.arange(n_classes)
    draws = [None, rng.integers(1, 4, rows) * 1.0, rng.random(rows) + 0.1]
    obj_mode = ["acc", "balance", "custom"][rng.integers(3)]
    fit = {
        "weights": draws[rng.integers(1, 3)] * (rng.random(rows) < 0.9)
        if obj_mode == "custom"
        else None,
        "sample_weight": draws[rng.integers(3)],
    }
    penalties = [0, 0, 0.01, 0.04] if obj_mode == "balance" else [0, 0, 0.1, 0.5, 0.7, 1]
    return X, y, {"obj_mode": obj_mode, "_lambda": float(rng.choice(penalties))}, fit


def brute_force(X, y, params, fit):
    """The best objective among the feasible trees, or None and the least excess."""
    size = np.ones(len(y)) if fit.get("sample_weight") is None else fit["sample_weight"]
    min_leaf = params.get("min_samples_leaf", 1)
    decisions, splits = all_trees(X, y.max() + 1, params["depth"], size, min_leaf * (min_leaf > 1))
    allowed = splits <= params.get("max_splits", np.inf)
    decisions, splits = decisions[allowed], splits[allowed]
    worth = row_worth(y, params["obj_mode"], fit["weights"], fit["sample_weight"])
    values = (1 - params["_lambda"]) * ((decisions == y) @ worth) - params["_lambda"] * splits
    misses = _misses(decisions, y, params, fit)
    return (values[misses <= 1e-11].max() if misses.min() <= 1e-11 else None), misses.min()


def _misses(decisions, y, params, fit):
    if "constraints" not in params:
        return np.zeros(decisions.shape[:-1])
    size = np.ones(len(y)) if fit["sample_weight"] is None else fit["sample_weight"]
    positive = params.get("pos_label", 1)
    return excess(
        params["constraints"],
        1.0 * (decisions == positive),
        1 * (y == positive),
        fit["sensitive_features"],
        size,
        fit.get("control_features"),
    )


def assert_is_optimal(model, X, y, params, fit, expected):
    """The model's claims match the oracle, and its own decisions bear them out."""
    decisions, leaves = model.predict(X), model.apply(X)
    worth = row_worth(y, params["obj_mode"], fit["weights"], fit["sample_weight"])
    n_splits = len(set(leaves)) - 1
    achieved = (1 - params["_lambda"]) * worth[decisions == y].sum() - params["_lambda"] * n_splits
    assert model.status_ == "optimal"
    np.testing.assert_allclose(
        [model.objective_value_, model.objective_bound_, achieved], expected, atol=1e-7
    )
    assert n_splits == model.tree_.n_splits <= params.get("max_splits", np.inf)
    assert model.tree_.depth <= params["depth"]
    assert _misses(decisions, y, params, fit) <= 1e-11
    if params.get("min_samples_leaf", 1) > 1 and n_splits:
        sizes = np.bincount(leaves, fit["sample_weight"])[model.tree_.leaves]
        assert sizes.min() >= params["min_samples_leaf"]
