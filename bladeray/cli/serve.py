"""`bladeray serve`."""

from functools import partial
from typing import Annotated

import typer

from bladeray.cli.options import DeviceOption


def serve(
    model: Annotated[
        list[str] | None,
        typer.Option(
            help="A starter, a model folder, or a .pt or .onnx file. "
            "Repeat for more; the first is the default.",
            show_default="cascade",
        ),
    ] = None,
    host: Annotated[
        str, typer.Option(help="Any address but loopback needs BLADERAY_TOKEN to be set.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    device: DeviceOption = "auto",
    tile: Annotated[
        int | None, typer.Option(min=0, metavar="PX", help="Tile size of detectors; 0 for none.")
    ] = None,
    threads: Annotated[
        int | None, typer.Option(min=1, help="Of each replica.", show_default="cores, up to 4")
    ] = None,
    min_replicas: Annotated[int, typer.Option(min=0, help="Of each model.")] = 1,
    max_replicas: Annotated[
        int | None, typer.Option(min=1, help="Of each model.", show_default="what fits")
    ] = None,
    rules: Annotated[
        str | None, typer.Option(metavar="TOML", help="Severity rules in place of the usual ones.")
    ] = None,
) -> None:
    """Inspect photos over HTTP, with a page to drop one on."""
    from bladeray.distributed.endpoint.deployments import EndpointSettings
    from bladeray.distributed.endpoint.server import run_endpoint
    from bladeray.models.folder import DEFAULT_MODEL

    settings = EndpointSettings(
        models=tuple(model or [DEFAULT_MODEL]),
        device=device,
        tile_px=tile,
        threads=threads,
        min_replicas=min_replicas,
        max_replicas=max_replicas,
        rules=rules,
    )
    run_endpoint(settings, host, port, partial(print, flush=True))
