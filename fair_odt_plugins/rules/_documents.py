"""Rules to plain data, and validated data back to rules."""

from collections.abc import Mapping
from dataclasses import asdict, replace

import numpy as np

from ..inputs import BinaryLabels, Categories, ColumnOrder, UnknownGroups, sort_order
from ..problem import (
    Blocks,
    Certificate,
    Constraint,
    ErrorCosts,
    Fairness,
    Overlap,
    Problem,
    Provenance,
    check_objective,
    is_symmetric,
)
from ..support import Label, listing
from . import schema
from ._rule import KINDS, Rule
from ._scale import ScoreScale
from ._values import write_value, write_values

# Names an objective in which each row counts by the cost of getting it wrong.
_WEIGHTED = "cost_weighted_"


def describe(rule: Rule) -> dict[str, object]:
    """The keys that all rules share, and then the rule's own, as JSON data."""
    own = rule.to_document()
    own_by_group = own.pop("groups", [])
    fairness = None if rule.fairness is None else _describe_fairness(rule.fairness, own_by_group)
    shared: dict[str, object] = {
        "kind": rule.kind,
        "summary": rule.summary().splitlines(),
        "labels": write_values(rule.classes),
        "fairness": fairness,
    }
    if rule.scale is not None:
        shared["scores"] = {key: write_value(value) for key, value in rule.scale._asdict().items()}
    return shared | own


def _describe_fairness(
    fairness: Fairness, own_by_group: list[dict[str, object]]
) -> dict[str, object]:
    problem = fairness.problem
    blocks = problem.blocks
    groups = _describe_groups(problem, fairness.accepted)
    # A rule that has no keys of its own for the groups gives an empty list.
    for entry, own in zip(groups, own_by_group, strict=False):
        entry.update(own)
    return {
        "positive_label": write_value(problem.labels.pos_label),
        "positive_label_chosen": problem.labels.chosen,
        "source": problem.source,
        "constraints": [_describe_constraint(constraint) for constraint in problem.constraints],
        "objective": _describe_objective(problem),
        "objective_value": fairness.value,
        "outcomes_are_estimated": problem.is_estimated,
        "level_gap": write_value(problem.level_gap),
        "certificate": None if problem.certificate is None else problem.certificate._asdict(),
        "review": None if problem.review is None else problem.review._asdict(),
        "stakes": None if problem.costs is None else _cells(problem.costs),
        "cost_squares": None if problem.cost_squares is None else _cells(problem.cost_squares),
        "sensitive_columns": list(blocks.groups.columns),
        "control_columns": [] if blocks.strata is None else list(blocks.strata.columns),
        "sensitive_labels": list(blocks.groups.column_order.labels),
        "control_labels": [] if blocks.strata is None else list(blocks.strata.column_order.labels),
        "unknown_groups": schema.describe_unknown(problem.unknown),
        "groups": groups,
    }


def _describe_groups(problem: Problem, accepted: np.ndarray) -> list[dict[str, object]]:
    """An entry for each group in each stratum."""
    blocks = problem.blocks
    rates = problem.rates_frame(accepted).drop(columns="rows").to_dict("records")
    entries = []
    for block, (stratum, group) in enumerate(blocks.pairs):
        entry: dict[str, object] = {}
        if blocks.strata is not None:
            entry["stratum"] = write_values(blocks.strata.values[stratum])
        entry["group"] = write_values(blocks.groups.values[group])
        entry["fitted"] = _cells(problem.weight[block])
        entry["accepted"] = _cells(accepted[block])
        entry["squares"] = None if problem.squares is None else _cells(problem.squares[block])
        if problem.without_outcome is not None:
            entry["without_outcome"] = float(problem.without_outcome[block])
        if blocks.overlap is not None:
            entry["overlap"] = blocks.overlap.products[:, block].tolist()
        entry["rates"] = {
            name: None if np.isnan(rate) else float(rate) for name, rate in rates[block].items()
        }
        entries.append(entry)
    return entries


def _describe_objective(problem: Problem) -> str | dict[str, float]:
    objective = problem.objective
    if not isinstance(objective, str):
        return {error: float(cost) for error, cost in asdict(objective).items()}
    if problem.costs is None:
        return objective
    return _WEIGHTED + objective.removesuffix("_score")


def _cells(weight: np.ndarray) -> dict[str, float]:
    return {"negatives": float(weight[0]), "positives": float(weight[1])}


def _describe_constraint(constraint: Constraint) -> dict[str, object]:
    return {key: write_value(value) for key, value in constraint.to_document().items()}


def rebuild(data: Mapping[str, object]) -> Rule:
    """The rule that `describe` gave this data for. Any fault in the data is a `ValueError`."""
    with schema.validated():
        return _rebuild_rule(schema.Document.model_validate(data))


