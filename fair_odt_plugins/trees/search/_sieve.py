"""Many Lagrangian bounds at once, which leave few of a long list's subtrees to be paired.

Any multipliers give a bound, and not only the best ones. A subtree is of no use if, for some
multipliers, even the best subtree of the other side leaves the bound below the target. With many
groups, most subtrees fail that for multipliers that stress one pair of groups.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from ...columns import chunks
from ._channels import Channels
from ._joining import Cutoffs
from ._listing import LIST_BYTES, Lister, SubtreeList, Unjoined

FEWEST_JOINS = 20_000
"""Shorter lists are quicker to pair than to sift."""

# Each inequality is leant on with these multipliers, as shares of all the gain. The second all but
# ignores the gain, and so asks only whether the inequality can be met.
_STEPS = (0.4, 1000.0)
_MOST_BOUNDS = 192


class Sieve:
    """From the multipliers that column generation `tried`, and from near the `best` of them."""

    def __init__(self, channels: Channels, best: np.ndarray, tried: Sequence[np.ndarray]) -> None:
        self.channels = channels
        self.best = best
        self.tried = tried

    def _leaning(self) -> Iterator[np.ndarray]:
        channels = self.channels
        for band, rates in zip(channels.problem.bands, channels.rates_of_band, strict=True):
            pairs = band.pairs if band.slope else np.column_stack([band.low, band.low])
            for high, low in rates.start + pairs[:_MOST_BOUNDS]:
                direction = np.zeros_like(self.best)
                direction[high] -= band.slope
                direction[low] += 1
                yield from (
                    self.best + step * channels.task.gain.sum() * direction for step in _STEPS
                )

    @cached_property
    def _bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """A feasible tree is worth at most ``sums @ coefficients + constants``, in every column."""
        channels = self.channels
        multipliers = np.array([*self._leaning(), *self.tried])
        kept = np.sort(np.random.default_rng(0).permutation(len(multipliers))[:_MOST_BOUNDS])
        columns = []
        constants = []
        for each in multipliers[kept]:
            coefficients, constant = channels.relax(each)
            columns.append(np.append(coefficients, -channels.task.penalty))
            constants.append(constant + channels.rounding_margin(coefficients))
        return np.column_stack(columns), np.array(constants)

    def lists(self, lister: Lister, sides: list[Unjoined], target: float) -> list[SubtreeList]:
        """Both sides' lists, without subtrees that are in no feasible tree of `target` or more."""
        short, long = sorted(sides, key=lambda side: side.n_joins)
        n_parts = sum(len(side.sides.parts.sums) for side in sides if side.sides)
        if long.n_joins < FEWEST_JOINS or 8 * _MOST_BOUNDS * n_parts > LIST_BYTES:
            return [lister.joined(side) for side in sides]
        least = target - self._bounds[1]
        of_long = self._values_of_parts(long)
        cutoffs = Cutoffs(self._values_of_parts(short), least - self._most_of_any(long, of_long))
        shorter = lister.joined(short, cutoffs)
        if not len(shorter.sums):
            return [shorter, shorter]
        longer = lister.joined(long, Cutoffs(of_long, least - self._most(shorter)))
        return [shorter, longer] if short is sides[0] else [longer, shorter]

    def _values_of_parts(self, side: Unjoined) -> np.ndarray:
        coefficients = self._bounds[0]
        if side.sides is None:
            return np.empty((0, coefficients.shape[1]))
        return side.sides.parts.sums @ coefficients

    def _most(self, listed: SubtreeList) -> np.ndarray:
        """The greatest value of any of these subtrees, in each bound."""
        parts = (listed.sums[rows] @ self._bounds[0] for rows in chunks(len(listed.sums)))
        return np.max([part.max(axis=0, initial=-np.inf) for part in parts], axis=0)

    def _most_of_any(self, side: Unjoined, values: np.ndarray) -> np.ndarray:
        """At least `_most` of the side's list, from the `values` of its parts."""
        assert side.sides is not None
        parts = np.split(values, side.sides.starts[1:-1])
        most = np.array([part.max(axis=0, initial=-np.inf) for part in parts])
        joined = (most[:-1:2] + most[1::2]).max(axis=0, initial=-np.inf)
        return np.maximum(joined, self._most(side.leaves))
