"""How often sharp real photos pass the blur check, and fail it after 8 px of motion blur.

python -m benchmarks.report_blur DATA [--part development]
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import simplejpeg

from bladeray.datasets.labelled import read_dataset
from bladeray.inspection.boxes import areas
from bladeray.inspection.scn.blade_crops import FRAME_PX
from bladeray.photo.decode import Pixels, open_photo
from bladeray.photo.quality import assess

Case = tuple[str, Pixels, tuple[float, ...]]
"""The set that it counts towards, the photo, and its blade's box."""

MOTION_PX = 8
LEAST_SKY_PX = 128


def shaken(pixels: Pixels, angle_rad: float) -> Pixels:
    steps = np.linspace(-MOTION_PX / 2, MOTION_PX / 2, 200)
    kernel = np.zeros((11, 11), np.float32)
    rows, columns = (np.rint(5 + steps * f(angle_rad)).astype(int) for f in (np.sin, np.cos))
    np.add.at(kernel, (rows, columns), 1 / len(steps))
    return np.asarray(cv2.filter2D(pixels, -1, kernel), np.uint8)


def against_plain_sky(pixels: Pixels, box_px: np.ndarray) -> Iterator[Case]:
    """The top of a photo, as far down as there is nothing but smooth sky beside the blade."""
    x0, y0, x1, y1 = box_px.astype(int)
    beside = np.delete(pixels[..., 1], slice(max(x0 - 8, 0), x1 + 8), axis=1)
    if beside.shape[1] < 100:
        return
    detail = np.abs(cv2.Laplacian(beside, cv2.CV_32F)).mean(axis=1)
    rows = int(np.argmax(np.append(detail > 2.5, True)))
    if min(rows, y1) - y0 >= LEAST_SKY_PX:
        yield "fleet val, cut to plain sky", pixels[:rows], (x0, y0, x1, min(y1, rows))


def cases(data: Path, development: bool) -> Iterator[Case]:
    for name, every in (("fleet", 2), ("masks", 4)):
        dataset = read_dataset(data / name)
        photos = dataset.split("val") if name == "fleet" else dataset.photos
        for number, labelled in enumerate(sorted(photos, key=lambda each: each.path)):
            if (number % every == 0) != development or not labelled.labels:
                continue
            pixels = labelled.open().pixels()
            boxes_px = labelled.boxes_px(*pixels.shape[1::-1])
            box_px = boxes_px[areas(boxes_px).argmax()]
            yield f"{name} val" if name == "fleet" else name, pixels, tuple(box_px)
            if name == "fleet":
                yield from against_plain_sky(pixels, box_px)
    for labelled in read_dataset(data / "nordtank").split("train" if development else "val"):
        pixels = labelled.open().pixels()
        # There are no blade boxes here, so the surroundings of a defect stand in for one.
        x0, y0, x1, y1 = labelled.boxes_px(*pixels.shape[1::-1])[0]
        yield "nordtank, 16 MP", pixels, (max(x0 - 700, 0), max(y0 - 400, 0), x1 + 700, y1 + 400)


def is_blurred(jpeg: bytes, box_px: tuple[float, ...], at_least_px: int | None) -> bool:
    photo = open_photo(jpeg)
    photo.pixels(at_least_px)
    x0, y0, x1, y1 = box_px
    return (assess(photo, (x0, y0, x1, y1)).blur or 0) > 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", choices=["development", "held-out"], default="held-out")
    arguments = parser.parse_args()
    random = np.random.default_rng(0)
    verdicts = defaultdict(list)
    for name, pixels, box_px in cases(arguments.data, arguments.part == "development"):
        versions = [pixels] + [shaken(pixels, angle) for angle in random.uniform(0, np.pi, 3)]
        jpegs = [simplejpeg.encode_jpeg(np.ascontiguousarray(each), 92) for each in versions]
        verdicts[name].append([is_blurred(jpeg, box_px, None) for jpeg in jpegs])
        if len(pixels) >= 2 * FRAME_PX:
            reduced = [is_blurred(jpeg, box_px, FRAME_PX) for jpeg in jpegs]
            verdicts[f"{name}, decoded as scn does"].append(reduced)
    for name, rows in verdicts.items():
        blurred = np.array(rows)
        print(
            f"{name}: {(~blurred[:, 0]).sum()} of {len(rows)} sharp photos pass, "
            f"{blurred[:, 1:].sum()} of {blurred[:, 1:].size} shaken ones fail"
        )


if __name__ == "__main__":
    main()
