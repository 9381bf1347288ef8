"""The pipeline around stand-in networks that answer by colour: white is blade, red and blue are
defects. Real networks meet it in the tests of training and of the blade mask."""

import cv2
import numpy as np
import pytest

from bladeray.errors import UsageError
from bladeray.inspection import blade_finder
from bladeray.inspection.detector import pipeline
from bladeray.inspection.detector.pipeline import DetectorInspector
from bladeray.inspection.network import Network
from bladeray.models.card import ModelCard, View
from bladeray.models.folder import SavedModel
from bladeray.photo.decode import open_photo

RED, BLUE = (255, 0, 0), (0, 0, 255)


def segment(batch):
    blade = np.float32(batch[:, ::2, ::2].min(axis=-1) > 150)
    return [np.stack([1 - blade, blade, 0 * blade], axis=1)]


def detect(batch):
    predictions = np.zeros((len(batch), 6, 20), np.float32)
    for pixels, prediction in zip(batch, predictions, strict=True):
        rows = []
        for class_id, colour in enumerate((RED, BLUE)):
            painted = np.abs(pixels - np.array(colour)).max(axis=-1) < 100
            for x, y, w, h, area in cv2.connectedComponentsWithStats(np.uint8(painted))[2][1:]:
                if area >= 16:
                    rows.append([x + w / 2, y + h / 2, w, h, *(0.9 * np.eye(2)[class_id])])
        prediction[:, : len(rows)] = np.reshape(rows, (-1, 6)).T
    return [predictions]


class ByColour(Network):
    batch_size = 16

    def __init__(self, answer):
        self.answer = answer

    def __call__(self, squares):
        return self.answer(np.stack(squares))


@pytest.fixture(autouse=True)
def networks_by_colour(monkeypatch):
    monkeypatch.setattr(blade_finder, "compile_saved", lambda *_: ByColour(segment))
    monkeypatch.setattr(pipeline, "compile_saved", lambda *_: ByColour(detect))


def inspector(tile=None, thresholds=(), **view):
    card = ModelCard(
        name="colours",
        kind="yolo",
        classes=("pit", "stain"),
        view=View(input_px=256, **view),
        thresholds=dict(thresholds),
    )
    return DetectorInspector(SavedModel(card, b""), "cpu", 1, tile)


def photo(*defects, blade=True, size=(2400, 1400), suffix=".png"):
    pixels = np.full((size[1], size[0], 3), (40, 110, 40), np.uint8)
    pixels[600:750, :2000] = 230 if blade else pixels[0, 0]
    for colour, (x0, y0, x1, y1) in defects:
        pixels[y0:y1, x0:x1] = colour
    return cv2.imencode(suffix, pixels[..., ::-1])[1].tobytes()


def assert_found(inspection, boxes, within_px):
    found = sorted(finding.box_px for finding in inspection.findings)
    np.testing.assert_allclose(
        np.reshape(found, (-1, 4)), np.reshape(boxes, (-1, 4)), atol=within_px
    )


def test_tiles_find_what_the_frame_cannot():
    boxes = [(100, 650, 112, 662), (120, 650, 132, 662), (500, 700, 1200, 702)]
    data = photo(*((RED, box) for box in boxes))
    tiled, whole = inspector().inspect(data), inspector(tile=0).inspect(data)
    assert_found(tiled, boxes, within_px=0)
    assert 8 <= len(tiled.tiles_px) <= 10
    np.testing.assert_allclose(tiled.blades_px, [(0, 600, 2000, 750)], atol=16)
    assert (whole.status, whole.findings, whole.tiles_px) == ("inspected", (), ())


@pytest.mark.parametrize("resize", ["stretch", "letterbox"])
def test_boxes_are_in_full_size_pixels_whatever_was_decoded(resize):
    boxes = [(300, 640, 330, 670), (900, 620, 1500, 730)]
    data = photo((RED, boxes[0]), (BLUE, boxes[1]), suffix=".jpg")
    inspection = inspector(tile_px=512, close_up_classes=("pit",), resize=resize).inspect(data)
    assert_found(inspection, boxes, within_px=10)
    assert {x1 - x0 for x0, _, x1, _ in inspection.tiles_px} == {512}


def test_progress_is_reported_between_batches_of_tiles():
    reporting, calls = inspector(tile=128), []
    reporting.on_progress = lambda: calls.append(1)
    tiles = len(reporting.inspect(photo()).tiles_px)
    assert len(calls) == 1 + tiles // ByColour.batch_size > 1


def test_only_close_up_classes_come_from_tiles():
    data = photo((RED, (100, 650, 112, 662)), (BLUE, (400, 650, 412, 662)))
    findings = inspector(close_up_classes=("stain",)).inspect(data).findings
    assert [finding.label for finding in findings] == ["stain"]


def test_each_class_has_its_own_threshold():
    data = photo((RED, (100, 650, 112, 662)), (BLUE, (400, 650, 412, 662)))
    findings = inspector(thresholds={"stain": 0.95}).inspect(data).findings
    assert [finding.label for finding in findings] == ["pit"]


def test_a_finding_off_the_turbine_is_dropped():
    assert inspector().inspect(photo((RED, (300, 100, 500, 300)))).findings == ()


def test_a_photo_gives_one_answer_alone_or_in_a_batch():
    model = inspector()
    files = [
        photo((RED, (100, 650, 112, 662))),
        photo((RED, (300, 100, 500, 300)), blade=False),
        photo((BLUE, (100, 620, 200, 700)), size=(400, 760)),
        photo((RED, (1900, 650, 1912, 662))),
    ]
    together = model.inspect_batch([model.prepare(open_photo(data)) for data in files])
    assert together == [model.inspect(data) for data in files]
    assert [len(each.findings) for each in together] == [1, 0, 1, 1]
    assert [each.status == "no_blade" for each in together] == [False, True, False, False]
    assert model.inspect_batch([]) == []


@pytest.mark.parametrize("tile", [-640, 8])
def test_a_tile_too_small_to_be_meant_is_refused(tile):
    with pytest.raises(UsageError, match=f"not {tile}"):
        inspector(tile=tile)
