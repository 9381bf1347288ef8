"""Turbine, blade and side from the names of folders, the way pilots file their photos."""

import re
from functools import lru_cache

from bladeray.sources.kinds import litter_start

_CONTAINER_SUFFIX = re.compile(r"(?<=[^/])\.(?:zip|tar)(?=/)", re.IGNORECASE)
_UNOPENED_ARCHIVE = re.compile(r"(?<=[^/])\.(?:zip|tar|tgz|tar\.\w{2,3}|7z|rar)\Z", re.IGNORECASE)

_CAMERA_FOLDER = re.compile(
    r"DCIM|MISC|PANORAMA|\d{3}(?:MEDIA|_?[A-Z]{4,5})|DJI_\d{3}|DJI_\d{12,14}(?:_.*)?", re.IGNORECASE
)
_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", r"(?:0?[1-9]|1[0-2])", r"(?:0?[1-9]|[12]\d|3[01])"
_MONTH_NAME = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DATE = re.compile(
    rf"(?:{_YEAR}[-_. ](?:{_MONTH}|{_MONTH_NAME})(?:[-_. ]{_DAY})?"
    rf"|{_YEAR}(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
    rf"|{_DAY}[-_. ]{_DAY}[-_. ]{_YEAR}"
    rf"|(?:{_DAY}[-_. ]?)?{_MONTH_NAME}[-_. ]?(?:{_DAY},? )?{_YEAR})"
    r"(?:[T_ -]?\d\d[-_.:]?\d\d(?:[-_.:]?\d\d)?Z?)?",
    re.IGNORECASE,
)

# `\b` would not do: an underscore separates words here.
_START, _END = r"(?<![^\W_])", r"(?![^\W_])"
_SIDES = {
    "LE": "leading[ _-]?edge",
    "TE": "trailing[ _-]?edge",
    "PS": "pressure(?:[ _-]?side)?",
    "SS": "suction(?:[ _-]?side)?",
}
_SIDE_WORDS = "|".join(f"(?P<{short}>{short}|{long})" for short, long in _SIDES.items())
_SIDE = re.compile(rf"{_START}(?:{_SIDE_WORDS}){_END}", re.IGNORECASE)
_BLADE = re.compile(rf"{_START}blade[ _#-]*([A-C]|[^\W_]*\d[^\W_]*){_END}", re.IGNORECASE)
_BARE_BLADE = re.compile(r"([A-C])(?:[ _-]+(?:LE|TE|PS|SS))?")
# In a file's name, a number after "blade" is as likely to count photos.
_BLADE_IN_FILE_NAME = re.compile(r"(?i:blade)[ _-]?([A-C])(?![A-Za-z])")


def as_folders(path: str) -> str:
    """`T1.zip/a.jpg` as `T1/a.jpg`."""
    return _CONTAINER_SUFFIX.sub("", path)


def folders_of(path: str) -> tuple[str, ...]:
    """The folders that may say where a photo belongs: no camera folders, dates or litter."""
    if (start := litter_start(path)) is not None:
        path = f"{path[:start]}/"
    # An archive that could not be opened still tells whose photos are missing.
    path = as_folders(_UNOPENED_ARCHIVE.sub("/", path))
    return _meaningful(path.rpartition("/")[0])


@lru_cache(maxsize=1024)
def _meaningful(folder: str) -> tuple[str, ...]:
    names = [
        name
        for name in folder.split("/")
        if name.strip(".") and not _CAMERA_FOLDER.fullmatch(name) and not _DATE.fullmatch(name)
    ]
    # In 2024/05/17/T1 each number is part of a date, and yet 2024/Blade A is turbine 2024.
    if len(names) >= 3 and _DATE.fullmatch("-".join(names[:3])):
        return tuple(names[3:])
    for part in (_YEAR, _MONTH):
        if len(names) < 2 or not re.fullmatch(part, names[0]) or _is_part_of_rotor(names[1]):
            break
        del names[0]
    return tuple(names)


def turbine_folder(folders: tuple[str, ...], in_wrapper: bool = False) -> str | None:
    """`in_wrapper`: the first folder holds the whole source, so it may be the farm's name."""
    if in_wrapper and len(folders) > 1 and not _is_part_of_rotor(folders[1]):
        return folders[1]
    if folders and not _BLADE.match(folders[0]):
        return folders[0]
    return None


def blade_and_side(folders: tuple[str, ...], path: str) -> tuple[str | None, str | None]:
    """From the folders below the turbine's, the deepest first, and else from the file's name."""
    blade, side = _blade_and_side_of(folders)
    name = path.rpartition("/")[2]
    if blade is None and (found := _BLADE_IN_FILE_NAME.search(name)):
        blade = found[1]
    return blade, side or _side_in(name)


def standard_side(text: str) -> str:
    """`Leading edge` as `LE`. An unknown side stays as it was written."""
    found = _SIDE.fullmatch(text)
    return (found and found.lastgroup) or text


@lru_cache(maxsize=1024)
def _blade_and_side_of(folders: tuple[str, ...]) -> tuple[str | None, str | None]:
    blade = side = None
    for name in folders:
        if found := _BLADE.search(name) or _BARE_BLADE.fullmatch(name):
            blade = found[1].upper() if len(found[1]) == 1 else found[1]
        side = _side_in(name) or side
    return blade, side


def _side_in(name: str) -> str | None:
    sides = {found.lastgroup for found in _SIDE.finditer(name)}
    return sides.pop() if len(sides) == 1 else None


def _is_part_of_rotor(name: str) -> bool:
    return bool(_BLADE.match(name) or _BARE_BLADE.fullmatch(name) or _SIDE.fullmatch(name))
