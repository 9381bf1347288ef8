"""Whether the blade in a photo is sharp, well exposed and free of haze."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from bladeray.photo.decode import Photo, Pixels
from bladeray.photo.haze import haze_of
from bladeray.photo.quantile import quantile

_WIDEST_SHARP_EDGE_PX = 1.66
_WIDEST_SHARP_OUTLINE_PX = 4.5
_SURELY_SHARP_PX = {2: 1.3, 4: 1.24}
"""By how far the decoder reduced the photo: an edge width, in its pixels, that rules out shake."""
_FAINT_CONTRAST, _FAINT_ALLOWANCE = 20, 1.2
"""A direction with only faint edges may have no more than clouds, which are soft in any photo."""
_TILE_PX, _TILES, _SAMPLE_STEP_PX = 64, 24, 16
_MOST_EDGE_POINTS = 5000
_DIRECTIONS = np.linspace(0, np.pi, 12, endpoint=False, dtype=np.float32)[:, None]
_MARGIN_PX = 8
_DARKEST_HIGHLIGHT = 45
_MOST_BURNT_OUT_SHARE = 0.9


@dataclass(frozen=True, slots=True)
class Quality:
    blur: float | None
    """Edge width over the widest that counts as sharp. None where there is no edge to judge by."""
    highlight: float
    """The grey level, 0 to 255, of the brighter parts of the blade's box."""
    burnt_out_share: float
    """How much of those brighter parts is pure white."""
    haze: float | None = None
    """Above 1 where the photo is hazy. None where it cannot be told, and in earlier records."""

    @property
    def fault(self) -> str | None:
        if self.highlight < _DARKEST_HIGHLIGHT:
            return "underexposed"
        if self.burnt_out_share > _MOST_BURNT_OUT_SHARE:
            return "overexposed"
        if self.haze is not None and self.haze > 1:
            return "hazy"
        return "blurred" if self.blur is not None and self.blur > 1 else None


def assess(photo: Photo, blade_px: tuple[float, float, float, float]) -> Quality:
    pixels = photo.best_pixels()
    reduction = round(photo.width_px / pixels.shape[1])
    blade = np.divide(blade_px, reduction)
    blur = _blur(photo, pixels, blade_px, reduction)
    return Quality(blur, *_exposure(pixels[_window(pixels, blade)]), haze_of(pixels, blade))


def _window(image: Pixels, box: ArrayLike) -> tuple[slice, slice]:
    x0, y0, x1, y1 = np.asarray(box).round().clip(min=0).astype(int).tolist()
    rows = slice(max(min(y0, len(image)) - _MARGIN_PX, 0), y1 + _MARGIN_PX)
    return rows, slice(max(min(x0, image.shape[1]) - _MARGIN_PX, 0), x1 + _MARGIN_PX)


