"""Before any training: which photos are learnt, which are set aside, and what the model will be."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePath
from statistics import median

from bladeray.datasets.formats.masks import BLADE
from bladeray.datasets.groups import set_aside
from bladeray.datasets.labelled import joined, read_dataset
from bladeray.datasets.labels import Dataset, LabelledPhoto, spelt_as
from bladeray.datasets.leaks.related import regrouped
from bladeray.errors import BladerayError, UsageError
from bladeray.inspection.boxes import areas
from bladeray.models.backbone import MOBILENET, backbone_file, reference_to
from bladeray.models.card import ModelCard, View
from bladeray.models.folder import HELD_BANK, HELD_MASK, PRETRAINED_FOLDER, SavedModel, read_model
from bladeray.models.kinds import KINDS
from bladeray.storage.location import open_store
from bladeray.training.detector.progress import claim_folder
from bladeray.training.detector.samples.views import is_large
from bladeray.training.settings import TrainSettings, read_start

_SMALL_SHARE_OF_FRAME = 0.01
_PHOTOS_MEASURED = 16
_COCO_CLASS_COUNT = 80


@dataclass(frozen=True)
class Selection:
    """Places in a dataset's list of photos, which mean the same on every machine."""

    learnt: tuple[int, ...]
    held_out: tuple[int, ...] = ()


@dataclass(frozen=True)
class Plan:
    card: ModelCard
    parts: dict[str, SavedModel]
    """The mask and the bank that the model's folder will hold."""
    learnt: list[LabelledPhoto]
    held_out: list[LabelledPhoto]
    """Chooses the epoch and thresholds. It comes from the train split, never from val or test."""
    problems: list[str]
    selection: Selection
    warnings: list[str]


def fingerprint(photos: Iterable[LabelledPhoto]) -> str:
    digest = hashlib.sha256()
    for photo in photos:
        labels = [(label.name, label.outline.tolist()) for label in photo.labels]
        digest.update(repr((photo.path.name, photo.path.stat().st_size, labels)).encode())
    return digest.hexdigest()[:16]


def local_device(device: str) -> str:
    """For work on the machine that starts a run, as the GPUs that it asks for may be elsewhere."""
    return "cpu" if device == "cpu" else "auto"


def begin_training(settings: TrainSettings, plan: Plan) -> None:
    """Check the output folder, and mark it as this run's."""
    resume_key = settings.resume_key() | {"data": fingerprint([*plan.learnt, *plan.held_out])}
    claim_folder(open_store(settings.out), resume_key, overwrite=settings.overwrite)


def training_data(settings: TrainSettings) -> Dataset:
    datasets = [read_dataset(x, skip_bad_labels=settings.skip_bad_labels) for x in settings.data]
    dataset = _with_chosen_classes(joined(datasets), settings)
    parent = _parent(_start(settings), dataset)
    known = parent.classes if parent else ()
    return dataset.renamed({name: spelt_as(name, known) for name in dataset.classes})


def plan_training(settings: TrainSettings, selection: Selection | None = None) -> Plan:
    """Workers are given the driver's `selection`, so that they need not group the photos again."""
    dataset = training_data(settings)
    selection = selection or _select(dataset, settings)
    learnt = [dataset.photos[place] for place in selection.learnt]
    if not any(photo.labels for photo in learnt):
        raise BladerayError("None of the photos to learn from has a box")
    held_out = [dataset.photos[place] for place in selection.held_out]
    start = _start(settings)
    parent, mask = _parent(start, dataset), _mask(settings, start)
    if settings.starts_from_imagenet:
        backbone_file(MOBILENET)  # Missing weights are reported now, and not by each worker.
    card = _card(settings, dataset, parent, HELD_MASK if mask else None)
    parts = {HELD_MASK: mask} if mask else {}
    if bank := card.bank_in_use:
        card, parts[HELD_BANK] = card.model_copy(update={"bank": HELD_BANK}), read_model(bank)
    warnings = _fine_tuning_warnings(parent, dataset.classes) if parent else []
    return Plan(card, parts, learnt, held_out, dataset.problems, selection, warnings)


def _start(settings: TrainSettings) -> SavedModel | None:
    return read_start(settings.start_from, settings.kind) if settings.start_from else None


def _parent(start: SavedModel | None, dataset: Dataset) -> ModelCard | None:
    """The model whose classes are kept. A checkpoint of other things gives only its weights."""
    if start is None or not start.card.imported_from:
        return start.card if start else None
    known = start.card.classes
    is_related = any(spelt_as(name, known) in known for name in dataset.classes)
    keeps_classes = len(known) < _COCO_CLASS_COUNT and not start.card.traits.boxes_whole_blades
    return start.card if is_related and keeps_classes else None


