"""Randomized group thresholds (Hardt, Price and Srebro, 2016)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ...inputs import check_flag, check_number
from ...problem import Certificate, Fairness, Problem
from ...rules import key_for
from .._curves import Curve
from .._score_rule import ScoreRule, accepted_weight, outcome
from .._time_limit import DEFAULT_TIME_LIMIT, deadline_after, warn_of_time_limit
from ._best_mixtures import best_steps
from ._guarantee import guaranteed_steps


@dataclass(frozen=True, eq=False, repr=False)
class ThresholdRule(ScoreRule):
    """A fitted rule of randomized thresholds.

    Attributes
    ----------
    by_chance : tuple of float
        The share of each group's fitted rows whose decision is drawn.
    """

    kind = "randomized_thresholds"

    by_chance: tuple[float, ...]

    def summary(self) -> str:
        return (
            f"Randomized thresholds: who is decided {self.problem.labels.pos_label!r}, by score.\n"
            f"{self.figures}"
        )

    def to_frame(self) -> pd.DataFrame:
        """Whom each group accepts, the share of it decided by chance, and its fitted rates."""
        return self._frame(accepts=[str(steps) for steps in self.steps], by_chance=self.by_chance)

    def to_document(self) -> dict[str, Any]:
        keys = "confidence", "draw_key", "has_tied_draws", "seeds_by_call", "reached_time_limit"
        own = {key: getattr(self, key) for key in keys}
        return own | {"groups": self._groups(by_chance=self.by_chance)}

    @classmethod
    def from_document(
        cls, document: Mapping[str, Any], classes: tuple[Any, ...], fairness: Fairness | None
    ) -> Self:
        from .._documents import ThresholdDocument

        own = dict(ThresholdDocument.model_validate(document))
        # Version 1 had a confidence, and no certificate.
        if (confidence := own.pop("confidence")) and fairness and not fairness.problem.certificate:
            old = Certificate(confidence, round(fairness.problem.weight.sum()), "a uniform bound")
            fairness = fairness._replace(problem=replace(fairness.problem, certificate=old))
        return cls._from_groups(fairness, own.pop("groups"), "by_chance", **own)


def fit_thresholds(
    problem: Problem,
    curves: Sequence[Curve],
    *,
    flip: bool = False,
    confidence: float | None = None,
    draw_key: int | None = None,
    time_limit: float = DEFAULT_TIME_LIMIT,
) -> ThresholdRule:
    """The best mixture of thresholds for each group. `flip` also allows accepting *low* scores.

    With `confidence`, the constraints hold in the population with that probability.
    """
    deadline = deadline_after(time_limit)
    check_flag("flip", flip)
    if confidence is None:
        steps, finished = best_steps(problem, curves, flip, deadline)
    else:
        steps, certificate, finished = guaranteed_steps(problem, curves, confidence, flip, deadline)
        problem = replace(problem, certificate=certificate)
    if not finished:
        warn_of_time_limit("Randomized thresholds")
    accepted = accepted_weight(steps, curves)
    by_chance = tuple(step.chance(curve) for step, curve in zip(steps, curves, strict=True))
    if draw_key is None:
        # Sorted and rounded, so that it depends on neither the groups' names nor the machine.
        cells = np.hstack([problem.weight / problem.weight.sum(), problem.shares(accepted)])
        draw_key = key_for([str(problem.constraints), sorted(np.abs(cells).round(7).tolist())])
    check_number("draw_key", draw_key, 0, 2**53, whole=True)
    tied = any(step.has_tied_draws(curve) for step, curve in zip(steps, curves, strict=True))
    return ThresholdRule(
        outcome(problem, steps, curves),
        tuple(steps),
        by_chance,
        draw_key=int(draw_key),
        has_tied_draws=tied,
        seeds_by_call=tied,
        reached_time_limit=not finished,
    )
