"""Audits of decisions and scores, against pandas."""

from html.parser import HTMLParser

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

from fair_odt_plugins import GroupShares, MinimumRate, Parity, monitor, monitor_lazy

DP = "demographic_parity"
IGNORE = {"missing_groups": "ignore"}


def applicants(n=6000, seed=0):
    rng = np.random.default_rng(seed)
    races = ["White", "Black", "Asian", "Pacific", "Race Not Available", None]
    table = pd.DataFrame(
        {
            "race": rng.choice(races, n, p=[0.45, 0.25, 0.17, 0.01, 0.07, 0.05]),
            "sex": rng.choice(["f", "m", None], n, p=[0.47, 0.48, 0.05]),
            "month": rng.choice(["2024-9", "2024-10", "2024-11"], n),
        }
    )
    table["score"] = rng.normal(size=n) - 3 * (table["race"] == "Pacific")
    table["hired"] = (table["score"] > -0.8) * 1
    table["good"] = (table["score"] + rng.normal(size=n) > 0) * 1.0
    return table


TABLE = applicants()
KNOWN = TABLE.replace("Race Not Available", None)
GROUPS = TABLE[["race", "sex"]]


def test_it_gives_each_attribute_and_their_intersection():
    with pytest.raises(ValueError, match="missing_groups"):
        monitor(TABLE["hired"], sensitive_features=GROUPS)
    report = monitor(TABLE["hired"], sensitive_features=GROUPS, **IGNORE)
    tables = {by: report.by_attribute.loc[by] for by in ("race", "sex")}
    for by, table in [*tables.items(), (["race", "sex"], report.by_group)]:
        expected = KNOWN.groupby(by)["hired"].agg(["size", "mean"])
        table = table.sort_index()
        assert table.index.tolist() == expected.index.tolist()
        assert table["rows"].tolist() == expected["size"].tolist()
        np.testing.assert_allclose(table["selection_rate"], expected["mean"])
        np.testing.assert_allclose(table["impact_ratio"], expected["mean"] / expected["mean"].max())
    lowest = [each["impact_ratio"].min() for each in (*tables.values(), report.by_group)]
    np.testing.assert_allclose(report.bounds["estimate"], lowest)
    assert report.bounds["status"].tolist() == ["broken", "held", "broken"]
    assert report.unknown_rows == KNOWN[["race", "sex"]].isna().any(axis=1).sum()
    assert report.unknown_by_attribute == KNOWN[["race", "sex"]].isna().sum().to_dict()
    assert "On 6,000 rows" in str(report) and f"{report.unknown_rows:,} rows lack" in str(report)


def test_a_rare_group_is_shown_but_has_no_say():
    hired = TABLE["hired"].mask(TABLE.index % 4 == 0, 0).mask(TABLE["race"] == "Pacific", 1)
    given = {"sensitive_features": TABLE["race"], **IGNORE}
    assert monitor(hired, **given).status == "broken"
    report = monitor(hired, min_share=0.02, **given)
    assert report.status == "held" and "left out of the verdict: race = Pacific" in str(report)
    assert report.by_group["left_out"].to_dict() == {
        race: race == "Pacific" for race in ("Asian", "Black", "Pacific", "White")
    }
    rates = hired.groupby(KNOWN["race"]).mean()
    np.testing.assert_allclose(report.by_group["impact_ratio"], rates / rates.drop("Pacific").max())
    to_rare = Parity(DP, ratio=0.8, reference="Pacific")
    assert monitor(hired, min_share=0.02, constraints=to_rare, **given).status == "broken"
    alone = monitor(hired, min_share=0.5, **given)
    assert alone.status == "undecided" and "no two groups" in str(alone)


