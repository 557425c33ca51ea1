"""Decision trees: the one tree type, the binarizer and the optimal-tree estimators."""

from ._base import OptimalTree
from ._entries import TREE_ENTRIES
from ._wrapped import read_tree
from .tree import RuleOnTree, Tree
