"""Whole turbines seen from afar, some with a blade that has snapped."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bladeray.datasets.drawing import coating, fittings
from bladeray.datasets.drawing.layer import LABELS, LAMINATES, SOOT, UNKNOWN, Layer, one_of
from bladeray.datasets.drawing.scene import BLADE, TOWER
from bladeray.datasets.drawing.shapes import (
    Points,
    blurred,
    log_uniform,
    polygons,
    ribbon,
    slit,
    wander,
    widened,
)
from bladeray.datasets.texture import Field, blend

_STATIONS = np.linspace(0, 1, 41)
_CHORDS = np.interp(_STATIONS, [0, 0.06, 0.2, 0.6, 0.96, 1], [0.55, 0.55, 1, 0.58, 0.25, 0.04])


@dataclass
class Canvas:
    """A scene while it is being drawn."""

    image: Field
    parts: NDArray[np.uint8]
    labels: NDArray[np.uint8]

    def fill(
        self, rng: Generator, outline: Points, colour: np.ndarray, part: int
    ) -> NDArray[np.bool_]:
        """A rounded body, lit from one side."""
        cover = polygons(self.parts.shape, [outline])
        rows, columns = (np.flatnonzero(cover.any(axis)) for axis in (1, 0))
        if len(rows):
            window = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
            reach_px = max(1.0, cover.sum() / max(len(rows), len(columns)) / 4)
            shift = np.rint(rng.uniform(-1.5, 1.5, 2) * reach_px).astype(int)
            lit = np.roll(blurred(cover, reach_px), shift, (0, 1))[window]
            shade = 1 - rng.uniform(0.1, 0.7) * (1 - lit)
            self.image[window] = blend(self.image[window], shade[..., None] * colour, cover[window])
        inside = cover > 0.4
        self.parts[inside], self.labels[inside] = part, 0
        return inside


def draw_tower(
    rng: Generator, canvas: Canvas, top_px: Points, width_px: float, colour: np.ndarray
) -> None:
    """Down to the picture's foot."""
    foot_px = top_px + np.array([rng.normal(0, 0.04), 1]) * (len(canvas.parts) * 1.1 - top_px[1])
    widths_px = width_px * np.array([1, rng.uniform(1.1, 1.6)])
    canvas.fill(rng, ribbon(np.array([top_px, foot_px]), widths_px), colour, TOWER)


def weather_tower(rng: Generator, canvas: Canvas, width_px: float) -> None:
    """Names, bolts, flanges and rust on the tower and nacelle. None is a defect of a blade."""
    tower = canvas.parts == TOWER
    if width_px < 12 or not len(places := np.argwhere(tower)):
        return
    layer = Layer(*tower.shape[::-1])
    for y_px, x_px in places[rng.integers(len(places), size=rng.integers(2, 12))]:
        length_px = width_px * rng.uniform(0.1, 0.4) + 4
        mark = (
            lambda px: fittings.lettering(rng, 6 * px),
            lambda px: fittings.seam(rng, 12 * px),
            lambda px: fittings.receptor(rng, px / 2),
            lambda px: coating.bald_patch(rng, 2 * px, False),
            lambda px: fittings.louvre(rng, 3 * px),
        )[rng.integers(5)](length_px)
        layer.place(mark, (x_px, y_px), rng.normal(0, 8))
    light = canvas.image.max(axis=2, keepdims=True)
    rgba = np.moveaxis(layer.rgba * tower, 0, -1)
    canvas.image = canvas.image * (1 - rgba[..., 3:]) + light * rgba[..., :3]
    canvas.labels[tower & (layer.labels > 0)] = UNKNOWN


def draw_turbine(rng: Generator, canvas: Canvas, radius_px: float, broken: bool) -> None:
    side_px = len(canvas.parts)
    hub_px = side_px * np.array([rng.uniform(0.2, 0.8), rng.uniform(0.15, 0.65)])
    colour = rng.choice([rng.uniform(170, 250), rng.uniform(40, 170)], p=[0.7, 0.3]) * rng.uniform(
        0.96, 1.04, 3
    )
    unit_px, yaw = radius_px * rng.uniform(0.05, 0.075), rng.uniform(-1.15, 1.15)
    behind_px = np.array([np.sin(yaw), rng.normal(0, 0.12)]) * unit_px
    draw_tower(rng, canvas, hub_px + 1.3 * behind_px, unit_px * rng.uniform(0.8, 1.1), colour)
    tail_px = hub_px + behind_px * rng.uniform(2.5, 5) + (unit_px * 0.6, 0)
    body = np.linspace(hub_px - (unit_px * 0.6, 0), tail_px, 5)
    canvas.fill(
        rng,
        ribbon(
            body,
            unit_px
            * rng.uniform(1, 1.5)
            * np.array([0.8, 1.2, 1.35, 1.35, rng.uniform(0.7, 1.35)]),
        ),
        colour,
        TOWER,
    )
    _draw_gear(rng, canvas, body, unit_px, colour)
    weather_tower(rng, canvas, unit_px)
    first = rng.uniform(0, 2 * np.pi)
    for number in range(3):
        angle = first + number * 2 * np.pi / 3
        span_px = radius_px * np.array([np.cos(angle) * np.cos(yaw), np.sin(angle)])
        path = hub_px + _STATIONS[:, None] * span_px
        chords_px = _CHORDS * unit_px * rng.uniform(0.5, 1.7)
        paint = colour * rng.uniform(0.7, 1.05)
        if rng.random() < 0.25:  # A blade that turns its shaded side to the camera.
            paint = paint * rng.uniform(0.25, 0.7)
        if broken and (number == 2 or rng.random() < 0.25):
            _draw_snapped(rng, canvas, path, chords_px, paint)
        else:
            canvas.fill(rng, ribbon(path, chords_px), paint, BLADE)
    turns = np.linspace(0, 2 * np.pi, 14)
    spinner = hub_px + 0.62 * unit_px * np.column_stack([np.cos(turns), np.sin(turns)])
    canvas.fill(rng, spinner, colour, TOWER)


