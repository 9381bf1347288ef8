"""Keeps compiled networks on disk, so that a worker which finds its own never imports PyTorch."""

import hashlib
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock
from platformdirs import user_cache_path

from bladeray.errors import BladerayError
from bladeray.inspection.runtime.onnx.network import CpuNetwork
from bladeray.inspection.runtime.onnx.openvino_graph import compiled_for
from bladeray.inspection.runtime.onnx.program import NumberFormat

if TYPE_CHECKING:
    from torch import nn

_CACHE_LIMIT_BYTES = 2 << 30


def cached_network(
    build: "Callable[[], nn.Module]",
    side_px: int,
    threads: int,
    cache_key: str,
    number_format: NumberFormat,
) -> CpuNetwork:
    machine = compiled_for() if number_format == "bfloat16" else "any"
    key = f"{cache_key} {side_px} {number_format} {machine} {_code_digest()}"
    root = user_cache_path("bladeray") / "graphs"
    folder = root / hashlib.sha256(key.encode()).hexdigest()

    def if_whole() -> CpuNetwork | None:
        # Cache cleaners remove single files too, and the runtimes have a type for each fault.
        with suppress(Exception):
            os.utime(folder)
            return CpuNetwork(folder, threads, number_format)
        return None

    if network := if_whole():  # Without the lock, so that workers load side by side.
        return network
    try:
        root.mkdir(parents=True, exist_ok=True)
        # One lock for all: a single worker exports, and none loses its files to eviction.
        with FileLock(root / "lock"):
            if network := if_whole():
                return network
            from bladeray.inspection.runtime.onnx.compiling import compiled_files

            _store(compiled_files(build(), side_px, number_format), folder)
            return CpuNetwork(folder, threads, number_format)
    except OSError as error:
        raise BladerayError(
            f"Cannot keep compiled networks in {root} ({error}): "
            "set XDG_CACHE_HOME and TMPDIR to folders that can be written and have room"
        ) from error


def _store(files: dict[str, bytes], folder: Path) -> None:
    """Write the folder whole or not at all, after evicting those that were used longest ago."""
    unfinished, kept_bytes = folder.with_name("partial"), sum(map(len, files.values()))
    for stale in (unfinished, folder):
        shutil.rmtree(stale, ignore_errors=True)
    for other in sorted(folder.parent.glob("*/"), key=lambda each: -each.stat().st_mtime):
        kept_bytes += sum(file.stat().st_size for file in other.iterdir())
        if kept_bytes > _CACHE_LIMIT_BYTES:
            shutil.rmtree(other.rename(unfinished))
    unfinished.mkdir(parents=True)
    for name, content in files.items():
        with (unfinished / name).open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    unfinished.rename(folder)


@cache
def _code_digest() -> str:
    """Changes with the code that defines the networks, so an upgrade never meets a stale graph."""
    package = Path(__file__).parents[3]
    sources = sorted([*package.glob("models/**/*.py"), *Path(__file__).parent.glob("*.py")])
    wrappers = ("scn/blade_crops.py", "runtime/square_network.py")
    sources += [package / "inspection" / name for name in wrappers]
    return hashlib.sha256(b"".join(each.read_bytes() for each in sources)).hexdigest()
