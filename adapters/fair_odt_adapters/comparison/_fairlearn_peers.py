"""Fairlearn's own methods, each used as its documentation advises."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from fairlearn import reductions
from fairlearn.postprocessing import ThresholdOptimizer
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator

from fair_odt_plugins.inputs import BinaryLabels, Categories, seeded_copy, unwrap, weight_parameter
from fair_odt_plugins.problem import Band
from fair_odt_plugins.support import ArrayLike, Estimator, MatrixLike

from ._given_models import GivenModel
from ._parts import Part
from ._peers import check_known, only_parity, rate_names, unheeded
from ._randomized import RandomizedClassifier
from ._study import CannotDo, Entry, Present, Study

# A gap in a rate is a gap in its complement.
_MOMENTS = {
    ("selection_rate",): reductions.DemographicParity,
    ("true_positive_rate",): reductions.TruePositiveRateParity,
    ("false_negative_rate",): reductions.TruePositiveRateParity,
    ("false_positive_rate",): reductions.FalsePositiveRateParity,
    ("true_negative_rate",): reductions.FalsePositiveRateParity,
    ("true_positive_rate", "false_positive_rate"): reductions.EqualizedOdds,
    ("error_rate",): reductions.ErrorRateParity,
}


class Scores(BaseEstimator):
    """A fitted model whose only input is its score."""

    def fit(self, X: MatrixLike, y: ArrayLike) -> Self:
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X[:, 0]

    def __sklearn_is_fitted__(self) -> bool:
        return True


class ThresholdOptimizerClassifier(RandomizedClassifier):
    """Fairlearn's fitted ``ThresholdOptimizer``, as `peer`, on the present model's scores."""

    def __init__(
        self, peer: ThresholdOptimizer, present: Present, groups: Categories, labels: BinaryLabels
    ) -> None:
        self.peer = peer
        self.present = present
        self.groups = groups
        self.labels = labels

    def acceptance(self, X: MatrixLike, sensitive_features: ArrayLike | None) -> np.ndarray:
        scores = self.present.scores(X)
        names = _names(self.groups)[self.groups.encode(sensitive_features)]
        chance = np.zeros(len(scores))
        for name, mix in self.peer.interpolated_thresholder_.interpolation_dict.items():
            own = scores[names == name]
            ignored = mix.get("p_ignore", 0)
            mixed = mix.p0 * mix.operation0(own) + mix.p1 * mix.operation1(own)
            constant = mix.get("prediction_constant", 0)
            chance[names == name] = ignored * constant + (1 - ignored) * mixed
        return chance


class ReductionClassifier(RandomizedClassifier):
    """A fitted Fairlearn reduction, as `peer`, that decides in the review's own labels."""

    needs_group = False

    def __init__(self, peer: Estimator, labels: BinaryLabels) -> None:
        self.peer = peer
        self.labels = labels

    @classmethod
    def trained(cls, peer: Estimator, part: Part, labels: BinaryLabels) -> Self:
        blocks = part.rows.blocks
        block = part.rows.block
        strata = {} if blocks.strata is None else {"control_features": blocks.stratum[block]}
        y = part.rows.positive.astype(int)
        peer.fit(part.X, y, sensitive_features=blocks.group[block], **strata)
        return cls(peer, labels)

    @property
    def predictors_(self) -> Sequence[Estimator]:
        return self.peer.predictors_

    @property
    def weights_(self) -> Mapping[int, float]:
        """The chance of each predictor. A ``GridSearch`` uses only its best one."""
        return self.peer.weights_ if hasattr(self.peer, "weights_") else {self.peer.best_idx_: 1.0}

    def acceptance(self, X: MatrixLike, sensitive_features: ArrayLike | None) -> np.ndarray:
        used = [(self.predictors_[i], weight) for i, weight in self.weights_.items() if weight]
        return np.sum([weight * predictor.predict(X) for predictor, weight in used], axis=0)


def is_reduction(model: Estimator) -> bool:
    return isinstance(model, reductions.ExponentiatedGradient | reductions.GridSearch)


def reduction(given: GivenModel, study: Study) -> Entry:
    """A user's own reduction, which is trained unless it is frozen."""
    labels = study.problem.labels
    peer = unwrap(given.source)[1]
    if peer is not given.source and not isinstance(given.source, FrozenEstimator):
        raise CannotDo("Put the Pipeline inside the reduction, as its estimator.")
    if given.is_trainable and "sample_weight" in study.both.per_row:
        raise CannotDo("It does not take sample_weight.")
    if given.is_trainable:
        check_known(study)
    if not given.is_trainable and labels.pos_label != 1:
        raise CannotDo("A fitted reduction predicts 0 and 1, so the favourable label must be 1.")

    def fit(seconds: float) -> Estimator:
        if not given.is_trainable:
            return given.on_columns(ReductionClassifier(peer, labels))
        part = replace(study.both, X=given.select(study.both.X))
        return given.on_columns(ReductionClassifier.trained(clone(peer), part, labels))

    return Entry("its own settings", fit, keeps_time=not given.is_trainable)


