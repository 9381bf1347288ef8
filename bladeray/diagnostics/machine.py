"""Can this machine run the model, and does it get the right answers?"""

from collections.abc import Iterator
from functools import partial

import psutil
from platformdirs import user_cache_path

from bladeray.diagnostics.agreement import differences, load_verified, missed
from bladeray.diagnostics.check import CheckResult, run_check
from bladeray.diagnostics.reference_photo import reference_photo
from bladeray.errors import BladerayError
from bladeray.inspection.result import Inspection
from bladeray.inspection.runtime.backend import NO_DRIVER, Device, cuda_problem, usable_cores
from bladeray.inspection.runtime.processor import (
    PRECISION_VARIABLE,
    cpu_precision,
    describe_cpu,
    in_float32,
)
from bladeray.models.backbone import verified_file
from bladeray.models.folder import DEFAULT_MODEL, SavedModel, read_model

_REINSTALL = "Install bladeray again, at the versions in constraints.txt"


def check_machine(saved: SavedModel, device: str) -> Iterator[CheckResult]:
    yield run_check("Device", partial(_device, device), _REINSTALL)
    backbone = run_check("Backbone", partial(_backbone, saved), "Check that it can be read")
    yield backbone
    if backbone.passed:
        yield run_check("Model on the CPU", partial(_model, saved, "cpu"), _REINSTALL)
        if device != "cpu" and cuda_problem() is None:
            remedy = "Update the driver, or use --device cpu"
            yield run_check("Model on the GPU", partial(_model, saved, "cuda"), remedy)


def _device(device: str) -> str:
    cores, memory_gb = usable_cores(), psutil.virtual_memory().total / 2**30
    host = f"{cores} core{'s' * (cores > 1)} of {describe_cpu()}; {memory_gb:.0f} GB of memory"
    if device == "cpu":
        return host
    if device == "auto" and cuda_problem() == NO_DRIVER:
        return f"{host}, and no NVIDIA driver"
    if problem := cuda_problem():
        raise BladerayError(f"The GPU cannot be used: {problem}")
    from bladeray.inspection.gpu.device import Gpu

    return f"{host}, {Gpu.current().description}"


def _backbone(saved: SavedModel) -> str:
    models = filter(None, (saved, saved.mask, saved.bank))
    references = {x.card.backbone.name: x.card.backbone for x in models if x.card.backbone}
    for reference in references.values():
        verified_file(reference)
    return f"{', '.join(references)}, with the right checksum" if references else "None is needed"


def _model(saved: SavedModel, device: Device) -> str:
    """Only the default model is known to have learnt the classes that are drawn."""
    photo, name = reference_photo(), saved.card.name
    inspection = load_verified(saved, device=device).inspect(photo.jpeg)
    agreeing = ", as on the CPU" if device == "cuda" else _as_in_float32(saved, inspection)
    if saved.fingerprint != read_model(DEFAULT_MODEL).fingerprint:
        count = len(inspection.findings)
        return (
            f"{name} runs, and has {count} finding{'s' * (count != 1)} in a drawn photo{agreeing}"
        )
    if labels := missed(inspection, photo.defects_px):
        raise BladerayError(
            f"{name} does not find the {' or '.join(labels)} in a drawn photo. {_REINSTALL}, "
            f"and delete the compiled networks in {user_cache_path('bladeray') / 'graphs'}"
        )
    return f"{name} finds {', '.join(photo.defects_px)} where they were drawn{agreeing}"


def _as_in_float32(saved: SavedModel, inspection: Inspection) -> str:
    if (precision := cpu_precision()) == "float32":
        return ""
    with in_float32():
        exact = load_verified(saved, device="cpu").inspect(reference_photo().jpeg)
    if found := differences(exact, inspection, saved.card, ("float32", precision)):
        raise BladerayError(
            f"In a drawn photo, {'; '.join(found)}. Set {PRECISION_VARIABLE}=float32"
        )
    return f", in {precision} as in float32"
