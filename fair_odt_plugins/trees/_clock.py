"""The time limit of one fit, and its progress bar."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
from tqdm.auto import tqdm


class OutOfTime(Exception):
    """Unwinds a search to where it can return its best tree."""


def working_time() -> float:
    """`time.monotonic` less every clock's pauses, for a deadline that spans several searches."""
    return time.monotonic() - Clock.paused_seconds


class Clock:
    """Use it in a `with` block, which closes the bar."""

    paused_seconds: ClassVar[float] = 0.0

    def __init__(self, time_limit: float, verbose: bool = False, *, unit: float = 1) -> None:
        self.start = time.monotonic()
        self.deadline = self.start + time_limit
        self.bar = None
        self.unit = unit
        if verbose:
            timed = np.isfinite(time_limit) and time_limit > 0
            meter = "|{bar:20}| {n:.1f} of {total:g} s" if timed else "{n:.1f} s"
            total = time_limit if timed else None
            self.bar = tqdm(total=total, bar_format=meter + " {desc}", miniters=0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        if self.bar is not None:
            self.bar.close()

    @property
    def seconds_left(self) -> float:
        return max(0.0, self.deadline - time.monotonic())

    def check(self) -> None:
        self._tick()
        if time.monotonic() >= self.deadline:
            raise OutOfTime

    def show(self, value: float, bound: float) -> None:
        """Put the best tree's value and the bound on the bar. Both are in units of `unit`."""
        if self.bar is not None:
            tree = f"{value * self.unit:.7g}" if np.isfinite(value) else "none yet"
            text = f"best tree: {tree}, bound: {max(value, bound) * self.unit:.7g}"
            self.bar.set_description_str(text, refresh=False)
            self._tick()

    def _tick(self) -> None:
        if self.bar is not None:
            elapsed = min(time.monotonic() - self.start, self.bar.total or np.inf)
            self.bar.update(elapsed - self.bar.n)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave the block out of the limit. It is for compiling, which a process does once."""
        before = time.monotonic()
        yield
        pause = time.monotonic() - before
        self.start += pause
        self.deadline += pause
        Clock.paused_seconds += pause

    @contextmanager
    def allowing(self, seconds: float) -> Iterator[None]:
        """Move the deadline to `seconds` from now, for the length of the block."""
        start, deadline, self.deadline = self.start, self.deadline, time.monotonic() + seconds
        try:
            yield
        finally:
            self.deadline = deadline + self.start - start
