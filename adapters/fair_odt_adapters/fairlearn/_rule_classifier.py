"""A saved rule and its scores, as one fitted scikit-learn classifier."""

from typing import Any, ClassVar

import numpy as np

from fair_odt_plugins.inputs import (
    BinaryLabels,
    Fitted,
    GivenScores,
    Scorer,
    class_array,
    groups_from,
)
from fair_odt_plugins.rules import Cases, Rule, check_rule
from fair_odt_plugins.support import (
    ArrayLike,
    ColumnKeys,
    Estimator,
    Label,
    MatrixLike,
    listing,
    shared_entries,
)

from ._base import ALWAYS_ROUTED, PredictMethod
from ._entries import DECIDING_ENTRIES, ENTRIES


@shared_entries(ENTRIES)
class RuleClassifier(Fitted):
    """A rule that is in use, joined to the model or the column that gives its scores.

    It is fitted already, and `fit` does nothing. So it can be the present model or a challenger in
    `compare`, or give the decisions for a ``MetricFrame``.

    Parameters
    ----------
    rule : Rule
        From `load_rule`, or an estimator's ``rule_`` or ``tree_``.
    model : fitted classifier or str, default=None
        What gave the scores that the rule was fitted on: the model, the name of their column in X,
        or ``"precomputed"`` if X has nothing else. If a post-processor trained the model, give that
        post-processor. A tree needs none.
    risk_label : int, str or bool, default=None
        If lower scores are better and the model is a classifier, which of its classes has the
        score that the rule takes. The rule cannot know how the model's classes were coded.
    $predict_method
    sensitive_columns : str, int or a list of them, default=None
        The columns of X to read the groups from, if the rule decides by them.

    Attributes
    ----------
    rule_ : Rule
        The same as `rule`.
    $classes_

    See Also
    --------
    load_rule : Reads a saved rule.
    compare : Reviews it against new alternatives.

    Examples
    --------
    >>> from fair_odt_adapters.fairlearn import RejectOptionClassifier
    >>> scores, y, groups = [0.9, 0.6, 0.4, 0.1], [1, 1, 0, 0], ["a", "a", "b", "b"]
    >>> rule = RejectOptionClassifier("precomputed").fit(scores, y, sensitive_features=groups).rule_
    >>> RuleClassifier(rule, "p").predict({"p": scores}, sensitive_features=groups).tolist()
    [1, 0, 1, 0]
    """

    __metadata_request__predict: ClassVar = ALWAYS_ROUTED | {"ids": True}
    __metadata_request__predict_proba: ClassVar = ALWAYS_ROUTED

    probabilities_are_decisions = True

    def __init__(
        self,
        rule: Rule,
        model: Estimator | str | None = None,
        *,
        risk_label: Label | None = None,
        predict_method: PredictMethod = "auto",
        sensitive_columns: ColumnKeys | None = None,
    ) -> None:
        # It is never fitted, so this is the one place to check it.
        check_rule(rule, "RuleClassifier")
        if rule.takes_scores and model is None:
            raise ValueError("This rule decides on scores. Give their model, or their column.")
        if not rule.takes_scores and model is not None:
            raise ValueError("This rule decides from X alone. Leave the model out.")
        is_classifier = hasattr(model, "classes_") and not hasattr(model, "model_scores")
        if rule.lower_is_better and is_classifier:
            if risk_label not in rule.classes:
                raise ValueError(
                    "This rule takes scores of risk. Set risk_label to the model's class for the "
                    f"bad outcome: one of {listing(rule.classes)}."
                )
        elif risk_label is not None:
            raise ValueError("risk_label is only for a classifier's scores of risk. Leave it out.")
        self.rule = rule
        self.risk_label = risk_label
        self.model = model
        self.predict_method = predict_method
        self.sensitive_columns = sensitive_columns

    @property
    def rule_(self) -> Rule:
        return self.rule

    @property
    def classes_(self) -> np.ndarray:
        return class_array(self.rule.classes)

    @shared_entries(ENTRIES)
    def model_scores(self, X: MatrixLike) -> np.ndarray:
        """The model's score for each row, as the rule takes it.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray of shape (n_samples,)
            Before any correction.
        """
        labels = self.rule.problem.labels
        if hasattr(self.model, "model_scores"):
            return self.model.model_scores(X)  # type: ignore[union-attr]
        if self.risk_label is not None:
            of_risk = BinaryLabels.choose(labels.classes, self.risk_label, matters=True)
            return Scorer.of(self.model, self.predict_method, of_risk)(X)
        model = GivenScores.of(self.model, labels, self.rule.lower_is_better)
        return Scorer.of(model, self.predict_method, labels)(X)

    @shared_entries(ENTRIES, DECIDING_ENTRIES)
    def rule_inputs(
        self,
        X: MatrixLike,
        sensitive_features: ArrayLike | None = None,
        control_features: ArrayLike | None = None,
    ) -> dict[str, Any]:
        """These rows as the keyword arguments of `rule_`'s methods.

        Parameters
        ----------
        $X
        $sensitive_features
        $control_features

        Returns
        -------
        dict
            Those that the rule takes, such as ``X`` and the model's ``scores``.
        """
        cases = self._cases(X, sensitive_features, control_features)
        return {name: value for name, value in cases._asdict().items() if value is not None}

    def _cases(self, X: MatrixLike, groups: ArrayLike | None, strata: ArrayLike | None) -> Cases:
        rule = self.rule
        cases = Cases(X, self.model_scores(X) if rule.takes_scores else None)
        if not rule.needs_group:
            return cases
        groups = groups_from(X, groups, self.sensitive_columns)
        return cases._replace(sensitive_features=groups, control_features=strata)

    @shared_entries(ENTRIES, DECIDING_ENTRIES)
    def predict(
        self,
        X: MatrixLike,
        *,
        sensitive_features: ArrayLike | None = None,
        control_features: ArrayLike | None = None,
        ids: ArrayLike | None = None,
    ) -> np.ndarray:
        """A decision for each row.

        Parameters
        ----------
        $X
        $sensitive_features
        $control_features
        ids : array-like of shape (n_samples,), default=None
            They fix each person's draw in a randomized rule. Without them, every draw is fresh.

        Returns
        -------
        ndarray of shape (n_samples,)
            One of `classes_` for each row.
        """
        cases = self._cases(X, sensitive_features, control_features)
        return self.rule.decide(cases._replace(ids=ids))

    @shared_entries(ENTRIES, DECIDING_ENTRIES)
    def predict_proba(
        self,
        X: MatrixLike,
        *,
        sensitive_features: ArrayLike | None = None,
        control_features: ArrayLike | None = None,
    ) -> np.ndarray:
        """The probability of each *decision*, which is not that of each outcome.

        Parameters
        ----------
        $X
        $sensitive_features
        $control_features

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return self.rule.chances(self._cases(X, sensitive_features, control_features))
