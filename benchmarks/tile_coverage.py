"""How well the tiles cover labelled boxes. No detector is run.

python -m benchmarks.tile_coverage DATASET [--split val] [--tile 640] [--mask blade-mask]
"""

import numpy as np
import typer

from bladeray.datasets.labelled import read_dataset
from bladeray.inspection.blade_finder import BladeFinder
from bladeray.inspection.tiling import place_tiles
from bladeray.inspection.turbine_map import TurbineMap
from bladeray.models.folder import read_model


def main(data: str, split: str | None = None, tile: int = 640, mask: str = "blade-mask") -> None:
    dataset, finder = read_dataset(data), BladeFinder(read_model(mask), "cpu", None)
    tile_counts, covered_shares = [], []
    for labelled in dataset.split(split) if split else dataset.photos:
        photo = labelled.open()
        size_px = photo.width_px, photo.height_px
        turbine = TurbineMap.from_probabilities(
            finder.probabilities([finder.prepare(photo)])[0], size_px
        )
        tiles = place_tiles(turbine.searched, size_px, tile)
        tile_counts.append(len(tiles))
        seen = np.zeros(size_px[::-1], bool)
        for x0, y0, x1, y1 in tiles:
            seen[y0:y1, x0:x1] = True
        for x0, y0, x1, y1 in labelled.boxes_px(*size_px).round().astype(int):
            covered_shares.append(seen[y0:y1, x0:x1].mean())

    print(f"{len(tile_counts)} photos, {len(covered_shares)} boxes")
    print(f"Tiles of {tile} px: {np.mean(tile_counts):.1f} a photo, {max(tile_counts)} at most")
    print(f"Boxes that tiles cover by 95%: {np.sum(np.array(covered_shares) >= 0.95)}")


if __name__ == "__main__":
    typer.run(main)
