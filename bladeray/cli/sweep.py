"""`bladeray sweep`."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from bladeray.cli.evaluate import print_table
from bladeray.cli.options import DeviceOption, Overwrite, SkipBadLabels
from bladeray.errors import BladerayError

if TYPE_CHECKING:
    from bladeray.distributed.sweep import Preview


class Preset(StrEnum):
    ABLATION = "ablation"
    PAPER = "paper"


def _training_option(*names: str, help: str) -> Any:
    return Option(*names, help=help, rich_help_panel="For every detector", show_default=False)


def sweep(
    data: Annotated[str, typer.Argument(help="Labelled photos, or class folders for scn.")],
    out: Annotated[str, Option(help="A folder or s3:// address for the runs and their tables.")],
    budgets: Annotated[str, Option(help="Percentages of the training photos.")] = "10,20,50,70,100",
    models: Annotated[
        str | None,
        Option(
            help="Such as bladeyolo-s,bladeyolo-n:style+detail,yolov8n,mobilenetv4,scn. "
            "A .pt or .onnx file is scored as it is.",
            show_default="bladeyolo-n,yolo11n",
        ),
    ] = None,
    starts: Annotated[
        list[str] | None,
        Option("--from", help="Add a YOLO that starts from this .pt file. Can be repeated."),
    ] = None,
    seeds: Annotated[str, Option(help="Each draws its own subsets and first weights.")] = "0,1,2",
    preset: Annotated[
        list[Preset] | None,
        Option(help="ablation: a module at a time. paper: its networks and schedule. Or both."),
    ] = None,
    classes: Annotated[
        list[str] | None, Option("--class", help="Learn only this class. Can be repeated.")
    ] = None,
    backbone: Annotated[str | None, _training_option(help="bladeyolo: a timm ViT.")] = None,
    input_px: Annotated[int | None, _training_option(help="The input's side: 640.")] = None,
    tile: Annotated[
        int | None, _training_option(help="The side of tiles cut from large photos; 0 for none.")
    ] = None,
    mask: Annotated[
        str | None, _training_option(help="The blade mask in scoring, or none.")
    ] = None,
    epochs: Annotated[int | None, _training_option(help="100 by default.")] = None,
    batch: Annotated[int | None, _training_option(help="8 by default.")] = None,
    cached_views: Annotated[
        int | None, _training_option(help="Repeat this many samples per photo, to spare the ViT.")
    ] = None,
    device: DeviceOption = "auto",
    parallel: Annotated[
        int | None, Option(help="Runs at once.", show_default="one for each GPU or core, up to 8")
    ] = None,
    skip_bad_labels: SkipBadLabels = False,
    overwrite: Overwrite = False,
    dry_run: Annotated[bool, Option("--dry-run", help="List the runs and train nothing.")] = False,
) -> None:
    """Train models on growing shares of the labels, to learn how many photos are enough."""
    from bladeray.experiments.sweep.settings import sweep_settings

    settings = sweep_settings(
        data=data,
        out=out,
        budgets=_listed(budgets.replace("%", "")),
        models=models and _model_names(models),
        starts=starts,
        seeds=_listed(seeds),
        ablation=Preset.ABLATION in (preset or ()),
        paper=Preset.PAPER in (preset or ()),
        classes=classes,
        backbone=backbone,
        input_px=input_px,
        tile_px=tile,
        mask=mask,
        epochs=epochs,
        batch=batch,
        cached_views=cached_views,
        device=device,
        parallel=parallel,
        skip_bad_labels=skip_bad_labels,
        overwrite=overwrite,
    )
    from bladeray.distributed import sweep as job
    from bladeray.experiments.sweep.summary import families
    from bladeray.experiments.sweep.tables import budget_table

    if dry_run:
        _print_preview(job.preview_sweep(settings))
        return
    results = job.sweep(settings, report=typer.echo)
    for family in families(results):
        header, *rows = budget_table(family)
        print_table(f"{' / '.join(family.measures.values())}, in percent", header, rows)
    typer.echo(f"Saved results.parquet, tables.md, budget.png and classes.png in {out}")
    if failed := [result.run for result in results if result.status == "failed"]:
        raise BladerayError(f"These runs failed, and a rerun tries them again: {', '.join(failed)}")


def _listed(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _model_names(text: str) -> list[str]:
    """A file's path may hold spaces."""
    from bladeray.models.imported.reading import is_model_file

    parts = map(str.strip, text.split(","))
    return [name for part in parts for name in ([part] if is_model_file(part) else part.split())]


def _print_preview(preview: "Preview") -> None:
    runs = preview.plan.runs
    rows = [
        [
            run.model.name,
            f"{run.budget_percent:g}%",
            run.seed,
            len(run.learnt),
            len(set(run.learnt.values())),
            run.boxes,
            "finished" if run.name in preview.finished else "to do",
        ]
        for run in runs
    ]
    header = ["Model", "Budget", "Seed", "Photos", "Groups", "Labels", "State"]
    print_table(f"{len(runs)} runs", header, rows)
    for note in preview.plan.notes:
        typer.echo(note)
