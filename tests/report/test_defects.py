from dataclasses import replace

import cv2
import numpy as np
import pytest
import simplejpeg

from bladeray.datasets.farm import ALL_LABELS, draw_farm
from bladeray.datasets.labelled import read_dataset
from bladeray.photo.camera import Camera
from bladeray.sources.assignment.placement import Placement
from testkit import report_truth as truth
from testkit.report_truth import rows_of
from tests.report.records import BLADE, FACING, REGISTRY, outlined, record, report


def defects(dest, records, **context):
    return rows_of(report(dest, records, **context) / "defects")


def test_repeats_on_a_drawn_farm_become_one_row(drawn):
    farm, _, dest = drawn
    right, grouped, same = truth.pair_counts(truth.identities(farm, dest))
    assert same >= 5
    assert 2 * right / (grouped + same) >= 0.9


def test_lengths_and_distances_are_near_the_truth(drawn):
    farm, _, dest = drawn
    lengths, radii_m = truth.errors(farm, dest)
    assert np.mean(np.array(lengths) <= 0.15) >= 0.9
    assert max(radii_m) <= 1


def test_ids_do_not_depend_on_the_order_of_records(drawn, tmp_path):
    farm, records, dest = drawn
    assert defects(tmp_path, records[::-1], registry=farm.registry) == rows_of(dest / "defects")


def test_a_photo_whose_laser_missed_is_ranged_from_its_neighbours(drawn, tmp_path):
    farm, records, dest = drawn
    at = next(at for at in range(1, 4) if records[at].inspection.camera.range_m)
    seen = records[at].inspection
    missed = replace(
        records[at], inspection=replace(seen, camera=replace(seen.camera, range_m=None))
    )
    report(tmp_path, [*records[:at], missed, *records[at + 1 : 5]], registry=farm.registry)
    borrowed, measured = (rows_of(each / "photos")[at]["mm_per_px"] for each in (tmp_path, dest))
    assert borrowed == pytest.approx(measured, rel=0.05)


def test_real_repeats_are_grouped_by_appearance_alone(real_data, tmp_path):
    records = []
    for photo in read_dataset(real_data / "nordtank").photos:
        if photo.path.stem.startswith("DJI_019"):
            boxes = [("erosion", tuple(box)) for box in photo.boxes_px(5280, 2970).tolist()]
            content, frame = photo.path.read_bytes(), (0, 0, 5280, 2970)
            records.append(truth.record_of(photo.path.name, content, boxes, frame, Placement("T")))
    assert [len(row["paths"]) for row in defects(tmp_path, records)] == [4, 4]
    findings = rows_of(tmp_path / "findings")
    assert len({row["defect_id"] for row in findings if row["x0_px"] < 3000}) == 1


def painted(path, strokes, box, placement):
    pixels = np.full((600, 800, 3), 215, np.uint8)
    for start, end in strokes:
        cv2.line(pixels, start, end, (40, 40, 40), 3, cv2.LINE_AA)
    content = simplejpeg.encode_jpeg(pixels, 95)
    return truth.record_of(path, content, [("crack", box)], (0, 0, 800, 600), placement)


def scratched(path, x, placement, dot=False):
    shape = [((0, 0), (25, 8)), ((25, 8), (12, 30)), ((2, 22), (3, 23)), ((30, 25), (28, 30))]
    shape = [((15, 15), (15, 15))] if dot else shape
    strokes = [[(x + dx, 280 + dy) for dx, dy in stroke] for stroke in shape]
    return painted(path, strokes, (x, 280, x + 30, 310), placement)


@pytest.mark.parametrize(
    ("second", "dot", "rows"),
    [
        (Placement("T1", "A"), False, 1),
        (Placement("T1", None), False, 1),
        (Placement("T1", "B"), False, 2),
        (Placement("T2", "A"), False, 2),
        (Placement("T1", "A"), True, 2),
    ],
    ids=["same blade", "unnamed blade", "other blade", "other turbine", "any dot is like another"],
)
def test_appearance_joins_only_what_it_can_be_sure_of(tmp_path, second, dot, rows):
    records = [scratched("1", 200, Placement("T1", "A"), dot), scratched("2", 500, second, dot)]
    assert len(defects(tmp_path, records)) == rows


def test_an_unnamed_photo_does_not_bridge_two_blades(tmp_path):
    records = [scratched(str(at), 200, Placement("T1", b)) for at, b in enumerate(["A", None, "B"])]
    assert sorted(row["blade"] for row in defects(tmp_path, records)) == ["A", "B"]


