"""The score that a newly trained detector's card records."""

from dataclasses import replace
from typing import Any

from bladeray.evaluation.detector import evaluate_dataset
from bladeray.models.folder import SavedModel
from bladeray.training.detector.plan import local_device, training_data
from bladeray.training.settings import TrainSettings


def score_on_val(saved: SavedModel, settings: TrainSettings) -> dict[str, Any] | None:
    """Score a new model on its data's val split, if there is one, and note that on its card."""
    dataset = training_data(settings)
    if not dataset.split("val"):
        return None
    scores = evaluate_dataset(saved, dataset, "val", device=local_device(settings.device))
    card = saved.card.model_copy(update={"scores": saved.card.scores | {"val": scores}})
    replace(saved, card=card).write(settings.out)
    return scores
