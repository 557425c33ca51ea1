"""The fitted rule of score adjustment."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from ...columns import column_shifts
from ...evidence import describe_fairness
from ...problem import Fairness
from ...proxies import Proxy, caveats, proxy_frame
from ...rules import Cases, ScoreScale, write_value
from ...support import ArrayLike, ColumnKey, Label, MatrixLike, shared_entries, whole_if_possible
from .._blind_score_rule import BlindScoreRule
from .._entries import BLIND_RULE_ENTRIES, RULE_ENTRIES
from .._time_limit import STOPPED_EARLY
from ..correction import Cutoff, Link
from ._reasons import reasons
from ._table import Entry, PointsTable

# A longer table is printed by its largest entries.
_MOST_ENTRIES_PRINTED = 60


@shared_entries(RULE_ENTRIES)
@dataclass(frozen=True, eq=False, repr=False)
class ScoreAdjustmentRule(BlindScoreRule):
    """A table of points that are added to the model's score, and one cut-off for everybody.

    A probability is turned into log-odds first. Any other score keeps its own scale.

    Attributes
    ----------
    table : PointsTable
        The points. `to_frame` shows them.
    link : Link
        The scale that the points are added on.
    cutoff : float
        The worst adjusted score that is accepted.
    min_score : float or None
        The worst score from the model that can be accepted, whatever the points.
    optimism : ndarray of shape (n_groups, 2)
        How much more weight of each group's negatives and positives it accepts on its own rows
        than if no row had had a say in its own points.
    $reached_time_limit
    $fairness
    $scale

    See Also
    --------
    fair_odt_adapters.fairlearn.ScoreAdjustmentClassifier : Fits this rule, as its ``rule_``.
    SegmentRule : A threshold for each segment of X.

    Examples
    --------
    >>> from fair_odt_adapters.fairlearn import ScoreAdjustmentClassifier
    >>> rng = np.random.default_rng(0)
    >>> renter = rng.integers(2, size=2000)
    >>> groups = np.where(rng.random(2000) < 0.8, renter, 1 - renter)
    >>> X = pd.DataFrame({"score": rng.beta(3 - renter, 2), "renter": renter})
    >>> y = rng.random(2000) < X["score"]
    >>> model = ScoreAdjustmentClassifier("precomputed", score_column="score")
    >>> rule = model.fit(X, y, sensitive_features=groups).rule_
    >>> np.sign(rule.to_frame()["points"]).to_dict()
    {('renter', 'at most 0'): -1.0, ('renter', 'above 0'): 1.0}
    """

    kind = "score_adjustment"

    fairness: Fairness
    table: PointsTable
    link: Link
    cutoff: float
    min_score: float | None
    optimism: np.ndarray
    reached_time_limit: bool = False
    scale: ScoreScale | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "classes", self.problem.labels.classes)

    def mirrored(self) -> Self:
        return replace(
            self,
            table=self.table.negated(),
            link=self.link.mirrored(),
            cutoff=0 - self.cutoff,
            min_score=None if self.min_score is None else 0 - self.min_score,
        )

    # Deciding.

    @property
    def _cutoff(self) -> Cutoff:
        return Cutoff(self.link, self.cutoff, self.min_score, -1 if self.lower_is_better else 1)

    def _scores_and_points(self, cases: Cases) -> tuple[np.ndarray, np.ndarray]:
        return self._checked_scores(cases), self.table.total(*self.table.read(cases.X))

    def chances(self, cases: Cases) -> np.ndarray:
        accepted = self._cutoff.accepts(*self._scores_and_points(cases))
        return self.problem.labels.both_columns(accepted)

    @shared_entries(RULE_ENTRIES, BLIND_RULE_ENTRIES)
    def adjusted_scores(self, X: MatrixLike, *, scores: ArrayLike | None = None) -> np.ndarray:
        """The score, or a probability's log-odds, plus the points. X and the scores are required.

        Parameters
        ----------
        $X
        $scores

        Returns
        -------
        ndarray of shape (n_samples,)
            What is compared with `cutoff`.
        """
        read, points = self._scores_and_points(Cases(X, scores))
        return self.link(read) + points

    @shared_entries(RULE_ENTRIES, BLIND_RULE_ENTRIES)
    def decision_function(self, X: MatrixLike, *, scores: ArrayLike | None = None) -> np.ndarray:
        """The adjusted score, measured from the cut-off. X and the scores are both required.

        Parameters
        ----------
        $X
        $scores

        Returns
        -------
        ndarray of shape (n_samples,)
            Above 0 exactly where the decision is ``classes_[1]``, as in scikit-learn. For somebody
            whom `min_score` refuses, it is no better than their distance from that.
        """
        margins = self._cutoff.margins(*self._scores_and_points(Cases(X, scores)))
        return margins if self.problem.labels.positive else -margins

    # Explaining.

    @property
    def columns(self) -> list[str]:
        return [self.table.features.names[each.bins.column] for each in self.table.columns]

    @property
    def _titles_by_key(self) -> Mapping[ColumnKey, str]:
        return self.table.features.titles_by_key

    @property
    def proxies(self) -> tuple[Proxy, ...]:
        return self.table.proxies

    @property
    def reads_groups(self) -> tuple[str, ...]:
        """The columns that hold the groups, if the model's scores depend on them."""
        return self.table.reads_groups

    @property
    def stand_ins(self) -> pd.DataFrame:
        """How well each test reveals the group, strongest first. `Tree.stand_ins` has details."""
        return proxy_frame(self.table.proxies)

    @property
    def passed_over(self) -> pd.DataFrame:
        """The close proxies that the fit did not allow. `Tree.passed_over` has details."""
        return proxy_frame(self.table.passed_over)

    def shifts(self, cases: Cases) -> list[str]:
        _, values = self.table.read(cases.X)
        return super().shifts(cases) + column_shifts(self.table.features, values)

    def _reasons(
        self,
        cases: Cases,
        decided: np.ndarray,
        favourable: int | None,
        fixed_columns: frozenset[str],
    ) -> pd.DataFrame:
        if favourable not in (None, self.problem.labels.positive):
            raise ValueError(
                f"The points count toward {self.problem.labels.pos_label!r}. For reasons toward "
                "the other label, fit with that one as pos_label."
            )
        scores = self._checked_scores(cases)
        _, values = self.table.read(cases.X)
        return reasons(self.table, self._cutoff, self.scale, values, scores, fixed_columns)

    def _write_sql(
        self, names: Mapping[str, str], dialect: str, valid_scores: tuple[float, float]
    ) -> str:
        # Late, because it imports SQLGlot.
        from ...rules.points_sql import write_points_sql

        labels = self.problem.labels
        return write_points_sql(
            self.table.conditions(),
            clip=self.link.clip,
            operator="<=" if self.lower_is_better else ">=",
            cutoff=self.cutoff,
            min_score=self.min_score,
            decisions=(labels.pos_label, labels.classes[1 - labels.positive]),
            names=names,
            dialect=dialect,
            valid_scores=valid_scores,
        )

    @property
    def figures(self) -> str:
        # A certified rule's figures are from rows that had no say in it.
        optimism = None if self.problem.certificate else self.optimism
        return describe_fairness(self.fairness, self.n_choices, optimism)

    def summary(self) -> str:
        table = self.table
        heading = "Score adjustment: no points, only a cut-off."
        if table.columns:
            n_columns = len(table.columns)
            columns = "one column" if n_columns == 1 else f"{n_columns} columns"
            heading = f"Score adjustment: points for {columns}, and one cut-off for everybody."
        notes = caveats(table.features, table.reads_groups, table.proxies, table.passed_over)
        lines = [heading, self._decision_words() + notes, self.figures]
        n_entries = len(self.to_frame())
        if n_entries > _MOST_ENTRIES_PRINTED:
            lines.append(
                f"Below are the {_MOST_ENTRIES_PRINTED} entries that weigh most. to_frame() has "
                f"all {n_entries}."
            )
        if self.reached_time_limit:
            lines.append(STOPPED_EARLY)
        return "\n".join(lines)

    def _decision_words(self) -> str:
        labels = self.problem.labels
        refusal = labels.classes[1 - labels.positive]
        comparison = "at most" if self.lower_is_better else "at least"
        if self._cutoff.direction * self.cutoff == np.inf:
            return f"The decision is {refusal!r} for everybody."
        tests = []
        if np.isfinite(self.cutoff):
            score = "the score" if self.link.clip is None else "ln(score / (1 - score))"
            adjusted = f"{score} plus the points" if self.table.columns else score
            tests.append(f"{adjusted} is {comparison} {self.cutoff!r}")
        if self.min_score is not None:
            tests.append(f"the score itself is {comparison} {self.min_score!r}")
        if not tests:
            return f"The decision is {labels.pos_label!r} for everybody."
        condition = " and ".join(tests)
        return f"The decision is {labels.pos_label!r} if {condition}, and {refusal!r} otherwise."

    def to_frame(self) -> pd.DataFrame:
        """The table of points.

        Returns
        -------
        DataFrame
            By ``column`` and ``condition``: the ``points``, and the rule's ``rows`` that got them,
            counted by their ``sample_weight``. Each column's points average about 0. A missing
            value that is not listed gets 0.
        """
        table = pd.DataFrame(list(self.table.entries()), columns=list(Entry._fields))
        if len(table):
            table["rows"] = whole_if_possible(table["rows"].to_numpy())
        return table.set_index(["column", "condition"])

    def shown_frame(self) -> pd.DataFrame:
        table = self.to_frame()
        weight = (table["points"].abs() * table["rows"]).to_numpy(dtype=float)
        heaviest = np.sort(np.argsort(-weight, kind="stable")[:_MOST_ENTRIES_PRINTED])
        shown = table.iloc[heaviest]
        return shown.assign(points=[f"{points:+}" for points in shown["points"]])

    # Storing.

    def to_document(self) -> dict[str, object]:
        # Late, because it imports pydantic.
        from ._document import write_optimism, write_table

        return {
            "log_odds_clip": self.link.clip,
            "cutoff": write_value(self.cutoff),
            "min_score": write_value(self.min_score),
            "reached_time_limit": self.reached_time_limit,
            "groups": write_optimism(self.optimism),
            **write_table(self.table),
        }

    @classmethod
    def from_document(
        cls, document: Mapping[str, object], classes: tuple[Label, ...], fairness: Fairness | None
    ) -> Self:
        from ._document import ScoreAdjustmentDocument

        stored = ScoreAdjustmentDocument.model_validate(document)
        if fairness is None:
            raise ValueError("It lacks its groups.")
        return cls(
            fairness,
            stored.table(),
            Link(stored.log_odds_clip),
            stored.cutoff,
            stored.min_score,
            stored.optimism(len(fairness.accepted)),
            stored.reached_time_limit,
        )
