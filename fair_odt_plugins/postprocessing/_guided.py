"""Choosing a blind rule's options without fitting the luck of the rows that it reports.

An optimiser that sees which group each row is in meets a bound with the options whose rows happen
to suit it, and new people do not repeat that. So the groups of other rows, the *guide*, say what
each option is expected to accept. The rule's own rows set only how hard the correction pushes.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy import sparse

from ..problem import Rows, share
from ..solvers import Settings, Solution, solve
from ..support import out_of_time
from ._choices import Choices
from ._program import OBJECTIVE_SCALE, MixtureProgram

# Missing a bound by a third costs the whole objective, so that the program always has a solution.
OVERRUN_COST = 3 * OBJECTIVE_SCALE

# The group model is fitted on counts in this many bins of rank.
_N_RANKS = 12

# Every block is given this much of a row, so that a group which the guide lacks is still possible.
_PRIOR_ROWS = 0.1

# The shift has settled once the rates are this near. Its steps grow until they overshoot.
_SETTLED = 3e-4
_MOST_ROUNDS = 14
_STEP_GROWTH = 1.3
_STEP_SHRINKAGE = 0.4

# The solver stops once it is within this share of the objective's range.
_CLOSE_ENOUGH = 5e-4

# The last step only trims a pick that is good already. Its best comes early, and its proof can take
# minutes. A limit on nodes, unlike one on time, gives the same rule on every machine.
_MOST_POLISHING_NODES = 100

# A nearly constant rule says little about the shift, and must not make it jump.
_LEAST_SELECTIVITY = 0.3

_ROUNDING = 1e-9


def block_probabilities(
    part: np.ndarray, rows: Rows, guide: Rows, scores: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each block's probability for the `rows`, by a logistic regression on the `guide`.

    It reads a row's part, its label and the rank of its score; `part` and `scores` are by given
    row. Ranks are used because a model's scores on its own training rows are too extreme.

    Returns
    -------
    kind : ndarray of shape (rows,)
        Which row of the table applies.
    table : ndarray of shape (kinds, blocks)
        The probabilities.
    """
    # Late, because only a fit needs it.
    from sklearn.linear_model import LogisticRegression

    n_blocks = len(rows.blocks)
    shape = (part.max() + 1, 2, 1 if scores is None else _N_RANKS)
    n_kinds = int(np.prod(shape))

    def kind_of(some: Rows) -> np.ndarray:
        rank = 0 if scores is None else _rank_bins(some.kept(scores))
        return np.ravel_multi_index((some.kept(part), some.positive.astype(int), rank), shape)

    if n_blocks == 1:
        return kind_of(rows), np.ones((n_kinds, 1))
    kind_part, label, rank = np.unravel_index(np.arange(n_kinds), shape)
    in_part = sparse.csr_array((np.ones(n_kinds), (np.arange(n_kinds), kind_part)))
    trends = np.column_stack([label - 0.5, 2 * (rank - rank.mean()) / _N_RANKS])
    design = sparse.hstack([in_part, sparse.csr_array(trends)], format="csr")

    counts = np.bincount(kind_of(guide) * n_blocks + guide.block, guide.weight, n_kinds * n_blocks)
    counts = counts * len(guide.positions) / counts.sum()
    counts = counts.reshape(n_kinds, n_blocks)
    counts[counts.sum(axis=1).argmax()] += _PRIOR_ROWS
    kind, block = counts.nonzero()
    model = LogisticRegression(solver="newton-cg")
    model.fit(design[kind], block, sample_weight=counts[kind, block])
    return kind_of(rows), model.predict_proba(design)


def _rank_bins(scores: np.ndarray) -> np.ndarray:
    edges = np.quantile(scores, np.linspace(0, 1, _N_RANKS + 1)[1:-1], method="lower")
    # Tied scores take the middle of the bins that they span.
    return (edges.searchsorted(scores) + edges.searchsorted(scores, "right")) // 2


def expected_cells(
    key: np.ndarray, n_keys: int, rows: Rows, kind: np.ndarray, table: np.ndarray
) -> np.ndarray:
    """The expected weight in each cell of the rows with each `key`, of shape (keys, cells)."""
    weight = np.ones(len(key)) if rows.weight is None else rows.weight
    by_kind = sparse.csr_array(
        (weight, (2 * key + rows.positive, kind)), shape=(2 * n_keys, len(table))
    )
    cells = (by_kind @ table).reshape(n_keys, 2, -1).swapaxes(1, 2)
    # Each cell gets its true weight in all, so that to accept everybody is a rate of 1.
    return (cells * share(rows.total(), cells.sum(axis=0))).reshape(n_keys, -1)


def best_value(choices: Choices) -> float:
    """The gain of the best mixture, less a penalty if none meets the bounds."""
    _, solution = _best_mixture(choices, _shares(choices))
    return solution.bound * choices.problem.objective_range / OBJECTIVE_SCALE


def guided_pick(
    actual: Choices, expected: Choices, method: str, advice: str, known: Sequence[np.ndarray]
) -> tuple[np.ndarray, bool, float]:
    """As `Choices.best_or_raise`, for a pick that does not owe its bounds to luck.

    First comes the feasible pick of the greatest expected Lagrangian, which lucky options do not
    raise. It may correct more than it must. So it gives way to the feasible pick of the greatest
    expected gain, among those that are expected to correct enough.
    """
    within = _CLOSE_ENOUGH * actual.problem.objective_range
    try:
        correction, enough = _correction(actual, expected)
    except TimeoutError:
        # The search has no time either. It says so, and keeps a pick that it knows.
        correction = np.zeros_like(expected.gain)
        enough = 0.0
    by_lagrangian = replace(actual, gain=expected.gain + correction)
    pick, finished, _ = by_lagrangian.best_or_raise(method, advice, known, within)
    if finished:
        enough = min(enough, correction[pick].sum())
        by_gain = replace(actual, gain=expected.gain)
        pick, finished = _without_waste(by_gain, pick, correction, enough, within)
    return pick, finished, _shortfall(actual, pick)


