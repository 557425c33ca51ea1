"""A fitted model together with the cut-off on its scores."""

from collections.abc import Iterable
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from ..support import ArrayLike, Estimator, MatrixLike
from ._encoding import BinaryLabels, class_array
from ._models import Scorer


class Fitted(ClassifierMixin, BaseEstimator):
    """A classifier that is made from fitted parts. Like a frozen one, it never changes."""

    labels: BinaryLabels

    @property
    def classes_(self) -> np.ndarray:
        return class_array(self.labels.classes)

    def fit(self, X: MatrixLike, y: ArrayLike | None = None, **params: object) -> Self:
        """Do nothing, as it is fitted already.

        Parameters
        ----------
        X : array-like
            Ignored.
        y : array-like, default=None
            Ignored.
        **params : dict
            Ignored.

        Returns
        -------
        self
            The same estimator.
        """
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def __sklearn_clone__(self) -> Self:
        return self


def in_precision_of(
    scores: Iterable[np.ndarray], cutoffs: np.ndarray, lower_is_better: bool
) -> np.ndarray:
    """Cut-offs that accept a score which was stored at them: float32's 0.7 is below 0.7."""
    with np.errstate(over="ignore"):
        if not all((each.astype(np.float32) == each).all() for each in scores):
            return cutoffs
        more_lenient = np.maximum if lower_is_better else np.minimum
        return more_lenient(cutoffs, cutoffs.astype(np.float32))


class CutoffClassifier(Fitted):
    """Decides by a cut-off on a fitted model's score for the favourable label.

    Attributes
    ----------
    estimator : fitted model
        What gives the scores.
    threshold : float
        The least score that is accepted; if `lower_is_better`, the greatest.
    labels : BinaryLabels
        The two classes, and which of them is the favourable one.
    lower_is_better : bool
        Whether the scores measure risk.
    """

    needs_group = False

    def __init__(
        self,
        estimator: Estimator,
        threshold: float,
        labels: BinaryLabels,
        lower_is_better: bool = False,
    ) -> None:
        self.estimator = estimator
        self.threshold = threshold
        self.labels = labels
        self.lower_is_better = lower_is_better

    @classmethod
    def at(
        cls, scorer: Scorer, scores: np.ndarray, threshold: float, lower_is_better: bool
    ) -> Self:
        """At a user's threshold, in the precision of the `scores`."""
        exact = in_precision_of([scores], np.array(threshold, dtype=float), lower_is_better)
        return cls(scorer.model, float(exact), scorer.labels, lower_is_better)

    @classmethod
    def at_even_odds(
        cls, scorer: Scorer, scores: np.ndarray, lower_is_better: bool, remedy: str
    ) -> Self:
        """Accepts those whose favourable label is likelier than not."""
        if scores.min() < 0 or scores.max() > 1:
            raise ValueError(
                f"The scores are not probabilities, so it is unknown who is accepted. {remedy}"
            )
        just_past_half = float(np.nextafter(0.5, 0 if lower_is_better else 1))
        return cls(scorer.model, just_past_half, scorer.labels, lower_is_better)

    @classmethod
    def at_rate(
        cls,
        scorer: Scorer,
        scores: np.ndarray,
        weight: np.ndarray | None,
        rate: float,
        lower_is_better: bool,
    ) -> Self:
        """Comes nearest to accepting this share of the `scores`, without splitting a tie."""
        # With this sign, ascending order puts the best scores first.
        sign = 1 if lower_is_better else -1
        distinct, position = np.unique(sign * scores, return_inverse=True)
        accepted = np.bincount(position, weight).cumsum()
        rates = accepted / accepted[-1]
        last_accepted = distinct[np.abs(rates - rate).argmin()]
        return cls(scorer.model, float(sign * last_accepted), scorer.labels, lower_is_better)

    def model_scores(self, X: MatrixLike) -> np.ndarray:
        """The scores that are compared with `threshold`."""
        return Scorer.of(self.estimator, "auto", self.labels)(X)

    def predict(
        self,
        X: MatrixLike,
        *,
        sensitive_features: ArrayLike | None = None,
        control_features: ArrayLike | None = None,
    ) -> np.ndarray:
        """A decision for each row. Groups and strata are accepted, but not used."""
        scores = self.model_scores(X)
        accepted = scores <= self.threshold if self.lower_is_better else scores >= self.threshold
        return self.labels.decode(accepted)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: MatrixLike) -> np.ndarray:
        """The model's own probabilities, which the cut-off does not change."""
        return self.estimator.predict_proba(X)
