"""How much of a survey's speed a distant store costs, and how long a very small survey takes.

python -m benchmarks.survey_latency DATA/nordtank
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import bladeray
from benchmarks.s3_server import FaultyProxy, client_environment, make_bucket, s3_server
from bladeray.archive.location import open_store
from bladeray.distributed.cluster import ray_cluster

_WARM_UP_PHOTOS = 16


def write_copies(photos: list[Path], count: int, *locations: str) -> None:
    stores = [*map(open_store, locations)]
    for number, photo in zip(range(count), itertools.cycle(photos)):
        for store in stores:
            store.write(f"T1/{number}.jpg", photo.read_bytes() + str(number).encode())


def warm_rate(source: str, out: Path) -> float:
    marks: list[tuple[float, int]] = []
    bladeray.survey(
        source, out, model="scn", on_progress=lambda done, _: marks.append((time.monotonic(), done))
    )
    (first_s, first), *_, (last_s, last) = (mark for mark in marks if mark[1] >= _WARM_UP_PHOTOS)
    return (last - first) / (last_s - first_s)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of full-size JPEGs")
    parser.add_argument("--photos", type=int, default=160)
    options = parser.parse_args()
    photos = sorted(each for each in options.data.rglob("*") if each.suffix.lower() == ".jpg")
    with (
        tempfile.TemporaryDirectory() as scratch,
        s3_server(Path(scratch)) as endpoint,
        FaultyProxy(endpoint) as proxy,
        patch.dict(os.environ, client_environment(proxy.endpoint)),
    ):
        write_copies(photos, 10, f"{scratch}/ten")
        started_s = time.monotonic()
        command = [Path(sys.executable).with_name("bladeray"), "survey", f"{scratch}/ten"]
        subprocess.run([*command, "--model", "scn", "--out", f"{scratch}/ten-report"], check=True)
        print(f"Ten photos, start to finish: {time.monotonic() - started_s:.1f} s")

        folder, bucket = f"{scratch}/photos", make_bucket(endpoint, "photos")
        write_copies(photos, options.photos, folder, bucket)
        with ray_cluster():
            print(f"Folder: {warm_rate(folder, Path(scratch, 'local')):.1f} photos/s")
            for proxy.latency_s in (0, 0.05):
                rate = warm_rate(bucket, Path(scratch, f"bucket-{proxy.latency_s}"))
                print(f"Bucket, {proxy.latency_s * 1000:.0f} ms away: {rate:.1f} photos/s")


if __name__ == "__main__":
    main()
