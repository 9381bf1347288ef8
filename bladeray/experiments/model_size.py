"""A detector's parameters, and the arithmetic of one pass."""

from dataclasses import dataclass

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from bladeray.models.card import ModelCard
from bladeray.models.loading import build_detector

_BATCHED_PRODUCTS = (torch.ops.aten.bmm, torch.ops.aten.baddbmm)


@dataclass(frozen=True)
class ModelSize:
    parameters: int
    trained_parameters: int
    """Without the frozen backbone."""
    gflops: float
    """Twice the multiply-adds of convolutions and linear layers, which is what papers report."""
    gflops_with_attention: float
    """Every matrix product. The scan's recurrence and elementwise work are in neither figure."""


def model_size(card: ModelCard) -> ModelSize:
    """Counted on one blank view of the card's input size. Trained weights are not needed."""
    network, side_px = build_detector(card).eval(), card.view.input_px
    # The counter cannot see into the fused attention kernel.
    with torch.no_grad(), sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        network(torch.zeros(1, 3, side_px, side_px))
    flops = counter.get_flop_counts()["Global"]
    return ModelSize(
        parameters=sum(each.numel() for each in network.parameters()),
        trained_parameters=sum(each.numel() for each in network.parameters() if each.requires_grad),
        gflops=sum(count for op, count in flops.items() if op not in _BATCHED_PRODUCTS) / 1e9,
        gflops_with_attention=sum(flops.values()) / 1e9,
    )
