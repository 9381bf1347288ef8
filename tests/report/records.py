"""Records with no pixels behind them."""

from dataclasses import replace

from bladeray.inspection.result import Finding, Inspection
from bladeray.photo.camera import Camera
from bladeray.report.build import ReportContext
from bladeray.report.record import PhotoRecord
from bladeray.sources.assignment.placement import Placement
from bladeray.sources.assignment.turbine import Turbine
from testkit import report_truth as truth

BOX = (400.0, 300.0, 440.0, 320.0)
BLADE = (350.0, 0.0, 650.0, 800.0)
# Ten metres south of the tower and twenty below the hub, facing it.
FACING = Camera(None, 44.99991, 7, 60, 0, 0, 0, focal_length_px=2000, range_m=10, rtk_fixed=True)
REGISTRY = [Turbine("T1", 45, 7, 80, 100)]


def record(path, turbine="T1", blade=None, side=None, labels=(), camera=None, box=BOX, **placed):
    findings = tuple(
        Finding(label, 0.8, box[0], box[1] + 30 * at, box[2], box[3] + 30 * at, "m")
        for at, label in enumerate(labels)
    )
    inspection = Inspection("inspected", 1000, 800, camera or Camera(), findings, (BLADE,))
    return PhotoRecord(
        path, "inspected", None, Placement(turbine, blade, side, **placed), inspection
    )


def outlined(found, outline):
    """The record, with its one finding in this outline."""
    (finding,) = found.inspection.findings
    x, y = zip(*outline, strict=True)
    box = {"x0_px": min(x), "y0_px": min(y), "x1_px": max(x), "y1_px": max(y)}
    findings = (replace(finding, outline_px=outline, **box),)
    return replace(found, inspection=replace(found.inspection, findings=findings))


def report(dest, records, card=truth.CARD, **context):
    return truth.write_report(dest, records, ReportContext(card, **context))
