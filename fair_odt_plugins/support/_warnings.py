"""Warnings that point at the user's own line."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_LIBRARY_PACKAGES = ("fair_odt_plugins", "fair_odt_adapters", "sklearn", "aif360")

_COLLECTED: ContextVar[list[Warning] | None] = ContextVar("collected", default=None)


@contextmanager
def collecting_warnings() -> Iterator[list[Warning]]:
    """This library's warnings go to the list. Unlike `catch_warnings`, it is safe among threads."""
    collected: list[Warning] = []
    token = _COLLECTED.set(collected)
    try:
        yield collected
    finally:
        _COLLECTED.reset(token)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the first caller that is outside this library and the toolkits that call it."""
    if (collected := _COLLECTED.get()) is not None:
        collected.append(category(message))
        return
    frame = inspect.currentframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARY_PACKAGES:
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)
