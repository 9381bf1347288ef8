"""A drawn wind farm, photographed by a drawn drone, with the truth about every defect."""

from bladeray.datasets.farm.damage import ALL_LABELS
from bladeray.datasets.farm.draw import draw_farm

__all__ = ["ALL_LABELS", "draw_farm"]
