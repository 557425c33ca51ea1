"""The question, and the split and the present model that every compared method shares."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from fair_odt_plugins.evidence import check_direction
from fair_odt_plugins.inputs import (
    CutoffClassifier,
    Scorer,
    Trainer,
    acceptance_of,
    final_step,
    gives_only_scores,
    seeded_copy,
)
from fair_odt_plugins.problem import Constraints, Problem
from fair_odt_plugins.support import Estimator, MatrixLike

from ._given_models import GivenModel, GivenScores
from ._group_use import GroupColumns, decides_by_group
from ._parts import Part

BASELINE = "unmitigated"
CONSTANT = "best_constant"

# A method is fitted to within this of the approval rate; with `confidence`, within the second.
RATE_ROOM = 0.01
CERTIFIED_RATE_ROOM = 0.03

# The test rows may miss it by two standard errors more, but by at most this much more.
_MOST_RATE_NOISE = 0.02


class CannotDo(Exception):
    """The method does not offer what was asked."""


class Entry(NamedTuple):
    """What a method is asked, and how to fit it within so many seconds.

    The result of `fit` is all that the review measures, and is what it hands over. Unless the
    method `keeps_time` by itself, it is interrupted.
    """

    asked: str
    fit: Callable[[float], Estimator]
    keeps_time: bool = False


@dataclass(frozen=True)
class Question:
    """All that does not depend on the split."""

    problem: Problem
    constraints: Constraints
    tol: float | None
    present: GivenModel
    threshold: float | None
    approval_rate: float | Literal["free"] | None
    confidence: float | None
    score_columns: tuple[str, ...]
    names_pos_label: bool

    @property
    def can_retrain(self) -> bool:
        return self.present.is_trainable

    @property
    def request(self) -> str:
        return " and ".join(map(str, self.problem.constraints))

    @property
    def asked_rate(self) -> float | None:
        return None if isinstance(self.approval_rate, str) else self.approval_rate

    @property
    def holds_rate(self) -> bool:
        if self.approval_rate is None:
            return self.threshold is not None
        return self.approval_rate != "free"


@dataclass(frozen=True)
class Present:
    """The present `model`, and the same with today's cut-off as the `decider`."""

    model: Estimator
    decider: Estimator
    scorer: Scorer | None
    lower_is_better: bool

    def merit(self, X: MatrixLike) -> np.ndarray:
        """Scores of which higher ones are better. Probabilities stay probabilities."""
        if self.scorer is None:
            raise CannotDo("It needs the present model's scores, and that one decides by group.")
        return 1 - self.scorer(X) if self.lower_is_better else self.scorer(X)


@dataclass(frozen=True)
class Study:
    """The present model is trained on `train`, unless it is frozen. Post-processors learn on
    `calibration`, and methods that train a model of their own on `both`. All are scored on
    `test`. `params` go to the present model's ``fit``."""

    question: Question
    train: Part
    calibration: Part
    both: Part
    test: Part
    seed: int
    params: Mapping[str, object]

    @property
    def problem(self) -> Problem:
        return self.question.problem

    def fitted(
        self, given: GivenModel, part: Part, params: Mapping[str, object] | None = None
    ) -> Estimator:
        """A column of scores or a fitted model as it is, and any other trained on `part`."""
        if given.is_column:
            return GivenScores(given.source, self.problem.labels)
        if not given.is_trainable:
            return given.source
        trainer = Trainer(
            seeded_copy(given.source, self.seed),
            part.X,
            part.y,
            self.problem.labels,
            sample_weight=part.rows.weight,
            groups=part.rows.person,
            params=params,
        )
        return trainer.fit().model

    def checked_scores(
        self, given: GivenModel, model: Estimator, part: Part, name: str
    ) -> tuple[Scorer, np.ndarray]:
        """A model's scores on rows that it has not seen, unless they run the wrong way."""
        scorer = Scorer.of(model, "auto", self.problem.labels)
        scores = scorer(part.X)
        if given.lower_is_better:
            remedy = "Higher scores seem to be better, so take it out of lower_is_better."
        else:
            setting = "True" if name == BASELINE else f"[{name!r}], or add it to that list"
            remedy = f"If they measure risk, pass lower_is_better={setting}. Else check pos_label."
        merit = -scores if given.lower_is_better else scores
        subject = "The present model's scores" if name == BASELINE else f"The scores of {name!r}"
        check_direction(merit, self.problem.on(part.rows), part.rows, subject, remedy)
        return scorer, scores

    def has_own_decisions(self, given: GivenModel, model: Estimator) -> bool:
        if given.is_column or given.lower_is_better:
            return False
        return not gives_only_scores(model, self.calibration.X, self.problem.labels)

    @cached_property
    def present(self) -> Present:
        question = self.question
        part = self.calibration
        given = question.present
        model = self.fitted(given, self.train, self.params)
        is_cut = question.threshold is not None or question.asked_rate is not None
        if decides_by_group(final_step(model)[1]):
            if is_cut:
                raise ValueError(
                    "The present model decides by group, so it has no one cut-off. Leave out "
                    "threshold and approval_rate."
                )
            return Present(model, model, None, False)
        scorer, scores = self.checked_scores(given, model, part, BASELINE)
        lower = given.lower_is_better
        if question.threshold is not None:
            decider = CutoffClassifier.at(scorer, scores, question.threshold, lower)
        elif (rate := question.asked_rate) is not None:
            decider = CutoffClassifier.at_rate(scorer, scores, part.rows.weight, rate, lower)
        elif self.has_own_decisions(given, model):
            decider = model
        else:
            remedy = "Give threshold= or approval_rate=."
            decider = CutoffClassifier.at_even_odds(scorer, scores, lower, remedy)
        return Present(model, decider, scorer, lower)

    def acceptance(self, model: Estimator, part: Part) -> np.ndarray:
        """Each row's chance of the favourable decision, by the model's own decisions."""
        return acceptance_of(model, part.X, self.problem.labels, part.people)

    @cached_property
    def todays_calibration(self) -> np.ndarray:
        return self.acceptance(self.present.decider, self.calibration)

    @cached_property
    def todays_test(self) -> np.ndarray:
        return self.acceptance(self.present.decider, self.test)

    @cached_property
    def calibration_merit(self) -> np.ndarray:
        return self.present.merit(self.calibration.X)

    @cached_property
    def todays_rate(self) -> float:
        """The share of the calibration rows that the present model really accepts."""
        return self.calibration.mean(self.todays_calibration)

    @cached_property
    def held_rate(self) -> float | None:
        """The approval rate that every alternative must keep, if there is one."""
        question = self.question
        if not question.holds_rate:
            return None
        names_another = question.threshold is not None and question.asked_rate is not None
        return question.asked_rate if names_another else self.todays_rate

    @cached_property
    def approval_range(self) -> tuple[float, float] | None:
        """The shares of the test rows that keep `held_rate`.

        It moves with the present model's own share of those rows, which may be of another period.
        """
        if self.held_rate is None:
            return None
        centre = self.held_rate + self.test.mean(self.todays_test) - self.todays_rate
        rows = self.test.rows
        variance = self.held_rate * (1 - self.held_rate) * rows.squares().sum()
        noise = 2 * np.sqrt(variance) / rows.total().sum()
        room = RATE_ROOM if self.question.confidence is None else CERTIFIED_RATE_ROOM
        reach = room + min(float(noise), _MOST_RATE_NOISE)
        return max(0.0, centre - reach), min(1.0, centre + reach)

    @cached_property
    def group_columns(self) -> GroupColumns:
        return GroupColumns.find(self.both, self.question.score_columns)
