"""The real decoder, imaging and network classes, on tensors that have a shape and no content.

Each operator costs the host a launch and the GPU its estimated time. What comes back to the host
is replayed from a recording, which the CPU makes when it first meets a photo or a square.
"""

import threading
import time
import timeit
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
import xxhash
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

from bladeray.inspection.boxes import Detections
from bladeray.inspection.gpu.device import Step
from bladeray.inspection.gpu.imaging import Cut, GpuImaging
from bladeray.inspection.gpu.network import GpuNetwork, decode_batch
from bladeray.inspection.imaging import Image, Imaging
from bladeray.inspection.network import Outputs, Square
from bladeray.inspection.network_io import PADDING_GREY, resized
from bladeray.photo.decode import Photo, Pixels
from bladeray.photo.jpeg import Jpeg
from testkit.simulated_gpu import roofline
from testkit.simulated_gpu.clock import SIMULATING, Clock
from testkit.stand_in_gpu import StandIn

_decode_jpeg = Jpeg.decode
_HEADER_BYTES = 2**17
_PINNED_BYTES = 2**26


class SimulatedGpu(StandIn):
    resizing_type = torch.float16

    def __init__(self, recording: dict[Hashable, Any]) -> None:
        super().__init__(room=64)
        self.device, self.description = torch.device("meta"), "a simulated H100"
        self.clock, self._recording = Clock(), recording
        self._decodes: dict[Hashable, tuple[Pixels, float]] = {}
        self._pinned = np.ones(_PINNED_BYTES, np.uint8)
        self.asking = threading.local()
        """Its `photo` is the one whose pixels this thread is after."""

    @contextmanager
    def installed(self) -> Iterator[None]:
        """Cores only sleep for a JPEG too, for as long as they really took at first."""

        def decode(file: Jpeg, reduction: int, grey: bool = False) -> Pixels:
            pixels, duration_s = self.decoded(file, reduction, grey)
            self.clock.charge(duration_s)
            return pixels

        def as_decoding(method: Callable[..., Pixels]) -> Callable[..., Pixels]:
            def timed(photo: Photo, *arguments: Any) -> Pixels:
                self.asking.photo = photo
                with self.clock.step("decoding"):
                    return method(photo, *arguments)

            return timed

        with ExitStack() as patches:
            for name, replacement in {
                "bladeray.photo.jpeg.Jpeg.decode": decode,
                "bladeray.photo.decode.Photo.pixels": as_decoding(Photo.pixels),
                "bladeray.photo.decode.Photo.sharpest": as_decoding(Photo.sharpest),
                "bladeray.inspection.gpu.imaging.GpuImaging": _ReplayedImaging,
                "bladeray.inspection.gpu.network.GpuNetwork": _ReplayedNetwork,
                "bladeray.models.scan.operator.kernel_name": lambda _: "Numba",
            }.items():
                patches.enter_context(patch(name, replacement))
            yield

    def decoded(self, file: Any, reduction: int, grey: bool = False) -> tuple[Pixels, float]:
        with self.clock.doing(SIMULATING):
            if (key := (_key_of(file), reduction, grey)) not in self._decodes:
                decode = partial(_decode_jpeg, file, reduction, grey)
                duration_s = min(timeit.repeat(decode, timer=time.thread_time, repeat=2, number=1))
                self._decodes[key] = decode(), duration_s
        return self._decodes[key]

    def replayed(self, key: Hashable, record: Callable[[], Any]) -> Any:
        if key not in self._recording:
            self._recording[key] = record()
        return self._recording[key]

    @contextmanager
    def beside_the_networks(self, unshared: bool = False) -> Iterator[None]:
        with _Launches(self.clock):
            yield
        self.clock.wait_for_gpu()

    def upload(self, tensor: Tensor) -> Tensor:
        content = tensor.numpy().reshape(-1).view(np.uint8)[:_PINNED_BYTES]
        self._pinned[: len(content)] = content
        return torch.empty(tensor.shape, dtype=tensor.dtype, device=self.device)

    def download(self, tensors: Sequence[Tensor]) -> list[NDArray[Any]]:
        if [(each.ndim, each.dtype) for each in tensors] == [(3, torch.uint8)]:
            # A photo, which travels beside the networks' work.
            return [self.pixels_of(self.asking.photo, tensors[0].shape[1])]
        self.clock.launch(sum(each.nbytes for each in tensors) / roofline.PCIE_BYTES_PER_S)
        self.clock.wait_for_gpu()
        return [np.empty(len(each)) if each.is_meta else each.numpy() for each in tensors]

    def pixels_of(self, photo: Photo, width_px: int) -> Pixels:
        return self.decoded(photo._file, round(photo.width_px / width_px))[0]

    def decode_jpegs(self, files: Sequence[Tensor]) -> list[Tensor]:
        self.batches.append(len(files))
        with self.clock.doing(SIMULATING):
            headers = [Jpeg(each[:_HEADER_BYTES].numpy().tobytes()) for each in files]
        shapes = [(3, each.height_px, each.width_px) for each in headers]
        self.clock.catch_up()
        self.clock.nvjpeg.work(sum(h * w for _, h, w in shapes) / roofline.NVJPEG_PIXELS_PER_S)
        return [torch.empty(each, dtype=torch.uint8, device=self.device) for each in shapes]

    def compile(self, step: Step, inputs: Sequence[Tensor]) -> list[Callable[[], list[Tensor]]]:
        return [partial(step, batch) for batch in inputs]


