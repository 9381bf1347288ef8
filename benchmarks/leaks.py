"""How many leaks `dataset check` finds where the answer is known, and how many it invents.

python -m benchmarks.leaks DATA
"""

import io
import random
import re
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from bladeray.datasets.check import check_dataset
from bladeray.datasets.groups import source_name
from bladeray.datasets.labelled import read_dataset
from bladeray.datasets.leaks.links import most_alike

Found = dict[int, tuple[str, int]]
"""By a leaked file's index: the reason, and its partner's index."""


def noisy(image: Image.Image) -> Image.Image:
    pixels = np.asarray(image) + np.random.default_rng(0).normal(0, 25, (*image.size[::-1], 3))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def recoloured(image: Image.Image) -> Image.Image:
    return ImageEnhance.Brightness(Image.merge("RGB", image.split()[::-1])).enhance(1.4)


CHANGES: dict[str, Callable[[Image.Image], Image.Image]] = {
    "mirrored and turned by 90°": lambda x: x.transpose(Image.Transpose.TRANSPOSE),
    "turned by 45°": lambda x: x.rotate(45, Image.Resampling.BILINEAR),
    "cropped to 70% a side": lambda x: x.crop((0, 0.3 * x.height, 0.7 * x.width, x.height)),
    "cropped to 50% a side": lambda x: ImageOps.crop(x, x.width // 4),
    "recoloured": recoloured,
    "noisy": noisy,
    "blurred and shrunk": lambda x: x.filter(ImageFilter.GaussianBlur(3)).resize((224, 160)),
}


def leaks_when_renamed(files: Sequence[tuple[bytes, str]]) -> Found:
    """Check the files, each in its given split, under shuffled numbers."""
    order = random.Random(0).sample(range(len(files)), len(files))
    with TemporaryDirectory() as folder:
        for number, index in enumerate(order):
            content, split = files[index]
            path = Path(folder, split, "blade", f"photo_{number}.jpg")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        leaks = check_dataset(folder).summary["leaks"]

    def index_of(file: str) -> int:
        return order[int(re.findall(r"\d+", file)[0])]

    return {index_of(each["file"]): (each["reason"], index_of(each["other"])) for each in leaks}


def report(name: str, indexes: Sequence[int], found: Found) -> None:
    reasons = Counter(found[index][0] for index in indexes if index in found)
    print(f"{name}: {reasons.total()} of {len(indexes)} flagged {dict(reasons)}", flush=True)


def shuffled_fleet(data: Path) -> None:
    photos, rng = read_dataset(data / "fleet").split("train"), random.Random(1)
    splits = [rng.choice(["train", "val"]) for _ in photos]
    found = leaks_when_renamed([(x.path.read_bytes(), splits[i]) for i, x in enumerate(photos)])
    sources = [re.sub(r"^replicated_(.*)_\d$", r"\1", source_name(x.path)) for x in photos]
    sides = {*zip(sources, splits, strict=True)}
    crossing = [i for i, x in enumerate(sources) if {(x, "train"), (x, "val")} <= sides]
    tuned_on = sorted({photo.group for photo in photos})[::2]
    for name, tuned in ("turbines that thresholds were chosen on", True), ("other turbines", False):
        report(name, [i for i in crossing if (photos[i].group in tuned_on) == tuned], found)
    report("source not on the other side", sorted({*range(len(photos))} - {*crossing}), found)
    strangers = sum(photos[a].group != photos[b].group for a, (_, b) in found.items())
    print(f"flagged with a partner of another turbine: {strangers} of {len(found)}")


def fleet_val(data: Path) -> None:
    """Val's turbines are not in train. Changed copies of its photos are put in a third split."""
    photos = read_dataset(data / "fleet").photos
    files = [(photo.path.read_bytes(), photo.split) for photo in photos]
    val = [index for index, photo in enumerate(photos) if photo.split == "val"]
    report("val against train", val, leaks_when_renamed(files))
    copies: dict[str, list[int]] = {name: [] for name in CHANGES}
    for turn in range(2 * len(val)):
        name, content = [*CHANGES][turn % len(CHANGES)], io.BytesIO()
        CHANGES[name](Image.open(photos[val[turn % len(val)]].path)).save(content, "JPEG")
        copies[name].append(len(files))
        files.append((content.getvalue(), "test"))
    found = leaks_when_renamed(files)
    for name, indexes in copies.items():
        report(name, indexes, found)


def iliad(data: Path) -> None:
    check = check_dataset(data / "iliad")
    photos = check.readable
    index_of = {photo.path: index for index, photo in enumerate(photos)}
    reasons = {index_of[a.path]: (reason, index_of[b.path]) for a, b, reason in check.leaks}
    dtu = {i: x for i, x in enumerate(photos) if x.path.name.startswith("DJI_")}
    splits = Counter(frame for frame, _ in {(x.path.name[:8], x.split) for x in dtu.values()})
    crossing = [index for index, photo in dtu.items() if splits[photo.path.name[:8]] > 1]
    report("iliad, pieces of a DTU frame that crosses splits", crossing, reasons)
    report("iliad, DTU outside train", [i for i in dtu if dtu[i].split != "train"], reasons)


def search_at_scale(count: int = 50_000) -> None:
    embeddings = np.random.default_rng(0).standard_normal((count, 384), np.float32)
    started = time.process_time()
    pairs = most_alike(embeddings)
    print(f"{len(pairs)} candidates among {count}: {time.process_time() - started:.0f} core-s")


def main(data: Path) -> None:
    shuffled_fleet(data)
    fleet_val(data)
    iliad(data)
    search_at_scale()


if __name__ == "__main__":
    typer.run(main)
