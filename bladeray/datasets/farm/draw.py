"""Lay out a farm, fly it, and save what the drone saw."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from zlib import crc32

import cv2
import numpy as np

from bladeray.datasets.farm.damage import ALL_LABELS, DEFAULT_LABELS, MOST_GROWTH, plan_defects
from bladeray.datasets.farm.drone import Recorder, plan_shots
from bladeray.datasets.farm.scenery import draw_scenery
from bladeray.datasets.farm.shape import HUB_HEIGHT_M, TIP_RADIUS_M, UP, BladeSide
from bladeray.datasets.farm.surface import Light, paint_blade, points_in_view
from bladeray.datasets.farm.truth import DrawnDefect, DrawnFarm, DrawnPhoto, Fault
from bladeray.datasets.texture import Field, noise
from bladeray.errors import UsageError
from bladeray.inspection.result import Box, Outline
from bladeray.photo.pose import Pose, Vectors, metres_per_degree
from bladeray.sources.assignment.turbine import Turbine
from bladeray.storage.location import open_store

_ORIGIN = (41.62, -1.08)
_EXPOSURES = {"overexposed": 2.2, "underexposed": 0.1}


def draw_farm(
    folder: str | os.PathLike[str],
    *,
    name: str = "photos",
    turbines: int = 3,
    seed: int = 0,
    width_px: int = 960,
    blades: Sequence[str] = ("A", "B", "C"),
    sides: Sequence[str] = ("LE", "PS", "TE", "SS"),
    stations: int = 4,
    wear: float | Sequence[float] = 1.0,
    labels: Collection[str] = DEFAULT_LABELS,
    year: int = 0,
    growth: float = MOST_GROWTH,
    rtk: bool = True,
    turn_rotor: bool = True,
    not_flown: Collection[str] = (),
    faults: Mapping[str, Fault] | None = None,
    on_photo: Callable[[], object] = lambda: None,
) -> DrawnFarm:
    """Write `photos/WTG-01/Blade A/LE/DJI_0001.JPG` and so on, and `turbines.csv`.

    Args:
        name: Of the folder of photos. A report takes its title from it.
        stations: Photos of each side. The more there are, the closer the drone flies.
        wear: About how many defects a side has, for all turbines or for each.
        labels: The classes to draw, from `ALL_LABELS`. Cracks, lightning, erosion and lost paint
            together add about as many defects again.
        year: 0, or 1 for the same farm flown again after defects grew, appeared or were repaired.
            In year 2, others have grown.
        growth: How many times as long a defect becomes when it grows, up to 1.6.
        turn_rotor: Hang each blade downwards in its turn, rather than fly all three as parked.
        not_flown: Places to leave out, such as `WTG-02`, `WTG-02/B` or `WTG-02/B/LE`.
        faults: What goes wrong with the middle photo of a side, such as `WTG-02/B/LE`.
    """
    if unknown := sorted(set(labels).difference(ALL_LABELS)):
        raise UsageError(f"Cannot draw {', '.join(unknown)}: choose from {', '.join(ALL_LABELS)}")
    if not 1 <= growth <= MOST_GROWTH:
        raise UsageError(f"growth is {growth}, and must be from 1 to {MOST_GROWTH}")
    store = open_store(folder)
    farm = _Farm(seed, year, turbines)
    photos: list[DrawnPhoto] = []
    defects: list[DrawnDefect] = []
    for turbine, its_wear in zip(farm.registry, np.broadcast_to(wear, turbines), strict=True):
        flight = _Flight(farm, turbine, rtk)
        for blade, side, shape in flight.parked(blades, sides, turn_rotor):
            place = (turbine.id, blade, side)
            random = farm.random("defects", *place)
            marks = plan_defects(random, place, shape, its_wear, year, labels, growth)
            defects += marks
            if any("/".join(place[:depth]) in not_flown for depth in (1, 2, 3)):
                continue
            shots = plan_shots(farm.random("shots", year, *place), shape, stations, width_px)
            for station, pose in enumerate(shots):
                fault = (faults or {}).get("/".join(place)) if station == stations // 2 else None
                photo, content = flight.photograph(place, shape, marks, pose, fault)
                store.write(f"{name}/{photo.path}", content)
                photos.append(photo)
                on_photo()
    lines = ["turbine,latitude,longitude,hub_height_m,rotor_diameter_m"] + [
        f"{each.id},{each.latitude},{each.longitude},{each.hub_height_m},{each.rotor_diameter_m}"
        for each in farm.registry
    ]
    store.write("turbines.csv", "\n".join([*lines, ""]).encode())
    root = Path(store.location)
    return DrawnFarm(root / name, root / "turbines.csv", farm.registry, (*photos,), (*defects,))


class _Farm:
    def __init__(self, seed: int, year: int, turbines: int) -> None:
        self.seed, self.year = seed, year
        self.feet_m: dict[str, Vectors] = {}
        registry = []
        east_m, north_m = metres_per_degree(_ORIGIN[0])
        for number in range(turbines):
            name, (row, column) = f"WTG-{number + 1:02}", divmod(number, 3)
            x_m, y_m = self.random("foot", name).normal((column * 260 + row * 130, row * 330), 35)
            self.feet_m[name] = np.array([x_m, y_m, 0])
            latitude, longitude = np.add(_ORIGIN, (y_m / north_m, x_m / east_m)).round(7).tolist()
            registry.append(Turbine(name, latitude, longitude, HUB_HEIGHT_M, 2 * TIP_RADIUS_M))
        self.registry = tuple(registry)

    def random(self, *topic: object) -> np.random.Generator:
        """One stream per topic, so that drawing more or less of a farm changes nothing else."""
        return np.random.default_rng([self.seed, crc32(repr(topic).encode())])


@dataclass
class _Flight:
    farm: _Farm
    turbine: Turbine
    rtk: bool
    taken: int = 0

    def __post_init__(self) -> None:
        self.random = self.farm.random("flight", self.farm.year, self.turbine.id)
        self.recorder = Recorder(self.random, self.turbine, self.rtk)
        wind, sun = self.random.uniform(0, 2 * np.pi, 2)
        self.upwind = np.array([np.sin(wind), np.cos(wind), 0])
        sunwards = np.array([np.sin(sun), np.cos(sun), 0]) * 0.8 + UP * 0.6
        self.light = Light(sunwards, self.random.uniform(0.7, 1.1))
        self.rotor_deg = self.random.uniform(0, 120)
        hours = list(self.farm.feet_m).index(self.turbine.id)
        self.start = datetime(2025 + self.farm.year, 5, 12, 9) + timedelta(
            hours // 8, hours % 8 * 3600
        )

    def parked(
        self, blades: Sequence[str], sides: Sequence[str], turn_rotor: bool
    ) -> Iterator[tuple[str, str, BladeSide]]:
        for number, blade in enumerate(blades):
            stop = self.farm.random("stop", self.farm.year, self.turbine.id, blade)
            lean_deg = stop.uniform(4, 12) * stop.choice([-1, 1])
            azimuth_deg = lean_deg if turn_rotor else self.rotor_deg + 120 * number
            for side in sides:
                yield blade, side, BladeSide.of(self.upwind, azimuth_deg, side)

    def photograph(
        self,
        place: tuple[str, str, str],
        shape: BladeSide,
        defects: Sequence[DrawnDefect],
        pose: Pose,
        fault: Fault | None,
    ) -> tuple[DrawnPhoto, bytes]:
        turbine, blade, side = place
        if fault == "no_blade":
            pose = replace(pose, yaw_deg=pose.yaw_deg + 180)
        others_m = [foot for name, foot in self.farm.feet_m.items() if name != turbine]
        pixels = draw_scenery(pose, self.farm.feet_m[turbine], others_m, self.upwind)
        blade_px, range_m = None, None
        if fault != "no_blade":
            paint_seed = int(self.farm.random("paint", *place).integers(2**31))
            blade_px = paint_blade(pixels, pose, shape, defects, self.light, paint_seed)
            depth_m, _, _, clearance_m = shape.hit(pose.position_m, pose.axes[2:])
            range_m = float(depth_m[0]) if clearance_m[0] > 0 else None
        seen = {each.id: points_in_view(pose, shape, each) for each in defects}
        boxes = {name: _box(points) for name, points in seen.items() if len(points)}
        outlines = {name: _hull(seen[name]) for name in boxes}
        self.taken += 1
        when = self.start + timedelta(seconds=9 * self.taken)
        path = f"{turbine}/Blade {blade}/{side}/DJI_{self.taken:04}.JPG"
        content = self.recorder.jpeg(self._develop(pixels, fault), pose, range_m, when)
        return DrawnPhoto(path, *place, blade_px, boxes, outlines, fault), content

    def _develop(self, pixels: Field, fault: Fault | None) -> np.ndarray:
        exposed = cv2.blur(pixels, (13, 1)) if fault == "blurred" else pixels
        height_px, width_px = pixels.shape[:2]
        grain = np.resize(np.roll(noise(0), self.taken * 7919), (height_px, width_px, 1))
        gain = _EXPOSURES.get(fault or "", 1) * self.random.uniform(0.96, 1.04)
        return (exposed * np.float32(gain) + 1.5 * grain).clip(0, 255).astype(np.uint8)


def _box(points_px: Vectors) -> Box:
    (x0, y0), (x1, y1) = points_px.min(axis=0).tolist(), points_px.max(axis=0).tolist()
    return x0, y0, x1, y1


def _hull(points_px: Vectors) -> Outline:
    hull = cv2.approxPolyDP(cv2.convexHull(points_px.astype(np.float32)), 0.1, closed=True)
    return tuple((x, y) for x, y in hull.reshape(-1, 2).tolist())
