"""Splitting rows, and training a model on some so that its rule learns from others.

A rule's rows never train its model. A model can flatter the few rows of one small group while it
treats all others as it does new ones, so no test on the whole can show that sharing them is safe.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import TypeAlias

import numpy as np
from sklearn.model_selection import BaseCrossValidator, check_cv

from ..inputs import Scorer, Trainer, check_number, factorize, read_column
from ..problem import Problem, Rows
from ..support import ArrayLike, MatrixLike

Fold: TypeAlias = tuple[np.ndarray, np.ndarray]
CrossValidation: TypeAlias = int | BaseCrossValidator | Iterable[Fold]

_PREFIT = "or train the model on other rows and pass it with prefit=True."


def assign_parts(
    shares: Sequence[float] | np.ndarray,
    stratum: np.ndarray,
    seed: int,
    *,
    cell: np.ndarray | None = None,
    person: np.ndarray | None = None,
) -> np.ndarray:
    """A random part for each row, numbered from 0.

    Every stratum is split in the given `shares`, and so, as nearly as that allows, is every `cell`
    within it. A stratum with fewer rows than there are parts fills the first ones. A `person`'s
    rows all go with the first of them.
    """
    cell = stratum if cell is None else cell
    if person is not None:
        _, first_row, person = np.unique(person, return_index=True, return_inverse=True)
        return assign_parts(shares, stratum[first_row], seed, cell=cell[first_row])[person]
    shuffled = np.random.default_rng(seed).permutation(len(cell))
    order = shuffled[np.argsort(cell[shuffled], kind="stable")]
    used = np.flatnonzero(shares)
    part = np.empty(len(order), dtype=np.intp)
    for members in np.split(order, np.bincount(stratum).cumsum()[:-1]):
        part[members] = used[_deal(len(members), np.asarray(shares)[used])]
    return part


def _deal(count: int, shares: np.ndarray) -> np.ndarray:
    """A part for each of `count` rows, spread evenly, with a row in every part if it can be."""
    if count <= len(shares) or (shares == shares[0]).all():
        return np.arange(count) % len(shares)
    sizes = np.diff(np.round(np.cumsum(shares) / shares.sum() * count).astype(int), prepend=0)
    for empty in np.flatnonzero(sizes == 0):
        sizes[sizes.argmax()] -= 1
        sizes[empty] = 1
    turns = np.concatenate([(np.arange(size) + 0.5) / size for size in sizes])
    return np.repeat(np.arange(len(sizes)), sizes)[np.argsort(turns, kind="stable")]


@dataclass(frozen=True)
class Splitting:
    """scikit-learn's `cv` and `groups`, and the splitter's other `params`.

    A split `for_guarantee` looks at no label.
    """

    cv: CrossValidation | None = None
    groups: ArrayLike | None = None
    params: Mapping[str, object] = field(default_factory=dict)
    for_guarantee: bool = False

    @property
    def _one_in(self) -> int:
        """A third of the rows is held out; for a guarantee, which needs more, a half."""
        return 2 if self.for_guarantee else 3

    def hold_out(self, X: MatrixLike, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Masks of the given rows that train the model, and of those held out for the rule.

        The last folds are held out, as many as come nearest to the wanted share. The model gets the
        rows that all those splits train on.
        """
        size = np.bincount(rows.given_row, rows.weight, rows.n_given)
        person = None if self.groups is None else factorize(read_column(self.groups, "groups"))[0]
        wanted = size.sum() / self._one_in
        train = size > 0
        held = np.zeros_like(train)
        for trains, tests in reversed(self._folds(X, rows, person)):
            more = held.copy()
            more[tests] = size[tests] > 0
            is_further = size[more].sum() - wanted > wanted - size[held].sum()
            if held.any() and is_further:
                break
            held = more
            train &= np.isin(np.arange(len(size)), trains)
        if (train & held).any():
            raise ValueError("cv puts some rows on both sides of a split.")
        if person is not None and np.isin(person[held], person[train]).any():
            raise ValueError(
                "cv puts rows of one of groups= on both sides of a split. Use a splitter that "
                "reads groups, such as GroupKFold, or leave cv out."
            )
        return train, held

    def _folds(self, X: MatrixLike, rows: Rows, person: np.ndarray | None) -> list[Fold]:
        unseen = np.zeros(rows.n_given, dtype=int)
        if self.cv is not None and not isinstance(self.cv, Integral):
            y = unseen if self.for_guarantee else rows.spread(rows.positive.astype(int))
            groups = {} if person is None else {"groups": self.groups}
            return list(check_cv(self.cv).split(X, y, **{**groups, **self.params}))
        if self.cv is not None:
            check_number("cv", self.cv, 2, np.inf, whole=True)
        n_folds = self._one_in if self.cv is None else min(int(self.cv), rows.n_given)
        stratum = unseen if self.for_guarantee else rows.spread(rows.cell + 1)
        fold = assign_parts(np.ones(n_folds), stratum, seed=0, person=person)
        # Fold 0 has a row of every cell, and comes last so that the rule gets it.
        numbers = reversed(range(fold.max() + 1))
        return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in numbers]


def train_on_part(
    trainer: Trainer, problem: Problem, rows: Rows, splitting: Splitting
) -> tuple[Scorer, Problem, Rows, Rows]:
    """The model to serve, the problem on the rows for its rule, and the model's own rows."""
    train, held = splitting.hold_out(trainer.X, rows)
    labelled = train if rows.has_outcome is None else train & rows.spread(rows.has_outcome)
    if len(set(trainer.y[labelled].tolist())) < 2:
        raise ValueError(
            f"{len(train):,} rows are too few to train the model on both classes and hold some out "
            f"for the rule. Get more rows, {_PREFIT}"
        )
    scorer = trainer.fit(np.flatnonzero(labelled))
    source = f"the {held.sum():,} rows held out from the model's training"
    return scorer, *restrict(problem, rows, held, source), rows.only(train)


def hold_out_from_design(problem: Problem, rows: Rows) -> tuple[Problem, Rows, Rows | None]:
    """The problem on the rows that a rule is to meet it on, those rows, and the rest, to shape it.

    A third shapes it, which adds under a quarter to its sampling error. None do if that would leave
    the rule without some cell, or them without a class.
    """
    person = None if rows.person is None else rows.spread(rows.person + 1)
    part = assign_parts([2, 1], rows.spread(rows.cell + 1), seed=2, person=person)
    own = rows.only(part == 0)
    rest = rows.only(part == 1)
    if not own.total()[problem.weight > 0].all() or not rest.total().any(axis=0).all():
        return problem, rows, None
    source = f"the {len(own.positions):,} rows held out from the rule's design"
    return replace(problem.on(own), source=source), own, rest


def restrict(problem: Problem, rows: Rows, marked: np.ndarray, source: str) -> tuple[Problem, Rows]:
    """The same problem on the `marked` given rows, which must leave no group empty."""
    rows = rows.only(marked)
    weight = rows.total()
    if not weight.any(axis=1).all() or not weight.any(axis=0).all():
        name = rows.blocks.describe(int(weight.sum(axis=1).argmin()))
        raise ValueError(
            f"Too few rows of {name}, or of one class, are among {source}. Merge small groups, "
            f"choose another cv, {_PREFIT}"
        )
    return replace(problem.on(rows), source=source), rows
