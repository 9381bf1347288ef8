"""Score a network in training on the photos that were set aside."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import torch

from bladeray.evaluation.metrics import LOWEST_SCORED_CONFIDENCE, EvaluatedPhoto
from bladeray.inspection.boxes import Detections
from bladeray.inspection.network_io import decode_predictions
from bladeray.models.detector import Detector
from bladeray.training.detector.samples.batches import Batch
from bladeray.training.detector.samples.cache import TapCache
from bladeray.training.detector.samples.sample import Sample
from bladeray.training.detector.samples.views import Views

_TILES_PER_LARGE_PHOTO = 4


class Validation:
    """Whole frames, and for large photos a few tiles. They are the same at every epoch."""

    def __init__(self, views: Views, cache: TapCache | None, batch: int) -> None:
        self.views, self.cache, self.batch = views, cache, batch

    def outcomes(self, network: Detector) -> list[EvaluatedPhoto]:
        samples, outcomes = self.samples(), []
        while batch := list(islice(samples, self.batch)):
            outcomes += _outcomes(network, batch, self.cache)
        return outcomes

    def samples(self) -> Iterator[Sample]:
        view = self.views.card.view
        for index in range(len(self.views.photos)):
            yield self.views.plain_frame(index)
            if view.close_up_classes and self.views.is_large(index):
                rng = np.random.default_rng(index)
                for _ in range(_TILES_PER_LARGE_PHOTO):
                    yield self.views.close_up(index, view.input_px, view.input_px, rng)


@torch.no_grad()
def _outcomes(
    network: Detector, samples: Sequence[Sample], cache: TapCache | None
) -> list[EvaluatedPhoto]:
    device, batch = next(network.parameters()).device, Batch.of(samples)
    taps = cache.of_batch(batch.pixels, device) if cache else None
    predictions = network.eval()(batch.images(device), taps).float().cpu().numpy()
    outcomes = []
    for sample, prediction in zip(samples, predictions, strict=True):
        prediction[4:] *= sample.checked.max(axis=(0, 1))[:, None]
        certain = np.ones(len(sample.class_ids), np.float32)
        truth = Detections(sample.boxes_px, certain, sample.class_ids)
        outcomes.append(
            EvaluatedPhoto(truth, decode_predictions(prediction, LOWEST_SCORED_CONFIDENCE))
        )
    return outcomes
