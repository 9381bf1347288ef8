"""What is known of an imported model, whichever file it came from. Needs no torch."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any, Literal

from pydantic import BaseModel, Field

from bladeray.errors import BladerayError
from bladeray.models.card import ModelCard, View
from bladeray.models.kinds import KINDS

LARGEST_FILE_MB = 1024


class UnusableModelError(BladerayError):
    """Its message is the cause alone. The caller knows the file's name."""


class Layout(BaseModel, frozen=True):
    """The `architecture` of an imported model's card."""

    output: Literal["anchors", "boxes", "queries"]
    """anchors: (x, y, w, h, scores...) x anchors, before NMS.
    boxes: rows of x0, y0, x1, y1, confidence and class, from an end-to-end head or built-in NMS.
    queries: RT-DETR's rows of x, y, w, h as shares of the input, confidence and class."""
    masks: bool
    """Each box is then followed by weights for the prototype masks of a second output."""
    width_px: int = Field(gt=0, le=4096)
    height_px: int = Field(gt=0, le=4096)
    stride_px: int | None = Field(gt=0, le=4096)
    """A smaller input's sides must be multiples of it. With None, the input has one size."""


def imported_card(file: str, kind: str, names: Any, layout: Layout, version: Any) -> ModelCard:
    if not isinstance(names, Mapping | list):
        raise UnusableModelError("it names no classes")
    classes = tuple(str(names[number]) for number in range(len(names)))
    if repeated := next((name for name in classes if classes.count(name) > 1), None):
        raise UnusableModelError(f"two of its classes are named {repeated}")
    return ModelCard(
        name=PurePath(file).stem,
        kind=kind,
        classes=classes,
        view=View(
            input_px=max(layout.width_px, layout.height_px),
            resize="stretch" if layout.output == "queries" else "letterbox",
        ),
        architecture=layout.model_dump(),
        thresholds=dict.fromkeys(classes, KINDS[kind].default_threshold),
        bank=None,
        training={"imported_from": file, "ultralytics": version and str(version)},
    )


def wrong_task(task: str) -> UnusableModelError:
    return UnusableModelError(
        f"its task is {task}, and only ultralytics' detect and segment models can be used"
    )
