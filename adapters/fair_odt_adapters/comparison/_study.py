"""The question, and the split and the base model that every compared method shares."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator

from fair_odt_plugins.inputs import (
    BinaryLabels,
    Hidden,
    Precomputed,
    ScoreColumn,
    Scorer,
    Trainer,
    class_array,
    seeded_copy,
)
from fair_odt_plugins.problem import Capacity, Parity, Problem

from ._parts import Part

BASELINE, CONSTANT = "unmitigated", "best_constant"


class CannotDo(Exception):
    """The method does not offer what was asked."""


class Entry(NamedTuple):
    """A method as it is compared: what it is asked, how to fit it, and then how to decide.

    `decide` gives each test row's probability of the favourable decision, from `fit`'s result, and
    `needs_group` says whether that depends on the group itself.
    """

    asked: str
    fit: Callable[[], Any]
    decide: Callable[[Any], np.ndarray]
    needs_group: Callable[[Any], bool] = lambda model: True


class GivenScores(ClassifierMixin, BaseEstimator):
    """A fitted model whose scores are a column of X, or all of X if that is "precomputed"."""

    def __init__(self, column: str, labels: BinaryLabels) -> None:
        self.column, self.labels = column, labels

    @property
    def classes_(self) -> np.ndarray:
        return class_array(self.labels.classes)

    def fit(self, X: Any, y: Any) -> "GivenScores":
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        read = Precomputed() if self.column == "precomputed" else ScoreColumn(self.column, 0)
        return self.labels.both_columns(read(X))

    def predict(self, X: Any) -> np.ndarray:
        scores = self.predict_proba(X)[:, self.labels.positive]
        if scores.min() < 0 or scores.max() > 1:
            raise ValueError(
                "The scores are not probabilities, so it is unknown who is accepted today. Give "
                "threshold= or approval_rate=."
            )
        return self.labels.decode(scores > 0.5)


@dataclass(frozen=True)
class Question:
    """All that does not depend on the split."""

    problem: Problem
    constraints: Any
    tol: float | None
    estimator: Any
    threshold: float | None
    approval_rate: float | None
    confidence: float | None
    score_columns: tuple[str, ...]
    n_candidates: int

    @property
    def can_retrain(self) -> bool:
        return not isinstance(self.estimator, FrozenEstimator | str)

    @property
    def request(self) -> str:
        return " and ".join(map(str, self.problem.constraints))

    @property
    def risk(self) -> float:
        """Each candidate's share of the 5% risk of wrongly saying that any meets the bound."""
        return 0.05 / max(2, self.n_candidates)

    def at_approval_rate(self, constraints: Any, *, certified: bool = False) -> Any:
        """With the approval rate as one more constraint, and room to reach it."""
        if self.approval_rate is None:
            return constraints
        room = 0.03 if certified else 0.01
        ends = (
            np.clip([self.approval_rate + room, self.approval_rate - room], 0, 1).round(6).tolist()
        )
        given = constraints if isinstance(constraints, list | tuple) else [constraints]
        return [*given, Capacity(*ends)]


@dataclass(frozen=True)
class Study:
    """The base model is trained on `train`, unless it is frozen. Post-processors learn on
    `calibration`, and methods that train a model of their own on `both`. All are scored on
    `test`. `params` go to the base model's ``fit``."""

    question: Question
    train: Part
    calibration: Part
    both: Part
    test: Part
    seed: int
    params: Mapping[str, Any]

    @property
    def problem(self) -> Problem:
        return self.question.problem

    def fitted(self, model: Any, params: Mapping[str, Any] | None = None) -> Any:
        """A column of scores or a frozen model as it is, and any other trained on `train`."""
        if isinstance(model, str):
            return GivenScores(model, self.problem.labels)
        if isinstance(model, FrozenEstimator):
            return model
        part = self.train if len(self.train.y) else self.both
        weight, copy = part.per_row.get("sample_weight"), seeded_copy(model, self.seed)
        trainer = Trainer(
            copy, part.X, part.y, self.problem.labels, sample_weight=weight, params=params
        )
        return trainer.fit().model

    def scorer(self, model: Any) -> Scorer:
        return Scorer.of(model, "auto", self.problem.labels)

    def threshold_for(self, model: Any, rate: float) -> float:
        """The threshold that comes nearest to accepting this share of the calibration rows."""
        levels, level = np.unique(-self.scorer(model)(self.calibration.X), return_inverse=True)
        accepted = np.bincount(level, self.calibration.rows.weight).cumsum()
        return float(-levels[np.abs(accepted / accepted[-1] - rate).argmin()])

    def decisions(self, model: Any, threshold: float | None, part: Part) -> np.ndarray:
        if threshold is not None:
            return self.scorer(model)(part.X) >= threshold
        return self.problem.labels.is_positive(model.predict(part.X), "The model's prediction")

    def reads_group(self, model: Any) -> bool:
        return self.hidden.sways(self.scorer(model), self.test.X)

    @cached_property
    def hidden(self) -> Hidden:
        """The columns of X that hold the groups."""
        return Hidden.find(self.both.X, None, self.both.per_row.get("sensitive_features"))

    @cached_property
    def base(self) -> Any:
        return self.fitted(self.question.estimator, self.params)

    @cached_property
    def threshold(self) -> float | None:
        """The base model's, unless it decides by its own `predict`."""
        rate, given = self.question.approval_rate, self.question.threshold
        return self.threshold_for(self.base, rate) if given is None and rate is not None else given

    @cached_property
    def base_reads_group(self) -> bool:
        return self.reads_group(self.base)

    @property
    def only_parity(self) -> Parity:
        """The one constraint, for a peer that takes no more."""
        (first, *others) = self.question.at_approval_rate(self.problem.constraints)
        if (
            others
            or not isinstance(first, Parity)
            or first.by is not None
            or first.reference is not None
        ):
            raise CannotDo(
                "It takes one plain parity, and no floor, reference group or approval rate."
            )
        return first

    @property
    def rate_names(self) -> tuple[str, ...]:
        return tuple(rate.name for rate in self.problem.constraints[0].rates)

    def scores(self, part: Part) -> np.ndarray:
        return self.scorer(self.base)(part.X)

    def base_decisions(self, part: Part) -> np.ndarray:
        return self.decisions(self.base, self.threshold, part)

    def unheeded(self, *heeded: str) -> str:
        """What the question has that a peer cannot take, for the end of what it is asked."""
        if "control_features" in self.both.per_row and "control_features" not in heeded:
            raise CannotDo("It takes no strata.")
        given = {
            "objective": self.problem.objective != "accuracy_score",
            "confidence": self.question.confidence,
        }
        given |= {name: name in self.both.per_row for name in ("weights", "sample_weight")}
        left = [name for name, is_given in given.items() if is_given and name not in heeded]
        return f"; it is not given the {', '.join(left)}" * bool(left)
