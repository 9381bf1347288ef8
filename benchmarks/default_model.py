"""The default model beside the tiled `bladeyolo` starter and SAHI, on every core.

python -m benchmarks.default_model DATA [--every 4] [--photos 96]
"""

import resource
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import typer

import bladeray
from benchmarks.surveys import timed_survey, write_copies
from bladeray.datasets.labels import files_below


def seconds_each(work: Callable[[Sequence[Path]], Iterable[Any]], paths: Sequence[Path]) -> float:
    started_s = time.perf_counter()
    count = len([*work(paths)])
    return (time.perf_counter() - started_s) / count


def survey_s(folder: Path, photos: int) -> float:
    with TemporaryDirectory() as work:
        write_copies(folder, photos, source := Path(work, "photos"))
        rate, total_s, peak_bytes = timed_survey(source, Path(work, "report"))
    print(f"A survey of {photos}: {total_s:.0f} s in all, largest actor {peak_bytes / 1e9:.2f} GB")
    return 1 / rate


def main(data: Path, every: int = 1, photos: int = 96) -> None:
    """SAHI does the same work for every photo of a size, so two of each set are enough for it."""
    sets = {
        "closeups/full": files_below(data / "closeups/full"),
        "nordtank": files_below(data / "nordtank")[::every],
    }
    times: dict[str, list[float]] = {}
    for name in ("cascade", "bladeyolo"):
        inspector = bladeray.load_model(name, device="cpu")
        inspector.inspect(files_below(data / "wtbd")[0])
        times[name] = [seconds_each(inspector.inspect_all, paths) for paths in sets.values()]
        if name == "cascade":
            print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")

    times["A survey with cascade"] = [survey_s(data / folder, photos) for folder in sets]

    # Imported last, as PyTorch would add to the peak above.
    import torch

    from benchmarks.against_sahi import with_sahi
    from bladeray.inspection.runtime.backend import usable_cores
    from testkit.untrained import untrained

    sahi = partial(map, with_sahi(untrained("yolo", {"variant": "yolo11n"}), 0.25))
    torch.set_num_threads(usable_cores())
    times["SAHI with YOLO11n"] = [seconds_each(sahi, paths[:2]) for paths in sets.values()]
    for column, (folder, paths) in enumerate(sets.items()):
        for name, each_s in times.items():
            ratio = each_s[column] / times["cascade"][column]
            print(
                f"{folder} ({len(paths)}), {name}: {each_s[column]:.2f} s each, {ratio:.1f} times"
            )


if __name__ == "__main__":
    typer.run(main)
