"""Fairlearn's own methods, each used as its documentation advises."""

from typing import Any

import numpy as np
from fairlearn import reductions
from fairlearn.postprocessing import ThresholdOptimizer
from sklearn.base import BaseEstimator

from fair_odt_plugins.inputs import seeded_copy, weight_parameter
from fair_odt_plugins.problem import Parity

from ._parts import Part
from ._study import CannotDo, Entry, Study

# A gap in a rate is a gap in its complement.
_MOMENTS = {
    ("selection_rate",): (reductions.DemographicParity, [[1], [1]]),
    ("true_positive_rate",): (reductions.TruePositiveRateParity, [[0], [1]]),
    ("false_negative_rate",): (reductions.TruePositiveRateParity, [[0], [1]]),
    ("false_positive_rate",): (reductions.FalsePositiveRateParity, [[1], [0]]),
    ("true_negative_rate",): (reductions.FalsePositiveRateParity, [[1], [0]]),
    ("true_positive_rate", "false_positive_rate"): (reductions.EqualizedOdds, [[1, 0], [0, 1]]),
    ("error_rate",): (reductions.ErrorRateParity, [[1], [1]]),
}


class Scores(BaseEstimator):
    """A fitted model whose only input is its score."""

    def fit(self, X: Any, y: Any) -> "Scores":
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X[:, 0]

    def __sklearn_is_fitted__(self) -> bool:
        return True


def _names(part: Part) -> np.ndarray:
    """Each row's group as text, so that Fairlearn's errors can name it."""
    blocks = part.rows.blocks
    return np.array([blocks.describe(block) for block in range(len(blocks))])[part.rows.block]


def threshold_optimizer(study: Study) -> Entry:
    parity = study.only_parity
    if parity.needs:
        raise CannotDo(f"It has no constraint for {parity}.")
    name = "equalized_odds" if parity.name == "average_odds" else parity.name
    tol = None if name == "equalized_odds" else parity.tol or None
    asked = str(parity) if tol or parity.tol == 0 else f"{name}, exactly: it has no such tolerance"
    balanced = study.problem.objective == "balanced_accuracy_score"
    objective = study.problem.objective if balanced else "accuracy_score"
    asked += study.unheeded("objective" * balanced)

    def fit() -> Any:
        model = ThresholdOptimizer(
            estimator=Scores(), prefit=True, constraints=name, objective=objective, tol=tol
        )
        part = study.calibration
        scores = study.scores(part)[:, None]
        return model.fit(scores, part.rows.positive * 1, sensitive_features=_names(part))

    def decide(model: Any) -> np.ndarray:
        # Its exact probabilities, so that it is not charged for the noise of one draw.
        scores, groups = study.scores(study.test), _names(study.test)
        chance = np.zeros(len(scores))
        for group, mix in model.interpolated_thresholder_.interpolation_dict.items():
            own, ignored = scores[groups == group], mix.get("p_ignore", 0)
            mixed = mix.p0 * mix.operation0(own) + mix.p1 * mix.operation1(own)
            chance[groups == group] = (
                ignored * mix.get("prediction_constant", 0) + (1 - ignored) * mixed
            )
        return chance

    return Entry(asked, fit, decide)


def exponentiated_gradient(study: Study) -> Entry:
    if not study.question.can_retrain or study.params:
        why = "it passes on no fit keywords" if study.question.can_retrain else "this one is frozen"
        raise CannotDo(f"It must retrain the model, and {why}.")
    parity, part, estimator = study.only_parity, study.both, study.question.estimator
    if study.rate_names not in _MOMENTS or (parity.tol is None and "negative_rate" in parity.name):
        raise CannotDo(f"It has no constraint for {parity}.")
    if (weight_name := weight_parameter(estimator)) is None:
        raise CannotDo("It needs a base model that takes sample_weight.")
    moment, labels = _MOMENTS[study.rate_names]
    sizes = part.rows.total() @ labels
    shares = sizes / sizes.sum(axis=0)
    if parity.tol is None:
        bound = {"ratio_bound": _ratio_to_overall(study, parity)}
        limit = f"ratio to the overall rate >= {bound['ratio_bound']:.3g}"
    else:
        # It bounds each group's distance from the overall rate. With two groups, the smaller one's
        # distance is the gap times the larger one's share.
        bound = {
            "difference_bound": parity.tol * (shares.max(axis=0).min() if len(shares) == 2 else 0.5)
        }
        limit = f"distance from the overall rate <= {bound['difference_bound']:.3g}"
    costs = study.problem.worth * [-1, 1]
    heeds = bool((costs > 0).all())
    options = (
        {
            "objective": reductions.ErrorRate(
                costs=dict(zip(("fp", "fn"), costs / costs.max(), strict=True))
            )
        }
        if heeds
        else {}
    )
    limit += study.unheeded("control_features", "objective" * heeds)

    def fit() -> Any:
        model = reductions.ExponentiatedGradient(
            seeded_copy(estimator, study.seed),
            moment(**bound),
            sample_weight_name=weight_name,
            **options,
        )
        blocks, block = part.rows.blocks, part.rows.block
        strata = {} if blocks.strata is None else {"control_features": blocks.stratum[block]}
        return model.fit(
            part.X, part.rows.positive * 1, sensitive_features=blocks.group[block], **strata
        )

    def decide(model: Any) -> np.ndarray:
        used = [(model.predictors_[i], weight) for i, weight in model.weights_.items() if weight]
        return np.clip(sum(weight * each.predict(study.test.X) for each, weight in used), 0, 1)

    return Entry(
        f"{parity}, as each group's {limit}; retrains the model",
        fit,
        decide,
        lambda _: study.base_reads_group,
    )


def _ratio_to_overall(study: Study, parity: Parity) -> float:
    """Its bound is on each group's ratio to the overall rate, both ways.

    This is the tightest one that allows the present model's groups to be just at the ratio that is
    asked for. The square root of that ratio would be stricter.
    """
    part, bounds = study.calibration, []
    problem = study.problem.on(part.rows)
    shares = problem.shares(part.rows.total(study.base_decisions(part)))
    for band in problem.bands:
        rates, sizes = band.rates(shares), band.rate.rows_behind(band.pool(problem.weight))
        relative = np.clip(rates / (rates.max() or 1), parity.bound, 1)
        relative[rates.argmin()] = parity.bound
        overall = np.average(relative, weights=sizes)
        bounds.append(min(overall, parity.bound / overall))
    return float(min(bounds))
