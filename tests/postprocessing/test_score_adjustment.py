"""Score adjustment against its printed table, plain NumPy, and the best blind rule."""

import json
import re
from functools import cache

import duckdb
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.special import expit, logit
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from fair_odt_adapters import tradeoff_curve
from fair_odt_adapters.fairlearn import ScoreAdjustmentClassifier
from fair_odt_plugins import (
    Capacity,
    ErrorCosts,
    GroupShares,
    InfeasibleConstraintError,
    MinimumRate,
    Parity,
    load_rule,
    monitor,
    predict_lazy,
    save_rule,
)

pytestmark = pytest.mark.filterwarnings("ignore::fair_odt_plugins.SmallGroupWarning")
NO_RECORD = -9
DP = "demographic_parity"


def adjustment(**parameters):
    return ScoreAdjustmentClassifier("precomputed", score_column="score", **parameters)


def applicants(n_rows, seed=0, n_groups=2):
    rng = np.random.default_rng(seed)
    group = rng.integers(n_groups, size=n_rows)
    lead = group / (n_groups - 1)
    X = pd.DataFrame({"income": rng.normal(lead), "debt": rng.normal(-lead * (2 * lead - 1))})
    X["town"] = np.where(rng.random(n_rows) < 0.5, np.array(list("abcde"))[group], "z")
    X["owner"] = rng.random(n_rows) < 0.3 + 0.4 * lead
    X["town"] = X["town"].mask(rng.random(n_rows) < 0.3, rng.choice(list("abcde"), n_rows))
    X["noise"] = rng.normal(size=n_rows)
    X["score"] = expit(0.8 * X["income"] + 0.5 * X["owner"] + rng.normal(size=n_rows) - 0.6)
    X.loc[rng.random(n_rows) < 0.05 + 0.2 * lead, "debt"] = np.nan
    X.loc[rng.random(n_rows) < 0.2 - 0.15 * lead, "income"] = NO_RECORD
    return X, (rng.random(n_rows) < X["score"]).to_numpy(), group


def rates(decisions, group, weight=None):
    weight = np.ones(len(group)) if weight is None else weight
    return np.bincount(group, decisions * weight) / np.bincount(group, weight)


SCALES = {
    "probability": (lambda p: p, False),
    "risk": (lambda p: 1 - p, True),
    "points": (lambda p: np.round(600 + 40 * logit(p)), False),
    "demerits": (lambda p: np.round(-3 * logit(p)), True),
}
DIRECTIONS = {"income": 1, "debt": 1, "owner": -1}


@cache
def limited(scale, mode="free"):
    convert, lower_is_better = SCALES[scale]
    X, y, group = applicants(4000)
    model = adjustment(
        tol=0.1,
        mode=mode,
        monotonic_cst=DIRECTIONS,
        min_score=float(convert(0.25)),
        special_codes={"income": [NO_RECORD]},
        lower_is_better=lower_is_better,
    )
    return model.fit(X.assign(score=convert(X["score"])), y, sensitive_features=group)


def probes(scale, n_rows=3000):
    rng = np.random.default_rng(1)
    ordinary = [*rng.normal(size=60), -1e300, -10, -8, 1e9, 1e300]
    X = pd.DataFrame(
        {
            name: rng.choice([*ordinary, *[np.nan, NO_RECORD] * 5], n_rows)
            for name in ("income", "debt", "noise")
        }
    )
    X["town"] = rng.choice(["a", "b", "z", "new", None], n_rows)
    X["owner"] = rng.random(n_rows) < 0.5
    X["score"] = SCALES[scale][0](rng.uniform(0.001, 0.999, n_rows))
    return X, ordinary


def meets(words, values, listed):
    """A condition of the printed table, read as a person would."""
    if words == "not given":
        return values.isna()
    if words == "any other value":
        return values.notna() & ~values.astype(str).isin(listed)
    if "special code)" in words:
        return values == float(words.split()[0])
    if values.dtype.kind != "f":
        return values.astype(str) == words
    holds = values.notna() & ((values != NO_RECORD) | (values.name != "income"))
    for side, end in re.findall(r"(above|at most|below) (\S+)", words):
        end = float(end.replace(",", ""))
        holds &= {"above": values > end, "at most": values <= end, "below": values < end}[side]
    return holds


