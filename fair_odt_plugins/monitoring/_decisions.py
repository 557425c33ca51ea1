"""The decisions of whatever is monitored: a rule, a model, or a record of them."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from ..inputs import (
    BinaryLabels,
    CutoffClassifier,
    Fitted,
    Scorer,
    acceptance_of,
    check_aligned,
    encode_classes,
    final_step,
    gives_only_scores,
    sort_order,
    transform,
)
from ..problem import (
    Constraint,
    Problem,
)
from ..rules import Cases, Rule
from ..support import ArrayLike, Estimator, Label, MatrixLike, listing

People: TypeAlias = dict[str, ArrayLike | None]


class Batch(NamedTuple):
    """Each row's probability of the favourable decision."""

    labels: BinaryLabels
    acceptance: np.ndarray
    notes: tuple[str, ...] = ()


def rule_behind(
    given: Rule | Estimator, X: MatrixLike, scores: ArrayLike | None, people: People
) -> tuple[Rule | None, Cases]:
    """The `Rule` that is given, or that is at the end of a model, and what it takes."""
    if isinstance(given, Rule):
        return given, given.cases(X, scores=scores, **people)
    transformers, final = final_step(given)
    rule = getattr(final, "rule_", getattr(final, "tree_", None))
    if not isinstance(rule, Rule):
        return None, Cases()
    X = transform(transformers, X)
    if rule.takes_scores:
        return rule, Cases(**final.rule_inputs(X, **people))
    return rule, Cases(final.tree_input(X) if hasattr(final, "tree_input") else X)


def decided_by_rule(
    rule: Rule, cases: Cases, pos_label: Label | None, given: tuple[Constraint, ...] | None
) -> Batch:
    if rule.fairness is None:
        label = rule.favourable_label if pos_label is None else pos_label
        labels = BinaryLabels.choose(rule.classes, label, matters=True)
    else:
        labels = _favourable(rule.problem, pos_label, given)
    return Batch(labels, rule.chances(cases)[:, labels.positive])


def _favourable(
    problem: Problem, pos_label: Label | None, given: tuple[Constraint, ...] | None
) -> BinaryLabels:
    """The rule's labels, unless the user names the favourable one or the verdict needs it named."""
    own = problem.labels
    if pos_label is None and own.chosen:
        return own
    matters = not all(constraint.is_symmetric for constraint in given or problem.constraints)
    labels = BinaryLabels.choose(own.classes, pos_label, matters=matters)
    if given is None and matters and labels.positive != own.positive:
        raise ValueError(
            f"The rule's own bounds are for pos_label={own.pos_label!r}. To judge "
            f"{labels.pos_label!r} instead, give the bounds with constraints=."
        )
    return labels


def decided_by_model(
    model: Estimator, X: MatrixLike, y: ArrayLike, people: People, pos_label: Label | None
) -> Batch:
    """For any other model, or for decisions that were made already."""
    if not hasattr(model, "predict"):
        check_aligned(decisions=model, y=y, **people)
        labels = _labels(encode_classes(model, "the decisions")[1], "The decisions", y, pos_label)
        return Batch(labels, labels.is_positive(model).astype(float))
    if X is None:
        raise ValueError("A model needs its input. Pass X, or pass the decisions that were made.")
    if pos_label is None and isinstance(model, Fitted) and model.labels.chosen:
        pos_label = model.labels.pos_label
    classes = np.asarray(getattr(model, "classes_", ())).tolist()
    if not classes and y is None:
        predicted = pd.unique(np.ravel(model.predict(X)))
        classes = predicted.tolist() if predicted.dtype.kind != "f" else []
    labels = _labels(classes, "The model's classes", y, pos_label)
    notes: tuple[str, ...] = ()
    if gives_only_scores(model, X, labels):
        scorer = Scorer.of(model, "auto", labels)
        remedy = "Pass the decisions that were made."
        model = CutoffClassifier.at_even_odds(scorer, scorer(X), False, remedy)
        notes = ("The model gives only scores, which are cut at 0.5 here.",)
    acceptance = acceptance_of(model, X, labels, people)
    check_aligned(decisions=acceptance, y=y, **people)
    return Batch(labels, acceptance, notes)


def _labels(
    decided: Sequence[Label], subject: str, y: ArrayLike, pos_label: Label | None
) -> BinaryLabels:
    """The two labels, of which a batch's decisions and outcomes may each show only one."""
    outcomes = () if y is None else encode_classes(y)[1]
    found = {*decided, *outcomes}
    if len(found) > 2 and len(outcomes) <= 2:
        beside = f", but y holds {listing(outcomes)}" if outcomes else ""
        raise ValueError(
            f"{subject} are {listing(decided)}{beside}. Write decisions and outcomes with the same "
            "two labels, so that accepting has the label of a good outcome."
        )
    classes = list({0, 1} if len(found) < 2 and found <= {0, 1} else found)
    return BinaryLabels.choose([classes[i] for i in sort_order(classes)], pos_label, matters=True)


def note_on_label(batch: Batch, rule: Rule | None, given: object, pos_label: object) -> list[str]:
    """A 1 often marks a default, and is then the rarer decision."""
    is_assumed = pos_label is None and rule is None and not isinstance(given, Fitted)
    if not is_assumed or batch.acceptance.mean() >= 0.5:
        return []
    return [
        f"This takes {batch.labels.pos_label!r}, the decision for {batch.acceptance.mean():.0%} of "
        "the rows, as the favourable one. If it is the other, set pos_label."
    ]
