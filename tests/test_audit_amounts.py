"""Audits of prices and salaries, against SciPy, statsmodels and known populations."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from scipy import stats

from fair_odt_plugins import GroupShares, audit_amounts


def loans(n_rows=3000):
    rng = np.random.default_rng(0)
    race = rng.choice(["Asian", "Black", "White"], n_rows, p=[0.1, 0.2, 0.7])
    table = pd.DataFrame({"race": race, "sex": rng.choice(["f", "m"], n_rows)})
    table["score"] = rng.normal(700 - 30 * (race == "Black"), 40)
    table["product"] = rng.choice(["arm", "fixed", "jumbo"], n_rows)
    effects = -0.01 * table["score"] + 0.3 * (table["product"] == "jumbo") + 0.2 * (race == "Black")
    return table.assign(apr=12 + effects + rng.lognormal(-1, 0.7, n_rows))


LOANS = loans()
CONTROLS = LOANS[["score", "product"]]


def audit(amounts=LOANS["apr"], **options):
    given = {"sensitive_features": LOANS["race"], "lower_is_better": True, "reference": "White"}
    return audit_amounts(amounts, **given | options)


def regression(table, controls="score + product"):
    formula = f"apr ~ C(race, Treatment('White')) + {controls}"
    fit = smf.ols(formula, table).fit(cov_type="HC2")
    return fit.params.filter(like="race").to_numpy(), fit.bse.filter(like="race").to_numpy()


def test_the_raw_figures_are_welchs():
    row = audit().by_group.loc["Black"]
    black, white = (LOANS["apr"][LOANS["race"] == name] for name in ("Black", "White"))
    welch = stats.ttest_ind(black, white, equal_var=False)
    assert row["mean"] == pytest.approx(black.mean())
    assert row["difference"] == pytest.approx(black.mean() - white.mean())
    assert row["difference"] / row["difference_se"] == pytest.approx(welch.statistic)
    ends = row["difference_low"], row["difference_high"]
    assert ends == pytest.approx(tuple(welch.confidence_interval()), rel=0.01)
    cohens_d = stats.ttest_ind(black, white).statistic * np.sqrt(1 / len(black) + 1 / len(white))
    assert row["standardized_difference"] == pytest.approx(cohens_d)


@pytest.mark.parametrize(
    "controls",
    [
        CONTROLS,
        pl.from_pandas(CONTROLS),
        CONTROLS.to_numpy(),
        CONTROLS.assign(
            twice=2 * CONTROLS["score"], constant=1.0, flag=CONTROLS["product"] == "arm"
        ),
        CONTROLS.assign(score=1e9 + 1e3 * CONTROLS["score"]),
    ],
    ids=["pandas", "polars", "array", "redundant", "rescaled"],
)
def test_the_adjusted_figures_are_statsmodels(controls):
    table = audit(controls=controls).by_group.drop("White")
    differences, errors = regression(LOANS)
    assert table["adjusted_difference"].to_numpy() == pytest.approx(differences)
    assert table["adjusted_difference_se"].to_numpy() == pytest.approx(errors)


def test_rows_that_are_alone_in_a_category_change_nothing():
    branch = pd.Categorical(np.where(LOANS.index < 20, LOANS.index, -1 - LOANS.index % 400))
    table = audit(controls=CONTROLS.assign(branch=branch)).by_group.drop("White")
    others = LOANS.assign(branch=np.asarray(branch))[20:]
    differences, errors = regression(others, "score + product + C(branch)")
    assert table["adjusted_difference"].to_numpy() == pytest.approx(differences)
    assert table["adjusted_difference_se"].to_numpy() == pytest.approx(errors)


def test_the_verdict_is_on_the_adjusted_figure_and_on_harm():
    verdicts = [audit(tol=tol, controls=CONTROLS).status for tol in (0.1, 0.2, 0.3)]
    assert verdicts == ["broken", "undecided", "held"]
    assert audit(tol=0.3).status == "broken" and audit().status is None
    as_limit = audit(-LOANS["apr"], tol=0.3, lower_is_better=False)
    pd.testing.assert_frame_equal(as_limit.bounds, audit(tol=0.3).bounds)
    against_the_worst = audit(tol=0.3, reference="Black")
    assert against_the_worst.status == "held"
    assert "The reference is itself worse off" in against_the_worst.summary()
    assert audit(tol=0.3, reference=None).status == "broken"


def test_each_column_has_its_own_rows_and_reference():
    groups = LOANS[["race", "sex"]].mask(LOANS.index.to_series() % 7 == 0, "Not provided", axis=0)
    groups["sex"] = LOANS["sex"]
    found = audit(sensitive_features=groups, controls=CONTROLS, missing_groups="ignore", tol=0.1)
    differences, _ = regression(LOANS[LOANS.index % 7 > 0])
    by_race = found.by_attribute.loc["race"]
    assert by_race["adjusted_difference"].tolist() == pytest.approx([*differences, 0])
    assert found.by_attribute.loc["sex", "rows"].sum() == 3000
    assert found.unknown_rows == 3000 - found.by_group["rows"].sum() == 429
    assert "race is 'Not provided' in 429 rows" in str(found)
    assert found.bounds["status"].tolist() == ["broken", "held", "broken"]
    both = audit(sensitive_features=LOANS[["race", "sex"]], reference={"sex": "m", "race": "White"})
    assert both.references == {"race": "White", "sex": "m", "race and sex together": ("White", "m")}


@pytest.mark.parametrize(("rows", "cause"), [(1, "under 30"), (29, "under 30"), (40, "one amount")])
def test_a_group_that_shows_too_little_is_never_held(rows, cause):
    race = LOANS["race"].mask(LOANS.index < rows, "Pacific")
    amounts = LOANS["apr"].mask(LOANS.index < rows, 5.0)
    found = audit(amounts, sensitive_features=race, controls=CONTROLS, tol=2)
    assert found.status == "undecided" and cause in found.summary() and found.to_html()
    assert audit(amounts, sensitive_features=race, tol=2, min_share=0.02).status == "held"


def test_a_group_that_a_control_gives_away_has_no_adjusted_figure():
    found = audit(controls=CONTROLS.assign(tribal=LOANS["race"] == "Asian"), tol=2)
    assert found.by_group["adjusted_difference"].isna().tolist() == [True, False, False]
    assert found.status == "undecided" and "no adjusted difference: race = Asian" in str(found)


def test_intervals_cover_skewed_amounts_in_a_group_of_fifty():
    rng = np.random.default_rng(0)
    group = np.repeat(["few", "many"], [50, 500])
    covered, held = [], []
    for _ in range(1000):
        control = rng.normal(group == "few")
        amounts = rng.lognormal(size=550) + control + 0.5 * (group == "few")
        found = audit(
            amounts, sensitive_features=group, reference="many", controls=control, tol=0.5
        )
        row = found.by_group.loc["few"]
        truths = {"mean": np.exp(0.5) + 1.5, "difference": 1.5, "adjusted_difference": 0.5}
        covered.append(
            [row[f"{n}_low"] <= truth <= row[f"{n}_high"] for n, truth in truths.items()]
        )
        held.append(found.status == "held")
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.025)
    assert np.mean(held) <= 0.05


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lower_is_better": None}, "lower_is_better=True for a price"),
        ({"reference": "white"}, "not among the groups of race"),
        ({"reference": {"ethnicity": "White"}}, "reference names 'ethnicity'"),
        ({"controls": LOANS[["score", "race", "product"]]}, "from the controls 'race', so"),
        ({"controls": CONTROLS.shift()}, "controls column 'score' is missing"),
        ({"controls": CONTROLS[:5]}, "controls has 5"),
        ({"controls": LOANS[["score"]].astype(str)}, "numbers as text"),
        ({"controls": CONTROLS.assign(loan=pd.Categorical(range(3000)))}, "the most is 3,000"),
        ({"amounts": LOANS["apr"].shift()}, "amounts column 'apr' is missing"),
        ({"sensitive_features": ["White"] * 3000}, "no two known groups"),
        ({"sensitive_features": LOANS["race"].shift()}, "missing_groups"),
        ({"sensitive_features": GroupShares(np.full((3000, 2), 0.5))}, "not GroupShares"),
        ({"tol": -1}, "tol must be"),
    ],
)
def test_what_it_cannot_take_is_refused_by_name(options, message):
    with pytest.raises(ValueError, match=message):
        audit(**options)


def test_the_page_has_the_figures_and_names_stay_text():
    found = audit(
        sensitive_features=LOANS["race"].replace("Black", "<b>"), controls=CONTROLS, tol=0.1
    )
    page = found.to_html(amount_name="<i>")
    assert "<b>" not in page and "<i>" not in page and "The requirement is not met" in page
    assert f"{regression(LOANS)[0][1]:.3f} above that of race = White" in page


def test_jobs_that_nearly_part_the_sexes_give_no_false_verdict():
    """Only the two women in the office can be compared with any man."""
    sex = np.repeat(["f", "m"], 150)
    job = np.repeat(["nurse", "office", "driver"], [148, 32, 120])
    rng = np.random.default_rng(0)
    terms = {"sensitive_features": sex, "reference": "m", "lower_is_better": False, "tol": 1000}
    verdicts = [
        audit(rng.normal(50_000 - 1000 * (sex == "f"), 4000), controls=job, **terms).status
        for _ in range(300)
    ]
    assert "held" not in verdicts and verdicts.count("broken") <= 0.025 * 300


def test_a_broken_bound_names_the_group_that_shows_it():
    race = LOANS["race"].mask(LOANS.index == LOANS["apr"].idxmax(), "Pacific")
    assert audit(sensitive_features=race, tol=0.1).bounds["worst"].item() == "race = Black"
