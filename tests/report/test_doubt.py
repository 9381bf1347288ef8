from dataclasses import replace

import pytest

from bladeray.comparison.job import compare
from bladeray.inspection.result import Finding
from bladeray.report.defects.doubt import ASK_A_PERSON
from bladeray.report.rules import default_rules
from testkit import report_truth as truth
from testkit.report_truth import rows_of
from tests.report.records import BLADE, BOX, FACING, REGISTRY, record, report

MILD = [default_rules().action(severity) for severity in (1, 2, 3)]
FAR = (400, 600, 440, 620)


def with_spot(found, confidence=0.8, box=BOX):
    findings = (*found.inspection.findings, Finding("unusual", confidence, *box, "m"))
    return replace(found, inspection=replace(found.inspection, findings=findings))


def mild_advice_in(folder):
    """The farm's page has a key to all five actions, which is about no defect."""
    files = [*folder.rglob("*.html"), *folder.glob("*.csv")]
    texts = [file.read_text("utf-8").partition("<h2>Suggested severity")[0] for file in files]
    return [action for action in MILD if any(action in text for text in texts)]


@pytest.mark.parametrize(
    ("label", "box"),
    [("dirt", BLADE), ("pin_hole", (410, 305, 414, 309)), ("oil_leakage", (420, 290, 470, 330))],
)
def test_no_mild_advice_is_printed_for_the_place_of_a_strong_spot(tmp_path, label, box):
    dest = report(tmp_path / "a", [with_spot(record("a", labels=[label], box=box))])
    compare([dest, dest], tmp_path / "b")
    (defect,), (turbine,) = rows_of(dest / "defects"), rows_of(dest / "turbines.parquet")
    (change,) = rows_of(tmp_path / "b/changes.parquet")
    assert defect["action"] == turbine["action"] == change["action"] == ASK_A_PERSON
    assert defect["in_doubt"] and turbine["strong_unusual"] == 1
    assert mild_advice_in(dest) == mild_advice_in(tmp_path / "b") == []


@pytest.mark.parametrize(
    ("label", "confidence", "box", "severity"),
    [("pin_hole", 0.79, BOX, 2), ("pin_hole", 0.99, FAR, 2), ("crack", 0.99, BOX, 4)],
    ids=["a weak spot", "a spot elsewhere", "urgent advice"],
)
def test_other_advice_stands(tmp_path, label, confidence, box, severity):
    report(tmp_path, [with_spot(record("a", labels=[label]), confidence, box)])
    action = default_rules().action(severity)
    assert rows_of(tmp_path / "defects")[0]["action"] == action
    assert (action in mild_advice_in(tmp_path)) == (severity < 4)


@pytest.mark.parametrize(
    ("side", "camera", "doubted"),
    [
        ("PS", FACING, True),
        ("SS", FACING, False),
        ("PS", replace(FACING, relative_altitude_m=63), False),
    ],
)
def test_doubt_reaches_the_same_point_in_another_photo(tmp_path, side, camera, doubted):
    first = with_spot(record("1", "T1", "A", "PS", camera=FACING))
    report(tmp_path, [first, record("2", "T1", "A", side, ["dirt"], camera)], registry=REGISTRY)
    assert rows_of(tmp_path / "defects")[0]["in_doubt"] == doubted


def test_a_strong_spot_ranks_just_below_urgent_damage_and_is_shown_first(page, tmp_path):
    records = [record(f"o{at}", f"oily {at}", labels=["oil_leakage"] * 2) for at in range(4)]
    records += [record("c", "cracked", labels=["crack"]), with_spot(record("w", "weak"), 0.6)]
    report(tmp_path, [*records, with_spot(record("s", "struck", labels=["pin_hole"]))])
    order = [row["turbine"] for row in rows_of(tmp_path / "turbines.parquet")]
    assert (order[:2], order[-1]) == (["cracked", "struck"], "weak")

    page.goto((tmp_path / "index.html").as_uri())
    assert page.locator("#turbines tbody .severity").all_inner_texts()[:3] == ["4", "?", "3"]
    assert page.locator(".card b").all_inner_texts()[:3] == ["Crack", "Unusual spot", "Oil leakage"]
    page.locator(".card").nth(1).click()
    assert page.locator(".spot:target").is_visible()
    assert ASK_A_PERSON in page.locator(".verdict").inner_text()


def test_the_pages_name_the_classes_that_were_learnt_from_drawings(tmp_path):
    card = truth.CARD.model_copy(update={"training": {"drawn_classes": ["pin_hole"]}})
    drawn, real = report(tmp_path / "a", [record("a")], card), report(tmp_path / "b", [record("a")])
    for name in ("index.html", "turbines/T1.html"):
        assert "drawn damage only:</b> pin hole." in (drawn / name).read_text("utf-8")
        assert "drawn damage" not in (real / name).read_text("utf-8")
