"""What lies on the paint: oil, grease, insects, droppings and grime. Only oil is a defect."""

import numpy as np
from numpy.random import Generator

from bladeray.datasets.drawing.layer import BROWN, LOOK_ALIKE, SOOT, WHITE, Layer, one_of
from bladeray.datasets.drawing.shapes import (
    axes,
    blurred,
    dome,
    fractal,
    grain,
    lines,
    log_uniform,
    polygons,
    ribbon,
    step,
    wander,
    widened,
)

_GREASES = (SOOT, (0.14, 0.13, 0.11), (0.22, 0.18, 0.12), (0.3, 0.24, 0.16))
_GRIMES = (BROWN, (0.25, 0.23, 0.2), (0.45, 0.38, 0.25), (0.15, 0.15, 0.14), (0.3, 0.33, 0.22))


def oil(rng: Generator, length_px: float, width_px: float) -> Layer:
    """A black run with a wet, rounded edge, which widens as it is flung along x."""
    layer = Layer(length_px, width_px)
    shape, (x, y) = layer.shape, axes(layer.shape)
    course = 0.25 * grain(rng, (1, shape[1]), length_px / 2) + rng.uniform(-0.5, 0.5) * (1 - x) / 2
    reach = 0.08 + rng.uniform(0.2, 0.5) * (x + 1) - np.abs(y - course)
    reach = reach + grain(rng, shape, length_px / 7, width_px / 3) * rng.uniform(0.05, 0.16)
    inside = (dome(shape, 8) * 12).clip(0, 1)
    layer.paint(one_of(rng, *_GREASES), step(reach + 0.3, 2) * inside * rng.uniform(0, 0.4))
    pool = step(reach, rng.uniform(5, 14)) * inside
    layer.paint(one_of(rng, SOOT, (0.1, 0.1, 0.11)), pool * rng.uniform(0.7, 0.97))
    layer.label("oil_leakage", widened(pool > 0.4, width_px / 12))
    return layer


def oil_film(rng: Generator, length_px: float) -> Layer:
    """Oil from close by: an amber film that parts into rivulets, darker along their rims."""
    layer = Layer(length_px, length_px * rng.uniform(0.25, 0.6))
    shape, (x, _) = layer.shape, axes(layer.shape)
    rivulets = grain(
        rng, shape, length_px * rng.uniform(0.5, 1.5), layer.size[1] / rng.uniform(6, 16)
    )
    wet = step(dome(shape, 3) * 2.5 - 0.9 + rivulets * (0.4 + 0.3 * x), 4) * (dome(shape, 3) > 0)
    colour = one_of(rng, (0.45, 0.28, 0.06), (0.25, 0.15, 0.05), (0.12, 0.09, 0.05))
    layer.paint(colour, wet * (rng.uniform(0.55, 0.85) + 0.1 * rivulets))
    layer.paint(SOOT, (wet - blurred(wet, 2)) * rng.uniform(0.3, 1.2))
    layer.label("oil_leakage", widened(wet > 0.5, 3))
    return layer


def drip(rng: Generator, length_px: float) -> Layer:
    """A drop of grease or a crushed insect, which the airflow has combed out along x."""
    layer = Layer(length_px, length_px * 0.6 + 8)
    shape, start = layer.shape, layer.size * (0.05, 0.5)
    colour, bend = one_of(rng, *_GREASES), rng.normal(0, 0.07)
    width_px = max(1.2, length_px * log_uniform(rng, 0.012, 0.07))
    end = layer.size * (0.97, rng.normal(0.5, 0.1))
    path = wander(rng, start, end, bend, 0.02)
    along = np.linspace(0, 1, len(path))
    widths_px = width_px * np.minimum(along * 25, 1) ** 0.5 * (1 - along) ** rng.uniform(0.5, 3)
    fade = (1 - (axes(shape)[0] + 1) / 2) ** rng.uniform(0.3, 1.3)
    body = blurred(polygons(shape, [ribbon(path, widths_px)]), rng.uniform(0.5, 0.6 + width_px / 3))
    if rng.random() < 0.55:
        fan = rng.normal(0, length_px * rng.uniform(0.02, 0.09), (rng.integers(3, 14), 2))
        hairs = [path + along[:, None] ** rng.uniform(1.3, 2.5) * each for each in fan]
        combed = lines(shape, hairs, 0.6)
        layer.paint(colour, (combed * 0.5 + blurred(combed, 2.5)) * fade * rng.uniform(0.3, 0.9))
    uneven = 1 + grain(rng, shape, 6, 2) * rng.uniform(0, 0.25)
    layer.paint(colour, body * fade * uneven * rng.uniform(0.4, 0.95))
    layer.label(LOOK_ALIKE, widened(layer.rgba[3] > 0.12, 2))
    return layer


def blot(rng: Generator, length_px: float) -> Layer:
    """A small splash of grease or mud, with droplets round it."""
    layer = Layer(length_px * 1.6, length_px * 1.6 * log_uniform(rng, 0.25, 1))
    shape, body = layer.shape, dome(layer.shape)
    colour = one_of(rng, *_GREASES)
    layer.paint(one_of(rng, *_GRIMES), body.clip(min=0) * rng.uniform(0, 0.6))
    specks = grain(rng, shape, rng.uniform(1.5, 2 + length_px / 6)) * rng.uniform(0.06, 0.25)
    splash = step(body - 0.5 + specks, rng.uniform(2, 7)) * (body > 0)
    thinning = 1 - (axes(shape)[0] + 0.5).clip(0, 1) * rng.uniform(0, 0.9)
    clots = 1 + grain(rng, shape, rng.uniform(2, 5)) * rng.uniform(0, 0.45)
    layer.paint(colour, splash * thinning * clots * rng.uniform(0.4, 0.95))
    layer.label(LOOK_ALIKE, widened(body > 0.4, 1))
    return layer


