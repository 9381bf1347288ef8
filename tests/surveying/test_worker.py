import dataclasses
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from bladeray.errors import BladerayError
from bladeray.photo.jpeg import Jpeg
from bladeray.sources.listing import Source, open_source
from bladeray.surveying import watchdog, worker
from bladeray.surveying.worker import Worker, WorkOrder
from testkit.trivial_model import TRIVIAL_MODEL, TrivialInspector


@pytest.fixture
def inspect(small_farm):
    def run(inspector_type, photos=10):
        for number in range(photos):
            small_farm.put(f"{number}.jpg")
        source = open_source(small_farm.source)
        order = WorkOrder(source, "0.jpg", TRIVIAL_MODEL, inspector_type, "cuda", 1, None)
        return [outcome.file_status for outcome in Worker(order).inspect(list(source.files()))]

    return run


def with_room_for(photos, batch_sizes):
    class Cramped(TrivialInspector):
        def inspect_batch(self, batch):
            batch_sizes.append(len(batch))
            if len(batch) > photos:
                raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
            return super().inspect_batch(batch)

    return Cramped


def test_running_out_of_gpu_memory_halves_the_batch_for_good(inspect):
    batch_sizes = []
    file_statuses = inspect(with_room_for(3, batch_sizes))
    assert batch_sizes == [8, 4, 2, 2, 2, 2, 2]
    assert [(each.path, each.status) for each in file_statuses] == [
        (f"{number}.jpg", "inspected") for number in range(10)
    ]


def test_large_photos_are_decoded_less_far_ahead(small_farm, monkeypatch):
    class FarAhead(TrivialInspector):
        batch_size, decodes_ahead = 1, 64

    for number in range(20):
        small_farm.put(f"{number}.jpg")
    monkeypatch.setattr(worker, "usable_cores", lambda: 16)
    monkeypatch.setattr(worker, "_BYTES_PER_STAGE", 3 * (32 * 24 * 3))
    source = open_source(small_farm.source)
    tested = Worker(WorkOrder(source, "0.jpg", TRIVIAL_MODEL, FarAhead, "cuda", 1, None))

    def untouched_at_the_first_result():
        fetched = map(tested.fetch, source.files())
        next(tested.inspect_fetched(fetched))
        return len([*fetched])

    assert [untouched_at_the_first_result() for _ in range(2)] == [0, 20 - 1 - 3 - 3]


def test_a_batch_of_large_photos_is_cut_short(inspect, monkeypatch):
    monkeypatch.setattr(worker, "_BYTES_PER_STAGE", 4 * (32 * 24 * 3))
    inspect(with_room_for(8, batch_sizes := []))
    assert batch_sizes == [4, 4, 2]


def test_a_gpus_worker_leaves_room_for_a_reduced_photos_full_size(tmp_path, monkeypatch):
    monkeypatch.setattr(worker, "_BYTES_PER_STAGE", 3 * (320 * 320 * 3))
    cv2.imwrite(str(tmp_path / "0.jpg"), np.zeros((320, 320), np.uint8))
    source, model = open_source(tmp_path), with_room_for(8, batch_sizes := [])
    tested = Worker(WorkOrder(source, "0.jpg", TRIVIAL_MODEL, model, "cuda", 1, None))
    tested.inspect([*source.files()] * 4)
    assert batch_sizes == [2, 2]


def test_one_huge_photo_does_not_shrink_the_batches_for_good(small_farm, monkeypatch):
    monkeypatch.setattr(worker, "_BYTES_PER_STAGE", 8 * (32 * 24 * 3))
    small_farm.put("huge.jpg", width_px=320)
    small_farm.put("usual.jpg")
    source, batch_sizes = open_source(small_farm.source), []
    huge, usual = sorted(source.files(), key=lambda each: each.path)
    model = with_room_for(8, batch_sizes)
    tested = Worker(WorkOrder(source, huge.key, TRIVIAL_MODEL, model, "cuda", 1, None))
    for block in ([huge] * 2, [usual] * 8):
        tested.inspect(block)
    assert batch_sizes == [1, 1, 8]


