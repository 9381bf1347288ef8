"""The plain PyTorch loop that trains every detector, alone or as one of several workers."""

import time
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader

from bladeray.errors import BladerayError
from bladeray.evaluation.metrics import average_precisions, mean_over_classes
from bladeray.inspection.runtime.backend import usable_cores
from bladeray.models.detector import Detector
from bladeray.storage.store import Store
from bladeray.training.detector.checkpoint import (
    Checkpoint,
    Tensors,
    optimizer_tensors,
    restore_optimizers,
)
from bladeray.training.detector.interpolation import Interpolation
from bladeray.training.detector.loss import LOSS_PARTS, DetectionLoss
from bladeray.training.detector.optimizers import build_optimizers, learning_rate
from bladeray.training.detector.samples.batches import Batch, Batches
from bladeray.training.detector.samples.cache import TapCache
from bladeray.training.detector.scaling import with_sound_statistics
from bladeray.training.detector.validation import Validation
from bladeray.training.precision import quickest_on_cpu
from bladeray.training.settings import TrainSettings

_LARGEST_GRADIENT_NORM = 10.0
_MOST_LOADER_PROCESSES = 8


def best_epoch(history: list[dict[str, Any]], settings: TrainSettings) -> dict[str, Any]:
    """The latest of the best, so that a run with no score yet keeps its newest weights."""
    if not settings.hold_out:  # Scores on photos that were learnt are no reason to choose.
        return history[-1]
    return max(reversed(history), key=lambda row: row["map50"] + row["map50_95"])


