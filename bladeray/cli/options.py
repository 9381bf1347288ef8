"""Options that several commands share."""

from typing import Annotated, Literal

import typer

DeviceOption = Annotated[
    Literal["auto", "cpu", "cuda"], typer.Option(help="Where networks run. auto prefers GPUs.")
]
SkipBadLabels = Annotated[
    bool, typer.Option("--skip-bad-labels", help="Leave faulty labels out instead of stopping.")
]
ModelOut = Annotated[str, typer.Option(help="The model's folder or s3:// address.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what is in --out.")]
Localize = Annotated[
    bool | None,
    typer.Option(
        "--photos/--crops",
        help="Whether class folders hold whole photos or crops. By default, told by size.",
        show_default=False,
    ),
]
