"""What the PDF says and shows, as plain data for report.typ."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_128_hexdigest

from bladeray import __version__
from bladeray.inspection.result import UNUSUAL, Box
from bladeray.report.build import ReportContext, TurbineReport, TurbineSummary
from bladeray.report.defects.doubt import ASK_A_PERSON, is_strong
from bladeray.report.defects.rows import Defect
from bladeray.report.outlines import line_around
from bladeray.report.pages import statements, wording
from bladeray.report.pages.diagram import Mark, diagram
from bladeray.report.pages.statements import Note
from bladeray.report.pages.wording import counted
from bladeray.report.rows import DefectRow

Data = dict[str, Any]

_MOST_WEAK_SPOTS, _MOST_REFLY, _MOST_PATHS = 12, 60, 4


class PdfContent:
    """With `min_severity` it is a work pack. Pictures are written to `folder` as they come."""

    def __init__(self, context: ReportContext, min_severity: int | None, folder: Path) -> None:
        self._context, self._min_severity, self._folder = context, min_severity, folder
        self._turbines: list[tuple[TurbineSummary, Data]] = []
        self.defects = self.spots = 0
        """How many are pictured."""

    def add(self, report: TurbineReport) -> None:
        summary, is_pack = report.summary, self._min_severity is not None
        numbered = list(enumerate(report.defects, 1))
        chosen = [(number, each) for number, each in numbered if self._is_chosen(each.row)]
        strong = [each for each in report.unusual if is_strong(each.row)]
        weak = [] if is_pack else report.unusual[len(strong) :][:_MOST_WEAK_SPOTS]
        left_out = [each.row for each in report.defects if not self._is_chosen(each.row)]
        self.defects += len(chosen)
        self.spots += len(strong) + len(weak)
        section = {
            "name": wording.turbine_name(summary.key),
            "flown": wording.flown(summary.flown) if summary.photos else "Not flown",
            "about": " · ".join(_about(summary)),
            "condition": statements.condition(summary)._asdict(),
            "status": wording.words(summary.status),
            "has_pages": bool(chosen or strong or not is_pack),
            "notes": [*self._notes(summary, left_out, len(strong) + len(weak))],
            "diagram": self._diagram(report, [(number, each.row) for number, each in chosen]),
            "strong": [self._card(each, summary) for each in strong],
            "defects": [self._card(each, summary, number) for number, each in chosen],
            "weak": [self._card(each, summary) for each in weak],
            "refly": [] if is_pack else _refly(summary),
        }
        self._turbines.append((summary, section))

    def document(self) -> Data:
        context, ranked = self._context, sorted(self._turbines, key=lambda each: each[0].rank)
        summaries = [summary for summary, _ in ranked]
        count = counted(sum(each.key is not None for each in summaries), "turbine")
        kind = "Blade inspection report"
        if self._min_severity is not None:
            kind = (
                f"Work pack: severity {self._min_severity}{' or more' * (self._min_severity < 5)}"
            )
        scale = [
            [str(level), f"s{level}", context.rules.action(level)] for level in range(5, 0, -1)
        ]
        return {
            "title": context.title or "Wind farm",
            "kind": kind,
            "scope": ranked[0][1]["name"] if len(ranked) == 1 else count,
            "flown": wording.flown(sorted(time for each in summaries for time in each.flown or ())),
            "shown": f"{counted(self.defects, 'defect')} shown",
            "warnings": context.warnings,
            "notes": [*statements.model_notes(context.card), *statements.review_notes(summaries)],
            "scale": [*scale, ["?", "doubt", ASK_A_PERSON]],
            "disclaimer": statements.DISCLAIMER,
            "made_by": f"bladeray {__version__}",
            "turbines": [section | {"unusual": summary.unusual} for summary, section in ranked],
        }

    def _is_chosen(self, row: DefectRow) -> bool:
        """A mild grade that is in doubt keeps no defect out."""
        if self._min_severity is None:
            return not row.is_minor
        return row.severity >= self._min_severity or row.needs_person

    def _notes(
        self, turbine: TurbineSummary, left_out: Sequence[DefectRow], spots_shown: int
    ) -> Iterator[Note]:
        if turbine.coverage_note:
            yield Note("Coverage unknown:", f"{turbine.coverage_note}.")
        if turbine.refly:
            yield Note("Fly again:", f"{statements.refly_line(turbine.refly)}.")
        if turbine.taken_elsewhere:
            photos = counted(turbine.taken_elsewhere, "photo")
            yield Note("Taken elsewhere:", f"by their GPS, {photos} may show another turbine.")
        if turbine.unusual:
            yield Note(
                "Needs review:",
                f"{counted(turbine.unusual, 'unusual spot')}, with {spots_shown:,} shown here. "
                "Until a person confirms one, it is no defect and has no severity.",
            )
        yield from statements.review_notes([turbine])
        if turbine.dismissed:
            yield Note("Dismissed:", f"{wording.dismissal(turbine.dismissed)}.")
        if left_out:
            why = f"below severity {self._min_severity}" if self._min_severity else "not ranked"
            labels = statements.listed(sorted({row.label for row in left_out}))
            yield Note("Not shown:", f"{counted(len(left_out), 'defect')} {why} ({labels}).")

    def _diagram(self, report: TurbineReport, rows: Sequence[tuple[int, DefectRow]]) -> Data | None:
        found = diagram(report.photos, rows, report.summary, self._context.rules)
        if found is None:
            return None
        return {
            "ticks": found.ticks,
            "blades": [
                {
                    "name": f"Blade {blade}" if blade else "Blade not named",
                    "lanes": [
                        {
                            "side": wording.side_name(lane.side),
                            "seen": lane.seen,
                            "partly": lane.partly_seen,
                            "marks": [*map(_pin, lane.marks)],
                        }
                        for lane in lanes
                    ],
                }
                for blade, lanes in found.blades.items()
            ],
        }

    def _card(self, defect: Defect, turbine: TurbineSummary, number: int | None = None) -> Data:
        row, shot = defect.row, defect.sightings[0].shot
        others = [path for path in row.paths if path != row.best_path]
        if len(others) > _MOST_PATHS:
            others[_MOST_PATHS:] = [f"and {len(others) - _MOST_PATHS:,} more"]
        is_spot = row.label == UNUSUAL
        frame_px = (0, 0, shot.inspection.width_px, shot.inspection.height_px)
        tip_m = turbine.rotor_diameter_m and turbine.rotor_diameter_m / 2
        return {
            "mark": "?" if is_spot or row.needs_person else str(row.severity),
            "tone": _tone(row),
            "title": "Unusual spot" if is_spot else f"#{number} {wording.words(row.label)}",
            "action": "For a person to review" if is_spot else row.action,
            "reason": None if is_spot else statements.advice_reason(row),
            "facts": statements.facts(row),
            "span": min(row.radius_m / tip_m, 1) if tip_m and row.radius_m is not None else None,
            "crop": self._picture(row.crop_jpeg, row.crop_px, row, 1 / 60),
            "photo": self._picture(shot.evidence.overview_jpeg, frame_px, row, 1 / 40),
            "path": row.best_path,
            "conflict": shot.record.placement.conflict,
            "others": others,
            "remarks": " · ".join(statements.remarks(row, self._context.card)),
            "note": row.note,
        }

    def _picture(
        self, jpeg: bytes | None, window_px: Box | None, row: DefectRow, gap_share: float
    ) -> Data | None:
        """The outline is in shares of the picture, and stands off the damage to hide none of it."""
        if not (jpeg and window_px):
            return None
        name = f"{xxh3_128_hexdigest(jpeg)}.jpg"
        (self._folder / name).write_bytes(jpeg)
        low, high = np.reshape(window_px, (2, 2))
        width, height = (high - low).tolist()
        points = np.array(line_around(row.box_px, row.outline_px, height * gap_share))
        shares = ((points - low) / (width, height)).clip(0, 1).round(4)
        return {"file": name, "aspect": width / height, "outline": shares.tolist()}


def _about(turbine: TurbineSummary) -> Iterator[str]:
    if turbine.site and turbine.key == turbine.turbine:
        yield turbine.site
    if turbine.position:
        yield "{:.5f}, {:.5f}".format(*turbine.position)
    if turbine.rotor_diameter_m:
        yield f"{turbine.rotor_diameter_m:g} m rotor"
    yield f"{turbine.inspected:,} of {counted(turbine.photos, 'file')} inspected"
    yield f"Coverage: {wording.words(turbine.status).lower().removeprefix('coverage ')}"


def _tone(row: DefectRow) -> str:
    return "doubt" if row.label == UNUSUAL or row.needs_person else f"s{row.severity}"


def _pin(mark: Mark) -> Data:
    where = {"span": mark.span, "reach": mark.reach, "row": mark.row}
    return {"text": f"#{mark.number}", "tone": _tone(mark.defect), **where}


def _refly(turbine: TurbineSummary) -> list[tuple[str, str, str]]:
    rows = [
        (wording.refly_place(item), item.detail, item.path or "")
        for item in turbine.refly[:_MOST_REFLY]
    ]
    if (more := len(turbine.refly) - len(rows)) > 0:
        rows.append(("", f"The survey's refly.csv lists {more:,} more", ""))
    return rows
