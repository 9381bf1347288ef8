"""`bladeray doctor`."""

from collections.abc import Iterable
from typing import Annotated

import typer

from bladeray.cli.options import DeviceOption
from bladeray.diagnostics.check import CheckResult
from bladeray.errors import BladerayError


def doctor(
    source: Annotated[
        str | None, typer.Argument(metavar="[SOURCE]", help="Photos to try reading.")
    ] = None,
    out: Annotated[
        str | None,
        typer.Option(metavar="DEST", help="Where to try writing. One file is made and removed."),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            help="A starter, a model folder, or a .pt or .onnx file.", show_default="cascade"
        ),
    ] = None,
    device: DeviceOption = "auto",
) -> None:
    """Check this machine or the cluster, and the stores, before a long job depends on them."""
    from bladeray.diagnostics.machine import check_machine
    from bladeray.diagnostics.stores import check_destination, check_source
    from bladeray.distributed.cluster import has_cluster_to_join
    from bladeray.distributed.doctor import check_workers
    from bladeray.models.folder import DEFAULT_MODEL, read_model

    saved, on_a_cluster = read_model(model or DEFAULT_MODEL), has_cluster_to_join()
    checks, opened = [], None
    if source or out or not on_a_cluster:
        print("This machine")
    if source:
        check, opened = check_source(source)
        checks += _shown([check])
    if out:
        checks += _shown([check_destination(out)])
    if on_a_cluster:
        for title, results in check_workers(saved, device, opened):
            print(title)
            checks += _shown(results)
    else:
        checks += _shown(check_machine(saved, device))
    if failures := sum(not each.passed for each in checks):
        raise BladerayError(f"{failures} of {len(checks)} checks failed")
    print(f"All {len(checks)} checks passed.")


def _shown(checks: Iterable[CheckResult]) -> list[CheckResult]:
    """Prints each as it is finished."""
    finished = []
    for check in checks:
        print(f"  {'ok' if check.passed else 'FAILED':8}{check.name}: {check.detail}", flush=True)
        finished.append(check)
    return finished
