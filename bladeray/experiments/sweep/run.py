"""Do one run of a sweep: train, score, and leave the result. Each step is kept if it is cut off."""

import time
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from bladeray.datasets.examples import Examples
from bladeray.errors import BladerayError, UsageError
from bladeray.evaluation.data import in_models_names
from bladeray.evaluation.detector import evaluate_dataset
from bladeray.experiments.model_size import model_size
from bladeray.experiments.sweep.plan import Run, sweep_examples
from bladeray.experiments.sweep.results import SWEEP_FILE, RunResult
from bladeray.models.folder import CARD_FILE, HELD_MASK, SavedModel, read_model
from bladeray.storage.location import open_store
from bladeray.storage.store import StoreError
from bladeray.training.detector.plan import Selection, begin_training, plan_training
from bladeray.training.detector.progress import is_finished, write_status
from bladeray.training.fit import fit
from bladeray.training.scn.blades import train_scn


def do_run(run: Run, device: torch.device) -> None:
    """A fault that would only happen again is recorded. Any other is raised, to be retried."""
    store = open_store(run.sweep.out)
    if not store.find(SWEEP_FILE):
        raise BladerayError(f"a worker cannot see {store.location}: use s3:// or a shared folder")
    try:
        scores = _SCORERS.get(run.model.kind, _detector_scores)(run, device)
    except StoreError:
        raise
    except BladerayError as error:
        RunResult.of(run, "failed", reason=str(error)).write(store)
    else:
        RunResult.of(run, "done", **scores).write(store)


def _detector_scores(run: Run, device: torch.device) -> dict[str, Any]:
    settings, folder = run.detector_settings(), open_store(run.out)
    if not (folder.find(CARD_FILE) and is_finished(folder)):
        plan = plan_training(settings, Selection(tuple(run.learnt)))
        try:
            begin_training(settings, plan)
        except UsageError:  # The sweep is the same, so another release left this run unfinished.
            begin_training(settings.model_copy(update={"overwrite": True}), plan)
        fit(settings, plan, device, partial(write_status, folder))
    saved = read_model(run.out)
    size = model_size(saved.card)
    return _box_scores(saved, run, device) | {
        "parameters": size.parameters,
        "gflops": size.gflops,
        "cpu_seconds": saved.card.training["cpu_seconds"],
        "started_from": settings.first_weights,
    }


def _given_scores(run: Run, device: torch.device) -> dict[str, Any]:
    saved, mask = read_model(str(run.model.file)), run.sweep.mask
    view = saved.card.view.model_copy(update={"mask": None, "tile_px": run.sweep.tile_px})
    if mask != "none":
        view = view.model_copy(update={"mask": HELD_MASK})
        saved = replace(saved, parts={HELD_MASK: read_model(mask)})
    saved = replace(saved, card=saved.card.model_copy(update={"view": view}))
    return _box_scores(saved, run, device) | {"started_from": saved.card.imported_from}


def _box_scores(saved: SavedModel, run: Run, device: torch.device) -> dict[str, Any]:
    options = {"device": device.type, "threads": torch.get_num_threads()}
    dataset = in_models_names(_examples(run).dataset, saved.card)
    scores = evaluate_dataset(saved, dataset, "val", **options)
    return {
        "map50": scores["map50"],
        "map50_95": scores["map50_95"],
        "weak_map50": scores["weak"]["map50"],
        "weak_recall": scores["weak"]["recall"],
        "class_scores": _by_class(scores, "ap50"),
    }


def _classifier_scores(run: Run, device: torch.device) -> dict[str, Any]:
    started = time.process_time()
    localizer = read_model("scn")
    saved = train_scn(_examples(run), localizer, name=run.name, device=device.type, seed=run.seed)
    saved.write(run.out)
    scores = saved.card.scores["val"]
    return {name: scores[name] for name in ("accuracy", "balanced_accuracy", "macro_f1")} | {
        "class_scores": _by_class(scores, "f1"),
        "cpu_seconds": round(time.process_time() - started),
        "started_from": saved.card.backbone and saved.card.backbone.name,
    }


_SCORERS = {"scn": _classifier_scores, "given": _given_scores}


def _examples(run: Run) -> Examples:
    """The run's photos as a train and a val split."""
    examples = sweep_examples(run.sweep)
    photos = [
        replace(examples.dataset.photos[place], split=split, group=group)
        for split, grouped in (("train", run.learnt), ("val", run.scored))
        for place, group in grouped.items()
    ]
    return replace(examples, dataset=replace(examples.dataset, photos=photos))


def _by_class(scores: dict[str, Any], key: str) -> dict[str, float]:
    return {name: each[key] for name, each in scores["classes"].items() if each[key] is not None}