def points_by_hand(rule, X):
    points = pd.DataFrame(0.0, index=X.index, columns=rule.columns)
    table = rule.to_frame()["points"]
    for (column, words), value in table.items():
        points.loc[meets(words, X[column], table[column].index), column] += value
    return points


@pytest.mark.parametrize("scale", SCALES)
def test_the_printed_table_and_sentence_give_every_decision(scale):
    model, (X, _) = limited(scale), probes(scale)
    pattern = (
        r"True if (.+) plus the points is at (\w+) (\S+) and the score itself is at \w+ (\S+),"
    )
    score, side, cutoff, least = re.search(pattern, str(model.rule_)).groups()
    adjusted = X["score"] if score == "the score" else logit(X["score"])
    adjusted = adjusted + points_by_hand(model.rule_, X).sum(axis=1)
    sign = 1 if side == "least" else -1
    is_eligible = sign * X["score"] >= sign * float(least)
    margins = sign * (adjusted - float(cutoff))
    assert len(model.rule_.columns) >= 2
    assert (model.predict(X) == (margins >= 0) & is_eligible).all()
    assert ((model.decision_function(X) > 0) == model.predict(X)).all()
    assert model.decision_function(X)[is_eligible] == pytest.approx(margins[is_eligible])
    assert model.rule_.adjusted_scores(X, scores=X["score"]) == pytest.approx(adjusted)


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("mode", ["free", "shrink"])
def test_the_limits_hold_for_any_input(scale, mode):
    convert, lower_is_better = SCALES[scale]
    model, (X, ordinary) = limited(scale, mode), probes(scale)
    is_too_low = (X["score"] > convert(0.25)) if lower_is_better else (X["score"] < convert(0.25))
    assert is_too_low.any() and not model.predict(X)[is_too_low].any()
    rng = np.random.default_rng(2)
    for name, direction in DIRECTIONS.items():
        values = [False, True] if name == "owner" else ordinary
        worse, better = np.sort(rng.choice(values, (2, len(X))), axis=0)[::direction]
        before = model.decision_function(X.assign(**{name: worse}))
        assert (model.decision_function(X.assign(**{name: better})) >= before).all()


@pytest.mark.parametrize("scale", SCALES)
def test_reasons_are_true_and_ranked_and_nearest_is_accepted(scale):
    model, (X, _) = limited(scale), probes(scale, 150)
    sign = -1 if SCALES[scale][1] else 1
    table = model.rule_.explain(X, scores=X["score"], fixed_columns=["town"])
    points = sign * points_by_hand(model.rule_, X)
    refused = table[~table["decision"]]
    changed = X.loc[refused.index].copy()
    for row, line in refused.iterrows():
        facts = [fact.split(" is ", 1) for fact in line["reasons"].split("; ")]
        facts = {name: words for name, words in facts if name in X}
        against = points.loc[row][points.loc[row] < 0]
        expected = against[against < against.min() / 10].nsmallest(4)
        assert against[list(facts)].tolist() == expected.tolist()
        for name, words in facts.items():
            is_listed = meets(words.split("other than ")[-1], X[name][[row]], ()).all()
            assert "none of" in words or is_listed != ("other than" in words)
        changed.loc[row, "score"] = float(line["nearest"].split()[-1])
    assert len(refused) > 30 and model.predict(changed).all()
    at_threshold = changed.assign(score=refused["threshold"])
    just_short = changed.assign(score=np.nextafter(refused["threshold"], -sign * np.inf))
    assert model.predict(at_threshold).all() and not model.predict(just_short).any()


def test_nearest_asks_for_a_column_if_no_known_score_would_do():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"score": rng.uniform(500, 600, 6000), "zone": rng.integers(2, size=6000)})
    group = X["zone"].to_numpy() ^ (rng.random(6000) < 0.3)
    X["score"] += 150 * X["zone"]
    y = rng.random(6000) < expit((X["score"] - 625) / 40)
    rule = adjustment(tol=0.05).fit(X, y, sensitive_features=group).rule_
    rule = rule.with_scale(rule.scale._replace(high=620.0))
    person = pd.DataFrame({"zone": [1]})
    (nearest,) = rule.explain(person, scores=[510])["nearest"]
    assert nearest.startswith("zone is at most 0; the score is at least")
    assert rule.predict({"zone": [0]}, scores=[float(nearest.split()[-1])]).all()
    assert "zone" not in rule.explain(person, scores=[510], fixed_columns="zone")["nearest"][0]


