"""Choosing a threshold for each segment, once the segments are final."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import isotonic_regression

from ...problem import InfeasibleConstraintError, Problem, Rows, share
from ...support import Deadline
from .._choices import Choices
from .._curves import threshold_between
from .._guided import best_value, block_probabilities, expected_cells, guided_pick
from .._program import last_options, part_of_each_option
from ._monotone import order_limits

_METHOD = "Segment thresholds"

# Up to this many rows every threshold is tried, and the best are proved. Beyond it there are about
# this many in all, and the solver stops once it is within this share of the objective's range.
_MOST_CUTS = 1000
_CLOSE_ENOUGH = 5e-4

# Thresholds that must be in order share a grid, and the program grows with the square of its size.
_MOST_SHARED_CUTS = 200
_FEWEST_SHARED_CUTS = 40

# The worst of those whom the model refuses, this share of them, are accepted in no segment, unless
# that costs more than this share of the objective's range.
_HOPELESS_SHARE = 0.25
_COST_OF_CAUTION = 0.005

# The objective is smoothed over this many bins of the score.
_N_GAIN_BINS = 40


class Thresholds(NamedTuple):
    """Each segment's threshold, whether the search finished, and what others could add."""

    values: np.ndarray
    finished: bool
    optimality_gap: float


class _Candidates(NamedTuple):
    """Each option's threshold, and what it accepts and gains on the rows and in expectation."""

    thresholds: np.ndarray
    actual: Choices
    expected: Choices


