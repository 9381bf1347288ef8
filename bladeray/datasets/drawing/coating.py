"""Lost coating: erosion along the leading edge, bald patches and pin holes."""

import numpy as np
from numpy.random import Generator

from bladeray.datasets.drawing.layer import (
    BROWN,
    LAMINATES,
    SOOT,
    UNDERCOATS,
    WHITE,
    Layer,
    mottled,
    one_of,
)
from bladeray.datasets.drawing.shapes import (
    axes,
    blurred,
    dome,
    flakes,
    fractal,
    grain,
    log_uniform,
    step,
    widened,
)
from bladeray.datasets.texture import Field


def erosion(rng: Generator, length_px: float, width_px: float, on_colour: bool) -> Layer:
    """A band along x: pits at its fringe, which run together into bare laminate at its worst."""
    layer = Layer(length_px, width_px * 1.5 + 4)
    shape, (x, y) = layer.shape, axes(layer.shape)
    sway = grain(rng, (1, shape[1]), width_px * rng.uniform(1.5, 6))
    across = np.abs(y - 0.08 * sway) * 1.5
    if rng.random() < 0.15:  # An edge protection that holds, and wears away along both borders.
        across = np.abs(across - 0.65) * 3
    wear = (1 - across ** rng.uniform(1, 2.5)).clip(min=-1) - np.abs(x) ** rng.uniform(4, 14)
    wear = wear + grain(rng, shape, width_px * 2.5, width_px) * rng.uniform(0.03, 0.2)
    pit_px = log_uniform(rng, 1.8, max(2.5, width_px / 6))
    pits = _broken(rng, shape, pit_px * log_uniform(rng, 0.7, 3), pit_px)
    worst = rng.choice([rng.uniform(1.5, 2.2), rng.uniform(2.2, 3.5), rng.uniform(3.5, 7)])
    depth = (wear * worst + pits - 1.9) - 8 * (-wear).clip(min=0) - 9 * (dome(shape, 8) < 0.02)
    if rng.random() < 0.4:
        grime = wear.clip(0, 1) * (1 + 0.3 * grain(rng, shape, 4, width_px))
        layer.paint(one_of(rng, BROWN, SOOT), grime * rng.uniform(0.1, 0.5))
    _peel(rng, layer, depth, worst - 1.9, on_colour)
    lost = (depth > 0).astype(np.float32)
    layer.label("erosion", widened(blurred(lost, 2 * pit_px + 1) > 0.07, 1) & (wear > -0.1))
    return layer


def worn_band(rng: Generator, length_px: float, width_px: float, on_colour: bool) -> Layer:
    """Erosion that has worn right through, and lays the plies bare in long, feathered strips."""
    layer = Layer(length_px, width_px * 1.5 + 4)
    shape, (x, y) = layer.shape, axes(layer.shape)
    reach = 1 - np.abs(x) ** rng.uniform(2, 8) + 0.15 * grain(rng, (1, shape[1]), 3 * width_px)
    ragged = fractal(rng, shape, width_px * log_uniform(rng, 0.15, 1.5), width_px * 0.2 + 1)
    wear = (reach - 1.5 * np.abs(y)) * rng.uniform(3, 8) + ragged - 0.7
    depth = np.asarray(wear - 9 * (dome(shape, 8) < 0.02), np.float32)
    _peel(rng, layer, depth, float(depth.max()) * 0.7, on_colour)
    lost = step(depth, 3)
    for _ in range(rng.integers(1, 4)):
        plies = fractal(rng, shape, width_px * rng.uniform(1, 6), width_px * rng.uniform(0.08, 0.3))
        colour = one_of(rng, *LAMINATES, *UNDERCOATS, WHITE)
        layer.paint(colour, lost * step(plies - rng.uniform(0, 1), log_uniform(rng, 0.4, 3)) * 0.8)
    layer.label("erosion", widened(lost > 0.5, 2))
    return layer


def chips(rng: Generator, length_px: float, on_colour: bool) -> Layer:
    """A few small, sharp flakes, which lie together as hail or a rope leaves them."""
    layer = Layer(length_px, length_px * rng.uniform(0.35, 1))
    shape, body = layer.shape, dome(layer.shape)
    flake_px = max(2.5, length_px * rng.uniform(0.06, 0.2))
    depth = _broken(rng, shape, flake_px * log_uniform(rng, 1, 2.5), flake_px) + 3 * body - 1.7
    depth = np.maximum(depth, 12 * body - 9.5) - 9 * (body < 0.05)
    _peel(rng, layer, depth, 1, on_colour)
    layer.label("paint_off", blurred((depth > 0).astype(np.float32), flake_px / 2) > 0.15)
    return layer


