"""Teach a cascade a user's boxes or outlines, while it rehearses what it knew."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import nn

from bladeray.datasets.drawing.blades import draw_scene
from bladeray.datasets.drawing.camera import relit
from bladeray.datasets.drawing.layer import LOOK_ALIKE
from bladeray.datasets.drawing.scene import Scene, view_matrix
from bladeray.datasets.drawing.shapes import log_uniform
from bladeray.datasets.labels import LabelledPhoto
from bladeray.errors import BladerayError, UsageError
from bladeray.inspection.cascade.pipeline import CascadeInspector
from bladeray.inspection.cascade.proposals import label_groups
from bladeray.inspection.result import UNUSUAL
from bladeray.models.cascade.classifier import Floats
from bladeray.models.cascade.folder import CascadeArchitecture, CascadeModel, arrays_of
from bladeray.models.folder import SavedModel
from bladeray.models.scn.network import NO_DEFECT
from bladeray.models.scn.spot_classifier import carried_over
from bladeray.training.cascade.adding import with_added_proposer, with_added_units
from bladeray.training.cascade.classifier import fit_classifier, rehearsal_of
from bladeray.training.cascade.labelled_scenes import labelled_scenes
from bladeray.training.cascade.mining import Quota, mine
from bladeray.training.cascade.optimizing import Report
from bladeray.training.cascade.proposer import SceneSource, fit_proposer

MOST_LABELS = 5000
"""Each is held in memory as a scene of 0.7 MB."""
_MOST_SOUND_SCENES, _SOUND_PER_PHOTO = 1500, 16
_SILENT_BIAS, _UNSEEN_BIAS = -30.0, -4.0
"""Of the proposer's output for a new label: where it is not to learn it, and where it starts to."""
_BELOW_SOUND = 10.0
"""How far below sound blade's a new label's logit stays, until added units lift it."""


@dataclass(frozen=True)
class FineTuning:
    name: str
    steps: int = 2000
    """Of the proposer. The numbers of drawn scenes and of the classifier's examples follow it."""
    tile_px: int | None = None
    seed: int = 0
    credit: tuple[str, ...] = ()
    only_adds: frozenset[str] = frozenset()
    """With these classes given, the old weights stay, and it only learns to find more of them."""


