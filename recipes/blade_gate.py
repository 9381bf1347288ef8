"""Teach an scn model whether a crop shows a blade: python -m recipes.blade_gate DATA WORK

WORK is the working folder of `recipes.cascade`, whose scenes it shares.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Annotated

import numpy as np
import simplejpeg
import typer
from sklearn.linear_model import LogisticRegression

from bladeray.datasets.drawing.scene import BACKGROUND, BLADE, Scene
from bladeray.inspection.scn.blade_crops import whole_frame
from bladeray.inspection.scn.pipeline import ScnInspector
from bladeray.models.folder import STARTERS_FOLDER, read_model
from bladeray.photo.decode import open_photo
from recipes.cascade.scenes import Scenes
from recipes.credit import NO_BLADE

_PLAIN_BLADE_SHARE = 0.02


def main(
    data: Path, work: Path, model: Annotated[Path, typer.Argument()] = STARTERS_FOLDER / "scn"
) -> None:
    saved, scenes = read_model(model), Scenes(data, work)
    inspector = ScnInspector(saved, "cpu")
    sets = chain(
        islice(scenes.fleet, 0, None, 6),
        islice(scenes.masks, 0, None, 3),
        islice(scenes.kept_bold, 260),
        scenes.no_blade(),
        scenes.empty(20, 220),
    )
    embeddings, shows_blade = map(np.array, zip(*_examples(inspector, sets), strict=True))
    fitted = LogisticRegression(C=0.02, class_weight="balanced", max_iter=1000).fit(
        embeddings, shows_blade
    )
    card = saved.card
    replace(inspector.model, gate=np.append(fitted.coef_[0], fitted.intercept_)).packed(
        name=card.name,
        thresholds=card.thresholds,
        training=card.training
        | {"gate_crops": {"blade": int(shows_blade.sum()), "other": int((~shows_blade).sum())}},
        credit=tuple(dict.fromkeys([*card.credit, NO_BLADE])),
        scores=card.scores,
    ).write(model)


def _examples(
    inspector: ScnInspector, scenes: Iterable[Scene]
) -> Iterator[tuple[np.ndarray, bool]]:
    """The localizer's first box, and the whole frame, where it is plain what they show."""
    for scene in scenes:
        photo = open_photo(simplejpeg.encode_jpeg(np.ascontiguousarray(scene.pixels), 95))
        (located,) = inspector.localizer.locate([inspector.prepare(photo)])
        for box_px in np.vstack([located[:1], whole_frame(photo)]):
            x0, y0, x1, y1 = box_px.round().astype(int)
            parts = scene.parts[y0:y1, x0:x1]
            is_blade = bool((parts == BLADE).mean() > _PLAIN_BLADE_SHARE)
            if is_blade or (parts == BACKGROUND).all():
                (crop,) = inspector.embedder.squares(photo, box_px[None])
                yield inspector.embedder.embed([crop])[0], is_blade


if __name__ == "__main__":
    typer.run(main)
