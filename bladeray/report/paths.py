"""Where a report's files lie in DEST, and how a turbine's key becomes a file name."""

import hashlib
import re
from urllib.parse import unquote

TURBINES_FILE = "turbines.parquet"
ABOUT_FILE = "report.json"
RULES_FILE = "rules.toml"
INDEX_FILE = "index.html"
SHEETS = ("defects.csv", "refly.csv", "verdicts.csv")
FARM_FILES = (TURBINES_FILE, ABOUT_FILE, RULES_FILE, INDEX_FILE, *SHEETS)
REVIEW_FOLDER = "review"
PAGES_FOLDER = "turbines"
TURBINE_FOLDERS = ("photos", "findings", "defects", PAGES_FOLDER)

LONGEST_STEM = 120
_NO_TURBINE = "no~turbine"
# Table readers pass over names that start with an underscore, and Windows reserves device names.
_UNSAFE = re.compile(r"[^A-Z0-9_-]|^_|^(?=(CON|PRN|AUX|NUL|COM\d|LPT\d)\Z).", re.I | re.ASCII)


def file_stem(turbine: str | None) -> str:
    """A name that no other id shares, even on a disk that ignores case.

    Unsafe characters are percent-encoded, and `~` then marks in hexadecimal which letters are
    small. A name that would be too long is cut, and ends in `~~` and a hash of the id.
    """
    if turbine is None:
        return _NO_TURBINE
    stem = _UNSAFE.sub(lambda unsafe: "%" + unsafe[0].encode().hex("%").upper(), turbine)
    small_letters = sum(letter.islower() << place for place, letter in enumerate(stem))
    if small_letters or not stem:
        stem += f"~{small_letters:x}"
    if len(stem) > LONGEST_STEM:
        return f"{stem[:60]}~~{hashlib.sha256(turbine.encode()).hexdigest()[:32]}"
    return stem


def turbine_of(stem: str) -> str | None:
    """Undo `file_stem`. The id behind a name that was cut is in the file's `turbine` column."""
    return None if stem == _NO_TURBINE else unquote(stem.partition("~")[0])


def table_key(folder: str, turbine: str | None) -> str:
    return f"{folder}/{file_stem(turbine)}.parquet"


def page_key(turbine: str | None) -> str:
    return f"{PAGES_FOLDER}/{file_stem(turbine)}.html"