@pytest.mark.parametrize("scale", SCALES)
def test_the_file_sql_and_a_lazy_engine_decide_as_predict_does(scale, tmp_path):
    model, (X, _) = limited(scale), probes(scale)
    save_rule(model.rule_, tmp_path / "rule.json")
    rule = load_rule(tmp_path / "rule.json")
    assert str(rule) == str(model.rule_)
    assert (rule.decision_function(X, scores=X["score"]) == model.decision_function(X)).all()
    in_sql = duckdb.from_df(X).select(f"{rule.to_sql()} AS decision").df()["decision"]
    assert (in_sql == model.predict(X)).all()
    lazily = predict_lazy(rule, duckdb.from_df(X), score="score").df()["decision"]
    assert (lazily == model.predict(X)).all()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"points": [0.0]}, "an entry for each interval"),
        ({"column": 99}, "do not suit"),
        ({"thresholds": [2.0, 1.0]}, "must rise"),
    ],
)
def test_a_damaged_table_is_refused(change, cause):
    rule = limited("probability").rule_
    document = json.loads(json.dumps(rule.to_document()))
    document["points"][0] |= change
    with pytest.raises(ValueError, match=cause):
        type(rule).from_document(document, rule.classes, rule.fairness)


def _precision(d, y, g):
    return rates(y[d], g[d])


ASKED = [
    (Parity(DP, 0.03), lambda d, y, g: np.ptp(rates(d, g)) <= 0.03),
    (
        Parity("equalized_odds", 0.05),
        lambda d, y, g: max(np.ptp(rates(d[k], g[k])) for k in (y, ~y)) <= 0.05,
    ),
    (
        [Parity(DP, ratio=0.8), Capacity(0.3, 0.295)],
        lambda d, y, g: rates(d, g).min() >= 0.8 * rates(d, g).max() and 0.295 <= d.mean() <= 0.3,
    ),
    (MinimumRate("true_positive_rate", 0.8), lambda d, y, g: rates(d[y], g[y]).min() >= 0.8),
    (MinimumRate("precision", 0.75), lambda d, y, g: _precision(d, y, g).min() >= 0.75),
    (Parity("predictive_parity", 0.03), lambda d, y, g: np.ptp(_precision(d, y, g)) <= 0.03),
]


@pytest.mark.parametrize("n_groups", [2, 4])
@pytest.mark.parametrize(("constraints", "holds"), ASKED)
def test_the_bound_is_met_on_the_true_groups(constraints, holds, n_groups):
    X, y, group = applicants(5000, n_groups=n_groups)
    model = adjustment(constraints=constraints).fit(X, y, sensitive_features=group)
    rows = model.rule_rows_
    decisions = model.predict(X)[rows]
    assert holds(decisions, y[rows], group[rows]) and not holds(X["score"] > 0.5, y, group)
    assert model.rule_.objective_value == pytest.approx(np.mean(decisions == y[rows]))
    assert model.rule_.objective_value > max(y.mean(), 1 - y.mean()) + 0.05


def test_weights_costs_strata_and_group_shares():
    X, y, group = applicants(5000)
    rng = np.random.default_rng(0)
    weight, cost, stratum = rng.uniform(0, 3, 5000), rng.uniform(1, 9, 5000), X["owner"].to_numpy()
    model = adjustment(tol=0.04, objective=ErrorCosts(false_positive=2))
    model.fit(
        X, y, sensitive_features=group, sample_weight=weight, weights=cost, control_features=stratum
    )
    rows = model.rule_rows_
    decisions = model.predict(X)
    for part in (rows[stratum[rows]], rows[~stratum[rows]]):
        assert np.ptp(rates(decisions[part], group[part], weight[part])) <= 0.04
    losses = np.where(y, ~decisions, 2 * decisions)[rows]
    expected = -np.average(losses, weights=(weight * cost)[rows])
    assert model.rule_.objective_value == pytest.approx(expected)

    shares = np.eye(2)[group] * 0.8 + 0.1
    model = adjustment().fit(X, y, sensitive_features=GroupShares(shares))
    rows = model.rule_rows_
    assert 0 < np.ptp(model.predict(X)[rows] @ shares[rows] / shares[rows].sum(axis=0)) <= 0.02


