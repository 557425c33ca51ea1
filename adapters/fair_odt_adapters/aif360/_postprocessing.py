"""The post-processors that correct a dataset's scores."""

from fair_odt_plugins.postprocessing import (
    RejectOptionRule,
    ScoreAdjustmentRule,
    SegmentRule,
    ThresholdRule,
)

from ..fairlearn import (
    RandomizedThresholdClassifier,
    RejectOptionClassifier,
    ScoreAdjustmentClassifier,
    SegmentThresholdClassifier,
)
from ._base import UNPRIVILEGED
from ._datasets import Groups
from ._score_based import SCORE_COLUMN, BlindScorePostprocessing, GroupScorePostprocessing
from ._twins import parameters_of


@parameters_of(RejectOptionClassifier, without=["raised_groups", "lowered_groups"])
class RejectOptionPostprocessing(
    GroupScorePostprocessing[RejectOptionClassifier, RejectOptionRule]
):
    """Reject option, raising the side that the model's decisions leave behind.

    That can be the privileged side. With `theta`, it is the published rule, which always raises
    the unprivileged one. Rows on neither side keep the model's decision.

    Parameters
    ----------
    $unprivileged_groups
    $privileged_groups
    $twin_parameters

    Attributes
    ----------
    rule_ : RejectOptionRule
        The fitted rule. Print it, or call ``to_frame()``.
    model_ : RejectOptionClassifier
        The fitted estimator that does the work.

    See Also
    --------
    RejectOptionClassifier : The same method for arrays, and for any number of groups.

    References
    ----------
    F. Kamiran, A. Karim and X. Zhang, "Decision theory for discrimination-aware classification",
    IEEE International Conference on Data Mining, 2012.

    Examples
    --------
    >>> import pandas as pd
    >>> from aif360.datasets import BinaryLabelDataset
    >>> frame = pd.DataFrame({"x": [0.9, 0.6, 0.4, 0.1], "sex": [1, 1, 0, 0], "y": [1, 0, 1, 0]})
    >>> true = BinaryLabelDataset(df=frame, label_names=["y"], protected_attribute_names=["sex"])
    >>> scored = true.copy()
    >>> scored.scores = frame[["x"]].to_numpy()
    >>> algorithm = RejectOptionPostprocessing([{"sex": 0}], [{"sex": 1}])
    >>> algorithm.fit_predict(true, scored).labels[:, 0].tolist()
    [1.0, 0.0, 1.0, 0.0]
    """

    theta: float | None

    def _twin(self, pos_label: float) -> RejectOptionClassifier:
        return RejectOptionClassifier(
            "precomputed",
            pos_label=pos_label,
            raised_groups=None if self.theta is None else UNPRIVILEGED,
            **self._twin_parameters(),
        )


@parameters_of(RandomizedThresholdClassifier, without=["random_state", "grid_size"])
class RandomizedThresholdPostprocessing(
    GroupScorePostprocessing[RandomizedThresholdClassifier, ThresholdRule]
):
    """Randomized thresholds for the unprivileged side and the privileged one.

    The constraints hold in expectation over the draws. Rows on neither side keep the model's
    decision.

    Parameters
    ----------
    $unprivileged_groups
    $privileged_groups
    seed : int, default=None
        Makes `predict` repeat. NumPy's global generator is left alone. If many people's rows are
        alike, a small dataset needs `ids` instead.
    $twin_parameters

    Attributes
    ----------
    rule_ : ThresholdRule
        The fitted rule. Print it, or call ``to_frame()``.
    model_ : RandomizedThresholdClassifier
        The fitted estimator that does the work.

    See Also
    --------
    RandomizedThresholdClassifier : The same method for arrays, and for any number of groups.

    References
    ----------
    M. Hardt, E. Price and N. Srebro, "Equality of opportunity in supervised learning", Advances in
    Neural Information Processing Systems, 2016.

    Examples
    --------
    >>> import pandas as pd
    >>> from aif360.datasets import BinaryLabelDataset
    >>> frame = pd.DataFrame({"x": [0.9, 0.6, 0.4, 0.1], "sex": [1, 1, 0, 0], "y": [1, 0, 1, 0]})
    >>> true = BinaryLabelDataset(df=frame, label_names=["y"], protected_attribute_names=["sex"])
    >>> scored = true.copy()
    >>> scored.scores = frame[["x"]].to_numpy()
    >>> algorithm = RandomizedThresholdPostprocessing([{"sex": 0}], [{"sex": 1}])
    >>> algorithm.fit_predict(true, scored).labels[:, 0].tolist()
    [1.0, 0.0, 1.0, 0.0]
    """

    def __init__(
        self,
        unprivileged_groups: Groups,
        privileged_groups: Groups,
        *,
        seed: int | None = None,
        **params: object,
    ) -> None:
        super().__init__(unprivileged_groups, privileged_groups, seed=seed, **params)

    def _twin(self, pos_label: float) -> RandomizedThresholdClassifier:
        parameters = self._twin_parameters()
        parameters["random_state"] = parameters.pop("seed")
        return RandomizedThresholdClassifier("precomputed", pos_label=pos_label, **parameters)


