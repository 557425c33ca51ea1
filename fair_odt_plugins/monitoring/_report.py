"""The result of monitoring: its tables, with their text, page and file."""

from collections.abc import Mapping
from functools import cached_property
from os import PathLike

import pandas as pd

from ..evidence import lacks_outcomes, small_groups
from ..rules import FileFormat
from ..support import ReadableWithPage, listing, write_or_return
from ._page import render
from ._periods import period_name
from ._sentences import adverse_impact, alarms, drift, intersection, notes, what_is_counted
from ._tables import ReportTables
from ._tally import Tally
from ._terms import Terms


class MonitorReport(ReportTables, ReadableWithPage):
    """What `monitor` found. It keeps counts, and no person's row.

    Parameters
    ----------
    terms : Terms
        What is judged. Call `monitor`, which makes all of these arguments.
    tally : Tally
        The counts of each period.
    fitted : Tally, default=None
        A rule's counts on the rows that it was fitted on.
    cautions : list of str, default=()
        What was assumed about the batches.
    shifts_since_fit : list of str, default=()
        How the latest batch differs from a rule's fitted rows.

    Attributes
    ----------
    status : {"held", "broken", "undecided"}
        Broken if any constraint is, and held if all are.
    bounds : DataFrame
        By constraint: its ``measure`` (a gap, ratio or lowest rate), the ``estimate`` of that with
        its ``low`` and ``high`` ends, its ``status``, and a ``note`` on why it has no verdict. If
        the groups are probabilities, also the ``weighted`` and ``linear`` estimates, the figure
        among the people whose group is ``known``, and what the verdict ``assumes``.
    by_group : DataFrame
        For each known group, or each intersection of several attributes: its ``rows``; its rates
        with their intervals, beside the ``fitted_`` rates; its ``impact_ratio``; its
        ``ratio_to_reference`` and the ``p_value`` of Fisher's two-sided test, against a
        constraint's reference or else the highest group; and whether it is ``left_out`` of the
        verdict by `min_share`.
    by_attribute : DataFrame
        The same for each sensitive column alone, by attribute and group.
    unknown_rows : int
        The rows that lack any of their sensitive columns.
    unknown_by_attribute : dict
        The rows that lack each one.
    unknown_values : dict
        For each sensitive column, the rows of each value that was taken for an unknown group. A
        null is None.
    by_period : DataFrame
        By period: its own ``rows``, ``selection_rate``, ``score_mean``, ``score_std`` and worst
        ``gap`` or ``ratio``, and the ``status`` so far.
    by_period_and_constraint : DataFrame
        Each period's own ``estimate``, ``low`` and ``high``, and the constraint's ``status`` so
        far.
    small_groups : list of str
        The groups with too few rows to judge.
    pos_label : int, str or bool
        The decision that the rates count.
    shifts : list of str
        The ways in which the scores, the share accepted or the tested columns have plainly changed,
        since the fit or since the first periods.
    notes : list of str
        What else a reader of the verdict must know.
    confidence : float
        The level of each interval.

    See Also
    --------
    monitor : Makes one.
    load_report : Reads one that was saved.

    Examples
    --------
    >>> from fair_odt_plugins import monitor
    >>> decisions, sex = [1, 0, 1, 1] * 100, list("ffmm") * 100
    >>> monitor(decisions, sensitive_features=sex).by_group["impact_ratio"].tolist()
    [0.5, 1.0]
    """

    @cached_property
    def notes(self) -> list[str]:
        return notes(self)

    @cached_property
    def shifts(self) -> list[str]:
        return self.shifts_since_fit + drift(self)

    def extend(self, later: "MonitorReport") -> "MonitorReport":
        """Add the periods of a later report. Neither report is changed.

        Parameters
        ----------
        later : MonitorReport
            From `monitor` on the new rows, with the same settings and with new `periods`.

        Returns
        -------
        MonitorReport
            The same as from `monitor` on all the rows at once.
        """
        if not isinstance(later, MonitorReport):
            raise TypeError(
                f"extend takes a report, and got {type(later).__name__}. Call monitor on the new "
                "rows, with periods=, and pass its result."
            )
        if not self.terms.judge_as(later.terms):
            raise ValueError(f"The report judges {self.terms}. The new one judges {later.terms}.")
        tally = self.tally.followed_by(later.tally)
        return MonitorReport(
            self.terms, tally, later.fitted, later.cautions, later.shifts_since_fit
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the report's settings and counts to a JSON file, which `load_report` reads.

        Parameters
        ----------
        path : str or path-like
            The file to write. It appears whole or not at all.
        """
        # Late, because it imports pydantic.
        from ._document import describe

        _FORMAT.write(describe(self), path)

    def to_html(
        self,
        path: str | PathLike[str] | None = None,
        *,
        decisions: tuple[str, str] | None = None,
        model_name: str | None = None,
    ) -> str | None:
        """Write a self-contained page for readers who do not code.

        Parameters
        ----------
        path : str or path, default=None
            Where to write it.
        decisions : (str, str), default=None
            Your words for the favourable decision and the other, such as ``("hired", "rejected")``.
        model_name : str, default=None
            What you call the model.

        Returns
        -------
        str or None
            The page, if there is no `path`.
        """
        return write_or_return(render(self, decisions, model_name), path)

    def summary(self) -> str:
        rows = f"{self.n_rows:,} rows"
        if periods := [period_name(period) for period in self.tally.periods]:
            rows += f" from {periods[0]} to {periods[-1]}" if periods[1:] else f" in {periods[0]}"
        verdict = ", ".join(filter(None, [self.status, self.assumption]))
        lines = [f"On {rows}, at {100 * self.confidence:g}% confidence: {verdict}."]
        for constraint, (_, row) in zip(self.constraints, self.bounds.iterrows(), strict=True):
            name = f"{constraint}{intersection(self, constraint, ', by {} together')}"
            span = f"{row.measure} {row.estimate:.4f}, from {row.low:.4f} to {row.high:.4f}"
            lines.append(f"{name}: {row.status} ({row.note or span}).")
        have_rates = [c for c in self.judged if not lacks_outcomes(c, self.blocks, self.confusion)]
        if small := small_groups(have_rates, self.blocks, self.confusion):
            cause = (
                "Too uncertain to judge"
                if self.assumption
                else "Too small to judge, with their rows"
            )
            lines.append(f"{cause}: {listing(small, show=str)}.")
        lines += [*alarms(self), *adverse_impact(self)]
        return "\n".join([*lines, *self.notes, *self.shifts, what_is_counted(self)])

    def to_frame(self) -> pd.DataFrame:
        return self.by_group

    def shown_frame(self) -> pd.DataFrame:
        *of_columns, of_all = (each is not None for each in self.references.values())
        # A reference in one column is no group among the intersections.
        table = self.by_attribute if any(of_columns) and not of_all else self.by_group
        is_shown = {
            "left_out": self.terms.min_share,
            "ratio_to_reference": of_all or any(of_columns),
        }
        return table.drop(columns=[column for column in is_shown if not is_shown[column]])


def _rebuild(
    content: Mapping[str, object],
) -> tuple[Terms, Tally, Tally | None, list[str], list[str]]:
    from ._document import rebuild

    return rebuild(content)


_FORMAT = FileFormat("report", 2, _rebuild)


def load_report(path: str | PathLike[str]) -> MonitorReport:
    """Read a report that its ``save`` wrote. Loading runs no code from the file.

    Parameters
    ----------
    path : str or path-like
        The file to read.

    Returns
    -------
    MonitorReport

    See Also
    --------
    monitor : Makes a report.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from fair_odt_plugins import monitor
    >>> decisions, sex = [1, 0, 1, 1] * 100, list("ffmm") * 100
    >>> with TemporaryDirectory() as folder:
    ...     monitor(decisions, sensitive_features=sex, periods="2024-01").save(f"{folder}/log.json")
    ...     report = load_report(f"{folder}/log.json")
    >>> report.extend(monitor(decisions, sensitive_features=sex, periods="2024-02")).n_rows
    800
    """
    return MonitorReport(*_FORMAT.read(path))
