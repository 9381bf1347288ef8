"""On a Ray whose GPUs are only declared."""

from unittest.mock import Mock

import pytest
import ray
import torch
from filelock import FileLock

from bladeray.distributed import capacity, executor, gpus
from bladeray.distributed.cluster import Cluster
from bladeray.errors import BladerayError
from bladeray.inspection.gpu import SHARE_VARIABLE
from bladeray.inspection.gpu.device import Gpu
from bladeray.inspection.runtime import backend
from bladeray.surveying.executor import Workload
from testkit.stand_in_gpu import StandIn
from testkit.trivial_model import TrivialInspector


@pytest.mark.skipif(backend.cuda_problem() is None, reason="needs a machine with no usable GPU")
def test_a_gpu_that_pytorch_cannot_use_gives_way_to_every_core(shared_ray, caplog):
    with executor.open_pool(Workload("auto", None, 1000, 1)) as pool:
        assert (pool.gpus_each, pool.size * pool.cpus_each > 1) == (0, True)
    assert backend.cuda_problem() in caplog.text


def test_the_workers_of_a_node_share_its_cores(monkeypatch):
    class Context:
        def get_assigned_resources(self):
            return {"GPU": 0.12}

        def get_node_id(self):
            return "here"

    limits = []
    monkeypatch.setenv(SHARE_VARIABLE, "1")
    monkeypatch.setattr(ray, "get_runtime_context", Context)
    monkeypatch.setattr(gpus, "live_nodes", lambda: [{"NodeID": "here", "Resources": {"GPU": 4}}])
    monkeypatch.setattr(gpus, "limit_cores", limits.append)
    for cores in (2, 32, 192):
        monkeypatch.setattr(gpus, "usable_cores", lambda cores=cores: cores)
        gpus.take_share_of_cores()
    assert limits == [1, 1, 2]
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (70, 100))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda _: 5)
    assert Gpu.free_bytes(StandIn()) == 12 - 5


@pytest.mark.parametrize(
    ("cores", "memory_gb", "photos", "pool"),
    [
        (64, 85, 100_000, "16 workers of 0.12 GPU"),
        (64, 85, 2500, "4 workers of 0.5 GPU"),
        (64, 85, 900, "2 workers of 1 GPU"),
        (64, 24, 100_000, "4 workers of 0.5 GPU"),
        (64, 16, 100_000, "2 workers of 1 GPU"),
        (64, None, 100_000, "2 workers of 1 GPU"),
        (14, 85, 100_000, "6 workers of 0.33 GPU"),
    ],
)
def test_a_large_gpu_gets_several_workers(monkeypatch, cores, memory_gb, photos, pool):
    resources = {"CPU": cores, "GPU": 2, "memory": cores * 4e9}
    monkeypatch.setattr(gpus, "live_nodes", lambda: [{"NodeID": "a", "Resources": resources}])
    monkeypatch.setattr(gpus, "_answers_of", lambda *_: [memory_gb and memory_gb * 10**9])
    monkeypatch.setattr(executor, "wait_for_resources", lambda *_: None)
    for name in ("present", "reachable"):
        monkeypatch.setattr(executor, name, resources.get)
    assert str(executor._gpu_pool(None, None, photos)) == pool


def test_each_replica_is_asked_for_apart_so_that_one_gpu_nodes_will_do(monkeypatch):
    monkeypatch.setattr(capacity, "ray", fake := Mock())
    monkeypatch.setattr(capacity, "reachable", lambda _: 8)
    fake.available_resources.return_value, fake.wait.return_value = {}, ([], [])
    capacity.wait_for_resources(Cluster(private=False), {"CPU": 1, "GPU": 1}, copies=2)
    options = fake.remote.return_value.options
    options.assert_called_once_with(num_cpus=1, num_gpus=1)
    assert options.return_value.remote.call_count == 2


