"""`bladeray train scn`."""

from typing import Annotated

import typer

from bladeray.cli.evaluate import headline
from bladeray.cli.options import Device, ModelOut, Overwrite, SkipBadLabels


def train_scn(
    data: Annotated[
        str, typer.Argument(help="A folder per class (`none` for sound blades), or labelled boxes.")
    ],
    out: ModelOut,
    localizer: Annotated[
        str, typer.Option(help="A localizer, or an scn model whose localizer is to be reused.")
    ] = "scn",
    classes: Annotated[
        list[str] | None,
        typer.Option(
            "--class", help="Learn only this class; others count as none. Can be repeated."
        ),
    ] = None,
    localize: Annotated[
        bool | None,
        typer.Option(
            "--photos/--crops",
            help="Whether class folders hold whole photos or crops. By default, told by size.",
            show_default=False,
        ),
    ] = None,
    credit: Annotated[
        list[str] | None, typer.Option(help="Who made the data, for the model's card.")
    ] = None,
    device: Device = "auto",
    skip_bad_labels: SkipBadLabels = False,
    overwrite: Overwrite = False,
    seed: Annotated[int, typer.Option(min=0, help="For the folds and the random nodes.")] = 0,
) -> None:
    """Train a classifier of whole blades: DINOv2 embeddings and an SCN. Minutes on a CPU."""
    from functools import partial
    from pathlib import PurePath

    from rich.console import Console
    from rich.progress import track

    from bladeray.inspection.runtime import describe_runtime, resolve_device
    from bladeray.models.folder import check_vacant, read_model
    from bladeray.models.scn import NO_DEFECT
    from bladeray.training import scn_training
    from bladeray.training.scn_examples import read_examples

    if not overwrite:
        check_vacant(out)
    examples = read_examples(data, skip_bad_labels=skip_bad_labels)
    for problem in examples.dataset.problems:
        typer.echo(f"Left out: {problem}", err=True)
    if classes:
        examples = examples.only(classes)
    typer.echo(f"Running on {describe_runtime(resolve_device(device), None)}")
    saved = scn_training.train_scn(
        examples,
        read_model(localizer),
        name=PurePath(out).name or "scn",
        localize=localize,
        credit=credit or (),
        device=device,
        seed=seed,
        track=partial(track, description="Embedding", console=Console(stderr=True)),
    )
    saved.write(out)

    training = saved.card.training
    counts = ", ".join(f"{count} {name}" for name, count in training["crops"].items())
    typer.echo(f"Learnt from {'blades' if training['localized'] else 'whole files'}: {counts}")
    if training["photos_without_blade"]:
        typer.echo(f"Left out {training['photos_without_blade']} photo(s) with no blade found")
    if unlearnt := [name for name in examples.dataset.classes if name not in saved.card.classes]:
        typer.echo(f"Not learnt, since no crop stood for them: {', '.join(unlearnt)}")
    typer.echo("{networks} SCNs of {nodes} nodes, ridge penalty {ridge}".format(**training))
    for part, scores in saved.card.scores.items():
        typer.echo(f"{part.replace('_', ' ').capitalize()}: {headline(scores)}")
    if NO_DEFECT not in training["crops"]:
        typer.echo(
            f"Warning: with no `{NO_DEFECT}` examples, this model calls every blade defective.",
            err=True,
        )
    typer.echo(f"Saved {out}")
