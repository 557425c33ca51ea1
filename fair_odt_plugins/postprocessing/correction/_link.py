"""The scale on which points are added to the scores."""

from typing import NamedTuple, Self

import numpy as np

from ...rules import ScoreScale

# Probabilities are kept this far from 0 and 1, at the most and at the least.
_WIDEST_CLIP = 1e-3
_NARROWEST_CLIP = 1e-15


class Link(NamedTuple):
    """Probabilities become log-odds, once they are kept `clip` away from 0 and 1.

    Without a `clip`, the scores stay as they are. While a rule is fitted on probabilities of which
    lower are better, they are negated, and `sign` is -1.
    """

    clip: float | None = None
    sign: int = 1

    @classmethod
    def choose(cls, oriented: np.ndarray, scale: ScoreScale) -> Self:
        """The clip is a power of ten that changes no fitted score but 0 and 1."""
        if not scale.are_probabilities:
            return cls()
        distance = np.minimum(np.abs(oriented), 1 - np.abs(oriented))
        least = distance[distance > 0].min(initial=1)
        clip = np.clip(10.0 ** np.floor(np.log10(least / 2)), _NARROWEST_CLIP, _WIDEST_CLIP)
        return cls(float(f"{clip:.0e}"), -1 if scale.lower_is_better else 1)

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        if self.clip is None:
            return scores
        probabilities = np.clip(self.sign * scores, self.clip, 1 - self.clip)
        return self.sign * np.log(probabilities / (1 - probabilities))

    def mirrored(self) -> Self:
        return self._replace(sign=-self.sign)
