import io
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from benchmarks import accuracy
from benchmarks.drawn_farm import Tally
from bladeray import load_model, survey
from bladeray.datasets.drawing.blades import draw_scene
from bladeray.datasets.drawing.scenery import sky
from bladeray.datasets.farm import draw_farm
from bladeray.datasets.farm.damage import ALL_LABELS
from bladeray.datasets.labelled import read_dataset
from bladeray.datasets.labels import files_below
from bladeray.errors import BladerayError
from bladeray.models.folder import read_model


@pytest.fixture(scope="module")
def cascade():
    return load_model(device="cpu")


def encoded(pixels, kind="PNG"):
    Image.fromarray(np.asarray(pixels).clip(0, 255).astype(np.uint8)).save(
        file := io.BytesIO(), kind
    )
    return file.getvalue()


def damaged(seed):
    return draw_scene(np.random.default_rng(seed), 448, bold=True).pixels


def test_the_default_model_names_and_measures_a_drawn_farms_damage(tmp_path, without_ray):
    farm = draw_farm(
        tmp_path, turbines=1, seed=101, wear=3, sides=["PS"], width_px=1440, labels=ALL_LABELS
    )
    survey(farm.source, tmp_path / "report", turbines=farm.registry_csv, device="cpu")
    (tally := Tally()).add(farm, tmp_path / "report")
    # Its threshold for pin holes gives up most of them, to keep quiet on specks of dirt.
    assert tally.named.pop("pin_hole", 0) > 0
    del tally.drawn["pin_hole"]
    assert tally.named.total() >= 0.8 * tally.drawn.total() >= 4
    assert np.mean([abs(error) <= 0.25 for _, error in tally.length_errors]) >= 0.7
    assert all(severity <= 2 for _, severity in tally.false)


def test_a_photo_has_one_answer_alone_and_in_a_batch(cascade):
    files = [encoded(damaged(1)), encoded(sky(np.random.default_rng(0), 300)), encoded(damaged(2))]
    together = cascade.inspect_batch([cascade.prepare_file(each) for each in files])
    assert [each.status for each in together] == ["inspected", "no_blade", "inspected"]
    assert any(each.findings for each in together)
    for file, inspection in zip(files, together, strict=True):
        alone = cascade.inspect(file)
        assert len(inspection.signatures) == len(inspection.findings)
        for first, second in zip(alone.findings, inspection.findings, strict=True):
            assert first.label == second.label
            assert first.box_px == pytest.approx(second.box_px, abs=1)
            if first.label != "dirt":
                start, end = np.reshape(first.box_px, (2, 2))
                assert np.clip(first.outline_px, start, end) == pytest.approx(
                    np.array(first.outline_px), abs=0.1
                )


@pytest.mark.parametrize("size_px", [(1, 1), (3, 40), (100, 90), (3100, 30), (700, 200)])
def test_findings_stay_within_a_photo_of_any_shape(cascade, size_px):
    inspection = cascade.inspect(encoded(Image.fromarray(damaged(1)).resize(size_px), "JPEG"))
    assert (inspection.width_px, inspection.height_px) == size_px
    assert inspection.findings or size_px != (700, 200)
    for each in inspection.findings:
        assert 0 <= each.x0_px <= each.x1_px <= size_px[0]
        assert 0 <= each.y0_px <= each.y1_px <= size_px[1]


def test_a_warm_worker_does_not_import_torch(cascade):
    code = "import bladeray, sys; bladeray.load_model(device='cpu'); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_damaged_weights_are_an_error_that_names_the_model():
    with pytest.raises(BladerayError, match="cascade is not a whole cascade"):
        load_model(replace(read_model("cascade"), weights=read_model("scn").weights))


def test_real_damage_is_named_and_sound_blades_are_left_alone(cascade, real_data):
    damage = accuracy.wtbd(read_dataset(real_data / "wtbd").photos[::2], cascade.inspect_all)
    assert damage["right_family"] >= 0.5 * damage["boxes"]
    sound = [real_data / f"closeups/reduced/reduced_{n:02}.jpg" for n in (1, 2, 6, 11)]
    seen = accuracy.counted(sound, cascade.inspect_all)
    assert (seen["severe"], seen["no_blade"]) == (0, 0)
    assert seen["findings"] <= 2


@pytest.mark.parametrize("name", ["cascade", "scn"])
def test_a_park_has_no_blade_and_a_close_up_has_one(name, real_data):
    inspect = load_model(name, device="cpu").inspect_all
    assert {x.status for x in inspect(files_below(real_data / "no-blade/park")[::3])} == {
        "no_blade"
    }
    assert {x.status for x in inspect(files_below(real_data / "wtbd")[::6])} == {"inspected"}


def test_the_detectors_mask_finds_no_blade_in_a_park(real_data):
    inspect = load_model("bladeyolo", device="cpu").inspect_all
    assert {x.status for x in inspect(files_below(real_data / "no-blade/park"))} == {"no_blade"}
