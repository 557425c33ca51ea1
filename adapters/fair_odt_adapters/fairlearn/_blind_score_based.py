"""What the post-processors that decide from the score and the columns of X share."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from fair_odt_plugins import MethodInfo
from fair_odt_plugins.columns import SpecialCodes, read_table, refuse_coded_scores
from fair_odt_plugins.fitting import FitData, FitOptions, Posed
from fair_odt_plugins.inputs import (
    BinaryLabels,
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
from fair_odt_plugins.rules import ScoreRange
from fair_odt_plugins.support import (
    ColumnKey,
    ColumnKeys,
    MissingGroups,
    listing,
)

from ._base import FittedRule, PostProcessor, PredictMethod
from ._prepared import PreparedFit, ScoreSource


@dataclass(kw_only=True, eq=False, repr=False)
class BlindScorePostProcessor(PostProcessor[FittedRule]):
    """A post-processor that decides from the model's score and X, without the group.

    A subclass implements `solve`, whose counts are `ScoredColumns`. It takes `score_column`,
    `monotonic_cst`, `min_score`, and a parameter that limits the columns which its rule reads. The
    ``columns_parameter`` of its `method_info` is that parameter's name.
    """

    method_info: ClassVar[MethodInfo]
    predict_method: PredictMethod = "auto"
    lower_is_better: bool = False
    score_range: ScoreRange | None = None
    missing_groups: MissingGroups = "error"
    score_column: ColumnKey | None = None
    monotonic_cst: MonotonicConstraints | None = None
    min_score: float | None = None
    special_codes: SpecialCodes | None = None
    max_proxy_strength: float | None = MAX_PROXY_STRENGTH

    def _chosen_columns(self) -> ColumnKeys | None:
        """The only columns that the user lets the rule read, or None for no such limit."""
        return getattr(self, str(self.method_info.columns_parameter))

    def _only_weakens(self) -> bool:
        """Whether the rule takes away columns' effects, for which it needs all the model's."""
        return False

    def fit_options(self) -> FitOptions:
        options = super().fit_options()
        if self.score_column is not None and not self._is_precomputed():
            raise ValueError('score_column is for estimator="precomputed".')
        if self.min_score is not None:
            check_number("min_score", self.min_score, -np.inf, np.inf)
        check_max_proxy_strength(self.max_proxy_strength)
        return replace(options, is_blind=True, is_exact=False)

    def _find_hidden(self, data: FitData, table: Columns) -> Hidden:
        # An X with a shape is searched as it is, for the sake of a sparse matrix or an index.
        searched = data.X if hasattr(data.X, "shape") else table
        missing_groups = self.fit_options().missing_groups
        return find_hidden(
            searched, self.sensitive_columns, data.sensitive_features, missing_groups
        )

    def _given_scorer(self, data: FitData, labels: BinaryLabels) -> ScoreSource:
        """Precomputed scores are in `score_column`, or else in the one that has no other use."""
        if not self._is_precomputed():
            return super()._given_scorer(data, labels)
        table = Columns(read_table(data.X))
        candidates = select_columns(table, as_list(self.score_column), "score_column")
        if not candidates:
            chosen = as_list(self._chosen_columns())
            used = select_columns(table, chosen, str(self.method_info.columns_parameter))
            used += self._find_hidden(data, table).positions
            candidates = [i for i in range(len(table)) if i not in used]
        if len(candidates) != 1:
            raise ValueError('With estimator="precomputed", name the scores with score_column.')
        (position,) = candidates
        refuse_coded_scores(table, position, self.special_codes)
        return ScoreColumn(table[position].name or position, len(table))

    def prepare_rows(self, data: FitData, posed: Posed) -> PreparedFit:
        X = data.X
        table = Columns(read_table(X))
        hidden = self._find_hidden(data, table)
        readable = self._readable_columns(table, hidden)
        fit = super().prepare_rows(data, posed)
        unread = set(hidden.positions)
        if isinstance(fit.scorer, ScoreColumn):
            unread.update(select_columns(table, [fit.scorer.key], "score_column"))
        test = fit.certifying_test
        certifying_rows = np.empty(0, dtype=int) if test is None else test.rows.positions
        others = frozenset(range(len(table))) - readable - unread
        if not self._only_weakens():
            unread |= others
        elif not self._is_precomputed():
            # A column that the model ignores would be credited with a like one's effect.
            each = (Hidden((i,), (table[i].name,), len(table)) for i in readable | others)
            unread.update(one.positions[0] for one in each if not reads(fit.scorer, one, X))
        columns = ScoredColumns.of(
            table, unread, np.asarray(fit.cases.scores), certifying_rows, self.special_codes
        )
        features = replace(columns.features, hidden=hidden.titles)
        columns = replace(columns, features=features, background=others - unread)
        columns = columns.without_close_proxies(fit.known_rows, self.max_proxy_strength)
        columns = columns.with_directions(table, self.monotonic_cst)
        if self.min_score is not None:
            least_score = -self.min_score if self.fit_options().lower_is_better else self.min_score
            columns = replace(columns, least_score=float(least_score))
        if self._is_prefit() and reads(fit.scorer, hidden, X):
            names = tuple(columns.features.names[i] for i in hidden.positions)
            columns = replace(columns, reads_groups=names)
        return replace(fit, counts=columns)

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
