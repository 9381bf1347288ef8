"""The comparison's pages: one for the farm, one for each turbine and one for each track."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np

from bladeray.comparison.folder import track_key
from bladeray.comparison.history import Change, History, Track
from bladeray.comparison.rows import MEANINGS
from bladeray.comparison.search import Look
from bladeray.comparison.surveys import Survey
from bladeray.comparison.visit import SurveyedDefect, Visit
from bladeray.inspection.result import Box, Outline
from bladeray.report import paths
from bladeray.report.matching.registration import as_xy
from bladeray.report.pages.render import crop, render
from bladeray.report.pages.wording import weight, words
from bladeray.report.rows import TurbineRow
from bladeray.report.rules import Rules

_LEAST_WINDOW_SHARE = 0.3
"""Of the photo's width. The stored picture of a whole photo is too small to enlarge further."""


@dataclass(frozen=True)
class TurbineLine:
    name: str | None
    row: TurbineRow
    """With the severity of its worst open defect."""
    counts: Counter[str]

    @classmethod
    def of(cls, name: str | None, row: TurbineRow, changes: Sequence[Change], visit: int) -> Self:
        latest = [each for each in changes if each.visit == visit]
        still_there = [e.graded.severity for e in latest if e.graded.ranked and e.now.is_open]
        counts = Counter(each.verdict.change for each in latest)
        return cls(name, replace(row, severity=max(still_there, default=0)), counts)


@dataclass(frozen=True)
class _PlacePicture:
    """A defect's place, in a photo of a survey that does not have the defect."""

    path: str
    jpeg: bytes
    size_px: tuple[int, int]
    window_px: Box
    corners_px: Outline

    @classmethod
    def of(cls, look: Look | None) -> Self | None:
        if not (look and (jpeg := look.photo.evidence.overview_jpeg)):
            return None
        region, frame = look.place.region, np.array(look.photo.size_px)
        width = max(1.8 * region.length_px, _LEAST_WINDOW_SHARE * frame[0])
        extent = np.minimum((width, width * 3 / 4), frame)
        corner = (as_xy(np.array([region.centre_px]))[0] - extent / 2).clip(0, frame - extent)
        x0, y0, x1, y1 = np.hstack([corner, corner + extent]).round().tolist()
        corners = region.padded(look.place.error_px + width / 60).astype(float).round().tolist()
        outline = tuple((x, y) for x, y in corners)
        return cls(look.photo.row.path, jpeg, look.photo.size_px, (x0, y0, x1, y1), outline)


@dataclass(frozen=True)
class _Entry:
    """What one survey says of a track."""

    visit: int
    defect: SurveyedDefect | None
    change: Change | None = None
    look: Look | None = None


def index_page(
    surveys: Sequence[Survey],
    totals: Sequence[Counter[str]],
    lines: Sequence[TurbineLine],
    cautions: Sequence[str],
    rules: Rules,
) -> bytes:
    return render(
        "changes.html",
        surveys=surveys,
        totals=totals,
        lines=sorted(lines, key=lambda line: -weight(line.row)),
        meanings=MEANINGS,
        cautions=cautions,
        rules=rules,
    )


def turbine_pages(
    name: str | None,
    changes: Sequence[Change],
    history: History,
    surveys: Sequence[Survey],
    visits: Sequence[Visit],
) -> Iterator[tuple[str, bytes]]:
    """The keys and contents of its page and its tracks' pages. `changes` has the worst first."""
    values = {
        "turbine": name,
        "title": surveys[-1].title or "Wind farm",
        "dates": [
            f"{visit.flown.day} {visit.flown:%B %Y}" if visit.flown else survey.description
            for survey, visit in zip(surveys, visits, strict=True)
        ],
        "crop": cache(lambda defect: crop(defect.row)),  # Two pages show each.
        "place": _PlacePicture.of,
    }
    latest = [each for each in changes if each.visit == len(visits) - 1]
    kinds = {each.verdict.change for each in latest}
    yield (
        paths.page_key(name),
        render(
            "turbine_changes.html",
            changes=latest,
            track_of=history.track_of,
            options=[(kind, words(kind)) for kind in MEANINGS if kind in kinds],
            clashes=sorted(history.clashes),
            rules=history.rules,
            **values,
        ),
    )
    by_track = defaultdict(list)
    for change in changes:
        by_track[history.track_of[change.now.defect]].append(change)
    for track, own in by_track.items():
        entries = _entries(track, own)
        page = render("track_changes.html", track=track, entries=entries, now=own[0], **values)
        yield track_key(track.id), page


def _entries(track: Track, changes: Sequence[Change]) -> list[_Entry]:
    """In the order of the surveys."""
    entries = [_Entry(0, defect) for visit, defect in track.defects if visit == 0]
    seen = {visit for visit, _ in track.defects}
    for change in changes:
        if change.new or change.visit not in seen:
            entries.append(_Entry(change.visit, change.new, change, change.verdict.look))
        earlier = change.verdict.looked_at
        if earlier is not None and earlier not in seen and change.verdict.look:
            entries.append(_Entry(earlier, None, None, change.verdict.look))
    return sorted(entries, key=lambda entry: entry.visit)
