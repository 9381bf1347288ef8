"""Each figure in the manual. A benchmark first names its processor, as ratios depend on it."""

import re
import sys
from pathlib import Path


def describe_machine() -> str:
    from bladeray.inspection.runtime.backend import usable_cores
    from bladeray.inspection.runtime.processor import cpu_precision, describe_cpu

    listing = Path("/proc/cpuinfo")
    brand = (
        re.findall(r"^model name\s*: (.+)", listing.read_text(), re.M) if listing.exists() else []
    )
    return (
        f"CPU: {', '.join([*brand[:1], describe_cpu()])}. "
        f"Cores: {usable_cores()}. Networks run in {cpu_precision()}."
    )


if sys.argv[0] == "-m":  # As it is only while `python -m` looks for a module in this package.
    print(describe_machine(), flush=True)
