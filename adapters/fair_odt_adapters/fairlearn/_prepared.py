"""What the steps of a post-processor's fit hand to each other."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

from fair_odt_plugins.evidence import FixedSequenceTest, hold_out_from_guide
from fair_odt_plugins.inputs import ColumnOrder, Hidden, Precomputed, ScoreColumn, Scorer
from fair_odt_plugins.problem import Problem, Rows
from fair_odt_plugins.rules import Cases, ScoreScale
from fair_odt_plugins.support import ArrayLike, ColumnKeys, MatrixLike

Counts = TypeVar("Counts", covariant=True)
NewCounts = TypeVar("NewCounts")

ScoreSource: TypeAlias = Scorer | Precomputed | ScoreColumn

# With fewer rows, a part of them would say too little, so the rule is the best on all of them.
FEWEST_ROWS_FOR_GUIDE = 500
# If a guide takes a third of the rows, the rule's sampling error grows by less than a quarter.
_GUIDE_IS_ONE_IN = 3


class FitData(NamedTuple):
    """The arguments of `fit` that have an entry for each row."""

    X: MatrixLike
    y: ArrayLike
    sensitive_features: ArrayLike | None
    groups: ArrayLike | None
    sample_weight: ArrayLike | None
    control_features: ArrayLike | None
    weights: ArrayLike | None


@dataclass(frozen=True)
class InputRecord:
    """What a fitted estimator remembers of the data given to `fit`.

    Attributes
    ----------
    n_rows : int
        How many rows there were.
    origin : ndarray or None
        For each of the rows behind the rule's figures, its position in X. None means all of X.
    group_columns : str, int, a list of them, or None
        Where X holds the groups.
    column_order : ColumnOrder
        The order that later frames must keep, if X is read by position.
    column_names : tuple
        The names of X's columns, to find the groups in a later array that has no names.
    draws_ignore : Hidden or None
        Seeded draws follow a row's contents, less these columns. With None, they do not read X.
    """

    n_rows: int
    origin: np.ndarray | None = None
    group_columns: ColumnKeys | None = None
    column_order: ColumnOrder = field(default_factory=ColumnOrder)
    column_names: tuple[str | None, ...] = ()
    draws_ignore: Hidden | None = None


@dataclass(frozen=True)
class PreparedFit(Generic[Counts]):
    """All of a post-processor's fit that does not depend on its bounds.

    Attributes
    ----------
    problem : Problem
        What is asked, on the rule's rows.
    rows : Rows
        The rows that the rule is fitted on.
    scorer : callable
        Gives the fitted model's score for each row of an X.
    counts : object
        What the method optimises over, such as ROC curves. It is None until `_count` sets it.
    inputs : InputRecord
        What the fitted estimator keeps about the data.
    spare : Rows or None
        The rows that only trained the model.
    certifying_test : FixedSequenceTest or None
        For `confidence`, the test on the rows that are set aside.
    cases : Cases
        All the given rows as the rule takes them, for that test.
    parameters : dict or None
        The estimator's parameters at the time of `prepare`.
    scale : ScoreScale or None
        The range of the scores, and which way they run.
    guide : Rows or None
        Other rows than the rule's own, from which a blind method learns where the groups are.
    """

    problem: Problem
    rows: Rows
    scorer: ScoreSource
    counts: Counts
    inputs: InputRecord
    spare: Rows | None = None
    certifying_test: FixedSequenceTest | None = None
    cases: Cases = field(default_factory=Cases)
    parameters: Mapping[str, object] | None = None
    scale: ScoreScale | None = None
    guide: Rows | None = None

    def with_counts(self, counts: NewCounts) -> "PreparedFit[NewCounts]":
        """A copy with these counts. Unlike `dataclasses.replace`, it carries their type."""
        others = {name: value for name, value in vars(self).items() if name != "counts"}
        return PreparedFit(counts=counts, **others)

    def with_guide(self, fewest_rows: int) -> "PreparedFit[Counts]":
        """With the spare rows as the `guide`, or else with a third of the rule's own.

        There is none if the two together are fewer than `fewest_rows`.
        """
        parts = [self.rows] if self.spare is None else [self.rows, self.spare]
        if sum(len(part.positions) for part in parts) < fewest_rows:
            return self
        if self.spare is not None:
            return replace(self, guide=self.spare)
        divided = hold_out_from_guide(self.problem, self.rows, _GUIDE_IS_ONE_IN)
        if divided is None:
            return self
        problem, rows, guide = divided
        inputs = self.inputs
        if self.certifying_test is None:
            inputs = replace(inputs, origin=rows.origin)
        return replace(self, problem=problem, rows=rows, guide=guide, inputs=inputs)
