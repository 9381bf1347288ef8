import signal
from collections import Counter

from playwright.sync_api import expect

from tests.review.keys import name, press, visit
from tests.review.scripted import ELSEWHERE, OUTLINE, Mark

MARKUP = "<img src=x onerror=alert(1)>"


def test_a_review_by_keyboard(page, farm, start_review):
    farm.put(f"{MARKUP}/crack.jpg", Mark())
    for number in range(4):
        farm.put(f"T{number}/receptor.jpg", Mark(looks_like="receptor"))
    farm.put("T0/oil.jpg", Mark("oil_leakage", ELSEWHERE))
    farm.put("T0/dirt.jpg", Mark("dirt"))
    farm.survey()
    process, address = start_review(farm.out)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    visit(page, address)
    assert page.locator("#where").inner_text() == MARKUP

    def picture():
        return page.locator("#large").evaluate("canvas => canvas.toDataURL()")

    heated = picture()
    press(page, "h")
    assert picture() != heated
    name(page, MARKUP, "Tab", "5")
    assert "severity 5" in page.locator("#saved").inner_text()

    assert "3 look-alikes" in page.locator("#companions-title").inner_text()
    press(page, "a", "ArrowDown", "Space", "x")
    assert "left out" in page.locator("#saved").inner_text()
    left_out = page.locator("#caption").inner_text().split(" · ")[1]
    press(page, "Escape")
    page.keyboard.press("n")
    page.keyboard.type("A receptor")
    press(page, "Enter", "x")
    assert page.locator("#path").inner_text() == left_out
    assert "3 rejected" in page.locator("#tally").inner_text()

    press(page, "ArrowRight", "x", "u")
    assert page.locator("#label").inner_text() == "Oil leakage"
    press(page, "2", "ArrowLeft")
    assert page.locator("#verdict").inner_text() == "Confirmed by ana"
    press(page, "ArrowRight", "c")
    assert "the 1 that you skipped" in page.locator("#again").inner_text()
    press(page, "Enter")
    assert page.locator("#path").inner_text() == left_out

    expect(page.locator("#report")).to_have_text("The report is up to date", timeout=60_000)
    expected = {(MARKUP.replace(" ", "_"), 5), ("oil_leakage", 2), ("dirt", 1)}
    assert set(farm.rows("defects", "label", "severity")) == expected
    assert page.locator("img").count() == 0
    assert all(url.startswith(("data:", address.partition("#")[0])) for url in requests)

    press(page, "c")
    process.send_signal(signal.SIGTERM)
    assert "4 confirmed and 3 rejected" in process.stdout.read() and process.wait() == 0
    assert len(farm.rows("defects")) == 4


LINE_PIXELS = """canvas => {
    const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const perRow = Array(canvas.height).fill(0);
    for (let at = 0; at < data.length; at += 4) {
        const isYellow = data[at + 1] > 180 && data[at + 2] < 80;
        perRow[Math.floor(at / 4 / canvas.width)] += isYellow;
    }
    return perRow;
}"""


def test_an_outline_is_drawn_in_place_of_its_box(page, farm, start_review):
    farm.put("T1/a.jpg", Mark("crack", outline=OUTLINE))
    farm.survey()
    visit(page, start_review(farm.out)[1])
    per_row = [count for count in page.locator("#large").evaluate(LINE_PIXELS) if count]
    # The top of the box would be a line longer than the finding is high.
    assert len(per_row) > 100 and max(per_row) < len(per_row) / 3


def test_slips_of_the_hand_a_reload_a_grid_and_a_second_person(page, browser, farm, start_review):
    farm.put("T0/a.jpg", Mark("crack"), Mark("crack", ELSEWHERE))
    for number in range(5):
        farm.put(f"T{number}/receptor.jpg", Mark(looks_like="receptor"))
    farm.survey()
    address = start_review(farm.out)[1]
    visit(page, address)
    assert page.locator("#left").inner_text() == "About 1 min left"
    page.evaluate("""async () => {
        const press = () => document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "5", bubbles: true}));
        press();
        await new Promise((resolve) => setTimeout(resolve, 150));
        press();
    }""")  # noqa: E501
    press(page, "Shift", "ArrowLeft")
    assert page.locator("#tally").inner_text().startswith("1 confirmed")
    name(page, "thunderstrike")
    name(page, "No defect")
    assert "1 finding rejected" in page.locator("#saved").inner_text()

    page.select_option("[name=decision]", "confirmed")
    press(page, "Shift")
    page.reload()
    press(page, "Shift")
    assert page.locator("[name=decision]").input_value() == "confirmed"
    assert page.locator("#label").inner_text() == "Lightning"
    assert page.locator("#action").inner_text().startswith("Set at 5")

    with browser.new_page() as other:
        other.goto(address)
        other.locator("#asking textarea").fill("Åsa\u200b")
        other.keyboard.press("Enter")
        expect(other.locator("#question")).to_contain_text("printable", timeout=60_000)
        other.locator("#asking textarea").fill("Åsa 李")
        press(other, "Enter", "g")
        other.locator("#grid button").first.click()
        press(other, "x")
        assert other.locator("#saved").inner_text() == "Saved: 4 findings rejected"
    verdicts = farm.session().log.review.by_spot.values()
    assert Counter(each.reviewer for each in verdicts) == {"ana": 2, "Åsa 李": 4}

    keys = page.eval_on_selector_all("[data-key]", "all => all.map((each) => each.dataset.key)")
    assert {*"qgpurcxlnsmdokahbfz012345+-? ", "delete", "enter", "escape"} < {*keys}


def test_a_slow_or_failing_server_loses_no_note_and_changes_no_choice(page, farm, start_review):
    for number in range(2):
        farm.put(f"T{number}/receptor.jpg", Mark(looks_like="receptor"))
    farm.survey()
    first = farm.session().queue.items[0].spot.id

    def only_its_own(route):
        return route.continue_() if first in route.request.url else route.abort()

    page.route("**/pictures", only_its_own)
    visit(page, start_review(farm.out)[1])
    press(page, "ArrowDown", "Space")
    assert page.locator("#reject").inner_text() == "Reject: no defect"

    page.route("**/note", lambda route: route.abort(), times=1)
    page.keyboard.press("n")
    page.keyboard.type("Tap test")
    press(page, "Enter")
    assert "Not saved" in page.locator("#problem").inner_text()
    page.keyboard.press("n")
    press(page, "Enter")

    page.keyboard.press("l")
    clicked, waiting = page.locator("#classes li", has_text="Pin hole"), []
    expect(clicked).to_be_visible(timeout=60_000)
    page.route("**/classes?typed=e*", lambda route: waiting.append(route))
    with page.expect_request("**/classes?typed=e*"):
        page.keyboard.type("e")
    clicked.click()
    waiting.pop().continue_()
    press(page, "Shift")
    (verdict,) = farm.session().log.review.by_spot.values()
    assert (verdict.note, verdict.label) == ("Tap test", "pin_hole")
