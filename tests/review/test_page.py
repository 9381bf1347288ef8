import signal

from playwright.sync_api import expect

from bladeray.records.reviewed import reviewed_spots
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
    press(page, "Escape", "x")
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
        perRow[Math.floor(at / 4 / canvas.width)] += data[at] > 230 && data[at + 1] < 110;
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


def test_a_second_tab_and_a_dead_server_lose_nothing_silently(page, browser, farm, start_review):
    farm.put("T1/a.jpg", Mark(), Mark("dirt", ELSEWHERE))
    farm.survey()
    process, address = start_review(farm.out)
    with browser.new_page() as other:
        visit(page, address)
        visit(other, address)
        press(other, "c")
    press(page, "x")
    assert "Not saved. Another tab" in page.locator("#problem").inner_text()
    assert page.locator("#verdict").inner_text() == "Confirmed by ana"

    press(page, "ArrowRight")
    process.kill()
    process.wait()
    press(page, "x")
    assert "Not saved. The review has stopped" in page.locator("#problem").inner_text()
    assert [spot.label for spot in reviewed_spots(farm.out)] == ["damage"]
