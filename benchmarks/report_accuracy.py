"""Grouping, sizes, distances and comparison on drawn farms, given the true boxes.

python -m benchmarks.report_accuracy {hanging,parked,parked-gps} [--seeds 101 102 103]
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from bladeray.comparison.job import compare
from bladeray.datasets.farm import draw_farm
from bladeray.report.build import ReportContext
from testkit import report_truth as truth

FLIGHTS = {
    "hanging": {"rtk": True, "turn_rotor": True},
    "parked": {"rtk": True, "turn_rotor": False},
    "parked-gps": {"rtk": False, "turn_rotor": False},
}


def measure(folder: Path, seed: int, flight: dict[str, bool], results: dict[str, list]) -> None:
    farms, dests = [], []
    for year in (0, 1):
        farm = draw_farm(
            folder / f"farm{year}",
            turbines=1,
            seed=seed,
            wear=3,
            stations=5,
            year=year,
            not_flown=["WTG-01/B/SS"] if year else [],
            rtk=flight["rtk"],
            turn_rotor=flight["turn_rotor"],
        )
        context, records = ReportContext(truth.CARD, farm.registry), truth.true_records(farm)
        variants = {
            "with no metadata": truth.without_metadata(records),
            "with no blade or side names": truth.without_names(records),
            "": records,
        }
        for name, variant in variants.items():
            dest = truth.write_report(folder / f"report{year}{name}", variant, context)
            results[f"grouping {name}"].append(truth.pair_counts(truth.identities(farm, dest)))
        lengths, radii = truth.errors(farm, dest)
        results["length"] += lengths
        results["radius"] += radii
        farms.append(farm)
        dests.append(dest)
    compare(dests, folder / "changes")
    results["verdicts"] += truth.verdicts(farms, dests, folder / "changes")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102, 103])
    parser.add_argument("flight", choices=FLIGHTS)
    arguments = parser.parse_args()
    results: dict[str, list] = defaultdict(list)
    for seed in arguments.seeds:
        with tempfile.TemporaryDirectory() as folder:
            measure(Path(folder), seed, FLIGHTS[arguments.flight], results)
    for key in sorted(key for key in results if key.startswith("grouping")):
        right, grouped, same = np.sum(results[key], axis=0)
        f1, precision = 2 * right / (grouped + same), right / max(grouped, 1)
        print(f"{key.strip()}: F1 {f1:.3f}, precision {precision:.3f} ({same} true pairs)")
    for key, limit, unit in (("length", 0.15, ""), ("radius", 1.0, " m")):
        values = np.array(results[key])
        print(
            f"{key}: {np.mean(values <= limit):.1%} of {len(values)} within {limit}{unit}, "
            f"{np.mean(np.isinf(values)):.1%} null, median error {np.median(values):.3f}{unit}"
        )
    correct = [said == {true} for true, said in results["verdicts"]]
    print(f"compare: {np.mean(correct):.1%} of {len(correct)} right")


if __name__ == "__main__":
    main()
