"""Testing many candidates at the risk of one, in an order that the tested rows did not choose."""

from collections.abc import Callable, Sequence
from typing import TypeVar

Candidate = TypeVar("Candidate")

# This share of the risk is spread over all the candidates, so that one early failure does not
# leave a later candidate unconfirmed whose evidence is overwhelming.
_SPREAD_RISK = 0.1


def pass_in_order(
    candidates: Sequence[Candidate], passes: Callable[[Candidate, float], bool], risk: float
) -> list[Candidate]:
    """Those that pass. The chance that any of them is false is at most `risk`.

    ``passes(candidate, risk)`` must be true of a false candidate with at most that probability.
    This is the fallback procedure (Wiens, 2003): the first candidate gets nearly all the risk, one
    that passes hands its risk on to the next, and one that fails uses it up.
    """
    passed = []
    handed_on = (1 - _SPREAD_RISK) * risk
    for candidate in candidates:
        own = handed_on + _SPREAD_RISK * risk / len(candidates)
        if passes(candidate, own):
            passed.append(candidate)
            handed_on = own
        else:
            handed_on = 0.0
    return passed
