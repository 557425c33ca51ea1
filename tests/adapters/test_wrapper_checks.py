"""scikit-learn's estimator checks on the two estimators that wrap what others have made."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from aif360.algorithms.preprocessing import Reweighing
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import estimator_checks_generator

from fair_odt_adapters.aif360 import AIF360Challenger
from fair_odt_adapters.fairlearn import RejectOptionClassifier, RuleClassifier
from fair_odt_plugins import Capacity, FlowOCT, OptimalTreeClassifier

REWEIGHING = Reweighing([{"g": 0}], [{"g": 1}])


class CheckedChallenger(AIF360Challenger):
    """With groups and a favourable label, neither of which the checks give."""

    def fit(self, X, y, sample_weight=None):
        rows = X.shape[0] if hasattr(X, "shape") else len(np.asarray(X))
        groups = pd.Series(np.arange(rows) % 2, name="g")
        with suppress(IndexError, TypeError):
            self.pos_label = np.unique(np.asarray(y))[-1]
        try:
            return super().fit(X, y, sensitive_features=groups, sample_weight=sample_weight)
        finally:
            self.pos_label = None


def checks_of(estimator, expected_failures, *, legacy=True):
    """Named by the check alone, since these estimators print differently in each process."""
    parameters = []
    for instance, check in estimator_checks_generator(estimator, legacy=legacy):
        name = check.func.__name__
        reason = expected_failures.get(name)
        marks = [pytest.mark.xfail(reason=reason)] if reason else []
        parameters.append(pytest.param(instance, check, id=name, marks=marks))
    return pytest.mark.parametrize(("estimator", "check"), parameters)


@checks_of(
    CheckedChallenger(REWEIGHING, LogisticRegression()),
    {
        "check_dont_overwrite_parameters": "fit sets needs_group, by the name that a review reads",
        "check_sample_weight_equivalence_on_dense_data": "repeated rows get other groups here",
        "check_classifiers_one_label_sample_weights": "Reweighing divides by an empty class",
    },
)
def test_a_challenger(estimator, check):
    check(estimator)


class FirstColumn:
    def model_scores(self, X):
        return 1 / (1 + np.exp(-np.asarray(X)[:, 0]))


def rule_classifier():
    scores = np.linspace(0.01, 0.99, 50)
    cut = RejectOptionClassifier("precomputed", constraints=Capacity(0.5), threshold="auto")
    return RuleClassifier(cut.fit(scores, scores > 0.5).rule_, FirstColumn())


# The other checks need `fit` to learn, and scikit-learn skips them for FrozenEstimator too.
@checks_of(
    rule_classifier(),
    {
        "check_do_not_raise_errors_in_init_or_set_params": "it is never fitted, so __init__ checks",
        "check_n_features_in_after_fitting": "fit does nothing, and only its model reads X",
    },
    legacy=False,
)
def test_a_rule_classifier(estimator, check):
    check(estimator)


def test_a_challenger_refuses_its_columns_in_another_order():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 2)), columns=["a", "b"])
    groups = pd.Series(np.arange(80) % 2, name="g")
    model = AIF360Challenger(REWEIGHING, LogisticRegression())
    model.fit(X, X["a"] > 0, sensitive_features=groups)
    with pytest.raises(ValueError, match="same order as they were in fit"):
        model.predict(X[["b", "a"]])


@pytest.mark.parametrize("kind", [OptimalTreeClassifier, FlowOCT, RejectOptionClassifier])
def test_a_parameter_that_is_given_to_fit_gets_the_right_call(kind):
    with pytest.raises(TypeError, match=rf"{kind.__name__}\(\.\.\., pos_label='yes'\)"):
        kind().fit([[0], [1]], ["no", "yes"], pos_label="yes")
