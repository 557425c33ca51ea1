"""Whether a rule, or any model, still meets its bound on a new batch."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..evidence import (
    Status,
    check_direction,
    decides_all_alike,
    group_rates,
    judge,
    too_small_to_judge,
    worst_status,
)
from ..inputs import (
    check_aligned,
    check_number,
    groups_from,
)
from ..metrics import rate_values
from ..problem import (
    USUAL_RATES,
    Blocks,
    Confusion,
    Constraint,
    Constraints,
    Problem,
    Rate,
    Rows,
    needs_groups,
    rates_of,
    resolve,
)
from ..rules import Rule
from ..support import ArrayLike, Estimator, Label, MatrixLike, MissingGroups, Readable, listing
from ._decisions import Batch, decided_by_model, decided_by_rule, note_on_label, rule_behind

_DEFAULT_TOL = 0.02


@dataclass(frozen=True, eq=False, repr=False)
class MonitorReport(Readable):
    """What `monitor` found.

    Attributes
    ----------
    status : {"held", "broken", "undecided"}
        Broken if any constraint is, and held if all are.
    bounds : DataFrame
        By constraint: its ``measure`` (a gap, ratio or lowest rate), the ``estimate`` of that with
        its ``low`` and ``high`` ends, its ``status``, and a ``note`` on why it has no verdict.
    by_group : DataFrame
        Each group's rows and rates, with intervals, beside the ``fitted_`` rates.
    small_groups : list of str
        The groups with too few rows in the batch to judge.
    pos_label : int, str or bool
        The decision that the rates count.
    shifts : list of str
        The ways in which the scores, or the tested columns, have plainly changed since the fit.
    notes : list of str
        What else a reader of the verdict must know.
    confidence : float
        The level of each interval.

    See Also
    --------
    monitor : Makes one.

    Examples
    --------
    >>> decisions, sex = [1, 0, 1, 1] * 100, list("ffmm") * 100
    >>> report = monitor(decisions, sensitive_features=sex, constraints="demographic_parity")
    >>> report.by_group["selection_rate"].tolist()
    [0.5, 1.0]
    """

    status: Status
    bounds: pd.DataFrame
    by_group: pd.DataFrame
    small_groups: list[str]
    confidence: float
    pos_label: Label | None
    shifts: list[str]
    notes: list[str]

    def summary(self) -> str:
        rows = self.by_group["rows"].sum()
        lines = [f"On {rows:,} rows, at {100 * self.confidence:g}% confidence: {self.status}."]
        for name, row in self.bounds.iterrows():
            span = f"{row.measure} {row.estimate:.4f}, from {row.low:.4f} to {row.high:.4f}"
            lines.append(f"{name}: {row.status} ({row.note or span}).")
        if self.small_groups:
            lines.append(f"Too small to judge: {listing(self.small_groups)}.")
        lines += [*self.notes, *self.shifts, f"The rates are of deciding {self.pos_label!r}."]
        return "\n".join(lines)

    def to_frame(self) -> pd.DataFrame:
        return self.by_group


def monitor(
    rule: Rule | Estimator | ArrayLike,
    X: MatrixLike | None = None,
    y: ArrayLike | None = None,
    *,
    sensitive_features: ArrayLike | None = None,
    control_features: ArrayLike | None = None,
    scores: ArrayLike | None = None,
    constraints: Constraints | None = None,
    tol: float | None = None,
    pos_label: Label | None = None,
    confidence: float = 0.95,
    missing_groups: MissingGroups = "error",
) -> MonitorReport:
    """Each group's rates on a new batch, and whether the population behind it meets the bound.

    The bound is *held* if the whole interval meets it, *broken* if none of it does, and otherwise
    *undecided*. A randomized rule is judged by its exact probabilities.

    Parameters
    ----------
    rule : rule, tree, fitted classifier or array-like
        A fitted or loaded rule, any model with ``predict``, or the decisions that were made. A
        model that gives only probabilities, such as a LightGBM Booster, is taken to cut at 0.5.
    X : array-like, default=None
        What it takes: a model's or a tree's input, or a rule's scores.
    y : array-like of shape (n_samples,), default=None
        The true labels. Without them, only selection rates can be judged.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns), default=None
        Each row's group, or a `GroupShares`.
    control_features : array-like of shape (n_samples,) or (n_samples, n_columns), default=None
        Each row's stratum, if the rule was fitted with any.
    scores : array-like of shape (n_samples,), default=None
        The model's scores, for a rule that takes both them and X.
    constraints : str, Constraint or a list of them, default=None
        What to judge. By default, the rule's own constraints.
    tol : float, default=None
        For a constraint given by name, the most that the largest rate may exceed the smallest. None
        means 0.02.
    pos_label : int, str or bool, default=None
        The favourable label. By default it is the rule's own, or else 1 among 0/1 labels.
    confidence : float, default=0.95
        The level of each interval.
    missing_groups : {"error", "ignore"}, default="error"
        With ``"ignore"``, a row is left out of those constraints that need a group it lacks. That
        is also so if the rule was fitted on such rows.

    Returns
    -------
    MonitorReport

    See Also
    --------
    load_rule : Reads a stored rule.
    fair_odt_adapters.compare : Reviews a model beside its alternatives.

    References
    ----------
    Clopper and Pearson, "The Use of Confidence or Fiducial Limits Illustrated in the Case of the
    Binomial", Biometrika, 1934.

    Examples
    --------
    >>> decisions, sex = [1, 0, 1, 1] * 100, list("ffmm") * 100
    >>> monitor(decisions, sensitive_features=sex, constraints="demographic_parity").status
    'broken'
    """
    check_number("confidence", confidence, 0.5, 1 - 1e-9)
    people = {"sensitive_features": sensitive_features, "control_features": control_features}
    check_aligned(X=X, y=y, **people)
    if constraints is None and tol is not None:
        raise ValueError("tol applies to a constraint's name. Give that too, with constraints=.")
    given = None
    if constraints is not None:
        given = resolve(constraints, _DEFAULT_TOL if tol is None else tol)

    own_rule, cases = rule_behind(rule, X, scores, people)
    if own_rule is None:
        batch = decided_by_model(rule, X, y, people, pos_label)
    else:
        batch = decided_by_rule(own_rule, cases, pos_label, given)
    if not len(batch.acceptance):
        raise ValueError("The batch is empty.")
    fitted = own_rule.fairness if own_rule else None
    asked = given or (fitted.problem.constraints if fitted else ())
    if not asked:
        raise ValueError("The rule was fitted without a bound. Give one with constraints=.")

    known = fitted.problem.blocks if fitted and fitted.problem.blocks.groups.columns else None
    if known is None and needs_groups(asked):
        groups_from(X, sensitive_features, None)
    if known is not None and known.groups.has_missing:
        missing_groups = "ignore"
    labels = batch.labels
    positive = np.zeros(len(batch.acceptance), bool) if y is None else labels.is_positive(y)
    rows = Rows.learn(positive, None, sensitive_features, control_features, missing_groups, known)
    if y is not None:
        _check_direction(
            batch, Problem(labels, rows.blocks, rows.total(), (), "accuracy_score"), rows
        )
    confusion = Confusion.of(rows, rows.kept(batch.acceptance))

    judged = [c for c in asked if y is not None or not c.needs_labels]
    rates = list(dict.fromkeys([*USUAL_RATES[: 1 if y is None else 3], *rates_of(judged)]))
    by_group = group_rates(rows.blocks, confusion, rates, confidence)
    is_constant_rule = False
    if fitted is not None:
        counts = fitted.problem.counts(fitted.accepted)
        if labels.positive != fitted.problem.labels.positive:
            counts = counts[:, ::-1, ::-1]
        is_constant_rule = decides_all_alike(counts)
        if known is not None or not rows.blocks.groups.columns:
            _add_fitted_rates(by_group, rates, counts, fitted.problem.blocks, rows.blocks)
    bounds = _bounds(asked, judged, rows.blocks, confusion, confidence)
    if decides_all_alike(confusion.counts) and not is_constant_rule:
        cause = "every row got the same decision; give all who applied, and not only those"
        bounds.loc[bounds["status"] == "held", ["status", "note"]] = "undecided", cause
    small = too_small_to_judge(rates_of(judged) or USUAL_RATES[:1], confusion)
    return MonitorReport(
        worst_status(bounds["status"]),
        bounds,
        by_group,
        [rows.blocks.name(block) for block in small],
        confidence,
        labels.pos_label,
        own_rule.shifts(cases) if own_rule else [],
        [*batch.notes, *note_on_label(batch, own_rule, rule, pos_label), *_notes_on_groups(rows)],
    )


def _check_direction(batch: Batch, problem: Problem, rows: Rows) -> None:
    remedy = (
        "Check that the labels mean in the decisions what they mean in y, and that any scores run "
        "the way that they did in fit."
    )
    check_direction(batch.acceptance, problem, rows, "The decisions", remedy)


def _add_fitted_rates(
    by_group: pd.DataFrame, rates: list[Rate], counts: np.ndarray, fitted: Blocks, now: Blocks
) -> None:
    for rate in rates:
        values = np.full(len(now), np.nan)
        values[fitted.positions_in(now)] = rate_values(rate, counts)
        by_group.insert(by_group.columns.get_loc(rate.name), f"fitted_{rate.name}", values)


def _bounds(
    asked: tuple[Constraint, ...],
    judged: list[Constraint],
    blocks: Blocks,
    confusion: Confusion,
    confidence: float,
) -> pd.DataFrame:
    rows = {str(c): (c.measure, np.nan, 0.0, 1.0, "undecided", "needs the labels") for c in asked}
    findings = judge(judged, blocks, confusion, confidence)
    for constraint, finding in zip(judged, findings, strict=True):
        rows[str(constraint)] = (constraint.measure, *finding, "")
    columns = ["measure", "estimate", "low", "high", "status", "note"]
    return pd.DataFrame(rows.values(), pd.Index(rows, name="constraint"), columns)


def _notes_on_groups(rows: Rows) -> list[str]:
    notes = []
    if rows.portion is not None:
        notes.append("The groups are probabilities, so the true gaps may be wider than these.")
    if unknown := rows.total()[rows.blocks.lacks_a_group].sum():
        notes.append(
            f"{unknown:,.0f} rows lack a group. They count only in constraints that do not need it."
        )
    return notes
