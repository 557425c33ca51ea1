"""What a report found, as tables."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..evidence import (
    NO_FINDING,
    Finding,
    Span,
    Status,
    Watch,
    assumption_text,
    compare_selection,
    decides_all_alike,
    estimate_of,
    group_rates,
    is_held,
    judge,
    judged_blocks,
    lacks_outcomes,
    rates_to_show,
    risk_shares,
    span_of,
    too_small_to_judge,
    watch,
    worst_status,
)
from ..metrics import rate_values
from ..problem import (
    SELECTION_RATE,
    Blocks,
    Confusion,
    Constraint,
    Rate,
    rates_of,
    share,
)
from ..support import Label
from ._tally import Tally
from ._terms import Terms


class ReportTables:
    """`fitted` has a rule's decisions on its own rows, and the sentences are the latest batch's."""

    def __init__(
        self,
        terms: Terms,
        tally: Tally,
        fitted: Tally | None = None,
        cautions: Sequence[str] = (),
        shifts_since_fit: Sequence[str] = (),
    ) -> None:
        self.terms = terms
        self.tally = tally
        self.fitted = fitted
        self.cautions = list(cautions)
        self.shifts_since_fit = list(shifts_since_fit)
        self.confidence = terms.confidence
        self.pos_label = terms.labels.pos_label
        self.constraints = list(dict.fromkeys(terms.constraints))
        self.judged = [c for c in self.constraints if tally.has_outcomes or not c.needs_labels]
        self.last = len(tally.counts) - 1
        self.blocks, self.confusion = self._until(self.last)
        self.n_rows = round(tally.counts.sum())
        self.unknown_rows = round(tally.sizes[:, tally.blocks.lacks_a_group].sum())
        self.unknown_values = tally.unknown.values
        self.assumption = assumption_text(self.blocks, self.confusion)
        self.findings = self._so_far(self.last)
        self.status = worst_status(finding.status for finding in self.findings.values())

    # Verdicts.

    def _until(self, period: int) -> tuple[Blocks, Confusion]:
        blocks, confusion = self.tally.during(slice(period + 1))
        sizes = confusion.counts.sum(axis=(1, 2))
        return self.terms.leaving_out_rare(blocks, sizes), confusion

    def alone(self, period: int) -> tuple[Blocks, Confusion]:
        blocks, confusion = self.tally.during(slice(period, period + 1))
        return replace(blocks, left_out=self.blocks.left_out), confusion

    def _judge(
        self, blocks: Blocks, confusion: Confusion, confidence: float
    ) -> dict[Constraint, Finding]:
        findings = dict.fromkeys(self.constraints, NO_FINDING)
        findings.update(
            zip(self.judged, judge(self.judged, blocks, confusion, confidence), strict=True)
        )
        for constraint, finding in findings.items():
            if finding.status == "held" and self._why_open(constraint, blocks, confusion):
                findings[constraint] = finding._replace(status="undecided")
        return findings

    def _why_open(self, constraint: Constraint, blocks: Blocks, confusion: Confusion) -> str:
        """Why a constraint can have no verdict, if that is so."""
        if constraint not in self.judged:
            return "needs the labels"
        if constraint.compares_groups and max(map(len, constraint.subgroups(blocks))) < 2:
            return "there are no two groups to compare"
        if lacks_outcomes(constraint, blocks, confusion):
            when = " in one of the periods" if self.tally.periods[1:] else ""
            return f"it needs outcomes for each group and decision, and for one none is known{when}"
        is_constant_rule = self.fitted and decides_all_alike(self.fitted.counts.sum(axis=0))
        if is_constant_rule or not decides_all_alike(confusion.counts):
            return ""
        if self.tally.is_of_scores:
            return "no score is above the median"
        return "every row got the same decision, so give the accepted and the refused together"

    def _confidence_by(self, period: int) -> float:
        """Each look at the periods so far has its own share of the risk."""
        if not self.tally.periods:
            return self.confidence
        return 1 - (1 - self.confidence) * risk_shares(period + 1)[-1]

    def _so_far(self, period: int) -> dict[Constraint, Finding]:
        """Each figure of the periods up to this one together, and the verdict by then."""
        findings = self._judge(*self._until(period), self._confidence_by(period))
        for constraint, alarms in self._watches.items():
            status: Status = "undecided"
            if alarms.is_broken[period]:
                status = "broken"
            elif findings[constraint].status == "held" and not alarms.is_doubtful[period]:
                status = "held"
            findings[constraint] = findings[constraint]._replace(status=status)
        return findings

    @cached_property
    def _watches(self) -> dict[Constraint, Watch]:
        tally = self.tally
        batches = [tally.during(slice(t, t + 1)) for t in range(len(tally.periods))]
        if not batches:
            return {}
        so_far = [self.terms.leaving_out_rare(tally.blocks, s) for s in tally.sizes.cumsum(axis=0)]
        risk = (1 - self.confidence) / len(self.constraints)
        in_first_period = self._judge(*self._until(0), self._confidence_by(0))
        watches = {}
        for constraint in self.judged:
            judged = {blocks: judged_blocks(constraint, blocks) for blocks in set(so_far)}
            is_judged = np.array([judged[blocks] for blocks in so_far])
            alarms = watch(constraint, batches, is_judged, risk)
            if in_first_period[constraint].status == "broken":
                alarms.is_broken[:] = True
            watches[constraint] = alarms
        return watches

    def first_alarm(self, constraint: Constraint) -> int | None:
        alarms = self._watches.get(constraint)
        return int(alarms.is_broken.argmax()) if alarms and alarms.is_broken.any() else None

    @cached_property
    def spans(self) -> dict[Constraint, Span]:
        """Both estimates of each figure, if the groups are probabilities."""
        if self.blocks.overlap is None:
            return {}
        tail = (1 - self._confidence_by(self.last)) / 2
        return {
            constraint: span_of(constraint, self.blocks, self.confusion, tail, len(self.judged))
            for constraint in self.judged
        }

    @cached_property
    def bounds(self) -> pd.DataFrame:
        rows = []
        for constraint, finding in self.findings.items():
            row = {"measure": constraint.measure, **finding._asdict(), "note": ""}
            if finding.status == "undecided":
                row["note"] = self._why_open(constraint, self.blocks, self.confusion)
            if span := self.spans.get(constraint):
                row |= {"weighted": span.weighted, "linear": span.linear, "known": span.known}
                row["assumes"] = self.assumption
            rows.append(row)
        return pd.DataFrame(rows, pd.Index(map(str, self.findings), name="constraint"))

    # By group.

    @cached_property
    def rates(self) -> list[Rate]:
        rates = rates_to_show(rates_of(self.judged), self.confusion)
        return [rate for rate in rates if self.tally.has_outcomes or not rate.needs_labels]

    def groups_table(self, column: int | None = None) -> tuple[Blocks, pd.DataFrame]:
        """For one sensitive column or for all together, with a row for any unknown group."""
        tally = self.tally if column is None else self.tally.by(column)
        blocks, confusion = tally.during()
        table = group_rates(blocks, confusion, self.rates, self.confidence)
        is_rare = np.array([(column, group) in self.blocks.left_out for _, group in blocks.keys])
        for estimate in ("", "_linear") if blocks.overlap else ("",):
            rates = table[SELECTION_RATE.name + estimate].mask(blocks.lacks_a_group).to_numpy()
            highest = pd.Series(rates).mask(is_rare).groupby(blocks.stratum).transform("max")
            table["impact_ratio" + estimate] = rates / highest.where(highest > 0).to_numpy()
        reference = self.terms.reference(self.blocks, column)
        table[["ratio_to_reference", "p_value"]] = _against(reference, blocks, confusion, is_rare)
        table["left_out"] = is_rare
        if (
            self.fitted is not None
            and self.fitted.blocks.groups.columns == self.blocks.groups.columns
        ):
            self._add_fitted_rates(
                table, self.fitted if column is None else self.fitted.by(column), blocks
            )
        return blocks, table

    def _add_fitted_rates(self, table: pd.DataFrame, fitted: Tally, blocks: Blocks) -> None:
        _, confusion = fitted.during()
        for rate in self.rates:
            values = rate_values(rate, confusion.counts_for(rate.outcomes_needed))
            by_key = dict(zip(fitted.blocks.keys, values, strict=True))
            in_order = [by_key.get(key, np.nan) for key in blocks.keys]
            table.insert(table.columns.get_loc(rate.name), f"fitted_{rate.name}", in_order)

    @cached_property
    def _intersections(self) -> tuple[Blocks, pd.DataFrame]:
        return self.groups_table()

    @cached_property
    def by_group(self) -> pd.DataFrame:
        blocks, table = self._intersections
        return table[~blocks.lacks_a_group]

    @cached_property
    def attributes(self) -> dict[str, tuple[Blocks, pd.DataFrame]]:
        """The groups of each sensitive column."""
        names = self.blocks.groups.names("group")
        return {name: self.groups_table(column) for column, name in enumerate(names)}

    @cached_property
    def views(self) -> dict[str, tuple[Blocks, pd.DataFrame]]:
        """The same, and then those of all the columns together."""
        if len(self.attributes) == 1:
            return self.attributes
        together = f"{' and '.join(self.attributes)} together" if self.attributes else "everybody"
        return self.attributes | {together: self._intersections}

    @cached_property
    def references(self) -> dict[str, Label | None]:
        """For each of the `views`."""
        columns = [*range(len(self.attributes)), None]
        pairs = zip(self.views, columns, strict=False)
        return {name: self.terms.reference(self.blocks, column) for name, column in pairs}

    @cached_property
    def by_attribute(self) -> pd.DataFrame:
        frames = {
            name: table[~blocks.lacks_a_group].rename_axis([*table.index.names[:-1], "group"])
            for name, (blocks, table) in self.attributes.items()
        }
        return pd.concat(frames, names=["attribute"]) if frames else self.by_group

    @cached_property
    def unknown_by_attribute(self) -> dict[str, int]:
        return {
            name: int(table["rows"][blocks.lacks_a_group].sum())
            for name, (blocks, table) in self.attributes.items()
        }

    @cached_property
    def small_groups(self) -> list[str]:
        small = too_small_to_judge(rates_of(self.judged) or [SELECTION_RATE], self.confusion)
        counted = np.concatenate(self.blocks.by_stratum())
        return [self.blocks.name(block) for block in np.intersect1d(small, counted)]

    # By period.

    @cached_property
    def by_period_and_constraint(self) -> pd.DataFrame:
        rows = {}
        for period in range(len(self.tally.periods)):
            own = self._judge(*self.alone(period), self.confidence)
            for constraint, so_far in self._so_far(period).items():
                rows[period, str(constraint)] = own[constraint]._replace(status=so_far.status)
        index = pd.MultiIndex.from_product([self._period_index, self.bounds.index])
        return pd.DataFrame(list(rows.values()), index, Finding._fields)

    @property
    def _period_index(self) -> pd.Index:
        return pd.Index(list(self.tally.periods), name="period", tupleize_cols=False)

    @cached_property
    def volumes(self) -> pd.DataFrame:
        """Each period's rows, share accepted and scores."""
        tally = self.tally
        rows = tally.sizes.sum(axis=1)
        mean, mean_square = (tally.score_sums / rows[:, None]).T
        table = pd.DataFrame({"rows": rows.round().astype(int)})
        table[SELECTION_RATE.name] = share(tally.counts[..., 1].sum(axis=(1, 2)), rows)
        table["score_mean"] = mean
        table["score_std"] = np.sqrt((mean_square - mean**2).clip(min=0))
        table["score_median"] = tally.medians
        return table.dropna(axis=1, how="all")[: len(tally.periods)].set_axis(self._period_index)

    @cached_property
    def by_period(self) -> pd.DataFrame:
        """It needs few intervals, which take most of the time of `by_period_and_constraint`."""
        table = self.volumes.copy()
        periods = range(len(table))
        batches = [self.alone(period) for period in periods]
        estimates: dict[str, list[np.ndarray]] = {}
        for constraint in self.constraints:
            own = np.full(len(table), np.nan)
            if constraint in self.judged:
                own[:] = [estimate_of(constraint, *batch) for batch in batches]
            estimates.setdefault(constraint.column, []).append(own)
        for constraint in self.constraints:
            table[constraint.column] = list(
                map(constraint.worst, np.transpose(estimates[constraint.column]))
            )
        table["status"] = list(map(self._status_by, periods))
        return table

    def _status_by(self, period: int) -> Status:
        watches = self._watches.values()
        if any(alarms.is_broken[period] for alarms in watches):
            return "broken"
        if any(alarms.is_doubtful[period] for alarms in watches):
            return "undecided"
        blocks, confusion = self._until(period)
        confidence = self._confidence_by(period)
        for each in self.constraints:
            if each not in self.judged or not is_held(each, blocks, confusion, confidence):
                return "undecided"
        is_open = any(self._why_open(each, blocks, confusion) for each in self.constraints)
        return "undecided" if is_open else "held"


def _against(
    reference: Label | None, blocks: Blocks, confusion: Confusion, is_rare: np.ndarray
) -> np.ndarray:
    """Each block's ratio to the `reference` in its stratum, or to the highest, and its p-value."""
    rows = confusion.counts.sum(axis=(1, 2))
    accepted = confusion.counts[..., 1].sum(axis=1)
    figures = np.full((len(blocks), 2), np.nan)
    is_known = ~blocks.lacks_a_group
    for stratum in np.unique(blocks.stratum[is_known]):
        members = np.flatnonzero(is_known & (blocks.stratum == stratum))
        groups = [blocks.groups.labels[group] for group in blocks.group[members]]
        place = None if reference is None else groups.index(reference)
        found = compare_selection(accepted[members], rows[members], ~is_rare[members], place)
        figures[members] = np.column_stack([found["ratio_to_reference"], found["p_value"]])
    if blocks.overlap is not None:
        figures[:, 1] = np.nan
    return figures
