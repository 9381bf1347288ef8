"""What the name of a folder says, the way pilots file their photos."""

import re
import unicodedata
from functools import lru_cache

from bladeray.sources.assignment.dates import DATE, MONTH, YEAR
from bladeray.sources.assignment.names import standard_blade
from bladeray.sources.kinds import litter_start

Folders = tuple[str, ...]

_CONTAINER_SUFFIX = re.compile(r"(?<=[^/])\.(?:zip|tar)(?=/)", re.IGNORECASE)
_UNOPENED_ARCHIVE = re.compile(r"(?<=[^/])\.(?:zip|tar|tgz|tar\.\w{2,3}|7z|rar)\Z", re.IGNORECASE)
# Google Drive splits a folder into `name-20250517T101500Z-001.zip`, each holding `name/`.
_DRIVE_PART = re.compile(r"(.+)-\d{8}T\d{6}Z(?:-\d+){1,2}(?: \(\d+\))?")

_CAMERA_FOLDER = re.compile(
    r"DCIM|MISC|PANORAMA|\d{3}MEDIA|(?-i:\d{3}_?[A-Z]{4,5})|DJI_\d{3}|DJI_\d{12,14}(?:_.*)?", re.I
)
_BATCH = re.compile(
    r"(?:(?:re-?)?fl(?:ight|y)|flug|mission|pass|run|day|tag|week|(?:sd[ _-]?)?card|sd|part|batch"
    r"|pilot|team|drone|cam(?:era)?|export|upload|download|delivery|inspection|survey|campaign"
    r"|photo|foto|image|img|picture|bilder|data|file|raw|jpe?g|dng|video|original|edited|rgb"
    r"|visible|thermal|ir|zoom|wide|blade|backup|cop(?:y|ie)|old|new|final|extra|log"
    r"|new folder|for client)s?(?:[ _#-]*\(?\d{1,3}\)?)?",
    re.IGNORECASE,
)

# `\b` would not do: an underscore separates words here.
_START, _END = r"(?<![^\W_])", r"(?![^\W_])"
_TURBINE = re.compile(
    rf"{_START}(?:WTG|WEA|WKA|WT|T|turbin[ae]?)[ _#.-]*[A-Z]?\d+[A-Z]?{_END}|\d号機", re.IGNORECASE
)
_SIDES = {
    "LE": r"L\.E\.?|leading[ _-]?edge|vorderkante",
    "TE": r"T\.E\.?|trailing[ _-]?edge|hinterkante",
    "PS": r"P\.S\.?|pressure(?:[ _-]?side)?|druckseite",
    "SS": r"S\.S\.?|suction(?:[ _-]?side)?|saugseite",
}
_SIDE_WORDS = "|".join(f"(?P<{short}>{short}|{long})" for short, long in _SIDES.items())
_SIDE = re.compile(rf"{_START}(?:{_SIDE_WORDS}){_END}", re.IGNORECASE)
_BLADE = re.compile(
    rf"{_START}(?:rotor)?(?:blade|blatt)[ _#-]*([A-C]|[^\W_]*\d[^\W_]*){_END}", re.IGNORECASE
)
_BARE_BLADE = re.compile(r"((?-i:[A-C])|R?B[ _-]?0?[1-3])(?:[ _-]+(?:LE|TE|PS|SS))?", re.IGNORECASE)
# In a file's name, a number after "blade" is as likely to count photos.
_BLADE_IN_FILE_NAME = re.compile(r"(?i:blade)[ _-]?([A-C])(?![A-Za-z])")


def as_folders(path: str) -> str:
    """`T1.zip/a.jpg` as `T1/a.jpg`, and the parts of a download as the folder that was split."""
    path = _CONTAINER_SUFFIX.sub("", path)
    if "Z-" not in path:
        return path
    names = path.split("/")
    for at, name in reversed([*enumerate(names[:-1])]):
        if part := _DRIVE_PART.fullmatch(name):
            is_repeated = part[1] in ("drive-download", names[at + 1])
            names[at : at + 1] = [] if is_repeated else [part[1]]
    return "/".join(names)


def is_download_part(name: str) -> bool:
    return bool(_DRIVE_PART.fullmatch(name.removesuffix(".zip")))


def folders_of(path: str) -> Folders:
    """Without litter. An archive that could not be opened still tells whose photos are missing."""
    if (start := litter_start(path)) is not None:
        path = f"{path[:start]}/"
    path = as_folders(_UNOPENED_ARCHIVE.sub("/", unicodedata.normalize("NFC", path)))
    return tuple(path.split("/")[:-1])


def without_split_date(folders: Folders) -> Folders:
    """In 2024/05/17/T1 each number is part of a date."""
    is_date = len(folders) >= 3 and DATE.fullmatch("-".join(folders[:3]))
    return folders[3:] if is_date else folders


@lru_cache(maxsize=1024)
def meaningful(folders: Folders) -> Folders:
    """The folders that may say where a photo belongs: no camera folders or dates."""
    kept = (n for n in folders if n.strip(".") and not _CAMERA_FOLDER.fullmatch(n))
    names = without_split_date(tuple(name for name in kept if not DATE.fullmatch(name)))
    # 2024/T1 is of turbine T1, and yet 2024/Blade A and 2024/flight 1 are of turbine 2024.
    for part in (YEAR, MONTH):
        after = next((name for name in names[1:] if not is_batch(name)), None)
        if after is None or not re.fullmatch(part, names[0]) or is_part_of_rotor(after):
            break
        names = names[1:]
    return names


def is_batch(name: str) -> bool:
    """Such as `day 2` or `export`: it tells how photos were delivered, and not what they show."""
    return bool(_BATCH.fullmatch(name)) and not names_blade(name)


def is_surely_turbine(name: str) -> bool:
    return bool(_TURBINE.search(name))


def names_blade(name: str) -> bool:
    return bool(_BLADE.match(name))


def is_part_of_rotor(name: str) -> bool:
    return bool(names_blade(name) or _BARE_BLADE.fullmatch(name) or _SIDE.fullmatch(name))


def blade_and_side(folders: Folders, path: str) -> tuple[str | None, str | None]:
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
def _blade_and_side_of(folders: Folders) -> tuple[str | None, str | None]:
    blade = side = None
    for name in folders:
        if found := _BLADE.search(name) or _BARE_BLADE.fullmatch(name):
            blade = standard_blade(found[1])
        side = _side_in(name) or side
    return blade, side


def _side_in(name: str) -> str | None:
    sides = {found.lastgroup for found in _SIDE.finditer(name)}
    return sides.pop() if len(sides) == 1 else None
