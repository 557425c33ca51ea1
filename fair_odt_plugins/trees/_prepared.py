"""A tree's fit before the search, and an optimiser's result as a tree."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from ..columns import Candidates, Split
from ..evidence import FixedSequenceTest
from ..problem import Fairness, Problem, Rows
from ..proxies import Proxy, ProxyScreen
from ..rules import Cases
from ..support import Deadline
from ._plan import Plan, renumber, splits_of
from ._reducing import reduce_to_task
from ._rescoring import rescore
from ._sample import Sample
from ._task import Outcome, Task
from .tree import Tree


class Optimiser(Protocol):
    """Finds the best plan that it can in time. It may stop early if its best one `is_refused`."""

    def __call__(
        self, task: Task, deadline: Deadline, is_refused: Callable[[Plan], bool] | None = None
    ) -> Outcome: ...


@dataclass(frozen=True)
class PreparedTree:
    """All of a tree's fit that does not depend on its bounds, and the `seconds` that it took.

    `kept` says which of the candidate tests the task has. It has none that `screen` passes over.
    `maximised` is the objective in words.
    """

    sample: Sample
    candidates: Candidates
    screen: ProxyScreen | None
    depth: int
    split_cost: float
    task: Task
    kept: list[int]
    maximised: str
    parameters: Mapping[str, object]
    certifying_test: FixedSequenceTest | None
    cases: Cases
    seconds: float

    @property
    def problem(self) -> Problem | None:
        return self.sample.problem

    @property
    def rows(self) -> Rows | None:
        return self.sample.rows

    @property
    def passed_over(self) -> Mapping[Split, Proxy]:
        return {} if self.screen is None else self.screen.passed_over

    def with_task(self, **changes: Any) -> Self:
        return replace(self, task=replace(self.task, **changes))

    def under(self, problem: Problem | None) -> Self:
        return replace(self, sample=replace(self.sample, problem=problem)).with_task(
            problem=problem
        )

    def reduced_again(self, **changes: Any) -> Self:
        """With another sample, candidates or screen, and a task for those under the same limits."""
        new = replace(self, **changes)
        task, kept = reduce_to_task(
            new.candidates, new.sample, new.depth, new.split_cost, new.passed_over
        )
        task = replace(task, max_splits=self.task.max_splits, min_leaf=self.task.min_leaf)
        return replace(new, task=task, kept=kept)

    def allows(self, plan: Plan) -> bool:
        """Whether no node of a plan for the task is a close proxy."""
        splits = splits_of(renumber(plan, self.kept), self.candidates.tests)
        return self.screen is None or self.screen.allows(splits, self.candidates)

    def solved(self, outcome: Outcome) -> "Solved":
        """The outcome as a tree, re-scored on the data."""
        if outcome.plan is None:
            raise TimeoutError(
                f"No tree that meets the constraints was found within {outcome.limit}. "
                "Raise that limit, lower depth, or loosen a bound."
            )
        task = self.task
        plan = task.simplified(outcome.plan)
        tree, value = rescore(
            renumber(plan, self.kept), self.candidates, self.sample, self.split_cost
        )
        tree = replace(
            tree,
            maximised=self.maximised,
            passed_over_proxies=tuple(self.passed_over.values()),
            on_expected_groups=outcome.on_expected,
        )
        if task.is_proved(outcome._replace(plan=plan)):
            return Solved(tree, value, value, "optimal", outcome.limit, self, plan)
        bound = (
            task.reachable(outcome.bound) * task.unit + (1 - self.split_cost) * self.sample.offset
        )
        return Solved(tree, value, max(value, bound), outcome.stopped_by, outcome.limit, self, plan)


class Solved(NamedTuple):
    """An optimiser's result, with the `value` and `bound` in the user's units.

    `limit` names, for a message, what stopped the search unless the `status` is "optimal".
    """

    tree: Tree
    value: float
    bound: float
    status: str
    limit: str
    prepared: PreparedTree
    plan: Plan

    @property
    def fairness(self) -> Fairness | None:
        return self.tree.fairness

    def with_fairness(self, fairness: Fairness) -> Self:
        return self._replace(tree=self.tree.with_fairness(fairness))

    def chances(self, cases: Cases) -> np.ndarray:
        return self.tree.chances(cases)
