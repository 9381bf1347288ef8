"""An scn survey beside the plain recipe on Ray Data and, if it is installed, on Daft.

python -m benchmarks.scn_survey DATA/nordtank [--photos 252] [--no-screen]

Rates are warm: a clock starts at the first result. bladeray's runs until the report is written.
"""

import os
import tempfile
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
import typer

import bladeray
from benchmarks.floor import above_floor, decode_s, vit_small_gflops
from benchmarks.scn_peers import Labels, cluster_for_pixels, with_daft, with_ray_data
from benchmarks.surveys import timed_survey, write_copies
from bladeray.datasets.labels import files_below
from bladeray.experiments.model_size import model_size
from bladeray.inspection.runtime.backend import usable_cores
from bladeray.inspection.scn.blade_crops import FRAME_PX
from bladeray.models.folder import read_model
from bladeray.models.scn.folder import ScnModel
from bladeray.models.scn.network import NO_DEFECT


def unscreened(*arguments: Any, **options: Any) -> Any:
    inspector: Any = bladeray.load_model(*arguments, **options)
    inspector.screen = None
    return inspector


def time_survey(name: str, source: Path, **options: Any) -> tuple[float, dict[str, list[str]]]:
    out = source.with_name(name)
    rate, total_s, peak_bytes = timed_survey(source, out, **options)
    found = {
        (row["path"], round(row["x0_px"]), round(row["y0_px"])): row["label"]
        for row in pq.read_table(out / "findings").to_pylist()
    }
    labels = {
        Path(row["path"]).name: [
            found.get((row["path"], round(x0), round(y0)), NO_DEFECT)
            for x0, y0, _, _ in row["blades_px"] or []
        ]
        for row in pq.read_table(out / "photos").to_pylist()
    }
    print(
        f"{name}: {rate:.2f} photos/s, {total_s:.0f} s in all, "
        f"{sum(map(len, labels.values()))} crops, {len(found)} findings, "
        f"largest actor {peak_bytes / 1e6:.0f} MB",
        flush=True,
    )
    return rate, labels


def time_peer(name: str, rows: Iterator[Labels], rate: float, own: dict[str, list[str]]) -> None:
    started_s = time.perf_counter()
    times_s, results = zip(*((time.perf_counter(), row) for row in rows), strict=True)
    peer_rate = (len(results) - 1) / (times_s[-1] - times_s[0])
    same = [a == b for file, labels in results for a, b in zip(own[file], labels, strict=False)]
    # A box whose confidence is at the localizer's threshold may fall on either side of it.
    unpaired = sum(abs(len(own[file]) - len(labels)) for file, labels in results)
    print(
        f"{name}: {peer_rate:.2f} photos/s, {times_s[-1] - started_s:.0f} s in all; bladeray is "
        f"{rate / peer_rate:.2f} times as fast; {sum(same)} of {len(same)} labels are the same, "
        f"and {unpaired} more crops are taken by one side only",
        flush=True,
    )


def floor(files: list[Path], model: str, rate: float, labels: dict[str, list[str]]) -> str:
    parts = ScnModel.unpacked(read_model(model))
    crops_each = sum(map(len, labels.values())) / len(labels)
    gflops = crops_each * vit_small_gflops((parts.crop_px // 14) ** 2 + 1)
    gflops += model_size(parts.localizer.card).gflops
    return above_floor(1 / rate, gflops, decode_s(files[:28], FRAME_PX))


def main(data: Path, photos: int = 252, model: str = "scn", screen: bool = True) -> None:
    cores = usable_cores()
    os.environ |= {"PYTHONPATH": str(Path(__file__).parent.parent), "DO_NOT_TRACK": "1"}
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "photos")
        write_copies(data, photos, source)
        files = files_below(source)
        with cluster_for_pixels(cores):
            bladeray.survey(files[0], Path(scratch, "warm-up"), model=model, device="cpu")
            loader = bladeray.load_model if screen else unscreened
            own = time_survey("bladeray", source, model=model, workers=cores, load_inspector=loader)
            time_peer("Ray Data", with_ray_data(files, model, cores), *own)
        if find_spec("daft"):
            time_peer("Daft", with_daft(files, model, cores), *own)
        print(f"bladeray takes {floor(files, model, *own)}")


if __name__ == "__main__":
    typer.run(main)
