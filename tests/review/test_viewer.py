"""The photo viewer, and several reviewers, in a real browser."""

import shutil
from functools import partial

import pytest
from playwright.sync_api import expect

from bladeray.records.publish import republish
from bladeray.report.rows import DefectRow
from bladeray.report.rules import default_rules
from bladeray.report.tables import read_table
from bladeray.storage.location import open_store
from tests.review.keys import at, drag, pinch, press, visit, wait_for_photo
from tests.review.scripted import ELSEWHERE, Mark


@pytest.fixture(params=["folder", pytest.param("bucket", marks=pytest.mark.cluster)])
def surveyed(request, farm):
    farm.put("T1/Blade A/LE/9.jpg")
    farm.put("T1/Blade A/LE/10.jpg", Mark("lightning"), Mark("paint_off", ELSEWHERE))
    farm.put("T1/Blade B/LE/1.jpg")
    farm.put("T2/Blade A/LE/1.jpg", Mark("oil_leakage"))
    if request.param == "bucket":
        bucket = request.getfixturevalue("s3_bucket")
        source = open_store(f"{bucket}/photos")
        for file in farm.source.rglob("*.jpg"):
            source.write(file.relative_to(farm.source).as_posix(), file.read_bytes())
        farm.source, farm.out = source.location, f"{bucket}/report"
    farm.survey()
    return farm


def text(page, element):
    return page.locator(element).inner_text()


def defects(farm):
    republish(farm.out, rules=default_rules())
    return read_table(open_store(farm.out), "defects/T1.parquet", DefectRow)


def test_what_is_drawn_moved_and_merged_outlasts_a_killed_server(page, surveyed, start_review):
    process, address = start_review(surveyed.out)
    visit(page, address)
    press(page, "p", "ArrowLeft")
    assert (text(page, "#photo-path"), text(page, "#marks-title")) == (
        "T1/Blade A/LE/9.jpg",
        "No findings",
    )
    wait_for_photo(page)
    point = partial(at, page, width_px=320)

    def picture():
        return page.locator("#large").evaluate("canvas => canvas.toDataURL()")

    press(page, "+", "+")
    zoomed = picture()
    drag(page, point(160, 120), point(100, 100))
    assert picture() != zoomed
    press(page, "f", "d")
    drag(page, point(20, 30), point(60, 50))
    page.keyboard.type("Cracks")
    expect(page.locator("#classes [aria-selected=true]")).to_have_text("Crackseverity 4")
    press(page, "Enter")
    for start, end in [((40, 40), (50, 60)), ((70, 70), (90, 80))]:  # The middle, and a corner.
        drag(page, point(*start), point(*end))
        press(page, "Shift")
    page.keyboard.press("n")
    page.keyboard.type("<b>Tap test</b>")
    press(page, "Enter", "o")
    for corner in [(200, 30), (260, 40), (220, 90)]:
        page.mouse.click(*point(*corner))
    page.keyboard.press("Enter")
    page.keyboard.type("leading edge")
    press(page, "Enter", "x")
    page.reload()
    visit(page, address)
    press(page, "u")
    assert text(page, "#label") == "Leading edge"

    wait_for_photo(page)
    press(page, "Space", "ArrowDown", "m", "ArrowDown", "m")
    assert "2 findings merged, and confirmed as lightning" in text(page, "#saved")
    assert text(page, "#left") == "1 of 4 photos checked"
    press(page, "ArrowRight", "ArrowRight")
    assert text(page, "#photo-path") == "T2/Blade A/LE/1.jpg"
    process.kill()
    process.wait()
    press(page, "ArrowDown", "c")
    assert "Not saved. The review has stopped" in text(page, "#problem")

    rows = {row.label: row for row in defects(surveyed)}
    assert rows.keys() == {"crack", "leading_edge", "lightning"}
    assert rows["crack"].box_px == pytest.approx((30, 50, 90, 80), abs=1)
    assert (rows["crack"].note, rows["crack"].drawn) == ("<b>Tap test</b>", True)
    assert len(rows["leading_edge"].outline_px) == 3 and rows["leading_edge"].crop_jpeg
    assert rows["lightning"].box_px == (100, 80, 230, 190)


