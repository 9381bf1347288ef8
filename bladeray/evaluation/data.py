"""Which photos a model is scored on, and under which of its own class names."""

from collections.abc import Mapping
from typing import Any

from bladeray.datasets.labels import Dataset, LabelledPhoto, class_key, spelt_as
from bladeray.errors import BladerayError, UsageError
from bladeray.models.card import ModelCard


def chosen_split(dataset: Dataset, name: str | None) -> tuple[str, list[LabelledPhoto]]:
    """By default val, else test, else the one split that there is."""
    name = name or next((x for x in ("val", "test") if x in dataset.splits), dataset.splits[0])
    if not (photos := dataset.split(name)):
        raise UsageError(f"There is no {name} split, only {', '.join(dataset.splits)}")
    return name, photos


def in_models_names(
    dataset: Dataset, card: ModelCard, rename: Mapping[str, str] | None = None
) -> Dataset:
    """`rename` leads from the data's names to the model's. Spelling alone needs no entry."""
    names = {name: spelt_as(name, card.classes) for name in dataset.classes}
    for theirs, ours in (rename or {}).items():
        if not (meant := [name for name in names if class_key(name) == class_key(theirs)]):
            raise UsageError(f"--rename: the data has no class {theirs}, only {', '.join(names)}")
        if (known := spelt_as(ours, card.classes)) not in card.classes:
            raise UsageError(
                f"--rename: {card.name} has no class {ours}, only {', '.join(card.classes)}"
            )
        names |= dict.fromkeys([theirs] if theirs in names else meant, known)
    if set(card.classes).isdisjoint(names.values()):
        raise BladerayError(
            f"{card.name} knows only {', '.join(card.classes)}, and the classes of {dataset.root} "
            f"are {', '.join(names) or 'none'}: match them with --rename THEIRS=OURS"
        )
    return dataset.renamed(names)


def caveats(dataset: Dataset, photos: list[LabelledPhoto]) -> dict[str, Any]:
    """What a reader of the scores on these photos must know, under the keys of the JSON."""
    in_train = {photo.path for photo in dataset.split("train")}
    warnings = []
    if count := sum(photo.path in in_train for photo in photos):
        warnings.append(
            f"{count} of the {len(photos)} scored photos are in the train split. If the model "
            "learnt from them, the scores flatter it. `bladeray dataset split` sets some aside."
        )
    return {"labels_skipped": len(dataset.problems), "warnings": warnings}