@dataclass(frozen=True)
class ThresholdSearch:
    """`segment` and `scores` have an entry for each given row. `pairs` are `ordered_pairs`."""

    problem: Problem
    rows: Rows
    guide: Rows | None
    segment: np.ndarray
    scores: np.ndarray
    pairs: list[tuple[int, int]]
    deadline: Deadline

    def best(self, least_score: float, *, is_cautious: bool) -> Thresholds:
        """No threshold is below `least_score`. A cautious search avoids very low ones too."""
        candidates = self._candidates(least_score)
        if is_cautious and self._least_hopeful_score > least_score:
            cautious = self._candidates(self._least_hopeful_score)
            with suppress(InfeasibleConstraintError, TimeoutError):
                cost = best_value(candidates.expected) - best_value(cautious.expected)
                if cost <= _COST_OF_CAUTION * self.problem.objective_range:
                    return self._choose(cautious, least_score)
        return self._choose(candidates, least_score)

    def _choose(self, candidates: _Candidates, least_score: float) -> Thresholds:
        actual = candidates.actual
        advice = "Loosen a bound, or raise max_segments."
        if self.pairs or least_score > -np.inf:
            advice = "Loosen a bound, min_score or monotonic_cst, or raise max_segments."
        reject_all = actual.starts
        accept_all = last_options(actual.part)
        known = [reject_all, accept_all]
        if self.guide is None:
            is_large = len(self.rows.positions) > _MOST_CUTS
            within = _CLOSE_ENOUGH * self.problem.objective_range if is_large else 0.0
            found = actual.best_or_raise(_METHOD, advice, known, within)
        else:
            found = guided_pick(actual, candidates.expected, _METHOD, advice, known)
        pick, finished, optimality_gap = found
        return Thresholds(candidates.thresholds[pick], finished, optimality_gap)

    @cached_property
    def _own_scores(self) -> np.ndarray:
        return self.rows.kept(self.scores)

    @cached_property
    def _falling(self) -> np.ndarray:
        """The rows, best score first."""
        return np.argsort(-self._own_scores)

    @cached_property
    def _members(self) -> list[np.ndarray]:
        """Each segment's rows, best score first. NumPy sorts small integers by radix."""
        segment = self.rows.kept(self.segment)
        order = self._falling[np.argsort(segment[self._falling].astype(np.int16), kind="stable")]
        return np.split(order, np.cumsum(np.bincount(segment))[:-1])

    @cached_property
    def _gain(self) -> np.ndarray:
        """What accepting each row adds to the objective."""
        return self.problem.coefficients[self.rows.positive.astype(int)] * self.rows.weighted_cost

    @cached_property
    def _smooth_gain(self) -> np.ndarray:
        """What accepting each row is expected to add, as a rising function of its score."""
        scores = self._own_scores
        cost = self.rows.weighted_cost
        rising = scores[self._falling[::-1]]
        edges = rising[np.arange(1, _N_GAIN_BINS) * len(rising) // _N_GAIN_BINS]
        bins = edges.searchsorted(scores, "right")
        weight = np.bincount(bins, cost)
        used = weight > 0
        mean_gain = share(np.bincount(bins, self._gain), weight)[used]
        mean_score = share(np.bincount(bins, scores * cost), weight)[used]
        fitted = isotonic_regression(mean_gain, weights=weight[used])
        # A line joins the middles of the steps, so that no stretch of scores is flat.
        middles = np.add.reduceat(mean_score * weight[used], fitted.blocks[:-1]) / fitted.weights
        return np.interp(scores, middles, fitted.x[fitted.blocks[:-1]]) * cost

    @cached_property
    def _least_hopeful_score(self) -> float:
        """The threshold that refuses only the worst of those whom one common threshold would."""
        scores = self._own_scores[self._falling]
        n_accepted = np.append(0, self._gain[self._falling].cumsum()).argmax()
        n_hopeless = int(np.ceil(_HOPELESS_SHARE * (len(scores) - n_accepted)))
        if not n_hopeless:
            return -np.inf
        highest = scores[-n_hopeless]
        # Ties are not split. The lowest score always counts as hopeless, unless it is the only one.
        hopeful = scores[scores >= highest] if highest > scores[-1] else scores[scores > highest]
        if not len(hopeful):
            return -np.inf
        return threshold_between(scores[len(hopeful)], hopeful[-1])

    @cached_property
    def _block_probabilities(self) -> tuple[np.ndarray, np.ndarray]:
        assert self.guide is not None
        return block_probabilities(self.segment, self.rows, self.guide, self.scores)

    def _cuts(self, least_score: float) -> list[np.ndarray]:
        """Each segment's candidate thresholds, falling."""
        scores = self._own_scores
        if self.pairs:
            n_cuts = np.clip(
                _MOST_CUTS // len(self._members), _FEWEST_SHARED_CUTS, _MOST_SHARED_CUTS
            )
            shared = _cuts_of(scores[self._falling], max(1, len(scores) // n_cuts), least_score)
            return [shared] * len(self._members)
        stride = 1
        if len(self.rows.positions) > _MOST_CUTS:
            stride = len(scores) // _MOST_CUTS
        return [_cuts_of(scores[members], stride, least_score) for members in self._members]

    def _candidates(self, least_score: float) -> _Candidates:
        rows = self.rows
        cuts = self._cuts(least_score)
        sizes = [len(own) for own in cuts]
        ends = np.cumsum(sizes)
        # The first option that accepts each row; all its segment's later ones do too. One more key
        # holds the rows that no option accepts.
        n_keys = ends[-1] + 1
        key = np.empty(len(rows.block), dtype=int)
        for members, own, end in zip(self._members, cuts, ends, strict=True):
            first = (-own).searchsorted(-self._own_scores[members])
            key[members] = np.where(first < len(own), end - len(own) + first, ends[-1])

        def accepted(by_key: np.ndarray) -> np.ndarray:
            return np.concatenate([own.cumsum(axis=0) for own in np.split(by_key, ends)[:-1]])

        n_cells = self.problem.weight.size
        cells = np.bincount(key * n_cells + rows.cell, rows.weight, n_keys * n_cells)
        actual = Choices(
            self.problem,
            part_of_each_option(sizes),
            sparse.csr_array(accepted(cells.reshape(n_keys, n_cells).astype(float))),
            accepted(np.bincount(key, self._gain, n_keys)),
            self.deadline,
            order_limits(self.pairs, len(cuts), sizes[0]) if self.pairs else None,
        )
        expected = actual
        if self.guide is not None:
            cells = expected_cells(key, n_keys, rows, *self._block_probabilities)
            gain = np.bincount(key, self._smooth_gain, n_keys)
            expected = replace(actual, cells=sparse.csr_array(accepted(cells)), gain=accepted(gain))
        return _Candidates(np.concatenate(cuts), actual, expected)


def _cuts_of(scores: np.ndarray, stride: int, least_score: float) -> np.ndarray:
    """Thresholds on falling scores, about `stride` rows apart, that split no tie.

    The first accepts nobody, and the last is `least_score`.
    """
    scores = scores[scores >= least_score]
    level_ends = np.append(np.flatnonzero(scores[1:] != scores[:-1]) + 1, len(scores))
    wanted = np.append(np.arange(1, len(scores), stride), len(scores))
    ends = np.unique(level_ends[level_ends.searchsorted(wanted)])
    inner = [threshold_between(scores[end], scores[end - 1]) for end in ends[:-1]]
    return np.array([np.inf, *inner, least_score])
