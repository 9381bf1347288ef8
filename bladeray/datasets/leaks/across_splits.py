"""Which photos have a copy, a neighbour or a member of their group in another split."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from scipy.cluster.hierarchy import DisjointSet

from bladeray.datasets.labels import LabelledPhoto
from bladeray.datasets.leaks.links import REASONS, SHARED_BY_ALL, Link, Reason


def leaks(photos: Sequence[LabelledPhoto], links: Sequence[Link]) -> dict[int, tuple[int, str]]:
    """For each photo that leaks, on either side: a partner in another split, and the reason."""
    found: dict[int, tuple[int, str]] = {}

    def note(rows: Sequence[int], reason: str) -> None:
        examples = {photos[row].split: row for row in rows}
        for row in rows if len(examples) > 1 else ():
            other = next(x for split, x in examples.items() if split != photos[row].split)
            found.setdefault(row, (other, reason))

    def chains(*reasons: Reason) -> Iterator[list[int]]:
        sets = DisjointSet(range(len(photos)))
        for link in links:
            if link.reason in reasons:
                sets.merge(link.first, link.second)
        return map(sorted, sets.subsets())

    for reason in REASONS:
        pairs = (link[:2] for link in links if link.reason == reason)
        for rows in chains(reason) if reason in SHARED_BY_ALL else pairs:
            note(rows, reason)
    for first, *twins in chains("identical"):  # Only the first of them was compared.
        for twin in twins if first in found else ():
            found.setdefault(twin, found[first])
    for rows in chains("identical", "copy"):
        note(rows, "copy of a copy")
    listed = defaultdict(list)
    for row, photo in enumerate(photos):
        if photo.group_is_listed:
            listed[photo.group].append(row)
    for rows in listed.values():
        note(rows, "same listed group")
    return dict(sorted(found.items()))
