"""Fill the templates. Everything that they insert is escaped, so users' names stay text."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from inspect import getmembers, isfunction
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from bladeray import __version__
from bladeray.report.defects.doubt import ASK_A_PERSON, is_strong
from bladeray.report.defects.rows import Defect, urgency
from bladeray.report.geometry import Shot
from bladeray.report.heat import heat_png
from bladeray.report.outlines import line_around
from bladeray.report.pages import statements, wording
from bladeray.report.pages.diagram import diagram
from bladeray.report.pages.farm_map import farm_maps
from bladeray.report.record import KEPT_RESULT
from bladeray.report.rows import DefectRow, PhotoRow
from bladeray.report.rules import URGENT_SEVERITY
from bladeray.report.summary import ReportContext, TurbineSummary

MOST_ON_A_PAGE = 1000
"""Of defects, or of files. The tables and the CSV files hold them all."""

FIRST_ROW, MOST_FIRST = 4, 8
"""Of the defects that the farm's page pictures: a row of any, or up to this many urgent ones."""

_MOST_STRONG, _MOST_UNUSUAL = 8, 60


def turbine_page(
    summary: TurbineSummary,
    defects: Sequence[Defect],
    unusual: Sequence[Defect],
    photos: Sequence[PhotoRow],
    shots: Sequence[Shot],
    context: ReportContext,
) -> bytes:
    shown = defects[:MOST_ON_A_PAGE]
    rows = [defect.row for defect in shown]
    pictured = {each.shot.number: each.shot for defect in shown for each in defect.sightings[:4]}
    numbered = list(enumerate(shown, 1))
    leading = [(n, each) for n, each in numbered if not each.row.is_minor]
    folded = [(n, each) for n, each in numbered if each.row.is_minor]
    blades = diagram(photos, [(n, each.row) for n, each in leading], summary, context.rules)
    return render(
        "turbine.html",
        turbine=summary,
        leading=leading,
        folded=folded,
        rows=rows,
        strong=[spot for spot in unusual[:_MOST_UNUSUAL] if is_strong(spot.row)],
        weak=[spot for spot in unusual[:_MOST_UNUSUAL] if not is_strong(spot.row)],
        pictured=[shot for shot in pictured.values() if shot.evidence.overview_jpeg],
        diagram=blades,
        shots={shot.record.path: shot for shot in shots},
        statuses=Counter(photo.status for photo in photos),
        set_aside=[each for each in photos if each.status in ("duplicate", "skipped")],
        kept=[each for each in photos if (each.reason or "").startswith(KEPT_RESULT)],
        conflicts=[each for each in photos if each.conflict],
        context=context,
    )


def farm_page(
    ranked: Sequence[TurbineSummary], times: Sequence[datetime], context: ReportContext
) -> bytes:
    return render(
        "farm.html",
        ranked=ranked,
        turbines=[each for each in ranked if each.turbine is not None],
        by_severity=[sum(each.by_severity[at] for each in ranked) for at in range(5)],
        to_refly=sorted((each for each in ranked if each.refly), key=statements.refly_urgency),
        urgent=_most_urgent(ranked),
        maps=farm_maps(ranked),
        sites=sorted({each.site for each in ranked if each.site}),
        times=times,
        context=context,
    )


def render(template: str, **values: Any) -> bytes:
    return _environment().get_template(template).render(values).encode()


def crop(row: DefectRow) -> Markup:
    """The picture of a defect, as a page's `parts.crop` draws it."""
    return Markup(vars(_environment().get_template("parts.html").module)["crop"](row))


def _most_urgent(ranked: Sequence[TurbineSummary]) -> list[DefectRow]:
    """Urgent defects, then each turbine's strongest spot, and other defects to fill the row."""
    spots = [each.strongest for each in ranked if each.strongest]
    spots = sorted(spots, key=lambda spot: -spot.confidence)[:_MOST_STRONG]
    worst = (row for each in ranked for row in each.worst if not row.needs_person)
    defects = sorted(worst, key=urgency)[:MOST_FIRST]
    first = [*(row for row in defects if row.severity >= URGENT_SEVERITY), *spots]
    others = [row for row in defects if row.severity < URGENT_SEVERITY]
    return first + others[: -len(first) % FIRST_ROW if first else FIRST_ROW]


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= dict(getmembers(wording, isfunction))
    environment.filters |= {"heat_png": heat_png}
    environment.globals.update(version=__version__, most=MOST_ON_A_PAGE, ask_a_person=ASK_A_PERSON)
    environment.globals.update(say=statements, line_around=line_around)
    return environment
