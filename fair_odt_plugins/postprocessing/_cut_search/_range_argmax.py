"""The best cut in many intervals at once."""

from collections.abc import Sequence

import numpy as np


class RangeArgmax:
    """A segment tree over all the blocks' values, laid end to end.

    Only the cuts from `first[i]` to `last[i]` of `values[i]` are kept. `levels[k][j]` is the
    position of the greatest value in the j-th run of 2**k of them.
    """

    def __init__(self, values: Sequence[np.ndarray], first: np.ndarray, last: np.ndarray) -> None:
        self.values = np.concatenate(
            [own[start : end + 1] for own, start, end in zip(values, first, last, strict=True)]
        )
        # A cut, plus its block's offset, is its position in `self.values`.
        self.offset = np.cumsum(last - first + 1) - last - 1
        positions = np.arange(len(self.values), dtype=np.min_scalar_type(-len(self.values)))
        maxima = self.values
        self.levels = [positions]
        left = slice(0, -1, 2)
        right = slice(1, None, 2)
        while len(positions) > 1:
            positions = np.where(maxima[right] > maxima[left], positions[right], positions[left])
            maxima = np.maximum(maxima[right], maxima[left])
            self.levels.append(positions)

    def best(self, first: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The best cut of each interval, and its value."""
        start = first + self.offset
        stop = last + self.offset + 1
        best = start
        for positions in self.levels:
            is_open = start < stop
            if not is_open.any():
                break
            # The next level would pair a run at an odd end with one outside the interval.
            for end, run in ((start, start), (stop, stop - 1)):
                is_unpaired = is_open & (end % 2 == 1)
                rival = np.where(is_unpaired, positions.take(run, mode="clip"), best)
                best = np.where(self.values[rival] > self.values[best], rival, best)
            start = (start + 1) // 2
            stop = stop // 2
        return best - self.offset, self.values[best]
