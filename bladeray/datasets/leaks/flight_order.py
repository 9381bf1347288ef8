"""What file names and the camera's clock say about which photos were taken together."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

_CAMERA_NAME = re.compile(r"(?P<series>DJI_|IMG_|DSC[_0FN]?)(?:\d{14}_)?(?P<number>\d{4})(?!\d)")
_NUMBERED_NAME = re.compile(r"(?P<series>.*?)(?<!\d)(?P<number>\d{1,15})\D*$")
_PIECE = re.compile(r"[_-][a-z]*_?\d", re.IGNORECASE)
_FRAMES_APART, _SECONDS_APART = 2, 10
_OTHER_FLIGHT_S = 300
# Nine in ten pairs of photos from different turbines are less alike than this.
_ALIKE = 0.7
_SHORTEST_TESTED_SERIES = 12
_LINKS_PER_PHOTO, _WIDEST_WINDOW = 10, 500

Embeddings = NDArray[np.float32]


def frame_of_piece(name: str, taken_at: datetime | None) -> str | None:
    """The frame that a tile or crop such as DJI_0005_02_04 was cut from."""
    frame = _CAMERA_NAME.match(name)
    return f"{frame[0]} {taken_at}" if frame and _PIECE.match(name, frame.end()) else None


def neighbours(
    names: Sequence[str], times: Sequence[datetime | None], embeddings: Embeddings
) -> Iterator[tuple[int, int]]:
    """Pairs that are close by number or by time, and look alike."""
    seconds = np.array([(x - datetime.min).total_seconds() if x else np.nan for x in times])
    timed = [(second, row) for row, second in enumerate(seconds.tolist()) if times[row]]
    yield from _alike_nearby(sorted(timed), _SECONDS_APART, embeddings)
    by_series = defaultdict(list)
    for row, name in enumerate(names):
        if found := _CAMERA_NAME.match(name) or _NUMBERED_NAME.match(name):
            by_series[found["series"]].append((float(found["number"]), row))
    for series, frames in by_series.items():
        frames.sort()
        if series == "DJI_" or _follows_a_flight(embeddings[[row for _, row in frames]]):
            for first, second in _alike_nearby(frames, _FRAMES_APART, embeddings):
                # Cameras reuse numbers. The gap is NaN where a time is unknown.
                if not abs(seconds[first] - seconds[second]) > _OTHER_FLIGHT_S:
                    yield first, second


def _follows_a_flight(embeddings: Embeddings) -> bool:
    """Files are often shuffled and numbered again. Then the next looks no more alike than any."""
    if len(embeddings) < _SHORTEST_TESTED_SERIES:
        return False
    consecutive = (embeddings[1:] * embeddings[:-1]).sum(axis=1)
    sample = embeddings[:: len(embeddings) // 200 + 1]
    any_two = (sample @ sample.T)[np.triu_indices(len(sample), 1)]
    return bool(np.median(consecutive) > np.percentile(any_two, 80))


def _alike_nearby(
    ordered: Sequence[tuple[float, int]], reach: float, embeddings: Embeddings
) -> Iterator[tuple[int, int]]:
    places, rows = np.array([x for x, _ in ordered]), [row for _, row in ordered]
    embeddings = embeddings[rows]
    for index, end in enumerate(np.searchsorted(places, places + reach, "right").tolist()):
        similarity = embeddings[index + 1 : min(end, index + _WIDEST_WINDOW)] @ embeddings[index]
        for offset in np.argsort(-similarity, kind="stable")[:_LINKS_PER_PHOTO].tolist():
            if similarity[offset] >= _ALIKE:
                yield rows[index], rows[index + 1 + offset]
