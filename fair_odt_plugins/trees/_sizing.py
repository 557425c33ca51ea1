"""Choosing a tree's number of splits by cross-validation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..evidence import assign_parts, judge
from ..problem import Confusion, Problem
from ._base import PreparedTree
from ._clock import working_time
from ._plan import Plan, decide
from ._reducing import reduce_to_task
from ._task import Task

PlansBySize = Callable[[Task, Sequence[int], float], list[Plan | None]]
"""A feasible plan within each size, or None, in so many seconds for them all."""

_SIZES = (0, 1, 2, 3, 4, 5, 6, 7, 9, 11, 15, 20, 26, 31, 40, 50, 63, 90, 127, 180, 255)

_N_FOLDS = 5
# A small table is dealt into folds again, until about so many rows have been held out.
_ENOUGH_ROWS = 3000
_MOST_REPEATS = 4
# A large one needs only some of its folds.
_MOST_ROWS = 40_000

# The smallest size that is within this many standard errors of the best is taken.
_STANDARD_ERRORS = 0.25


class SizeChoice(NamedTuple):
    """The `size`, and by size the held-out `scores` of so many folds."""

    size: int
    scores: pd.DataFrame
    n_folds: int

    def __str__(self) -> str:
        if not self.n_folds:
            return "There was no time to choose its size, so only its depth is limited."
        folds = "fold" if self.n_folds == 1 else "folds"
        return (
            f"max_splits={self.size} was chosen on {self.n_folds} held-out {folds}, as the least "
            f"of {len(self.scores)} sizes that did about as well as any."
        )


def choose_size(
    prepared: PreparedTree,
    problem: Problem | None,
    split_cost: float,
    plans_by_size: PlansBySize,
    deadline: float,
) -> SizeChoice:
    """The smallest size that does about as well on held-out rows as any."""
    sample = replace(prepared.sample, problem=problem)
    largest = 2**prepared.task.depth - 1
    sizes = [size for size in _SIZES if size < largest] + [largest]
    folds = list(_folds(prepared))
    held_out = _HeldOut(prepared, problem, len(sizes))
    for number, is_held_out in enumerate(folds):
        task, _ = reduce_to_task(
            prepared.candidates,
            sample.counting(~is_held_out),
            prepared.task.depth,
            split_cost,
            prepared.passed_over,
        )
        # Two folds that end are worth more than many that do not.
        seconds = (deadline - working_time()) / min(2, len(folds) - number)
        plans = plans_by_size(task, sizes, seconds) if seconds > 0 else []
        if not any(plan is not None for plan in plans):
            break
        held_out.add(is_held_out, plans)
    if not held_out.n_folds:
        return SizeChoice(largest, pd.DataFrame(), 0)
    scores = held_out.scores().set_axis(pd.Index(sizes, name="max_splits"))
    allowed = scores[scores["is_allowed"]] if scores["is_allowed"].any() else scores[-1:]
    is_near = allowed["behind"] <= _STANDARD_ERRORS * allowed["error"]
    return SizeChoice(int(is_near.idxmax()), scores, held_out.n_folds)


def _folds(prepared: PreparedTree) -> Iterator[np.ndarray]:
    """Which rows each fold holds out, within each class and group."""
    sample = prepared.sample
    n_rows = len(sample.label)
    stratum = sample.label
    if sample.rows is not None and sample.rows.portion is None:
        stratum = sample.rows.cell
    n_folds = int(np.clip(np.ceil(_N_FOLDS * _MOST_ROWS / n_rows), 1, min(_N_FOLDS, n_rows)))
    for seed in range(int(np.clip(_ENOUGH_ROWS // n_rows, 1, _MOST_REPEATS))):
        fold = assign_parts(np.ones(_N_FOLDS), stratum, seed)
        marks = (fold == number for number in range(n_folds))
        yield from (marked for marked in marks if marked.any() and not marked.all())


class _HeldOut:
    """How often each size gets each row right when it is held out, and its decisions by group."""

    def __init__(self, prepared: PreparedTree, problem: Problem | None, n_sizes: int) -> None:
        self.sample = prepared.sample
        self.problem = problem
        self.candidates = prepared.candidates
        self.tests = [self.candidates.tests[i] for i in prepared.kept]
        n_rows = len(self.sample.label)
        self.n_folds = 0
        self.times = np.zeros(n_rows)
        self.right = np.zeros((n_sizes, n_rows), dtype=np.uint8)
        self.accepted = np.zeros_like(self.right)
        self.has_plans = np.ones(n_sizes, dtype=bool)

    def add(self, is_held_out: np.ndarray, plans: list[Plan | None]) -> None:
        bits = self.candidates.bits[is_held_out]
        answers = self.candidates._replace(bits=bits).answers(self.tests)
        self.n_folds += 1
        self.times += is_held_out
        for place, plan in enumerate(plans):
            if plan is None:
                self.has_plans[place] = False
                continue
            decisions = decide(plan, answers)
            self.right[place, is_held_out] += decisions == self.sample.target[is_held_out]
            if self.problem is not None:
                self.accepted[place, is_held_out] += decisions == self.problem.labels.positive

    def scores(self) -> pd.DataFrame:
        """Each size's share of the objective, and how far that is `behind` the best, row by row."""
        seen = self.times > 0
        right = self.right[:, seen] / self.times[seen]
        weight = self.sample.cost[seen] / (self.sample.cost[seen].sum() or 1)
        score = np.where(self.has_plans, right @ weight, np.nan)
        is_allowed = self.has_plans & ~self._miss_bounds(seen)
        best = np.where(is_allowed, score, -np.inf).argmax()
        behind = score[best] - score
        error = np.linalg.norm((right[best] - right - behind[:, None]) * weight, axis=1)
        return pd.DataFrame(
            {"score": score, "behind": behind, "error": error, "is_allowed": is_allowed}
        )

    def _miss_bounds(self, seen: np.ndarray) -> np.ndarray:
        """Whether each size clearly breaks a constraint on the held-out rows, where some do not."""
        sample = self.sample.counting(seen)
        is_broken = np.zeros(len(self.right), dtype=bool)
        if self.problem is None or sample.problem is None or sample.rows is None:
            return is_broken
        for place, accepted in enumerate(self.accepted):
            acceptance = sample.in_cells(accepted / self.times.clip(min=1))
            confusion = Confusion.of(sample.rows, acceptance)
            findings = judge(self.problem.constraints, sample.problem.blocks, confusion)
            is_broken[place] = any(finding.status == "broken" for finding in findings)
        return is_broken & (self.has_plans & ~is_broken).any()
