"""What changes when several GPUs train one model."""

from typing import TypeVar

from timm.layers import convert_sync_batchnorm
from torch import nn

from bladeray.errors import UsageError
from bladeray.storage.store import Store
from bladeray.training.detector.progress import unfinished_run
from bladeray.training.settings import TrainSettings

_FEWEST_UPDATES = 1000
"""In a whole run. A batch that leaves fewer would save time by learning less."""
_FEWEST_FOR_STATISTICS = 8
"""One GPU's default batch."""

Network = TypeVar("Network", bound=nn.Module)


def with_grown_batch(
    settings: TrainSettings, photo_count: int, store: Store, *, on_gpus: bool
) -> TrainSettings:
    """Each GPU gets the default batch, of which a share would leave it idle.

    A run that is continued keeps its batch, on whatever hardware.
    """
    if not settings.grows_batch:
        return settings
    workers, batch = settings.workers, settings.batch
    if started := None if settings.overwrite else unfinished_run(store):
        if (batch := started["batch"]) < workers:
            raise UsageError(
                f"{store.location} holds an unfinished run whose batch of {batch} cannot be shared "
                f"by {workers} workers: use fewer, or start again with --overwrite"
            )
    elif on_gpus:
        samples = photo_count * settings.passes_per_epoch * settings.epochs
        batch = max(batch, workers * min(batch, int(samples / _FEWEST_UPDATES / workers)))
    return settings.model_copy(update={"batch": max(batch, workers)})


def with_sound_statistics(network: Network, batch: int, gpus: int) -> Network:
    """BatchNorm over all GPUs, where each has too few samples. It costs an exchange in each layer.

    timm's conversion keeps the activation that its own layers hold, which PyTorch's would drop.
    """
    if gpus > 1 and batch < gpus * _FEWEST_FOR_STATISTICS:
        return convert_sync_batchnorm(network)
    return network
