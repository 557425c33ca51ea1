"""A fit's rows: read, reduced to a task for an optimiser, and used to re-score its plan."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
from scipy import sparse

from ..inputs import encode_classes, read_weights
from ..problem import Problem, Rows, share
from ..solvers import SolverError
from ..support import listing
from ._bits import distinct_columns, distinct_rows, pack_columns
from ._candidates import Questions
from ._plan import Branch, Plan, leaf_members, renumber
from ._proxies import rank_proxies
from ._task import MOST_ANSWERS, Floor, Task, TooLargeError, whole_numbers
from .conversion import beyond_float32
from .features import Features, Split
from .tree import Tree

_MOST_CLASSES = 256


@dataclass(frozen=True)
class Sample:
    """The rows that count: each one's class, its sample weight and its worth.

    The objective is `base`, plus the worth of each row that is given its `target` class.
    `keep` picks them from the given rows. `hidden` has the columns of X that no test may read.
    `pos_label` is the class that the user named as the favourable one, if any.
    """

    classes: tuple[Any, ...]
    label: np.ndarray
    size: np.ndarray
    worth: np.ndarray
    keep: np.ndarray | slice
    target: np.ndarray
    base: float = 0.0
    hidden: tuple[int, ...] = ()
    problem: Problem | None = None
    rows: Rows | None = None
    floor: Floor | None = None
    pos_label: Any = None

    def favouring(self, pos_label: Any) -> "Sample":
        """With this class as the favourable one. With only one class, there is no choice."""
        if pos_label is None or len(self.classes) == 1:
            return self
        if pos_label not in self.classes:
            known = listing(self.classes)
            raise ValueError(f"pos_label={pos_label!r} is not a label of y: {known}.")
        return replace(self, pos_label=self.classes[self.classes.index(pos_label)])

    def with_floor(self, positive: int, precision: float) -> "Sample":
        """With a least precision for accepting leaves, in whole numbers so that ties are exact."""
        hits, among = Fraction(precision).limit_denominator(10**6).as_integer_ratio()
        surplus = whole_numbers(self.size * ((self.label == positive) * among - hits))[0]
        return replace(self, floor=Floor(positive, surplus))

    def by_class(
        self, key: np.ndarray, n_keys: int, label: np.ndarray, weight: np.ndarray
    ) -> np.ndarray:
        """The sum of `weight` for each key and class."""
        width = len(self.classes)
        return np.bincount(key * width + label, weight, n_keys * width).reshape(-1, width)

    def in_cells(self, values: np.ndarray) -> np.ndarray:
        """Each of `rows`' entry of `values`, which has one for each row of the sample."""
        assert self.rows is not None
        if self.rows.portion is None:
            return values
        return values[
            np.unique(self.rows.kept(np.arange(self.rows.n_given)), return_inverse=True)[1]
        ]

    def maximising(self, problem: Problem, rows: Rows) -> "Sample":
        """With the problem's own objective."""
        positive = problem.labels.positive
        stake = np.bincount(rows.kept(np.arange(rows.n_given)), rows.weighted_cost, rows.n_given)[
            self.keep
        ]
        worth = problem.coefficients[(self.label == positive) * 1] * stake
        base = problem.outcome(np.zeros_like(problem.weight)).value + worth[worth < 0].sum()
        target = np.where(worth > 0, positive, 1 - positive)
        return replace(self, worth=np.abs(worth), target=target, base=base)


def read_sample(y: Any, weights: Any, sample_weight: Any, obj_mode: str) -> Sample:
    label, classes = encode_classes(y)
    if len(classes) > _MOST_CLASSES:
        raise TooLargeError(
            f"y has {len(classes):,} distinct values, and the most classes is {_MOST_CLASSES}. "
            "If it is an amount, cut it into classes first, such as y > 1000."
        )
    size, costs = read_weights(sample_weight), read_weights(weights, "weights")
    if (costs is None) == (obj_mode in ("custom", "weighted")):
        raise ValueError(
            f"obj_mode={obj_mode!r} needs weights in fit."
            if costs is None
            else 'weights are error costs, and need obj_mode="custom" or an objective. To count '
            "a row several times, pass sample_weight."
        )
    keep = slice(None) if size is None else size > 0
    label = label[keep].astype(np.intp)
    worth = size = np.ones(len(label)) if size is None else size[keep]
    if costs is not None:
        worth = size * costs[keep]
    elif obj_mode == "balance":
        class_size = np.bincount(label, size)
        worth = share(size, (np.count_nonzero(class_size) * class_size)[label])
    return Sample(classes, label, size, worth, keep, label)


