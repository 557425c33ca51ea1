"""Whole reviews, drawn at random, against plain NumPy on the models that they hand over."""

import inspect
import pickle
import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta, norm
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from fair_odt_adapters import compare
from fair_odt_plugins import ErrorCosts, MinimumRate, Parity
from oracles import RATES_OF, objective_value, rate

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
METHODS = [
    "reject_option_with_margin",
    "randomized_thresholds",
    "randomized_thresholds_with_margin",
    "segment_thresholds_with_margin",
    "ThresholdOptimizer",
    "EqOddsPostprocessing",
]
REQUIREMENTS = [
    [Parity("demographic_parity", ratio=0.8)],
    [Parity("demographic_parity", 0.1)],
    [Parity("true_positive_rate_parity", 0.15), MinimumRate("true_positive_rate", 0.3)],
    [
        Parity("demographic_parity", 0.12, by="sex"),
        Parity("demographic_parity", ratio=0.7, by="age"),
    ],
]


def population(rng, rows, offset):
    people = pd.DataFrame(
        {"sex": rng.choice(["f", "m"], rows), "age": rng.choice(["old", "young"], rows)}
    )
    is_man = (people["sex"] == "m").to_numpy()
    X = pd.DataFrame({"merit": rng.normal(size=rows), "trade": rng.normal(1.6 * is_man)})
    odds = 1.6 * X["merit"] + 0.7 * X["trade"] + offset
    return X, rng.random(rows) < 1 / (1 + np.exp(-odds.to_numpy())), people


