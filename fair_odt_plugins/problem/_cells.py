"""Rows split into cells: stratum × group × true label.

A *block* is one group inside one stratum, and has two cells: its negatives and its positives.
A decision rule is summed up by its *shares*, an array of shape (blocks, 2) that holds the share
of each cell's weight that the rule accepts. Every objective and constraint is linear in it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from ..inputs import (
    Categories,
    GroupShares,
    UnknownGroups,
    factorize,
    read_column,
    read_columns,
    read_weights,
    split_rows,
    take_rows,
)
from ..support import ArrayLike, Label, MissingGroups
from ._overlap import NO_OUTCOME, Overlap, products_by_kind

# Each label keeps some weight, since a row without any would be dropped.
_LEAST_CHANCE = 1e-6

BlockKey: TypeAlias = tuple[tuple[Label, ...], tuple[Label, ...]]
"""The values of a block's stratum, and of its group."""


@dataclass(frozen=True)
class Blocks:
    """The (stratum, group) pairs seen in fitting, in sorted order.

    If the groups are probabilities, their `overlap` makes every rate the linear estimate. A group
    that is `left_out` is in no constraint. Each is the position of its sensitive column, or None
    for all of them together, and its values there.
    """

    groups: Categories
    strata: Categories | None
    pairs: tuple[tuple[int, int], ...]
    overlap: Overlap | None = field(default=None, compare=False)
    left_out: frozenset[tuple[int | None, tuple[Label, ...]]] = frozenset()

    @property
    def as_if_known(self) -> "Blocks":
        """Without any overlap, so that every rate is the weighted estimate."""
        return self if self.overlap is None else replace(self, overlap=None)

    @classmethod
    def learn(
        cls,
        sensitive_features: ArrayLike | None,
        control_features: ArrayLike | None,
        allow_missing: bool = False,
        n_rows: float | None = None,
    ) -> tuple["Blocks", np.ndarray]:
        """The blocks of some rows, and each row's block."""
        groups, group = Categories.learn(
            sensitive_features, "sensitive_features", allow_missing, n_rows
        )
        if control_features is None:
            return cls(groups, None, tuple((0, g) for g in range(len(groups)))), group
        strata, stratum = Categories.learn(control_features, "control_features", n_rows=n_rows)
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

    def encode(
        self, rows: int, sensitive_features: ArrayLike | None, control_features: ArrayLike | None
    ) -> np.ndarray:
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

    def with_missing(
        self, sensitive_features: ArrayLike | None, control_features: ArrayLike | None
    ) -> "Blocks":
        """These blocks, and one for each new way in which some rows lack a group."""
        groups = self.groups.with_missing(sensitive_features)
        moved = groups.positions(self.groups.values)
        pairs = {(stratum, moved[group]) for stratum, group in self.pairs}
        group = groups.encode(sensitive_features)
        stratum = np.zeros_like(group)
        if self.strata is not None:
            stratum = self.strata.encode(control_features)
        for key in pd.unique(stratum * len(groups) + group).tolist():
            if None in groups.values[key % len(groups)]:
                pairs.add(divmod(key, len(groups)))
        return Blocks(groups, self.strata, tuple(sorted(pairs)))

    @cached_property
    def keys(self) -> list[BlockKey]:
        strata = ((),) if self.strata is None else self.strata.values
        return [(strata[stratum], self.groups.values[group]) for stratum, group in self.pairs]

    def holding(self, keys: Sequence[BlockKey]) -> "Blocks":
        """The same columns, with a block for each distinct key."""
        of_strata = [stratum for stratum, _ in keys]
        of_groups = [group for _, group in keys]
        groups = self.groups.holding(of_groups)
        strata = None if self.strata is None else self.strata.holding(of_strata)
        stratum = [0] * len(keys) if strata is None else strata.positions(of_strata)
        pairs = zip(stratum, groups.positions(of_groups), strict=True)
        return Blocks(groups, strata, tuple(sorted(set(pairs))))

    def __len__(self) -> int:
        return len(self.pairs)

    @cached_property
    def stratum(self) -> np.ndarray:
        return np.array([stratum for stratum, _ in self.pairs])

    @cached_property
    def group(self) -> np.ndarray:
        return np.array([group for _, group in self.pairs])

    @cached_property
    def lacks_a_group(self) -> np.ndarray:
        """Whether each block has rows of which some sensitive column is missing."""
        return np.array([None in self.groups.values[group] for group in self.group])

    def by_stratum(self, column: int | None = None) -> list[np.ndarray]:
        """The blocks of each stratum that have this sensitive column, or else all of them."""
        needed = slice(None) if column is None else slice(column, column + 1)
        values = (self.groups.values[group][needed] for group in self.group)
        known = np.flatnonzero([None not in v and (column, v) not in self.left_out for v in values])
        if not len(known):
            raise ValueError("sensitive_features is missing in every row, so no group has a rate.")
        return np.split(known, np.flatnonzero(np.diff(self.stratum[known])) + 1)

    def describe(
        self, block: int, column: int | None = None, show: Callable[[Label], str] = repr
    ) -> str:
        """A block's name in a sentence, or its group's in one sensitive column."""
        return (self.groups.describe(self.group[block], column, show) or "everybody") + self.where(
            block
        )

    def where(self, block: int) -> str:
        """A block's stratum in a message, if there are any."""
        if self.strata is None:
            return ""
        return f" in stratum {self.strata.labels[self.stratum[block]]!r}"

    def name(self, block: int) -> str:
        """A block's name in a picture or a page."""
        stratum, group = self.pairs[block]
        where = () if self.strata is None else self.strata.values[stratum]
        values = where + self.groups.values[group]
        return ", ".join("not known" if v is None else str(v) for v in values) or "everybody"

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
    """The block, label, weight and cost of an error of each row whose weight is not zero.

    `origin` has each one's position among the `n_given` rows, unless they are just those. A given
    row whose group is a set of probabilities is several rows here, each with a `portion` of it.
    Rows of one `person` are not independent. Among such rows, one `has_known_group` if it is in the
    true group.

    A row that lacks its outcome is among the negatives, where only selection rates may read it.
    `with_chances` makes it a row of each label, with that label's `chance` as its part.
    """

    blocks: Blocks
    block: np.ndarray
    positive: np.ndarray
    weight: np.ndarray | None = None
    origin: np.ndarray | None = None
    n_given: int = 0
    cost: np.ndarray | None = None
    portion: np.ndarray | None = None
    person: np.ndarray | None = None
    has_outcome: np.ndarray | None = None
    has_known_group: np.ndarray | None = None
    chance: np.ndarray | None = None
    unknown: UnknownGroups = field(default_factory=UnknownGroups)

    @classmethod
    def learn(
        cls,
        positive: np.ndarray,
        weight: np.ndarray | None,
        sensitive_features: ArrayLike | None,
        control_features: ArrayLike | None = None,
        missing_groups: MissingGroups = "error",
        blocks: Blocks | None = None,
        has_outcome: np.ndarray | None = None,
        *,
        are_counts: bool = False,
    ) -> "Rows":
        """The rows, in the `blocks` of an earlier fit or else in their own.

        If missing groups are ignored, the rows' blocks may be more than the given ones. If the
        weights `are_counts`, messages speak of that many rows.
        """
        unknown = UnknownGroups.of(missing_groups)
        groups = sensitive_features
        strata = control_features
        n_given = len(positive)
        origin = portion = is_known = None
        is_calibrated = True
        if has_outcome is not None:
            positive = positive & has_outcome
        if isinstance(groups, GroupShares):
            pieces = split_rows(groups, unknown)
            origin, portion, groups, is_known, is_calibrated = pieces
            weight = portion if weight is None else portion * weight[origin]
        if weight is not None and not weight.all():
            kept = np.flatnonzero(weight)
            groups = None if groups is None else take_rows(groups, kept, "sensitive_features")
            weight = weight[kept]
            origin = kept if origin is None else origin[kept]
            portion = None if portion is None else portion[kept]
            is_known = None if is_known is None else is_known[kept]
        if origin is not None:
            positive = positive[origin]
            has_outcome = None if has_outcome is None else has_outcome[origin]
            strata = None if strata is None else take_rows(strata, origin, "control_features")
        sizes = weight if are_counts else portion
        if groups is not None:
            fitted = () if blocks is None else {v for group in blocks.groups.values for v in group}
            groups, unknown = unknown.read(
                read_columns(groups, "sensitive_features"), sizes, fitted
            )
        if blocks is None and groups is not None:
            n_rows = None if sizes is None else sizes.sum()
            blocks, block = Blocks.learn(groups, strata, unknown.are_allowed, n_rows)
        else:
            blocks = blocks or Blocks.everybody()
            if unknown.are_allowed and blocks.groups.columns:
                blocks = blocks.with_missing(groups, strata)
            block = blocks.encode(len(positive), groups, strata)
        if has_outcome is not None and has_outcome.all():
            has_outcome = None
        rows = cls(
            blocks.as_if_known,
            block,
            positive,
            weight,
            origin,
            n_given,
            portion=portion,
            has_outcome=has_outcome,
            has_known_group=is_known,
            unknown=unknown,
        )
        return rows._with_own_overlap(is_calibrated)

    def _with_own_overlap(self, is_calibrated: bool | None = None) -> "Rows":
        """By default, the probabilities are as calibrated as they were found to be before."""
        if self.portion is None:
            return self
        if is_calibrated is None:
            is_calibrated = self.blocks.overlap is None or self.blocks.overlap.is_calibrated
        overlap = Overlap(
            self.products(self.positive if self.is_estimated else self.outcome, 3), is_calibrated
        )
        return replace(self, blocks=replace(self.blocks, overlap=overlap))

    def products(self, kind: np.ndarray, n_kinds: int) -> np.ndarray:
        """For groups that are probabilities, the M of `Overlap` over the rows of each `kind`."""
        assert self.portion is not None and self.weight is not None
        # The pieces of one given row and one label share an entry.
        entry = 2 * self.given_row + self.positive
        shape = 2 * self.n_given, len(self.blocks)
        shares = sparse.csr_array((self.portion, (entry, self.block)), shape=shape)
        weight, kinds = np.zeros((2, shape[0]))
        weight[entry] = self.weight / self.portion
        kinds[entry] = kind
        return products_by_kind(shares, weight, kinds, n_kinds)

    @property
    def is_estimated(self) -> bool:
        return self.chance is not None

    def with_chances(self, of_positive: np.ndarray) -> "Rows":
        """With each missing outcome as its chance, which `of_positive` has for each given row."""
        if self.has_outcome is None or self.is_estimated:
            return self
        rows = self._take(np.arange(len(self.block)).repeat(np.where(self.has_outcome, 1, 2)))
        assert rows.has_outcome is not None
        lacking = np.flatnonzero(~rows.has_outcome)
        own = rows.kept(of_positive)[lacking[::2]].clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
        chance = np.ones(len(rows.block))
        chance[lacking] = np.column_stack([1 - own, own]).ravel()
        rows.positive[lacking[1::2]] = True
        weight = chance if rows.weight is None else chance * rows.weight
        return replace(rows, weight=weight, chance=chance)._with_own_overlap()

    @property
    def part(self) -> np.ndarray | None:
        """How much of its given row each one is, if any is less than all."""
        if self.portion is None or self.chance is None:
            return self.chance if self.portion is None else self.portion
        return self.portion * self.chance

    @property
    def outcome(self) -> np.ndarray:
        """0 for a negative, 1 for a positive, and 2 for a row that lacks its outcome."""
        label = self.positive.astype(np.int8)
        return label if self.has_outcome is None else np.where(self.has_outcome, label, NO_OUTCOME)

    def counting(self, marked: np.ndarray | None) -> "Rows":
        """The same rows, of which only the `marked` have any weight, if that is given."""
        if marked is None:
            return self
        weight = marked.astype(float) if self.weight is None else self.weight * marked
        return replace(self, weight=weight)

    @property
    def in_known_groups(self) -> "Rows":
        """Each row whose true group was given, whole and in that group, and no others."""
        assert self.portion is not None
        is_known = False if self.has_known_group is None else self.has_known_group
        return replace(self.counting(is_known / self.portion), has_known_group=None)

    @cached_property
    def with_outcomes(self) -> "Rows":
        """The same rows, without the weight of those that lack their outcome."""
        if self.has_outcome is None:
            return self
        return replace(self.counting(self.has_outcome), has_outcome=None, chance=None)

    def kept(self, values: np.ndarray) -> np.ndarray:
        """Each row's entry of `values`, which has one for each given row."""
        return values if self.origin is None else values[self.origin]

    def spread(self, values: np.ndarray) -> np.ndarray:
        """The opposite of `kept`, with zero for the given rows that do not count."""
        if self.origin is None:
            return values
        given = np.zeros(self.n_given, dtype=values.dtype)
        given[self.origin] = values
        return given

    @property
    def positions(self) -> np.ndarray:
        """The given rows that count."""
        return np.flatnonzero(self.spread(np.ones(len(self.block), dtype=bool)))

    def only(self, marked: np.ndarray) -> "Rows":
        """Those of these rows that are `marked` among the given ones."""
        return self._take(np.flatnonzero(self.kept(marked)))._with_own_overlap()

    def _take(self, index: np.ndarray) -> "Rows":
        origin = self.given_row
        return replace(self, **{name: each[index] for name, each in self._arrays(origin).items()})

    def _arrays(self, origin: np.ndarray | None) -> dict[str, Any]:
        own = {each.name: getattr(self, each.name) for each in fields(self)} | {"origin": origin}
        return {name: values for name, values in own.items() if isinstance(values, np.ndarray)}

    def joined(self, others: "Rows") -> "Rows":
        """These rows and then the `others`, where both are parts that `only` took of one whole."""
        arrays: dict[str, Any] = {
            name: np.concatenate([values, getattr(others, name)])
            for name, values in self._arrays(self.origin).items()
        }
        return replace(self, **arrays)._with_own_overlap()

    @property
    def weight_or_ones(self) -> np.ndarray:
        return np.ones(len(self.block)) if self.weight is None else self.weight

    @property
    def given_row(self) -> np.ndarray:
        """Each row's position among the given ones."""
        return np.arange(self.n_given) if self.origin is None else self.origin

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

    def with_costs_and_people(self, weights: ArrayLike | None, groups: ArrayLike | None) -> "Rows":
        """With a fit's `weights`, the costs of errors, and scikit-learn's `groups`."""
        cost = read_weights(weights, "weights")
        person = None if groups is None else factorize(read_column(groups, "groups"))[0]
        return replace(
            self,
            cost=None if cost is None else self.kept(cost),
            person=None if person is None else self.kept(person),
        )

    @property
    def are_plain(self) -> bool:
        """Whether they are independent rows that each count once."""
        return self.weight is None and self.person is None

    @property
    def whole_person(self) -> np.ndarray | None:
        """A number that is shared by the rows that are not independent, if there may be any."""
        return self.origin if self.person is None else self.person

    def of_whole_person(self, amounts: np.ndarray) -> np.ndarray:
        """For each row, the sum of `amounts` over the rows that stand or fall with it."""
        person = self.whole_person
        return amounts if person is None else np.bincount(person, amounts)[person]

    def squares(self, factor: np.ndarray | None = None) -> np.ndarray:
        """As `total`, with each row also scaled by its whole person's weight.

        Over any set of cells, these add up to at least the sum of each person's squared weight
        there. That gives the number of independent rows that the set is worth.
        """
        if self.are_plain:
            return self.total(factor)
        weight = self.weight_or_ones
        whole = self.of_whole_person(weight)
        return self.total(whole if factor is None else whole * factor)

    def sizes(self, weight: np.ndarray) -> np.ndarray:
        """The people behind each cell of this `weight`, which may only compare them."""
        if self.weight is None:
            return weight
        return np.maximum(weight, np.bincount(self.cell, self.part, weight.size).reshape(-1, 2))

    @property
    def weighted_cost(self) -> np.ndarray:
        """What each row counts for in the objective."""
        weight = self.weight_or_ones
        return weight if self.cost is None else weight * self.cost

    def accepted_cost(self, acceptance: np.ndarray | float = 1) -> np.ndarray:
        """The weighted cost of the negatives, and of the positives, that are accepted."""
        return np.bincount(self.positive, self.weighted_cost * acceptance, minlength=2)


def share(part: np.ndarray | float, whole: np.ndarray) -> np.ndarray:
    """`part / whole`, and 0 where `whole` is empty."""
    return part / np.where(whole > 0, whole, np.inf)
