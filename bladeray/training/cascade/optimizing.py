"""The loop that every stage is fitted by."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

Report = Callable[[str], None]
_REPORTS = 20


def optimize(
    network: nn.Module,
    next_loss: Callable[[], Tensor],
    steps: int,
    rate: float,
    decay: float,
    report: Report,
) -> None:
    """AdamW, with a short warm-up and a linear fall to zero. Leaves the network ready for use."""
    parameters = [each for each in network.parameters() if each.requires_grad]
    groups = [
        {"params": [each for each in parameters if each.ndim > 1], "weight_decay": decay},
        {"params": [each for each in parameters if each.ndim <= 1], "weight_decay": 0},
    ]
    optimizer = torch.optim.AdamW(groups, rate, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / (0.04 * steps + 1), 1, 1.4 * (1 - step / steps))
    )
    losses = []
    for step in range(1, steps + 1):
        optimizer.zero_grad()
        loss = next_loss()
        loss.backward()
        nn.utils.clip_grad_norm_(parameters, 2, foreach=True)
        optimizer.step()
        schedule.step()
        losses.append(loss.item())
        if step % max(steps // _REPORTS, 1) == 0:
            report(f"step {step} of {steps}: loss {sum(losses) / len(losses):.3f}")
            losses.clear()
    network.eval()
