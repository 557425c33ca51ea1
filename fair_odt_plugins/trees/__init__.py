"""Decision trees: the one tree type, the binarizer and the optimal-tree estimators."""

from ._base import OptimalTree
from ._wrapped import read_tree
