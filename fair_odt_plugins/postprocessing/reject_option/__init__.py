"""Reject-option classification (Kamiran, Karim and Zhang, 2012).

Around a centre lies a critical region, with both ends inside it. There, *raised* groups are
accepted and *lowered* groups are rejected. Elsewhere a score above the centre is accepted. So each
group has one threshold, and its *margin* is the distance from that to the centre.
"""

from ._fit import fit_reject_option
from ._region import landmarks
from ._rule import RejectOptionRule

__all__ = ["RejectOptionRule", "fit_reject_option", "landmarks"]
