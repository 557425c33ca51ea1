"""Rows split into cells: stratum × group × true label.

A *block* is one group inside one stratum, and has two cells: its negatives and its positives.
A decision rule is summed up by its *shares*, an array of shape (blocks, 2) that holds the share
of each cell's weight that the rule accepts. Every objective and constraint is linear in it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..inputs import Categories, check_choice


@dataclass(frozen=True)
class Blocks:
    """The (stratum, group) pairs seen in fitting, in sorted order."""

    groups: Categories
    strata: Categories | None
    pairs: tuple[tuple[int, int], ...]

    @classmethod
    def learn(
        cls,
        sensitive_features: Any,
        control_features: Any,
        keep: np.ndarray | None = None,
        missing_groups: str = "error",
    ) -> tuple["Blocks", np.ndarray]:
        """The blocks of the rows in `keep`, and each such row's block."""
        check_choice("missing_groups", missing_groups, ("error", "ignore"))
        groups, group = Categories.learn(
            sensitive_features, "sensitive_features", keep, allow_missing=missing_groups == "ignore"
        )
        if control_features is None:
            return cls(groups, None, tuple((0, g) for g in range(len(groups)))), group
        strata, stratum = Categories.learn(control_features, "control_features", keep)
        block, keys = pd.factorize(stratum * len(groups) + group, sort=True)
        return cls(groups, strata, tuple(divmod(key, len(groups)) for key in keys.tolist())), block

    @classmethod
    def numbered(cls, count: int) -> "Blocks":
        """Groups named 0, 1 and so on, without strata."""
        groups = Categories("sensitive_features", (None,), tuple((i,) for i in range(count)))
        return cls(groups, None, tuple((0, i) for i in range(count)))

    @classmethod
    def everybody(cls) -> "Blocks":
        """One block, for a problem that has no groups."""
        return cls(Categories("sensitive_features", (), ((),)), None, ((0, 0),))

    def encode(self, rows: int, sensitive_features: Any, control_features: Any) -> np.ndarray:
        """The block of each of so many rows. One that fitting did not see is an error."""
        if not self.groups.columns:
            return np.zeros(rows, dtype=np.intp)
        group = self.groups.encode(sensitive_features)
        if self.strata is None:
            if control_features is not None:
                raise ValueError("control_features was given, but there was none in fit.")
            return group
        stratum = self.strata.encode(control_features)
        keys = self.stratum * len(self.groups) + self.group
        wanted = stratum * len(self.groups) + group
        block = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        if (unseen := keys[block] != wanted).any():
            row = unseen.argmax()
            raise ValueError(
                f"Group {self.groups.labels[group[row]]!r} had no rows in stratum "
                f"{self.strata.labels[stratum[row]]!r} in fit, so there is no rule for it."
            )
        return block

    def __len__(self) -> int:
        return len(self.pairs)

    @cached_property
    def stratum(self) -> np.ndarray:
        return np.array([stratum for stratum, _ in self.pairs])

    @cached_property
    def group(self) -> np.ndarray:
        return np.array([group for _, group in self.pairs])

    def by_stratum(self) -> list[np.ndarray]:
        """The blocks of each stratum, less those of the rows whose group is missing."""
        known = np.flatnonzero([None not in self.groups.values[group] for group in self.group])
        return np.split(known, np.flatnonzero(np.diff(self.stratum[known])) + 1)

    def describe(self, block: int) -> str:
        """A block's name in a message."""
        return f"{self.groups.labels[self.group[block]]!r}{self.where(block)}"

    def where(self, block: int) -> str:
        """A block's stratum in a message, if there are any."""
        strata, stratum = self.strata, self.stratum[block]
        return "" if strata is None else f" in stratum {strata.labels[stratum]!r}"

    def name(self, block: int) -> str:
        """A block's name in a picture or a page."""
        stratum, group = self.pairs[block]
        where = () if self.strata is None else self.strata.values[stratum]
        return ", ".join(map(str, where + self.groups.values[group])) or "everybody"

    def index(self) -> pd.Index:
        """A pandas index with one entry a block."""
        names = self.groups.names("group")
        entries = [self.groups.values[group] for group in self.group]
        if self.strata is not None:
            names = self.strata.names("stratum") + names
            entries = [self.strata.values[s] + self.groups.values[g] for s, g in self.pairs]
        if not names:
            return pd.Index(["everybody"], name="group")
        index = pd.MultiIndex.from_tuples(entries, names=names)
        return index if len(names) > 1 else index.get_level_values(0)


@dataclass(frozen=True)
class Rows:
    """The block, label, weight and cost of an error of each row whose weight is not zero."""

    blocks: Blocks
    block: np.ndarray
    positive: np.ndarray
    weight: np.ndarray | None
    keep: np.ndarray | None
    cost: np.ndarray | None = None

    @classmethod
    def learn(
        cls,
        positive: np.ndarray,
        weight: np.ndarray | None,
        sensitive_features: Any,
        control_features: Any = None,
        missing_groups: str = "error",
    ) -> "Rows":
        keep = None
        if weight is not None and not weight.all():
            keep = weight > 0
            positive, weight = positive[keep], weight[keep]
        if sensitive_features is None:
            return cls(Blocks.everybody(), np.zeros(len(positive), np.intp), positive, weight, keep)
        blocks, block = Blocks.learn(sensitive_features, control_features, keep, missing_groups)
        return cls(blocks, block, positive, weight, keep)

    def kept(self, values: np.ndarray) -> np.ndarray:
        """The entries of `values`, one a given row, that belong to rows that count."""
        return values if self.keep is None else values[self.keep]

    def spread(self, values: np.ndarray) -> np.ndarray:
        """The opposite of `kept`, with zero for the rows that do not count."""
        if self.keep is None:
            return values
        given = np.zeros(len(self.keep), dtype=values.dtype)
        given[self.keep] = values
        return given

    def only(self, marked: np.ndarray) -> "Rows":
        """Those of these rows that are `marked` among the given ones."""
        inside = self.kept(marked)
        weight, cost = (None if each is None else each[inside] for each in (self.weight, self.cost))
        keep = self.spread(inside)
        return Rows(self.blocks, self.block[inside], self.positive[inside], weight, keep, cost)

    @property
    def cell(self) -> np.ndarray:
        return 2 * self.block + self.positive

    def total(self, factor: np.ndarray | None = None) -> np.ndarray:
        """The weight in each cell, of shape (blocks, 2), with each row scaled by `factor`."""
        weight = self.weight
        if factor is not None:
            weight = factor if weight is None else factor * weight
        sums = np.bincount(self.cell, weight, minlength=2 * len(self.blocks))
        return sums.reshape(-1, 2).astype(np.float64)

    def sizes(self, weight: np.ndarray) -> np.ndarray:
        """The people behind each cell of this `weight`, which may count them or only compare them."""
        if self.weight is None:
            return weight
        return np.maximum(weight, np.bincount(self.cell, minlength=weight.size).reshape(-1, 2))

    @property
    def stake(self) -> np.ndarray:
        """What each row counts for in the objective."""
        stake = np.ones(len(self.block)) if self.weight is None else self.weight
        return stake if self.cost is None else stake * self.cost

    def staked(self, acceptance: np.ndarray | float = 1) -> np.ndarray:
        """The stake of the negatives, and of the positives, that are accepted."""
        return np.bincount(self.positive, self.stake * acceptance, minlength=2)


def share(part: np.ndarray | float, whole: np.ndarray) -> np.ndarray:
    """`part / whole`, and 0 where `whole` is empty."""
    return part / np.where(whole > 0, whole, np.inf)
