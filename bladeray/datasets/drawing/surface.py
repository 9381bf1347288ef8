"""Choose what a stretch of blade carries, and where."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from bladeray.datasets.drawing import burns, coating, cracks, fittings, stains
from bladeray.datasets.drawing.layer import Layer
from bladeray.datasets.drawing.shapes import log_uniform

_Painter = Callable[[Generator, float], Layer]


@dataclass
class Surface:
    """A blade's skin laid flat, with the tip towards +x."""

    rng: Generator
    layer: Layer
    in_view_px: np.ndarray
    """Points of the layer that the picture shows."""
    edge_y: float
    """Where the leading edge runs, from -1 to 1."""
    least_px: float = 0
    """No damage is shorter, as in a photo that was framed round it."""
    coloured: bool = False

    @property
    def chord_px(self) -> float:
        return float(self.layer.size[1])

    def weather(self) -> float:
        """Add stripes, fittings and grime to bare paint. Returns how dirty it is."""
        rng, layer = self.rng, self.layer
        length_px, chord_px = layer.size
        if rng.random() < 0.22:
            fittings.stripe(rng, layer)
            self.coloured = True
        if rng.random() < 0.25:
            tape = fittings.edge_tape(
                rng, length_px * rng.uniform(1, 2), chord_px * rng.uniform(0.1, 0.5)
            )
            layer.place(tape, (self._somewhere()[0], self._edge_px()))
        if rng.random() < 0.2:
            layer.place(fittings.seam(rng, 2.1 * length_px), self._somewhere())
        if rng.random() < 0.12:
            layer.place(fittings.seam(rng, 2.1 * chord_px), self._somewhere(), 90)
        if rng.random() < 0.12:
            height_px = max(4, chord_px * log_uniform(rng, 0.03, 0.12))
            row = fittings.vortex_generators(rng, length_px * rng.uniform(0.4, 1.5), height_px)
            layer.place(row, self._somewhere(), rng.normal(0, 2))
        if (
            rng.random() < 0.15
        ):  # Insects strike the leading edge, and seen from the side they line up.
            for x_px in rng.uniform(0, length_px, rng.integers(8, 40)):
                mark = stains.blot(rng, log_uniform(rng, 3, 5 + chord_px / 20))
                layer.place(mark, (x_px, self._edge_px() + rng.normal(0, chord_px / 40)), 90)
        return stains.soil(rng, layer, self.edge_y)

    def add_look_alikes(self, count: int) -> None:
        rng = self.rng
        flow_deg = rng.choice([90, -90]) + rng.normal(0, 15)
        for _ in range(count):
            kind = rng.choice(6, p=[0.33, 0.22, 0.07, 0.13, 0.12, 0.13])
            if kind == 0:
                for _ in range(rng.choice([1, 1, 2, 5])):
                    self._add(stains.drip, 14, 0.8, flow_deg + rng.normal(0, 8))
            elif kind == 1:
                for _ in range(rng.choice([1, 2, 4, 10])):
                    self._add(stains.blot, 3, 0.1, flow_deg + rng.normal(0, 15))
            elif kind == 2:
                self._add(stains.dropping, 8, 0.25, flow_deg)
            elif kind == 3:
                self._add(stains.smudge, 30, 1.5, rng.choice([0, flow_deg]))
            elif kind == 4:
                self._add(fittings.receptor, 6, 0.12, 0)
            else:
                self._add(
                    (fittings.lettering, fittings.repair)[rng.integers(2)],
                    16,
                    0.7,
                    90 * int(rng.integers(4)),
                )

    def add_damage(self) -> None:
        rng = self.rng
        kind = rng.choice(list(_SHARES), p=list(_SHARES.values()))
        turn_deg = (
            rng.choice([0, 90, rng.uniform(0, 180)]) + rng.normal(0, 8) + 180 * rng.integers(2)
        )
        if kind in _FREE_MARKS:
            paint, least_px, most_chords = _FREE_MARKS[kind]
            least_px = max(least_px, self.least_px * (kind != "pin_hole"))
            self._add(paint, least_px, most_chords, turn_deg)
        elif kind == "bald_patch":
            paint = partial(coating.bald_patch, on_colour=self.coloured)
            self._add(paint, max(16, self.least_px / 2), 1.1, turn_deg)
        else:
            self._add_along_span(kind)

    def _add_along_span(self, kind: str) -> None:
        rng, (x_px, y_px) = self.rng, self._somewhere()
        width_px = float(
            np.clip(self.chord_px * log_uniform(rng, 0.07, 0.55), 6 + self.least_px / 5, 230)
        )
        length_px = min(width_px * log_uniform(rng, 3, 25), 1.6 * self.layer.size[0])
        if np.abs(self.in_view_px[:, 1] - self._edge_px()).min() < width_px / 3:
            y_px = self._edge_px()
        if kind == "erosion":
            mark = coating.erosion(rng, length_px, width_px, self.coloured)
        elif kind == "split_edge":
            mark = cracks.split_edge(rng, length_px, min(width_px, 110))
        elif self.chord_px > 130:
            mark = stains.oil_film(rng, log_uniform(rng, 70, 350))
        else:
            width_px = self.chord_px * rng.uniform(0.5, 1.1)
            mark, y_px = stains.oil(rng, width_px * rng.uniform(2, 5), width_px), self.chord_px / 2
        self.layer.place(mark, (x_px, y_px))

    def _add(self, paint: _Painter, least_px: float, most_chords: float, turn_deg: float) -> None:
        most_px = max(1.3 * least_px, most_chords * min(self.chord_px, 400))
        length_px = log_uniform(self.rng, max(least_px, most_px / 7), min(most_px, 480))
        self.layer.place(paint(self.rng, length_px), self._somewhere(), turn_deg)

    def _somewhere(self) -> tuple[float, float]:
        x_px, y_px = self.in_view_px[self.rng.integers(len(self.in_view_px))]
        return float(x_px), float(y_px)

    def _edge_px(self) -> float:
        return (self.edge_y + 1) / 2 * self.chord_px


_FREE_MARKS: dict[str, tuple[_Painter, float, float]] = {
    "hairline": (cracks.hairline, 28, 1.0),
    "open_crack": (cracks.open_crack, 36, 1.4),
    "crazing": (cracks.crazing, 30, 0.7),
    "puncture": (burns.puncture, 30, 1.3),
    "soot": (burns.soot, 26, 0.7),
    "soot_trail": (burns.soot_trail, 34, 0.7),
    "pin_hole": (coating.pin_hole, 3, 0.035),
}
"""Each with its least length in pixels, and its greatest in chords."""
_SHARES = {
    "hairline": 0.11,
    "open_crack": 0.06,
    "crazing": 0.05,
    "split_edge": 0.07,
    "puncture": 0.08,
    "soot": 0.07,
    "soot_trail": 0.07,
    "erosion": 0.24,
    "bald_patch": 0.18,
    "oil": 0.03,
    "pin_hole": 0.04,
}
