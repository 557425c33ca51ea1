"""What the post-processors that decide from the score and the group share."""

from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from sklearn.utils import Tags

from fair_odt_plugins.fitting import FitData, Posed
from fair_odt_plugins.inputs import as_list, check_aligned, groups_from, is_table, read_columns
from fair_odt_plugins.postprocessing import ScoreRule, score_curves
from fair_odt_plugins.rules import ScoreRange
from fair_odt_plugins.support import ArrayLike, ColumnKeys, MatrixLike, shared_entries

from ._base import PostProcessor, PredictMethod
from ._entries import DECIDING_ENTRIES, ENTRIES
from ._prepared import PreparedFit

FittedRule = TypeVar("FittedRule", bound=ScoreRule)


@dataclass(kw_only=True, eq=False, repr=False)
class ScorePostProcessor(PostProcessor[FittedRule]):
    """A post-processor that decides from the model's score and the group.

    Its counts are an ROC curve for each group in each stratum.
    """

    predict_method: PredictMethod = "auto"
    lower_is_better: bool = False
    score_range: ScoreRange | None = None

    def landmarks(self) -> tuple[float, list[float]]:
        """Where `fit_lazy` must put the edges of its bins, for the rule to be exact.

        Returns
        -------
        centre : float
            The score that the bins are mirrored about.
        edges : list of float
            The scores at which a bin must start.
        """
        return 0.0, []

    def prepare_rows(self, data: FitData, posed: Posed) -> PreparedFit:
        prepared = super().prepare_rows(data, posed)
        inputs = prepared.inputs
        if self.sensitive_columns is not None and is_table(data.X):
            names = tuple(column.name for column in read_columns(data.X, "X"))
            inputs = replace(inputs, column_names=names)
        curves = score_curves(np.asarray(prepared.cases.scores), prepared.rows)
        return replace(
            prepared, inputs=inputs, cases=prepared.cases._replace(X=None), counts=curves
        )

    def _group_columns_in(self, X: MatrixLike) -> ColumnKeys | None:
        """Where X holds the groups. An array, as SHAP passes, has them where the frame had."""
        names = self._inputs.column_names
        keys = self._inputs.group_columns
        if not isinstance(X, np.ndarray) or X.shape[1:] != (len(names),):
            return keys
        return [names.index(key) if key in names else key for key in as_list(keys)]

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
            The ``scores``, ``sensitive_features`` and ``control_features``.
        """
        check_aligned(X=X, sensitive_features=sensitive_features, control_features=control_features)
        scores = self.model_scores(X)
        groups = groups_from(
            X, sensitive_features, self._group_columns_in(X), self.rule_.needs_group
        )
        return {
            "scores": scores,
            "sensitive_features": groups,
            "control_features": control_features,
        }

    def _get_tags(self) -> dict[str, bool]:
        """What AIF360's PostProcessingMeta asks of a post-processor."""
        return {"requires_proba": True}

    def __sklearn_tags__(self) -> Tags:
        # scikit-learn 1.6 warns about a class that defines _get_tags without this.
        return super().__sklearn_tags__()
