"""What the options share that give each row a chance of acceptance."""

from abc import ABCMeta, abstractmethod

import numpy as np

from fair_odt_plugins.inputs import Fitted
from fair_odt_plugins.support import ArrayLike, MatrixLike


class RandomizedClassifier(Fitted, metaclass=ABCMeta):
    """Decides each row by a draw of its own, so its rates hold however the rows are batched."""

    probabilities_are_decisions = True
    needs_group = True

    @abstractmethod
    def acceptance(self, X: MatrixLike, sensitive_features: ArrayLike | None) -> np.ndarray:
        """Each row's probability of the favourable decision."""

    def predict_proba(
        self,
        X: MatrixLike,
        *,
        sensitive_features: ArrayLike | None = None,
        control_features: ArrayLike | None = None,
    ) -> np.ndarray:
        """The probability of each *decision*, in the order of `classes_`."""
        return self.labels.both_columns(np.clip(self.acceptance(X, sensitive_features), 0, 1))

    def predict(
        self,
        X: MatrixLike,
        *,
        sensitive_features: ArrayLike | None = None,
        control_features: ArrayLike | None = None,
    ) -> np.ndarray:
        """A decision for each row. Every draw is fresh."""
        chance = self.acceptance(X, sensitive_features)
        return self.labels.decode(np.random.default_rng().random(len(chance)) < chance)
