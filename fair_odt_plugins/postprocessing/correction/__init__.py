"""The correction of a score that needs no group: a model of the groups, times a few multipliers.

Score adjustment gives it the shape of a table of points, and segment thresholds that of a tree.
"""

from ._bins import Bins
from ._correction import Correction
from ._cutoff import Cutoff
from ._link import Link
from ._terms import Binned
