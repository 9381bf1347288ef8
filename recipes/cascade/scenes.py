"""Every set of scenes that the starter learns from. Each follows from its seed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.random import Generator, default_rng

from bladeray.datasets.drawing import coating, cutouts, stains
from bladeray.datasets.drawing.blades import draw_scene, marked
from bladeray.datasets.drawing.camera import photographed, relit
from bladeray.datasets.drawing.layer import LABELS, Layer
from bladeray.datasets.drawing.scene import BLADE, TOWER, Scene, view_matrix
from bladeray.datasets.drawing.scenery import backdrop, sky
from bladeray.datasets.drawing.shapes import log_uniform
from recipes.cascade import photos
from recipes.cascade.shelf import Shelf

SCENE_PX, BOLD_PX = 448, 336
_WIDE_BLADE_SHARE = 0.025


class Scenes:
    def __init__(self, data: Path, work: Path) -> None:
        self._data, self._work = data, work
        self.fleet = Shelf(work / "fleet", lambda: photos.fleet_scenes(data))
        self.masks = Shelf(work / "masks", lambda: photos.masked_scenes(data))
        self.backgrounds = Shelf(work / "backgrounds", self._backgrounds)

    @cached_property
    def kept_drawn(self) -> Shelf:
        return Shelf(self._work / "drawn", lambda: self.drawn(1, 4200))

    @cached_property
    def kept_marked(self) -> Shelf:
        return Shelf(self._work / "marked", lambda: self.marked(2, 1600))

    @cached_property
    def kept_bold(self) -> Shelf:
        return Shelf(self._work / "bold", lambda: self.drawn(3, 6000, bold=True))

    def drawn(self, seed: int, count: int, bold: bool = False) -> Iterator[Scene]:
        for number in range(count):
            rng = default_rng([seed, number])
            yield draw_scene(rng, BOLD_PX if bold else SCENE_PX, self.backgrounds, bold)

    def marked(self, seed: int, count: int) -> Iterator[Scene]:
        """Real blades with drawn marks, so that a real photo does not come to mean a sound one."""
        rng = default_rng(seed)
        while count:
            source = self.fleet if rng.random() < 0.8 else self.masks
            scene = source[rng.integers(len(source))]
            if (scene.parts == BLADE).mean() > _WIDE_BLADE_SHARE:
                count -= 1
                view = _view(rng, scene, scene.parts == BLADE, (1, 2.8), 180)
                yield marked(rng, view, self.backgrounds)

    def eroded(self, seed: int, count: int) -> Iterator[Scene]:
        """From afar an eroded edge is a dark stripe, and all real dark stripes here are oil."""
        rng = default_rng(seed)
        for view in views(self.fleet, seed, count, (0.8, 1.4)):
            yield marked(
                rng, view, self.backgrounds, rng.choice(["pitting", "pitting", "worn_band"])
            )

    def stained(self, seed: int, count: int) -> Iterator[Scene]:
        """Thick dirt, which passes for scorch, and pin holes. The other scenes have too few."""
        rng = default_rng(seed)
        sound = (x for x in self.kept_drawn if not np.isin(x.labels, range(1, len(LABELS))).any())
        for scene in islice((x for x in sound if (x.parts == BLADE).mean() > 0.15), count):
            blade, layer = scene.parts == BLADE, Layer(SCENE_PX, SCENE_PX)
            first, second = rng.choice(np.argwhere(blade)[:, ::-1], 2).tolist()
            smudge, turn_deg = stains.smudge(rng, log_uniform(rng, 50, 220)), rng.uniform(0, 180)
            for _ in range(rng.integers(2, 6)):
                layer.place(smudge, first, turn_deg)
            if rng.random() < 0.5:
                layer.place(coating.pin_hole(rng, log_uniform(rng, 4, 11)), second)
            rgba = np.moveaxis(layer.rgba * blade, 0, -1)
            light = np.percentile(scene.pixels[blade].max(axis=1), 70)
            image = (scene.pixels * (1 - rgba[..., 3:]) + light * rgba[..., :3]).astype(np.float32)
            yield replace(scene, pixels=photographed(rng, image), labels=layer.labels * blade)

    def moved(self, seed: int, count: int) -> Iterator[Scene]:
        """Real turbines before other skies, some of them with a snapped blade."""
        rng = default_rng(seed)
        for view in views(self.masks, seed, count, (0.9, 1.4), TOWER, turns_deg=[8]):
            plain = rng.random() < 0.5
            behind = sky(rng, SCENE_PX) if plain else backdrop(rng, SCENE_PX, self.backgrounds)
            yield cutouts.moved(rng, view, behind, broken=rng.random() < 0.7)

    def empty(self, seed: int, count: int) -> Iterator[Scene]:
        rng = default_rng(seed)
        for _ in range(count):
            yield Scene.of_background(photographed(rng, backdrop(rng, SCENE_PX, self.backgrounds)))

    def no_blade(self) -> Iterator[Scene]:
        return map(Scene.of_background, photos.no_blade_photos(self._data))

    def _backgrounds(self) -> Iterator[np.ndarray]:
        yield from photos.no_blade_photos(self._data) * 4
        for scene in [*self.fleet, *[*self.masks][::2]]:
            yield from photos.backgrounds_in(scene)


def views(
    source: Sequence[Scene],
    seed: int,
    count: int,
    zooms: tuple[float, float],
    part: int = BLADE,
    label: int | None = None,
    turns_deg: Sequence[float] = (15, 15, 180),
) -> Iterator[Scene]:
    """Of real scenes, each aimed at this part or, if one is given, at this label."""
    rng = default_rng(seed)
    while count:
        scene = source[int(rng.integers(len(source)))]
        aim = scene.parts == part if label is None else scene.labels == label
        if aim.mean() > (0.003 if label is None else 0):
            count -= 1
            yield _view(rng, scene, aim, zooms, rng.choice(turns_deg))


def _view(
    rng: Generator, scene: Scene, aim: np.ndarray, zooms: tuple[float, float], most_turn_deg: float
) -> Scene:
    places, size_px = np.argwhere(aim)[:, ::-1], np.array(aim.shape[::-1])
    zoom = log_uniform(rng, *zooms)
    reach_px = np.minimum(SCENE_PX / 2 / zoom, size_px / 2)
    centre_px = places[rng.integers(len(places))] + rng.normal(0, 30, 2)
    matrix = view_matrix(
        rng, centre_px.clip(reach_px, size_px - reach_px), zoom, SCENE_PX, most_turn_deg
    )
    view = scene.warped(matrix, SCENE_PX)
    return replace(view, pixels=relit(rng, view.pixels))
