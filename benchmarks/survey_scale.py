"""What a survey costs besides its model: time per file and the driver's memory, at two sizes.

python -m benchmarks.survey_scale --files 20000 200000
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import bladeray
from testkit.trivial_model import TRIVIAL_MODEL, TrivialInspector, tiny_photo

_FILES_PER_TURBINE = 200
_SIDES = ("LE", "TE", "PS", "SS")


def write_fleet(folder: Path, files: int) -> None:
    """One photo in fifty has a finding."""
    for serial in range(files):
        turbine, number = divmod(serial, _FILES_PER_TURBINE)
        side = folder / f"T{turbine:04}" / f"Blade {'ABC'[number % 3]}" / _SIDES[number % 4]
        if number < 12:
            side.mkdir(parents=True)
        look = "clean" if serial % 50 else "stained"
        (side / f"DJI_{number:04}.JPG").write_bytes(tiny_photo(serial, look))


def measure(source: Path, out: Path) -> None:
    started_s = time.monotonic()
    summary = bladeray.survey(source, out, model=TRIVIAL_MODEL, load_inspector=TrivialInspector)
    total_s, files = time.monotonic() - started_s, summary.counts["files"]
    figures = {
        "files": files,
        "read": summary.counts["read_in_this_run"],
        "total_s": round(total_s, 1),
        "ms_per_file": round(1000 * total_s / files, 2),
        "driver_peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
    }
    print(json.dumps(figures | summary.timings), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, nargs="+", default=[20_000, 200_000])
    parser.add_argument("--keep", type=Path, help="a folder that keeps the photos between runs")
    parser.add_argument("--rerun", action="store_true", help="also time a run with nothing new")
    parser.add_argument("--measure", type=Path, nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        measure(*options.measure)
        return
    with tempfile.TemporaryDirectory() as scratch:
        for files in options.files:
            source, out = Path(options.keep or scratch, str(files)), Path(scratch, f"out-{files}")
            if not source.exists():
                write_fleet(source, files)
            # A process of its own, so that the peak memory is this run's.
            command = [sys.executable, "-m", "benchmarks.survey_scale", "--measure", source, out]
            for _ in range(1 + options.rerun):
                subprocess.run([*map(str, command)], check=True)


if __name__ == "__main__":
    main()