def shatter(
    rng: Generator, canvas: Canvas, path: Points, width_px: float, colour: np.ndarray
) -> None:
    """Tear a blade open along `path`: a dark hollow, and strips of shell that stand out from it."""
    shape, run = canvas.parts.shape, path[-1] - path[0]
    heading, length_px = np.arctan2(run[1], run[0]), np.hypot(*run)
    hollow = slit(rng, wander(rng, path[0], path[-1], 0, 0.15), width_px * rng.uniform(0.4, 0.9))
    pieces = [(hollow, colour * rng.uniform(0.05, 0.45))]
    for _ in range(rng.integers(3, 10)):
        start = path[0] + run * rng.uniform(0, 0.9) + rng.normal(0, width_px / 4, 2)
        turn = heading + rng.normal(0, rng.choice([0.12, 0.5]))
        end = start + length_px * rng.uniform(0.15, 0.55) * np.array([np.cos(turn), np.sin(turn)])
        strip = slit(
            rng,
            wander(rng, start, end, rng.normal(0, 0.08), 0.25),
            width_px * log_uniform(rng, 0.1, 0.5),
        )
        pieces.append(
            (
                strip,
                one_of(
                    rng, SOOT, LAMINATES[rng.integers(7)], colour / 400, colour / 255, colour / 255
                )
                * 255,
            )
        )
    torn = np.zeros(shape, bool)
    for outline, paint in pieces:
        torn |= canvas.fill(rng, outline, paint, BLADE)
    canvas.labels[widened(torn, max(2, width_px / 5))] = LABELS.index("crack")


def _draw_gear(
    rng: Generator, canvas: Canvas, body: Points, unit_px: float, colour: np.ndarray
) -> None:
    """Masts, rails and hatches, which stand out from a nacelle as shards do from a break."""
    for _ in range(rng.integers(0, 7)):
        start_px = body[rng.integers(1, len(body))] + (0, rng.choice([-0.6, -0.6, 0.5]) * unit_px)
        run = rng.choice([(0, -1), (1, 0), (-1, 0), (0.7, 0.3)]) * rng.uniform(0.4, 1.4) * unit_px
        widths_px = np.full(2, max(1, unit_px * log_uniform(rng, 0.02, 0.6)))
        outline = ribbon(np.array([start_px, start_px + run]), widths_px)
        canvas.fill(rng, outline, colour * rng.uniform(0.15, 1), TOWER)


def _draw_snapped(
    rng: Generator, canvas: Canvas, path: Points, chords_px: np.ndarray, colour: np.ndarray
) -> None:
    """The outer part hangs from the break, or is gone."""
    at = int(rng.integers(4, 24))
    canvas.fill(rng, ribbon(path[: at + 1], chords_px[: at + 1]), colour, BLADE)
    run = path[1] - path[0]
    if rng.random() < 0.8:
        turn = np.pi / 2 + rng.normal(0, 0.45)
        if np.dot(run, (np.cos(turn), np.sin(turn))) > 0.8 * np.hypot(*run):
            turn += rng.choice([-0.9, 0.9])
        fall = np.hypot(*run) * (len(path) - at) * np.array([np.cos(turn), np.sin(turn)])
        along = np.linspace(0, 1, len(path) - at)[:, None]
        hanging = path[at] + along * fall + np.sin(np.pi * along) * fall[::-1] * rng.normal(0, 0.05)
        frayed = chords_px[at:] * (1 + rng.normal(0, rng.uniform(0, 0.15), len(hanging)))
        inside = canvas.fill(rng, ribbon(hanging, frayed), colour * rng.uniform(0.7, 1), BLADE)
        canvas.labels[inside] = UNKNOWN
        near = polygons(inside.shape, [ribbon(hanging[:9], chords_px[at : at + 9] + 6)]) > 0
        canvas.labels[near] = LABELS.index("crack")
        if rng.random() < 0.4:  # From afar, a clean fold shows nothing but its angle.
            return
        shatter(rng, canvas, hanging[: rng.integers(3, 12)], chords_px[at], colour)
    shatter(rng, canvas, path[at - 2 : at + 2], chords_px[at], colour)
