"""Which columns the gap between two groups' scores comes from.

The score is approximated by a sum with one term for each column, f(x) ≈ Σ fⱼ(xⱼ), in which fⱼ has a
value for each of the column's bins. The gap between the groups' mean scores is then the sum of the
gaps in the terms, and of the gap in what the sum misses (Oaxaca, 1973; Blinder, 1973).
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import logit
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score

from fair_odt_plugins.columns import read_table
from fair_odt_plugins.inputs import Column, Hidden, factorize, is_table, to_floats
from fair_odt_plugins.problem import Disparity, Subgroup, share
from fair_odt_plugins.proxies import reads

from ._baseline import Baseline
from ._study import Study

UNEXPLAINED = "(unexplained)"
COLUMNS = ["gap", "share", "cost_without", "group_auc", "ahead", "behind"]

# A numeric column is cut at so many quantiles of its rows, and as many of its distinct values.
_MOST_QUANTILES = 32
_ROWS_A_QUANTILE = 40
# Rarer categories share one bin, so that an identifier explains nothing.
_FEWEST_IN_A_CATEGORY = 5

_MOST_FITTED_ROWS = 50_000
_ROWS_TO_TRY_A_COLUMN = 1000

# Probabilities are kept this far from 0 and 1, for their log-odds.
_LEAST_PROBABILITY = 1e-3

# A column with a smaller share of the gap is not worth training without.
_LEAST_SHARE_DROPPED = 0.05


class _Pair(NamedTuple):
    """Two groups' names, each row's weight in each of them, and which rows are judged."""

    ahead: str
    behind: str
    in_ahead: np.ndarray
    in_behind: np.ndarray
    is_judged: np.ndarray

    def swapped(self) -> "_Pair":
        return _Pair(self.behind, self.ahead, self.in_behind, self.in_ahead, self.is_judged)

    def gap(self, values: np.ndarray) -> float:
        ahead = np.average(values, weights=self.in_ahead * self.is_judged)
        return float(ahead - np.average(values, weights=self.in_behind * self.is_judged))

    def auc(self, bins: np.ndarray) -> float:
        """How well the bins tell the two groups apart, when ranked by the fitted rows."""
        judged = self.is_judged
        behind = np.bincount(bins, self.in_behind * ~judged)
        both = behind + np.bincount(bins, self.in_ahead * ~judged)
        rank = np.where(both > 0, share(behind, both), share(behind.sum(), both.sum()))
        weight = [np.bincount(bins, each * judged) for each in (self.in_ahead, self.in_behind)]
        is_behind = np.repeat([False, True], len(rank))
        return float(roc_auc_score(is_behind, np.tile(rank, 2), sample_weight=np.hstack(weight)))


class Drivers:
    """The sum is fitted on the calibration rows, and every figure is from the `judged` ones."""

    def __init__(self, study: Study, judged: Baseline) -> None:
        self.study = study
        self.fitted = study.on_calibration
        self.judged = judged
        self.n_fitted = len(self.fitted.part.y)
        has_columns = is_table(judged.part.X) and "precomputed" not in study.question.score_columns
        self.table = read_table(self.fitted.part.X) if has_columns else []
        self.positions = [] if judged.scores is None else self._columns_read()

    def _columns_read(self) -> list[int]:
        """A column that the model ignores could otherwise be credited with a like one's effect."""
        study = self.study
        skipped: set[int] = set()
        if not (study.score_use.reads_group or study.question.present.score_column):
            skipped.update(study.group_columns.hidden.positions)
        positions = [
            position
            for position, column in enumerate(self.table)
            if position not in skipped and column.name not in study.question.score_columns
        ]
        if study.question.present.score_column:
            return positions
        sample = self.fitted.part.at_most(_ROWS_TO_TRY_A_COLUMN).X
        hashable = [i for i in positions if not pd.api.types.is_list_like(self.table[i].values[0])]
        varied = [i for i in hashable if len(pd.unique(self.table[i].values)) > 1]
        return [i for i in varied if reads(study.present.scores, self.hidden([i]), sample)]

    def hidden(self, positions: list[int]) -> Hidden:
        in_order = tuple(sorted(positions))
        return Hidden(in_order, tuple(self.table[i].name for i in in_order), len(self.table))

    @cached_property
    def _bins(self) -> list[np.ndarray]:
        """For each column, the bin of each fitted row and then of each judged one."""
        judged = read_table(self.judged.part.X) if self.positions else []
        return [_bins(self.table[i], judged[i]) for i in self.positions]

    @cached_property
    def _scales(self) -> np.ndarray:
        """All the rows' scores, and the same on the scale on which a column's effect adds best."""
        assert self.fitted.scores is not None and self.judged.scores is not None
        scores = np.concatenate([self.fitted.scores, self.judged.scores])
        if scores.min() < 0 or scores.max() > 1:
            return np.column_stack([scores, scores])
        odds = logit(scores.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))
        return np.column_stack([scores, odds])

    @cached_property
    def _terms(self) -> list[np.ndarray]:
        """Each column's value for each of its bins, on both scales."""
        if not self.positions:
            return []
        rows = np.random.default_rng(0).permutation(self.n_fitted)[:_MOST_FITTED_ROWS]
        starts = np.cumsum([0, *(bins.max() + 1 for bins in self._bins)])
        entries = np.column_stack([bins[rows] for bins in self._bins]) + starts[:-1]
        design = sparse.csr_matrix(
            (np.ones(entries.size), entries.ravel(), entries.shape[1] * np.arange(len(rows) + 1)),
            shape=(len(rows), starts[-1]),
        )
        weight = self.fitted.part.whole.weight
        weight = None if weight is None else weight[rows] / weight[rows].mean()
        model = Ridge(solver="sparse_cg", tol=1e-5).fit(design, self._scales[rows], weight)
        return np.split(model.coef_.T, starts[1:-1])

    @cached_property
    def _costs_without(self) -> list[float]:
        """What the objective loses if a column's term is taken out, at today's approval rate."""
        judged = self.judged
        scores = self._scales[self.n_fitted :, 1]

        def objective(oriented: np.ndarray) -> float:
            by_score = replace(judged, acceptance=np.zeros(len(oriented)), scores=oriented)
            return judged.objective(by_score.at_rate(judged.rate))

        whole = objective(scores)
        return [
            whole - objective(scores - term[bins[self.n_fitted :], 1])
            for bins, term in zip(self._bins, self._terms, strict=True)
        ]

    def frame(self, disparity: Disparity | None) -> pd.DataFrame:
        """For the two groups that are furthest apart: by column, and then what is unexplained."""
        pair = self._pair(disparity)
        if pair is None:
            return pd.DataFrame(columns=COLUMNS, index=pd.Index([], name="column"))
        whole = pair.gap(self._scales[:, 0])
        by_column = pd.DataFrame(index=self._names)
        by_column["gap"] = np.array(self._gaps(pair), dtype=float)
        by_column["cost_without"] = np.array(self._costs_without, dtype=float)
        by_column["group_auc"] = np.array([pair.auc(bins) for bins in self._bins], dtype=float)
        by_column = by_column.sort_values("gap", ascending=False, kind="stable")
        rest = pd.DataFrame({"gap": whole - by_column["gap"].sum()}, index=[UNEXPLAINED])
        frame = pd.concat([by_column, rest]).rename_axis("column")
        frame["share"] = frame["gap"] / whole if whole else np.nan
        return frame.assign(ahead=pair.ahead, behind=pair.behind)[COLUMNS]

    def heaviest_columns(self, most: int) -> Iterator[tuple[int, str, np.ndarray]]:
        """Those whose terms vary most: position, name, and the term of each judged row."""
        pairs = zip(self._bins, self._terms, strict=True)
        terms = [term[bins[self.n_fitted :], 1] for bins, term in pairs]
        for place in np.argsort([-term.std() for term in terms])[:most]:
            yield self.positions[place], self._names[place], terms[place]

    @property
    def _names(self) -> list[str]:
        return [self.table[i].name or f"x{i}" for i in self.positions]

    def strongest(self, disparity: Disparity | None) -> list[int]:
        """The positions of the columns that widen the gap, the strongest first."""
        pair = self._pair(disparity)
        if pair is None:
            return []
        least = _LEAST_SHARE_DROPPED * pair.gap(self._scales[:, 0])
        gaps = dict(zip(self.positions, self._gaps(pair), strict=True))
        return sorted((i for i in gaps if gaps[i] > least), key=lambda i: -gaps[i])

    def _gaps(self, pair: _Pair) -> list[float]:
        return [pair.gap(term[bins, 0]) for bins, term in zip(self._bins, self._terms, strict=True)]

    def _pair(self, disparity: Disparity | None) -> _Pair | None:
        if disparity is None or self.judged.scores is None:
            return None
        first, second = disparity.widest_pair(self.judged.confusion)
        is_judged = np.arange(len(self._scales)) >= self.n_fitted
        pair = _Pair(first.name, second.name, self._weight(first), self._weight(second), is_judged)
        if not (pair.in_ahead[is_judged].any() and pair.in_behind[is_judged].any()):
            return None
        return pair if pair.gap(self._scales[:, 0]) >= 0 else pair.swapped()

    def _weight(self, subgroup: Subgroup) -> np.ndarray:
        """Each row's weight if it is behind the subgroup's rate, and else 0."""
        weights = []
        for rows in (self.fitted.part.counted, self.judged.part.counted):
            weight = subgroup.cells.ravel()[rows.cell] * (
                1.0 if rows.weight is None else rows.weight
            )
            weights.append(np.bincount(rows.given_row, weight))
        return np.concatenate(weights)


