"""What an optimiser is asked: the data reduced to distinct rows and tests, in whole numbers."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..columns import Features, Split
from ..problem import InfeasibleConstraintError, Problem
from ..solvers import Limit
from ..support import listing
from ._plan import Plan, count_splits, decide, leaf_members, simplify

UNLIMITED = 2**30
"""A `max_splits` that no tree reaches."""

# Weights with no common unit are rounded to whole numbers that sum to this. Sums of them are
# then exact in floating point, with room to spare.
_FINEST_TOTAL = 2.0**48
# A weight this close to a multiple of a unit, relative to its size, differs only by rounding.
_ROUNDING_ERROR = 1e-12
# Plans are compared to this share of the whole gain, at the finest.
_FINEST_RESOLUTION = 1e-9
# No tree with more splits than this can be fitted, so more need not be looked at.
_MOST_SPLITS_COMPARED = 2**16

MOST_ANSWERS = 10**9
"""The search keeps a byte for each distinct row's answer to each test."""


class TooLargeError(MemoryError, ValueError):
    """The problem is past a stated limit, and was refused before any work began.

    The message names the limit, and how to make the problem smaller.

    See Also
    --------
    InfeasibleConstraintError : No rule meets the constraints.

    Examples
    --------
    >>> from fair_odt_plugins import OptimalTreeClassifier
    >>> try:
    ...     OptimalTreeClassifier().fit(np.zeros((900, 1)), np.arange(900) % 300)
    ... except TooLargeError as error:
    ...     print(error)
    y has 300 distinct values, and the most classes is 256. ...
    """


class Outcome(NamedTuple):
    """The best feasible plan found, if any, and a bound on every feasible plan's value.

    A bound of minus infinity proves that there is none. `root_bounds` has a bound for each test
    at the root, and `stopped_by` names the limit that cut the work short, as `limit` does for a
    message. If it is `on_expected` groups, only plans that also meet the bounds on those count as
    feasible.
    """

    plan: Plan | None
    bound: float
    root_bounds: np.ndarray | None = None
    stopped_by: Limit = "time_limit"
    on_expected: bool = False
    limit: str = ""


class Floor(NamedTuple):
    """A leaf may have the class `label` only if its patterns' `surplus` sums to 0 or more."""

    label: int
    surplus: np.ndarray

    def allows(self, leaves: Iterable[tuple[int, np.ndarray]]) -> bool:
        return all(self.surplus[rows].sum() >= 0 for label, rows in leaves if label == self.label)


