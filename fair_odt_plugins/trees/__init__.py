"""Decision trees: the one tree type, the binarizer and the optimal-tree estimators."""

from ._base import OptimalTree
from ._candidates import candidate_tests, even_thresholds, infer_features
from ._entries import TREE_ENTRIES
from ._proxies import column_proxies, find_proxies
from ._wrapped import read_tree
from .features import Features, Split, read_table
from .tree import RuleOnTree, Tree
