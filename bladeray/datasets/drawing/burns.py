"""Lightning damage: scorch, soot and torn fibre."""

import numpy as np
from numpy.random import Generator

from bladeray.datasets.drawing.cracks import fibres
from bladeray.datasets.drawing.layer import BROWN, LAMINATES, SOOT, WHITE, Layer, mottled, one_of
from bladeray.datasets.drawing.shapes import (
    axes,
    blurred,
    dome,
    fractal,
    grain,
    lines,
    polygons,
    slit,
    step,
    wander,
    widened,
)


def puncture(rng: Generator, length_px: float) -> Layer:
    """A halo of scorch round a hole, where the laminate has burst."""
    layer = _scorched(rng, length_px, rng.uniform(0.4, 1), rng.uniform(0.55, 0.95))
    shape, reach = layer.shape, rng.uniform(0.1, 0.33)
    middle = layer.size * rng.normal(0.5, 0.05, 2)
    half = layer.size * (reach, rng.normal(0, 0.06))
    path = wander(rng, middle - half, middle + half, rng.normal(0, 0.06), 0.5)
    width_px = layer.size[1] * rng.uniform(0.08, 0.3)
    bare = blurred(polygons(shape, [slit(rng, path, width_px)]), width_px / 5)
    bare = step(bare * (1 + 0.4 * fractal(rng, shape, width_px / 2)) - 0.45)
    layer.paint(mottled(rng, one_of(rng, *LAMINATES, (0.7, 0.4, 0.15)), shape, True), bare)
    if rng.random() < 0.6:
        rim = np.abs(bare - blurred(bare, 1.2)) * 3 * step(grain(rng, shape, 5), 1)
        layer.paint(one_of(rng, WHITE), rim)
    hole = path[rng.integers(len(path) // 3 + 1) :][: len(path) * 2 // 3]
    layer.paint(SOOT, polygons(shape, [slit(rng, hole, width_px * rng.uniform(0.3, 0.8))]))
    if rng.random() < 0.75:
        fibres(rng, layer, path, width_px * rng.uniform(0.6, 1.6), int(rng.integers(4, 26)))
    return layer


def burst(rng: Generator, length_px: float) -> Layer:
    """A wide scorch that has burnt the resin away, and left flecks and tufts of white glass."""
    layer = _scorched(rng, length_px, rng.uniform(0.35, 1), rng.uniform(0.45, 0.95))
    shape, core = layer.shape, dome(layer.shape) - rng.uniform(0.15, 0.5)
    if rng.random() < 0.5:
        bare = step(core - 0.15 + 0.12 * fractal(rng, shape, length_px / 5))
        layer.paint(mottled(rng, one_of(rng, *LAMINATES), shape, True), bare * rng.uniform(0.5, 1))
    for angle in rng.uniform(0, np.pi) + np.array([0, np.pi / 2]):
        middles = layer.size * rng.normal(0.5, 0.15, (rng.integers(4, 50), 2))
        turns = angle + rng.normal(0, 0.2, len(middles))
        halves = np.column_stack([np.cos(turns), np.sin(turns)]) * length_px
        halves *= rng.uniform(0.005, 0.05, (len(middles), 1))
        flecks = lines(shape, [*np.stack([middles - halves, middles + halves], 1)], length_px / 170)
        layer.paint(one_of(rng, WHITE), flecks * step(core + 0.15) * rng.uniform(0.2, 0.8))
    char = core - 0.25 + 0.13 * fractal(rng, shape, length_px / 4, layer.size[1] / 8)
    layer.paint(SOOT, step(char, rng.uniform(4, 20)) * rng.uniform(0.6, 1))
    if rng.random() < 0.7:
        path = wander(rng, layer.size * (0.3, 0.5), layer.size * (0.7, 0.5), 0, 0.5)
        fibres(rng, layer, path, layer.size[1] * rng.uniform(0.1, 0.25), int(rng.integers(3, 18)))
    return layer


def soot(rng: Generator, length_px: float) -> Layer:
    """A black patch with a smoky edge, and at times the branching tracks of the arc."""
    layer = _scorched(rng, length_px, rng.uniform(0.22, 0.9), rng.uniform(0.85, 1.1))
    if rng.random() < 0.4:  # The airflow smears it.
        smear = dome(layer.shape, 3).clip(min=0) ** 0.5
        smear *= 1 + 0.35 * grain(rng, layer.shape, length_px / 2, 2 + length_px / 60)
        layer.paint(SOOT, smear * rng.uniform(0.1, 0.4))
    if rng.random() < 0.3:
        middle = layer.size / 2
        ends = middle + rng.uniform(-0.45, 0.45, (rng.integers(3, 10), 2)) * layer.size
        tracks = lines(layer.shape, [wander(rng, middle, end, 0, 1.2) for end in ends], 1.2)
        layer.paint(SOOT, tracks * 0.7 + blurred(tracks, 2))
    return layer


def soot_trail(rng: Generator, length_px: float) -> Layer:
    """A burnt receptor, from which the airflow has drawn a plume of soot along x."""
    layer = Layer(length_px, length_px * rng.uniform(0.25, 0.55))
    shape, (x, y) = layer.shape, axes(layer.shape)
    along, head = (x + 0.8) / 1.8, rng.uniform(0.15, 0.4)
    y = y - rng.normal(0, 0.12) * along**2
    spread = head + (rng.uniform(0.3, 0.7) - head) * along.clip(min=0)
    behind = along.clip(max=0) * 0.9 * layer.size[0] / layer.size[1] * 2
    away = np.hypot(y, behind) / spread
    wisps = 1 + grain(rng, shape, length_px / 2, 2 + length_px / 40) * rng.uniform(0.03, 0.25)
    fade = (1 - along.clip(0, 1) ** rng.uniform(1, 5)) * (
        1 - rng.uniform(0, 0.6) * along.clip(0, 1)
    )
    smoke = np.exp(-(away ** rng.uniform(2, 5))) * fade * wisps * rng.uniform(0.65, 1.1)
    layer.paint(one_of(rng, SOOT, SOOT, (0.14, 0.11, 0.08)), smoke)
    pit = np.hypot(y, along * 1.8 * layer.size[0] / layer.size[1] / rng.uniform(1, 2)) / head
    layer.paint(SOOT, step(0.75 - pit + 0.1 * grain(rng, shape, 4), rng.uniform(1.5, 5)))
    layer.label("lightning", widened(layer.rgba[3] > 0.22, 1))
    return layer


def _scorched(rng: Generator, length_px: float, aspect: float, darkness: float) -> Layer:
    layer = Layer(length_px, length_px * aspect)
    shape, (x, _) = layer.shape, axes(layer.shape)
    depth = dome(shape, rng.uniform(1.6, 2.8))
    ragged = fractal(rng, shape, length_px / 3) * rng.uniform(0.03, 0.12)
    wisps = grain(rng, shape, length_px * rng.uniform(0.05, 0.3), 2 + length_px / 50)
    depth = (depth - 0.12 + ragged + wisps * rng.uniform(0, 0.06)) * (10 * depth).clip(0, 1)
    heat = (depth * rng.uniform(2, 7)).clip(0, 1) * (1 + x * rng.uniform(-0.25, 0.25))
    if rng.random() < 0.55:
        layer.paint(one_of(rng, BROWN, (0.4, 0.3, 0.14)), (1.6 * heat).clip(max=0.85))
        heat *= (depth * rng.uniform(1.5, 4)).clip(0, 1)
    layer.paint(mottled(rng, one_of(rng, SOOT, (0.1, 0.09, 0.08)), shape), heat * darkness)
    layer.label("lightning", layer.rgba[3] > 0.25)
    return layer
