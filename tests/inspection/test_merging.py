import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bladeray.inspection.boxes import Detections, areas
from bladeray.inspection.merging import merge_frame, merge_tiles, without_renamed

ROW = np.array([[0, 0, 640, 640], [576, 0, 1216, 640], [1152, 0, 1792, 640]])
SQUARE = np.array([[x, y, x + 640, y + 640] for x in (0, 576) for y in (0, 576)])


def detections(*boxes, confidence=0.8, class_id=0):
    return Detections(
        np.array(boxes, np.float32).reshape(-1, 4),
        np.full(len(boxes), confidence, np.float32),
        np.full(len(boxes), class_id),
    )


def seen_in(tiles, *boxes):
    """What a perfect detector reports in each tile."""
    clipped = [
        detections(*boxes).boxes_px.clip(np.tile(t[:2], 2), np.tile(t[2:], 2)) for t in tiles
    ]
    return [detections(*each[areas(each) > 0]) for each in clipped]


def boxes_of(found):
    return sorted(found.boxes_px.tolist())


@given(
    corner=st.tuples(st.integers(0, 700), st.integers(0, 700)),
    size=st.tuples(st.integers(5, 500), st.integers(5, 500)),
)
def test_a_defect_anywhere_is_one_finding(corner, size):
    box = [*corner, corner[0] + size[0], corner[1] + size[1]]
    assert boxes_of(merge_tiles(seen_in(SQUARE, box), SQUARE)) == [box]


@given(x=st.integers(480, 660), y=st.integers(520, 660), gap=st.integers(0, 20))
def test_two_pits_side_by_side_stay_two(x, y, gap):
    pits = [[x, y, x + 30, y + 30], [x + 30 + gap, y, x + 60 + gap, y + 30]]
    assert boxes_of(merge_tiles(seen_in(SQUARE, *pits), SQUARE)) == pits


def test_a_slanting_crack_over_three_tiles_is_one_finding():
    found = [
        detections([100, 100, 638, 240], confidence=0.5),
        detections([578, 225, 1215, 390], confidence=0.9),
        detections([1153, 375, 1700, 520], confidence=0.3),
    ]
    merged = merge_tiles(found, ROW)
    assert boxes_of(merged) == [[100, 100, 1700, 520]]
    assert merged.confidences.tolist() == [np.float32(0.9)]


def test_other_classes_and_faint_noise_are_not_joined():
    pit = detections([590, 100, 620, 130])
    for other in (
        detections([590, 100, 620, 130], class_id=1),
        detections([576, 0, 900, 400], confidence=0.01),
    ):
        assert len(merge_tiles([pit, other], ROW[:2])) == 2


def test_tiles_tell_apart_what_the_frame_blurs():
    pits = detections([100, 100, 130, 130], [140, 100, 170, 130])
    assert boxes_of(merge_frame(detections([95, 95, 175, 135]), pits, 640)) == boxes_of(pits)


def test_a_large_defect_in_the_frame_takes_in_its_fragments():
    fragments = detections([150, 110, 400, 190], [900, 120, 1520, 200], [100, 900, 130, 930])
    merged = merge_frame(detections([100, 100, 1500, 200]), fragments, 640)
    assert boxes_of(merged) == [[100, 100, 1520, 200], [100, 900, 130, 930]]


def test_a_faint_frame_box_hides_no_confident_pit():
    pit = detections([100, 100, 130, 130])
    merged = merge_frame(detections([0, 0, 2000, 900], confidence=0.01), pit, 640)
    assert boxes_of(merged) == boxes_of(pit)


def test_nothing_seen_gives_nothing():
    nothing = merge_tiles([detections()] * 3, ROW)
    assert len(merge_frame(detections(), nothing, 640)) == 0
    assert len(merge_frame(detections([0, 0, 9, 9]), nothing, 640)) == 1


def test_a_catch_all_class_gives_way_only_on_the_same_box():
    boxes = np.array([[0, 0, 100, 600], [10, 10, 30, 30], [11, 10, 30, 31], [50, 50, 70, 70]])
    found = Detections(boxes.astype(np.float32), np.ones(4, np.float32), np.array([0, 1, 2, 2]))
    assert without_renamed(found, 2).boxes_px.tolist() == boxes[[0, 1, 3]].tolist()
    assert len(without_renamed(found[2:], 2)) == 2
