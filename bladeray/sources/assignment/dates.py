"""Dates in the names of folders."""

import re
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple

LONGEST_SURVEY = timedelta(days=60)
"""A reflight follows within weeks. Photos further apart than this are of two surveys."""

YEAR, MONTH, _DAY = r"(?:19|20)\d\d", r"(?:0?[1-9]|1[0-2])", r"(?:[12]\d|3[01]|0?[1-9])"
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_MONTH_NAME = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DATE = (
    rf"({YEAR}[-_. ](?:{MONTH}|{_MONTH_NAME})(?:[-_. ]{_DAY})?"
    rf"|{YEAR}(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
    rf"|{_DAY}[-_. ]{_DAY}[-_. ]{YEAR}"
    rf"|(?:{_DAY}[-_. ]?)?{_MONTH_NAME}[-_. ]?(?:{_DAY},? )?{YEAR})"
    r"(?:[T_ -]?\d\d[-_.:]?\d\d(?:[-_.:]?\d\d)?Z?)?"
)
DATE = re.compile(_DATE, re.IGNORECASE | re.ASCII)
_DATE_IN_TEXT = re.compile(rf"(?<![^\W_])(?a:{_DATE})(?![^\W_])", re.IGNORECASE)
_YEAR_IN_TEXT = re.compile(r"(?<![^\W_])(20[1-3]\d)(?![^\W_])")


class FolderDate(NamedTuple):
    day_first: date
    month_first: date
    """The same, unless it is written like `05.06.2025`."""
    text: str

    def is_far_from(self, other: "FolderDate") -> bool:
        """Whichever way both are read."""
        gaps = self.day_first - other.day_first, self.month_first - other.month_first
        return min(map(abs, gaps)) > LONGEST_SURVEY and not other.text.startswith(self.text)


def date_in(folders: list[str]) -> FolderDate | None:
    """A month or a year alone counts as its middle."""
    # In 2024/05/17 the date runs over three folders.
    for text in (*[name for name in folders if len(name) > 4], "-".join(folders)):
        if (found := _DATE_IN_TEXT.search(text)) and (readings := _readings(found[1])):
            return FolderDate(readings[0], readings[-1], found[1])
    if found := _YEAR_IN_TEXT.search("/".join(folders)):
        return FolderDate(middle := date(int(found[1]), 7, 1), middle, found[1])
    return None


def _readings(text: str) -> list[date]:
    parts = re.findall(r"\d{8}|(?:19|20)\d\d|\d+", text)
    if len(parts[0]) == 8:
        parts = [text[:4], text[4:6], text[6:]]
    year = max(parts, key=len)
    numbers = [int(part) for part in parts if part is not year]
    if name := re.search(r"[a-z]{3}", text.lower()):
        orders = [[_MONTHS.split().index(name[0]) + 1, *numbers]]
    else:
        orders = [numbers] if text.startswith(year) else [numbers[::-1], numbers]
    readings = []
    for month, *day in orders:
        with suppress(ValueError):
            readings.append(date(int(year), month, day[0] if day else 15))
    return readings
