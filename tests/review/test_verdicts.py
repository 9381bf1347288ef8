import csv
import json
import re
import shutil
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from bladeray.cli.survey_output import print_summary
from bladeray.comparison.job import compare
from bladeray.errors import BladerayError, UsageError
from bladeray.records.publish import republish
from bladeray.records.reviewed import reviewed_spots, survey_model
from bladeray.report import verdicts
from bladeray.report.defects.doubt import ASK_A_PERSON
from bladeray.report.rows import DefectRow
from bladeray.report.rules import default_rules
from bladeray.report.tables import read_table
from bladeray.review.queue import QueueFilter
from bladeray.review.views import spot_view
from bladeray.storage.local import LocalStore
from bladeray.storage.location import open_store
from testkit.report_truth import rows_of
from tests.review.scripted import BOX, ELSEWHERE, OUTLINE, Mark, ScriptedFarm, ids, model

GRADE = ("label", "severity", "confirmed")


def test_an_unusual_spot_is_a_defect_only_once_confirmed(farm):
    farm.put("T1/a.jpg")
    farm.put("T2/a.jpg", Mark())
    assert farm.survey().counts["unusual"] == 1
    standing = ("turbine", "needs_review", "severity")
    assert farm.rows("turbines.parquet", *standing) == [("T2", True, None), ("T1", False, None)]
    assert farm.rows("findings", "label", "defect_id") == [("unusual", None)]
    assert farm.rows("defects") == []
    page = (farm.out / "turbines/T2.html").read_text("utf-8")
    assert 'class="heat"' in page and "Nothing found" not in page

    farm.judge("T2/a.jpg", "confirmed")
    assert farm.rows("defects", *GRADE, "reviewer") == [("damage", 3, True, "ana")]
    assert farm.rows("turbines.parquet", *standing)[0] == ("T2", False, 3)
    assert "Confirmed by" in (farm.out / "turbines/T2.html").read_text("utf-8")

    farm.judge("T2/a.jpg", "open")
    assert farm.rows("turbines.parquet", *standing)[0] == ("T2", True, None)


def test_a_strong_spot_withholds_mild_advice_until_it_is_settled(farm, capsys):
    farm.put("T1/a.jpg", Mark(confidence=0.9), Mark("pin_hole"))
    farm.put("T2/a.jpg", Mark("oil_leakage"))
    card = model().card.model_copy(update={"training": {"drawn_classes": ["pin_hole"]}})
    print_summary(farm.survey(model=replace(model(), card=card)))
    said = capsys.readouterr().out
    assert re.search(r"T1 .* \? +unusual .*\n *T2", said) and ASK_A_PERSON in said
    assert "drawn damage only: pin_hole." in said
    session = farm.session()
    views = [spot_view(session, item) for item in session.queue.items]
    suggested = {each["found_as"]: each["suggested_severity"] for each in views}
    assert suggested == {"unusual": None, "pin_hole": None, "oil_leakage": 3}

    farm.judge("T2/a.jpg", "confirmed")
    assert "Unusual spot</b>" in (farm.out / "index.html").read_text("utf-8")
    farm.judge("T1/a.jpg", "rejected", "unusual")
    assert farm.rows("turbines.parquet", "turbine", "action")[1] == (
        "T1",
        default_rules().action(2),
    )
    assert farm.rows("defects", "in_doubt") == [(False,), (False,)]


def test_an_outline_is_kept_in_records_and_verdicts_and_leaves_the_id_alone(farm):
    farm.put("T1/a.jpg", Mark("crack"))
    farm.survey()
    boxed = ids(farm.session(), "T1/a.jpg")
    farm.now_finds("T1/a.jpg", Mark("crack", outline=OUTLINE))
    farm.survey(model=model("second"), overwrite=True)
    assert ids(farm.session(), "T1/a.jpg") == boxed
    farm.judge("T1/a.jpg", "confirmed")
    (verdict,) = farm.session().log.review.by_spot.values()
    assert verdict.finding.outline_px == OUTLINE
    assert farm.rows("findings", "outline_px") == [([*map(list, OUTLINE)],)]


