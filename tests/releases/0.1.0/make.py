"""Makes what is stored beside this file. It runs with release 0.1.0 alone, not with today's code:

    git worktree add ../release 3950809
    PYTHONPATH=../release python tests/releases/0.1.0/make.py

Everything is made in a bucket on loopback. The records then name no machine's folders, and a test
can put the photos back at the address, and with the ETags, that the records know them by.
"""

import io
import json
import os
import signal
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from benchmarks.s3_server import client_environment, make_bucket, s3_server
from bladeray.archive.location import open_store
from bladeray.distributed.review.desk import Desk

import bladeray
from bladeray.datasets.farm import draw_farm
from bladeray.models.folder import read_model

HERE = Path(__file__).parent.absolute()
BUCKET = "s3://release-0-1-0"
COMMAND = [sys.executable, "-m", "bladeray"]
FARM = {"turbines": 2, "seed": 9, "width_px": 640, "blades": "A", "sides": ["PS"], "stations": 3}
SWEEP = "--models bladeyolo:none --budgets 50,100 --seeds 0 --epochs 1 --input-px 64 --tile 0"


def arguments(line):
    return line.replace("@", f"{BUCKET}/").split()


def run(line):
    subprocess.run([*COMMAND, *arguments(line)], check=True)


def survey_both_years():
    for year, name in enumerate(["2025", "2026"]):
        draw_farm(f"{BUCKET}/farm", name=name, year=year, wear=3, **FARM)
        run(f"survey @farm/{name} --out @survey-{name} --turbines @farm/turbines.csv")


def review():
    """Verdicts of every sort, given by class so that a model can learn them."""
    desk = Desk(f"{BUCKET}/survey-2025", "ana")
    for item in desk.docket.items:
        found_as = item.spot.finding.label
        if found_as == "dirt":
            desk.judge([item.spot.id], "confirmed", label="Lightning scar", severity=4)
        elif found_as != "unusual":
            desk.judge([item.spot.id], "rejected" if found_as == "pin_hole" else "confirmed")
    desk.keep_up()


def sweep_halfway():
    line = f"sweep @labels --out @sweep {SWEEP} --cached-views 0 --parallel 1"
    # A background job inherits an ignored SIGINT, and would pass that on to the sweep.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    environment = os.environ | {"PYTHONUNBUFFERED": "1"}
    with subprocess.Popen(
        [*COMMAND, *arguments(line)], stdout=subprocess.PIPE, text=True, env=environment
    ) as process:
        next(said for said in process.stdout if said.startswith("[1/2]"))
        process.send_signal(signal.SIGINT)
        process.communicate()


def findings(store, model):
    inspector = bladeray.load_model(f"{BUCKET}/{model}", device="cpu")
    return {
        file.key: [
            [each.label, each.confidence, each.x0_px, each.y0_px, each.x1_px, each.y1_px]
            for each in inspector.inspect(store.read(file.key)).findings
        ]
        for file in store.list("farm/2025")
    }


def pack(store):
    """The starter's weights are left out, as bladeray/starters/0.1.0 holds them."""
    starter = read_model("bladeyolo").weights
    with tarfile.open(HERE / "stored.tar.xz", "w:xz") as archive:
        for file in store.list():
            member, content = tarfile.TarInfo(file.key), store.read(file.key)
            if content == starter:
                member.name, content = f"{file.key}.starter", b""
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def main():
    with tempfile.TemporaryDirectory() as folder, s3_server(Path(folder)) as endpoint:
        os.environ |= client_environment(endpoint) | {"RAY_ADDRESS": "local"}
        store = open_store(make_bucket(endpoint, BUCKET.removeprefix("s3://")))
        survey_both_years()
        review()
        run("compare @survey-2025 @survey-2026 --out @comparison")
        run("train scn @survey-2025 --out @learnt")
        run("export labels @survey-2025 --out @labels")
        quick = "--epochs 1 --hold-out 0 --cached-views 0"
        run(f"train bladeyolo @labels --out @detector --from bladeyolo {quick}")
        found = {model: findings(store, model) for model in ("learnt", "detector")}
        store.write("findings.json", json.dumps(found).encode())
        sweep_halfway()
        pack(store)


if __name__ == "__main__":
    main()