def test_scores_count_above_the_median_of_everybody():
    scores = TABLE["score"].round(1)
    expected = (scores > scores.median()).groupby(KNOWN["race"]).mean()
    given = {"sensitive_features": TABLE["race"], **IGNORE}
    report = monitor(scores=scores, **given)
    np.testing.assert_allclose(report.by_group["selection_rate"], expected)
    assert f"above the median, {scores.median():g}." in str(report)
    grades = scores.clip(-1, 1).round()
    for amounts in (scores, grades, 5.5 + (scores > 0)):
        with pytest.raises(ValueError, match=r"these are not decisions.*pass them as scores="):
            monitor(amounts, **given)
    assert "no score is above" in str(monitor(scores=np.ones(6000), **given))
    assert "higher scores are better" in monitor(scores=-scores, y=TABLE["good"], **given).notes[0]
    with pytest.raises(ValueError, match="There must be two"):
        monitor(grades.map({-1: "no", 0: "withdrew", 1: "yes"}), pos_label="yes", **given)


def test_outcomes_may_be_missing_only_if_that_is_allowed():
    y = TABLE["good"].mask(TABLE.index % 3 == 0)
    given = {"sensitive_features": TABLE["sex"], "constraints": [DP, "equalized_odds"], **IGNORE}
    with pytest.raises(ValueError, match="missing_labels"):
        monitor(TABLE["hired"], y=y, **given)
    given |= {"missing_labels": "ignore", "tol": 0.2}
    report = monitor(TABLE["hired"], y=y, **given)
    by_sex = TABLE["hired"].groupby(TABLE["sex"]).mean()
    np.testing.assert_allclose(report.by_group["selection_rate"], by_sex)
    assert report.status == "held" and "2,000 rows have no outcome" in str(report)
    with pytest.raises(ValueError, match="pass it as y="):
        monitor(TABLE["hired"], y, **given)
    assert "needs the labels" in str(monitor(TABLE["hired"], y=y * np.nan, **given))


def estimated(n, rng, by_group, by_probability):
    """Decisions, calibrated probabilities, the true groups and the population's gap."""
    chance = rng.beta(1, 2, n)
    is_b = rng.random(n) < chance
    decisions = rng.random(n) < 0.7 - by_group * is_b - by_probability * chance
    shares = GroupShares({"a": 1 - chance, "b": chance})
    # Under Beta(1, 2), the mean probability is 1/2 in group b, and 1/4 in group a.
    return decisions, shares, np.where(is_b, "b", "a"), by_group + by_probability / 4


@pytest.mark.parametrize("effects", [(0.1, 0), (0, 0.4), (0.05, 0.2)])
def test_with_probabilities_the_interval_spans_both_estimates_and_the_truth(effects):
    decisions, shares, true, gap = estimated(40_000, np.random.default_rng(0), *effects)
    report = monitor(decisions, sensitive_features=shares, constraints=DP, tol=0.05)
    (row,) = report.bounds.itertuples()
    assert row.weighted == pytest.approx(np.ptp(decisions @ shares / shares.sum()))
    assert row.linear == pytest.approx(np.ptp(np.linalg.lstsq(shares, decisions * 1.0)[0]))
    assert row.low < min(row.weighted, gap) and max(row.linear, gap) < row.high
    assert row.status != "held" and row.estimate == row.linear

    shares["group"] = np.where(np.arange(len(true)) % 10 == 0, true, None)
    checked = monitor(decisions, sensitive_features=shares, constraints=DP, tol=0.05)
    (narrow,) = checked.bounds.itertuples()
    assert narrow.low < gap < narrow.high and narrow.high - narrow.low < row.high - row.low
    shares["group"] = shares["group"].map({"a": "b", "b": "a"})
    assert "contradict the probabilities" in str(monitor(decisions, sensitive_features=shares))


def test_a_group_that_is_recorded_only_for_the_accepted_moves_no_estimate():
    decisions, shares, true, _ = estimated(40_000, np.random.default_rng(0), 0.16, 0)
    plain = monitor(decisions, sensitive_features=shares)
    shares["group"] = np.where(decisions, true, None)
    report = monitor(decisions, sensitive_features=shares)
    np.testing.assert_allclose(report.bounds["estimate"], plain.bounds["estimate"])
    assert report.status == "undecided" and "can neither check" in str(report)


