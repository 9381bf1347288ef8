"""A detector or segmenter from the ONNX file that ultralytics exports."""

from ast import literal_eval
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

from bladeray.models.card import ModelCard
from bladeray.models.imported.layout import Layout, UnusableModelError, imported_card, wrong_task

_STANDARD_DOMAINS = ("", "ai.onnx")
_BOX_COLUMNS = 6


class OnnxGraph:
    """Runs on one core, and is safe to call from several threads."""

    def __init__(self, content: bytes) -> None:
        model = onnx.load_from_string(content)
        _check_self_contained(model)
        self.metadata = {each.key: each.value for each in model.metadata_props}
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4  # Errors are raised, and need not be printed too.
        # It would otherwise also take its own format, which the check above cannot see into.
        options.add_session_config_entry("session.load_model_format", "ONNX")
        self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        self.input = self._session.get_inputs()[0]

    def __call__(self, pixels: NDArray[np.uint8]) -> list[NDArray[np.float32]]:
        """The outputs for one image of height x width x RGB, with no axis for the batch."""
        dtype: Any = np.float16 if self.input.type == "tensor(float16)" else np.float32
        image = pixels.transpose(2, 0, 1).astype(dtype, order="C") / dtype(255)
        batch = self.input.shape[0] if isinstance(self.input.shape[0], int) else 1
        outputs = self._session.run(None, {self.input.name: np.repeat(image[None], batch, 0)})
        return [np.asarray(each[0], np.float32) for each in outputs]


def read_onnx(content: bytes, file: str) -> tuple[ModelCard, bytes]:
    graph = OnnxGraph(content)
    metadata = graph.metadata
    if not metadata.keys() >= {"task", "names", "imgsz"}:
        raise UnusableModelError(
            "it lacks the class names and the task that `yolo export format=onnx` records"
        )
    if metadata["task"] not in ("detect", "segment"):
        raise wrong_task(metadata["task"])
    if (channels := graph.input.shape[1]) != 3:
        raise UnusableModelError(f"it takes {channels}-channel images, and photos are RGB")
    layout, names = _layout(metadata, graph.input.shape[2:]), literal_eval(metadata["names"])
    card = imported_card(file, "onnx", names, layout, metadata.get("version"))
    outputs = graph(np.zeros((layout.height_px, layout.width_px, 3), np.uint8))
    if not _fits(outputs, layout, len(card.classes)):
        raise UnusableModelError(
            f"its output of {' x '.join(map(str, outputs[0].shape))} does not fit its "
            f"{len(card.classes)} classes: export it again with ultralytics 8.4"
        )
    return card, content


def _layout(metadata: dict[str, str], sides_px: list[Any]) -> Layout:
    is_fixed = all(isinstance(each, int) for each in sides_px)
    height_px, width_px = sides_px if is_fixed else literal_eval(metadata["imgsz"])
    is_detr = metadata.get("head") == "RTDETRDecoder"
    has_nms = literal_eval(metadata.get("args", "{}")).get("nms")
    is_final = has_nms or metadata.get("end2end") == "True"
    return Layout(
        output="queries" if is_detr else "boxes" if is_final else "anchors",
        masks=metadata["task"] == "segment",
        width_px=width_px,
        height_px=height_px,
        stride_px=None if is_fixed or is_detr else int(metadata["stride"]),
    )


def _fits(outputs: list[NDArray[np.float32]], layout: Layout, class_count: int) -> bool:
    predictions, prototypes = outputs[0], len(outputs[1]) if layout.masks else 0
    if layout.output == "anchors":
        return predictions.shape[:-1] == (4 + class_count + prototypes,)
    is_rows = predictions.shape[1:] == (_BOX_COLUMNS + prototypes,)
    return is_rows and bool(np.isin(predictions[:, 5], range(class_count)).all())


def _check_self_contained(message: Any) -> None:
    """At any depth, since tensors also sit in attributes, subgraphs and functions."""
    if isinstance(message, onnx.TensorProto):
        if message.data_location == onnx.TensorProto.EXTERNAL or message.external_data:
            raise UnusableModelError("it keeps weights in other files, which are never read")
        return
    if isinstance(message, onnx.NodeProto) and message.domain not in _STANDARD_DOMAINS:
        raise UnusableModelError(f"{message.domain}.{message.op_type} is not a standard operator")
    for field, value in message.ListFields():
        if field.message_type:
            for part in value if field.is_repeated else [value]:
                _check_self_contained(part)
