"""The survey on real Ray."""

import os

import pytest
import ray

from bladeray import api
from bladeray.distributed import executor, gpus
from bladeray.distributed.capacity import wait_for_resources
from bladeray.distributed.cluster import Cluster
from bladeray.errors import BladerayError
from bladeray.records.ledger import PendingFile
from bladeray.surveying.executor import Workload
from testkit.tables import read_tables
from testkit.trivial_model import TrivialInspector

DEADLY_WIDTH_PX, FAULTY_WIDTH_PX = 40, 48


def inspector_types():
    """Defined in a function so that they reach the workers by value."""

    class Located(TrivialInspector):
        def __init__(self, saved, **options):
            super().__init__(saved, **options)
            self.runtime = (
                f"{options['device']} {ray.get_runtime_context().get_assigned_resources()}"
            )

    class Fragile(TrivialInspector):
        def prepare(self, photo):
            if photo.width_px == DEADLY_WIDTH_PX:
                os._exit(1)
            if photo.width_px == FAULTY_WIDTH_PX:
                raise IndexError("a bug")
            return super().prepare(photo)

    class Broken(TrivialInspector):
        def inspect_batch(self, batch):
            raise RuntimeError("CUDA error: device-side assert triggered")

    return Located, Fragile, Broken


Located, Fragile, Broken = inspector_types()


@pytest.fixture
def farm(small_farm, shared_ray):
    for number in range(8):
        small_farm.put(f"T1/{number}.jpg")
    return small_farm


def test_workers_are_placed_on_gpus_and_a_photo_that_raises_spoils_only_itself(farm):
    class Both(Located, Fragile):
        pass

    farm.put("T1/1-faulty.jpg", width_px=FAULTY_WIDTH_PX)
    (runtime,) = farm.survey(load_inspector=Both, device="cuda", workers=1).runtimes
    assert runtime.startswith("cuda")
    assert "'GPU': 1.0" in runtime
    reasons = farm.column("reason")
    assert "IndexError: a bug" in reasons.pop("T1/1-faulty.jpg")
    assert list(reasons.values()) == [None] * 8


def test_a_connected_cluster_is_used_and_gives_the_tables_of_one_process(farm, request):
    farm.put("T1/faulty.jpg", width_px=FAULTY_WIDTH_PX)
    farm.put("T2/stained.jpg", look="stained")
    farm.put("T2/cut.jpg", b"\xff\xd8")
    with api.open_executor(Workload("cpu", None, 1, 0.1)) as opened:
        assert isinstance(opened, executor.Pool)
    farm.survey(load_inspector=Fragile)
    on_ray = read_tables(farm.out)
    in_process = request.getfixturevalue("without_ray")
    farm.survey(load_inspector=Fragile, overwrite=True)
    assert (in_process, read_tables(farm.out)) == ([11], on_ray)


def test_a_model_that_fails_on_everything_fails_the_job_not_the_photos(farm):
    with pytest.raises(BladerayError, match="fails on any photo: RuntimeError: CUDA error"):
        farm.survey(load_inspector=Broken, workers=1)
    assert not (farm.out / "photos").exists()


@pytest.mark.cluster
def test_a_photo_that_always_kills_its_worker_is_one_row(farm):
    farm.put("T1/1-deadly.jpg", width_px=DEADLY_WIDTH_PX)
    farm.survey(load_inspector=Fragile, workers=1)
    statuses = farm.column("status")
    assert statuses.pop("T1/1-deadly.jpg") == "unreadable"
    assert list(statuses.values()) == ["inspected"] * 8
    assert farm.survey(load_inspector=Fragile).counts["read_in_this_run"] == 0


@pytest.mark.parametrize(
    ("device", "workers", "photos", "size", "gpus_each"),
    [
        ("auto", None, 1000, 2, 1),
        ("auto", None, 3, 1, 1),
        ("cuda", 4, 1000, 4, 0.5),
        ("cpu", 2, 1000, 2, 0),
    ],
)
def test_the_pool_fits_the_cluster_and_the_job(
    shared_ray, monkeypatch, device, workers, photos, size, gpus_each
):
    monkeypatch.setattr(gpus, "_problems_on", lambda nodes: [None] * len(nodes))
    with executor.open_pool(Workload(device, workers, photos, 1)) as opened:
        assert (opened.size, opened.max_size, opened.gpus_each) == (size, size, gpus_each)


@pytest.mark.parametrize(("core_s", "size"), [(1, 1), (25, 2)])
def test_a_slow_model_spreads_even_a_few_photos(shared_ray, core_s, size):
    with executor.open_pool(Workload("cpu", None, 2, core_s)) as opened:
        assert (opened.size, opened.cpus_each) == (size, 1)


def test_more_workers_than_fit_do_not_hang_the_job(shared_ray):
    with executor.open_pool(Workload("cpu", 10_000, 1000, 1)) as opened:
        assert opened.size == ray.cluster_resources()["CPU"]


def test_a_pool_may_grow_with_an_autoscaler(shared_ray, monkeypatch):
    monkeypatch.setattr(executor, "reachable", lambda _: 8)
    with executor.open_pool(Workload("cuda", None, 100_000, 1)) as opened:
        assert (opened.size, opened.max_size) == (2, 8)


def test_a_cluster_that_can_never_fit_says_so(shared_ray, monkeypatch):
    with pytest.raises(BladerayError, match="needs 3 GPU, which this machine does not have"):
        wait_for_resources(Cluster(private=True), {"GPU": 3})
    monkeypatch.setenv("BLADERAY_CLUSTER_WAIT_S", "0.1")
    with pytest.raises(BladerayError, match="cannot fit this job: it needs 3 GPU"):
        wait_for_resources(Cluster(private=False), {"GPU": 3})


@pytest.mark.parametrize("size_bytes", [1000, 30 * 2**20])
def test_blocks_hold_each_file_once_and_end_small(size_bytes):
    files = [PendingFile(size_bytes, str(number).encode()) for number in range(3000)]
    blocks = [block["files"][0].as_py() for block in executor.Pool(2, 2, 1, 0).blocks(files)]
    assert [file for block in blocks for file in block] == [file.pickled for file in files]
    assert max(map(len, blocks)) == (128 if size_bytes == 1000 else 3)
    assert [*map(len, blocks[-4:])] == [1] * 4


@pytest.mark.parametrize(
    ("workers", "largest"),
    [(executor.Pool(2, 2, 1, 0, slow=True), 3), (executor.Pool(1, 1, 1, 1), 103)],
)
def test_blocks_are_small_for_a_slow_model_and_large_for_a_gpu(workers, largest):
    blocks = workers.blocks([PendingFile(5 * 2**20, b"")] * 1000)
    assert max(len(block["files"][0]) for block in blocks) == largest
