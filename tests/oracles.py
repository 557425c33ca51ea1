"""Slow, plain restatements of the definitions. They share no code with the library."""

from itertools import product

import numpy as np
from scipy.optimize import linprog

from fair_odt_plugins import Capacity, ErrorCosts, MinimumRate, Parity

RATES_OF = {
    "demographic_parity": ["selection_rate"],
    "selection_rate_parity": ["selection_rate"],
    "true_positive_rate_parity": ["true_positive_rate"],
    "false_positive_rate_parity": ["false_positive_rate"],
    "true_negative_rate_parity": ["true_negative_rate"],
    "false_negative_rate_parity": ["false_negative_rate"],
    "equalized_odds": ["true_positive_rate", "false_positive_rate"],
    "average_odds": ["average_odds"],
    "error_rate_parity": ["error_rate"],
}
OBJECTIVES = [
    "accuracy_score",
    "balanced_accuracy_score",
    "selection_rate",
    "true_positive_rate",
    "true_negative_rate",
    ErrorCosts(false_positive=1, false_negative=2.5),
]


def rate(name, p, y, w):
    """A rate of the decisions `p`, whose last axis is the rows; None if it is undefined."""
    if name == "average_odds":
        both = [rate(each, p, y, w) for each in RATES_OF["equalized_odds"]]
        return None if any(r is None for r in both) else (both[0] + both[1]) / 2
    among, counted = {
        "selection_rate": (y >= 0, p),
        "error_rate": (y >= 0, np.where(y == 1, 1 - p, p)),
        "true_positive_rate": (y == 1, p),
        "false_positive_rate": (y == 0, p),
        "true_negative_rate": (y == 0, 1 - p),
        "false_negative_rate": (y == 1, 1 - p),
    }[name]
    return counted @ (w * among) / w[among].sum() if w[among].sum() else None


def objective_value(objective, p, y, w):
    if isinstance(objective, ErrorCosts):
        cost = p * (y == 0) * objective.false_positive + (1 - p) * y * objective.false_negative
        return -(cost @ w) / w.sum()
    if objective == "accuracy_score":
        return np.where(y == 1, p, 1 - p) @ w / w.sum()
    if objective == "balanced_accuracy_score":
        return (rate("true_positive_rate", p, y, w) + rate("true_negative_rate", p, y, w)) / 2
    return rate(objective, p, y, w)


def precision(p, y, w):
    """NaN where nobody is accepted."""
    accepted = p @ w
    return (p @ (w * y)) / np.where(accepted > 1e-12, accepted, np.nan)


def violations(constraints, p, y, groups, w, strata=None):
    """One value for each inequality, positive where it is broken. Each is linear in `p`."""
    strata = np.zeros(len(y)) if strata is None else strata
    for constraint, stratum in product(constraints, set(strata)):
        if hasattr(constraint, "oracle"):
            yield from constraint.oracle(p, y, groups, w * (strata == stratum))
            continue
        if getattr(constraint, "rate", None) == "precision":
            inside = [(groups == g) & (strata == stratum) for g in set(groups)]
            for members in [y >= 0] if constraint.overall else inside:
                yield p @ (w * members * (constraint.floor - y)) / w.sum()
            continue
        if isinstance(constraint, Capacity):
            accepted = rate("selection_rate", p, y, w)
            yield accepted - (1 if constraint.at_most is None else constraint.at_most)
            yield (constraint.at_least or 0) - accepted
            continue
        is_floor = isinstance(constraint, MinimumRate)
        # With by=, a group's number holds two columns: its half, and whether it is odd.
        side = (
            {"half": groups // 2, "odd": groups % 2}[by]
            if (by := getattr(constraint, "by", None))
            else groups
        )
        reference = getattr(constraint, "reference", None)
        for name in [constraint.rate] if is_floor else RATES_OF[constraint.name]:
            rates = {g: rate(name, p, y, w * (side == g) * (strata == stratum)) for g in set(side)}
            rates = {g: r for g, r in rates.items() if r is not None}
            for (high, one), (low, other) in product(rates.items(), rates.items()):
                if is_floor:
                    yield constraint.floor - one
                elif constraint.ratio is None and reference in (None, high, low):
                    yield one - other - constraint.tol
                elif constraint.ratio is not None and reference in (None, high):
                    yield constraint.ratio * one - other


def excess(constraints, p, y, groups, w, strata=None):
    floor = np.full(np.shape(p)[:-1], -1.0)
    return np.max([floor, *violations(constraints, p, y, groups, w, strata)], axis=0)


def best_of(decisions, constraints, objective, y, groups, w, strata=None, cost=1):
    """The best objective among the feasible rows of `decisions`, or None."""
    decisions = np.asarray(decisions, dtype=float)
    feasible = excess(constraints, decisions, y, groups, w, strata) <= 1e-11
    return (
        objective_value(objective, decisions[feasible], y, w * cost).max()
        if feasible.any()
        else None
    )


def threshold_choices(scores, members, flip=False):
    """Every set of `members` that one threshold can accept."""
    accepted = [members & (scores >= t) for t in [*np.unique(scores[members]), np.inf]]
    return accepted + [members & ~a for a in accepted if flip]


def best_mixture(scores, constraints, objective, y, groups, w, strata=None, flip=False, cost=1):
    """A linear program with one variable for every threshold of every group, hull or not."""
    keys = groups if strata is None else groups * 100 + strata
    choices = [threshold_choices(scores, keys == key, flip) for key in np.unique(keys)]
    columns = np.array([np.zeros(len(y)), *(c for block in choices for c in block)], dtype=float)
    values = objective_value(objective, columns, y, w * cost)
    rows = np.array(list(violations(constraints, columns, y, groups, w, strata)))
    owner = np.repeat(np.arange(len(choices)), [len(block) for block in choices])
    result = linprog(
        values[0] - values[1:],
        A_ub=rows[:, 1:] - rows[:, :1],
        b_ub=-rows[:, 0],
        A_eq=owner == np.arange(len(choices))[:, None],
        b_eq=np.ones(len(choices)),
    )
    return None if result.status == 2 else values[0] - result.fun


def random_constraints(rng):
    name = rng.choice(list(RATES_OF)[:-1])
    kind = rng.integers(6)
    if kind == 0:
        return [Parity(name, ratio=rng.choice([0.5, 0.8, 1.0]))]
    constraints = [Parity(name, tol=rng.choice([0, 0.05, 0.1, 0.25]))]
    if kind == 1:
        constraints.append(MinimumRate("true_positive_rate", rng.choice([0.3, 0.7])))
        constraints.append(MinimumRate("true_negative_rate", rng.choice([0.2, 0.6])))
    if kind == 2:
        constraints.append(Parity(rng.choice(list(RATES_OF)[:-1]), tol=0.2))
    return constraints


def random_case(rng, n_groups, rows):
    """Tied scores, labels that follow them loosely, groups that differ, and weights."""
    groups = np.arange(rows) % n_groups
    scores = np.clip(rng.random(rows) * 0.8 + 0.15 * groups / n_groups, 0, 1).round(1)
    y = (rng.random(rows) < 0.15 + 0.7 * scores).astype(int)
    y[:2] = 0, 1
    w = [np.ones(rows), rng.integers(1, 4, rows) * 1.0, rng.random(rows) + 0.1][rng.integers(3)]
    return scores, y, groups, w