@dataclass(frozen=True, eq=False)
class Task:
    """Maximise the `gain` of each pattern's class, less `penalty` for each split.

    A *pattern* is a distinct row of `answers`. `gain[pattern, class]` is in whole numbers, each
    worth `unit` of the user's objective. `size` is each pattern's sample weight, and `cells` its
    weight in each cell of `problem`. `start` is a tree to beat, if it is feasible. An optimiser
    does not read `expected_cells`.
    """

    answers: np.ndarray
    gain: np.ndarray
    unit: float
    penalty: float
    depth: int
    size: np.ndarray
    min_leaf: float = 0
    max_splits: int = UNLIMITED
    problem: Problem | None = None
    cells: sparse.csr_array | None = None
    expected_cells: sparse.csr_array | None = None
    floor: Floor | None = None
    start: Plan | None = None

    @cached_property
    def ideal(self) -> float:
        """The gain if every pattern got its best class."""
        return float(self.gain.max(axis=1).sum())

    @cached_property
    def first_bound(self) -> float:
        """A bound that takes no search: a tree is one leaf, or pays for at least one split."""
        leaf = float(self.gain.sum(axis=0).max())
        return max(leaf, self.ideal - self.penalty) if self.most_splits else leaf

    @property
    def most_splits(self) -> int:
        """How many splits a plan can have."""
        has_tests = self.answers.shape[1] > 0
        return min(self.max_splits, 2**self.depth - 1) if has_tests else 0

    @cached_property
    def resolution(self) -> float:
        """Two plans whose values are this close count as equally good.

        It is just under the least step between two values, or a billionth of the whole gain if
        the steps are finer than that.
        """
        # Gains are whole, so two values differ by a whole number and some multiple of the penalty.
        splits = np.arange(1, min(self.most_splits, _MOST_SPLITS_COMPARED) + 1)
        fractions = (self.penalty * splits) % 1
        steps = np.minimum(fractions, 1 - fractions)
        finest = _FINEST_RESOLUTION * max(1.0, self.gain.sum())
        least_step = steps[steps > finest].min(initial=1.0)
        return max(0.99 * least_step, finest)

    def value(self, plan: Plan | None) -> float:
        """``sum(gain[pattern, its decision]) - penalty * splits``, or minus infinity for None."""
        if plan is None:
            return -np.inf
        if plan not in self._values:
            decisions = decide(plan, self.answers)
            gain = self.gain[np.arange(len(decisions)), decisions].sum()
            self._values[plan] = float(gain - self.penalty * count_splits(plan))
        return self._values[plan]

    @cached_property
    def _values(self) -> dict[Plan, float]:
        return {}

    def accepted(self, plan: Plan) -> np.ndarray:
        """The weight that a plan accepts in each cell."""
        assert self.problem is not None
        accepts = decide(plan, self.answers) == self.problem.labels.positive
        return (accepts.astype(float) @ self.cells).reshape(-1, 2)

    def is_fair(self, plan: Plan) -> bool:
        return self.problem is None or bool(self.problem.is_met(self.accepted(plan)))

    def keeps_floor(self, plan: Plan) -> bool:
        return self.floor is None or self.floor.allows(leaf_members(plan, self.answers))

    def is_feasible(self, plan: Plan) -> bool:
        return self.is_fair(plan) and self.keeps_floor(plan)

    def simplified(self, plan: Plan) -> Plan:
        """The same decisions without needless splits, as far as the floor allows."""
        allows = None if self.floor is None else self.floor.allows
        return simplify(plan, self.answers, allows)

    def best_of(self, *plans: Plan | None) -> Plan | None:
        """The first of the best feasible plans."""
        feasible = [plan for plan in plans if plan is not None and self.is_feasible(plan)]
        return max(feasible, key=self.value, default=None)

    @cached_property
    def best_leaf(self) -> Plan | None:
        """The best feasible tree without splits."""
        if self.problem is None and self.floor is None:
            return int(self.gain.sum(axis=0).argmax())
        return self.best_of(0, 1)

    @property
    def first_plan(self) -> Plan | None:
        """The best feasible plan that is known before any search."""
        if self.start is None:
            return self.best_leaf
        return self.best_of(self.start, self.best_leaf)

    def infeasible(self, plans: Sequence[Plan], *, complete: bool) -> InfeasibleConstraintError:
        """The error when no tree is feasible. `complete` says that `plans` has the closest."""
        assert self.problem is not None
        accepted = np.array([self.accepted(plan) for plan in plans])
        closest = accepted[self.problem.excess(accepted).argmin()]
        subject = f"A tree of depth {self.depth}"
        if self.floor is not None:
            subject += " that keeps min_precision"
        advice = "Loosen a bound, or allow a larger tree."
        if not complete:
            advice = f"Time ran out, so a closer tree may exist. {advice}"
        return self.problem.infeasible(closest, subject, advice)

    def reachable(self, bound: float) -> float:
        """A bound, rounded down if values can only be whole."""
        if self.penalty:
            return bound
        rounding_error = min(0.5, self.resolution / 2)
        return float(np.floor(bound + rounding_error))

    def is_proved(self, outcome: Outcome) -> bool:
        """Whether the outcome's bound shows that its plan is optimal."""
        return outcome.bound <= self.value(outcome.plan) + self.resolution


def whole_numbers(weights: np.ndarray) -> tuple[np.ndarray, float]:
    """Weights as the smallest whole numbers in proportion to them, and the weight of one."""
    sizes = np.abs(weights[weights != 0])
    if not len(sizes):
        return weights, 1.0
    unit = _common_unit(sizes)
    return (weights / unit).round(), unit


def _common_unit(sizes: np.ndarray) -> float:
    """The largest number of which all sizes are multiples, or a very fine one if none is found."""
    # The usual weights are multiples of the least one, whole numbers, or short decimals.
    for unit in (sizes.min(), 1.0, 1e-6):
        multiples = sizes / unit
        whole = multiples.round()
        if whole.sum() >= _FINEST_TOTAL:
            continue
        if (np.abs(multiples - whole) <= _ROUNDING_ERROR * whole).all():
            if whole.min() == 1:
                return float(unit)
            return float(unit * int(np.gcd.reduce(whole.astype(np.int64))))
    return float(sizes.sum() / _FINEST_TOTAL)


def check_number_of_tests(features: Features, tests: list[Split], limit: int, setting: str) -> None:
    if len(tests) > limit:
        names = features.names
        largest = Counter(names[test.column] for test in tests).most_common(3)
        raise TooLargeError(
            f"X gives {len(tests):,} candidate tests, and the most is {limit:,}. The "
            f"columns that give most are {listing(largest)}. "
            f"Drop columns, merge rare categories, or lower {setting}."
        )
