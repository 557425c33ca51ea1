"""What the calibration rows say of how a rule will do on the test rows.

A forecast only chooses and orders the rules. A wrong one can waste a test, but never pass one.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from fair_odt_plugins.problem import Confusion, Paired

from ._baseline import Losses
from ._study import Study

# About the risk at which a rule of the first method is tested.
_USUAL_RISK = 0.0125

# With less room than this even at parity, in standard errors, no rule could be confirmed.
_LEAST_ROOM = 1.7


@dataclass(frozen=True)
class Forecast:
    """From a rule's `acceptance` of each calibration row. Errors are those of the test rows."""

    study: Study
    acceptance: np.ndarray

    @property
    def _error_scale(self) -> float:
        return float(np.sqrt(len(self.study.calibration.y) / len(self.study.test.y)))

    @cached_property
    def _confusion(self) -> Confusion:
        return self.study.on_calibration.part.confusion(self.acceptance)

    @cached_property
    def room(self) -> float:
        """By how many standard errors it meets the requirement."""
        return self.study.requirement_on_calibration.room(self._confusion) / self._error_scale

    @cached_property
    def room_at_parity(self) -> float:
        """The most `room` that any rule with about its rates could have."""
        return (
            self.study.requirement_on_calibration.room_at_parity(self._confusion)
            / self._error_scale
        )

    @property
    def could_be_confirmed(self) -> bool:
        """Whether the test rows are enough for any rule with about its rates."""
        return self.room_at_parity >= _LEAST_ROOM

    @cached_property
    def _losses(self) -> Losses:
        losses = self.study.on_calibration.losses(self.acceptance)
        return Losses(*(each._replace(error=each.error * self._error_scale) for each in losses))

    @property
    def loss(self) -> float:
        return max(each.value for each in self._losses)

    @cached_property
    def most_loss(self) -> float:
        """The least `max_loss` that the test rows could confirm it within."""
        return self.study.on_calibration.most_loss(self._losses, _USUAL_RISK)

    @cached_property
    def is_useful(self) -> bool:
        """Whether it beats having no model, and about keeps any approval rate."""
        study = self.study
        today = study.on_calibration
        if not today.beats_chance(self.acceptance, study.constant_chance):
            return False
        if study.held_rate is None:
            return True
        return abs(today.part.mean(self.acceptance) - study.held_rate) <= study.rate_reach

    @cached_property
    def disparity(self) -> float:
        disparity = self.study.on_calibration.disparity
        assert disparity is not None
        return disparity.size(self._confusion)

    @cached_property
    def room_as_fairer(self) -> float:
        """By how many standard errors it is fairer than today, and also within `max_loss`."""
        question = self.study.question
        today = self.study.on_calibration
        assert today.disparity is not None
        paired = Paired.of(today.part.counted, today.acceptance, self.acceptance)
        gain = today.disparity.gain(paired, ndtr(-1))
        slacks = np.array(
            [gain.value, *(question.max_loss - each.at_worst for each in self._losses)]
        )
        errors = [(gain.value - gain.low) * self._error_scale, *(e.error for e in self._losses)]
        with np.errstate(divide="ignore", invalid="ignore"):
            return float(np.nan_to_num(slacks / errors, nan=0).min())
