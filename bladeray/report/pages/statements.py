"""What the pages and the PDF both say: a turbine's condition, and how far to trust the report."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bladeray.models.card import ModelCard
from bladeray.report.defects.doubt import ASK_A_PERSON
from bladeray.report.pages.wording import (
    confidence,
    counted,
    distance,
    place,
    side_name,
    size,
    words,
)
from bladeray.report.refly import Refly
from bladeray.report.rows import DefectRow
from bladeray.report.summary import TurbineSummary

DISCLAIMER = (
    "Findings come from a model, and sizes and positions are estimates. "
    "Unless set in review, severities are suggestions for an engineer to confirm."
)


class Condition(NamedTuple):
    mark: str
    tone: str
    """Names the mark's colour."""
    headline: str
    detail: str


class Note(NamedTuple):
    lead: str
    text: str


def condition(turbine: TurbineSummary) -> Condition:
    if turbine.row.needs_person:
        spots = counted(turbine.strong_unusual, "strong spot")
        return Condition("?", "doubt", ASK_A_PERSON, f"{spots} that the model cannot name")
    if turbine.worst:
        worst = turbine.worst[0]
        detail = f"for the worst defect, {words(worst.label).lower()}"
        detail = detail if worst.reviewed_severity else f"suggested {detail}"
        return Condition(str(worst.severity), f"s{worst.severity}", worst.action, detail)
    if turbine.unusual:
        detail = "until its unusual spots are reviewed"
        return Condition("?", "unknown", "Condition in doubt", detail)
    if not turbine.inspected:
        return Condition("?", "unknown", "Condition unknown", "nothing was inspected")
    detail = "in the photos inspected"
    if turbine.dismissed:
        detail += f", but for {counted(turbine.dismissed, 'dismissed finding')}"
    return Condition("–", "s0", "Nothing ranked" if turbine.defects else "Nothing found", detail)


def model_notes(card: ModelCard) -> Iterator[Note]:
    text = (
        f"{listed(card.named_classes)}. The model, {card.name}, knows nothing else, "
        "so other kinds of damage were not checked"
    )
    if card.seeks_unusual:
        text += (
            " by name. It flags odd spots that it cannot name for review, "
            "which catches some of them"
        )
    if card.kind == "scn":
        text += ". It labels the blade in view as a whole, and does not locate or measure a defect"
    yield Note("Checked for:", f"{text}.")
    if card.drawn_classes:
        yield Note(
            "Learnt from drawn damage only:",
            f"{listed(card.drawn_classes)}. Real damage can look different, "
            "so expect more misses and wrong names in these.",
        )


def review_notes(turbines: Sequence[TurbineSummary]) -> Iterator[Note]:
    confirmed = sum(each.confirmed for each in turbines)
    rejected = sum(each.rejected for each in turbines)
    defects = sum(each.defects for each in turbines)
    if confirmed or rejected:
        yield Note(
            "Reviewed:",
            f"a person has confirmed {confirmed:,} of {counted(defects, 'defect')}, "
            f"and rejected {counted(rejected, 'finding')}.",
        )
    elif defects:
        yield Note("Not reviewed:", "no person has confirmed these defects.")


def listed(labels: Sequence[str]) -> str:
    return ", ".join(map(words, labels)).lower()


def advice_reason(defect: DefectRow) -> str:
    reason = "one lies at this place" if defect.needs_person else defect.severity_reason
    return reason if defect.ranked else f"{reason}; not ranked"


def facts(defect: DefectRow) -> list[Note]:
    if defect.confirmed:
        trust = Note("Added by" if defect.drawn else "Confirmed by", defect.reviewer or "")
    else:
        trust = Note("Confidence", confidence(defect))
    return [
        Note("Where", place(defect.blade, defect.side) or "Unknown"),
        Note("From the hub", distance(defect) or "Unknown"),
        Note("Size", size(defect) or ("Not measured" if defect.whole_blade else "Unknown")),
        trust,
    ]


def remarks(defect: DefectRow, card: ModelCard) -> Iterator[str]:
    yield defect.defect_id
    yield f"in {counted(len(defect.paths), 'photo')}"
    if defect.whole_blade:
        yield "the box is the blade in view"
    if defect.model_label != defect.label and not defect.drawn:
        yield f"the model said {words(defect.model_label).lower()}"
    if defect.label in card.drawn_classes and not defect.confirmed:
        yield "a class learnt from drawn damage"


def refly_line(items: Sequence[Refly]) -> str:
    """A turbine's whole refly list in a line, with the largest lack first."""
    whole, sides, short = [], defaultdict(list), set()
    for item in items:
        if item.problem == "missing_blade" and item.blade:
            whole.append(f"All of blade {item.blade}")
        elif item.problem == "missing_side":
            sides[item.blade].append(side_name(item.side))
        elif item.path is None and (item.blade or item.side):
            short.add((item.blade, item.side))
        elif item.path is None:
            whole.append(item.detail)
    lacking: dict[str, list[str]] = defaultdict(list)
    for blade, names in sides.items():
        lacking[", ".join(names)] += [blade] if blade else []
    parts = whole + [
        f"Blade{'s' * (len(blades) > 1)} {', '.join(blades)}: {names}" if blades else words(names)
        for names, blades in lacking.items()
    ]
    if short:
        parts.append(f"Part of {counted(len(short), 'side')}")
    if raw := [item for item in items if item.problem == "raw_only"]:
        parts.append("Camera raw files with no JPEG")
    if photos := sum(item.path is not None for item in items) - len(raw):
        parts.append(counted(photos, "unusable photo"))
    return " · ".join(parts)


def refly_urgency(turbine: TurbineSummary) -> tuple[bool, int, int, int]:
    """Sorts first the turbine of which most is unseen."""
    problems = [item.problem for item in turbine.refly]
    blades, sides = problems.count("missing_blade"), problems.count("missing_side")
    return turbine.status != "not_inspected" or turbine.key is None, -blades, -sides, -len(problems)