def _names(groups: Categories) -> np.ndarray:
    """Each group as text, so that Fairlearn's errors can name it."""
    return np.array([repr(label) for label in groups.labels])


def threshold_optimizer(study: Study) -> Entry:
    parity = only_parity(study)
    problem = study.problem
    if parity.needs:
        raise CannotDo(f"It has no constraint for {parity}.")
    name = "equalized_odds" if parity.name == "average_odds" else str(parity.name)
    tol = None if name == "equalized_odds" else parity.tol or None
    asked = str(parity) if tol or parity.tol == 0 else f"{name}, exactly: it has no such tolerance"
    if problem.objective == "balanced_accuracy_score":
        objective = "balanced_accuracy_score"
        asked += unheeded(study, "objective")
    else:
        objective = "accuracy_score"
        asked += unheeded(study)

    def fit(seconds: float) -> ThresholdOptimizerClassifier:
        peer = ThresholdOptimizer(
            estimator=Scores(), prefit=True, constraints=name, objective=objective, tol=tol
        )
        rows = study.calibration.rows
        groups = problem.blocks.groups
        peer.fit(
            study.calibration_scores[:, None],
            rows.positive.astype(int),
            sensitive_features=_names(groups)[rows.block],
        )
        return ThresholdOptimizerClassifier(peer, study.present, groups, problem.labels)

    return Entry(asked, fit)


def exponentiated_gradient(study: Study) -> Entry:
    if not study.question.can_retrain or study.params:
        why = "it passes on no fit keywords" if study.question.can_retrain else "this one is frozen"
        raise CannotDo(f"It must retrain the model, and {why}.")
    parity = only_parity(study)
    estimator = study.question.present.source
    is_ratio = parity.tol is None
    if rate_names(study) not in _MOMENTS or (is_ratio and "negative_rate" in str(parity.name)):
        raise CannotDo(f"It has no constraint for {parity}.")
    if (weight_name := weight_parameter(estimator)) is None:
        raise CannotDo("It needs a base model that takes sample_weight.")
    if is_ratio:
        bound = {"ratio_bound": min(_ratio_to_overall(*each) for each in _todays_rates(study))}
        limit = f"ratio to the overall rate >= {bound['ratio_bound']:.3g}"
    else:
        distance = min(_distance_from_overall(*each) for each in _todays_rates(study))
        bound = {"difference_bound": distance}
        limit = f"distance from the overall rate <= {distance:.3g}"
    options = {}
    heeded = ["control_features"]
    false_positive, false_negative = costs = study.problem.coefficients * [-1, 1]
    if (costs > 0).all():
        relative = {"fp": false_positive / costs.max(), "fn": false_negative / costs.max()}
        options["objective"] = reductions.ErrorRate(costs=relative)
        heeded.append("objective")

    def fit(seconds: float) -> ReductionClassifier:
        peer = reductions.ExponentiatedGradient(
            seeded_copy(estimator, study.seed),
            _MOMENTS[rate_names(study)](**bound),
            sample_weight_name=weight_name,
            **options,
        )
        return ReductionClassifier.trained(peer, study.both, study.problem.labels)

    asked = f"{parity}, as each group's {limit}{unheeded(study, *heeded)}; retrains the model"
    return Entry(asked, fit)


def _todays_rates(study: Study) -> list[tuple[Band, np.ndarray, np.ndarray]]:
    """Each band, with its groups' rates under the present model, and their sizes."""
    rows = study.calibration.rows
    problem = study.problem.on(rows)
    shares = problem.shares(rows.total(study.on_calibration.acceptance))
    return [
        (band, band.rates(shares), band.rate.rows_behind(band.pool(problem.weight)))
        for band in problem.bands
    ]


def _distance_from_overall(band: Band, rates: np.ndarray, sizes: np.ndarray) -> float:
    """A reduction bounds each group's distance from the overall rate, and not the gap.

    This is that distance once today's rates are drawn together to just the gap that is asked for.
    """
    places = (rates - rates.min()) / np.ptp(rates) if np.ptp(rates) else sizes == sizes.min()
    overall = np.average(places, weights=sizes)
    return float(band.slack * max(overall, 1 - overall))


def _ratio_to_overall(band: Band, rates: np.ndarray, sizes: np.ndarray) -> float:
    """A reduction bounds each group's ratio to the overall rate, both ways.

    This is the tightest bound that allows today's groups to be just at the ratio that is asked
    for. The square root of that ratio would be stricter.
    """
    ratio = band.slope
    relative = np.clip(rates / (rates.max() or 1), ratio, 1)
    relative[rates.argmin()] = ratio
    overall = np.average(relative, weights=sizes)
    return float(min(overall, ratio / overall))
