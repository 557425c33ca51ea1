"""A report as one HTML page."""

from functools import partial

from ..evidence import FEWEST_TO_JUDGE, VERDICTS, figure_text, p_value_text, ratio_text
from ..support import picture, render_page
from ._periods import period_name
from ._sentences import (
    adverse_impact,
    drift,
    intersection,
    name_of,
    notes,
    verdict,
    what_is_counted,
    words_of,
)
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
        adverse_impact=adverse_impact(report),
        p_value_text=p_value_text,
        periods=[period_name(period) for period in tally.periods],
        trend=trend,
        notes=notes(report),
        shifts=report.shifts_since_fit + drift(report, words.accepted),
        what_is_counted="" if decisions and not tally.is_of_scores else what_is_counted(report),
        name_of=partial(name_of, report),
        figure_text=figure_text,
        ratio=partial(ratio_text, floors=tuple(each.allowed[0] for each in report.constraints)),
        verdicts=[verdict(report, constraint, words) for constraint in report.constraints],
        verdict_words=VERDICTS,
        fewest=FEWEST_TO_JUDGE,
    )
