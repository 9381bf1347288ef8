"""Train an scn model: embed the crops that a survey would take, and fit an SCN to them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bladeray.datasets.examples import Examples, decoded
from bladeray.datasets.labels import LabelledPhoto
from bladeray.datasets.leaks.related import regrouped
from bladeray.errors import BladerayError, UsageError
from bladeray.evaluation.label_scores import calibration_scores, label_scores
from bladeray.evaluation.scn import Tracker, score_photos
from bladeray.inspection.boxes import Boxes, areas, intersections
from bladeray.inspection.runtime.backend import resolve_device
from bladeray.inspection.scn.blade_crops import (
    FRAME_PX,
    CropEmbedder,
    Localizer,
    crop_windows,
    whole_frame,
)
from bladeray.inspection.scn.pipeline import ScnInspector, decide
from bladeray.models.backbone import DINOV2, reference_to
from bladeray.models.card import BackboneReference
from bladeray.models.folder import SavedModel
from bladeray.models.scn.folder import ScnModel
from bladeray.models.scn.network import NO_DEFECT, Matrix
from bladeray.training.scn.fit import MEMBERS, fit_scn

CROP_PX = 224
_INSIDE, _OUTSIDE = 0.5, 0.1
"""The share of a labelled box that a crop must hold to show it, and may hold without."""
_THRESHOLDS = (0.5, 0.4, 0.6, 0.3, 0.2)
"""In order of preference, where they score alike."""


@dataclass
class EmbeddedCrops:
    features: list[NDArray[np.float32]] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    photos_without_blade: int = 0


def train_scn(
    examples: Examples,
    localizer: SavedModel,
    *,
    name: str,
    localize: bool | None = None,
    crop_px: int = CROP_PX,
    credit: Sequence[str] = (),
    device: str = "auto",
    seed: int = 0,
    track: Tracker = iter,
) -> SavedModel:
    """Learn from the train split. The val split, if there is one, is scored and chooses nothing.

    `localizer` is a localizer, or an scn model that holds one. `localize` says whether the files
    in class folders are whole photos; by default they are, unless most are small.
    """
    localizer, parent = localizer_in(localizer), localizer
    photos = examples.dataset.split("train")
    _check_classes(
        [
            (label, photo.group)
            for photo in photos
            for label in [each.name for each in photo.labels] or [NO_DEFECT]
        ],
        fewest_classes=1 if examples.boxed else 2,
    )
    localize = examples.boxed or (are_whole_photos(photos) if localize is None else localize)
    learnt = replace(examples.dataset, photos=regrouped(photos, device))
    chosen, backbone = resolve_device(device), reference_to(DINOV2)
    crops = embed_crops(
        replace(examples, dataset=learnt),
        Localizer(localizer, chosen, None) if localize else None,
        CropEmbedder(backbone, crop_px, chosen, None),
        track,
    )
    _check_classes(
        list(zip(crops.labels, crops.groups, strict=True)),
        fewest_classes=2,
        remark=f" The localizer found no blade in {crops.photos_without_blade} of the photos.",
    )

    outputs = tuple(sorted(set(crops.labels), key=lambda label: (label != NO_DEFECT, label)))
    class_ids = np.array([outputs.index(label) for label in crops.labels])
    fitted = fit_scn(np.stack(crops.features), class_ids, crops.groups, len(outputs), seed)
    thresholds, held_out = _choose_thresholds(fitted.held_out_probabilities, crops.labels, outputs)
    held_out["calibration"] = calibration_scores(fitted.held_out_probabilities, class_ids)
    gate = _gate_in(parent, backbone, crop_px)
    saved = ScnModel(localizer, backbone, crop_px, fitted.scn, outputs, gate).packed(
        name=name,
        thresholds=thresholds,
        training={
            "photos": len(photos),
            "groups": len(set(crops.groups)),
            "localized": localize,
            "photos_without_blade": crops.photos_without_blade,
            "crops": dict(sorted(Counter(crops.labels).items())),
            "networks": MEMBERS,
            "nodes": len(fitted.scn.hidden_biases) // MEMBERS,
            "ridge": fitted.ridge,
            "temperature": round(fitted.scn.temperature, 4),
            "seed": seed,
        },
        credit=tuple(dict.fromkeys([*credit, *localizer.card.credit])),
        scores={"held_out_folds": held_out},
    )
    if validation := examples.dataset.split("val"):
        inspector = ScnInspector(saved, device)
        saved.card.scores["val"] = score_photos(inspector, track(validation), localize=localize)
    return saved


def embed_crops(
    examples: Examples, localizer: Localizer | None, embedder: CropEmbedder, track: Tracker = iter
) -> EmbeddedCrops:
    """The train split's blades or, with no localizer, its whole files."""
    photos = examples.dataset.split("train")
    label_counts = Counter(label.name for photo in photos for label in photo.labels)
    crops = EmbeddedCrops()
    for example in track(photos):
        photo = decoded(example)
        blades = (
            localizer.locate([localizer.prepare(photo)])[0] if localizer else whole_frame(photo)
        )
        if not len(blades):
            crops.photos_without_blade += 1
            continue
        names = [label.name for label in example.labels]
        if names and not examples.boxed:
            # The folder does not say which blade has the defect: take the one the photo is of.
            blades = blades[[areas(blades).argmax()]]
            labels: list[str | None] = [names[0]]
        else:
            size_px = photo.width_px, photo.height_px
            windows = crop_windows(blades, *size_px)
            labels = label_crops(windows, example.boxes_px(*size_px), names, label_counts)
        for label, crop in zip(labels, embedder.crops(photo, blades), strict=True):
            if label is not None:
                crops.features.append(embedder.embed([crop])[0])
                crops.labels.append(label)
                crops.groups.append(example.group)
    return crops


