"""Find the pairs of photos that must not be split. DINOv2 proposes them, and pixels decide."""

import json
from collections.abc import Hashable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_hexdigest

from bladeray.datasets.groups import source_name
from bladeray.datasets.labels import LabelledPhoto
from bladeray.datasets.leaks.fingerprints import (
    Fingerprint,
    Progress,
    cache,
    in_threads,
    read_embedding,
    read_texture,
    silently,
)
from bladeray.datasets.leaks.flight_order import Embeddings, frame_of_piece, neighbours
from bladeray.datasets.leaks.overlap import overlap

Reason = Literal[
    "identical", "copy", "same source name", "same frame", "overlapping view", "neighbouring frame"
]
REASONS: tuple[Reason, ...] = get_args(Reason)
"""The surest first."""
SHARED_BY_ALL: tuple[Reason, ...] = ("identical", "same source name", "same frame")
"""These carry over from pair to pair. A neighbour's neighbour may show something else."""

_CANDIDATES = 12
_ROWS_AT_ONCE = 256


class Link(NamedTuple):
    first: int
    second: int
    reason: Reason


def find_links(
    photos: Sequence[LabelledPhoto], prints: Sequence[Fingerprint], progress: Progress = silently
) -> list[Link]:
    """By index, the surest first. Splits play no part, so a check agrees with a split."""
    if not photos:
        return []
    row_of = {each.digest: row for row, each in reversed([*enumerate(prints)])}
    store = cache()
    embeddings = np.stack([read_embedding(store, each.digest) for each in prints])
    names, times = [source_name(x.path) for x in photos], [each.taken_at for each in prints]
    exported = [x if x != photo.path.stem else None for x, photo in zip(names, photos, strict=True)]

    digests = sorted(row_of)
    rows = [row_of[digest] for digest in digests]
    links = [
        *_sharing([each.digest for each in prints], "identical"),
        *(
            Link(rows[a], rows[b], why)
            for a, b, why in _overlaps(digests, embeddings[rows], progress)
        ),
        *_sharing(exported, "same source name"),
        *_sharing([*map(frame_of_piece, names, times)], "same frame"),
        *(Link(*pair, "neighbouring frame") for pair in neighbours(names, times, embeddings)),
    ]
    return sorted(
        links, key=lambda x: (REASONS.index(x.reason), -embeddings[x.first] @ embeddings[x.second])
    )


def most_alike(embeddings: Embeddings, count: int = _CANDIDATES) -> NDArray[np.intp]:
    """Each row with its nearest others, as distinct pairs. Memory grows only with the rows."""
    if (count := min(count, len(embeddings) - 1)) < 1:
        return np.empty((0, 2), np.intp)
    # Every photo is of a blade. Whitening mutes what they share, and leaves what tells them apart.
    centred = embeddings - embeddings.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred)
    white = centred @ (axes / np.sqrt(variances.clip(0) + variances.mean() + 1e-9))
    white /= np.linalg.norm(white, axis=1, keepdims=True).clip(min=1e-9)
    nearest = []
    for start in range(0, len(white), _ROWS_AT_ONCE):
        similarity = white[start : start + _ROWS_AT_ONCE] @ white.T
        np.fill_diagonal(similarity[:, start:], -np.inf)
        nearest.append(np.argpartition(similarity, -count)[:, -count:].copy())
    pairs = np.column_stack([np.arange(len(white)).repeat(count), np.concatenate(nearest).ravel()])
    return np.unique(np.sort(pairs), axis=0)


def _sharing(keys: Sequence[Hashable | None], reason: Reason) -> Iterator[Link]:
    first: dict[Hashable, int] = {}
    for row, key in enumerate(keys):
        if key is not None and first.setdefault(key, row) != row:
            yield Link(first[key], row, reason)


def _overlaps(digests: Sequence[str], embeddings: Embeddings, progress: Progress) -> list[Link]:
    """Kept for the set as a whole, since every training run on it asks again."""
    store, key = cache(), f"{xxh3_128_hexdigest(''.join(digests).encode())}.json"
    if store.find(key):
        return [Link(*each) for each in json.loads(store.read(key))]
    texture = lru_cache(4096)(partial(read_texture, store))
    others: list[list[int]] = [[] for _ in digests]
    for first, second in most_alike(embeddings).tolist():
        others[first].append(second)

    def compare(first: int) -> list[Link]:
        ours = texture(digests[first])
        reasons = ((other, overlap(ours, texture(digests[other]))) for other in others[first])
        return [Link(first, other, reason) for other, reason in reasons if reason]

    found = in_threads(compare, range(len(digests)), progress, "Comparing")
    links = [link for each in found for link in each]
    store.write(key, json.dumps(links).encode())
    return links
