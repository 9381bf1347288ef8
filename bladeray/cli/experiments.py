"""`bladeray experiment`: the papers' measurements and pictures, for your own models and data."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from bladeray.cli.dataset import Data, show_progress
from bladeray.cli.evaluate import print_table
from bladeray.cli.options import DeviceOption, Localize, Overwrite, SkipBadLabels

_SHOWN_PHOTO_PX = 640


def size(
    models: Annotated[list[str], typer.Argument(help="Detectors: starters, folders or s3://.")],
    input_px: Annotated[
        int | None,
        typer.Option(min=32, max=4096, help="A multiple of 32. By default, each model's own."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")] = False,
) -> None:
    """Count detectors' parameters, and the FLOPs of one view."""
    from bladeray.errors import UsageError
    from bladeray.experiments.model_size import model_size
    from bladeray.models.folder import read_model

    if input_px and input_px % 32:
        raise UsageError(f"--input-px must be a multiple of 32, not {input_px}")
    rows = []
    for card in [read_model(model).card for model in models]:
        view = card.view.model_copy(update={"input_px": input_px or card.view.input_px})
        counts = asdict(model_size(card.model_copy(update={"view": view})))
        rows.append({"model": card.name, "input_px": view.input_px, **counts})
    if as_json:
        print(json.dumps(rows, indent=2))
    else:
        header = ["Model", "Input, px", "Parameters", "Trained", "GFLOPs", "With attention"]
        print_table("Size", header, [[*row.values()] for row in rows])


def heatmap(
    photo: Annotated[Path, typer.Argument(help="A photo, or a crop of one.")],
    out: Annotated[str, typer.Option(help="The PNG file to write.")],
    models: Annotated[
        list[str] | None,
        typer.Option("--model", help="A detector. Repeat it to compare several, one to a row."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Draw where detectors look in a photo, for each class."""
    from bladeray.datasets.labels import read_pixels
    from bladeray.errors import UsageError
    from bladeray.models.folder import read_model
    from bladeray.storage.location import split_location

    store, key = split_location(out)
    if not key.lower().endswith(".png"):
        raise UsageError(f"--out must end in .png, and is {out}")
    if store.find(key) and not overwrite:
        raise UsageError(f"{out} exists: replace it with --overwrite")
    saved = [read_model(model) for model in models or ["bladeyolo"]]
    pixels = read_pixels(photo, max(_SHOWN_PHOTO_PX, *(x.card.view.input_px for x in saved)))

    from bladeray.experiments.heatmaps import heatmaps_png

    store.write(key, heatmaps_png(saved, pixels))
    print(f"Saved {out}")


def classifiers(
    data: Data,
    out: Annotated[str, typer.Option(help="A folder or s3:// address for the table and plot.")],
    features: Annotated[
        str, typer.Option(help="Of dinov2, resnet18, resnet50 and pca, apart by commas.")
    ] = "dinov2,resnet18,pca",
    names: Annotated[
        str, typer.Option("--classifiers", help="Apart by commas.")
    ] = "scn,paper-scn,knn,svm,tuned-svm,forest,rvfl,kmeans,commonest",
    classes: Annotated[
        list[str] | None,
        typer.Option("--class", help="Keep only this class; others count as none. Repeatable."),
    ] = None,
    localizer: Annotated[str, typer.Option(help="A localizer, or an scn model.")] = "scn",
    localize: Localize = None,
    seed: Annotated[int, typer.Option(min=0, help="For the folds and the classifiers.")] = 0,
    device: DeviceOption = "auto",
    skip_bad_labels: SkipBadLabels = False,
    overwrite: Overwrite = False,
) -> None:
    """Compare the SCN with other classifiers and features, on folds that do not leak."""
    from bladeray.datasets.examples import read_examples
    from bladeray.errors import UsageError
    from bladeray.experiments.classifiers import outputs
    from bladeray.experiments.classifiers.compare import compare_classifiers
    from bladeray.models.folder import read_model
    from bladeray.storage.location import open_store
    from bladeray.storage.vacancy import check_absent

    store = open_store(out)
    if not store.find(outputs.RESULTS_FILE):
        check_absent(store, (outputs.TABLE_FILE, outputs.PLOT_FILE))
    elif not overwrite:
        raise UsageError(f"{out} holds a comparison: replace it with --overwrite")
    examples = read_examples(data, skip_bad_labels=skip_bad_labels)
    for problem in examples.dataset.problems:
        typer.echo(f"Left out: {problem}", err=True)
    comparison = compare_classifiers(
        examples.only(classes) if classes else examples,
        read_model(localizer),
        features=_listed(features),
        classifiers=_listed(names),
        localize=localize,
        device=device,
        seed=seed,
        progress=show_progress,
    )
    header, *rows = outputs.table(comparison.summary)
    print_table(outputs.caption(comparison.summary), header, rows)
    if (without_blade := comparison.summary["photos_without_blade"]) is None:
        print("The files are crops already, so there is no comparison with the localizer.")
    elif without_blade:
        print(f"The localizer found no blade in {without_blade} photo(s), which stayed whole.")
    outputs.write_comparison(comparison, store)
    print(f"Saved {out}")


def _listed(text: str) -> list[str]:
    return [*dict.fromkeys(name.strip().lower() for name in text.split(","))]
