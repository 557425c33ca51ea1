"""The integer program in which each part of a rule picks one of several options.

Most options are far from any good pick. So the program is solved over a shortlist, which grows
until the linear relaxation proves that no option outside it could help.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..problem import Problem
from ..solvers import Cuts, Settings, Solution, SolverError, solve
from ..support import Deadline, out_of_time
from ._column_generation import ColumnGeneration, Relaxation
from ._curves import Options
from ._program import MixtureProgram, best_options, first_options, part_of_each_option
from ._time_limit import advice_on_closest

# The solver cannot be trusted with a smaller share of a cell than this.
_SMALLEST_SHARE = 1e-6

# The first shortlist is quick to solve, and still gives each part a choice. They then grow fast,
# so that all the early solves together cost less than the last.
_SHORTLIST = 120
_OPTIONS_A_PART = 4
_SHORTLIST_GROWTH = 3

# The closest pick only goes into an error message, which does not justify a long search.
_SHORTLISTS_FOR_CLOSEST = 2

# The solver's objective is no more precise than this.
_SOLVER_TOLERANCE = 1e-7


class Found(NamedTuple):
    """The best feasible pick, whether the search finished, and how much more another could add."""

    pick: np.ndarray | None
    finished: bool
    optimality_gap: float


def objective_steps(loss: np.ndarray) -> tuple[float, float]:
    """The smallest step between options' losses, and how much a pick must gain to be better.

    Accuracy moves a whole row at a time. Where all losses are such multiples of one step, a pick
    must gain nearly that step, which shortens a proof.
    """
    rounding = 1e-9 * loss.max()
    unit = 1.0
    if rounding:
        steps = np.diff(np.unique(loss))
        unit = max(steps[steps > rounding].min(initial=np.inf), 100 * rounding)
    in_units = loss / unit
    are_whole = np.abs(in_units - in_units.round()).max() < 1e-5
    return unit, 0.99 * unit if are_whole else rounding


@dataclass(frozen=True)
class Choices:
    """Option i belongs to `part[i]`, accepts `cells[i]`, and adds `gain[i]` to the objective.

    A *pick* is an array with one option for each part. `part` is sorted. All work stops at the
    `deadline`. If there are `limits`, a pick's 0/1 vector x must also have ``limits @ x <= 0``.
    """

    problem: Problem
    part: np.ndarray
    cells: sparse.csr_array
    gain: np.ndarray
    deadline: Deadline
    limits: sparse.csr_array | None = None

    @classmethod
    def of(cls, problem: Problem, parts: Sequence[Options], deadline: Deadline) -> "Choices":
        """From each part's options."""
        return cls(
            problem,
            part_of_each_option([len(options.gain) for options in parts]),
            sparse.vstack([options.cells for options in parts], format="csr"),
            np.concatenate([options.gain for options in parts]),
            deadline,
        )

    def only(self, kept: np.ndarray) -> "Choices":
        """With only the `kept` options."""
        limits = None if self.limits is None else self.limits[:, kept]
        return replace(
            self, part=self.part[kept], cells=self.cells[kept], gain=self.gain[kept], limits=limits
        )

    @cached_property
    def starts(self) -> np.ndarray:
        """Each part's first option."""
        return first_options(self.part)

    def best_by(self, values: np.ndarray) -> np.ndarray:
        """The pick of the greatest `values`, whatever the constraints."""
        return best_options(values, self.starts)

    def accepted(self, pick: np.ndarray) -> np.ndarray:
        """The weight that a pick accepts, of shape (blocks, 2)."""
        return self.cells[pick].sum(axis=0).reshape(-1, 2)

    def is_met(self, pick: np.ndarray) -> bool:
        if self.limits is not None and (self.limits[:, pick].sum(axis=1) > 0).any():
            return False
        return bool(self.problem.is_met(self.accepted(pick)))

    def total_gain(self, pick: np.ndarray | None) -> float:
        return -np.inf if pick is None else float(self.gain[pick].sum())

    @cached_property
    def relaxation(self) -> Relaxation:
        """The best mixture of the options."""
        return self.relaxation_of(np.arange(len(self.part)))

    def relaxation_of(self, kept: np.ndarray) -> Relaxation:
        """The best mixture of some options, among which every part has one."""
        return self._column_generation.best_mixture(kept, self.deadline)

    @cached_property
    def _column_generation(self) -> ColumnGeneration:
        return ColumnGeneration(self.problem, self.part, self.cells, self.gain)

    def bound(self) -> float:
        """No feasible pick gains more than this."""
        bound = self.total_gain(self.best_by(self.gain))
        with suppress(TimeoutError):
            bound = min(bound, self.relaxation.bound)
        return bound

    def best(
        self, known: Sequence[np.ndarray] = (), within: float = 0, above: float = -np.inf
    ) -> Found:
        """The best feasible pick that is found by the deadline.

        `known` are picks that may be feasible. The solver may stop `within` that of the best, and
        as soon as it is clear that no pick gains more than `above`.
        """
        unconstrained = self.best_by(self.gain)
        if self.is_met(unconstrained):
            return Found(unconstrained, True, 0.0)
        greatest_gain = self.total_gain(unconstrained)
        loss = self.gain[unconstrained][self.part] - self.gain
        unit, resolution = objective_steps(loss)
        settings = Settings(self.deadline, resolution=max(_SOLVER_TOLERANCE, within / unit))

        pick = max(filter(self.is_met, known), key=self.total_gain, default=None)
        bound = greatest_gain
        finished = False
        with suppress(TimeoutError):
            for shortlist, bound_outside in self._shortlists():
                kept = shortlist if pick is None else np.union1d(shortlist, pick)
                found, solution = self._solve(kept, -loss[kept] / unit, settings, start=pick)
                pick = max(pick, found, key=self.total_gain)
                reached = self.total_gain(pick)
                bound_inside = greatest_gain + solution.bound * unit
                if bound_inside < reached - _SOLVER_TOLERANCE * loss.max():
                    raise SolverError(
                        "HiGHS ruled out a rule that fits. Narrow the range of the weights."
                    )
                bound = min(bound, max(bound_inside, bound_outside))
                if solution.status not in ("optimal", "infeasible"):
                    break
                if bound_outside <= max(reached, above) + max(within, resolution):
                    finished = True
                    break
        if finished and (pick is None or not within):
            return Found(pick, True, 0.0)
        return Found(pick, finished, max(0.0, float(bound) - self.total_gain(pick)))

    def best_or_raise(
        self, method: str, advice: str, known: Sequence[np.ndarray], within: float = 0
    ) -> tuple[np.ndarray, bool, float]:
        """The fields of `best`. Without a pick, it raises the error that says why there is none."""
        pick, finished, optimality_gap = self.best(known, within)
        if pick is not None:
            return pick, finished, optimality_gap
        if not finished:
            raise out_of_time()
        closest = self.accepted(self.closest())
        raise self.problem.infeasible(closest, method, advice_on_closest(advice, self.deadline))

    def closest(self) -> np.ndarray:
        """The pick that misses the bounds by least, among the first shortlists."""
        found = None
        with suppress(TimeoutError):
            shortlist, _ = list(islice(self._shortlists(), _SHORTLISTS_FOR_CLOSEST))[-1]
            found, _ = self._solve(shortlist, None, Settings(self.deadline), start=None)
        return self.best_by(self.gain) if found is None else found

    def _shortlists(self) -> Iterator[tuple[np.ndarray, float]]:
        """Ever more options, and the most that a pick with any other option could gain."""
        options = np.arange(len(self.part))
        count = max(_SHORTLIST, _OPTIONS_A_PART * len(self.starts))
        # The relaxation knows nothing of the limits, so it cannot tell which options they need.
        if count < len(options) and self.limits is None:
            weights, reduced_cost, bound, _ = self.relaxation
            # First come the options that the relaxation uses, and then the cheapest. Among those
            # that differ only by rounding, the neighbours of a part's main option come first.
            distance = np.abs(options - self.best_by(weights)[self.part])
            order = np.lexsort((distance, reduced_cost.round(14), weights == 0))
            while count < len(order):
                yield np.sort(order[:count]), bound - reduced_cost[order[count:]].min()
                count *= _SHORTLIST_GROWTH
        yield options, -np.inf

    def _solve(
        self,
        kept: np.ndarray,
        gain: np.ndarray | None,
        settings: Settings,
        start: np.ndarray | None,
    ) -> tuple[np.ndarray | None, Solution]:
        """The `kept` options' pick of the greatest `gain`, or without one the closest, if found."""
        self.deadline.check()
        loosened, shares = self._without_tiny_shares(kept)
        program = MixtureProgram(loosened, self.part[kept], shares, gain, integer=True)
        if self.limits is not None:
            program.builder.add_rows(self.limits[:, kept], upper=0)

        def pick_of(x: np.ndarray) -> np.ndarray:
            return kept[x[: len(kept)] > 0.5]

        def rule_out_if_infeasible(x: np.ndarray) -> Cuts | None:
            """A lazy constraint against a pick that passed only by the solver's tolerance."""
            pick = pick_of(x)
            if gain is None or self.is_met(pick):
                return None
            picked = program.builder.pick([kept.searchsorted(pick)])
            return Cuts(picked, upper=np.array([len(pick) - 1.0]))

        # Presolve spends seconds probing the long rows of options, and removes nothing.
        settings = replace(
            settings,
            separate=rule_out_if_infeasible,
            start=None if start is None else np.isin(kept, start).astype(float),
            parameters={"presolve": "off"},
        )
        solution = solve(program.builder.build(), settings)
        return None if solution.x is None else pick_of(solution.x), solution

    def _without_tiny_shares(self, kept: np.ndarray) -> tuple[Problem, sparse.csr_array]:
        """The options' larger shares, and the problem loosened to match, so no pick is lost."""
        shares = self.problem.share_matrix(self.cells[kept].T)
        tiny = shares.copy()
        tiny.data[tiny.data >= _SMALLEST_SHARE] = 0
        if not tiny.sum():
            return self.problem, shares
        # Both of the rates that a band compares may be off by all that is left out.
        allowance = np.add(self.problem.allowance, 2 * tiny.sum() + _SMALLEST_SHARE)
        return replace(self.problem, allowance=allowance.tolist()), shares - tiny
