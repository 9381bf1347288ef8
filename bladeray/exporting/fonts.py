"""Fonts for users' text: DejaVu Sans, and then whichever installed fonts have the rest."""

import unicodedata
from pathlib import Path

from matplotlib import get_data_path
from matplotlib.font_manager import findSystemFonts
from matplotlib.ft2font import FT2Font

_BUNDLED = Path(get_data_path(), "fonts", "ttf")


def fonts_for(text: str) -> tuple[list[Path], set[str]]:
    """The font files that the text needs, and its characters that no font has."""
    files = [_BUNDLED / "DejaVuSans.ttf", _BUNDLED / "DejaVuSans-Bold.ttf"]
    # Line breaks, joiners and marks of direction need no glyph.
    missing = {c for c in set(text) if not c.isspace() and unicodedata.category(c) != "Cf"}
    missing -= _drawn_by(files[0], missing)
    for file in sorted(map(Path, findSystemFonts()), key=_plainest_first) if missing else ():
        if missing and (drawn := _drawn_by(file, missing)):
            files.append(file)
            missing -= drawn
    return files, missing


def code_point(character: str) -> str:
    return f"[U+{ord(character):04X}]"


def _plainest_first(file: Path) -> tuple[bool, bool, int, str]:
    return "Sans" not in file.name, "Regular" not in file.name, len(file.name), file.name


def _drawn_by(file: Path, characters: set[str]) -> set[str]:
    try:
        font = FT2Font(str(file))
    except (OSError, RuntimeError):
        return set()
    # A last-resort font has a placeholder for every character.
    if "lastresort" in font.family_name.replace(" ", "").lower():
        return set()
    return {c for c in characters if c.isprintable() and font.get_char_index(ord(c))}
