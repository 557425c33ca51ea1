"""A report as one HTML page."""

from functools import partial

import numpy as np

from ..evidence import FEWEST_TO_JUDGE, VERDICTS, figure_text
from ..problem import ROUNDING
from ..support import picture, render_page
from ._periods import period_name
from ._sentences import drift, intersection, name_of, notes, verdict, what_is_counted, words_of
from ._tables import ReportTables
from ._trend import draw_trend

_TREND_CAPTION = (
    "Each point is one period alone. The shade is its range, which is wide where a group has few "
    "cases. A dotted line is the bound. One point past it may be chance: the alarm weighs all the "
    "periods so far."
)


def render(report: ReportTables, decisions: tuple[str, str] | None, model_name: str | None) -> str:
    tally = report.tally
    words = words_of(report, decisions)
    by = " and ".join(report.blocks.groups.names("group"))
    tables = dict(report.attributes)
    if len(tables) != 1:
        tables[f"{by} together" if by else "everybody"] = report.groups_table()
    trend = None
    if tally.periods[1:]:
        trend = picture(partial(draw_trend, report, accepted=words.accepted), _TREND_CAPTION)
    return render_page(
        __package__,
        "report.html",
        report=report,
        subject=model_name or ("the scores" if tally.is_of_scores else "the decisions"),
        by=by,
        accepted=words.accepted,
        requirement=[
            each.describe(words) + intersection(report, each, ", taking {} together")
            for each in report.constraints
        ],
        rates={rate.name: rate.describe(words).removeprefix("the ") for rate in report.rates},
        tables=tables,
        periods=[period_name(period) for period in tally.periods],
        trend=trend,
        notes=notes(report),
        shifts=report.shifts_since_fit + drift(report, words.accepted),
        what_is_counted="" if decisions and not tally.is_of_scores else what_is_counted(report),
        name_of=partial(name_of, report),
        figure_text=figure_text,
        ratio=partial(_ratio_text, report),
        verdicts=[verdict(report, constraint, words) for constraint in report.constraints],
        verdict_words=VERDICTS,
        fewest=FEWEST_TO_JUDGE,
    )


def _ratio_text(report: ReportTables, ratio: float) -> str:
    """An impact ratio, with enough digits that one just under a bound does not look equal to it."""
    if np.isnan(ratio):
        return "n/a"
    floors = [constraint.allowed[0] for constraint in report.constraints]
    missed = [floor for floor in floors if ratio < floor - ROUNDING]
    digits = next((d for d in range(3, 8) if round(ratio, d) not in missed), 8)
    return f"{ratio:.{digits}f}"
