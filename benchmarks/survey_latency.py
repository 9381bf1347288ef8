"""How much of a survey's speed a distant store costs.

python -m benchmarks.survey_latency DATA/nordtank [--photos 140]
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from benchmarks.surveys import warm_times, write_copies
from bladeray.distributed.cluster import ray_cluster
from testkit.s3_server import distant_bucket


def main(data: Path, photos: int = 140, latency_ms: float = 50) -> None:
    with TemporaryDirectory() as folder, distant_bucket(latency_ms / 1000) as bucket:
        for location in (folder, bucket):
            write_copies(data, photos, location)
        with ray_cluster():
            near, far = (1 / warm_times(source, model="scn").wall_s for source in (folder, bucket))
    print(
        f"Photos a second: {near:.2f} from a folder, and {far:.2f} ({far / near:.0%}) from a "
        f"bucket {latency_ms:g} ms away"
    )


if __name__ == "__main__":
    typer.run(main)
