"""The correction of a score that needs no group: a model of the groups, times a few multipliers.

Score adjustment gives it the shape of a table of points, and segment thresholds that of a tree.
"""

from ._bins import Bins
from ._cutoff import Cutoff
from ._directions import Directions
from ._limits import Limits
from ._link import Link
from ._people import People
from ._search import Search
from ._terms import Binned, Terms
