"""One picture of a labelled set: a row of photos for each class, then pairs that leak."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, cycle, islice, zip_longest
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps
from PIL.PngImagePlugin import PngInfo

from bladeray.datasets.check import DatasetCheck
from bladeray.datasets.formats.parsing import start_of
from bladeray.datasets.labels import LabelledPhoto

_COLUMNS, _CELL_PX, _LINE_PX = 6, 300, 22
_MOST_CLASS_ROWS, _LEAK_ROWS = 20, 3
_COLOURS = ("#ff3b30", "#ffd60a", "#00e5ff", "#ff4fd8", "#7cff4f", "#ff9500", "#8c7bff")
_SMALLEST_VISIBLE_PX = 12

_Row = tuple[str, str, Sequence[LabelledPhoto]]
"""A title, its colour, and the photos under it."""
_MARK = "A contact sheet of bladeray dataset check"


def contact_sheet(check: DatasetCheck) -> Image.Image:
    """A box has the colour of its class's title."""
    colours = dict(zip(check.classes, cycle(_COLOURS)))
    boxed = check.summary["format"] != "folders"
    rows = [*_class_rows(check, colours), *_leak_rows(check)]
    tallest_px = len(rows) * (_CELL_PX + 2 * _LINE_PX)
    sheet, top = Image.new("RGB", (_COLUMNS * _CELL_PX, tallest_px + 1), "#202124"), 1
    draw, (large, small) = ImageDraw.Draw(sheet), map(ImageFont.load_default, (17, 12))
    for title, colour, photos in rows:
        draw.text((4, top), title, colour, large)
        cells = [_cell(photo, colours if boxed else {}) for photo in photos]
        for column, (photo, cell) in enumerate(zip(photos, cells, strict=True)):
            left = column * _CELL_PX + 2
            sheet.paste(cell, (left, top + _LINE_PX))
            caption = f"{photo.split}: {photo.path.name}"[:40]
            draw.text((left, top + _LINE_PX + cell.height + 1), caption, "silver", small)
        top += max(cell.height for cell in cells) + 2 * _LINE_PX
    return sheet.crop((0, 0, sheet.width, top))


def _class_rows(check: DatasetCheck, colours: dict[str, str]) -> Iterator[_Row]:
    def row(name: str, colour: str, photos: list[LabelledPhoto]) -> _Row:
        shown = random.Random(name).sample(photos, min(_COLUMNS, len(photos)))
        return f"{name}: {len(photos)} photo(s)", colour, shown

    for name in check.classes[:_MOST_CLASS_ROWS]:
        if photos := [x for x in check.readable if any(label.name == name for label in x.labels)]:
            yield row(name, colours[name], photos)
    if photos := [photo for photo in check.readable if not photo.labels]:
        yield row("No label", "white", photos)


def _leak_rows(check: DatasetCheck) -> list[_Row]:
    by_reason = defaultdict(list)
    seen = set()
    for photo, other, reason in random.Random(0).sample(check.leaks, len(check.leaks)):
        if other.path not in seen:
            seen.add(photo.path)
            by_reason[reason].append((photo, other, reason))
    mixed = filter(None, chain(*zip_longest(*by_reason.values())))
    rows: list[_Row] = []
    while len(rows) < _LEAK_ROWS and (pairs := [*islice(mixed, _COLUMNS // 2)]):
        title = "Leaks, in pairs: " + " | ".join(pair[2] for pair in pairs)
        rows.append((title, "white", [photo for pair in pairs for photo in pair[:2]]))
    return rows


def _cell(photo: LabelledPhoto, colours: dict[str, str]) -> Image.Image:
    cell = ImageOps.contain(Image.fromarray(photo.open().pixels(_CELL_PX)), (_CELL_PX - 4,) * 2)
    draw = ImageDraw.Draw(cell)
    for label, box in zip(photo.labels, photo.boxes_px(*cell.size), strict=True):
        if colour := colours.get(label.name):
            draw.polygon((label.outline * cell.size).ravel().tolist(), outline=colour, width=2)
            if (box[2:] - box[:2]).max() < _SMALLEST_VISIBLE_PX:
                centre = ((box[:2] + box[2:]) / 2).tolist()
                draw.circle(centre, _SMALLEST_VISIBLE_PX, outline=colour)
    return cell


def save_sheet(sheet: Image.Image, path: Path) -> None:
    """With a comment, by which a later check knows that it may replace the file."""
    (text := PngInfo()).add_text("Comment", _MARK)
    sheet.save(path, quality=90, comment=_MARK, pnginfo=text)


def is_sheet(path: Path) -> bool:
    return _MARK.encode() in start_of(path)
