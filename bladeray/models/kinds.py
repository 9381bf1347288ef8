"""Every kind of model, described once. Other code reads these entries and tests for no name.

Code is referred to as "module:attribute" and imported on first use, so that a driver or a warm
worker imports neither PyTorch nor the pipelines of other kinds.
"""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class ModelKind:
    inspector: str | None = None
    """Called with the saved model, `device`, `threads` and `tile_px`. Without one, the kind is a
    part of other models and cannot survey."""
    detector: str | None = None
    """Builds the untrained `Detector` from a card, for the kinds that share the detectors' loop."""
    exporter: str | None = None
    """Turns the saved model into a list of `ExportedNetwork`."""
    evaluation: Literal["boxes", "labels", "pixels"] | None = None
    """What `bladeray evaluate` compares with the truth."""
    core_s_per_photo: float = 0.0
    """Roughly what a 20 MP photo costs in float32, on a CPU that has no quicker format."""
    default_threshold: float = 0.25
    """For a class that the card gives none."""
    uses_mask: bool = False
    """Whether the card's `view.mask` counts. It is then held in the folder, and fingerprinted."""
    unusual_spots: Literal["from_bank", "built_in"] | None = None
    """Embeddings are in the space of the card's `bank`, which is held and fingerprinted like the
    mask, or in that of the model's own weights."""
    boxes_whole_blades: bool = False
    """A finding's box is then the blade, and says nothing of a defect's place or size."""
    has_selective_scan: bool = False
    weights_file: str = "weights.safetensors"


_DETECTOR_INSPECTOR = "bladeray.inspection.detector.pipeline:DetectorInspector"
_STOCK_YOLO = "bladeray.models.loading:build_stock_yolo"
_IMPORTED = "bladeray.inspection.imported.pipeline"

KINDS = {
    "cascade": ModelKind(
        inspector="bladeray.inspection.cascade.pipeline:CascadeInspector",
        exporter="bladeray.inspection.cascade.export:cascade_networks",
        evaluation="boxes",
        core_s_per_photo=1.3,
        default_threshold=0.5,
        unusual_spots="built_in",
    ),
    "bladeyolo": ModelKind(
        inspector=_DETECTOR_INSPECTOR,
        detector="bladeray.models.loading:build_bladeyolo",
        exporter="bladeray.inspection.export:detector_networks",
        evaluation="boxes",
        core_s_per_photo=25,
        uses_mask=True,
        unusual_spots="from_bank",
        has_selective_scan=True,
    ),
    "yolo": ModelKind(
        inspector=_DETECTOR_INSPECTOR,
        detector=_STOCK_YOLO,
        exporter="bladeray.inspection.export:detector_networks",
        evaluation="boxes",
        core_s_per_photo=2,
        uses_mask=True,
    ),
    "localizer": ModelKind(
        inspector=_DETECTOR_INSPECTOR,
        detector=_STOCK_YOLO,
        exporter="bladeray.inspection.export:localizer_networks",
        evaluation="boxes",
        core_s_per_photo=0.1,
        boxes_whole_blades=True,
    ),
    "ultralytics": ModelKind(
        inspector=f"{_IMPORTED}:ImportedInspector",
        exporter=f"{_IMPORTED}:refuse_export",
        evaluation="boxes",
        core_s_per_photo=2,
        uses_mask=True,
    ),
    "onnx": ModelKind(
        inspector=f"{_IMPORTED}:OnnxInspector",
        exporter=f"{_IMPORTED}:refuse_export",
        evaluation="boxes",
        core_s_per_photo=2,
        uses_mask=True,
        weights_file="weights.onnx",
    ),
    "scn": ModelKind(
        inspector="bladeray.inspection.scn.pipeline:ScnInspector",
        exporter="bladeray.inspection.export:scn_networks",
        evaluation="labels",
        core_s_per_photo=0.3,
        boxes_whole_blades=True,
    ),
    "blade-mask": ModelKind(
        exporter="bladeray.inspection.export:mask_networks",
        evaluation="pixels",
    ),
    "blade-bank": ModelKind(),
}
