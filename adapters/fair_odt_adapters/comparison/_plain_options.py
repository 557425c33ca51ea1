"""The options that correct nothing: the present model, other models, and no model at all."""

import numpy as np

from fair_odt_plugins.inputs import (
    BinaryLabels,
    CutoffClassifier,
    Hidden,
    final_step,
    gives_decision_chances,
    unwrap,
)
from fair_odt_plugins.support import ArrayLike, Estimator, MatrixLike

from ._drivers import strongest_drivers
from ._fairlearn_peers import is_reduction, reduction
from ._given_models import GivenModel
from ._group_use import decides_by_group
from ._parts import CALIBRATION, TRAIN, Part
from ._randomized import RandomizedClassifier
from ._runs import Candidate, Fitter, Search
from ._study import BASELINE, CannotDo, Entry, Study

# By part: a challenger that a frozen model leaves no training rows takes two thirds of the others.
_CHALLENGER_SHARES = np.array([1, 0, 2])

_MOST_DRIVERS_DROPPED = 3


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
    if is_reduction(unwrap(given.source)[1]):
        return reduction(given, study)
    train = study.train
    unseen = study.calibration
    if not len(train.y):
        needs_unseen = given.is_trainable and study.held_rate is not None
        train, unseen = _split(study) if needs_unseen else (study.both, study.both)

    def fit(seconds: float) -> Estimator:
        return _with_cutoff(name, given, study.fitted(given, train), unseen, study)

    return Entry(_cut_asked(study), fit, keeps_time=not given.is_trainable)


def retrained(study: Study) -> Search:
    """The present model, trained again without its strongest driver, its two strongest, ..."""
    given = study.question.present
    if not given.is_trainable:
        raise CannotDo("It must retrain the model, and this one is frozen.")
    without = strongest_drivers(study, _MOST_DRIVERS_DROPPED)
    if not without:
        raise CannotDo("No column that the model could do without drives the disparity.")

    def entry(hidden: Hidden) -> Entry:
        def fit(seconds: float) -> Estimator:
            model = study.fitted(given, study.train, study.params, hidden)
            return _with_cutoff(BASELINE, given, model, study.calibration, study)

        asked = f"to train without {hidden}; {_cut_asked(study)}"
        return Entry(asked, fit)

    def walk(fit: Fitter) -> list[Candidate]:
        rules = [fit(entry(hidden)) for hidden in without]
        return list(filter(None, reversed(rules)))

    return Search("to train without its strongest drivers", walk)


def _cut_asked(study: Study) -> str:
    if study.held_rate is not None:
        return f"to accept {study.held_rate:.1%}"
    return f"its own decisions, or if it gives only scores, to accept {study.todays_rate:.1%}"


def _with_cutoff(
    name: str, given: GivenModel, model: Estimator, unseen: Part, study: Study
) -> Estimator:
    # A fair rule's scores are its decisions, and another cut-off would undo it.
    if gives_decision_chances(model) or decides_by_group(final_step(model)[1]):
        return model
    scorer, scores = study.checked_scores(given, model, unseen, name)
    if study.held_rate is None and study.has_own_decisions(given, model):
        return model
    rate = study.todays_rate if study.held_rate is None else study.held_rate
    weight = unseen.whole.weight
    return CutoffClassifier.at_rate(scorer, scores, weight, rate, given.lower_is_better)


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
    chance = study.constant_chance
    asked = "to give everybody the same decision"
    if 0 < chance < 1:
        asked = f"to accept {chance:.1%} by lottery"
    model = ConstantClassifier(chance, study.problem.labels)
    return Entry(asked, lambda _: model, keeps_time=True)