def test_verdicts_override_the_model_in_every_table(farm):
    farm.put("T1/a.jpg", Mark("oil_leakage"), Mark("pin_hole", ELSEWHERE))
    farm.put("T2/a.jpg", Mark("dirt"))
    farm.survey()
    id_before = dict(farm.rows("defects", "label", "defect_id"))["pin_hole"]
    farm.judge("T1/a.jpg", "rejected", "oil_leakage")
    farm.judge("T1/a.jpg", "confirmed", "pin_hole", label=" Crack")
    farm.judge("T2/a.jpg", "confirmed", severity=5)

    assert farm.rows("findings", "label", "model_label") == [("crack", "pin_hole"), ("dirt",) * 2]
    assert farm.rows("photos", "findings") == [(1,), (1,)]
    assert farm.rows("defects", *GRADE) == [("crack", 4, True), ("dirt", 5, True)]
    assert farm.rows("defects", "defect_id")[0] == (id_before,)
    assert farm.rows("turbines.parquet", "turbine", "rejected") == [("T2", 0), ("T1", 1)]
    with (farm.out / "verdicts.csv").open(encoding="utf-8-sig") as file:
        said = {(row["model_label"], row["decision"], row["label"]) for row in csv.DictReader(file)}
    assert {("oil_leakage", "rejected", ""), ("pin_hole", "confirmed", "crack")} < said
    assert "oil" not in (farm.out / "defects.csv").read_text("utf-8")


def test_only_a_changed_turbine_is_written_again_and_as_in_a_full_report(farm):
    for name in ("T1", "T2"):
        farm.put(f"{name}/Blade A/LE/a.jpg", Mark("oil_leakage"), Mark(box=ELSEWHERE))
    farm.survey()
    untouched = (farm.out / "turbines/T2.html").stat().st_ino
    farm.judge("T1/Blade A/LE/a.jpg", "confirmed", "unusual", label="crack")
    assert (farm.out / "turbines/T2.html").stat().st_ino == untouched

    def report():
        files = (
            file for kind in ("html", "csv", "parquet") for file in farm.out.rglob(f"*.{kind}")
        )
        return {file: file.read_bytes() for file in files}

    refreshed = report()
    republish(farm.out, rules=default_rules())
    assert report() == refreshed


def test_a_refresh_that_dies_is_finished_by_the_next(farm, monkeypatch):
    farm.put("T1/a.jpg", Mark("oil_leakage"))
    farm.survey()
    session, write = farm.session(), LocalStore.write
    key = session.judge(ids(session, "T1/a.jpg"), "rejected")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(
            LocalStore, "write", lambda *it: 1 / 0 if it[1] == "survey.json" else write(*it)
        )
        session.keep_up()
    assert farm.rows("defects") == []
    session.log.undo(key)
    farm.session()
    assert farm.rows("defects", *GRADE) == [("oil_leakage", 3, False)]


def test_verdicts_outlast_other_models(farm):
    for path in ("T0/gone.jpg", "T1/named.jpg", "T2/harmless.jpg", "T2/dismissed.jpg"):
        farm.put(path, Mark())
    farm.put("T3/moved.jpg", Mark("oil_leakage"))
    farm.put("T4/cracked.jpg", Mark("oil_leakage"))
    farm.survey()
    for path in ("T0/gone.jpg", "T1/named.jpg"):
        farm.judge(path, "confirmed", label="crack")
    for path in ("T2/harmless.jpg", "T2/dismissed.jpg", "T3/moved.jpg", "T4/cracked.jpg"):
        farm.judge(path, "rejected")
    confirmed = farm.rows("defects", "defect_id", *GRADE, "crop_jpeg")

    farm.now_finds("T0/gone.jpg")
    farm.now_finds("T1/named.jpg", Mark("pin_hole"))
    farm.now_finds("T2/dismissed.jpg")
    farm.now_finds("T3/moved.jpg", Mark("oil_leakage", (104, 82, 143, 112)))
    farm.now_finds("T4/cracked.jpg", Mark("pin_hole"))
    assert farm.survey(model=model("second"), overwrite=True).counts["verdicts"] == 6
    *kept, unreviewed = farm.rows("defects", "defect_id", *GRADE, "crop_jpeg")
    assert kept == confirmed and all(row[-1] for row in kept)
    assert unreviewed[1:4] == ("pin_hole", 2, False)

    spots = reviewed_spots(farm.out)
    assert [spot.label for spot in spots] == ["crack"] * 2 + [None] * 4
    assert all(spot.embedding.shape == (64,) for spot in spots)
    assert survey_model(farm.out).card.name == "second"

    farm.judge("T0/gone.jpg", "rejected")
    farm.judge("T0/gone.jpg", "confirmed", label="crack")
    assert farm.rows("defects", "defect_id", *GRADE, "crop_jpeg")[:2] == confirmed


