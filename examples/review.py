"""Review a model in production under the four-fifths rule, and write a report for a board."""

from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator

from fair_odt_adapters import compare
from fair_odt_plugins import Parity
from fair_odt_plugins.datasets import load_adult

adult = load_adult()
# Husband and Wife, in relationship, would give the group away.
X = adult.drop(columns=["income", "fnlwgt", "sex", "relationship"])
X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
y, sex = adult["income"], adult["sex"]

# This stands for the model that is served. The review uses only later rows.
production = HistGradientBoostingClassifier(random_state=0).fit(X[:15_000], y[:15_000])

review = compare(
    FrozenEstimator(production),
    X[15_000:],
    y[15_000:],
    sensitive_features=sex[15_000:],
    constraints=Parity("demographic_parity", ratio=0.8),
    pos_label=">50K",
    approval_rate=0.2,
)
print(review)
print(f"\nWhere the gap in scores comes from:\n{review.drivers.head().round(3)}")
review.to_html("report.html", decisions=("approved", "declined"), model_name="the income model")
print("\nWrote report.html. Open it in a browser.")
