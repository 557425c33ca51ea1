"""What the two score-based post-processors share."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import Tags

from fair_odt_plugins.inputs import (
    as_list,
    check_aligned,
    groups_from,
    is_table,
    read_columns,
)
from fair_odt_plugins.postprocessing import score_curves
from fair_odt_plugins.rules import Cases

from ._base import PostProcessor, PreparedFit


class ScorePostProcessor(PostProcessor):
    """A post-processor that decides from the model's score and the group."""

    lower_is_better: bool
    _group_columns: Any
    _column_names: tuple[str | None, ...] = ()

    def landmarks(self) -> tuple[float, list[float]]:
        """The score that bins must be mirrored about, and those at which a bin must start."""
        return 0.0, []

    def _count(self, cases: Cases, fit: PreparedFit) -> PreparedFit:
        scores, scale = self._merit(cases.X, fit)
        names: tuple[str | None, ...] = ()
        if self.sensitive_columns is not None and is_table(cases.X):
            names = tuple(column.name for column in read_columns(cases.X, "X"))
        return replace(
            fit,
            scale=scale,
            counts=score_curves(scores, fit.rows),
            cases=cases._replace(X=None, scores=scores),
            state={**fit.state, "_column_names": names},
        )

    def _group_columns_in(self, X: Any) -> Any:
        """An array, as SHAP passes, has the groups where the fitted frame had them."""
        names = self._column_names
        if not isinstance(X, np.ndarray) or X.shape[1:] != (len(names),):
            return self._group_columns
        return [names.index(key) if key in names else key for key in as_list(self._group_columns)]

    def rule_inputs(
        self, X: Any, sensitive_features: Any = None, control_features: Any = None
    ) -> dict[str, Any]:
        """These rows as the keyword arguments of `rule_`'s methods."""
        check_aligned(X=X, sensitive_features=sensitive_features, control_features=control_features)
        return {
            "scores": self.model_scores(X),
            "sensitive_features": groups_from(
                X, sensitive_features, self._group_columns_in(X), self.rule_.needs_group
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
