"""Pack what `benchmarks.gpu` needs, for a GPU machine that has no network and takes few files.

python -m benchmarks.gpu_kit DATA KIT

DINOv2's weights are 88 MB. Rounded to a sixth of each row's spread, they compress to 14 MB.
Both devices are then given the same rounded weights, so the comparison stays fair and the timings
are unchanged. They are not for surveys.

The 20 MP photo travels at half its width, which is the most that the default model looks at. It is
unpacked to its old size in pixels and in bytes, on which the time to decode it depends.
"""

import io
import shutil
import subprocess
import zlib
from bisect import bisect
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import simplejpeg
import typer
from safetensors.numpy import load_file, save_file

from bladeray.datasets.labelled import read_dataset
from bladeray.datasets.labels import files_below
from bladeray.models import backbone
from bladeray.models.backbone import DINOV2, backbone_file, reference_to
from bladeray.photo.decode import open_photo

LIMIT_BYTES = 64_000_000
"""For the kit, the repository, and wheels of the packages that a PyTorch image lacks."""
_WHEELS_BYTES = 6_000_000
_STEPS_PER_DEVIATION = 6
_SMALL_PHOTOS = 16
_PACKED_QUALITY, _GRAIN_LEVELS = 75, 2
_WEIGHTS, _DIGEST, _LARGE = "backbone.npz.z", "backbone.sha256", "large.packed"


def pack_weights(weights: dict[str, np.ndarray]) -> bytes:
    arrays = {}
    for name, each in weights.items():
        if each.ndim == 2:
            steps = np.maximum(each.std(1) / _STEPS_PER_DEVIATION, np.abs(each).max(1) / 127)
            arrays[f"{name}/steps"] = steps = steps.clip(min=1e-12)[:, None]
            arrays[name] = (each / steps).round().astype(np.int8)
        else:
            arrays[name] = each.astype(np.float16 if each.ndim > 2 else np.float32)
    np.savez(file := io.BytesIO(), allow_pickle=False, **arrays)
    # Weights hold no repeats, and searching for some only lengthens the code.
    packer = zlib.compressobj(strategy=zlib.Z_HUFFMAN_ONLY)
    return packer.compress(file.getvalue()) + packer.flush()


def unpack_weights(packed: bytes) -> dict[str, np.ndarray]:
    arrays = dict(np.load(io.BytesIO(zlib.decompress(packed))))
    return {
        name: each.astype(np.float32) * arrays.get(f"{name}/steps", 1)
        for name, each in arrays.items()
        if not name.endswith("/steps")
    }


def pack_photo(file: bytes) -> bytes:
    pixels = open_photo(file).pixels()
    halved = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return len(file).to_bytes(4) + _jpeg(halved, _PACKED_QUALITY)


def unpack_photo(packed: bytes) -> bytes:
    """A JPEG that is no shorter than the original. Grain stands in for the detail that was lost."""
    halved, file_bytes = open_photo(packed[4:]).pixels(), int.from_bytes(packed[:4])
    pixels = cv2.resize(halved, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    levels = (-_GRAIN_LEVELS, _GRAIN_LEVELS + 1)
    grain = np.random.default_rng(0).integers(*levels, pixels.shape[:2], np.int8)
    pixels = cv2.add(pixels, cv2.merge([grain] * 3), dtype=cv2.CV_8U)
    quality = bisect(
        range(100), file_bytes, lo=_PACKED_QUALITY, key=lambda x: len(_jpeg(pixels, x))
    )
    return _jpeg(pixels, quality)


def _jpeg(pixels: np.ndarray, quality: int) -> bytes:
    return simplejpeg.encode_jpeg(pixels, quality, colorsubsampling="420")


def unpack(kit: Path, scratch: Path) -> dict[str, str]:
    """Return the environment in which `passing_for_the_original` then works.

    The large photo goes to `scratch / "large"`. Compiled networks go to `scratch` too, or surveys
    would later take them for the original's.
    """
    (scratch / "large").mkdir()
    (scratch / "large/photo.jpg").write_bytes(unpack_photo((kit / _LARGE).read_bytes()))
    (scratch / DINOV2).mkdir()
    save_file(unpack_weights((kit / _WEIGHTS).read_bytes()), scratch / DINOV2 / "model.safetensors")
    return {backbone.FOLDER_VARIABLE: str(scratch), "XDG_CACHE_HOME": str(scratch)}


@contextmanager
def passing_for_the_original(kit: Path) -> Iterator[None]:
    """The starters refuse any backbone but the one that they were trained on."""
    digest = (kit / _DIGEST).read_text()
    with patch.object(backbone, "_sha256", lambda _: digest):
        yield


def main(data: Path, kit: Path) -> None:
    labelled = kit / "labelled"
    for folder in (labelled / "images/train", labelled / "labels/train"):
        folder.mkdir(parents=True)
    (kit / _WEIGHTS).write_bytes(pack_weights(load_file(backbone_file(DINOV2))))
    (kit / _DIGEST).write_text(reference_to(DINOV2).sha256)
    large = min(files_below(data / "closeups/full"), key=lambda each: each.stat().st_size)
    (kit / _LARGE).write_bytes(pack_photo(large.read_bytes()))
    # Those with oil come first, since every starter can name it.
    val = read_dataset(data / "fleet").split("val")
    ranked = sorted(val, key=lambda photo: all(x.name != "oil_leakage" for x in photo.labels))
    for path in (each.path for each in ranked[:_SMALL_PHOTOS]):
        shutil.copy(path, labelled / "images/train")
        shutil.copy(data / f"fleet/labels/val/{path.stem}.txt", labelled / "labels/train")
    (labelled / "data.yaml").write_text("train: images/train\nnames: [dirt, oil_leakage, pin_hole]")

    root = Path(__file__).parents[1]
    tracked = subprocess.check_output(["git", "ls-files", "-z"], cwd=root, text=True).split("\0")
    kit_bytes, tree_bytes = (
        sum(each.stat().st_size for each in files if each.is_file())
        for files in (kit.rglob("*"), (root / name for name in tracked))
    )
    spare_bytes = LIMIT_BYTES - kit_bytes - tree_bytes
    print(
        f"The kit is {kit_bytes / 1e6:.1f} MB and the repository {tree_bytes / 1e6:.1f} MB, "
        f"which leaves {spare_bytes / 1e6:.1f} MB for wheels"
    )
    raise typer.Exit(spare_bytes < _WHEELS_BYTES)


if __name__ == "__main__":
    typer.run(main)
