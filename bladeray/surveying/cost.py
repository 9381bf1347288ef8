"""Roughly how much processor time a photo takes, which decides where a survey runs."""

from bladeray.inspection.runtime.processor import Precision, cpu_precision
from bladeray.models.card import ModelCard

_SHARE_OF_FLOAT32: dict[Precision, float] = {"float32": 1.0, "int8": 0.6, "bfloat16": 0.35}
"""More than the formats alone save, since the processors that have them are also newer."""
_SHARE_WITH_VIT_AT_HALF_SIZE = 0.15


def core_s_per_photo(card: ModelCard) -> float:
    """For 20 MP, on a processor like this machine's."""
    core_s = card.traits.core_s_per_photo * _SHARE_OF_FLOAT32[cpu_precision()]
    is_halved = card.architecture.get("tap_stride_px") == 32
    return core_s * _SHARE_WITH_VIT_AT_HALF_SIZE if is_halved else core_s
