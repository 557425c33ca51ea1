"""Rules to plain data, and validated data back to rules."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
from pydantic import ValidationError

from ..inputs import BinaryLabels, Categories, sort_order
from ..postprocessing import LeafRelabelRule, RejectOptionRule, ThresholdRule
from ..postprocessing._score_rule import Steps
from ..problem import (
    Blocks,
    Constraint,
    ErrorCosts,
    MinimumRate,
    Parity,
    Problem,
    check_objective,
    is_symmetric,
)
from ..trees.features import Feature, Features, RawTwin, Split
from ..trees.tree import Fairness, Tree
from . import Rule, _schema
from ._values import write_value


def describe(rule: Rule) -> dict[str, Any]:
    extras: list[dict[str, Any]]
    if isinstance(rule, ThresholdRule):
        kind, body = "randomized_thresholds", {"confidence": _plain(rule.confidence)}
        body |= {"draw_key": rule.draw_key, "has_tied_draws": rule.has_tied_draws}
        extras = [{"by_chance": share} for share in rule.by_chance]
    elif isinstance(rule, RejectOptionRule):
        kind, body = "reject_option", {}
        extras = [
            {"action": a, "centre": c} for a, c in zip(rule.actions, rule.centres, strict=True)
        ]
    else:
        return _describe_tree(rule)
    fairness = _describe_fairness(rule.problem, rule.accepted)
    for entry, steps, extra in zip(fairness["groups"], rule.steps, extras, strict=True):
        entry["thresholds"] = _values(steps.thresholds)
        entry |= {"probabilities": list(steps.probabilities), **extra}
    return _header(kind, rule, rule.problem.labels.classes) | body | {"fairness": fairness}


def _header(kind: str, rule: Rule, labels: tuple[Any, ...]) -> dict[str, Any]:
    return {"kind": kind, "summary": rule.summary().splitlines(), "labels": _values(labels)}


def _values(values: Any) -> list[Any]:
    return [write_value(value) for value in values]


def _plain(number: Any) -> float | None:
    return None if number is None or np.isnan(number) else float(number)


def _describe_fairness(problem: Problem, accepted: np.ndarray) -> dict[str, Any]:
    blocks, objective = problem.blocks, problem.objective
    rates = problem.rates_frame(accepted).drop(columns="rows").to_dict("records")
    groups = [
        {
            **(
                {} if blocks.strata is None else {"stratum": _values(blocks.strata.values[stratum])}
            ),
            "group": _values(blocks.groups.values[group]),
            "fitted": _cells(problem.weight[block]),
            "accepted": _cells(accepted[block]),
            "rates": {name: _plain(rate) for name, rate in rates[block].items()},
        }
        for block, (stratum, group) in enumerate(blocks.pairs)
    ]
    return {
        "positive_label": write_value(problem.labels.pos_label),
        "positive_label_chosen": problem.labels.chosen,
        "source": problem.source,
        "constraints": [_describe_constraint(constraint) for constraint in problem.constraints],
        "objective": objective
        if isinstance(objective, str)
        else {k: float(v) for k, v in asdict(objective).items()},
        "sensitive_columns": list(blocks.groups.columns),
        "control_columns": [] if blocks.strata is None else list(blocks.strata.columns),
        "groups": groups,
    }


def _cells(weight: np.ndarray) -> dict[str, float]:
    return {"negatives": float(weight[0]), "positives": float(weight[1])}


def _describe_constraint(constraint: Constraint) -> dict[str, Any]:
    if isinstance(constraint, MinimumRate):
        return {"minimum_rate": constraint.rate, "floor": float(constraint.floor)}
    key = "ratio" if constraint.tol is None else "tol"
    return {"parity": constraint.name, key: float(constraint.bound)}


def _describe_tree(rule: Tree | LeafRelabelRule) -> dict[str, Any]:
    tree = rule if isinstance(rule, Tree) else rule.tree
    document = _header("tree" if rule is tree else "leaf_relabelling", rule, tree.classes)
    document["fairness"] = tree.fairness and _describe_fairness(*tree.fairness)
    if isinstance(rule, LeafRelabelRule):
        flips = zip(rule.flipped, rule.accuracy_changes, rule.gap_changes, strict=True)
        document["flips"] = [
            dict(zip(_schema.Flip.model_fields, flip, strict=True)) for flip in flips
        ]
        document |= {"status": rule.status, "optimality_gap": rule.optimality_gap}
        document["bundles"] = rule.bundles
    document["columns_are_named"] = tree.features.named
    document["input"] = "transformed" if tree.features.transformed else "raw"
    document["reads_groups"] = list(tree.reads_groups)
    document["columns"] = [_describe_column(feature) for feature in tree.features.columns]
    document["nodes"] = [_describe_node(tree, node) for node in range(len(tree.splits))]
    return document


def _describe_column(feature: Feature) -> dict[str, Any]:
    entry = feature._asdict() | {"categories": _values(feature.categories)}
    spans = zip(("range", "raw_range"), entry.pop("twin") or (), strict=False)
    entry |= {key: span and _values(span) for key, span in spans}
    return {key: value for key, value in entry.items() if value or type(value) is float}


def _rebuild_column(c: _schema.Column) -> Feature:
    own, raw = ((span[0], span[1]) if span else None for span in (c.range, c.raw_range))
    twin = RawTwin(own, raw) if own else None
    return Feature(c.name, c.kind, tuple(c.categories), c.missing, c.transformed, twin)


def _describe_node(tree: Tree, node: int) -> dict[str, Any]:
    entry: dict[str, Any] = {"node": node}
    if (split := tree.splits[node]) is None:
        entry["decision"] = write_value(tree.classes[tree.label[node]])
    else:
        test = {
            "reads": tree.features.describe(split),
            "column": split.column,
            "operator": split.operator,
        }
        test |= {} if split.value is None else {"value": write_value(split.value)}
        entry["test"] = test | ({"missing_passes": True} if split.missing_passes else {})
        entry["yes"], entry["no"] = tree.children[node].tolist()
    return entry | {"counts": tree.counts[node].tolist()}


def rebuild(data: dict[str, Any]) -> Rule:
    try:
        document = _schema.DOCUMENT.validate_python(data)
    except ValidationError as error:
        first = error.errors(include_input=False, include_url=False)[0]
        where = ".".join(map(str, first["loc"][1:])) or "the top level"
        cause = first["msg"].removeprefix("Value error, ")
        raise ValueError(f"It is wrong at {where}: {cause}.") from None
    if isinstance(document, _schema.TreeDocument):
        return _rebuild_tree(document)
    if isinstance(document, _schema.RelabelDocument):
        leaves, accuracy, gap = (
            tuple(getattr(f, k) for f in document.flips) for k in _schema.Flip.model_fields
        )
        tree = _rebuild_tree(document)
        return LeafRelabelRule(
            tree, leaves, accuracy, gap, document.status, document.optimality_gap, document.bundles
        )

    (problem, accepted), groups = _rebuild_fairness(document)
    steps = tuple(Steps(tuple(g.thresholds), tuple(g.probabilities)) for g in groups)
    if isinstance(document, _schema.ThresholdDocument):
        by_chance = tuple(group.by_chance for group in groups)
        draws = document.model_dump(include={"draw_key", "has_tied_draws"})
        return ThresholdRule(problem, accepted, steps, by_chance, document.confidence, **draws)
    actions, centres = tuple(g.action for g in groups), tuple(g.centre for g in groups)
    return RejectOptionRule(problem, accepted, steps, actions, centres)


def _rebuild_fairness(document: _schema.Document) -> tuple[Fairness, list[Any]]:
    """The problem with its accepted weight, and the file's groups in the order of its blocks."""
    stored = document.fairness
    groups, group = _categories(
        "sensitive_features", stored.sensitive_columns, [e.group for e in stored.groups]
    )
    strata, stratum = _categories(
        "control_features", stored.control_columns, [e.stratum for e in stored.groups]
    )
    pairs = list(zip(stratum, group, strict=True))
    entries = [stored.groups[place] for place in sort_order(pairs)]
    weight, accepted = (
        np.array([[cells.negatives, cells.positives] for cells in (getattr(e, k) for e in entries)])
        for k in ("fitted", "accepted")
    )
    if not weight.sum(axis=0).all():
        raise ValueError("Its fitted rows are all of one class.")
    objective = stored.objective
    problem = Problem(
        BinaryLabels(tuple(document.labels), document.labels.index(stored.positive_label)),
        Blocks(groups, strata if stored.control_columns else None, tuple(sorted(pairs))),
        weight,
        tuple(
            MinimumRate(c.minimum_rate, c.floor)
            if isinstance(c, _schema.FloorEntry)
            else Parity(c.parity, c.tol, ratio=c.ratio)
            for c in stored.constraints
        ),
        check_objective(objective if isinstance(objective, str) else ErrorCosts(**dict(objective))),
        stored.source,
    )
    chosen = stored.positive_label_chosen
    if chosen is None:
        # Version 1 does not say, but a fit would not have taken this label unasked.
        default = BinaryLabels.choose(document.labels, None, matters=False)
        symmetric = all(c.is_symmetric for c in problem.constraints)
        symmetric = symmetric and is_symmetric(problem.objective)
        chosen = default.chosen or default.positive != problem.labels.positive or not symmetric
    problem = replace(problem, labels=replace(problem.labels, chosen=chosen))
    return Fairness(problem, accepted), entries


def _categories(
    argument: str, columns: list[Any], values: list[list[Any]]
) -> tuple[Categories, list[int]]:
    distinct = list(dict.fromkeys(map(tuple, values)))
    found = Categories(argument, tuple(columns), tuple(distinct[i] for i in sort_order(distinct)))
    return found, found.positions([tuple(value) for value in values])


def _rebuild_tree(document: _schema.TreeDocument | _schema.RelabelDocument) -> Tree:
    nodes, labels = document.nodes, document.labels
    columns = tuple(map(_rebuild_column, document.columns))
    tests = [node.test for node in nodes]
    return Tree(
        Features(columns, document.columns_are_named, document.input == "transformed"),
        tuple(labels),
        tuple(Split(t.column, t.operator, t.value, t.missing_passes) if t else None for t in tests),
        np.array([[node.yes, node.no] if node.test else [-1, -1] for node in nodes]),
        np.array([0 if node.test else labels.index(node.decision) for node in nodes]),
        np.array([node.counts for node in nodes]),
        _rebuild_fairness(document)[0] if document.fairness else None,
        tuple(document.reads_groups),
    )
