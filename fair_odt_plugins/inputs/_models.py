"""Scoring and unwrapping the user's own model."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from ..support import ArrayLike, ColumnKey, Estimator, MatrixLike, listing
from ._columns import Column, read_columns, select_columns
from ._encoding import BinaryLabels, read_finite, read_numbers
from ._hidden import NOTHING_HIDDEN, Hidden
from ._parameters import check_choice

_PREDICT_METHODS = ("predict_proba", "decision_function", "predict")

# Two probabilities that were saved to two decimals still add up to within this of 1.
_ROUNDED_PROBABILITIES = 0.011


def unwrap(model: Estimator) -> tuple[list[Estimator], Estimator]:
    """The transformers in front of a model's final step, and that step."""
    if isinstance(model, FrozenEstimator):
        return unwrap(model.estimator)
    if isinstance(model, Pipeline):
        inner, final = unwrap(model[-1])
        steps = [step for _, step in model.steps[:-1] if step not in (None, "passthrough")]
        # A resampler, as imbalanced-learn has them, acts only in fitting.
        transformers = [step for step in steps if not hasattr(step, "fit_resample")]
        return transformers + inner, final
    return [], model


def transform(transformers: list[Estimator], X: MatrixLike) -> MatrixLike:
    """X after each of the fitted transformers in turn."""
    for transformer in transformers:
        X = transformer.transform(X)
    return X


@dataclass(frozen=True)
class ScoreMemory:
    """One model's scores on some tables, for the many rules that correct that model.

    While it is in use, a `Scorer` asks the model only once for each of these very tables. So
    neither they nor the model may change.
    """

    model: Estimator
    tables: Sequence[MatrixLike]
    outputs: dict[tuple[str, int], np.ndarray] = field(default_factory=dict)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        token = _MEMORY.set(self)
        try:
            yield
        finally:
            _MEMORY.reset(token)


_MEMORY: ContextVar[ScoreMemory | None] = ContextVar("score_memory", default=None)


def _output(model: Estimator, method: str, X: MatrixLike) -> ArrayLike:
    """What a model's method gives for X, from the memory in use if that has it."""
    memory = _MEMORY.get()
    if memory is not None and model is memory.model:
        for position, table in enumerate(memory.tables):
            if table is X:
                if (method, position) not in memory.outputs:
                    memory.outputs[method, position] = np.asarray(getattr(model, method)(X))
                return memory.outputs[method, position].copy()
    return getattr(model, method)(X)


@dataclass(frozen=True)
class Scorer:
    """A fitted model, and how its score for the positive class is read."""

    model: Estimator
    method: str
    labels: BinaryLabels
    hidden: Hidden = NOTHING_HIDDEN

    @classmethod
    def of(
        cls, model: Estimator, method: str, labels: BinaryLabels, hidden: Hidden = NOTHING_HIDDEN
    ) -> "Scorer":
        """With the `method` of this name, or for "auto" the first that gives a score."""
        check_choice("predict_method", method, ("auto", *_PREDICT_METHODS))
        names: tuple[str, ...] = _PREDICT_METHODS if method == "auto" else (method,)
        _, final = unwrap(getattr(model, "best_estimator_", model))
        if method == "auto" and getattr(final, "probabilities_are_decisions", False):
            names = ("decision_function", *names)
        for name in names:
            if hasattr(model, name):
                return cls(model, name, labels, hidden)
        raise ValueError(f"{type(model).__name__} has no method {' or '.join(names)}.")

    def __call__(self, X: MatrixLike) -> np.ndarray:
        labels = self.labels
        output = _output(self.model, self.method, self.hidden.mask(X))
        classes = getattr(self.model, "classes_", None)
        if self.method == "predict" and classes is not None:
            return labels.is_positive(output, "The model's prediction").astype(float)
        column = labels.positive if classes is None else positive_column(classes, labels)
        output = np.asarray(output)
        if output.ndim == 2 and output.shape[1] == 2:
            return read_finite(output[:, column], "The model's score")
        # A single output, as from a regressor or a decision function, scores the second class.
        scores = read_finite(output, "The model's score")
        if column == 1:
            return scores
        return -scores if self.method == "decision_function" else 1 - scores


@dataclass(frozen=True)
class Precomputed:
    """X holds the scores, beside the columns that `beside` names.

    If `column` is set, there may be a probability for each class, and that one is the positive's.
    Once it is `as_in` the fitted rows, it takes only their form: the labels of the `two` columns.
    """

    beside: tuple[ColumnKey, ...] = ()
    column: int | None = None
    two: tuple[Hashable, ...] = ()

    model = method = "precomputed"

    def as_in(self, X: MatrixLike) -> "Precomputed":
        scores = self._score_columns(read_columns(X, "X"))
        if len(scores) == 1:
            return replace(self, column=None)
        if self.column is None and len(scores) == 2:
            raise ValueError(
                "With lower_is_better, X must be one column, the risk, and it has two. Pass only "
                "the bad outcome's column of predict_proba."
            )
        return replace(self, two=tuple(column.label for column in scores))

    def __call__(self, X: MatrixLike) -> np.ndarray:
        scores = [
            c._replace(argument="The score") for c in self._score_columns(read_columns(X, "X"))
        ]
        if len(scores) == 1 and not self.two:
            return read_numbers(scores[0])
        if len(scores) == 2 and self.column is not None:
            labels = tuple(column.label for column in scores)
            if self.two and None not in (*labels, *self.two) and labels != self.two:
                raise ValueError(f"X has the columns {labels}, but had {self.two} in fit.")
            both = np.array([read_numbers(column) for column in scores])
            if np.allclose(both.sum(axis=0), 1, atol=_ROUNDED_PROBABILITIES):
                return both[self.column]
            raise ValueError(
                'With estimator="precomputed", X is one column of scores, or both of '
                "predict_proba's, which add up to 1. Its 2 columns do not."
            )
        wanted = "one column of scores" if self.two else "one column of scores, as in fit"
        if len(self.two) == 2:
            wanted = "both columns of predict_proba, as in fit"
        raise ValueError(
            f'With estimator="precomputed", X is {wanted}, but it has {len(scores)} columns.'
        )

    def _score_columns(self, table: list[Column]) -> list[Column]:
        scores = []
        for position, column in enumerate(table):
            keys = {column.name, position, position - len(table)}
            if keys.isdisjoint(self.beside):
                scores.append(column)
        return scores


@dataclass(frozen=True)
class ScoreColumn:
    """The scores are one column of X: by name, or by position among `width` columns."""

    key: ColumnKey
    width: int
    model = method = "precomputed"

    def __call__(self, X: MatrixLike) -> np.ndarray:
        table = read_columns(X, "X")
        if isinstance(self.key, int) and len(table) != self.width:
            raise ValueError(
                f"X has {len(table)} columns without names, but had {self.width} in fit."
            )
        (position,) = select_columns(table, self.key, "score_column")
        return read_numbers(table[position])


def positive_column(classes: ArrayLike, labels: BinaryLabels) -> int:
    """Where the positive class is among a model's classes."""
    known = np.asarray(classes).tolist()
    if set(known) != set(labels.classes):
        raise ValueError(
            f"The model's classes are {listing(known)}, but y holds {listing(labels.classes)}."
        )
    return known.index(labels.pos_label)
