"""What this machine's CPU can do, and so the number format that networks run in."""

import os
from functools import cache
from typing import Literal

from bladeray.errors import UsageError
from bladeray.switch import Switch

Precision = Literal["bfloat16", "int8", "float32"]
PRECISION_VARIABLE = "BLADERAY_CPU_PRECISION"

_FEATURES = {
    "AVX2": ("avx2",),
    "AVX-512": ("avx512f",),
    "VNNI": ("avx512vnni", "avxvnni"),
    "bfloat16": ("avx512bf16",),
    "AMX": ("amx-bf16",),
}
"""With LLVM's names for each."""
_NEEDS: dict[Precision, set[str]] = {"bfloat16": {"bfloat16"}, "int8": {"VNNI"}, "float32": set()}
"""In order of preference. Emulated, bfloat16 is slow, and without VNNI int8's sums overflow."""

in_float32 = Switch("in_float32")
"""Networks that are compiled inside give the same answers on every CPU."""


@cache
def cpu_features() -> tuple[str, ...]:
    from llvmlite.binding import get_host_cpu_features

    present = get_host_cpu_features()
    return tuple(name for name, flags in _FEATURES.items() if any(map(present.get, flags)))


def describe_cpu() -> str:
    """Such as "znver5 with AVX2, AVX-512". A cloud's own name for a CPU hides its generation."""
    from llvmlite.binding import get_host_cpu_name

    return f"{get_host_cpu_name()} with {', '.join(cpu_features()) or 'no AVX2'}"


def usable_precisions() -> list[Precision]:
    return [name for name, needs in _NEEDS.items() if needs <= {*cpu_features()}]


def cpu_precision() -> Precision:
    """That of a network compiled now: the best that this CPU has, unless the user chose one."""
    if in_float32.is_on:
        return "float32"
    usable, chosen = usable_precisions(), os.environ.get(PRECISION_VARIABLE)
    for precision in usable:
        if not chosen or chosen == precision:
            return precision
    raise UsageError(
        f"{PRECISION_VARIABLE} is {chosen!r}, but on this CPU ({describe_cpu()}) it can only be "
        f"{' or '.join(usable)}"
    )
