"""Reject-option classification (Kamiran, Karim and Zhang, 2012).

Around a centre lies a critical region, with both ends inside it. There, *raised* groups are
accepted and *lowered* groups are rejected. Elsewhere a score above the centre is accepted.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import logit

from ..inputs import as_list, check_number
from ..problem import Fairness, Problem, check_supported
from ._curves import Curve
from ._margins import KEEP, LOWER, RAISE, MarginSearch, just_above
from ._score_rule import ScoreRule, Steps, accepted_weight, outcome

ACTIONS = {RAISE: "raise", LOWER: "lower", KEEP: "keep"}


@dataclass(frozen=True, eq=False, repr=False)
class RejectOptionRule(ScoreRule):
    """A fitted reject-option rule.

    Attributes
    ----------
    actions : tuple of {"raise", "lower", "keep"}
        What happens to each group inside its critical region.
    centres : tuple of float
        The centre of each group's critical region, which is the same within a stratum.
    """

    kind = "reject_option"

    actions: tuple[str, ...]
    centres: tuple[float, ...]

    def summary(self) -> str:
        return (
            f"Reject option: decide {self.problem.labels.pos_label!r} from each group's threshold "
            f"upward.\n{self.fairness}"
        )

    def to_frame(self) -> pd.DataFrame:
        """Each group's action, margin and resulting threshold, and its fitted rates."""
        thresholds = np.array([steps.thresholds[0] for steps in self.steps])
        return self._frame(
            action=self.actions,
            centre=self.centres,
            margin=np.abs(thresholds - self.centres),
            threshold=thresholds,
        )

    def to_document(self) -> dict[str, Any]:
        return {"groups": self._groups(action=self.actions, centre=self.centres)}

    @classmethod
    def from_document(
        cls, document: Mapping[str, Any], classes: tuple[Any, ...], fairness: Fairness | None
    ) -> Self:
        from ._documents import RejectDocument

        groups = RejectDocument.model_validate(document).groups
        return cls._from_groups(fairness, groups, "action", "centre")


def fit_reject_option(
    problem: Problem,
    curves: Sequence[Curve],
    *,
    theta: float | None = None,
    threshold: float | str = 0.5,
    raised_groups: Any = None,
    lowered_groups: Any = None,
    log_odds: bool = False,
) -> RejectOptionRule:
    """The published rule for a given `theta`, or else the best feasible one.

    With `log_odds`, the scores are log-odds, while `theta` and `threshold` stay probabilities.
    """
    check_region(theta, threshold, log_odds)
    scale = logit if log_odds else float
    searches_centre = isinstance(threshold, str)
    centre = float(scale(0.5 if searches_centre else threshold))
    if not log_odds and (theta is not None or threshold == 0.5):
        _require_probabilities(curves)
    roles = _named_roles(problem, raised_groups, lowered_groups)
    if roles is None:
        roles = _learned_roles(problem, curves, centre)

    moves = "" if searches_centre else 'try threshold="auto", '
    advice = (
        f"Loosen the bound, {moves}name other groups to raise and lower, or use randomized "
        "thresholds."
    )
    if theta is not None:
        check_supported("theta, which enforces no bound,", problem.constraints)
        float32 = all((curve.lowest.astype(np.float32) == curve.lowest).all() for curve in curves)
        low, high = map(scale, critical_region(theta, float(threshold), float32=float32))
        ends = {RAISE: low, LOWER: just_above(high), KEEP: just_above(centre)}
        thresholds, centres = np.array([ends[role] for role in roles]), np.full(len(roles), centre)
        problem = replace(problem, constraints=())
    else:
        search = MarginSearch(problem, curves, roles, centre, searches_centre)
        placed, middles = zip(*search.placements(), strict=True)
        thresholds, centres = np.concatenate(placed), np.array(middles)[problem.blocks.stratum]

    steps = tuple(Steps((value,), (0.0, 1.0)) for value in thresholds.tolist())
    accepted = accepted_weight(steps, curves)
    if not problem.is_met(accepted):
        raise problem.infeasible(accepted, "Reject option", advice)
    actions = tuple(ACTIONS[role] for role in roles)
    return RejectOptionRule(
        outcome(problem, steps, curves), steps, actions, tuple(centres.tolist())
    )


