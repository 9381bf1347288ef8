"""Which model a run uses. A survey keeps the one that it began with."""

from dataclasses import dataclass

from bladeray.errors import BladerayError
from bladeray.models import folder
from bladeray.models.card import ModelCard
from bladeray.models.folder import SavedModel, read_model, starter_names
from bladeray.models.released import released_starter
from bladeray.records.catalogue import read_last_catalogue
from bladeray.records.destination import MODEL_FOLDER, read_owner
from bladeray.records.settings import ModelSummary
from bladeray.storage.location import open_store
from bladeray.storage.store import Store, StoreError
from bladeray.surveying.options import earlier_options


@dataclass(frozen=True)
class ChosenModel:
    location: str
    """A starter's name, or the absolute location that it was given by."""
    card: ModelCard
    fingerprint: str
    embedding_space: str | None
    saved: SavedModel | None
    """None where it is gone or has changed, which matters only if there is new work."""
    warning: str | None = None

    @classmethod
    def of(cls, saved: SavedModel, location: str, warning: str | None = None) -> "ChosenModel":
        return cls(location, saved.card, saved.fingerprint, saved.embedding_space, saved, warning)

    @property
    def summary(self) -> ModelSummary:
        return ModelSummary(
            name=self.card.name,
            kind=self.card.kind,
            classes=self.card.named_classes,
            drawn_classes=self.card.drawn_classes,
            seeks_unusual=self.card.seeks_unusual,
            fingerprint=self.fingerprint,
        )

    def work_key(self, tile_px: int | None) -> str:
        """Everything besides the file that a record depends on."""
        return f"{self.fingerprint}-tile{tile_px}"

    def for_new_work(self) -> SavedModel:
        if self.saved is None:
            raise _unavailable(self.location, self.fingerprint)
        return self.saved

    def keep_copy(self, store: Store) -> None:
        """Later runs, and learning from a review, then need nothing outside DEST."""
        if self.saved and not _kept_copy(store, self.fingerprint):
            for file in [*store.list(MODEL_FOLDER)]:
                store.delete(file.key)
            self.saved.write(f"{store.location}/{MODEL_FOLDER}")


def choose_model(store: Store, given: str | SavedModel | None, overwrite: bool) -> ChosenModel:
    """Another model than the survey's is returned as given, for `check_model` to refuse."""
    if isinstance(given, SavedModel):
        return ChosenModel.of(given, given.card.name)
    if overwrite or (owner := read_owner(store)) is None:
        given = folder.DEFAULT_MODEL if given is None else given
        return ChosenModel.of(read_model(given), _absolute(given))
    location, fingerprint = _absolute(earlier_options(store)["model"]), owner["fingerprint"]
    if given is not None and _absolute(given) != location:
        return ChosenModel.of(read_model(given), _absolute(given))

    kept = _kept_copy(store, fingerprint) or _as_released(location, fingerprint)
    if kept and given is None:
        return ChosenModel.of(kept, location)
    present = _if_readable(location)
    if present and present.fingerprint == fingerprint:
        return ChosenModel.of(present, location)
    warning = (
        f"The model {location} {'has changed' if present else 'is gone'}. This survey keeps the "
        "one that it began with: use --overwrite to inspect every photo with another"
    )
    # Whoever names a folder that they have changed does not mean its earlier content.
    if kept and (present is None or location in starter_names()):
        return ChosenModel.of(kept, location, warning)
    if (catalogue := read_last_catalogue(store)) is None:
        raise _unavailable(location, fingerprint)
    heading = catalogue[0]
    return ChosenModel(location, heading.card, fingerprint, heading.embedding_space, None, warning)


def _unavailable(location: str, fingerprint: str) -> BladerayError:
    return BladerayError(
        f"There is new work, but this survey's model, {location} ({fingerprint}), is gone or has "
        "changed. Give a copy of it with --model, or choose another --out, or inspect every photo "
        "again with --overwrite, which keeps the verdicts"
    )


def _absolute(model: str) -> str:
    return model if model in starter_names() else open_store(model).location


def _kept_copy(store: Store, fingerprint: str) -> SavedModel | None:
    saved = _if_readable(f"{store.location}/{MODEL_FOLDER}")
    return saved if saved and saved.fingerprint == fingerprint else None


def _as_released(starter: str, fingerprint: str) -> SavedModel | None:
    """Release 0.1.0 kept no copy of a starter."""
    saved = released_starter(starter)
    return saved if saved and saved.fingerprint == fingerprint else None


def _if_readable(location: str) -> SavedModel | None:
    try:
        saved = read_model(location)
        _ = saved.mask, saved.bank  # A released model may name them by a path that is gone.
    except StoreError:
        raise
    except BladerayError:
        return None
    return saved
