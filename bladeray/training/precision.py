"""Training in bfloat16 on a CPU."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from bladeray.inspection.runtime.processor import cpu_precision


@contextmanager
def quickest_on_cpu() -> Iterator[None]:
    """bfloat16 where surveys would use it. Emulated, it is slower than float32."""
    if cpu_precision() == "bfloat16":
        with torch.autocast("cpu", torch.bfloat16), AttentionByHead(), WideFiltersInFloat32():
            yield
    else:
        yield


class AttentionByHead(TorchFunctionMode):
    """PyTorch's fused CPU kernel is no quicker in bfloat16 than in float32. Plain products are
    twice as quick, if they take one head at a time so that its scores stay in the cache."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        options = kwargs or {}
        if func is F.scaled_dot_product_attention and torch.is_autocast_enabled("cpu"):
            has_mask = options.get("attn_mask") is not None
            if not has_mask and not any(options.values()):
                return _by_head(*args)
        return func(*args, **options)


class WideFiltersInFloat32(TorchFunctionMode):
    """oneDNN has no quick bfloat16 gradients for a depthwise filter wider than 3 px. The two that
    BladeYOLO-n has would take a quarter of each step."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        if func is F.conv2d and len(args) > 1:
            maps, weight, *others = args
            if weight.shape[1] == 1 and weight.shape[3] > 3:
                with torch.autocast("cpu", enabled=False):
                    return func(maps.float(), weight, *others, **kwargs or {}).to(maps.dtype)
        return func(*args, **kwargs or {})


def _by_head(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    scaled = queries * queries.shape[-1] ** -0.5
    heads = zip(scaled.flatten(0, 1), keys.flatten(0, 1), values.flatten(0, 1), strict=True)
    return torch.stack([(q @ k.T).softmax(-1) @ v for q, k, v in heads]).view(values.shape)
