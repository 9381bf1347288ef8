"""Pretrained backbones, by timm name."""

import hashlib
import os
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bladeray.errors import BladerayError
from bladeray.models.card import DINOV2 as DINOV2
from bladeray.models.card import BackboneReference

if TYPE_CHECKING:
    from torch import nn

DINOV3 = "vit_small_patch16_dinov3.lvd1689m"
MOBILENET = "mobilenetv4_conv_small.e2400_r224_in1k"
MOBILENET_VARIANT = "mobilenetv4"
"""The name of the detector on that backbone, among the stock YOLOs."""
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)

FOLDER_VARIABLE = "BLADERAY_BACKBONES"
_WEIGHTS_FILE = "model.safetensors"


def backbone_file(name: str) -> Path:
    """Find the weights in the user's folder, else in the hub's cache, else download them."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if folder := os.environ.get(FOLDER_VARIABLE):
        path = Path(folder, name, _WEIGHTS_FILE)
        if not path.is_file():
            raise BladerayError(f"{path} is missing. {_how_to_get(name)}")
        return path
    # Asking the cache first keeps every later run off the network.
    if isinstance(cached := try_to_load_from_cache(f"timm/{name}", _WEIGHTS_FILE), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(f"timm/{name}", _WEIGHTS_FILE))
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise BladerayError(f"Cannot download {name} ({cause}). {_how_to_get(name)}") from error


def reference_to(name: str) -> BackboneReference:
    return BackboneReference(name=name, sha256=_sha256(backbone_file(name)))


def verified_file(reference: BackboneReference) -> Path:
    path = backbone_file(reference.name)
    if (found := _sha256(path)) != reference.sha256:
        raise BladerayError(
            f"{path} is not the {reference.name} that this model was trained on: "
            f"its SHA-256 is {found}, not {reference.sha256}"
        )
    return path


def load_backbone(reference: BackboneReference, **timm_options: Any) -> "nn.Module":
    """Build the pretrained network, frozen. Pass `img_size` or `dynamic_img_size` as timm does."""
    import timm

    overlay = {"file": str(verified_file(reference))}
    network = timm.create_model(
        reference.name, pretrained=True, pretrained_cfg_overlay=overlay, **timm_options
    )
    return network.requires_grad_(False).eval()


@cache
def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _how_to_get(name: str) -> str:
    return (
        f"Fetch {_WEIGHTS_FILE} from huggingface.co/timm/{name}, save it as "
        f"FOLDER/{name}/{_WEIGHTS_FILE} and set {FOLDER_VARIABLE}=FOLDER."
    )
