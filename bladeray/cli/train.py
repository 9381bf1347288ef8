"""`bladeray train localizer`, `bladeyolo` and `yolo`: one loop, and so one set of options."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

import typer
from typer import Option

from bladeray.cli.evaluate import print_detection_scores
from bladeray.cli.options import DeviceOption, ModelOut, Overwrite, SkipBadLabels
from bladeray.errors import UsageError

DETECTORS = {
    "localizer": "Train the YOLOv5 that finds blades for an scn model.",
    "bladeyolo": "Train BladeYOLO.",
    "yolo": "Train a stock YOLOv8, YOLO11, YOLO12 or YOLO26, or fine-tune one.",
}


def _network_option(*names: str, help: str) -> Any:
    return Option(*names, help=help, rich_help_panel="Network", show_default=False)


def _schedule_option(*names: str, help: str) -> Any:
    return Option(*names, help=help, rich_help_panel="Schedule")


def train_detector(
    context: typer.Context,
    data: Annotated[
        list[str], typer.Argument(help="Labelled photos, as a labelling tool exports them.")
    ],
    out: ModelOut,
    classes: Annotated[
        list[str] | None, Option("--class", help="Learn only this class. Can be repeated.")
    ] = None,
    start_from: Annotated[
        str | None, Option("--from", help="A model to fine-tune, or a file such as yolo11n.pt.")
    ] = None,
    preset: Annotated[
        Literal["paper"] | None, Option(help="The paper's network and schedule.")
    ] = None,
    variant: Annotated[
        str | None,
        _network_option(help="localizer and yolo: such as yolov8s, yolo12l or mobilenetv4."),
    ] = None,
    size: Annotated[Literal["n", "s", "l"] | None, _network_option(help="bladeyolo's.")] = None,
    backbone: Annotated[str | None, _network_option(help="bladeyolo: a timm ViT.")] = None,
    style_injector: Annotated[bool | None, _network_option(help="Off by default.")] = None,
    detail_branch: Annotated[bool | None, _network_option(help="On by default.")] = None,
    cross_mamba: Annotated[
        bool | None, _network_option(help="On by default, except at size n.")
    ] = None,
    pretrained: Annotated[
        bool | None, _network_option(help="bladeyolo-n: start from drawn damage. On by default.")
    ] = None,
    input_px: Annotated[
        int | None, _network_option(help="The input's side: 640, or 256 for a localizer.")
    ] = None,
    tile: Annotated[
        int | None, _network_option(help="The side of tiles cut from large photos; 0 for none.")
    ] = None,
    close_up_classes: Annotated[
        list[str] | None,
        _network_option("--close-up-class", help="Seek it in tiles. By default, small classes."),
    ] = None,
    mask: Annotated[
        str | None, _network_option(help="The blade mask that surveys will use with it, or none.")
    ] = None,
    epochs: Annotated[int | None, _schedule_option(help="100 by default.")] = None,
    batch: Annotated[
        int | None, _schedule_option(help="Over all workers. The default grows with GPUs.")
    ] = None,
    learning_rate: Annotated[float | None, _schedule_option(help="At its peak.")] = None,
    patience: Annotated[
        int | None, _schedule_option(help="Stop after this many epochs with no gain.")
    ] = None,
    hold_out: Annotated[
        float | None, _schedule_option(help="The share of train that picks epoch and thresholds.")
    ] = None,
    cached_views: Annotated[
        int | None, _schedule_option(help="Repeat this many samples per photo, to spare the ViT.")
    ] = None,
    seed: Annotated[int | None, _schedule_option(help="0 by default.")] = None,
    credit: Annotated[
        list[str] | None, Option(help="Who made the data, for the model's card.")
    ] = None,
    device: DeviceOption = "auto",
    workers: Annotated[int, Option(help="GPUs, or CPU processes, that share each batch.")] = 1,
    skip_bad_labels: SkipBadLabels = False,
    overwrite: Overwrite = False,
) -> None:
    from bladeray.distributed.train import train
    from bladeray.training.detector.scoring import score_on_val
    from bladeray.training.settings import train_settings

    kind: Any = context.info_name
    architecture = {
        "size": size,
        "style_injector": style_injector,
        "detail_branch": detail_branch,
        "cross_mamba": cross_mamba,
    }
    if kind == "bladeyolo" and variant:
        raise UsageError("--variant is for localizer and yolo: BladeYOLO takes --size")
    if kind != "bladeyolo" and any(
        each is not None for each in [*architecture.values(), backbone, pretrained]
    ):
        raise UsageError(f"A {kind} takes --variant, not BladeYOLO's size, backbone or modules")
    settings = train_settings(
        kind,
        paper=preset == "paper",
        data=data,
        out=out,
        classes=classes,
        start_from=start_from,
        architecture=architecture | {"variant": variant},
        backbone=backbone,
        pretrained=pretrained,
        input_px=input_px,
        tile_px=tile,
        close_up_classes=close_up_classes,
        mask=mask,
        epochs=epochs,
        batch=batch,
        learning_rate=learning_rate,
        patience=patience,
        hold_out=hold_out,
        cached_views=cached_views,
        seed=seed,
        credit=credit,
        device=device,
        workers=workers,
        skip_bad_labels=skip_bad_labels,
        overwrite=overwrite,
    )
    saved = train(settings, report=typer.echo)
    typer.echo(f"Saved {out}. Its training/ folder has the curves and a sheet of predictions.")
    if scores := score_on_val(saved, settings):
        print_detection_scores(scores)
    if kind != "localizer":
        warn_of_classes_without_a_rule(saved.card.classes)


def warn_of_classes_without_a_rule(classes: Iterable[str]) -> None:
    from bladeray.report.rules import default_rules

    rules = default_rules()
    if ungraded := [name for name in classes if rules.class_of(name) not in rules.classes]:
        typer.echo(
            f"Warning: no severity rule names {', '.join(ungraded)}, so reports give every such "
            f"defect severity {rules.otherwise}. Add rules or synonyms to a survey's rules.toml.",
            err=True,
        )