class _Launches(TorchDispatchMode):
    def __init__(self, clock: Clock) -> None:
        super().__init__()
        self._clock = clock

    def __torch_dispatch__(
        self, operator: roofline.Operator, _: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        with self._clock.doing(SIMULATING):
            result = operator(*arguments, **options or {})
            if not roofline.is_kernel(operator):
                return result
            work_s = roofline.operator_s(operator, arguments, options or {}, result)
        self._clock.charge(roofline.LAUNCH_S)
        self._clock.launch(roofline.KERNEL_S + work_s)
        return result


class _ReplayedImaging(GpuImaging):
    """Notes on each tensor what it would show."""

    _gpu: SimulatedGpu

    def image(self, photo: Photo, at_least_px: int | None) -> Image:
        self._gpu.asking.photo = photo
        image = super().image(photo, at_least_px)
        with self._gpu.clock.doing(SIMULATING):
            image.key = _key_of(photo._file), tuple(image.shape)
            image.decode = partial(self._gpu.decoded, photo._file, photo.reduction(at_least_px))
        return image

    def made(self, squares: Sequence[Square]) -> Sequence[Square]:
        with _Launches(self._gpu.clock):
            made = super().made(squares)
        for each, cut in zip(made, squares, strict=True):
            each.cut = cut
        return made

    def arrays(self, squares: Sequence[Square]) -> Sequence[Pixels]:
        with _Launches(self._gpu.clock):
            super().arrays(squares)
        with self._gpu.clock.doing(SIMULATING):
            return [self._gpu.replayed(_key(x), partial(_on_the_cpu, x)) for x in squares]


class _ReplayedNetwork(GpuNetwork):
    _gpu: SimulatedGpu

    def __init__(self, module: nn.Module, side_px: int, gpu: SimulatedGpu) -> None:
        self._real, self._name = (
            module.eval(),
            (side_px, sum(map(torch.numel, module.parameters()))),
        )

        def measured() -> tuple[float, float, list[tuple[int, ...]]]:
            with roofline.NetworkCost() as cost:
                outputs = self._really(np.zeros((side_px, side_px, 3), np.uint8))
            return cost.per_batch_s, cost.per_square_s, [each.shape for each in outputs]

        self._per_batch_s, self._per_square_s, self._shapes = gpu.replayed(self._name, measured)
        super().__init__(nn.Identity(), side_px, gpu)
        self._in_use = _CountedLock(gpu.clock)  # type: ignore[assignment]

    def __call__(self, squares: Sequence[Square] | NDArray[np.uint8]) -> Outputs:
        with _Launches(self._gpu.clock):
            super().__call__(squares)
        return self._outputs(squares)

    def detect(
        self, squares: Sequence[Square], lowest_confidences: NDArray[np.float32]
    ) -> tuple[list[Detections], Outputs]:
        """Finding boxes needs values, so it runs on the CPU, on the anchors that can matter."""
        predictions, *others = self._outputs(squares)
        with self._gpu.clock.doing(SIMULATING):
            matter = (predictions[:, 4:] >= lowest_confidences[:, :, None]).any(axis=(0, 1))
            matter[0] = True
            inputs = torch.tensor(predictions[:, :, matter]), torch.tensor(lowest_confidences)
        with _Launches(self._gpu.clock):
            _, *on_the_device = self._run(squares)
            found = decode_batch(*inputs, self._gpu)
            self._gpu.download(on_the_device)
        return found, others

    def _step(self, batch: Tensor) -> list[Tensor]:
        self._gpu.clock.charge(roofline.LAUNCH_S)
        self._gpu.clock.launch(self._per_batch_s + len(batch) * self._per_square_s)
        return [torch.empty(len(batch), *each, device=batch.device) for each in self._shapes]

    def _outputs(self, squares: Sequence[Square] | NDArray[np.uint8]) -> Outputs:
        with self._gpu.clock.doing(SIMULATING):
            rows = [
                self._gpu.replayed((self._name, _key(x)), lambda x=x: self._really(_on_the_cpu(x)))  # type: ignore[misc]
                for x in squares
            ]
            return [*map(np.stack, zip(*rows, strict=True))]

    @torch.no_grad()
    def _really(self, square: Pixels) -> Outputs:
        outputs = self._real(torch.tensor(square)[None])
        return [each[0].numpy() for each in ([outputs] if isinstance(outputs, Tensor) else outputs)]


class _CountedLock:
    def __init__(self, clock: Clock) -> None:
        self._clock, self._lock = clock, threading.Lock()

    def __enter__(self) -> None:
        self._lock.acquire()
        self._held = self._clock.doing("lock")
        self._held.__enter__()

    def __exit__(self, *_: object) -> None:
        self._held.__exit__(None, None, None)
        self._lock.release()


def _key_of(file: Any) -> int:
    return xxhash.xxh3_64_intdigest(file.data[-_HEADER_BYTES:])


def _parts_of(square: Square) -> tuple[Cut, Any]:
    """Its recipe, and the whole image of which that holds a part."""
    cut = getattr(square, "cut", square)
    return cut, cut.image if cut.image._base is None else cut.image._base


def _key(square: Square) -> Hashable:
    cut, whole = _parts_of(square)
    part = cut.image.storage_offset(), tuple(cut.image.shape)
    return whole.key, part, cut.window_px, cut.size_px


def _on_the_cpu(square: Square) -> Pixels:
    cut, whole = _parts_of(square)
    top, left = divmod(cut.image.storage_offset() // 3, whole.shape[1])
    part = whole.decode()[0][top : top + cut.image.shape[0], left : left + cut.image.shape[1]]
    if cut.filter == "bicubic":
        return Imaging().crop(part, cut.window_px, cut.side_px)
    pixels = np.full((cut.side_px, cut.side_px, 3), PADDING_GREY, np.uint8)
    pixels[: cut.size_px[1], : cut.size_px[0]] = resized(part, *cut.size_px)
    return pixels
