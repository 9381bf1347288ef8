import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.serving.stand_in import NO_BLADE, OUTLINED, WITH_A_SPECK, photo_of

expect.set_options(timeout=30_000)

DROP = """files => {
    const dataTransfer = new DataTransfer();
    for (const bytes of files) dataTransfer.items.add(new File([new Uint8Array(bytes)], "a.jpg"));
    document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""


def choose(page, name, content, kind="image/jpeg"):
    page.set_input_files("#file", {"name": name, "mimeType": kind, "buffer": content})


def enter_token(page, token):
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")


def test_a_dropped_photo_is_shown_upright_with_its_boxes(start_front, page):
    sideways = Image.Exif()
    sideways[0x0112] = 6
    page.goto(str(start_front().base_url))

    page.evaluate(DROP, [list(photo_of((400, 200), exif=sideways))])

    expect(page.locator("#message")).to_contain_text("a.jpg: 1 finding. Checked for crack")
    expect(page.locator("#findings li")).to_contain_text("1 <b>oil</b>, suggested severity 3")
    photo, box = page.locator("#photo").bounding_box(), page.locator("#marks .mark").bounding_box()
    assert (photo["width"], photo["height"]) == (200, 400)
    assert (box["x"] - photo["x"], box["y"] - photo["y"]) == pytest.approx((50, 200), abs=2)


def test_an_outline_is_shown_where_it_lies(start_front, page):
    page.goto(str(start_front().base_url))
    choose(page, "a.jpg", photo_of(OUTLINED))
    outline = page.locator("#marks polygon")
    expect(outline).to_have_attribute("points", "160,200 320,300 160,300")
    photo, shown = page.locator("#photo").bounding_box(), outline.bounding_box()
    place = (shown["x"] - photo["x"], shown["y"] - photo["y"], shown["width"], shown["height"])
    assert place == pytest.approx((160, 200, 160, 100), abs=3)


def test_a_speck_has_a_numbered_crop_at_full_resolution_whose_mark_can_be_hidden(start_front, page):
    def shown(crop):
        pixels = np.asarray(Image.open(io.BytesIO(crop.screenshot())).convert("RGB"))
        return (pixels < 40).all(axis=2).sum(), np.ptp(pixels, axis=2).max()

    image, file = Image.new("L", WITH_A_SPECK, "grey"), io.BytesIO()
    image.paste(0, (3002, 1002, 3008, 1008))
    image.save(file, "PNG")
    page.goto(str(start_front().base_url))
    choose(page, "a.png", file.getvalue(), "image/png")

    expect(page.locator("#message")).to_contain_text("1 named finding and 1 unusual spot")
    expect(page.get_by_text("may be serious damage")).to_be_visible()
    expect(page.locator("#finding-1")).to_contain_text("1 unusual spot")
    crop = page.locator("#finding-1 svg")
    marked_dark_px, colour = shown(crop)
    assert colour > 60
    page.uncheck("#show-marks")
    expect(page.locator(".mark:visible, #view .number:visible")).to_have_count(0)
    dark_px, colour = shown(crop)
    assert marked_dark_px > dark_px >= 25 and colour < 10

    crop.click()
    whole = page.locator("#zoom-photo").bounding_box()
    assert whole["width"] == 4000
    assert (whole["x"] + 3005, whole["y"] + 1005) == pytest.approx((640, 450), abs=20)


def test_two_photos_at_once_leave_no_older_result(start_front, page):
    page.goto(str(start_front().base_url))
    choose(page, "first.jpg", photo_of())
    expect(page.locator("#result")).to_be_visible()
    page.evaluate(DROP, [list(photo_of())] * 2)
    expect(page.locator("#message")).to_contain_text("one photo at a time")
    expect(page.locator("#result")).to_be_hidden()


@pytest.mark.parametrize("route", ["models", "inspect"])
def test_the_page_recovers_from_a_lost_network(start_front, page, route):
    page.route(f"**/v1/{route}*", lambda request: request.abort())
    page.goto(str(start_front().base_url))
    choose(page, "a.jpg", photo_of())
    expect(page.locator("#message")).to_contain_text("cannot be reached")
    page.unroute_all()
    page.get_by_text("Try again").click()
    expect(page.locator("#message")).to_contain_text("a.jpg: 1 finding")


def test_the_page_asks_for_the_token_and_explains_each_outcome(start_front, page):
    page.goto(str(start_front("secret").base_url))
    enter_token(page, "secret")
    page.select_option("#model", "second")
    for mistake in ("secrte", "secret”"):
        enter_token(page, mistake)
        expect(page.locator("#message")).to_have_text("That token is wrong.")
    enter_token(page, "secret")

    choose(page, "junk.jpg", b"junk")
    expect(page.locator("#message")).to_contain_text("junk.jpg: the file is not a JPEG")
    choose(page, "sky.jpg", photo_of(NO_BLADE))
    expect(page.locator("#message")).to_contain_text("no blade was found")
    choose(page, "scan.tif", photo_of(kind="TIFF"), "image/tiff")
    expect(page.locator("#message")).to_contain_text("scan.tif: 1 finding")
    assert page.locator("#photo").bounding_box()["width"] == 200
    expect(page.locator("#model")).to_have_value("second")


def test_the_api_docs_need_nothing_from_the_internet(start_front, page):
    url, elsewhere = str(start_front().base_url), []
    page.route(lambda asked: not asked.startswith(url), lambda r: (elsewhere.append(r), r.abort()))
    page.goto(f"{url}/docs")
    expect(page.get_by_text("/v1/inspect").first).to_be_visible()
    assert elsewhere == []
