"""`bladeray export model`."""

from typing import Annotated

import typer
from typer import Option

from bladeray.cli.options import Overwrite
from bladeray.errors import BladerayError, UnreadablePhotoError, UsageError


def export_model(
    model: Annotated[str, typer.Argument(help="A starter's name, a folder or an s3:// address.")],
    out: Annotated[str, Option(help="A folder or s3:// address for the ONNX files.")],
    batch: Annotated[int, Option(min=1, max=64, help="The fixed number of images in a call.")] = 1,
    opset: Annotated[int, Option(min=17, max=20, help="The ONNX operator set.")] = 17,
    photo: Annotated[
        str | None, Option(help="The photo to check the files on.", show_default="a test pattern")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a model's networks as ONNX, checked against PyTorch in ONNX Runtime."""
    import numpy as np

    from bladeray.inspection import export
    from bladeray.models.folder import read_model
    from bladeray.photo.decode import open_photo
    from bladeray.storage.location import open_store, read_file

    saved, store = read_model(model), open_store(out)
    if not overwrite and any(file.key.endswith(".onnx") for file in store.list()):
        raise UsageError(f"{out} holds ONNX files: choose another --out, or give --overwrite")
    pixels = np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8)
    if photo:
        try:
            pixels = open_photo(read_file(photo)).pixels()
        except UnreadablePhotoError as error:
            raise BladerayError(f"{photo}: {error}") from error
    manifest = export.export_model(saved, store, pixels, batch=batch, opset=opset)
    for file, network in manifest["networks"].items():
        shape = " x ".join(map(str, network["input"]))
        typer.echo(f"{file}: takes {shape}, within {network['largest_difference']:.1g} of PyTorch")
    if saved.card.classifier:
        typer.echo("What the model learnt from review is not part of these networks.", err=True)
    typer.echo(f"Saved them in {out}. {export.MANIFEST_FILE} has their classes and thresholds.")
