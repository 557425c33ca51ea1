"""A third party's post-processor, written as docs/architecture.md says."""

from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression

from fair_odt_adapters.fairlearn import PostProcessor, RandomizedThresholdClassifier
from fair_odt_plugins.postprocessing import fit_thresholds, score_curves


class OwnThresholds(PostProcessor):
    """It takes none of the optional parameters, and names no types."""

    def __init__(
        self,
        estimator=None,
        constraints="demographic_parity",
        tol=0.05,
        objective="accuracy_score",
        confidence=None,
        prefit=False,
        cv=None,
        pos_label=None,
        sensitive_columns=None,
    ):
        self.estimator = estimator
        self.constraints = constraints
        self.tol = tol
        self.objective = objective
        self.confidence = confidence
        self.prefit = prefit
        self.cv = cv
        self.pos_label = pos_label
        self.sensitive_columns = sensitive_columns

    def _count(self, cases, fit):
        return replace(fit, counts=score_curves(fit.scorer(cases.X), fit.rows))

    def _fit_rule(self, problem, prepared, deadline):
        return fit_thresholds(problem, prepared.counts, deadline=deadline)

    def predict_proba(self, X, *, sensitive_features=None, control_features=None):
        return self.rule_.predict_proba(self.model_scores(X), sensitive_features=sensitive_features)


def test_count_and_fit_rule_are_all_that_fitting_needs():
    rng = np.random.default_rng(0)
    groups = rng.integers(2, size=900)
    X = rng.normal(size=(900, 2)) + groups[:, None]
    y = X.sum(axis=1) + rng.normal(size=900) > 1
    own = OwnThresholds(LogisticRegression()).fit(X, y, sensitive_features=groups)
    ours = RandomizedThresholdClassifier(LogisticRegression(), tol=0.05)
    ours.fit(X, y, sensitive_features=groups)
    assert own.score(X, y, sensitive_features=groups) == ours.score(X, y, sensitive_features=groups)
    assert own.rule_rows_.tolist() == ours.rule_rows_.tolist()