def dropping(rng: Generator, length_px: float) -> Layer:
    layer = Layer(length_px, length_px * log_uniform(rng, 0.15, 0.7))
    body = dome(layer.shape)
    splat = body - 0.35 + 0.15 * grain(rng, layer.shape, length_px / 3, layer.size[1] / 4)
    layer.paint(one_of(rng, WHITE), step(splat, 5) * (body > 0) * rng.uniform(0.5, 0.95))
    layer.paint(one_of(rng, *_GRIMES), step(splat - 0.45, 4) * rng.uniform(0, 0.7))
    layer.label(LOOK_ALIKE, splat > 0)
    return layer


def smudge(rng: Generator, length_px: float) -> Layer:
    """A broad, thin patch of dirt, through which the paint still shows."""
    layer = Layer(length_px, length_px * rng.uniform(0.25, 0.8))
    shape = layer.shape
    body = (dome(shape) * rng.uniform(1.5, 5)).clip(0, 1)
    wisps = fractal(rng, shape, length_px * rng.uniform(0.2, 1), length_px * rng.uniform(0.03, 0.2))
    layer.paint(one_of(rng, *_GRIMES), body * (1 + 0.4 * wisps) * rng.uniform(0.12, 0.45))
    layer.label(LOOK_ALIKE, body > 0.6)
    return layer


def thick_dirt(rng: Generator, length_px: float) -> Layer:
    """As dark as a light scorch, but with no core and no edge."""
    layer = Layer(length_px, length_px * rng.uniform(0.25, 0.8))
    shape, body = layer.shape, dome(layer.shape)
    clumps = fractal(rng, shape, length_px * rng.uniform(0.15, 0.5), layer.size[1] / 4)
    cover = (body * 2.5 + 0.35 * clumps - 0.3).clip(0, 1) * (body * 6).clip(0, 1)
    specks = grain(rng, shape, log_uniform(rng, 2, 20), rng.uniform(1.5, 4))
    opacity = cover * (1 + 0.15 * clumps + specks * rng.uniform(0.05, 0.3)) * rng.uniform(0.4, 0.65)
    layer.paint(one_of(rng, *_GRIMES), opacity)
    layer.label(LOOK_ALIKE, cover > 0.4)
    return layer


def runs(rng: Generator, length_px: float) -> Layer:
    """A fan of thin trails, which rain has washed out of a joint or a drain hole."""
    layer = Layer(length_px, length_px * rng.uniform(0.3, 0.9))
    count, bend = rng.integers(3, 25), rng.normal(0, 0.08)
    starts = np.column_stack([np.full(count, 0.03), rng.normal(0.5, rng.uniform(0, 0.15), count)])
    ends = np.column_stack([rng.uniform(0.4, 1, count), rng.normal(0.5, 0.14, count)])
    paths = [
        wander(rng, start * layer.size, end * layer.size, bend, 0.04)
        for start, end in zip(starts, ends, strict=True)
    ]
    trails = blurred(lines(layer.shape, paths, log_uniform(rng, 0.8, 4)), rng.uniform(0.7, 2.2))
    fade = (1 - axes(layer.shape)[0]) / 2
    layer.paint(one_of(rng, *_GRIMES, *_GREASES), trails * fade * rng.uniform(0.25, 0.7))
    layer.label(LOOK_ALIKE, widened(layer.rgba[3] > 0.08, 2))
    return layer


def soil(rng: Generator, layer: Layer, edge_y: float) -> float:
    """Weather a whole surface, most near its leading edge. Returns the grime's mean opacity."""
    shape, (width_px, height_px) = layer.shape, layer.size
    from_edge = np.abs(axes(shape)[1] - np.float32(edge_y))
    near = np.exp(-from_edge / np.float32(log_uniform(rng, 0.15, 2.5)))
    grime = grain(rng, shape, log_uniform(rng, 30, 300)) * log_uniform(rng, 0.004, 0.04) + 0.03
    if rng.random() < 0.5:
        grime += np.exp(-((from_edge / np.float32(rng.uniform(0.08, 0.5))) ** 2)) * rng.uniform(
            0, 0.4
        )
    if rng.random() < 0.5:
        streaks = fractal(rng, shape, log_uniform(rng, 2, 14), log_uniform(rng, 15, 250))
        grime += (streaks + 0.5).clip(min=0) * near * log_uniform(rng, 0.02, 0.16)
    if rng.random() < 0.45:
        speck_px = log_uniform(rng, 1.5, 6)
        specks = grain(rng, shape, speck_px, speck_px * log_uniform(rng, 1, 4))
        specks = specks + near * rng.uniform(0.3, 1.6) - rng.uniform(1.2, 3.4)
        grime += (specks * rng.uniform(0.15, 0.5)).clip(0, rng.uniform(0.2, 0.55))
    if rng.random() < 0.35:
        slant, bend = rng.normal(0, 1.5), rng.normal(0, 0.06)
        starts = rng.uniform(0, 1, (rng.integers(10, 140), 2)) * layer.size
        moves = rng.uniform(0.1, 0.5, (len(starts), 1)) * min(height_px, width_px) * (slant, 1)
        paths = [wander(rng, a, a + run, bend, 0.06) for a, run in zip(starts, moves, strict=True)]
        flow = blurred(lines(shape, paths, rng.uniform(0.8, 3)), rng.uniform(0.6, 2))
        grime += flow * (1 + 0.5 * grain(rng, shape, 25)) * rng.uniform(0.04, 0.25)
    layer.paint(one_of(rng, *_GRIMES), grime.clip(max=0.7))
    return float(grime.clip(0, 1).mean())
