"""What belongs on a blade, and can be mistaken for damage."""

import string

import cv2
import numpy as np
from numpy.random import Generator

from bladeray.datasets.drawing.layer import LOOK_ALIKE, SOOT, WHITE, Layer, one_of
from bladeray.datasets.drawing.shapes import (
    axes,
    blurred,
    dome,
    grain,
    lines,
    log_uniform,
    polygons,
    step,
    widened,
)

REDS = ((0.75, 0.12, 0.1), (0.85, 0.25, 0.2), (0.98, 0.42, 0.15), (0.55, 0.12, 0.12))
_METALS = ((0.45, 0.45, 0.46), (0.62, 0.62, 0.6), (0.3, 0.3, 0.3), (0.5, 0.42, 0.3))
_INKS = (SOOT, SOOT, (0.1, 0.2, 0.55), (0.1, 0.5, 0.4), *REDS[:2])


def receptor(rng: Generator, length_px: float) -> Layer:
    """A metal disc, a bolt, or the neat ring of a drain hole."""
    layer = Layer(length_px * 1.4, length_px * 1.4 * rng.uniform(0.7, 1))
    body, sharpness = dome(layer.shape), length_px / 2
    layer.paint(SOOT, step(body - 0.24, sharpness) * rng.uniform(0.1, 0.7))
    layer.paint(one_of(rng, *_METALS, WHITE), step(body - 0.33, sharpness))
    if rng.random() < 0.5:
        layer.paint(SOOT, step(body - rng.uniform(0.55, 0.85), sharpness) * rng.uniform(0.3, 0.9))
    layer.label(LOOK_ALIKE, body > 0.15)
    return layer


def lettering(rng: Generator, length_px: float) -> Layer:
    """A serial number, a label or a marker for photogrammetry."""
    text = "".join(
        rng.choice([*string.ascii_uppercase, *string.digits * 2, *"-+>"], rng.integers(1, 9))
    )
    font, weight = int(rng.choice([0, 2, 3, 4])), int(rng.integers(2, 7))
    (width_px, height_px), _ = cv2.getTextSize(text, font, 2, weight)
    ink = np.zeros((height_px + 24, width_px + 24), np.uint8)
    cv2.putText(ink, text, (12, height_px + 10), font, 2, (255,), weight, cv2.LINE_AA)
    layer = Layer(length_px, length_px * ink.shape[0] / ink.shape[1])
    everywhere = np.ones(layer.shape, np.float32)
    if rng.random() < 0.35:
        layer.paint(one_of(rng, WHITE, (0.9, 0.8, 0.15), *_METALS, *_INKS), everywhere)
    written = cv2.resize(ink, layer.shape[::-1], interpolation=cv2.INTER_AREA) / np.float32(255)
    layer.paint(one_of(rng, *_INKS), written * rng.uniform(0.5, 1))
    layer.label(LOOK_ALIKE, widened(layer.rgba[3] > 0.1, 3))
    return layer


def stickers(rng: Generator, length_px: float) -> Layer:
    """Strips of coloured tape, with which a crew marks a place."""
    layer = Layer(length_px, length_px * rng.uniform(0.5, 1))
    width_px = length_px * rng.uniform(0.05, 0.14)
    strips = [
        cv2.boxPoints((tuple(middle), (width_px * log_uniform(rng, 1, 6), width_px), turn_deg))
        for middle, turn_deg in zip(
            layer.size * rng.uniform(0.3, 0.7, (rng.integers(1, 5), 2)),
            rng.choice([0.0, 90.0], 4),
            strict=False,
        )
    ]
    layer.paint(one_of(rng, *_INKS, *_METALS), polygons(layer.shape, [*np.array(strips, float)]))
    layer.label(LOOK_ALIKE, widened(layer.rgba[3] > 0.1, 2))
    return layer


def studs(rng: Generator, length_px: float) -> Layer:
    """An even row of rivets, or the buttons of a strip that diverts lightning."""
    count = int(rng.integers(4, 16))
    stud = receptor(rng, max(2.5, length_px / count * rng.uniform(0.2, 0.6)))
    layer = Layer(length_px, stud.size[1] + 4)
    for x_px in (np.arange(count) + 0.5) * length_px / count:
        layer.place(stud, (x_px, layer.size[1] / 2))
    return layer


