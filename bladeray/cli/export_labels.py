"""`bladeray export labels`."""

from functools import partial
from typing import Annotated

import typer

from bladeray.cli.options import Overwrite
from bladeray.cli.review import DestArgument, SourceOption

_REMARKS = {
    "photos_unreviewed": "Reviewed by nobody: {}. --reviewed-only leaves them out.",
    "photos_in_doubt": "Kept for a confirmed box, though an unusual spot is open and unboxed: {}.",
    "left_out_in_doubt": "Left out until their unusual spots are reviewed: {}.",
    "left_out_gone": "Left out, as they have changed or gone from the source: {}.",
}


def export_labels(
    dest: DestArgument,
    out: Annotated[str, typer.Option(metavar="DIR", help="An empty folder or s3:// prefix.")],
    reviewed_only: Annotated[
        bool, typer.Option("--reviewed-only", help="Leave out photos that nobody reviewed.")
    ] = False,
    source: SourceOption = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a survey's photos and boxes as YOLO and COCO, for CVAT, Label Studio or training."""
    from rich.console import Console
    from rich.progress import track

    from bladeray.report.pages.wording import counted
    from bladeray.review import labels

    console = Console(stderr=True)
    counts = labels.export_labels(
        dest,
        out,
        source=source,
        reviewed_only=reviewed_only,
        overwrite=overwrite,
        track=partial(
            track, description="Copying", console=console, disable=not console.is_terminal
        ),
    )
    print(
        f"{counted(counts['photos'], 'photo')}. Of their boxes, {counts['confirmed']:,} confirmed, "
        f"{counts['drawn']:,} drawn and {counts['model-labelled']:,} model-labelled."
    )
    for name, remark in _REMARKS.items():
        if counts[name]:
            print(remark.format(counted(counts[name], "photo")))
    print(f"Dataset: {out}")
