"""Training a model so that the rule's rows say how that very model treats new people.

The rule is fitted on the served model's own scores, for rows that are held out from its training.
The model is never refitted on all rows: it could memorise one small group, which no test on the
whole would show.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from ..inputs import Scorer, Trainer, check_number, factorize, read_column
from ..problem import Problem, Rows

_PREFIT = "or train the model on other rows and pass it with prefit=True."


@dataclass(frozen=True)
class Splitting:
    """scikit-learn's `cv` and `groups`, and the splitter's other `params`.

    A split `for_guarantee` looks at no label.
    """

    cv: Any = None
    groups: Any = None
    params: Mapping[str, Any] = field(default_factory=dict)
    for_guarantee: bool = False

    def hold_out(self, X: Any, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Masks of the given rows that train the model, and of those held out for the rule.

        The last folds are held out, as many as come nearest to a third of the rows (for a
        guarantee, a half). The model gets the rows that all those splits train on.
        """
        size = np.bincount(rows.kept(np.arange(rows.n_given)), rows.weight, rows.n_given)
        person = None if self.groups is None else factorize(read_column(self.groups, "groups"))[0]
        wanted = size.sum() / (2 if self.for_guarantee else 3)
        train = size > 0
        held = np.zeros_like(train)
        for trains, tests in reversed(self._splits(X, rows, person)):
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

    def _splits(self, X: Any, rows: Rows, person: np.ndarray | None) -> list[Any]:
        reads_labels = not self.for_guarantee
        if self.cv is None or isinstance(self.cv, Integral):
            count = (3 if reads_labels else 2) if self.cv is None else self.cv
            check_number("cv", count, 2, np.inf, whole=True)
            fold = deal(rows.spread(rows.cell + 1) * reads_labels, person) % int(count)
            folds = reversed(range(min(int(count), fold.max() + 1)))
            return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in folds]
        y = rows.spread(rows.positive.astype(int)) * reads_labels
        given = {} if person is None else {"groups": self.groups}
        return list(check_cv(self.cv).split(X, y, **{**given, **self.params}))


def deal(cell: np.ndarray, person: np.ndarray | None = None, seed: int = 0) -> np.ndarray:
    """Each row's turn, from 0, in a shuffle of its cell. A person's rows share the first one's."""
    if person is not None:
        return deal(cell[np.unique(person, return_index=True)[1]], None, seed)[person]
    order = np.random.default_rng(seed).permutation(len(cell))
    order = order[np.argsort(cell[order], kind="stable")]
    turn = np.empty(len(cell), dtype=np.intp)
    turn[order] = np.arange(len(cell)) - cell[order].searchsorted(cell[order])
    return turn


def train_on_part(
    trainer: Trainer, problem: Problem, rows: Rows, splitting: Splitting
) -> tuple[Scorer, Problem, Rows, Rows]:
    """The model to serve, the problem on the rows for its rule, and the rows that trained it."""
    train, held = splitting.hold_out(trainer.X, rows)
    if len(set(trainer.y[train].tolist())) < 2:
        raise ValueError(
            f"{len(train):,} rows are too few to train the model on both classes and hold some out "
            f"for the rule. Get more rows, {_PREFIT}"
        )
    scorer = trainer.fit(np.flatnonzero(train))
    source = f"the {held.sum():,} rows held out from the model's training"
    return scorer, *restrict(problem, rows, held, source), rows.only(train)


def restrict(problem: Problem, rows: Rows, marked: np.ndarray, source: str) -> tuple[Problem, Rows]:
    """The same problem on the `marked` given rows, which must leave no group empty."""
    rows = rows.only(marked)
    if not (weight := rows.total()).any(axis=1).all() or not weight.any(axis=0).all():
        name = rows.blocks.describe(int(weight.sum(axis=1).argmin()))
        raise ValueError(
            f"Too few rows of {name}, or of one class, are among {source}. Merge small groups, "
            f"choose another cv, {_PREFIT}"
        )
    return replace(problem.on(rows), source=source), rows