def fine_tune(
    start: SavedModel, photos: Sequence[LabelledPhoto], settings: FineTuning, report: Report
) -> SavedModel:
    """The frame network stays as it is, and with it the blade mask, oil's boxes and dirt."""
    counts = Counter(label.name for photo in photos for label in photo.labels)
    _check(start, counts)
    rng = np.random.default_rng(settings.seed)
    torch.manual_seed(settings.seed)
    tile_px = start.card.view.tile_px if settings.tile_px is None else settings.tile_px
    inspector = CascadeInspector(start, "cpu", tile_px=tile_px)
    taught = sorted(settings.only_adds or counts)
    model = _with_labels(inspector.model, taught, bool(settings.only_adds))
    labels = model.architecture.labels
    taught_ids = [*map(labels.index, taught)]

    report(f"Cutting {len(photos)} photos into scenes")
    most_sound = int(np.clip(_MOST_SOUND_SCENES // len(photos), 1, _SOUND_PER_PHOTO))
    scenes = [
        x for each in photos for x in labelled_scenes(each, inspector, labels, most_sound, rng)
    ]
    marked = [each for each in scenes if np.isin(each.labels, taught_ids).any()]
    if not marked:
        raise BladerayError("Every label is too small to learn from: give a smaller --tile")
    drawn = [draw_scene(rng, 384) for _ in range(max(settings.steps // 5, 4))]

    report("Training the proposer")
    zooms = (0.65, 2.0)
    sources = [
        SceneSource(marked, 0.4, zooms, 0.9),
        SceneSource(scenes, 0.25, zooms, 0),
        SceneSource(drawn, 0.35),
    ]
    proposer = model.proposer_network()
    proposer.added = nn.ModuleList()  # Those of earlier reviews stay as they are.
    biases = proposer.output.get_parameter("bias").data
    biases[taught_ids] = biases[taught_ids].where(biases[taught_ids] > _SILENT_BIAS, _UNSEEN_BIAS)
    fit_proposer(proposer, sources, settings.steps, 1.5e-3, rng, report)
    if settings.only_adds:
        model = with_added_proposer(model, arrays_of(proposer), taught_ids)
    else:
        model = replace(model, proposer=model.proposer | arrays_of(proposer))

    report("Training the classifier")
    views = [
        *_views(marked, settings.steps // 5 + 4, rng),
        *_views(scenes, settings.steps // 5 + 4, rng),
    ]
    codes, label_ids, weights = _examples(model, views, rng)
    if settings.only_adds:
        classifier = with_added_units(model.classifier, codes, label_ids, weights, taught_ids)
    else:
        classifier = fit_classifier(model.classifier, codes, label_ids, weights, 1000, 1e-3)
    model = replace(model, classifier=classifier, examples=rehearsal_of(codes, label_ids, rng))
    training = {
        "from": start.card.name,
        "photos": len(photos),
        "labels": dict(sorted(counts.items())),
        "steps": settings.steps,
        "seed": settings.seed,
        "drawn_classes": [name for name in start.card.drawn_classes if name not in taught],
    }
    tuned = model.packed(
        tile_px,
        name=settings.name,
        thresholds=start.card.thresholds
        | {name: start.card.threshold(name) for name in labels[1:]},
        training=training,
        credit=tuple(dict.fromkeys([*settings.credit, *start.card.credit])),
    )
    return carried_over(start, tuned)


def _check(start: SavedModel, counts: Counter[str]) -> None:
    if start.card.kind != "cascade":
        raise UsageError(
            f"{start.card.name} is a {start.card.kind} model, so a cascade cannot start from it"
        )
    if not counts:
        raise BladerayError("The train split has no box or outline to learn from")
    if counts.total() > MOST_LABELS:
        raise BladerayError(
            f"The train split has {counts.total():,} labels, above the limit of {MOST_LABELS:,}: "
            "train on one part, and then on the next with --from"
        )
    if reserved := counts.keys() & {NO_DEFECT, UNUSUAL}:
        raise BladerayError(f"A class cannot be named {min(reserved)}: rename it in the dataset")
    if len({*start.card.classes, *counts}) >= LOOK_ALIKE:
        raise BladerayError(f"A cascade can have at most {LOOK_ALIKE - 1} classes")


def _with_labels(model: CascadeModel, taught: Sequence[str], only_adds: bool) -> CascadeModel:
    """The same model with a silent output for each label that is new to it."""
    old = model.architecture
    architecture = CascadeArchitecture(
        labels=tuple(dict.fromkeys([*old.labels, *taught])),
        frame_labels=old.frame_labels,
        taught=tuple(dict.fromkeys([*old.taught, *taught])),
        added_proposers=old.added_proposers,
    )
    new, proposer = (0, len(architecture.labels) - len(old.labels)), {**model.proposer}
    for name, array in model.proposer.items():
        if name.endswith(("output.weight", "output.bias", "is_heard")):
            value = _SILENT_BIAS if name.endswith("bias") else 0
            proposer[name] = np.pad(
                array, [new, *[(0, 0)] * (array.ndim - 1)], constant_values=value
            )
    weights = np.pad(model.classifier.output_weights, ((0, 0), new))
    biases = np.pad(model.classifier.output_biases, new)
    if only_adds:
        weights[:, len(old.labels) :] = weights[:, :1]
        biases[len(old.labels) :] = biases[0] - _BELOW_SOUND
    classifier = replace(model.classifier, output_weights=weights, output_biases=biases)
    return replace(model, architecture=architecture, proposer=proposer, classifier=classifier)


def _views(scenes: Sequence[Scene], count: int, rng: Generator) -> Iterator[Scene]:
    for number in np.resize(rng.permutation(len(scenes)), count).tolist():
        scene = scenes[number]
        centre_px = np.array(scene.labels.shape[::-1]) / 2
        view = scene.warped(view_matrix(rng, centre_px, log_uniform(rng, 0.8, 1.9), 384), 384)
        yield replace(view, pixels=relit(rng, view.pixels))


def _examples(
    model: CascadeModel, views: Sequence[Scene], rng: Generator
) -> tuple[Floats, NDArray[np.int64], Floats]:
    """Codes, labels and weights. The user's weigh as much as all the earlier ones."""
    groups, kept = label_groups(model.architecture), model.examples
    proposer = model.proposer_network()
    embeddings, new_ids = mine(views, proposer, model.embedder(), groups, Quota(2, 3, 1), rng)
    new_codes = (embeddings - model.classifier.mean) @ model.classifier.projection
    codes, label_ids = (
        np.vstack([kept["codes"], new_codes]),
        np.hstack([kept["label_ids"], new_ids]),
    )
    weights = np.hstack(
        [kept["weights"], np.full(len(new_ids), kept["weights"].sum() / len(new_ids))]
    )
    return codes, label_ids, weights
