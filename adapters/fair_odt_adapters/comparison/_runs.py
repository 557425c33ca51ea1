"""Fitting each method in its share of the time, and asking its rules for their decisions."""

import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fair_odt_plugins.problem import InfeasibleConstraintError, UnsupportedConstraintError
from fair_odt_plugins.support import Deadline, Estimator, collecting_warnings

from ._group_use import GroupUse
from ._study import CannotDo, Entry, Study
from ._worker import within

# Most methods end at once, so each may take this share of the time that is left.
_SHARE_OF_TIME = 1 / 3

NOT_BLIND = "It reads the group, or a close proxy for it, and blind_only leaves that out."


class Candidate(NamedTuple):
    """A fitted model, with its chance of accepting each test row and each calibration row."""

    asked: str
    model: Estimator
    acceptance: np.ndarray
    on_calibration: np.ndarray
    use: GroupUse
    notes: str = ""
    was_cut_short: bool = False
    aims_at_cost: bool = False


class Search(NamedTuple):
    """A method with a path of rules. `walk` fits them, and gives them from tight to loose.

    All of them together may take at most `seconds`.
    """

    asked: str
    walk: Callable[["Fitter"], list[Candidate]]
    seconds: float = np.inf


class Method(NamedTuple):
    """`title` and `description` are for a reader of the report. See `MethodInfo` for the rest."""

    toolkit: str
    entry: Callable[[Study], Entry | Search]
    title: str
    description: str = ""
    needs_group: bool = False


class Run(NamedTuple):
    """A method's rules, from tight to loose, or else its `error`.

    It has `failed` if it broke or ran out of time, as against being unable to do the task. One
    that `was_cut_short` gave the rules that it had found by then. `notes` has the errors of the
    rules that could not be fitted, where others could.
    """

    asked: str = ""
    rules: tuple[Candidate, ...] = ()
    seconds: float = np.nan
    error: str | None = None
    failed: bool = False
    was_cut_short: bool = False
    notes: str = ""


def fit_candidate(entry: Entry, study: Study, seconds: float = np.inf) -> Candidate:
    with collecting_warnings() as warned:
        if entry.keeps_time:
            model = entry.fit(seconds)
        else:
            model, of_worker = within(seconds, partial(entry.fit, seconds))
            warned += of_worker
    test, calibration = (study.acceptance(model, part) for part in (study.test, study.calibration))
    if not ((test >= 0) & (test <= 1 + 1e-9)).all():
        raise ValueError("Its decisions are not probabilities.")
    use = study.group_use(model)
    return Candidate(
        entry.asked,
        model,
        test.clip(0, 1),
        calibration.clip(0, 1),
        use,
        notes=" ".join(dict.fromkeys(map(str, warned))),
        was_cut_short=any(
            isinstance(each, ConvergenceWarning) and "time_limit" in str(each) for each in warned
        ),
    )


class Fitter:
    """Fits one method's entries within so many seconds in all, and keeps their `errors`."""

    def __init__(self, study: Study, seconds: float) -> None:
        self.study = study
        self.seconds_left = seconds
        self.errors: list[Exception] = []

    def __call__(self, entry: Entry, share_of_time: float = 1) -> Candidate | None:
        seconds = self.seconds_left * share_of_time
        deadline = Deadline.after(seconds)
        try:
            if seconds <= 0:
                raise TimeoutError("The review's time_limit was used up before its turn.")
            return fit_candidate(entry, self.study, seconds)
        except Exception as error:  # One rule's failure is a result, and must not stop others.
            self.errors.append(error)
            return None
        finally:
            # What a fit takes beyond its limit, such as compiling once, is not its method's fault.
            self.seconds_left -= min(deadline.seconds_used, seconds)


def run_plain(method: Method, study: Study) -> Run:
    """For the present model and for no model, where a fault is the user's to mend."""
    start = time.perf_counter()
    with study.memory.in_use():
        entry = method.entry(study)
        assert isinstance(entry, Entry)
        rule = fit_candidate(entry, study)
        # Once here, and not again in every process that runs a method.
        study.on_calibration, study.on_test  # noqa: B018
    return Run(entry.asked, (rule,), time.perf_counter() - start)


def run_method(method: Method, study: Study, deadline: float, methods_left: int) -> Run:
    """`deadline` is by the wall clock, which other processes share."""
    if study.question.blind_only and method.needs_group:
        return Run(error=NOT_BLIND)
    start = time.perf_counter()
    with study.memory.in_use():
        try:
            entry = method.entry(study)
        except Exception as error:  # As for a rule's.
            return _without_rules("", error)
        seconds = (deadline - time.time()) * max(_SHARE_OF_TIME, 1 / methods_left)
        if isinstance(entry, Search):
            fit = Fitter(study, min(seconds, entry.seconds))
            rules = entry.walk(fit)
        else:
            fit = Fitter(study, seconds)
            rules = list(filter(None, [fit(entry)]))
    if not rules:
        return _without_rules(entry.asked, fit.errors[0])
    if study.question.blind_only:
        rules = [rule for rule in rules if not rule.use.needs_group(study.score_use)]
        if not rules:
            return Run(entry.asked, error=NOT_BLIND)

    faults = [error for error in fit.errors if _is_fault(error)]
    timed_out = any(isinstance(error, TimeoutError) for error in faults)
    return Run(
        entry.asked,
        tuple(rules),
        time.perf_counter() - start,
        failed=any(not isinstance(error, TimeoutError) for error in faults),
        was_cut_short=timed_out or any(rule.was_cut_short for rule in rules),
        notes=" ".join(f"Another of its rules gave {_text(error)}" for error in fit.errors[:1]),
    )


def _without_rules(asked: str, error: Exception) -> Run:
    is_refusal = isinstance(error, CannotDo | UnsupportedConstraintError)
    return Run(asked, error=str(error) if is_refusal else _text(error), failed=_is_fault(error))


def _is_fault(error: Exception) -> bool:
    return not isinstance(error, CannotDo | UnsupportedConstraintError | InfeasibleConstraintError)


def _text(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
