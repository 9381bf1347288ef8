"""Surveys to compare: records with no pixels, and a weathered blade before changing ground."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
import simplejpeg

from bladeray.comparison.job import compare
from bladeray.inspection.result import Finding, Inspection
from bladeray.photo.camera import Camera
from testkit.replay import replay
from testkit.report_truth import rows_of
from tests.report.records import record, report

WIDTH_PX, HEIGHT_PX = 320, 240
_EDGES_PX = (80, 240)


def crack(path, length_px=40, radius_m=20, label="crack", blade="A", **more):
    box = (400, 300, 400 + length_px, 310)
    return record(path, "T1", blade, "LE", [label], box=box, mm_per_px=2, radius_m=radius_m, **more)


def changes(folder, *years, **last):
    """Of surveys that have only tables. `last` is for the last one's report."""
    dests = [
        report(folder / f"{at}", records, **last if at == len(years) - 1 else {})
        for at, records in enumerate(years)
    ]
    return compared(folder, dests)


def compared(folder, dests):
    compare(dests, folder / "out")
    return rows_of(folder / "out/changes.parquet")


@dataclass(frozen=True)
class Mark:
    label: str = "crack"
    at_px: tuple = (160, 120)
    length_px: int = 30
    drawn: bool = True
    reported: bool = True


@dataclass(frozen=True)
class Shot:
    stretch: int
    """Shots with the same number show the same piece of blade."""
    marks: tuple = (Mark(),)
    ground: int | None = None
    turn_deg: float = 0
    zoom: float = 1
    shift_px: tuple = (0, 0)
    gain: float = 1
    weathered: bool = True
    mm_per_px: float | None = None


def reflown(shot, **changed):
    return replace(
        shot, **{"turn_deg": 9, "zoom": 1.12, "shift_px": (9, -7), "gain": 1.08} | changed
    )


def _blotches(seed, sigma_px):
    noise = np.random.default_rng(seed).normal(size=(HEIGHT_PX, WIDTH_PX)).astype(np.float32)
    noise = cv2.GaussianBlur(noise, (0, 0), sigma_px)
    return noise / noise.std()


def photographed(shot, ground=0):
    """The JPEG, and what a perfect model would say of it."""
    paint = 200 + 7 * shot.weathered * np.sign(_blotches(shot.stretch, 2))
    warp = cv2.getRotationMatrix2D((WIDTH_PX / 2, HEIGHT_PX / 2), shot.turn_deg, shot.zoom)
    warp[:, 2] += shot.shift_px
    findings = []
    for mark in shot.marks:
        bends = np.random.default_rng([shot.stretch, *mark.at_px]).uniform(-0.5, 0.5, (7, 2))
        bends[:2] = (-0.5, 0), (0.5, 0)
        points = bends * (mark.length_px, min(mark.length_px, 24)) + mark.at_px
        if mark.drawn:
            cv2.polylines(paint, [points.round().astype(np.int32)], False, 50, 2)
        if mark.reported:
            hull = cv2.transform(cv2.convexHull(points.astype(np.float32)), warp)[:, 0].astype(
                float
            )
            box = (*hull.min(axis=0).tolist(), *hull.max(axis=0).tolist())
            findings.append(Finding(mark.label, 0.9, *box, "m", tuple(map(tuple, hull.tolist()))))
    blade = np.zeros_like(paint)
    blade[:, slice(*_EDGES_PX)] = 1
    paint, blade = (
        cv2.warpAffine(
            each, warp, (WIDTH_PX, HEIGHT_PX), None, cv2.INTER_NEAREST, cv2.BORDER_REPLICATE
        )[..., None]
        for each in (paint, blade)
    )
    field = (1 + 0.25 * np.sign(_blotches([shot.ground or ground, 1], 2)))[..., None] * (
        70,
        110,
        40,
    )
    pixels = ((paint * blade + field * (1 - blade)) * shot.gain).clip(0, 255).astype(np.uint8)
    camera = Camera(focal_length_px=1000, range_m=shot.mm_per_px and shot.mm_per_px / shot.zoom)
    frame = (0, 0, WIDTH_PX, HEIGHT_PX)
    inspection = Inspection("inspected", WIDTH_PX, HEIGHT_PX, camera, tuple(findings), (frame,))
    return simplejpeg.encode_jpeg(pixels, 92), inspection


def surveyed(folder, year, shots, place="T1"):
    inspections = {}
    (folder / f"photos{year}" / place).mkdir(parents=True)
    for at, shot in enumerate(shots):
        path = f"{place}/{year}{at:03}.jpg"
        content, inspections[path] = photographed(shot, 1000 * (year + 1) + at)
        (folder / f"photos{year}" / path).write_bytes(content)
    return replay(folder / f"photos{year}", folder / f"{year}", inspections)


def flown(folder, *years):
    return compared(folder, [surveyed(folder, year, shots) for year, shots in enumerate(years)])
