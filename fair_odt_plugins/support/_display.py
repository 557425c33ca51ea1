"""Printing of results and messages."""

import html
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np
import pandas as pd

Item = TypeVar("Item")

# Below this, a double holds every whole number exactly.
EXACT_INTEGER_LIMIT = 2**53

_LINE_WIDTH = 100


class Readable(ABC):
    """Prints as a few lines of summary above a table."""

    @abstractmethod
    def summary(self) -> str:
        """What the rule is, what it was asked for and what it reached."""

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """The rule as a table."""

    def shown_frame(self) -> pd.DataFrame:
        """The part of the table that is printed.

        Returns
        -------
        DataFrame
            The rows and columns of `to_frame` that ``print`` shows.
        """
        return self.to_frame()

    def __repr__(self) -> str:
        table = self.shown_frame()
        if table.empty:
            return self.summary()
        return f"{self.summary()}\n{as_text(table)}"

    def _repr_html_(self) -> str:
        """For a notebook. These classes keep MathJax from reading users' dollar signs."""
        lines = "".join(f"<p>{html.escape(line)}</p>" for line in self.summary().splitlines())
        table = self.shown_frame()
        with pd.option_context("display.max_colwidth", None):
            cells = "" if table.empty else table.to_html(float_format="{:.4f}".format)
        return f'<div class="tex2jax_ignore mathjax_ignore">{lines}{cells}</div>'


class ReadableWithPage(Readable):
    """A notebook shows its page, in a frame that keeps the page's styles to itself."""

    @abstractmethod
    def to_html(self) -> str | None:
        """The page."""

    def _repr_html_(self) -> str:
        try:
            page = html.escape(self.to_html() or "")
        except ImportError:  # The page needs the plot extra.
            return super()._repr_html_()
        style = "width: 100%; height: 42rem; border: 0"
        return f'<iframe sandbox style="{style}" srcdoc="{page}"></iframe>'


def as_text(table: pd.DataFrame) -> str:
    """For printing. A wide table goes on below."""
    return table.to_string(float_format="{:.4f}".format, line_width=_LINE_WIDTH)


def whole_if_possible(weights: np.ndarray) -> np.ndarray:
    """Row counts as integers, unless weights have made them fractional or huge."""
    # The two chances of a missing outcome add up to 1 only within rounding.
    are_whole = np.allclose(weights, weights.round(), rtol=1e-12, atol=0)
    if are_whole and weights.max() < EXACT_INTEGER_LIMIT:
        return weights.round().astype(np.int64)
    return weights


def listing(values: Iterable[Item], most: int = 12, show: Callable[[Item], str] = repr) -> str:
    """The first `most` values for an error message, and a count of the rest."""
    items = list(values)
    text = ", ".join(show(item) for item in items[:most])
    if len(items) > most:
        text += f" and {len(items) - most:,} more"
    return text