class Trainer:
    def __init__(
        self,
        network: Detector,
        settings: TrainSettings,
        cache: TapCache | None = None,
        interpolation: Interpolation | None = None,
    ) -> None:
        self.settings, self.cache = settings, cache
        self.interpolation = interpolation or Interpolation()
        self.device = next(network.parameters()).device
        self.on_gpu = self.device.type == "cuda"
        workers = dist.get_world_size() if dist.is_initialized() else 1
        if self.on_gpu:
            network = with_sound_statistics(network, settings.batch, workers)
        self.network = network
        self.loss = DetectionLoss(network.head)
        self.optimizers = build_optimizers(network, settings)
        self.parallel = DistributedDataParallel(network) if workers > 1 else network
        native_bfloat16 = self.on_gpu and torch.cuda.is_bf16_supported(including_emulation=False)
        self.half = torch.float16 if self.on_gpu and not native_bfloat16 else torch.bfloat16
        self.scaler = torch.GradScaler(self.device.type, enabled=self.half is torch.float16)

    def step(self, batch: Batch, rate: float) -> Tensor:
        """Make one update, and return the parts of the loss."""
        taps = self.cache.of_batch(batch.pixels, self.device) if self.cache else None
        with torch.autocast("cuda", self.half) if self.on_gpu else quickest_on_cpu():
            output = self.parallel(batch.images(self.device), taps)
        parts = self.loss(output, batch)
        self.scaler.scale(parts.sum()).backward()
        for optimizer in self.optimizers:
            self.scaler.unscale_(optimizer)
        norm = torch.nn.utils.clip_grad_norm_(self.network.parameters(), _LARGEST_GRADIENT_NORM)
        # The scaler would skip only the optimizer that overflowed, but clipping has spread the NaN.
        overflowed = self.scaler.is_enabled() and not norm.isfinite()
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = rate * group["rate_share"]
            if not overflowed:
                self.scaler.step(optimizer)
            optimizer.zero_grad()
        self.scaler.update()
        return parts.detach()

    def run(
        self,
        batches: Batches,
        validation: Validation | None,
        store: Store,
        report: Callable[[str], None],
    ) -> Checkpoint:
        """Continue from the store's checkpoint, if any. Only the first worker has a validation."""
        state = Checkpoint.read(store) or Checkpoint(self._snapshot(), self._snapshot())
        state.averaged = {name: each.to(self.device) for name, each in state.averaged.items()}
        self.network.load_state_dict(state.weights, strict=False)
        restore_optimizers(self.optimizers, state.optimizer)
        loaded = self.loaded(batches, first_epoch=len(state.history))
        while not self._is_over(state.history):
            started, started_cpu = time.monotonic(), time.process_time()
            row: dict[str, Any] = {"epoch": len(state.history) + 1}
            row |= self._train_epoch(batches, loaded, len(state.history), state.averaged)
            state.history.append(row)
            if validation is not None:
                state.weights = self._snapshot()
                candidate = self.interpolation.applied(state.averaged)
                row |= self._score(candidate, validation)
                self.network.load_state_dict(state.weights, strict=False)
                row["seconds"] = time.monotonic() - started
                row["cpu_seconds"] = time.process_time() - started_cpu
                if best_epoch(state.history, self.settings) is row:
                    state.best = candidate
                state.optimizer = optimizer_tensors(self.optimizers)
                state.write(store)
                report(_describe(row, self.settings.epochs))
            if dist.is_initialized():
                shared = [state.history]
                dist.broadcast_object_list(shared)
                state.history = shared[0]
        return state

    def loaded(self, batches: Batches, first_epoch: int = 0) -> Iterator[Batch]:
        """One loader for the rest of the run, whose processes so keep the photos they have decoded.

        They also make the next epoch's first batches while this one is scored.
        """
        first, end = (x * batches.steps_per_epoch for x in (first_epoch, self.settings.epochs))
        # On a CPU the network needs every core, so batches are made between steps.
        processes = min(_MOST_LOADER_PROCESSES, usable_cores()) if self.on_gpu else 0
        steps = range(first, end)
        return iter(
            DataLoader(batches, None, sampler=steps, num_workers=processes, pin_memory=self.on_gpu)
        )

    def _train_epoch(
        self, batches: Batches, loaded: Iterator[Batch], epoch: int, averaged: Tensors
    ) -> dict[str, float]:
        steps = range(epoch * batches.steps_per_epoch, (epoch + 1) * batches.steps_per_epoch)
        torch.manual_seed(hash((self.settings.seed, epoch, batches.places.start)))
        self.network.train()
        live = {name: x for name, x in self.network.own_tensors().items() if x.is_floating_point()}
        sums = torch.zeros(len(LOSS_PARTS), device=self.device)
        for step, batch in zip(steps, islice(loaded, len(steps)), strict=True):
            sums += self.step(batch, learning_rate(self.settings, step / len(steps)))
            # The average spans about the last tenth of the run so far, however long the run is.
            weight = max(1e-4, 10 / (step + 10))
            torch._foreach_lerp_([averaged[name] for name in live], list(live.values()), weight)
        if not all(tensor.isfinite().all() for tensor in live.values()):
            raise BladerayError(f"Training diverged in epoch {epoch + 1}: lower --learning-rate")
        return dict(zip(LOSS_PARTS, (sums / len(steps)).tolist(), strict=True))

    def _score(self, weights: Tensors, validation: Validation) -> dict[str, Any]:
        self.network.load_state_dict(weights, strict=False)
        classes = validation.views.card.classes
        scores = average_precisions(validation.outcomes(self.network), len(classes))
        map50, map50_95 = mean_over_classes(scores).tolist()
        ap50 = {
            name: ap for name, ap in zip(classes, scores[:, 0].tolist(), strict=True) if ap >= 0
        }
        return {"map50": map50, "map50_95": map50_95, "ap50": ap50}

    def _is_over(self, history: list[dict[str, Any]]) -> bool:
        stale_epochs = len(history) - best_epoch(history, self.settings)["epoch"] if history else 0
        return len(history) >= self.settings.epochs or stale_epochs >= self.settings.patience

    def _snapshot(self) -> Tensors:
        return {name: tensor.clone() for name, tensor in self.network.own_tensors().items()}


def _describe(row: dict[str, Any], epochs: int) -> str:
    minutes_left = (epochs - row["epoch"]) * row["seconds"] / 60
    by_class = ", ".join(f"{name} {ap:.2f}" for name, ap in row["ap50"].items())
    return (
        f"Epoch {row['epoch']}/{epochs}: loss {sum(row[part] for part in LOSS_PARTS):.2f}, "
        f"mAP50 {row['map50']:.3f} ({by_class}), {row['seconds']:.0f} s, "
        f"up to {minutes_left:.0f} min left"
    )