def strongest_drivers(study: Study, most: int) -> list[Hidden]:
    """The strongest driver, the two strongest and so on, by the calibration rows alone."""
    drivers = Drivers(study, study.on_calibration)
    strongest = drivers.strongest(study.on_calibration.disparity)
    # A model needs some column.
    most = min(most, len(strongest), len(drivers.positions) - 1)
    return [drivers.hidden(strongest[:count]) for count in range(1, most + 1)]


def _bins(fitted: Column, judged: Column) -> np.ndarray:
    """Each row's bin, from 0. Only the fitted rows say what the bins are."""
    n_fitted = len(fitted.values)
    if all(column.values.dtype.kind in "iuf" for column in (fitted, judged)):
        values = np.concatenate([to_floats(fitted), to_floats(judged)])
        edges = _edges(values[:n_fitted])
        return np.where(np.isnan(values), len(edges) + 1, edges.searchsorted(values))
    joined = pd.concat([pd.Series(fitted.values), pd.Series(judged.values)]).array
    if joined.dtype.kind in "mM":
        ranks = pd.Series(joined).rank().to_numpy()
        return _bins(
            fitted._replace(values=ranks[:n_fitted]), judged._replace(values=ranks[n_fitted:])
        )
    codes = factorize(fitted._replace(values=joined), allow_missing=True)[0] + 1
    is_common = np.bincount(codes[:n_fitted], minlength=codes.max() + 1) >= _FEWEST_IN_A_CATEGORY
    return (is_common.cumsum() * is_common)[codes]


def _edges(values: np.ndarray) -> np.ndarray:
    """The quantiles of the distinct values serve a column that is mostly one value."""
    known = values[~np.isnan(values)]
    if not len(known):
        return known
    distinct = np.unique(known)
    count = int(np.clip(len(known) // _ROWS_A_QUANTILE, 2, _MOST_QUANTILES))
    quantiles = np.arange(count) / count
    of_rows = np.quantile(known, quantiles[1:], method="lower")
    return np.union1d(of_rows, np.quantile(distinct, quantiles, method="lower"))
