"""The groups that people like each row are expected to be in.

An optimiser that sees each row's group can meet a bound by the luck of who fell where, and new
people do not repeat that. It cannot also meet the bound by luck on chances that were estimated
without the row. So a rule is asked for both: the expected groups are further strata of its problem.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.special import expit

from ..inputs import Categories
from ..problem import Band, Problem, Rows, share
from ._logistic import logistic
from ._ridge import Ridge, folds

# The model is fitted on a sample, which bounds its time and memory.
_MOST_ROWS = 30_000
_MOST_ANSWERS = 5_000_000
# The rows of any smaller groups stay in their own.
_MOST_GROUPS = 20
# The standard deviation of a normal prior on the calibration's coefficients.
_PRIOR = 3.0
_RAKING_ROUNDS = 5
# The expected groups are estimates too, so they may miss a bound by this much of the true groups'
# standard error. With none, a rule with few choices can lose far more than its luck was worth.
_STANDARD_ERRORS = 0.5

# Whole thousandths keep a search's sums exact.
_DECIMALS = 3


def expected_cells(answers: np.ndarray, rows: Rows) -> sparse.csr_array | None:
    """Each row's expected share of each cell, from its `answers` to some tests.

    It keeps its stratum and its label. The result is None if there is nothing to estimate.
    """
    blocks = rows.blocks
    if len(blocks.groups) < 2 or blocks.overlap is not None or not answers.size:
        return None
    weight = rows.weight_or_ones
    person = rows.given_row if rows.person is None else rows.person
    group = blocks.group[rows.block]
    largest = np.argsort(-np.bincount(group, weight), kind="stable")[:_MOST_GROUPS]
    is_member = group[:, None] == largest
    is_estimated = is_member.any(axis=1)
    chances = _out_of_fold(answers, is_member, weight, person) * is_estimated[:, None]

    # Raking gives each stratum and label its own mix of the groups.
    stratum = blocks.stratum[rows.block]
    kind = 2 * stratum + rows.positive
    by_kind = sparse.csr_array((weight, (kind, np.arange(len(kind)))))
    totals = by_kind @ is_member
    for _ in range(_RAKING_ROUNDS):
        chances *= share(totals, by_kind @ chances)[kind]
        chances = share(chances, chances.sum(axis=1, keepdims=True))
    chances = np.diff(chances.cumsum(axis=1).round(_DECIMALS), prepend=0).round(_DECIMALS)

    row, place = chances.nonzero()
    block_of = np.zeros((blocks.stratum.max() + 1, len(blocks.groups)), dtype=int)
    block_of[blocks.stratum, blocks.group] = np.arange(len(blocks))
    cell = 2 * block_of[stratum[row], largest[place]] + rows.positive[row]
    shape = len(kind), 2 * len(blocks)
    as_given = sparse.csr_array((~chances.any(axis=1), (np.arange(len(kind)), rows.cell)), shape)
    return as_given + sparse.csr_array((chances[row, place], (row, cell)), shape)


def _out_of_fold(
    answers: np.ndarray, is_member: np.ndarray, weight: np.ndarray, person: np.ndarray
) -> np.ndarray:
    """Ridge regression, calibrated again for each group so that its penalty flattens nothing."""
    n_tests = answers.shape[1]
    n_sampled = min(_MOST_ROWS, _MOST_ANSWERS // n_tests)
    sample = np.random.default_rng(0).permutation(len(weight))[:n_sampled]
    terms = sparse.eye_array(n_tests, format="csc")
    ridge = Ridge.of(answers[sample], terms, is_member[sample], weight[sample], person[sample])
    means = np.average(answers[sample], axis=0, weights=weight[sample])
    scores = np.empty(is_member.shape)
    fold = folds(person)
    for k, coefficients in enumerate(ridge.in_target_units()[1:]):
        scores[fold == k] = (answers[fold == k] - means) @ coefficients

    in_rows = weight[sample] / weight[sample].mean()
    chances = []
    for score, member in zip(scores.T, is_member[sample].T, strict=True):
        line = np.column_stack([np.ones(len(score)), share(score, score.std())])
        weights = np.array([~member, member]) * in_rows
        found = logistic(line[sample], weights, np.zeros(1), _PRIOR, np.array([-np.inf, 0]))
        chances.append(expit(line @ found))
    return np.column_stack(chances)


def with_expected_groups(
    problem: Problem, cells: sparse.csr_array, expected: sparse.csr_array
) -> tuple[Problem, sparse.csr_array]:
    """The problem with each stratum twice, and the weight of some parts in all those cells."""
    blocks = problem.blocks
    n_strata = int(blocks.stratum.max()) + 1
    strata = Categories("control_features", (None,), tuple((i,) for i in range(2 * n_strata)))
    again = tuple((stratum + n_strata, group) for stratum, group in blocks.pairs)
    both = replace(
        problem,
        blocks=replace(blocks, strata=strata, pairs=blocks.pairs + again),
        weight=np.vstack([problem.weight, expected.sum(axis=0).reshape(-1, 2)]),
        squares=None,
    )
    allowance = tuple(_allowance(band, problem) for band in both.bands)
    return replace(both, allowance=allowance), sparse.hstack([cells, expected], format="csr")


def _allowance(band: Band, problem: Problem) -> float:
    """For a band on the expected groups, whose blocks follow the `problem`'s own."""
    blocks = [subgroup - len(problem.blocks) for subgroup in band.subgroups]
    if np.concatenate(blocks).min() < 0:
        return 0.0
    squares = problem.weight if problem.squares is None else problem.squares
    is_behind = band.rate.labels.any(axis=0)
    inverse_rows = [
        share(
            squares[own].sum(axis=0) @ is_behind, (problem.weight[own].sum(axis=0) @ is_behind) ** 2
        )
        for own in blocks
    ]
    # The error of a rate is greatest at one half, and that of a gap for the two smallest groups.
    return _STANDARD_ERRORS * float(np.sqrt(np.sort(inverse_rows)[-2:].sum())) / 2
