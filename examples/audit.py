"""Audit one lender's decisions, scores and loan amounts, on records with unknown races.

Run it with the path of the HMDA table of docs/benchmarks.md, or with none for the bundled Adult,
in which a high income stands for a good price and the hours of work for the amount.
"""

import sys

import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import KFold, cross_val_predict

from fair_odt_adapters import compare
from fair_odt_plugins import Parity, audit_amounts, audit_scores, monitor
from fair_odt_plugins.datasets import load_adult


def hmda(path):
    """The groups come as 0/1 columns, which are all blank where the applicant gave no answer."""
    loans = pd.read_csv(path)
    races = loans[["white", "black", "asian", "amind", "hipac"]] == 1
    race = races.idxmax(axis=1).str.title().where(races.any(axis=1))
    groups = pd.DataFrame({"race": race, "sex": loans["female"].map({0: "Male", 1: "Female"})})
    X = loans.loc[:, "term_360":"debt_to_income_ratio_std"]
    return X, loans["high_priced"] == 0, groups, "loan_amount_std"


def adult():
    """Adult has everybody's race, so one in seven is hidden here."""
    people = load_adult()
    race = people["race"].mask(people.index % 7 == 0, "Race Not Available")
    X = people[["age", "education_num", "capital_gain", "hours_per_week"]]
    return X, people["income"] == ">50K", people[["sex"]].assign(race=race), "hours_per_week"


X, favourable, groups, amount = hmda(sys.argv[1]) if sys.argv[1:] else adult()

people = {"sensitive_features": groups, "missing_groups": "ignore", "min_share": 0.02}

# Who got a good price: no model is needed.
decisions = monitor(favourable, pos_label=True, **people)
print(decisions)
decisions.to_html("audit.html", decisions=("given a good price", "given a high price"))

# How a model that predicts it treats each group, on rows that it was not trained on.
model = HistGradientBoostingClassifier(max_iter=50, random_state=0)
folds = KFold(3, shuffle=True, random_state=0)
chances = cross_val_predict(model, X, favourable, cv=folds, method="predict_proba")[:, 1]
scores = audit_scores(chances, favourable, reference="White", pos_label=True, **people)
print(scores)
scores.to_html("scores.html", model_name="the pricing model")

# Whether people who are otherwise alike get loans of the same size.
amounts = audit_amounts(
    X[amount],
    controls=X.drop(columns=amount),
    reference={"race": "White", "sex": "Male"},
    lower_is_better=False,
    tol=round(0.1 * X[amount].std(), 2),
    **people,
)
print(amounts)
amounts.to_html("amounts.html", amount_name="the loan amount")

# Whether the model has a less discriminatory alternative.
review = compare(
    model,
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
print("\nWrote audit.html, scores.html, amounts.html and report.html. Open them in a browser.")
