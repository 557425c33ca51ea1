"""Decision trees: the one tree type, the binarizer and the optimal-tree estimators."""

from ._base import OptimalTree
from ._candidates import candidate_tests
from ._codes import SpecialCodes, with_codes
from ._column_kinds import infer_features
from ._entries import TREE_ENTRIES
from ._proxies import column_proxies, find_proxies
from ._reading import read_table
from ._thresholds import even_thresholds
from ._wrapped import read_tree
from .features import ColumnValues, Features, Split
from .tree import RuleOnTree, Tree
