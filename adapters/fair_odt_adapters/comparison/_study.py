"""The question, and the split and the present model that every compared method shares."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from fair_odt_plugins.evidence import Inequalities, check_direction, decides_all_alike
from fair_odt_plugins.inputs import (
    NOTHING_HIDDEN,
    CutoffClassifier,
    GivenScores,
    Hidden,
    ScoreMemory,
    Scorer,
    Trainer,
    acceptance_of,
    final_step,
    gives_only_scores,
    seeded_copy,
)
from fair_odt_plugins.problem import Constraint, Constraints, Problem
from fair_odt_plugins.support import Estimator, MatrixLike

from ._baseline import Baseline
from ._given_models import GivenModel, behind, on_own_columns
from ._group_use import GroupColumns, GroupUse, decides_by_group
from ._parts import Part

BASELINE = "unmitigated"
CONSTANT = "best_constant"

NEEDS_GROUPS = "It needs every row's group."

# A method is fitted to within this of the approval rate; with `confidence`, within the second.
RATE_TOLERANCE = 0.01
CERTIFIED_RATE_TOLERANCE = 0.03

# The test rows may miss it by two standard errors more, but by at most this much more.
_MOST_RATE_NOISE = 0.02


class CannotDo(Exception):
    """The method does not offer what was asked."""


class Entry(NamedTuple):
    """What a method is asked, and how to fit it within so many seconds.

    The result of `fit` is all that the review measures, and is what it hands over. Unless the
    method `keeps_time` by itself, it runs in a worker.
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
    max_loss: float
    blind_only: bool
    fingerprints: list[str]
    unknown_rows: int

    @property
    def can_retrain(self) -> bool:
        return self.present.is_trainable

    @property
    def request(self) -> str:
        return " and ".join(map(str, self.problem.constraints))

    @property
    def asked_rate(self) -> float | None:
        return None if isinstance(self.approval_rate, str) else self.approval_rate


