"""What reject option and randomized thresholds share: a step function of the score, by block."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from ..inputs import check_aligned, read_finite
from ..problem import Fairness
from ..rules import (
    Cases,
    Clause,
    Condition,
    Rule,
    ScoreScale,
    draws_by_id,
    draws_by_seed,
    key_for_call,
    write_values,
)
from ..support import ArrayLike, MatrixLike, Seed, shared_entries
from ._entries import RULE_ENTRIES
from ._steps import Steps
from ._time_limit import STOPPED_EARLY

if TYPE_CHECKING:
    from ._documents import ScoreGroup

# A seeded call on tied scores needs this many rows, or else a tenth as many as were fitted. In a
# batch, rows with one score get different draws.
_ENOUGH_ROWS = 100


@shared_entries(RULE_ENTRIES)
@dataclass(frozen=True, eq=False, repr=False)
class ScoreRule(Rule):
    """A fitted rule that decides from a score and a group.

    Attributes
    ----------
    $fairness
    $steps
    $draw_key
    $has_tied_draws
    $seeds_by_call
    $reached_time_limit
    $scale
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

    @cached_property
    def uses_chance(self) -> bool:
        return any(0 < p < 1 for steps in self.steps for p in steps.probabilities)

    def mirrored(self) -> Self:
        return replace(self, steps=tuple(steps.mirrored() for steps in self.steps))

    # Deciding.

    @shared_entries(RULE_ENTRIES)
    def predict_proba(
        self,
        scores: ArrayLike,
        *,
        sensitive_features: ArrayLike | None = None,
        control_features: ArrayLike | None = None,
    ) -> np.ndarray:
        """The probability of each decision.

        Parameters
        ----------
        $scores
        $sensitive_features
        $control_features

        Returns
        -------
        ndarray of shape (n_samples, 2)
            In the order of `classes_`.
        """
        return self.chances(Cases(None, scores, sensitive_features, control_features))

    @shared_entries(RULE_ENTRIES)
    def predict(
        self,
        scores: ArrayLike,
        *,
        sensitive_features: ArrayLike | None = None,
        control_features: ArrayLike | None = None,
        ids: ArrayLike | None = None,
        random_state: Seed | None = None,
        X: MatrixLike | None = None,
    ) -> np.ndarray:
        """A decision for each score.

        Parameters
        ----------
        $scores
        $sensitive_features
        $control_features
        ids : array-like of shape (n_samples,), default=None
            Integers or strings. A randomized decision then depends only on the rule and the id.
        random_state : int or NumPy generator, default=None
            Makes calls repeat. Without it or `ids`, every draw is fresh.
        X : array-like of shape (n_samples, n_features), default=None
            The rows that were scored. With an integer `random_state`, they tell apart people
            who have the same score, so pass them only if they differ from person to person.

        Returns
        -------
        ndarray of shape (n_samples,)
            One of `classes_` for each score.
        """
        cases = Cases(X, scores, sensitive_features, control_features, ids)
        acceptance, block = self._acceptance(cases)
        if ids is not None:
            return self.problem.labels.decode(draws_by_id(ids, self.draw_key) < acceptance)
        accepted = acceptance == 1
        randomized = np.flatnonzero((acceptance > 0) & ~accepted)
        if len(randomized):
            key = self.draw_key
            if X is None:
                X = values = read_finite(scores, "The score")
                if isinstance(random_state, Integral):
                    key = self._key_for_scores_alone(values, acceptance)
            draws = draws_by_seed(random_state, key, X, block, randomized)
            accepted[randomized] = draws < acceptance[randomized]
        return self.problem.labels.decode(accepted)

    def chances(self, cases: Cases) -> np.ndarray:
        acceptance, _ = self._acceptance(cases)
        return self.problem.labels.both_columns(acceptance)

    def decide(self, cases: Cases) -> np.ndarray:
        return self.predict(**cases._asdict())

    def _key_for_scores_alone(self, scores: np.ndarray, acceptance: np.ndarray) -> int:
        """The key of a call with an integer seed, in which only the scores tell people apart."""
        fewest_rows = np.clip(self.problem.weight.sum() / 10, 2, _ENOUGH_ROWS)
        if self.has_tied_draws and len(scores) < fewest_rows:
            raise ValueError(
                "Many people share a score that this rule decides by chance. With an integer "
                "seed, small calls would give them all the same draws, and the rates would not "
                "hold. Pass ids=, or a NumPy generator, or leave random_state (or seed) out."
            )
        if self.seeds_by_call:
            return self.draw_key ^ key_for_call(scores, acceptance)
        return self.draw_key

    def _acceptance(self, cases: Cases) -> tuple[np.ndarray, np.ndarray]:
        """Each case's probability of acceptance, and its block."""
        check_aligned(
            scores=cases.scores,
            sensitive_features=cases.sensitive_features,
            control_features=cases.control_features,
            ids=cases.ids,
        )
        scores = self.read_scores(cases.scores)
        block = self.problem.blocks.encode(
            len(scores), cases.sensitive_features, cases.control_features
        )
        thresholds, probabilities = self._padded_steps
        step = np.zeros(len(scores), dtype=np.intp)
        for threshold in thresholds:
            step += scores >= threshold[block]
        return probabilities[step, block], block

    @cached_property
    def _padded_steps(self) -> tuple[np.ndarray, np.ndarray]:
        """The thresholds and the probabilities, as arrays with a column for each block."""
        most = max(len(steps.thresholds) for steps in self.steps)
        thresholds = np.full((most, len(self.steps)), np.inf)
        probabilities = np.zeros((most + 1, len(self.steps)))
        for block, steps in enumerate(self.steps):
            thresholds[: len(steps.thresholds), block] = steps.thresholds
            probabilities[: len(steps.probabilities), block] = steps.probabilities
        return thresholds, probabilities

    # Clauses, for SQL and reasons.

    @cached_property
    def _block_values(self) -> pd.DataFrame:
        """Each block's value in each column of strata and groups."""
        table = self.problem.blocks.index().to_frame(index=False).astype(object)
        return table if self.needs_group else table.iloc[:, :0]

    def clauses(self) -> list[Clause]:
        positive = self.problem.labels.positive
        clauses = []
        for steps, in_block in zip(self.steps, self._block_conditions(), strict=True):
            for low, high, probability in steps.ranges():
                if probability:
                    clauses.append(Clause(in_block, positive, (low, high), probability))
                else:
                    clauses.append(Clause(in_block, 1 - positive, (low, high), 1.0))
        return clauses

    def _block_conditions(self) -> list[tuple[Condition, ...]]:
        blocks = []
        for _, values in self._block_values.iterrows():
            in_block = tuple(
                Condition(name, "group", among=(value,), if_missing=False)
                for name, value in values.items()
            )
            blocks.append(in_block)
        return blocks

    def _fitted_weights(self) -> Mapping[tuple[Condition, ...], float]:
        return dict(zip(self._block_conditions(), self.problem.weight.sum(axis=1), strict=True))

    def read(self, cases: Cases) -> dict[str, np.ndarray]:
        _, block = self._acceptance(cases)
        return {name: column.to_numpy()[block] for name, column in self._block_values.items()}

    # Printing and storing.

    @property
    def figures(self) -> str:
        figures = super().figures
        return f"{figures}\n{STOPPED_EARLY}" if self.reached_time_limit else figures

    def _frame(self, **columns: ArrayLike) -> pd.DataFrame:
        """These columns, with a row for each block, and then its fitted rates."""
        rates = self.problem.rates_frame(self.accepted)
        return pd.concat([pd.DataFrame(columns, index=rates.index), rates], axis=1)

    def _group_documents(self, **columns: Sequence[object]) -> list[dict[str, object]]:
        """Each group's keys in a file: its steps, and its entry in each of `columns`."""
        documents = []
        for block, steps in enumerate(self.steps):
            document: dict[str, object] = {
                "thresholds": write_values(steps.thresholds),
                "probabilities": list(steps.probabilities),
            }
            document.update((key, values[block]) for key, values in columns.items())
            documents.append(document)
        return documents


def stored_steps(groups: Sequence["ScoreGroup"]) -> tuple[Steps, ...]:
    """The steps of a file's validated groups."""
    return tuple(Steps(tuple(group.thresholds), tuple(group.probabilities)) for group in groups)
