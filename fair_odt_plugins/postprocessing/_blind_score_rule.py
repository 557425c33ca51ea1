"""What the rules that decide from X and the model's score share."""

import numpy as np

from ..inputs import check_aligned
from ..rules import Cases, Rule
from ..support import ArrayLike, MatrixLike, shared_entries
from ._entries import BLIND_RULE_ENTRIES, RULE_ENTRIES


class BlindScoreRule(Rule):
    """A deterministic rule that never reads the group."""

    takes_scores = True

    def _checked_scores(self, cases: Cases) -> np.ndarray:
        if cases.scores is None:
            raise ValueError("This rule takes the model's scores as well as X. Pass scores=.")
        check_aligned(X=cases.X, scores=cases.scores)
        return self.read_scores(cases.scores)

    @shared_entries(RULE_ENTRIES, BLIND_RULE_ENTRIES)
    def predict(
        self,
        X: MatrixLike,
        *,
        scores: ArrayLike | None = None,
        sensitive_features: ArrayLike | None = None,
    ) -> np.ndarray:
        """A decision for each row of X and its score. Both are required.

        Parameters
        ----------
        $X
        $scores
        $sensitive_features

        Returns
        -------
        ndarray of shape (n_samples,)
            One of `classes_` for each row.
        """
        return self.decide(Cases(X, scores))

    @shared_entries(RULE_ENTRIES, BLIND_RULE_ENTRIES)
    def predict_proba(
        self,
        X: MatrixLike,
        *,
        scores: ArrayLike | None = None,
        sensitive_features: ArrayLike | None = None,
    ) -> np.ndarray:
        """The probability of each decision, which is 0 or 1. X and the scores are both required.

        Parameters
        ----------
        $X
        $scores
        $sensitive_features

        Returns
        -------
        ndarray of shape (n_samples, 2)
            In the order of `classes_`.
        """
        return self.chances(Cases(X, scores))
