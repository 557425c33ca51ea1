"""How any method is fitted, post-processor or tree: read, split, prepare, solve, certify.

`prepare` takes the first three steps, which do not depend on the bounds. `solve` takes the others.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from .evidence import FixedSequenceTest, check_guarantee
from .inputs import GroupShares, check_aligned, check_unchanged, groups_from
from .problem import (
    Constraint,
    Constraints,
    HasFairness,
    Need,
    Objective,
    Problem,
    Rows,
    ask_again,
    check_supported,
    fit_at_best_level,
    needs_groups,
    pose,
    resolve,
    searched_parity,
)
from .rules import Cases, ScoreRange
from .support import (
    ArrayLike,
    ColumnKeys,
    Deadline,
    Label,
    MatrixLike,
    MissingGroups,
    MissingLabels,
)


class FitData(NamedTuple):
    """The arguments of `fit`, and the `group_columns` of X that the groups were read from.

    `params` are for the model that a post-processor trains.
    """

    X: MatrixLike
    y: ArrayLike
    weights: ArrayLike | None = None
    sample_weight: ArrayLike | None = None
    sensitive_features: ArrayLike | None = None
    control_features: ArrayLike | None = None
    groups: ArrayLike | None = None
    params: Mapping[str, object] = {}
    group_columns: ColumnKeys | None = None


@dataclass(frozen=True)
class FitOptions:
    """The usual parameters of an estimator, and then what its method can do.

    Attributes
    ----------
    supports : collection of Need
        What constraints may ask of the method.
    is_blind : bool
        Whether its rule decides without each person's group.
    is_exact : bool
        Whether `solve` finds the optimum, so that its result bounds every other rule's.
    takes_scores : bool
        Whether its rule reads the model's scores.
    accepts_low_scores : bool
        Whether it may, so that scores which run backwards are no mistake.
    needs_pos_label : bool
        Whether the rule depends on which label is favourable, whatever the constraints.
    has_own_proof : callable
        Whether `solve` sees to `confidence` by itself, for a problem.
    set_aside_one_in : int
        If it does not, one row in so many is set aside to certify the rule.
    solver_parameters : collection of str
        The method's own parameters that only `solve` reads, which may change after `prepare`.
    """

    constraints: Constraints | None = None
    tol: float | None = None
    objective: Objective | None = None
    confidence: float | None = None
    pos_label: Label | None = None
    sensitive_columns: ColumnKeys | None = None
    missing_groups: MissingGroups = "error"
    missing_labels: MissingLabels = "error"
    predict_method: str = "auto"
    lower_is_better: bool = False
    score_range: ScoreRange | None = None
    time_limit: float = np.inf

    supports: Collection[Need] = frozenset(Need)
    is_blind: bool = False
    is_exact: bool = True
    takes_scores: bool = True
    accepts_low_scores: bool = False
    needs_pos_label: bool = False
    has_own_proof: Callable[[Problem], bool] = lambda problem: False
    set_aside_one_in: int = 2
    solver_parameters: Collection[str] = ()

    @classmethod
    def of(cls, estimator: object, **abilities: Any) -> Self:
        """With whichever of the usual parameters the estimator has."""
        names = [field.name for field in fields(cls) if hasattr(estimator, field.name)]
        given = {name: getattr(estimator, name) for name in names}
        return cls(**given | abilities)


class Posed(NamedTuple):
    """The problem on the rows that a method may learn from, and the test on any others."""

    problem: Problem
    rows: Rows
    certifying_test: FixedSequenceTest | None


class Prepared(Protocol):
    """All of a fit that does not depend on its bounds. The `cases` are all the given rows."""

    @property
    def problem(self) -> Problem | None: ...

    @property
    def rows(self) -> Rows | None: ...

    @property
    def certifying_test(self) -> FixedSequenceTest | None: ...

    @property
    def cases(self) -> Cases: ...

    @property
    def parameters(self) -> Mapping[str, object]: ...


class Solution(HasFairness, Protocol):
    """A rule, or whatever holds one."""

    def chances(self, cases: Cases) -> np.ndarray: ...


AnyPrepared = TypeVar("AnyPrepared", bound=Prepared)
AnySolution = TypeVar("AnySolution", bound=Solution, covariant=True)


class Method(Protocol[AnyPrepared, AnySolution]):
    """An estimator. Only a tree can be fitted without a problem, as it may have many classes."""

    def get_params(self) -> dict[str, Any]: ...

    def prepare_rows(self, data: FitData, posed: Any, /) -> AnyPrepared: ...

    def solve(self, problem: Any, prepared: AnyPrepared, deadline: Deadline, /) -> AnySolution: ...


def prepare(method: Method[AnyPrepared, Any], options: FitOptions, data: FitData) -> AnyPrepared:
    """What cannot be fitted is refused here, before any model is trained."""
    # Read.
    check_aligned(**data._asdict() | {"params": None, "group_columns": None})
    constraints = () if options.constraints is None else resolve(options.constraints, options.tol)
    name = type(method).__name__
    check_supported(name, constraints, options.supports)
    groups = groups_from(
        data.X, data.sensitive_features, options.sensitive_columns, needs_groups(constraints)
    )
    if isinstance(groups, GroupShares) and not options.is_blind:
        raise ValueError(
            f"{name} decides by each person's own group, so it cannot take GroupShares. Use score "
            "adjustment, segment thresholds, leaf relabelling or a tree."
        )
    data = data._replace(sensitive_features=groups, group_columns=options.sensitive_columns)
    if options.confidence is not None and not constraints:
        raise ValueError("confidence is for constraints, and there are none.")
    if options.objective is None:
        return method.prepare_rows(data, None)
    problem, rows = pose(
        data.y,
        sensitive_features=groups if constraints else None,
        constraints=constraints,
        objective=options.objective,
        pos_label=options.pos_label,
        sample_weight=data.sample_weight,
        control_features=data.control_features,
        weights=data.weights,
        groups=data.groups,
        missing_groups=options.missing_groups,
        missing_labels=options.missing_labels,
        needs_pos_label=options.needs_pos_label,
    )
    searched_parity(problem)  # It refuses a parity that no search over one level can fit.

    # Split.
    test = None
    if options.confidence is not None:
        check_guarantee(problem, rows, options.confidence)
        if not options.has_own_proof(problem):
            test, problem, rows = FixedSequenceTest.set_aside(
                problem, rows, options.confidence, options.set_aside_one_in
            )

    # Prepare.
    return method.prepare_rows(data, Posed(problem, rows, test))


def ask(
    method: Method[AnyPrepared, Any], options: FitOptions, prepared: Prepared
) -> Problem | None:
    """The problem under the present bounds. It refuses changes that `prepare` cannot serve."""
    may_change = {"tol", "time_limit", *options.solver_parameters}
    problem = None
    # Without constraints, `prepare` neither reads the groups nor hides their columns.
    if prepared.problem is not None and options.constraints is not None:
        may_change.add("constraints")
        problem = ask_again(
            prepared.problem,
            options.constraints,
            options.tol,
            needs_pos_label=options.needs_pos_label,
        )
        check_supported(type(method).__name__, problem.constraints, options.supports)
    check_unchanged(prepared.parameters, method.get_params(), may_change)
    if problem is None or options.confidence is None:
        return problem
    if prepared.certifying_test is None and not options.has_own_proof(problem):
        raise ValueError(
            "constraints or flip changed after prepare, and confidence now needs rows that are set "
            "aside. Call prepare again, or fit."
        )
    return problem


def solve(
    method: Method[AnyPrepared, AnySolution],
    options: FitOptions,
    prepared: AnyPrepared,
    deadline: Deadline,
) -> AnySolution:
    """The best rule for the present bounds, certified if that is asked."""
    problem = ask(method, options, prepared)
    if problem is None:
        return method.solve(None, prepared, deadline)

    # Solve.
    def solve_linear(linear: Problem, its_deadline: Deadline) -> AnySolution:
        found = method.solve(linear, prepared, its_deadline)
        if found.fairness is None and prepared.rows is not None:
            return found.with_fairness(linear.outcome_on(prepared.rows, acceptance(found)))
        return found

    def acceptance(found: Solution) -> np.ndarray:
        return found.chances(prepared.cases)[:, problem.labels.positive]

    def best_under(constraints: Sequence[Constraint], time_share: float) -> AnySolution:
        found = fit_at_best_level(
            problem.under(constraints),
            solve_linear,
            deadline.part(time_share),
            is_exact=options.is_exact,
        )
        assert found.fairness is not None
        reached, accepted, _ = found.fairness
        # A certificate is about the population, and not about the fitted rows.
        if reached.certificate is None:
            reached.verify(accepted)
        return found

    if prepared.certifying_test is None:
        return best_under(problem.constraints, time_share=1)

    # Certify.
    found, fairness = prepared.certifying_test.certify(
        problem.constraints,
        best_under,
        acceptance,
    )
    return found.with_fairness(fairness)
