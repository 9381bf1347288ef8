"""The kernels of the custom ops in BladeYOLO's graph, for one image and without PyTorch."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


def scan(threads: int, signal: Floats, *by_direction: Floats) -> Floats:
    """As operators, size l's steps and states would take gigabytes."""
    from bladeray.models.scan.numba_loops import forward_loop, part_width, steps_loop

    channels = signal.shape[-1]
    sequence, width = signal.reshape(-1, channels), part_width(channels, threads)
    steps, result = np.empty_like(sequence), np.zeros_like(sequence)
    fill_steps, run = steps_loop(width), forward_loop(width)
    no_checkpoints = np.empty((0, 0, 0), np.float32)

    def scan_part(first: int) -> None:
        for codes, weight, bias, rates, writes, reads, order in zip(*by_direction, strict=True):
            fill_steps(codes, weight, bias[0], first, steps)
            run((sequence, steps, rates, writes[0], reads[0], order), first, no_checkpoints, result)

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(scan_part, range(0, channels, width)))
    return result.reshape(signal.shape)


def style_image(threads: int, images: Floats) -> Floats:
    from scipy import fft

    amplitudes = np.abs(fft.rfft2(images, workers=threads))
    return np.log1p(np.abs(fft.irfft2(amplitudes, images.shape[2:], workers=threads)))


KERNELS: dict[str, Callable[..., Floats]] = {"scan": scan, "style_image": style_image}
