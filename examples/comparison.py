"""Compare three toolkits' mitigations for lending by age, and write a report for a board."""

from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from fair_odt_adapters import compare
from fair_odt_plugins.datasets import load_german_credit

credit = load_german_credit()
encoder = make_column_transformer(
    (StandardScaler(), make_column_selector(dtype_include="number")),
    remainder=OneHotEncoder(handle_unknown="ignore"),
)
result = compare(
    make_pipeline(encoder, LogisticRegression()),
    credit.drop(columns=["credit", "age"]),
    credit["credit"],
    sensitive_features=(credit["age"] > 25).map({False: "up to 25", True: "over 25"}),
    pos_label="good",
    tol=0.05,
)
print(result)
print(result.who_pays.loc["randomized_thresholds"].round(2))
result.to_html("credit_report.html")
print("Wrote credit_report.html")
