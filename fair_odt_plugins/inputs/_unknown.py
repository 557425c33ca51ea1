"""Which values stand for a group, or an outcome, that is not known."""

import re
from collections import Counter
from collections.abc import Container, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from ..support import Label, MissingGroups, listing, warn
from ._column_values import PLACEHOLDERS, factorize, spelling
from ._columns import Column, Columns

# docs/records-reference.md lists these. As an outcome, a refusal may be the bad one.
_REFUSALS = ("declined", "refused")
UNKNOWN_PHRASES = (
    *("?", "N/A", "null", "missing", "unknown", "undisclosed", "unspecified", "withheld"),
    *(
        "not applicable",
        "not available",
        "not disclosed",
        "not known",
        "not provided",
        "not recorded",
    ),
    *("not reported", "not specified", "not stated", "no answer", "no response"),
    *("prefer not to answer", "prefer not to say", "decline to answer", "declined to answer"),
    *("prefer not to disclose", "choose not to disclose", "decline to state", "declined to state"),
    *("decline to self-identify", "I don't wish to answer", "I do not wish to answer"),
    *("race not available", "ethnicity not available", "sex not available", "free form text only"),
    *_REFUSALS,
)


def _letters(text: str) -> str:
    """Without case, spaces or punctuation. The slash stays, as it tells N/A from the region NA."""
    return re.sub(r"[^\w/]|_", "", spelling(text)) or text.strip()


_UNKNOWN_GROUPS = frozenset(map(_letters, UNKNOWN_PHRASES))
_UNKNOWN_OUTCOMES = _UNKNOWN_GROUPS.difference(_REFUSALS)


def means_unknown(value: Label, *, is_group: bool = True) -> bool:
    """Whether the whole value is one of the phrases."""
    phrases = _UNKNOWN_GROUPS if is_group else _UNKNOWN_OUTCOMES
    return isinstance(value, str) and _letters(value) in phrases


class Dropped(NamedTuple):
    """So many `rows` had this `value` of an `attribute`. A null is None."""

    attribute: str
    value: Label
    rows: int

    def __str__(self) -> str:
        value = "missing" if self.value is None else repr(self.value)
        return f"{self.attribute} is {value} in {self.rows:,} row{'' if self.rows == 1 else 's'}"


@dataclass(frozen=True)
class UnknownGroups:
    """A call's `missing_groups`, and the values that were `dropped` under it."""

    missing_groups: Literal["error", "ignore"] | tuple[Label, ...] = "error"
    dropped: tuple[Dropped, ...] = ()

    @classmethod
    def of(cls, missing_groups: MissingGroups) -> Self:
        if pd.api.types.is_list_like(missing_groups) and not isinstance(missing_groups, dict):
            return cls(tuple(pd.Series(list(missing_groups), dtype=object).dropna()))
        if missing_groups == "error" or missing_groups == "ignore":
            return cls(missing_groups)
        raise ValueError(
            'missing_groups must be "error", "ignore" or a list of the values that mean unknown; '
            f"got {missing_groups!r}."
        )

    @property
    def are_allowed(self) -> bool:
        return self.missing_groups != "error"

    @property
    def listed(self) -> tuple[Label, ...]:
        return () if isinstance(self.missing_groups, str) else self.missing_groups

    def read(
        self, groups: list[Column], rows: np.ndarray | None = None, fitted: Container[Label] = ()
    ) -> tuple[Columns, Self]:
        """The columns with their unknown values marked, and what that drops.

        Each entry stands for so many `rows`. A phrase stays a group if it was `fitted` as one.
        """
        if not self.are_allowed:
            return Columns(groups), self
        marked = Columns()
        dropped = []
        for place, column in enumerate(groups):
            codes, values = factorize(column, allow_missing=True)
            self._refuse_misspelt(column, values)
            unknown = frozenset(value for value in values if self._is_unknown(value, fitted))
            marked.append(column._replace(unknown=unknown))
            attribute = column.name or (f"group_{place}" if len(groups) > 1 else "group")
            counts = np.bincount(codes + 1, rows, len(values) + 1).round().astype(int).tolist()
            for value, count in zip([None, *values], counts, strict=True):
                if count and (value is None or value in unknown):
                    dropped.append(Dropped(attribute, value, count))
        return marked, type(self)(self.missing_groups).with_more(dropped)

    def _is_unknown(self, value: Label, fitted: Container[Label]) -> bool:
        if self.missing_groups == "ignore":
            return means_unknown(value) and value not in fitted
        return value in self.listed

    def _refuse_misspelt(self, column: Column, values: list[Label]) -> None:
        """A listed "9" would otherwise leave the rows of 9 as a group."""
        by_spelling = {spelling(value): value for value in self.listed}
        for value in values:
            if spelling(value) in by_spelling and value not in self.listed:
                raise ValueError(
                    f"missing_groups lists {by_spelling[spelling(value)]!r}, but {column.title} "
                    f"holds {value!r}. List the values exactly as they are."
                )

    def with_more(self, more: Iterable[Dropped]) -> Self:
        """With the rows that were dropped from other data added."""
        rows: Counter[tuple[str, Label]] = Counter()
        for attribute, value, count in (*self.dropped, *more):
            rows[attribute, value] += count
        dropped = (Dropped(*key, count) for key, count in rows.items())
        return type(self)(self.missing_groups, tuple(sorted(dropped, key=str)))

    @property
    def values(self) -> dict[str, dict[Label, int]]:
        """A result's `unknown_values`."""
        by_attribute: dict[str, dict[Label, int]] = {}
        for attribute, value, rows in self.dropped:
            by_attribute.setdefault(attribute, {})[value] = rows
        return by_attribute

    def __str__(self) -> str:
        """A sentence, or "" if nothing was dropped."""
        found = "; ".join(map(str, self.dropped))
        return found and f"Taken as an unknown group, among all the rows given: {found}."


def doubtful_words(values: Iterable[Label]) -> list[Label]:
    return [value for value in values if means_unknown(value) or spelling(value) in PLACEHOLDERS]


def refuse_doubtful(
    column: Column, codes: np.ndarray | None, values: list[Label], remedy: str
) -> None:
    """Refuse a word that may stand for a missing value, unless a Categorical declares it.

    Its rows are counted if there are `codes`, one for each row.
    """
    words = doubtful_words(values)
    if not words:
        return
    rows = "some" if codes is None else f"{np.isin(codes, list(map(values.index, words))).sum():,}"
    found = f"{column.title} is {listing(words)} in {rows} rows, which looks like a missing value."
    if not column.is_categorical:
        raise ValueError(f"{found} {remedy} If it is meant, you can make it a pandas Categorical.")
    if any(map(means_unknown, words)):
        warn(f"{found} It is taken as meant, since the column is a Categorical. {remedy}")
