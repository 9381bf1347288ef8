"""`bladeray train cascade`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from bladeray.cli.evaluate import print_detection_scores
from bladeray.cli.options import ModelOut, Overwrite, SkipBadLabels
from bladeray.cli.review import SourceOption
from bladeray.cli.train import warn_of_classes_without_a_rule
from bladeray.cli.train_scn import classes_of, learn_verdicts

if TYPE_CHECKING:
    from bladeray.datasets.labels import LabelledPhoto
    from bladeray.models.card import ModelCard
    from bladeray.models.folder import SavedModel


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
    from tempfile import TemporaryDirectory

    from bladeray.datasets.labelled import joined, read_dataset
    from bladeray.datasets.labels import spelt_as
    from bladeray.errors import BladerayError
    from bladeray.evaluation.detector import evaluate_dataset
    from bladeray.models.folder import check_vacant, read_model
    from bladeray.records.reviewed import is_survey, reviewed_spots, survey_card, survey_model
    from bladeray.review.teaching import judged_spots, missed_classes
    from bladeray.training.cascade.fine_tuning import FineTuning, fine_tune
    from bladeray.training.scn.spots import TooFewVerdictsError

    if not overwrite:
        check_vacant(out)
    cards = {each: survey_card(each) for each in data if is_survey(each)}
    first = next((each for each, card in cards.items() if card.kind == "cascade"), None)
    start = survey_model(first) if first and not start_from else read_model(start_from or "cascade")
    labelled = [each for each in data if each not in cards]
    dataset = joined([read_dataset(each, skip_bad_labels=skip_bad_labels) for each in labelled])
    dataset = dataset.renamed({x: spelt_as(x, start.card.classes) for x in dataset.classes})
    photos, name = dataset.split("train"), Path(out).name or "cascade"
    own = [each for each, card in cards.items() if card == start.card and card.kind == "cascade"]
    missed = {label for dest in cards for label in missed_classes(dest, start.card)}
    if cards:
        missed |= {label.name for photo in photos for label in photo.labels}

    saved = start
    if missed or labelled:
        settings = FineTuning(name, steps, tile, seed, tuple(credit or ()), frozenset(missed))
        with TemporaryDirectory() as folder:
            photos += _reviewed_photos([*cards], start.card, Path(folder), source)
            if missed:
                typer.echo(f"Learning to find more of: {', '.join(sorted(missed))}")
            typer.echo("Running on CPU, PyTorch")
            saved = fine_tune(start, photos, settings, typer.echo)
    elif own:
        typer.echo("The review has no missed defect or new class, so the networks stay as they are")
        saved = start if tile is None else _with_tile(start, tile)
    else:
        raise BladerayError(
            f"The survey in {data[0]} has no confirmed or drawn defect to learn from, other than "
            "dirt: give some with `bladeray review`"
        )
    if own:
        spots = [x for dest in own for x in judged_spots(reviewed_spots(dest, with_open=True))]
        try:
            saved = learn_verdicts(saved, spots, own, name, credit or (), seed)
        except TooFewVerdictsError:
            if not (missed or labelled):
                raise
            typer.echo("There are too few verdicts to learn which findings to name or dismiss")
    saved.write(out)
    typer.echo(f"Saved {out}, which names {', '.join(saved.card.named_classes)}.")
    warn_of_classes_without_a_rule(classes_of(saved))
    if dataset.split("val"):
        scores = saved.card.scores["val"] = evaluate_dataset(saved, dataset, "val", device="cpu")
        saved.write(out)
        print_detection_scores(scores)


def _with_tile(saved: "SavedModel", tile_px: int) -> "SavedModel":
    from bladeray.inspection.tiling import check_tile_px

    check_tile_px(tile_px)
    view = saved.card.view.model_copy(update={"tile_px": tile_px})
    return replace(saved, card=saved.card.model_copy(update={"view": view}))


def _reviewed_photos(
    surveys: Sequence[str], start: "ModelCard", folder: Path, source: str | None
) -> "Iterator[LabelledPhoto]":
    from bladeray.review.teaching import lessons_from

    for dest in surveys:
        lessons = lessons_from(dest, start, folder, source)
        typer.echo(
            f"{dest}: {sum(len(each.labels) for each in lessons.photos):,} defects in "
            f"{len(lessons.photos):,} reviewed photos, {lessons.checked:,} of them checked"
        )
        if lessons.gone:
            typer.echo(f"Left out {lessons.gone} photo(s) that have changed or gone", err=True)
        yield from lessons.photos
