"""Segment thresholds: a small tree cuts X into segments, and each has its own threshold.

A (segment, threshold) pair accepts a known weight in each cell, so an integer program can choose
one for each segment under the true groups' rates. The rule itself never reads the group.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from ...inputs import check_aligned, check_number
from ...problem import Fairness, InfeasibleConstraintError, Problem, Rows
from ...rules import Cases, Clause, ScoreScale, write_values
from ...solvers import SolverError
from ...trees import RuleOnTree, Tree, find_proxies
from .._choices import Choices
from .._curves import Curve
from .._score_rule import mirrored_end
from .._time_limit import (
    STOPPED_EARLY,
    check_time_limit,
    deadline_after,
    halfway_to,
    out_of_time,
    warn_of_time_limit,
)
from ._segments import Segmentable, grow_segments

# Up to this many rows every threshold is tried, and the best are proved. Beyond it there are about
# this many in all, and the solver stops once it is within this share of the objective's range.
_MOST_CUTS, _CLOSE_ENOUGH = 1000, 5e-4


@dataclass(frozen=True, eq=False, repr=False)
class SegmentRule(RuleOnTree):
    """A threshold on the model's score for each segment of X.

    Attributes
    ----------
    tree : Tree
        Its leaves are the segments.
    thresholds : tuple of float
        For each of ``tree.leaves``, the least score that is accepted; if lower scores are better,
        the greatest.
    optimality_gap : float
        The most that other candidate thresholds, in these segments, could add to the objective.
    reached_time_limit : bool
        Whether the time limit cut short the segments' growth or the choice of thresholds.
    """

    kind = "segment_thresholds"
    takes_scores = True

    fairness: Fairness
    tree: Tree
    thresholds: tuple[float, ...]
    optimality_gap: float
    reached_time_limit: bool = False
    scale: ScoreScale | None = None

    def __post_init__(self) -> None:
        vars(self)["classes"] = self.tree.classes

    def chances(self, cases: Cases) -> np.ndarray:
        if cases.scores is None:
            raise ValueError("This rule takes the model's scores as well as X. Pass scores=.")
        check_aligned(X=cases.X, scores=cases.scores)
        segment = np.searchsorted(self.tree.leaves, self.tree.apply(cases.X))
        scores, limits = self.read_scores(cases.scores), np.array(self.thresholds)[segment]
        accepted = scores <= limits if self.lower_is_better else scores >= limits
        return self.problem.labels.both_columns(accepted)

    def mirrored(self) -> Self:
        """Which side of a threshold is accepted follows from the `scale`."""
        return replace(self, thresholds=tuple(0 - limit for limit in self.thresholds))

    def predict_proba(
        self, X: Any, *, scores: Any = None, sensitive_features: Any = None
    ) -> np.ndarray:
        """The probability of each decision, which is 0 or 1. Groups are not used."""
        return self.chances(Cases(X, scores))

    def predict(self, X: Any, *, scores: Any = None, sensitive_features: Any = None) -> np.ndarray:
        """A decision for each row of X and its score. Groups are not used."""
        return self.decide(Cases(X, scores))

    def clauses(self) -> list[Clause]:
        above, limits = self.problem.labels.positive, self.thresholds
        if self.lower_is_better:
            above = 1 - above
            limits = tuple(mirrored_end(-limit) for limit in limits)
        return [
            Clause(segment.conditions, decision, span)
            for segment, limit in zip(self.tree.clauses(), limits, strict=True)
            for decision, span in ((above, (limit, np.inf)), (1 - above, (-np.inf, limit)))
            if span[0] < span[1]
        ]

    def summary(self) -> str:
        direction = "downward" if self.lower_is_better else "upward"
        text = (
            f"Segment thresholds: decide {self.problem.labels.pos_label!r} from each of "
            f"{len(self.thresholds)} segments' threshold "
            f"{direction}.{self.tree.caveats}\n{self.figures}"
        )
        return f"{text}\n{STOPPED_EARLY}" if self.reached_time_limit else text

    @property
    def n_choices(self) -> int:
        return len(self.thresholds)

    def to_frame(self) -> pd.DataFrame:
        """Each segment's threshold, its rows, and its conditions.

        A missing value counts as above any number, and as other than any category.
        """
        rows = self.tree.to_frame()["rows"].sort_index().rename_axis("segment")
        words = [
            "; ".join(c.words for c in each.conditions) or "always" for each in self.tree.clauses()
        ]
        table = pd.DataFrame({"threshold": self.thresholds, "rows": rows, "condition": words})
        return table.sort_values("threshold")

    def to_document(self) -> dict[str, Any]:
        own = {"thresholds": write_values(self.thresholds), "optimality_gap": self.optimality_gap}
        own["reached_time_limit"] = self.reached_time_limit
        return own | self.tree.to_document()

    @classmethod
    def from_document(
        cls, document: Mapping[str, Any], classes: tuple[Any, ...], fairness: Fairness | None
    ) -> Self:
        from .._documents import SegmentDocument

        keys = SegmentDocument.model_fields
        own = SegmentDocument.model_validate({k: document[k] for k in keys if k in document})
        tree = Tree.from_document(
            {k: document[k] for k in document if k not in keys}, classes, None
        )
        if fairness is None or len(own.thresholds) != len(tree.leaves):
            raise ValueError("It lacks its groups, or a threshold for each leaf.")
        return cls(
            fairness, tree, tuple(own.thresholds), own.optimality_gap, own.reached_time_limit
        )


def check_segments(max_segments: int | str, time_limit: float) -> None:
    if max_segments != "auto":
        check_number('max_segments, unless it is "auto",', max_segments, 1, 256, whole=True)
    check_time_limit(time_limit)


def fit_segment_thresholds(
    problem: Problem,
    data: Segmentable,
    rows: Rows,
    spare: Rows | None,
    *,
    max_segments: int | str,
    time_limit: float,
) -> SegmentRule:
    """Grow the segments, and choose the best feasible threshold for each.

    The segments grow on the `spare` rows if there are any, so that they cannot fit the luck of the
    rule's own. They may take half of the time.
    """
    deadline, n_rows = deadline_after(time_limit), len(rows.positions)
    enough = spare is not None and spare.total()[problem.weight > 0].all()
    most = None if max_segments == "auto" else int(max_segments)
    growing = spare if spare and enough else rows
    tree, is_grown = grow_segments(problem, data, growing, most, rows, halfway_to(deadline))
    leaf, scores = rows.kept(tree.route(len(data.scores), data.values)), rows.kept(data.scores)
    order = np.argsort(-scores)
    order = order[np.argsort(leaf[order].astype(np.int16), kind="stable")]
    segments = np.split(order, leaf[order].searchsorted(tree.leaves[1:]))
    stride = max(1, len(order) // _MOST_CUTS) if n_rows > _MOST_CUTS else 1
    offers = [_options(problem, rows, members, scores[members], stride) for members in segments]
    choices = Choices.of(problem, [offer[1:] for offer in offers], deadline)
    constants = [choices.starts, np.append(choices.starts[1:], len(choices.gain)) - 1]
    within = (
        _CLOSE_ENOUGH * (np.abs(problem.coefficients) @ problem.label_costs) * (n_rows > _MOST_CUTS)
    )
    try:
        advice = "Loosen a bound, or raise max_segments."
        pick, finished, lead = choices.best_or_raise(
            "Segment thresholds", advice, constants, within
        )
    except InfeasibleConstraintError as error:
        if is_grown:
            raise
        # The segments that there was no time to grow might have met the bounds.
        raise out_of_time() from error
    if not (is_grown and finished):
        warn_of_time_limit("Segment thresholds", lead if is_grown else np.inf)

    thresholds = np.concatenate([offer[0] for offer in offers])[pick]
    accepts = scores >= thresholds[np.searchsorted(tree.leaves, leaf)]
    fairness = problem.outcome(rows.total(accepts), rows.accepted_cost(accepts))
    if not problem.is_met(fairness.accepted):
        raise SolverError("The thresholds that were found miss the constraints on the data.")
    label = rows.positive == problem.labels.positive
    counts = np.bincount(2 * leaf + label, rows.weight, 2 * len(tree.splits)).reshape(-1, 2)
    proxies = find_proxies(tree.features, tree.tests, data.values, rows)
    tree = replace(
        tree, counts=tree.sum_upward(counts), proxies=proxies, reads_groups=data.reads_groups
    )
    return SegmentRule(
        fairness, tree, tuple(thresholds.tolist()), lead, not (is_grown and finished)
    )


def _options(
    problem: Problem, rows: Rows, members: np.ndarray, scores: np.ndarray, stride: int
) -> tuple[np.ndarray, sparse.csr_array, np.ndarray]:
    """A segment's thresholds, about `stride` rows apart, and what each accepts and gains."""
    ends = np.append(np.flatnonzero(scores[1:] != scores[:-1]) + 1, len(scores))
    ends = np.unique(
        ends[ends.searchsorted(np.append(np.arange(1, len(scores), stride), ends[-1]))]
    )
    option, width = ends.searchsorted(np.arange(len(scores)), "right") + 1, problem.weight.size
    positive, weight = rows.positive[members], None if rows.weight is None else rows.weight[members]
    stake = (1 if weight is None else weight) * (1 if rows.cost is None else rows.cost[members])
    cell = option * width + 2 * rows.block[members] + positive
    cells = np.bincount(cell, weight, (len(ends) + 1) * width).reshape(-1, width).cumsum(axis=0)
    gain = np.bincount(option, problem.coefficients[positive * 1] * stake).cumsum()
    levels = Curve(scores[ends - 1], scores[np.append(0, ends[:-1])], np.empty(0))
    thresholds = np.array([levels.threshold(cut) for cut in range(len(gain))])
    return thresholds, sparse.csr_array(cells.astype(float)), gain
