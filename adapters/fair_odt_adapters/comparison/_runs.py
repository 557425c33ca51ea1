"""Fitting each method in its share of the time, and asking it for its decisions."""

import time
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fair_odt_plugins.problem import InfeasibleConstraintError, UnsupportedConstraintError
from fair_odt_plugins.support import Estimator

from ._study import CannotDo, Entry, Study
from ._time_limit import within

# Most methods end at once, so each may take this share of the time that is left.
_SHARE_OF_TIME = 1 / 3


class Method(NamedTuple):
    """`title` and `description` are for a reader of the report, which may draw its curve."""

    toolkit: str
    entry: Callable[[Study], Entry]
    title: str
    description: str = ""
    has_curve: bool = False


class Run(NamedTuple):
    """A method's fitted model and each test row's chance of acceptance, or else its `error`.

    It has `failed` if it broke or ran out of time, as against being unable to do the task. One
    that `was_cut_short` gave the best rule that it had found by then.
    """

    asked: str = ""
    model: Estimator | None = None
    acceptance: np.ndarray = np.empty(0)
    seconds: float = np.nan
    error: str | None = None
    failed: bool = False
    was_cut_short: bool = False
    notes: str = ""


def run_entry(entry: Entry, study: Study, seconds: float = np.inf) -> Run:
    start = time.perf_counter()
    model = entry.fit(seconds) if entry.keeps_time else within(seconds, lambda: entry.fit(seconds))
    took = time.perf_counter() - start
    acceptance = study.acceptance(model, study.test)
    if not ((acceptance >= 0) & (acceptance <= 1 + 1e-9)).all():
        raise ValueError("Its decisions are not probabilities.")
    return Run(entry.asked, model, acceptance.clip(0, 1), took)


def run_method(method: Method, study: Study, deadline: float, methods_left: int) -> Run:
    """`deadline` is by the wall clock, which other processes share."""
    run = Run()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", UserWarning)
        try:
            entry = method.entry(study)
            run = Run(entry.asked)
            seconds = (deadline - time.time()) * max(_SHARE_OF_TIME, 1 / methods_left)
            if seconds <= 0:
                raise TimeoutError("The review's time_limit was used up before its turn.")
            run = run_entry(entry, study, seconds)
        except (CannotDo, UnsupportedConstraintError) as reason:
            run = run._replace(error=str(reason))
        except Exception as error:  # One method's failure is a result, and must not stop the rest.
            found_none = isinstance(error, InfeasibleConstraintError)
            run = run._replace(error=f"{type(error).__name__}: {error}", failed=not found_none)
    stopped = any(
        issubclass(each.category, ConvergenceWarning) and "time_limit" in str(each.message)
        for each in caught
    )
    notes = " ".join(dict.fromkeys(str(each.message) for each in caught))
    return run._replace(notes=notes, was_cut_short=stopped)
