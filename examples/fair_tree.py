"""Prove a small fair tree optimal, store it, and watch it on later rows."""

from fair_odt_plugins import OptimalTreeClassifier, load_rule, monitor, save_rule
from fair_odt_plugins.datasets import load_adult

adult = load_adult()
X, y = adult.drop(columns=["income", "fnlwgt"]), adult["income"]

model = OptimalTreeClassifier(
    depth=3,
    constraints="true_positive_rate_parity",
    tol=0.03,
    pos_label=">50K",
    sensitive_columns="sex",
    min_samples_leaf=100,
).fit(X[:32_561], y[:32_561])
print(f"{model.tree_}\nStatus: {model.status_}\n")

save_rule(model.tree_, "tree.json")
later = X[32_561:]
print(monitor(load_rule("tree.json"), later, y[32_561:], sensitive_features=later["sex"]))
