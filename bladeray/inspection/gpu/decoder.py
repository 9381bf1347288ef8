"""Photos into a GPU's memory: decoded by a CPU core while one is free, and else by nvJPEG."""

import queue
import threading
from concurrent.futures import Future
from weakref import WeakKeyDictionary

import torch
import torch.nn.functional as F
from torch import Tensor

from bladeray.inspection.gpu.device import Gpu
from bladeray.photo.decode import Photo

_LARGEST_BATCH = 16


class Decoder:
    """Safe to call from several threads, each with a photo of its own."""

    def __init__(self, gpu: Gpu, cores: int) -> None:
        self._gpu = gpu
        self._free_cores = threading.Semaphore(cores)
        self._held: WeakKeyDictionary[Photo, dict[int, Tensor]] = WeakKeyDictionary()
        self._waiting: queue.SimpleQueue[tuple[bytes, Future[Tensor | None]]] = queue.SimpleQueue()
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
        decoded: Future[Tensor | None] = Future()
        self._waiting.put((file, decoded))
        if (full := decoded.result()) is None:
            return None
        reduction = photo.reduction(at_least_px)
        image = _reduced(full.permute(1, 2, 0), reduction)
        pixels = image.cpu().numpy()  # For the report's crops and its check of sharpness.
        if (pixels[-1] == pixels[-1, 0]).all():  # Where the data ends early, the rest is flat.
            return None
        photo.adopt(reduction, pixels)
        return image

    def _decode_batches(self) -> None:
        """A batch is whatever arrived while the last was decoded."""
        while True:
            batch = [self._waiting.get()]
            while len(batch) < _LARGEST_BATCH and not self._waiting.empty():
                batch.append(self._waiting.get())
            self._answer(batch)

    def _answer(self, batch: list[tuple[bytes, Future[Tensor | None]]]) -> None:
        images: list[Tensor | None]
        try:
            with self._gpu.beside_the_networks():
                files = [torch.frombuffer(bytearray(file), dtype=torch.uint8) for file, _ in batch]
                images = [*self._gpu.decode_jpegs(files)]
        except Exception:  # One bad file fails its batch, as does a full GPU. The cores take over.
            images = [None] * len(batch)
        for (_, decoded), image in zip(batch, images, strict=True):
            decoded.set_result(image)


def _reduced(image: Tensor, by: int) -> Tensor:
    """Means of blocks, with sides rounded up, as a JPEG decoder reduces."""
    if by > 1:
        means = F.avg_pool2d(image.permute(2, 0, 1).float(), by, ceil_mode=True)
        image = means.round().to(torch.uint8).permute(1, 2, 0)
    return image.contiguous()
