"""A sweep's folder: what its runs share, and the result that each leaves. Needs no torch."""

import json
import re
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from bladeray.errors import BladerayError, UsageError
from bladeray.experiments.sweep.plan import RUNS_FOLDER, Run
from bladeray.storage.store import Store
from bladeray.storage.vacancy import check_absent

FORMAT_VERSION = 1
SWEEP_FILE = "sweep.json"
RESULT_FILE = "result.json"
_PUBLISHED_FILES = ("results.parquet", "tables.md", "budget.png", "classes.png")
_RUN_FILE = re.compile(
    rf"{RUNS_FOLDER}/[^/]+/(?:{RESULT_FILE}|training/.+|(?:.+/)?(?:model\.json|\w+\.safetensors))"
)


class RunResult(BaseModel, frozen=True):
    """One row of results.parquet. Scores are fractions, and null where they do not apply."""

    run: str
    model: str
    budget_percent: float
    seed: int
    photos: int
    groups: int
    boxes: int
    status: Literal["done", "failed"]
    reason: str | None = None
    map50: float | None = None
    map50_95: float | None = None
    weak_map50: float | None = None
    weak_recall: float | None = None
    accuracy: float | None = None
    balanced_accuracy: float | None = None
    macro_f1: float | None = None
    class_scores: dict[str, float] = {}
    """AP50 for a detector, F1 for the SCN."""
    parameters: int | None = None
    gflops: float | None = None
    cpu_seconds: float | None = None
    started_from: str | None = None
    """`scratch`, a backbone's name or a file's. Release 0.1.0 did not record it."""

    @classmethod
    def of(cls, run: Run, status: Literal["done", "failed"], **fields: Any) -> "RunResult":
        return cls(
            run=run.name,
            model=run.model.name,
            budget_percent=run.budget_percent,
            seed=run.seed,
            photos=len(run.learnt),
            groups=len(set(run.learnt.values())),
            boxes=run.boxes,
            status=status,
            **fields,
        )

    def write(self, sweep: Store) -> None:
        sweep.write(_result_key(self.run), self.model_dump_json(indent=1).encode())


def check_resume_key(store: Store, resume_key: dict[str, Any]) -> None:
    """Runs may be added to a folder, but only such as compare with those that it holds."""
    earlier = _earlier_resume_key(store)
    changed = [name for name in resume_key if earlier.get(name) != resume_key[name]]
    if changed and _has_runs(store):
        raise UsageError(
            f"{store.location} holds a sweep that differs in {', '.join(changed)}: "
            "choose another --out, or start again with --overwrite"
        )


def claim_sweep(store: Store, resume_key: dict[str, Any], *, overwrite: bool) -> None:
    if not _earlier_resume_key(store):
        check_absent(store, _PUBLISHED_FILES)
    elif overwrite:
        for file in list(store.list(RUNS_FOLDER)):
            if _RUN_FILE.fullmatch(file.key):
                store.delete(file.key)
    else:
        check_resume_key(store, resume_key)
    content = {"format_version": FORMAT_VERSION, "course": resume_key}
    store.write(SWEEP_FILE, json.dumps(content, indent=2).encode())


def read_results(store: Store) -> list[RunResult]:
    """Every run that has ended in this folder, whichever command started it."""
    keys = (file.key for file in store.list(RUNS_FOLDER))
    results = [read_result(store, key.split("/")[1]) for key in keys if key.endswith(RESULT_FILE)]
    return sorted(filter(None, results), key=lambda x: (x.model, x.budget_percent, x.seed))


def read_result(store: Store, run: str) -> RunResult | None:
    try:
        return RunResult.model_validate_json(store.read(_result_key(run)))
    except FileNotFoundError:
        return None
    except ValidationError:
        raise BladerayError(
            f"{store.location}/{_result_key(run)} is damaged: delete it to score that run again"
        ) from None


def _result_key(run: str) -> str:
    return f"{RUNS_FOLDER}/{run}/{RESULT_FILE}"


def _earlier_resume_key(store: Store) -> dict[str, Any]:
    try:
        saved = json.loads(store.read(SWEEP_FILE))
        version, resume_key = saved["format_version"], saved["course"]
    except FileNotFoundError:
        if _has_runs(store):
            raise UsageError(
                f"{store.location}/{RUNS_FOLDER} is not a sweep's: choose another --out"
            ) from None
        return {}
    except (ValueError, KeyError, TypeError):
        raise BladerayError(f"{store.location}/{SWEEP_FILE} is damaged, or not a sweep's") from None
    if version != FORMAT_VERSION:
        raise BladerayError(f"{store.location} has format version {version}: upgrade bladeray")
    return resume_key | {"cached_views": resume_key.get("cached_views") or 0}  # Null in 0.1.0.


def _has_runs(store: Store) -> bool:
    return next(store.list(RUNS_FOLDER), None) is not None
