"""Photos into a GPU's memory: decoded by a CPU core while one is free, and else by nvJPEG."""

import logging
import queue
import threading
from concurrent.futures import Future
from typing import NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from bladeray.inspection.gpu.device import Gpu
from bladeray.photo.decode import Photo

_LARGEST_BATCH = 16
_FULL_BATCH_BYTES = 512 * 2**20
"""nvJPEG decodes at full size, whatever reduction is wanted."""

_log = logging.getLogger(__name__)


class _Request(NamedTuple):
    file: bytes
    decoded_bytes: int
    reduction: int
    image: Future[Tensor | None]


class Decoder:
    """Safe to call from several threads, each with a photo of its own."""

    def __init__(self, gpu: Gpu, cores: int) -> None:
        self._gpu = gpu
        self._free_cores = threading.Semaphore(cores)
        self._held: WeakKeyDictionary[Photo, dict[int, Tensor]] = WeakKeyDictionary()
        self._waiting: queue.SimpleQueue[_Request] = queue.SimpleQueue()
        self._has_failed = False
        threading.Thread(target=self._decode_batches, name="nvjpeg", daemon=True).start()

    def image(self, photo: Photo, at_least_px: int | None) -> Tensor:
        """Height x width x RGB, kept as long as the photo is. Raises UnreadablePhotoError."""
        held, reduction = self._held.setdefault(photo, {}), photo.reduction(at_least_px)
        if reduction not in held:
            finest = min(held, default=reduction)
            with self._gpu.beside_the_networks():
                if finest < reduction:
                    held[reduction] = _reduced(held[finest], reduction // finest)
                else:
                    held[reduction] = self._decoded(photo, at_least_px)
        return held[reduction]

    def _decoded(self, photo: Photo, at_least_px: int | None) -> Tensor:
        on_a_core = self._free_cores.acquire(blocking=False)
        try:
            if not on_a_core and (image := self._by_nvjpeg(photo, at_least_px)) is not None:
                return image
            return self._gpu.upload(torch.from_numpy(photo.pixels(at_least_px)))
        finally:
            if on_a_core:
                self._free_cores.release()

    def _by_nvjpeg(self, photo: Photo, at_least_px: int | None) -> Tensor | None:
        """None for any doubtful file: only the CPU's decoder can say what is wrong with one."""
        if (file := photo.plain_jpeg()) is None:
            return None
        reduction = photo.reduction(at_least_px)
        request = _Request(file, 3 * photo.width_px * photo.height_px, reduction, Future())
        self._waiting.put(request)
        if (image := request.image.result()) is None:
            return None
        pixels = image.cpu().numpy()  # For the report's crops and its check of sharpness.
        if (pixels[-1] == pixels[-1, 0]).all():  # Where the data ends early, the rest is flat.
            return None
        photo.adopt(reduction, pixels)
        return image

    def _decode_batches(self) -> None:
        """A batch is whatever arrived while the last was decoded."""
        while True:
            batch = [self._waiting.get()]
            while not _is_full(batch) and not self._waiting.empty():
                batch.append(self._waiting.get())
            for request, image in zip(batch, self._images(batch), strict=True):
                request.image.set_result(image)

    def _images(self, batch: list[_Request]) -> list[Tensor | None]:
        try:
            with self._gpu.beside_the_networks(unshared=True):
                files = [torch.frombuffer(bytearray(x.file), dtype=torch.uint8) for x in batch]
                return [
                    _reduced(full.permute(1, 2, 0), request.reduction)
                    for full, request in zip(self._gpu.decode_jpegs(files), batch, strict=True)
                ]
        except Exception as error:  # One bad file fails its batch, as does a full GPU.
            if not self._has_failed:
                cause = str(error).strip().partition("\n")[0]
                _log.warning("nvJPEG failed. Whenever it does, the CPU decodes instead: %s", cause)
            self._has_failed = True
            return [None] * len(batch)


def _is_full(batch: list[_Request]) -> bool:
    size_bytes = sum(each.decoded_bytes for each in batch)
    return len(batch) >= _LARGEST_BATCH or size_bytes >= _FULL_BATCH_BYTES


def _reduced(image: Tensor, by: int) -> Tensor:
    """Means of blocks, with sides rounded up, as a JPEG decoder reduces. `by` is 8 at most.

    Rows and columns are added up in 16 bits, since a float copy is four times the photo.
    """
    if by == 1:
        return image.contiguous()
    sums = _row_sums(_row_sums(image, by).transpose(0, 1), by).transpose(0, 1)
    down, across = (_row_sums(image.new_ones(side), by) for side in image.shape[:2])
    counts = torch.outer(down, across)[..., None]
    return sums.add_(counts // 2).floor_divide_(counts).to(torch.uint8).contiguous()


def _row_sums(image: Tensor, by: int) -> Tensor:
    sums = image[::by].to(torch.int16, copy=True)
    for first in range(1, by):
        rows = image[first::by]
        sums[: len(rows)].add_(rows)
    return sums
