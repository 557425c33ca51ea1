"""The time limit of one fit, and its progress bar."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import ClassVar, Self

import numpy as np
from tqdm.auto import tqdm

from ._plan import Plan

# A search whose best tree will be refused stops at this share of its time, and leaves the rest for
# the next one.
_SHARE_FOR_A_REFUSED_TREE = 0.5


class OutOfTime(Exception):
    """Unwinds a search to where it can return its best tree."""


def working_time() -> float:
    """`time.monotonic` less every clock's pauses, for a deadline that spans several searches."""
    return time.monotonic() - Clock.paused_seconds


def _progress_bar(time_limit: float) -> tqdm:
    if np.isfinite(time_limit) and time_limit > 0:
        layout = "|{bar:20}| {n:.1f} of {total:g} s {desc}"
        return tqdm(total=time_limit, bar_format=layout, miniters=0)
    return tqdm(bar_format="{n:.1f} s {desc}", miniters=0)


class Clock:
    """A deadline, and a progress bar if `verbose`. Use it in a `with` block, which closes the bar.

    The values that it is shown are whole numbers, each worth `unit` of the user's objective. A
    search keeps `best_plan` up to date, so that it can be stopped early if that `is_refused`.
    """

    paused_seconds: ClassVar[float] = 0.0

    def __init__(
        self,
        time_limit: float,
        verbose: bool = False,
        *,
        unit: float = 1,
        is_refused: Callable[[Plan], bool] | None = None,
    ) -> None:
        self.start = time.monotonic()
        self.deadline = self.start + time_limit
        self.bar = _progress_bar(time_limit) if verbose else None
        self.unit = unit
        self.time_limit = time_limit
        self.is_refused = is_refused
        self.best_plan: Plan | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self.bar is not None:
            self.bar.close()

    @property
    def seconds_left(self) -> float:
        return max(0.0, self.deadline - time.monotonic())

    def check(self) -> None:
        """Move the bar on, and raise `OutOfTime` if the deadline has passed."""
        self._tick()
        if time.monotonic() >= self.deadline or self._should_give_way():
            raise OutOfTime

    def _should_give_way(self) -> bool:
        if self.is_refused is None or self.best_plan is None:
            return False
        is_due = time.monotonic() - self.start >= _SHARE_FOR_A_REFUSED_TREE * self.time_limit
        return is_due and self.is_refused(self.best_plan)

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
        old_start = self.start
        old_deadline = self.deadline
        self.deadline = time.monotonic() + seconds
        try:
            yield
        finally:
            paused_meanwhile = self.start - old_start
            self.deadline = old_deadline + paused_meanwhile
