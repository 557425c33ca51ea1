"""The audits' intervals on known populations, and their time and memory on many rows."""

import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from _timing import peak_gigabytes, report, seconds
from fair_odt_plugins import audit_amounts, audit_scores

# Each noise, and its mean.
NOISES = {
    "normal": (lambda rng, n: rng.normal(size=n), 0),
    "exponential": (lambda rng, n: rng.exponential(size=n), 1),
    "lognormal": (lambda rng, n: rng.lognormal(size=n), np.exp(0.5)),
    "zero for half": (lambda rng, n: rng.exponential(size=n) * rng.integers(2, size=n), 0.5),
}


def covers(table, truths):
    return {n: (table[f"{n}_low"] <= t) & (t <= table[f"{n}_high"]) for n, t in truths.items()}


def amounts(runs=2000):
    """A group of 50 is worse off by exactly the bound."""
    group = np.repeat(["few", "many"], [50, 1000])
    terms = {"sensitive_features": group, "reference": "many", "lower_is_better": True, "tol": 0.5}
    rng = np.random.default_rng(1)
    found = {}
    for name, (noise, mean) in NOISES.items():
        truths = {"mean": mean + 0.8, "difference": 0.8, "adjusted_difference": 0.5}
        results = []
        for _ in range(runs):
            control = rng.normal(group == "few")
            values = noise(rng, len(group)) + 0.3 * control + 0.5 * (group == "few")
            audit = audit_amounts(values, controls=control, **terms)
            results.append(
                covers(audit.by_group.loc["few"], truths) | {"held": audit.status == "held"}
            )
        found[name] = pd.DataFrame(results).mean()
    table = pd.DataFrame(found).T
    print(table.round(3))
    report("Least coverage of an amount", table.drop(columns="held").min().min(), at_least=0.93)
    report("Most false verdicts of held", table["held"].max(), at_most=0.05)


def scores():
    """A thousand groups of 50, whose scores are too high."""
    rng = np.random.default_rng(1)

    def draw(n_rows, centre, spread):
        chances = expit(rng.normal(centre, spread, n_rows))
        return chances, rng.random(n_rows) < chances**1.3

    found = {}
    for shape in [(0, 1), (0, 2), (2.5, 1), (2.5, 2)]:
        chances, y = draw(1_000_000, *shape)
        truths = {"auc": roc_auc_score(y, chances), "calibration_gap": (y - chances).mean()}
        groups = np.arange(50_000) % 1000
        table = audit_scores(*draw(50_000, *shape), sensitive_features=groups, cutoffs=0.5).by_group
        has_interval = table["auc_low"].notna()
        covered = pd.DataFrame(covers(table, truths))[has_interval].mean()
        found[shape] = {**covered, "has an interval": has_interval.mean(), "bad": 1 - y.mean()}
    table = pd.DataFrame(found).T
    print(table.round(3))
    report("Least coverage of a score", table[list(truths)].min().min(), at_least=0.93)


def timed(kind, n_rows):
    rng = np.random.default_rng(0)

    def categories(count):
        codes = rng.integers(count, size=n_rows, dtype=np.int8)
        return pd.Categorical.from_codes(codes, [f"c{code}" for code in range(count)])

    groups = pd.DataFrame({"race": categories(5), "sex": categories(2)})
    values = rng.random(n_rows)
    if kind == "scores":
        audit = partial(audit_scores, values, rng.random(n_rows) < values)
    else:
        controls = {"a": rng.random(n_rows), "b": rng.random(n_rows), "product": categories(10)}
        controls = controls if kind == "adjusted" else None
        audit = partial(audit_amounts, values, controls=controls, lower_is_better=True, tol=0.1)
    print(seconds(lambda: str(audit(sensitive_features=groups)), 2), peak_gigabytes())


def scaling():
    for kind in ("scores", "amounts", "adjusted"):
        small, large = (
            np.loadtxt([subprocess.check_output([sys.executable, __file__, "timed", kind, rows])])
            for rows in ("1000000", "10000000")
        )
        print(f"{kind}: {large[0]:.1f} s on ten million rows")
        report("Against one million", large[0] / small[0], at_most=12)
        report("Peak GB, with the data", large[1], at_most=2)


if __name__ == "__main__":
    if sys.argv[1:2] == ["timed"]:
        timed(sys.argv[2], int(sys.argv[3]))
    else:
        for part in (amounts, scores, scaling):
            if part.__name__ in sys.argv or not sys.argv[1:]:
                part()