def reduce(
    questions: Questions, sample: Sample, depth: int, split_cost: float
) -> tuple[Task, list[int]]:
    """The task on distinct rows and distinct tests, and which tests those are."""
    example, pattern = distinct_rows(questions.bits)
    n_tests = len(questions.tests)
    if len(example) * (n_tests + 64 * len(sample.classes)) > MOST_ANSWERS:
        raise TooLargeError(
            f"X has {len(example):,} distinct rows and {n_tests:,} candidate tests, for "
            f"{len(sample.classes):,} classes, which is too much to hold. Drop columns, merge "
            "rare categories, or fit on a sample of the rows."
        )
    octets = questions.bits.take(example, axis=0).view(np.uint8)
    patterns = np.unpackbits(octets, axis=1, count=n_tests, bitorder="little").view(bool)
    kept = distinct_columns(pack_columns(patterns), len(patterns))
    worth, unit = whole_numbers(sample.worth)
    gain = sample.by_class(pattern, len(example), sample.target, worth)
    unit *= 1 - split_cost
    # Once a split costs more than all the gain there is, costing still more changes nothing.
    prohibitive = gain.sum() + 1
    penalty = split_cost / unit if split_cost < prohibitive * unit else prohibitive
    cells, floor = None, sample.floor
    if sample.rows is not None:
        shape = (len(example), 2 * len(sample.rows.blocks))
        places = sample.in_cells(pattern), sample.rows.cell
        weight = sample.size if sample.rows.weight is None else sample.rows.weight
        cells = sparse.csr_array((weight, places), shape=shape)
    task = Task(
        patterns if len(kept) == n_tests else patterns.take(kept, axis=1),
        gain,
        unit,
        float(penalty),
        min(int(depth), len(kept)),
        np.bincount(pattern, sample.size),
        problem=sample.problem,
        cells=cells,
        floor=floor and floor._replace(surplus=np.bincount(pattern, floor.surplus)),
    )
    return task, kept.tolist()


def rescore(
    plan: Plan, questions: Questions, sample: Sample, split_cost: float
) -> tuple[Tree, float]:
    """The tree and its objective, from the given rows and weights and not the reduced ones."""
    features, tests, *_ = questions
    tree = _as_tree(plan, features, tests, sample.classes)
    if questions.values is not None:
        tree = replace(tree, beyond_float32=beyond_float32(tree, questions.values))
    answers = questions.answers(tree.tests)
    plan = renumber(plan, {tests.index(test): i for i, test in enumerate(tree.tests)})
    leaf = np.empty(len(answers), dtype=np.intp)
    for node, (_, members) in zip(tree.leaves, leaf_members(plan, answers), strict=True):
        leaf[members] = node
    if sample.floor is not None and not sample.floor.allows(leaf_members(plan, answers)):
        raise SolverError("The tree that was found misses min_precision on the data.")
    decisions, fairness = tree.label[leaf], None
    if sample.problem is not None and sample.rows is not None:
        accepts = sample.in_cells(decisions) == sample.problem.labels.positive
        accepted = sample.rows.total(accepts.astype(float))
        if not sample.problem.is_met(accepted):
            raise SolverError("The tree that was found misses the constraints on the data.")
        sample.problem.verify(accepted)
        rows, asked = sample.rows, map(sample.in_cells, answers.T)
        fairness = sample.problem.outcome(
            accepted, None if rows.cost is None else rows.accepted_cost(accepts)
        )
        passing = (rows.total(each).sum(axis=1) for each in asked)
        tree = replace(
            tree, proxies=rank_proxies(list(map(features.describe, tree.tests)), passing, rows)
        )
    counts = tree.sum_upward(sample.by_class(leaf, len(tree.splits), sample.label, sample.size))
    correct = sample.base + sample.worth[decisions == sample.target].sum()
    value = (1 - split_cost) * correct - split_cost * tree.n_splits
    tree = replace(tree, counts=counts, fairness=fairness, pos_label=sample.pos_label)
    return tree, float(value)


def _as_tree(plan: Plan, features: Features, tests: list[Split], classes: tuple[Any, ...]) -> Tree:
    splits: list[Split | None] = []
    children: list[list[int]] = []
    labels: list[int] = []

    def add(plan: Plan) -> int:
        node = len(splits)
        splits.append(tests[plan.test] if isinstance(plan, Branch) else None)
        labels.append(0 if isinstance(plan, Branch) else plan)
        children.append([-1, -1])
        if isinstance(plan, Branch):
            children[node] = [add(plan.yes), add(plan.no)]
        return node

    add(plan)
    counts = np.zeros((len(splits), len(classes)))
    return Tree(features, classes, tuple(splits), np.array(children), np.array(labels), counts)
