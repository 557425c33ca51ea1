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

from ...inputs import check_number
from ...problem import Fairness, Problem, check_supported
from .._curves import Curve
from .._score_rule import ScoreRule, Steps, accepted_weight, outcome
from .._time_limit import DEFAULT_TIME_LIMIT, advice_on_closest, deadline_after, warn_of_time_limit
from ._margins import MarginSearch, just_above
from ._roles import (
    EITHER,
    KEEP,
    LOWER,
    RAISE,
    accepted_from,
    named_roles,
    roles_by_base_rates,
    roles_by_decisions,
)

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
            f"{'downward' if self.lower_is_better else 'upward'}.\n{self.figures}"
        )

    def mirrored(self) -> Self:
        return replace(super().mirrored(), centres=tuple(0 - centre for centre in self.centres))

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
        groups = self._groups(action=self.actions, centre=self.centres)
        return {"reached_time_limit": self.reached_time_limit, "groups": groups}

    @classmethod
    def from_document(
        cls, document: Mapping[str, Any], classes: tuple[Any, ...], fairness: Fairness | None
    ) -> Self:
        from .._documents import RejectDocument

        own = dict(RejectDocument.model_validate(document))
        return cls._from_groups(fairness, own.pop("groups"), "action", "centre", **own)


def fit_reject_option(
    problem: Problem,
    curves: Sequence[Curve],
    *,
    theta: float | None = None,
    threshold: float | str = 0.5,
    raised_groups: Any = None,
    lowered_groups: Any = None,
    log_odds: bool = False,
    negated: bool = False,
    time_limit: float = DEFAULT_TIME_LIMIT,
) -> RejectOptionRule:
    """The published rule for a given `theta`, or else the best feasible one.

    With `log_odds`, the scores are log-odds, while `theta` and `threshold` stay probabilities.
    If the curves are of `negated` scores, those two stay on the user's scale.
    """
    deadline = deadline_after(time_limit)
    check_region(theta, threshold, log_odds)
    scale = logit if log_odds else float
    searches_centre = isinstance(threshold, str)
    sign = -1 if negated else 1
    centre = sign * float(scale(0.5 if searches_centre else threshold))
    if not log_odds and (theta is not None or threshold == 0.5):
        _require_probabilities(curves, sign)
    roles = named_roles(problem, raised_groups, lowered_groups)
    if roles is None and searches_centre:
        # Who is behind depends on the centre, so the search chooses both together.
        roles = np.full(len(curves), EITHER)
    elif roles is None:
        learn = roles_by_decisions if theta is None else roles_by_base_rates
        roles = learn(problem, accepted_from(just_above(centre), curves))

    finished, optimality_gap = True, 0.0
    if theta is not None:
        check_supported("theta, which enforces no bound,", problem.constraints)
        float32 = all((curve.lowest.astype(np.float32) == curve.lowest).all() for curve in curves)
        region = critical_region(theta, float(threshold), float32=float32)
        low, high = sorted(sign * scale(end) for end in region)
        ends = {RAISE: low, LOWER: just_above(high), KEEP: just_above(centre)}
        thresholds, centres = np.array([ends[role] for role in roles]), np.full(len(roles), centre)
        problem = replace(problem, constraints=())
    else:
        search = MarginSearch(problem, curves, roles, centre, searches_centre, deadline)
        placements, finished, optimality_gap = search.run()
        placed, middles = zip(*placements, strict=True)
        thresholds, centres = np.concatenate(placed), np.array(middles)[problem.blocks.stratum]

    steps = tuple(Steps((value,), (0.0, 1.0)) for value in thresholds.tolist())
    accepted = accepted_weight(steps, curves)
    if not problem.is_met(accepted):
        remedies = ["Loosen the bound"]
        if not searches_centre:
            remedies.append('try threshold="auto"')
        if raised_groups is not None or lowered_groups is not None:
            remedies.append("leave raised_groups and lowered_groups unset")
        advice = f"{', '.join(remedies)}, or use randomized thresholds."
        raise problem.infeasible(accepted, "Reject option", advice_on_closest(advice, deadline))
    if not finished:
        warn_of_time_limit("Reject option", optimality_gap)
    return RejectOptionRule(
        outcome(problem, steps, curves),
        steps,
        _actions(roles, thresholds, centres),
        tuple(centres.tolist()),
        reached_time_limit=not finished,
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


def landmarks(
    theta: float | None, threshold: float | str, negated: bool
) -> tuple[float, list[float]]:
    """The centre, and every threshold that `theta` could fix. No bin of scores may span one."""
    check_region(theta, threshold)
    centre = 0.5 if isinstance(threshold, str) else float(threshold)
    sign = -1 if negated else 1
    if theta is None:
        return sign * centre, []
    regions = [
        sorted(sign * end for end in critical_region(theta, centre, float32=each))
        for each in (False, True)
    ]
    return sign * centre, [edge for low, high in regions for edge in (low, float(just_above(high)))]


def _require_probabilities(curves: Sequence[Curve], sign: int) -> None:
    ends = [sign * end for curve in curves for end in (curve.lowest[-1], curve.highest[0])]
    low, high = min(ends), max(ends)
    if low < 0 or high > 1:
        raise ValueError(
            f"The scores run from {low:g} to {high:g}, but theta and threshold=0.5 are for "
            "probabilities. Leave theta as None, and set threshold on the scores' own scale or to "
            '"auto".'
        )


def _actions(roles: np.ndarray, thresholds: np.ndarray, centres: np.ndarray) -> tuple[str, ...]:
    """Each block's role or, where it had a choice, the way that it went."""
    went = np.select(
        [thresholds <= centres, thresholds > just_above(centres)], [RAISE, LOWER], KEEP
    )
    return tuple(ACTIONS[role] for role in np.where(roles == EITHER, went, roles))
