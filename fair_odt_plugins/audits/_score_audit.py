"""The result of an audit of scores: its tables, with their text and page."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import chain
from os import PathLike
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..evidence import FEWEST_TO_JUDGE, p_value_text, ratio_text, shows_adverse_impact
from ..inputs import BinaryLabels, UnknownGroups
from ..support import Label, listing, picture, render_page, write_or_return
from ._audit import Audit
from ._groupings import Grouping
from ._score_pictures import draw_scores

_RATIO_CAPTION = (
    "Each group's share accepted at each cut-off, over that of {}. The dotted line is four fifths."
)
_CALIBRATION_CAPTION = (
    " Beside it, each point is a band of scores with its range. Where the scores are right, it "
    "lies on the diagonal."
)
_MOST_DRAWN = 12
_MOST_NAMED = 4


class ScoreTables(NamedTuple):
    """One grouping's figures. Each group has one of the `curves`, if the scores are chances."""

    grouping: Grouping
    by_group: pd.DataFrame
    by_cutoff: pd.DataFrame
    curves: list[np.ndarray]

    @property
    def against(self) -> str:
        reference = self.grouping.reference
        return "the highest group" if reference is None else self.grouping.describe(reference)

    def across_cutoffs(self, values: pd.Series) -> np.ndarray:
        """A column of `by_cutoff`, with a row for each group."""
        return values.to_numpy().reshape(-1, len(self.by_group)).T