def draw(seed):
    rng = np.random.default_rng(seed)
    offset, (bad, good) = rng.choice([-0.6, 2.2]), [(0, 1), (1, 0), ("paid", "lost")][seed // 3 % 3]
    X, is_good, people = population(rng, 4000, offset)
    old_X, was_good, _ = population(rng, 1500, offset)
    served = LogisticRegression().fit(old_X, np.where(was_good, good, bad))
    chance = served.predict_proba(X)[:, list(served.classes_).index(good)]
    constraints = REQUIREMENTS[rng.integers(len(REQUIREMENTS))]
    options = {
        "constraints": constraints,
        "sensitive_features": people if getattr(constraints[0], "by", None) else people[["sex"]],
        "pos_label": good,
        "objective": ["accuracy_score", "balanced_accuracy_score", ErrorCosts(false_positive=3)][
            rng.integers(3)
        ],
        "methods": rng.choice(METHODS, 3, replace=False).tolist(),
        "challengers": {"tree": DecisionTreeClassifier(max_depth=6)},
    }
    options |= [
        {},
        {"threshold": round(np.quantile(chance, 0.4), 2)},
        {"approval_rate": rng.choice([0.3, 0.7])},
    ][rng.integers(3)]
    model = [FrozenEstimator(served), LogisticRegression(), "score"][seed % 3]
    if model == "score":
        X = X.assign(score=chance)
        options["challengers"]["merit alone"] = "merit"
    if rng.random() < 0.4:
        options["sample_weight"] = rng.integers(1, 4, len(X))
    if rng.random() < 0.3:
        options["weights"] = rng.random(len(X)) + 0.5
    y = np.where(is_good, good, bad)
    review = compare(model, X, y, test_size=0.4, verbose=False, random_state=seed, **options)
    rows = review.test_rows
    return review, SimpleNamespace(
        X=X.iloc[rows],
        y=is_good[rows] * 1,
        people=options["sensitive_features"].iloc[rows],
        w=options.get("sample_weight", np.ones(len(X)))[rows],
        stake=options.get("weights", np.ones(len(X)))[rows],
        good=good,
        options=options,
    )


def acceptance(model, test):
    asks = "sensitive_features" in inspect.signature(model.predict).parameters
    groups = {"sensitive_features": test.people} if asks else {}
    decided = (model.predict(test.X, **groups) == test.good) * 1.0
    if not getattr(model, "probabilities_are_decisions", False):
        return decided
    chance = model.predict_proba(test.X, **groups)[:, list(model.classes_).index(test.good)]
    is_sure = (chance == 0) | (chance == 1)
    assert (decided == chance)[is_sure].all()
    assert abs((decided - chance).sum()) <= 5 * np.sqrt((chance * (1 - chance)).sum()) + 1
    return chance


def figure_and_error(constraint, p, test):
    """A constraint's figure between two groups, and roughly its standard error."""
    side = test.people[getattr(constraint, "by", None) or "sex"].to_numpy()
    (name,) = (
        [constraint.rate] if isinstance(constraint, MinimumRate) else RATES_OF[constraint.name]
    )
    among = test.y == 1 if name == "true_positive_rate" else test.y >= 0
    found = []
    for group in set(side):
        own, w = rate(name, p, test.y, test.w * (side == group)), test.w[among & (side == group)]
        found.append((own, np.sqrt(max(0, own * (1 - own)) * (w @ w)) / w.sum()))
    (low, low_error), (high, high_error) = sorted(found)
    if isinstance(constraint, MinimumRate):
        return low, low_error
    if constraint.tol is not None:
        return high - low, np.hypot(low_error, high_error)
    if not high:
        return 1.0, 0.0
    return low / high, np.hypot(low_error, high_error * low / high) / high


def present_at(share, review, today, test):
    """Accept from the best score down, until the share is reached."""
    present = review.models["unmitigated"]
    scores = present.predict_proba(test.X)[:, list(present.classes_).index(test.good)]
    order = np.lexsort((-scores, -today))
    before = np.cumsum(test.w[order]) - test.w[order]
    moved = np.empty(len(order))
    moved[order] = np.clip((share * test.w.sum() - before) / test.w[order], 0, 1)
    return moved


@pytest.mark.parametrize("seed", range(18))
@pytest.mark.slow
def test_every_figure_and_claim_is_true_of_the_models_that_are_handed_over(seed):
    review, test = draw(seed)
    table, answer, constraints = review.table, review.conclusion, test.options["constraints"]
    assert answer.incomplete == [], table["error"]
    models = pickle.loads(pickle.dumps(review.models))
    p = {name: acceptance(model, test) for name, model in models.items()}
    today, alternatives = p["unmitigated"], list(p)[1:-1]
    is_held = "threshold" in test.options or "approval_rate" in test.options

    def value(chance):
        return objective_value(test.options["objective"], chance, test.y, test.w * test.stake)

    def share(chance):
        return np.average(chance, weights=test.w)

    assert (review.approval_range is not None) == is_held
    if "approval_rate" in test.options:
        assert share(today) == pytest.approx(test.options["approval_rate"], abs=0.05)
    if is_held:
        assert np.mean(review.approval_range) == pytest.approx(share(today))
        assert 0.02 < np.ptp(review.approval_range) <= 0.06 + 1e-9
    least, most = review.approval_range or (0, 1)

    cost, is_useful = {}, {}
    for name, chance in p.items():
        row = table.loc[name]
        moved = value(present_at(share(chance), review, today, test))
        cost[name] = (moved if is_held else max(moved, value(today))) - value(chance)
        bar = max(value(p["best_constant"]), value(np.full(len(chance), share(chance))))
        is_useful[name] = value(chance) > bar + 1e-9
        expected = {
            "accuracy": objective_value("accuracy_score", chance, test.y, test.w),
            "objective": value(chance),
            "selection_rate": share(chance),
            "difference": value(chance) - value(today),
            "cost": cost[name],
            "by_chance": share((chance > 1e-9) & (chance < 1 - 1e-9)),
        }
        assert row[list(expected)].to_dict() == pytest.approx(expected, abs=1e-9)
        assert row["keeps_rate"] == (least <= share(chance) <= most + 1e-9)

        statuses = []
        for constraint in constraints:
            found = review.by_constraint.loc[(name, str(constraint))]
            figure, error = figure_and_error(constraint, chance, test)
            lowest, highest = constraint.allowed
            assert found["estimate"] == pytest.approx(figure, abs=1e-9)
            assert found["low"] - 1e-9 <= figure <= found["high"] + 1e-9
            holds = lowest <= found["low"] and found["high"] <= highest
            fails = found["high"] < lowest or found["low"] > highest
            statuses.append("held" if holds else "broken" if fails else "undecided")
            assert found["status"] == statuses[-1]
            room = min(figure - lowest, highest - figure)
            if row["confirmed"] and name in alternatives:
                assert room > 0.85 * norm.isf(0.05 / len(alternatives)) * error
            if error and abs(room) > 4 * error + 0.02:
                assert statuses[-1] == ("held" if room > 0 else "broken")
        is_broken = "broken" in statuses or not row["keeps_rate"]
        is_open = "undecided" in statuses
        assert row["bound"] == ("broken" if is_broken else "undecided" if is_open else "held")
        assert row["bound"] == "held" or not row["confirmed"]

        for position, (_, members) in enumerate(test.people.groupby(list(test.people))):
            w = test.w * test.people.index.isin(members.index)
            own = review.by_group.loc[name].iloc[position]
            moves = review.who_pays.loc[name].iloc[position]
            assert own["selection_rate"] == pytest.approx(w @ chance / w.sum())
            assert moves["to_positive"] == pytest.approx(w @ (chance * (1 - today)))
            assert moves["to_negative"] == pytest.approx(w @ ((1 - chance) * today))
            if w @ chance:
                assert own["precision"] == pytest.approx(w @ (chance * test.y) / (w @ chance))
            if "sample_weight" not in test.options and 0 < w @ chance < w.sum():
                low = beta.ppf(0.025, w @ chance, w @ (1 - chance) + 1)
                assert own["selection_rate_low"] == pytest.approx(low)

    confirmed = [name for name in alternatives if table.loc[name, "confirmed"]]
    meeting = sorted(filter(is_useful.get, confirmed), key=lambda name: round(cost[name], 12))
    blind = [name for name in meeting if name.startswith(("segment", "tree", "merit"))]
    blind = [
        n
        for n in blind
        if "segment" not in n or not (models[n].rule_.stand_ins["strength"] > 0.95).any()
    ]
    assert answer.present == table.loc["unmitigated", "bound"]
    assert answer.meeting == meeting and set(answer.useless) == set(confirmed) - set(meeting)
    assert answer.cheapest == (meeting or [None])[0]
    assert answer.cheapest_blind == (blind or [None])[0]

    text = str(answer)
    headline = {"held": "model meets", "broken": "does not meet", "undecided": "cannot tell"}
    assert headline[answer.present] in text.splitlines()[0]
    assert ("No useful alternative is shown to meet it" in text) == (not meeting)
    headings = [f"{name}." for name in (answer.cheapest, answer.cheapest_blind) if name]
    assert all(heading in text for heading in headings)

    # A wide table is printed in parts, each with the options' names.
    def printed(name):
        return " ".join(re.findall(rf"^{name}  .*", text, re.MULTILINE))

    stated = re.findall(r"([\d.]+)(?:%| points) \(", printed("unmitigated"))
    for constraint, figure in zip(constraints, stated, strict=True):
        truth = figure_and_error(constraint, today, test)[0]
        assert float(figure) == pytest.approx(100 * truth, abs=0.0501)
    for name in {answer.cheapest, answer.cheapest_blind} - {None}:
        cell, amount, unit = re.search(r"costs ((\S+) \(.*\)) (\w+)", answer.costs[name]).groups()
        assert float(amount) / (100 if unit == "points" else 1) == pytest.approx(
            cost[name], abs=6e-4
        )
        own, changed = re.search(
            r"([\d.]+)% .*?([\d,]+) \(of [\d,]+\) *$",
            printed(name).split(cell)[-1].replace(name, ""),
        ).groups()
        assert float(own) == pytest.approx(100 * share(p[name]), abs=0.0501)
        assert int(changed.replace(",", "")) == pytest.approx(
            test.w @ np.abs(p[name] - today), abs=0.51
        )
