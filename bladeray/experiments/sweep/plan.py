"""Before any training: the photos that score every run, and those that each run learns from."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, cast

from bladeray.datasets.examples import Examples, read_examples
from bladeray.datasets.groups import set_aside
from bladeray.datasets.labels import LabelledPhoto
from bladeray.datasets.leaks.related import regrouped
from bladeray.datasets.splitting.budgets import budget_subsets
from bladeray.errors import BladerayError, UsageError
from bladeray.evaluation.data import in_models_names
from bladeray.experiments.sweep.models import SweptModel, ablation_of, parse_model, starting_from
from bladeray.experiments.sweep.settings import SweepSettings
from bladeray.models.folder import read_model
from bladeray.training.detector.plan import fingerprint, local_device
from bladeray.training.settings import DetectorKind, TrainSettings, train_settings

RUNS_FOLDER = "runs"
MOST_RUNS = 1000
_SCORED_SHARE = 0.2

Grouped = dict[int, str]
"""Places in the dataset's list of photos, each with its group."""


@dataclass(frozen=True)
class Run:
    sweep: SweepSettings
    model: SweptModel
    budget_percent: float
    seed: int
    learnt: Grouped
    scored: Grouped
    boxes: int

    @property
    def name(self) -> str:
        return f"{self.model.name.replace(':', '_')}_{self.budget_percent:g}pct_seed{self.seed}"

    @property
    def out(self) -> str:
        return f"{self.sweep.out.rstrip('/')}/{RUNS_FOLDER}/{self.name}"

    def detector_settings(self) -> TrainSettings:
        sweep = self.sweep
        chosen = sweep.detector_choices()
        # The Style-Injector leaves nothing to cache, and an ablation's rows must see the same.
        if sweep.ablation or self.model.architecture.get("style_injector", True):
            chosen["cached_views"] = None
        if self.model.file:  # Its row must differ from the others in its weights alone.
            usual = train_settings("yolo", paper=sweep.paper, data=[""], out="")
            chosen |= {"input_px": sweep.input_px or usual.input_px, "resize": usual.resize}
        return train_settings(
            cast(DetectorKind, self.model.kind),
            paper=sweep.paper,
            data=[sweep.data],
            out=self.out,
            architecture=self.model.architecture,
            start_from=self.model.file,
            pretrained=self.model.pretrained,
            classes=sweep.classes,
            # Equal epochs would starve a small budget of updates, and equal updates waste time.
            passes_per_epoch=1 if sweep.paper else math.sqrt(100 / self.budget_percent),
            # A few photos set aside from a small budget would choose an epoch by chance.
            hold_out=0,
            seed=self.seed,
            skip_bad_labels=sweep.skip_bad_labels,
            device=sweep.device,
            **chosen,
        )


@dataclass(frozen=True)
class SweepPlan:
    runs: list[Run]
    resume_key: dict[str, Any]
    notes: list[str]
    """What the user should know about the data."""


def sweep_examples(settings: SweepSettings) -> Examples:
    examples = read_examples(settings.data, skip_bad_labels=settings.skip_bad_labels)
    return examples.only(settings.classes) if settings.classes else examples


def plan_sweep(settings: SweepSettings) -> SweepPlan:
    examples = sweep_examples(settings)
    models = _models(settings, boxed=examples.boxed)
    budgets, seeds = sorted(set(settings.budgets)), sorted(set(settings.seeds))
    if (count := len(models) * len(budgets) * len(seeds)) > MOST_RUNS:
        raise UsageError(f"That is {count} runs, and a sweep takes {MOST_RUNS} at most")
    photos = regrouped(examples.dataset.photos, local_device(settings.device))
    pool, scored, notes = _divide(photos, settings.data)
    subsets = {seed: budget_subsets([photos[x] for x in pool], budgets, seed) for seed in seeds}
    runs, scored_groups = [], {place: photos[place].group for place in scored}
    # Small budgets come first: they are quick, and a sweep that is cut short has them whole.
    for budget, seed, model in product(budgets, seeds, models):
        if model.kind == "given":
            if seed == seeds[0]:
                runs.append(Run(settings, model, budget, 0, {}, scored_groups, 0))
            continue
        learnt = {pool[x]: photos[pool[x]].group for x in subsets[seed][budget]}
        boxes = sum(len(photos[place].labels) for place in learnt)
        runs.append(Run(settings, model, budget, seed, learnt, scored_groups, boxes))
        if model.kind != "scn":
            runs[-1].detector_settings()  # Refuses wrong settings now, not in every run.
    notes += [_note_on_given(model, examples) for model in models if model.kind == "given"]
    division = repr((fingerprint(photos), [(x, photos[x].group) for x in pool], scored))
    resume_key = settings.resume_key() | {
        "data": hashlib.sha256(division.encode()).hexdigest()[:16]
    }
    left_out = [f"Left out: {problem}" for problem in examples.dataset.problems]
    return SweepPlan(runs, resume_key, left_out + notes)


def _note_on_given(model: SweptModel, examples: Examples) -> str:
    card = read_model(str(model.file)).card
    labelled = in_models_names(examples.dataset, card).classes
    shared = ", ".join(name for name in card.classes if name in labelled)
    return (
        f"{model.name} is scored as it is, on {shared}. "
        "Its score is too high if it learnt from the scored photos."
    )


def _models(settings: SweepSettings, *, boxed: bool) -> list[SweptModel]:
    usual = ["bladeyolo"] if settings.ablation else ["bladeyolo", "yolo"] if boxed else ["scn"]
    models = [parse_model(name, paper=settings.paper) for name in settings.models or usual]
    if settings.ablation:
        models = [row for model in models for row in ablation_of(model, paper=settings.paper)]
    models += map(starting_from, settings.starts)
    if not boxed and any(model.kind != "scn" for model in models):
        raise UsageError(
            f"{settings.data} has class folders and no boxes, so only scn can learn it"
        )
    return list({model.name: model for model in models}.values())


def _divide(photos: Sequence[LabelledPhoto], data: str) -> tuple[list[int], list[int], list[str]]:
    """The places of the photos to learn from and of those to score on, with no group in both."""
    splits = {photo.split for photo in photos}
    if "train" not in splits:
        raise BladerayError(f"{data} has no train split")
    train = [place for place, photo in enumerate(photos) if photo.split == "train"]
    if split := next((name for name in ("val", "test") if name in splits), None):
        scored = [place for place, photo in enumerate(photos) if photo.split == split]
        notes = [f"Every run is scored on the {len(scored)} {split} photos."]
    else:
        aside = set_aside([photos[place].group for place in train], _SCORED_SHARE)
        scored = [place for place, is_aside in zip(train, aside, strict=True) if is_aside]
        train = sorted({*train} - {*scored})
        notes = [f"There is no val split, so {len(scored)} photos are set aside to score on."]
    scored_groups = {photos[place].group for place in scored}
    pool = [place for place in train if photos[place].group not in scored_groups]
    if not pool:
        raise BladerayError(
            f"Every training photo of {data} has a copy or a neighbour in {split}: "
            "split it again with `bladeray dataset split`"
        )
    if leaked := len(train) - len(pool):
        notes.append(f"{leaked} training photos are left out, as copies or neighbours of those.")
    return pool, scored, notes
