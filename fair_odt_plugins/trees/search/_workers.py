"""The threads of a search, and how work is cut up for them."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from math import ceil
from typing import TypeVar

import numpy as np

from .._progress import Progress

Piece = TypeVar("Piece")
Result = TypeVar("Result")

# Python gets control back this often, to watch the clock and Ctrl-C.
_LONGEST_SLICE_SECONDS = 0.02

# A shorter slice would cost more to hand to a thread than it saves.
_SHORTEST_SLICE_SECONDS = 3e-4

# Slices differ in cost, so each thread gets several, to even out the load.
_SLICES_PER_THREAD = 6


@dataclass(frozen=True)
class Workers:
    """Threads for independent pieces of work. Without a `pool`, the caller's thread does it all."""

    progress: Progress
    n_threads: int = 1
    pool: Executor | None = None

    def map(self, work: Callable[[Piece], Result], pieces: Iterable[Piece]) -> Iterator[Result]:
        """The result for each piece, in order. The clock is checked before each one."""

        def timed(piece: Piece) -> Result:
            self.progress.check()
            return work(piece)

        pieces = list(pieces)
        if self.pool is not None and len(pieces) > 1:
            return self.pool.map(timed, pieces)
        return map(timed, pieces)

    def slices(self, items: np.ndarray, seconds_each: float) -> list[np.ndarray]:
        """Slices short enough to interrupt, and enough of them to keep all threads busy."""
        seconds = len(items) * seconds_each
        n_slices = max(1, int(seconds / _LONGEST_SLICE_SECONDS))
        if self.n_threads > 1:
            most_useful = int(seconds / _SHORTEST_SLICE_SECONDS)
            n_slices = max(n_slices, min(_SLICES_PER_THREAD * self.n_threads, most_useful))
        size = max(1, ceil(len(items) / n_slices))
        return [items[start : start + size] for start in range(0, len(items), size)]

    def serial(self) -> "Workers":
        """The same clock without the threads, for work that already runs in one of them."""
        return Workers(self.progress)
