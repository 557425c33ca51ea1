"""A rule's fitted figures in words, each beside the range that new people may show."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtri, ndtri

from ..problem import Confusion, Constraint, Fairness, share
from ._intervals import judge

_CONFIDENCE = 0.95
_STANDARD_ERRORS = float(ndtri((1 + _CONFIDENCE) / 2))


def describe_fairness(
    fairness: Fairness, n_choices: int, optimism: np.ndarray | None = None
) -> str:
    """`n_choices` is the number of free choices that the rule made on these rows.

    `optimism` is the weight that it accepts in each cell only for having fitted their luck, if the
    method has measured that.
    """
    problem = fairness.problem
    if problem.squares is None:  # An old file does not say what its rows are worth.
        return str(fairness)
    # A certified rule's figures are from rows that it was not fitted on.
    expected = fairness
    if optimism is not None:
        expected = fairness._replace(
            accepted=(fairness.accepted - optimism).clip(0, problem.weight)
        )
    confusion = _discounted(expected, 1 if problem.certificate else n_choices)

    def on_new_people(constraint: Constraint) -> str:
        if constraint.needs_labels and problem.without_outcome is not None:
            return " No range can be given for new people, as it rests on estimated outcomes."
        ((_, low, high, _),) = judge([constraint], problem.blocks, confusion, _CONFIDENCE)
        words = f" New people may show {low:.4f} to {high:.4f}"
        if optimism is not None and optimism.any():
            words += f", and most likely {problem.reached(constraint, expected.accepted):.4f}"
        return f"{words}."

    if problem.without_outcome is not None:
        last = f"Each range is for a large population, at {_CONFIDENCE:.0%} confidence."
        return "\n".join([*fairness.lines(on_new_people), last])

    # The objective can also gain by the luck of each group's own threshold.
    low, high = _objective_range(
        fairness, _discounted(fairness, max(n_choices, len(problem.blocks)))
    )
    last = (
        f"On new people, {problem.objective_name} may be {low:.4f} to {high:.4f}. "
        f"Each range is for a large population, at {_CONFIDENCE:.0%} confidence."
    )
    return "\n".join([*fairness.lines(on_new_people), last])


def _discounted(fairness: Fairness, n_choices: int) -> Confusion:
    """The fitted counts, as worth fewer rows the more choices could fit their luck.

    By Scheffé's argument, k choices can move a figure by the root of a chi-square quantile with k
    degrees of freedom, in standard errors.
    """
    problem = fairness.problem
    assert problem.squares is not None
    inflation = chdtri(max(1, n_choices), 1 - _CONFIDENCE) / _STANDARD_ERRORS**2
    counts = problem.counts(fairness.accepted)
    return Confusion(counts, counts * share(problem.squares, problem.weight)[..., None] * inflation)


def _objective_range(fairness: Fairness, confusion: Confusion) -> tuple[float, float]:
    """By the delta method, on the total cost of each label and decision."""
    problem = fairness.problem
    counts = confusion.counts.sum(axis=0)
    squares = confusion.squares.sum(axis=0)
    if problem.costs is not None and problem.cost_squares is not None:
        assert problem.squares is not None
        squares = squares * share(problem.cost_squares, problem.squares.sum(axis=0))[:, None]
        counts = counts * share(problem.costs, counts.sum(axis=1))[:, None]
    # One more typical row in each cell, so that a rule without errors has a range too.
    typical = squares.sum() / counts.sum()
    counts, squares = counts + typical, squares + typical**2

    def objective(costs: np.ndarray) -> float:
        on_costs = replace(problem, costs=costs.sum(axis=1))
        return on_costs.outcome(fairness.accepted, costs[:, 1]).value

    step = 1e-6 * counts.sum()
    moved = [objective(counts + step * cell.reshape(2, 2)) for cell in np.eye(4)]
    gradient = (np.array(moved) - objective(counts)) / step
    reach = _STANDARD_ERRORS * np.sqrt(gradient**2 @ squares.ravel())
    # Every objective is at its worst and best when each label gets one decision.
    worst, best = [
        problem.outcome(fairness.accepted, problem.label_costs * accepts).value
        for accepts in (problem.coefficients < 0, problem.coefficients > 0)
    ]
    return max(worst, fairness.value - reach), min(best, fairness.value + reach)
