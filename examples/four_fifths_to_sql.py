"""From a LightGBM model to a blind four-fifths rule at a fixed approval rate, and then to SQL."""

import duckdb
from lightgbm import LGBMClassifier
from sklearn.model_selection import train_test_split

from fair_odt_adapters.fairlearn import SegmentThresholdClassifier
from fair_odt_plugins import Capacity, Parity, monitor
from fair_odt_plugins.datasets import load_adult

adult = load_adult().drop(columns="fnlwgt")
adult = adult.astype(dict.fromkeys(adult.select_dtypes(exclude="number"), "category"))
approved = adult.pop("income").map({">50K": "approved", "<=50K": "refused"}).astype(str)
X, X_new, y, y_new = train_test_split(adult, approved, test_size=0.3, random_state=0)

model = SegmentThresholdClassifier(
    LGBMClassifier(verbose=-1, random_state=0),
    constraints=[Parity("demographic_parity", ratio=0.8), Capacity(at_least=0.195, at_most=0.2)],
    sensitive_columns="sex",
    pos_label="approved",
).fit(X, y)
rule = model.rule_
print(rule, rule.stand_ins.round(2), sep="\n\n")

# From here on, no decision reads anybody's sex.
applicants = X_new.drop(columns="sex")
scores = model.model_scores(applicants)
report = monitor(rule, applicants, y_new, scores=scores, sensitive_features=X_new["sex"])
print(f"\n{report.summary()}")
reasons = rule.explain(applicants[:1], scores=scores[:1])
print(f"\n{reasons.iloc[0].to_dict()}")

sql = rule.to_sql("duckdb")
decisions = duckdb.from_df(applicants.assign(score=scores)).select(f"{sql} AS decision").df()
same = (decisions["decision"].to_numpy() == model.predict(applicants)).sum()
print(f"\n{sql}\nDuckDB agrees with predict on {same:,} of {len(applicants):,} new rows.")
