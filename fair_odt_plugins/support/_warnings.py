"""Warnings that point at the user's own line."""

import inspect
import warnings

_PLUMBING = ("fair_odt_plugins", "fair_odt_adapters", "sklearn", "aif360")


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _PLUMBING:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
