"""Find a disparity with Fairlearn's MetricFrame, close it, and look again."""

from fairlearn.metrics import MetricFrame, false_positive_rate, true_positive_rate
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import accuracy_score
from sklearn.model_selection import train_test_split

from fair_odt_adapters.fairlearn import RandomizedThresholdClassifier
from fair_odt_plugins.datasets import load_adult

adult = load_adult()
X = adult.drop(columns=["income", "fnlwgt"])
X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
X, X_test, y, y_test = train_test_split(X, adult["income"] == ">50K", random_state=0)

model = HistGradientBoostingClassifier(max_iter=40, random_state=0)
fair = RandomizedThresholdClassifier(model, constraints="equalized_odds", sensitive_columns="sex")
fair.fit(X, y)
print(fair.rule_)

metrics = {"accuracy": accuracy_score, "TPR": true_positive_rate, "FPR": false_positive_rate}
for name, decisions in (
    ("Before", fair.estimator_.predict(X_test)),
    ("After", fair.predict(X_test, ids=X_test.index)),
):
    frame = MetricFrame(
        metrics=metrics, y_true=y_test, y_pred=decisions, sensitive_features=X_test["sex"]
    )
    print(f"\n{name}, on held-out rows:\n{frame.by_group.round(3)}")
