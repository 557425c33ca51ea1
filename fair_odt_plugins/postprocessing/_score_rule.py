"""What the two score-based rules share: a step function of the score for each block."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ..inputs import check_aligned, read_finite
from ..problem import Fairness, Problem
from ..rules import (
    Cases,
    Clause,
    Condition,
    Rule,
    ScoreScale,
    draws_by_id,
    draws_by_seed,
    key_for_call,
    sharing_matters,
    write_values,
)
from ._curves import Curve
from ._time_limit import STOPPED_EARLY

# Weights that are not whole numbers count nobody, so ties are judged as for a group this large.
_ASSUMED_PEOPLE = 25_000

# A seeded call on tied scores needs this many rows, or else a tenth as many as were fitted.
_ENOUGH_ROWS = 100


def mirrored_end(end: float) -> float:
    """`-score >= end` is true exactly if `score < mirrored_end(end)`."""
    return float(np.nextafter(-end, np.inf)) if np.isfinite(end) else -end


class Steps(NamedTuple):
    """A score that reaches k of the rising `thresholds` is accepted with `probabilities[k]`."""

    thresholds: tuple[float, ...]
    probabilities: tuple[float, ...]

    def weights(self, curve: Curve) -> np.ndarray:
        """The curve's weight on each step, of shape (2, steps)."""
        cuts = [curve.last_cut, *curve.cut(np.array(self.thresholds)), 0]
        return -np.diff(curve.accepted[:, cuts], axis=1)

    def chance(self, curve: Curve) -> float:
        """The share of the curve's weight that is decided by chance."""
        uncertain = [0 < probability < 1 for probability in self.probabilities]
        return float(self.weights(curve)[:, uncertain].sum() / curve.weight.sum())

    def has_tied_draws(self, curve: Curve) -> bool:
        """Whether a rate would stray if all the people with one score shared one draw."""
        step = np.searchsorted(self.thresholds, curve.lowest, "right")
        probability = np.array(self.probabilities)[step]
        drawn = np.flatnonzero((probability > 0) & (probability < 1))
        coin_variance = probability[drawn] * (1 - probability[drawn])
        weights = curve.accepted[:, drawn + 1] - curve.accepted[:, drawn]
        # A bin holds several scores, which have a draw each unless the bin is crowded.
        is_tied = curve.lowest[drawn] == curve.highest[drawn]
        is_tied |= weights.sum(axis=0) > curve.weight.sum() / 100
        counts_people = not (weights % 1).any()
        for weight, total in zip(weights, curve.weight, strict=True):
            if total:
                others = weight - 1 if counts_people else weight
                variance = (weight * others * coin_variance)[is_tied].sum() / total**2
                if sharing_matters(variance, total if counts_people else _ASSUMED_PEOPLE):
                    return True
        return False

    def mirrored(self) -> "Steps":
        """For scores of the opposite sign."""
        return Steps(tuple(map(mirrored_end, self.thresholds[::-1])), self.probabilities[::-1])

    @property
    def reliance(self) -> float:
        """The weight on real thresholds, as against constant decisions."""
        return float(np.abs(np.diff(self.probabilities)).sum())

    def __str__(self) -> str:
        parts = []
        edges = pairwise([-np.inf, *self.thresholds, np.inf])
        for (low, high), probability in zip(edges, self.probabilities, strict=True):
            if probability > 0 and low < high:
                who = "all" if probability == 1 else f"{100 * probability:.3g}%"
                start = f" from {low:.5g}" if low > -np.inf else ""
                end = f" {'to' if start else 'below'} {high:.5g}" if high < np.inf else ""
                parts.append(who + start + end)
        return "; ".join(reversed(parts)) or "none"


def outcome(problem: Problem, steps: Sequence[Steps], curves: Sequence[Curve]) -> Fairness:
    """What the steps reach on the curves."""
    accepted = accepted_weight(steps, curves)
    if problem.costs is None:
        return problem.outcome(accepted)
    return problem.outcome(accepted, accepted_weight(steps, [c.by_stake for c in curves]).sum(0))


