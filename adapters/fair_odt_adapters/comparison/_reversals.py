"""Columns that count for a person today, and against them under an option.

Some test rows are decided twice, with a column at a value that is good today and at a bad one.
"""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fair_odt_plugins.inputs import Column, Constant, to_floats
from fair_odt_plugins.support import Estimator

from ._drivers import Drivers
from ._parts import Part
from ._study import Study

# Each column costs two predictions by each option.
_MOST_COLUMNS = 8
_MOST_ROWS = 1000

# An effect counts if it is this much of the chance of acceptance, and so sure.
_LEAST_EFFECT = 0.005
_STANDARD_ERRORS = 3


class _Trial(NamedTuple):
    """The rows with a `column` at its `worse` and `better` value, and the better one in words."""

    column: str
    worse: Part
    better: Part
    words: str


class Reversals:
    def __init__(self, study: Study, drivers: Drivers) -> None:
        self.study = study
        self.drivers = drivers
        # A column of scores stays as it is when another column is changed.
        self.scores_are_given = bool(study.question.present.score_column)

    def by(self, model: Estimator) -> dict[str, str]:
        """For each column that the model reverses, a clause that says how."""
        given = "at an equal score, " if self.scores_are_given else ""
        return {
            trial.column: f"{given}{trial.words} now counts against a person"
            for trial in self._trials
            if self._effect(model, trial.worse, trial.better) < 0
        }

    def _effect(self, model: Estimator, before: Part, after: Part) -> int:
        """The sign of the mean change in the chance of acceptance, or 0 if that is not clear."""
        change = self.study.acceptance(model, after) - self.study.acceptance(model, before)
        error = change.std() / np.sqrt(len(change))
        is_clear = abs(change.mean()) > max(_LEAST_EFFECT, _STANDARD_ERRORS * error)
        return int(np.sign(change.mean())) if is_clear else 0

    @cached_property
    def _trials(self) -> list[_Trial]:
        test = self.study.test
        sample = test.at_most(_MOST_ROWS)
        trials = []
        for position, name, term in self.drivers.heaviest_columns(_MOST_COLUMNS):
            hidden = self.drivers.hidden([position])
            (column,) = hidden.read(test.X)
            rows, words = _two_values(column, name, term)
            constants = [Constant.at(test.X, row, position) for row in rows]
            first, second = (
                replace(sample, X=hidden._replace(constants=(constant,)).mask(sample.X))
                for constant in constants
            )
            if self.scores_are_given:
                today = int(np.sign(term[rows[1]] - term[rows[0]]))
            else:
                today = self._effect(self.study.present.decider, first, second)
            if today > 0:
                trials.append(_Trial(name, first, second, words[1]))
            elif today < 0:
                trials.append(_Trial(name, second, first, words[0]))
        return trials


def _two_values(column: Column, name: str, term: np.ndarray) -> tuple[list[int], list[str]]:
    """The rows with a low and a high value, or the worst and best category, and their words."""
    if column.values.dtype.kind not in "iuf":
        rows = [int(term.argmin()), int(term.argmax())]
        return rows, [f"{name} = {column.values[row]}" for row in rows]
    values = np.ma.masked_invalid(to_floats(column))
    in_order = values.argsort()[: max(1, values.count())]
    tenth = len(in_order) // 10
    if values[in_order[tenth]] == values[in_order[-1 - tenth]]:
        tenth = 0
    rows = [int(in_order[tenth]), int(in_order[-1 - tenth])]
    return rows, [f"lower {name}", f"higher {name}"]
