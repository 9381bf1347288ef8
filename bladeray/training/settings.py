"""Everything that decides how a detector is trained."""

import re
from pathlib import PurePath
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from bladeray.errors import UsageError
from bladeray.models.backbone import DINOV2, DINOV3, MOBILENET, MOBILENET_VARIANT
from bladeray.models.bladeyolo.architecture import Architecture
from bladeray.models.card import DEFAULT_MASK
from bladeray.models.folder import SavedModel, read_model

DetectorKind = Literal["localizer", "bladeyolo", "yolo"]
STOCK_VARIANT = re.compile(rf"yolo(v5|v8|11|12|26)[nsmlx]|{MOBILENET_VARIANT}")
_SMALLEST_TILE_PX = 64
_RATE_AFTER_PRETRAINING = 0.002


class Augmentation(BaseModel, frozen=True, extra="forbid"):
    """Shares are of samples. `Augmentation.none()` shows each photo as a survey would."""

    mosaic_share: float = 0.5
    mixup_share: float = 0.0
    close_up_share: float = 0.3
    """Collages of close-ups, if any class is small. Large photos get at least `tile_share`."""
    tile_share: float = 0.75
    most_zoom: float = 3.0
    """Of close-ups cut from photos that are about the size of the input."""
    scale_range: tuple[float, float] = (0.75, 1.33)
    shift: float = 0.1
    rotation_deg: float = 8.0
    quarter_turn_share: float = 0.2
    flip_share: float = 0.5
    colour: float = 0.3
    noise_share: float = 0.1
    sharpness: float = 0.2
    """How far a picture may be sharpened or softened."""

    @classmethod
    def none(cls) -> Self:
        off: dict[str, Any] = dict.fromkeys(cls.model_fields, 0.0)
        return cls(**off | {"scale_range": (1.0, 1.0), "most_zoom": 1.0})


class TrainSettings(BaseModel, frozen=True, extra="forbid"):
    kind: DetectorKind
    data: tuple[str, ...] = Field(min_length=1)
    out: str
    name: str | None = None
    architecture: dict[str, Any] = {}
    backbone: str = DINOV2
    start_from: str | None = None
    pretrained: bool = True
    """Start from the weights that were learnt from drawn damage, where they fit."""
    classes: tuple[str, ...] = ()
    """The classes to learn, or all. A localizer learns them as one class, `blade`."""
    close_up_classes: tuple[str, ...] | None = None
    """The classes to look for in tiles. By default, those whose boxes are small and those that
    the starting model sought there. If there are none and `tile_px` is given, all."""
    catch_all_class: str | None = None
    input_px: int = Field(640, ge=64, le=2048, multiple_of=32)
    resize: Literal["stretch", "letterbox"] = "stretch"
    tile_px: int | None = Field(None, ge=0)
    """With 0, every photo is seen whole, in training and in surveys."""
    mask: str = DEFAULT_MASK
    """The blade mask that surveys will use with the model, or `none`."""
    epochs: int = Field(100, ge=1)
    passes_per_epoch: float = Field(1.0, ge=1)
    warm_up_epochs: float = Field(1.0, ge=0)
    batch: int = Field(8, ge=1)
    """Samples in one update, over all workers."""
    grows_batch: bool = False
    """Whether `batch` is only a default for one GPU, and may grow with the workers."""
    optimizer: Literal["muon", "sgd"] = "muon"
    learning_rate: float = Field(0.004, gt=0)
    patience: int = Field(30, ge=1)
    """Stop after this many epochs without a better score."""
    hold_out: float = Field(0.15, ge=0, lt=1)
    """The share of training photos that chooses the epoch and the thresholds, by whole groups."""
    augmentation: Augmentation = Augmentation()
    cached_views: int | None = Field(None, ge=0)
    """Repeat this many samples for each photo, and keep their ViT features. Else all are new."""
    seed: int = Field(0, ge=0)
    credit: tuple[str, ...] = ()
    skip_bad_labels: bool = False
    device: Literal["auto", "cpu", "cuda"] = "auto"
    workers: int = Field(1, ge=1)
    overwrite: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.batch < self.workers and not self.grows_batch:
            raise ValueError(f"a batch of {self.batch} cannot be shared by {self.workers} workers")
        variant = self.architecture.get("variant")
        if variant is not None and not STOCK_VARIANT.fullmatch(variant):
            raise ValueError(
                f"unknown variant {variant}: give yolov5, yolov8, yolo11, yolo12 or yolo26, "
                f"then n, s, m, l or x, or {MOBILENET_VARIANT}"
            )
        if self.tile_px and self.tile_px < _SMALLEST_TILE_PX:
            raise ValueError(f"tiles must be 0 (off) or {_SMALLEST_TILE_PX} px or more")
        if self.tile_px == 0 and self.close_up_classes:
            raise ValueError("a close-up class needs tiles, and they are turned off")
        if self.cached_views and not self.has_frozen_taps:
            raise ValueError("Only BladeYOLO without its Style-Injector has features to cache")
        return self

    @property
    def has_frozen_taps(self) -> bool:
        return self.kind == "bladeyolo" and not self.architecture.get("style_injector", True)

    @property
    def has_mobilenet(self) -> bool:
        if self.kind != "bladeyolo":
            return self.architecture.get("variant") == MOBILENET_VARIANT
        architecture = Architecture(**self.architecture)
        return architecture.is_balanced and architecture.detail_branch

    @property
    def starts_from_drawn_damage(self) -> bool:
        fits = self.kind == "bladeyolo" and self.has_mobilenet and self.backbone == DINOV2
        is_size_n = self.architecture.get("size", "n") == "n"
        return self.pretrained and fits and is_size_n and not self.start_from

    @property
    def starts_from_imagenet(self) -> bool:
        return self.has_mobilenet and not (self.start_from or self.starts_from_drawn_damage)

    @property
    def first_weights(self) -> str:
        """Where they come from, for a reader."""
        if self.start_from:
            return PurePath(self.start_from).name
        sources = {
            self.backbone: self.kind == "bladeyolo",
            MOBILENET: self.has_mobilenet,
            "drawn damage": self.starts_from_drawn_damage,
        }
        return ", ".join(name for name, is_used in sources.items() if is_used) or "scratch"

    def resume_key(self) -> dict[str, Any]:
        """What a checkpoint must share with a run to continue it. The hardware may change."""
        elsewhere = {"out", "data", "device", "workers", "overwrite", "patience", "credit", "mask"}
        return self.model_dump(mode="json", exclude=elsewhere | {"grows_batch"})


