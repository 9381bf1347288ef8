"""The files of a dataset, and which photo a written name or a label file's own name means."""

import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from bladeray.datasets.labels import files_below, split_named_in
from bladeray.sources.kinds import PHOTO_SUFFIXES, suffix_of

Key = tuple[str, ...]

UNREAD_SUFFIXES = ("csv", "tsv", "jsonl", "ndjson", "tfrecord")
"""Of files that may hold labels, but in no format that is read."""
_LABEL_SUFFIXES = ("txt", "json", "xml", "yaml", "yml", "names", "labels", *UNREAD_SUFFIXES)
# These say what a folder holds, and nothing of which photo is which.
_CONTENT_FOLDER = re.compile(r"(jpeg)?images?|imgs?|labels?|annotations?|\.*")
_MASK_FOLDER = re.compile(r"segmentation(class|object).*|masks")
_LABEL_STUDIO_PREFIX = re.compile(r"\A[0-9a-f]{8}(-|__)")


class Tree:
    """Names are compared without regard to letter case, as Windows and macOS compare them."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.files = files_below(root, {*PHOTO_SUFFIXES, *_LABEL_SUFFIXES})
        self.photos = self.with_suffix(*PHOTO_SUFFIXES)
        self.top = Path(os.path.commonpath({x.parent for x in self.photos} or [root]))
        """The folder that holds every photo. An export may lie in one named `Training data`."""
        self._by_tail: dict[Key, list[Path]] = defaultdict(list)
        self._by_original_tail: dict[Key, list[Path]] = defaultdict(list)
        self._keys = {photo: self.key(photo) for photo in self.photos}
        self._photo_folders = {name for key in self._keys.values() for name in key[:-1]}
        for photo, key in self._keys.items():
            for start in range(len(key)):
                self._by_tail[key[start:]].append(photo)
                self._by_original_tail[_before_upload(key[start:])].append(photo)

    def with_suffix(self, *suffixes: str) -> list[Path]:
        return [path for path in self.files if suffix_of(path.name) in suffixes]

    def folders(self, path: Path) -> Key:
        return Path(os.path.relpath(path, self.root)).parts[:-1]

    def inner_folders(self, path: Path) -> Key:
        """Those that not every photo is in. Only they can tell one split from another."""
        return path.parent.parts[shared_depth(path.parent, self.top) :]

    def split_of(self, path: Path) -> str | None:
        """By the first of its folders that names one, except that `train/val` is val."""
        splits = [split for name in self.inner_folders(path) if (split := split_named_in([name]))]
        return "val" if splits[:1] == ["train"] and "val" in splits else next(iter(splits), None)

    def key(self, path: Path) -> Key:
        """The same for `images/val/a.jpg` and `Labels/val/A.txt`."""
        is_photo = suffix_of(path.name) in PHOTO_SUFFIXES
        return _key([*self.folders(path), path.name if is_photo else path.stem])

    def named(self, written: str, label_file: Path, subset: str = "") -> list[Path]:
        """The photos that best fit a path in a label file, which may be another machine's."""
        written = written.strip().replace("\\", "/")
        whole = posixpath.normpath("/".join([*self.folders(label_file), written]))
        # Photos are often dealt into new splits after their paths were written.
        binding = {name for name in _key(written.split("/")) if not split_named_in([name])}
        return self._best(_key(whole.split("/")), binding, label_file, written, subset)

    def beside(self, label_file: Path, written: str = "") -> list[Path]:
        """For a file that is named after its photo. The name written inside only settles doubt,
        since it goes stale when photos are renamed."""
        key = self.key(label_file)
        own = self._best(key, {*key}, label_file, written or label_file.stem, "")
        if len(own) == 1 or not written:
            return own
        named = self.named(written, label_file)
        return [photo for photo in own if photo in named] or own or named

    def _best(
        self, key: Key, binding: set[str], label_file: Path, written: str, subset: str
    ) -> list[Path]:
        found = self._sharing_tail(key, binding, self._by_tail) or self._sharing_tail(
            _before_upload(key), binding, self._by_original_tail
        )
        if len(found) < 2:
            return found
        name, split = written.rpartition("/")[2], split_named_in([subset])

        def fit(photo: Path) -> tuple[int, ...]:
            folders = self.folders(photo)
            return (
                not _MASK_FOLDER.fullmatch(photo.parent.name.lower()),
                folded(subset) in self._keys[photo][:-1],
                split is not None and split_named_in(folders[::-1]) == split,
                self._keys[photo] == key,
                shared_depth(photo.parent, label_file.parent),
                name in (photo.name, photo.stem),
                "image" in photo.parent.name.lower(),
            )

        fits = [*map(fit, found)]
        best = max(fits)
        return [photo for photo, each in zip(found, fits, strict=True) if each == best]

    def _sharing_tail(
        self, key: Key, binding: set[str], by_tail: dict[Key, list[Path]]
    ) -> list[Path]:
        """Cameras reuse names, so `flight2/DJI_0001` never means the DJI_0001 of flight1."""
        for start in range(len(key)):
            if found := by_tail.get(key[start:]):
                if start and (folder := key[start - 1]) in binding & self._photo_folders:
                    return [photo for photo in found if folder in self._keys[photo]]
                return found
        return []


def shared_depth(first: Path, second: Path) -> int:
    return len(Path(os.path.commonpath([first, second])).parts)


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _key(parts: Iterable[str]) -> Key:
    *folders, name = map(folded, parts)
    stem = name.rpartition(".")[0] if suffix_of(name) in PHOTO_SUFFIXES else name
    return (*(each for each in folders if not _CONTENT_FOLDER.fullmatch(each)), stem)


def _before_upload(key: Key) -> Key:
    """Label Studio prefixes an upload and replaces its spaces, and names a local file after its
    whole path. It and VoTT escape names."""
    *folders, stem = (folded(unquote(name)) for name in key)
    stem = re.split(r"[/\\]|\?d=", stem)[-1]
    return (*folders, re.sub(r"[^\w.-]", "", _LABEL_STUDIO_PREFIX.sub("", stem).replace(" ", "_")))
