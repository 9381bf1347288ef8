"""`bladeray evaluate`."""

import json
from typing import Annotated, Any

import typer

from bladeray.cli.options import DeviceOption, SkipBadLabels
from bladeray.errors import UsageError


def evaluate(
    model: Annotated[
        str, typer.Argument(help="A starter, a model folder, or a .pt or .onnx file.")
    ],
    data: Annotated[str, typer.Argument(help="Labelled photos.")],
    split: Annotated[
        str | None, typer.Option(help="By default val, else test, else train.")
    ] = None,
    tile: Annotated[
        int | None, typer.Option(min=0, help="Tile size in pixels; 0 for none.")
    ] = None,
    rename: Annotated[
        list[str] | None,
        typer.Option(
            metavar="THEIRS=OURS",
            help="Score the data's class as this class of the model. Can be repeated.",
        ),
    ] = None,
    device: DeviceOption = "auto",
    skip_bad_labels: SkipBadLabels = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")] = False,
) -> None:
    """Score a model on labelled photos, the way a survey would run it."""
    from bladeray.evaluation.detector import evaluate_detector
    from bladeray.evaluation.mask import evaluate_mask
    from bladeray.evaluation.scn import evaluate_scn
    from bladeray.models.folder import read_model

    saved = read_model(model)
    if (evaluation := saved.card.traits.evaluation) is None:
        raise UsageError(f"{saved.card.name} is a part of other models, with no score of its own")
    names = _new_names(rename or [])
    options: dict[str, Any] = {"device": device, "skip_bad_labels": skip_bad_labels}
    if evaluation == "labels":
        scores = evaluate_scn(saved, data, split, rename=names, **options)
    elif evaluation == "boxes":
        scores = evaluate_detector(saved, data, split=split, tile_px=tile, rename=names, **options)
    elif names:
        raise UsageError("A blade mask is scored without classes: leave --rename out")
    else:
        scores = evaluate_mask(saved, data, split, **options)
    if as_json:
        print(json.dumps(scores, indent=2))
    elif evaluation == "labels":
        _print_classifier_scores(scores)
    elif evaluation == "pixels":
        print_table(
            "Blade mask",
            ["", "Value"],
            [[key, x] for key, x in scores.items() if key != "warnings"],
        )
    else:
        print_detection_scores(scores)
    for warning in scores["warnings"]:
        typer.echo(f"Warning: {warning}", err=True)


def _new_names(pairs: list[str]) -> dict[str, str]:
    names: dict[str, str] = {}
    for pair in pairs:
        theirs, _, ours = map(str.strip, pair.rpartition("="))
        if not (theirs and ours):
            raise UsageError(f"--rename takes THEIRS=OURS, such as craze=crack, not {pair!r}")
        if names.setdefault(theirs, ours) != ours:
            raise UsageError(f"--rename makes {theirs} both {names[theirs]} and {ours}")
    return names


def _print_classifier_scores(scores: dict[str, Any]) -> None:
    print_table(
        f"{scores['model']} on {scores['photos']} {scores['split']} photos",
        ["Class", "Photos", "Precision", "Recall", "F1"],
        [[name, *each.values()] for name, each in scores["classes"].items()],
    )
    print(headline(scores))
    if scores["no_blade"]:
        print(f"Photos with no blade found, and so no finding: {scores['no_blade']}")
    _print_errors(scores)


def headline(scores: dict[str, Any]) -> str:
    """A classifier's scores in one line."""
    error = (scores["calibration"] or {}).get("expected_error")
    return (
        f"Accuracy {scores['accuracy']:.3f}, balanced {scores['balanced_accuracy']:.3f}, "
        f"macro-F1 {scores['macro_f1']:.3f}, calibration error {_cell(error)}"
    )


def print_detection_scores(scores: dict[str, Any]) -> None:
    rows = [
        [
            name,
            each["boxes"],
            _with_interval(each, "ap50"),
            *(each[key] for key in ("ap50_95", "threshold", "precision", "recall")),
        ]
        for name, each in scores["classes"].items()
    ]
    rows.append(["mean", "", _with_interval(scores, "map50"), scores["map50_95"], "", "", ""])
    print_table(
        f"{scores['model']} on {scores['photos']} {scores['split']} photos",
        ["Class", "Boxes", "AP50 (95%)", "AP50-95", "Threshold", "Precision", "Recall"],
        rows,
    )
    if (weak := scores["weak"])["boxes"]:
        print(
            f"Small and faint boxes: {weak['boxes']}, with recall {weak['recall']:.3f}. On their "
            f"{weak['photos']} photo(s), mAP50 {weak['map50']:.3f}, mAP50-95 {weak['map50_95']:.3f}"
        )
    _print_errors(scores)


def _print_errors(scores: dict[str, Any]) -> None:
    print_confusion(scores["confusion"]["classes"], scores["confusion"]["counts"])
    if scores["unknown_classes"]:
        print(f"Not scored, as the model does not know: {', '.join(scores['unknown_classes'])}")
        print("`bladeray evaluate --rename THEIRS=OURS` scores such a class as one that it knows.")
    if scores["labels_skipped"]:
        print(f"Bad labels left out: {scores['labels_skipped']}")


def print_confusion(classes: list[str], counts: list[list[int]]) -> None:
    rows = [[name, *row] for name, row in zip(classes, counts, strict=True)]
    print_table("Labelled (rows) against found (columns)", ["", *classes], rows)


def print_table(title: str, header: list[str], rows: list[list[Any]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(*header, title=title, title_justify="left", box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*map(_cell, row))
    Console(markup=False, emoji=False).print(table)


def _with_interval(scores: dict[str, Any], key: str) -> str:
    interval = scores[f"{key}_interval"]
    return _cell(scores[key]) + (f" ({interval[0]:.2f}-{interval[1]:.2f})" if interval else "")


def _cell(value: Any) -> str:
    return f"{value:.3f}" if isinstance(value, float) else "-" if value is None else str(value)