def test_the_model_goes_on_while_evidence_is_taken(inspect, monkeypatch):
    second_batch, collect = threading.Event(), worker.evidence.collect

    class Announcing(TrivialInspector):
        def inspect_batch(self, batch):
            if len(batch) == 2:
                second_batch.set()
            return super().inspect_batch(batch)

    def slowly(*arguments):
        assert second_batch.wait(60)
        return collect(*arguments)

    monkeypatch.setattr(worker.evidence, "collect", slowly)
    assert len(inspect(Announcing)) == 10


@pytest.mark.parametrize("overlaps", [True, False])
def test_batches_overlap_only_where_the_inspector_allows(small_farm, overlaps):
    together = threading.Barrier(2, timeout=60 if overlaps else 0.2)

    class Meeting(TrivialInspector):
        overlaps_batches = overlaps

        def inspect_batch(self, batch):
            with suppress(threading.BrokenBarrierError):
                together.wait()
            return super().inspect_batch(batch)

    small_farm.put("0.jpg")
    source = open_source(small_farm.source)
    tested = Worker(WorkOrder(source, "0.jpg", TRIVIAL_MODEL, Meeting, "cuda", 1, None))
    with ThreadPoolExecutor(2) as pool:
        assert len([*pool.map(tested.inspect, [[*source.files()]] * 2)]) == 2
    assert together.broken != overlaps


@pytest.mark.parametrize(
    ("device", "reductions"), [("cuda", [8, "grey", 1]), ("cpu", [8, "grey"] * 2)]
)
def test_a_gpus_host_decodes_a_soft_cameras_photos_once(tmp_path, monkeypatch, device, reductions):
    blurred = cv2.GaussianBlur(np.indices((320, 320))[0].astype(np.uint8), (0, 0), 9)
    cv2.imwrite(str(tmp_path / "0.jpg"), blurred)
    decoded, decode = [], Jpeg.decode

    def noted(file, reduction, grey=False):
        decoded.append("grey" if grey else reduction)
        return decode(file, reduction, grey)

    monkeypatch.setattr(Jpeg, "decode", noted)
    source = open_source(tmp_path)
    tested = Worker(WorkOrder(source, "0.jpg", TRIVIAL_MODEL, TrivialInspector, device, 1, None))
    for _ in range(2):
        tested.inspect([*source.files()])
    assert decoded == reductions


def test_no_memory_for_one_photo_fails_the_job_not_the_photo(inspect, monkeypatch):
    monkeypatch.setattr(worker, "_OUT_OF_MEMORY_WAITS_S", (0,))
    with pytest.raises(BladerayError, match="out of memory with a single photo"):
        inspect(with_room_for(0, []))


def test_photos_are_fetched_side_by_side(inspect, monkeypatch):
    together, read = threading.Barrier(5, timeout=60), Source.read
    monkeypatch.setattr(Source, "read", lambda *arguments: (together.wait(), read(*arguments))[1])
    assert len(inspect(TrivialInspector)) == 10


def test_a_photo_whose_metadata_says_thermal_is_skipped(inspect, monkeypatch):
    def open_thermal(content):
        photo = open_photo(content)
        photo.camera = dataclasses.replace(photo.camera, thermal=True)
        return photo

    open_photo = worker.open_photo
    monkeypatch.setattr(worker, "open_photo", open_thermal)
    (file_status,) = inspect(TrivialInspector, photos=1)
    assert file_status.status == "skipped"
    assert "thermal" in file_status.reason


def test_a_step_that_hangs_ends_the_process(monkeypatch):
    ended = threading.Event()
    monkeypatch.setattr(os, "_exit", lambda _: ended.set())
    with watchdog.Watchdog(limit_s=0.02).watching():
        assert ended.wait(60)


def test_a_photo_of_many_tiles_is_not_taken_for_a_hang(inspect, monkeypatch):
    clock, left_s = SimpleNamespace(now_s=0), []
    stopped_time = SimpleNamespace(
        monotonic=lambda: clock.now_s, sleep=lambda _: threading.Event().wait()
    )
    monkeypatch.setattr(watchdog, "time", stopped_time)

    class Slow(TrivialInspector):
        def inspect_batch(self, batch):
            for _ in range(3 * len(batch)):
                clock.now_s += 200
                (deadline_s,) = self.on_progress.__self__._deadlines_s.values()
                left_s.append(deadline_s - clock.now_s)
                self.on_progress()
            return super().inspect_batch(batch)

    inspect(Slow, photos=1)
    assert left_s == [100] * 3