def normal_columns(n_rows, seed, n_columns, shift):
    rng = np.random.default_rng(seed)
    group = rng.integers(2, size=n_rows)
    X = pd.DataFrame(rng.normal(size=(n_rows, n_columns)) + shift * (group[:, None] - 0.5))
    X = X.add_prefix("x")
    chance = expit(X["x0"] + X["x1"] + 1.5 * rng.normal(size=n_rows))
    return X.assign(score=chance), (rng.random(n_rows) < chance).to_numpy(), group


def test_it_comes_close_to_the_best_blind_rule():
    X, y, group = normal_columns(20_000, 0, 4, 0.7)
    model = adjustment().fit(X, y, sensitive_features=group)
    new, _, _ = normal_columns(100_000, 1, 4, 0.7)
    gain = 2 * new["score"] - 1
    lean = 4 * expit(0.7 * new.iloc[:, :4].sum(axis=1)) - 2
    ours = model.predict(new)
    # By the Neyman-Pearson lemma, the best rule at any gap cuts gain − multiplier × lean at 0.
    best = next(
        rule
        for rule in (gain > multiplier * lean for multiplier in np.arange(0, 2, 0.005))
        if lean @ rule <= lean @ ours
    )
    assert abs(lean @ ours / len(new)) < 0.035
    assert (gain @ best - gain @ ours) / len(new) < 0.004


def test_a_table_does_not_owe_its_bound_to_its_rows_luck():
    new, _, new_group = normal_columns(30_000, 99, 20, 0.3)
    gaps = []
    for seed in range(6):
        X, y, group = normal_columns(2000, seed, 20, 0.3)
        model = adjustment().fit(X, y, sensitive_features=group)
        gaps.append(np.ptp(rates(model.predict(new), new_group)))
    assert np.mean(gaps) < 0.045


def test_what_earns_nothing_is_left_out():
    X, y, group = applicants(4000)
    assert adjustment(tol=0.9).fit(X, y, sensitive_features=group).rule_.to_frame().empty
    model = adjustment(adjust_columns=["town", "noise"], tol=0.15)
    points = model.fit(X, y, sensitive_features=group).rule_.to_frame()["points"].abs()
    assert set(model.rule_.columns) <= {"town", "noise"}
    assert np.max(points.get("noise", 0)) < points["town"].max() / 2


@pytest.mark.parametrize("columns", [None, ["x0", "x2"]])
def test_shrinking_only_weakens_what_the_model_does(columns):
    X, y, group = normal_columns(8000, 0, 4, 0.8)
    model = adjustment(mode="shrink", tol=0.2, adjust_columns=columns)
    points = points_by_hand(model.fit(X, y, sensitive_features=group).rule_, X)
    # The score has x0 and x1 with a slope of 1. The others say as much of the group.
    slopes = points.reindex(columns=X.columns[:4], fill_value=0).apply(
        lambda own: np.polyfit(X[own.name], own, 1)[0]
    )
    assert -1.05 < slopes["x0"] < -0.2 and slopes[["x2", "x3"]].abs().max() < 0.05
    assert (slopes["x1"] == 0) == (columns is not None)


def test_close_proxies_are_passed_over_alone_and_as_a_bin():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"zip": rng.integers(5, size=6000), "role": rng.choice(list("abcd"), 6000)})
    group = ((X["zip"] == 2) | (X["role"] == "a") | (rng.random(6000) < 0.15)).to_numpy() * 1
    X["score"] = expit(rng.normal(size=6000) - group)
    y = rng.random(6000) < X["score"]

    def purest(model):
        points = points_by_hand(model.fit(X, y, sensitive_features=group).rule_, X)
        return max(pd.Series(group).groupby(points[name]).mean().max() for name in points)

    assert purest(adjustment(tol=0.1, max_proxy_strength=None)) == 1
    model = adjustment(tol=0.1)
    assert purest(model) < 0.9
    assert not model.rule_.explain(X, scores=X["score"])["reasons"].str.contains("role is a").any()
    assert {"role is a", "zip is above 1 and at most 2"} <= set(
        model.rule_.passed_over["condition"]
    )


