"""The question, the splits and the base model that every compared method shares."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing, check_random_state, indexable

from fair_odt_plugins.inputs import Scorer, check_number
from fair_odt_plugins.problem import Constraints, Parity, Problem, Rows

BASELINE = "unmitigated"
_TEST, _CALIBRATION, _TRAIN = range(3)


class CannotDo(Exception):
    """The method does not offer what was asked."""


class Part(NamedTuple):
    """Some rows, with their groups as the user named them and as `rows` encodes them."""

    X: Any
    y: np.ndarray
    groups: pd.DataFrame
    rows: Rows


class Entry(NamedTuple):
    """A method as it is compared: what it is asked, how to fit it, and then how to decide.

    `decide` gives each test row's probability of the favourable decision, from `fit`'s result.
    """

    asked: str
    fit: Callable[[], Any]
    decide: Callable[[Any], np.ndarray]


@dataclass(frozen=True)
class Study:
    """`base` is trained on `train`. Post-processors learn on `calibration`, and methods that train
    a model of their own on `both`. All are scored on `test`."""

    problem: Problem
    constraints: Constraints
    tol: float | None
    estimator: Any
    base: Any
    train: Part
    calibration: Part
    both: Part
    test: Part
    seed: int

    @property
    def request(self) -> str:
        return " and ".join(map(str, self.problem.constraints))

    @property
    def only_parity(self) -> Parity:
        """The one constraint, for a peer that takes no more."""
        (first, *others) = self.problem.constraints
        if others or not isinstance(first, Parity) or first.needs:
            raise CannotDo("It takes one plain parity constraint, and no floor or other bound.")
        return first

    @property
    def rate_names(self) -> tuple[str, ...]:
        return tuple(rate.name for rate in self.problem.constraints[0].rates)

    def scores(self, part: Part) -> np.ndarray:
        return Scorer.of(self.base, "auto", self.problem.labels)(part.X)

    def base_decisions(self, part: Part) -> np.ndarray:
        return self.problem.labels.is_positive(self.base.predict(part.X), "The model's prediction")


def split(
    X: Any, problem: Problem, rows: Rows, test_size: float, calibration_size: float, seed: int
) -> tuple[Part, Part, Part, Part]:
    """The training, calibration, joint and test parts, each with its share of every cell."""
    check_number("test_size", test_size, 0.01, 0.98)
    check_number("calibration_size", calibration_size, 0.01, 0.99 - test_size)
    sizes = problem.weight.sum(axis=1)
    shares = np.array([test_size, calibration_size, 1 - test_size - calibration_size])
    order = np.lexsort((check_random_state(seed).random(len(rows.cell)), rows.cell))
    part = np.empty(len(order), dtype=int)
    for members in np.split(order, np.cumsum(sizes[:-1]).astype(int)):
        part[members] = _deal(len(members), shares)

    if len(np.unique(rows.positive[part == _TRAIN])) < 2 or not (part == _TEST).any():
        raise ValueError(f"{len(part)} rows are too few to train, calibrate and test on.")

    (X,) = indexable(X)
    groups = problem.blocks.index().to_frame(index=False).astype("category")
    named = problem.blocks.groups.columns

    def take(marked: np.ndarray) -> Part:
        index = np.flatnonzero(marked)
        own = replace(rows, block=rows.block[index], positive=rows.positive[index])
        values = groups.iloc[own.block].reset_index(drop=True)
        values = values if all(named) else values.set_axis(range(len(named)), axis=1)
        return Part(_safe_indexing(X, index), problem.labels.decode(own.positive), values, own)

    return (
        take(part == _TRAIN),
        take(part == _CALIBRATION),
        take(part != _TEST),
        take(part == _TEST),
    )


def _deal(count: int, shares: np.ndarray) -> np.ndarray:
    """A part for each of `count` rows, spread evenly, with at least one row in every part.

    The rules must know a group, so a tiny one goes to calibration first, and then to the test.
    """
    if count < len(shares):
        return np.array([_CALIBRATION, _TEST][:count])
    sizes = np.diff(np.round(np.cumsum(shares) * count).astype(int), prepend=0)
    for empty in np.flatnonzero(sizes == 0):
        sizes[sizes.argmax()] -= 1
        sizes[empty] = 1
    turns = np.concatenate([(np.arange(size) + 0.5) / size for size in sizes])
    return np.repeat(np.arange(len(sizes)), sizes)[np.argsort(turns, kind="stable")]
