"""What the report adds to a survey, and how quickly a large one opens.

python -m benchmarks.report_speed cost PHOTOS [--model M]
python -m benchmarks.report_speed open
"""

import argparse
import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import cv2

from bladeray import load_model
from bladeray.datasets.farm import draw_farm
from bladeray.datasets.labels import files_below
from bladeray.models.folder import DEFAULT_MODEL
from bladeray.photo.decode import open_photo
from bladeray.report.build import ReportContext
from bladeray.report.evidence import collect
from bladeray.report.record import PhotoRecord
from bladeray.sources.assignment.placement import Placement
from bladeray.sources.assignment.turbine import Turbine
from testkit import report_truth as truth

TURBINES, FINDINGS_EACH = 200, 100


def cost(photos: Path, model: str, folder: Path) -> None:
    """Processor time on one thread. All photos count as one turbine's, which is the slow case."""
    cv2.setNumThreads(1)
    inspector, files = load_model(model, device="cpu", threads=1), files_below(photos)
    context = ReportContext(inspector.card)
    inspector.inspect(files[0])
    truth.write_report(folder / "warm", [PhotoRecord("a", "skipped")], context)
    records, inspecting_s, collecting_s = [], 0.0, 0.0
    for file in files:
        started_s = time.process_time()
        photo = open_photo(file.read_bytes())
        (inspection,) = inspector.inspect_batch([inspector.prepare(photo)])
        inspected_s = time.process_time()
        evidence = collect(photo, inspection)
        inspecting_s += inspected_s - started_s
        collecting_s += time.process_time() - inspected_s
        place = Placement("T1")
        records.append(PhotoRecord(file.name, inspection.status, None, place, inspection, evidence))
    started_s = time.process_time()
    truth.write_report(folder, records, context)
    writing_s = time.process_time() - started_s
    findings = sum(len(each.inspection.findings) for each in records if each.inspection)
    print(
        f"{model}, {len(files)} photos, {findings} findings; ms a photo: "
        f"inspecting {1000 * inspecting_s / len(files):.0f}, "
        f"evidence {1000 * collecting_s / len(files):.1f}, "
        f"tables and pages {1000 * writing_s / len(files):.1f}; "
        f"{(collecting_s + writing_s) / inspecting_s:.1%} added"
    )


def large_report(folder: Path) -> Path:
    """One drawn turbine's records, cut to 100 findings and filed under 200 names."""
    farm = draw_farm(folder / "farm", turbines=1, wear=9)
    records, left = [], FINDINGS_EACH
    for photo in farm.photos:
        kept = dict(list(photo.defects_px.items())[:left])
        left -= len(kept)
        records += truth.true_records(replace(farm, photos=(replace(photo, defects_px=kept),)))
    assert not left
    names = [f"WTG-{number:03}" for number in range(TURBINES)]
    registry = [
        Turbine(name, 41.62 + number // 20 * 0.004, -1.08 + number % 20 * 0.004, 55, 52)
        for number, name in enumerate(names)
    ]
    copies = [
        replace(
            record, path=f"{name}/{record.path}", placement=replace(record.placement, turbine=name)
        )
        for name in names
        for record in records
    ]
    return truth.write_report(folder / "report", copies, ReportContext(truth.CARD, registry))


def open_pages(dest: Path) -> None:
    from playwright.sync_api import sync_playwright

    counts = [len(truth.rows_of(dest / table)) for table in ("turbines.parquet", "findings")]
    print("{} turbines, {} findings".format(*counts))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        for name in ("index.html", "turbines/WTG-000.html"):
            page, started_s = browser.new_page(), time.perf_counter()
            page.goto((dest / name).as_uri())
            page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
            size_mb = (dest / name).stat().st_size / 1e6
            print(f"{name}: {size_mb:.1f} MB, painted in {time.perf_counter() - started_s:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["cost", "open"])
    parser.add_argument("photos", type=Path, nargs="?")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.what == "cost":
            cost(arguments.photos, arguments.model, Path(folder))
        else:
            open_pages(large_report(Path(folder)))


if __name__ == "__main__":
    main()
