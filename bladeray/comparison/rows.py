"""The table of changes, which docs/compare.md describes."""

from dataclasses import dataclass
from datetime import date

MEANINGS = {
    "grown": "measurably longer than before",
    "new": "not reported before",
    "stable": "measured again, with no growth",
    "found_again": "there again, size not compared",
    "cannot_tell": "its place could not be matched or judged",
    "not_photographed": "no usable photo of its place",
    "not_found": "its place was seen again without it",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class ChangeRow:
    """A later column goes last and has a default, so that earlier tables are still recognised."""

    turbine: str | None
    blade: str | None
    side: str | None
    label: str
    change: str
    note: str | None
    severity: int
    action: str
    confirmed: bool
    radius_m: float | None
    growth: float | None
    old_length_cm: float | None
    new_length_cm: float | None
    old_defect_id: str | None
    new_defect_id: str | None
    in_doubt: bool = False
    track_id: str | None = None
    old_label: str | None = None
    matched_by: str | None = None
    is_open: bool = True
    is_latest: bool = True
    site: str | None = None
    title: str | None = None
    flown: date | None = None
    old_flown: date | None = None
    survey: str | None = None
    old_survey: str | None = None
