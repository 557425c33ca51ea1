"""Other people's code runs in a worker process, which can be ended at any moment."""

import logging
import multiprocessing
import threading
import warnings
from collections.abc import Callable, Mapping
from typing import TypeVar

from loky import ProcessPoolExecutor
from sklearn import config_context, get_config

Result = TypeVar("Result")

# A worker takes seconds to start, so it waits this long for more work before it ends by itself.
_IDLE_SECONDS = 10

# Each thread has its own, so that ending one stops no other thread's work.
_own = threading.local()


def within(seconds: float, work: Callable[[], Result]) -> tuple[Result, list[Warning]]:
    """The result of `work` and its warnings, or a TimeoutError. Starting up is not counted."""
    worker = getattr(_own, "worker", None) or ProcessPoolExecutor(1, timeout=_IDLE_SECONDS)
    _own.worker = None
    # Python lets no daemon start a process, and Dask's workers are daemons.
    caller = multiprocessing.current_process()
    is_daemon = caller.daemon
    caller.daemon = False
    try:
        worker.submit(_start_up).result()
        future = worker.submit(_run, work, get_config())
        future.exception(min(seconds, threading.TIMEOUT_MAX))
    except BaseException as error:
        worker.shutdown(kill_workers=True)
        if isinstance(error, TimeoutError):
            error.args = (f"It was stopped after {seconds:.3g} s, its share of time_limit.",)
        raise
    finally:
        caller.daemon = is_daemon
    # After any failure the worker may be broken, so only this path keeps it.
    result = future.result()
    _own.worker = worker
    return result


def _start_up() -> None:
    """To unpickle this function, the worker imports the review and all that it needs."""
    # AIF360 logs a warning for each optional package that it lacks, in every new worker.
    logging.getLogger().setLevel(logging.ERROR)


def _run(work: Callable[[], Result], config: Mapping[str, object]) -> tuple[Result, list[Warning]]:
    with config_context(**config), warnings.catch_warnings(record=True, action="ignore") as caught:
        warnings.simplefilter("always", UserWarning)
        return work(), [each.message for each in caught if isinstance(each.message, Warning)]
