"""On a Ray whose GPUs are only declared."""

import pytest
import ray

from bladeray.distributed import executor, gpus
from bladeray.inspection.runtime import backend
from bladeray.surveying.executor import Workload
from testkit.trivial_model import TrivialInspector


@pytest.mark.skipif(backend.cuda_problem() is None, reason="needs a machine with no usable GPU")
def test_a_gpu_that_pytorch_cannot_use_gives_way_to_every_core(shared_ray, caplog):
    with executor.open_pool(Workload("auto", None, 1000, 1)) as pool:
        assert (pool.gpus_each, pool.size * pool.cpus_each > 1) == (0, True)
    assert backend.cuda_problem() in caplog.text


def test_the_workers_of_a_node_share_its_cores(monkeypatch):
    class Context:
        def get_assigned_resources(self):
            return {"GPU": 0.5}

        def get_node_id(self):
            return "here"

    limits = []
    monkeypatch.setattr(ray, "get_runtime_context", Context)
    monkeypatch.setattr(gpus, "live_nodes", lambda: [{"NodeID": "here", "Resources": {"GPU": 4}}])
    monkeypatch.setattr(gpus, "limit_cores", limits.append)
    for cores in (2, 48, 192):
        monkeypatch.setattr(gpus, "usable_cores", lambda cores=cores: cores)
        gpus.take_share_of_cores()
    assert limits == [1, 6, 8]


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
