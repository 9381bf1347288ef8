"""Merge the photos' groups with the copies and neighbours that are found among them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from scipy.cluster.hierarchy import DisjointSet

from bladeray.datasets.groups import source_name
from bladeray.datasets.labels import LabelledPhoto
from bladeray.datasets.likeness.fingerprints import Fingerprint, Progress, fingerprints, silently
from bladeray.datasets.likeness.links import SHARED_BY_ALL, Link, find_links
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
    sets = DisjointSet(range(len(photos)))
    first: dict[tuple[str, str], int] = {}
    for row, photo in enumerate(photos):
        # train/1.jpg and val/1.jpg share only a name.
        plain = not photo.group_is_listed and source_name(photo.path) == photo.path.stem
        sets.merge(first.setdefault((photo.group, photo.split * plain), row), row)
    limits = dict.fromkeys(SHARED_BY_ALL, len(photos) - 1)
    limits["copy"] = max(longest_chain, min(_MOST_COPIES, (len(photos) + 1) // 2))
    for link in links:
        size = sets.subset_size(link.first) + sets.subset_size(link.second)
        if size <= limits.get(link.reason, longest_chain):
            sets.merge(link.first, link.second)

    names: dict[int, str] = {}
    uses: Counter[str] = Counter()
    for row, photo in enumerate(photos):
        if sets[row] not in names:
            uses[photo.group] += 1
            repeat = f"/{uses[photo.group]}" * (uses[photo.group] > 1)
            names[sets[row]] = photo.group + repeat
    return [replace(photo, group=names[sets[row]]) for row, photo in enumerate(photos)]
