"""Which number format is quickest on this processor."""

import torch


def quickest_on_cpu() -> torch.autocast:
    """bfloat16 where the processor has it. Emulated, it is slower than float32."""
    features = torch.cpu.get_capabilities()
    native = any(features.get(name) for name in ("avx512_bf16", "amx_bf16"))
    return torch.autocast("cpu", torch.bfloat16, enabled=native)
