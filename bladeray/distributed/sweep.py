"""Run a sweep as Ray Train runs that share the cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from multiprocessing.pool import ThreadPool

from ray.train.torch import get_device

from bladeray.distributed.capacity import present, reachable
from bladeray.distributed.cluster import ray_cluster
from bladeray.distributed.train import (
    absolute,
    absolute_model,
    cpus_per_worker,
    relaying_status,
    run_workers,
    wait_for_device,
)
from bladeray.errors import BladerayError
from bladeray.experiments.sweep.plan import Run, SweepPlan, plan_sweep
from bladeray.experiments.sweep.plots import budget_png, classes_png
from bladeray.experiments.sweep.results import (
    RESULT_FILE,
    RunResult,
    check_resume_key,
    claim_sweep,
    read_result,
    read_results,
)
from bladeray.experiments.sweep.settings import SweepSettings
from bladeray.experiments.sweep.summary import families
from bladeray.experiments.sweep.tables import results_parquet, tables_markdown
from bladeray.records.lease import Lease
from bladeray.storage.location import open_store
from bladeray.storage.store import Store

StatusCallback = Callable[[str], None]
_USUAL_MOST_RUNS = 8
"""Each run has a controller, which imports PyTorch, on the machine that started the sweep."""
_BYTES_PER_RUN = 3 * 2**30


@dataclass(frozen=True)
class Preview:
    plan: SweepPlan
    finished: set[str]


def preview_sweep(settings: SweepSettings) -> Preview:
    """What a sweep would run. Writes nothing and starts no cluster."""
    plan, store = plan_sweep(settings), open_store(settings.out)
    if settings.overwrite:
        return Preview(plan, set())
    check_resume_key(store, plan.resume_key)
    return Preview(plan, _finished(store))


def sweep(settings: SweepSettings, report: StatusCallback = print) -> list[RunResult]:
    """Do the runs that have not finished in `settings.out`, and return all the results there."""
    paths = {"data": absolute(settings.data), "out": absolute(settings.out)}
    settings = settings.model_copy(update=paths | {"mask": absolute_model(settings.mask)})
    plan, store = plan_sweep(settings), open_store(settings.out)
    for note in plan.notes:
        report(note)
    with Lease(store) as lease:
        claim_sweep(store, plan.resume_key, overwrite=settings.overwrite)
        finished = _finished(store)
        waiting = [run for run in plan.runs if run.name not in finished]
        report(f"{len(plan.runs)} runs, of which {len(plan.runs) - len(waiting)} have finished")

        def publish() -> list[RunResult]:
            lease.verify()
            return _publish(store, plan.notes)

        if waiting:
            _run_all(waiting, settings, report, after_each=publish)
        return publish()


def _finished(store: Store) -> set[str]:
    return {result.run for result in read_results(store) if result.status == "done"}


def _run_all(
    runs: Sequence[Run],
    settings: SweepSettings,
    report: StatusCallback,
    after_each: Callable[[], object],
) -> None:
    with ray_cluster(worker_logs=False) as cluster:
        use_gpu = wait_for_device(cluster, settings.device)
        at_once = min(
            settings.parallel or min(_room_for_runs(use_gpu), _USUAL_MOST_RUNS), len(runs)
        )
        cpus = cpus_per_worker(at_once, use_gpu)
        hardware = "a GPU" if use_gpu else f"{cpus} CPU core{'s' * (cpus > 1)}"
        report(f"Running {at_once} at a time, each on {hardware}")
        # A run asks for all that it needs in one bundle, so none can hold what another waits for.
        # These threads only wait, and unlike an executor's they do not outlive an interruption.
        with ThreadPool(at_once) as pool:
            start = partial(_run_one, cpus=cpus, use_gpu=use_gpu, report=report)
            for count, result in enumerate(pool.imap_unordered(start, runs), 1):
                after_each()
                report(f"[{count}/{len(runs)}] {result.run}: {_outcome(result)}")


def _room_for_runs(use_gpu: bool) -> int:
    if use_gpu:
        return max(1, int(reachable("GPU")))
    return max(1, int(min(present("CPU"), present("memory") // _BYTES_PER_RUN)))


def _run_one(run: Run, *, cpus: int, use_gpu: bool, report: StatusCallback) -> RunResult:
    store, reason = open_store(run.sweep.out), "it left no result"
    open_store(run.out).delete(RESULT_FILE)  # That of an earlier failure.
    report(f"{run.name}: starting")
    try:
        with relaying_status(open_store(run.out), lambda line: report(f"{run.name}: {line}")):
            run_workers(partial(_work, run), 1, cpus, use_gpu=use_gpu)
    except BladerayError as error:
        reason = str(error)
    if (result := read_result(store, run.name)) is None:
        result = RunResult.of(run, "failed", reason=reason)
        result.write(store)
    return result


def _work(run: Run) -> None:
    from bladeray.experiments.sweep.run import do_run

    do_run(run, get_device())


def _outcome(result: RunResult) -> str:
    if result.status == "failed":
        return f"failed: {result.reason}"
    scores = {"mAP50": result.map50, "balanced accuracy": result.balanced_accuracy}
    return "done" + "".join(f", {name} {x:.3f}" for name, x in scores.items() if x is not None)


def _publish(store: Store, notes: Sequence[str]) -> list[RunResult]:
    results = read_results(store)
    store.write("results.parquet", results_parquet(results))
    store.write("tables.md", tables_markdown(results, notes).encode())
    scored = families(results)
    for name, draw in (("budget.png", budget_png), ("classes.png", classes_png)):
        if scored:
            store.write(name, draw(scored))
        else:
            store.delete(name)
    return results
