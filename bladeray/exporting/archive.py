"""The report's pages and sheets in one zip."""

from io import BytesIO
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

from bladeray.exporting.output import BLANK_SEAL, OutputFile
from bladeray.exporting.survey import SurveyReports
from bladeray.report.build import write_farm
from bladeray.report.paths import INDEX_FILE, RULES_FILE, SHEETS, page_key
from bladeray.storage.local import LocalStore
from bladeray.storage.location import Location

FOLDER = "report"


def export_report(dest: Location, out: Location, *, overwrite: bool = False) -> int:
    """Returns the zip's size in bytes."""
    output, survey = OutputFile(out, ".zip", overwrite), SurveyReports(dest)
    content = BytesIO()
    with TemporaryDirectory() as folder, ZipFile(content, "w", ZIP_DEFLATED) as archive:
        store = LocalStore(folder)
        turbines = [report.write(store) for report in survey.reports()]
        write_farm(store, turbines, survey.context)
        store.write(RULES_FILE, survey.context.rules.text.encode())
        for key in (INDEX_FILE, *SHEETS, RULES_FILE, *(page_key(each.key) for each in turbines)):
            archive.write(f"{folder}/{key}", f"{FOLDER}/{key}")
        archive.comment = BLANK_SEAL
    output.write(content.getvalue())
    return content.getbuffer().nbytes
