"""Draw close-ups: wrap a surface round a drawn blade, or round one in a real photo."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bladeray.datasets.drawing.camera import photographed
from bladeray.datasets.drawing.finish import Photos
from bladeray.datasets.drawing.fittings import tip_cap
from bladeray.datasets.drawing.layer import LABELS, LOOK_ALIKE, UNKNOWN, Layer
from bladeray.datasets.drawing.rotor import Canvas, draw_tower, draw_turbine, shatter, weather_tower
from bladeray.datasets.drawing.scene import BLADE, Scene
from bladeray.datasets.drawing.scenery import backdrop, sky
from bladeray.datasets.drawing.shapes import blurred, grain, lines, log_uniform, step, wander
from bladeray.datasets.drawing.surface import Surface
from bladeray.datasets.texture import Field, blend

_DIRTY, _CLEAN = 0.12, 0.06
_LEAST_BLADE_PX = 400
_FAINTEST = 13
"""In grey levels."""
_SUNLIGHT = np.array([1.02, 1, 0.96], np.float32)


@dataclass(frozen=True)
class _Wrap:
    """Where each pixel of a picture lies on the blade."""

    along_px: Field
    across: Field
    """From -1 at one edge to 1 at the other."""
    cover: Field
    chord_px: float


def draw_scene(rng: Generator, side_px: int, backgrounds: Photos = (), bold: bool = False) -> Scene:
    """A close-up of a blade, or now and then a whole turbine. Bold damage fills much of it."""
    parts, labels = np.zeros((2, side_px, side_px), np.uint8)
    if rng.random() < (0.14 if bold else 0.16):
        image = sky(rng, side_px) if rng.random() < 0.6 else backdrop(rng, side_px, backgrounds)
        canvas = Canvas(image, parts, labels)
        radius_px = side_px * log_uniform(rng, 0.3, 1.3 if bold else 3.5)
        draw_turbine(
            rng, canvas, radius_px, broken=radius_px < 1.3 * side_px and rng.random() < 0.45
        )
        return Scene(photographed(rng, canvas.image), parts, labels, False)
    canvas = Canvas(backdrop(rng, side_px, backgrounds), parts, labels)
    if rng.random() < 0.12:
        _draw_distant_turbine(rng, canvas)
    if rng.random() < 0.15:
        top_px = np.array([rng.uniform(0, side_px), -9])
        draw_tower(
            rng,
            canvas,
            top_px,
            side_px * log_uniform(rng, 0.02, 0.12),
            np.full(3, rng.uniform(120, 235)),
        )
        weather_tower(rng, canvas, side_px / 14)
    grime = _draw_blade(rng, canvas, bold, backgrounds)
    if rng.random() < 0.05:
        _draw_ropes(rng, canvas)
    dirty = None if _CLEAN < grime < _DIRTY else grime >= _DIRTY
    return Scene(photographed(rng, canvas.image), parts, labels, dirty)


def marked(rng: Generator, scene: Scene, photos: Photos = (), only: str | None = None) -> Scene:
    """A real photo with marks on its largest blade. `only` names a spanwise kind of damage."""
    count, regions, stats, _ = cv2.connectedComponentsWithStats(
        (scene.parts == BLADE).astype(np.uint8)
    )
    if count < 2 or stats[1:, cv2.CC_STAT_AREA].max() < _LEAST_BLADE_PX:
        return scene
    wrap = _fitted_wrap(regions == 1 + stats[1:, cv2.CC_STAT_AREA].argmax())
    surface = _surface(rng, wrap, photos)
    surface.least_px = min(wrap.chord_px, len(scene.parts)) * rng.uniform(0, 0.6)
    undamaged = _mark(rng, surface, damage_share=0 if only else 0.8)
    if only:
        surface.add_along_span(only)
    canvas = Canvas(scene.pixels.astype(np.float32), scene.parts, scene.labels.copy())
    # Red paint is as bright as white in its strongest channel, which therefore measures the light.
    lit = blurred(canvas.image.max(axis=2) * wrap.cover, 5) / blurred(wrap.cover, 5).clip(min=1e-3)
    _lay_on(canvas, surface.layer, undamaged, wrap, canvas.image, lit[..., None] * np.float32(1.1))
    return replace(scene, pixels=photographed(rng, canvas.image), labels=canvas.labels)


def _draw_distant_turbine(rng: Generator, canvas: Canvas) -> None:
    """Another of the farm, out of focus. It is sound, and may count as blade or as background."""
    draw_turbine(rng, canvas, len(canvas.parts) * log_uniform(rng, 0.08, 0.6), broken=False)
    canvas.image = blurred(canvas.image, rng.uniform(0.5, 2))
    canvas.parts[canvas.parts > 0] = UNKNOWN


def _draw_ropes(rng: Generator, canvas: Canvas) -> None:
    """A climber's ropes or a power line. Unlike a crack, they run on past the blade."""
    shape, side_px = canvas.parts.shape, len(canvas.parts)
    ends = rng.uniform(0, side_px, (rng.integers(1, 4), 2))
    paths = [wander(rng, np.array([a, -9]), np.array([b, side_px + 9]), 0.02, 0) for a, b in ends]
    ropes = lines(shape, paths, rng.uniform(1, 4))
    canvas.image = blend(canvas.image, (rng.choice([30, 70, 230]),) * 3, ropes)
    canvas.labels[(ropes > 0.3) & (canvas.labels == 0)] = LOOK_ALIKE


