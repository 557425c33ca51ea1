"""Whether a rule, or any model, still meets its bound on a new batch."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .evidence import group_rates, too_small_to_judge, verdict
from .inputs import (
    BinaryLabels,
    check_aligned,
    check_number,
    encode_classes,
    groups_from,
    sort_order,
)
from .metrics import decision_counts, rate_values, reached
from .problem import (
    RATES,
    USUAL_RATES,
    Constraint,
    Constraints,
    Problem,
    Rows,
    needs_groups,
    rates_of,
    resolve,
)
from .rules import Cases, Rule
from .support import Readable, listing


@dataclass(frozen=True, eq=False, repr=False)
class MonitorReport(Readable):
    """What `monitor` found.

    Attributes
    ----------
    status : {"held", "broken", "undecided"}
        Broken if any constraint is, and held if all are.
    bounds : DataFrame
        By constraint: its ``measure`` (a gap, ratio or lowest rate), the ``estimate`` of that with
        its ``low`` and ``high`` ends, its ``status``, and a ``note`` if labels are needed.
    by_group : DataFrame
        Each group's rows and rates, with intervals, beside the ``fitted_`` rates.
    small_groups : list of str
        The groups with too few rows in the batch to judge.
    pos_label
        The decision that the rates count.
    shifts : list of str
        The tested columns that have far more missing or unseen values than in fit.
    """

    status: str
    bounds: pd.DataFrame
    by_group: pd.DataFrame
    small_groups: list[str]
    confidence: float
    pos_label: Any
    shifts: list[str]
    from_shares: bool

    def summary(self) -> str:
        rows = self.by_group["rows"].sum()
        lines = [f"On {rows:,} rows, at {100 * self.confidence:g}% confidence: {self.status}."]
        for name, row in self.bounds.iterrows():
            span = f"{row.measure} {row.estimate:.4f}, from {row.low:.4f} to {row.high:.4f}"
            lines.append(f"{name}: {row.status} ({row.note or span}).")
        if self.small_groups:
            lines.append(f"Too small to judge: {listing(self.small_groups)}.")
        if self.from_shares:
            lines.append("The groups are probabilities, so the true gaps may be wider than these.")
        return "\n".join([*lines, *self.shifts, f"The rates are of deciding {self.pos_label!r}."])

    def to_frame(self) -> pd.DataFrame:
        return self.by_group


def monitor(
    rule: Any,
    X: Any = None,
    y: Any = None,
    *,
    sensitive_features: Any = None,
    control_features: Any = None,
    scores: Any = None,
    constraints: Constraints | None = None,
    tol: float | None = None,
    pos_label: Any = None,
    confidence: float = 0.95,
) -> MonitorReport:
    """Each group's rates on a new batch, and whether the population behind it meets the bound.

    The bound is *held* if the whole interval meets it, *broken* if none of it does, and otherwise
    *undecided*. A randomized rule is judged by its exact probabilities.

    Parameters
    ----------
    rule : rule, tree, fitted classifier or array-like
        A fitted or loaded rule, any model with ``predict``, or the decisions that were made.
    X : array-like, optional
        What it takes: a model's or a tree's input, or a rule's scores.
    y : array-like, optional
        The true labels. Without them, only selection rates can be judged.
    sensitive_features, control_features : array-like
        The groups, and the strata if the rule was fitted with any. The groups may be a
        `GroupShares`, and may be missing if some were in fit.
    scores : array-like, optional
        The model's scores, for a rule that takes both them and X.
    constraints, tol : optional
        A bound to judge in place of the rule's own. `tol` is for a name, and defaults to 0.02.
    pos_label : optional
        The favourable label. It is asked for if the verdict depends on it and the fit named none.
    confidence : float, default=0.95
    """
    check_number("confidence", confidence, 0.5, 1 - 1e-9)
    groups = {"sensitive_features": sensitive_features, "control_features": control_features}
    check_aligned(X=X, y=y, **groups)
    if constraints is None and tol is not None:
        raise ValueError("tol applies to a constraint's name. Give that too, with constraints=.")
    rule, cases = _as_rule(rule, X, y, scores, groups)
    problem, tol = rule.problem if rule.fairness else None, 0.02 if tol is None else tol
    if constraints is None and not (problem and problem.constraints):
        raise ValueError("The rule was fitted without a bound. Give one with constraints=.")
    asked = (
        problem.constraints if problem and constraints is None else resolve(constraints or (), tol)
    )
    if problem is None:
        labels = BinaryLabels.choose(rule.classes, pos_label, matters=True)
    else:
        labels = _favourable(problem, pos_label, asked, are_own=constraints is None)
    probabilities = rule.chances(cases)
    if not len(probabilities):
        raise ValueError("The batch is empty.")
    known = problem.blocks if problem and problem.blocks.groups.columns else None
    if known is None and needs_groups(asked):
        groups_from(X, sensitive_features, None)
    positive = np.zeros(len(probabilities), dtype=bool) if y is None else labels.is_positive(y)
    missing = "ignore" if known and None in known.groups.labels else "error"
    rows = Rows.learn(positive, None, sensitive_features, control_features, missing, known)
    blocks, counts = (
        rows.blocks,
        decision_counts(rows, rows.kept(probabilities[:, labels.positive])),
    )
    judged = [c for c in asked if y is not None or not any(r.needs_labels for r in c.rates)]
    rates = rates_of(judged)
    by_group = group_rates(
        blocks, counts, [*USUAL_RATES[: 1 if y is None else 3], *rates], confidence
    )

    fitted = None
    if problem is not None and problem.blocks == blocks:
        fitted = problem.counts(rule.accepted)
        fitted = fitted if labels.positive == problem.labels.positive else fitted[:, ::-1, ::-1]
        for name in by_group.columns[1::3]:
            place = by_group.columns.get_loc(name)
            by_group.insert(place, f"fitted_{name}", rate_values(RATES[name], fitted))
    bounds = {str(c): (c.measure, np.nan, 0.0, 1.0, "undecided", "needs the labels") for c in asked}
    status = "undecided"
    if judged:
        status, each = verdict(
            judged,
            blocks,
            counts,
            confidence,
            expected=None if fitted is None else fitted.sum(axis=2),
        )
        for c, figures in zip(judged, each, strict=True):
            bounds[str(c)] = (c.measure, reached(c, blocks, counts), *figures, "")
    columns = ["measure", "estimate", "low", "high", "status", "note"]
    return MonitorReport(
        "undecided" if status == "held" and len(judged) < len(asked) else status,
        pd.DataFrame(bounds.values(), pd.Index(bounds, name="constraint"), columns),
        by_group,
        [blocks.name(block) for block in too_small_to_judge(rates or USUAL_RATES[:1], counts)],
        confidence,
        labels.pos_label,
        rule.shifts(cases),
        rows.portion is not None,
    )


@dataclass(frozen=True, repr=False)
class _Decisions(Rule):
    """Decisions that were made already, and come in place of X."""

    classes: tuple[Any, ...]
    fairness = None

    def chances(self, cases: Cases) -> np.ndarray:
        second = BinaryLabels.choose(self.classes, None, matters=False).is_positive(cases.X, "rule")
        return np.column_stack([~second, second]).astype(float)


def _as_rule(given: Any, X: Any, y: Any, scores: Any, groups: dict[str, Any]) -> tuple[Rule, Cases]:
    rule = getattr(given, "rule_", getattr(given, "tree_", given))
    if rule is given and isinstance(rule, Rule):
        return rule, rule.cases(X, scores=scores, **groups)
    if isinstance(rule, Rule):
        if rule.takes_scores:
            return rule, Cases(**given.rule_inputs(X, **groups))
        return rule, Cases(given.tree_input(X) if hasattr(given, "tree_input") else X)
    decisions = given.predict(X) if hasattr(given, "predict") else given
    check_aligned(decisions=decisions, y=y, **groups)
    known = [getattr(given, "classes_", None), y, decisions]
    found = {label for each in known if each is not None for label in encode_classes(each)[1]}
    classes = list({0, 1} if len(found) == 1 and found <= {0, 1} else found)
    return _Decisions(tuple(classes[i] for i in sort_order(classes))), Cases(decisions)


def _favourable(
    problem: Problem, pos_label: Any, asked: tuple[Constraint, ...], *, are_own: bool
) -> BinaryLabels:
    """The rule's labels, unless the user names the favourable one or the verdict needs it named."""
    own, matters = problem.labels, not all(constraint.is_symmetric for constraint in asked)
    if pos_label is None and own.chosen:
        return own
    labels = BinaryLabels.choose(own.classes, pos_label, matters=matters)
    if are_own and matters and labels.positive != own.positive:
        raise ValueError(
            f"The rule's own bounds are for pos_label={own.pos_label!r}. To judge "
            f"{labels.pos_label!r} instead, give the bounds with constraints=."
        )
    return labels
