"""The names by which a sweep knows its models, such as `yolo11n` or `bladeyolo-s:style+mamba`."""

import hashlib
import re
from dataclasses import dataclass, field
from typing import Any, Literal

from bladeray.errors import UsageError
from bladeray.models.folder import SavedModel, read_model
from bladeray.models.imported.reading import is_model_file
from bladeray.storage.location import open_store
from bladeray.training.settings import (
    STOCK_VARIANT,
    DetectorKind,
    TrainSettings,
    read_start,
    train_settings,
)

_MODULES = {"style": "style_injector", "detail": "detail_branch", "mamba": "cross_mamba"}
_PRETRAINED = "pretrained"
_BLADEYOLO = re.compile(r"bladeyolo(?:-(?P<size>[nsl]))?(?::(?P<modules>.*))?")
_LONGEST_STEM = 40
_ABLATION = ("none", "style", "style+detail", "style+detail+mamba")


@dataclass(frozen=True)
class SweptModel:
    name: str
    """One spelling for each network, so that a rerun recognises it."""
    kind: Literal["bladeyolo", "yolo", "scn", "given"]
    """A given model is scored as it is, and not trained."""
    architecture: dict[str, Any] = field(default_factory=dict)
    file: str | None = None
    """The checkpoint that it starts from, or the given model."""
    pretrained: bool = False
    """Whether a BladeYOLO starts from the weights that were learnt from drawn damage."""


def parse_model(text: str, *, paper: bool = False) -> SweptModel:
    """What a name leaves open is as `bladeray train` would have it."""
    if is_model_file(text):
        return SweptModel(f"given:{_file_name(read_model(text))}", "given", file=_absolute(text))
    name = text.strip().lower()
    if name == "scn":
        return SweptModel(name, "scn")
    if name == "yolo":
        name = _settings("yolo", paper).architecture["variant"]
    if STOCK_VARIANT.fullmatch(name):
        return SweptModel(name, "yolo", {"variant": name})
    if not (parts := _BLADEYOLO.fullmatch(name)):
        raise UsageError(
            f"Unknown model {text!r}: give bladeyolo-n, -s or -l, a stock YOLO such as yolo11n, "
            "yolov8s or yolo12l, mobilenetv4, scn, or a .pt or .onnx file"
        )
    defaults = _settings("bladeyolo", paper, size=parts["size"])
    size = defaults.architecture["size"]
    usual = [
        module for module, switch in _MODULES.items() if defaults.architecture.get(switch, True)
    ]
    usual += [_PRETRAINED] * defaults.starts_from_drawn_damage
    listed = usual if parts["modules"] is None else parts["modules"].split("+")
    chosen = [word for word in (*_MODULES, _PRETRAINED) if word in listed]
    if listed != ["none"] and {*chosen} != {*listed}:
        raise UsageError(
            f"In {text!r}, put none after the colon, or join by + any of "
            f"{', '.join(_MODULES)} and {_PRETRAINED}"
        )
    architecture = {"size": size} | {switch: word in chosen for word, switch in _MODULES.items()}
    can_start = _settings("bladeyolo", paper, **architecture).starts_from_drawn_damage
    if _PRETRAINED in chosen and not can_start:
        raise UsageError(f"In {text!r}, pretrained needs size n, detail, and no paper preset")
    suffix = "" if chosen == usual else f":{'+'.join(chosen) or 'none'}"
    name = f"bladeyolo-{size}{suffix}"
    return SweptModel(name, "bladeyolo", architecture, pretrained=_PRETRAINED in chosen)


def starting_from(file: str) -> SweptModel:
    start = read_start(file, "yolo")
    name = f"{start.card.architecture['variant']}:from-{_file_name(start)}"
    return SweptModel(name, "yolo", start.card.architecture, _absolute(file))


def ablation_of(model: SweptModel, *, paper: bool = False) -> list[SweptModel]:
    """The rows of the paper's Table III: YOLO12 of that size, then one more module at a time."""
    if model.kind != "bladeyolo":
        return [model]
    size = model.architecture["size"]
    names = [f"yolo12{size}", *(f"bladeyolo-{size}:{modules}" for modules in _ABLATION)]
    if model.pretrained:
        names.append(f"{names[-1]}+{_PRETRAINED}")
    return [parse_model(name, paper=paper) for name in names]


def _absolute(model: str) -> str:
    """Workers start in another directory."""
    return open_store(model).location


def _file_name(saved: SavedModel) -> str:
    """Most files are called best.pt, and a file that has changed must not pass as finished."""
    stem = re.sub(r"[^\w-]", "_", saved.card.name, flags=re.ASCII)[:_LONGEST_STEM]
    return f"{stem}-{hashlib.sha256(saved.weights).hexdigest()[:6]}"


def _settings(kind: DetectorKind, paper: bool, **architecture: Any) -> TrainSettings:
    return train_settings(kind, paper=paper, data=[""], out="", architecture=architecture)
