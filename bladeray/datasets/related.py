"""Merge the groups of photos that are copies of one another."""

from collections.abc import Sequence
from dataclasses import replace

from xxhash import xxh3_128_digest

from bladeray.datasets.labels import LabelledPhoto


def regrouped(photos: Sequence[LabelledPhoto], device: str = "auto") -> list[LabelledPhoto]:
    if all(photo.group_is_listed for photo in photos):
        return list(photos)
    first: dict[bytes, str] = {}
    renamed = {
        photo.group: first.setdefault(xxh3_128_digest(photo.path.read_bytes()), photo.group)
        for photo in photos
    }
    return [replace(photo, group=renamed[photo.group]) for photo in photos]
