"""Run the detectors' training loop on Ray Train."""

import os
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

import ray
import torch
from ray.train import FailureConfig, RunConfig, ScalingConfig, TrainingFailedError
from ray.train.torch import TorchTrainer, get_device

from bladeray.distributed.capacity import present, wait_for_resources
from bladeray.distributed.cluster import Cluster, ray_cluster
from bladeray.distributed.gpus import live_nodes, uses_gpus
from bladeray.errors import BladerayError
from bladeray.inspection.runtime.backend import limit_cores, usable_cores
from bladeray.models.folder import HELD_MASK, SavedModel, starter_names
from bladeray.storage.location import open_store
from bladeray.storage.store import Store, StoreError
from bladeray.training.detector.plan import Selection, begin_training, plan_training
from bladeray.training.detector.progress import (
    finished_model,
    is_finished,
    read_status,
    write_status,
)
from bladeray.training.detector.scaling import with_grown_batch
from bladeray.training.settings import TrainSettings

_RESTARTS = 3
_CPUS_PER_GPU = 8
# glibc otherwise hands each step's large tensors back to the system, and faults them in again.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**32)}


def train(settings: TrainSettings, report: Callable[[str], None] = print) -> SavedModel:
    """Train on the cluster at hand. A lost worker is replaced, and the run continues from its
    last epoch; so does the same call after an interruption."""
    settings = _with_absolute_paths(settings)
    store, plan = open_store(settings.out), plan_training(settings)
    for problem in plan.problems:
        report(f"Left out: {problem}")
    for warning in plan.warnings:
        report(f"Warning: {warning}")
    with ray_cluster(num_cpus=settings.workers, worker_logs=False) as cluster:
        use_gpu = wait_for_device(cluster, settings.device)
        resource = "GPU" if use_gpu else "CPU"
        if cluster.private and present(resource) < settings.workers:
            raise BladerayError(
                f"{settings.workers} workers need a {resource} each, "
                f"and this machine has {present(resource):g}"
            )
        grown = with_grown_batch(settings, len(plan.learnt), store, on_gpus=use_gpu)
        if grown.batch != settings.batch:
            report(f"The batch is {grown.batch}, over all workers")
        begin_training(settings := grown, plan)
        cpus = cpus_per_worker(settings.workers, use_gpu)
        try:
            with relaying_status(store, report):
                work = partial(_work, settings, plan.selection)
                run_workers(work, settings.workers, cpus, use_gpu=use_gpu)
        except BladerayError:
            if not is_finished(store):
                raise
    return finished_model(store, report)


def wait_for_device(cluster: Cluster, device: str) -> bool:
    """Return whether GPUs are to be used, once the cluster has room for one worker."""
    use_gpu = uses_gpus(device)
    wait_for_resources(cluster, {"CPU": 1, "GPU": int(use_gpu)})
    return use_gpu


def run_workers(work: Callable[[], None], workers: int, cpus: int, *, use_gpu: bool) -> None:
    """One Ray Train run. Ray keeps nothing of its own: checkpoints are in the model's folder."""
    scaling = ScalingConfig(
        num_workers=workers, use_gpu=use_gpu, resources_per_worker={"CPU": cpus}
    )
    with tempfile.TemporaryDirectory(prefix="bladeray-train-") as scratch:
        run = RunConfig(  # type: ignore[call-arg]  # Ray's annotations describe its older API
            storage_path=scratch,
            failure_config=FailureConfig(max_failures=_RESTARTS),
            worker_runtime_env={"env_vars": _KEEP_FREED_MEMORY},
        )
        try:
            threaded = partial(_on_its_cores, work, cpus)
            TorchTrainer(threaded, scaling_config=scaling, run_config=run).fit()
        except TrainingFailedError as error:
            cause = str(error).strip().rpartition("\n")[2].rpartition("Error: ")[2]
            raise BladerayError(f"Training failed {_RESTARTS + 1} times: {cause}") from error


def _on_its_cores(work: Callable[[], None], cpus: int) -> None:
    """Importing ultralytics sets OMP_NUM_THREADS to 1, which workers then inherit."""
    here = ray.get_runtime_context().get_node_id()
    declared = next(node["Resources"]["CPU"] for node in ray.nodes() if node["NodeID"] == here)
    cores = max(1, int(cpus * min(1, usable_cores() / declared)))
    torch.set_num_threads(cores)
    limit_cores(cores)
    work()


def _work(settings: TrainSettings, selection: Selection) -> None:
    from bladeray.training.fit import fit

    store = open_store(settings.out)
    if is_finished(store):
        raise BladerayError(f"a worker cannot see {settings.out}: use s3:// or a shared folder")
    is_first = ray.train.get_context().get_world_rank() == 0
    report = partial(write_status, store) if is_first else lambda _: None
    fit(settings, plan_training(settings, selection), get_device(), report)


def absolute(location: str) -> str:
    """Workers start in another directory."""
    return location if "://" in location else os.path.abspath(location)  # noqa: PTH100


def absolute_model(model: str) -> str:
    return model if model in ("none", *starter_names()) else absolute(model)


def _with_absolute_paths(settings: TrainSettings) -> TrainSettings:
    update = {
        "data": tuple(map(absolute, settings.data)),
        "out": absolute(settings.out),
        "mask": HELD_MASK if settings.mask == HELD_MASK else absolute_model(settings.mask),
        "start_from": settings.start_from and absolute_model(settings.start_from),
    }
    return settings.model_copy(update=update)


def cpus_per_worker(workers: int, use_gpu: bool) -> int:
    """As many as still lets every worker find a node."""
    nodes = [node["Resources"] for node in live_nodes()]
    if use_gpu:
        shares = [node.get("CPU", 0) // node["GPU"] for node in nodes if node.get("GPU")]
        return max(1, int(min([*shares, _CPUS_PER_GPU]))) if shares else 1
    cpus = [int(node.get("CPU", 0)) for node in nodes]
    fitting = (n for n in range(max(cpus), 1, -1) if sum(each // n for each in cpus) >= workers)
    return next(fitting, 1)


@contextmanager
def relaying_status(store: Store, report: Callable[[str], None]) -> Iterator[None]:
    done = threading.Event()

    def relay() -> None:
        shown = ""
        while not done.wait(0.5):
            with suppress(StoreError):  # the workers report an outage that lasts
                if (line := read_status(store)) not in ("", shown):
                    report(shown := line)

    thread = threading.Thread(target=relay, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
