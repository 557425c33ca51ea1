"""Printing of results and messages."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd


class Readable(ABC):
    """Prints as a few lines of summary above a table."""

    @abstractmethod
    def summary(self) -> str:
        """What the rule is, what it was asked for and what it reached."""

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """The rule as a table."""

    def shown_frame(self) -> pd.DataFrame:
        """The part of the table that is printed."""
        return self.to_frame()

    def __repr__(self) -> str:
        table = self.shown_frame()
        if table.empty:
            return self.summary()
        return f"{self.summary()}\n{table.to_string(float_format='{:.4f}'.format)}"


def whole_if_possible(weights: np.ndarray) -> np.ndarray:
    """Row counts as integers, unless weights have made them fractional or huge."""
    whole = (weights == weights.round()).all() and weights.max() < 2**53
    return weights.astype(np.int64) if whole else weights


def listing(values: Iterable[Any], most: int = 12, show: Callable[[Any], str] = repr) -> str:
    """Values for an error message."""
    items = list(values)
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(show(item) for item in items[:most]) + more
