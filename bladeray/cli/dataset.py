"""`bladeray dataset check` and `bladeray dataset split`."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from bladeray.cli.evaluate import print_table
from bladeray.cli.options import DeviceOption, SkipBadLabels

Data = Annotated[str, typer.Argument(help="Labelled photos, or a folder of photos per class.")]
_LINES_SHOWN = 12


def check(
    data: Data,
    sheet: Annotated[
        Path | None, typer.Option(help="Where to save the contact sheet. By default, the cache.")
    ] = None,
    device: DeviceOption = "auto",
    as_json: Annotated[bool, typer.Option("--json", help="Print everything, as JSON.")] = False,
) -> None:
    """Count a dataset, find faults in its labels, and find photos that leak between its splits."""
    from hashlib import sha256

    from platformdirs import user_cache_path

    from bladeray.datasets.check import check_dataset
    from bladeray.datasets.contact_sheet import contact_sheet, is_sheet, save_sheet
    from bladeray.errors import UsageError

    if sheet is None:
        name = sha256(bytes(Path(data).absolute())).hexdigest()[:8]
        sheet = user_cache_path("bladeray") / "sheets" / f"{name}.jpg"
    elif sheet.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        raise UsageError(f"The sheet's name must end in .jpg or .png, not {sheet.name}")
    elif sheet.exists() and not is_sheet(sheet):
        raise UsageError(f"{sheet} is not an earlier contact sheet: remove it or give another name")
    found = check_dataset(data, device, show_progress)
    try:
        sheet.parent.mkdir(parents=True, exist_ok=True)
        save_sheet(contact_sheet(found), sheet)
    except OSError as error:
        raise UsageError(f"Cannot write {sheet}: {error.strerror}") from None
    summary = found.summary | {"sheet": str(sheet)}
    if as_json:
        print(json.dumps(summary, indent=2))
    else:
        _print_check(summary)


def split(
    data: Data,
    out: Annotated[str, typer.Option(help="A new folder or s3:// address.")],
    val: Annotated[float, typer.Option(help="The share of photos for val.")] = 0.2,
    test: Annotated[float, typer.Option(help="The share of photos for test.")] = 0.0,
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives another split.")] = 0,
    device: DeviceOption = "auto",
    skip_bad_labels: SkipBadLabels = False,
) -> None:
    """Write a copy of a dataset with new splits, which keep copies and neighbours together."""
    from bladeray.datasets.formats.writing import written_format
    from bladeray.datasets.splitting.split import split_dataset

    made = split_dataset(
        data,
        out,
        val=val,
        test=test,
        seed=seed,
        skip_bad_labels=skip_bad_labels,
        device=device,
        progress=show_progress,
    )
    dataset = made.dataset
    for problem in dataset.problems:
        typer.echo(f"Left out: {problem}", err=True)
    splits = [dataset.split(name) for name in dataset.splits]
    labels = [Counter(label.name for photo in each for label in photo.labels) for each in splits]
    rows: list[list[Any]] = [
        ["Files", *map(len, splits)],
        ["Groups", *(len({photo.group for photo in each}) for each in splits)],
        *([name, *(each[name] for each in labels)] for name in dataset.classes),
    ]
    print_table("Splits", ["", *dataset.splits], rows)
    if made.still_leaking:
        print(
            f"{made.still_leaking} photo(s) still have a neighbour in another split: "
            "one unbroken run of frames was too long to keep whole."
        )
    converted = written_format(dataset.format) != dataset.format
    print(f"Saved {out}" + ", with its labels as COCO" * converted)


def show_progress(items: Sequence[Any], stage: str) -> Iterable[Any]:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    return track(items, stage, console=console, transient=True, disable=not console.is_terminal)


def _print_check(summary: dict[str, Any]) -> None:
    splits = summary["splits"]
    print("{files} files ({format}), of which {files_with_a_copy} have a copy".format(**summary))
    print_table(
        "Splits",
        ["", "Files", "Boxes", "Unlabelled", "Leaked"],
        [[name, *each.values()] for name, each in splits.items()],
    )
    total = max(1, sum(sum(each.values()) for each in summary["classes"].values()))
    print_table(
        "Labels",
        ["Class", *splits, "Share"],
        [
            [name, *each.values(), f"{sum(each.values()) / total:.1%}"]
            for name, each in summary["classes"].items()
        ],
    )
    if summary["box_sizes"]:
        spreads = ["{1:.0f} ({0:.0f}-{2:.0f})"] * 2 + ["{1:.3g} ({0:.3g}-{2:.3g})"]
        print_table(
            "Box sizes: median (5th to 95th percentile)",
            ["Class", "Width, px", "Height, px", "% of the frame"],
            [
                [name, *(x.format(*size) for x, size in zip(spreads, each.values(), strict=True))]
                for name, each in summary["box_sizes"].items()
            ],
        )
    _print_some(f"Problems: {len(summary['problems'])}", summary["problems"])
    reasons = Counter(leak["reason"] for leak in summary["leaks"])
    _print_some(
        f"Leaked files: {len(summary['leaks'])}"
        + "".join(f"; {reason}: {count}" for reason, count in reasons.most_common()),
        ["{file} ({reason}: {other})".format(**leak) for leak in summary["leaks"]],
    )
    if reasons:
        print("Scores on these splits flatter a model. `bladeray dataset split` makes new ones.")
    elif len(splits) == 1:
        print("There is only one split, so nothing can leak.")
    print(f"Contact sheet: {summary['sheet']}")


def _print_some(heading: str, lines: Sequence[str]) -> None:
    print(heading, *lines[:_LINES_SHOWN], sep="\n  ")
    if len(lines) > _LINES_SHOWN:
        print(f"  and {len(lines) - _LINES_SHOWN} more, which --json lists")
