"""`bladeray train blade-mask`."""

from typing import Annotated

import typer

from bladeray.cli.options import ModelOut, Overwrite, SkipBadLabels


def train_blade_mask(
    data: Annotated[
        str, typer.Argument(help="images/ beside masks/: PNGs of 0, 1 (blade) and 2 (tower).")
    ],
    out: ModelOut,
    boxes: Annotated[
        str | None,
        typer.Option(help="A defect dataset whose training photos are to be learnt from too."),
    ] = None,
    steps: Annotated[int, typer.Option(min=10, help="Batches of eight for each fit.")] = 500,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    skip_bad_labels: SkipBadLabels = False,
    overwrite: Overwrite = False,
) -> None:
    """Train the mask that tells detectors where the blade is. Minutes on a CPU."""
    from pathlib import PurePath

    from bladeray.datasets.labelled import read_dataset
    from bladeray.models.folder import check_vacant
    from bladeray.training.mask import fit

    if not overwrite:
        check_vacant(out)
    masked = read_dataset(data, skip_bad_labels=skip_bad_labels).split("train")
    boxed = read_dataset(boxes, skip_bad_labels=skip_bad_labels).split("train") if boxes else []
    settings = fit.MaskSettings(name=PurePath(out).name or "blade-mask", steps=steps, seed=seed)
    typer.echo("Running on CPU, PyTorch")
    fit.train_blade_mask(masked, boxed, settings, typer.echo).write(out)
    typer.echo(f"Saved {out}")
