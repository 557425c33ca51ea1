"""What an optimiser reports while it runs, and when it must stop."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self

import numpy as np
from tqdm import tqdm

from ..support import NO_DEADLINE, Deadline, out_of_time
from ._plan import Plan

# A search whose best tree will be refused stops with this share of its time left, for the next one.
_SHARE_FOR_THE_NEXT_SEARCH = 0.5


def _progress_bar(seconds: float) -> tqdm:
    if np.isfinite(seconds) and seconds > 0:
        layout = "|{bar:20}| {n:.1f} of {total:.3g} s {desc}"
        return tqdm(total=seconds, bar_format=layout, miniters=0)
    return tqdm(bar_format="{n:.1f} s {desc}", miniters=0)


class Progress:
    """One run's deadline, and its bar if `verbose`. Use it in a `with` block, which closes the bar.

    The values that it is shown are whole numbers, each worth `unit` of the user's objective. A
    search keeps `best_plan` up to date, so that it can be stopped early if that `is_refused`.
    """

    def __init__(
        self,
        deadline: Deadline = NO_DEADLINE,
        verbose: bool = False,
        *,
        unit: float = 1,
        is_refused: Callable[[Plan], bool] | None = None,
    ) -> None:
        self.deadline = deadline
        self.bar = _progress_bar(deadline.seconds_left) if verbose else None
        self.unit = unit
        self.is_refused = is_refused
        self.giving_way = deadline.part(1 - _SHARE_FOR_THE_NEXT_SEARCH)
        self.best_plan: Plan | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self.bar is not None:
            self.bar.close()

    def check(self) -> None:
        """Move the bar on, and raise `TimeoutError` if it is time to stop."""
        self._tick()
        self.deadline.check()
        if self.is_refused is None or self.best_plan is None:
            return
        if self.giving_way.has_passed and self.is_refused(self.best_plan):
            raise out_of_time()

    def show(self, value: float, bound: float) -> None:
        """Put the best tree's value and the bound on the bar. Both are in units of `unit`."""
        if self.bar is not None:
            tree = f"{value * self.unit:.7g}" if np.isfinite(value) else "none yet"
            text = f"best tree: {tree}, bound: {max(value, bound) * self.unit:.7g}"
            self.bar.set_description_str(text, refresh=False)
            self._tick()

    def _tick(self) -> None:
        if self.bar is not None:
            elapsed = min(self.bar.format_dict["elapsed"], self.bar.total or np.inf)
            self.bar.update(elapsed - self.bar.n)

    @contextmanager
    def allowing(self, seconds: float) -> Iterator[None]:
        """Move the deadline to `seconds` from now, for the length of the block."""
        whole = self.deadline
        self.deadline = whole.moved_to(seconds)
        try:
            yield
        finally:
            self.deadline = whole