def _without_waste(
    choices: Choices, pick: np.ndarray, correction: np.ndarray, enough: float, within: float
) -> tuple[np.ndarray, bool]:
    """The best feasible pick that corrects `enough`, as `pick` does, and whether it finished."""
    lagrangian = choices.gain + correction
    greatest = lagrangian[choices.best_by(lagrangian)]
    room = greatest.sum() - enough - choices.total_gain(pick)
    if room <= within:
        return pick, True
    # Each part's weights sum to 1, so a constant can go with the first part's options.
    lack = (enough * (choices.part == 0) - correction) / choices.problem.objective_range
    limit = sparse.csr_array([lack - _ROUNDING]) * OBJECTIVE_SCALE
    limits = limit if choices.limits is None else sparse.vstack([choices.limits, limit], "csr")
    # An option that loses more than the room cannot be in a better pick.
    kept = np.union1d(np.flatnonzero(greatest[choices.part] - lagrangian <= room), pick)
    shortlist = replace(choices, limits=limits, most_nodes=_MOST_POLISHING_NODES).only(kept)
    better, finished, _ = shortlist.best([kept.searchsorted(pick)], within)
    return pick if better is None else kept[better], finished


def _correction(actual: Choices, expected: Choices) -> tuple[np.ndarray, float]:
    """What each option is expected to do for the constraints, and what a pick must do in all.

    Both are shares valued at the Lagrange multipliers m of the best expected mixture. That
    mixture's actual shares differ from the expected ones by r, and only the one number m·r is taken
    from the rule's rows: the expected shares are shifted in the direction of m until it is 0.
    """
    problem = actual.problem
    shares = _shares(expected)
    actual_shares = _shares(actual)
    selectivity = _selectivity(expected)
    shift = np.zeros(len(shares))
    step = 1.0
    last_miss = 0.0
    for _ in range(_MOST_ROUNDS):
        shifted = shares + np.outer(shift, selectivity)
        program, solution = _best_mixture(expected, shifted)
        weights = program.weights(solution)
        multipliers = program.multipliers(solution)
        residual = (actual_shares - shifted) @ weights
        direction = _between_groups(multipliers, problem.weight)
        if multipliers @ direction > 0:
            miss = multipliers @ residual
            if abs(miss) <= _SETTLED * np.abs(multipliers).sum():
                break
            residual = direction * miss / (multipliers @ direction)
            if last_miss:
                step *= _STEP_GROWTH if miss * last_miss > 0 else _STEP_SHRINKAGE
            last_miss = miss
        elif problem.is_met(actual_shares.dot(weights).reshape(-1, 2) * problem.weight):
            break
        shift += step * residual / max(selectivity @ weights, _LEAST_SELECTIVITY)
    in_objective = multipliers * problem.objective_range / OBJECTIVE_SCALE
    correction = in_objective @ shifted
    return correction, float(correction @ weights)


def _selectivity(choices: Choices) -> np.ndarray:
    """How much more each option gains than accepting as many at random. The best pick has 1.

    A constant rule has 0, and its shares are known without error, so they must not be shifted.
    """
    accepted = choices.cells.sum(axis=1)
    problem = choices.problem
    gain_of_all = problem.coefficients @ problem.label_costs
    lift = choices.gain - gain_of_all * accepted / problem.weight.sum()
    greatest = lift[choices.best_by(lift)].sum()
    return lift / max(greatest, _ROUNDING * problem.objective_range)


def _between_groups(multipliers: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """How the cells' shares move if rows are taken for those of other groups, as m would like.

    The weight that is accepted of each label stays as it is.
    """
    by_cell = multipliers.reshape(-1, 2)
    direction = share(by_cell, weight) - share(by_cell.sum(axis=0), weight.sum(axis=0))
    is_rounding = np.abs(direction) <= _ROUNDING * np.abs(share(by_cell, weight)).max()
    return np.where(is_rounding | (weight == 0), 0, direction).ravel()


def _shares(choices: Choices) -> np.ndarray:
    return choices.problem.share_matrix(choices.cells.T).toarray()


def _best_mixture(choices: Choices, shares: np.ndarray) -> tuple[MixtureProgram, Solution]:
    program = MixtureProgram(
        choices.problem,
        choices.part,
        sparse.csr_array(shares),
        choices.gain * OBJECTIVE_SCALE / choices.problem.objective_range,
        overrun_cost=OVERRUN_COST,
    )
    if choices.limits is not None:
        program.builder.add_rows(choices.limits, upper=0)
    solution = solve(program.builder.build(), Settings(choices.deadline))
    if solution.status == "time_limit":
        raise out_of_time()
    return program, solution


def _shortfall(actual: Choices, pick: np.ndarray) -> float:
    """The most that another feasible pick could add to this one's gain, on the rule's rows."""
    bound = actual.total_gain(actual.best_by(actual.gain))
    with suppress(TimeoutError):
        bound = min(bound, actual.relaxation.bound)
    return max(0.0, bound - actual.total_gain(pick))
