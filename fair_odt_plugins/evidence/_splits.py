"""Training a model so that the rule's rows say how that very model treats new people.

The rule is always fitted on the served model's own scores. Some rows are held out for it, unless
the model scores its training rows as it does those; then both can have all the rows.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import check_cv

from ..inputs import Scorer, Trainer, check_number, factorize, read_column
from ..problem import Problem, Rows

_PREFIT = "or train the model on other rows and pass it with prefit=True."


@dataclass(frozen=True)
class Splitting:
    """scikit-learn's `cv` and `groups`, and the splitter's other `params`.

    A split `for_guarantee` looks at no label, and its held-out rows are never trained on.
    """

    cv: Any = None
    groups: Any = None
    params: Mapping[str, Any] = field(default_factory=dict)
    for_guarantee: bool = False

    def hold_out(self, X: Any, rows: Rows) -> tuple[np.ndarray, np.ndarray, bool]:
        """Which given rows train and which are held out, and whether any row could be either.

        The last folds are held out, as many as come nearest to a third of the rows (for a
        guarantee, a half). The model gets the rows that all those splits train on.
        """
        size = np.bincount(rows.kept(np.arange(rows.n_given)), rows.weight, rows.n_given)
        person = None if self.groups is None else factorize(read_column(self.groups, "groups"))[0]
        splits = self._splits(X, rows, person)
        wanted = size.sum() / (2 if self.for_guarantee else 3)
        train, (held, tested) = size > 0, np.zeros((2, len(size)), dtype=bool)
        enough = False
        for trains, tests in reversed(splits):
            tested[tests] = True
            enough |= bool(held.any() and size[held].sum() + size[tested].sum() > 2 * wanted)
            if not enough:
                held, train = tested & (size > 0), train & np.isin(np.arange(len(size)), trains)
        if (train & held).any():
            raise ValueError("cv puts some rows on both sides of a split.")
        if person is not None and np.isin(person[held], person[train]).any():
            raise ValueError(
                "cv puts rows of one of groups= on both sides of a split. Use a splitter that "
                "reads groups, such as GroupKFold, or leave cv out."
            )
        return train, held, bool(tested[size > 0].all()) and not self.for_guarantee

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


def train_honestly(
    trainer: Trainer, problem: Problem, rows: Rows, splitting: Splitting
) -> tuple[Scorer, Problem, Rows, Rows | None]:
    """The model to serve, the problem on the rows for its rule, and any that only trained it."""
    train, held, may_use_all = splitting.hold_out(trainer.X, rows)
    if len(set(trainer.y[train].tolist())) < 2:
        raise ValueError(
            f"{len(train):,} rows are too few to train the model on both classes and hold some out "
            f"for the rule. Get more rows, {_PREFIT}"
        )
    scorer = trainer.fit(np.flatnonzero(train))
    if may_use_all and (whole := _refit_if_honest(trainer, scorer, rows, train, held)):
        source = f"all {len(rows.positions):,} rows, which also trained the model"
        return whole, replace(problem, source=source), rows, None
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


def _refit_if_honest(
    trainer: Trainer, scorer: Scorer, rows: Rows, train: np.ndarray, held: np.ndarray
) -> Scorer | None:
    """The model of all rows, unless it flatters them by more than held-out rows would err.

    On n rows of a class, a gap between two groups has a standard error of up to 1 / sqrt(n).
    """
    scores, train, held = (rows.kept(each) for each in (scorer(trainer.X), train, held))
    weight = np.ones(len(scores)) if rows.weight is None else rows.weight
    whole_row = weight if rows.portion is None else weight / rows.portion
    errors = []
    for label in (rows.positive, ~rows.positive):
        own, new = train & label, held & label
        if not new.any():
            return None
        errors.append(np.sqrt(weight[new] @ whole_row[new]) / weight[new].sum())
        # At every threshold, the model must accept its own rows as it does new ones.
        signed = weight * (own / weight[own].sum() - new / weight[new].sum())
        lead = np.bincount(np.unique(scores, return_inverse=True)[1], signed).cumsum()
        if np.abs(lead).max() > 2 * errors[-1]:
            return None
    # The sharper test: the same rows, ranked by a model that saw them and by one that did not.
    whole = trainer.fit(None if rows.origin is None else rows.positions)
    given, row = np.unique(rows.kept(np.arange(rows.n_given))[held], return_inverse=True)
    seen = whole(trainer.take(given))[row]
    before, after = (
        roc_auc_score(rows.positive[held], each, sample_weight=weight[held])
        for each in (scores[held], seen)
    )
    return whole if after - before <= max(errors) else None
