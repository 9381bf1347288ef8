"""The cells of an Excel workbook, as the text that the spreadsheet shows."""

import io
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from bladeray.errors import UsageError

MAX_UNPACKED_MB = 256
ZIP_SIGNATURE = b"PK\x03\x04"


def worksheets(content: bytes, origin: str) -> list[Any]:
    """The visible ones."""
    import openpyxl  # Slow to import, and most tables are CSV.

    with _as_damaged(origin), warnings.catch_warnings(action="ignore"):
        members = zipfile.ZipFile(io.BytesIO(content)).infolist()
        if sum(each.file_size for each in members) > MAX_UNPACKED_MB * 2**20:
            raise UsageError(f"{origin} unpacks to more than the limit of {MAX_UNPACKED_MB} MB")
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    return [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]


def worksheet_rows(sheet: Any, origin: str) -> Iterator[tuple[int, list[str]]]:
    sheet.reset_dimensions()  # Some programs state a size that would cut the table short.
    with _as_damaged(origin):
        for line, cells in enumerate(sheet.iter_rows(), 1):
            yield line, [*map(_text, cells)]


def _text(cell: Any) -> str:
    if isinstance(value := cell.value, int | float) and float(value).is_integer():
        # A turbine that shows as 01 is stored as 1, with the format 00.
        is_padded = not cell.number_format.strip("0")
        return f"{int(value):0{len(cell.number_format) if is_padded else 1}d}"
    return "" if value is None else str(value)


@contextmanager
def _as_damaged(origin: str) -> Iterator[None]:
    try:
        yield
    except (
        zipfile.BadZipFile,
        zlib.error,
        SyntaxError,
        LookupError,
        ValueError,
        TypeError,
        OSError,
    ):
        raise UsageError(f"{origin} is damaged or no .xlsx workbook: save it again") from None
