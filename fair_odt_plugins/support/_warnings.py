"""Warnings that point at the user's own line."""

import inspect
import warnings

_LIBRARY_PACKAGES = ("fair_odt_plugins", "fair_odt_adapters", "sklearn", "aif360")


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the first caller that is outside this library and the toolkits that call it."""
    frame = inspect.currentframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARY_PACKAGES:
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)