class ScoreAudit(Audit):
    """What `audit_scores` found.

    Parameters
    ----------
    found : list
        The figures of each way to group the rows. Call `audit_scores`, which makes these arguments.
    labels : BinaryLabels or None
        The two outcomes, if any were given.
    lower_is_better : bool
        Whether the scores measure risk.
    n_rows : int
        The rows that were given.
    unknown : UnknownGroups
        The values that were taken for an unknown group.
    confidence : float
        The level of each interval.
    cautions : list of str
        What was assumed, or could not be measured.

    Attributes
    ----------
    by_group : DataFrame
        For each known group, or each intersection of several columns: its ``rows``, and how many
        have ``outcomes``. Among those, its ``auc``, ``mean_score``, ``observed_rate`` of the label
        that high scores point to, and ``calibration_gap``, which is that rate less the mean score.
        Intervals end in ``_low`` and ``_high``.
    by_cutoff : DataFrame
        By cut-off and group: the rows that are ``accepted``, the ``selection_rate``, the
        ``impact_ratio`` to the highest group, and the ``ratio_to_reference`` with the ``p_value``
        of Fisher's two-sided test.
    by_attribute : DataFrame
        As `by_group`, for each sensitive column alone.
    by_attribute_and_cutoff : DataFrame
        As `by_cutoff`, for each sensitive column alone.
    cutoffs : list of float
        In ascending order.
    unknown_rows : int
        The rows that lack any of their sensitive columns.
    unknown_values : dict
        For each sensitive column, the rows of each value that was taken for an unknown group.
    notes : list of str
        What else a reader must know.

    See Also
    --------
    audit_scores : Makes one.

    Examples
    --------
    >>> from fair_odt_plugins import audit_scores
    >>> audit_scores([600, 700, 650, 750], sensitive_features=list("ffmm")).cutoffs
    [600.0, 650.0, 700.0, 750.0]
    """

    def __init__(
        self,
        found: list[ScoreTables],
        labels: BinaryLabels | None,
        lower_is_better: bool,
        n_rows: int,
        unknown: UnknownGroups,
        confidence: float,
        cautions: Sequence[str],
    ) -> None:
        groupings = [each.grouping for each in found]
        tables = [each.by_group for each in found]
        super().__init__(groupings, tables, n_rows, unknown, confidence, cautions)
        self.found = found
        self.labels = labels
        self.lower_is_better = lower_is_better
        self.by_cutoff = found[-1].by_cutoff
        self.cutoffs: list[float] = self.by_cutoff.index.unique("cutoff").tolist()

    @cached_property
    def by_attribute_and_cutoff(self) -> pd.DataFrame:
        return self._of_each_column([each.by_cutoff for each in self.found])

    @property
    def _predicted(self) -> Label | None:
        """The label that high scores point to."""
        if self.labels is None:
            return None
        return self.labels.classes[self.labels.positive != self.lower_is_better]

    def _findings(self, found: ScoreTables) -> list[str]:
        return [
            self._on_cutoffs(found),
            *self._on_small_comparators(found),
            *self._on_calibration(found),
        ]

    def _on_cutoffs(self, found: ScoreTables) -> str:
        grouping = found.grouping
        is_adverse = found.across_cutoffs(shows_adverse_impact(found.by_cutoff, self.confidence))
        ratios = found.across_cutoffs(found.by_cutoff["ratio_to_reference"])
        ratios = np.where(is_adverse, ratios, np.inf)
        groups = []
        for group in ratios.min(axis=1).argsort()[: is_adverse.any(axis=1).sum()]:
            lowest = ratios[group].argmin()
            count = f"{is_adverse[group].sum()} of {len(self.cutoffs)} cut-offs"
            least = f"{ratio_text(ratios[group, lowest])} at {self.cutoffs[lowest]:g}"
            groups.append(f"{grouping.describe(group)} ({count}, down to {least})")
        ratio = f"observed ratio to {found.against}"
        if not groups:
            return f"By {grouping.name}, no {ratio} is both under four fifths and significant."
        return (
            f"By {grouping.name}, the {ratio} is both under four fifths and significant for "
            f"{listing(groups, _MOST_NAMED, str)}."
        )

    def _on_small_comparators(self, found: ScoreTables) -> Iterator[str]:
        """Against a handful of people nothing is significant, however far apart the others are."""
        grouping = found.grouping
        ratios = found.across_cutoffs(found.by_cutoff["ratio_to_reference"])
        rows_at_top = np.where(ratios == 1, grouping.rows[:, None], 0)
        compared = np.unique(rows_at_top.argmax(axis=0)[rows_at_top.any(axis=0)])
        small = compared[grouping.rows[compared] < min(FEWEST_TO_JUDGE, grouping.rows.max())]
        if len(small):
            names = (
                f"{grouping.describe(group)} (a group of {grouping.rows[group]})" for group in small
            )
            yield (
                f"That test is weak, since the ratios are to {listing(names, _MOST_NAMED, str)} at "
                "some cut-off. Name a larger reference, or set min_share."
            )

    def _on_calibration(self, found: ScoreTables) -> Iterator[str]:
        table = found.by_group.reset_index(drop=True)
        is_off = (table["calibration_gap_low"] > 0) | (table["calibration_gap_high"] < 0)
        if len(gaps := table["calibration_gap"][is_off & ~table["left_out"]].abs()):
            group = gaps.idxmax()
            yield (
                f"The widest significant calibration gap is for {found.grouping.describe(group)}: "
                f"{table['observed_rate'][group]:.1%} have the outcome {self._predicted!r}, where "
                f"the scores predict {table['mean_score'][group]:.1%}."
            )

    def _terms(self) -> str:
        side = "below" if self.lower_is_better else "above"
        sentences = [f"A score at or {side} a cut-off counts as accepted."]
        if self.labels is not None:
            sentences.append(f"The favourable outcome is {self.labels.pos_label!r}.")
        if self.by_group["calibration_gap"].notna().any():
            sentences.append(f"The scores are read as probabilities of {self._predicted!r}.")
        return " ".join(sentences)

    def summary(self) -> str:
        first = f"Scores of {self.n_rows:,} rows, at {100 * self.confidence:g}% confidence."
        findings = chain.from_iterable(map(self._findings, self.found))
        return "\n".join([first, *findings, *self.notes, self._terms()])

    def to_html(
        self, path: str | PathLike[str] | None = None, *, model_name: str = "the scores"
    ) -> str | None:
        """Write a self-contained page for readers who do not code.

        Parameters
        ----------
        path : str or path, default=None
            Where to write it.
        model_name : str, default="the scores"
            What you call the model.

        Returns
        -------
        str or None
            The page, if there is no `path`.
        """
        pictures = []
        for each in self.found:
            grouping = each.grouping
            by_size = np.argsort(-grouping.rows, kind="stable")
            drawn = np.sort(by_size[~grouping.left_out[by_size]][:_MOST_DRAWN])
            ratios = each.across_cutoffs(each.by_cutoff["ratio_to_reference"])
            curves = [each.curves[group] for group in drawn if each.curves and self.labels]
            caption = _RATIO_CAPTION.format(each.against) + (_CALIBRATION_CAPTION if curves else "")
            if len(drawn) < len(by_size):
                caption += f" Only the {len(drawn)} largest groups are drawn."
            titles = [grouping.titles[group] for group in drawn]
            draw = partial(
                draw_scores, titles, self.cutoffs, ratios[drawn], curves, self._predicted
            )
            pictures.append(picture(draw, caption))
        page = render_page(
            __package__,
            "scores.html",
            audit=self,
            subject=model_name,
            predicted=self._predicted,
            findings=self._findings,
            terms=self._terms(),
            pictures=pictures,
            is_adverse=partial(shows_adverse_impact, confidence=self.confidence),
            ratio=ratio_text,
            p_value_text=p_value_text,
        )
        return write_or_return(page, path)
