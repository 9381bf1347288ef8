"""Keeps what a stage made on disk, so that the recipe can resume and need not hold it all."""

import pickle
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock


class Shelf(Sequence[Any]):
    """The items that `make` gives, which is called only if `folder` is not complete."""

    def __init__(self, folder: Path, make: Callable[[], Iterable[Any]]) -> None:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):  # Two stages may want the same scenes.
            if not folder.exists():
                partial = folder.with_suffix(".partial")
                partial.mkdir(exist_ok=True)
                for number, item in enumerate(make()):
                    (partial / f"{number:06}").write_bytes(pickle.dumps(item, 5))
                partial.rename(folder)
        self._files = sorted(folder.iterdir())

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, index: Any) -> Any:
        return pickle.loads(self._files[index].read_bytes())
