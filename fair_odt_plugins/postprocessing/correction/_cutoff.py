"""How a score and a sum of points make a decision."""

from typing import NamedTuple

import numpy as np

from ._link import Link

# Halving a range so often leaves two neighbouring doubles, or a width that no score could show.
_BISECTIONS = 110
# Rounding moves a sum by far less than this share of its parts.
_ROUNDING = 1e-9


class Cutoff(NamedTuple):
    """`direction` is 1 if higher scores are better, and otherwise -1."""

    link: Link
    cutoff: float
    min_score: float | None
    direction: int

    def accepts(self, scores: np.ndarray, points: np.ndarray) -> np.ndarray:
        return self._reaches_cutoff(scores, points) & self.is_eligible(scores)

    def _reaches_cutoff(self, scores: np.ndarray, points: np.ndarray) -> np.ndarray:
        return self.direction * (self.link(scores) + points) >= self.direction * self.cutoff

    def is_eligible(self, scores: np.ndarray) -> np.ndarray:
        if self.min_score is None:
            return np.ones(len(scores), dtype=bool)
        return self.direction * scores >= self.direction * self.min_score

    def margins(self, scores: np.ndarray, points: np.ndarray) -> np.ndarray:
        """How far each row is on the accepted side. It is never 0, so its sign is the decision."""
        linked = self.link(scores)
        margins = self.direction * (linked + points - self.cutoff)
        if self.min_score is not None:
            from_least = self.direction * (linked - self.link(np.array(self.min_score)))
            margins = np.where(self.is_eligible(scores), margins, np.minimum(margins, from_least))
        # An infinite cut-off would make every margin infinite.
        size = np.abs(margins).clip(np.finfo(float).tiny, np.finfo(np.float32).max)
        return np.where(self.accepts(scores, points), size, -size)

    def needed_scores(self, points: np.ndarray) -> np.ndarray:
        """The worst score that is accepted with each sum of points; infinite for all or none."""
        totals, inverse = np.unique(points, return_inverse=True)
        if self.link.clip is not None:
            centre, reach = np.full(len(totals), self.link.sign / 2), 0.5
        elif np.isfinite(self.cutoff):
            centre = self.cutoff - totals
            reach = _ROUNDING * (abs(self.cutoff) + np.abs(totals).max(initial=0)) or _ROUNDING
        else:
            centre, reach = np.zeros(len(totals)), 0.0
        refused = centre - self.direction * reach
        accepted = centre + self.direction * reach
        any_will_do = self._reaches_cutoff(refused, totals)
        none_will_do = ~self._reaches_cutoff(accepted, totals)
        for _ in range(_BISECTIONS):
            middle = refused / 2 + accepted / 2
            reaches = self._reaches_cutoff(middle, totals)
            accepted = np.where(reaches, middle, accepted)
            refused = np.where(reaches, refused, middle)
        oriented = np.select(
            [any_will_do, none_will_do], [-np.inf, np.inf], self.direction * accepted
        )
        if self.min_score is not None:
            oriented = np.maximum(oriented, self.direction * self.min_score)
        return self.direction * oriented[inverse]
