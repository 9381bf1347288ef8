"""Open a checkpoint's pickle as plain data.

PyTorch's `weights_only` reader takes only listed classes, and each of those is replaced here by a
stand-in that merely keeps what it is given. So not even a listed class is called.
"""

import io
import threading
import zipfile
from typing import Any

import torch

from bladeray.models.imported.layers import LAYER_CLASSES
from bladeray.models.imported.layout import LARGEST_FILE_MB, UnusableModelError, wrong_task

_MODELS = "DetectionModel SegmentationModel RTDETRDetectionModel YOLOv10DetectionModel"
_OTHER_TASKS = {
    "ClassificationModel": "classify",
    "PoseModel": "pose",
    "OBBModel": "obb",
    "SemanticSegmentationModel": "semantic",
    "DepthModel": "depth",
    **dict.fromkeys(["WorldModel", "YOLOEModel", "YOLOESegModel"], "detection from prompts"),
}
_TRAINING_STATE = {
    "builtins": "getattr",  # How a fused layer's method is pickled.
    "pathlib": "PosixPath WindowsPath",
    "pathlib._local": "PosixPath WindowsPath",
    "numpy": "dtype ndarray",
    "numpy.core.multiarray": "scalar _reconstruct",
    "numpy._core.multiarray": "scalar _reconstruct",
    "torch.nn.modules.loss": "BCEWithLogitsLoss",
    "ultralytics.utils": "IterableSimpleNamespace",
    "ultralytics.yolo.utils": "IterableSimpleNamespace",
    "ultralytics.utils.loss": "v8DetectionLoss v8SegmentationLoss v10DetectLoss E2EDetectLoss "
    "E2ELoss BboxLoss DFLoss",
    "ultralytics.utils.tal": "TaskAlignedAssigner",
}
_DILLS_TYPE = "dill._dill._load_type"
"""Before 8.3, ultralytics saved with dill where that was installed, and dill names `set` so."""
_ALLOWED = {
    _DILLS_TYPE,
    *(f"{each.__module__}.{name}" for name, each in LAYER_CLASSES.items()),
    # Ultralytics 8.0 kept every layer in one module.
    *(f"ultralytics.nn.modules.{name}" for name in LAYER_CLASSES),
    *(f"ultralytics.nn.tasks.{name}" for name in _MODELS.split()),
    *(f"{module}.{name}" for module, names in _TRAINING_STATE.items() for name in names.split()),
}
_PYTORCHS_LIST_IN_USE = threading.Lock()


class _StandIn:
    def __init__(self, *_: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, dict):
            vars(self).update(state)


def unpickled(content: bytes) -> Any:
    """A layer becomes an object with its class's name and its attributes, and no methods."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(each.file_size for each in archive.infolist()) > LARGEST_FILE_MB * 2**20:
            raise UnusableModelError(f"it unpacks to more than {LARGEST_FILE_MB} MB")
    with _PYTORCHS_LIST_IN_USE:
        names = torch.serialization.get_unsafe_globals_in_checkpoint(io.BytesIO(content))
        _check_allowed({*names})
        with torch.serialization.safe_globals([(_stand_in_for(x), x) for x in names]):
            return torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)


def _stand_in_for(name: str) -> Any:
    if name == _DILLS_TYPE:
        return lambda _: set
    return type(name.rpartition(".")[2], (_StandIn,), {})


def _check_allowed(names: set[str]) -> None:
    for model, task in _OTHER_TASKS.items():
        if f"ultralytics.nn.tasks.{model}" in names:
            raise wrong_task(task)
    if any(name.startswith("models.yolo.") for name in names):
        raise UnusableModelError(
            "it comes from the separate YOLOv5 or YOLOv7 code, and not the ultralytics package"
        )
    if unlisted := sorted(names - _ALLOWED):
        raise UnusableModelError(
            f"it needs {', '.join(unlisted[:3])}, which bladeray does not allow, since a "
            "checkpoint could run any code that way. If you trust the file, export it where it "
            "was trained, with `yolo export format=onnx`, and give the .onnx file"
        )
