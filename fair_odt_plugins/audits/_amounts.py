"""An audit of a price, a limit or a salary."""

from collections.abc import Iterator, Mapping
from functools import partial
from os import PathLike

import numpy as np
import pandas as pd

from ..evidence import VERDICTS, worst_status
from ..inputs import UnknownGroups, check_aligned, check_flag, check_number, read_finite
from ..support import (
    ArrayLike,
    Label,
    MatrixLike,
    MissingGroups,
    listing,
    render_page,
    write_or_return,
)
from ._audit import Audit
from ._differences import Compared, Question
from ._groupings import read_groupings
from ._levels import Levels
from ._regression import adjusted_levels, read_controls


def audit_amounts(
    amounts: ArrayLike,
    *,
    sensitive_features: ArrayLike,
    lower_is_better: bool | None = None,
    reference: Label | Mapping[str, Label] | None = None,
    controls: MatrixLike | None = None,
    tol: float | None = None,
    confidence: float = 0.95,
    missing_groups: MissingGroups = "error",
    min_share: float = 0.0,
) -> "AmountAudit":
    """How a price, a limit or a salary differs between groups, and how much of that controls leave.

    Parameters
    ----------
    amounts : array-like of shape (n_samples,)
        One number for each person.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
        Each row's group. Several columns are audited one by one, and together.
    lower_is_better : bool
        True for a price, and False for a limit or a salary. It must be given.
    reference : group or dict, default=None
        The group that the others are compared with, or one for each column by its name. Without
        it, the differences are from the group that is best off, and the verdict is on every pair.
    controls : array-like of shape (n_samples, n_controls), default=None
        Legitimate factors to adjust for: numbers, which enter linearly, and categories.
    tol : float, default=None
        The most by which a group may be worse off than the reference, in the amount's units. With
        `controls`, it bounds the adjusted difference.
    confidence : float, default=0.95
        The level of each interval.
    missing_groups : {"error", "ignore"} or list, default="error"
        With ``"ignore"``, or a list of the values that mean unknown beside nulls, a row is left out
        of the figures that need a group it lacks.
    min_share : float, default=0.0
        A group with a smaller share of the rows whose group is known is shown, but left out of the
        verdict.

    Returns
    -------
    AmountAudit

    See Also
    --------
    audit_scores : The same for a model's scores.
    monitor : The same for decisions.

    References
    ----------
    Johnson, "Modified t Tests and Confidence Intervals for Asymmetrical Populations", 1978.

    Examples
    --------
    >>> apr, sex = [6.0, 6.4, 5.0, 5.2] * 50, list("ffmm") * 50
    >>> found = audit_amounts(apr, sensitive_features=sex, lower_is_better=True, tol=0.5)
    >>> found.status, found.by_group["difference"].round(2).tolist()
    ('broken', [1.1, 0.0])
    """
    if lower_is_better is None:
        raise ValueError(
            "Say which amounts are better for the person: lower_is_better=True for a price, or "
            "False for a limit or a salary."
        )
    check_flag("lower_is_better", lower_is_better)
    check_number("confidence", confidence, 0.5, 1 - 1e-9)
    if tol is not None:
        check_number("tol", tol, 0, np.inf)
    check_aligned(amounts=amounts, sensitive_features=sensitive_features, controls=controls)
    values = read_finite(amounts, "amounts")
    groupings, groups, unknown = read_groupings(
        sensitive_features, missing_groups, reference, min_share
    )
    factors = [] if controls is None else read_controls(controls)
    question = Question(bool(lower_is_better), tol, [factor.name for factor in factors])
    compared = []
    for grouping, group in zip(groupings, groups, strict=True):
        means = Levels.of_means(values, group, grouping.rows)
        judged = adjusted_levels(values, group, grouping, factors) if factors else means
        compared.append(Compared(grouping, means, judged, question))
    return AmountAudit(compared, len(values), unknown, confidence)