def label_crops(
    windows: Boxes, boxes: Boxes, names: Sequence[str], label_counts: Counter[str]
) -> list[str | None]:
    """The rarest defect that each crop shows. None where it holds too little of one to say."""
    labels: list[str | None] = []
    for window, shared in zip(windows, intersections(windows, boxes), strict=True):
        # A box may also be larger than the crop, as dirt along a whole blade is.
        shares = shared / np.minimum(areas(boxes), areas(window))
        shown = [name for name, share in zip(names, shares, strict=True) if share >= _INSIDE]
        otherwise = None if (shares > _OUTSIDE).any() else NO_DEFECT
        labels.append(min(sorted(shown), key=label_counts.__getitem__, default=otherwise))
    return labels


def _choose_thresholds(
    probabilities: Matrix, truth: Sequence[str], outputs: Sequence[str]
) -> tuple[dict[str, float], dict[str, Any]]:
    """One threshold for every defect, by macro-F1, and the scores that it gives."""
    trials = []
    for threshold in _THRESHOLDS if NO_DEFECT in outputs else (0.0,):
        thresholds = {name: threshold for name in outputs if name != NO_DEFECT}
        predicted = decide(probabilities, outputs, thresholds)
        trials.append((thresholds, label_scores(truth, predicted)))
    return max(trials, key=lambda trial: trial[1]["macro_f1"])


def localizer_in(saved: SavedModel) -> SavedModel:
    if saved.card.kind == "scn":
        return ScnModel.unpacked(saved).localizer
    if saved.card.kind != "localizer":
        raise UsageError(f"{saved.card.name} is a {saved.card.kind} model, not a localizer")
    return saved


def _gate_in(saved: SavedModel, backbone: BackboneReference, crop_px: int) -> Matrix | None:
    """An scn model's test for a blade carries over to another with the same embeddings."""
    fits = (saved.card.kind, saved.card.backbone, saved.card.view.input_px) == (
        "scn",
        backbone,
        crop_px,
    )
    return ScnModel.unpacked(saved).gate if fits else None


def are_whole_photos(examples: Sequence[LabelledPhoto]) -> bool:
    sample = (example.open() for example in examples[:: len(examples) // 50 + 1])
    return median(min(photo.width_px, photo.height_px) for photo in sample) >= 0.75 * FRAME_PX


def _check_classes(
    labels_and_groups: Sequence[tuple[str, str]], fewest_classes: int, remark: str = ""
) -> None:
    classes = sorted({label for label, _ in labels_and_groups})
    if len(classes) < fewest_classes or classes == [NO_DEFECT]:
        raise BladerayError(
            "Training needs examples of two classes, or of a defect and of none; "
            f"the train split has {', '.join(classes) or 'no examples'}.{remark}"
        )
    if len({group for _, group in labels_and_groups}) < 2:
        raise BladerayError(f"Setting data aside needs photos from at least two groups.{remark}")
