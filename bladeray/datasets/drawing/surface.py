"""Choose what a stretch of blade carries, and where."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from bladeray.datasets.drawing import burns, coating, cracks, fittings, stains
from bladeray.datasets.drawing.finish import Photos, roughened
from bladeray.datasets.drawing.layer import Layer
from bladeray.datasets.drawing.shapes import log_uniform


@dataclass(frozen=True)
class _Kind:
    """A kind of mark that can lie anywhere on the skin."""

    paint: Callable[[Generator, float], Layer]
    share: float
    least_px: float
    most_chords: float
    most: int = 1
    """How many may come together."""
    framed: float = 1
    """How much of `Surface.least_px` it must span."""


_STAINS = (
    _Kind(stains.drip, 0.26, 14, 0.8, most=5),
    _Kind(stains.blot, 0.18, 3, 0.12, most=10),
    _Kind(stains.dropping, 0.06, 8, 0.25),
    _Kind(stains.smudge, 0.08, 30, 1.5),
    _Kind(stains.thick_dirt, 0.07, 30, 1.2),
    _Kind(stains.runs, 0.08, 30, 1.1),
)
"""These run with the airflow."""
_LOOK_ALIKES = (
    *_STAINS,
    _Kind(fittings.receptor, 0.1, 6, 0.12),
    _Kind(fittings.lettering, 0.05, 16, 0.7),
    _Kind(fittings.repair, 0.06, 16, 0.8),
    _Kind(fittings.stickers, 0.03, 20, 0.6),
    _Kind(fittings.studs, 0.03, 40, 1.2),
)
_SPANWISE_SHARES = {"pitting": 0.16, "worn_band": 0.08, "split_edge": 0.06, "oil": 0.03}


def _free_damage(on_colour: bool) -> list[_Kind]:
    return [
        _Kind(cracks.hairline, 0.08, 28, 1.0),
        _Kind(cracks.weeping_crack, 0.04, 40, 1.2),
        _Kind(cracks.star, 0.025, 34, 0.9),
        _Kind(cracks.open_crack, 0.055, 36, 1.4),
        _Kind(cracks.crazing, 0.04, 30, 0.7),
        _Kind(burns.puncture, 0.055, 30, 1.3),
        _Kind(burns.burst, 0.05, 40, 1.3),
        _Kind(burns.soot, 0.05, 26, 0.7),
        _Kind(burns.soot_trail, 0.055, 30, 0.7, framed=0.7),
        _Kind(partial(coating.bald_patch, on_colour=on_colour), 0.11, 16, 1.1, framed=0.4),
        _Kind(partial(coating.chips, on_colour=on_colour), 0.04, 20, 0.5, framed=0.3),
        _Kind(coating.ground_patch, 0.03, 45, 1.0),
        _Kind(coating.pin_hole, 0.05, 3, 0.035, framed=0),
    ]


@dataclass
class Surface:
    """A blade's skin laid flat, with the tip towards +x."""

    rng: Generator
    layer: Layer
    in_view_px: np.ndarray
    """Points of the layer that the picture shows."""
    edge_y: float
    """Where the leading edge runs, from -1 to 1."""
    photos: Photos = ()
    """From which marks take their grain."""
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
        shares = np.array([each.share for each in _LOOK_ALIKES])
        for number in rng.choice(len(shares), count, p=shares / shares.sum()):
            kind = _LOOK_ALIKES[number]
            for _ in range(round(log_uniform(rng, 1, kind.most))):
                mark = kind.paint(rng, self._length_px(kind))
                if kind in _STAINS:
                    turn_deg = flow_deg * (kind.most > 1 or rng.random() < 0.7) + rng.normal(0, 10)
                    self._place(mark, self._somewhere(), turn_deg)
                else:
                    self.layer.place(mark, self._somewhere(), 90 * int(rng.integers(4)))

    def add_damage(self) -> None:
        rng, kinds = self.rng, _free_damage(self.coloured)
        shares = np.array([*(each.share for each in kinds), *_SPANWISE_SHARES.values()])
        number = rng.choice(len(shares), p=shares / shares.sum())
        if number >= len(kinds):
            self.add_along_span([*_SPANWISE_SHARES][number - len(kinds)])
            return
        kind = kinds[number]
        mark = kind.paint(rng, self._length_px(kind, self.least_px * kind.framed))
        x_px, y_px = self._somewhere()
        if kind.framed and rng.random() < 0.2:  # Much damage starts at an edge.
            y_px = float(np.clip(rng.choice([0, self.chord_px]), *self._view_across_px))
        turn_deg = rng.choice([0, 90, rng.uniform(0, 180)]) + rng.normal(0, 8)
        self._place(mark, (x_px, y_px), turn_deg + 180 * rng.integers(2))

    def add_along_span(self, kind: str) -> None:
        """One of "pitting", "worn_band", "split_edge" and "oil"."""
        rng, (x_px, y_px) = self.rng, self._somewhere()
        width_px = float(
            np.clip(self.chord_px * log_uniform(rng, 0.05, 0.6), 6 + self.least_px / 6, 230)
        )
        length_px = min(width_px * log_uniform(rng, 3, 25), 1.6 * self.layer.size[0])
        if np.abs(self.in_view_px[:, 1] - self._edge_px()).min() < width_px / 3:
            y_px = self._edge_px()
        if kind == "pitting":
            mark = coating.erosion(rng, length_px, width_px, self.coloured)
        elif kind == "worn_band":
            mark = coating.worn_band(rng, length_px, width_px, self.coloured)
        elif kind == "split_edge":
            mark = cracks.split_edge(rng, length_px, min(width_px, 110))
        elif self.chord_px > 130:
            mark = stains.oil_film(rng, log_uniform(rng, 70, 350))
        else:
            width_px = self.chord_px * rng.uniform(0.5, 1.1)
            mark, y_px = stains.oil(rng, width_px * rng.uniform(2, 5), width_px), self.chord_px / 2
        self._place(mark, (x_px, y_px))

    def _place(self, mark: Layer, centre_px: tuple[float, float], turn_deg: float = 0) -> None:
        self.layer.place(roughened(self.rng, mark, self.photos), centre_px, turn_deg)

    def _length_px(self, kind: _Kind, least_px: float = 0) -> float:
        least_px = max(least_px, kind.least_px)
        most_px = max(1.3 * least_px, kind.most_chords * min(self.chord_px, 400))
        return log_uniform(self.rng, max(least_px, most_px / 7), min(most_px, 480))

    @property
    def _view_across_px(self) -> tuple[float, float]:
        return self.in_view_px[:, 1].min(), self.in_view_px[:, 1].max()

    def _somewhere(self) -> tuple[float, float]:
        x_px, y_px = self.in_view_px[self.rng.integers(len(self.in_view_px))]
        return float(x_px), float(y_px)

    def _edge_px(self) -> float:
        return (self.edge_y + 1) / 2 * self.chord_px
