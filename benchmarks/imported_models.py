"""Each of ultralytics' architectures as `best.pt` and `best.onnx`, beside its own predictor.

python -m benchmarks.imported_models FOLDER [--layout yolo11n]... [--photo FILE]...

Its trainer writes each checkpoint after one step on drawn photos. FOLDER keeps them for a rerun.
"""

import shutil
import sys
from pathlib import Path
from typing import Any

import typer
from ultralytics import YOLO

import bladeray
from testkit.checkpoints import draw_photo, largest_gaps, predicted, train_checkpoint, without_mask

LAYOUTS = [
    *("yolov3-tiny", "yolov5n", "yolov6n", "yolov8n", "yolov8n-p2", "yolov8n-p6", "yolov8n-ghost"),
    *("yolov9t", "yolov10n", "yolo11n", "yolo12n", "yolo26n"),
    *("yolov8n-seg", "yolov9c-seg", "yolo11n-seg", "yolo12n-seg", "yolo26n-seg"),
    *("yolov8n-rtdetr", "rtdetr-l", "rtdetr-resnet50"),
]
EXPORTS: dict[str, dict[str, Any]] = {
    "plain": {},
    "dynamic": {"dynamic": True},
    "nms": {"nms": True},
    "end-to-end": {"nms": False},
    "oblong": {"imgsz": (64, 128), "batch": 2},
}
_TOLERANCE_PX, _TOLERANCE = 0.1, 0.001


def main(
    folder: Path,
    layout: list[str] = LAYOUTS,
    export: list[str] = [*EXPORTS],  # noqa: B006 (typer's default)
    photo: list[Path] | None = None,
) -> None:
    folder, differing = folder.absolute(), 0
    sizes_px = [(64, 64), (200, 90), (75, 131)]
    photos = photo or [draw_photo(folder / f"{x}x{y}.png", x, y, seed=9) for x, y in sizes_px]
    for name in layout:
        best = folder / name / "run/weights/best.pt"
        files = [best if best.exists() else train_checkpoint(f"{name}.yaml", folder / name)]
        for form in export:
            if not (file := best.with_name(f"{form}.onnx")).exists():
                shutil.move(YOLO(best).export(format="onnx", simplify=False, **EXPORTS[form]), file)
            files.append(file)
        for file in files:
            inspector = bladeray.load_model(without_mask(file), device="cpu", tile_px=0)
            found = [inspector.inspect(each).findings for each in photos]
            gaps = [largest_gaps(x, predicted(file, y)) for x, y in zip(found, photos, strict=True)]
            gap_px, gap = map(max, zip(*gaps, strict=True))
            differing += gap_px > _TOLERANCE_PX or gap > _TOLERANCE
            print(
                f"{name} {file.name}: {sum(map(len, found))} boxes, "
                f"within {gap_px:.1e} px and {gap:.1e} in confidence",
                flush=True,
            )
    if differing:
        sys.exit(f"{differing} files differ from predict")


if __name__ == "__main__":
    typer.run(main)
