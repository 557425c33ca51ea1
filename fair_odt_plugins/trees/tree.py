"""The one tree type, shared by every estimator and by leaf relabelling."""

from collections.abc import Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from ..columns import (
    UNSEEN,
    ColumnValues,
    Feature,
    Features,
    Path,
    Split,
    answer_text,
    column_shifts,
)
from ..problem import Fairness, estimated_outcomes_text
from ..proxies import Proxy, caveats, proxy_frame
from ..rules import Cases, Clause, Condition, Rule
from ..support import (
    ArrayLike,
    ColumnKey,
    Label,
    MatrixLike,
    shared_entries,
    whole_if_possible,
)
from ._entries import PREDICT_ENTRIES, TREE_ENTRIES

# Two sums of weights that differ by less than this share are equal but for rounding.
_ROUNDING_ERROR = 1e-9
# Half a row is added to each class, so that a pure leaf has finite log-odds.
_SMOOTHING = 0.5

_ON_EXPECTED_GROUPS = (
    "It was chosen among the trees that also meet the bounds on the groups that X leads one to "
    "expect."
)


@dataclass(frozen=True, eq=False, repr=False)
class Tree(Rule):
    """A fitted decision tree. Node 0 is the root, and children come after their parent.

    A tree is not built by hand. It is an estimator's ``tree_``, or comes from `load_rule`. Each
    parameter is also an attribute, and none can be changed.

    Parameters
    ----------
    features : Features
        The columns that it reads.
    classes : tuple
        The labels, sorted.
    splits : tuple of Split or None
        Each node's test; None at a leaf.
    children : ndarray of shape (n_nodes, 2)
        Where a row goes if it passes the test, and if it fails; -1 at a leaf.
    label : ndarray of shape (n_nodes,)
        The position in `classes` of each leaf's decision.
    counts : ndarray of shape (n_nodes, n_classes)
        The weight of the fitted rows that reach each node.
    fairness : Fairness, default=None
        The constraints and the fitted rates, if there were any.
    reads_groups : tuple of str, default=()
        The columns that hold the groups, and that a prefit tree tests or a prefit model reads.
    maximised : str, default=""
        The objective of an optimal tree, as its parameters gave it.
    size_choice : str, default=""
        How its size was chosen, in words, if that was on held-out rows.
    on_expected_groups : bool, default=False
        Whether it was chosen among the trees that meet its bounds on the expected groups too.
    proxies : tuple of Proxy, default=()
        How well each test reveals the group, strongest first. `stand_ins` has them as a table.
    beyond_float32 : tuple of str, default=()
        The tests that need double precision. Only a fit can tell, and a file does not keep them.
    pos_label : int, str or bool, default=None
        The label that an optimal tree's fit named, if any. Read `favourable_label` instead.
    passed_over_proxies : tuple of Proxy, default=()
        The close proxies that the fit did not allow. `passed_over` has them as a table.
    share_estimated : float, default=0.0
        The share of the fitted rows that had no outcome, and are in `counts` by their chances.
    proof : str, default=""
        In words, that an optimal tree was not proved, or what proved a StrongTree.

    See Also
    --------
    OptimalTreeClassifier : Fits the best tree of a given depth.
    save_rule : Writes a tree to a file.

    Examples
    --------
    >>> from fair_odt_plugins import OptimalTreeClassifier
    >>> tree = OptimalTreeClassifier().fit([[20], [30], [50]], ["no", "no", "yes"]).tree_
    >>> tree.to_frame()
         decision  rows  correct       condition
    leaf
    1          no     2      1.0        x0 <= 40
    2         yes     1      1.0  not (x0 <= 40)
    """

    kind = "tree"

    features: Features
    classes: tuple[Label, ...]
    splits: tuple[Split | None, ...]
    children: np.ndarray
    label: np.ndarray
    counts: np.ndarray
    fairness: Fairness | None = None
    reads_groups: tuple[str, ...] = ()
    maximised: str = ""
    size_choice: str = ""
    on_expected_groups: bool = False
    proxies: tuple[Proxy, ...] = ()
    beyond_float32: tuple[str, ...] = ()
    pos_label: Label | None = None
    passed_over_proxies: tuple[Proxy, ...] = ()
    share_estimated: float = 0.0
    proof: str = ""

    def __post_init__(self) -> None:
        for array in (self.children, self.label, self.counts):
            array.setflags(write=False)

    @property
    def columns(self) -> list[str]:
        """The columns that it tests; or if X had no names, all of them, as x0, x1 and so on."""
        by_name = self.features.named or self.features.transformed
        positions = self._tested_columns if by_name else self.features.used
        return [self.features.columns[i].title for i in positions]

    @property
    def _titles_by_key(self) -> Mapping[ColumnKey, str]:
        return self.features.titles_by_key

    @property
    def _tested_columns(self) -> list[int]:
        return sorted({test.column for test in self.tests})

    @property
    def favourable_label(self) -> Label | None:
        if self.fairness is None and self.pos_label is not None:
            return self.pos_label
        return super().favourable_label

    def chances(self, cases: Cases) -> np.ndarray:
        return self.predict_proba(cases.X)

    def clauses(self) -> list[Clause]:
        """List the whole tree as clauses, for `to_sql` and `explain`.

        Returns
        -------
        list of Clause
            One for each leaf, in the order of `leaves`.
        """
        paths = dict(self.walk())
        groups = {each.title for each in self.features.columns if each.name in self.reads_groups}
        clauses = []
        for leaf in self.leaves:
            conditions = self.features.conditions(paths[leaf])
            marked = tuple(replace(each, is_fixed=each.column in groups) for each in conditions)
            clauses.append(Clause(marked, int(self.label[leaf])))
        return clauses

    def _write_sql(
        self, names: Mapping[str, str], dialect: str, valid_scores: tuple[float, float]
    ) -> str:
        # Late, because it imports SQLGlot.
        from ..rules.tree_sql import Fork, write_tree_sql

        def below(node: int) -> Fork | int:
            split = self.splits[node]
            if split is None:
                return int(self.label[node])
            (yes,), (no,) = (self.features.conditions([(split, each)]) for each in (True, False))
            first, second = map(below, self.children[node])
            return Fork((yes, no), (first, second))

        return write_tree_sql(below(0), self.classes, names, dialect)

    def _fitted_weights(self) -> Mapping[tuple[Condition, ...], float]:
        sizes = self.counts[self.leaves].sum(axis=1)
        return {clause.conditions: size for clause, size in zip(self.clauses(), sizes, strict=True)}

    def read(self, cases: Cases) -> dict[str, np.ndarray]:
        _, values = self.features.read(cases.X, self._tested_columns)
        found = {}
        for i, column in values.items():
            feature = self.features.columns[i]
            is_category = feature.kind == "category"
            found[feature.title] = _category_values(feature, column) if is_category else column
        return found

    def to_document(self) -> dict[str, object]:
        from .document import write_tree

        return write_tree(self)

    @classmethod
    def from_document(
        cls, document: Mapping[str, object], classes: tuple[Label, ...], fairness: Fairness | None
    ) -> Self:
        from .document import TreeDocument

        fields = TreeDocument.model_validate(document, context=classes).fields(classes)
        return cls(classes=classes, fairness=fairness, **fields)

    @cached_property
    def leaves(self) -> list[int]:
        """The node numbers of the leaves."""
        return [node for node, split in enumerate(self.splits) if split is None]

    @cached_property
    def against_majority(self) -> list[int]:
        """The leaves whose decision is not the commonest label among their fitted rows."""
        majority = self.counts.max(axis=1) * (1 - _ROUNDING_ERROR)
        return [i for i in self.leaves if self.counts[i, self.label[i]] < majority[i]]

    @property
    def n_splits(self) -> int:
        """The number of nodes that are not leaves."""
        return len(self.splits) - len(self.leaves)

    @cached_property
    def depth(self) -> int:
        """The most tests on a path from the root to a leaf."""
        return max(len(path) for _, path in self.walk())

    @cached_property
    def tests(self) -> list[Split]:
        """The distinct tests that the tree uses."""
        return list(dict.fromkeys(split for split in self.splits if split is not None))

    @shared_entries(TREE_ENTRIES)
    def apply(self, X: MatrixLike) -> np.ndarray:
        """Find the leaf that each row falls into.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray of shape (n_samples,)
            The leaves' node numbers.
        """
        n_rows, values = self.features.read(X, self._tested_columns)
        return self.route(n_rows, values)

    def route(self, n_rows: int, values: ColumnValues) -> np.ndarray:
        """Do what `apply` does, for columns that are read already.

        Parameters
        ----------
        n_rows : int
            The number of rows.
        values : dict of int to ndarray
            The tested columns by position, as ``features.read`` gives them.

        Returns
        -------
        ndarray of shape (n_rows,)
            The leaves' node numbers.
        """
        leaf = np.zeros(n_rows, dtype=np.intp)
        waiting = [(0, np.arange(n_rows))]
        while waiting:
            node, rows = waiting.pop()
            split = self.splits[node]
            if split is None:
                leaf[rows] = node
            elif len(rows):
                passes = self.features.passes(split, values[split.column][rows])
                yes, no = self.children[node]
                waiting += [(yes, rows[passes]), (no, rows[~passes])]
        return leaf

    @shared_entries(PREDICT_ENTRIES)
    def predict(self, X: MatrixLike, *, sensitive_features: ArrayLike | None = None) -> np.ndarray:
        """Decide on each row.

        Parameters
        ----------
        $X
        $sensitive_features

        Returns
        -------
        ndarray of shape (n_samples,)
            The decisions, each one of `classes`.
        """
        return self.classes_[self.label[self.apply(X)]]

    @shared_entries(PREDICT_ENTRIES)
    def predict_proba(
        self, X: MatrixLike, *, sensitive_features: ArrayLike | None = None
    ) -> np.ndarray:
        """Give the probability of each decision, which is 0 or 1.

        Parameters
        ----------
        $X
        $sensitive_features

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            A 1 for each row's decision, in the order of `classes`.
        """
        return np.eye(len(self.classes))[self.label[self.apply(X)]]

    @shared_entries(TREE_ENTRIES)
    def decision_function(self, X: MatrixLike) -> np.ndarray:
        """Give each row a score that ranks the leaves and agrees with `predict`.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            The entry of `leaf_scores` for each row's leaf.
        """
        return self.leaf_scores[self.apply(X)]

    @cached_property
    def leaf_scores(self) -> np.ndarray:
        """A score for each node, of which only the leaves' have a meaning.

        For two classes it is ``log((n1 + 0.5) / (n0 + 0.5))``, for the leaf's counts of each. A
        leaf that decides against those odds lies between 0 and the leaves that follow theirs. For
        more classes it is each one's smoothed share, plus 1 for the leaf's decision.
        """
        # Where weights are below 1, the lightest count is taken for one row.
        one_row = self.counts[self.counts > 0].min(initial=1)
        counts = self.counts / one_row + _SMOOTHING
        shares = counts / counts.sum(axis=1, keepdims=True)
        if len(self.classes) != 2:
            return shares + np.eye(len(self.classes))[self.label]
        log_odds = np.log(counts[:, 1] / counts[:, 0])
        follows_odds = np.where(self.label == 1, log_odds > 0, log_odds < 0)
        nearest_to_zero = np.abs(log_odds[log_odds != 0]).min(initial=1)
        # This is in (0, 1) for a leaf that decides for the second class, and otherwise in (-1, 0).
        signed_share = shares[:, 1] + self.label - 1
        return np.where(follows_odds, log_odds, nearest_to_zero * signed_share)

    @property
    def caveats(self) -> str:
        """What a reader must know of the tree's input, in lines to add to a summary."""
        return caveats(self.features, self.reads_groups, self.proxies, self.passed_over_proxies)

    @property
    def stand_ins(self) -> pd.DataFrame:
        """How well each test reveals the group, strongest first; empty if the fit had no groups.

        Of the fitted people who give that ``answer`` to the ``test``, that ``share`` are in the
        ``group``. ``strength`` is 0 where it equals the ``overall`` share, and 1 where it is all.
        For a group of over 75% of the people it stays lower, as there is little to reveal.
        ``condition`` says in words who those people are, such as "age is above 37".
        """
        return proxy_frame(self.proxies)

    @property
    def passed_over(self) -> pd.DataFrame:
        """The tests that the fit did not allow, as they were above `max_proxy_strength`.

        It has the columns of `stand_ins`. The figures are for the people in ``condition``, which
        also names the earlier tests if this one revealed the group only together with them.
        """
        return proxy_frame(self.passed_over_proxies)

    def shifts(self, cases: Cases) -> list[str]:
        """Find the tested columns that have far more missing or unseen values than in fit.

        Parameters
        ----------
        cases : Cases
            The new rows, as ``cases(X)`` gives them.

        Returns
        -------
        list of str
            A sentence for each such change.
        """
        _, values = self.features.read(cases.X, self._tested_columns)
        return column_shifts(self.features, values)

    @shared_entries(TREE_ENTRIES)
    def answers(self, X: MatrixLike) -> pd.DataFrame:
        """Put each row to each of `tests`.

        Parameters
        ----------
        $X

        Returns
        -------
        DataFrame of shape (n_samples, n_tests)
            The answers as 0 and 1, in columns that are named after the tests.
        """
        names = [self.features.describe(split) for split in self.tests]
        return pd.DataFrame(self.features.answers(self.tests, X).astype(np.int8), columns=names)

    def sum_upward(self, leaf_counts: np.ndarray) -> np.ndarray:
        """Sum counts from the leaves up to the root.

        Parameters
        ----------
        leaf_counts : ndarray of shape (n_nodes, n_classes)
            Counts, of which only the leaves' rows are read.

        Returns
        -------
        ndarray of shape (n_nodes, n_classes)
            The counts of every node.
        """
        counts = np.array(leaf_counts, dtype=float)
        for node in reversed(range(len(counts))):
            if self.splits[node] is not None:
                counts[node] = counts[self.children[node]].sum(axis=0)
        return counts

    def walk(self) -> Iterator[tuple[int, Path]]:
        """Visit each node before its children, "yes" subtree first.

        Returns
        -------
        iterator of (int, tuple)
            Each node's number, with the tests and answers that lead to it.
        """
        waiting: list[tuple[int, Path]] = [(0, ())]
        while waiting:
            node, path = waiting.pop()
            yield node, path
            split = self.splits[node]
            if split is not None:
                yes, no = self.children[node].tolist()
                waiting.append((no, (*path, (split, False))))
                waiting.append((yes, (*path, (split, True))))

    def summary(self) -> str:
        leaves = f"{len(self.leaves)} leaves" if self.n_splits else "1 leaf"
        size = f"Tree of depth {self.depth} with {leaves}.{self.caveats}"
        figures = "" if self.fairness is None else self.figures
        if self.share_estimated and not figures:
            figures = estimated_outcomes_text(self.share_estimated)
        among = _ON_EXPECTED_GROUPS if self.on_expected_groups else ""
        return "\n".join(filter(None, [size, self.proof, self.size_choice, among, figures]))

    @property
    def n_choices(self) -> int:
        # A split that was searched for fits more luck than a leaf, and counts as three.
        return len(self.leaves) + 3 * self.n_splits * bool(self.maximised)

    def to_frame(self) -> pd.DataFrame:
        """List the leaves.

        Returns
        -------
        DataFrame
            By leaf: its ``decision``, its fitted ``rows``, the share of them that it gets
            ``correct``, and the ``condition`` for reaching it.
        """
        paths = {node: path for node, path in self.walk() if self.splits[node] is None}
        leaves = list(paths)
        size = self.counts[leaves].sum(axis=1)
        correct = self.counts[leaves, self.label[leaves]]
        return pd.DataFrame(
            {
                "decision": self.classes_[self.label[leaves]],
                "rows": whole_if_possible(size),
                "correct": correct / np.where(size == 0, np.nan, size),
                "condition": [self._path_text(path) for path in paths.values()],
            },
            index=pd.Index(leaves, name="leaf"),
        )

    def _path_text(self, path: Path) -> str:
        answers = [answer_text(self.features.describe(test), answer) for test, answer in path]
        return " and ".join(answers) or "always"

    @shared_entries(TREE_ENTRIES)
    def node_texts(
        self, feature_names: Sequence[str] | None = None, class_names: Sequence[Label] | None = None
    ) -> list[tuple[str, str]]:
        """Describe each node, for printing or drawing.

        Parameters
        ----------
        $feature_names
        $class_names

        Returns
        -------
        list of (str, str)
            By node: a leaf's decision and its counts, or a split's question and "".
        """
        _check_length("feature_names", feature_names, len(self.features.columns))
        _check_length("class_names", class_names, len(self.classes))
        names = None if feature_names is None else [str(name) for name in feature_names]
        classes = self.classes if class_names is None else list(class_names)
        texts = []
        for split, label, counts in zip(self.splits, self.label, self.counts, strict=True):
            if split is None:
                texts.append((str(classes[label]), _counts_text(counts, label)))
            else:
                texts.append((f"{self.features.describe(split, names)}?", ""))
        return texts

    @shared_entries(TREE_ENTRIES)
    def to_text(
        self, feature_names: Sequence[str] | None = None, class_names: Sequence[Label] | None = None
    ) -> str:
        """Write the tree as indented questions.

        Parameters
        ----------
        $feature_names
        $class_names

        Returns
        -------
        str
            A line for each node.
        """
        texts = self.node_texts(feature_names, class_names)
        lines = []
        for node, path in self.walk():
            text, counts = texts[node]
            if self.splits[node] is None:
                text = f"predict {text}  ({counts})"
            if node in self.against_majority:
                text += "  <- against its majority"
            lines.append(_branch_text(path) + text)
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"{self.summary()}\n{self.to_text()}"


