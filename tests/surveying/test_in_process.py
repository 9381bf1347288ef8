"""Small surveys, which start no cluster. test_executor.py compares their tables with Ray's."""

import os
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace

import pytest

from bladeray.models.folder import read_model
from bladeray.models.released import released_starter
from bladeray.surveying import cost
from bladeray.surveying.executor import Workload
from bladeray.surveying.in_process import InProcessExecutor, suits_one_process
from testkit.trivial_model import TrivialInspector

FAULTY_WIDTH_PX = 40
SURVEY_WITH_A_FAULT = f"""
import os, sys, time, bladeray
from testkit.trivial_model import TRIVIAL_MODEL, TrivialInspector
from bladeray.surveying import in_process, watchdog

watchdog.Watchdog.__init__.__defaults__ = (5.0,)
in_process.usable_cores = lambda: 2

class Fragile(TrivialInspector):
    def prepare(self, photo):
        if photo.width_px == {FAULTY_WIDTH_PX}:
            os._exit(1) if sys.argv[3] == "crash" else time.sleep(600)
        return super().prepare(photo)

bladeray.survey(*sys.argv[1:3], model=TRIVIAL_MODEL, load_inspector=Fragile, device="cpu")
"""


def test_a_photo_costs_less_in_bfloat16_and_with_the_vit_at_half_size(monkeypatch):
    starter, released = read_model("bladeyolo").card, released_starter("bladeyolo").card
    assert (in_float32 := cost.core_s_per_photo(starter)) < cost.core_s_per_photo(released) / 4
    monkeypatch.setattr(cost, "cpu_precision", lambda: "bfloat16")
    assert cost.core_s_per_photo(starter) < in_float32 / 2


def test_only_a_little_work_suits_one_process():
    small = Workload("auto", None, photo_count=10, core_s_per_photo=0.3)
    assert suits_one_process(small)
    for change in ("photo_count", "core_s_per_photo", "workers", "has_crashed"):
        assert not suits_one_process(replace(small, **{change: 1000}))


def test_a_photo_that_raises_spoils_only_itself(small_farm, monkeypatch):
    class Fragile(TrivialInspector):
        def prepare(self, photo):
            if photo.width_px == FAULTY_WIDTH_PX:
                raise IndexError("a bug")
            return super().prepare(photo)

    monkeypatch.setattr("bladeray.api.open_executor", lambda _: nullcontext(InProcessExecutor(2)))
    small_farm.put("T1/a.jpg")
    small_farm.put("T1/b.jpg", width_px=FAULTY_WIDTH_PX)
    small_farm.survey(load_inspector=Fragile)
    assert small_farm.column("status") == {"T1/a.jpg": "inspected", "T1/b.jpg": "unreadable"}


@pytest.mark.parametrize("fault", ["crash", "hang"])
def test_a_fatal_photo_loses_no_finished_work_and_sends_the_next_run_to_a_cluster(
    small_farm, monkeypatch, pytestconfig, fault
):
    def open_executor(workload):
        workloads.append((workload.photo_count, workload.has_crashed))
        return nullcontext(InProcessExecutor(1))

    for name in "abcd":
        small_farm.put(f"T1/{name}.jpg")
    small_farm.put("T1/z.jpg", width_px=FAULTY_WIDTH_PX)
    command = [sys.executable, "-c", SURVEY_WITH_A_FAULT, small_farm.source, small_farm.out, fault]
    settings = os.environ | {"RAY_ADDRESS": "local"}
    run = subprocess.run(command, cwd=pytestconfig.rootpath, env=settings, capture_output=True)
    assert run.returncode == 1
    assert (b"has hung" in run.stderr) == (fault == "hang")

    workloads = []
    monkeypatch.setattr("bladeray.api.open_executor", open_executor)
    small_farm.survey()
    small_farm.put("T1/new.jpg")
    small_farm.survey()
    assert workloads == [(1, True), (1, False)]
