import numpy as np
import pytest

from bladeray.datasets.drawing import burns, coating, cracks, fittings, stains
from bladeray.datasets.drawing.blades import draw_scene, marked
from bladeray.datasets.drawing.cutouts import moved
from bladeray.datasets.drawing.finish import roughened
from bladeray.datasets.drawing.layer import LABELS, LOOK_ALIKE, UNKNOWN, Layer
from bladeray.datasets.drawing.scene import BLADE, TOWER, Scene, view_matrix
from bladeray.datasets.drawing.shapes import widened

PHOTO = np.random.default_rng(0).integers(0, 255, (90, 120, 3), np.uint8)
PAINTERS = [
    ("crack", cracks.hairline),
    ("crack", cracks.open_crack),
    ("crack", cracks.crazing),
    ("crack", lambda rng, px: cracks.split_edge(rng, px, px / 6)),
    ("crack", cracks.star),
    ("crack", cracks.weeping_crack),
    ("lightning", burns.puncture),
    ("lightning", burns.burst),
    ("lightning", burns.soot),
    ("lightning", burns.soot_trail),
    ("erosion", lambda rng, px: coating.erosion(rng, px, px / 5, False)),
    ("paint_off", lambda rng, px: coating.bald_patch(rng, px, False)),
    ("erosion", lambda rng, px: coating.worn_band(rng, px, px / 5, False)),
    ("paint_off", lambda rng, px: coating.chips(rng, px, False)),
    ("paint_off", coating.ground_patch),
    ("pin_hole", lambda rng, px: coating.pin_hole(rng, px / 10)),
    ("oil_leakage", lambda rng, px: stains.oil(rng, px, px / 3)),
    ("oil_leakage", stains.oil_film),
    (None, stains.drip),
    (None, stains.blot),
    (None, stains.dropping),
    (None, stains.thick_dirt),
    (None, stains.runs),
    (None, fittings.lettering),
    (None, fittings.stickers),
    (None, fittings.studs),
    (None, fittings.receptor),
    (None, fittings.seam),
]


@pytest.mark.parametrize(("name", "paint"), PAINTERS)
def test_a_mark_is_labelled_as_itself_and_where_it_is_painted(name, paint):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        mark = roughened(rng, paint(rng, rng.uniform(50, 300)), [PHOTO] * (seed % 2))
        assert np.isfinite(mark.rgba).all()
        assert set(np.unique(mark.labels)) - {0} == {LABELS.index(name) if name else LOOK_ALIKE}
        assert widened(mark.rgba[3] > 0.05, 20)[mark.labels > 0].mean() > 0.9


def test_a_look_alike_never_hides_the_label_of_damage():
    rng, layer = np.random.default_rng(0), Layer(200, 200)
    layer.place(burns.soot(rng, 120), (100, 100), 30)
    burnt = layer.labels == LABELS.index("lightning")
    layer.place(fittings.lettering(rng, 180), (100, 100))
    assert burnt.any()
    assert (layer.labels[burnt] == LABELS.index("lightning")).all()


def test_scenes_follow_their_seed_and_keep_damage_on_the_blade():
    seen = set()
    for seed in range(40):
        scene = draw_scene(np.random.default_rng(seed), 192)
        damage = (scene.labels > 0) & (scene.labels < len(LABELS))
        assert widened(scene.parts == BLADE, 24)[damage].all()
        seen.update(LABELS[value] for value in np.unique(scene.labels[damage]))
    assert seen >= {"crack", "lightning", "erosion", "paint_off"}
    assert (draw_scene(np.random.default_rng(39), 192).pixels == scene.pixels).all()


def test_marks_on_a_real_photo_stay_on_its_blade():
    parts = np.zeros((200, 200), np.uint8)
    parts[:, 70:130] = BLADE
    photo = Scene(np.full((200, 200, 3), 200, np.uint8), parts, np.zeros_like(parts))
    labels = [marked(np.random.default_rng(seed), photo).labels for seed in range(10)]
    assert np.any(labels)
    assert not np.any(np.array(labels)[:, parts == 0])


def test_a_mark_that_cannot_be_seen_is_not_labelled_as_damage():
    parts = np.full((200, 200), BLADE, np.uint8)
    night = Scene(np.full((200, 200, 3), 6, np.uint8), parts, np.zeros_like(parts))
    labels = np.array([marked(np.random.default_rng(seed), night).labels for seed in range(10)])
    assert (labels == UNKNOWN).any()
    assert not ((labels > 0) & (labels < len(LABELS))).any()


def test_a_real_blade_snaps_away_from_its_root():
    parts = np.zeros((300, 300), np.uint8)
    parts[100:, 40:56], parts[96:106, 58:260] = TOWER, BLADE
    turbine = Scene(np.full((300, 300, 3), 200, np.uint8), parts, np.zeros_like(parts))
    sky = np.full((300, 300, 3), 90, np.float32)
    assert not moved(np.random.default_rng(0), turbine, sky, broken=False).labels.any()
    for seed in range(8):
        scene = moved(np.random.default_rng(seed), turbine, sky, broken=True)
        assert (scene.labels == LABELS.index("crack")).any()
        assert (scene.parts[96:106, 58:70] == BLADE).all()
        assert not scene.parts[96:106, 250:].any()


def test_a_view_moves_pixels_and_labels_together():
    labels = np.zeros((300, 400), np.uint8)
    labels[100:140, 250:290] = 1
    scene = Scene(np.repeat(255 * labels[..., None], 3, axis=2), labels, labels)
    for seed in range(20):
        rng = np.random.default_rng(seed)
        matrix = view_matrix(rng, np.array([270, 120]), rng.uniform(0.4, 1.5), 96)
        view = scene.warped(matrix, 96)
        assert view.labels[48, 48] == 1
        assert ((view.pixels[..., 0] > 127) != view.labels).mean() < 0.02
