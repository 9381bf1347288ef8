import numpy as np
import pytest

from bladeray.datasets.drawing import burns, coating, cracks, fittings, stains
from bladeray.datasets.drawing.blades import draw_scene, marked
from bladeray.datasets.drawing.layer import LABELS, LOOK_ALIKE, Layer
from bladeray.datasets.drawing.scene import BLADE, Scene, view_matrix
from bladeray.datasets.drawing.shapes import widened

PAINTERS = [
    ("crack", cracks.hairline),
    ("crack", cracks.open_crack),
    ("crack", cracks.crazing),
    ("crack", lambda rng, px: cracks.split_edge(rng, px, px / 6)),
    ("lightning", burns.puncture),
    ("lightning", burns.soot),
    ("lightning", burns.soot_trail),
    ("erosion", lambda rng, px: coating.erosion(rng, px, px / 5, False)),
    ("paint_off", lambda rng, px: coating.bald_patch(rng, px, False)),
    ("pin_hole", lambda rng, px: coating.pin_hole(rng, px / 10)),
    ("oil_leakage", lambda rng, px: stains.oil(rng, px, px / 3)),
    ("oil_leakage", stains.oil_film),
    (None, stains.drip),
    (None, stains.blot),
    (None, stains.dropping),
    (None, fittings.lettering),
    (None, fittings.receptor),
    (None, fittings.seam),
]


@pytest.mark.parametrize(("name", "paint"), PAINTERS)
def test_a_mark_is_labelled_as_itself_and_where_it_is_painted(name, paint):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        mark = paint(rng, rng.uniform(50, 300))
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
