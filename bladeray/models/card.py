"""`model.json`: what a model is, how it saw its photos, and how well it did."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, field_validator

from bladeray.models.kinds import KINDS, ModelKind

FORMAT_VERSION = 1
DEFAULT_MASK = "blade-mask"
DEFAULT_BANK = "blade-bank"
DINOV2 = "vit_small_patch14_dinov2.lvd142m"
"""The backbone of the starters, and so of the default bank."""
DEFAULT_THRESHOLD = ModelKind.default_threshold
"""For a class whose threshold was never chosen."""


class BackboneReference(BaseModel, frozen=True):
    """Frozen weights that the model needs and does not hold."""

    name: str
    sha256: str


class View(BaseModel, frozen=True):
    """How photos were shown to the network in training, and so how they must be shown in use."""

    input_px: int = Field(gt=0, le=4096)
    resize: Literal["stretch", "letterbox"] = "stretch"
    """How a whole frame becomes the square input."""
    tile_px: int | None = Field(default=None, ge=0)
    """The side, in the photo's own pixels, of the tiles that suit it. With 0 it has no tiles."""
    close_up_classes: tuple[str, ...] = ()
    """The classes that it may report from a tile. With none named, it may report any."""
    mask: str | None = DEFAULT_MASK
    """The blade mask that places a detector's tiles. With None, all of a photo counts as blade."""


class DecisionThresholds(BaseModel, frozen=True):
    """The least that a classifier needs before it acts."""

    probability: float = Field(ge=0, le=1)
    likeness: float = Field(ge=-1, le=1)
    """Cosine similarity to the nearest reviewed spot, under the key that model.json has for it."""


class ClassifierCard(BaseModel, frozen=True):
    """What a detector has learnt from reviews, to name or dismiss its findings."""

    outputs: tuple[str, ...] = Field(min_length=1)
    """With "none" for what reviewers rejected."""
    embedding_space: str
    """Embeddings from another bank would mean nothing to it."""
    overruled_classes: tuple[str, ...] = ()
    """The detector's classes that reviewers corrected. It judges these and unusual spots only."""
    to_name: DecisionThresholds = DecisionThresholds(probability=0.7, likeness=0.5)
    to_dismiss: DecisionThresholds = DecisionThresholds(probability=0.8, likeness=0.5)


class ModelCard(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    name: str
    kind: str
    classes: tuple[str, ...] = Field(min_length=1)
    """What the network was trained to find."""
    view: View
    architecture: dict[str, Any] = {}
    """The arguments that rebuild the networks of this kind."""
    backbone: BackboneReference | None = None
    thresholds: dict[str, Annotated[float, Field(ge=0, le=1)]] = {}
    """The lowest confidence that is reported, by class."""
    catch_all_class: str | None = None
    """A class such as `damage`, which gives way where another class names the same box."""
    bank: str | None = DEFAULT_BANK
    """The ordinary blade surface that unusual spots differ from. With None, none are sought."""
    classifier: ClassifierCard | None = None
    training: dict[str, Any] = {}
    credit: tuple[str, ...] = ()
    scores: dict[str, Any] = {}

    @field_validator("kind")
    @classmethod
    def _is_known(cls, kind: str) -> str:
        if kind not in KINDS:
            raise ValueError(f"this bladeray knows only {', '.join(KINDS)}")
        return kind

    def threshold(self, label: str) -> float:
        return self.thresholds.get(label, self.traits.default_threshold)

    @property
    def traits(self) -> ModelKind:
        return KINDS[self.kind]

    @property
    def has_scan(self) -> bool:
        return self.traits.has_selective_scan and self.architecture.get("cross_mamba", True)

    @property
    def mask_in_use(self) -> str | None:
        return self.view.mask if self.traits.uses_mask else None

    @property
    def bank_in_use(self) -> str | None:
        """A bank fits only its own backbone's tokens, and the Style-Injector alters them."""
        if self.traits.unusual_spots != "from_bank" or self.backbone is None:
            return None
        fits = self.bank != DEFAULT_BANK or self.backbone.name == DINOV2
        return self.bank if fits and not self.architecture.get("style_injector", True) else None

    @property
    def seeks_unusual(self) -> bool:
        return self.traits.unusual_spots == "built_in" or self.bank_in_use is not None

    @property
    def drawn_classes(self) -> tuple[str, ...]:
        """Those that it learnt from drawn damage alone."""
        return tuple(self.training.get("drawn_classes", ()))

    @property
    def imported_from(self) -> str | None:
        """The name of the file that ultralytics wrote."""
        return self.training.get("imported_from")

    @property
    def named_classes(self) -> tuple[str, ...]:
        """What it can be said to look for: its own classes, and those that a review taught well."""
        learnt = self.scores.get("review", {}).get("learnt_classes", ()) if self.classifier else ()
        return (*self.classes, *learnt)
