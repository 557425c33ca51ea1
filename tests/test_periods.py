"""Monitoring over time: false alarms, late drifts, and reports that are extended and stored."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fair_odt_adapters.fairlearn import RejectOptionClassifier
from fair_odt_plugins import (
    Capacity,
    GroupShares,
    MinimumRate,
    Parity,
    load_report,
    monitor,
)
from fair_odt_plugins.evidence import watch
from fair_odt_plugins.problem import Blocks, Confusion

DP = "demographic_parity"
MONTHS = pd.period_range("2024-01", periods=24, freq="M")


def alarms(constraint, rates, rows, runs=150):
    """For each run, whether it is broken by each period. `rates` is by period and group."""
    rates = np.asarray(rates)
    rng = np.random.default_rng(0)
    blocks = Blocks.numbered(rates.shape[1])
    found = []
    for accepted in rng.binomial(rows, rates, (runs, *rates.shape)):
        counts = np.zeros((*rates.shape, 2, 2))
        counts[..., 0, :] = np.stack([np.array(rows) - accepted, accepted], axis=-1)
        periods = [(blocks, Confusion.of_counts(each)) for each in counts]
        found.append(watch(constraint, periods, np.ones(rates.shape, bool), 0.05).is_broken)
    return np.array(found)


@pytest.mark.parametrize(
    ("constraint", "at_bound", "beyond", "rows"),
    [
        (Parity(DP, 0.05), [0.5, 0.45], [0.5, 0.425], 1000),
        (Parity(DP, ratio=0.8), [0.1, 0.08, 0.08], [0.1, 0.08, 0.04], [2000, 300, 100]),
        (MinimumRate("selection_rate", 0.3), [0.3, 0.3], [0.3, 0.2], 20),
        (Capacity(at_most=0.2, at_least=0.1), [0.2, 0.2], [0.21, 0.21], 100_000),
    ],
    ids=str,
)
def test_alarms_are_rare_at_the_bound_and_usual_beyond_it(constraint, at_bound, beyond, rows):
    assert alarms(constraint, [at_bound] * 24, rows)[:, -1].mean() <= 0.05
    assert alarms(constraint, [beyond] * 24, rows, 40)[:, -1].mean() >= 0.8


def test_swings_of_the_approval_rate_raise_no_false_alarm():
    rates = [[level + 0.05, level] for level in (0.02, 0.9, 0.5, 0.1) * 6]
    assert alarms(Parity(DP, 0.05), rates, 1000)[:, -1].mean() <= 0.05


def two_years(gaps, seed=0, rows=2000):
    rng = np.random.default_rng(seed)
    month = np.arange(len(gaps)).repeat(rows)
    sex = rng.choice(["f", "m"], len(month))
    score = rng.random(len(month)) - np.array(gaps)[month] * (sex == "f")
    table = {"month": MONTHS[month], "sex": sex, "score": score, "decision": (score > 0.5) * 1}
    return pd.DataFrame(table)


def watched(table, **options):
    given = {"sensitive_features": table["sex"], "periods": table["month"], "constraints": DP}
    return monitor(table["decision"], scores=table["score"], tol=0.05, **given | options)


def test_a_late_drift_is_caught_though_the_whole_looks_fair():
    table = two_years([0] * 17 + [0.12] * 7)
    report = watched(table.sample(frac=1, random_state=0))
    status = report.by_period["status"]
    assert set(status["2024-07":"2025-05"]) == {"held"} and "held" not in set(status["2025-07":])
    assert report.status == status.iloc[-1] == "broken" and report.bounds["estimate"].item() < 0.05
    alarm = status.eq("broken").idxmax()
    then = 100 * report.by_period["gap"][alarm]
    assert (
        f"not met. The alarm was raised in {alarm}, when the gap was {then:.1f}" in report.to_html()
    )

    rates = table.groupby(["month", "sex"])["decision"].mean().unstack()
    np.testing.assert_allclose(report.by_period["gap"], (rates["m"] - rates["f"]).abs())
    by_month = table.groupby("month")
    np.testing.assert_allclose(report.by_period["selection_rate"], by_month["decision"].mean())
    np.testing.assert_allclose(report.by_period["score_std"], by_month["score"].std(ddof=0))
    early = table[table["month"] <= "2024-08"]
    assert report.shifts == [
        f"The share accepted is {by_month['decision'].mean().iloc[-1]:.1%} in 2025-12, against "
        f"{early['decision'].mean():.1%} in 2024-01 to 2024-08.",
        f"The mean score is {by_month['score'].mean().iloc[-1]:.4g} in 2025-12, against "
        f"{early['score'].mean():.4g} in 2024-01 to 2024-08.",
    ]
    assert not watched(two_years([0] * 24)).shifts


@pytest.mark.parametrize("estimated", [False, True])
def test_a_stored_report_is_extended_without_its_rows(tmp_path, estimated):
    table = two_years([0.02] * 3 + [0.2] * 3)
    table.loc[(table["month"] > "2024-02") & (table.index % 9 == 0), "sex"] = "x"

    def report_on(rows):
        groups = rows["sex"]
        if estimated:
            chance = np.where(groups == "f", 0.8, 0.2)
            groups = GroupShares({"f": chance, "m": 1 - chance}, index=rows.index)
        return watched(rows, sensitive_features=groups, min_share=0.05)

    path = tmp_path / "report.json"
    statuses = []
    for _, rows in table.groupby("month"):
        report = load_report(path).extend(report_on(rows)) if statuses else report_on(rows)
        report.save(path)
        statuses.append(report.status)
    whole = report_on(table)
    assert str(load_report(path)) == str(whole) and statuses == whole.by_period["status"].tolist()
    assert load_report(path).to_html() == whole.to_html()
    assert statuses[-1] == "broken" and path.stat().st_size < 30_000


def test_a_rule_is_watched_by_its_own_bound_and_keeps_its_fitted_rates(tmp_path):
    table = two_years([0.1] * 3)
    y = table["score"] + np.random.default_rng(1).normal(0, 0.2, len(table)) > 0.5
    scores = table["score"].clip(0, 1)
    model = RejectOptionClassifier("precomputed").fit(scores, y, sensitive_features=table["sex"])
    monitor(model, scores, y, sensitive_features=table["sex"], periods=table["month"]).save(
        tmp_path / "r"
    )
    report = load_report(tmp_path / "r")
    groups = report.by_group
    np.testing.assert_allclose(groups["fitted_true_positive_rate"], groups["true_positive_rate"])
    assert report.bounds["estimate"].item() == pytest.approx(model.rule_.gap)
    np.testing.assert_allclose(
        report.by_period["score_mean"], scores.groupby(table["month"]).mean()
    )


def test_what_would_void_the_risk_is_refused(tmp_path):
    january, february = (rows for _, rows in two_years([0, 0], rows=200).groupby("month"))
    report = watched(february)
    for later, message in [
        (watched(february, periods="2024-02"), "has the period '2024-02' already"),
        (watched(january), "2024-01 is not after"),
        (watched(february, periods=pd.Timestamp("2024-02-01")), "is not written like"),
        (watched(january, periods=None), "made with periods="),
        (watched(january, periods="2024-03", confidence=0.9), "confidence=0.9 "),
        (
            watched(january.assign(month="2025-01", sex=january["sex"].str.upper())),
            "Spell them one way",
        ),
        (
            watched(january, periods="2024-03", sensitive_features=list(january["sex"])),
            "by 'sex', and the new",
        ),
    ]:
        with pytest.raises(ValueError, match=message):
            report.extend(later)
    report.save(tmp_path / "report.json")
    document = json.loads((tmp_path / "report.json").read_text())
    document["tally"]["counts"][0][0][2][1] += 1
    (tmp_path / "report.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match="checksum does not match"):
        load_report(tmp_path / "report.json")


@pytest.mark.parametrize(
    "periods",
    [
        [9, 10, 11],
        ["2023-12", "2024-2", "2024-10"],
        ["week 2", "week 10", "week 11"],
        ["2023Q4", "2024Q1", "2024Q2"],
        pd.to_datetime(["2023-12-31", "2024-01-02", "2024-02-01"]),
        pd.Categorical(["Dec", "Jan", "Feb"], ["Dec", "Jan", "Feb"], ordered=True),
    ],
)
def test_periods_are_put_in_the_order_of_time(periods):
    table = two_years([0], rows=30).assign(month=pd.Series(periods).iloc[[2, 0, 1] * 10].array)
    assert watched(table).by_period.index.tolist() == list(periods)


@pytest.mark.parametrize("periods", [["Jan", "Feb"], ["12/2023", "01/2024"], ["1/2/24", "2/1/24"]])
def test_an_unclear_order_is_refused(periods):
    with pytest.raises(ValueError, match=r"order of the periods .* is not clear"):
        watched(two_years([0], rows=30), periods=periods * 15)


@pytest.mark.parametrize(("refused", "accepted"), [(False, True), ("no", "yes")])
@pytest.mark.parametrize("decision", [0, 1])
def test_a_small_period_may_have_only_one_decision(refused, accepted, decision):
    given = {"sensitive_features": list("ffmm"), "pos_label": accepted}
    report = monitor([refused, accepted] * 2, periods=1, **given)
    report = report.extend(monitor([[refused, accepted][decision]] * 4, periods=2, **given))
    assert report.by_period["selection_rate"].tolist() == [0.5, decision]


def test_the_first_version_of_the_file_opens():
    report = load_report(Path(__file__).parent / "stored" / "reports" / "v1.json")
    assert report.by_group["rows"].sum() == 12_000 and report.status == "broken"
    assert report.by_period.index.tolist() == [str(month) for month in MONTHS[:6]]


@pytest.mark.parametrize("bound", [Parity(DP, 0.05), Parity(DP, ratio=0.9)], ids=str)
@pytest.mark.parametrize("gaps", [[0] * 12, [0.03] * 12, [0] * 6 + [0.12] * 6])
def test_the_table_by_period_agrees_with_the_one_that_has_the_intervals(bound, gaps):
    table = two_years(gaps)
    report = monitor(
        table["decision"],
        sensitive_features=table["sex"],
        periods=table["month"],
        constraints=bound,
    )
    full = report.by_period_and_constraint
    assert report.by_period["status"].tolist() == full["status"].tolist()
    assert report.by_period[bound.column].tolist() == full["estimate"].tolist()
