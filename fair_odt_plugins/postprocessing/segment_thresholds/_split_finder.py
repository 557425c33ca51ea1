"""Which test would best cut a segment in two.

A linear program over the segments so far gives each cell a Lagrange multiplier. In the Lagrangian
every row has a gain of its own, and the best test is the one whose two branches gain most from
separate thresholds.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from ...problem import Problem, Rows
from ...solvers import Settings, solve
from ...support import Deadline, out_of_time
from .._guided import OVERRUN_COST
from .._program import OBJECTIVE_SCALE, MixtureProgram, part_of_each_option

# Coarse thresholds are enough to compare tests. Cut k accepts the first k bins.
_N_BINS = 24
_N_CUTS = _N_BINS + 1

# A segment needs this share of the rows, or this many: a rare group needs small ones.
_SMALLEST_SHARE = 0.005
_ENOUGH_ROWS = 25

# A split's gain counts only beyond this many standard errors.
_STANDARD_ERRORS = 2

# The gain within those errors counts this much, to rank the tests where none is beyond them.
_TIE_BREAK = 1e-6

# It stands for 0 as a divisor.
_TINY = 1e-300


def fewest_people(in_sample: int) -> float:
    return float(np.clip(_SMALLEST_SHARE * in_sample, 1, _ENOUGH_ROWS))


class SplitFinder:
    """Judges tests on a sample of people. A segment is an array of positions in that sample.

    Parameters
    ----------
    problem : Problem
        The constraints and the objective.
    rows : Rows
        The sample. A person whose group is a set of probabilities has several rows.
    scores : ndarray of shape (people,)
        Each person's score.
    least_score : float
        Nobody with a lower score can be accepted.
    answers : ndarray of shape (people, tests)
        Whether each person passes each test.
    leniency : ndarray of shape (tests,)
        Each test's `passing_leniency`.
    deadline : Deadline
        When to raise `TimeoutError`.
    """

    def __init__(
        self,
        problem: Problem,
        rows: Rows,
        scores: np.ndarray,
        least_score: float,
        answers: np.ndarray,
        leniency: np.ndarray,
        deadline: Deadline,
    ) -> None:
        self.problem = problem.on(rows)
        self.rows = rows
        self.deadline = deadline
        self.leniency = leniency
        self.is_eligible = scores >= least_score
        self.answers = answers.astype(np.float32, order="C")
        self.person = rows.positions.searchsorted(rows.kept(np.arange(rows.n_given)))
        self.fewest_people = fewest_people(len(scores))

        # Bin 0 has the best scores.
        edges = np.quantile(-scores, np.linspace(0, 1, _N_BINS + 1)[1:-1], method="lower")
        self.bin = edges.searchsorted(-scores)

        # A bin's mean stands for a person's own gain, so that no split chases the labels' luck.
        coefficient = self.problem.coefficients[rows.positive.astype(int)]
        own_gain = np.bincount(self.person, coefficient * rows.weighted_cost)
        cost = np.bincount(self.person, rows.weighted_cost)
        mean_gain = np.bincount(self.bin, own_gain) / np.maximum(np.bincount(self.bin, cost), _TINY)
        self.gain = mean_gain[self.bin] * cost * self.is_eligible

    def lagrangian_gain(self, segments: Sequence[np.ndarray]) -> np.ndarray:
        """Each person's gain if accepted, at the multipliers of the segments' best mixture."""
        problem = self.problem
        rows = self.rows
        cells, gain = self._options(segments)
        cell_weight = np.maximum(problem.weight.ravel(), _TINY)
        scale = OBJECTIVE_SCALE / problem.objective_range
        program = MixtureProgram(
            problem,
            part_of_each_option([_N_CUTS] * len(segments)),
            sparse.csr_array((cells / cell_weight).T),
            gain * scale,
            overrun_cost=OVERRUN_COST,
        )
        solution = solve(program.builder.build(), Settings(self.deadline))
        if solution.status == "time_limit":
            raise out_of_time()
        by_row = (program.multipliers(solution) / cell_weight / scale)[rows.cell]
        if rows.weight is not None:
            by_row *= rows.weight
        return self.gain + np.bincount(self.person, by_row) * self.is_eligible

    def _options(self, segments: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """For each cut of each segment, the weight accepted in each cell, and the gain."""
        rows = self.rows
        n_options = len(segments) * _N_CUTS
        n_cells = self.problem.weight.size
        # The first option that accepts each person. All the later ones of that segment do too.
        option = self.bin + 1
        for position, members in enumerate(segments):
            option[members] += position * _N_CUTS
        key = option[self.person] * n_cells + rows.cell
        weight = self.is_eligible[self.person] * (1.0 if rows.weight is None else rows.weight)
        cells = np.bincount(key, weight, minlength=n_options * n_cells)
        cells = cells.reshape(len(segments), _N_CUTS, n_cells).cumsum(axis=1)
        gain = np.bincount(option, self.gain, minlength=n_options)
        gain = gain.reshape(len(segments), _N_CUTS).cumsum(axis=1)
        return cells.reshape(n_options, n_cells), gain.ravel()

    def test_gains(self, members: np.ndarray, gain: np.ndarray) -> np.ndarray:
        """What each test's branches gain, beyond noise, by moving off their common threshold.

        It is a share of the objective's range, or minus infinity for a test that is of no use.
        """
        self.deadline.check()
        passing, whole = self._sums_by_cut(members, gain)
        common_cut = whole[0].argmax()
        gains = np.zeros(self.answers.shape[1])
        best_cuts = []
        for branch in (passing, whole - passing):
            rise, variance = branch - branch[:, common_cut, None]
            sure_rise = rise - _STANDARD_ERRORS * np.sqrt(np.abs(variance))
            gains += sure_rise.max(axis=0) + _TIE_BREAK * rise.max(axis=0)
            best_cuts.append((sure_rise + _TIE_BREAK * rise).argmax(axis=0))
        keeps_direction = self.leniency * (best_cuts[0] - best_cuts[1]) >= 0
        n_passing = self.answers[members].sum(axis=0)
        is_large = np.minimum(n_passing, len(members) - n_passing) >= self.fewest_people
        return np.where(is_large & keeps_direction, gains / self.problem.objective_range, -np.inf)

    def _sums_by_cut(self, members: np.ndarray, gain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sums of the gains, and of their squares, over the members that each cut accepts.

        The first result, of shape (2, cuts, tests), is for those who pass each test. The second, of
        shape (2, cuts, 1), is for all of them.
        """
        order = members[np.argsort(self.bin[members].astype(np.int8), kind="stable")]
        # Cut 0 adds nobody, and cut k adds bin k − 1.
        starts = self.bin[order].searchsorted(np.arange(-1, _N_BINS))
        # With a row for each sum and cut, one sparse product serves all the tests.
        entries = np.concatenate([gain[order], gain[order] ** 2]).astype(np.float32)
        row_starts = np.concatenate([starts, starts + len(order), [len(entries)]])
        added = sparse.csr_array(
            (entries, np.tile(order, 2), row_starts), shape=(2 * _N_CUTS, len(gain))
        )
        passing = (added @ self.answers).reshape(2, _N_CUTS, -1)
        whole = added.sum(axis=1).reshape(2, _N_CUTS, 1)
        return passing.cumsum(axis=1, dtype=float), whole.cumsum(axis=1, dtype=float)
