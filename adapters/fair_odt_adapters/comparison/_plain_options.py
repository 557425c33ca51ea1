"""The options that correct nothing: the present model, the challengers, and no model at all."""

import numpy as np

from fair_odt_plugins.inputs import (
    BinaryLabels,
    CutoffClassifier,
    final_step,
    gives_decision_chances,
)
from fair_odt_plugins.support import ArrayLike, Estimator, MatrixLike

from ._given_models import GivenModel
from ._group_use import decides_by_group
from ._parts import CALIBRATION, TRAIN, Part
from ._randomized import RandomizedClassifier
from ._study import Entry, Study

# By part: a challenger that a frozen model leaves no training rows takes two thirds of the others.
_CHALLENGER_SHARES = np.array([1, 0, 2])


def present_model(study: Study) -> Entry:
    decider = study.present.decider
    question = study.question
    if not isinstance(decider, CutoffClassifier):
        cut = "its own decisions"
    elif question.threshold is None and question.asked_rate is not None:
        cut = f"the best {study.todays_rate:.1%} of its scores"
    elif question.threshold is None:
        cut = f"scores {'below' if decider.lower_is_better else 'above'} 0.5"
    else:
        cut = f"scores {'up to' if decider.lower_is_better else 'from'} {question.threshold:g}"
    return Entry(f"to decide as today, by {cut}", lambda _: decider, keeps_time=True)


def challenger(name: str, given: GivenModel, study: Study) -> Entry:
    """Another model, or another column of scores, cut at the approval rate if one is held."""
    train = study.train
    unseen = study.calibration
    if given.is_trainable and not len(train.y):
        train, unseen = _split(study) if study.held_rate is not None else (study.both, study.both)

    def fit(seconds: float) -> Estimator:
        model = study.fitted(given, train)
        # A fair rule's scores are its decisions, and another cut-off would undo it.
        if gives_decision_chances(model) or decides_by_group(final_step(model)[1]):
            return model
        scorer, scores = study.checked_scores(given, model, unseen, name)
        if study.held_rate is None and study.has_own_decisions(given, model):
            return model
        rate = study.todays_rate if study.held_rate is None else study.held_rate
        weight = unseen.rows.weight
        return CutoffClassifier.at_rate(scorer, scores, weight, rate, given.lower_is_better)

    if study.held_rate is not None:
        return Entry(f"to accept {study.held_rate:.1%}", fit)
    return Entry(f"its own decisions; scores alone are cut to accept {study.todays_rate:.1%}", fit)


def _split(study: Study) -> tuple[Part, Part]:
    """A cut-off that is set on a model's own training rows misses its rate on new ones."""
    part = study.both.assign(_CHALLENGER_SHARES, study.seed, by_label=True)
    return study.both.take(part == TRAIN), study.both.take(part == CALIBRATION)


class ConstantClassifier(RandomizedClassifier):
    """Accepts everybody with one `chance`, which is 0 or 1 unless a rate must be kept."""

    needs_group = False

    def __init__(self, chance: float, labels: BinaryLabels) -> None:
        self.chance = chance
        self.labels = labels

    def acceptance(self, X: MatrixLike, sensitive_features: ArrayLike | None) -> np.ndarray:
        return np.full(X.shape[0] if hasattr(X, "shape") else len(X), self.chance)


def best_constant(study: Study) -> Entry:
    chance = _best_chance(study) if study.held_rate is None else study.held_rate
    asked = "to give everybody the same decision"
    if 0 < chance < 1:
        asked = f"to accept {chance:.1%} by lottery"
    model = ConstantClassifier(chance, study.problem.labels)
    return Entry(asked, lambda _: model, keeps_time=True)


def _best_chance(study: Study) -> float:
    """The objective is linear in the chance, so the best one is at 0, at 1 or on a limit."""
    problem = study.problem.on(study.both.rows)
    limits = [end for c in problem.constraints for end in c.allowed if 0 < end < 1]
    chances = [0.0, 1.0, *limits, *(1 - limit for limit in limits)]
    feasible = [chance for chance in chances if not problem.unmet(chance * problem.weight)]
    gain = problem.coefficients @ problem.label_costs
    return float(max(feasible or [0.0, 1.0], key=lambda chance: chance * gain))
