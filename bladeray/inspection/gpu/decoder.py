"""Photos into a GPU's memory, decoded by a CPU core or by nvJPEG, whichever is free first."""

import logging
import queue
import threading
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from bladeray.inspection.gpu.device import Gpu
from bladeray.photo.decode import Photo, Pixels

_CORE, _NVJPEG = 0, 1
"""A free core is taken first."""
_NVJPEG_PLACES = 4
"""Enough for it to have the next photos at hand. Any more would wait there while cores idle."""

_log = logging.getLogger(__name__)


class _Request(NamedTuple):
    file: bytes
    reduction: int
    images: Future[tuple[Tensor, Tensor] | None]
    """Reduced, and at full size."""


class Decoder:
    """Safe to call from several threads, each with a photo of its own."""

    def __init__(self, gpu: Gpu, cores: int) -> None:
        self._gpu = gpu
        self._free: queue.PriorityQueue[int] = queue.PriorityQueue()
        for place in [_CORE] * cores + [_NVJPEG] * _NVJPEG_PLACES:
            self._free.put(place)
        self._held: WeakKeyDictionary[Photo, dict[int, Tensor]] = WeakKeyDictionary()
        self._waiting: queue.SimpleQueue[_Request] = queue.SimpleQueue()
        self._has_failed = False
        threading.Thread(target=self._decode_batches, name="nvjpeg", daemon=True).start()

    def image(self, photo: Photo, at_least_px: int | None) -> Tensor:
        """Height x width x RGB, kept as long as the photo is. Raises UnreadablePhotoError."""
        held, reduction = self._held.setdefault(photo, {}), photo.reduction(at_least_px)
        if reduction not in held:
            nearest = max((by for by in held if by < reduction), default=None)
            with self._gpu.beside_the_networks():
                if nearest:
                    held[reduction] = _reduced(held[nearest], reduction // nearest)
                    # The report's pictures come from these, and a download costs a core nothing.
                    photo.adopt_shrunk(reduction, self._gpu.download([held[reduction]])[0])
                else:
                    held[reduction] = self._decoded(photo, at_least_px)
        return held[reduction]

    def _decoded(self, photo: Photo, at_least_px: int | None) -> Tensor:
        place = self._free.get()
        try:
            if place == _NVJPEG and (image := self._by_nvjpeg(photo, at_least_px)) is not None:
                return image
            return self._gpu.upload(torch.from_numpy(photo.pixels(at_least_px)))
        finally:
            self._free.put(place)

    def _by_nvjpeg(self, photo: Photo, at_least_px: int | None) -> Tensor | None:
        """None for any doubtful file: only the CPU's decoder can say what is wrong with one."""
        if (file := photo.plain_jpeg()) is None:
            return None
        reduction = photo.reduction(at_least_px)
        self._waiting.put(request := _Request(file, reduction, Future()))
        if (images := request.images.result()) is None:
            return None
        image, full_size = images
        pixels = self._downloaded(image)  # For the report's crops and its check of sharpness.
        if (pixels[-1] == pixels[-1, 0]).all():  # Where the data ends early, the rest is flat.
            return None
        photo.adopt(reduction, pixels, partial(self._downloaded, full_size))
        return image

    def _downloaded(self, image: Tensor) -> Pixels:
        with self._gpu.beside_the_networks():
            return self._gpu.download([image.contiguous()])[0]

    def _decode_batches(self) -> None:
        """A batch is whatever arrived while the last was decoded."""
        while True:
            self._answer([self._waiting.get() for _ in range(max(self._waiting.qsize(), 1))])

    def _answer(self, batch: list[_Request]) -> None:
        for request, images in zip(batch, self._images(batch), strict=True):
            request.images.set_result(images)

    def _images(self, batch: list[_Request]) -> list[tuple[Tensor, Tensor] | None]:
        try:
            with self._gpu.beside_the_networks(unshared=True):
                files = [torch.frombuffer(bytearray(x.file), dtype=torch.uint8) for x in batch]
                decoded = (each.permute(1, 2, 0) for each in self._gpu.decode_jpegs(files))
                return [
                    (_reduced(full_size, request.reduction), full_size)
                    for full_size, request in zip(decoded, batch, strict=True)
                ]
        except Exception as error:  # One bad file fails its batch, as does a full GPU.
            if not self._has_failed:
                cause = str(error).strip().partition("\n")[0]
                _log.warning("nvJPEG failed. Whenever it does, the CPU decodes instead: %s", cause)
            self._has_failed = True
            return [None] * len(batch)


def _reduced(image: Tensor, by: int) -> Tensor:
    """Means of blocks, with sides rounded up, as a JPEG decoder reduces.

    In half precision, since a float32 copy is four times the photo.
    """
    if by == 1:
        return image.contiguous()
    means = avg_pool2d(image.permute(2, 0, 1)[None].half(), by, ceil_mode=True)
    return means[0].add_(0.5).permute(1, 2, 0).to(torch.uint8).contiguous()
