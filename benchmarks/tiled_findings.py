"""What a model finds in large photos, tiled and whole-frame, whatever it calls its classes.

python -m benchmarks.tiled_findings DATASET [--model bladeyolo] [--every 1]
"""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import typer

import bladeray
from bladeray.datasets.labelled import read_dataset
from bladeray.inspection.boxes import Boxes, areas, intersections
from bladeray.inspection.result import Finding
from bladeray.models.folder import read_model

LEAST_SHARE = 0.3
MOST_AREA_RATIO = 20


def hits(labelled: Boxes, findings: Sequence[Finding]) -> np.ndarray:
    """Labelled boxes x findings. Sets draw boxes differently, so the test is looser than IoU."""
    found = np.array([each.box_px for each in findings], np.float32).reshape(-1, 4)
    smaller = np.minimum(areas(labelled)[:, None], areas(found))
    larger = np.maximum(areas(labelled)[:, None], areas(found))
    near = intersections(labelled, found) >= LEAST_SHARE * smaller
    return near & (larger <= MOST_AREA_RATIO * smaller)


def main(data: str, model: str = "bladeyolo", every: int = 1) -> None:
    photos, saved = read_dataset(data).photos[::every], read_model(model)
    without_unusual_spots = replace(saved, card=saved.card.model_copy(update={"bank": None}))
    for title, tile_px in (("tiled", None), ("whole frame", 0)):
        inspector = bladeray.load_model(without_unusual_spots, tile_px=tile_px)
        found, labelled, tiles, others = 0, 0, 0, Counter[str]()
        started_s = time.process_time()
        for photo in photos:
            seen = inspector.inspect(photo.path)
            matched = hits(photo.boxes_px(seen.width_px, seen.height_px), seen.findings)
            found += int(matched.any(axis=1).sum())
            labelled += len(matched)
            tiles += len(seen.tiles_px)
            others.update(seen.findings[i].label for i in np.flatnonzero(~matched.any(axis=0)))
        rates = {label: round(count / len(photos), 2) for label, count in others.items()}
        print(
            f"{title}: {found} of {labelled} labelled defects in {len(photos)} photos. "
            f"For each photo: {tiles / len(photos):.1f} tiles, other findings {rates}, "
            f"{(time.process_time() - started_s) / len(photos):.1f} CPU seconds"
        )


if __name__ == "__main__":
    typer.run(main)