def ground_patch(rng: Generator, length_px: float) -> Layer:
    """Skin that has been sanded or has peeled in sheets: pale terraces, one inside the other."""
    layer = Layer(length_px, length_px * rng.uniform(0.45, 1))
    shape, body = layer.shape, dome(layer.shape, rng.choice([2, 4, 10]))
    for number, level in enumerate(np.sort(rng.uniform(0.05, 0.5, 3)) * (0.3, 1, 1.3)):
        edge = body - level + fractal(rng, shape, length_px / 3) * rng.uniform(0.01, 0.07)
        lost = step(edge, length_px * log_uniform(rng, 0.1, 0.6)) * (body > 0)
        colour = one_of(rng, *(LAMINATES if number else UNDERCOATS[4:6]), *UNDERCOATS[::4], WHITE)
        layer.paint(mottled(rng, colour, shape, number > 0), lost * rng.uniform(0.6, 1))
        layer.paint(SOOT, np.abs(lost - np.roll(lost, 1, (0, 1))) * rng.uniform(0.1, 0.7))
        layer.label("paint_off", lost > 0.5)
    return layer


def bald_patch(rng: Generator, length_px: float, on_colour: bool) -> Layer:
    """Paint that has come away in one sheet or in a cluster of flakes."""
    layer = Layer(length_px, length_px * log_uniform(rng, 0.22, 1))
    shape, short_px = layer.shape, layer.size[1]
    body = dome(shape, rng.choice([1.3, 2, 2, 4, 8]))
    lump_px = short_px * rng.uniform(0.12, 0.5) + 1
    ragged = _broken(rng, shape, lump_px * log_uniform(rng, 0.6, 2.5), lump_px)
    depth = (body - 0.25) * log_uniform(rng, 2.2, 20) + ragged - 9 * (body < 0.02)
    _peel(rng, layer, depth, float(depth.max()) * 0.8, on_colour)
    layer.label("paint_off", blurred((depth > 0).astype(np.float32), 1 + short_px / 20) > 0.25)
    return layer


def pin_hole(rng: Generator, length_px: float) -> Layer:
    layer = Layer(3 * length_px, 3 * length_px * rng.uniform(0.7, 1))
    body = dome(layer.shape)
    layer.paint(one_of(rng, BROWN, SOOT), body.clip(min=0) ** 2 * rng.uniform(0, 0.7))
    hole = body - 0.67 + grain(rng, layer.shape, length_px / 2) * rng.uniform(0, 0.04)
    layer.paint(
        one_of(rng, SOOT, (0.15, 0.12, 0.1)), step(hole, 1.5 * length_px) * rng.uniform(0.7, 1)
    )
    layer.label("pin_hole", widened(hole > 0, 1))
    return layer


def _broken(rng: Generator, shape: tuple[int, ...], x_px: float, y_px: float) -> Field:
    angular = rng.choice([0, rng.uniform(0.4, 0.9)])
    smooth = fractal(rng, shape, x_px, y_px) * np.float32(np.sqrt(1 - angular**2))
    return smooth + flakes(rng, shape, x_px, y_px) * np.float32(angular) if angular else smooth


def _peel(rng: Generator, layer: Layer, depth: Field, deepest: float, on_colour: bool) -> None:
    """Each coat shows inside the last, and has a lit rim on one side and a shadow on the other."""
    pale = (WHITE, (0.8, 0.8, 0.8)) * (4 if on_colour else 0)
    top = one_of(rng, *UNDERCOATS[:4], *UNDERCOATS, *LAMINATES, *pale)
    if rng.random() < 0.07:
        top = one_of(rng, (0.85, 0.15, 0.13), (0.85, 0.4, 0.35))  # Some primers are red.
    deeper = np.sort(rng.uniform(0.25, 1, rng.integers(3) * (deepest > 0.6))) * deepest
    sun = rng.choice([-1, 1], 2) * (1 + (min(layer.shape) > 90) * rng.integers(2))
    for level in (0, *deeper):
        lost = step(depth - np.float32(level), 3)
        colour = one_of(rng, *LAMINATES, *UNDERCOATS, (0.85, 0.85, 0.8)) if level else top
        layer.paint(mottled(rng, colour, layer.shape, fibrous=rng.random() < 0.4), lost)
        rim = lost - np.roll(lost, sun, (0, 1))
        layer.paint(SOOT, rim * rng.uniform(0, 0.8))
        layer.paint(WHITE, -rim * rng.uniform(0, 0.8))
        depth = depth + grain(rng, layer.shape, min(layer.shape) / 3) * 0.15 * deepest * (depth > 0)
