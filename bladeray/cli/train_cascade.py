"""`bladeray train cascade`."""

from typing import Annotated

import typer
from typer import Option

from bladeray.cli.evaluate import print_detection_scores
from bladeray.cli.options import ModelOut, Overwrite, SkipBadLabels


def train_cascade(
    data: Annotated[list[str], typer.Argument(help="Boxes or outlines: YOLO, COCO or Pascal VOC.")],
    out: ModelOut,
    start_from: Annotated[str, Option("--from", help="The cascade to start from.")] = "cascade",
    steps: Annotated[
        int, Option(min=10, help="Of the proposer. 2,000 take ten core-minutes.")
    ] = 2000,
    tile: Annotated[
        int | None, Option(help="The side of the finest tiles. 256 keeps a photo's full detail.")
    ] = None,
    seed: Annotated[int, Option(min=0)] = 0,
    credit: Annotated[
        list[str] | None, Option(help="Who made the data, for the model's card.")
    ] = None,
    skip_bad_labels: SkipBadLabels = False,
    overwrite: Overwrite = False,
) -> None:
    """Fine-tune the default model on your labels. It keeps the classes that it knew."""
    from pathlib import PurePath

    from bladeray.datasets.labelled import joined, read_dataset
    from bladeray.evaluation.detector import evaluate_dataset
    from bladeray.models.folder import check_vacant, read_model
    from bladeray.training.cascade.fine_tuning import FineTuning, fine_tune

    if not overwrite:
        check_vacant(out)
    start = read_model(start_from)
    dataset = joined([read_dataset(each, skip_bad_labels=skip_bad_labels) for each in data])
    if start.card.classifier:
        typer.echo(
            f"What {start_from} learnt from reviews is not carried over: review and learn again."
        )
    settings = FineTuning(PurePath(out).name or "cascade", steps, tile, seed, tuple(credit or ()))
    typer.echo("Running on CPU, PyTorch")
    saved = fine_tune(start, dataset.split("train"), settings, typer.echo)
    saved.write(out)
    typer.echo(f"Saved {out}, which names {', '.join(saved.card.classes)}.")
    if dataset.split("val"):
        scores = saved.card.scores["val"] = evaluate_dataset(saved, dataset, "val", device="cpu")
        saved.write(out)
        print_detection_scores(scores)