def test_probabilities_for_race_work_beside_a_known_sex():
    decisions, shares, _, _ = estimated(6000, np.random.default_rng(1), 0.2, 0)
    alone = monitor(decisions, sensitive_features=shares).bounds.iloc[0]
    sex = TABLE["sex"].fillna("f")
    by_sex = monitor(decisions, sensitive_features=sex).bounds.iloc[0]
    both = shares.rename_axis(columns="race").assign(sex=sex)
    report = monitor(decisions, sensitive_features=both)
    assert report.bounds["weighted"].iloc[0] == pytest.approx(alone["weighted"])
    assert report.bounds["linear"].iloc[0] == pytest.approx(alone["linear"], abs=0.01)
    assert report.bounds["estimate"].iloc[1] == pytest.approx(by_sex["estimate"])
    assert report.by_attribute.loc[("race", "b"), "impact_ratio_linear"] == pytest.approx(
        alone["linear"]
    )
    assert "linear:" in report.to_html()


ENGINES = {
    "polars": lambda table: pl.from_pandas(table).lazy(),
    "duckdb": duckdb.from_df,
    "dask": lambda table: dd.from_pandas(table, npartitions=3),
}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("decision", ["hired", None])
def test_an_engine_gives_what_memory_does(engine, decision):
    table = TABLE.assign(good=TABLE["good"].mask(TABLE.index % 5 == 0))[:5999]
    terms = {"missing_labels": "ignore", "min_share": 0.02, **IGNORE}
    columns = {"sensitive_columns": ["race", "sex"], "score": "score", "decision": decision}
    lazy = monitor_lazy(ENGINES[engine](table), label="good", period="month", **columns, **terms)
    eager = monitor(
        table[decision] if decision else None,
        y=table["good"],
        scores=table["score"],
        sensitive_features=table[["race", "sex"]],
        periods=table["month"],
        **terms,
    )
    assert lazy.summary() == eager.summary()
    pd.testing.assert_frame_equal(lazy.by_group, eager.by_group)
    pd.testing.assert_frame_equal(lazy.volumes, eager.volumes)
    with pytest.raises(ValueError, match="score is missing or infinite in 1,200 rows"):
        monitor_lazy(ENGINES[engine](table), **columns | {"score": "good"}, **IGNORE)


def test_names_in_the_page_stay_text():
    name = "<script>alert('$x^$')</script>{{ 7 * 7 }}"
    groups = pd.DataFrame({name: KNOWN["race"].replace("Black", name), "sex": TABLE["sex"]})
    periods = pd.Categorical(TABLE["month"] + name, ordered=True)
    floor = MinimumRate("selection_rate", 0.1)
    report = monitor(
        TABLE["hired"],
        sensitive_features=groups,
        periods=periods,
        constraints=[Parity(DP, 0.1, by=name, reference=name), floor],
        **IGNORE,
    )
    tags, text = set(), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.handle_data = text.append
    parser.feed(report.to_html(decisions=(name, name), model_name=name))
    assert "script" not in tags and "img" in tags
    assert "".join(text).count(name) > 10
    assert f"{report.by_attribute.loc[(name, 'Pacific'), 'impact_ratio']:.3f}" in text


@pytest.mark.parametrize(("hired", "shown"), [(7997, ">0.7997<"), (8000, ">0.800<")])
def test_an_impact_ratio_just_under_the_bound_is_not_rounded_up_to_it(hired, shown):
    decisions = np.r_[np.arange(20_000) < hired, np.arange(20_000) < 10_000]
    report = monitor(decisions, sensitive_features=np.repeat(["f", "m"], 20_000))
    assert shown in report.to_html()