def _exposure(blade: Pixels) -> tuple[float, float]:
    # A blade crosses the middle of its box at any slant, whereas the corners are often sky.
    height, width = blade.shape[:2]
    step = max(1, round((height * width / 4000) ** 0.5))
    middle = blade[height // 3 : height - height // 3, width // 3 : width - width // 3]
    sampled = middle[:: max(1, step // 3), :: max(1, step // 3)]
    is_white = np.minimum(np.minimum(sampled[..., 0], sampled[..., 1]), sampled[..., 2]) >= 252
    return quantile(blade[::step, ::step, 1], 0.98), float(np.mean(is_white))


def _blur(photo: Photo, pixels: Pixels, box_px: tuple[float, ...], reduction: int) -> float | None:
    if min(photo.width_px, photo.height_px) < _TILE_PX:
        return None
    if limit_px := _SURELY_SHARP_PX.get(reduction):
        # Reduced, shake is barely wider than a pixel. Only doubt pays for decoding at full size.
        tiles = _boldest_tiles(pixels, np.divide(box_px, reduction), pixels)
        if (
            (widths := _edge_widths_px(tiles, 3, 25, 0.15))
            and widths[0] <= limit_px
            and widths[1] * reduction <= 2 * _WIDEST_SHARP_OUTLINE_PX
        ):
            return widths[0] / limit_px
    tiles = _boldest_tiles(photo.sharpest(), box_px, pixels)
    if not (widths := _edge_widths_px(tiles, 7, 8, 0.025)):
        return None
    return max(widths[0] / _WIDEST_SHARP_EDGE_PX, widths[1] / _WIDEST_SHARP_OUTLINE_PX)


def _edge_widths_px(
    tiles: Pixels, reach_px: int, least_contrast: int, sharpest_share: float
) -> tuple[float, float] | None:
    """The width of the sharpest edges in the worst direction, and of the boldest edges.

    Shake smears every edge that lies across it and spares the others, so each direction must
    show some sharp edges. Clouds and shading only add soft ones, and a plain sky adds none. The
    boldest edges are the blade's outline, which is soft when the focus is on the fields behind.
    """
    profiles, angles = _edge_profiles(tiles, reach_px)
    contrasts = np.ptp(profiles, axis=0)
    bold = contrasts >= least_contrast
    contrasts, angles = contrasts[bold], angles[bold]
    widths = contrasts / np.abs(np.diff(profiles, axis=0)).max(axis=0)[bold]
    order = np.argsort(widths)
    facing = np.abs(np.cos(angles[order] - _DIRECTIONS)) > np.cos(np.radians(25))
    by_direction = [order[each] for each in facing if np.count_nonzero(each) >= 6]
    if not by_direction:
        return None
    outline = quantile(widths[contrasts >= quantile(contrasts, 0.9)], 0.5)
    worst = max(
        widths[each[int(len(each) * sharpest_share)]]
        / (_FAINT_ALLOWANCE if quantile(contrasts[each], 0.9) < _FAINT_CONTRAST else 1)
        for each in by_direction
    )
    return float(worst), outline


def _edge_profiles(tiles: Pixels, reach_px: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """A column of grey levels along a line across each edge point, and the line's angle."""
    grey = tiles.reshape(-1, tiles.shape[2]).astype(np.float32)
    smooth = cv2.GaussianBlur(grey, (0, 0), 1)
    dx, dy = (cv2.Sobel(smooth, cv2.CV_32F, *order, scale=8) for order in ((1, 0), (0, 1)))
    edges = cv2.Canny(dx.astype(np.int16), dy.astype(np.int16), 40, 40, L2gradient=True)
    is_clear, inner = np.zeros(tiles.shape, bool), np.s_[:, reach_px:-reach_px, reach_px:-reach_px]
    is_clear[inner] = edges.reshape(tiles.shape)[inner] > 0
    clear = np.flatnonzero(is_clear)
    y, x = np.divmod(clear[:: len(clear) // _MOST_EDGE_POINTS + 1], grey.shape[1])
    angles = np.arctan2(dy[y, x], dx[y, x])
    steps = np.arange(-reach_px, reach_px + 1, dtype=np.float32)[:, None]
    if not len(angles):
        return np.empty((len(steps), 0), np.float32), angles
    at_x = x.astype(np.float32) + np.cos(angles) * steps
    at_y = y.astype(np.float32) + np.sin(angles) * steps
    profiles = cv2.remap(grey, at_x, at_y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(profiles, np.float32), angles


def _boldest_tiles(image: Pixels, box: ArrayLike, colours: Pixels) -> Pixels:
    """The parts of a box with the most contrast, as tiles x rows x columns of grey.

    `image` may be grey, so they are chosen in `colours`, which is the same photo or a reduction.
    """
    down, across = _window(image, box)
    blade = image[down, across]
    rows, columns = blade.shape[0] // _TILE_PX, blade.shape[1] // _TILE_PX
    if blade.shape[0] * blade.shape[1] <= _TILES * _TILE_PX**2 or not rows * columns:
        return _grey(blade)[None]
    by, count = round(max(image.shape) / max(colours.shape)), _TILE_PX // _SAMPLE_STEP_PX
    step = _SAMPLE_STEP_PX // by
    blue = colours[down.start // by :: step, across.start // by :: step, 2]
    samples = blue[: rows * count, : columns * count].reshape(rows, count, columns, count)
    # With the samples of a tile first, each sum is over whole rows.
    contrast = samples.transpose(1, 3, 0, 2).reshape(-1, rows, columns).std(axis=0)
    boldest = np.column_stack(np.divmod(np.argsort(-contrast, axis=None)[:_TILES], columns))
    tiles = [blade[y : y + _TILE_PX, x : x + _TILE_PX] for y, x in (boldest * _TILE_PX).tolist()]
    return _grey(np.concatenate(tiles)).reshape(-1, _TILE_PX, _TILE_PX)


def _grey(image: Pixels) -> Pixels:
    return image if image.ndim == 2 else np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))
