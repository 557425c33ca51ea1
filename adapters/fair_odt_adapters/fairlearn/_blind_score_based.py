"""What the post-processors that decide from the score and the columns of X share."""

from abc import abstractmethod
from dataclasses import replace
from typing import ClassVar, TypedDict

import numpy as np

from fair_odt_plugins import MethodInfo
from fair_odt_plugins.columns import SpecialCodes, read_table, refuse_coded_scores
from fair_odt_plugins.inputs import (
    Columns,
    Hidden,
    ScoreColumn,
    as_list,
    check_number,
    select_columns,
)
from fair_odt_plugins.postprocessing import MonotonicConstraints, ScoredColumns
from fair_odt_plugins.proxies import (
    MAX_PROXY_STRENGTH,
    check_max_proxy_strength,
    find_hidden,
    reads,
)
from fair_odt_plugins.rules import Cases
from fair_odt_plugins.support import (
    ArrayLike,
    ColumnKey,
    ColumnKeys,
    MatrixLike,
    listing,
    shared_entries,
)

from ._base import FittedRule, PostProcessor
from ._entries import BLIND_ENTRIES, ENTRIES
from ._prepared import PreparedFit


class ColumnsAndScores(TypedDict):
    X: MatrixLike
    scores: np.ndarray


class BlindScorePostProcessor(PostProcessor[FittedRule, ScoredColumns]):
    """A post-processor that decides from the model's score and X, without the group.

    A subclass implements `_chosen_columns` and `_fit_rule`. It takes `score_column`,
    `monotonic_cst`, `min_score`, and a parameter that limits the columns which its rule reads. The
    ``columns_parameter`` of its `method_info` is that parameter's name.
    """

    _is_blind = True

    method_info: ClassVar[MethodInfo]
    score_column: ColumnKey | None
    monotonic_cst: MonotonicConstraints | None = None
    min_score: float | None = None
    special_codes: SpecialCodes | None = None
    max_proxy_strength: float | None = MAX_PROXY_STRENGTH

    @abstractmethod
    def _chosen_columns(self) -> ColumnKeys | None:
        """The only columns that the user lets the rule read, or None for no such limit."""

    def _only_weakens(self) -> bool:
        """Whether the rule takes away columns' effects, for which it needs all the model's."""
        return False

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.score_column is not None and not self._is_precomputed():
            raise ValueError('score_column is for estimator="precomputed".')
        if self.min_score is not None:
            check_number("min_score", self.min_score, -np.inf, np.inf)
        check_max_proxy_strength(self.max_proxy_strength)

    def _count(self, cases: Cases, fit: PreparedFit[None]) -> PreparedFit[ScoredColumns]:
        X = cases.X
        table = Columns(read_table(X))
        # An X with a shape is searched as it is, for the sake of a sparse matrix or an index.
        searched = X if hasattr(X, "shape") else table
        hidden = find_hidden(
            searched,
            self.sensitive_columns,
            cases.sensitive_features,
            self._optional.missing_groups,
        )
        readable = self._readable_columns(table, hidden)
        unread = set(hidden.positions)
        if self._is_precomputed():
            position = self._score_position(table, hidden, readable)
            refuse_coded_scores(table, position, self.special_codes)
            unread.add(position)
            fit = replace(fit, scorer=ScoreColumn(table[position].name or position, len(table)))
            fit = self._estimating_outcomes(X, fit)
        merit, scale = self._merit(X, fit)

        test = fit.certifying_test
        certifying_rows = np.empty(0, dtype=int) if test is None else test.rows.positions
        others = frozenset(range(len(table))) - readable - unread
        if not self._only_weakens():
            unread |= others
        elif not self._is_precomputed():
            # A column that the model ignores would be credited with a like one's effect.
            each = (Hidden((i,), (table[i].name,), len(table)) for i in readable | others)
            unread.update(one.positions[0] for one in each if not reads(fit.scorer, one, X))
        columns = ScoredColumns.of(table, unread, merit, certifying_rows, self.special_codes)
        features = replace(columns.features, hidden=hidden.titles)
        columns = replace(columns, features=features, background=others - unread)
        judged_rows = fit.rows if fit.spare is None else fit.rows.joined(fit.spare)
        columns = columns.without_close_proxies(judged_rows, self.max_proxy_strength)
        columns = columns.with_directions(table, self.monotonic_cst)
        if self.min_score is not None:
            least_score = -self.min_score if scale.lower_is_better else self.min_score
            columns = replace(columns, least_score=float(least_score))
        if self._is_prefit() and reads(fit.scorer, hidden, X):
            names = tuple(columns.features.names[i] for i in hidden.positions)
            columns = replace(columns, reads_groups=names)
        return replace(fit, scale=scale, cases=Cases(X, merit)).with_counts(columns)

    def _readable_columns(self, table: Columns, hidden: Hidden) -> set[int]:
        """The columns that the user chose, or else all that do not hold the groups."""
        keys = self._chosen_columns()
        if keys is None:
            return set(range(len(table))).difference(hidden.positions)
        parameter = str(self.method_info.columns_parameter)
        chosen = set(select_columns(table, keys, parameter))
        if holding_groups := chosen.intersection(hidden.positions):
            names = listing(table[i].name or i for i in sorted(holding_groups))
            raise ValueError(f"{parameter} has {names}, which holds the groups.")
        return chosen

    def _score_position(self, table: Columns, hidden: Hidden, readable: set[int]) -> int:
        """The column of precomputed scores: `score_column`, or the one that has no other use."""
        unused = set(range(len(table))).difference(hidden.positions)
        if self._chosen_columns() is not None:
            unused -= readable
        named = select_columns(table, as_list(self.score_column), "score_column")
        candidates = named or list(unused)
        if len(candidates) != 1:
            raise ValueError('With estimator="precomputed", name the scores with score_column.')
        return candidates[0]

    @shared_entries(ENTRIES, BLIND_ENTRIES)
    def rule_inputs(
        self,
        X: MatrixLike,
        sensitive_features: ArrayLike | None = None,
        control_features: ArrayLike | None = None,
    ) -> ColumnsAndScores:
        """These rows as the keyword arguments of `rule_`'s methods.

        Parameters
        ----------
        $X
        $sensitive_features
        $control_features

        Returns
        -------
        dict
            ``X`` and the model's ``scores``.
        """
        return {"X": X, "scores": self.model_scores(X)}

    @shared_entries(ENTRIES, BLIND_ENTRIES)
    def predict(
        self,
        X: MatrixLike,
        *,
        sensitive_features: ArrayLike | None = None,
        control_features: ArrayLike | None = None,
    ) -> np.ndarray:
        """A decision for each row.

        Parameters
        ----------
        $X
        $sensitive_features
        $control_features

        Returns
        -------
        ndarray of shape (n_samples,)
            One of `classes_` for each row.
        """
        cases = Cases(**self.rule_inputs(X))
        return self.rule_.decide(cases)

    @shared_entries(ENTRIES, BLIND_ENTRIES)
    def predict_proba(
        self,
        X: MatrixLike,
        *,
        sensitive_features: ArrayLike | None = None,
        control_features: ArrayLike | None = None,
    ) -> np.ndarray:
        """The probability of each *decision*, which is 0 or 1.

        Parameters
        ----------
        $X
        $sensitive_features
        $control_features

        Returns
        -------
        ndarray of shape (n_samples, 2)
            In the order of `classes_`.
        """
        cases = Cases(**self.rule_inputs(X))
        return self.rule_.chances(cases)
