"""From an optimiser's plan to a tree, scored and checked on the rows as they were given."""

from dataclasses import replace

import numpy as np

from ..columns import Candidates, Split
from ..proxies import rank_proxies
from ..solvers import SolverError
from ._plan import Branch, Plan, leaf_members, renumber
from ._sample import Sample
from .conversion import beyond_float32
from .tree import Tree


def rescore(
    plan: Plan, candidates: Candidates, sample: Sample, split_cost: float
) -> tuple[Tree, float]:
    """The tree and its objective, from the given rows and weights and not the reduced ones.

    The objective is ``(1 - split_cost) * (the sample's objective) - split_cost * splits``.
    """
    tree = _as_tree(plan, candidates, sample)
    if candidates.values is not None:
        tree = replace(tree, beyond_float32=beyond_float32(tree, candidates.values))

    # Only the tree's own tests are unpacked, so the plan is renumbered to match.
    answers = candidates.answers(tree.tests)
    plan = renumber(plan, {candidates.tests.index(test): i for i, test in enumerate(tree.tests)})
    leaves = list(leaf_members(plan, answers))
    if sample.floor is not None and not sample.floor.allows(leaves):
        raise SolverError("The tree that was found misses min_precision on the data.")
    leaf = np.empty(len(answers), dtype=np.intp)
    for node, (_, members) in zip(tree.leaves, leaves, strict=True):
        leaf[members] = node

    decisions = tree.label[leaf]
    tree = _with_fairness(tree, sample, decisions, answers)
    leaf_counts = sample.class_counts(leaf, len(tree.splits))
    tree = replace(tree, counts=tree.sum_upward(leaf_counts))
    objective = sample.offset + sample.cost[decisions == sample.target].sum()
    return tree, float((1 - split_cost) * objective - split_cost * tree.n_splits)


def _with_fairness(tree: Tree, sample: Sample, decisions: np.ndarray, answers: np.ndarray) -> Tree:
    """With its rates and its proxies, if there are constraints. Missing one is an error."""
    problem = sample.problem
    rows = sample.rows
    if problem is None or rows is None:
        return tree
    accepts = sample.in_cells(decisions) == problem.labels.positive
    accepted = rows.total(accepts.astype(float))
    if not problem.is_met(accepted):
        raise SolverError("The tree that was found misses the constraints on the data.")
    problem.verify(accepted)
    accepted_cost = None if rows.cost is None else rows.accepted_cost(accepts)
    passing = (rows.total(sample.in_cells(passes)).sum(axis=1) for passes in answers.T)
    return replace(
        tree,
        fairness=problem.outcome(accepted, accepted_cost),
        proxies=rank_proxies(tree.features, tree.tests, passing, rows),
    )


def _as_tree(plan: Plan, candidates: Candidates, sample: Sample) -> Tree:
    """The plan's nodes, "yes" subtree first, with no rows counted yet."""
    splits: list[Split | None] = []
    children: list[list[int]] = []
    labels: list[int] = []

    def add(plan: Plan) -> int:
        node = len(splits)
        children.append([-1, -1])
        if isinstance(plan, Branch):
            splits.append(candidates.tests[plan.test])
            labels.append(0)
            children[node] = [add(plan.yes), add(plan.no)]
        else:
            splits.append(None)
            labels.append(plan)
        return node

    add(plan)
    names = candidates.features.names
    return Tree(
        features=replace(candidates.features, hidden=tuple(names[i] for i in sample.hidden)),
        classes=sample.classes,
        splits=tuple(splits),
        children=np.array(children),
        label=np.array(labels),
        counts=np.zeros((len(splits), len(sample.classes))),
        pos_label=sample.pos_label,
        share_estimated=sample.share_estimated,
    )
