"""Read a label file as text."""

from pathlib import Path

from bladeray.errors import BladerayError


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise BladerayError(f"{path} is not UTF-8 text: save it as UTF-8") from None