def repair(rng: Generator, length_px: float) -> Layer:
    """A neat patch of fresh paint or tape, in a shade that does not quite match."""
    layer = Layer(length_px, length_px * rng.uniform(0.3, 1))
    body = dome(layer.shape, rng.choice([2.5, 6, 30]))
    body = body - 0.1 + grain(rng, layer.shape, length_px / 3) * rng.uniform(0, 0.02)
    patch = step(body, log_uniform(rng, 8, length_px))
    tint = rng.uniform(0.6, 1) * rng.uniform(0.94, 1.04, 3)
    layer.paint(tint, patch * rng.uniform(0.3, 0.9))
    layer.paint(SOOT, np.abs(patch - blurred(patch, 1)) * rng.uniform(0, 0.8))
    layer.label(LOOK_ALIKE, body > 0)
    return layer


def seam(rng: Generator, length_px: float) -> Layer:
    """A mould line or a joint: even, and straight or smoothly curved from end to end."""
    layer = Layer(length_px, 14 + length_px * 0.1)
    along = np.linspace(-1, 1, 24)
    path = np.column_stack(
        [along + 1, 1 + rng.choice([0, rng.uniform(-0.6, 0.6)]) * (along**2 - 0.5)]
    )
    line = blurred(lines(layer.shape, [path * layer.size / 2], log_uniform(rng, 0.7, 3.5)), 0.7)
    layer.paint(WHITE, np.roll(line, 2, 0) * rng.uniform(0, 0.6))
    layer.paint(SOOT, line * log_uniform(rng, 0.1, 0.75))
    layer.label(LOOK_ALIKE, widened(line > 0.2, 2))
    return layer


def vortex_generators(rng: Generator, length_px: float, height_px: float) -> Layer:
    layer = Layer(length_px, height_px * 1.6)
    pitch_px, lean = height_px * rng.uniform(0.5, 1.2), rng.uniform(0.1, 0.4)
    fins = [
        np.array([[-0.07, 0.3], [0.07, 0.3], [lean * (-1) ** number, 1.3]]) * height_px + (x_px, 0)
        for number, x_px in enumerate(np.arange(pitch_px, length_px - pitch_px, pitch_px))
    ]
    teeth = polygons(layer.shape, fins)
    plate = step(dome(layer.shape, 30) - 0.1, height_px)
    layer.paint(one_of(rng, WHITE, _METALS[1]), plate * rng.uniform(0, 0.7))
    layer.paint(SOOT, np.roll(teeth, max(1, round(height_px / 9)), 1) * rng.uniform(0.25, 0.8))
    layer.paint(one_of(rng, WHITE, _METALS[1]), teeth)
    layer.label(LOOK_ALIKE, plate > 0.5)
    return layer


def louvre(rng: Generator, length_px: float) -> Layer:
    layer = Layer(length_px, length_px * rng.uniform(0.5, 1))
    slats = step(np.sin(axes(layer.shape)[1] * rng.uniform(10, 28)), 2)
    layer.paint(SOOT, slats * (dome(layer.shape, 20) > 0.05) * rng.uniform(0.5, 0.95))
    layer.label(LOOK_ALIKE, dome(layer.shape, 20) > 0.05)
    return layer


def edge_tape(rng: Generator, length_px: float, height_px: float) -> Layer:
    """A straight band that protects the leading edge, with dirt along its borders."""
    layer = Layer(length_px, height_px + 6)
    x, y = axes(layer.shape)
    band = step(1 - np.abs(y) - 5 / layer.size[1], layer.size[1] / 2) * (np.abs(x) < 0.995)
    colour = one_of(rng, WHITE, (0.75, 0.72, 0.6), *_METALS[:3], (0.12, 0.12, 0.12))
    layer.paint(colour, band * rng.uniform(0.15, 0.9))
    border = np.abs(band - blurred(band, 1.2)) * (1 + 0.4 * grain(rng, layer.shape, 12, 3))
    layer.paint(SOOT, border * rng.uniform(0, 1.2))
    layer.label(LOOK_ALIKE, band > 0.5)
    return layer


def tip_cap(rng: Generator, layer: Layer, length_px: float) -> None:
    """Metal over the last of the span, which catches lightning."""
    x, y = axes(layer.shape)
    cap = step((x - 1 + rng.normal(0, 0.02) * y) * layer.size[0] / 2 + length_px, 1)
    layer.paint(one_of(rng, *_METALS, (0.18, 0.18, 0.18)), cap)
    layer.label(LOOK_ALIKE, cap > 0.5)


def stripe(rng: Generator, layer: Layer) -> None:
    """Paint a warning colour over part of the span, or over all of it."""
    x, y = axes(layer.shape)
    x = x + rng.normal(0, 0.06) * y**2 + rng.normal(0, 0.05) * y
    band = step(rng.uniform(0.2, 1.8) - np.abs(x - rng.uniform(-1, 1)), layer.size[0] / 2)
    layer.paint(REDS[rng.integers(len(REDS))] * rng.uniform(0.85, 1.15, 3), band)
