"""`bladeray survey`."""

from typing import Annotated, Any

import typer

from bladeray.cli.options import DeviceOption
from bladeray.errors import BladerayError

_NAMES = "Which turbine a photo shows"


def survey(
    source: Annotated[
        str, typer.Argument(help="A folder or s3:// prefix of photos, zips and tars, or one zip.")
    ],
    out: Annotated[
        str, typer.Option(metavar="DEST", help="A folder or s3:// prefix for the report.")
    ],
    model: Annotated[
        str | None,
        typer.Option(
            metavar="M",
            help="A starter, a model folder, or ultralytics' .pt or .onnx file.",
            show_default="the model of the survey in DEST, else the default starter",
        ),
    ] = None,
    pattern: Annotated[
        str | None,
        typer.Option(
            metavar="P",
            help="Read names from each path, as in '{turbine}Blade{blade}*' "
            "or '{site}/{turbine}/...'.",
            rich_help_panel=_NAMES,
        ),
    ] = None,
    manifest: Annotated[
        str | None,
        typer.Option(
            metavar="TABLE",
            help="Path, site, turbine, blade and side per file.",
            rich_help_panel=_NAMES,
        ),
    ] = None,
    turbines: Annotated[
        str | None,
        typer.Option(
            metavar="TABLE",
            help="A registry, as CSV or .xlsx. Its positions assign photos by GPS.",
            rich_help_panel=_NAMES,
        ),
    ] = None,
    dry_run: Annotated[
        bool,
        typer.Option(
            "--dry-run",
            help="Show the assignment, its doubts and the time needed. Write nothing.",
            rich_help_panel=_NAMES,
        ),
    ] = False,
    title: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="The farm's name.", show_default="SOURCE's last name"),
    ] = None,
    flown: Annotated[
        str | None,
        typer.Option(
            metavar="DATE", help="When it was flown, as 2026-05-17.", show_default="from the photos"
        ),
    ] = None,
    zip_encoding: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Of names in zips that are not UTF-8, such as cp932."),
    ] = None,
    rules: Annotated[
        str | None, typer.Option(metavar="TOML", help="Severity rules in place of the usual ones.")
    ] = None,
    tile: Annotated[
        int | None,
        typer.Option(metavar="PX", min=0, help="The side of a tile. 0 turns tiling off."),
    ] = None,
    device: DeviceOption = "auto",
    workers: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="By default one a core, or up to eight a GPU."),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the survey in DEST instead of resuming.")
    ] = False,
    forget_missing: Annotated[
        bool,
        typer.Option(
            "--forget-missing", help="Drop the results of photos that are now gone or unreadable."
        ),
    ] = False,
) -> None:
    """Inspect a farm's photos and write a report per turbine. Run it again to resume."""
    options: dict[str, Any] = {
        "model": model,
        "pattern": pattern,
        "manifest": manifest,
        "turbines": turbines,
        "title": title,
        "flown": flown,
        "zip_encoding": zip_encoding,
        "rules": rules,
        "tile_px": tile,
        "device": device,
        "workers": workers,
        "overwrite": overwrite,
        "forget_missing": forget_missing,
    }
    if dry_run:
        from bladeray.cli.dry_run_output import print_dry_run
        from bladeray.records.settings import SurveySettings

        print_dry_run(SurveySettings.checked(source=source, out=out, **options))
    else:
        run_and_print(source, out, **options)


def run_and_print(source: Any, out: Any, **options: Any) -> None:
    """Run `bladeray.survey`, with progress as it goes and the worst turbines at the end."""
    from bladeray.api import survey as run_survey
    from bladeray.cli.survey_output import print_summary, showing_progress

    with showing_progress() as on_progress:
        summary = run_survey(source, out, on_progress=on_progress, **options)
    print_summary(summary)
    if not summary.counts["inspected"]:
        raise BladerayError("No photo could be inspected. The report gives each file's reason")
