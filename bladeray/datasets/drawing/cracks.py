"""Cracks, from a hairline to an edge that has split open. Each runs along its layer's x."""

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
    Points,
    blurred,
    dome,
    fractal,
    grain,
    lines,
    log_uniform,
    polygons,
    ribbon,
    slit,
    step,
    wander,
    widened,
)
from bladeray.datasets.texture import Field

_LABEL_MARGIN_PX = 3


def hairline(rng: Generator, length_px: float) -> Layer:
    layer = Layer(length_px, 0.5 * length_px + 12)
    path = _across(rng, layer, rng.normal(0, 0.04), log_uniform(rng, 0.03, 0.7))
    branches = []
    for _ in range(rng.choice([0, 0, 0, 1, 2, 4])):
        start, turn = path[rng.integers(len(path))], rng.normal(0, 0.8) + np.pi * rng.integers(2)
        run = length_px * rng.uniform(0.06, 0.25) * np.array([np.cos(turn), np.sin(turn)])
        branches.append(wander(rng, start, start + run, rng.normal(0, 0.1), 0.5))
    width_px = log_uniform(rng, 0.4, 2.5 + length_px / 90)
    gap = np.maximum(
        polygons(layer.shape, [slit(rng, path, width_px)]), lines(layer.shape, branches, 0.7)
    )
    if rng.random() < 0.3:
        chips = blurred(gap, rng.uniform(1.5, 3)) * (1 + grain(rng, layer.shape, 6, 3))
        layer.paint(one_of(rng, *UNDERCOATS, *LAMINATES, WHITE), step(chips - 0.3) * (chips > 0.1))
    _open(rng, layer, gap, rng.uniform(0.4, 1))
    return layer


def open_crack(rng: Generator, length_px: float) -> Layer:
    """A gap that shows the dark inside, with broken laminate along its lips."""
    layer = Layer(length_px, 0.5 * length_px + 12)
    path = _across(rng, layer, rng.normal(0, 0.04), log_uniform(rng, 0.04, 0.6))
    width_px = max(2.5, length_px * log_uniform(rng, 0.015, 0.11))
    if rng.random() < 0.55:
        torn = polygons(layer.shape, [slit(rng, path, width_px * rng.uniform(1.3, 2.6))])
        torn = step(
            blurred(torn, width_px / 3) * (1 + 0.4 * fractal(rng, layer.shape, 14, 6)) - 0.5
        )
        layer.paint(mottled(rng, one_of(rng, *LAMINATES, WHITE), layer.shape, True), torn)
        layer.label("crack", torn > 0.5)
    beside = [
        _near(rng, path, 2 * width_px, length_px * rng.uniform(0.1, 0.4), 0.15)
        for _ in range(rng.integers(0, 6))
    ]
    gap = polygons(layer.shape, [slit(rng, path, width_px)])
    _open(rng, layer, np.maximum(gap, lines(layer.shape, beside, 0.7)), rng.uniform(0.8, 1))
    if rng.random() < 0.5:
        fibres(rng, layer, path, width_px, int(rng.integers(2, 14)))
    return layer


def crazing(rng: Generator, length_px: float) -> Layer:
    """A row of short parallel cracks, as fatigue leaves."""
    layer = Layer(length_px, length_px * rng.uniform(0.4, 0.9))
    width_px, height_px = layer.size
    slant, jitter = rng.uniform(-0.6, 0.6), log_uniform(rng, 0.03, 0.4)
    gaps = []
    for x in np.linspace(0.2, 0.8, rng.integers(3, 9)) + rng.normal(0, 0.02):
        middle = np.array([x + rng.normal(0, 0.025), rng.normal(0.5, 0.05)]) * layer.size
        half = np.array([slant + rng.normal(0, 0.06), 1]) * height_px * rng.uniform(0.15, 0.4)
        path = wander(rng, middle - half, middle + half, rng.normal(0, 0.02), jitter)
        gaps.append(slit(rng, path, log_uniform(rng, 0.5, 1.5 + width_px / 35)))
    _open(rng, layer, polygons(layer.shape, gaps), rng.uniform(0.55, 1))
    layer.label("crack", widened(layer.labels > 0, width_px / 25))
    return layer


def star(rng: Generator, length_px: float) -> Layer:
    """Cracks that run out from a blow, or that meet as a T or an L."""
    layer = Layer(length_px, length_px)
    middle, count = layer.size * rng.uniform(0.35, 0.65, 2), rng.choice([2, 3, 3, 5, 8])
    apart = np.pi / 2 if count < 4 else 2 * np.pi / count
    gaps = []
    for turn in np.arange(count) * apart + rng.normal(0, 0.2, count):
        run = length_px * rng.uniform(0.2, 0.45) * np.array([np.cos(turn), np.sin(turn)])
        path = wander(rng, middle - run / 12, middle + run, rng.normal(0, 0.06), 0.35)
        gaps.append(slit(rng, path, log_uniform(rng, 0.6, 1.5 + length_px / 50)))
    _open(rng, layer, polygons(layer.shape, gaps), rng.uniform(0.5, 1))
    return layer


