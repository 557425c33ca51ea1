"""Rules to plain data, and validated data back to rules."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
from pydantic import ValidationError

from ..inputs import BinaryLabels, Categories, ColumnOrder, sort_order
from ..problem import (
    Blocks,
    Certificate,
    Constraint,
    ErrorCosts,
    Fairness,
    Problem,
    check_objective,
    is_symmetric,
)
from ..support import listing
from . import schema
from ._rule import KINDS, Rule
from ._scale import ScoreScale
from ._values import write_value, write_values

# Names an objective in which each row counts by the cost of getting it wrong.
_WEIGHTED = "cost_weighted_"


def describe(rule: Rule) -> dict[str, Any]:
    own = rule.to_document()
    fairness = rule.fairness and _describe_fairness(rule.fairness)
    for entry, more in zip(
        fairness["groups"] if fairness else (), own.pop("groups", ()), strict=False
    ):
        entry |= more
    header: dict[str, Any] = {"kind": rule.kind, "summary": rule.summary().splitlines()}
    header |= {"labels": write_values(rule.classes), "fairness": fairness}
    if rule.scale is not None:
        header["scores"] = rule.scale._asdict()
    return header | own


def _describe_fairness(fairness: Fairness) -> dict[str, Any]:
    problem, accepted, value = fairness
    blocks = problem.blocks
    objective: str | ErrorCosts = problem.objective
    rates = problem.rates_frame(accepted).drop(columns="rows").to_dict("records")
    groups = [
        {
            **(
                {}
                if blocks.strata is None
                else {"stratum": write_values(blocks.strata.values[stratum])}
            ),
            "group": write_values(blocks.groups.values[group]),
            "fitted": _cells(problem.weight[block]),
            "accepted": _cells(accepted[block]),
            "squares": None if problem.squares is None else _cells(problem.squares[block]),
            "rates": {name: None if np.isnan(r) else float(r) for name, r in rates[block].items()},
        }
        for block, (stratum, group) in enumerate(blocks.pairs)
    ]
    if isinstance(objective, str) and problem.costs is not None:
        objective = _WEIGHTED + objective.removesuffix("_score")
    return {
        "positive_label": write_value(problem.labels.pos_label),
        "positive_label_chosen": problem.labels.chosen,
        "source": problem.source,
        "constraints": [_describe_constraint(constraint) for constraint in problem.constraints],
        "objective": objective
        if isinstance(objective, str)
        else {k: float(v) for k, v in asdict(objective).items()},
        "objective_value": value,
        "level_gap": write_value(problem.level_gap),
        "certificate": problem.certificate and problem.certificate._asdict(),
        "stakes": None if problem.costs is None else _cells(problem.costs),
        "cost_squares": None if problem.cost_squares is None else _cells(problem.cost_squares),
        "sensitive_columns": list(blocks.groups.columns),
        "control_columns": [] if blocks.strata is None else list(blocks.strata.columns),
        "sensitive_labels": list(blocks.groups.column_order.labels),
        "control_labels": [] if blocks.strata is None else list(blocks.strata.column_order.labels),
        "groups": groups,
    }


def _cells(weight: np.ndarray) -> dict[str, float]:
    return {"negatives": float(weight[0]), "positives": float(weight[1])}


def _describe_constraint(constraint: Constraint) -> dict[str, object]:
    return {key: write_value(value) for key, value in constraint.to_document().items()}


def rebuild(data: dict[str, Any]) -> Rule:
    try:
        document = schema.Document.model_validate(data)
        if document.kind not in KINDS:
            raise ValueError(
                f"Its kind, {document.kind!r}, does not match any of the expected: "
                f"{listing(KINDS)}. Import the package that defines it first."
            )
        own, labels, fairness = dict(document.model_extra or {}), tuple(document.labels), None
        if document.fairness is not None:
            fairness, entries = _rebuild_fairness(document.fairness, labels)
            if any(entry.model_extra for entry in entries):
                own["groups"] = [entry.model_extra for entry in entries]
        rule = KINDS[document.kind].from_document(own, labels, fairness)
        if document.scores is None:
            return rule
        return rule.with_scale(ScoreScale(**dict(document.scores)))
    except ValidationError as error:
        first = error.errors(include_input=False, include_url=False)[0]
        where = ".".join(map(str, first["loc"])) or "the top level"
        cause = first["msg"].removeprefix("Value error, ")
        raise ValueError(f"It is wrong at {where}: {cause}.") from None
    except (KeyError, OverflowError, TypeError) as error:
        raise ValueError(f"A key is missing or wrong: {error}.") from error


def _rebuild_fairness(
    stored: schema.Fairness, classes: tuple[Any, ...]
) -> tuple[Fairness, list[schema.Group]]:
    """Also gives the file's groups in the order of the problem's blocks."""
    groups, group = _categories(
        "sensitive_features", stored.sensitive_columns, [e.group for e in stored.groups]
    )
    strata, stratum = _categories(
        "control_features", stored.control_columns, [e.stratum for e in stored.groups]
    )
    groups = replace(groups, column_order=ColumnOrder(tuple(stored.sensitive_labels)))
    strata = replace(strata, column_order=ColumnOrder(tuple(stored.control_labels)))
    pairs = list(zip(stratum, group, strict=True))
    entries = [stored.groups[place] for place in sort_order(pairs)]
    weight = np.array([_by_label(entry.fitted) for entry in entries])
    accepted = np.array([_by_label(entry.accepted) for entry in entries])
    squares = [_by_label(entry.squares) for entry in entries if entry.squares]
    if not weight.sum(axis=0).all():
        raise ValueError("Its fitted rows are all of one class.")
    objective = stored.objective
    if isinstance(objective, str):
        objective = objective.removeprefix(_WEIGHTED)
        objective += "_score" * objective.endswith("accuracy")
    problem = Problem(
        BinaryLabels(classes, classes.index(stored.positive_label)),
        Blocks(groups, strata if stored.control_columns else None, tuple(sorted(pairs))),
        weight,
        tuple(map(Constraint.from_document, stored.constraints)),
        check_objective(objective if isinstance(objective, str) else ErrorCosts(**dict(objective))),
        stored.source,
        level_gap=stored.level_gap,
        costs=_by_label(stored.stakes) if stored.stakes else None,
        squares=np.array(squares) if len(squares) == len(entries) else None,
        cost_squares=_by_label(stored.cost_squares) if stored.cost_squares else None,
        certificate=Certificate(**dict(stored.certificate)) if stored.certificate else None,
    )
    chosen = stored.positive_label_chosen
    if chosen is None:
        # Version 1 does not say, but a fit would not have taken this label unasked.
        default = BinaryLabels.choose(classes, None, matters=False)
        symmetric = all(c.is_symmetric for c in problem.constraints)
        symmetric = symmetric and is_symmetric(problem.objective)
        chosen = default.chosen or default.positive != problem.labels.positive or not symmetric
    problem = replace(problem, labels=replace(problem.labels, chosen=chosen))
    value = stored.objective_value
    return Fairness(
        problem, accepted, problem.outcome(accepted).value if value is None else value
    ), entries


def _by_label(cells: schema.Cells) -> np.ndarray:
    return np.array([cells.negatives, cells.positives])


def _categories(
    argument: str, columns: list[Any], values: list[list[Any]]
) -> tuple[Categories, list[int]]:
    distinct = list(dict.fromkeys(map(tuple, values)))
    found = Categories(argument, tuple(columns), tuple(distinct[i] for i in sort_order(distinct)))
    return found, found.positions([tuple(value) for value in values])