def _select(dataset: Dataset, settings: TrainSettings) -> Selection:
    by_classes = defaultdict(list)
    for place, photo in enumerate(dataset.photos):
        if photo.split == "train" and photo.checked_classes:
            by_classes[photo.checked_classes].append(place)
    if not by_classes:
        raise BladerayError(f"{', '.join(settings.data)} has no train split")
    learnt: list[int] = []
    held_out: list[int] = []
    # Sets that label other classes each give their share, so that every class can be scored.
    for places in by_classes.values():
        aside = [False] * len(places)
        if settings.hold_out:
            photos = regrouped(
                [dataset.photos[place] for place in places], local_device(settings.device)
            )
            if len({photo.group for photo in photos}) > 1:
                aside = set_aside([photo.group for photo in photos], settings.hold_out)
        for place, is_aside in zip(places, aside, strict=True):
            (held_out if is_aside else learnt).append(place)
    if settings.hold_out and not held_out:
        raise BladerayError(
            "All training photos are in one group, so none can be set aside: "
            "add others, or give --hold-out 0"
        )
    return Selection(tuple(learnt), tuple(held_out))


def _with_chosen_classes(dataset: Dataset, settings: TrainSettings) -> Dataset:
    for name in settings.classes:
        if name not in dataset.classes:
            raise UsageError(f"The data has no class {name}, only {', '.join(dataset.classes)}")
    if not KINDS[settings.kind].boxes_whole_blades:
        return dataset.renamed({name: name for name in settings.classes or dataset.classes})
    blades = settings.classes or [name for name in dataset.classes if name.lower() == BLADE]
    if not blades:
        raise UsageError(
            f"No class is named {BLADE}. Say with --class which of "
            f"{', '.join(dataset.classes)} box whole blades"
        )
    return dataset.renamed(dict.fromkeys(blades, BLADE))


def _card(
    settings: TrainSettings, dataset: Dataset, start: ModelCard | None, mask: str | None
) -> ModelCard:
    classes = dataset.classes
    if start and not {*start.classes} <= {*classes}:
        classes = tuple(dict.fromkeys([*start.classes, *classes]))
    close_up_classes = _close_up_classes(settings, dataset, start, classes)
    tile_px = settings.tile_px
    if tile_px is None and close_up_classes:
        tile_px = settings.input_px
    elif tile_px is None and _all_photos_are_large(dataset, settings):
        tile_px = 0  # It learns them whole, so surveys must not cut them up.
    taught_by = read_model(PRETRAINED_FOLDER).card if settings.starts_from_drawn_damage else start
    return ModelCard(
        name=settings.name or PurePath(settings.out).name,
        kind=settings.kind,
        classes=classes,
        view=View(
            input_px=settings.input_px,
            resize=settings.resize,
            tile_px=tile_px,
            close_up_classes=close_up_classes,
            mask=mask,
        ),
        architecture=settings.architecture,
        backbone=reference_to(settings.backbone) if settings.kind == "bladeyolo" else None,
        catch_all_class=settings.catch_all_class,
        thresholds=start.thresholds if start else {},
        credit=tuple(dict.fromkeys([*(taught_by.credit if taught_by else ()), *settings.credit])),
    )


def _close_up_classes(
    settings: TrainSettings, dataset: Dataset, start: ModelCard | None, classes: tuple[str, ...]
) -> tuple[str, ...]:
    if settings.close_up_classes is not None:
        chosen = tuple(spelt_as(name, classes) for name in settings.close_up_classes)
        if unknown := [name for name in chosen if name not in classes]:
            raise UsageError(f"The data has no class {unknown[0]}, only {', '.join(classes)}")
        return chosen
    if settings.tile_px == 0:
        return ()
    sought = {*_small_classes(dataset), *(start.view.close_up_classes if start else ())}
    # Surveys will cut the tiles that were asked for, so something must be learnt from them.
    return tuple(name for name in classes if name in sought or (settings.tile_px and not sought))


def _all_photos_are_large(dataset: Dataset, settings: TrainSettings) -> bool:
    photos = dataset.split("train")
    sampled = [photo.open() for photo in photos[:: -(-len(photos) // _PHOTOS_MEASURED)]]
    return all(is_large((x.width_px, x.height_px), settings.input_px) for x in sampled)


def _mask(settings: TrainSettings, start: SavedModel | None) -> SavedModel | None:
    if settings.mask == "none" or not KINDS[settings.kind].uses_mask:
        return None
    if start and start.card.mask_in_use == settings.mask:
        return start.mask
    mask = read_model(settings.mask)
    if mask.card.kind != "blade-mask":
        raise UsageError(f"{settings.mask} is not a blade mask")
    return mask


def _fine_tuning_warnings(start: ModelCard, labelled: tuple[str, ...]) -> list[str]:
    warnings = []
    if unlabelled := [name for name in start.classes if name not in labelled]:
        warnings.append(
            f"The data does not label {', '.join(unlabelled)}. The model keeps them from "
            f"{start.name}, but they can fade in training: add a set that labels them, or "
            "check them afterwards with `bladeray evaluate`."
        )
    if start.classifier:
        warnings.append(f"What {start.name} learnt from reviews is not carried over.")
    return warnings


def _small_classes(dataset: Dataset) -> tuple[str, ...]:
    labels = [label for photo in dataset.split("train") for label in photo.labels]
    shares = {
        name: [float(areas(x.box)) for x in labels if x.name == name] for name in dataset.classes
    }
    return tuple(
        name for name, each in shares.items() if each and median(each) < _SMALL_SHARE_OF_FRAME
    )