def check_region(theta: float | None, threshold: float | str, log_odds: bool = False) -> None:
    if isinstance(threshold, str):
        if threshold != "auto":
            raise ValueError(f'threshold must be a number or "auto"; got {threshold!r}.')
        if theta is not None:
            raise ValueError('threshold="auto" searches the margin too, so theta must be None.')
    elif log_odds or theta is not None:
        check_number("threshold", threshold, 1e-15, 1 - 1e-15)
    else:
        check_number("threshold", threshold, -1e300, 1e300)
    if theta is not None:
        check_number("theta", theta, 0.5, 1)


def critical_region(theta: float, centre: float, *, float32: bool) -> tuple[float, float]:
    """The ends of the region, such that a score written as an end is inside it.

    In floating point 1 - 0.7 is above 0.3, so the ends are worked out in decimal as well. Scores
    that all came as `float32` are compared with the ends as float32 would write them.
    """
    margin = Decimal(str(theta)) - Decimal("0.5")
    ends = [float(Decimal(str(centre)) + side * margin) for side in (-1, 1)]
    if centre == 0.5:
        ends += [1 - float(theta), float(theta)]
    if float32:
        ends += np.array(ends, dtype=np.float32).tolist()
    return max(0.0, min(ends)), min(1.0, max(ends))


def landmarks(theta: float | None, threshold: float | str) -> tuple[float, list[float]]:
    """The centre, and every threshold that `theta` could fix. No bin of scores may span one."""
    check_region(theta, threshold)
    centre = 0.5 if isinstance(threshold, str) else float(threshold)
    if theta is None:
        return centre, []
    regions = [critical_region(theta, centre, float32=each) for each in (False, True)]
    return centre, [edge for low, high in regions for edge in (low, float(just_above(high)))]


def _require_probabilities(curves: Sequence[Curve]) -> None:
    low, high = min(c.lowest[-1] for c in curves), max(c.highest[0] for c in curves)
    if low < 0 or high > 1:
        raise ValueError(
            f"The scores run from {low:g} to {high:g}, but theta and threshold=0.5 are for "
            "probabilities. Leave theta as None, and set threshold on the scores' own scale or to "
            '"auto".'
        )


def _learned_roles(problem: Problem, curves: Sequence[Curve], centre: float) -> np.ndarray:
    """Raise the groups whose base rate is below their stratum's, and lower those above it.

    Where the two are equal, the model's own selection rate decides in the same way.
    """
    selected = np.array([c.accepted[:, c.cut(just_above(centre))].sum() for c in curves])
    size = problem.weight.sum(axis=1)
    roles = np.full(len(curves), KEEP)
    for members in problem.blocks.by_stratum():
        for part in (selected[members], problem.weight[members, 1]):
            lead = part / size[members] - part.sum() / size[members].sum()
            roles[members[lead < -1e-14]] = RAISE
            roles[members[lead > 1e-14]] = LOWER
    return roles


def _named_roles(problem: Problem, raised: Any, lowered: Any) -> np.ndarray | None:
    if raised is None and lowered is None:
        return None
    groups = problem.blocks.groups
    roles = np.full(len(groups), LOWER if lowered is None else RAISE if raised is None else KEEP)
    named = {}
    for role, given in ((RAISE, raised), (LOWER, lowered)):
        one_combination = len(groups.columns) > 1 and isinstance(given, tuple)
        values = [given] if one_combination else as_list(given)
        named[role] = groups.positions([tuple(as_list(value)) for value in values])
        roles[named[role]] = role
    if both := set(named[RAISE]) & set(named[LOWER]):
        raise ValueError(f"Group {groups.labels[both.pop()]!r} is named as raised and as lowered.")
    return roles[problem.blocks.group]
