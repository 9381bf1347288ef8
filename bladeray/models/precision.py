"""Which number format is quickest on this processor."""

import torch


def quickest_on_cpu() -> torch.autocast:
    """bfloat16 where the processor has it. Emulated, it is slower than float32."""
    # The public `get_capabilities` is newer than the oldest PyTorch that bladeray allows.
    return torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported())
