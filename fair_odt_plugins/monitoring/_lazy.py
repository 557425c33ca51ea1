"""A report on a table that is larger than memory, from group-bys in the table's own engine."""

from collections.abc import Sequence
from dataclasses import replace

import narwhals as nw
import numpy as np

from ..inputs import (
    Columns,
    UnknownGroups,
    as_list,
    key_column,
    known_outcomes,
    open_table,
    refuse_continuous,
)
from ..problem import Constraints
from ..support import Label, MissingGroups, MissingLabels
from ._counting import check_coding, count, medians, middles, score_sums
from ._decisions import above_medians, recorded
from ._periods import Periods, read_periods
from ._report import MonitorReport
from ._terms import Terms, four_fifths, read_terms

# The median is found among the distinct scores in one of so many bins.
_N_BINS = 1000


def monitor_lazy(
    table: object,
    *,
    sensitive_columns: str | Sequence[str],
    decision: str | None = None,
    score: str | None = None,
    label: str | None = None,
    control_columns: str | Sequence[str] | None = None,
    period: str | None = None,
    constraints: Constraints | None = None,
    tol: float | None = None,
    pos_label: Label | None = None,
    confidence: float = 0.95,
    min_share: float = 0.0,
    missing_groups: MissingGroups = "error",
    missing_labels: MissingLabels = "error",
) -> MonitorReport:
    """Audit or monitor a table of decisions or scores, as `monitor` does, in its own engine.

    Parameters
    ----------
    table : Dask DataFrame, Polars LazyFrame or DuckDB relation
        A row for each person. Only counts are brought into memory.
    sensitive_columns : str or list of str
        The columns of the groups.
    decision : str, default=None
        The column of the decisions that were made.
    score : str, default=None
        The column of scores. Without `decision`, a score above the median counts as accepted.
    label : str, default=None
        The column of the true outcomes.
    control_columns : str or list of str, default=None
        The columns of the strata.
    period : str, default=None
        The column of the periods.
    constraints : str, Constraint or a list of them, default=None
        What to judge. By default, the four-fifths rule for each column and their intersection.
    tol : float, default=None
        For a constraint given by name, the most that the largest rate may exceed the smallest. None
        means 0.02.
    pos_label : int, str or bool, default=None
        The favourable label. By default it is 1 among 0/1 labels.
    confidence : float, default=0.95
        The level of each interval.
    min_share : float, default=0.0
        A group with a smaller share of the rows is shown, but left out of the verdict.
    missing_groups : {"error", "ignore"} or list, default="error"
        With ``"ignore"``, or a list of the values that mean unknown beside nulls, a row is left out
        of those constraints that need a group it lacks.
    missing_labels : {"error", "ignore"}, default="error"
        With ``"ignore"``, the known outcomes of each group and decision stand for the missing ones.

    Returns
    -------
    MonitorReport

    See Also
    --------
    monitor : The same in memory, where it also takes rules, models and `GroupShares`.
    predict_lazy : Adds a rule's decisions to such a table.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"hired": [1, 0, 1, 1] * 100, "sex": list("ffmm") * 100})
    >>> monitor_lazy(table, decision="hired", sensitive_columns="sex").status
    'broken'
    """
    given = read_terms(constraints, tol, confidence, min_share)
    groups = as_list(sensitive_columns)
    strata = as_list(control_columns)
    if not groups or (decision is None and score is None):
        raise ValueError("Name the sensitive_columns, and the column of the decision or the score.")
    names = list(dict.fromkeys(filter(None, [decision, label, period, *groups, *strata])))
    frame, schema = open_table(table, [score, *names])
    if score is not None and not schema[score].is_numeric():
        raise ValueError(f"Column {score!r} must hold numbers, but its type is {schema[score]}.")
    refuse_continuous(frame.lazy(), [n for n in names if schema[n].is_numeric() and n != period])
    counts = _Counts(frame.lazy(), schema, names, score, period, needs_medians=decision is None)

    y = has_outcome = None
    if label is not None:
        outcomes = counts.columns([label], allow_missing=missing_labels == "ignore")
        y, has_outcome = known_outcomes(outcomes, missing_labels)
    periods = counts.periods()
    if decision is None:
        lowest = counts.floats("lowest")
        batch = above_medians(lowest, medians(lowest, counts.rows, periods), periods, y, pos_label)
    else:
        batch = recorded(counts.columns([decision]), y, pos_label)
    people = {
        "sensitive_features": counts.columns(
            groups, allow_missing=UnknownGroups.of(missing_groups).are_allowed
        ),
        "control_features": counts.columns(strata) or None,
    }
    tally = count(batch, y, has_outcome, people, periods, missing_groups, weight=counts.rows)
    if score is not None:
        sums = score_sums(periods, counts.floats("sum"), counts.floats("squares"))
        tally = replace(tally, score_sums=sums)
    asked = given or four_fifths(tally.blocks)
    terms = Terms(asked, batch.labels, confidence, min_share, is_named=pos_label is not None)
    return MonitorReport(terms, tally, None, check_coding(tally, terms, is_settled=terms.is_named))


