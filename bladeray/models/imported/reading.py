"""From a file that a user names to a model like any other."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath
from pkgutil import resolve_name

from bladeray.errors import BladerayError
from bladeray.models.card import ModelCard
from bladeray.models.imported.layout import LARGEST_FILE_MB
from bladeray.storage.location import read_file, split_location

_READERS = {
    ".pt": "bladeray.models.imported.checkpoint:read_checkpoint",
    ".onnx": "bladeray.models.imported.onnx_file:read_onnx",
}


def is_model_file(location: str | os.PathLike[str]) -> bool:
    return PurePath(location).suffix.lower() in _READERS


def read_model_file(location: str | os.PathLike[str]) -> tuple[ModelCard, bytes]:
    """Its card, and its weights in a form that holds no pickle."""
    store, name = split_location(location)
    if not store.find(name):
        raise BladerayError(
            f"There is no file {location}. Give the path of one: bladeray downloads no checkpoints"
        )
    content = read_file(location, LARGEST_FILE_MB)
    read = resolve_name(_READERS[PurePath(name).suffix.lower()])
    with naming_faults(location):
        return read(content, name)


@contextmanager
def naming_faults(location: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except BladerayError as error:
        raise BladerayError(f"Cannot use {location}: {error}") from None
    # A damaged file can fail anywhere in PyTorch or ONNX Runtime, with an error of any type.
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:200]
        raise BladerayError(
            f"Cannot use {location}: it is damaged, or ultralytics did not write it "
            f"({type(error).__name__}: {cause})"
        ) from error
