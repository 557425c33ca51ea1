"""Reject-option classification: decisions are overturned where the score is least certain."""

from ._rule import RejectOptionRule, fit_reject_option, landmarks

__all__ = ["RejectOptionRule", "fit_reject_option", "landmarks"]
