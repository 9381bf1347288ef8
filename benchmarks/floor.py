"""The least time that this machine could take: decoding, plus FLOPs at its matrix rate."""

import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import torch

from bladeray.inspection.runtime.backend import usable_cores
from bladeray.models.blade_mask import INPUT_PX
from bladeray.photo.decode import open_photo

_PRODUCT_SIDE = 2048


def seconds(work: Callable[[], object]) -> float:
    started_s = time.perf_counter()
    work()
    return time.perf_counter() - started_s


@cache
def matrix_gflops_per_s() -> float:
    """Of a large float32 product, on every core."""
    torch.set_num_threads(usable_cores())
    matrix = torch.rand(_PRODUCT_SIDE, _PRODUCT_SIDE)
    return 2 * _PRODUCT_SIDE**3 / 1e9 / min(seconds(lambda: matrix @ matrix) for _ in range(5))


def decode_s(files: Sequence[Path], at_least_px: int | None) -> float:
    """For each photo, if all cores shared the work."""
    photos = [open_photo(file.read_bytes()) for file in files]
    return seconds(lambda: [x.pixels(at_least_px) for x in photos]) / len(photos) / usable_cores()


def vit_small_gflops(tokens: int) -> float:
    """Twelve blocks of 384 channels: their linear layers, and attention's two products."""
    return 12 * (24 * tokens * 384**2 + 4 * tokens**2 * 384) / 1e9


def mask_gflops() -> float:
    return vit_small_gflops((INPUT_PX // 16) ** 2 + 1)


def above_floor(taken_s: float, gflops: float, decoding_s: float = 0) -> str:
    floor_s = decoding_s + gflops / matrix_gflops_per_s()
    return (
        f"{taken_s / floor_s:.2f} times the float32 floor of {1000 * floor_s:.0f} ms "
        f"({gflops:.1f} GFLOPs at {matrix_gflops_per_s():.0f} a second)"
    )
