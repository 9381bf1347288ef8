"""The whole loop, with the real starter: survey, review, crash, train and survey again."""

from dataclasses import replace

import cv2
import numpy as np
import pyarrow.parquet as pq
import pytest

import bladeray
from bladeray.cli.main import main
from bladeray.models.folder import read_model
from bladeray.records.reviewed import reviewed_spots
from bladeray.review.session import ReviewSession
from tests.review.keys import name, press, visit

SCARS_ABOVE_PX = 320


def photograph(file, seed):
    """A pale blade against the sky, with a scar in its upper half and a receptor in its lower."""
    random = np.random.default_rng(seed)
    pixels = np.full((640, 640, 3), (235, 190, 140), np.uint8)
    across = np.arange(190, 450)
    pixels[:, across] = (225 - 50 * ((across - 290) / 160) ** 2)[:, None]
    pixels = cv2.GaussianBlur(pixels, (0, 0), 1)
    heights = random.integers(150, 200) + random.integers(-5, 6, 20).cumsum()
    scar = np.column_stack([np.arange(230, 410, 9), heights]).astype(np.int32)
    cv2.polylines(pixels, [scar], False, (40, 45, 50), 2, cv2.LINE_AA)
    cv2.circle(pixels, (320, int(random.integers(460, 520))), 22, (40, 70, 150), -1, cv2.LINE_AA)
    file.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(file), pixels)


def run(*arguments):
    with pytest.raises(SystemExit, match="0"):
        main([*map(str, arguments)])


@pytest.mark.cluster
def test_a_killed_review_teaches_the_next_survey_a_class(page, tmp_path, without_ray, start_review):
    for seed, path in enumerate(["T1/a.jpg", "T1/b.jpg", "T2/a.jpg", "T2/b.jpg"]):
        photograph(tmp_path / "spring" / path, seed)
    photograph(tmp_path / "autumn/T3/a.jpg", 9)
    first, second, learnt = (tmp_path / each for each in ("first", "second", "learnt"))
    # Its own classes are silenced, so that whatever it finds is unusual.
    starter = read_model("bladeyolo")
    silenced = {"thresholds": dict.fromkeys(starter.card.classes, 1.0)}
    model = replace(starter, card=starter.card.model_copy(update=silenced))
    bladeray.survey(tmp_path / "spring", first, model=model, device="cpu")
    is_scar = {
        item.spot.id: item.spot.finding.y0_px < SCARS_ABOVE_PX
        for item in ReviewSession(first, "").queue.items
    }
    assert sum(is_scar.values()) >= 4

    process, address = start_review(first)
    visit(page, address)
    for _ in is_scar:
        if page.locator("#end").is_visible():
            break
        if is_scar[page.locator("#spot").get_attribute("data-id")]:
            name(page, "Lightning scar")
        else:
            press(page, "x")
    assert page.locator("#end-title").inner_text() == "All reviewed"
    process.kill()
    process.wait()

    expected = ["lightning_scar" if scar else "" for scar in is_scar.values()]
    assert sorted(spot.label or "" for spot in reviewed_spots(first)) == sorted(expected)
    run("train", "scn", first, "--out", learnt)
    run("survey", tmp_path / "autumn", "--out", second, "--model", learnt, "--device", "cpu")
    defects = pq.read_table(second / "defects").to_pylist()
    assert {(row["label"], row["confirmed"]) for row in defects} == {("lightning_scar", False)}
    assert "lightning scar" in (second / "index.html").read_text("utf-8").lower()

    visit(page, start_review(first)[1])
    assert page.locator("#end-title").inner_text() == "All reviewed"
    assert set(pq.read_table(first / "findings")["label"].to_pylist()) == {"lightning_scar"}
