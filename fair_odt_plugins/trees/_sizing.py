"""Choosing a tree's number of splits by cross-validation."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..evidence import assign_parts, judge
from ..problem import Confusion, InfeasibleConstraintError, share
from ..support import Deadline
from ._plan import Plan, count_splits, decide
from ._prepared import PreparedTree
from ._progress import Progress
from ._sample import Sample
from ._task import Outcome, Task
from .search import search_sizes


class PlansBySize(NamedTuple):
    """A feasible plan within each size, or None, and whether time stopped any of the searches.

    If it stopped that of the largest size, no tree of over `most_reached` splits was tried.
    """

    plans: Sequence[Plan | None]
    is_cut_short: bool = False
    most_reached: float = np.inf


_SIZES = (0, 1, 2, 3, 4, 5, 6, 7, 9, 11, 15, 20, 26, 31, 40, 50, 63, 90, 127, 180, 255)

_N_FOLDS = 5
# A small table is dealt into folds again, until about so many rows have been held out.
_ENOUGH_ROWS = 3000
_MOST_REPEATS = 4
# A large one needs only some of its folds.
_MOST_ROWS = 40_000

_MOST_SHARES_OF_TIME = 4

# Enough to outweigh rounding in a fold's costs.
_TILT = 1e-4

# The smallest size that is within this many standard errors of the best is taken.
_STANDARD_ERRORS = 0.25


class SizeChoice(NamedTuple):
    """The `size`, and by size the held-out `scores` of so many folds."""

    size: int
    scores: pd.DataFrame
    n_folds: int
    is_cut_short: bool

    def __str__(self) -> str:
        if not self.n_folds:
            return "There was no time to choose its size, so only its depth is limited."
        folds = "fold" if self.n_folds == 1 else "folds"
        chosen = (
            f"max_splits={self.size} was chosen on {self.n_folds} held-out {folds}: of the "
            f"{self.scores['score'].count()} sizes with a score, it is the smallest that did about "
            "as well as the best."
        )
        if self.is_cut_short:
            return f"{chosen} The time limit cut that comparison short."
        return chosen


def choose_size(
    optimise: Callable[[Task, Progress], Outcome],
    prepared: PreparedTree,
    threads: int | None,
    deadline: Deadline,
) -> SizeChoice:
    """The smallest size that does about as well on held-out rows as any."""
    largest = 2**prepared.task.depth - 1
    sizes = [size for size in _SIZES if size < largest] + [largest]
    folds = list(_folds(prepared.sample))
    held_out = _HeldOut(prepared, len(sizes))
    is_cut_short = False
    most_reached = 0.0
    for number, part in enumerate(folds):
        task = prepared.reduced_again(sample=_without(prepared.sample, part)).task
        # A fold has fewer rows to fill its leaves with.
        task = replace(task, min_leaf=task.min_leaf * (_N_FOLDS - 1) // _N_FOLDS)
        # Two folds that end are worth more than many that do not.
        own = deadline.part(1 / min(2, len(folds) - number))
        found = PlansBySize([], is_cut_short=True)
        with suppress(TimeoutError):
            own.check()
            if task.problem is None:
                found = PlansBySize(search_sizes(task, Progress(own), threads, sizes))
            else:
                found = _fair_plans(optimise, task, sizes, own)
        is_cut_short |= found.is_cut_short
        if not found.most_reached or all(plan is None for plan in found.plans):
            break
        held_out.add(part, found.plans)
        most_reached = max(most_reached, found.most_reached)
    no_scores = pd.DataFrame(columns=["score", "behind", "error", "is_allowed"])
    no_choice = SizeChoice(largest, no_scores, 0, is_cut_short)
    if not held_out.n_folds:
        return no_choice
    scores = held_out.scores().set_axis(pd.Index(sizes, name="max_splits"))
    allowed = scores[scores["is_allowed"]] if scores["is_allowed"].any() else scores[-1:]
    is_near = allowed["behind"] <= _STANDARD_ERRORS * allowed["error"]
    size = int(is_near.idxmax())
    # Nothing speaks for a size that was compared with no larger tree.
    if most_reached <= size < largest:
        return no_choice
    return SizeChoice(size, scores, held_out.n_folds, is_cut_short)


def share_of_time(n_sizes_left: int) -> float:
    """An equal share would leave the small sizes, which matter most, next to nothing."""
    return 1 / min(_MOST_SHARES_OF_TIME, n_sizes_left)


def _fair_plans(
    optimise: Callable[[Task, Progress], Outcome],
    task: Task,
    sizes: Sequence[int],
    deadline: Deadline,
) -> PlansBySize:
    stopped = []

    def search_within(size: int, share: float) -> Plan | None:
        outcome = Outcome(None, np.inf)
        try:
            if not deadline.has_passed:
                outcome = optimise(replace(task, max_splits=size), Progress(deadline.part(share)))
        except InfeasibleConstraintError:
            return None
        stopped.append(not task.is_proved(outcome))
        return outcome.plan

    # The largest comes first, so that running out of time never favours a small tree.
    *smaller, largest = sizes
    last = search_within(largest, 1 / 2)
    n_splits = 0 if last is None else count_splits(task.simplified(last))
    most_reached = n_splits if any(stopped) else np.inf
    plans: list[Plan | None] = []
    for size in smaller:
        if last is not None and n_splits <= size:
            plans.append(last)
        else:
            plans.append(search_within(size, share_of_time(len(smaller) - len(plans))))
    return PlansBySize([*plans, last], any(stopped), most_reached)


def _without(sample: Sample, part: np.ndarray) -> Sample:
    """The sample less the rows in this `part`. Classes that weighed the same still do.

    Otherwise a tree would favour whichever class the fold holds out least of, and be marked down.
    """
    rest = sample.counting(~part)
    whole = np.bincount(sample.target, sample.cost)
    if not np.allclose(whole, whole[0]):
        return rest
    scale = share(whole, np.bincount(sample.target, rest.cost))
    # Rounding would break a tie by the fold's make-up, so the first class always wins it.
    scale[0] *= 1 + _TILT
    return replace(rest, cost=rest.cost * scale[sample.target])


def _folds(sample: Sample) -> Iterator[np.ndarray]:
    """The rows that each fold holds out. A row is one observation, whatever its weight."""
    n_rows = len(sample.label)
    n_folds = int(np.clip(np.ceil(_N_FOLDS * _MOST_ROWS / n_rows), 1, min(_N_FOLDS, n_rows)))
    for seed in range(int(np.clip(_ENOUGH_ROWS // n_rows, 1, _MOST_REPEATS))):
        fold = assign_parts(np.ones(_N_FOLDS), _stratum(sample), seed)
        parts = fold == np.arange(n_folds)[:, None]
        yield from (part for part in parts if part.any() and not part.all())


def _stratum(sample: Sample) -> np.ndarray:
    """Each row's class and, if it has just one, its group."""
    if sample.rows is not None and sample.rows.part is None:
        return sample.rows.cell
    return sample.label


