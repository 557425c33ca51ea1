"""What a post-processor's `prepare` hands to its `fit_prepared`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Self, TypeAlias

import numpy as np

from fair_odt_plugins.estimates import outcomes_by_score
from fair_odt_plugins.evidence import FixedSequenceTest
from fair_odt_plugins.inputs import ColumnOrder, Hidden, Precomputed, ScoreColumn, Scorer
from fair_odt_plugins.problem import Problem, Rows
from fair_odt_plugins.rules import Cases, ScoreScale
from fair_odt_plugins.support import ColumnKeys

ScoreSource: TypeAlias = Scorer | Precomputed | ScoreColumn


@dataclass(frozen=True)
class InputRecord:
    """What a fitted estimator remembers of the data given to `fit`.

    Attributes
    ----------
    group_columns : str, int, a list of them, or None
        Where X holds the groups.
    column_order : ColumnOrder
        The order that later frames must keep, if X is read by position.
    column_names : tuple
        The names of X's columns, to find the groups in a later array that has no names.
    draws_ignore : Hidden or None
        Seeded draws follow a row's contents, less these columns. With None, they do not read X.
    n_rows : int or None
        How many rows there were, if the fit saw only their counts.
    """

    group_columns: ColumnKeys | None = None
    column_order: ColumnOrder = field(default_factory=ColumnOrder)
    column_names: tuple[str | None, ...] = ()
    draws_ignore: Hidden | None = None
    n_rows: int | None = None


@dataclass(frozen=True)
class PreparedFit:
    """All of a post-processor's fit that does not depend on its bounds.

    Attributes
    ----------
    problem : Problem
        What is asked, on the rule's rows.
    rows : Rows
        The rows that the rule meets its bounds on.
    certifying_test : FixedSequenceTest or None
        For `confidence`, the test on the rows that are set aside.
    scorer : callable
        Gives the fitted model's score for each row of an X.
    parameters : dict
        The estimator's parameters at the time of `prepare`.
    inputs : InputRecord
        What the fitted estimator keeps about the data.
    training_rows : Rows or None
        Other rows, which trained the model or may shape the rule.
    cases : Cases
        All the given rows as the rule takes them. The scores are negated if lower ones are better.
    scale : ScoreScale or None
        The range of the scores, and which way they run.
    counts : object
        What the method optimises over, such as ROC curves.
    """

    problem: Problem
    rows: Rows
    certifying_test: FixedSequenceTest | None
    scorer: ScoreSource
    parameters: Mapping[str, object]
    inputs: InputRecord = field(default_factory=InputRecord)
    training_rows: Rows | None = None
    cases: Cases = field(default_factory=Cases)
    scale: ScoreScale | None = None
    counts: Any = None

    @property
    def reported_rows(self) -> Rows:
        """Those that the rule's figures are from."""
        return self.rows if self.certifying_test is None else self.certifying_test.rows

    @property
    def known_rows(self) -> Rows:
        """All but those that are set aside."""
        return self.rows if self.training_rows is None else self.rows.joined(self.training_rows)

    def estimating_outcomes(self, scores: np.ndarray, scale: ScoreScale) -> Self:
        """With each row that lacks its outcome counted as its chance of each."""
        if scale.are_probabilities and scale.lower_is_better:
            scores = 1 + scores
        test = self.certifying_test
        others = [rows for rows in (self.training_rows, test and test.rows) if rows]
        chance = outcomes_by_score(scores, scale.are_probabilities, self.rows, others)
        rows = self.rows.with_chances(chance)
        parts = [each.with_chances(chance) for each in others]
        if test is not None:
            whole = test.whole.on(reduce(Rows.joined, [rows, *parts]))
            test = replace(test, rows=parts[-1], whole=whole)
        return replace(
            self,
            problem=self.problem.on(rows),
            rows=rows,
            training_rows=self.training_rows and parts[0],
            certifying_test=test,
        )