def _draw_blade(rng: Generator, canvas: Canvas, bold: bool, photos: Photos) -> float:
    side_px = len(canvas.parts)
    chord_px = side_px * (
        log_uniform(rng, 0.05, 0.3) if rng.random() < 0.3 else log_uniform(rng, 0.25, 1.5)
    )
    if bold and rng.random() < 0.75:
        chord_px = side_px * log_uniform(rng, 0.5, 2.4)
    turn = (
        rng.uniform(0, 2 * np.pi)
        if rng.random() < 0.7
        else np.pi / 2 * rng.integers(4) + rng.normal(0, 0.1)
    )
    x = np.arange(side_px, dtype=np.float32)[None] - side_px / 2
    cos, sin = np.float32(np.cos(turn)), np.float32(np.sin(turn))
    along_px, aside_px = x * cos + x.T * sin, x.T * cos - x * sin
    offset_px = rng.uniform(-1, 1) * max(0.2 * side_px, 0.35 * chord_px)
    aside_px -= offset_px + (along_px / side_px) ** 2 * np.float32(rng.normal(0, 0.12) * chord_px)
    half_px = chord_px / 2 * (1 - along_px / side_px * np.float32(rng.uniform(0, 0.6)))
    tip_px = side_px * rng.uniform(0.05, 0.5) if rng.random() < 0.3 - 0.15 * bold else None
    if tip_px is not None:
        rounding = ((tip_px - along_px) / np.float32(chord_px * rng.uniform(0.6, 3))).clip(0, 1)
        rounding = (1 - (1 - rounding) ** 2) ** np.float32(rng.uniform(0.45, 0.9))
        aside_px -= half_px * (1 - rounding) * np.float32(rng.uniform(-0.7, 0.7))
        half_px = half_px * rounding - (along_px > tip_px)
    across = aside_px / half_px.clip(min=0.1)
    cover = step(half_px - np.abs(aside_px), 1)
    if cover.mean() < 0.01:  # Its tip ends before it reaches the picture.
        return _draw_blade(rng, canvas, bold, photos)
    wrap = _Wrap(along_px, across.clip(-1, 1), cover, chord_px)
    surface = _surface(rng, wrap, photos)
    surface.least_px = bold * min(chord_px, side_px) * log_uniform(rng, 0.12, 0.8)
    if tip_px is not None and tip_px < 0.45 * side_px and rng.random() < 0.15:
        tip_cap(rng, surface.layer, chord_px * rng.uniform(0.1, 0.35))
    grime = surface.weather()
    undamaged = _mark(rng, surface, damage_share=0.8 if bold else 0.68)
    light = _light(rng, wrap)
    paint = light * np.float32(rng.uniform(0.78, 0.97))
    if rng.random() < 0.1:
        pitch_px = np.float32(max(5, chord_px * rng.uniform(0.05, 0.15)))
        tooth_px = pitch_px * (0.3 + rng.uniform(2, 4) * np.abs(along_px / pitch_px % 1 - 0.5))
        beyond_px = -np.sign(surface.edge_y) * aside_px - half_px
        teeth = step(tooth_px - beyond_px, 1) * (beyond_px > -1) * (half_px > chord_px / 4)
        canvas.image = blend(canvas.image, paint * np.float32(rng.uniform(0.7, 1)), teeth)
        canvas.parts[teeth > 0.5], canvas.labels[teeth > 0.5] = BLADE, LOOK_ALIKE
    canvas.parts[cover > 0.5] = BLADE
    _lay_on(canvas, surface.layer, undamaged, wrap, paint, light)
    if chord_px < 0.3 * side_px and rng.random() < 0.12:
        end_px = side_px * 0.3 if tip_px is None else tip_px
        ends_px = np.array([[end_px - chord_px * rng.uniform(2, 6)], [end_px]])
        path = side_px / 2 + ends_px * (cos, sin) + offset_px * np.array([-sin, cos])
        shatter(rng, canvas, path, chord_px * 0.8, paint[cover > 0.5].mean(axis=0))
    return grime


