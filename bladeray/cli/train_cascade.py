"""`bladeray train cascade`."""

from typing import Annotated

import typer
from typer import Option

from bladeray.cli.evaluate import print_detection_scores
from bladeray.cli.options import ModelOut, Overwrite, SkipBadLabels
from bladeray.cli.review import SourceOption
from bladeray.cli.train import warn_of_classes_without_a_rule


def train_cascade(
    data: Annotated[
        list[str], typer.Argument(help="Reviewed surveys, or labelled boxes or outlines.")
    ],
    out: ModelOut,
    start_from: Annotated[
        str | None,
        Option(
            "--from", help="The cascade to start from: by default a survey's own, or the starter."
        ),
    ] = None,
    steps: Annotated[int, Option(min=10, help="Batches for the proposer.")] = 2000,
    tile: Annotated[
        int | None, Option(help="The side of the finest tiles. 256 keeps a photo's full detail.")
    ] = None,
    seed: Annotated[int, Option(min=0)] = 0,
    credit: Annotated[
        list[str] | None, Option(help="Who made the data, for the model's card.")
    ] = None,
    source: SourceOption = None,
    skip_bad_labels: SkipBadLabels = False,
    overwrite: Overwrite = False,
) -> None:
    """Fine-tune the default model on your labels or reviews. It keeps the classes that it knew."""
    from pathlib import Path, PurePath
    from tempfile import TemporaryDirectory

    from bladeray.datasets.labelled import joined, read_dataset
    from bladeray.datasets.labels import spelt_as
    from bladeray.evaluation.detector import evaluate_dataset
    from bladeray.models.folder import check_vacant, read_model
    from bladeray.records.reviewed import is_survey, survey_card, survey_model
    from bladeray.review.teaching import lessons_from
    from bladeray.training.cascade.fine_tuning import FineTuning, fine_tune

    if not overwrite:
        check_vacant(out)
    surveys = [each for each in data if is_survey(each)]
    own = next((each for each in surveys if survey_card(each).kind == "cascade"), None)
    start = survey_model(own) if own and not start_from else read_model(start_from or "cascade")
    labelled = (each for each in data if each not in surveys)
    dataset = joined([read_dataset(each, skip_bad_labels=skip_bad_labels) for each in labelled])
    dataset = dataset.renamed({x: spelt_as(x, start.card.classes) for x in dataset.classes})
    if start.card.classifier:
        typer.echo(
            f"What {start.card.name} learnt with `train scn` is not carried over: "
            "review and learn again."
        )
    settings = FineTuning(PurePath(out).name or "cascade", steps, tile, seed, tuple(credit or ()))
    photos = dataset.split("train")
    with TemporaryDirectory() as folder:
        for dest in surveys:
            lessons = lessons_from(dest, start.card, Path(folder), source)
            photos += lessons.photos
            typer.echo(
                f"{dest}: {sum(len(each.labels) for each in lessons.photos):,} defects in "
                f"{len(lessons.photos):,} reviewed photos, {lessons.checked:,} of them checked"
            )
            if lessons.gone:
                typer.echo(f"Left out {lessons.gone} photo(s) that have changed or gone", err=True)
        typer.echo("Running on CPU, PyTorch")
        saved = fine_tune(start, photos, settings, typer.echo)
    saved.write(out)
    typer.echo(f"Saved {out}, which names {', '.join(saved.card.classes)}.")
    warn_of_classes_without_a_rule(saved.card.classes)
    if dataset.split("val"):
        scores = saved.card.scores["val"] = evaluate_dataset(saved, dataset, "val", device="cpu")
        saved.write(out)
        print_detection_scores(scores)
