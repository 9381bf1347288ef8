"""Teach the starters whether a blade is in view: python -m recipes.blade_gate DATA WORK NAME

NAME is `scn` or `blade-mask`. WORK is the working folder of `recipes.cascade`, whose scenes it
shares.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Literal

import numpy as np
import simplejpeg
import torch
import typer
from sklearn.linear_model import LogisticRegression

from bladeray.datasets.drawing.scene import BACKGROUND, BLADE, Scene
from bladeray.inspection.scn.blade_crops import whole_frame
from bladeray.inspection.scn.pipeline import ScnInspector
from bladeray.models.blade_mask import GATE, INPUT_PX, BladeMask, load_blade_mask
from bladeray.models.card import ModelCard
from bladeray.models.folder import HELD_MASK, STARTERS_FOLDER, SavedModel, read_model
from bladeray.photo.decode import open_photo
from bladeray.training.cascade.losses import as_images
from bladeray.training.precision import quickest_on_cpu
from recipes.cascade.scenes import Scenes
from recipes.credit import NO_BLADE

_Examples = Iterator[tuple[np.ndarray, bool]]
_PLAIN_IN_CROP, _PLAIN_IN_FRAME = 0.02, 0.002
"""The share that must be blade."""


def main(data: Path, work: Path, name: Literal["scn", "blade-mask"]) -> None:
    saved, scenes = read_model(name), Scenes(data, work)
    sets = chain(
        islice(scenes.fleet, 0, None, 6),
        islice(scenes.masks, 0, None, 3),
        islice(scenes.kept_bold, 260),
        scenes.no_blade(),
        scenes.empty(20, 220),
    )
    if name == "scn":
        inspector = ScnInspector(saved, "cpu")
        gate, card = _fitted(_crops(inspector, sets), saved.card, "gate_crops")
        weights = replace(inspector.model, gate=gate).packed(name=name).weights
        SavedModel(card, weights).write(STARTERS_FOLDER / name)
        return
    gate, card = _fitted(_frames(load_blade_mask(saved), sets), saved.card, "gate_frames")
    mask = SavedModel.from_tensors(card, saved.tensors() | {GATE: torch.tensor(gate).float()})
    mask.write(STARTERS_FOLDER / name)
    mask.write(STARTERS_FOLDER / "bladeyolo" / HELD_MASK)


def _fitted(examples: _Examples, card: ModelCard, key: str) -> tuple[np.ndarray, ModelCard]:
    """Weights and a bias, and the card with their counts and credit."""
    embeddings, shows_blade = map(np.array, zip(*examples, strict=True))
    fitted = LogisticRegression(C=0.02, class_weight="balanced", max_iter=1000)
    fitted.fit(embeddings, shows_blade)
    counts = {"blade": int(shows_blade.sum()), "other": int((~shows_blade).sum())}
    credit = tuple(dict.fromkeys([*card.credit, NO_BLADE]))
    changes = {"training": card.training | {key: counts}, "credit": credit}
    return np.append(fitted.coef_[0], fitted.intercept_), card.model_copy(update=changes)


def _shows_blade(parts: np.ndarray, least_share: float) -> bool | None:
    """None where that is not plain."""
    if (parts == BLADE).mean() > least_share:
        return True
    return False if (parts == BACKGROUND).all() else None


def _crops(inspector: ScnInspector, scenes: Iterable[Scene]) -> _Examples:
    """The localizer's first box, and the whole frame."""
    for scene in scenes:
        photo = open_photo(simplejpeg.encode_jpeg(np.ascontiguousarray(scene.pixels), 95))
        (located,) = inspector.localizer.locate([inspector.prepare(photo)])
        for box_px in np.vstack([located[:1], whole_frame(photo)]):
            x0, y0, x1, y1 = box_px.round().astype(int)
            if (truth := _shows_blade(scene.parts[y0:y1, x0:x1], _PLAIN_IN_CROP)) is not None:
                (crop,) = inspector.embedder.squares(photo, box_px[None])
                yield inspector.embedder.embed([crop])[0], truth


def _frames(mask: BladeMask, scenes: Iterable[Scene]) -> _Examples:
    for scene in scenes:
        if (truth := _shows_blade(scene.parts, _PLAIN_IN_FRAME)) is not None:
            with torch.no_grad(), quickest_on_cpu():
                _, summary = mask.ungated(as_images([scene.resized(INPUT_PX, INPUT_PX).pixels]))
            yield summary[0].float().numpy(), truth


if __name__ == "__main__":
    typer.run(main)
