"""Estimates an H100's time for PyTorch's operators, from their arithmetic and their memory traffic.

The rates are assumptions, set well under the card's peaks. None was measured. BladeYOLO's scan is
not among the operators, so its time is left out.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import flop_registry

FLOPS, BYTES_PER_S, PCIE_BYTES_PER_S = 300e12, 2e12, 25e9
KERNEL_S = 3e-6
"""What the smallest kernel takes of the GPU."""
LAUNCH_S = 8e-6
"""And what launching it takes of the host, outside a graph."""
NVJPEG_PIXELS_PER_S = 3e9

Operator = Callable[..., Any]


def operator_s(
    operator: Any, arguments: Any, options: Any, result: Any, element_bytes: int | None = None
) -> float:
    """Whichever of the two takes longer. Weights are left out, as a batch shares them."""
    count = flop_registry.get(operator.overloadpacket)
    flops = count(*arguments, **options, out_val=result) if count else 0
    moved_bytes = sum(
        each.numel() * (element_bytes or each.element_size())
        for each in tree_leaves((arguments, result))
        if isinstance(each, Tensor) and not isinstance(each, nn.Parameter)
    )
    return max(flops / FLOPS, moved_bytes / BYTES_PER_S)


def is_kernel(operator: Any) -> bool:
    return not operator.is_view and "empty" not in str(operator) and "_view" not in str(operator)


@dataclass
class NetworkCost(TorchDispatchMode):
    """Of a network in half precision. Run it on one square under this mode."""

    per_batch_s: float = 0.0
    per_square_s: float = 0.0

    def __post_init__(self) -> None:
        super().__init__()

    def __torch_dispatch__(
        self, operator: Operator, _: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        result = operator(*arguments, **options or {})
        if is_kernel(operator):
            self.per_batch_s += KERNEL_S
            half_bytes = torch.float16.itemsize
            self.per_square_s += operator_s(operator, arguments, options or {}, result, half_bytes)
        return result