@dataclass(frozen=True)
class Present:
    """The present `model`, and the same with today's cut-off as the `decider`."""

    model: Estimator
    decider: Estimator
    scorer: Scorer | None
    lower_is_better: bool

    def scores(self, X: MatrixLike) -> np.ndarray:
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

    @cached_property
    def problem(self) -> Problem:
        """The question, with the overlap of the test rows if the groups are probabilities."""
        return replace(self.question.problem, blocks=self.test.rows.blocks)

    def fitted(
        self,
        given: GivenModel,
        part: Part,
        params: Mapping[str, object] | None = None,
        hidden: Hidden = NOTHING_HIDDEN,
    ) -> Estimator:
        """A column of scores or a fitted model as it is, and any other trained on `part`.

        The result takes all of X, whichever columns the model is given.
        """
        model = given.source
        if given.is_trainable:
            model = self._trained(given, part.with_outcomes, params or {}, hidden)
        elif not given.is_column:
            model = given.on_columns(on_own_columns(model, given.select(part.X)))
        return GivenScores.of(model, self.problem.labels, given.lower_is_better)

    def _trained(
        self, given: GivenModel, part: Part, params: Mapping[str, object], hidden: Hidden
    ) -> Estimator:
        model = seeded_copy(given.source, self.seed)
        labels = self.problem.labels
        if labels.chosen and model.get_params(deep=False).get("pos_label", True) is None:
            model.set_params(pos_label=labels.pos_label)
        trainer = Trainer(
            model,
            given.select(part.X),
            part.y,
            self.problem.labels,
            sample_weight=part.whole.weight,
            groups=part.whole.person,
            params={**given.group_keywords(part.people), **params},
            hidden=hidden,
        )
        trained = trainer.fit()
        if hidden.positions:
            return behind(trained.hidden.mask, trained.model)
        return given.on_columns(trained.model)

    def checked_scores(
        self, given: GivenModel, model: Estimator, part: Part, name: str
    ) -> tuple[Scorer, np.ndarray]:
        """A model's scores on rows that it has not seen, unless they run the wrong way."""
        scorer = Scorer.of(model, "auto", self.problem.labels)
        scores = scorer(part.X)
        if given.lower_is_better:
            remedy = (
                "If that label is the bad outcome, such as a default, set pos_label to the other. "
                "If a classifier's classes mean the opposite of y's, give its scores as a column. "
                "Else higher scores are better, so take it out of lower_is_better."
            )
        else:
            setting = "True" if name == BASELINE else f"[{name!r}], or add it to that list"
            remedy = f"If they measure risk, pass lower_is_better={setting}. Else check pos_label."
        oriented = -scores if given.lower_is_better else scores
        subject = "The present model's scores" if name == BASELINE else f"The scores of {name!r}"
        check_direction(oriented, self.problem.on(part.rows), part.rows, subject, remedy)
        return scorer, scores

    def has_own_decisions(self, given: GivenModel, model: Estimator) -> bool:
        if given.is_column or given.lower_is_better:
            return False
        return not gives_only_scores(model, self.calibration.X, self.problem.labels)

    @cached_property
    def memory(self) -> ScoreMemory:
        """The present model, and its scores once they have been asked for."""
        given = self.question.present
        part = self.train if given.is_trainable else self.calibration
        if (rule := given.corrected) is not None:
            # The alternatives take the place of its rule, and so correct the scores beneath it.
            model = GivenScores(rule.model_scores, self.problem.labels)
        else:
            model = self.fitted(given, part, self.params)
        return ScoreMemory(model, [self.calibration.X, self.test.X])

    @cached_property
    def present(self) -> Present:
        question = self.question
        part = self.calibration
        given = question.present
        model = self.memory.model
        if (corrected := given.corrected) is not None:
            if question.threshold is not None:
                raise ValueError(
                    "The present model has its own rule. Leave out threshold. To keep the share "
                    "that it accepts, give approval_rate."
                )
            scorer = Scorer.of(model, "auto", self.problem.labels)
            return Present(model, given.source, scorer, corrected.rule_.lower_is_better)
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
            decider = CutoffClassifier.at_rate(scorer, scores, part.whole.weight, rate, lower)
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
    def on_calibration(self) -> Baseline:
        return self._baseline(self.calibration)

    @cached_property
    def on_test(self) -> Baseline:
        return self._baseline(self.test)

    def _baseline(self, part: Part) -> Baseline:
        is_first = part is self.calibration
        present = self.present
        oriented = None if present.scorer is None else present.scores(part.X)
        acceptance = self.acceptance(present.decider, part)
        part = part.estimating(oriented)
        problem = self.problem.on(part.counted)
        # Who is behind is read from the calibration rows, so that the test rows choose nothing.
        today = part.confusion(acceptance) if is_first else self.on_calibration.confusion
        inequalities = Inequalities.split(problem.constraints, problem.blocks, today)
        return Baseline(part, problem, acceptance, oriented, inequalities)

    @cached_property
    def calibration_scores(self) -> np.ndarray:
        return self.present.scores(self.calibration.X)

    @property
    def todays_rate(self) -> float:
        """The share of the calibration rows that the present model really accepts."""
        return self.on_calibration.rate

    @cached_property
    def gives_no_verdict(self) -> bool:
        """Rows that were all accepted may be only the loans granted, and prove nothing."""
        today = np.concatenate([self.on_calibration.acceptance, self.on_test.acceptance])
        return decides_all_alike(np.array([[[(1 - today).sum(), today.sum()]]]))

    @cached_property
    def classes(self) -> list[tuple[Constraint, Constraint]]:
        """Each constraint, with each of its parts that is about one protected class."""
        return [
            (constraint, part)
            for constraint in self.problem.constraints
            for part in constraint.for_each_class(self.problem.blocks)
        ]

    @cached_property
    def held_rate(self) -> float | None:
        """The approval rate that every alternative must keep, if there is one."""
        question = self.question
        if question.approval_rate == "free":
            return None
        if question.threshold is None and question.asked_rate is None:
            return self.todays_rate if question.present.keeps_a_rate else None
        names_another = question.threshold is not None and question.asked_rate is not None
        return question.asked_rate if names_another else self.todays_rate

    @cached_property
    def rate_reach(self) -> float:
        """By how much an alternative may miss `held_rate` on the test rows."""
        assert self.held_rate is not None
        rows = self.test.whole
        variance = self.held_rate * (1 - self.held_rate) * rows.squares().sum()
        noise = 2 * np.sqrt(variance) / rows.total().sum()
        tolerance = RATE_TOLERANCE if self.question.confidence is None else CERTIFIED_RATE_TOLERANCE
        return tolerance + min(float(noise), _MOST_RATE_NOISE)

    def approval_range_on(self, today: Baseline) -> tuple[float, float] | None:
        """The shares of some rows that keep `held_rate`.

        It moves with the present model's own share of those rows, which may be of another period.
        """
        if self.held_rate is None:
            return None
        centre = self.held_rate + today.rate - self.todays_rate
        return max(0.0, centre - self.rate_reach), min(1.0, centre + self.rate_reach)

    @cached_property
    def constant_chance(self) -> float:
        """The best chance to give everybody, or the rate that is held.

        The objective is linear in the chance, so the best one is at 0, at 1 or on a limit.
        """
        if self.held_rate is not None:
            return self.held_rate
        problem = self.problem.on(self.both.rows)
        if problem.without_outcome is not None:
            problem = self.on_calibration.problem
        limits = [end for c in problem.constraints for end in c.allowed if 0 < end < 1]
        chances = [0.0, 1.0, *limits, *(1 - limit for limit in limits)]
        feasible = [chance for chance in chances if not problem.unmet(chance * problem.weight)]
        gain = problem.coefficients @ problem.label_costs
        return float(max(feasible or [0.0, 1.0], key=lambda chance: chance * gain))

    @cached_property
    def group_columns(self) -> GroupColumns:
        return GroupColumns.find(self.both, self.question.score_columns)

    @cached_property
    def score_use(self) -> GroupUse:
        """What the present model reads, before any rule on its scores."""
        return self.group_columns.used_by(self.present.model, self.problem.labels)

    def group_use(self, model: Estimator) -> GroupUse:
        is_correction = getattr(model, "estimator_", None) is self.present.model
        of_score = self.score_use if is_correction or model is self.present.decider else None
        return self.group_columns.used_by(model, self.problem.labels, of_score)
