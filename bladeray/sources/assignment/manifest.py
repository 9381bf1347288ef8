"""`--manifest`: site, turbine, blade and side, listed file by file."""

import os
import unicodedata
from collections.abc import Iterable, Iterator

from bladeray.errors import UsageError
from bladeray.sources.assignment.folders import as_folders, standard_side
from bladeray.sources.assignment.names import standard_blade, tidy
from bladeray.sources.assignment.placement import Placement
from bladeray.sources.assignment.registry import SITE_HEADINGS, TURBINE_HEADINGS
from bladeray.sources.file import SourceFile
from bladeray.sources.sheet import read_sheet

_COLUMNS = {
    "path": ("path", "file_path", "image_path", "file", "file_name", "photo", "image", "key"),
    "turbine": TURBINE_HEADINGS,
    "site": SITE_HEADINGS,
    "blade": ("blade", "blade_id"),
    "side": ("side", "blade_side"),
    "mm_per_px": ("mm_per_px", "mm/px", "mm_per_pixel", "gsd_mm"),
    "radius_m": ("radius_m", "radius", "distance_from_hub_m", "distance_from_hub"),
}


class Manifest:
    """A row names a file by its path below SOURCE, by a longer path, or by the end of its path."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.origin = os.fspath(location)
        self._rows = _read_rows(location)
        self._row_of_file: dict[str, str] = {}
        self.names_turbines = any(each.turbine for each in self._rows.values())

    def match(self, files: Iterable[SourceFile]) -> list[str]:
        """Pair the rows with the source's files, and return the rows that have none."""
        longer_rows: dict[str, list[str]] = {}
        for row in self._rows:
            for ending in _endings(row)[1:]:
                longer_rows.setdefault(ending, []).append(row)

        exact: set[str] = set()
        loose: list[tuple[SourceFile, list[str]]] = []
        for file in files:
            path = _plain(file.path)
            if path in self._rows:
                self._row_of_file[file.path] = path
                exact.add(path)
            elif rows := longer_rows.get(path) or [*filter(self._rows.get, _endings(path))][:1]:
                loose.append((file, rows))
        self._match_loosely(
            (file, [row for row in rows if row not in exact]) for file, rows in loose
        )

        if not self._row_of_file:
            raise UsageError(
                f"No row of {self.origin} names a file of the source. "
                f"Paths are relative to SOURCE; the first is {next(iter(self._rows))!r}"
            )
        return sorted(self._rows.keys() - self._row_of_file.values())

    def placement_of(self, path: str) -> Placement | None:
        row = self._row_of_file.get(path)
        return None if row is None else self._rows[row]

    def _match_loosely(self, candidates: Iterator[tuple[SourceFile, list[str]]]) -> None:
        first_file: dict[str, SourceFile] = {}
        for file, rows in candidates:
            if not rows:
                continue
            if len({self._rows[row] for row in rows}) > 1:
                raise self._ambiguous(f"{file.path} could be {rows[0]} or {rows[-1]}")
            # Cameras reuse their file names. Two files of one name and size are copies.
            other = first_file.setdefault(rows[0], file)
            if other.size_bytes != file.size_bytes:
                raise self._ambiguous(f"{rows[0]} could be {other.path} or {file.path}")
            self._row_of_file[file.path] = rows[0]

    def _ambiguous(self, doubt: str) -> UsageError:
        return UsageError(f"{self.origin}: {doubt}. Give paths relative to SOURCE")


def _read_rows(location: str | os.PathLike[str]) -> dict[str, Placement]:
    rows: dict[str, Placement] = {}
    for row in read_sheet(location, _COLUMNS, required="path"):
        if "path" not in row.cells:
            raise row.error("the row names no file")
        site, turbine, blade, side = map(row.cells.get, ("site", "turbine", "blade", "side"))
        placement = Placement(
            turbine and tidy(turbine),
            blade and standard_blade(blade),
            side and standard_side(side),
            assigned_by="manifest" if turbine else None,
            mm_per_px=row.number("mm_per_px", 0.001, 500),
            radius_m=row.number("radius_m", 0, 250),
            site=site and tidy(site),
        )
        if rows.setdefault(_plain(row.cells["path"]), placement) != placement:
            raise row.error(f"{row.cells['path']} is listed twice, with different values")
    if all(placement == Placement() for placement in rows.values()):
        others = ", ".join(list(_COLUMNS)[1:])
        raise UsageError(f"{location} says nothing about any file: fill in one of {others}")
    return rows


def _plain(path: str) -> str:
    """One spelling for Windows and Mac paths, and for a zip and the folder that it unpacks to."""
    path = as_folders(unicodedata.normalize("NFC", path).replace("\\", "/"))
    stem, dot, suffix = path.removeprefix("./").lstrip("/").rpartition(".")
    return stem + dot + (suffix.lower() if dot else suffix)


def _endings(path: str) -> list[str]:
    names = path.split("/")
    return ["/".join(names[start:]) for start in range(len(names))]
