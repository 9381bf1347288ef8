import os
import re
import subprocess
import sys
from contextlib import suppress

import psutil
import pyarrow.parquet as pq
import pytest

from tests.fixtures.labelled import draw_boxes, list_groups


@pytest.mark.cluster
def test_a_killed_sweep_does_only_its_unfinished_runs_and_outlives_one_that_fails(tmp_path):
    data, out = list_groups(draw_boxes(tmp_path / "data", train=12, val=4)), tmp_path / "out"
    command = [sys.executable, "jobs/sweep.py", str(data), "--out", str(out), "--seeds", "0"]
    command += ["--input-px", "64", "--epochs", "2", "--mask", "none", "--budgets", "1,100"]
    command += ["--models", "yolo11n,scn", "--device", "cpu"]
    options = {"env": os.environ | {"RAY_ADDRESS": "local"}, "text": True}

    first = psutil.Popen([*command, "--parallel", "1"], stdout=subprocess.PIPE, **options)
    try:
        assert any(line.startswith("[1/4] yolo11n_1pct_seed0: done") for line in first.stdout)
    finally:
        processes = [first, *first.children(recursive=True)]
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(processes, timeout=20)
    weights = out / "runs/yolo11n_1pct_seed0/weights.safetensors"
    written_ns = weights.stat().st_mtime_ns

    second = subprocess.run([*command, "--parallel", "2"], capture_output=True, **options)
    started = re.findall(r"^(\S+): starting$", second.stdout, re.MULTILINE)
    assert sorted(started) == ["scn_100pct_seed0", "scn_1pct_seed0", "yolo11n_100pct_seed0"]
    assert weights.stat().st_mtime_ns == written_ns
    rows = {row["run"]: row for row in pq.read_table(out / "results.parquet").to_pylist()}
    assert rows["yolo11n_1pct_seed0"]["status"] == rows["yolo11n_100pct_seed0"]["status"] == "done"
    # One photo is one group, and an SCN must set some aside.
    assert "two groups" in rows["scn_1pct_seed0"]["reason"]
    assert second.returncode == 1
    assert "scn_1pct_seed0" in second.stderr
    assert (out / "budget.png").exists()