def _surface(rng: Generator, wrap: _Wrap, photos: Photos) -> Surface:
    inside = wrap.cover > 0.5
    layer = Layer(float(np.ptp(wrap.along_px[inside])) + 2, wrap.chord_px * 1.1)
    x_px, y_px = _layer_coordinates(layer, wrap)
    margin = len(inside) // 7
    if (middle := np.pad(inside[margin:-margin, margin:-margin], margin)).any():
        inside = middle
    in_view_px = np.column_stack([x_px[inside][::23], y_px[inside][::23]])
    edge_y = rng.choice([-1, 1]) * rng.choice([rng.uniform(0.75, 1), rng.uniform(0, 0.75)])
    return Surface(rng, layer, in_view_px, edge_y, photos)


def _mark(rng: Generator, surface: Surface, damage_share: float) -> Field:
    """Returns the layer's colours as they were before the damage."""
    surface.add_look_alikes(rng.choice([0, 1, 2, 3, 5]))
    undamaged = surface.layer.rgba.copy()
    for _ in range(rng.choice([1, 1, 2, 3]) * (rng.random() < damage_share)):
        surface.add_damage()
    return undamaged


def _layer_coordinates(layer: Layer, wrap: _Wrap) -> tuple[Field, Field]:
    """The skin curves away at both edges, where it is foreshortened."""
    around = 0.85 * wrap.across + 0.15 * (wrap.across * wrap.across) ** 2 * wrap.across
    x_px = wrap.along_px - wrap.along_px[wrap.cover > 0.5].min()
    return x_px, (around + 1) * np.float32((layer.size[1] - 1) / 2)


def _lay_on(
    canvas: Canvas, layer: Layer, undamaged: Field, wrap: _Wrap, paint: Field, light: Field
) -> None:
    x_px, y_px = _layer_coordinates(layer, wrap)

    def skin(planes: Field, every: int) -> Field:
        at = np.s_[::every, ::every]
        rgba = cv2.remap(
            cv2.merge([*planes]), x_px[at], y_px[at], cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
        )
        return np.asarray(paint[at] * (1 - rgba[..., 3:]) + light[at] * rgba[..., :3], np.float32)

    damaged, before = skin(layer.rgba, 1), skin(undamaged, 2)
    change = cv2.absdiff(damaged[::2, ::2].clip(max=255), before.clip(max=255))
    canvas.image = blend(canvas.image, damaged, wrap.cover)
    labels = cv2.remap(layer.labels, x_px, y_px, cv2.INTER_NEAREST) * (wrap.cover > 0.5)
    for value in range(1, len(LABELS)):
        # To be taught as damage, a mark that glare or shade has swallowed would teach guessing.
        if (own := change[labels[::2, ::2] == value]).size and np.percentile(own, 90) < _FAINTEST:
            labels[labels == value] = UNKNOWN
    is_damage = (canvas.labels > 0) & (canvas.labels < len(LABELS))
    np.copyto(canvas.labels, labels, where=(labels > 0) & ~is_damage)