def test_one_nodes_old_driver_keeps_only_a_survey_on_gpus(monkeypatch):
    node = {"NodeID": "a", "NodeManagerHostname": "a", "Resources": {"GPU": 1}}
    monkeypatch.setattr(gpus, "live_nodes", lambda: [node, node])
    monkeypatch.setattr(gpus, "_problems_on", lambda _: [None, "the driver is too old"])
    assert (gpus.uses_gpus("auto"), gpus.uses_gpus("auto", needs_all=False)) == (False, True)


def test_cores_are_counted_within_a_containers_limit_and_a_workers_share(monkeypatch):
    from joblib.externals.loky.backend import context

    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "192")
    monkeypatch.setattr(context.os, "cpu_count", lambda: 192)
    monkeypatch.setattr(context, "_cpu_count_affinity", lambda _: 192)
    monkeypatch.setattr(context, "_cpu_count_cgroup", lambda _: 7)
    assert backend.usable_cores() == 7
    backend.limit_cores(3)
    assert backend.usable_cores() == 3


@pytest.mark.parametrize(
    ("message", "is_lasting"),
    [
        ("CUDA error: an illegal memory access was encountered", True),
        ("cuDNN error: CUDNN_STATUS_EXECUTION_FAILED", True),
        ("CUDA error: out of memory", False),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", False),
        ("shapes cannot be multiplied", False),
    ],
)
def test_only_a_lasting_error_ends_the_process(message, is_lasting):
    assert bool(gpus._LASTING_FAULT.search(message)) == is_lasting


@pytest.mark.cluster
def test_a_cuda_error_costs_a_worker_and_no_photo(small_farm, shared_ray, tmp_path):
    happened = tmp_path / "happened"

    class PoisonedOnce(TrivialInspector):
        is_poisoned = False

        def inspect_batch(self, batch):
            if not happened.exists():
                happened.touch()
                self.is_poisoned = True
            if self.is_poisoned:
                raise RuntimeError("CUDA error: an illegal memory access was encountered")
            return super().inspect_batch(batch)

    for number in range(4):
        small_farm.put(f"T1/{number}.jpg")
    small_farm.survey(load_inspector=PoisonedOnce, device="cuda", workers=1)
    assert happened.exists()
    assert list(small_farm.column("status").values()) == ["inspected"] * 4


def failing_on(bad_gpus, folder):
    """The first GPUs that any worker tries are the bad ones."""

    class Disagreeing(TrivialInspector):
        def __init__(self, *model, **options):
            (gpu,) = ray.get_gpu_ids()
            with FileLock(folder / "lock"):
                if len([*folder.glob("bad*")]) < bad_gpus:
                    (folder / f"bad{gpu}").touch()
            if (folder / f"bad{gpu}").exists():
                raise BladerayError(f"GPU {gpu} disagrees with the CPU")
            super().__init__(*model, **options)

    return Disagreeing


@pytest.mark.cluster
@pytest.mark.parametrize("photos", [3, 20], ids=["a pool of one", "a pool of two"])
def test_a_survey_goes_on_without_a_gpu_that_fails(small_farm, shared_ray, tmp_path, photos):
    for number in range(photos):
        small_farm.put(f"T1/{number}.jpg")
    summary = small_farm.survey(load_inspector=failing_on(1, tmp_path), device="cuda")
    assert list(small_farm.column("status").values()) == ["inspected"] * photos
    assert sum("disagrees with the CPU" in each for each in summary.warnings) == 1
    every_gpu = ray.remote(num_gpus=2)(lambda: "is free again")
    assert ray.get(every_gpu.remote(), timeout=120)


@pytest.mark.cluster
def test_a_survey_stops_when_every_gpu_fails(small_farm, shared_ray, tmp_path):
    for number in range(20):
        small_farm.put(f"T1/{number}.jpg")
    with pytest.raises(BladerayError, match="disagrees with the CPU"):
        small_farm.survey(load_inspector=failing_on(2, tmp_path), device="cuda")
