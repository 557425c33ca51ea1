"""The rates that a constraint can bound. A new one needs only an entry in this file."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ._cells import share


@dataclass(frozen=True, eq=False)
class Rate:
    """The mean of some shares of people.

    A share maps each true label that it is taken among to the decision that it counts there, with
    1 for the positive class. In `words`, {0} and {1} are the positive decision and the other, and
    {2} and {3} the same outcomes.
    """

    name: str
    shares: tuple[Mapping[int, int], ...]
    words: str

    @cached_property
    def _counted(self) -> np.ndarray:
        """Whether each share counts each (label, decision)."""
        return (
            np.array([[[s.get(y) == d for d in (0, 1)] for y in (0, 1)] for s in self.shares]) * 1
        )

    @property
    def needs_labels(self) -> bool:
        return any(each.get(0) != each.get(1) for each in self.shares)

    @property
    def is_monotone(self) -> bool:
        """Whether accepting one more person always moves it the same way."""
        return len({decision for each in self.shares for decision in each.values()}) == 1

    def form(self, *, swap: int = 0, opposite: int = 0) -> frozenset[object]:
        """What it is, whatever its name: with the labels swapped, or as one minus itself."""
        return frozenset(
            frozenset((y ^ swap, d ^ swap ^ opposite) for y, d in each.items())
            for each in self.shares
        )

    def tally(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each share's hits and misses, from `counts[side, label, decision]`."""
        return (
            np.einsum("syd,kyd->sk", counts, self._counted),
            np.einsum("syd,kyd->sk", counts, self._counted[..., ::-1]),
        )

    def rows_behind(self, weight: np.ndarray) -> np.ndarray:
        """The smallest denominator of each side, from `weight[side, label]`. 0 if undefined."""
        return (weight @ self._counted.sum(axis=2).T).min(axis=1)

    def linear(self, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What one accepted negative and positive add to each side's rate, and its rate at none."""
        each = share(1 / len(self.shares), weight @ self._counted.sum(axis=2).T)
        rejected, accepted = each @ self._counted[..., 0], each @ self._counted[..., 1]
        return accepted - rejected, (rejected * weight).sum(axis=1)


RATES = {
    rate.name: rate
    for rate in (
        Rate("selection_rate", ({0: 1, 1: 1},), "the share {0}"),
        Rate("true_positive_rate", ({1: 1},), "the share {0} among cases whose outcome was {2}"),
        Rate("true_negative_rate", ({0: 0},), "the share {1} among cases whose outcome was {3}"),
        Rate("false_positive_rate", ({0: 1},), "the share {0} among cases whose outcome was {3}"),
        Rate("false_negative_rate", ({1: 0},), "the share {1} among cases whose outcome was {2}"),
        Rate("error_rate", ({0: 1, 1: 0},), "the share decided wrongly"),
        Rate(
            "average_odds",
            ({0: 1}, {1: 1}),
            "the mean of the shares {0} among {2} and among {3} outcomes",
        ),
    )
}
SELECTION_RATE = RATES["selection_rate"]
USUAL_RATES = (SELECTION_RATE, RATES["true_positive_rate"], RATES["false_positive_rate"])

PARITIES: dict[str, tuple[Rate, ...]] = {
    "demographic_parity": (SELECTION_RATE,),
    "equalized_odds": USUAL_RATES[1:],
} | {name + "_parity" * name.endswith("_rate"): (rate,) for name, rate in RATES.items()}