class _HeldOut:
    """How often each size gets each row right when it is held out, and its decisions by group."""

    def __init__(self, prepared: PreparedTree, n_sizes: int) -> None:
        self.sample = prepared.sample
        self.problem = prepared.problem
        self.candidates = prepared.candidates
        self.tests = [self.candidates.tests[i] for i in prepared.kept]
        n_rows = len(self.sample.label)
        self.n_folds = 0
        self.times = np.zeros(n_rows)
        self.right = np.zeros((n_sizes, n_rows), dtype=np.float32)
        self.accepted = np.zeros_like(self.right)
        self.has_plans = np.ones(n_sizes, dtype=bool)

    def add(self, is_held_out: np.ndarray, plans: Sequence[Plan | None]) -> None:
        bits = self.candidates.bits[is_held_out]
        answers = self.candidates._replace(bits=bits).answers(self.tests)
        target = self.sample.target[is_held_out]
        self.n_folds += 1
        self.times += is_held_out
        for place, plan in enumerate(plans):
            if plan is None:
                self.has_plans[place] = False
                continue
            decisions = decide(plan, answers)
            self.right[place, is_held_out] += decisions == target
            if self.problem is not None:
                is_accepted = decisions == self.problem.labels.positive
                self.accepted[place, is_held_out] += is_accepted

    def scores(self) -> pd.DataFrame:
        """Each size's share of the objective, and how far that is `behind` the best, row by row."""
        seen = self.times > 0
        right = self.right[:, seen] / self.times[seen]
        weight = self.sample.cost[seen] / (self.sample.cost[seen].sum() or 1)
        score = np.where(self.has_plans, right @ weight, np.nan)
        is_allowed = self.has_plans & ~self._miss_bounds(seen)
        best = np.where(is_allowed, score, -np.inf).argmax()
        behind = score[best] - score
        deviation = (right[best] - right - behind[:, None]) * weight
        error = np.linalg.norm(deviation, axis=1)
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
            acceptance = sample.in_cells(share(accepted, self.times).clip(max=1))
            confusion = Confusion.of(sample.rows, acceptance)
            findings = judge(self.problem.constraints, sample.problem.blocks, confusion)
            is_broken[place] = any(finding.status == "broken" for finding in findings)
        return is_broken & (self.has_plans & ~is_broken).any()
