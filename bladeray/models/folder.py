"""A model is a folder, local or in a bucket: `model.json`, `weights.safetensors` and its parts.

Nothing here imports torch before weights are asked for, so that a driver reads a card quickly.
"""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from pydantic import ValidationError

from bladeray.errors import BladerayError, UsageError
from bladeray.models.card import DEFAULT_BANK, DEFAULT_MASK, FORMAT_VERSION, ModelCard
from bladeray.models.imported.reading import is_model_file, read_model_file
from bladeray.models.kinds import ModelKind
from bladeray.storage.location import open_store, read_limited

if TYPE_CHECKING:
    from torch import Tensor

CARD_FILE = "model.json"
WEIGHTS_FILE = ModelKind.weights_file
CLASSIFIER_FILE = "classifier.safetensors"
STARTERS_FOLDER = Path(__file__).parent.parent / "starters"
PRETRAINED_FOLDER = STARTERS_FOLDER / "pretrained" / "bladeyolo-n"
"""Where new models start. It has seen only drawn damage, and so is no starter for surveys."""
DEFAULT_MODEL = "cascade"
HELD_MASK, HELD_BANK = "parts/mask", "parts/bank"
"""A new card's names for its parts, which are their places in its folder."""
RELEASED_FOLDER = STARTERS_FOLDER / "0.1.0"
_LARGEST_CARD_MB = 1


@dataclass(frozen=True)
class SavedModel:
    """A model folder's content, small enough to send to every worker."""

    card: ModelCard
    weights: bytes
    classifier: bytes = b""
    """What it has learnt from review, if its card has a classifier."""
    parts: "Mapping[str, SavedModel]" = field(default_factory=dict, compare=False)
    """The mask and the bank, under the names that the card has for them."""

    @classmethod
    def from_tensors(cls, card: ModelCard, tensors: "dict[str, Tensor]") -> "SavedModel":
        from safetensors.torch import save

        return cls(card, save({name: each.cpu().contiguous() for name, each in tensors.items()}))

    @property
    def mask(self) -> "SavedModel | None":
        return self._part(name) if (name := self.card.mask_in_use) else None

    @property
    def bank(self) -> "SavedModel | None":
        return self._part(name) if (name := self.card.bank_in_use) else None

    @property
    def fingerprint(self) -> str:
        """Changes with anything that can change a finding, the mask and the bank included."""
        card, mask = self.card, self.mask
        return _digest(
            card.model_dump_json(exclude={"training", "credit", "scores"}).encode(),
            self.weights,
            self.classifier,
            (mask.network_key if mask else "").encode(),
            (self.embedding_space or "").encode(),
        )

    @property
    def network_key(self) -> str:
        """Changes with what the network computes, but not with names or thresholds."""
        shape = {
            "kind": True,
            "architecture": True,
            "backbone": True,
            "view": {"input_px", "resize"},
        }
        return _digest(self.card.model_dump_json(include=shape).encode(), self.weights)  # type: ignore[arg-type]

    @property
    def embedding_space(self) -> str | None:
        """Findings' embeddings can be compared only between models that agree in this."""
        return (self.bank or self).network_key if self.card.seeks_unusual else None

    def tensors(self) -> "dict[str, Tensor]":
        from safetensors import SafetensorError
        from safetensors.torch import load

        try:
            return load(self.weights)
        except SafetensorError as error:
            raise BladerayError(f"{WEIGHTS_FILE} of {self.card.name} is damaged: {error}") from None

    def write(self, location: str | os.PathLike[str]) -> None:
        store = open_store(location)
        for name in _part_names(self.card):
            self._part(name).write(f"{store.location}/{_part_folder(name)}")
        store.write(self.card.traits.weights_file, self.weights)
        if self.card.classifier:
            store.write(CLASSIFIER_FILE, self.classifier)
        store.write(CARD_FILE, self.card.model_dump_json(indent=2).encode() + b"\n")

    def _part(self, name: str) -> "SavedModel":
        """Folders of release 0.1.0 hold no parts, and mean the starters of that release."""
        if name in self.parts:
            return self.parts[name]
        is_released = name in (DEFAULT_MASK, DEFAULT_BANK)
        return read_model(RELEASED_FOLDER / name if is_released else name)


def starter_names() -> list[str]:
    return sorted(card.parent.name for card in STARTERS_FOLDER.glob(f"*/{CARD_FILE}"))


def read_model(model: str | os.PathLike[str]) -> SavedModel:
    """Read a starter by name, or a model folder, `.pt` or `.onnx` file by path or address."""
    store = open_store(STARTERS_FOLDER / model if model in starter_names() else model)
    if is_model_file(model) and not store.find(CARD_FILE):
        return _with_default_mask(*read_model_file(model))
    try:
        card = read_limited(store, CARD_FILE, _LARGEST_CARD_MB)
        parsed = _parse_card(card, f"{store.location}/{CARD_FILE}")
        weights = store.read(parsed.traits.weights_file)
    except (FileNotFoundError, NotADirectoryError):
        raise BladerayError(
            f"{model} is not a model: give a folder that holds {CARD_FILE} and {WEIGHTS_FILE}, "
            f"a .pt or .onnx file from ultralytics, or a starter ({', '.join(starter_names())})"
        ) from None
    try:
        classifier = store.read(CLASSIFIER_FILE) if parsed.classifier else b""
    except FileNotFoundError:
        raise BladerayError(f"{model} lacks the {CLASSIFIER_FILE} that its card names") from None
    parts = {}
    for name in _part_names(parsed):
        if store.find(f"{_part_folder(name)}/{CARD_FILE}"):
            parts[name] = read_model(f"{store.location}/{_part_folder(name)}")
        elif name in (HELD_MASK, HELD_BANK):
            raise BladerayError(f"{model} lacks the {name} that its card names: copy it whole")
    return SavedModel(parsed, weights, classifier, parts)


def check_vacant(location: str | os.PathLike[str]) -> None:
    if any(map(open_store(location).find, (CARD_FILE, WEIGHTS_FILE))):
        raise UsageError(f"{location} holds a model: replace it with --overwrite")


def _with_default_mask(card: ModelCard, weights: bytes) -> SavedModel:
    card = card.model_copy(update={"view": card.view.model_copy(update={"mask": HELD_MASK})})
    return SavedModel(card, weights, parts={HELD_MASK: read_model(DEFAULT_MASK)})


def _part_names(card: ModelCard) -> list[str]:
    return [name for name in (card.mask_in_use, card.bank_in_use) if name]


def _part_folder(name: str) -> str:
    """A card may name a part by its path, which must not lead out of the model's folder."""
    if name in (HELD_MASK, HELD_BANK):
        return name
    return f"parts/{quote(name, safe='').replace('.', '%2E')}"


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:16]


def _parse_card(content: bytes, origin: str) -> ModelCard:
    try:
        fields = json.loads(content)
        if isinstance(fields, dict) and fields.get("format_version", 1) != FORMAT_VERSION:
            raise BladerayError(
                f"{origin} has format version {fields['format_version']}, and this bladeray "
                f"reads version {FORMAT_VERSION}: upgrade bladeray"
            )
        return ModelCard.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        raise BladerayError(f"{origin}: {key}: {first['msg']}") from None
    except (ValueError, RecursionError) as error:
        raise BladerayError(f"{origin} is not valid JSON: {error}") from None
