"""Time a program as its user waits for it."""

import subprocess
import sys
from pathlib import Path

from benchmarks.floor import seconds

BLADERAY, RAY = (Path(sys.executable).with_name(name) for name in ("bladeray", "ray"))
_REPOSITORY = Path(__file__).parent.parent


def command_s(*command: str | Path) -> float:
    def run() -> None:
        ended = subprocess.run(command, capture_output=True, text=True, cwd=_REPOSITORY)
        if ended.returncode:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{ended.stdout}{ended.stderr}")

    return seconds(run)
