"""How much of a survey's speed a distant store costs.

python -m benchmarks.survey_latency DATA/nordtank [--photos 140]
"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import typer

from benchmarks.s3_server import FaultyProxy, client_environment, make_bucket, s3_server
from benchmarks.surveys import warm_rate, write_copies
from bladeray.distributed.cluster import ray_cluster


def main(data: Path, photos: int = 140, latency_ms: float = 50) -> None:
    with (
        TemporaryDirectory() as scratch,
        s3_server(Path(scratch)) as endpoint,
        FaultyProxy(endpoint) as proxy,
        patch.dict(os.environ, client_environment(proxy.endpoint)),
    ):
        folder, bucket = f"{scratch}/photos", make_bucket(endpoint, "photos")
        for location in (folder, bucket):
            write_copies(data, photos, location)
        proxy.latency_s = latency_ms / 1000
        with ray_cluster():
            near, far = (warm_rate(source, model="scn") for source in (folder, bucket))
    print(
        f"Photos a second: {near:.2f} from a folder, and {far:.2f} ({far / near:.0%}) from a "
        f"bucket {latency_ms:g} ms away"
    )


if __name__ == "__main__":
    typer.run(main)
