"""Which leaves to flip: the greedy rule and the integer program."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ...problem import (
    ROUNDING,
    SELECTION_RATE,
    Band,
    Constraint,
    Problem,
    UnsupportedConstraintError,
)
from .._choices import Choices
from .._time_limit import check_deadline, halfway_to, has_passed


@dataclass(frozen=True)
class Flips:
    """Leaves, as their weight in each cell, their stake of each label, and their decision."""

    problem: Problem
    cells: sparse.csr_array
    stakes: np.ndarray
    accepts: np.ndarray

    @cached_property
    def before(self) -> np.ndarray:
        return self.after(np.array([], dtype=int))

    @cached_property
    def change(self) -> sparse.csr_array:
        """What flipping each leaf adds to the weight accepted in each cell."""
        return sparse.csr_array(self.cells.multiply(np.where(self.accepts, -1.0, 1.0)[:, None]))

    @cached_property
    def gain(self) -> np.ndarray:
        """What flipping each leaf adds to the objective."""
        gain = self.stakes @ self.problem.coefficients * np.where(self.accepts, -1, 1)
        return np.where(np.abs(gain) < 1e-15 * self.worth_of_all, 0.0, gain)

    @cached_property
    def worth_of_all(self) -> float:
        return float(np.abs(self.problem.coefficients) @ self.problem.label_costs)

    def after(self, chosen: np.ndarray) -> np.ndarray:
        """The weight accepted in each cell once the `chosen` leaves are flipped."""
        accepts = self.accepts.copy()
        accepts[chosen] ^= True
        return (accepts.astype(float) @ self.cells).reshape(-1, 2)

    def of(self, leaf: int) -> np.ndarray:
        """One row of `change`, of shape (blocks, 2)."""
        change, entries = np.zeros(self.cells.shape[1]), slice(*self.change.indptr[leaf : leaf + 2])
        change[self.change.indices[entries]] = self.change.data[entries]
        return change.reshape(-1, 2)

    def bundled(self, members: sparse.csr_array) -> "Flips":
        """With each row of `members`, leaves that decide alike, as one leaf."""
        return Flips(
            self.problem, members @ self.cells, members @ self.stakes, members @ self.accepts > 0
        )

    def trace(self, chosen: np.ndarray) -> tuple[np.ndarray, tuple[float, ...], tuple[float, ...]]:
        """The final accepted weight, and each flip's change to accuracy and to the gap."""
        problem = self.problem
        before = problem.shares(self.before)
        shares = problem.share_matrix(self.change[chosen].T).tocsr()
        # Band by band for all flips at once, since a deep tree has thousands of flips.
        gaps = np.full(len(chosen) + 1, -np.inf if problem.bands else 0.0)
        for band in problem.bands:
            moves = (band.matrix @ shares).T.toarray()
            rates = np.vstack([band.rates(before), moves]).cumsum(axis=0)
            low, high = rates[:, band.low], rates[:, band.high]
            gaps = np.maximum(gaps, high.max(axis=1) - low.min(axis=1))
            gaps = np.maximum(gaps, low.max(axis=1) - high.min(axis=1))
        correct = self.change[chosen] @ np.tile([-1.0, 1.0], len(before))
        accuracy = correct / problem.weight.sum()
        return self.after(chosen), tuple(accuracy.tolist()), tuple(np.diff(gaps).tolist())


def check_greedy(constraints: Iterable[Constraint]) -> None:
    for constraint in constraints:
        if (
            constraint.needs
            or not constraint.compares_groups
            or constraint.rates != (SELECTION_RATE,)
        ):
            raise UnsupportedConstraintError(
                f'method="greedy" is for demographic parity only, and not for {constraint}. '
                'Use method="exact".'
            )


def greedy_flips(flips: Flips, deadline: float) -> np.ndarray:
    """The published rule: flip whatever closes the most gap for its cost, until the bound holds."""
    problem = flips.problem
    check_greedy(problem.constraints)
    chosen, met = _greedy(flips, deadline)
    if not met:
        advice = 'Use method="exact".'
        raise problem.infeasible(flips.after(chosen), "Greedy leaf relabelling", advice)
    return chosen


