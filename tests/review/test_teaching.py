import numpy as np
import pytest

from bladeray.cli.main import main
from bladeray.errors import BladerayError
from bladeray.models.folder import read_model
from bladeray.records.reviewed import survey_card
from bladeray.report.verdicts import Shape
from bladeray.review import corrections
from bladeray.review.teaching import lessons_from
from bladeray.training.cascade import fine_tuning
from tests.review.scripted import BOX, ELSEWHERE, OUTLINE, Mark


@pytest.fixture
def reviewed(farm):
    farm.put("T1/a.jpg", Mark("oil_leakage", outline=OUTLINE), Mark("pin_hole", ELSEWHERE))
    farm.put("T2/a.jpg", Mark("pin_hole"), Mark(box=ELSEWHERE))
    farm.put("T3/missed.jpg", Mark("dirt", ELSEWHERE))
    farm.put("T4/checked.jpg")
    farm.put("T5/unseen.jpg", Mark("oil_leakage"))
    farm.survey()
    farm.judge("T1/a.jpg", "confirmed", "oil_leakage")
    farm.judge("T2/a.jpg", "rejected", "pin_hole")
    farm.judge("T3/missed.jpg", "confirmed", label="erosion")  # Its box is still the blade's.
    session = farm.session()
    missed, checked = session.queue.survey.photos[2:4]
    drawn = corrections.drawn(session, missed, Shape(box_px=BOX), "Loose tape")
    session.save([drawn], [corrections.checked(session, checked)])
    return farm


def names(photos):
    return {photo.group: [label.name for label in photo.labels] for photo in photos}


def test_open_findings_are_neither_taught_nor_taken_for_sound(reviewed, tmp_path):
    lessons = lessons_from(reviewed.out, survey_card(reviewed.out), tmp_path)
    assert names(lessons.photos) == {
        "T1": ["oil_leakage"],
        "T2": [],
        "T3": ["loose_tape"],
        "T4": [],
    }
    photos = {photo.group: photo for photo in lessons.photos}
    assert np.allclose(photos["T1"].labels[0].outline * (320, 240), OUTLINE)
    assert "pin_hole" in photos["T2"].checked_classes - photos["T1"].checked_classes
    assert "unusual" not in photos["T2"].checked_classes
    assert (photos["T4"].open().width_px, lessons.checked) == (323, 1)


def test_another_models_open_findings_count_as_true(reviewed, tmp_path, monkeypatch):
    taught = {}

    def fine_tune(start, photos, *_):
        taught.update(names(photo for photo in photos if photo.path.exists()))
        return start

    monkeypatch.setattr(fine_tuning, "fine_tune", fine_tune)
    with pytest.raises(SystemExit, match="0"):
        main(["train", "cascade", str(reviewed.out), "--out", str(tmp_path / "ours")])
    assert taught == {"T1": ["oil_leakage", "pin_hole"], "T3": ["loose_tape"], "T4": []}


def test_a_survey_with_no_defect_to_learn_is_explained(farm, tmp_path):
    farm.put("T1/a.jpg", Mark("dirt"))
    farm.survey()
    farm.judge("T1/a.jpg", "confirmed")
    with pytest.raises(BladerayError, match="no confirmed or drawn defect"):
        lessons_from(farm.out, read_model("cascade").card, tmp_path)
