"""Kill an actor, a node and the driver of a survey on a misbehaving store, and compare tables.

python -m benchmarks.fault_rounds --rounds 20
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from testkit.fault_trial import Trial
from testkit.local_cluster import local_cluster
from testkit.s3_server import client_environment, make_bucket, s3_server


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        s3_server(Path(folder)) as endpoint,
        patch.dict(os.environ, client_environment(endpoint)),
        local_cluster(head_cpus=1) as cluster,
    ):
        trial = Trial(cluster, endpoint, make_bucket(endpoint, "faults"), Path(folder, "log"))
        for seed in range(options.first_seed, options.first_seed + options.rounds):
            started_s = time.monotonic()
            tables, story = trial.disturbed_run(seed)
            if tables != trial.expected:
                sys.exit(f"Seed {seed}: the tables differ from those of an undisturbed run")
            print(f"Seed {seed}: equal ({story}, {time.monotonic() - started_s:.0f} s)", flush=True)


if __name__ == "__main__":
    main()