def accepted_weight(steps: Sequence[Steps], curves: Sequence[Curve]) -> np.ndarray:
    """The expected weight accepted in each cell, from the thresholds as they will be applied."""
    pairs = zip(steps, curves, strict=True)
    return np.array([step.weights(curve) @ step.probabilities for step, curve in pairs])


@dataclass(frozen=True, eq=False, repr=False)
class ScoreRule(Rule):
    """A fitted rule that decides from a score and a group.

    Attributes
    ----------
    steps : tuple of Steps
        Each group's thresholds and probabilities.
    draw_key : int
        With an id, it fixes a draw. Give it to a refit to keep everybody's draw.
    has_tied_draws : bool
        Whether so many people share scores that are decided by chance that the rates would not
        hold if they shared their draws too. A small call with an integer seed is then refused.
    seeds_by_call : bool
        Whether an integer seed is mixed with all of a call's scores, so that calls share no draws.
    reached_time_limit : bool
        Whether the search stopped before it had proved this rule the best.
    """

    takes_scores = True

    fairness: Fairness
    steps: tuple[Steps, ...]
    draw_key: int = field(default=0, kw_only=True)
    has_tied_draws: bool = field(default=False, kw_only=True)
    seeds_by_call: bool = field(default=False, kw_only=True)
    reached_time_limit: bool = field(default=False, kw_only=True)
    scale: ScoreScale | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "classes", self.problem.labels.classes)

    @property
    def needs_group(self) -> bool:
        return bool(self.problem.blocks.groups.columns)

    @property
    def figures(self) -> str:
        figures = super().figures
        return f"{figures}\n{STOPPED_EARLY}" if self.reached_time_limit else figures

    def mirrored(self) -> Self:
        return replace(self, steps=tuple(steps.mirrored() for steps in self.steps))

    @cached_property
    def uses_chance(self) -> bool:
        return any(0 < p < 1 for steps in self.steps for p in steps.probabilities)

    def chances(self, cases: Cases) -> np.ndarray:
        return self.problem.labels.both_columns(self._acceptance(*cases[1:])[0])

    def decide(self, cases: Cases) -> np.ndarray:
        return self.predict(**cases._asdict())

    @cached_property
    def _people(self) -> pd.DataFrame:
        """Each block's value in each column of strata and groups."""
        table = self.problem.blocks.index().to_frame(index=False).astype(object)
        return table if self.needs_group else table.iloc[:, :0]

    def clauses(self) -> list[Clause]:
        found, positive = [], self.problem.labels.positive
        for steps, (_, values) in zip(self.steps, self._people.iterrows(), strict=True):
            who = tuple(
                Condition(name, "group", among=(v,), if_missing=False) for name, v in values.items()
            )
            spans = pairwise([-np.inf, *steps.thresholds, np.inf])
            for span, p in zip(spans, steps.probabilities, strict=True):
                if span[0] < span[1]:
                    found.append(Clause(who, positive if p else 1 - positive, span, p or 1.0))
        return found

    def read(self, cases: Cases) -> dict[str, np.ndarray]:
        block = self._acceptance(*cases[1:])[1]
        return {name: column.to_numpy()[block] for name, column in self._people.items()}

    def _groups(self, **columns: Sequence[Any]) -> list[dict[str, Any]]:
        """Each group's keys in a file: its steps, and its entry in each of `columns`."""
        return [
            {
                "thresholds": write_values(steps.thresholds),
                "probabilities": list(steps.probabilities),
            }
            | {key: values[block] for key, values in columns.items()}
            for block, steps in enumerate(self.steps)
        ]

    @classmethod
    def _from_groups(cls, fairness: Any, groups: list[Any], *keys: str, **fields: Any) -> Self:
        """From validated groups, whose `keys` are the subclass's fields in their order."""
        if fairness is None:
            raise ValueError("It lacks its groups.")
        steps = tuple(Steps(tuple(g.thresholds), tuple(g.probabilities)) for g in groups)
        return cls(fairness, steps, *(tuple(getattr(g, k) for g in groups) for k in keys), **fields)

    def predict_proba(
        self, scores: Any, *, sensitive_features: Any = None, control_features: Any = None
    ) -> np.ndarray:
        """The probability of each decision, in the order of `classes_`."""
        acceptance, _ = self._acceptance(scores, sensitive_features, control_features)
        return self.problem.labels.both_columns(acceptance)

    def predict(
        self,
        scores: Any,
        *,
        sensitive_features: Any = None,
        control_features: Any = None,
        ids: Any = None,
        random_state: Any = None,
        X: Any = None,
    ) -> np.ndarray:
        """A decision for each score.

        Parameters
        ----------
        scores : array-like of shape (n,) or (n, 1)
            The scores of the positive class.
        sensitive_features, control_features : array-like
            The groups, and the strata if there were any in fitting.
        ids : array-like of shape (n,), optional
            Integers or strings. A decision then depends only on the rule and the id.
        random_state : int or NumPy generator, optional
            Makes calls repeat. Without it or `ids`, every draw is fresh.
        X : optional
            The rows that were scored. With an integer `random_state`, they tell apart people
            who have the same score, so pass them only if they differ from person to person.
        """
        acceptance, block = self._acceptance(scores, sensitive_features, control_features, ids)
        if ids is not None:
            return self.problem.labels.decode(draws_by_id(ids, self.draw_key) < acceptance)
        accepted = acceptance == 1
        by_chance = np.flatnonzero((acceptance > 0) & ~accepted)
        if len(by_chance):
            rows = read_finite(scores, "The score") if X is None else X
            key = self.draw_key
            if X is None and isinstance(random_state, Integral):
                self._refuse_shared_draws(len(accepted))
                if self.seeds_by_call:
                    key ^= key_for_call(rows, acceptance)
            draws = draws_by_seed(random_state, key, rows, block, by_chance)
            accepted[by_chance] = draws < acceptance[by_chance]
        return self.problem.labels.decode(accepted)

    def _refuse_shared_draws(self, rows: int) -> None:
        if self.has_tied_draws and rows < np.clip(self.problem.weight.sum() / 10, 2, _ENOUGH_ROWS):
            raise ValueError(
                "Many people share a score that this rule decides by chance. With an integer "
                "seed, small calls would give them all the same draws, and the rates would not "
                "hold. Pass ids=, or a NumPy generator, or leave random_state (or seed) out."
            )

    def _acceptance(
        self, scores: Any, sensitive_features: Any, control_features: Any, ids: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        check_aligned(
            scores=scores,
            sensitive_features=sensitive_features,
            control_features=control_features,
            ids=ids,
        )
        values = self.read_scores(scores)
        block = self.problem.blocks.encode(len(values), sensitive_features, control_features)
        thresholds, probabilities = self._padded
        step = np.zeros(len(values), dtype=np.intp)
        for threshold in thresholds:
            step += values >= threshold[block]
        return probabilities[step, block], block

    @cached_property
    def _padded(self) -> tuple[np.ndarray, np.ndarray]:
        most = max(len(steps.thresholds) for steps in self.steps)
        thresholds = np.full((most, len(self.steps)), np.inf)
        probabilities = np.zeros((most + 1, len(self.steps)))
        for block, steps in enumerate(self.steps):
            thresholds[: len(steps.thresholds), block] = steps.thresholds
            probabilities[: len(steps.probabilities), block] = steps.probabilities
        return thresholds, probabilities

    def _frame(self, **columns: Any) -> pd.DataFrame:
        rates = self.problem.rates_frame(self.accepted)
        return pd.concat([pd.DataFrame(columns, index=rates.index), rates], axis=1)
