"""Checks of an estimator's parameters."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import wraps
from numbers import Integral, Real
from pickle import PicklingError
from typing import Any, ParamSpec, TypeVar

import joblib
import numpy as np
import pandas as pd

from ..support import listing

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Other toolkits take these in `fit`.
_OFTEN_MISPLACED = ("pos_label", "constraints", "tol", "prefit")


def as_list(value: Any) -> list[Any]:
    """One item or several, as a list."""
    if value is None:
        return []
    return list(value) if pd.api.types.is_list_like(value) else [value]


def check_number(name: str, value: object, low: float, high: float, *, whole: bool = False) -> None:
    """Refuse a parameter that is not a number from `low` to `high`."""
    kind = Integral if whole else Real
    if isinstance(value, bool) or not isinstance(value, kind) or not low <= float(value) <= high:
        noun = "whole number" if whole else "number"
        span = f"of at least {low:g}" if high == np.inf else f"from {low:g} to {high:g}"
        raise ValueError(f"{name} must be a {noun} {span}; got {value!r}.")


def check_choice(name: str, value: object, choices: Iterable[str]) -> None:
    """Refuse a parameter that is not one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {listing(choices)}; got {value!r}.")


def check_flag(name: str, value: object) -> None:
    """Refuse a parameter such as "no", which Python would take as true."""
    if not isinstance(value, Integral | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")


def refusing_parameters(fit: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A `fit` that gives the right call to whoever passes it the constructor's parameters."""

    @wraps(fit)
    def checked(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        for name in kwargs:
            if name in _OFTEN_MISPLACED:
                raise TypeError(
                    f"{name} is not an argument of fit. Give it to the constructor: "
                    f"{type(args[0]).__name__}(..., {name}={kwargs[name]!r})."
                )
        return fit(*args, **kwargs)

    return checked


def check_unchanged(
    prepared_with: Mapping[str, object], now: Mapping[str, object], may_change: Collection[str]
) -> None:
    """Refuse parameters, as `get_params` gives them, that were set too late to have an effect."""
    changed = [
        name
        for name, value in now.items()
        if name not in may_change and not _same_setting(prepared_with.get(name), value)
    ]
    if changed:
        raise ValueError(
            f"{listing(changed)} changed after prepare, whose result depends on that. Call "
            "prepare again, or fit."
        )


def _same_setting(old: object, new: object) -> bool:
    """By content, because a clone has copies, and models and splitters have no `==`."""
    try:
        return old is new or joblib.hash(old) == joblib.hash(new)
    except (PicklingError, TypeError):
        return False