def test_a_trained_model_in_a_curve_a_monitor_and_a_picture():
    X, y, group = normal_columns(6000, 0, 4, 0.7)
    X = X.drop(columns="score")
    model = ScoreAdjustmentClassifier(LogisticRegression(), tol=0.05)
    model.fit(X, y, sensitive_features=group)
    report = monitor(model, X, y=y, sensitive_features=group)
    assert report.bounds["estimate"].iloc[0] == pytest.approx(
        np.ptp(rates(model.predict(X), group))
    )
    bars = [bar.get_width() for bar in model.plot_points(ax=Figure()).patches]
    assert sorted(bars) == sorted(model.rule_.to_frame()["points"])
    curve = tradeoff_curve(model, X, y, sensitive_features=group, tols=[0.02, 0.2])
    assert curve["gap"].iloc[0] <= 0.02 < curve["gap"].iloc[1] <= 0.2


def test_what_cannot_be_met_or_read_is_refused_by_name():
    X, y, group = applicants(1000)
    given = {"X": X, "y": y, "sensitive_features": group}
    with pytest.raises(InfeasibleConstraintError, match="Score adjustment cannot meet"):
        adjustment(constraints=Capacity(0.9, 0.8), min_score=0.7).fit(**given)
    with pytest.raises(ValueError, match="mode must be one of"):
        adjustment(mode="soft").fit(**given)
    with pytest.raises(ValueError, match="'town' a direction"):
        adjustment(monotonic_cst={"town": 1}).fit(**given)


@pytest.mark.parametrize("mode", ["free", "shrink"])
def test_noise_and_a_row_number_get_no_points(mode):
    for seed in range(5):
        X, y, group = applicants(4000, seed)
        model = adjustment(mode=mode, tol=0.1, special_codes={"income": [NO_RECORD]})
        model.fit(X.assign(row=X.index), y, sensitive_features=group)
        assert "income" in model.rule_.columns and not {"noise", "row"} & set(model.rule_.columns)


def test_shrinking_gives_no_points_to_a_column_that_the_model_ignores():
    X, y, group = normal_columns(20_000, 0, 2, 0.8)
    X = X.drop(columns="score")
    X["like"] = X["x0"] + np.random.default_rng(1).normal(size=len(X)) / 2
    blind = make_pipeline(make_column_transformer(("passthrough", [0, 1])), LogisticRegression())
    model = ScoreAdjustmentClassifier(blind, mode="shrink", tol=0.2)
    assert model.fit(X, y, sensitive_features=group).rule_.columns == ["x0", "x1"]


def test_a_looser_bound_is_not_harder_on_tied_scores(reference_data):
    people = reference_data("raw/compas.csv.gz").query("race in ['African-American', 'Caucasian']")
    X = people[["age", "priors_count"]].assign(score=people["decile_score"] * 1.0)
    for tol in (0.1, 0.2, 0.3, 0.9):
        asked = [Parity(DP, tol), Capacity(0.55, 0.53)]
        model = adjustment(constraints=asked, lower_is_better=True, pos_label=0)
        model.fit(X, people["two_year_recid"], sensitive_features=people["race"])
        assert 0.53 <= np.mean(model.predict(X) == 0) <= 0.55


def test_of_very_many_tests_the_telling_ones_are_kept():
    X, y, group = normal_columns(3000, 0, 2, 1.0)
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(3000, 80))).add_prefix("noise")
    model = adjustment().fit(noise.join(X), y, sensitive_features=group)
    assert model.rule_.columns == ["x0", "x1"]


@pytest.mark.parametrize("asked", [Parity(DP, ratio=0.8), [Parity(DP, 0.05), Capacity(0.405, 0.4)]])
def test_on_adult_the_small_races_leave_a_useful_rule(asked, adult):
    X = adult.X.drop(columns=["race", "sex"]).assign(score=adult.scores)
    for rows in (slice(0, None, 4), slice(1, None, 4), slice(2, None, 4)):
        model = adjustment(constraints=asked)
        model.fit(X[rows], adult.y[rows], sensitive_features=adult.X["race"][rows])
        # A lottery that accepts 40% has an accuracy of 0.55.
        assert model.predict(X).mean() > 0.05 and model.score(X, adult.y) > 0.65