def _rebuild_rule(document: schema.Document) -> Rule:
    if document.kind not in KINDS:
        raise ValueError(
            f"Its kind, {document.kind!r}, does not match any of the expected: "
            f"{listing(KINDS)}. Import the package that defines it first."
        )
    # The keys that the schema does not know are the rule's own, and the rule checks them.
    own = dict(document.model_extra or {})
    classes = tuple(document.labels)
    fairness = None
    if document.fairness is not None:
        blocks, entries = _rebuild_blocks(document.fairness)
        fairness = _rebuild_fairness(document.fairness, classes, blocks, entries)
        if any(entry.model_extra for entry in entries):
            own["groups"] = [entry.model_extra for entry in entries]
    rule = KINDS[document.kind].from_document(own, classes, fairness)
    if document.scores is None:
        return rule
    return rule.with_scale(ScoreScale(**dict(document.scores)))


def _rebuild_blocks(stored: schema.Fairness) -> tuple[Blocks, list[schema.Group]]:
    """The groups in their strata, and the file's entries for them in the same order."""
    groups, group = _rebuild_categories(
        "sensitive_features",
        stored.sensitive_columns,
        stored.sensitive_labels,
        [tuple(entry.group) for entry in stored.groups],
    )
    strata, stratum = _rebuild_categories(
        "control_features",
        stored.control_columns,
        stored.control_labels,
        [tuple(entry.stratum) for entry in stored.groups],
    )
    pairs = list(zip(stratum, group, strict=True))
    blocks = Blocks(groups, strata if stored.control_columns else None, tuple(sorted(pairs)))
    order = sort_order(pairs)
    entries = [stored.groups[place] for place in order]
    if entries[0].overlap is not None:
        products = np.array([entry.overlap for entry in entries]).swapaxes(0, 1)
        blocks = replace(blocks, overlap=Overlap(products[..., order]))
    return blocks, entries


def _rebuild_categories(
    argument: str, names: list[str | None], labels: list[str], values: list[tuple[Label, ...]]
) -> tuple[Categories, list[int]]:
    """The distinct `values` in sorted order, and the position of each value among them."""
    categories = Categories(argument, tuple(names), (), ColumnOrder(tuple(labels))).holding(values)
    return categories, categories.positions(values)


def _rebuild_fairness(
    stored: schema.Fairness, classes: tuple[Label, ...], blocks: Blocks, entries: list[schema.Group]
) -> Fairness:
    weight = np.array([_by_label(entry.fitted) for entry in entries])
    accepted = np.array([_by_label(entry.accepted) for entry in entries])
    squares = [_by_label(entry.squares) for entry in entries if entry.squares]
    if not weight.sum(axis=0).all():
        raise ValueError("Its fitted rows are all of one class.")
    problem = Problem(
        BinaryLabels(classes, classes.index(stored.positive_label)),
        blocks,
        weight,
        tuple(map(Constraint.from_document, stored.constraints)),
        check_objective(_rebuild_objective(stored.objective)),
        stored.source,
        level_gap=stored.level_gap,
        costs=_by_label(stored.stakes) if stored.stakes else None,
        squares=np.array(squares) if len(squares) == len(entries) else None,
        cost_squares=_by_label(stored.cost_squares) if stored.cost_squares else None,
        certificate=Certificate(**dict(stored.certificate)) if stored.certificate else None,
        review=Provenance(**dict(stored.review)) if stored.review else None,
    )
    if stored.unknown_groups is not None:
        problem = replace(problem, unknown=stored.unknown_groups.rebuild())
    elif blocks.groups.has_missing:
        # Before version 4, there was only one way to allow them.
        problem = replace(problem, unknown=UnknownGroups("ignore"))
    if any(entry.without_outcome is not None for entry in entries):
        without_outcome = np.array([entry.without_outcome or 0 for entry in entries])
        is_estimated = stored.outcomes_are_estimated
        problem = replace(problem, without_outcome=without_outcome, is_estimated=is_estimated)
        known = weight.sum(axis=0) - [without_outcome.sum(), 0]
        if not is_estimated and np.allclose(problem.label_costs, known):
            # In version 3, the stakes also said that a row without an outcome counted for nothing.
            problem = replace(problem, costs=None, cost_squares=None)
    chosen = stored.positive_label_chosen
    if chosen is None:
        chosen = _must_have_been_chosen(problem)
    problem = replace(problem, labels=replace(problem.labels, chosen=chosen))
    value = stored.objective_value
    if value is None:
        value = problem.outcome(accepted).value
    return Fairness(problem, accepted, value)


def _rebuild_objective(stored: str | schema.Costs) -> str | ErrorCosts:
    if not isinstance(stored, str):
        return ErrorCosts(**dict(stored))
    name = stored.removeprefix(_WEIGHTED)
    return f"{name}_score" if name.endswith("accuracy") else name


def _must_have_been_chosen(problem: Problem) -> bool:
    """Whether the positive label was chosen, for a file of version 1, which does not say.

    Unasked, a fit takes the last label, and only if the result does not depend on that.
    """
    default = BinaryLabels.choose(problem.labels.classes, None, matters=False)
    if default.chosen or default.positive != problem.labels.positive:
        return True
    are_symmetric = all(constraint.is_symmetric for constraint in problem.constraints)
    return not (are_symmetric and is_symmetric(problem.objective))


def _by_label(cells: schema.Cells) -> np.ndarray:
    return np.array([cells.negatives, cells.positives])
