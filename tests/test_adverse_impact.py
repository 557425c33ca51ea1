"""Tables of counts, ratios to a reference, and Fisher's test."""

from math import comb

import numpy as np
import pandas as pd
import pytest

from fair_odt_plugins import GroupShares, Parity, monitor


def people(**groups):
    """Each group as (accepted, all)."""
    decisions = np.concatenate([np.arange(rows) < accepted for accepted, rows in groups.values()])
    names = np.repeat(list(groups), [rows for _, rows in groups.values()])
    return {"rule": decisions, "sensitive_features": pd.Series(names, name="race")}


def test_a_first_period_is_broken_when_its_own_interval_misses_the_bound():
    batch = people(a=(1000, 2000), b=(700, 2000))
    report = monitor(**batch, periods="2024-01")
    assert report.bounds["high"].item() < 0.8
    assert report.status == "broken"
    fair = monitor(**people(a=(1000, 2000), b=(1000, 2000)), periods="2024-02")
    assert report.extend(fair).by_period["status"].tolist() == ["broken", "broken"]


def test_a_batch_in_which_nobody_is_accepted_gets_a_whole_sentence():
    note = monitor(**people(a=(0, 200), b=(0, 200))).bounds["note"].item()
    assert note.endswith("give the accepted and the refused together")


def test_berkeleys_admissions_as_a_table_of_counts():
    report = monitor(
        [1, 0, 1, 0], sensitive_features=list("mmff"), counts=[1198, 1493, 557, 1278], pos_label=1
    )
    assert (report.status, report.n_rows) == ("broken", 4526)
    assert report.bounds["estimate"].item() == pytest.approx(0.682, abs=5e-4)


@pytest.mark.parametrize("kind", ["decisions", "scores", "gaps", "shares"])
def test_counts_give_the_report_of_the_repeated_rows(kind):
    rng = np.random.default_rng(0)
    n = 300
    counts = rng.integers(0, 9, n)
    score = rng.random(n)
    y = (rng.random(n) < score) * 1.0
    columns = {
        "scores": score,
        "y": np.where(score > 0.7, y, np.nan) if kind == "gaps" else y,
        "sensitive_features": rng.choice(["a", "b", "unknown"], n),
        "periods": rng.integers(1, 4, n),
    }
    if kind != "scores":
        columns["rule"] = (score > 0.4) * 1
    chance = rng.random(n)

    def report(rows, **more):
        given = {name: values[rows] for name, values in columns.items()}
        if kind == "shares":
            shares = pd.DataFrame({"a": chance[rows], "b": 1 - chance[rows]})
            given["sensitive_features"] = GroupShares(shares)
        return monitor(**given, missing_groups="ignore", missing_labels="ignore", **more)

    counted = report(np.arange(n), counts=counts)
    repeated = report(np.arange(n).repeat(counts))
    assert counted.summary() == repeated.summary()
    pd.testing.assert_frame_equal(counted.by_group, repeated.by_group)
    pd.testing.assert_frame_equal(counted.by_period, repeated.by_period)


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ([0.3, 0.2, 0.1, 0.4], "whole numbers of people"),
        ([5, 5, -1, 5], "counts is negative"),
        ([5, 5, None, 5], "counts is missing"),
        ([1e9] * 4, "the most is 3,000,000,000"),
        ([5, 5, 5], "counts has 3"),
        ([5, 5, 0, 0], "every row of the period 2"),
    ],
)
def test_bad_counts_are_refused(counts, message):
    with pytest.raises(ValueError, match=message):
        monitor([1, 0, 1, 0], sensitive_features=list("mfmf"), counts=counts, periods=[1, 1, 2, 2])


def test_a_group_is_named_with_its_column():
    row = np.arange(1000)
    flags = {"veteran": row < 43, "disabled": row >= 957, "over_40": row % 2 == 0}
    groups = pd.DataFrame({name: np.where(flag, "Yes", "No") for name, flag in flags.items()})
    bounds = [Parity("demographic_parity", ratio=0.8, by=name) for name in flags]
    summary = monitor(row % 3 > 0, sensitive_features=groups, constraints=bounds).summary()
    assert "veteran = 'Yes' (43), disabled = 'Yes' (43)." in summary
    coded = monitor(row > 400, sensitive_features=pd.Series(1 + (row > 500), name="sex"))
    assert "lower for “sex = 1” than for “sex = 2”" in coded.to_html()


def fisher(first, second):
    """By the sum over every table with these margins, in exact arithmetic."""
    (a, n), (b, m) = first, second
    ways = [comb(n, k) * comb(m, a + b - k) for k in range(min(n, a + b) + 1)]
    return sum(each for each in ways if each <= ways[a]) / comb(n + m, a + b)


def test_a_significant_observed_ratio_is_stated_beside_an_undecided_verdict():
    report = monitor(**people(a=(48, 80), b=(12, 40)))
    assert report.status == "undecided"
    assert report.by_group["ratio_to_reference"].tolist() == pytest.approx([1, 0.5])
    assert report.by_group["p_value"].tolist() == pytest.approx([1, fisher((48, 80), (12, 40))])
    for text in (report.summary(), report.to_html()):
        assert "for race = b (0.500 of the highest, p = 0.003)." in text


@pytest.mark.parametrize("low", [(3, 10), (4800, 10_000)], ids=["by chance", "at four fifths"])
def test_it_takes_both_a_low_ratio_and_significance(low):
    assert "Fisher" not in monitor(**people(a=(6000, 10_000), b=low)).summary()


@pytest.mark.parametrize("by", [None, "race"])
def test_the_ratios_that_were_judged_are_shown(by):
    batch = people(White=(6000, 10_000), Black=(5200, 10_000), Asian=(7500, 10_000))
    if by:
        race = batch["sensitive_features"]
        batch["sensitive_features"] = pd.DataFrame({"odd": race.index % 2, "race": race})
    bound = Parity("demographic_parity", ratio=0.8, reference="White", by=by)
    report = monitor(**batch, constraints=bound)
    table = report.by_attribute.loc["race"]
    assert table["ratio_to_reference"].tolist() == pytest.approx([1.25, 52 / 60, 1])
    assert table.loc["Black", "impact_ratio"] == pytest.approx(52 / 75)
    assert report.status == "held" and "1.2500" in str(report)
    assert 'data-label="Ratio to White">0.867' in report.to_html()
    assert "Fisher" not in report.summary()


def test_each_stratum_has_its_own_test():
    north, south = people(a=(48, 80), b=(12, 40)), people(a=(5, 50), b=(20, 60))
    both = {name: np.concatenate([north[name], south[name]]) for name in north}
    report = monitor(**both, control_features=["north"] * 120 + ["south"] * 110)
    expected = [1, fisher((48, 80), (12, 40)), fisher((5, 50), (20, 60)), 1]
    assert report.by_group["p_value"].tolist() == pytest.approx(expected)


def test_an_intersection_as_the_reference_gives_each_column_its_own():
    batch = people(White=(600, 1000), Black=(330, 1000), Asian=(900, 1000))
    race = batch["sensitive_features"]
    batch["sensitive_features"] = pd.DataFrame({"race": race, "odd": race.index % 2})
    bound = Parity("demographic_parity", ratio=0.8, reference=("White", 1))
    table = monitor(**batch, constraints=bound).by_attribute
    assert table.loc[("race", "Black"), "ratio_to_reference"] == pytest.approx(0.55)
    with pytest.raises(ValueError, match="a tuple in their order"):
        Parity("demographic_parity", ratio=0.8, reference={"race": "White", "odd": 1})
