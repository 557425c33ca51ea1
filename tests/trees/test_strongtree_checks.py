"""scikit-learn's estimator checks on the two estimators that take only 0 and 1."""

import numpy as np
from scipy import sparse
from sklearn.utils.estimator_checks import parametrize_with_checks

from fair_odt_plugins import BendersOCT, FlowOCT


def as_bits(X):
    """The checks' numbers as 0 and 1, value by value. Whatever else they pass stays as it is."""
    if sparse.issparse(X):
        return type(X)(as_bits(X.toarray()))
    values = np.asarray(X)
    if values.dtype.kind == "O" and all(isinstance(each, float) for each in values.ravel()):
        values = values.astype(float)
    if values.dtype.kind not in "iuf":
        return X
    bits = np.where(np.isfinite(values), values > 0.5, values)
    return X.__class__(bits, columns=X.columns) if hasattr(X, "columns") else bits


class TakesNumbers:
    def fit(self, X, y, sample_weight=None):
        return super().fit(as_bits(X), y, sample_weight=sample_weight)

    def predict(self, X):
        return super().predict(as_bits(X))

    def predict_proba(self, X):
        return super().predict_proba(as_bits(X))

    def decision_function(self, X):
        return super().decision_function(as_bits(X))


class CheckedFlow(TakesNumbers, FlowOCT):
    pass


class CheckedBenders(TakesNumbers, BendersOCT):
    pass


def expected_failures(estimator):
    return {"check_classifiers_train": "as two bits, its three blobs overlap too much for 83%"}


@parametrize_with_checks(
    [CheckedFlow(solver="highs"), CheckedBenders(solver="highs")],
    expected_failed_checks=expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)
