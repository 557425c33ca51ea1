"""The integer program in which each part of a rule takes one of several options."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..problem import Problem
from ..solvers import Cuts, ModelBuilder, Settings, Solution, SolverError, solve
from ._time_limit import advice_on_closest, check_deadline, has_passed, out_of_time

# The solver cannot be trusted with a smaller share of a cell than this.
_FAINT = 1e-6
_SHORTLIST = 120


class Mix(NamedTuple):
    """Each option's weight. No feasible pick gains over `bound`, less its options' `regret`."""

    weights: np.ndarray
    regret: np.ndarray
    bound: float
    is_best: bool = True


class Found(NamedTuple):
    """The best feasible pick, whether the search finished, and how much more another could add."""

    pick: np.ndarray | None
    finished: bool
    optimality_gap: float


def objective_steps(loss: np.ndarray) -> tuple[float, float]:
    """The smallest step between options' losses, and how much a pick must gain to be better.

    In units of that step accuracy is whole, which shortens a proof.
    """
    tiny = 1e-9 * loss.max()
    steps = np.diff(np.unique(loss))
    unit = max(steps[steps > tiny].min(initial=np.inf), 100 * tiny) if tiny else 1.0
    is_whole = np.abs(loss / unit - (loss / unit).round()).max() < 1e-5
    return unit, 0.99 * unit if is_whole else tiny


@dataclass(frozen=True)
class Choices:
    """Option i belongs to part `owner[i]`, accepts `cells[i]`, and adds `gain[i]` to the objective.

    A *pick* is an array with one option for each part. `owner` is sorted. All work stops at
    the `deadline`.
    """

    problem: Problem
    owner: np.ndarray
    cells: sparse.csr_array
    gain: np.ndarray
    deadline: float

    @classmethod
    def of(cls, problem: Problem, parts: Sequence[tuple[Any, ...]], deadline: float) -> "Choices":
        """From each part's `cells` and `gain`."""
        cells, gains = zip(*parts, strict=True)
        owner = np.repeat(np.arange(len(gains)), list(map(len, gains)))
        return cls(
            problem, owner, sparse.vstack(cells, format="csr"), np.concatenate(gains), deadline
        )

    def accepted(self, pick: np.ndarray) -> np.ndarray:
        return self.cells[pick].sum(axis=0).reshape(-1, 2)

    def is_met(self, pick: np.ndarray) -> bool:
        return bool(self.problem.is_met(self.accepted(pick)))

    @cached_property
    def starts(self) -> np.ndarray:
        return np.flatnonzero(np.diff(self.owner, prepend=-1))

    def best_by(self, merit: np.ndarray) -> np.ndarray:
        """Each part's first option of the greatest merit."""
        return self.starts + [part.argmax() for part in np.split(merit, self.starts[1:])]

    @cached_property
    def relaxed(self) -> Mix:
        """The best mixture of options, by column generation: first any feasible one.

        At the deadline it is the best so far. If there is none, that is a `TimeoutError`.
        """
        check_deadline(self.deadline)
        shares, ends = self.problem.share_matrix(self.cells.T).tocsc(), [*self.starts[1:], 0]
        scale = 1e4 / (np.abs(self.problem.coefficients) @ self.problem.label_costs)
        used = np.unique(
            [self.starts, np.subtract(ends, 1) % len(self.owner), self.best_by(self.gain)]
        )
        feasible = None
        for gain in (None, self.gain * scale):
            while True:
                model, prices = self._program(
                    used, shares[:, used], gain, self.problem, whole=False
                )
                solution = solve(model.build(), Settings(self.deadline))
                if solution.status == "time_limit" or has_passed(self.deadline):
                    if feasible is None:
                        raise out_of_time()
                    return feasible._replace(is_best=False)
                if solution.x is None:
                    raise SolverError(
                        "HiGHS lost a feasible mixture. Narrow the range of the weights."
                    )
                priced = prices(solution) @ self.problem.rate_matrix @ shares
                priced += 0 if gain is None else gain
                best = self.best_by(priced)
                rise = priced[best] - np.maximum.reduceat(
                    priced[used], used.searchsorted(self.starts)
                )
                weights = np.bincount(used, solution.x[: len(used)], len(self.owner))
                bound = (solution.bound + rise.sum()) / scale
                mix = Mix(weights, (priced[best][self.owner] - priced) / scale, bound)
                if gain is not None:
                    feasible = mix
                if rise.max() <= 1e-9:
                    break
                used = np.union1d(used, best[rise > 1e-9])
            if gain is None and solution.bound < -1e-5:
                return mix._replace(bound=-np.inf)
        return mix

    def only(self, kept: np.ndarray) -> "Choices":
        return replace(self, owner=self.owner[kept], cells=self.cells[kept], gain=self.gain[kept])

    def closest(self) -> np.ndarray:
        """The pick that misses the bounds by least, among the first shortlists."""
        found = None
        with suppress(TimeoutError):
            *_, (kept, _) = islice(self._shortlists(), 2)
            found = self._solve(kept, None, Settings(self.deadline), None)[0]
        return self.best_by(self.gain) if found is None else found

    def best_or_raise(
        self, method: str, advice: str, known: Sequence[np.ndarray], within: float = 0
    ) -> tuple[np.ndarray, bool, float]:
        """As `best`, but without a pick it raises the error that says why `method` has none."""
        pick, finished, optimality_gap = self.best(known, within)
        if pick is not None:
            return pick, finished, optimality_gap
        if not finished:
            raise out_of_time()
        closest = self.accepted(self.closest())
        raise self.problem.infeasible(closest, method, advice_on_closest(advice, self.deadline))

    def best(
        self, known: Sequence[np.ndarray] = (), within: float = 0, above: float = -np.inf
    ) -> Found:
        """The best feasible pick that is found by the deadline.

        `known` are picks that may be feasible. The solver may stop `within` that of the best, and
        as soon as it is clear that no pick gains more than `above`.
        """
        free = self.best_by(self.gain)
        if self.is_met(free):
            return Found(free, True, 0.0)
        loss = self.gain[free][self.owner] - self.gain
        unit, resolution = objective_steps(loss)
        slack = max(within, resolution)

        def total(pick: np.ndarray | None) -> float:
            return -np.inf if pick is None else float(self.gain[pick].sum())

        pick = max(filter(self.is_met, known), key=total, default=None)
        ceiling, finished = total(free), False
        with suppress(TimeoutError):
            for kept, beyond in self._shortlists():
                kept = kept if pick is None else np.union1d(kept, pick)
                settings = Settings(self.deadline, resolution=max(1e-7, within / unit))
                found, solution = self._solve(kept, -loss / unit, settings, pick)
                pick = max(pick, found, key=total)
                inside = total(free) + solution.bound * unit
                if inside < total(pick) - 1e-7 * loss.max():
                    raise SolverError(
                        "HiGHS ruled out a rule that fits. Narrow the range of the weights."
                    )
                ceiling = min(ceiling, max(inside, beyond))
                if solution.status not in ("optimal", "infeasible"):
                    break
                if finished := bool(beyond <= max(total(pick), above) + slack):
                    break
        if finished and (pick is None or not within):
            return Found(pick, True, 0.0)
        return Found(pick, finished, max(0.0, float(ceiling) - total(pick)))

    def _shortlists(self) -> Iterator[tuple[np.ndarray, float]]:
        """Ever more options, and the most that a pick with any other option could gain."""
        count, every = max(_SHORTLIST, 4 * len(self.starts)), np.arange(len(self.owner))
        if count < len(every):
            weights, regret, bound, _ = self.relaxed
            distance = np.abs(every - self.best_by(weights)[self.owner])
            order = np.lexsort((distance, regret.round(14), weights == 0))
            while count < len(order):
                yield np.sort(order[:count]), bound - regret[order[count:]].min()
                count *= 3
        yield every, -np.inf

    def _program(
        self, kept: np.ndarray, shares: Any, gain: np.ndarray | None, problem: Problem, whole: bool
    ) -> tuple[ModelBuilder, Callable[[Solution], np.ndarray]]:
        """Without a `gain`, the aim is to miss the bounds by as little as possible."""
        model = ModelBuilder()
        worth, most = 0 if gain is None else gain[kept], 1 if whole else np.inf
        x = model.add_variables(len(kept), objective=worth, upper=most, integer=whole)
        model.add_rows(sparse.csr_array((np.ones(len(x)), (self.owner[kept], x))), lower=1, upper=1)
        overrun = model.add_variables(1, objective=-1e4, upper=2)[0] if gain is None else None
        return model, problem.constrain(model, shares, overrun=overrun)

    def _solve(
        self,
        kept: np.ndarray,
        gain: np.ndarray | None,
        settings: Settings,
        start: np.ndarray | None,
    ) -> tuple[np.ndarray | None, Solution]:
        """The best pick among the `kept` options, if one is found."""
        check_deadline(self.deadline)
        shares = self.problem.share_matrix(self.cells[kept].T)
        # Faint shares are left out and the bounds loosened to match, so no pick is lost.
        faint = shares.copy()
        faint.data[faint.data >= _FAINT] = 0
        allowance = np.max(self.problem.allowance) + 2 * faint.sum() + _FAINT * (faint.sum() > 0)
        loosened = replace(self.problem, allowance=allowance)
        model = self._program(kept, shares - faint, gain, loosened, whole=True)[0]

        def read(x: np.ndarray) -> np.ndarray:
            return kept[x[: len(kept)] > 0.5]

        def rule_out_if_unfair(x: np.ndarray) -> Cuts | None:
            if gain is None or self.is_met(pick := read(x)):
                return None
            return Cuts(model.pick([kept.searchsorted(pick)]), np.array([len(pick) - 1.0]))

        first = None if start is None else np.isin(kept, start).astype(float)
        # Presolve spends seconds probing the long rows of options, and removes nothing.
        settings = replace(settings, parameters={"presolve": "off"})
        solution = solve(model.build(), replace(settings, separate=rule_out_if_unfair, start=first))
        return None if solution.x is None else read(solution.x), solution
