"""The report as a PDF. Typst lays out report.typ, which reads all text as data, never as markup."""

import json
import logging
import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import typst

from bladeray.errors import UsageError
from bladeray.exporting.fonts import code_point, fonts_for
from bladeray.exporting.output import BLANK_SEAL, OutputFile
from bladeray.exporting.pdf_content import PdfContent
from bladeray.exporting.survey import SurveyReports
from bladeray.sources.assignment.census import some_of
from bladeray.storage.location import Location

MOST_PICTURED = 2000
"""Defects and spots. Typst holds the whole document in memory."""

_log = logging.getLogger(__name__)


def export_pdf(
    dest: Location,
    out: Location,
    *,
    turbines: Sequence[str] = (),
    min_severity: int | None = None,
    overwrite: bool = False,
) -> PdfContent:
    output, survey = OutputFile(out, ".pdf", overwrite), SurveyReports(dest)
    with TemporaryDirectory() as folder:
        content = PdfContent(survey.context, min_severity, Path(folder))
        for report in survey.reports(turbines):
            content.add(report)
            if content.defects + content.spots > MOST_PICTURED:
                raise UsageError(
                    f"The PDF would show over {MOST_PICTURED:,} defects and unusual spots. Narrow "
                    "it with --turbine or --min-severity, or use `bladeray export report`"
                )
        text = json.dumps(content.document(), ensure_ascii=False)
        pdf = _typeset(text, Path(folder))
    # Nothing points at the last lines, so a comment can go before them.
    body, keyword, end = pdf.rpartition(b"startxref")
    output.write(b"%s%%%s\n%s%s" % (body, BLANK_SEAL, keyword, end))
    return content


def _typeset(data: str, folder: Path) -> bytes:
    fonts, missing = fonts_for(data)
    if missing:
        shown = some_of([repr(each)[1:-1] for each in sorted(missing)])
        _log.warning(
            f"No installed font has {shown}. The PDF shows such characters by number, as "
            f"{code_point(min(missing))}. Install a font that has them, such as Noto Sans, "
            "and export again"
        )
    data = data.translate({ord(each): code_point(each) for each in missing})
    (folder / "report.json").write_text(data, "utf-8")
    for file in (*fonts, Path(__file__).with_name("report.typ")):
        shutil.copyfile(file, folder / file.name)
    return typst.compile(
        str(folder / "report.typ"), font_paths=[str(folder)], ignore_system_fonts=True
    )