def test_two_reviews_share_the_work_and_see_each_other(page, browser, surveyed, start_review):
    anas, address = start_review(surveyed.out)
    visit(page, address)
    with browser.new_page() as ben:
        bens, address = start_review(surveyed.out, "ben")
        visit(ben, address)
        expect(page.locator("#others")).to_have_text("With ben", timeout=60_000)
        assert text(ben, "#others") == "With ana"
        for each in (page, ben):
            each.select_option("[name=turbine]", "T1")
            press(each, "Shift")
        press(page, "5")
        press(ben, "x")
        assert "Not saved. ana has just changed this" in text(ben, "#problem")
        assert text(ben, "#verdict") == "Confirmed by ana"
        press(ben, "ArrowRight", "c")
    for process in (anas, bens):  # Either may be writing the report, which would refuse ours.
        process.kill()
        process.wait()
    said = [(row.label, row.severity, row.reviewer) for row in defects(surveyed)]
    assert said == [("lightning", 5, "ana"), ("paint_off", 2, "ben")]


def test_a_zip_is_viewed_in_place_also_after_it_has_grown(page, farm, start_review):
    folder = farm.source

    def survey_with(path):
        farm.source = folder
        farm.put(path)
        farm.source = shutil.make_archive(folder.with_name("Vol été"), "zip", folder)
        farm.survey()

    survey_with("T2/Blade A/LE/1.jpg")
    visit(page, start_review(farm.out)[1])
    press(page, "p")
    wait_for_photo(page)
    press(page, "d")
    drag(page, at(page, 20, 30, 320), at(page, 60, 50, 320))
    page.keyboard.type("crack")
    press(page, "Enter", "Space")
    assert text(page, "#left") == "1 of 1 photos checked"

    session = farm.session()
    (drawn,) = session.log.review.by_spot.values()
    assert drawn.close_up and session.originals.read(*session.queue.survey.photos)
    survey_with("T1/Blade A/LE/1.jpg")
    session.keep_up()
    assert [session.originals.read(x).width_px for x in session.queue.survey.photos] == [321, 320]


def test_slips_and_failures_lose_no_outline_and_save_nothing_unmeant(page, farm, start_review):
    farm.put("T1/a.jpg", Mark("crack"))
    farm.put("T1/b.jpg")
    farm.put("T2/a.jpg")
    farm.survey()
    point, waiting = partial(at, page, width_px=320), []
    page.route("**/file", lambda route: waiting.append(route))
    visit(page, start_review(farm.out)[1])

    page.route("**/flight*", lambda route: route.abort(), times=1)
    press(page, "p")
    expect(page.locator("body")).to_have_attribute("data-mode", "findings")
    press(page, "p", "Space")
    assert text(page, "#problem") == "The photo is still loading."
    page.unroute("**/file")
    wait_for_photo(page)

    press(page, "f")
    page.set_viewport_size({"width": 1280, "height": 700})
    page.evaluate("new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)))")
    assert page.locator("#whole").get_attribute("aria-pressed") == "true"
    page.mouse.move(*point(120, 95))
    page.mouse.down()
    page.mouse.move(*point(200, 150))
    press(page, "ArrowRight", "Escape")
    page.mouse.up()
    pinch(page, point(250, 200), point(120, 95))
    press(page, "o")
    for corner in [(200, 30), (260, 40), (300, 200)]:
        page.mouse.click(*point(*corner))
    press(page, "Space", "ArrowRight", "q")
    page.locator("#sides button").last.click()
    page.select_option("#flight", "T2")
    press(page, "Control+z")
    assert page.locator("#flight").input_value() == "T1"
    page.mouse.click(*point(220, 90))
    page.route("**/spots", lambda route: route.abort(), times=1)
    for _ in range(2):  # The second is the key's own repeat.
        page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    page.keyboard.type("erosion")
    press(page, "Enter")
    assert "Not saved" in text(page, "#problem")
    page.keyboard.press("Enter")
    page.keyboard.type("erosion")
    press(page, "Enter")

    review = farm.session().log.review
    (drawn,) = review.by_spot.values()
    assert (drawn.path, drawn.label, review.checks) == ("T1/a.jpg", "erosion", {})
    assert drawn.finding.box_px == pytest.approx((200, 30, 260, 90), abs=1)
