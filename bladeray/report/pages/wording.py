"""Values as a reader wants them."""

from base64 import b64encode
from collections.abc import Sequence
from datetime import datetime
from urllib.parse import quote

from bladeray.inspection.result import Outline
from bladeray.report.paths import page_key
from bladeray.report.refly import Refly
from bladeray.report.rows import DefectRow, TurbineRow
from bladeray.report.rules import URGENT_SEVERITY

_SIDES = {
    "LE": "leading edge",
    "TE": "trailing edge",
    "PS": "pressure side",
    "SS": "suction side",
}


def words(name: str) -> str:
    text = name.replace("_", " ")
    return text[:1].upper() + text[1:]


def turbine_name(turbine: str | None) -> str:
    return "Files with no turbine" if turbine is None else turbine


def side_name(side: str | None) -> str:
    return "side not named" if side is None else _SIDES.get(side, side)


def place(blade: str | None, side: str | None) -> str:
    parts = [blade and f"Blade {blade}", side and side_name(side)]
    text = ", ".join(part for part in parts if part)
    return text[:1].upper() + text[1:]


def refly_place(item: Refly) -> str:
    return place(item.blade, item.side) or ("–" if item.path else "Whole turbine")


def size(defect: DefectRow) -> str | None:
    if defect.length_cm is None or defect.width_cm is None:
        return None
    length, width = _centimetres(defect.length_cm), _centimetres(defect.width_cm)
    return f"at least {length} cm" if defect.cut_off else f"{length} × {width} cm"


def distance(defect: DefectRow) -> str | None:
    if defect.radius_m is not None:
        return f"{defect.radius_m:.1f} m"
    if defect.radius_to_m is not None:
        return f"within {defect.radius_from_m:.0f}–{defect.radius_to_m:.0f} m"
    return None


def confidence(defect: DefectRow) -> str:
    """No model is certain, so rounding stops short of 100%."""
    return f"{min(defect.confidence, 0.99):.0%}"


def weight(row: DefectRow | TurbineRow) -> float:
    """The severity to sort by. What needs a person comes just below what is urgent."""
    return URGENT_SEVERITY - 0.5 if row.needs_person else row.severity or 0


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def dismissal(count: int) -> str:
    were = "was dismissed as a look-alike" if count == 1 else "were dismissed as look-alikes"
    return f"{counted(count, 'finding')} {were} of ones that reviewers rejected"


def period(times: Sequence[datetime]) -> str:
    first, last = (f"{time.day} {time:%B %Y}" for time in (times[0], times[-1]))
    return first if first == last else f"{first} to {last}"


def flown(times: Sequence[datetime] | None) -> str:
    return f"Flown {period(times)}" if times else "Date flown unknown"


def css_string(text: str) -> str:
    """For use between quotes in a style sheet, where HTML's escapes mean nothing."""
    return "".join(c if c.isalnum() else f"\\{ord(c):x} " for c in text)


def page_link(turbine: str | None) -> str:
    return quote(page_key(turbine))


def svg_points(outline_px: Outline) -> str:
    return " ".join([f"{x},{y}" for x, y in outline_px])


def data_url(picture: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{b64encode(picture).decode()}"


def _centimetres(value: float) -> str:
    return f"{value:.1f}" if value < 10 else f"{value:.0f}"
