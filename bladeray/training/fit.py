"""Train a detector from settings to a model folder, without Ray."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
import torch.distributed as dist

from bladeray.evaluation.metrics import best_thresholds, confusion
from bladeray.inspection.runtime.backend import resolve_device
from bladeray.models.bladeyolo.network import BladeYolo
from bladeray.models.detector import Detector
from bladeray.models.folder import PRETRAINED_FOLDER, SavedModel, read_model
from bladeray.models.loading import build_detector
from bladeray.models.mobilenet import mobilenet_of
from bladeray.models.scan.operator import kernel_name
from bladeray.storage.location import open_store
from bladeray.storage.store import Store
from bladeray.training.detector import pictures
from bladeray.training.detector.checkpoint import Checkpoint
from bladeray.training.detector.fine_tuning import inherit_weights
from bladeray.training.detector.interpolation import Interpolation
from bladeray.training.detector.loop import Trainer, best_epoch
from bladeray.training.detector.loss import start_with_small_boxes
from bladeray.training.detector.plan import Plan, begin_training, plan_training
from bladeray.training.detector.progress import finished_model, release_folder
from bladeray.training.detector.samples.batches import Batches
from bladeray.training.detector.samples.cache import TapCache
from bladeray.training.detector.samples.views import Views
from bladeray.training.detector.validation import Validation
from bladeray.training.settings import Augmentation, TrainSettings, read_start

StatusCallback = Callable[[str], None]
_MOST_LEARNT_PHOTOS_SCORED = 48
"""Where none is set aside, some that were learnt give the curves and the thresholds."""


def train_detector(settings: TrainSettings, report: StatusCallback = print) -> SavedModel:
    """Train in this process. Calling it again after an interruption continues the run."""
    plan = plan_training(settings)
    for warning in plan.warnings:
        report(f"Warning: {warning}")
    begin_training(settings, plan)
    fit(settings, plan, torch.device(resolve_device(settings.device)), report)
    return finished_model(open_store(settings.out), report)


def fit(settings: TrainSettings, plan: Plan, device: torch.device, report: StatusCallback) -> None:
    """One worker's part. The first worker validates, checkpoints and writes the model."""
    rank, world_size = (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)
    torch.manual_seed(settings.seed)
    network = build_detector(plan.card)
    start_with_small_boxes(network.head)
    interpolation = None
    if settings.start_from:
        inherit_weights(network, plan.card, read_start(settings.start_from, settings.kind))
    elif settings.starts_from_drawn_damage:
        pretrained = read_model(PRETRAINED_FOLDER)
        inherit_weights(network, plan.card, pretrained)
        interpolation = Interpolation.towards(pretrained.tensors(), len(plan.learnt))
    elif cnn := mobilenet_of(network):
        cnn.load_imagenet_weights()
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    scan = f", {kernel_name(device.type)} scan" if plan.card.has_scan else ""
    report(
        f"Training on {world_size} x {device.type}{scan}: {len(plan.learnt)} photos, "
        f"with {len(plan.held_out)} set aside"
    )
    cache = None
    if settings.has_frozen_taps and isinstance(network, BladeYolo) and plan.card.backbone:
        cache = TapCache(network, plan.card.backbone)
    validation = None
    if rank == 0:
        scored = plan.held_out or plan.learnt[:: -(-len(plan.learnt) // _MOST_LEARNT_PHOTOS_SCORED)]
        plain = Views(scored, plan.card, Augmentation.none())
        validation = Validation(plain, cache if device.type == "cpu" else None, settings.batch)
    views = Views(plan.learnt, plan.card, settings.augmentation)
    store, batches = open_store(settings.out), Batches(views, settings, rank, world_size)
    trainer = Trainer(network, settings, cache if settings.cached_views else None, interpolation)
    state = trainer.run(batches, validation, store, report)
    if validation is not None:
        _finish(network, state, validation, settings, plan, store)


def _finish(
    network: Detector,
    state: Checkpoint,
    validation: Validation,
    settings: TrainSettings,
    plan: Plan,
    store: Store,
) -> None:
    network.load_state_dict(state.best, strict=False)
    outcomes, classes = validation.outcomes(network), plan.card.classes
    # A missed blade is never inspected, which costs more than a spare crop.
    beta = 2 if plan.card.traits.boxes_whole_blades else 1
    thresholds = best_thresholds(outcomes, len(classes), beta)
    # A class that only the starting model learnt keeps its threshold.
    checked = {name for photo in plan.learnt for name in photo.checked_classes}
    kept = {name: x for name, x in plan.card.thresholds.items() if name not in checked}
    thresholds = [kept.get(*pair) for pair in zip(classes, thresholds, strict=True)]
    counts = confusion(outcomes, thresholds)
    best = best_epoch(state.history, settings)
    training: dict[str, Any] = {
        "settings": settings.resume_key(),
        "started_from": settings.first_weights,
        "photos": len(plan.learnt),
        "photos_set_aside": len(plan.held_out),
        "labels_skipped": len(plan.problems),
        "classes_never_found": [
            name for at, name in enumerate(classes) if counts[at].any() and not counts[at, at]
        ],
        "epochs": len(state.history),
        "best_epoch": best["epoch"],
        "cpu_seconds": round(sum(row["cpu_seconds"] for row in state.history)),
    }
    chosen_on = "set_aside" if plan.held_out else "learnt"
    card = plan.card.model_copy(
        update={
            "thresholds": dict(zip(classes, thresholds, strict=True)) | kept,
            "training": training,
            "scores": {chosen_on: {key: best[key] for key in ("map50", "map50_95", "ap50")}},
        }
    )
    shown = outcomes[: pictures.SHEET_ROWS * pictures.SHEET_COLUMNS]
    store.write("training/history.json", json.dumps(state.history, indent=1).encode())
    store.write("training/curves.png", pictures.curves_png(state.history))
    store.write("training/predictions.jpg", pictures.sheet_jpeg(card, validation.samples(), shown))
    replace(SavedModel.from_tensors(card, state.best), parts=plan.parts).write(store.location)
    release_folder(store)
