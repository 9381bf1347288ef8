"""What a training run keeps in its folder while it works. Needs no torch."""

import json
from collections.abc import Callable
from typing import Any

from bladeray.errors import UsageError
from bladeray.models.folder import SavedModel, check_vacant, read_model
from bladeray.storage.store import Store

RUN_FILE = "training/run.json"
CHECKPOINT_FILE = "training/checkpoint.safetensors"
STATUS_FILE = "training/status.txt"


def claim_folder(store: Store, resume_key: dict[str, Any], *, overwrite: bool) -> None:
    """Start a run, or continue the same one. A model stays until its replacement is ready."""
    started = _started(store)
    if not overwrite:
        if started is None:
            check_vacant(store.location)
        if started == resume_key:
            return
        if started is not None and _read(store, CHECKPOINT_FILE, length=1):
            changed = ", ".join(
                name for name in resume_key if started.get(name) != resume_key[name]
            )
            raise UsageError(
                f"{store.location} holds an unfinished run that differs in {changed}: "
                "repeat its command to continue it, or start again with --overwrite"
            )
    store.delete(CHECKPOINT_FILE)
    store.write(RUN_FILE, json.dumps(resume_key, indent=2).encode())


def unfinished_run(store: Store) -> dict[str, Any] | None:
    """The settings of a run that has a checkpoint to continue from."""
    return _started(store) if _read(store, CHECKPOINT_FILE, length=1) else None


def release_folder(store: Store) -> None:
    for key in (RUN_FILE, CHECKPOINT_FILE, STATUS_FILE):
        store.delete(key)


def is_finished(store: Store) -> bool:
    return not _read(store, RUN_FILE)


def finished_model(store: Store, report: Callable[[str], None]) -> SavedModel:
    saved = read_model(store.location)
    if names := saved.card.training.get("classes_never_found"):
        report(
            f"Warning: at its thresholds the model found no labelled {', '.join(names)} in the "
            "photos that it was scored on, so a survey would miss them. Train for longer, with "
            "more labels, or with a larger --input-px."
        )
    return saved


def write_status(store: Store, line: str) -> None:
    """For whoever started the run, who may be on another machine."""
    store.write(STATUS_FILE, line.encode())


def read_status(store: Store) -> str:
    return _read(store, STATUS_FILE).decode()


def _started(store: Store) -> dict[str, Any] | None:
    return json.loads(_read(store, RUN_FILE) or "null")


def _read(store: Store, key: str, length: int | None = None) -> bytes:
    try:
        return store.read(key, length=length)
    except FileNotFoundError:
        return b""
