"""To and from scikit-learn's decision trees."""

from collections.abc import Sequence

import numpy as np
from sklearn.tree import DecisionTreeClassifier, _tree

from ..columns import ColumnValues, Feature, Features, Split
from ..problem import share
from ..support import listing
from .tree import Tree

# Values that span less than this share of their size are dates or serial numbers, not amounts.
_NARROW_SPAN = 0.1
# scikit-learn counts a node's rows in a 64-bit integer, which huge weights would overflow.
_MOST_SAMPLES = 2**62


def from_sklearn(model: DecisionTreeClassifier, names: Sequence[str] | None = None) -> Tree:
    """A copy with the same node numbers. `names` are for columns that the model has none for."""
    if model.n_outputs_ != 1:
        raise ValueError("The tree predicts several outputs; only one is supported.")
    if getattr(model, "is_categorical_", None) is not None:
        raise ValueError(
            "The tree has categorical_features, whose splits a rule cannot hold. One-hot encode "
            "them in a Pipeline instead."
        )
    nodes = model.tree_
    named = hasattr(model, "feature_names_in_")
    if named:
        names = model.feature_names_in_
    elif names is None:
        names = [f"x{i}" for i in range(model.n_features_in_)]
    tests = zip(
        nodes.feature.tolist(), nodes.threshold.tolist(), nodes.missing_go_to_left, strict=True
    )
    splits = [
        None if column < 0 else Split(column, "<=", threshold, bool(missing_passes))
        for column, threshold, missing_passes in tests
    ]
    class_shares = nodes.value[:, 0]
    return Tree(
        features=Features(tuple(Feature(str(name), "float32") for name in names), named),
        classes=tuple(model.classes_.tolist()),
        splits=tuple(splits),
        children=np.column_stack([nodes.children_left, nodes.children_right]),
        label=class_shares.argmax(axis=1),
        counts=class_shares * nodes.weighted_n_node_samples[:, None],
    )


def beyond_float32(tree: Tree, values: ColumnValues) -> tuple[str, ...]:
    """The tests that scikit-learn, which rounds X to float32, would answer differently."""
    blurred = []
    for test in tree.tests:
        feature = tree.features.columns[test.column]
        if test.operator == "<=" and _float32_blurs(
            test.value, feature.amounts(values[test.column])
        ):
            blurred.append(tree.features.describe(test))
    return tuple(blurred)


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
    if not reads_tests:
        _refuse_special_codes(tree)
    names = [features.describe(split) for split in tree.tests] if reads_tests else features.names
    model = _with_nodes(tree, len(names), _sklearn_nodes(tree, reads_tests))
    if features.named or reads_tests:
        model.feature_names_in_ = np.array(names, dtype=object)
    return model


def _refuse_special_codes(tree: Tree) -> None:
    """scikit-learn takes a code for a number, which is right only if it fails every threshold."""
    for test in tree.tests:
        feature = tree.features.columns[test.column]
        if not feature.codes or test.operator == "is missing":
            continue
        if test.operator == "=" or np.float32(min(feature.codes)) <= np.float32(test.value):
            raise ValueError(
                f"scikit-learn's trees would take the special_codes of {feature.name!r} for "
                f"numbers, and decide {tree.features.describe(test)!r} differently. Use this "
                "tree's own predict, or fit on the output of a Binarizer that has the codes."
            )


def _sklearn_nodes(tree: Tree, reads_tests: bool) -> np.ndarray:
    """The nodes as scikit-learn's records. A row goes left if it is at most the threshold."""
    nodes: np.ndarray = np.zeros(len(tree.splits), dtype=_tree.NODE_DTYPE)
    nodes["left_child"], nodes["right_child"] = tree.children.T
    nodes["feature"] = nodes["threshold"] = _tree.TREE_UNDEFINED
    if "split_kind" in _tree.NODE_DTYPE.names:  # Only newer versions have it.
        nodes["split_kind"][tree.leaves] = _tree.TREE_LEAF
    for node, children, split in zip(nodes, tree.children, tree.splits, strict=True):
        if split is None:
            continue
        node["feature"] = tree.tests.index(split) if reads_tests else split.column
        node["threshold"] = 0.5 if reads_tests else _sklearn_threshold(tree.features, split)
        node["missing_go_to_left"] = split.missing_passes
        if reads_tests or split.operator != "<=":
            # A 1 or a missing value passes such a test, and those go right.
            node["right_child"], node["left_child"] = children

    size = tree.counts.sum(axis=1)
    shares = share(tree.counts, size[:, None])
    nodes["impurity"] = (shares * (1 - shares)).sum(axis=1)  # Gini's.
    nodes["weighted_n_node_samples"] = size
    nodes["n_node_samples"] = np.minimum(size, _MOST_SAMPLES)
    return nodes


def _sklearn_threshold(features: Features, split: Split) -> float:
    if split.operator == "is true":
        return 0.5
    if split.operator == "is missing":
        return np.inf
    if features.columns[split.column].kind == "number":
        # A value at the threshold is rounded to float32, and must still pass.
        return float(np.float32(split.value))
    return split.value


def _sklearn_values(tree: Tree) -> np.ndarray:
    """Each node's class shares, of shape (nodes, 1, classes), but a leaf's are its decision.

    scikit-learn decides by the largest share, which a fair leaf's decision need not have.
    """
    values = share(tree.counts, tree.counts.sum(axis=1, keepdims=True))
    values[tree.leaves] = np.eye(len(tree.classes))[tree.label[tree.leaves]]
    return np.ascontiguousarray(values[:, None, :])


def _with_nodes(tree: Tree, n_features: int, nodes: np.ndarray) -> DecisionTreeClassifier:
    """A fitted classifier that holds these nodes."""
    # Fitting on blank rows sets up whatever this version of scikit-learn expects of a tree.
    blank = np.zeros((2 * len(tree.classes), n_features))
    model = DecisionTreeClassifier(max_depth=max(tree.depth, 1))
    model.fit(blank, np.arange(len(blank)) // 2)
    model.classes_ = tree.classes_
    # As unpickling does: only a new Tree makes room for the nodes that it is given.
    constructor, arguments, _ = model.tree_.__reduce__()
    model.tree_ = constructor(*arguments)
    model.tree_.__setstate__(
        {
            "max_depth": tree.depth,
            "node_count": len(nodes),
            "nodes": nodes,
            "values": _sklearn_values(tree),
        }
    )
    return model
