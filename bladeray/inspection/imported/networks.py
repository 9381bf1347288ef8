"""Runs an imported model on images of height x width x RGB, which may differ in size."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from bladeray.inspection.runtime.backend import Device, compile_network, usable_cores
from bladeray.models.folder import SavedModel
from bladeray.models.imported.layout import Layout
from bladeray.models.imported.reading import naming_faults
from bladeray.photo.decode import Pixels

if TYPE_CHECKING:
    from torch import nn

ImageOutputs = Sequence[NDArray[np.float32]]
_IMAGES_PER_CORE = 4
_IMAGES_ON_GPU = 16


class ImportedNetwork(ABC):
    batch_size: int

    @abstractmethod
    def __call__(self, images: Sequence[Pixels]) -> list[ImageOutputs]: ...


class OnnxNetwork(ImportedNetwork):
    """Always on the CPU, with an image for each core."""

    def __init__(self, saved: SavedModel, threads: int | None) -> None:
        from bladeray.models.imported.onnx_file import OnnxGraph

        threads = threads or usable_cores()
        self.batch_size = _IMAGES_PER_CORE * threads
        with naming_faults(saved.card.name):
            self._graph = OnnxGraph(saved.weights)
        self._cores = ThreadPoolExecutor(threads)

    def __call__(self, images: Sequence[Pixels]) -> list[ImageOutputs]:
        return [*self._cores.map(self._graph, images)]


class CheckpointNetwork(ImportedNetwork):
    """On a CPU, square inputs of the full size run as a compiled graph, and so all tiles do.

    Untiled photos come in too many shapes to compile each, so they run in PyTorch. On a GPU all
    do, in float32: in half precision, ultralytics' heads give boxes that are pixels off.
    """

    def __init__(
        self, saved: SavedModel, device: Device, threads: int | None, lowest_score: float
    ) -> None:
        self._saved, self._device, self._threads = saved, device, threads or usable_cores()
        self.batch_size = _IMAGES_PER_CORE * self._threads if device == "cpu" else _IMAGES_ON_GPU
        self._eager: nn.Module | None = None
        self._eager_in_use = threading.Lock()
        self._compiled, self._compiled_shape = None, None
        layout = Layout(**saved.card.architecture)
        if device == "cpu" and (side_px := layout.width_px) == layout.height_px:

            def build() -> "nn.Module":
                from bladeray.models.imported.checkpoint import pixel_network

                return pixel_network(saved, side_px, lowest_score)

            key = f"{saved.network_key} {lowest_score}"
            self._compiled = compile_network(build, side_px, device, threads, key)
            self._compiled_shape = (side_px, side_px, 3)

    def __call__(self, images: Sequence[Pixels]) -> list[ImageOutputs]:
        outputs: dict[int, ImageOutputs] = {}
        for shape in {image.shape for image in images}:
            places = [place for place, image in enumerate(images) if image.shape == shape]
            run = (shape == self._compiled_shape and self._compiled) or self._in_pytorch
            batched = run([images[place] for place in places])
            outputs.update(zip(places, zip(*batched, strict=True), strict=True))
        return [outputs[place] for place in range(len(images))]

    def _in_pytorch(self, images: Sequence[Pixels]) -> list[NDArray[np.float32]]:
        import torch

        from bladeray.models.imported.checkpoint import pixel_network

        with self._eager_in_use, torch.no_grad():
            if self._eager is None:
                torch.set_num_threads(self._threads)
                self._eager = pixel_network(self._saved).to(self._device)
            batch = torch.from_numpy(np.stack(images)).to(self._device)
            # Singly on a CPU, so that an answer is the same in any batch.
            parts = map(self._eager, batch.split(1 if self._device == "cpu" else len(batch)))
            return [torch.cat(output).cpu().numpy() for output in zip(*parts, strict=True)]
