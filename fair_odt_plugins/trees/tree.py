"""The one tree type, shared by every estimator and by leaf relabelling."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ..problem import Fairness
from ..rules import Cases, Clause, Rule
from ..support import listing, whole_if_possible
from ._proxies import STRONG, Proxy
from .features import Features, Split


@dataclass(frozen=True, eq=False, repr=False)
class Tree(Rule):
    """A fitted decision tree. Node 0 is the root, and children come after their parent.

    Attributes
    ----------
    features : Features
        The columns that it reads.
    classes : tuple
        The labels, sorted.
    splits : tuple of Split or None
        Each node's test; None at a leaf.
    children : ndarray of shape (nodes, 2)
        Where a row goes if it passes the test, and if it fails; -1 at a leaf.
    label : ndarray of shape (nodes,)
        The position in `classes` of each leaf's decision.
    counts : ndarray of shape (nodes, classes)
        The weight of the fitted rows that reach each node.
    fairness : Fairness or None
        The constraints and the fitted rates, if there were any.
    reads_groups : tuple of str
        The columns that hold the groups, and that a prefit tree tests or a prefit model reads.
    maximised : str
        The objective of an optimal tree, as its parameters gave it.
    pos_label : optional
        The label that an optimal tree's fit named, if any. Read `favourable_label` instead.
    beyond_float32 : tuple of str
        The tests that need double precision. Only a fit can tell, and a file does not keep them.
    """

    kind = "tree"

    features: Features
    classes: tuple[Any, ...]
    splits: tuple[Split | None, ...]
    children: np.ndarray
    label: np.ndarray
    counts: np.ndarray
    fairness: Fairness | None = None
    reads_groups: tuple[str, ...] = ()
    maximised: str = ""
    proxies: tuple[Proxy, ...] = ()
    beyond_float32: tuple[str, ...] = ()
    pos_label: Any = None

    def __post_init__(self) -> None:
        for array in (self.children, self.label, self.counts):
            array.setflags(write=False)

    @property
    def columns(self) -> list[str]:
        """Those that it tests; or if X had no names, all of them, as x0, x1 and so on."""
        features, tested = self.features, sorted({test.column for test in self.tests})
        by_name = features.named or features.transformed
        return [features.columns[i].title for i in (tested if by_name else features.used)]

    @property
    def favourable_label(self) -> Any:
        if self.fairness is None and self.pos_label is not None:
            return self.pos_label
        return super().favourable_label

    def chances(self, cases: Cases) -> np.ndarray:
        return self.predict_proba(cases.X)

    def clauses(self) -> list[Clause]:
        """One for each leaf, in the order of `leaves`."""
        paths = dict(self.walk())
        groups = {each.title for each in self.features.columns if each.name in self.reads_groups}
        clauses = []
        for leaf in self.leaves:
            conditions = self.features.conditions(paths[leaf])
            marked = tuple(replace(each, is_fixed=each.column in groups) for each in conditions)
            clauses.append(Clause(marked, int(self.label[leaf])))
        return clauses

    def read(self, cases: Cases) -> dict[str, np.ndarray]:
        found = {}
        for i, values in self.features.read(cases.X, (test.column for test in self.tests))[
            1
        ].items():
            feature = self.features.columns[i]
            if feature.kind == "category":
                # An unseen value is at -1, and a missing one is put at -2.
                known = pd.Series([*feature.categories, None, object()], dtype=object).to_numpy()
                values = known[np.nan_to_num(values, nan=-2).astype(int)]
            found[feature.title] = values
        return found

    def to_document(self) -> dict[str, Any]:
        from ._document import write_tree

        return write_tree(self)

    @classmethod
    def from_document(
        cls, document: Mapping[str, Any], classes: tuple[Any, ...], fairness: Fairness | None
    ) -> Self:
        from ._document import TreeDocument

        fields = TreeDocument.model_validate(document, context=classes).fields(classes)
        return cls(classes=classes, fairness=fairness, **fields)

    @cached_property
    def leaves(self) -> list[int]:
        return [node for node, split in enumerate(self.splits) if split is None]

    @cached_property
    def against_majority(self) -> list[int]:
        """The leaves whose decision is not the commonest label among their fitted rows."""
        counts, label = self.counts, self.label
        return [i for i in self.leaves if counts[i, label[i]] < counts[i].max() * (1 - 1e-9)]

    @property
    def n_splits(self) -> int:
        return len(self.splits) - len(self.leaves)

    @cached_property
    def depth(self) -> int:
        return max(len(path) for _, path in self.walk())

    @cached_property
    def tests(self) -> list[Split]:
        """The distinct tests that the tree uses."""
        return list(dict.fromkeys(split for split in self.splits if split is not None))

    def apply(self, X: Any) -> np.ndarray:
        """The node number of the leaf that each row falls into."""
        return self.route(*self.features.read(X, (split.column for split in self.tests)))

    def route(self, n_rows: int, values: dict[int, np.ndarray]) -> np.ndarray:
        """The same as `apply`, for columns that are read already."""
        leaf = np.zeros(n_rows, dtype=np.intp)
        waiting = [(0, np.arange(n_rows))]
        while waiting:
            node, rows = waiting.pop()
            split = self.splits[node]
            if split is None:
                leaf[rows] = node
            elif len(rows):
                passes = self.features.passes(split, values[split.column][rows])
                waiting += zip(self.children[node], (rows[passes], rows[~passes]), strict=True)
        return leaf

    def predict(self, X: Any, *, sensitive_features: Any = None) -> np.ndarray:
        """A decision for each row. Groups are not used."""
        return self.classes_[self.label[self.apply(X)]]

    def predict_proba(self, X: Any, *, sensitive_features: Any = None) -> np.ndarray:
        """The probability of each decision, which is 0 or 1. Groups are not used."""
        return np.eye(len(self.classes))[self.label[self.apply(X)]]

    def decision_function(self, X: Any) -> np.ndarray:
        """A score that ranks the leaves and agrees with `predict`, as `leaf_scores` has it."""
        return self.leaf_scores[self.apply(X)]

    @cached_property
    def leaf_scores(self) -> np.ndarray:
        """For two classes, each leaf's smoothed log-odds of the second; else a score a class.

        A leaf that decides against its odds lies between 0 and the leaves that follow theirs.
        """
        counts = self.counts / (self.counts[self.counts > 0].min(initial=1)) + 0.5
        shares = counts / counts.sum(axis=1, keepdims=True)
        if len(self.classes) != 2:
            return shares + np.eye(len(self.classes))[self.label]
        odds, sign = np.log(counts[:, 1] / counts[:, 0]), 2 * self.label - 1
        nearest = np.abs(odds[odds != 0]).min(initial=1)
        return np.where(odds * sign > 0, odds, nearest * (shares[:, 1] + self.label - 1))

    @property
    def caveats(self) -> str:
        """What a reader must know of the tree's input, in lines to add to a summary."""
        text = "\nIts input is a Pipeline's transformed X." * self.features.transformed
        reads = f"\nIt reads the group to decide, in {listing(self.reads_groups)}."
        strong = [each for each in self.proxies if each.strength >= STRONG]
        stand_ins = "".join(f"\nStands in for the group. {each}." for each in strong[:5])
        return text + reads * bool(self.reads_groups) + stand_ins

    @property
    def stand_ins(self) -> pd.DataFrame:
        """How well each test reveals the group, strongest first; empty if the fit had no groups.

        Of the fitted people who give that ``answer`` to the ``test``, that ``share`` are in the
        ``group``. ``strength`` is 0 where it equals the ``overall`` share, and 1 where it is all.
        For a group of over 75% of the people it stays lower, as there is little to reveal.
        """
        return pd.DataFrame(list(self.proxies), columns=list(Proxy._fields))

    def shifts(self, cases: Cases) -> list[str]:
        """A sentence for each tested column that has far more missing or unseen values now."""
        found, tested = [], {split.column for split in self.tests}
        for i, values in self.features.read(cases.X, tested)[1].items():
            name, kind, _, fitted, *_ = self.features.columns[i]
            missing, unseen = np.isnan(values).mean(), (values == -1).mean() * (kind == "category")
            if missing > 2 * (fitted or 0) + 0.01 or missing > (fitted or 0) + 0.1:
                before = "" if fitted is None else f", against {fitted:.0%} in fit"
                found.append(f"{name!r} is missing in {missing:.0%} of the rows{before}.")
            if unseen > 0.01:
                found.append(f"{name!r} has a value not seen in fit in {unseen:.0%} of the rows.")
        return found

    def answers(self, X: Any) -> pd.DataFrame:
        """Each row's answer to each of `tests`, as 0 and 1."""
        names = [self.features.describe(split) for split in self.tests]
        return pd.DataFrame(self.features.answers(self.tests, X).astype(np.int8), columns=names)

    def sum_upward(self, leaf_counts: np.ndarray) -> np.ndarray:
        """Counts for every node, from an array in which only the leaves' rows are filled in."""
        counts = np.array(leaf_counts, dtype=float)
        for node in reversed(range(len(counts))):
            if self.splits[node] is not None:
                counts[node] = counts[self.children[node]].sum(axis=0)
        return counts

    def walk(self) -> Iterator[tuple[int, tuple[tuple[Split, bool], ...]]]:
        """Each node, "yes" side first, with the tests and answers that lead to it."""
        waiting: list[tuple[int, tuple[tuple[Split, bool], ...]]] = [(0, ())]
        while waiting:
            node, path = waiting.pop()
            yield node, path
            if (split := self.splits[node]) is not None:
                yes, no = self.children[node].tolist()
                waiting += [(no, (*path, (split, False))), (yes, (*path, (split, True)))]

    def summary(self) -> str:
        size = f"Tree of depth {self.depth} with {len(self.leaves)} leaves.{self.caveats}"
        if self.fairness is None:
            return size
        return f"{size}\n{self.figures}"

    @property
    def n_choices(self) -> int:
        return len(self.leaves)

    def to_frame(self) -> pd.DataFrame:
        """Each leaf's decision, its fitted rows, the share of them it gets right, and its tests."""
        describe = self.features.describe
        conditions = {
            node: " and ".join(describe(s) if yes else f"not ({describe(s)})" for s, yes in path)
            for node, path in self.walk()
            if self.splits[node] is None
        }
        leaves = list(conditions)
        size = self.counts[leaves].sum(axis=1)
        return pd.DataFrame(
            {
                "decision": self.classes_[self.label[leaves]],
                "rows": whole_if_possible(size),
                "correct": self.counts[leaves, self.label[leaves]] / np.where(size, size, np.nan),
                "condition": [condition or "always" for condition in conditions.values()],
            },
            index=pd.Index(leaves, name="leaf"),
        )

    def node_texts(
        self, feature_names: Sequence[str] | None = None, class_names: Sequence[Any] | None = None
    ) -> list[tuple[str, str]]:
        """Each node's question or decision, and a leaf's counts."""
        for given, fitted, name in (
            (feature_names, self.features.columns, "feature_names"),
            (class_names, self.classes, "class_names"),
        ):
            if given is not None and len(given) != len(fitted):
                raise ValueError(f"{name} has {len(given)} entries, but needs {len(fitted)}.")
        names = None if feature_names is None else [str(name) for name in feature_names]
        classes = self.classes if class_names is None else list(class_names)
        texts = []
        for split, label, counts in zip(self.splits, self.label, self.counts, strict=True):
            if split is not None:
                texts.append((f"{self.features.describe(split, names)}?", ""))
            else:
                right = f", {counts[label] / counts.sum():.0%} correct" if counts.any() else ""
                digits = 10 if counts.sum() % 1 == 0 else max(4, len(f"{counts.sum():.0f}"))
                rows = "row" if counts.sum() == 1 else "rows"
                texts.append((str(classes[label]), f"{counts.sum():,.{digits}g} {rows}{right}"))
        return texts

    def to_text(
        self, feature_names: Sequence[str] | None = None, class_names: Sequence[Any] | None = None
    ) -> str:
        """The tree as indented questions."""
        texts, lines = self.node_texts(feature_names, class_names), []
        for node, path in self.walk():
            answers = [answer for _, answer in path]
            indent = "".join("|   " if answer else "    " for answer in answers[:-1])
            branch = "" if not answers else "|-- yes: " if answers[-1] else "`-- no:  "
            text, counts = texts[node]
            mark = "  <- against its majority" * (node in self.against_majority)
            lines.append(
                indent + branch + (f"predict {text}  ({counts}){mark}" if counts else text)
            )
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
    def stand_ins(self) -> pd.DataFrame:
        """How well each test reveals the group, as in `Tree.stand_ins`."""
        return self.tree.stand_ins

    def read(self, cases: Cases) -> dict[str, np.ndarray]:
        return self.tree.read(cases)

    def shifts(self, cases: Cases) -> list[str]:
        return super().shifts(cases) + self.tree.shifts(cases)