class RuleOnTree(Rule):
    """A rule that reads X through a `tree`."""

    tree: Tree

    @property
    def columns(self) -> list[str]:
        return self.tree.columns

    @property
    def _titles_by_key(self) -> Mapping[ColumnKey, str]:
        return self.tree.features.titles_by_key

    @property
    def stand_ins(self) -> pd.DataFrame:
        """How well each test reveals the group, strongest first. `Tree.stand_ins` has details."""
        return self.tree.stand_ins

    @property
    def passed_over(self) -> pd.DataFrame:
        """The close proxies that the fit did not allow. `Tree.passed_over` has details."""
        return self.tree.passed_over

    def read(self, cases: Cases) -> dict[str, np.ndarray]:
        return self.tree.read(cases)

    def _fitted_weights(self) -> Mapping[tuple[Condition, ...], float]:
        return self.tree._fitted_weights()

    def shifts(self, cases: Cases) -> list[str]:
        return super().shifts(cases) + self.tree.shifts(cases)


def _category_values(feature: Feature, positions: np.ndarray) -> np.ndarray:
    """Back from positions to categories. A missing value is None, and an unseen one equals none."""
    n_categories = len(feature.categories)
    known = pd.Series([*feature.categories, None, object()], dtype=object).to_numpy()
    positions = np.nan_to_num(positions, nan=n_categories).astype(int)
    positions[positions == UNSEEN] = n_categories + 1
    return known[positions]


def _check_length(parameter: str, given: Sized | None, needed: int) -> None:
    if given is not None and len(given) != needed:
        raise ValueError(f"{parameter} has {len(given)} entries, but needs {needed}.")


def _counts_text(counts: np.ndarray, label: int) -> str:
    """Such as "1,204 rows, 83% correct"."""
    total = counts.sum()
    # A whole total is shown in full, and any other to four digits or to its whole part.
    digits = 10 if total % 1 == 0 else max(4, len(f"{total:.0f}"))
    rows = "1 row" if total == 1 else f"{total:,.{digits}g} rows"
    if not counts.any():
        return rows
    return f"{rows}, {counts[label] / total:.0%} correct"


def _branch_text(path: Path) -> str:
    """What comes before a node's own text: the lines of the branches above it, and its own."""
    if not path:
        return ""
    *earlier, last = (answer for _, answer in path)
    indent = "".join("|   " if answer else "    " for answer in earlier)
    return indent + ("|-- yes: " if last else "`-- no:  ")
