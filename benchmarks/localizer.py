"""How often the localizer finds a blade in photos that it never learnt from, with a contact sheet.

python -m benchmarks.localizer DATA sheet.png
"""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import typer

from bladeray.datasets.labelled import read_dataset
from bladeray.evaluation.detector import detection_scores, inspect_labelled
from bladeray.inspection.scn.blade_crops import Localizer
from bladeray.models.folder import read_model
from bladeray.models.scn.folder import ScnModel
from recipes.localizer import UNSEEN_SITE

_THUMBNAIL = (192, 128)
_PER_ROW = 8


def main(data: Path, sheet: Path, model: str = "scn") -> None:
    saved = read_model(model)
    saved = ScnModel.unpacked(saved).localizer if saved.card.kind == "scn" else saved
    localizer, thumbnails = Localizer(saved, "cpu", None), []
    sets = {
        "fleet val": read_dataset(data / "fleet").split("val"),
        "nordtank": read_dataset(data / "nordtank").photos,
    }
    for name, photos in sets.items():
        found = 0
        for photo in (each.open() for each in photos):
            (boxes,) = localizer.locate([localizer.prepare(photo)])
            found += len(boxes) > 0
            thumbnail = cv2.resize(photo.best_pixels(), _THUMBNAIL, interpolation=cv2.INTER_AREA)
            scale = np.tile(np.divide(_THUMBNAIL, (photo.width_px, photo.height_px)), 2)
            for x0, y0, x1, y1 in (boxes * scale).astype(int).tolist():
                cv2.rectangle(thumbnail, (x0, y0), (x1 - 1, y1 - 1), (255, 0, 0), 2)
            thumbnails.append(thumbnail[..., ::-1])
        print(f"{name}: a blade in {found} of {len(photos)} photos")
    thumbnails += [np.zeros_like(thumbnails[0])] * (-len(thumbnails) % _PER_ROW)
    rows = [np.hstack(thumbnails[at : at + _PER_ROW]) for at in range(0, len(thumbnails), _PER_ROW)]
    cv2.imwrite(str(sheet), np.vstack(rows))

    masks = read_dataset(data / "masks").photos
    site = [replace(x, group=x.path.name) for x in masks if x.group == UNSEEN_SITE]
    scores = detection_scores(inspect_labelled(saved, site, ["blade"]), saved.card.thresholds)
    print(f"{UNSEEN_SITE}, {len(site)} photos: {scores['classes']['blade']}")


if __name__ == "__main__":
    typer.run(main)