@pytest.mark.parametrize(
    ("side", "camera", "rows"),
    [
        ("PS", FACING, 1),
        ("SS", FACING, 2),
        ("PS", replace(FACING, relative_altitude_m=63), 2),
        ("PS", replace(FACING, range_m=None), 2),
    ],
    ids=["same place", "other face", "three metres along", "no range"],
)
def test_position_joins_findings_on_one_surface(tmp_path, side, camera, rows):
    first = record("1", "T1", "A", "PS", ["crack"], FACING)
    assert len(defects(tmp_path, [first, record("2", "T1", "A", side, ["crack"], camera)])) == rows


def test_size_and_place_follow_from_the_camera_and_the_registry(tmp_path):
    (row,) = defects(tmp_path, [record("1", labels=["crack"], camera=FACING)], registry=REGISTRY)
    assert (row["length_cm"], row["width_cm"]) == (20, 10)
    assert row["radius_m"] == pytest.approx(19.5, abs=0.6)


def test_a_slanting_crack_is_as_long_as_its_diagonal(tmp_path):
    scale = Placement("T1", mm_per_px=10)
    crack = painted("1", [((300, 200), (400, 300))], (300, 200, 400, 300), scale)
    (row,) = defects(tmp_path, [crack])
    assert row["length_cm"] == pytest.approx(141, rel=0.05)


def test_a_manifest_gives_scale_and_distance(tmp_path):
    (row,) = defects(tmp_path, [record("1", labels=["crack"], mm_per_px=2, radius_m=31)])
    assert (row["length_cm"], row["radius_m"]) == (8, 31)


@pytest.mark.parametrize("camera", [Camera(), replace(FACING, range_m=140)])
def test_what_cannot_be_known_is_null(tmp_path, camera):
    (row,) = defects(tmp_path, [record("1", labels=["crack"], camera=camera)], registry=REGISTRY)
    assert (row["length_cm"], row["radius_m"]) == (None, None)


def test_a_position_off_the_rotor_gives_no_distance(tmp_path):
    far = replace(FACING, latitude=44.998)
    (row,) = defects(tmp_path, [record("1", labels=["crack"], camera=far)], registry=REGISTRY)
    assert (row["length_cm"], row["radius_m"]) == (20, None)


@pytest.mark.parametrize("kind", ["scn", "yolo"])
def test_a_box_around_the_blade_is_not_a_defects_size(tmp_path, kind):
    whole = record("1", labels=["oil_leakage"], camera=FACING, box=BLADE)
    card = truth.CARD.model_copy(update={"kind": kind})
    (row,) = defects(tmp_path, [whole], card=card, registry=REGISTRY)
    assert (row["whole_blade"], row["length_cm"], row["radius_m"]) == (True, None, None)
    assert row["radius_from_m"] < 19.5 < row["radius_to_m"]


def test_an_outline_gives_the_size_of_a_slanted_crack(tmp_path):
    outline = ((400, 300), (402, 298.5), (552, 498.5), (550, 500))
    (row,) = defects(tmp_path, [outlined(record("a", labels=["crack"], mm_per_px=2), outline)])
    assert (row["length_cm"], row["width_cm"]) == (50, 0.5)
    assert row["outline_px"] == [*map(list, outline)]
    assert "outline_px" not in (tmp_path / "defects.csv").read_text("utf-8")


def test_outlined_erosion_with_the_blades_own_box_is_still_measured(tmp_path):
    outline = ((360, 20), (380, 20), (640, 780), (620, 780))
    found = outlined(record("a", labels=["erosion"], camera=FACING), outline)
    (row,) = defects(tmp_path, [found], registry=REGISTRY)
    assert not row["whole_blade"] and row["severity"] == 3
    assert (row["length_cm"], row["width_cm"]) == pytest.approx((405, 9.5), abs=0.5)
    assert row["radius_from_m"] < row["radius_m"] < row["radius_to_m"]


def test_true_outlines_give_true_lengths_in_every_class(tmp_path):
    options = {"turbines": 1, "blades": "A", "sides": ["LE", "PS", "SS"], "wear": 4, "seed": 1}
    farm = draw_farm(tmp_path / "farm", labels=ALL_LABELS, width_px=640, **options)
    rows = defects(tmp_path, truth.true_records(farm, outlines=True), registry=farm.registry)
    assert {row["label"] for row in rows} == set(ALL_LABELS)
    assert np.mean(np.array(truth.errors(farm, tmp_path)[0]) <= 0.15) >= 0.9
