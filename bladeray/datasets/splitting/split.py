"""Split a labelled set afresh, by whole groups, keeping the mix of classes."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bladeray.datasets.formats.writing import write_dataset
from bladeray.datasets.labelled import read_any
from bladeray.datasets.labels import Dataset, LabelledPhoto
from bladeray.datasets.leaks.across_splits import leaks
from bladeray.datasets.leaks.fingerprints import Progress, silently
from bladeray.datasets.leaks.links import Link, find_links
from bladeray.datasets.leaks.related import merged, readable_fingerprints
from bladeray.errors import BladerayError, UsageError
from bladeray.storage.location import key_below, open_store

_LEAST_OF_WANTED = 0.6
"""Chains of neighbours are cut only if a split would otherwise get less of its share than this."""


@dataclass(frozen=True)
class Split:
    dataset: Dataset
    """Its photos carry their new splits and groups, and their old paths."""
    still_leaking: int
    """Photos at the places where a chain of neighbours had to be cut."""


def split_dataset(
    data: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    val: float = 0.2,
    test: float = 0.0,
    seed: int = 0,
    skip_bad_labels: bool = False,
    device: str = "auto",
    progress: Progress = silently,
) -> Split:
    """Pool every split of `data`, and write new ones to `out`."""
    if min(val, test) < 0 or not 0 < val + test < 1:
        raise UsageError(f"val and test must add up to between 0 and 1, not {val:g} + {test:g}")
    store = open_store(out)
    dataset = read_any(data, skip_bad_labels=skip_bad_labels)
    for source in (dataset.root, data):
        if key_below(open_store(source).location, store.location) is not None:
            raise UsageError(f"{out} is inside {data}, whose files would then be read twice")
    if any(store.list()):
        raise UsageError(f"{out} is not empty: give a new folder")

    photos = [*{photo.path: photo for photo in dataset.photos}.values()]
    links = find_links(photos, readable_fingerprints(photos, device, progress), progress)
    shares = {"train": 1 - val - test, "val": val, "test": test}
    photos = split_photos(photos, links, {x: share for x, share in shares.items() if share}, seed)
    dataset = replace(dataset, photos=photos)
    write_dataset(dataset, store, progress)
    return Split(dataset, len(leaks(photos, links)))


def split_photos(
    photos: Sequence[LabelledPhoto], links: Sequence[Link], shares: Mapping[str, float], seed: int
) -> list[LabelledPhoto]:
    trials, longest_chain = [], len(photos)
    while longest_chain:
        grouped = merged(photos, links, longest_chain)
        split_of = _assign(grouped, shares, seed)
        placed = [replace(photo, split=split_of[photo.group]) for photo in grouped]
        counts = Counter(photo.split for photo in placed)
        filled = min(counts[name] / (share * len(photos)) for name, share in shares.items())
        if filled >= _LEAST_OF_WANTED:
            return placed
        trials.append((filled, placed))
        longest_chain = longest_chain * 2 // 3
    filled, placed = max(trials, key=lambda trial: trial[0])
    if not filled:
        raise BladerayError(
            f"The photos fall into {len({photo.group for photo in placed})} group(s), "
            f"too few for {len(shares)} splits"
        )
    return placed


def _assign(
    photos: Sequence[LabelledPhoto], shares: Mapping[str, float], seed: int
) -> dict[str, str]:
    """Weighty groups first, each to the split where photos and classes end nearest their shares."""
    groups = {name: row for row, name in enumerate(sorted({photo.group for photo in photos}))}
    classes = sorted({label.name for photo in photos for label in photo.labels})
    column_of = {name: column for column, name in enumerate(classes, 1)}
    holds = np.zeros((len(groups), 1 + len(classes)))
    for photo in photos:
        holds[groups[photo.group], [0, *{column_of[x.name] for x in photo.labels}]] += 1
    holds /= holds.sum(axis=0)
    # The number of photos counts as much as all classes together.
    weights = np.array([max(len(classes), 1), *[1] * len(classes)])
    wanted = np.array([*shares.values()])
    excess = -wanted[:, None] * np.ones(holds.shape[1])
    places = np.zeros(len(groups), int)
    jitter = np.random.default_rng(seed).uniform(1, 2, len(groups))
    for row in np.argsort(-holds.max(axis=1) * jitter):
        growth = ((excess + holds[row]) ** 2 - excess**2) @ weights / wanted
        places[row] = growth.argmin()
        excess[places[row]] += holds[row]
    for empty in sorted({*range(len(shares))} - {*places}):
        spare = np.flatnonzero(np.bincount(places)[places] > 1)
        if len(spare):
            places[spare[holds[spare, 0].argmin()]] = empty
    names = [*shares]
    return {group: names[places[row]] for group, row in groups.items()}
