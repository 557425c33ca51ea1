"""Which options a review's conclusion names. Each pick follows from the assessments."""

from dataclasses import dataclass, field
from typing import Self

from fair_odt_plugins.evidence import Status

from ._open_questions import rows_to_settle
from ._study import BASELINE, CONSTANT
from ._tables import ReviewTables


@dataclass(frozen=True)
class Picks:
    """The fields of a `Conclusion`, which describes them."""

    present: Status
    meeting: list[str]
    cheapest: str | None
    cheapest_blind: str | None
    fairest: str | None
    fairest_blind: str | None
    useless: list[str]
    incomplete: list[str]
    more_rows: dict[str, float]
    review: ReviewTables = field(repr=False, compare=False)

    @classmethod
    def of(cls, review: ReviewTables) -> Self:
        """Pick the options that a review's conclusion names.

        Parameters
        ----------
        review : Comparison
            What they are picked from.

        Returns
        -------
        Conclusion
        """
        options = review.assessments
        names = [name for name in options if name not in (BASELINE, CONSTANT)]
        names.sort(key=lambda name: options[name].cost.value)
        useful = [name for name in names if options[name].tested.is_useful]
        meeting = [name for name in useful if options[name].confirmed]
        blind = [name for name in meeting if not review.needs_group(name)]
        return cls(
            options[BASELINE].bound,
            meeting,
            next(iter(meeting), None),
            next(iter(blind), None),
            review.options.name_of(review.options.fairest(blind=False)),
            review.options.name_of(review.options.fairest(blind=True)),
            [name for name in names if options[name].confirmed and name not in useful],
            [name for name, run in review.runs.items() if run.failed or run.was_cut_short],
            _more_rows(review, useful, meeting, has_blind=bool(blind)),
            review,
        )


def _more_rows(
    review: ReviewTables, useful: list[str], meeting: list[str], *, has_blind: bool
) -> dict[str, float]:
    if review.study.gives_no_verdict:
        return {}
    options = review.assessments
    still_open = [name for name in useful if options[name].bound != "broken"]
    if meeting:
        # Still wanted are one that is clearly cheaper, and a blind one if there is none yet.
        still_open = [
            name
            for name in still_open
            if options[name].cost.high < options[meeting[0]].cost.low
            or not (has_blind or review.needs_group(name))
        ]
    more_rows = {}
    if options[BASELINE].bound == "undecided":
        more_rows = rows_to_settle(review, [BASELINE])
    rows = rows_to_settle(review, [name for name in still_open if name not in meeting])
    by_rows = sorted(rows, key=rows.__getitem__)
    blind = [name for name in by_rows if not review.needs_group(name)]
    return more_rows | {name: rows[name] for name in by_rows[:1] + blind[:1]}
