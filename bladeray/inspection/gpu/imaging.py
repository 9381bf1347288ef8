"""Crop and resize on the device, a batch at a time, to the pixels that a CPU would make.

Resizing is two matrix products, whose weights are those of OpenCV's and Pillow's filters.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from bladeray.inspection.gpu.decoder import Decoder
from bladeray.inspection.gpu.device import Gpu
from bladeray.inspection.imaging import Image, Imaging, crop_reach_px
from bladeray.inspection.network import Square
from bladeray.inspection.network_io import PADDING_GREY, fitted_size
from bladeray.models.card import View
from bladeray.photo.decode import Photo, Pixels

Filter = Literal["area", "linear", "bicubic"]
_PIXELS_AT_ONCE = 64_000_000
"""In half precision they take 0.4 GB."""
_MOST_CACHED_WEIGHTS = 32
_SURROUNDINGS_PX = 512
"""Small crops are resized from this much of their photo, so that all have one shape."""


@dataclass(frozen=True, slots=True)
class Cut:
    """A square that is yet to be made: a window of an image, resized into its top left corner."""

    image: Tensor
    window_px: tuple[float, ...]
    size_px: tuple[int, int]
    side_px: int
    filter: Filter


class GpuImaging(Imaging):
    def __init__(self, gpu: Gpu, cores: int) -> None:
        self._gpu, self._decoder = gpu, Decoder(gpu, cores)

    def image(self, photo: Photo, at_least_px: int | None) -> Image:
        return self._decoder.image(photo, at_least_px)

    def fitted(self, image: Image, view: View) -> Square:
        height_px, width_px, _ = image.shape
        size_px = fitted_size(width_px, height_px, view)
        shrinks = size_px[0] <= width_px and size_px[1] <= height_px
        window_px = (0, 0, width_px, height_px)
        return Cut(image, window_px, size_px, view.input_px, "area" if shrinks else "linear")

    def crop(self, image: Image, window_px: Sequence[float], side_px: int) -> Square:
        x0, y0, x1, y1 = window_px
        reach_px, (rows, columns, _) = crop_reach_px(window_px, side_px), image.shape
        if max(x1 - x0, y1 - y0) + 2 * reach_px < _SURROUNDINGS_PX:
            left = max(min(int(x0) - reach_px, columns - _SURROUNDINGS_PX), 0)
            top = max(min(int(y0) - reach_px, rows - _SURROUNDINGS_PX), 0)
            image = image[top : top + _SURROUNDINGS_PX, left : left + _SURROUNDINGS_PX]
            window_px = (x0 - left, y0 - top, x1 - left, y1 - top)
        return Cut(image, tuple(window_px), (side_px, side_px), side_px, "bicubic")

    def made(self, squares: Sequence[Square]) -> Sequence[Square]:
        return stacked(squares, self._gpu).unbind()

    def arrays(self, squares: Sequence[Square]) -> Sequence[Pixels]:
        return [*self._gpu.download([stacked(squares, self._gpu)])[0]] if squares else []


def stacked(squares: Sequence[Square] | NDArray[np.uint8], gpu: Gpu) -> Tensor:
    """Batch x side x side x RGB, on the device."""
    if isinstance(squares[0], Tensor):
        return torch.stack([*squares])
    if not isinstance(squares[0], Cut):
        return gpu.upload(torch.from_numpy(np.stack([*squares])))
    side_px, alike = squares[0].side_px, defaultdict(list)
    for place, cut in enumerate(squares):
        alike[cut.image.shape, cut.size_px, cut.filter].append(place)
    shape = (len(squares), side_px, side_px, 3)
    batch = torch.full(shape, PADDING_GREY, dtype=torch.uint8, device=gpu.device)
    for ((rows, columns, _), (width_px, height_px), _), places in alike.items():
        at_once = max(1, _PIXELS_AT_ONCE // (rows * columns))
        for start in range(0, len(places), at_once):
            some = places[start : start + at_once]
            resized = _resized([squares[place] for place in some], gpu)
            batch[gpu.upload(torch.tensor(some)), :height_px, :width_px] = resized
    return batch


def _resized(cuts: Sequence[Cut], gpu: Gpu) -> Tensor:
    images, first = torch.stack([cut.image for cut in cuts]), cuts[0]
    _, rows, columns, _ = images.shape
    if first.filter == "area" and first.size_px == (columns, rows):
        return images
    (width_px, height_px), kind = first.size_px, gpu.resizing_type
    if first.filter == "bicubic":
        windows = gpu.upload(torch.tensor([cut.window_px for cut in cuts], dtype=torch.float32))
        across = _weights(windows[:, 0], windows[:, 2], columns, width_px, first.filter).to(kind)
        down = _weights(windows[:, 1], windows[:, 3], rows, height_px, first.filter).to(kind)
    else:
        across = _whole_weights(columns, width_px, first.filter, images.device, kind)
        down = _whole_weights(rows, height_px, first.filter, images.device, kind)
    narrowed = torch.einsum("byxc,bwx->bywc", images.to(kind), across).clamp(0, 255)
    return torch.einsum("bywc,bhy->bhwc", narrowed, down).round().clamp(0, 255).to(torch.uint8)


@lru_cache(_MOST_CACHED_WEIGHTS)
def _whole_weights(
    old: int, new: int, filter: Filter, device: torch.device, kind: torch.dtype
) -> Tensor:
    """A survey's frames and tiles come in a few sizes."""
    start = torch.zeros(1, device=device)
    return _weights(start, start + old, old, new, filter).to(kind)


def _weights(starts: Tensor, ends: Tensor, old: int, new: int, filter: Filter) -> Tensor:
    """Batch x new pixels x old pixels, along one axis."""
    step = ((ends - starts) / new)[:, None, None]
    new_centres, old_centres = (torch.arange(n, device=starts.device) + 0.5 for n in (new, old))
    distances = (starts[:, None, None] + step * new_centres[:, None] - old_centres).abs()
    if filter == "area":
        weights = (step / 2 + 0.5 - distances).clamp(0, 1)
    elif filter == "linear":
        weights = (1 - distances).clamp(min=0)
    else:
        x = (distances / step.clamp(min=1)).clamp(max=2)
        weights = torch.where(x < 1, (1.5 * x - 2.5) * x * x + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2)
    return weights / weights.sum(2, keepdim=True)
