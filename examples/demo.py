"""A tour on the bundled data. Run it with `make demo`."""

import logging
import runpy
from pathlib import Path

import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from fair_odt_adapters import load_method
from fair_odt_adapters.fairlearn import LeafRelabelClassifier
from fair_odt_plugins import BendersOCT, OptimalTreeClassifier, binarize
from fair_odt_plugins.datasets import load_adult, load_german_credit
from fair_odt_plugins.metrics import metric_frame

# AIF360 logs a warning for each optional package of its own that is not installed.
logging.disable(logging.WARNING)
METHODS = ("reject_option", "randomized_thresholds", "leaf_relabelling")


def heading(text):
    print(f"\n{text}\n{'=' * len(text)}")


def held_out(y, decisions, groups):
    frame = metric_frame(y, decisions, sensitive_features=groups)
    return {"accuracy": frame.overall["accuracy"], "gap": frame.difference()["selection_rate"]}


def as_aif360(X, y, model):
    """The true dataset, and a copy with the model's scores and decisions."""
    from aif360.datasets import BinaryLabelDataset

    true = BinaryLabelDataset(
        df=X.assign(income=y), label_names=["income"], protected_attribute_names=["sex_Male"]
    )
    pred = true.copy(deepcopy=True)
    pred.scores = model.predict_proba(X)[:, 1:]
    pred.labels = model.predict(X)[:, None]
    return true, pred


def post_processing(X, y):
    heading("Post-processing on Adult: demographic parity by sex, within 0.02")
    encoder = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(drop="if_binary", sparse_output=False),
        verbose_feature_names_out=False,
    ).set_output(transform="pandas")
    X, X_test, y, y_test, sex, sex_test = train_test_split(
        encoder.fit_transform(X), y, X["sex"], test_size=0.3, random_state=0
    )
    linear = LogisticRegression(max_iter=500)
    tree = DecisionTreeClassifier(max_depth=6, random_state=0)
    X_train, X, y_train, y, _, sex = train_test_split(X, y, sex, test_size=0.5, random_state=0)
    results = {}
    rules = []
    for method in METHODS:
        relabels = method == "leaf_relabelling"
        model = (tree if relabels else linear).fit(X_train, y_train)
        before = held_out(y_test, model.predict(X_test), sex_test)

        fair = load_method("fairlearn", method)(model, prefit=True, tol=0.02)
        fair.fit(X, y, sensitive_features=sex)
        rules.append(fair.rule_)
        after = {"Fairlearn": fair.predict_proba(X_test, sensitive_features=sex_test)}

        algorithm = load_method("aif360", method)(
            [{"sex_Male": 0}],
            [{"sex_Male": 1}],
            tol=0.02,
            **({"estimator": model} if relabels else {}),
        )
        algorithm.fit(*as_aif360(X, y, model))
        accepted = algorithm.predict(as_aif360(X_test, y_test, model)[1]).scores[:, 0]
        after["AIF360"] = pd.DataFrame({0: 1 - accepted, 1: accepted}).to_numpy()

        for toolkit, decisions in after.items():
            figures = {"before": before, "after": held_out(y_test, decisions, sex_test)}
            results[method, toolkit] = pd.DataFrame(figures).stack()
    print(f"On {len(y_test):,} held-out rows:")
    print(pd.DataFrame(results).T.to_string(float_format="{:.3f}".format))
    for rule in rules[:2]:
        print(f"\n{rule}")
    print(f"\n{rules[2].summary()}")


def strong_tree():
    heading("BendersOCT on German credit, depth 3, within 10 s")
    credit = load_german_credit()
    bits = binarize(credit.drop(columns="credit"), bin_strategy="quantile")
    model = BendersOCT(depth=3, _lambda=0.5, time_limit=10).fit(bits, credit["credit"])
    print(model.tree_)

    heading("Benders' decomposition by itself, on 100 of those rows at depth 2")
    few = bits.filter(regex="^(checking|savings|duration)")[:100]
    model = BendersOCT(depth=2, _lambda=0.5, accelerate=False).fit(few, credit["credit"][:100])
    print(f"{model.tree_}\nproved_by_={model.proved_by_!r}, with {model.n_lazy_cuts_:,} lazy cuts.")


def cart(**size):
    encoder = make_column_transformer(
        ("passthrough", make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
        verbose_feature_names_out=False,
    )
    return make_pipeline(encoder, DecisionTreeClassifier(random_state=0, **size))


def fair_tree(X, y):
    heading("A proved-optimal tree on raw Adult: demographic parity across five races, within 0.05")
    X, X_test, y, y_test, race, race_test = train_test_split(
        X.drop(columns="race"), y, X["race"], test_size=0.3, random_state=0
    )
    models = {
        "optimal tree": OptimalTreeClassifier(depth=3, constraints="demographic_parity", tol=0.05),
        "relabelled CART": LeafRelabelClassifier(cart(max_depth=3), tol=0.05),
    }
    results = {}
    for name, model in models.items():
        decisions = model.fit(X, y, sensitive_features=race).predict(X_test)
        results[name] = held_out(y_test == ">50K", decisions == ">50K", race_test)
    print(f"{models['optimal tree'].tree_}\nStatus: {models['optimal tree'].status_}")
    print(f"\nAt depth 3, on {len(y_test):,} held-out rows, where the smallest race has few:")
    print(pd.DataFrame(results).T.to_string(float_format="{:.3f}".format))


def review():
    heading("A frozen boosted model on Adult, under the four-fifths rule by sex")
    runpy.run_path(str(Path(__file__).with_name("review.py")))


if __name__ == "__main__":
    adult = load_adult()
    features, income = adult.drop(columns=["income", "fnlwgt"]), adult["income"]
    post_processing(features, (income == ">50K").astype(int))
    strong_tree()
    fair_tree(features, income)
    review()