def weeping_crack(rng: Generator, length_px: float) -> Layer:
    """A nearly straight, broken hairline, which shows mostly by the dirt that it lets out."""
    layer = Layer(length_px, 0.2 * length_px + 14)
    path = _across(rng, layer, rng.normal(0, 0.01), log_uniform(rng, 0.03, 0.15))
    broken = step(grain(rng, layer.shape, length_px * rng.uniform(0.04, 0.2)) + 1, 1.5)
    gap = polygons(layer.shape, [slit(rng, path, log_uniform(rng, 0.8, 3))])
    reach_px = int(rng.integers(2, layer.shape[0] // 3))
    stain = np.maximum.reduce([np.roll(gap, n, 0) * (1 - n / reach_px) for n in range(reach_px)])
    runs = step(grain(rng, layer.shape, rng.uniform(2, 9), 60), 0.5)
    layer.paint(one_of(rng, BROWN, SOOT), blurred(stain * runs, 0.8) * rng.uniform(0.1, 0.5))
    _open(rng, layer, gap * (0.35 + 0.65 * broken), rng.uniform(0.45, 0.9))
    return layer


def split_edge(rng: Generator, length_px: float, width_px: float) -> Layer:
    """A bond line that has opened: a lifted shell, its shadow, and crumbling glue and paint."""
    layer = Layer(length_px, 2 * width_px + 8)
    path = _across(rng, layer, 0, rng.uniform(0.2, 1) * width_px / length_px * 3)
    bare = polygons(layer.shape, [slit(rng, path, width_px)])
    bare = step(blurred(bare, width_px / 8) + 0.15 * fractal(rng, layer.shape, width_px / 2) - 0.55)
    bare *= dome(layer.shape, 6) > 0.03
    layer.paint(mottled(rng, one_of(rng, *LAMINATES, *UNDERCOATS), layer.shape, True), bare)
    crumbs = fractal(rng, layer.shape, width_px * rng.uniform(0.3, 0.9), width_px * 0.25)
    crumbs -= rng.uniform(0.2, 1.2)
    layer.paint(SOOT, 0.7 * bare * step(crumbs + 0.3))
    layer.paint(one_of(rng, WHITE), bare * step(crumbs))
    layer.label("crack", bare > 0.5)
    wave = np.sin(np.linspace(0, rng.uniform(4, 18), len(path)) + rng.uniform(0, 6))
    lip = path + np.outer(width_px * (rng.uniform(-0.45, 0.45) + 0.12 * wave), (0, 1))
    gap = polygons(layer.shape, [slit(rng, lip, max(2.5, width_px * rng.uniform(0.12, 0.5)))])
    layer.paint(one_of(rng, SOOT, BROWN), blurred(gap, width_px / 7) * rng.uniform(0, 1.5))
    _open(rng, layer, gap, rng.uniform(0.85, 1))
    return layer


def fibres(rng: Generator, layer: Layer, path: Points, spread_px: float, count: int) -> None:
    """Pale strands of glass that stand out from a tear."""
    reach_px = float(np.ptp(path[:, 0]))
    strands = [
        _near(rng, path, spread_px, reach_px * rng.uniform(0.05, 0.3), rng.choice([0.25, 0.9]))
        for _ in range(count)
    ]
    outlines = [ribbon(each, np.linspace(spread_px / 12, 0, len(each))) for each in strands]
    colour = one_of(rng, WHITE, LAMINATES[0], LAMINATES[5])
    layer.paint(colour, polygons(layer.shape, outlines) * rng.uniform(0.5, 0.95))


def _across(rng: Generator, layer: Layer, bend: float, jitter: float) -> Points:
    return wander(rng, layer.size * (0.02, 0.5), layer.size * (0.98, 0.5), bend, jitter)


def _near(rng: Generator, path: Points, spread_px: float, length_px: float, turn: float) -> Points:
    middle = path[rng.integers(len(path) // 6, 5 * len(path) // 6)] + rng.normal(
        0, spread_px / 2, 2
    )
    angle = rng.normal(0, turn)
    half = length_px / 2 * np.array([np.cos(angle), np.sin(angle)])
    return wander(rng, middle - half, middle + half, rng.normal(0, 0.06), 0.15)


def _open(rng: Generator, layer: Layer, gap: Field, darkness: float) -> None:
    """Dirt gathers round a crack, and one of its lips catches the light."""
    if rng.random() < 0.45:
        stain = blurred(gap, rng.uniform(1.5, 6)) * rng.uniform(0.3, 1.3)
        layer.paint(one_of(rng, SOOT, BROWN), stain.clip(max=0.35))
    if rng.random() < 0.45:
        layer.paint(WHITE, np.roll(gap, rng.choice([-2, -1, 1, 2]), (0, 1)) * rng.uniform(0.3, 0.9))
    uneven = 1 + grain(rng, layer.shape, rng.uniform(5, 30)) * rng.uniform(0, 0.25)
    layer.paint(one_of(rng, SOOT, SOOT, (0.16, 0.12, 0.09)), gap * darkness * uneven)
    layer.label("crack", widened(gap > 0.3, _LABEL_MARGIN_PX))