_PAPER_SGD = {"optimizer": "sgd", "learning_rate": 0.01, "warm_up_epochs": 3}
_DEFAULTS: dict[str, dict[str, Any]] = {
    "localizer": {
        "architecture": {"variant": "yolov5n"},
        "input_px": 256,
        "batch": 16,
        "warm_up_epochs": 3,
        "close_up_classes": (),
        "augmentation": Augmentation(
            mosaic_share=0.3,
            mixup_share=0.05,
            scale_range=(0.7, 2.0),
            shift=0.25,
            rotation_deg=45,
            quarter_turn_share=0.4,
            colour=0.4,
            noise_share=0.15,
        ),
    },
    "bladeyolo": {
        "architecture": {
            "size": "n",
            "design": "balanced",
            "tap_stride_px": 32,
            "style_injector": False,
        }
    },
    "yolo": {"architecture": {"variant": "yolo11n"}},
}
_PAPER_DETECTOR = _PAPER_SGD | {"epochs": 300, "patience": 300, "batch": 10, "resize": "letterbox"}
_PAPER: dict[str, dict[str, Any]] = {
    "localizer": _PAPER_SGD | {"patience": 100},
    "bladeyolo": _PAPER_DETECTOR
    | {
        "backbone": DINOV3,
        "architecture": {"size": "l", "style_injector": True, "mamba_mlps": True},
    },
    "yolo": _PAPER_DETECTOR | {"architecture": {"variant": "yolo12l"}},
}


def train_settings(kind: DetectorKind, *, paper: bool = False, **chosen: Any) -> TrainSettings:
    """Lay what is chosen over the kind's defaults, its paper's settings or the starting model's.

    A choice of None leaves the setting alone.
    """
    fields = _DEFAULTS[kind] | (_PAPER[kind] if paper else {})
    if start_from := chosen.get("start_from"):
        fields |= _inherited(start_from, kind, _given(chosen))
    fields["grows_batch"] = not paper and chosen.get("batch") is None
    architecture = fields["architecture"] | _given(chosen.get("architecture", {}))
    if architecture.get("design") == "balanced":  # At size n it costs a quarter more for no gain.
        architecture.setdefault("cross_mamba", architecture["size"] != "n")
    try:
        settings = TrainSettings(
            kind=kind, **fields | _given(chosen) | {"architecture": architecture}
        )
    except ValidationError as error:
        raise wrong_usage(error) from None
    if settings.starts_from_drawn_damage and chosen.get("learning_rate") is None:
        return settings.model_copy(update={"learning_rate": _RATE_AFTER_PRETRAINING})
    return settings


def wrong_usage(error: ValidationError) -> UsageError:
    first = error.errors()[0]
    cause = first["msg"].removeprefix("Value error, ")
    return UsageError(": ".join([*map(str, first["loc"]), cause]))


def _given(choices: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in choices.items() if value is not None}


def read_start(model: str, kind: DetectorKind) -> SavedModel:
    """The model that training starts from, as one of the kind that is trained."""
    saved = read_model(model)
    if saved.card.kind == "ultralytics" and kind != "bladeyolo":
        from bladeray.models.imported.start import as_stock_yolo

        return as_stock_yolo(saved, kind)
    if saved.card.kind == "onnx":
        raise UsageError(f"{model} cannot be trained: give the .pt file that it was exported from")
    if saved.card.kind != kind:
        raise UsageError(
            f"{model} is a model of the kind {saved.card.kind}, "
            f"so a {kind} model cannot start from it"
        )
    return saved


def _inherited(model: str, kind: DetectorKind, chosen: dict[str, Any]) -> dict[str, Any]:
    card = read_start(model, kind).card
    weights = {"architecture": card.architecture, "learning_rate": 0.001}
    if card.imported_from:
        variant = card.architecture["variant"]
        if chosen.get("architecture", {}).get("variant") not in (None, variant):
            raise UsageError(f"{model} is a {variant}: leave --variant out")
        if kind == "localizer":  # Whole blades need far fewer pixels than the checkpoint had.
            return weights
    inherited = card.view.model_dump(include={"input_px", "resize"})
    inherited["mask"] = card.view.mask or "none"
    inherited["catch_all_class"] = card.catch_all_class
    if card.view.tile_px:  # With another input, tiles keep their scale and not their size.
        input_px = chosen.get("input_px", card.view.input_px)
        inherited["tile_px"] = round(card.view.tile_px * input_px / card.view.input_px)
    elif card.training.get("settings", {}).get("tile_px") == 0:
        inherited["tile_px"] = None if chosen.get("close_up_classes") else 0
    if card.backbone:
        inherited["backbone"] = card.backbone.name
    return inherited | weights
