"""A model's networks as ONNX files, for TensorRT and edge devices."""

import json
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor, nn

from bladeray.errors import BladerayError, UsageError
from bladeray.inspection.network_io import OVERLAP_IOU, fit_to_input
from bladeray.inspection.runtime.onnx.compiling import export_graph
from bladeray.inspection.runtime.square_network import inference_network, trained_network
from bladeray.inspection.scn.blade_crops import CROP_MARGIN
from bladeray.models.card import View
from bladeray.models.embedder import Embedder, ScnLayers
from bladeray.models.folder import SavedModel
from bladeray.models.scn.folder import ScnModel
from bladeray.photo.decode import Pixels
from bladeray.storage.store import Store
from bladeray.storage.vacancy import check_absent

FORMAT_VERSION = 1
MANIFEST_FILE = "export.json"
_TOLERANCE = 0.002
"""Of a score, or as a share of a larger value such as a box's side."""
_DETECTOR_OUTPUTS = ["predictions", "patch_scores", "patch_features"]


@dataclass(frozen=True)
class ExportedNetwork:
    """One ONNX file. The network takes batch x 3 x side x side, RGB in 0..1."""

    file: str
    view: View
    network: nn.Module
    reference: nn.Module
    """As it was trained, before anything was rebuilt for inspection."""
    outputs: list[str]
    details: dict[str, Any]
    """For the manifest. It must hold `classes`."""


def export_model(
    saved: SavedModel, store: Store, photo: Pixels, *, batch: int = 1, opset: int = 17
) -> dict[str, Any]:
    """Write each network and the manifest, once all agree with PyTorch on `photo`."""
    if (exporter := saved.card.traits.exporter) is None:
        raise UsageError(f"{saved.card.name} is exported as part of a detector that names it")
    graphs, networks = {}, {}
    for part in resolve_name(exporter)(saved):
        images = _images(photo, part.view, batch)
        with torch.no_grad():
            wanted = part.reference(images)
        wanted = [wanted] if isinstance(wanted, Tensor) else list(wanted)
        outputs = part.outputs[: len(wanted)]
        graph = export_graph(
            part.network,
            torch.zeros_like(images),
            opset,
            input_names=["images"],
            output_names=outputs,
        )
        graphs[part.file] = graph = _labelled(graph, part)
        networks[part.file] = {
            "input": list(images.shape),
            "resize": part.view.resize,
            "outputs": {name: list(x.shape) for name, x in zip(outputs, wanted, strict=True)},
            **part.details,
            "largest_difference": _checked_difference(part.file, graph, images, wanted),
        }
    manifest = {
        "format_version": FORMAT_VERSION,
        "model": saved.card.name,
        "kind": saved.card.kind,
        "opset": opset,
        "networks": networks,
        "credit": saved.card.credit,
    }
    check_absent(store, {*graphs, MANIFEST_FILE} - _earlier_export(store))
    for file, graph in graphs.items():
        store.write(file, graph)
    store.write(MANIFEST_FILE, json.dumps(manifest, indent=2).encode() + b"\n")
    return manifest


def _earlier_export(store: Store) -> set[str]:
    try:
        return {*json.loads(store.read(MANIFEST_FILE))["networks"], MANIFEST_FILE}
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return set()


def mask_networks(saved: SavedModel) -> list[ExportedNetwork]:
    return [_whole(saved, "blade_mask.onnx", ["chances"], {})]


def localizer_networks(saved: SavedModel) -> list[ExportedNetwork]:
    details = {"thresholds": saved.card.thresholds, "overlap_iou": OVERLAP_IOU}
    return [_whole(saved, "localizer.onnx", _DETECTOR_OUTPUTS, details)]


def detector_networks(saved: SavedModel) -> list[ExportedNetwork]:
    details = {"thresholds": saved.card.thresholds, "overlap_iou": OVERLAP_IOU}
    details |= saved.card.view.model_dump(include={"tile_px", "close_up_classes"})
    detector, mask = _whole(saved, "detector.onnx", _DETECTOR_OUTPUTS, details), saved.mask
    return [detector, *(mask_networks(mask) if mask else ())]


def scn_networks(saved: SavedModel) -> list[ExportedNetwork]:
    model = ScnModel.unpacked(saved)
    embedder = Embedder(model.backbone, model.crop_px)

    class Reference(nn.Module):
        def forward(self, crops: Tensor) -> Tensor:
            embeddings = embedder.vit((crops - embedder.mean) / embedder.deviation).numpy()
            return torch.from_numpy(model.scn.probabilities(model.scn.scores(embeddings)))

    details = {
        "classes": model.outputs,
        "thresholds": saved.card.thresholds,
        "crop_margin": CROP_MARGIN,
    }
    network = nn.Sequential(embedder, ScnLayers(model.scn))
    outputs = ["probabilities"]
    classifier = ExportedNetwork(
        "classifier.onnx", saved.card.view, network, Reference(), outputs, details
    )
    return [*localizer_networks(model.localizer), classifier]


def _whole(
    saved: SavedModel, file: str, outputs: list[str], details: dict[str, Any]
) -> ExportedNetwork:
    networks = inference_network(saved), trained_network(saved)
    details = {"classes": saved.card.classes} | details
    return ExportedNetwork(file, saved.card.view, *networks, outputs, details)


def _images(photo: Pixels, view: View, batch: int) -> Tensor:
    """Each item is shifted, so that a graph which mixed them up would show."""
    square = fit_to_input(photo, view)
    squares = np.stack([np.roll(square, 37 * place, axis=1) for place in range(batch)])
    return (torch.from_numpy(squares).permute(0, 3, 1, 2) / 255).contiguous()


def _labelled(graph: bytes, part: ExportedNetwork) -> bytes:
    """With the metadata that tools for ultralytics' exports look for."""
    model = onnx.load_from_string(graph)
    metadata = {"names": repr(dict(enumerate(part.details["classes"])))}
    if part.outputs[0] == "predictions":
        metadata |= {"task": "detect", "stride": "32", "imgsz": repr([part.view.input_px] * 2)}
    onnx.helper.set_model_props(model, metadata)
    return model.SerializeToString()


def _checked_difference(file: str, graph: bytes, images: Tensor, wanted: list[Tensor]) -> float:
    session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    found = session.run(None, {"images": images.numpy()})
    gaps = [
        (np.abs(each - truth.numpy()) / truth.abs().clamp(min=1).numpy()).max()
        for each, truth in zip(found, wanted, strict=True)
    ]
    if not (largest := float(np.max(gaps))) <= _TOLERANCE:
        raise BladerayError(f"{file} differs from PyTorch by {largest:.2g}, so nothing was written")
    return largest
