"""Ultralytics' own YOLO architectures: the localizer, and the baselines."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor
from ultralytics.nn.tasks import DetectionModel, yaml_model_load

from bladeray.models.detector import Detector


class LayeredYolo(Detector):
    """Runs a list of layers, each of which names those that feed it."""

    def __init__(self, layers: Any) -> None:
        super().__init__()
        self.layers = layers[:-1]
        self.head = layers[-1]
        self._head_sources = layers[-1].f

    def pyramid(self, images: Tensor, taps: Sequence[Tensor] | None = None) -> list[Tensor]:
        outputs = [images]

        def inputs_of(sources: int | list[int]) -> Tensor | list[Tensor]:
            # A layer's `f` counts earlier layers from 0, or back from the latest.
            if isinstance(sources, int):
                return outputs[sources + 1 if sources >= 0 else sources]
            return [outputs[each + 1 if each >= 0 else each] for each in sources]

        for layer in self.layers:
            outputs.append(layer(inputs_of(layer.f)))
        return list(inputs_of(self._head_sources))


class StockYolo(LayeredYolo):
    """`variant` is a name such as yolov5n, yolov8s, yolo11n or yolo12l."""

    def __init__(self, variant: str, class_count: int) -> None:
        # YOLO26 gets the head of the others, which is the one that the loss can train.
        head = {"nc": class_count, "end2end": False, "reg_max": 16}
        layout = yaml_model_load(f"{variant}.yaml") | head
        super().__init__(DetectionModel(layout, verbose=False).model)
