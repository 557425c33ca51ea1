"""The counts that a report is made from. They add up across batches, and hold no person's row."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy import sparse

from ..inputs import Categories, UnknownGroups, spelling
from ..problem import NO_OUTCOME, BlockKey, Blocks, Confusion, Fairness, Overlap, Rows
from ..support import Label, listing
from ._periods import Periods, check_follows


@dataclass(frozen=True, eq=False)
class Tally:
    """Every array has the periods as its first axis. Without `periods`, it has one entry.

    Attributes
    ----------
    counts : ndarray of shape (periods, blocks, 3, 2)
        The rows by outcome (negative, positive or none) and by decision.
    score_sums : ndarray of shape (periods, 2)
        The sum of the scores and of their squares, or NaN.
    medians : ndarray of shape (periods,)
        The score above which a row counts as accepted, or NaN if there were real decisions.
    products : ndarray of shape (periods, 3, blocks, blocks) or None
        If the groups are probabilities, those of an `Overlap`.
    known : ndarray or None
        With `products`, the `counts` of the rows whose true group was given.
    unknown : UnknownGroups
        The values that were taken for an unknown group, in all the periods together.
    declared_periods : tuple
        The order that the user declared, if any. It is not stored.
    """

    blocks: Blocks
    periods: tuple[Label, ...]
    counts: np.ndarray
    score_sums: np.ndarray
    medians: np.ndarray
    products: np.ndarray | None = None
    known: np.ndarray | None = None
    is_calibrated: bool = True
    unknown: UnknownGroups = field(default_factory=UnknownGroups)
    declared_periods: tuple[Label, ...] = ()

    @classmethod
    def of(cls, rows: Rows, acceptance: np.ndarray, periods: Periods) -> Self:
        """From each given row's probability of the favourable decision."""
        n_periods = periods.n_batches
        n_blocks = len(rows.blocks)
        acceptance = rows.kept(acceptance)
        period = rows.kept(periods.of_row).astype(np.intp)
        cell = (period * n_blocks + rows.block) * 3 + rows.outcome

        def count(weight: np.ndarray | None) -> np.ndarray:
            shares = 1 - acceptance, acceptance
            amounts = (each if weight is None else each * weight for each in shares)
            sums = [np.bincount(cell, each, n_periods * n_blocks * 3) for each in amounts]
            return np.stack(sums, axis=-1).reshape(n_periods, n_blocks, 3, 2)

        no_sums = np.full((n_periods, 2), np.nan)
        no_medians = np.full(n_periods, np.nan)
        blocks = rows.blocks.as_if_known
        tally = cls(
            blocks,
            periods.labels,
            count(rows.weight),
            no_sums,
            no_medians,
            unknown=rows.unknown,
            declared_periods=periods.declared,
        )
        if rows.blocks.overlap is None:
            return tally
        products = rows.products(3 * period + rows.outcome, 3 * n_periods)
        return replace(
            tally,
            products=products.reshape(n_periods, 3, n_blocks, n_blocks),
            known=count(rows.in_known_groups.weight),
            is_calibrated=rows.blocks.overlap.is_calibrated,
        )

    @classmethod
    def of_fit(cls, fairness: Fairness, *, swap_labels: bool) -> Self:
        """A rule's decisions on the rows that it was fitted on."""
        problem = fairness.problem
        by_label = problem.counts(fairness.accepted)
        counts = np.zeros((len(by_label), 3, 2))
        if problem.without_outcome is None:
            counts[:, :NO_OUTCOME] = by_label[:, ::-1] if swap_labels else by_label
        else:
            counts[:, NO_OUTCOME] = by_label.sum(axis=1)
        if swap_labels:
            counts = counts[..., ::-1]
        blocks = problem.blocks.as_if_known
        return cls(blocks, (), counts[None], np.full((1, 2), np.nan), np.full(1, np.nan))

    @property
    def is_of_scores(self) -> bool:
        """Whether the decisions are only whether each score is above the median."""
        return not np.isnan(self.medians).all()

    @property
    def has_outcomes(self) -> bool:
        return bool(self.counts[:, :, :NO_OUTCOME].any())

    @property
    def sizes(self) -> np.ndarray:
        """The rows of each period in each block."""
        return self.counts.sum(axis=(2, 3))

    def during(self, periods: slice = slice(None)) -> tuple[Blocks, Confusion]:
        """Some periods as one batch."""
        confusion = Confusion.of_periods(self.counts[periods])
        if self.products is None or self.known is None:
            return self.blocks, confusion
        if self.known[periods].any():
            known = Confusion.of_periods(self.known[periods])
            confusion = confusion._replace(of_known_groups=known)
        overlap = Overlap(self.products[periods].sum(axis=0), self.is_calibrated)
        return replace(self.blocks, overlap=overlap), confusion

    def by(self, column: int) -> Self:
        """With only one of the sensitive columns."""
        groups = self.blocks.groups
        name = groups.names("group")[column]
        template = replace(self.blocks, groups=replace(groups, columns=(name,)))
        keys = [(stratum, (group[column],)) for stratum, group in self.blocks.keys]
        return self._moved(template.holding(keys), keys)

    def in_blocks(self, wider: Blocks) -> Self:
        return self._moved(wider, self.blocks.keys)

    def _moved(self, blocks: Blocks, keys: Sequence[BlockKey]) -> Self:
        """Each block's counts go to the one of `blocks` that has its entry of `keys`."""
        place = {key: block for block, key in enumerate(blocks.keys)}
        entries = np.ones(len(keys)), ([place[key] for key in keys], np.arange(len(keys)))
        pool = sparse.csr_array(entries, shape=(len(blocks), len(keys)))

        def moved(array: np.ndarray, axis: int) -> np.ndarray:
            array = np.moveaxis(array, axis, 0)
            pooled = pool @ array.reshape(len(keys), -1)
            return np.moveaxis(pooled.reshape(len(blocks), *array.shape[1:]), 0, axis)

        tally = replace(self, blocks=blocks, counts=moved(self.counts, 1))
        if self.products is None or self.known is None:
            return tally
        products = moved(moved(self.products, 2), 3)
        return replace(tally, products=products, known=moved(self.known, 1))

    def followed_by(self, later: Self) -> Self:
        check_follows(self.periods, later.periods, later.declared_periods)
        later = later._with_columns_as(self.blocks)
        if self._kind != later._kind:
            raise ValueError(f"The report is of {self._kind}, and the new one of {later._kind}.")
        _check_same_spelling(self.blocks, later.blocks)
        blocks = self.blocks.holding([*self.blocks.keys, *later.blocks.keys])
        first = self.in_blocks(blocks)
        second = later.in_blocks(blocks)
        arrays = {
            name: np.concatenate([values, getattr(second, name)])
            for name, values in vars(first).items()
            if isinstance(values, np.ndarray)
        }
        return replace(
            first,
            periods=self.periods + later.periods,
            is_calibrated=self.is_calibrated and later.is_calibrated,
            unknown=self.unknown.with_more(later.unknown.dropped),
            **arrays,  # type: ignore[arg-type]
        )

    def _with_columns_as(self, other: Blocks) -> Self:
        """With its columns in the other's order, if both have the same names."""
        own = self.blocks
        groups = _places(own.groups, other.groups)
        strata = _places(own.strata, other.strata)
        if groups is None or strata is None:
            return self
        keys = [
            (tuple(stratum[i] for i in strata), tuple(group[i] for i in groups))
            for stratum, group in own.keys
        ]
        return self._moved(other.holding(keys), keys)

    @property
    def _kind(self) -> str:
        blocks = self.blocks
        what = "scores" if self.is_of_scores else "decisions"
        estimated = "" if self.products is None else "estimated "
        strata = (
            "" if blocks.strata is None else f" within {listing(blocks.strata.names('stratum'))}"
        )
        return f"{what} by {estimated}{listing(blocks.groups.names('group'))}{strata}"


def _places(own: Categories | None, other: Categories | None) -> list[int] | None:
    """Where each of the other's columns is among its own, or None unless names show that."""
    names, wanted = (() if each is None else each.columns for each in (own, other))
    if names == wanted:
        return list(range(len(names)))
    if None in names or len(names) != len(wanted) or set(names) != set(wanted):
        return None
    return list(map(names.index, wanted))


def _check_same_spelling(earlier: Blocks, later: Blocks) -> None:
    """A group that is "F" in one month and "f" in the next would count as two."""
    keys = [stratum + group for stratum, group in (*earlier.keys, *later.keys)]
    for values in zip(*keys, strict=True):
        distinct = [value for value in dict.fromkeys(values) if value is not None]
        old = {value for value in values[: len(earlier)] if value is not None}
        for value in distinct:
            alike = [other for other in old if spelling(other) == spelling(value)]
            if alike and value not in old:
                raise ValueError(
                    f"The report has the group {alike[0]!r}, and the new one has {value!r}. Spell "
                    "them one way."
                )
