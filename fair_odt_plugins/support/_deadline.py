"""The one way in which a time limit is kept. A test drives it by replacing `monotonic` here."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from math import inf
from time import monotonic
from typing import Self


@dataclass
class _Stopwatch:
    # Looked up late, so that a test can replace it.
    start: float = field(default_factory=lambda: monotonic())

    def read(self) -> float:
        return monotonic() - self.start


@dataclass(frozen=True)
class Deadline:
    """When some work must stop; by default, never. Those derived from one share its pauses."""

    _end: float = inf
    _stopwatch: _Stopwatch = field(default_factory=_Stopwatch)

    @classmethod
    def after(cls, seconds: float) -> Self:
        return cls().moved_to(seconds)

    def moved_to(self, seconds: float) -> Self:
        """So many seconds from now, whether that is earlier or later."""
        return replace(self, _end=self._stopwatch.read() + seconds)

    def part(self, share: float) -> Self:
        """The deadline of a step that may take this share of the time that is left."""
        return self if share == 1 else self.moved_to(share and share * self.seconds_left)

    @property
    def seconds_left(self) -> float:
        return max(0.0, self._end - self._stopwatch.read())

    @property
    def seconds_used(self) -> float:
        """Since the first deadline that this one is derived from was set."""
        return self._stopwatch.read()

    @property
    def has_passed(self) -> bool:
        return not self.seconds_left

    def check(self) -> None:
        """Raise `TimeoutError` if it has passed."""
        if self.has_passed:
            raise out_of_time()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave the block out of the limit. It is for compiling, which a process does once."""
        before = monotonic()
        yield
        self._stopwatch.start += monotonic() - before


NO_DEADLINE = Deadline()


def out_of_time() -> TimeoutError:
    return TimeoutError(
        "No rule that meets the bounds was found within time_limit. Raise time_limit, loosen a "
        "bound, or merge small groups."
    )
