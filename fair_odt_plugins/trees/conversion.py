"""To and from scikit-learn's decision trees."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier, _tree

from ..problem import share
from ..support import listing
from .features import Feature, Features, Split
from .tree import Tree

# Values that span less than this share of their size are dates or serial numbers, not amounts.
_NARROW_SPAN = 0.1


def from_sklearn(model: DecisionTreeClassifier, names: Sequence[str] | None = None) -> Tree:
    """A copy with the same node numbers. `names` are for columns that the model has none for."""
    if model.n_outputs_ != 1:
        raise ValueError("The tree predicts several outputs; only one is supported.")
    if getattr(model, "is_categorical_", None) is not None:
        raise ValueError(
            "The tree has categorical_features, whose splits a rule cannot hold. One-hot encode "
            "them in a Pipeline instead."
        )
    nodes, named = model.tree_, hasattr(model, "feature_names_in_")
    if named:
        names = model.feature_names_in_
    elif names is None:
        names = [f"x{i}" for i in range(model.n_features_in_)]
    tests = zip(
        nodes.feature.tolist(), nodes.threshold.tolist(), nodes.missing_go_to_left, strict=True
    )
    return Tree(
        Features(tuple(Feature(str(name), "float32") for name in names), named),
        tuple(model.classes_.tolist()),
        tuple(None if i < 0 else Split(i, "<=", t, bool(missing)) for i, t, missing in tests),
        np.column_stack([nodes.children_left, nodes.children_right]),
        nodes.value[:, 0].argmax(axis=1),
        nodes.value[:, 0] * nodes.weighted_n_node_samples[:, None],
    )


def beyond_float32(tree: Tree, values: dict[int, np.ndarray]) -> tuple[str, ...]:
    """The tests that scikit-learn, which rounds X to float32, would answer differently."""
    return tuple(
        tree.features.describe(test)
        for test in tree.tests
        if test.operator == "<=" and _float32_blurs(test.value, values[test.column])
    )


def _float32_blurs(threshold: float, values: np.ndarray) -> bool:
    """Whether a value above the threshold rounds to the same float32 as the threshold does."""
    nearest = values[values > threshold].min(initial=np.inf)
    span = np.nanmax(values) - np.nanmin(values)
    if span < _NARROW_SPAN * abs(threshold):
        # New rows will fill the gaps between the fitted dates.
        nearest = min(nearest, np.floor(threshold) + 1)
    with np.errstate(over="ignore"):
        return bool(np.float32(nearest) == np.float32(threshold))


def to_sklearn(tree: Tree) -> DecisionTreeClassifier:
    """A fitted ``DecisionTreeClassifier`` with the same node numbers and decisions.

    It reads the same X, unless some column is categorical, which scikit-learn's trees cannot
    split. Then it reads one 0/1 column for each test, as `tree.answers` gives them.
    """
    features = tree.features
    reads_tests = bool(tree.tests) and any(f.kind == "category" for f in features.columns)
    if tree.beyond_float32 and not reads_tests:
        raise ValueError(
            "scikit-learn's trees round X to float32, which keeps 7 digits, and would decide "
            f"{listing(tree.beyond_float32)} differently. Subtract a constant from such a column, "
            "or turn a date into a number of days, and fit again. Or use this tree's own predict."
        )
    names = [features.describe(split) for split in tree.tests] if reads_tests else features.names
    nodes: Any = np.zeros(len(tree.splits), dtype=_tree.NODE_DTYPE)
    nodes["left_child"], nodes["right_child"] = tree.children.T
    nodes["feature"] = nodes["threshold"] = _tree.TREE_UNDEFINED
    if "split_kind" in nodes.dtype.names:
        nodes["split_kind"][tree.leaves] = _tree.TREE_LEAF
    for node, children, split in zip(nodes, tree.children, tree.splits, strict=True):
        if split is None:
            continue
        if reads_tests or split.operator == "is true":
            column, threshold = tree.tests.index(split) if reads_tests else split.column, 0.5
        elif split.operator == "is missing":
            column, threshold = split.column, np.inf
        else:
            rounded = features.columns[split.column].kind == "number"
            column, threshold = (
                split.column,
                float(np.float32(split.value)) if rounded else split.value,
            )
        node["feature"], node["threshold"] = column, threshold
        node["missing_go_to_left"] = split.missing_passes
        if reads_tests or split.operator != "<=":
            node["right_child"], node["left_child"] = children

    size = tree.counts.sum(axis=1)
    values = share(tree.counts, size[:, None])
    nodes["impurity"] = (values * (1 - values)).sum(axis=1)
    nodes["weighted_n_node_samples"], nodes["n_node_samples"] = size, np.minimum(size, 2**62)
    # scikit-learn decides by the largest value, so a leaf that overrules it shows its decision.
    overruled = [leaf for leaf in tree.leaves if values[leaf].argmax() != tree.label[leaf]]
    overruled += [leaf for leaf in tree.leaves if not size[leaf]]
    values[overruled] = np.eye(len(tree.classes))[tree.label[overruled]]

    # Fitting on blank rows sets up whatever this version of scikit-learn expects of a tree.
    blank = np.zeros((2 * len(tree.classes), len(names)))
    model = DecisionTreeClassifier(max_depth=max(tree.depth, 1))
    model.fit(blank, np.arange(len(blank)) // 2)
    model.classes_ = tree.classes_
    if features.named or reads_tests:
        model.feature_names_in_ = np.array(names, dtype=object)
    # As unpickling does: only a new Tree makes room for the nodes that it is given.
    kind, arguments, _ = model.tree_.__reduce__()
    model.tree_ = kind(*arguments)
    model.tree_.__setstate__(
        {
            "max_depth": tree.depth,
            "node_count": len(nodes),
            "nodes": nodes,
            "values": np.ascontiguousarray(values[:, None, :]),
        }
    )
    return model
