"""What the two score-based post-processors share."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import Tags

from fair_odt_plugins.inputs import (
    check_aligned,
    groups_from,
)
from fair_odt_plugins.postprocessing import score_curves
from fair_odt_plugins.rules import Cases

from ._base import PostProcessor, PreparedFit


class ScorePostProcessor(PostProcessor):
    """A post-processor that decides from the model's score and the group."""

    _group_columns: Any

    def landmarks(self) -> tuple[float, list[float]]:
        """The score that bins must be mirrored about, and those at which a bin must start."""
        return 0.0, []

    def _count(self, cases: Cases, fit: PreparedFit) -> PreparedFit:
        scores = fit.scorer(cases.X)
        check_aligned(scores=scores, y=fit.rows.spread(fit.rows.positive))
        cases = cases._replace(X=None, scores=scores)
        return replace(fit, counts=score_curves(scores, fit.rows), cases=cases)

    def rule_inputs(
        self, X: Any, sensitive_features: Any = None, control_features: Any = None
    ) -> dict[str, Any]:
        """These rows as the keyword arguments of `rule_`'s methods."""
        check_aligned(X=X, sensitive_features=sensitive_features, control_features=control_features)
        return {
            "scores": self.model_scores(X),
            "sensitive_features": groups_from(
                X, sensitive_features, self._group_columns, self.rule_.needs_group
            ),
            "control_features": control_features,
        }

    def predict_proba(
        self, X: Any, *, sensitive_features: Any = None, control_features: Any = None
    ) -> np.ndarray:
        """The probability of each *decision*, in the order of `classes_`. It is deterministic."""
        inputs = self.rule_inputs(X, sensitive_features, control_features)
        return self.rule_.predict_proba(**inputs)

    def _get_tags(self) -> dict[str, bool]:
        """What AIF360's PostProcessingMeta asks of a post-processor."""
        return {"requires_proba": True}

    def __sklearn_tags__(self) -> Tags:
        # scikit-learn 1.6 warns about a class that defines _get_tags without this.
        return super().__sklearn_tags__()
