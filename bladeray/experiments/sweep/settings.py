"""Everything that decides what a sweep runs."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError

from bladeray.models.card import DEFAULT_MASK
from bladeray.training.settings import wrong_usage

_FOR_EVERY_DETECTOR = {"backbone", "input_px", "tile_px", "mask", "epochs", "batch", "cached_views"}


class SweepSettings(BaseModel, frozen=True, extra="forbid"):
    data: str
    out: str
    budgets: tuple[Annotated[float, Field(gt=0, le=100)], ...] = Field(
        (10, 20, 50, 70, 100), min_length=1
    )
    """In percent of the training photos."""
    models: tuple[str, ...] = ()
    """By default BladeYOLO and a stock YOLO for boxes, and the SCN for class folders."""
    starts: tuple[str, ...] = ()
    """Checkpoints, each of which adds a stock YOLO that starts from it."""
    seeds: tuple[Annotated[int, Field(ge=0)], ...] = Field((0, 1, 2), min_length=1)
    ablation: bool = False
    paper: bool = False
    classes: tuple[str, ...] = ()
    backbone: str | None = None
    input_px: int | None = None
    tile_px: int | None = None
    mask: str = DEFAULT_MASK
    epochs: int | None = None
    batch: int | None = None
    cached_views: int | None = None
    skip_bad_labels: bool = False
    device: Literal["auto", "cpu", "cuda"] = "auto"
    parallel: int | None = Field(None, ge=1)
    """Runs at once. By default one for each GPU, or for each core, up to eight."""
    overwrite: bool = False

    def detector_choices(self) -> dict[str, Any]:
        return self.model_dump(include=_FOR_EVERY_DETECTOR)

    def resume_key(self) -> dict[str, Any]:
        """What the runs in one folder must share, to be compared."""
        others = {"paper": self.paper, "classes": sorted(self.classes)}
        return self.detector_choices() | others | {"cached_views": self.cached_views or 0}


def sweep_settings(**chosen: Any) -> SweepSettings:
    """A choice of None leaves the setting at its default."""
    try:
        return SweepSettings(**{name: each for name, each in chosen.items() if each is not None})
    except ValidationError as error:
        raise wrong_usage(error) from None