def _light(rng: Generator, wrap: _Wrap) -> Field:
    """Sun and sky on a rounded body, with glare, and at times the shadow of another part."""
    shape, across = wrap.across.shape, np.linspace(-1, 1, 256)
    normal = np.arcsin(across * rng.uniform(0.4, 1)) + rng.normal(0, 0.15)
    sunlit = np.cos(normal - rng.uniform(-1.9, 1.9)).clip(min=0) ** rng.uniform(0.5, 1.2)
    glare = np.exp(-(((across - rng.uniform(-1, 1)) / rng.uniform(0.04, 0.3)) ** 2)) * (
        rng.random() < 0.3
    )
    rows = ((wrap.across + 1) * 127.5).astype(np.uint8)
    sun = (sunlit + glare * rng.uniform(0.1, 0.5)).astype(np.float32)[rows]
    if rng.random() < 0.15:
        slant = (
            wrap.along_px
            + wrap.across**2 * wrap.chord_px * rng.normal(0, 0.2)
            + wrap.across * wrap.chord_px * rng.normal(0, 0.5)
        )
        sun *= step(
            np.abs(slant - rng.normal(0, 120)) - log_uniform(rng, 8, 200),
            log_uniform(rng, 0.04, 0.8),
        )
    if rng.random() < 0.15:  # The sun grazes one edge, or that edge turns away into deep shade.
        rim = step(rng.choice([-1, 1]) * across - rng.uniform(0.75, 0.96), log_uniform(rng, 8, 60))
        sun += (rim.astype(np.float32)[rows]) * np.float32(rng.uniform(-1, 1.5))
    contrast = rng.choice([rng.uniform(0.03, 0.3), rng.uniform(0.3, 0.7)])
    ambient = ((1 - contrast) * (1 - 0.2 * rng.random() * across**8)).astype(np.float32)[rows]
    ambient *= 1 + 0.04 * grain(rng, shape, 400)
    blueness = rng.uniform(-0.04, 0.1) if rng.random() < 0.75 else rng.uniform(0.1, 0.25)
    skylight = np.array([1 - blueness, rng.normal(1, 0.015), 1 + blueness], np.float32)
    level = rng.uniform(190, 300) if rng.random() < 0.7 else rng.uniform(85, 190)
    colours = level * np.column_stack([skylight, contrast * _SUNLIGHT])
    return np.asarray(cv2.transform(cv2.merge([ambient, sun]), colours), np.float32)


def _fitted_wrap(blade: NDArray[np.bool_]) -> _Wrap:
    """Coordinates along a real blade's main axis, and between its two edges."""
    rows, columns = np.nonzero(blade)
    points = np.column_stack([columns, rows]).astype(np.float32)
    centre, (span, chord) = cv2.PCACompute(points[::7], np.empty(0))
    y, x = np.indices(blade.shape, np.float32) - centre[0, ::-1, None, None]
    along_px, aside_px = x * span[0] + y * span[1], x * chord[0] + y * chord[1]
    station = (along_px - along_px[blade].min()).clip(0, np.ptp(along_px[blade])).astype(int) // 2
    low, high = np.full((2, station.max() + 1), [[np.inf], [-np.inf]], np.float32)
    np.minimum.at(low, station[blade], aside_px[blade])
    np.maximum.at(high, station[blade], aside_px[blade])
    low, high = (
        blurred(np.nan_to_num(each, posinf=0, neginf=0)[None], 8)[0] for each in (low, high)
    )
    across = (2 * aside_px - (low + high)[station]) / (high - low).clip(min=1)[station]
    cover = blurred(blade.astype(np.float32), 1)
    return _Wrap(along_px, across.clip(-1, 1), cover, float(np.percentile(high - low, 75)))
