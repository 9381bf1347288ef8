"""`model.json`: what a model is, how it saw its photos, and how well it did."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

FORMAT_VERSION = 1
DEFAULT_MASK = "blade-mask"
DEFAULT_THRESHOLD = 0.25
"""For a class whose threshold was never chosen."""

Kind = Literal["localizer", "blade-mask", "scn", "bladeyolo", "yolo"]


class BackboneReference(BaseModel, frozen=True):
    """Frozen weights that the model needs and does not hold."""

    name: str
    sha256: str


class View(BaseModel, frozen=True):
    """How photos were shown to the network in training, and so how they must be shown in use."""

    input_px: int = Field(gt=0, le=4096)
    resize: Literal["stretch", "letterbox"] = "stretch"
    """How a whole frame becomes the square input."""
    tile_px: int | None = Field(default=None, gt=0)
    """The side, in the photo's own pixels, of the tiles that suit it."""
    close_up_classes: tuple[str, ...] = ()
    """The classes that it may report from a tile. With none named, it may report any."""
    mask: str | None = DEFAULT_MASK
    """The blade mask that places a detector's tiles. With None, all of a photo counts as blade."""


class ModelCard(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    name: str
    kind: Kind
    classes: tuple[str, ...] = Field(min_length=1)
    """What the model can report. Nothing else is checked."""
    view: View
    architecture: dict[str, Any] = {}
    """The arguments that rebuild the networks of this kind."""
    backbone: BackboneReference | None = None
    thresholds: dict[str, Annotated[float, Field(ge=0, le=1)]] = {}
    """The lowest confidence that is reported, by class."""
    catch_all_class: str | None = None
    """A class such as `damage`, which gives way where another class names the same box."""
    training: dict[str, Any] = {}
    credit: tuple[str, ...] = ()
    scores: dict[str, Any] = {}
