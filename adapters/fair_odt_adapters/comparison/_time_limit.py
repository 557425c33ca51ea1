"""A time limit for a method that has none of its own."""

import ctypes
import threading
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")


class _Interrupt(BaseException):
    """Like KeyboardInterrupt, it passes through a method's own ``except Exception``."""


def within(seconds: float, work: Callable[[], Result]) -> Result:
    """The result of `work`, or a TimeoutError.

    It is interrupted as Ctrl-C would do it, in any thread. So a call into compiled code ends first.
    """
    thread = ctypes.c_ulong(threading.get_ident())
    # Whoever takes this first decides whether the work finished or is interrupted.
    outcome = threading.Lock()

    def interrupt() -> None:
        if outcome.acquire(blocking=False):
            ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(_Interrupt))

    timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), interrupt)
    timer.daemon = True
    try:
        try:
            timer.start()
            return work()
        finally:
            timer.cancel()
            if not outcome.acquire(blocking=False):
                # The interrupt may still be on its way, and must arrive inside this block.
                timer.join()
    except _Interrupt:
        raise TimeoutError(
            f"It was stopped after {seconds:.3g} s, its share of the review's time_limit."
        ) from None
