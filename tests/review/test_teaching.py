from dataclasses import replace

import numpy as np
import pytest

from bladeray.cli.main import main
from bladeray.cli.train_cascade import train_cascade
from bladeray.errors import BladerayError
from bladeray.inspection.result import Signature
from bladeray.inspection.reviewed import as_reviewed
from bladeray.models.folder import read_model
from bladeray.models.scn.spot_classifier import SpotClassifier, carried_over
from bladeray.records.reviewed import reviewed_spots, survey_card
from bladeray.report.verdicts import Shape
from bladeray.review import corrections
from bladeray.review.teaching import lessons_from, missed_classes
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

    def fine_tune(start, photos, settings, _):
        assert settings.only_adds == {"oil_leakage", "pin_hole", "loose_tape"}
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
        train_cascade([str(farm.out)], str(tmp_path / "ours"))


def test_what_the_model_found_and_knows_is_not_missed(reviewed):
    assert missed_classes(reviewed.out, survey_card(reviewed.out)) == {"loose_tape"}


def test_verdicts_alone_change_no_network_and_dismiss_no_crack(farm, tmp_path):
    for turbine in ("T1", "T2"):
        farm.put(f"{turbine}/a.jpg", Mark("crack", looks_like="seam"))
        farm.put(f"{turbine}/b.jpg", Mark("pin_hole", looks_like="drain"))
    farm.put("T3/a.jpg", Mark("oil_leakage"))
    farm.survey(model=(starter := read_model("cascade")))
    for path in ("T1/a.jpg", "T1/b.jpg", "T2/a.jpg", "T2/b.jpg"):
        farm.judge(path, "rejected")
    farm.judge("T3/a.jpg", "confirmed")
    train_cascade([str(farm.out)], str(tmp_path / "ours"), tile=512)

    ours = read_model(tmp_path / "ours")
    assert (ours.network_key, ours.card.view.tile_px) == (starter.network_key, 512)
    # A new class comes before dirt, so the classes' numbers change.
    card = starter.card.model_copy(update={"classes": ("tape", *starter.card.classes)})
    for saved in (ours, carried_over(ours, replace(starter, card=card, weights=b"tuned"))):
        classifier = SpotClassifier.unpacked(saved)
        kept = [
            as_reviewed(each.finding, Signature.of(each.embedding), classifier)
            for each in reviewed_spots(farm.out)
        ]
        assert [each.label for each in kept if each] == ["crack", "crack", "oil_leakage"]
