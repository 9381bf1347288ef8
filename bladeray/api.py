"""`bladeray.survey`: the survey job, joined to the executor that runs its workers."""

from contextlib import AbstractContextManager

from bladeray.inspection.loading import load_model
from bladeray.models.folder import DEFAULT_MODEL, SavedModel
from bladeray.records.settings import SurveySettings, SurveySummary
from bladeray.storage.location import Location
from bladeray.surveying.executor import Executor
from bladeray.surveying.job import ProgressCallback, run_survey
from bladeray.surveying.worker import InspectorLoader


def survey(
    source: Location,
    out: Location,
    *,
    model: Location | SavedModel = DEFAULT_MODEL,
    pattern: str | None = None,
    manifest: Location | None = None,
    turbines: Location | None = None,
    rules: Location | None = None,
    tile_px: int | None = None,
    device: str = "auto",
    workers: int | None = None,
    overwrite: bool = False,
    on_progress: ProgressCallback | None = None,
    load_inspector: InspectorLoader = load_model,
) -> SurveySummary:
    """Survey the photos in `source` into `out`, continuing any earlier run, as the command does.

    Each worker gets its model from `load_inspector`. Returns what `survey.json` holds.
    """
    settings = SurveySettings.checked(
        source=source,
        out=out,
        model=model.card.name if isinstance(model, SavedModel) else model,
        pattern=pattern,
        manifest=manifest,
        turbines=turbines,
        rules=rules,
        tile_px=tile_px,
        device=device,
        workers=workers,
        overwrite=overwrite,
    )
    return run_survey(settings, model, _open_executor, load_inspector, on_progress)


def _open_executor(
    device: str, workers: int | None, photo_count: int, *, slow_model: bool
) -> AbstractContextManager[Executor]:
    # Ray takes seconds to import, which a run with nothing new need not pay.
    from bladeray.distributed.executor import open_pool

    return open_pool(device, workers, photo_count, slow_model=slow_model)
