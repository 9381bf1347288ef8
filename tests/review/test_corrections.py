import csv

import pytest

from bladeray.errors import UsageError
from bladeray.report.verdicts import Shape
from bladeray.review import corrections, views
from bladeray.review.queue import QueueFilter
from tests.review.scripted import BOX, ELSEWHERE, Mark, ids, model


def scaled(farm, *paths):
    """A manifest that makes each pixel a centimetre."""
    file = farm.source.parent / "manifest.csv"
    file.write_text(
        "path,turbine,mm_per_px\n" + "".join(f"{each},{each[:2]},10\n" for each in paths)
    )
    return file


def items(session, path):
    (photo,) = [row for row in session.queue.survey.photos if row.path == path]
    return session.items_in(photo)


def saved(session, *verdicts):
    key = session.save(verdicts)
    session.keep_up()
    return key


def test_a_drawn_defect_is_measured_and_outlasts_reruns(farm):
    farm.put("T1/a.jpg")
    farm.survey(manifest=scaled(farm, "T1/a.jpg"))
    session = farm.session()
    (photo,) = session.queue.survey.photos
    crack = Shape(box_px=(0, 0, 0, 0), outline_px=((10, 50), (130, 50), (130, 53)))
    saved(session, corrections.drawn(session, photo, crack, "Crack"))
    columns = ("label", "length_cm", "severity", "drawn")
    assert farm.rows("defects", *columns) == [("crack", 120, 5, True)]
    assert views.photo_view(session, photo)["spots"][0]["suggested_severity"] == 5

    (item,) = items(session, "T1/a.jpg")
    saved(session, corrections.reshaped(session, item, Shape(box_px=(-20, 50, 40, 53))))
    assert farm.rows("defects", "box_px", "outline_px") == [([0, 50, 40, 53], None)]
    before = farm.rows("defects", "defect_id", *columns)
    farm.now_finds("T1/a.jpg", Mark("crack", (1, 50, 41, 53)))
    farm.survey(model=model("second"), overwrite=True, manifest=scaled(farm, "T1/a.jpg"))
    assert farm.rows("defects", "defect_id", *columns) == before


def test_shapes_with_no_area_are_refused(farm):
    farm.put("T1/a.jpg")
    farm.survey()
    session = farm.session()
    for shape in [
        Shape(box_px=(5, 5, 5, 90)),
        Shape(box_px=(900, 900, 950, 950)),
        Shape(box_px=BOX, outline_px=((1, 1), (9, 9))),
    ]:
        with pytest.raises(UsageError):
            corrections.drawn(session, session.queue.survey.photos[0], shape, "crack")


def test_merging_splitting_and_undoing(farm):
    farm.put("T1/a.jpg", Mark("pin_hole"), Mark("lightning", ELSEWHERE))
    farm.put("T1/b.jpg", Mark())
    farm.put("T2/a.jpg", Mark("dirt"))
    farm.survey(manifest=scaled(farm, "T1/a.jpg", "T1/b.jpg", "T2/a.jpg"))
    session = farm.session()
    before = farm.rows("defects", "defect_id", "label", "length_cm")
    with pytest.raises(UsageError, match="different turbines"):
        corrections.merged(session, items(session, "T1/b.jpg") + items(session, "T2/a.jpg"))

    keys = [saved(session, *corrections.merged(session, items(session, "T1/a.jpg")))]
    assert farm.rows("defects/T1.parquet", "label", "box_px") == [
        ("lightning", [100, 80, 230, 190])
    ]
    assert farm.rows("defects/T1.parquet", "length_cm")[0][0] >= 130
    assert farm.rows("photos/T1.parquet", "findings") == [(1,), (1,)]
    pair = [items(session, "T1/a.jpg")[0], *items(session, "T1/b.jpg")]
    keys.append(saved(session, *corrections.merged(session, pair)))
    assert farm.rows("defects/T1.parquet", "paths") == [(["T1/a.jpg", "T1/b.jpg"],)]
    keys.append(saved(session, corrections.split(session, items(session, "T1/a.jpg")[0])))
    assert sorted(len(paths) for (paths,) in farm.rows("defects/T1.parquet", "paths")) == [1, 2]

    for key in keys[::-1]:
        session.journal.undo(key)
    session.keep_up()
    assert farm.rows("defects", "defect_id", "label", "length_cm") == before


def test_what_the_report_took_for_one_defect_can_be_split(farm):
    farm.put("T1/a.jpg", Mark("crack"), Mark("crack", (101, 81, 141, 111)))
    farm.survey()
    session = farm.session()
    assert len(farm.rows("defects")) == 1
    saved(session, corrections.split(session, items(session, "T1/a.jpg")[0]))
    assert sorted(farm.rows("defects", "confirmed")) == [(False,), (True,)]


def test_a_note_settles_nothing_and_stays_through_later_verdicts(farm):
    farm.put("T1/a.jpg", Mark("pin_hole"))
    farm.survey()
    session = farm.session()
    saved(session, corrections.noted(session, session.queue.items[0], "=Ask <i>Ben</i>"))
    assert farm.rows("defects", "confirmed", "note") == [(False, "=Ask <i>Ben</i>")]
    assert "Ask &lt;i&gt;Ben" in (farm.out / "turbines/T1.html").read_text("utf-8")
    with (farm.out / "verdicts.csv").open(encoding="utf-8-sig") as file:
        assert [row["note"][0] for row in csv.DictReader(file)] == ["'"]

    farm.judge("T1/a.jpg", "confirmed", severity=5)
    farm.judge("T1/a.jpg", "confirmed", label="paint off")
    assert farm.rows("defects", "label", "severity", "note")[0] == (
        "paint_off",
        5,
        "=Ask <i>Ben</i>",
    )
    farm.judge("T1/a.jpg", "confirmed", severity=0)
    assert farm.rows("defects", "severity") == [(2,)]


def test_dismissed_findings_are_counted_reviewed_and_never_urgent(farm):
    short, long = (Mark("oil_leakage", box, is_dismissed=True) for box in (BOX, (20, 9, 290, 40)))
    farm.put("T1/a.jpg", short)
    farm.put("T1/b.jpg", long)
    assert farm.survey(manifest=scaled(farm, "T1/a.jpg", "T1/b.jpg")).counts["dismissed"] == 1
    assert farm.rows("defects", "best_path", "severity") == [("T1/b.jpg", 4)]
    assert "dismissed" in (farm.out / "index.html").read_text("utf-8")

    session = farm.session()
    for state, path in [("dismissed", "T1/a.jpg"), ("open", "T1/b.jpg")]:
        (item,) = session.queue.following(session.log.review, QueueFilter(decision=state), None, 9)
        assert item.photo.path == path and items(session, path)[0].spot.decision == state
        assert views.pictures_view(session, item)["crop"]
    session.judge(ids(session, "T1/a.jpg"), "confirmed")
    session.keep_up()
    assert farm.rows("turbines.parquet", "defects", "dismissed") == [(2, 0)]
