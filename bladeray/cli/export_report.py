"""`bladeray export pdf` and `bladeray export report`."""

from typing import Annotated

import typer

from bladeray.cli.options import Overwrite
from bladeray.cli.review import DestArgument


def export_pdf(
    dest: DestArgument,
    out: Annotated[str, typer.Option(metavar="FILE.pdf", help="A path or an s3:// address.")],
    turbine: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Only this turbine. Repeat it for more.")
    ] = None,
    min_severity: Annotated[
        int | None,
        typer.Option(min=1, max=5, metavar="N", help="A work pack of the defects from N up."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a survey's report, or a work pack for a repair crew, as a PDF."""
    from bladeray.exporting import pdf
    from bladeray.report.pages.wording import counted

    shown = pdf.export_pdf(
        dest, out, turbines=turbine or (), min_severity=min_severity, overwrite=overwrite
    )
    print(f"{counted(shown.defects, 'defect')} and {counted(shown.spots, 'unusual spot')}.")
    print(f"PDF: {out}")


def export_report(
    dest: DestArgument,
    out: Annotated[str, typer.Option(metavar="FILE.zip", help="A path or an s3:// address.")],
    overwrite: Overwrite = False,
) -> None:
    """Write a survey's pages and CSV files as one zip."""
    from bladeray.exporting import archive
    from bladeray.report.paths import INDEX_FILE

    size_bytes = archive.export_report(dest, out, overwrite=overwrite)
    print(f"Zip: {out} ({size_bytes / 1e6:,.1f} MB)")
    print(f"Unpack it, and open {archive.FOLDER}/{INDEX_FILE}")