def test_a_verdict_follows_a_moved_photo_and_not_a_replaced_one(farm, capsys):
    moved = farm.put("T1/a.jpg", Mark("oil_leakage"))
    farm.put("T1/b.jpg", Mark("oil_leakage"))
    farm.survey()
    farm.judge("T1/a.jpg", "confirmed", severity=5)
    farm.judge("T1/b.jpg", "rejected")
    moved.rename(moved.with_name("c.jpg"))
    farm.put("T1/b.jpg", Mark("oil_leakage"))

    summary = farm.survey()
    assert farm.rows("findings", "path", "confirmed") == [("T1/b.jpg", False), ("T1/c.jpg", True)]
    (apart,) = summary.warnings
    assert "1 of the verdicts" in apart

    moved.with_name("c.jpg").unlink()
    summary = farm.survey()
    assert farm.rows("findings", "path", "confirmed") == [("T1/b.jpg", False), ("T1/c.jpg", True)]
    assert summary.warnings[0] in (farm.out / "index.html").read_text("utf-8")
    assert "missing from the source" in (farm.out / "turbines/T1.html").read_text("utf-8")
    print_summary(summary)
    assert "1 are now missing" in capsys.readouterr().out


def test_verdicts_can_be_copied_to_another_survey(farm, tmp_path):
    farm.put("T1/a.jpg", Mark())
    farm.survey()
    farm.judge("T1/a.jpg", "confirmed", label="crack")
    shutil.copytree(farm.out / "review", tmp_path / "other/review")
    farm.out = tmp_path / "other"
    farm.survey()
    assert farm.rows("defects", *GRADE) == [("crack", 4, True)]


def test_a_torn_file_is_named_and_spoils_no_other_verdict(farm):
    farm.put("T1/a.jpg", Mark("oil_leakage"), Mark("pin_hole", ELSEWHERE))
    farm.survey()
    session = farm.session()
    torn = farm.out / session.judge(ids(session, "T1/a.jpg", "oil_leakage"), "rejected")
    session.judge(ids(session, "T1/a.jpg", "pin_hole"), "rejected")
    whole = torn.read_text()
    torn.write_text(whole[:200])
    torn.with_name(f"._{torn.name}").write_bytes(b"\0\5")

    (warning,) = republish(farm.out, rules=default_rules()).warnings
    assert f"{torn.name} (it is not valid JSON" in warning
    assert farm.rows("defects", "label") == [("oil_leakage",)]

    torn.write_text(json.dumps(json.loads(whole) | {"format_version": 3}))
    with pytest.raises(BladerayError, match="upgrade bladeray"):
        farm.session()


def test_the_last_word_stands_whatever_the_clocks_say(farm, monkeypatch):
    farm.put("T1/a.jpg", Mark("oil_leakage"))
    farm.survey()
    ana, ben = farm.session(), farm.session("ben")
    ana.judge(ids(ana, "T1/a.jpg"), "rejected")
    ben.keep_up()

    class Slow(datetime):
        now = staticmethod(lambda _: datetime(2001, 1, 1, tzinfo=UTC))

    monkeypatch.setattr(verdicts, "datetime", Slow)
    key = ben.judge(ids(ben, "T1/a.jpg"), "confirmed")
    ana.keep_up()
    assert farm.rows("defects", "reviewer") == [("ben",)]
    ben.log.undo(key)
    ana.keep_up()
    assert farm.rows("defects") == []


def test_an_open_review_follows_a_rerun(farm):
    farm.put("T1/a.jpg", Mark())
    farm.survey()
    session = farm.session()
    farm.put("T2/a.jpg", Mark())
    farm.survey(model=model("second"), overwrite=True)
    session.keep_up()
    session.judge(ids(session, "T2/a.jpg"), "confirmed")
    session.keep_up()
    assert farm.rows("defects", "turbine") == [("T2",)]


