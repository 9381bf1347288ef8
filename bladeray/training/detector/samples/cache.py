"""The frozen ViT's taps of samples that will be seen again, kept on disk."""

import hashlib
import io
import shutil

import numpy as np
import torch
from filelock import FileLock
from numpy.typing import NDArray
from platformdirs import user_cache_path
from torch import Tensor

from bladeray.errors import BladerayError
from bladeray.models.bladeyolo.network import BladeYolo
from bladeray.models.card import BackboneReference
from bladeray.storage.location import open_store
from bladeray.training.precision import quickest_on_cpu

_SPARE_DISK_BYTES = 1 << 30


class TapCache:
    """Keyed on the pixels, so that no picture is ever given another's taps, and so that runs and
    workers share what any of them has computed."""

    def __init__(self, network: BladeYolo, backbone: BackboneReference) -> None:
        self.network = network
        name = f"{backbone.sha256[:16]}-{network.vit_reduction}"
        self.folder = user_cache_path("bladeray") / "taps" / name
        self.folder.mkdir(parents=True, exist_ok=True)

    def of_batch(self, pixels: Tensor, device: torch.device) -> list[Tensor]:
        """As the network's `taps` gives them."""
        taps = np.stack([np.moveaxis(self.of(each), 2, 0) for each in pixels.numpy()], axis=1)
        return [tap.to(device).float().permute(0, 3, 1, 2) for tap in torch.from_numpy(taps)]

    def of(self, pixels: NDArray[np.uint8]) -> NDArray[np.float16]:
        """Rows x columns x taps x channels."""
        pixels = np.ascontiguousarray(pixels)
        file = self.folder / f"{hashlib.sha256(pixels.data).hexdigest()[:32]}.taps.npy"
        if not file.exists():
            with FileLock(file.with_suffix(".lock")):
                if not file.exists():
                    self._write(file.name, self._computed(pixels))
        return np.load(file, mmap_mode="r")

    def _computed(self, pixels: NDArray[np.uint8]) -> NDArray[np.float16]:
        device = next(self.network.parameters()).device
        images = torch.from_numpy(pixels).to(device).permute(2, 0, 1)[None] / 255
        with quickest_on_cpu():
            taps = self.network.taps(images)
        return torch.cat(taps).permute(2, 3, 0, 1).half().cpu().numpy()

    def _write(self, key: str, array: NDArray[np.float16]) -> None:
        if shutil.disk_usage(self.folder).free < _SPARE_DISK_BYTES:
            raise BladerayError(
                f"{self.folder} has no room for more features: free some, or use --cached-views 0"
            )
        content = io.BytesIO()
        np.save(content, np.ascontiguousarray(array))
        open_store(self.folder).write(key, content.getvalue())
