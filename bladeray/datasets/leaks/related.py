"""Merge the photos' groups with the copies and neighbours that are found among them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from scipy.cluster.hierarchy import DisjointSet

from bladeray.datasets.groups import source_name
from bladeray.datasets.labels import LabelledPhoto
from bladeray.datasets.leaks.fingerprints import Fingerprint, Progress, fingerprints, silently
from bladeray.datasets.leaks.links import SHARED_BY_ALL, Link, find_links
from bladeray.errors import BladerayError

_LONGEST_CHAIN_SHARE = 0.25
_MOST_COPIES = 50


def regrouped(
    photos: Sequence[LabelledPhoto], device: str = "auto", progress: Progress = silently
) -> list[LabelledPhoto]:
    """The same photos, ready to be set aside by group. A complete groups.csv is taken as it is."""
    if all(photo.group_is_listed for photo in photos):
        return list(photos)
    links = find_links(photos, readable_fingerprints(photos, device, progress), progress)
    return merged(photos, links, int(_LONGEST_CHAIN_SHARE * len(photos)))


def readable_fingerprints(
    photos: Sequence[LabelledPhoto], device: str, progress: Progress
) -> list[Fingerprint]:
    prints = []
    paths = [photo.path for photo in photos]
    for path, each in zip(paths, fingerprints(paths, device, progress), strict=True):
        if isinstance(each, str):
            raise BladerayError(f"{path}: {each}")
        prints.append(each)
    return prints


def merged(
    photos: Sequence[LabelledPhoto], links: Sequence[Link], longest_chain: int
) -> list[LabelledPhoto]:
    """A whole flight is one chain of neighbours, so chains are cut, at their weakest links.

    Frames of a video pass for copies of one another, so even copies' chains have a limit.
    """
    first: dict[tuple[str, str], int] = {}
    given = [first.setdefault(_identity(photo), row) for row, photo in enumerate(photos)]
    sets, sizes = DisjointSet(first.values()), Counter(given)
    most_copies = min(_MOST_COPIES, (len(first) + 1) // 2)
    for link in links:
        one, other = sets[given[link.first]], sets[given[link.second]]
        size = sizes[one] + sizes[other]
        few = sets.subset_size(one) + sets.subset_size(other) <= most_copies
        sure = link.reason in SHARED_BY_ALL or (link.reason == "copy" and few)
        if (size <= longest_chain or (sure and size < len(photos))) and sets.merge(one, other):
            sizes[sets[one]] = size

    names: dict[int, str] = {}
    uses: Counter[str] = Counter()
    for row in first.values():
        if sets[row] not in names:
            uses[name := photos[row].group] += 1
            names[sets[row]] = name if uses[name] == 1 else f"{name}/{uses[name]}"
    return [replace(x, group=names[sets[row]]) for x, row in zip(photos, given, strict=True)]


def _identity(photo: LabelledPhoto) -> tuple[str, str]:
    """train/1.jpg and val/1.jpg share only a name."""
    plain = not photo.group_is_listed and source_name(photo.path) == photo.path.stem
    return photo.group, photo.split if plain else ""
