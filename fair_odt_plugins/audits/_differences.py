"""One grouping's table of amounts, and the verdict on its worst difference."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..evidence import Status
from ..support import listing
from ._audit import with_ends
from ._groupings import Grouping
from ._levels import NEGLIGIBLE, Estimates, Levels

# With fewer rows, a group's sample says too little about the tail of its amounts.
_FEWEST_TO_HOLD = 30


class Question(NamedTuple):
    lower_is_better: bool
    tol: float | None
    controls: list[str]


class Compared(NamedTuple):
    """One grouping's `means`, and the levels that are `judged`: those, or the adjusted ones."""

    grouping: Grouping
    means: Levels
    judged: Levels
    question: Question

    def harm(self, groups: np.ndarray, others: np.ndarray) -> Estimates:
        """By how much the `groups` are worse off than the `others`."""
        differences = self.judged.differences(groups, others)
        return differences if self.question.lower_is_better else -differences

    @property
    def reference(self) -> int:
        """The one that is named, or else the best off of those that the largest can be set by."""
        grouping = self.grouping
        if grouping.reference is not None:
            return grouping.reference
        every = np.arange(len(grouping.rows))
        harm = self.harm(every, np.full_like(every, grouping.rows.argmax())).value
        return int(np.nanargmin(np.where(grouping.left_out, np.nan, harm)))

    def table(self, tail: float) -> pd.DataFrame:
        rows = self.grouping.rows
        every = np.arange(len(rows))
        reference = self.reference
        columns = {"rows": rows, **with_ends("mean", self.means.each.with_interval(tail))}
        differences = self.means.differences(every, reference)
        columns |= with_ends("difference", differences.with_interval(tail))
        columns["difference_se"] = differences.error
        deviations = self.means.squares.diagonal() * rows * (rows - 1.0)
        with np.errstate(divide="ignore", invalid="ignore"):
            pooled = (deviations + deviations[reference]) / (rows + rows[reference] - 2)
            columns["standardized_difference"] = differences.value / np.sqrt(pooled)
        if self.question.controls:
            adjusted = self.judged.differences(every, reference)
            columns |= with_ends("adjusted_difference", adjusted.with_interval(tail))
            columns["adjusted_difference_se"] = adjusted.error
        columns["left_out"] = self.grouping.left_out
        return pd.DataFrame(columns, self.grouping.index)

    def bound(self, tail: float, n_groupings: int) -> dict[str, object]:
        """The greatest harm. To call it too great, all the comparisons share the risk."""
        grouping = self.grouping
        is_pair = np.outer(~grouping.left_out, ~grouping.left_out)
        np.fill_diagonal(is_pair, False)
        if grouping.reference is not None:
            is_pair &= np.arange(len(is_pair)) == grouping.reference
        groups, others = is_pair.nonzero()
        harm = self.harm(groups, others)
        if np.isnan(harm.value).all():
            raise ValueError(
                f"No two groups by {grouping.name} are left to compare. Lower min_share, or take "
                "out the controls that tell the groups apart."
            )
        lows = np.nan_to_num(
            harm.low(tail / len(groups) / n_groupings), nan=-np.inf, neginf=-np.inf
        )
        highs = np.nan_to_num(harm.high(tail), nan=np.inf, posinf=np.inf)
        low = lows.max() if grouping.reference is not None else max(0, lows.max())
        tol = self.question.tol
        status: Status | None = None
        note = ""
        if tol is not None and low > tol:
            status = "broken"
        elif tol is not None:
            note = self._why_not_held(groups, harm)
            status = "held" if highs.max() <= tol and not note else "undecided"
        # A verdict names the pair that it rests on, and not one that is far apart by luck.
        worst = lows.argmax() if status == "broken" else np.nanargmax(harm.value)
        return {
            "estimate": harm.value[worst],
            "low": low,
            "high": highs.max(),
            "status": status,
            "note": note,
            "worst": grouping.describe(groups[worst]),
            "against": grouping.describe(others[worst]),
        }

    def _why_not_held(self, groups: np.ndarray, harm: Estimates) -> str:
        grouping = self.grouping
        errors = self.means.each.error
        is_flat = errors < NEGLIGIBLE * np.abs(self.means.value).max()
        has_few = (harm.freedom + 1 < _FEWEST_TO_HOLD) | np.isnan(harm.value)
        is_thin = np.isin(np.arange(len(errors)), groups[has_few])
        doubts = {
            f"a sample of under {_FEWEST_TO_HOLD}": grouping.rows < _FEWEST_TO_HOLD,
            f"a difference that the controls leave to under {_FEWEST_TO_HOLD} rows": is_thin,
            "one amount for everybody": is_flat & ~is_flat.all(),
        }
        for cause, applies in doubts.items():
            if len(named := np.flatnonzero(applies & ~grouping.left_out)):
                return f"{cause} in {listing(map(grouping.describe, named), 5, str)}"
        return ""