@parameters_of(SegmentThresholdClassifier)
class SegmentThresholdPostprocessing(
    BlindScorePostprocessing[SegmentThresholdClassifier, SegmentRule]
):
    """A threshold on ``dataset.scores`` for each segment of ``dataset.features``.

    The segments never read a protected attribute, so give `segment_columns` by name. Rows on
    neither side are decided by the same rule. They count in the objective and in a bound on
    everybody together, such as a `Capacity`, but in no side's rate.

    Parameters
    ----------
    $unprivileged_groups
    $privileged_groups
    $twin_parameters

    Attributes
    ----------
    rule_ : SegmentRule
        The fitted rule. Print it, or call ``to_frame()``.
    model_ : SegmentThresholdClassifier
        The fitted estimator that does the work.

    See Also
    --------
    SegmentThresholdClassifier : The same method for arrays, and for any number of groups.

    Examples
    --------
    >>> import pandas as pd
    >>> from aif360.datasets import BinaryLabelDataset
    >>> frame = pd.DataFrame({"x": [0.9, 0.6, 0.4, 0.1], "sex": [1, 1, 0, 0], "y": [1, 0, 1, 0]})
    >>> true = BinaryLabelDataset(df=frame, label_names=["y"], protected_attribute_names=["sex"])
    >>> scored = true.copy()
    >>> scored.scores = frame[["x"]].to_numpy()
    >>> algorithm = SegmentThresholdPostprocessing([{"sex": 0}], [{"sex": 1}], max_segments=4)
    >>> algorithm.fit_predict(true, scored).labels[:, 0].tolist()
    [1.0, 0.0, 1.0, 0.0]
    """

    def _twin(self, pos_label: float) -> SegmentThresholdClassifier:
        return SegmentThresholdClassifier(
            "precomputed",
            score_column=SCORE_COLUMN,
            pos_label=pos_label,
            missing_groups=[],
            **self._twin_parameters(),
        )


@parameters_of(ScoreAdjustmentClassifier)
class ScoreAdjustmentPostprocessing(
    BlindScorePostprocessing[ScoreAdjustmentClassifier, ScoreAdjustmentRule]
):
    """A table of points on ``dataset.features``, added to the log-odds of ``dataset.scores``.

    No protected attribute gets points, so name columns by their names and not by position. Rows on
    neither side are decided by the same rule. They count in the objective and in a bound on
    everybody together, such as a `Capacity`, but in no side's rate.

    Parameters
    ----------
    $unprivileged_groups
    $privileged_groups
    $twin_parameters

    Attributes
    ----------
    rule_ : ScoreAdjustmentRule
        The fitted rule. Print it, or call ``to_frame()``.
    model_ : ScoreAdjustmentClassifier
        The fitted estimator that does the work.

    See Also
    --------
    ScoreAdjustmentClassifier : The same method for arrays, and for any number of groups.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from aif360.datasets import BinaryLabelDataset
    >>> rng = np.random.default_rng(0)
    >>> renter = rng.integers(2, size=2000)
    >>> scores = rng.beta(3 - renter, 2)
    >>> sex, y = renter ^ (rng.random(2000) < 0.2), rng.random(2000) < scores
    >>> frame = pd.DataFrame({"renter": renter, "sex": sex, "y": y}, dtype=float)
    >>> true = BinaryLabelDataset(df=frame, label_names=["y"], protected_attribute_names=["sex"])
    >>> scored = true.copy()
    >>> scored.scores = scores[:, None]
    >>> algorithm = ScoreAdjustmentPostprocessing([{"sex": 1}], [{"sex": 0}]).fit(true, scored)
    >>> algorithm.rule_.columns
    ['renter']
    """

    def _twin(self, pos_label: float) -> ScoreAdjustmentClassifier:
        return ScoreAdjustmentClassifier(
            "precomputed",
            score_column=SCORE_COLUMN,
            pos_label=pos_label,
            missing_groups=[],
            **self._twin_parameters(),
        )
