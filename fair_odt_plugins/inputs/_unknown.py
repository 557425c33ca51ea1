"""Words that stand for a group, or an outcome, that is not known."""

import re

import numpy as np

from ..support import Label, listing, warn
from ._column_values import PLACEHOLDERS, drop_values, spelling
from ._columns import Column

# What forms and registers write, such as HMDA's "Race Not Available" and "Free Form Text Only".
_UNKNOWN = re.compile(
    r"\b(un(known|disclosed|specified|reported|declared|available|stated)|missing|withheld)\b"
    r"|\bnot (available|applicable|provided|known|stated|specified|disclosed|reported|given"
    r"|recorded|collected|declared|answered|identified)\b"
    r"|\b(prefer|prefers|rather|choose|chose) not\b"
    r"|\b(do not|don't|did not|does not) (wish|want|know|answer|disclose|say|self|identify)\b"
    r"|\b(declined?|refused?) to\b"
    r"|\bno (answer|response|data|information)\b"
    r"|^(unk|free form text only)$"
)

# As a group, each is a refusal to answer. As an outcome, it may be the bad one.
_REFUSALS = frozenset({"declined", "decline", "refused"})


def means_unknown(value: Label, *, is_group: bool = True) -> bool:
    if not isinstance(value, str):
        return False
    plain = spelling(value)
    words = re.sub("[_-]", " ", plain)
    return (
        plain in PLACEHOLDERS or bool(_UNKNOWN.search(words)) or (is_group and plain in _REFUSALS)
    )


def read_unknown_groups(
    column: Column, codes: np.ndarray, values: list[Label], allow_missing: bool
) -> tuple[np.ndarray, list[Label]]:
    """The same coding, in which such words are missing if that is allowed. Else they are refused.

    A Categorical's words may be meant as a group, so they get a warning.
    """
    is_unknown = [means_unknown(value) for value in values]
    if allow_missing or not any(is_unknown):
        return drop_values(codes, values, is_unknown)
    words = listing(value for value in values if means_unknown(value))
    n_rows = np.count_nonzero(np.array(is_unknown)[codes])
    found = f"{column.title} is {words} in {n_rows:,} rows, which looks like a missing value."
    remedy = 'To leave those rows out of the constraints, pass missing_groups="ignore".'
    if not column.is_categorical:
        raise ValueError(f"{found} {remedy} If it is meant as a group, pass a pandas Categorical.")
    warn(f"{found} It is taken as a group, since the column is a Categorical. {remedy}")
    return codes, values
