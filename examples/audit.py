"""Audit and review mortgage pricing on records as they come, with their unknown races.

Run it with the path of the HMDA table of docs/benchmarks.md, or with none for the bundled Adult.
"""

import sys

import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

from fair_odt_adapters import compare
from fair_odt_plugins import Parity, monitor
from fair_odt_plugins.datasets import load_adult


def hmda(path):
    """The groups come as 0/1 columns, which are all blank where the applicant gave no answer."""
    loans = pd.read_csv(path)
    races = loans[["white", "black", "asian", "amind", "hipac"]] == 1
    race = races.idxmax(axis=1).str.title().where(races.any(axis=1))
    groups = pd.DataFrame({"race": race, "sex": loans["female"].map({0: "Male", 1: "Female"})})
    return loans.loc[:, "term_360":"debt_to_income_ratio_std"], loans["high_priced"] == 0, groups


def adult():
    """Adult has everybody's race, so one in seven is hidden here."""
    people = load_adult()
    race = people["race"].mask(people.index % 7 == 0, "Race Not Available")
    X = people[["age", "education_num", "capital_gain", "hours_per_week"]]
    return X, people["income"] == ">50K", people[["sex"]].assign(race=race)


X, favourable, groups = hmda(sys.argv[1]) if sys.argv[1:] else adult()

# What happened to people: no model is needed.
audit = monitor(
    favourable, sensitive_features=groups, pos_label=True, missing_groups="ignore", min_share=0.02
)
print(audit)
audit.to_html("audit.html")

# Whether a model that predicts it has a less discriminatory alternative.
review = compare(
    HistGradientBoostingClassifier(max_iter=50),
    X,
    favourable,
    sensitive_features=groups,
    constraints=Parity("demographic_parity", ratio=0.8, by="race", reference="White"),
    methods=["score_adjustment", "without_drivers"],
    pos_label=True,
    approval_rate=favourable.mean(),
    missing_groups="ignore",
)
print(review)
review.to_html("report.html")
print("\nWrote audit.html and report.html. Open them in a browser.")