def _greedy(flips: Flips, deadline: float) -> tuple[np.ndarray, bool]:
    """The flips up to the point that came closest, and whether the constraints hold there."""
    problem = flips.problem
    shares = problem.share_matrix(flips.change.T)
    moves = [(band.matrix @ shares).T.toarray() for band in problem.bands]
    rates = [band.rates(problem.shares(flips.before)) for band in problem.bands]
    unused = np.ones(len(flips.accepts), dtype=bool)
    chosen: list[int] = []
    excesses = []
    while True:
        excess = [float(band.excess(r)) for band, r in zip(problem.bands, rates, strict=True)]
        excesses.append(max(excess))
        worst = int(np.argmax(excess))
        if excesses[-1] <= ROUNDING:
            return np.array(chosen, dtype=int), True
        check_deadline(deadline)
        leaf = _next_flip(problem.bands[worst], rates[worst], moves[worst], flips.gain, unused)
        if leaf is None:
            return np.array(chosen[: np.argmin(excesses)], dtype=int), False
        unused[leaf] = False
        chosen.append(leaf)
        rates = [r + move[leaf] for r, move in zip(rates, moves, strict=True)]


def _next_flip(
    band: Band, rates: np.ndarray, moves: np.ndarray, gain: np.ndarray, unused: np.ndarray
) -> int | None:
    high, low = band.high[rates[band.high].argmax()], band.low[rates[band.low].argmin()]
    closing = moves[:, low] - band.slope * moves[:, high]
    candidates = np.flatnonzero(unused & (closing > ROUNDING))
    if not len(candidates):
        return None
    after = rates + moves[candidates]
    excess = band.excess(after)
    overshoots = band.slope * after[:, low] - band.slack - after[:, high] > ROUNDING
    safe = ~overshoots & (excess <= band.excess(rates) + ROUNDING)
    if not safe.any():
        return int(candidates[excess.argmin()])
    candidates = candidates[safe]
    # The published ratio is undefined, or has the wrong sign, for a flip that costs nothing.
    free = candidates[gain[candidates] >= 0]
    if len(free):
        return int(free[closing[free].argmax()])
    return int(candidates[(closing[candidates] / -gain[candidates]).argmax()])


def exact_flips(flips: Flips, deadline: float) -> tuple[np.ndarray, str, float]:
    """The best feasible flips, whether that is proved, and how much better others could be."""
    leaves = np.arange(len(flips.accepts))
    # Option 2i keeps leaf i, and option 2i + 1 flips it.
    accepts = np.column_stack([flips.accepts, ~flips.accepts]).reshape(-1, 1)
    cells = sparse.csr_array(flips.cells[leaves.repeat(2)].multiply(accepts))
    gain = np.outer(flips.gain, [0, 1]).ravel()
    choices = Choices(flips.problem, leaves.repeat(2), cells, gain, deadline)
    known = [flips.accepts, ~flips.accepts]
    with suppress(TimeoutError):
        known.append(np.isin(leaves, _greedy(flips, halfway_to(deadline))[0]))
    picks = [2 * leaves + flipped for flipped in known]
    pick, proved, lead = choices.best_or_raise("Leaf relabelling", "Loosen a bound.", picks)
    chosen = _without_idle_flips(flips, np.flatnonzero(pick % 2), deadline)
    return chosen, "optimal" if proved else "time_limit", lead


def _without_idle_flips(flips: Flips, chosen: np.ndarray, deadline: float) -> np.ndarray:
    """Undo the flips that neither the objective nor the constraints need, while time lasts."""
    accepted, kept = flips.after(chosen), []
    for leaf in chosen:
        may_go = flips.gain[leaf] <= 0 and not has_passed(deadline)
        if may_go and flips.problem.is_met(accepted - flips.of(leaf)):
            accepted = accepted - flips.of(leaf)
        else:
            kept.append(leaf)
    return np.array(sorted(kept), dtype=int)