def test_a_bucket_keeps_verdicts(farm, s3_bucket):
    farm.out = f"{s3_bucket}/report"
    farm.put("T1/a.jpg", Mark())
    farm.survey()
    farm.judge("T1/a.jpg", "confirmed", label="crack")
    (row,) = read_table(open_store(farm.out), "defects/T1.parquet", DefectRow)
    assert (row.label, reviewed_spots(farm.out)[0].label) == ("crack", "crack")


def test_rare_spots_come_before_those_that_repeat_across_the_fleet(farm):
    for number in range(4):
        farm.put(f"T{number}/receptor.jpg", Mark(looks_like="receptor", confidence=0.95))
    crack = Mark(box=ELSEWHERE, looks_like="crack", confidence=0.55)
    for name in "ABC":
        farm.put(f"T3/Blade {name}/crack.jpg", crack)
    farm.put("T0/dirt.jpg", Mark("dirt", confidence=0.99))
    farm.put("T0/oil.jpg", Mark("oil_leakage", looks_like="receptor"))
    farm.survey()
    session = farm.session()
    items = session.queue.following(session.log.review, QueueFilter(), None, 99)
    kinds = [item.photo.path.rpartition("/")[2][:3] for item in items]
    assert kinds == ["cra"] * 3 + ["rec"] * 4 + ["oil", "dir"]

    session.judge([items[4].spot.id], "rejected")
    alike = session.queue.look_alikes(session.log.review, items[3], 9)
    assert {item.spot.id for item, _ in alike} == {item.spot.id for item in items[5:7]}


@pytest.mark.parametrize("kind", ["scn", "yolo"])
def test_a_model_without_embeddings_can_be_reviewed(farm, kind):
    for name in ("T1", "T2"):
        farm.put(f"{name}/a.jpg", Mark("oil_leakage"))
    farm.survey(model=model(kind=kind))
    session = farm.session()
    first, second = session.queue.items
    assert [item for item, _ in session.queue.look_alikes(session.log.review, first, 9)] == [second]
    farm.judge("T1/a.jpg", "rejected")
    assert farm.rows("defects", "turbine") == [("T2",)]
    assert reviewed_spots(farm.out)[0].embedding is None
    with pytest.raises(BladerayError, match="no embeddings"):
        survey_model(farm.out)

    farm.survey(overwrite=True)
    assert reviewed_spots(farm.out)[0].embedding.shape == (64,)


def test_a_survey_with_no_findings_has_nothing_to_review(farm):
    farm.put("T1/a.jpg")
    farm.survey()
    session = farm.session()
    assert session.queue.following(session.log.review, QueueFilter(), None, 1) == []


def test_class_names_are_checked(farm):
    farm.put("T1/a.jpg", Mark())
    farm.survey()
    session = farm.session()
    for name in ("", " - ", "unusual", "a\0b", "x" * 61):
        with pytest.raises(UsageError):
            session.judge(ids(session, "T1/a.jpg"), "confirmed", name)
    assert not session.log.review.by_spot


def test_a_comparison_keeps_what_a_person_said(farm, tmp_path):
    def fly(farm):
        farm.put("T1/Blade A/LE/a.jpg", Mark("oil_leakage", BOX))
        farm.put("T2/Blade A/LE/a.jpg", Mark(confidence=0.6))
        farm.put("T3/Blade A/LE/a.jpg", Mark("pin_hole"))
        farm.survey()

    fly(farm)
    fly(later := ScriptedFarm(tmp_path / "later"))
    farm.judge("T1/Blade A/LE/a.jpg", "confirmed", label="crack", severity=2)
    farm.judge("T2/Blade A/LE/a.jpg", "confirmed", label="pin hole")
    killed = later.session()
    killed.judge(ids(killed, "T3/Blade A/LE/a.jpg"), "confirmed", severity=5)
    with pytest.raises(BladerayError, match="run `bladeray report"):
        compare([farm.out, later.out], tmp_path / "changes")
    republish(later.out, rules=default_rules())

    cautions = compare([farm.out, later.out], tmp_path / "changes").cautions
    rows = {r["turbine"]: r for r in rows_of(tmp_path / "changes/changes.parquet")}
    assert [rows["T1"][name] for name in ("change", *GRADE)] == ["found_again", "crack", 2, True]
    assert "an unusual spot in its place" in rows["T2"]["note"]
    assert rows["T3"]["severity"] == 5
    assert "unusual spots on 1 turbine" in cautions[0]