class AmountAudit(Audit):
    """What `audit_amounts` found.

    Parameters
    ----------
    compared : list
        The figures of each way to group the rows. `audit_amounts` makes these arguments.
    n_rows : int
        The rows that were given.
    unknown : UnknownGroups
        The values that were taken for an unknown group.
    confidence : float
        The level of each interval.

    Attributes
    ----------
    status : {"held", "broken", "undecided"} or None
        The verdict on `tol`, if that was given.
    bounds : DataFrame
        For each sensitive column, and for all together: the ``estimate`` of the most by which a
        group is worse off, its ``low`` and ``high`` ends, its ``status``, any ``note`` on why it
        cannot be held, the ``worst`` group and the one that it is set ``against``. If it is broken,
        those and the estimate are of the pair that shows that most clearly.
    by_group : DataFrame
        For each known group, or each intersection of several columns: its ``rows``, ``mean``,
        ``difference`` (its mean less the reference's), ``standardized_difference`` (Cohen's d) and
        any ``adjusted_difference``. Intervals end in ``_low`` and ``_high``, and standard errors in
        ``_se``.
    by_attribute : DataFrame
        The same for each sensitive column alone, by attribute and group.
    references : dict
        The group that the differences are from, for each row of `bounds`.
    unknown_rows : int
        The rows that lack any of their sensitive columns.
    unknown_values : dict
        For each sensitive column, the rows of each value that was taken for an unknown group.
    notes : list of str
        What else a reader must know.

    See Also
    --------
    audit_amounts : Makes one.

    Examples
    --------
    >>> pay, sex = [50, 54, 60, 62] * 50, list("ffmm") * 50
    >>> audit_amounts(pay, sensitive_features=sex, lower_is_better=False).references
    {'group': 'm'}
    """

    def __init__(
        self, compared: list[Compared], n_rows: int, unknown: UnknownGroups, confidence: float
    ) -> None:
        tail = (1 - confidence) / 2
        self.compared = compared
        self.question = compared[0].question
        groupings = [each.grouping for each in compared]
        names = pd.Index([grouping.name for grouping in groupings], name="by")
        self.bounds = pd.DataFrame([each.bound(tail, len(compared)) for each in compared], names)
        self.status = None if self.question.tol is None else worst_status(self.bounds["status"])
        self.references = {
            each.grouping.name: each.grouping.groups.labels[each.reference] for each in compared
        }
        tables = [each.table(tail) for each in compared]
        super().__init__(groupings, tables, n_rows, unknown, confidence, list(self._cautions(tail)))

    def _cautions(self, tail: float) -> Iterator[str]:
        for each in self.compared:
            grouping = each.grouping
            every = np.arange(len(grouping.rows))
            lead = each.harm(np.full_like(every, each.reference), every)
            if len(unknown := np.flatnonzero(np.isnan(lead.value))):
                yield (
                    "The controls tell these groups from the reference exactly, so they have no "
                    f"adjusted difference: {listing(map(grouping.describe, unknown), show=str)}."
                )
            is_ahead = (
                lead.low(tail / len(every) ** 2) > (self.question.tol or np.inf)
            ) & ~grouping.left_out
            if grouping.reference is not None and is_ahead.any():
                ahead = listing(map(grouping.describe, np.flatnonzero(is_ahead)), show=str)
                yield (
                    f"The reference is itself worse off by more than {self.question.tol:g} than "
                    f"{ahead}. The verdict does not count that. Leave out reference= to judge "
                    "every pair."
                )

    def _findings(self) -> Iterator[str]:
        tol = self.question.tol
        adjusted = "adjusted " if self.question.controls else ""
        for name, row in self.bounds.iterrows():
            number = partial(_number, scale=abs(row.estimate), limit=tol)
            size = number(abs(row.estimate))
            side = "above" if (row.estimate >= 0) == self.question.lower_is_better else "below"
            which = "the worst off" if row.estimate > 0 else "no group is worse off; the nearest"
            if row.status == "broken":
                which = "the most clearly worse off"
            sentence = (
                f"By {name}, {which} is {row.worst}, whose {adjusted}mean is {size} {side} that of "
                f"{row.against}."
            )
            if np.isfinite(row.high):
                low, high = number(row.low), number(row.high)
                sentence += f" The greatest disadvantage is between {low} and {high}."
            if tol is not None:
                cause = f", as there is {row.note}" if row.note else ""
                sentence += f" It must be at most {tol:g}: {VERDICTS[row.status]}{cause}."
            yield sentence

    def _terms(self) -> str:
        better = "Lower" if self.question.lower_is_better else "Higher"
        references = "; ".join(each.grouping.describe(each.reference) for each in self.compared)
        sentences = [f"{better} amounts are better. A difference is from {references}."]
        if self.question.controls:
            sentences.append(f"The controls are {listing(self.question.controls, 30, str)}.")
        return " ".join(sentences)

    def summary(self) -> str:
        verdict = "" if self.status is None else f": {self.status}"
        first = (
            f"Amounts of {self.n_rows:,} rows, at {100 * self.confidence:g}% confidence{verdict}."
        )
        return "\n".join([first, *self._findings(), *self.notes, self._terms()])

    def to_html(
        self, path: str | PathLike[str] | None = None, *, amount_name: str = "the amounts"
    ) -> str | None:
        """Write a self-contained page for readers who do not code.

        Parameters
        ----------
        path : str or path, default=None
            Where to write it.
        amount_name : str, default="the amounts"
            What you call them, such as ``"the interest rate"``.

        Returns
        -------
        str or None
            The page, if there is no `path`.
        """
        errors = self.tables[0]["difference_se"]
        page = render_page(
            __package__,
            "amounts.html",
            audit=self,
            subject=amount_name,
            findings=list(self._findings()),
            terms=self._terms(),
            number=partial(_number, scale=10 * errors[errors > 0].min()),
        )
        return write_or_return(page, path)


def _number(value: float, scale: float, limit: float | None = None) -> str:
    """To three digits of the `scale`, or to more if it would look equal to the `limit`."""
    if not np.isfinite(value):
        return "n/a"
    decimals = int(np.clip(2 - np.floor(np.log10(scale)), 0, 12)) if scale > 0 else 2
    while value != limit and round(value, decimals) == limit:
        decimals += 1
    return f"{round(value, decimals) + 0:,.{decimals}f}"
