"""How weights are updated, and at what rate."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.optimizer import ParamsT

from bladeray.models.mobilenet import mobilenet_of
from bladeray.training.precision import quickest_on_cpu
from bladeray.training.settings import TrainSettings

_FINAL_RATE_SHARE = 0.01
_PRETRAINED_RATE_SHARE = 0.5


class Muon(torch.optim.Optimizer):
    """Momentum, orthogonalised for each layer (Jordan et al., 2024).

    PyTorch's own takes no convolutions and always works in bfloat16, which many CPUs emulate.
    """

    def __init__(self, weights: ParamsT, lr: float, weight_decay: float) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay, "momentum": 0.9})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                velocity = self.state[weight].setdefault("velocity", torch.zeros_like(weight))
                velocity.lerp_(weight.grad, 1 - group["momentum"])
                update = _orthogonalised(weight.grad.lerp(velocity, group["momentum"]).flatten(1))
                # Scaled to the size of an AdamW update, so that both share a learning rate.
                scale = 0.2 * math.sqrt(max(update.shape))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.add_(update.view(weight.shape), alpha=-group["lr"] * scale)


def _orthogonalised(matrix: Tensor) -> Tensor:
    tall = matrix.shape[0] > matrix.shape[1]
    wide = matrix.T if tall else matrix
    wide = (wide / (wide.norm() + 1e-7)).to(torch.bfloat16 if wide.is_cuda else torch.float32)
    with quickest_on_cpu():
        for _ in range(5):  # Newton-Schulz
            gram = wide @ wide.T
            wide = wide.addmm(gram.addmm(gram, gram, beta=-4.775, alpha=2.0315), wide, beta=3.4445)
    return (wide.T if tall else wide).contiguous().to(matrix.dtype)


def build_optimizers(network: nn.Module, settings: TrainSettings) -> list[torch.optim.Optimizer]:
    """Each group has a `rate_share`, by which the schedule's rate is multiplied."""
    trainable = [weight for weight in network.parameters() if weight.requires_grad]
    matrices = [x for x in trainable if x.ndim > 1 and not hasattr(x, "_no_weight_decay")]
    pretrained = [*cnn.parameters()] if (cnn := mobilenet_of(network)) else []

    def groups(weights: list[nn.Parameter], **options: float) -> list[dict[str, Any]]:
        new = _but(weights, pretrained)
        shares = ((new, 1.0), (_but(weights, new), _PRETRAINED_RATE_SHARE))
        return [{"params": some, "rate_share": share, **options} for some, share in shares if some]

    rate = settings.learning_rate
    if settings.optimizer == "sgd":
        both = groups(matrices, weight_decay=5e-4) + groups(_but(trainable, matrices))
        return [torch.optim.SGD(both, rate, momentum=0.937, nesterov=True)]
    # Depthwise filters and class outputs are sets of separate vectors, not linear maps.
    mixing = [weight for weight in matrices if weight.shape[1] > 1 and weight.shape[0] >= 16]
    others = groups(_but(trainable, mixing))
    return [
        Muon(groups(mixing), rate, weight_decay=0.05),
        torch.optim.AdamW(others, rate, (0.9, 0.99), weight_decay=0, foreach=True),
    ]


def learning_rate(settings: TrainSettings, epoch: float) -> float:
    """A linear warm-up, then half a cosine."""
    warm_up = min(settings.warm_up_epochs, settings.epochs / 5)
    if epoch < warm_up:
        share = epoch / warm_up
    else:
        share = (1 + math.cos(math.pi * (epoch - warm_up) / (settings.epochs - warm_up))) / 2
    return settings.learning_rate * (_FINAL_RATE_SHARE + (1 - _FINAL_RATE_SHARE) * share)


def _but(weights: list[nn.Parameter], excluded: list[nn.Parameter]) -> list[nn.Parameter]:
    taken = set(map(id, excluded))
    return [weight for weight in weights if id(weight) not in taken]
