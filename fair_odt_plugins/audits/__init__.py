"""How scores and amounts differ between groups."""

from ._amounts import AmountAudit, audit_amounts
from ._score_audit import ScoreAudit
from ._scores import audit_scores

__all__ = ["AmountAudit", "ScoreAudit", "audit_amounts", "audit_scores"]