class _Counts:
    """The number of `rows` with each combination of some columns' values, and their scores."""

    def __init__(
        self,
        frame: nw.LazyFrame,
        schema: nw.Schema,
        names: list[str],
        score: str | None,
        period: str | None,
        *,
        needs_medians: bool,
    ) -> None:
        # The user's columns get new names, which cannot clash with those of the sums.
        self.keys = {name: f"key{place}" for place, name in enumerate(names)}
        self.period = period
        self.schema = schema
        by = {key: nw.col(name) for name, key in self.keys.items()}
        value = None if score is None else nw.col(score).cast(nw.Float64)
        if value is not None and needs_medians:
            by |= self._levels(frame, value)
        self._count(frame, by, value)

    def _count(self, frame: nw.LazyFrame, by: dict[str, nw.Expr], score: nw.Expr | None) -> None:
        values = {}
        sums = {"rows": nw.len()}
        if score is not None:
            by = {**by, "is_scored": score.is_finite().fill_null(False)}
            values = {"score": score, "squares": score * score}
            sums["sum"] = nw.col("score").sum()
            sums["squares"] = nw.col("squares").sum()
            sums["lowest"] = nw.col("score").min()
            sums["highest"] = nw.col("score").max()
        grouped = frame.select(**by, **values).group_by(list(by), drop_null_keys=False)
        self.table = grouped.agg(**sums).collect()
        self.rows = self.floats("rows")
        if not len(self.rows):
            raise ValueError("The table is empty: found 0 samples.")
        if score is not None and (n_unscored := self.rows @ (1 - self.floats("is_scored"))):
            raise ValueError(
                f"The score is missing or infinite in {n_unscored:,.0f} rows. Fill in, clip or "
                "drop those rows."
            )

    def _levels(self, frame: nw.LazyFrame, score: nw.Expr) -> dict[str, nw.Expr]:
        """Keys that keep the scores apart around each period's median, and bin all the others."""
        self._count(frame, {}, score)
        lowest = self.floats("lowest").item()
        width = (self.floats("highest").item() - lowest) / _N_BINS or 1.0
        score_bin = ((score - lowest) / width).floor()
        by_period = {} if self.period is None else {self.keys[self.period]: nw.col(self.period)}
        self._count(frame, {**by_period, "bin": score_bin}, score)
        wanted = np.unique(middles(self.floats("bin"), self.rows, self.periods())).tolist()
        return {"bin": score_bin, "exact": score * score_bin.is_in(wanted).cast(nw.Float64)}

    def floats(self, name: str) -> np.ndarray:
        return self.table[name].to_numpy().astype(float)

    def columns(self, names: list[str], *, allow_missing: bool = False) -> Columns:
        return Columns(
            key_column(
                self.table[self.keys[name]],
                name,
                self.schema[name],
                self.rows,
                allow_missing=allow_missing,
            )
            for name in names
        )

    def periods(self) -> Periods:
        column = None if self.period is None else self.columns([self.period])
        return read_periods(column, len(self.rows))
